"""The clock of a spec with lags: its column, the rows that stand for absent times, and the time axis."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from modelspec import ir
from modelspec.frontend.expressions.labels import label_dim_of
from modelspec.frontend.names.headers import exact_header, find_header
from modelspec.frontend.names.timing import Timing
from modelspec.frontend.scope import Scope
from modelspec.frontend.timeline import Timeline
from modelspec.messages import DataError, Problem, SpecError, counted, listing, nearest, rows_named
from modelspec.syntax import tree
from modelspec.tables import Column, Table
from modelspec.tables.time_steps import MOST_STEPS, time_steps

# Quarters, months or weeks, and days: the digits after the year, their largest value, and the least jump at a carry.
PACKED_DATES = ((1, 4, 7), (2, 53, 48), (4, 1231, 70))


def with_position_clock(spec: tree.Spec, table: Table, timing: Timing | None) -> Table:
    """The table with a column for a clock that is none: each row's position from 1, within its unit."""
    if timing is None or not timing.by_position:
        return table
    outcomes = [name.id for line in spec.statements if isinstance(line, tree.Tilde) for name in line.target.names]
    headers = [find_header(table, name) for name in (*timing.units, *sorted(timing.lagged_rows))]
    headers += [exact_header(table, name) for name in outcomes]
    columns = [table.column(header, may_be_infinite=True) for header in headers if header]
    length = next((len(column.values) for column in columns if column.values.ndim), table.length)
    if not length:
        message = f"`{timing.clock}` is the clock, but there are no rows."
        fix = f"Pass the data, or the times alone: `{{'{timing.clock}': range(1, 101)}}`."
        raise SpecError(Problem("unknown-name", message, fix=fix))
    units = _unit_numbers(columns[: len(timing.units)], length)
    order = np.argsort(units, kind="stable")
    positions = np.empty(length)
    positions[order] = np.arange(1, length + 1) - np.searchsorted(units[order], units[order])
    return table.with_values({timing.clock: Column(timing.clock, positions)})


def _unit_numbers(columns: Sequence[Column], length: int) -> NDArray[np.intp]:
    """A number, from 0, for each combination of the columns' values."""
    numbers = np.zeros(length, np.intp)
    for column in columns:
        if column.values.shape != (length,):
            message = f"`{column.name}` says whose each row is, so it must be a column of {counted(length, 'row')}."
            raise DataError(Problem("bad-clock", message, fix="Give it one value for each time."))
        if len(missing := np.flatnonzero(np.isnan(column.values))):
            message = f"`{column.name}` says whose each row is, but is missing in {rows_named((missing + 1).tolist())}."
            raise DataError(Problem("missing-values", message, fix="Fill it in, or remove those rows."))
        distinct, codes = np.unique(column.values, return_inverse=True)
        numbers = np.unique(numbers * len(distinct) + codes, return_inverse=True)[1]
    return numbers


def with_absent_rows(
    columns: Mapping[str, Column], timing: Timing | None, outcomes: Sequence[str]
) -> dict[str, Column]:
    """The columns with a row, after the others, for each time that a unit skips. A lag can then never skip a gap.

    Such a row has its time, and what is the same in all of its unit's rows. The rest is missing.
    """
    if timing is None or not timing.lagged_rows or not {timing.clock, *timing.units} <= columns.keys():
        return dict(columns)
    steps, calendar = time_steps(columns[timing.clock])
    units = _unit_numbers([columns[name] for name in timing.units], len(steps))
    order = np.lexsort((steps, units))
    waits = np.where(np.diff(units[order]) == 0, np.diff(steps[order]), 1)
    if np.all(waits == 1) or np.any(waits == 0):  # a repeated time is reported where a lag meets it
        return dict(columns)
    if (count := int((waits - 1).sum())) > MOST_STEPS:
        message = f"The units skip {count:,} times of `{timing.clock}` in all, and the limit is {MOST_STEPS:,}."
        raise DataError(Problem("too-large", message, fix="Number each unit's times 1, 2, 3."))
    sources = np.repeat(order[:-1], waits - 1)  # the last row before each absent one
    absent = steps[sources] + np.arange(1, count + 1) - np.repeat(np.cumsum(waits - 1) - (waits - 1), waits - 1)
    first_rows = np.unique(units, return_index=True)[1][units]
    padded = dict(columns)
    for name, column in columns.items():
        values = column.values
        if name == timing.clock:
            every = np.concatenate([steps, absent])
            labels = calendar.labels(np.arange(steps.max() + 1))
            if column.levels is None:
                padded[name] = replace(column, values=labels[every].astype(float))
            else:
                padded[name] = replace(column, values=every.astype(float), levels=tuple(labels.tolist()))
        elif values.shape[:1] == steps.shape:
            is_constant = name not in outcomes and np.array_equal(values, values[first_rows])
            added = values[sources] if is_constant else np.full((count, *values.shape[1:]), np.nan)
            padded[name] = replace(column, values=np.concatenate([values, added]))
    return padded


