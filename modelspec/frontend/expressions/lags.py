"""Subscripts that are times: lags, windows and `first`.

On the rows, a lag of a per-row value picks another row. In the lines of a latent series an expression is read at a
list of `Cells` instead, and a lag reads it at earlier ones.
"""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from modelspec import ir
from modelspec.frontend.expressions import matrices
from modelspec.frontend.expressions.indexing import EVERYTHING, positions_in
from modelspec.frontend.expressions.labels import label_dim, lookup
from modelspec.frontend.mistakes import AlreadyReported, Mistake, quoted
from modelspec.frontend.names.time_subscripts import is_fixed_time, offset_of, offsets_in
from modelspec.frontend.scope import Scope
from modelspec.frontend.shapes import Typed, broadcast, derived
from modelspec.frontend.timeline import Cells, Positions, Timeline, first_matches
from modelspec.messages import DataError, Problem, listing, rows_named
from modelspec.syntax import tree

MOST_WINDOW = 1000  # each step of a window is a node of its own


def read_timed(scope: Scope, node: tree.Index) -> Typed | None:
    """The value of a name at some time, or None where no subscript needs the clock."""
    timing, timeline = scope.roles.timing, scope.timeline
    if timing is None or not isinstance(node.base, tree.Name):
        return None
    if timeline is None or node.base.id not in scope.symbols:
        raise AlreadyReported
    base, place = replace(scope.symbols[node.base.id], node=node.base), timing.place_in(node.subscripts)
    is_along_time = timeline.dim in base.dims
    is_per_row = bool(base.dims) and base.dims[0].root is timeline.rows.root
    if place is None and is_per_row:
        _check_no_time_as_position(node, timing.clock)
    if place is None:
        return _at_fixed_time(scope, timeline, base, node) if is_along_time or is_per_row else None
    lags = _lags(node, place)
    if not (is_along_time or is_per_row):
        if node.base.id in timing.lagged and not base.dims:
            return base  # a definition that is the same at every time
        return None
    if is_along_time and lags == [0] and not scope.context.cells:
        return None
    if scope.context.grouping:
        message = f"{quoted(node)} has a value for each time, but this line has one for each label."
        raise Mistake("bad-lag", message, node.span, f"Put `{timing.clock}` among the left side's subscripts.")
    read = _series_back if is_along_time else _rows_back
    values = [read(scope, timeline, base, node, place, back) for back in lags]
    return matrices.stack(*values) if isinstance(node.subscripts[place], tree.Slice) else values[0]


def _check_no_time_as_position(node: tree.Index, clock: str) -> None:
    """Arithmetic on the clock gives a time, which must not be taken for the position of a row."""
    for subscript in node.subscripts:
        ends = (subscript.first, subscript.last) if isinstance(subscript, tree.Slice) else (subscript,)
        if any(isinstance(end, tree.Operation) and tree.Name(clock) in tree.walk(end) for end in ends):
            fix = (
                f"Write `{clock} - k`, where `k` is a whole number, or a single one in the data. "
                "For a delay that varies or is unknown, weigh the steps of a window."
            )
            raise Mistake("bad-lag", f"{quoted(node)} is not a fixed number of steps back.", node.span, fix)


def _lags(node: tree.Index, place: int) -> list[int]:
    """How many steps back a subscript reads; a window's, from the oldest."""
    subscript = node.subscripts[place]
    backs = [offset.back for offset in offsets_in(subscript)]
    if min(backs) < 0:
        fix = "A line may read only the present and the past. For a lead of a predictor, add a column to the data."
        raise Mistake("reads-future", f"{quoted(node)} reads the future.", node.span, fix)
    if not all(float(back).is_integer() for back in backs):
        raise Mistake("bad-lag", "A lag is a whole number of steps.", subscript.span, "Round it.")
    if backs[0] < backs[-1]:
        raise Mistake("bad-lag", "This window is empty.", subscript.span, "Put the earlier end first.")
    if backs[0] - backs[-1] >= MOST_WINDOW:
        message = f"This window has {backs[0] - backs[-1] + 1:,.0f} steps, and the limit is {MOST_WINDOW:,}."
        raise Mistake("too-large", message, subscript.span, "Keep a running total in a definition.")
    return list(range(int(min(backs[0], 2**40)), int(min(backs[-1], 2**40)) - 1, -1))


def _series_back(scope: Scope, timeline: Timeline, base: Typed, node: tree.Index, place: int, back: int) -> Typed:
    cells = scope.context.cells or Cells(timeline.rows, timeline.clock.steps)
    steps = cells.steps - back
    return _of_series(
        scope, timeline, base, node, place, Typed(ir.const(np.where(steps < 0, np.nan, steps)), (cells.dim,))
    )


