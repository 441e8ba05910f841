"""Any vector, matrix or scalar, sent to the converter for its kind and then checked."""

from dataclasses import replace
from typing import Any

import numpy as np

from modelspec.messages import DataError
from modelspec.tables.column import Column, Unconverted, Unreadable
from modelspec.tables.problems import first_place, refusal
from modelspec.tables.values import EXACT_UP_TO, array_column, is_sequence

LONGEST_ID = 1e21
FRAME_LIBRARIES = {"pandas", "polars", "pyarrow", "narwhals"}


def to_column(name: str, values: object, may_be_infinite: bool = False) -> Column:
    if isinstance(values, Column):
        return values
    if isinstance(values, Unreadable):
        raise DataError(values.error.problems)
    if isinstance(values, Unconverted):
        column = values.to_column(name)
    elif _library(values) in FRAME_LIBRARIES and hasattr(values, "__len__"):
        from modelspec.tables.frames import frame_headers, series_column

        column = series_column(name, values)
        if column.values.ndim == 2 and hasattr(values, "columns"):
            column = replace(column, headers=frame_headers(values))
    else:
        column = array_column(name, values)
    return _checked(column, may_be_infinite)


def vector_length(values: Any) -> int | None:
    """None for a scalar, a matrix or junk."""
    values = values.values if isinstance(values, Column) else values
    if hasattr(values, "shape") and isinstance(values.shape, tuple):
        return values.shape[0] if len(values.shape) == 1 else None
    if is_sequence(values):
        return None if len(values) and is_sequence(values[0]) else len(values)
    is_vector = isinstance(values, Unconverted) or _library(values) == "pyarrow"
    return len(values) if is_vector and hasattr(values, "__len__") else None


def _library(value: object) -> str:
    return type(value).__module__.partition(".")[0]


def _checked(column: Column, may_be_infinite: bool) -> Column:
    if column.values.size == 0:
        raise refusal("empty-data", f"`{column.name}` has no values.", "Pass data with at least one row.")
    largest = max(np.fmax.reduce(column.values, axis=None), -np.fmin.reduce(column.values, axis=None))
    if largest == np.inf and not may_be_infinite:
        raise refusal(
            "infinite-value",
            f"Column `{column.name}` has an infinite value{first_place(np.isinf(column.values))}.",
            "Correct the value, or mark it as missing (the log of 0 and division by 0 are the usual causes).",
        )
    if EXACT_UP_TO <= largest < LONGEST_ID:
        note = (
            f"Column `{column.name}` has a number of over 15 digits{first_place(abs(column.values) >= EXACT_UP_TO)}, "
            "whose last digits may have been rounded. If these are ids, some may have merged: store them as text."
        )
        return replace(column, notes=(*column.notes, note))
    return column
