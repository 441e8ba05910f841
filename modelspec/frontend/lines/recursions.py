"""Definitions that read their own past, which together become one recursion."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial

import numpy as np
from numpy.typing import NDArray

from modelspec import ir
from modelspec.frontend.lines.definitions import read_definition
from modelspec.frontend.lines.steps import StepCutter
from modelspec.frontend.mistakes import AlreadyReported, Mistake
from modelspec.frontend.names.cycles_in_time import CycleInTime
from modelspec.frontend.names.time_subscripts import FIRST
from modelspec.frontend.scope import Scope
from modelspec.frontend.shapes import Dim
from modelspec.frontend.timeline import Timeline
from modelspec.ir.facts.lagged_rows import known_test, undefined_rows
from modelspec.ir.recursions.node import Input
from modelspec.messages import listing

type Mask = NDArray[np.bool_]


def read_recursion(scope: Scope, cycle: CycleInTime, members: Sequence[str]) -> None:
    """Read a cycle's `members`, which are each after those that they read at the present time."""
    timeline = scope.timeline
    if timeline is None or not scope.roles.broken.isdisjoint(members):
        raise AlreadyReported
    scope.roles.broken.update(members)  # so that a mistake is reported once
    _check_one_row_for_each_time(scope, timeline, cycle)
    lines = _read_members(scope, timeline, cycle, members)
    lines = _with_starts_in_place(lines)
    ages = timeline.clock.steps - timeline.first_steps
    model = _model_so_far(scope)
    starts = [start for line in lines.values() for start in _starts(line.value)]
    in_starts = {node: rows for rows, start in starts for node in ir.nodes(start)}
    cutter = StepCutter(
        cycle.states, lambda lag: _steps_back(lag, ages, in_starts.get(lag)), partial(ir.last_size, model)
    )
    for name, line in lines.items():
        cutter.add(name, line.value, line.span)
    formulas = tuple(cutter.lines[name][0] for name in cycle.states)
    recursion = ir.Recursion(cycle.states, formulas, tuple(cutter.inputs), timeline.clock.units, ages, rank=2)
    undefined = _undefined(model, recursion)
    _check_starts(scope, timeline, recursion, undefined)
    formulas = tuple(
        ir.apply("where", cutter.input(ir.const(~rows)), formula, 1.0) if rows.any() else formula
        for formula, rows in zip(formulas, undefined, strict=True)
    )
    _define(scope, timeline, _with_used_inputs(recursion, formulas, tuple(cutter.inputs)), lines, undefined)
    scope.roles.broken.difference_update(members)


def _check_one_row_for_each_time(scope: Scope, timeline: Timeline, cycle: CycleInTime) -> None:
    """A recursion that reads a column is left to the error of its lag, which offers a column of units."""
    clock, name = timeline.clock, cycle.states[0]
    columns = scope.roles.reach(name) & scope.roles.headers.keys()
    if len(timeline.repeated_rows) and columns <= {clock.name, *clock.unit_names}:
        own = f"{name}[{', '.join([*clock.unit_names, clock.name])}"
        message = f"`{name}` is worked out from its own past, row by row, but several rows share a `{clock.name}`."
        fix = (
            f"Rows can share a latent series: `{own}] ~ Normal({own} - 1], tau)`. "
            f"For each unit's own past, name its column in the lag: `{name}[unit, {clock.name} - 1]`."
        )
        raise Mistake("repeated-time", message, scope.roles.definitions[name].span, fix)


def _read_members(
    scope: Scope, timeline: Timeline, cycle: CycleInTime, members: Sequence[str]
) -> dict[str, ir.Definition]:
    """The members' lines. Meanwhile each state stands in the model as a parameter, so that it has no cycle."""
    variables, rows = scope.draft.variables, (timeline.rows,)
    for name in cycle.states:
        scope.declare(name, rows)
        variables[name] = ir.Parameter(name, scope.keys(rows), ir.FLAT, scope.roles.definitions[name].span)
    lines = {}
    for name in members:
        stand_in = variables.get(name)
        with scope.setting(defining=name):
            read_definition(scope, name)
        line, dims = variables.get(name), scope.symbols[name].dims
        if not isinstance(line, ir.Definition) or (stand_in and [dim.root for dim in dims] != [timeline.rows.root]):
            message = f"`{name}` is worked out from its own past, so it must be one number for each row."
            fix = "Give each of its elements a name and a line of its own."
            raise Mistake("bad-recursion", message, scope.roles.definitions[name].span, fix)
        lines[name] = line
        if stand_in:
            variables[name] = stand_in
    return lines


