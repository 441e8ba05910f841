"""Rows that agree in some columns."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray

type Positions = NDArray[np.intp]


@dataclass(frozen=True, eq=False)
class Cells:
    """`of_row` numbers each row's cell from 0, and `example` is one row of each cell."""

    of_row: Positions
    example: Positions

    def __len__(self) -> int:
        return len(self.example)

    def sums(self, values: NDArray | None = None) -> NDArray[np.float64]:
        """The total of `values` in each cell; without them, its count of rows."""
        return np.bincount(self.of_row, values, len(self)).astype(float, copy=False)


def find_cells(columns: Iterable[NDArray], rows: int, most: float) -> Cells | None:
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
    return Cells(of_row, example) if count <= most else None
