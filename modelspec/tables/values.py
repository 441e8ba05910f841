"""Python and NumPy values as columns."""

import datetime as dt
from collections.abc import Sequence
from decimal import Decimal
from functools import partial
from itertools import count
from numbers import Integral, Real
from operator import lt
from typing import Any

import numpy as np
from numpy.typing import NDArray

from modelspec.tables.column import Column, Label
from modelspec.tables.dates import DURATION_NOTE, date_column, days_since_1970
from modelspec.tables.problems import first_place, quoted, refusal, unusable
from modelspec.tables.text import LONG_NUMBER_NOTE, Texts, text_column

EXACT_UP_TO = 2**53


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
    column = _number_column(name, array)
    if missing is not None:
        column.values[missing] = np.nan
    return column


def categorical_column(name: str, codes: NDArray[Any], categories: Sequence[object], *, ordered: bool) -> Column:
    """`codes` are positions in `categories`, negative where the value is missing."""
    labels = [_as_label(category) for category in categories]
    levels = {label: code for code, label in enumerate(dict.fromkeys(x for x in labels if x is not None))}
    recoded = np.array([np.nan if label is None else levels[label] for label in [*labels, None]], dtype=float)
    return Column(name, recoded[np.maximum(codes, -1)], tuple(levels), categorical=True, ordered=ordered)


def is_sequence(value: object) -> bool:
    if isinstance(value, np.ndarray):
        return value.ndim > 0
    return isinstance(value, Sequence) and not isinstance(value, str | bytes)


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


def _number_column(name: str, array: NDArray[Any]) -> Column:
    day = np.timedelta64(1, "D")
    if array.dtype.kind in "biuf":
        return Column(name, np.array(array, dtype=np.float64, order="C"))
    if array.dtype.kind == "M":
        return date_column(name, np.array((array - np.datetime64("1970-01-01")) / day))
    if array.dtype.kind == "m" and np.datetime_data(array.dtype)[0] not in "YM":
        return Column(name, np.array(array / day), notes=(DURATION_NOTE.format(name=name),))
    raise unusable(name, f"values of type {array.dtype}")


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
        return date_column(name, days.reshape(cells.shape))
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
    if is_sequence(cell):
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