def _with_starts_in_place(lines: Mapping[str, ir.Definition]) -> dict[str, ir.Definition]:
    """The lines, with the value of a start wherever they read it, as `x[first]` does. It is then an input."""

    def change(node: ir.Expr) -> ir.Expr:
        match node:
            case ir.Lag(ir.Ref(name), (ir.Const(rows),), steps=0) if name in lines and not np.isnan(rows).any():
                for mask, start in _starts(lines[name].value):
                    is_own = any(isinstance(part, ir.Ref) and part.name in lines for part in ir.nodes(start))
                    if mask[rows.astype(np.intp)].all() and not is_own:
                        return node.with_operands((start, *node.positions))
        return node

    return {name: replace(line, value=ir.substitute(line.value, change)) for name, line in lines.items()}


def _starts(value: ir.Expr) -> Iterator[tuple[Mask, ir.Expr]]:
    """The rows and the value of each of a definition's starts."""
    while isinstance(value, ir.Apply) and value.operation == "where":
        rows, start, value = value.arguments
        if not (isinstance(rows, ir.Const) and rows.rank == 1):
            return
        yield rows.value != 0, start


def _steps_back(lag: ir.Lag, ages: NDArray[np.intp], wanted: Mask | None) -> int | None:
    """How far a lag looks back. One of a fixed time, as in `x[2] = x[1]`, must look equally far in all its rows."""
    (positions,) = lag.positions
    assert isinstance(positions, ir.Const)
    rows = np.broadcast_to(positions.value, ages.shape)
    if lag.steps or np.array_equal(rows, np.arange(len(ages))):
        return lag.steps
    if wanted is None or np.isnan(rows[wanted]).any():
        return None
    distances = np.unique(ages[wanted] - ages[rows[wanted].astype(np.intp)])
    return int(distances[0]) if len(distances) == 1 and distances[0] > 0 else None


def _model_so_far(scope: Scope) -> ir.Model:
    """Outcomes are read last. Until then each stands as a parameter, since it may be simulated or imputed."""
    outcomes = {
        name: ir.Parameter(name, column.dims, ir.FLAT, scope.roles.random[name][0].span)
        for name, column in scope.draft.data.items()
        if name in scope.roles.random
    }
    return replace(scope.model, variables=outcomes | scope.draft.variables)


def _undefined(model: ir.Model, recursion: ir.Recursion) -> Mask:
    """For each state, the rows in which it comes, through any number of steps, from a time before the start."""
    size = len(recursion.ages)
    undefined = np.zeros((len(recursion.names), size), bool)
    links = []  # a state, one that it reads, and for each row of that the row which reads it, or -1
    for state, formula in enumerate(recursion.formulas):
        for leaf, rows in recursion.rows_reading([formula], partial(known_test, model)).items():
            if isinstance(leaf, Input):
                undefined[state] |= rows & undefined_rows(model, [recursion.inputs[leaf.position]], size, {})
                continue
            earlier, readers = recursion.earlier(leaf.steps), np.full(size, -1)
            undefined[state] |= rows & (earlier < 0)
            readers[earlier[rows & (earlier >= 0)]] = np.flatnonzero(rows & (earlier >= 0))
            links.append((state, leaf.state, readers))
    pending = [(state, np.flatnonzero(rows)) for state, rows in enumerate(undefined)]
    while pending:
        source, sources = pending.pop()
        for state, _, readers in (link for link in links if link[1] == source):
            reached = readers[sources]
            reached = reached[(reached >= 0) & ~undefined[state, reached]]
            undefined[state, reached] = True
            pending += [(state, reached)] if len(reached) else []
    return undefined


