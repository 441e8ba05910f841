"""The value of a state of a differential equation: `H` at each row's time, or `H(25)`."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from graphlib import CycleError, TopologicalSorter

from modelspec import ir
from modelspec.frontend.mistakes import AlreadyReported, Mistake, quoted
from modelspec.frontend.names.equations import Equations
from modelspec.frontend.names.reading_order import cycle_problem
from modelspec.frontend.scope import Scope
from modelspec.frontend.shapes import Typed, broadcast, derived
from modelspec.functions.records import FUNCTION_NAMES
from modelspec.ir.equations import FIRST_TOLERANCE, Step, structure_of
from modelspec.ir.facts.value_range import value_range
from modelspec.syntax import tree

type ReadsValue = Callable[[Scope, tree.Assign], Typed]

MOST_STATES = 100  # the solver's work for a stiff system grows with the cube of this


@dataclass(frozen=True, eq=False)
class _Moving(ir.Expr):
    """Stands for the clock (0) or a state (from 1) while a right side is read."""

    position: int


def read_state(scope: Scope, name: str, read_value: ReadsValue, time: Typed | None = None) -> Typed:
    """A state's value at `time`, or else at the clock's."""
    equations = scope.roles.equations[name]
    states = list(equations.rates)
    _check_system(scope, equations)
    time = time or _read_time(scope, equations.clock)
    _check_dates(scope, equations)
    with scope.setting(defining=states[0], star_means=".*"):
        start_time = _single(scope.number(equations.start_time), "The time of a start")
        starts = _read_starts(scope, equations, read_value)
        rates = _read_rates(scope, equations, read_value)
    parts = [time, start_time, *starts, *rates]
    _, dims = broadcast(parts)
    system, inputs = _as_system(scope, equations, [rate.expr for rate in rates])
    arguments = (time.expr, start_time.expr, *(start.expr for start in starts), *inputs)
    solution = ir.Solution(system, states.index(name), arguments, rank=len(dims))
    return replace(derived(solution, dims, *parts), known=scope.model.is_known(solution) and time.known)


def read_state_at(scope: Scope, node: tree.Applied, read_value: ReadsValue) -> Typed:
    """`H(t)`, which is just `H`, or `H` at another time."""
    name, written = node.name.id, node.inputs[0]
    equations = scope.roles.equations.get(name)
    if equations is None or name not in scope.symbols:
        raise AlreadyReported
    symbol = scope.symbols[name]
    if not isinstance(_solution_of(scope, symbol), ir.Solution):  # inside the system's own lines
        if written != (equations.clock if isinstance(symbol.expr, _Moving) else equations.start_time):
            message = f"An equation reads its states at the present time, and a start at the start: not {quoted(node)}."
            fix = f"Delays can't be solved: add a state for the stage between. To multiply, write `{name} * (...)`."
            raise Mistake("delay", message, node.span, fix)
        return symbol
    if written == equations.clock:
        return scope.read(node.name)
    if not isinstance(written.operand if isinstance(written, tree.Unary) else written, tree.Number | tree.Name):
        fix = f"Give the time a name in a line of its own. To multiply, write `{name} * (...)`."
        raise Mistake("bad-time", f"The time in {quoted(node)} must be a number or a name.", written.span, fix)
    time = _read_time(scope, written)
    if scope.context.grouping:
        return read_state(scope, name, read_value, time)
    solution = _solution_of(scope, symbol)
    moved = solution.with_operands((time.expr, *solution.operands[1:]))
    varies = any(argument.rank for argument in solution.operands[1:])
    return derived(moved, broadcast([symbol, time] if varies else [time])[1], symbol, time)


def _solution_of(scope: Scope, symbol: Typed) -> ir.Expr:
    """The formula of a state's symbol, if that names the state's own definition."""
    owner = scope.draft.variables.get(symbol.expr.name) if isinstance(symbol.expr, ir.Ref) else None
    return owner.value if isinstance(owner, ir.Definition) else symbol.expr


def _check_system(scope: Scope, equations: Equations) -> None:
    first = next(iter(equations.rates.values()))
    if len(equations.rates) > MOST_STATES:
        message = f"The system has {len(equations.rates)} states, and the limit is {MOST_STATES}."
        raise Mistake("too-large", message, first.span, "Merge some of the states.")
    for name in sorted(scope.roles.reach(first.target.names[0].id) & scope.roles.equations.keys()):
        if name not in equations.rates:
            other = scope.roles.equations[name].clock.id
            message = f"`{name}` runs on the clock `{other}`, so an equation in `{equations.clock.id}` can't read it."
            raise Mistake("two-clocks", message, equations.clock.span, "Use one clock for both.")


def _check_dates(scope: Scope, equations: Equations) -> None:
    """Dates count from 1970, which is never where `H(0)` is meant to be."""
    clock = equations.clock.id
    column = scope.given.columns.get(clock)
    if column and column.holds_dates and isinstance(equations.start_time, tree.Number):
        message = (
            f"`{clock}` holds dates, so a start at {quoted(equations.start_time)} would be that many days into 1970."
        )
        fix = f"Count from the first date: add `day = {clock} - min({clock})`, and use `day` as the clock."
        raise Mistake("bad-start", message, equations.start_time.span, fix)


def _sign(scope: Scope, expression: ir.Expr) -> int:
    values = value_range(scope.model, expression)
    return int(values.lower >= 0) - int(values.upper <= 0)


def _read_time(scope: Scope, node: tree.Expr) -> Typed:
    time = _single(scope.number(node), "A time")
    is_drawn = not scope.roles.random.keys().isdisjoint(scope.columns_in(time.expr))
    if is_drawn or (not time.known and not scope.columns_in(time.expr)) or scope.model.variables_read(time.expr):
        message = f"{time.text} has unknowns or a `~` line, but the times of a state must be plain data."
        fix = "Use a column of times. For an unknown onset, write `ifelse(t > onset, ..., 0)` in the right side."
        raise Mistake("not-data", message, node.span, fix)
    return time


def _single(typed: Typed, what: str) -> Typed:
    if typed.rank > 1:
        message = f"{what} must be one number for each row, but {typed.text} is {typed.describe()}."
        raise Mistake("wrong-shape", message, typed.span, "Give each state an equation of its own.")
    return typed


@contextmanager
def _borrowed_symbols(scope: Scope) -> Iterator[None]:
    """Names can be given other meanings inside the block."""
    outer = scope.symbols
    scope.symbols = dict(outer)
    try:
        yield
    finally:
        scope.symbols = outer


def _needed(scope: Scope, lines: dict[str, tree.Assign], moving: set[str]) -> dict[str, tree.Assign]:
    """`lines` and the definitions between them and the `moving` names, each after those that it uses."""
    roles, graph, found = scope.roles, dict[str, list[str]](), dict(lines)
    pending = list(lines)
    while pending:
        name = pending.pop()
        graph[name] = []
        for used in dict.fromkeys(node.id for node in tree.walk(found[name].value) if isinstance(node, tree.Name)):
            is_settled = used in scope.symbols and not scope.symbols[used].dims  # as `max(t)` is
            is_new = used in roles.definitions and used not in found and used not in moving
            if is_new and not is_settled and roles.reach(used) & moving:
                found[used] = roles.definitions[used]
                pending.append(used)
            if used in found:
                graph[name].append(used)
    try:
        return {name: found[name] for name in TopologicalSorter(graph).static_order()}
    except CycleError as error:
        cycle = error.args[1][::-1]
        raise Mistake.of(cycle_problem(cycle, [found[name].span for name in cycle])) from None


def _read_starts(scope: Scope, equations: Equations, read_value: ReadsValue) -> list[Typed]:
    """A start can read another, as in `S(0) = N - I(0)`."""
    lines = {
        name: tree.Assign(tree.Target((tree.Name(name),)), value, span=value.span)
        for name, value in equations.starts.items()
    }
    with _borrowed_symbols(scope), scope.setting(part="start"):
        for name, line in _needed(scope, lines, set(lines)).items():
            scope.symbols[name] = replace(_single(_as_number(scope, line, read_value), "A start"), column=None)
        starts = [scope.symbols[name] for name in lines]
    for start in starts:
        if equations.clock.id in scope.model.ancestors(start.expr):
            message = f"{start.text} reads the clock `{equations.clock.id}`, but a start is a value at one time."
            raise Mistake("bad-start", message, start.span, "Use a number, a parameter, or another column.")
    return starts


def _read_rates(scope: Scope, equations: Equations, read_value: ReadsValue) -> list[Typed]:
    moving = [equations.clock.id, *equations.rates]
    lines = {f"d{name}/d{moving[0]}": line for name, line in equations.rates.items()}
    needed = _needed(scope, lines, set(moving))
    with _borrowed_symbols(scope), scope.setting(part="rate"):
        for position, name in enumerate(moving):
            scope.symbols[name] = Typed(_Moving(position), known=False)
        for name, line in needed.items():
            _require_elementwise(line.value, {*moving, *needed}, equations.clock)
            scope.symbols[name] = _single(_as_number(scope, line, read_value), "A rate")
        return [scope.symbols[name] for name in lines]


def _as_number(scope: Scope, line: tree.Assign, read_value: ReadsValue) -> Typed:
    return read_value(scope, line) if line.target.wrapper else scope.number(line.value)


def _require_elementwise(formula: tree.Expr, moving: set[str], clock: tree.Name) -> None:
    """The solver has the clock and the states at one time only."""
    for node in tree.walk(formula):
        match node:
            case tree.Operation(operands, ("==",)) if clock in operands:
                message = f"{quoted(node)} holds for an instant, which changes no state."
                fix = f"Spread the change over a short time, as in `ifelse(5 < {clock.id} < 5.1, dose / 0.1, 0)`."
                raise Mistake("bad-rate", message, node.span, fix)
            case tree.Call(tree.Name(name), arguments) if name in FUNCTION_NAMES:
                is_allowed = bool(FUNCTION_NAMES[name].formula) or (name in ("min", "max") and len(arguments) > 1)
            case tree.Applied(tree.Name(name)):
                is_allowed = name in moving
            case tree.Index(_, subscripts):
                is_allowed = subscripts == (tree.Name("i"),)
            case _:
                is_allowed = not isinstance(node, tree.Bar)
        read = [part.id for part in tree.walk(node) if isinstance(part, tree.Name | tree.Bar) and part.id in moving]
        if read and not is_allowed:
            message = f"In a differential equation `{read[0]}` is one value that moves, so this can't use it."
            fix = "Use arithmetic, `ifelse` and functions such as `exp`. Give a summary such as `max(t)` a line."
            raise Mistake("bad-rate", message, node.span, fix)


def _as_system(scope: Scope, equations: Equations, rates: list[ir.Expr]) -> tuple[ir.System, list[ir.Expr]]:
    """The system and its inputs: the largest parts of the rates that read neither the clock nor a state."""
    moving: dict[ir.Expr, None] = {}
    for node in ir.nodes(*rates):
        if isinstance(node, _Moving) or not moving.keys().isdisjoint(node.operands):
            moving[node] = None
    parts = [
        part for part in (*(operand for node in moving for operand in node.operands), *rates) if part not in moving
    ]
    numbers = {part: float(part.value) for part in parts if isinstance(part, ir.Const) and not part.rank}
    distinct: dict[tuple, ir.Expr] = {}
    same = {part: distinct.setdefault(structure_of(part), part) for part in parts if part not in numbers}
    inputs = list(distinct.values())
    first_input = 1 + len(equations.rates)
    positions = {part: first_input + inputs.index(kept) for part, kept in same.items()}
    steps: list[Step] = []
    line = min(equations.rates.values(), key=lambda rate: rate.span.start)
    for node in (*numbers, *moving):
        if isinstance(node, _Moving):
            positions[node] = node.position
            continue
        positions[node] = first_input + len(inputs) + len(steps)
        if node in numbers:
            steps.append(numbers[node])
        elif isinstance(node, ir.Apply) and node.is_elementwise:
            steps.append((node.operation, tuple(positions[operand] for operand in node.operands)))
        else:
            message = "A differential equation can't pass a state or the clock to a density or a matrix."
            raise Mistake("bad-rate", message, line.span, "Use arithmetic, `ifelse` and functions such as `exp`.")
    tolerance = scope.learn("tolerance", equations.clock, lambda: FIRST_TOLERANCE)
    system = ir.System(
        equations.clock.id,
        tuple(equations.rates),
        tuple(_sign(scope, part) for part in inputs),
        tuple(steps),
        tuple(positions[rate] for rate in rates),
        float(tolerance.value),
        scope.learnt_key("tolerance", equations.clock),
        line.span,
    )
    return system, inputs
