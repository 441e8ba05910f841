"""The rows that an average runs over: their table, their weights, and the cells that `by` splits them into."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from modelspec import ir
from modelspec.frontend.data.row_selection import weights_column, weights_header
from modelspec.frontend.names.headers import find_header
from modelspec.functions.operations import Array
from modelspec.ir.facts.outcome_rows import covered_rows, row_dims
from modelspec.ir.facts.ties import ties_of
from modelspec.ir.labels import label_of
from modelspec.ir.row_cells import cells_of
from modelspec.messages import DataError, Problem, counted, listing
from modelspec.predict import NewTable
from modelspec.results.averages.request import Request
from modelspec.tables import Column, Label, Table
from modelspec.tables.column import Unconverted
from modelspec.tables.dates import dates_as_labels


@dataclass(frozen=True, eq=False)
class Rows:
    """Each row is in one of the `cells`, and has its share of that cell's weight. Length 1 stands for every row.

    `labels` has each cell's labels in the `by` columns. With `are_own`, these are the fitted rows one for one, and
    each has unknowns of its own.
    """

    table: Table
    cells: NDArray[np.intp]
    shares: Array
    labels: list[tuple[Label, ...]]
    are_own: bool
    words: str


def rows_of(request: Request, axis: str | None) -> Rows:
    """`axis` is that of the fitted rows."""
    model, table = request.posterior.model, request.data
    are_own = table is None and axis is not None and _has_own_unknowns(model, axis)
    if table is None:
        table, counts = _fitted_table(request, axis, merged=not are_own)
        counts = counts * _counts_in_time(model, axis)
        counted_by = model.inputs.weights and weights_header(model, table)
        words = f"the {counted(int(counts.sum()), 'fitted row')}"
    else:
        counted_by = weights_header(model, table)
        counts = weights_column(table, counted_by).values if counted_by else np.ones(table.length or 1)
        words = f"the {counted(len(counts), 'given row')}" if table.length else "the given rows"
        words += f", each counted `{counted_by}` times" if counted_by else ""
    weights = counts
    if request.weights and (column := _column(request, table, request.weights, "weights")).name != counted_by:
        weights = _product(counts, _as_weights(column))
        words += f", weighted by `{request.weights}`"
    by = [_column(request, table, name, "by") for name in request.by_columns]
    cells, labels = _cells(by, weights)
    totals = np.bincount(cells, np.broadcast_to(weights, cells.shape))
    if not totals.all():
        cell = zip(request.by_columns, labels[totals.argmin()], strict=True)
        where = listing([f"`{name}` is {label}" for name, label in cell])
        message = f"The weights add up to 0{where and f' where {where}'}, so there is no average."
        raise DataError(Problem("bad-weights", message, fix="Leave those rows out." if where else ""))
    return Rows(table, cells, weights / totals[cells], labels, are_own, words)


def _counts_in_time(model: ir.Model, axis: str | None) -> NDArray[np.bool_]:
    """Rows that the fit is conditional on have no expected value, and those of absent times are not the user's."""
    clock = model.clock
    if clock is None or clock.rows != axis or axis not in ties_of(model).in_fit:
        return np.array(True)
    covered = [covered_rows(model, outcome) for outcome in model.outcomes if row_dims(outcome) == (axis,)]
    is_given = np.arange(len(clock.steps)) < len(clock.steps) - clock.added
    return np.asarray(np.all([is_given, *covered], axis=0))


def _has_own_unknowns(model: ir.Model, axis: str) -> bool:
    is_by_row = any(axis in parameter.dims or parameter.imputes for parameter in model.parameters)
    return is_by_row or axis in ties_of(model).in_fit