def _check_starts(scope: Scope, timeline: Timeline, recursion: ir.Recursion, undefined: Mask) -> None:
    """A state may lack values only before its start. A unit may end before that, if it is too short to get there."""
    units, ages = recursion.units, recursion.ages
    lengths = np.bincount(units)
    lacking = {}
    for name, rows in zip(recursion.names, undefined, strict=True):
        counts = np.bincount(units, rows).astype(np.intp)
        wait = counts[counts < lengths].max(initial=0)
        is_fault = rows & ((ages >= counts[units]) | ((counts == lengths) & (lengths > wait))[units])
        if is_fault.any():
            lacking[name] = np.flatnonzero(rows & np.isin(units, units[is_fault]))
    if lacking:
        name = min(lacking, key=lambda state: ages[lacking[state]].min())
        raise _missing_start(scope, timeline, recursion, name, lacking[name])


def _missing_start(scope: Scope, timeline: Timeline, recursion: ir.Recursion, name: str, rows: NDArray) -> Mistake:
    """`rows` are those in which the state has no value."""
    first = int(recursion.ages[rows].min())
    state = recursion.names.index(name)
    reach = max(past.steps for past in recursion.pasts if past.state == state)
    times = [f"{FIRST} + {age}" if age else FIRST for age in dict.fromkeys((first, max(first, reach - 1)))]
    whose = ""
    if len(np.unique(recursion.units[rows])) <= recursion.units.max():
        row = timeline.rows.row_numbers[rows[np.argmin(recursion.ages[rows])]]
        whose = f", in the {listing([f'`{unit}`' for unit in timeline.clock.unit_names])} of row {row}"
    message = f"`{name}` is worked out from its own past, and needs a start for `{' : '.join(times)}`{whose}."
    target = f"{name}[{', '.join([*timeline.clock.unit_names, ' : '.join(times)])}]"
    fix = f"Add a line such as `{target} = 0`, or `{target} ~ Normal(0, 1)` to estimate it."
    return Mistake("missing-start", message, scope.roles.definitions[name].span, fix)


def _with_used_inputs(
    recursion: ir.Recursion, formulas: tuple[ir.Expr, ...], inputs: tuple[ir.Expr, ...]
) -> ir.Recursion:
    """The recursion with these formulas, and without the inputs of elements that nothing picks."""
    used = [node for node in ir.nodes(*formulas) if isinstance(node, Input)]
    renumbered = {node: Input(position) for position, node in enumerate(used)}
    together = ir.substitute(ir.Apply("stack", formulas), lambda node: renumbered.get(node, node))  # type: ignore[call-overload]
    return replace(recursion, formulas=together.operands, inputs=tuple(inputs[node.position] for node in used))


def _define(
    scope: Scope, timeline: Timeline, recursion: ir.Recursion, lines: Mapping[str, ir.Definition], undefined: Mask
) -> None:
    """Put the recursion in the model under a hidden name, and then the members. Each state is one of its columns."""
    variables = scope.draft.variables
    for name in lines:
        del variables[name]
    hidden = scope.fresh_name(f"{recursion.names[0]}_steps")
    dims = scope.keys((timeline.rows, Dim(len(recursion.names))))
    variables[hidden] = ir.Definition(hidden, dims, recursion, lines[recursion.names[0]].span)
    by_state = ir.apply("transpose", ir.Ref(hidden, rank=2))
    for state, (name, rows) in enumerate(zip(recursion.names, undefined, strict=True)):
        column = ir.take(by_state, state)
        if rows.any():
            column = ir.take(column, ir.const(np.where(rows, np.nan, np.arange(len(rows)))))
        variables[name] = replace(lines[name], value=column)
    variables |= {name: line for name, line in lines.items() if name not in recursion.names}
    model = _model_so_far(scope)
    for name in lines:
        scope.symbols[name] = replace(scope.symbols[name], known=model.is_known(scope.symbols[name].expr))
