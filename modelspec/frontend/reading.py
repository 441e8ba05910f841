"""Reading all of a spec's lines, each after those that it uses."""

from collections.abc import Mapping
from dataclasses import replace

from numpy.typing import NDArray

from modelspec import ir
from modelspec.frontend.data.columns import load_columns
from modelspec.frontend.data.imputation import declare_gaps
from modelspec.frontend.expressions.reader import Reader, is_condition
from modelspec.frontend.lines.definitions import read_definition, read_factor
from modelspec.frontend.lines.elements import read_elements
from modelspec.frontend.lines.left_side import names_element
from modelspec.frontend.lines.outcomes import read_outcome
from modelspec.frontend.lines.parameters import read_unobserved
from modelspec.frontend.lines.right_side import is_multivariate
from modelspec.frontend.mistakes import Mistake, Mistakes
from modelspec.frontend.names.headers import RowSelection
from modelspec.frontend.names.literal_sizes import literal_sizes
from modelspec.frontend.names.reading_order import reading_order
from modelspec.frontend.names.roles import assign_roles
from modelspec.frontend.names.unknown_names import report_unknown_names
from modelspec.frontend.scope import Scope
from modelspec.messages import listing
from modelspec.syntax import tree
from modelspec.tables import Label, Table

MOST_READINGS = 6


def read_lines(
    spec: tree.Spec,
    table: Table,
    selections: Mapping[int, RowSelection],
    learnt: Mapping[str, NDArray],
    prior_only: bool = False,
) -> Scope:
    """A use can give a size or labels to a parameter that was read before it, and then the spec is read again."""
    sizes = literal_sizes(spec)
    shared_labels: dict[str, dict[str, list[Label]]] = {}
    for _ in range(MOST_READINGS):
        mistakes = Mistakes(spec.source)
        scope = Reader(spec, assign_roles(spec, table, mistakes), mistakes, sizes, shared_labels, learnt_before=learnt)
        scope.roles.prior_only = prior_only
        report_unknown_names(spec, scope.roles, mistakes)
        load_columns(scope, table, selections)
        declare_gaps(scope)
        _read_all(scope)
        if not scope.resized:
            break
    else:
        mistakes.add(
            "unknown-size", "The parameters' sizes depend on each other.", None, "Declare them: `vector[3]: b`."
        )
    if scope.unsized:  # other mistakes may only follow from these
        scope.mistakes.in_spec = [one for one in mistakes.in_spec if one.code not in ("bad-index", "wrong-shape")]
        scope.mistakes.in_spec += [mistake.problem for mistake in scope.unsized.values()]
    return scope


def _read_all(scope: Scope) -> None:
    roles = scope.roles
    for name in reading_order(roles, scope.mistakes):
        if name not in roles.broken and name not in scope.symbols:
            with scope.collecting(roles.lines(name)[0].span), scope.setting(defining=name):
                _read_variable(scope, name)
            if name not in scope.symbols and name in roles.random:
                _stand_in(scope, name)
    for name, lines in sorted(roles.random.items()):
        if name in scope.symbols and (name in roles.headers or name in roles.definitions):
            with scope.collecting(lines[0].span), scope.setting(defining=name):
                _read_density_of(scope, name)
    for name in roles.random.keys() & scope.symbols.keys():
        scope.symbols[name] = replace(scope.symbols[name], known=False)  # an expectation is of simulated outcomes
    for line in roles.expectations:
        with scope.collecting(line.span):
            scope.expectations.append(_read_expectation(scope, line))


def _stand_in(scope: Scope, name: str) -> None:
    """Let the lines that use a parameter be read, although its prior has a mistake. They may add to its labels."""
    line = scope.roles.random[name][0]
    if line.target.declaration or is_multivariate(line) or name in scope.roles.definitions:
        return
    indexes = [subscript.id if isinstance(subscript, tree.Name) else "" for subscript in line.target.subscripts]
    if indexes and set(indexes) <= scope.label_dims.keys():
        scope.declare(name, tuple(scope.label_dims[index] for index in indexes))
    elif not indexes and name not in scope.sizes:
        scope.sized_by_use.add(name)
        scope.declare(name, ())


def _joint_names(scope: Scope, name: str) -> tuple[tree.Name, ...]:
    line = scope.roles.random[name][0]
    return line.target.names if is_multivariate(line) else tuple(one for one in line.target.names if one.id == name)[:1]


def _read_variable(scope: Scope, name: str) -> None:
    roles = scope.roles
    if name in roles.definitions:
        read_definition(scope, name)
        return
    names = _joint_names(scope, name)
    if given := [f"`{one.id}`" for one in names if one.id in roles.headers or one.id in roles.definitions]:
        message = f"`{name}` is not in the data, but it is on a joint line with {listing(given)}."
        fix = "Check the name. The names on a joint line must be all data or all parameters."
        raise Mistake("partly-observed", message, roles.random[name][0].target.span, fix)
    if any(line.conditions for line in roles.random[name]):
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
    if name in scope.data and name not in roles.in_factors:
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
