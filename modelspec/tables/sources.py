"""Whatever a user passes as data, as a Table."""

from collections.abc import Mapping
from copy import copy
from os import PathLike
from pathlib import Path

import numpy as np

from modelspec.tables.problems import refusal
from modelspec.tables.table import Table


def as_table(data: object, *, sheet: str | int | None = None) -> Table:
    """`data` is None, a Table, a path, a mapping or a data frame. `sheet` is a name, or a position from 1."""
    if isinstance(data, str | PathLike):
        from modelspec.tables.files import read_file

        contents = read_file(Path(data), sheet)
        return Table(contents.entries, from_file=True, notes=contents.notes)
    if sheet is not None:
        raise refusal("sheet", "A sheet is named, but the data is not a workbook's path.", "Leave `sheet` out.")
    if data is None:
        return Table()
    if isinstance(data, Table):
        return data
    if isinstance(data, Mapping):
        return Table((name, _as_it_is_now(values)) for name, values in data.items())
    if isinstance(data, np.ndarray) and data.dtype.names:
        return Table((name, data[name].copy()) for name in data.dtype.names)
    from modelspec.tables.frames import frame_entries

    return Table(frame_entries(data))


def _as_it_is_now(values: object) -> object:
    """A copy, since a column is read when it is needed, and by then the user may have changed theirs."""
    if isinstance(values, list) and values and hasattr(values[0], "__setitem__"):  # the rows of a matrix
        return list(map(_as_it_is_now, values))
    if type(values).__module__.startswith("pandas") and hasattr(values, "copy"):
        return values.copy()  # `copy()` of pandas' objects is shallow in some versions
    return copy(values) if hasattr(values, "__setitem__") else values
