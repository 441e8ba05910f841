"""The table of each unit's next times, with the future values of its predictors."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from modelspec import ir
from modelspec.ir.facts.lagged_rows import has_lags
from modelspec.ir.row_cells import cells_of
from modelspec.messages import DataError, Problem, SpecError, counted, listing
from modelspec.predict.other_rows import NewTable
from modelspec.tables import Column, Table
from modelspec.tables.time_steps import MOST_STEPS

type Index = NDArray[np.intp]


def require_clock(model: ir.Model, call: str) -> ir.Clock:
    """The model's clock. Without one, `call` is refused."""
    if model.clock is not None:
        return model.clock
    message = f"`{call}` goes on step by step, and this model has no lag or latent series."
    fix = (
        "For a trend or a differential equation, give `predict` the later times; to test it, fit the early rows and "
        "`score` the rest. Or add a lag, such as `y[t - 1]`."
    )
    raise SpecError(Problem("no-clock", message, fix=fix))


def label_columns(model: ir.Model) -> list[str]:
    """The columns along the clock's rows, other than itself, that name its units or index effects."""
    assert model.clock is not None
    indexes = [axis.column for axis in model.axes.values() if axis.kind == "labels" and axis.name != model.clock.axis]
    by_row = [name for name in model.inputs.columns if name in indexes and model.dims_of(name) == (model.clock.rows,)]
    return list(dict.fromkeys([*model.clock.unit_names, *by_row]))


def unit_columns(model: ir.Model) -> list[str]:
    """The columns that say whose a row is: those of a panel, and any labels that share one of its times."""
    clock = model.clock
    assert clock is not None
    names, size = list(clock.unit_names), len(clock.steps)
    count = len(cells_of([clock.steps, clock.units], size).example)
    for name in label_columns(model):
        if len(cells_of([clock.steps, clock.units, model.data[name].values], size).example) > count:
            names.append(name)
    return names


def next_times(model: ir.Model, steps: int, table: Table | None) -> Table:
    """A row for each unit and each of its next `steps` times. With lags, a unit goes on from its own last row.

    What never changed within a unit stays as it was. The rows of `table` are matched by the clock and the units'
    columns, as far as it has them, and otherwise go in order.
    """
    clock = require_clock(model, "forecast")
    keys = unit_columns(model)
    units = cells_of([clock.units, *(model.data[name].values for name in keys)], len(clock.steps))
    count = len(units.example)
    if count * steps > MOST_STEPS:
        message = f"That is a forecast of {count * steps:,} rows, and the limit is {MOST_STEPS:,}."
        raise SpecError(Problem("too-large", message, fix="Ask for fewer steps."))
    last = np.full(count, 0 if has_lags(model) else clock.steps.max())
    np.maximum.at(last, units.of_row, clock.steps)
    ahead, sources = np.tile(np.arange(steps), count), np.repeat(units.example, steps)
    columns = {clock.name: _clock_column(model, np.repeat(last + 1, steps) + ahead)}
    for name, column in model.inputs.columns.items():
        if name in model.owners or name == clock.name or model.dims_of(name)[:1] != (clock.rows,):
            continue
        values = model.data[name].values
        if name in keys or (count > 1 and np.array_equal(values, values[units.example[units.of_row]])):
            columns[name] = replace(column, values=values[sources], levels=model.data[name].levels)
    if table is not None:
        columns |= _future_values(NewTable(model, table), {name: columns[name] for name in (*keys, clock.name)}, ahead)
    return Table(columns.items())


def _clock_column(model: ir.Model, steps: Index) -> Column:
    clock = model.clock
    assert clock is not None
    distinct, codes = np.unique(steps, return_inverse=True)
    labels = clock.calendar.labels(distinct)
    if labels.dtype.kind == "U":
        return Column(clock.name, codes.astype(float), tuple(labels.tolist()))
    return Column(clock.name, labels[codes].astype(float))


def _future_values(new: NewTable, keys: dict[str, Column], ahead: Index) -> dict[str, Column]:
    """The table's columns on the forecast's rows, which have the `keys` and are `ahead` steps after the first."""
    model = new.model
    assert model.clock is not None
    given = {name: new.column(name) for name in model.inputs.columns if name not in keys and new.has(name)}
    if fixed := [f"`{name}`" for name in given if model.dims_of(name)[:1] != (model.clock.rows,)]:
        message = f"{listing(fixed)} has no value for each row, so a forecast keeps it as it was fitted."
        raise DataError(Problem("bad-option", message, fix="Leave it out, or fit with it as a column."))
    if not given:
        message = f"The data for the forecast have none of the model's predictors, but {listing(new.table.names)}."
        raise DataError(Problem("missing-column", message, fix="Leave out `data`, or use `predict` for given times."))
    lengths = {name: len(column.values) for name, column in given.items() if column.values.ndim}
    lengths |= {name: new.column(name).values.size for name in keys if new.has(name)}
    if len(set(lengths.values()) - {1}) > 1:
        message = (
            f"The columns differ in length: {listing([f'`{name}` has {size}' for name, size in lengths.items()])}."
        )
        raise DataError(Problem("shape-mismatch", message, fix="Give one value of each column for each row."))
    rows = _matching_rows(new, keys, ahead, max(lengths.values(), default=1))
    found = {}
    for name, column in given.items():
        values = np.atleast_1d(column.values)
        padded = np.concatenate([values, np.full((1, *values.shape[1:]), np.nan)])
        found[name] = replace(column, values=padded[np.minimum(rows, len(values) - 1)])
    return found


def _matching_rows(new: NewTable, keys: dict[str, Column], ahead: Index, length: int) -> Index:
    """For each row of the forecast, the one of the table's `length` rows that is for it, or -1."""
    assert new.model.clock is not None
    clock, steps = new.model.clock.name, int(ahead.max()) + 1
    names = [name for name in keys if new.has(name)]
    wanted = [_as_labels(keys[name], len(ahead)) for name in names]
    offered = [_as_labels(new.column(name), length) for name in names]
    rows: dict[tuple, list[int]] = {}
    for row, key in enumerate(zip(*offered, strict=True) if names else [()] * length):
        rows.setdefault(key, []).append(row)
    for key, own in rows.items():
        if len(own) not in ((1,) if clock in names else (1, steps)):
            whose = "".join(f" for `{name}` {label}" for name, label in zip(names, key, strict=True))
            message = f"The data have {counted(len(own), 'row')}{whose}, in a forecast of {counted(steps, 'step')}."
            fix = f"Give one row for each step, and say which with {listing([f'`{name}`' for name in keys])}."
            raise DataError(Problem("shape-mismatch", message, fix=fix))
    found = [rows.get(key, [-1]) for key in (zip(*wanted, strict=True) if names else [()] * len(ahead))]
    return np.array([own[step % len(own)] for own, step in zip(found, ahead.tolist(), strict=True)])


def _as_labels(column: Column, length: int) -> list:
    values = np.broadcast_to(column.values, length).tolist()
    if column.levels is None:
        return [int(value) if value.is_integer() else value for value in values]
    return [None if np.isnan(code) else column.levels[int(code)] for code in values]