def _of_series(scope: Scope, timeline: Timeline, base: Typed, node: tree.Index, place: int, times: Typed) -> Typed:
    """A variable along the time axis, at the positions `times`."""
    subscripts, cells = list(node.subscripts), scope.context.cells
    while subscripts[-1] == EVERYTHING:
        subscripts.pop()
    if len(subscripts) > base.rank or base.dims[place] is not timeline.dim or EVERYTHING in subscripts:
        own = ", ".join(dim.axis.column or "" for dim in base.dims if dim.axis)
        message = f"{quoted(node)} doesn't have the subscripts of its own line."
        raise Mistake("bad-index", message, node.span, f"They are `[{own}]`, in that order.")
    positions = []
    for number, (dim, subscript) in enumerate(zip(base.dims, subscripts, strict=False)):
        unit = subscript.id if isinstance(subscript, tree.Name) else ""
        if number == place:
            positions.append(times)
        elif cells and unit in cells.units and dim is scope.draft.label_dims[unit]:
            positions.append(Typed(ir.const(cells.units[unit]), (cells.dim,)))
        else:
            positions.append(positions_in(scope, base, dim, subscript))
    expressions, dims = broadcast(positions)
    return derived(ir.take(base.expr, *expressions), dims + base.dims[len(positions) :], base, *positions)


def _rows_back(scope: Scope, timeline: Timeline, base: Typed, node: tree.Index, place: int, back: int) -> Typed:
    """A per-row value, `back` steps earlier."""
    assert isinstance(node.base, tree.Name)
    cells, name = scope.context.cells, node.base.id
    has_units = any(isinstance(subscript, tree.Name) for subscript in node.subscripts)
    is_repeated = len(timeline.repeated_rows) > 0
    if timeline.clock.unit_names and not has_units and back:
        fix = f"Write `{name}[{', '.join(timeline.clock.unit_names)}, {timeline.clock.name} - {back}]`."
        raise Mistake("repeated-time", f"{quoted(node)} doesn't say whose past it is.", node.span, fix)
    if cells or (is_repeated and is_written_out(scope, name) and _is_of_time_alone(scope, name)):
        with scope.setting(cells=(cells or Cells(timeline.rows, timeline.clock.steps)).earlier(back)):
            value = scope.read(node.base)
    elif is_repeated:
        raise DataError(_repeated_time(timeline, node))
    else:
        value = _at_rows(base, timeline.earlier_rows(back), (timeline.rows,), back)
    return _picked(scope, value, node, place)


def _picked(scope: Scope, value: Typed, node: tree.Index, place: int) -> Typed:
    """`Y[t - 1, 2]` picks among each row's own values."""
    others = [part for number, part in enumerate(node.subscripts) if number != place and part != EVERYTHING]
    picks = [part for part in others if not isinstance(part, tree.Name)]
    if not picks:
        return value
    if len(picks) > 1 or value.rank != 2 or isinstance(picks[0], tree.Slice):
        message = f"{quoted(node)} has a subscript that is neither a time, a column of units, nor one position."
        raise Mistake("bad-index", message, node.span, "Define what it picks on a line of its own, and lag that.")
    column = ir.take(ir.apply("transpose", value.expr), positions_in(scope, value, value.dims[1], picks[0]).expr)
    return derived(column, value.dims[:1], value)


def _at_rows(base: Typed, positions: Positions, dims: tuple, back: int = 0) -> Typed:
    """Labels keep their column's name, so that they can index."""
    lag = ir.Lag(base.expr, (ir.const(positions),), steps=back, rank=len(dims) + base.rank - 1)
    return replace(base, expr=lag, dims=(*dims, *base.dims[1:]), column=base.column if base.levels else None)


def _at_fixed_time(scope: Scope, timeline: Timeline, base: Typed, node: tree.Index) -> Typed | None:
    """`level[first]`, or a per-row value at a time that is written out."""
    place = base.dims.index(timeline.dim) if timeline.dim in base.dims else len(node.subscripts) - 1
    time = node.subscripts[place] if place < len(node.subscripts) else EVERYTHING
    if not is_fixed_time(time) or isinstance(time, tree.Slice):
        return None
    if timeline.dim in base.dims:
        step = Typed(ir.const(timeline.step_of(time)))
        return _of_series(scope, timeline, base, node, place, step) if offset_of(time) else None
    if not all(isinstance(subscript, tree.Name) for subscript in node.subscripts[:-1]):
        return None
    if len(timeline.repeated_rows):
        raise DataError(_repeated_time(timeline, node))
    rows = timeline.rows_at(timeline.step_of(time, timeline.first_steps) + 0 * timeline.clock.steps)
    if not timeline.clock.unit_names:
        return _at_rows(base, rows[0], ())
    grouping = scope.context.grouping
    if grouping and [dim.axis.column for dim in grouping.dims if dim.axis] == [*timeline.clock.unit_names[:1]]:
        units = grouping.positions[0].astype(np.intp)
        by_unit = np.full(grouping.dims[0].size, np.nan)
        by_unit[units] = rows
        if np.array_equal(by_unit[units], rows):
            return _at_rows(base, by_unit, grouping.dims)
    return at_cells(scope, _at_rows(base, rows, (timeline.rows,)))


