"""The lines of differential equations, gathered into a system for each clock."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace

from modelspec.frontend.mistakes import Mistake, Mistakes, quoted
from modelspec.syntax import to_text, tree


@dataclass(frozen=True)
class Equations:
    """One system as it was written. `rates` and `starts` have each state, in the order of their names."""

    clock: tree.Name
    start_time: tree.Expr
    rates: dict[str, tree.Assign]
    starts: dict[str, tree.Expr]

    def definition(self, state: str) -> tree.Assign:
        """A line that stands for the state's definition, since it names all that the system reads."""
        line = self.rates[state]
        parts = (self.clock, self.start_time, *self.starts.values(), *(rate.value for rate in self.rates.values()))
        value = tree.Call(tree.Name("c"), parts, span=line.target.span)
        return tree.Assign(replace(line.target, clock=None), value, span=line.span)


def start_parameter(state: str) -> str:
    """The name of the parameter that `H(0) ~ D` makes."""
    return f"{state}_0"


def states_in(statements: Sequence[tree.Statement]) -> set[str]:
    return {line.target.names[0].id for line in statements if isinstance(line, tree.Assign) and line.target.clock}


def gather_equations(
    statements: Sequence[tree.Statement], mistakes: Mistakes
) -> tuple[list[tree.Statement], dict[str, Equations], set[str]]:
    """The statements with a definition for each state, the system of each state, and the states with a mistake."""
    states = states_in(statements)
    others: list[tree.Statement] = []
    rates, starts = defaultdict[str, list[tree.Assign]](list), defaultdict[str, list[tree.Assign]](list)
    for line in statements:
        if isinstance(line, tree.Assign) and line.target.clock:
            rates[line.target.names[0].id].append(line)
        elif isinstance(line, tree.Expect) or not (line.target.inputs and line.target.names[0].id in states):
            others.append(line)
        else:
            others += _add_starts(line, starts)
    systems: dict[str, Equations] = {}
    for clock in dict.fromkeys(rates[state][0].target.clock for state in sorted(states)):
        own = [state for state in sorted(states) if rates[state][0].target.clock == clock]
        before = len(mistakes.in_spec)
        for state in own:
            with mistakes.collecting():
                _check_lines(state, rates[state], starts[state], next(filter(None, map(starts.get, own)), []))
        if clock and len(mistakes.in_spec) == before:
            values = {state: starts[state][0].value for state in own}
            system = Equations(clock, starts[own[0]][0].target.inputs[0], {s: rates[s][0] for s in own}, values)
            systems |= dict.fromkeys(own, system)
    return [*others, *(system.definition(state) for state, system in systems.items())], systems, states - systems.keys()


def _add_starts(line: tree.Assign | tree.Tilde, starts: dict[str, list[tree.Assign]]) -> list[tree.Statement]:
    """Note the line as a start of each state that it names. A distribution gives a line for new parameters."""
    parameters = tuple(replace(name, id=start_parameter(name.id)) for name in line.target.names)
    for name, parameter in zip(line.target.names, parameters, strict=True):
        value = line.value if isinstance(line, tree.Assign) else parameter
        starts[name.id].append(tree.Assign(line.target, value, span=line.span))
    if isinstance(line, tree.Assign):
        return []
    return [replace(line, target=replace(line.target, names=parameters, inputs=()))]


def _check_lines(state: str, rates: list[tree.Assign], starts: list[tree.Assign], first: list[tree.Assign]) -> None:
    """`first` holds the start of the system's first state that has one."""
    time = to_text(first[0].target.inputs[0]) if first else "0"
    for lines, what in ((rates, "differential equation"), (starts, "start")):
        if len(lines) > 1:
            message = f"`{state}` has a second {what} here. Its first is on line {lines[0].span.line}."
            fix = "Keep one. For a change at a later time, use the clock in the right side: `ifelse(t < 5, a, b)`."
            raise Mistake("defined-twice", message, lines[1].target.span, fix)
    if not starts:
        message = f"`{state}` has a differential equation, but no start."
        fix = f"Add `{state}({time}) = ...`, or `{state}({time}) ~ LogNormal(0, 1)` or the like if it is unknown."
        raise Mistake("needs-start", message, rates[0].target.span, fix)
    target = starts[0].target
    if target.declaration or target.tag:
        raise Mistake("bad-start", f"The start of `{state}` takes no shape or tag.", target.span, "Leave it out.")
    if target.inputs[0] == rates[0].target.clock:
        message = f"`{state}` has a differential equation, so it can't be defined at every time too."
        raise Mistake("bad-start", message, target.span, f"Give its start at one time, as in `{state}(0) = ...`.")
    if target.inputs != first[0].target.inputs:
        message = (
            f"`{state}` starts at {quoted(target.inputs[0])}, but `{first[0].target.names[0].id}` at `{time}` "
            f"(line {first[0].span.line}). All states start at the same time."
        )
        raise Mistake("bad-start", message, target.span, f"Write `{state}({time})`.")
