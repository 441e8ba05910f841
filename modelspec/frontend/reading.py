"""Reading all of a spec's lines, each after those that it uses."""

from dataclasses import replace

from modelspec import ir
from modelspec.frontend.expressions.conditions import is_condition
from modelspec.frontend.lines.definitions import read_definition, read_factor
from modelspec.frontend.lines.elements import read_elements
from modelspec.frontend.lines.fixed_elements import fix_elements
from modelspec.frontend.lines.functions import read_function
from modelspec.frontend.lines.left_side import names_element
from modelspec.frontend.lines.linked_effects import read_linked_effects
from modelspec.frontend.lines.outcomes import read_outcome
from modelspec.frontend.lines.parameters import read_unobserved
from modelspec.frontend.lines.recursions import read_recursion
from modelspec.frontend.lines.right_side import is_multivariate
from modelspec.frontend.lines.series import declare_series, read_series
from modelspec.frontend.mistakes import Mistake
from modelspec.frontend.names.cycles_in_time import cycles_in_time
from modelspec.frontend.names.named_elements import names_in_use
from modelspec.frontend.names.reading_order import reading_order
from modelspec.frontend.names.roles import links_effects, wrapper_of
from modelspec.frontend.scope import Scope
from modelspec.messages import listing
from modelspec.syntax import tree


def read_lines(scope: Scope) -> None:
    """Read definitions and priors, then the lines of outcomes, then `expect` lines."""
    roles = scope.roles
    series = declare_series(scope)
    order, cycles = reading_order(roles, scope.mistakes), cycles_in_time(roles)
    for name in order:
        if name in roles.broken or name in scope.symbols:
            continue
        if name in cycles:
            with scope.collecting(roles.lines(name)[0].span):
                read_recursion(scope, cycles[name], [member for member in order if member in cycles[name].at_present])
        else:
            with scope.collecting(roles.lines(name)[0].span), scope.setting(defining=name):
                _read_variable(scope, name)
                _finish_elements(scope, name)
            if name not in scope.symbols and name in roles.random:
                _stand_in(scope, name)
    for name, lines in sorted(roles.random.items()):
        if name in scope.symbols and (name in roles.headers or name in roles.definitions):
            with scope.collecting(lines[0].span), scope.setting(defining=name):
                _read_density_of(scope, name)
    read_series(scope, series)  # they may read the outcomes' past
    for name in roles.random.keys() & scope.symbols.keys():
        scope.symbols[name] = replace(scope.symbols[name], known=False)  # an expectation is of simulated outcomes
    for line in roles.expectations:
        with scope.collecting(line.span):
            scope.draft.expectations.append(_read_expectation(scope, line))
    scope.assumed = scope.assumed.with_element_names(names_in_use(scope.given.spec, scope.symbols))


def _finish_elements(scope: Scope, name: str) -> None:
    """Give a variable the element names that an earlier reading found, and fix those of its elements that lines do."""
    for dim, names in zip(scope.symbols[name].dims, scope.assumed.element_names.get(name, ()), strict=False):
        dim.root.element_names = dim.root.element_names or names
    if name in scope.roles.fixed and not names_element(scope.roles.random[name][0].target):
        fix_elements(scope, name)


def _stand_in(scope: Scope, name: str) -> None:
    """Let the lines that use a parameter be read, although its prior has a mistake. They may add to its labels."""
    line = scope.roles.random[name][0]
    if scope.roles.is_function(name):
        return
    if line.target.declaration or is_multivariate(line) or name in scope.roles.definitions:
        return
    indexes = [subscript.id if isinstance(subscript, tree.Name) else "" for subscript in line.target.subscripts]
    if indexes and set(indexes) <= scope.draft.label_dims.keys():
        scope.declare(name, tuple(scope.draft.label_dims[index] for index in indexes))
    elif not indexes and name not in scope.assumed.sizes:
        scope.draft.sized_by_use.add(name)
        scope.declare(name, ())


def _joint_names(scope: Scope, name: str) -> tuple[tree.Name, ...]:
    line = scope.roles.random[name][0]
    return line.target.names if is_multivariate(line) else tuple(one for one in line.target.names if one.id == name)[:1]


def _read_variable(scope: Scope, name: str) -> None:
    roles = scope.roles
    if roles.is_function(name):
        read_function(scope, name)
        return
    if name in roles.definitions:
        read_definition(scope, name)
        return
    names = _joint_names(scope, name)
    if given := [f"`{one.id}`" for one in names if one.id in roles.headers or one.id in roles.definitions]:
        message = f"`{name}` is not in the data, but it is on a joint line with {listing(given)}."
        fix = "Check the name. The names on a joint line must be all data or all parameters."
        raise Mistake("partly-observed", message, roles.random[name][0].target.span, fix)
    if any(links_effects(line.value) for line in roles.random[name]):
        read_linked_effects(scope, name)
    elif any(line.conditions for line in roles.random[name]):
        read_outcome(scope, names)
    elif any(names_element(line.target) for line in roles.random[name]):
        read_elements(scope, name)
    else:
        read_unobserved(scope, name)


def _read_density_of(scope: Scope, name: str) -> None:
    """The `~` lines of a column or of a definition. A joint line is read for its first name."""
    roles, names = scope.roles, _joint_names(scope, name)
    if names[0].id != name or any(one.id not in scope.symbols for one in names):
        return
    for line in roles.random[name]:
        if links_effects(line.value):
            message = f"`{wrapper_of(line.value)}` is a prior for effects, but `{name}` is data or has a definition."
            raise Mistake("cannot-wrap", message, line.span, "Give the effects another name, and add them to a mean.")
    if name in scope.draft.data and name not in roles.in_factors:
        read_outcome(scope, names)
        return
    for line in roles.random[name]:
        read_factor(scope, line, names)


def _read_expectation(scope: Scope, line: tree.Expect) -> ir.Expectation:
    with scope.setting(defining=None):
        condition = scope.number(line.condition)
    if not is_condition(condition.expr):
        message = "`expect` needs a comparison that involves a parameter or an outcome."
        raise Mistake("not-a-condition", message, line.condition.span, "Write `expect 0 < y < 100` or `expect b > 0`.")
    return ir.Expectation(condition.expr, line.span)
