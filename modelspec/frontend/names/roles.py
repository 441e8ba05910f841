"""What each name in a spec is: data, a definition, or a variable with a `~` line."""

from collections.abc import Container, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property

from modelspec import distributions
from modelspec.distributions.advice import unknown_distribution
from modelspec.frontend.mistakes import Mistake, Mistakes, quoted
from modelspec.frontend.names.equations import Equations, gather_equations
from modelspec.frontend.names.headers import exact_header, find_header
from modelspec.frontend.names.time_subscripts import FIRST, offsets_in
from modelspec.frontend.names.timing import Timing
from modelspec.functions.records import FUNCTION_NAMES
from modelspec.syntax import tree
from modelspec.syntax.function_names import function_prior
from modelspec.tables import Table

ICAR, ZERO_SUM_NORMAL = "ICAR", "ZeroSumNormal"
WRAPPERS = {
    "mixture": "Mixture",
    "dmixture": "Mixture",
    "censored": "Censored",
    "custom": "custom",
    "dcustom": "custom",
    **dict.fromkeys(("icar", "dicar"), ICAR),
    **dict.fromkeys(("zerosumnormal", "dzerosumnormal", "zero_sum_normal"), ZERO_SUM_NORMAL),
}
ROW_SUBSCRIPT = "i"


