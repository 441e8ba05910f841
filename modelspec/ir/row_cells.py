"""Rows that agree in some columns."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from modelspec.ir.model import Model

type Positions = NDArray[np.intp]


@dataclass(frozen=True, eq=False)
class RowCells:
    """`of_row` numbers each row's cell from 0, in order of appearance. `example` is each one's first row."""

    of_row: Positions
    example: Positions

    def __len__(self) -> int:
        return len(self.example)

    def sums(self, values: NDArray | None = None) -> NDArray[np.float64]:
        """The total of `values` in each cell; without them, its count of rows."""
        return np.bincount(self.of_row, values, len(self)).astype(float, copy=False)


def cells_of(columns: Iterable[NDArray], rows: int) -> RowCells:
    """The rows that agree in every one of `columns`. Missing values agree with each other."""
    cells = find_cells(columns, rows, math.inf)
    assert cells is not None
    return cells


def find_cells(columns: Iterable[NDArray], rows: int, most: float) -> RowCells | None:
    """By hashing, so in linear time. None as soon as there are more than `most` cells."""
    import pandas as pd  # a mistake in a spec should not wait for it

    of_row, count = np.zeros(rows, np.intp), min(rows, 1)
    for column in columns:
        if count == rows:
            break
        codes, values = pd.factorize(np.ascontiguousarray(column), use_na_sentinel=False)
        if len(values) > most:
            return None
        of_row, keys = pd.factorize(of_row * len(values) + codes) if count > 1 else (codes, values)
        if (count := len(keys)) > most:
            return None
    example = np.empty(count, np.intp)
    example[of_row[::-1]] = np.arange(rows)[::-1]
    return RowCells(of_row, example) if count <= most else None


def data_columns(model: Model, axis: str, names: Iterable[str]) -> Iterator[NDArray]:
    """Each column along `axis` of the data among `names`. A matrix gives several."""
    for name in sorted(names):
        if name in model.data and axis in (data := model.data[name]).dims:
            yield from np.moveaxis(data.values, data.dims.index(axis), 0).reshape(model.axes[axis].size, -1).T
