"""Python and NumPy values as columns."""

import datetime as dt
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import replace
from decimal import Decimal
from functools import partial
from itertools import count
from numbers import Integral, Real
from operator import lt
from typing import Any

import numpy as np
from numpy.typing import NDArray

from modelspec.tables.column import Column, Label
from modelspec.tables.dates import DATE_NOTE, days_since_1970
from modelspec.tables.problems import first_place, quoted, refusal
from modelspec.tables.text import LONG_NUMBER_NOTE, Texts, text_column

EXACT_UP_TO = 2**53
LONGEST_ID = 1e21
FRAME_LIBRARIES = {"pandas", "polars", "pyarrow", "narwhals"}


class Unconverted(ABC):
    """A vector that knows how to become a column."""

    @abstractmethod
    def __len__(self) -> int: ...

    @abstractmethod
    def __getitem__(self, rows: slice) -> "Unconverted": ...

    @abstractmethod
    def to_column(self, name: str) -> Column: ...


def to_column(name: str, values: object) -> Column:
    if isinstance(values, Column):
        return values
    if isinstance(values, Unconverted):
        column = values.to_column(name)
    elif _library(values) in FRAME_LIBRARIES and hasattr(values, "__len__"):
        from modelspec.tables.frames import series_column

        column = series_column(name, values)
    else:
        column = array_column(name, values)
    return _checked(column)


def vector_length(values: Any) -> int | None:
    """None for a scalar, a matrix or junk."""
    values = values.values if isinstance(values, Column) else values
    if hasattr(values, "shape") and isinstance(values.shape, tuple):
        return values.shape[0] if len(values.shape) == 1 else None
    if _is_sequence(values):
        return None if len(values) and _is_sequence(values[0]) else len(values)
    is_vector = isinstance(values, Unconverted) or _library(values) == "pyarrow"
    return len(values) if is_vector and hasattr(values, "__len__") else None


def array_column(name: str, values: Any, missing: NDArray[np.bool_] | None = None) -> Column:
    """Anything that NumPy takes as an array. Elements that are masked or `missing` are not looked at."""
    array = _as_array(name, values)
    if missing is None and hasattr(values, "mask") and isinstance(values, np.ma.MaskedArray):
        missing = np.ma.getmaskarray(values)
    if array.dtype.kind in "OUST":
        cells = array.astype(str) if array.dtype.kind == "S" and array.tobytes().isascii() else array
        return _object_column(
            name, cells.astype(object) if missing is None else np.where(missing, np.array(None), cells)
        )
    if array.dtype.kind in "iu" and _loses_digits(array if missing is None else array[~missing]):
        return _long_number_column(name, array, missing)
    numbers, notes = _as_numbers(name, array)
    if missing is not None:
        numbers[missing] = np.nan
    return Column(name, numbers, notes=notes)


def categorical_column(name: str, codes: NDArray[Any], categories: Sequence[object], *, ordered: bool) -> Column:
    """`codes` are positions in `categories`, negative where the value is missing."""
    labels = [_as_label(category) for category in categories]
    levels = {label: code for code, label in enumerate(dict.fromkeys(x for x in labels if x is not None))}
    recoded = np.array([np.nan if label is None else levels[label] for label in [*labels, None]], dtype=float)
    return Column(name, recoded[np.maximum(codes, -1)], tuple(levels), categorical=True, ordered=ordered)


def _library(value: object) -> str:
    return type(value).__module__.partition(".")[0]


def _is_sequence(value: object) -> bool:
    if isinstance(value, np.ndarray):
        return value.ndim > 0
    return isinstance(value, Sequence) and not isinstance(value, str | bytes)


def _checked(column: Column) -> Column:
    if column.values.size == 0:
        raise refusal("empty-data", f"`{column.name}` has no values.", "Pass data with at least one row.")
    largest = max(np.fmax.reduce(column.values, axis=None), -np.fmin.reduce(column.values, axis=None))
    if largest == np.inf:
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


def _as_array(name: str, values: object) -> NDArray[Any]:
    """Lists stay objects, since NumPy would turn mixed ones to text and round long whole numbers."""
    try:
        return np.asarray(values, dtype=object if isinstance(values, list | tuple) else None)
    except (ValueError, TypeError) as error:
        raise _ragged(name) from error


def _ragged(name: str) -> Exception:
    return refusal(
        "ragged-data",
        f"The rows of `{name}` are not all of one length.",
        "Give a vector, or a matrix whose rows are equally long; groups of different sizes go in one long column.",
    )