def is_written_out(scope: Scope, name: str) -> bool:
    """Whether `name` is a definition that can be read afresh at other times: it has one line, and no past."""
    roles = scope.roles
    return name in roles.definitions and name not in roles.starts and name not in roles.reach(name)


def _is_of_time_alone(scope: Scope, name: str) -> bool:
    """Whether a definition reads no column but the clock."""
    assert scope.timeline is not None
    return scope.roles.reach(name) & scope.roles.headers.keys() <= {scope.timeline.clock.name}


def at_cells(scope: Scope, typed: Typed) -> Typed:
    """A per-row value at the cells that are being read. Rows that share a cell must agree on it."""
    cells, timeline = scope.context.cells, scope.timeline
    if cells is None or timeline is None or not typed.dims or typed.dims[0].root is not timeline.rows.root:
        return typed
    if typed.column == timeline.clock.name and typed.levels is None:
        times = timeline.clock.calendar.labels(cells.steps)
        return replace(typed, expr=ir.const(np.where(cells.steps < 0, np.nan, times)), dims=(cells.dim,))
    unit_of_rows, unit_of_cells = np.zeros_like(timeline.clock.steps), np.zeros_like(cells.steps)
    for name, positions in cells.units.items():
        dim = label_dim(scope, scope.symbols[name])
        unit_of_rows = unit_of_rows * dim.size + scope.value(lookup(scope, dim, scope.symbols[name])).astype(np.intp)
        unit_of_cells = unit_of_cells * dim.size + positions
    size, is_outcome = timeline.dim.size, bool(scope.columns_in(typed.expr) & scope.roles.random.keys())
    keys = [(unit_of_rows * size + timeline.clock.steps, unit_of_cells * size + cells.steps)]
    if typed.known and not is_outcome:  # what follows the unit or the time alone is known in the gaps too
        keys = [(unit_of_rows, unit_of_cells), (timeline.clock.steps, cells.steps), *keys]
    for of_rows, of_cells in keys:
        firsts = first_matches(of_rows, of_rows).astype(np.intp)
        differs = firsts != np.arange(len(firsts))
        if typed.known and not is_outcome:
            values = scope.value(typed).reshape(len(firsts), -1)
            differs = ((values != values[firsts]) & ~(np.isnan(values) & np.isnan(values[firsts]))).any(axis=1)
        if not differs.any():
            rows = np.where(cells.steps < 0, np.nan, first_matches(of_rows, of_cells))
            _check_present(timeline, typed, cells.steps[np.isnan(rows) & (cells.steps >= 0)])
            return replace(_at_rows(typed, rows, (cells.dim,)), column=typed.column)
    row = np.flatnonzero(differs)[0]
    message = (
        f"{typed.text} must have one value for each time here, but for `{timeline.clock.name}` "
        f"{timeline.labels[timeline.clock.steps[row]]} it differs between "
        f"{rows_named(timeline.rows.row_numbers[[firsts[row], row]].tolist())}."
    )
    fix = "Give the series the unit's column as a subscript too, or move this term to the outcome's line."
    raise DataError(Problem("varies-within-label", message, typed.span, fix))


def _check_present(timeline: Timeline, typed: Typed, lacking: NDArray[np.intp]) -> None:
    if len(lacking):
        times = listing(timeline.labels[np.unique(lacking)].tolist())
        message = f"{typed.text} is needed at every step, but there is no row for `{timeline.clock.name}` {times}."
        raise DataError(Problem("missing-values", message, typed.span, "Add those rows, with the outcome missing."))


def _repeated_time(timeline: Timeline, node: tree.Index) -> Problem:
    clock, rows = timeline.clock, timeline.repeated_rows
    numbers = timeline.rows.row_numbers[rows].tolist()
    within = f" within one {listing([f'`{unit}`' for unit in clock.unit_names])}" if clock.unit_names else ""
    where = rows_named(numbers) if numbers[0] != numbers[1] else f"row {numbers[0]}, which has a weight"
    message = (
        f"`{clock.name}` is {timeline.labels[clock.steps[rows[0]]]} more than once{within} ({where}), "
        f"so {quoted(node)} has no single value."
    )
    units = ", ".join([*clock.unit_names, timeline.likely_unit() or "unit"])
    written = f"`{quoted(node.base)[1:-1]}[{units}, {clock.name} - 1]`"
    fix = f"For each unit's own past, name its column: {written}. Otherwise keep one row for each time."
    return Problem("repeated-time", message, node.span, fix)
