"""Rows that agree in some columns."""

from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from modelspec import ir
from modelspec.ir.facts.ties import ties_of

MOST_KEPT = 0.7  # with a larger share of the rows left, merging them costs what it saves
FEWEST_ROWS = 20

type Positions = NDArray[np.intp]


@dataclass(frozen=True, eq=False)
class RowCells:
    """`of_row` numbers each row's cell from 0, and `example` is one row of each cell."""

    of_row: Positions
    example: Positions

    def __len__(self) -> int:
        return len(self.example)

    def sums(self, values: NDArray | None = None) -> NDArray[np.float64]:
        """The total of `values` in each cell; without them, its count of rows."""
        return np.bincount(self.of_row, values, len(self)).astype(float, copy=False)


def find_cells(columns: Iterable[NDArray], rows: int, most: float) -> RowCells | None:
    """By hashing, so in linear time. None as soon as there are more than `most` cells."""
    of_row, count = np.zeros(rows, np.intp), 1
    for column in columns:
        codes, values = pd.factorize(np.ascontiguousarray(column), use_na_sentinel=False)
        if len(values) > most:
            return None
        of_row, keys = pd.factorize(of_row * len(values) + codes) if count > 1 else (codes, values)
        if (count := len(keys)) > most:
            return None
    example = np.empty(count, np.intp)
    example[of_row] = np.arange(rows)
    return RowCells(of_row, example) if count <= most else None


def data_cells(model: ir.Model, axis: str, names: Collection[str]) -> RowCells | None:
    """The rows that agree in the data among `names`, if that is worth having and nothing else tells them apart."""
    rows, along = model.axes[axis].size, sorted(name for name in names if axis in model.dims_of(name))
    if (
        axis in ties_of(model).anywhere
        or rows < FEWEST_ROWS
        or any(_is_own_to_rows(model, axis, name) for name in names)
    ):
        return None

    def columns() -> Iterator[NDArray]:
        for data in (model.data[name] for name in along if name in model.data):
            yield from np.moveaxis(data.values, data.dims.index(axis), 0).reshape(rows, -1).T

    return find_cells(columns(), rows, MOST_KEPT * rows)


def at_distinct_rows(model: ir.Model, axis: str, expression: ir.Expr) -> tuple[ir.Expr, RowCells] | None:
    """`expression` on one row of each cell, with those rows' data written into it."""
    read = model.ancestors(expression)
    if (cells := data_cells(model, axis, read)) is None:
        return None
    columns = (model.data[name] for name in read if name in model.data and axis in model.data[name].dims)
    short: dict[str, ir.Expr] = {
        column.name: ir.const(column.values.take(cells.example, column.dims.index(axis))) for column in columns
    }

    def shortened(node: ir.Expr) -> ir.Expr:
        return short.get(node.name, node) if isinstance(node, ir.Data | ir.Ref) else node

    for definition in model.definitions:
        if definition.name in read and axis in definition.dims:
            shape = [len(cells) if dim == axis else model.axes[dim].size for dim in definition.dims]
            short[definition.name] = ir.substitute(definition.value, shortened) + ir.const(np.zeros(shape))
    return ir.substitute(expression, shortened), cells


def _is_own_to_rows(model: ir.Model, axis: str, name: str) -> bool:
    """Whether `name` has unknowns that belong to single rows."""
    owner = model.owners.get(name)
    if isinstance(owner, ir.Parameter):
        return any(dim == axis or model.axes[dim].kind == "missing" for dim in owner.dims)
    return isinstance(owner, ir.Outcome) and axis in owner.dims and owner.imputed is not None