@dataclass
class Roles:
    definitions: dict[str, tree.Assign] = field(default_factory=dict)
    random: dict[str, list[tree.Tilde]] = field(default_factory=dict)  # a joint line is under each of its names
    fixed: dict[str, list[tree.Assign]] = field(default_factory=dict)  # lines such as `b["control"] = 0`
    equations: dict[str, Equations] = field(default_factory=dict)  # the system of each state, which is a definition too
    expectations: list[tree.Expect] = field(default_factory=list)
    headers: dict[str, str] = field(default_factory=dict)  # the column behind each name that is data
    gaps: dict[str, str] = field(default_factory=dict)  # the column behind each name that `merge_missing` introduces
    by_interval: set[str] = field(default_factory=set)  # outcomes that are no column; their definition is an interval
    broken: set[str] = field(default_factory=set)  # names whose line has a mistake
    in_factors: set[str] = field(default_factory=set)  # names on a joint line that is no outcome
    columns: tuple[str, ...] = ()  # all the names in the data
    timing: Timing | None = None
    starts: dict[str, list[tree.Assign]] = field(default_factory=dict)  # lines such as `nu[first] = mu`

    def lines(self, name: str) -> list[tree.Assign | tree.Tilde]:
        """The lines that give `name` its value or its distribution."""
        if name in self.definitions:
            return [self.definitions[name], *self.starts.get(name, ())]
        return [*self.random.get(name, ()), *self.fixed.get(name, ()), *self.starts.get(name, ())]

    def is_variable(self, name: str) -> bool:
        return name in self.definitions or name in self.random

    def is_function(self, name: str) -> bool:
        """Whether `name` has a function's prior."""
        return any(is_function_prior(line.value) for line in self.random.get(name, ()))

    def is_row_subscript(self, node: tree.Node) -> bool:
        return node == tree.Name(ROW_SUBSCRIPT) and not (
            ROW_SUBSCRIPT in self.headers or self.is_variable(ROW_SUBSCRIPT)
        )

    @cached_property
    def uses(self) -> dict[str, list[str]]:
        """The names that each variable's lines read."""
        found = {name: self.lines(name) for name in (*self.definitions, *self.random)}
        read = {id(line): [used.id for used in names_read(line, found)] for lines in found.values() for line in lines}
        return {name: [used for line in lines for used in read[id(line)]] for name, lines in found.items()}

    @cached_property
    def used(self) -> set[str]:
        """The names that some other variable's line reads."""
        factors = [line for name in self.definitions for line in self.random.get(name, ())]
        by_factors = {used.id for line in factors for used in names_read(line)}
        return by_factors | {used for name, uses in self.uses.items() for used in uses if used != name}

    @cached_property
    def in_densities(self) -> set[str]:
        """The names that have a `~` line, and those that one reads, directly or through definitions."""
        read = {used.id for lines in self.random.values() for line in lines for used in names_read(line)}
        found = {*self.random, *read}
        return found.union(*(self.reach(name) for name in found if name in self.definitions))

    @cached_property
    def subscripts_read(self) -> set[str]:
        """The names in subscripts, other than those of a left side."""
        lines = [*self.definitions.values(), *(line for lines in self.random.values() for line in lines)]
        indexes = [node for line in lines for node in tree.walk(line) if isinstance(node, tree.Index | tree.Applied)]
        parts = [part for index in indexes for subscript in index.subscripts for part in tree.walk(subscript)]
        return {part.id for part in parts if isinstance(part, tree.Name)}

    @cached_property
    def indexes(self) -> dict[str, bool]:
        """The names that are read as an index or a size, and whether each is read in another way too."""
        lines = [*self.definitions.values(), *(line for lines in self.random.values() for line in lines)]
        distinct = {id(line): line for line in (*lines, *self.expectations)}.values()
        nodes = [node for line in distinct for node in tree.walk(line)]
        indexed = [node for node in nodes if isinstance(node, tree.Index | tree.Target | tree.Applied)]
        indexes = [one for node in indexed for one in node.subscripts]
        indexes += [one for node in nodes if isinstance(node, tree.Declaration) for one in node.sizes]
        places = {id(one.base if isinstance(one, tree.Index) else one) for one in indexes}
        if self.timing:
            times = [index for index in indexes if any(at.name == self.timing.clock for at in offsets_in(index))]
            places |= {id(part) for time in times for part in tree.walk(time)}
        names = [node for node in nodes if isinstance(node, tree.Name | tree.Bar)]
        otherwise = {name.id for name in names if id(name) not in places}
        return {name.id: name.id in otherwise for name in names if id(name) in places}

    @cached_property
    def neighbour_lists(self) -> set[str]:
        """The data that only say which areas are neighbours. They don't lie along the rows, however long they are."""
        lines = [line for name in (*self.definitions, *self.random) for line in self.lines(name)]
        maps = [line.value for line in lines if isinstance(line.value, tree.Call) and wrapper_of(line.value) == ICAR]
        arguments = [node for call in maps for node in (*call.arguments, *(keyword.value for keyword in call.keywords))]
        listed = {id(node): node.id for node in arguments if isinstance(node, tree.Name)}
        if not listed:
            return set()
        otherwise = {name.id for line in lines for name in names_read(line) if id(name) not in listed}
        return set(listed.values()) - otherwise - self.random.keys()

    @cached_property
    def in_intervals(self) -> set[str]:
        """The names that are written in the interval of a `Censored`."""
        intervals = filter(None, (_interval_in(line) for lines in self.random.values() for line in lines))
        return {node.id for interval in intervals for node in tree.walk(interval) if isinstance(node, tree.Name)}

    @cached_property
    def has_outcome(self) -> bool:
        """Whether any `~` line is about data."""
        defined = [name for name in self.random if name in self.definitions]
        return any(name in self.headers for name in self.random) or any(
            self.reach(name) & self.headers.keys() for name in defined
        )

    @cached_property
    def has_row_suffixes(self) -> bool:
        """Whether the text writes `y_i` for a column `y`, so that other names ending so are per row too."""
        return any(
            name.endswith("_i") and not header.casefold().endswith("_i") for name, header in self.headers.items()
        )

    @cached_property
    def idle_columns(self) -> list[str]:
        return [name for name in self.columns if name not in self.headers.values()]

    def is_derived_outcome(self, name: str) -> bool:
        """Whether `name` has a `~` line, and a definition on plain data."""
        if name not in self.random or name in self.in_factors:
            return False
        return not self.reach(name) & (self.random.keys() | self.gaps.keys())

    def reach(self, name: str) -> set[str]:
        """The names that `name`'s lines read, directly or through definitions."""
        found: set[str] = set()
        pending = list(self.uses[name])
        while pending:
            if (used := pending.pop()) not in found:
                found.add(used)
                pending += self.uses[used] if used in self.definitions else ()
        return found


def names_read(line: tree.Statement, variables: Container[str] = ()) -> Iterator[tree.Name]:
    """The names that a line reads. `\\bar{x}` counts as `x_bar`, and as `x` if that is no variable."""
    own = () if isinstance(line, tree.Expect) else {id(name) for name in line.target.names}
    for node in tree.walk(line):
        if isinstance(node, tree.Name) and id(node) not in own:
            yield node
        elif isinstance(node, tree.Bar):
            yield tree.Name(f"{node.id}_bar", span=node.span)
            if node.id not in variables:
                yield tree.Name(node.id, span=node.span)


def wrapper_of(node: tree.Expr) -> str | None:
    """`Mixture`, `Censored`, `custom`, `ICAR` or `ZeroSumNormal`, if `node` is a call of one."""
    return WRAPPERS.get(node.function.id.lower()) if isinstance(node, tree.Call) else None


def links_effects(node: tree.Expr) -> bool:
    """Whether `node` is the prior of a set of effects that depend on each other."""
    return wrapper_of(node) in (ICAR, ZERO_SUM_NORMAL)


def is_function_prior(node: tree.Expr) -> bool:
    return isinstance(node, tree.Call) and function_prior(node.function.id) is not None


