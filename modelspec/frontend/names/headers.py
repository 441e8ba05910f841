"""Matching the spec's names to the data's columns, and reading those."""

from collections.abc import Collection
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from modelspec import ir
from modelspec.syntax import canonical_name
from modelspec.tables import Column, Table

MOST_SPARE_COLUMNS = 40
MOST_SPARE_LEVELS = 1000


def exact_header(table: Table, name: str) -> str | None:
    """The column that `name` means for certain. `μ` and `mu` are one name."""
    if name in table.names:
        return name
    return next((header for header in table.names if not header.isascii() and canonical_name(header) == name), None)


def find_header(table: Table, name: str, taken: Collection[str] = ()) -> str | None:
    """As `exact_header`, but `x_i` may mean `x`, and a file's header may differ in case. `taken` ones can't match."""
    if exact := exact_header(table, name):
        return exact
    for wanted in dict.fromkeys([name, name.removesuffix("_i")]):
        matches = [
            header
            for header in table.names
            if header == wanted or (table.from_file and header.casefold() == wanted.casefold() and header not in taken)
        ]
        if len(matches) == 1:
            return matches[0]
    return None


@dataclass(frozen=True, eq=False)
class RowSelection:
    """The rows to use, as positions that may repeat, for each column of `length` rows but the `exempt`."""

    length: int
    index: NDArray[np.intp]
    exempt: frozenset[str]

    def apply(self, name: str, column: Column) -> Column:
        if name in self.exempt or column.values.shape[:1] != (self.length,):
            return column
        return replace(column, values=column.values[self.index])


def add_spare_columns(model: ir.Model, table: Table) -> ir.Model:
    """Add the label columns that the spec doesn't name, for the check on groups left out."""
    rows = [axis for axis in model.axes.values() if axis.kind == "rows"]
    if table.length is None or len(rows) != 1:
        return model
    used = {column.name for column in model.inputs.columns.values()}
    spare = {}
    for header in [header for header in table.names if header not in used][:MOST_SPARE_COLUMNS]:
        if column := table.grouping(header, MOST_SPARE_LEVELS):
            spare[header] = ir.Values(header, column.values[rows[0].labels - 1], (rows[0].name,), column.levels)
    return replace(model, spare=spare)
