"""The columns that a spec names, as symbols."""

from collections.abc import Mapping

import numpy as np

from modelspec import ir
from modelspec.frontend.lines.right_side import is_multivariate
from modelspec.frontend.names.headers import RowSelection
from modelspec.frontend.scope import Scope
from modelspec.frontend.shapes import Dim, Dims, Typed
from modelspec.messages import DataError, Problem
from modelspec.tables import Column, Table
from modelspec.tables.dates import dates_as_labels


def load_columns(scope: Scope, table: Table, selections: Mapping[int, RowSelection]) -> None:
    selected = {(len(one.index),) for one in selections.values()}
    for name, header in scope.roles.headers.items():
        with scope.collecting():
            column = read_column(scope, table, name)
            if not column.values.size:
                raise DataError(Problem("no-rows", f"`{header}` has no rows.", fix="Check that the data were read."))
            if header != name and header.casefold() == name.casefold():
                scope.note("data-read", f"`{name}` is read from the column `{header}`.")
            for note in column.notes:
                scope.note("data-read", note)
            selection = selections.get(len(column.values)) if column.values.ndim else None
            scope.columns[name] = selection.apply(name, column) if selection else column
            kept = selection is None or name in selection.exempt
            if kept and column.values.shape[:1] in selected and name not in scope.roles.random:
                scope.off_rows.add(name)
    scope.row_numbers.update({len(one.index): one.index + 1 for one in selections.values()})
    scope.roles.in_factors = _in_factors(scope)
    for length in _row_lengths(scope, table, selections):
        scope.row_dims.setdefault(length, Dim(length, of_rows=True))
    for name, column in scope.columns.items():
        _declare(scope, name, column)


def read_column(scope: Scope, table: Table, name: str) -> Column:
    """Dates that only index are labels, so that the output says `a[2024-03-01]`.

    If any that index are also numbers, all stay numbers: they may index the same vector.
    """
    roles = scope.roles
    column = table.column(roles.headers[name])
    if not (column.holds_dates and name in roles.indexes):
        return column
    also_read = [roles.headers[one] for one, otherwise in roles.indexes.items() if otherwise and one in roles.headers]
    return column if any(table.column(header).holds_dates for header in also_read) else dates_as_labels(column)


def _in_factors(scope: Scope) -> set[str]:
    """The names on joint lines that are no outcome: some of them are defined, or have gaps that other lines use."""
    roles, found = scope.roles, set()
    for line in {id(line): line for lines in roles.random.values() for line in lines}.values():
        names = [name.id for name in line.target.names]
        if len(names) > 1 and is_multivariate(line):
            gappy = [one for one in names if one in scope.columns and np.isnan(scope.columns[one].values).any()]
            if any(one in roles.definitions for one in names) or roles.used.intersection(gappy):
                found.update(names)
    return found


def _row_lengths(scope: Scope, table: Table, selections: Mapping[int, RowSelection]) -> list[int]:
    """The outcomes' lengths, longest first. With no outcome column, the longest of the data."""
    shapes = {name: column.values.shape for name, column in scope.columns.items()}
    outcomes = [shape for name, shape in shapes.items() if name in scope.roles.random]
    if outcomes:
        return sorted({shape[0] for shape in outcomes if shape}, reverse=True)
    whole = (
        [len(selections[table.length].index) if table.length in selections else table.length] if table.length else []
    )
    return sorted((shape[0] for shape in shapes.values() if shape), reverse=True)[:1] or whole


def _dims(scope: Scope, name: str, shape: tuple[int, ...]) -> Dims:
    is_outcome = name in scope.roles.random
    if not shape or (shape == (1,) and 1 not in scope.row_dims):
        return ()
    square = len(shape) == 2 and shape[0] == shape[1] and not is_outcome
    first = Dim(shape[0]) if square or name in scope.off_rows else scope.row_dims.get(shape[0]) or Dim(shape[0])
    return (first, *map(Dim, shape[1:]))


def _declare(scope: Scope, name: str, column: Column) -> None:
    dims = _dims(scope, name, column.values.shape)
    values = column.values if dims else column.values.reshape(())
    scope.data[name] = ir.Values(name, values, scope.keys(dims), column.levels)
    is_outcome = name in scope.roles.random and name not in scope.roles.in_factors
    expression = (ir.Ref if is_outcome else ir.Data)(name, rank=len(dims))
    scope.symbols[name] = Typed(expression, dims, levels=column.levels, column=name)
    if is_outcome:
        scope.computed[name] = values[None]
