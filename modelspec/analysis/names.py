"""Unknown names, cycles, and the order in which to read the lines."""

import math
from graphlib import CycleError, TopologicalSorter

from modelspec.analysis.mistakes import Mistakes
from modelspec.analysis.roles import ROW_SUBSCRIPT, Roles, wrapper_of
from modelspec.library.functions import FUNCTION_NAMES
from modelspec.messages import Problem, Span, listing, nearest
from modelspec.syntax import tree
from modelspec.tables import Table

CONSTANTS = {"pi": math.pi, "Inf": math.inf, "inf": math.inf, "TRUE": 1.0, "True": 1.0, "FALSE": 0.0, "False": 0.0}


def unknown_name(name: tree.Name, roles: Roles, columns: tuple[str, ...]) -> Problem:
    """The likeliest cause comes first: a prior or a column that nothing else uses, under a similar name."""
    message = f"`{name.id}` is undefined: it has no prior, no definition and no column in the data."
    variables = [*roles.random, *roles.definitions]
    idle = [one for one in (*variables, *columns) if one not in roles.used and one not in roles.headers]
    guess = nearest(name.id, idle) or (len(name.id) > 3 and nearest(name.id, [*variables, *columns]))
    fix = f"If it is a parameter, give it a prior, such as `{name.id} ~ Normal(0, 1)`."
    if name.id.startswith(("sigma", "sd", "tau")):
        fix = fix.replace("Normal(0, 1)", "Exponential(1)")
    if name.id == ROW_SUBSCRIPT:
        fix = "`i` stands for the row only as a whole subscript, `x[i]`. For `x[i - 1]`, add that column to the data."
    elif name.id == "e":
        fix = f"For a power of e, write `exp(...)`. {fix}"
    elif guess and roles.is_variable(guess):
        fix = f"Did you mean `{guess}`, on line {roles.lines(guess)[0].span.line}? {fix.replace('If', 'Or, if', 1)}"
    elif guess:
        fix = f"Did you mean the column `{guess}`?" + ("" if guess.isidentifier() else " Write it in back-quotes.")
    elif name.id in FUNCTION_NAMES and len(name.id) > 2:
        fix += f" If it is the function, write `{name.id}(...)`."
    else:
        fix += (
            f" The data have {listing([f'`{one}`' for one in columns], 10)}."
            if columns
            else " If it is data, pass the data."
        )
    return Problem("unknown-name", message, name.span, fix)


def report_unknown_names(spec: tree.Spec, roles: Roles, table: Table, mistakes: Mistakes) -> None:
    defined = {*roles.definitions, *roles.random, *roles.headers, *roles.gaps, *roles.broken, *CONSTANTS}
    reported: set[str] = set()
    for line in spec.statements:
        if not isinstance(line, tree.Expect) and line.target.names[0].id in roles.broken:
            continue
        custom = isinstance(line, tree.Tilde) and wrapper_of(line.value) == "custom"
        exempt = {"Y"} if custom else set()
        nodes = list(tree.walk(line))
        subscripts = {
            id(one) for node in nodes if isinstance(node, tree.Index | tree.Target) for one in node.subscripts
        }
        for node in nodes:
            if isinstance(node, tree.Bar) and node.id not in roles.headers:
                node = tree.Name(f"{node.id}_bar", span=node.span)
            if not isinstance(node, tree.Name) or node.id in defined or node.id in exempt or node.id in reported:
                continue
            if not (node.id == ROW_SUBSCRIPT and id(node) in subscripts):
                reported.add(node.id)
                problem = unknown_name(node, roles, table.names if len(reported) < 30 else ())
                mistakes.in_spec.append(_as_index(problem, node, table) if id(node) in subscripts else problem)
            if len(reported) > 100:
                return


def _as_index(problem: Problem, name: tree.Name, table: Table) -> Problem:
    if problem.fix.startswith("Did you mean"):
        return problem
    fix = "An index is a column of labels, as in `a[group]`, or a number."
    if len(name.id) == 1:
        fix = f"For the row, write `i` or leave the subscript out. {fix}"
    if table.names:
        fix += f" The data have {listing([f'`{one}`' for one in table.names], 10)}."
    return Problem("unknown-name", f"The index `{name.id}` is not in the data.", name.span, fix)


def reading_order(roles: Roles, mistakes: Mistakes) -> list[str]:
    """Definitions and unobserved variables, each after those that it uses. Observed ones need no place."""
    names = sorted(name for name in roles.uses if name not in roles.headers)
    computed = {name for name in roles.definitions if name in roles.random}
    graph = {
        name: [
            used
            for used in dict.fromkeys(roles.uses[name])
            if used in roles.uses and used not in roles.headers and not _may_use_itself(roles, name, used, computed)
        ]
        for name in names
    }
    while True:
        try:
            return list(TopologicalSorter(graph).static_order())
        except CycleError as error:
            cycle = error.args[1][::-1]
            mistakes.in_spec.append(cycle_problem(cycle, [roles.lines(name)[0].span for name in cycle]))
            roles.broken.update(cycle)
            graph.update({name: [] for name in cycle})


def _may_use_itself(roles: Roles, name: str, used: str, computed: set[str]) -> bool:
    line = roles.lines(name)[0]
    return used == name and name not in computed and isinstance(line, tree.Tilde) and wrapper_of(line.value) == "custom"


def cycle_problem(cycle: list[str], spans: list[Span]) -> Problem:
    """`cycle` starts and ends with the same name, and each name uses the next."""
    if len(cycle) == 2:
        fix = "Use another name on one side. Only an outcome that is in the data may appear in its own line."
        return Problem("cycle", f"`{cycle[0]}` depends on itself.", spans[0], fix)
    steps = [f"`{name}` (line {span.line})" for name, span in zip(cycle[:-1], spans, strict=False)]
    message = f"These depend on each other in a circle: {listing(steps, 8)}."
    return Problem("cycle", message, spans[0], "Break the circle: one of them must not use the next.")
