"""Definitions that depend on each other in a circle that passes through an earlier time."""

from dataclasses import dataclass

from modelspec.frontend.names.roles import Roles
from modelspec.frontend.names.time_subscripts import is_fixed_time
from modelspec.syntax import tree


@dataclass(frozen=True, eq=False)
class CycleInTime:
    """`at_present` has, for each member, those that it reads at its own time. `states` are read at earlier ones."""

    at_present: dict[str, list[str]]
    states: tuple[str, ...]


def cycles_in_time(roles: Roles) -> dict[str, CycleInTime]:
    """The cycle that each definition is in, if it is in one."""
    cycles: dict[str, CycleInTime] = {}
    for name in sorted(roles.timing.lagged & roles.definitions.keys()) if roles.timing else ():
        if name not in cycles:
            members = sorted(other for other in _reached(roles, name) if name in _reached(roles, other))
            if (cycle := _cycle_of(roles, members)).states:
                cycles |= dict.fromkeys(members, cycle)
    return cycles


def _reached(roles: Roles, name: str) -> set[str]:
    """The definitions that a definition reads, directly or through other definitions."""
    found: set[str] = set()
    pending = [name]
    while pending:
        used = (roles.definitions.keys() & roles.uses[pending.pop()]) - found
        found |= used
        pending += used
    return found


def _cycle_of(roles: Roles, members: list[str]) -> CycleInTime:
    assert roles.timing is not None
    at_present, states = {}, set()
    for name in members:
        nodes = [node for line in roles.lines(name) for node in tree.walk(line.value)]
        earlier = set()
        for node in nodes:
            if isinstance(node, tree.Index) and isinstance(node.base, tree.Name) and node.base.id in members:
                lags = roles.timing.lags_of(node)
                is_fixed = not lags and is_fixed_time(node.subscripts[-1]) and node.base.id in roles.starts
                if is_fixed or any(lags):
                    states.add(node.base.id)
                if is_fixed or (lags and all(lags)):
                    earlier.add(id(node.base))
        present = {node.id for node in nodes if isinstance(node, tree.Name) and id(node) not in earlier}
        at_present[name] = sorted(present.intersection(members))
    return CycleInTime(at_present, tuple(sorted(states)))
