"""The columns that a spec names: their values on the rows in use, and the dimensions that they lie along."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from modelspec import ir
from modelspec.frontend.data.row_selection import Selections
from modelspec.frontend.element_names import named
from modelspec.frontend.lines.right_side import is_multivariate
from modelspec.frontend.mistakes import Mistakes
from modelspec.frontend.names.roles import Roles
from modelspec.frontend.scope import Scope
from modelspec.frontend.shapes import Dim, Dims, TableRows, Typed
from modelspec.messages import DataError, Problem
from modelspec.tables import Column, Table
from modelspec.tables.dates import dates_as_labels


@dataclass(frozen=True)
class PlacedColumns:
    """Columns on the rows in use, each with its `dims`. `row_dims` are those of the outcomes, longest first."""

    columns: Mapping[str, Column]
    dims: Mapping[str, Dims]
    row_dims: Dims


def read_columns(roles: Roles, table: Table, mistakes: Mistakes) -> dict[str, Column]:
    """Each readable column that the spec names, as given."""
    columns = {}
    for name, header in roles.headers.items():
        with mistakes.collecting():
            column = read_column(roles, table, name)
            if not column.values.size:
                raise DataError(Problem("no-rows", f"`{header}` has no rows.", fix="Check that the data were read."))
            columns[name] = column
    return columns


def read_column(roles: Roles, table: Table, name: str) -> Column:
    """The column behind `name`. Dates that only index are labels, so that the output says `a[2024-03-01]`.

    If any that index are also numbers, all stay numbers: they may index the same vector.
    """
    column = table.column(roles.headers[name], may_be_infinite=name in roles.in_intervals)
    if not (column.holds_dates and name in roles.indexes):
        return column
    also_read = [roles.headers[index] for index, is_read in roles.indexes.items() if is_read and index in roles.headers]
    return column if any(table.column(header).holds_dates for header in also_read) else dates_as_labels(column)


def place_columns(given: Mapping[str, Column], roles: Roles, table: Table, selections: Selections) -> PlacedColumns:
    """The columns with their dimensions, by the language's rule that a vector as long as an outcome is per row.

    Only lengths as given count. A square matrix may as well be about labels or positions, so its use decides.
    """
    outcome_lengths = _outcome_lengths(given, roles, table)
    lengths = {*outcome_lengths, *(len(column.values) for column in given.values() if column.values.ndim)}
    whole = {length: TableRows.whole(length) for length in lengths}
    in_use = whole | {length: selection.rows for length, selection in selections.items()}
    row_dims = {in_use[length]: _along(in_use[length], of_rows=True) for length in outcome_lengths}
    columns, dims = dict(given), dict[str, Dims]()
    for name, column in given.items():
        shape = column.values.shape
        if not shape or (shape == (1,) and 1 not in outcome_lengths):
            dims[name] = ()
            continue
        rows, selection = whole[shape[0]], selections.get(shape[0])
        is_selected = selection is not None and name not in selection.exempt
        if is_selected:
            rows = in_use[shape[0]]
            columns[name] = replace(column, values=column.values[rows.numbers - 1])
        is_square = shape == (shape[0], shape[0]) and name not in roles.random
        is_open = (is_square or name in roles.neighbour_lists) and not is_selected
        first = row_dims[rows] if rows in row_dims and not is_open else _along(rows)
        dims[name] = (first, *map(Dim, shape[1:]))
    return PlacedColumns(columns, dims, tuple(sorted(row_dims.values(), key=lambda dim: -dim.size)))


def _along(rows: TableRows, of_rows: bool = False) -> Dim:
    return Dim(len(rows.numbers), of_rows=of_rows, table_rows=rows)


def _outcome_lengths(columns: Mapping[str, Column], roles: Roles, table: Table) -> list[int]:
    """The outcomes' lengths, longest first. With no outcome column, the longest of the data."""
    lengths = {name: len(column.values) for name, column in columns.items() if column.values.ndim}
    if any(name in roles.random for name in columns):
        return sorted({length for name, length in lengths.items() if name in roles.random}, reverse=True)
    if per_row := [length for name, length in lengths.items() if name not in roles.neighbour_lists]:
        return [max(per_row)]
    return [table.length] if table.length else []


def names_in_factors(roles: Roles, columns: Mapping[str, Column]) -> set[str]:
    """The names on joint lines that are no outcome: some of them are defined, or have gaps that other lines use."""
    found = set()
    for line in {id(line): line for lines in roles.random.values() for line in lines}.values():
        names = [name.id for name in line.target.names]
        if len(names) > 1 and is_multivariate(line):
            gappy = [name for name in names if name in columns and np.isnan(columns[name].values).any()]
            if any(name in roles.definitions for name in names) or roles.used.intersection(gappy):
                found.update(names)
    return found


def declare_columns(scope: Scope, placed: PlacedColumns) -> None:
    """Make each column a symbol, and note what is remarkable about how it was read."""
    roles = scope.roles
    for name, column in placed.columns.items():
        header, dims = roles.headers[name], placed.dims[name]
        if header != name and header.casefold() == name.casefold():
            scope.note("data-read", f"`{name}` is read from the column `{header}`.")
        for note in column.notes:
            scope.note("data-read", note)
        if (
            column.headers and len(dims) == 2 and not "".join(column.headers).isdecimal()
        ):  # or they'd pass for positions
            dims[1].element_names = named(column.headers)
        values = column.values if dims else column.values.reshape(())
        scope.draft.data[name] = ir.Values(name, values, scope.keys(dims), column.levels)
        is_outcome = name in roles.random and name not in roles.in_factors
        expression = (ir.Ref if is_outcome else ir.Data)(name, rank=len(dims))
        scope.symbols[name] = Typed(expression, dims, levels=column.levels, column=name)
        if is_outcome:
            scope.draft.computed[name] = values[None]