def _as_numbers(name: str, array: NDArray[Any]) -> tuple[NDArray[np.float64], tuple[str, ...]]:
    day = np.timedelta64(1, "D")
    if array.dtype.kind in "biuf":
        return np.array(array, dtype=np.float64, order="C"), ()
    if array.dtype.kind == "M":
        return np.array((array - np.datetime64("1970-01-01")) / day), (DATE_NOTE.format(name=name),)
    if array.dtype.kind == "m" and np.datetime_data(array.dtype)[0] not in "YM":
        return np.array(array / day), (f"Column `{name}` holds durations, read as days.",)
    raise unusable(name, f"values of type {array.dtype}")


def unusable(name: str, what: str) -> Exception:
    return refusal(
        "unusable-column", f"Column `{name}` holds {what}, which a model can't use.", "Give numbers, labels or dates."
    )


def _loses_digits(whole: NDArray[np.integer]) -> bool:
    long = whole[(whole > EXACT_UP_TO) | (whole < -EXACT_UP_TO)]
    return any(float(number) != number for number in long.tolist())


def _long_number_column(name: str, whole: NDArray[np.integer], missing: NDArray[np.bool_] | None) -> Column:
    """The labels are text, like the same ids in a file."""
    present = np.ones(whole.shape, bool) if missing is None else ~missing
    levels, codes = np.unique(whole[present], return_inverse=True)
    values = np.full(whole.shape, np.nan)
    values[present] = codes
    return Column(name, values, tuple(map(str, levels.tolist())), notes=(LONG_NUMBER_NOTE.format(name=name),))


def _object_column(name: str, cells: NDArray[np.object_]) -> Column:
    flat = cells.ravel().tolist()
    kinds = set(map(type, flat))
    if kinds - {type(None)} == {dt.date}:
        return array_column(name, cells.astype("datetime64[D]"))
    if not kinds <= {str, type(None)} and not kinds <= {int, float, bool, type(None)}:
        flat = [_plain(name, cell, cells) for cell in flat]
        kinds = set(map(type, flat)) - {type(None)}
    if kinds == {dt.timedelta}:
        return array_column(name, np.array(flat, dtype="timedelta64[us]").reshape(cells.shape))
    if kinds == {dt.datetime}:
        days = np.array([np.nan if cell is None else days_since_1970(cell) for cell in flat])
        return Column(name, days.reshape(cells.shape), notes=(DATE_NOTE.format(name=name),))
    if kinds & {str, dt.datetime, dt.timedelta} or (int in kinds and _has_long(flat)):
        return text_column(_as_texts(name, flat, cells.shape, is_text=str in kinds))
    return Column(name, np.array(flat, dtype=float).reshape(cells.shape))


def _has_long(numbers: list[Any]) -> bool:
    return any(map(partial(lt, EXACT_UP_TO), map(abs, filter(None, numbers))))


def _as_texts(name: str, flat: list[Any], shape: tuple[int, ...], *, is_text: bool) -> Texts:
    positions = dict(zip(dict.fromkeys(flat), count()))
    codes = np.fromiter(map(positions.__getitem__, flat), np.intp, len(flat)).reshape(shape)
    distinct = ["" if cell is None else str(cell) for cell in positions]
    return Texts(name, distinct, codes, origin="strings" if is_text else "numbers")


def _plain(name: str, cell: Any, cells: NDArray[np.object_]) -> object:
    """A cell as None, str, int, float, datetime or timedelta."""
    if isinstance(cell, np.datetime64 | np.timedelta64):
        cell = cell.astype(f"{cell.dtype.kind}8[us]").item()
    elif isinstance(cell, np.generic | np.ndarray) and cell.ndim == 0 and type(cell).__name__ != "MaskedConstant":
        cell = cell.item()
    if cell is None or type(cell).__name__ in ("NAType", "NaTType", "MaskedConstant"):
        return None
    if isinstance(cell, str):
        return str(cell)
    if isinstance(cell, Integral) or (isinstance(cell, Decimal) and cell.as_tuple().exponent == 0):
        return int(cell)
    if isinstance(cell, Real | Decimal):
        return float(cell) if cell == cell else None
    if isinstance(cell, dt.date):
        return dt.datetime.fromisoformat(cell.isoformat())
    if isinstance(cell, dt.timedelta):
        return dt.timedelta(seconds=cell.total_seconds())
    if _is_sequence(cell):
        raise _ragged(name)
    place = first_place(np.array([other is cell for other in cells.flat]).reshape(cells.shape))
    raise unusable(name, f"the {type(cell).__name__} {quoted(cell)}{place}")


def _as_label(category: object) -> Label | None:
    if category is None:
        return None
    if isinstance(category, Integral):
        return int(category)
    if isinstance(category, Real | Decimal):
        number = float(category)
        return None if np.isnan(number) else int(number) if number.is_integer() else number
    text = str(category).strip()
    return (text.removesuffix(" 00:00:00") if isinstance(category, dt.datetime) else text) or None