def declare_clock(scope: Scope, table: Table) -> None:
    """Make the time axis, which every line that is indexed by the clock then shares."""
    timing = scope.roles.timing
    assert timing is not None
    name, columns = timing.clock, scope.given.columns
    given_length = len(table.column(scope.roles.headers[name]).values)
    steps, calendar = time_steps(columns[name])
    units = _unit_numbers([columns[unit] for unit in timing.units], len(steps))
    dim = label_dim_of(scope, name, calendar.labels(np.arange(steps.max() + 1)))
    assert dim.axis is not None
    rows, added = scope.symbols[name].dims[0], len(scope.given.whole_columns[name].values) - given_length
    clock = ir.Clock(
        name, dim.axis.name, scope.keys((rows,))[0], steps, units, timing.units, calendar, timing.by_position, added
    )
    scope.timeline = Timeline(clock, dim, rows, lambda: _likely_unit(table, clock))
    if timing.by_position:
        within = f" of each {listing([f'`{unit}`' for unit in timing.units])}" if timing.units else ""
        message = f"`{name}` is no column, so it counts the rows{within} in the order given."
        guess = nearest(name, [header for header in table.names if header != name]) if len(name) > 2 else None
        hint = f" Did you mean `{guess}`?" if guess else ""
        scope.note("position-clock", message + hint, severity="warning" if guess else "note")
        if dates := _unsorted_dates(table, clock):
            message = (
                f"`{name}` counts the rows in the order given, which is not the order of `{dates}`. "
                f"Sort the rows, or use the dates as the clock: `[{dates} - 1]`."
            )
            scope.note("position-clock", message, severity="warning")
    if added:
        times = listing(np.unique(dim.axis.labels[steps[-added:]]).tolist())
        message = (
            f"The data skip {counted(added, 'time')} of `{name}` ({times}). A lag never skips a gap, so "
            f"each has a row with its values missing: {rows_named(list(range(given_length + 1, len(steps) + 1)))}."
        )
        scope.note("absent-times", message)
    if (stride := int(np.gcd.reduce(steps[: len(steps) - added]))) > 1:
        message = (
            f"`{name}` goes up in steps of {stride}, but `{name} - 1` is 1 earlier, so most times are gaps. "
            "To step from one row to the next, number the times 1, 2, 3 in a column."
        )
        scope.note("sparse-clock", message, severity="warning")
    elif columns[name].levels is None and _are_packed_dates(calendar.labels(steps[: len(steps) - added])):
        message = (
            f"`{name}` looks like dates written as digits, such as 202012, but it is read as a count, so the numbers "
            "between one year or month and the next are gaps. Pass real dates, or text such as `2020-12`."
        )
        scope.note("sparse-clock", message, severity="warning")


def _are_packed_dates(times: NDArray) -> bool:
    """Whether whole numbers are a year followed by a quarter, a month, a week, or a month and a day, and jump."""
    if times.dtype.kind not in "iuf":
        return False
    for digits, most, jump in PACKED_DATES:
        years, rest = np.divmod(times, 10**digits)
        if np.all((years >= 1800) & (years <= 2200) & (rest >= 1) & (rest <= most)):
            return bool(np.any(np.diff(np.unique(times)) >= jump))
    return False


def _unsorted_dates(table: Table, clock: ir.Clock) -> str | None:
    """A column of dates that go backwards from some row of a unit to its next, unless another one never does."""
    order, unsorted = np.lexsort((clock.steps, clock.units)), []
    is_same_unit = np.diff(clock.units[order]) == 0
    for name in table.names:
        column = table.times(name)
        if column and column.holds_dates and column.values.shape == order.shape:
            if not np.any(is_same_unit & (np.diff(column.values[order]) < 0)):
                return None
            unsorted.append(name)
    return next(iter(unsorted), None)


def _likely_unit(table: Table, clock: ir.Clock) -> str | None:
    """The column with the fewest values that, with the clock, tells every row from every other."""
    found = {}
    for name in table.names:
        with suppress(DataError):
            numbers = _unit_numbers([table.column(name)], len(clock.steps))
            rows = np.stack([numbers, clock.units, clock.steps])
            if np.unique(rows, axis=1).shape == rows.shape and 2 * numbers.max() < len(numbers):
                found[name] = numbers.max()
    return min(found, key=found.__getitem__, default=None)