def is_distribution_call(node: tree.Expr) -> bool:
    return isinstance(node, tree.Call) and (bool(wrapper_of(node)) or distributions.is_distribution(node.function.id))


def is_weights(condition: tree.Expr) -> bool:
    """Whether what follows a left side's bar is `weights(count)`, and so picks no rows."""
    return isinstance(condition, tree.Call) and condition.function.id == "weights"


def assign_roles(spec: tree.Spec, table: Table, mistakes: Mistakes, timing: Timing | None = None) -> Roles:
    statements, equations, broken = gather_equations(spec.statements, mistakes)
    spec = replace(spec, statements=tuple(statements))
    roles = Roles(equations=equations, broken=broken, columns=table.names, timing=timing)
    priors = [line for line in spec.statements if isinstance(line, tree.Tilde) and is_distribution_call(line.value)]
    with_prior = {name.id: line for line in priors for name in line.target.names}
    for line in spec.statements:
        if isinstance(line, tree.Expect):
            roles.expectations.append(line)
            continue
        names = {name.id for name in line.target.names}
        if isinstance(line, tree.Assign) and timing and any(start.line is line for start in timing.starts_of(names)):
            roles.starts.setdefault(line.target.names[0].id, []).append(line)
            continue
        if isinstance(line, tree.Assign) and _fixes_elements(line, with_prior, table):
            for name in names:
                roles.fixed.setdefault(name, []).append(line)
            continue
        roles.broken |= names
        with mistakes.collecting():
            _add_line(roles, line, table)
            roles.broken -= names
    _find_gaps(roles, spec, table)
    _find_intervals(roles, table)
    _match_columns(roles, spec, table)
    for lines in roles.random.values():
        lines[:] = [_without_conditioning(line, roles) for line in lines]
    return roles


def _fixes_elements(line: tree.Assign, with_prior: Mapping[str, tree.Tilde], table: Table) -> bool:
    """Whether `line` sets elements of parameters, and is no definition of a whole variable."""
    target = line.target
    priors = [with_prior.get(name.id) for name in target.names if not exact_header(table, name.id)]
    if target.wrapper or target.declaration or target.tag or len(priors) < len(target.names) or not all(priors):
        return False
    indexes = [subscript for prior in priors if prior for subscript in prior.target.subscripts]
    return any(
        isinstance(subscript, tree.Number | tree.Text | tree.Unary)
        or (subscript == tree.Name(FIRST) and subscript not in indexes)
        for subscript in target.subscripts
    )


def _add_line(roles: Roles, line: tree.Assign | tree.Tilde, table: Table) -> None:
    for node in tree.walk(line.value):
        if isinstance(node, tree.Call) and links_effects(node) and node is not line.value:
            message = (
                f"`{node.function.id}` is the prior of a whole set of effects, and can't be part of anything else."
            )
            raise Mistake("cannot-wrap", message, node.span, "Give the effects a `~` line of their own.")
    if isinstance(line, tree.Tilde) and (is_distribution_call(line.value) or is_function_prior(line.value)):
        line = replace(line, conditions=tuple(part for part in line.conditions if not is_weights(part)))
        for name in line.target.names:
            roles.random.setdefault(name.id, []).append(line)
        return
    name = line.target.names[0]
    if line.target.inputs:
        message = f"`{name.id}` is a function with a prior, so it can't be defined too."
        raise Mistake("bad-function", message, line.target.span, "Give this value another name.")
    if isinstance(line, tree.Tilde):
        _check_definition_by_tilde(line, table)
        line = tree.Assign(line.target, line.value, span=line.span)
    elif (
        isinstance(line.value, tree.Call)
        and is_distribution_call(line.value)
        and line.value.function.id not in FUNCTION_NAMES
    ):
        message = f"`{line.value.function.id}` is a distribution, so this line needs `~` rather than `{line.operator}`."
        raise Mistake("needs-tilde", message, line.span, f"Write `{name.id} ~ {quoted(line.value)[1:]}.")
    if len(line.target.names) > 1:
        raise Mistake(
            "several-targets", "A definition gives one name its value.", line.target.span, "Write a line for each."
        )
    if earlier := roles.definitions.get(name.id):
        message = f"`{name.id}` is defined twice, here and on line {earlier.span.line}."
        raise Mistake(
            "defined-twice",
            message,
            name.span,
            "Keep one. The order of lines means nothing, so a new value needs a new name.",
        )
    if exact_header(table, name.id):
        message = f"`{name.id}` is defined here, but the data also have a column called `{name.id}`."
        fix = (
            f"Rename one of them. If `{name.id}` is the outcome, write `{name.id} ~ Normal(m, s)` and define `m` here."
        )
        raise Mistake("column-shadows", message, name.span, fix)
    roles.definitions[name.id] = line