def _fitted_table(request: Request, axis: str | None, merged: bool) -> tuple[Table, Array]:
    """The fitted rows, and how many times each counts. Those that a weight repeats can be `merged` again."""
    model, original = request.posterior.model, request.original
    if axis is None:
        return Table(), np.ones(1)
    numbers = model.axes[axis].labels
    kept, counts = np.arange(len(numbers)), np.ones(len(numbers))
    if merged:
        _, kept, repeats = np.unique(numbers, return_index=True, return_counts=True)
        counts = repeats.astype(float)
    columns: dict[str, object] = {
        name: replace(model.inputs.columns[name], name=name, values=column.values[kept], levels=column.levels)
        for name, column in model.data.items()
        if column.dims[:1] == (axis,) and name in model.inputs.columns and not column.source and not column.formula
    }
    taken = {*model.data, *model.owners, *(model.inputs.columns[name].name for name in columns)}
    length = max((len(model.inputs.columns[name].values) for name in columns), default=0)
    given = numbers[kept] - 1
    if model.clock and model.clock.added:  # these rows count for nothing
        given[-model.clock.added :] = 0
    for header in original.names:
        if header not in taken:
            columns[header] = _SomeRows(original, header, given, length)
    return Table(columns.items(), from_file=original.from_file), counts


@dataclass(frozen=True, eq=False)
class _SomeRows(Unconverted):
    """A column that the model doesn't use, read only if it is asked for. It should have `length` rows."""

    table: Table
    header: str
    rows: NDArray[np.intp]
    length: int

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, rows: slice) -> "_SomeRows":
        return replace(self, rows=self.rows[rows])

    def to_column(self, name: str) -> Column:
        column = self.table.column(self.header)
        if column.values.ndim and len(column.values) != self.length:
            raise _other_length(len(column.values), self.length)
        return replace(column, values=column.values[self.rows]) if column.values.ndim else column


def _column(request: Request, table: Table, name: str, option: str) -> Column:
    """A column of `table` by its header or by its name in the spec, with a value in each row."""
    model = request.posterior.model
    in_spec = next((own for own, column in model.inputs.columns.items() if column.name == name), name)
    header = find_header(table, name) or NewTable(model, table).header(in_spec)
    if header is None:
        rows = "fitted data" if request.data is None else "given data"
        fix = f"They have {listing([f'`{own}`' for own in table.names], 12) or 'none'}."
        if request.data is None:
            fix += " A saved fit keeps only the columns that its model uses: for others, pass the table as `data`."
        raise DataError(Problem("missing-column", f"`{option}` names `{name}`, which the {rows} lack.", fix=fix))
    column = table.column(header)
    values = np.atleast_1d(column.values)
    if values.ndim > 1:
        raise DataError(Problem("shape-mismatch", f"`{option}` needs one value in each row, but `{name}` is a matrix."))
    if np.isnan(values).any():
        message = f"`{name}` is missing in {counted(int(np.isnan(values).sum()), 'row')}, so it can't be `{option}`."
        raise DataError(Problem("missing-values", message, fix="Fill the gaps, or pass the other rows as `data`."))
    return replace(column, name=header, values=values)


def _as_weights(column: Column) -> Array:
    if column.levels is not None or not np.all(np.isfinite(column.values) & (column.values >= 0)):
        message = f"`{column.name}` must hold numbers that are 0 or more, to be the weights."
        raise DataError(Problem("bad-weights", message))
    return column.values


def _cells(by: list[Column], weights: Array) -> tuple[NDArray[np.intp], list[tuple[Label, ...]]]:
    """Each row's cell, and the labels of the cells that have rows, in order."""
    by = [dates_as_labels(column) if column.holds_dates else column for column in by]
    rows = np.ones(1)
    for values in (weights, *(column.values for column in by)):
        rows = _product(rows, np.ones(len(values)))
    keys = [np.broadcast_to(column.values, rows.shape) for column in by]
    found = cells_of(keys, len(rows))
    order = np.lexsort([key[found.example] for key in reversed(keys)]) if keys else np.arange(1)
    cells, firsts = np.argsort(order)[found.of_row], found.example[order]
    labels = [
        tuple(label_of(column.levels, key[first]) for column, key in zip(by, keys, strict=True)) for first in firsts
    ]
    return cells, labels


def _product(first: Array, second: Array) -> Array:
    require_same_length(len(first), len(second))
    return first * second


def require_same_length(first: int, second: int) -> None:
    """A length of 1 stands for every row."""
    if 1 not in (first, second) and first != second:
        raise _other_length(first, second)


def _other_length(first: int, second: int) -> DataError:
    message = f"The columns differ in length: one has {counted(first, 'row')}, and another {second:,}."
    return DataError(Problem("shape-mismatch", message, fix="Give them the same length."))
