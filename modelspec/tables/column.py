"""A checked column, and a vector that can become one."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from modelspec.messages import DataError

type Label = str | int | float


@dataclass(frozen=True, eq=False)
class Column:
    """A scalar, vector or matrix of float64, with NaN where a value is missing.

    A column of labels has `levels`, and its `values` are positions in them, from 0. Plain text has its
    levels sorted. A `categorical` keeps its own order, and its unused levels.
    """

    name: str
    values: NDArray[np.float64]
    levels: tuple[Label, ...] | None = None
    categorical: bool = False
    ordered: bool = False
    notes: tuple[str, ...] = ()  # how it was read, where that could surprise
    holds_dates: bool = False  # the values are days since 1970-01-01
    headers: tuple[str, ...] | None = None  # of a matrix that was given as a data frame
    lost_order: bool = False  # it was an ordered categorical, and its file doesn't say in what order


@dataclass(frozen=True)
class Unreadable:
    """A part of a file that can't be a column. It is an error only if it is asked for."""

    error: DataError


class Unconverted(ABC):
    """A vector that knows how to become a column."""

    @abstractmethod
    def __len__(self) -> int: ...

    @abstractmethod
    def __getitem__(self, rows: slice) -> "Unconverted": ...

    @abstractmethod
    def to_column(self, name: str) -> Column: ...