def _check_definition_by_tilde(line: tree.Tilde, table: Table) -> None:
    """quap writes definitions with `~`. Anything else without a distribution on its right is a mistake."""
    name, value = line.target.names[0].id, line.value
    if isinstance(value, tree.Call) and value.function.id not in FUNCTION_NAMES:
        raise Mistake.of(unknown_distribution(value))
    if (
        isinstance(value, tree.Name)
        and value.id[0].isupper()
        and len(value.id) > 2
        and distributions.is_distribution(value.id)
    ):
        raise Mistake(
            "needs-brackets", f"`{value.id}` needs its arguments in brackets.", value.span, f"Write `{value.id}(...)`."
        )
    grouped = any(isinstance(node, tree.Operation) and "|" in node.operators for node in tree.walk(value))
    if exact_header(table, name) or grouped or line.conditions or line.truncation:
        fix = f"Write `{name} ~ Normal(mu, sigma)` and `mu = a + b * x`, and give `a`, `b` and `sigma` priors."
        if grouped:
            fix += " For `(1 | g)`, add `u[g]` to `mu`, with `u[g] ~ Normal(0, tau)`."
        raise Mistake("needs-distribution", f"A distribution is needed after `~` for `{name}`.", value.span, fix)


def _find_gaps(roles: Roles, spec: tree.Spec, table: Table) -> None:
    """`full = merge_missing(x, gaps)` with `full ~ D` is the imputation of `x ~ D`, under another name."""
    for name, line in roles.definitions.items():
        for node in tree.walk(line.value):
            match node:
                case tree.Call(tree.Name("merge_missing"), (tree.Name() as column, tree.Name(gaps))) if (
                    not roles.is_variable(gaps)
                ):
                    roles.gaps[gaps] = column.id
                    own = [
                        one
                        for one in roles.random.get(name, ())
                        if len(one.target.names) == 1 and not one.target.wrapper
                    ]
                    if node is line.value and own == roles.random.get(name) and column.id not in roles.random:
                        roles.random[column.id] = [
                            replace(one, target=tree.Target((column,), span=one.target.span)) for one in own
                        ]
                        del roles.random[name]


def _find_intervals(roles: Roles, table: Table) -> None:
    """In `t ~ Censored(D, interval = c(lo, hi))`, a `t` that is no column is made from the two that are."""
    for name, lines in roles.random.items():
        first, *others = (_interval_in(line) for line in lines)
        if first is None or any(other != first for other in others) or tree.Name(name) in tree.walk(first):
            continue
        if name not in roles.definitions and not exact_header(table, name):
            target = tree.Target((tree.Name(name, span=lines[0].target.span),), span=lines[0].target.span)
            roles.definitions[name] = tree.Assign(target, first, span=lines[0].span)
            roles.by_interval.add(name)


def _interval_in(line: tree.Tilde) -> tree.Expr | None:
    if not isinstance(line.value, tree.Call) or wrapper_of(line.value) != "Censored":
        return None
    return next((keyword.value for keyword in line.value.keywords if keyword.name == "interval"), None)


def _match_columns(roles: Roles, spec: tree.Spec, table: Table) -> None:
    """A loose match is only for a name that can't be a parameter: `a` must not pick up a column `A`."""
    names = dict.fromkeys([*roles.random, *(name.id for line in spec.statements for name in names_read(line))])
    names |= dict.fromkeys(roles.timing.lengths if roles.timing else ())
    for name in names:
        if name not in roles.definitions and name not in roles.gaps and not roles.is_function(name):
            free = name not in roles.random and name != ROW_SUBSCRIPT
            if header := find_header(table, name, names) if free else exact_header(table, name):
                roles.headers[name] = header
    for name, lines in roles.random.items():
        plain = not roles.is_function(name) and not any(
            line.target.declaration or not all(map(roles.is_row_subscript, line.target.subscripts)) for line in lines
        )
        if (
            plain
            and name not in roles.headers
            and name not in roles.definitions
            and (header := find_header(table, name, names))
        ):
            reach = roles.reach(name)
            if reach & roles.random.keys() and (name not in roles.used or reach & roles.headers.keys()):
                roles.headers[name] = header


def _without_conditioning(line: tree.Tilde, roles: Roles) -> tree.Tilde:
    """`X | theta ~ ...` is the textbook's conditioning, and changes nothing."""
    names = [condition.id for condition in line.conditions if isinstance(condition, tree.Name)]
    if len(names) < len(line.conditions):
        return line

    def is_parameter(name: str) -> bool:
        return name in roles.random and name not in roles.headers

    derived = [used for name in names if name in roles.definitions for used in roles.reach(name)]
    return replace(line, conditions=()) if any(map(is_parameter, names + derived)) else line
