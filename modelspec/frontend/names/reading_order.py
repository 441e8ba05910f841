"""The order in which to read the lines, and cycles among them."""

from graphlib import CycleError, TopologicalSorter

from modelspec.frontend.mistakes import Mistakes
from modelspec.frontend.names.cycles_in_time import cycles_in_time
from modelspec.frontend.names.roles import Roles, wrapper_of
from modelspec.messages import Problem, Span, listing
from modelspec.syntax import tree


def reading_order(roles: Roles, mistakes: Mistakes) -> list[str]:
    """Definitions and unobserved variables, each after those that it uses. Columns and series need no place."""
    declared = {*roles.headers, *(roles.timing.series if roles.timing else ())}
    names = sorted(name for name in roles.uses if name not in declared)
    computed = {name for name in roles.definitions if name in roles.random}
    graph = {
        name: [
            used
            for used in dict.fromkeys(_read_before(roles, name))
            if used in roles.uses and used not in declared and not _may_use_itself(roles, name, used, computed)
        ]
        for name in names
    }
    for name, in_time in cycles_in_time(roles).items():  # its members are read together
        outside = [used for member in in_time.at_present for used in graph[member] if used not in in_time.at_present]
        graph[name] = [*dict.fromkeys(outside), *in_time.at_present[name]]
    while True:
        try:
            return list(TopologicalSorter(graph).static_order())
        except CycleError as error:
            cycle = error.args[1][::-1]
            mistakes.in_spec.append(cycle_problem(cycle, [roles.lines(name)[0].span for name in cycle]))
            roles.broken.update(cycle)
            graph.update({name: [] for name in cycle})


def _read_before(roles: Roles, name: str) -> list[str]:
    """A system is read as a whole, with the definitions that read its states."""
    if name not in roles.equations or name not in roles.definitions:
        return roles.uses[name]
    system = roles.equations[name]
    times = [
        node.id for time in (system.clock, system.start_time) for node in tree.walk(time) if isinstance(node, tree.Name)
    ]
    inner = {used for used in roles.reach(name) & roles.definitions.keys() if roles.reach(used) & system.rates.keys()}
    return [*times, *sorted(roles.reach(name) - inner - system.rates.keys())]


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
