"""R's .rds files: a data frame, a named list, or a matrix with column names."""

import warnings
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import rdata

from modelspec.tables.problems import refusal
from modelspec.tables.table import Contents

SECONDS_IN = {"secs": 1, "mins": 60, "hours": 3600, "days": 86_400, "weeks": 604_800}


class _Frame(dict[str, Any]):
    """Columns that stay vectors even with one row."""


def read_rds(path: Path) -> Contents:
    with warnings.catch_warnings(action="ignore"):  # of classes such as tibble, whose base class serves
        data = rdata.read_rds(path, constructor_dict={**rdata.conversion.DEFAULT_CLASS_MAP, **_CONSTRUCTORS})
    if getattr(data, "ndim", 0) == 2 and hasattr(data, "coords") and data.dims[1] in data.coords:
        data = _Frame(zip(data[data.dims[1]].values, data.values.T, strict=True))
    if not isinstance(data, Mapping) or not data:
        raise refusal(
            "unusable-data",
            "The .rds file holds no data frame or named list.",
            'Save one from R: saveRDS(data.frame(x = x), "data.rds").',
        )
    unwrap = _column if isinstance(data, _Frame) else _scalar_or_array
    return Contents([(str(name), unwrap(values)) for name, values in data.items()])


def _column(values: Any) -> Any:
    """`scale()` leaves a matrix of one column."""
    return values[:, 0] if getattr(values, "shape", ())[1:] == (1,) else values


def _scalar_or_array(values: Any) -> Any:
    """R has no scalars, only vectors of one."""
    return values.reshape(()) if isinstance(values, np.ndarray) and values.shape == (1,) else _column(values)


def _frame(columns: Any, attributes: Mapping[str, Any]) -> _Frame:
    names = list(attributes.get("names", ()))
    if repeated := [name for name in columns if names.count(name) > 1]:
        raise refusal("repeated-column", f"The column name `{repeated[0]}` is repeated.", "Rename one of them in R.")
    return _Frame(columns)


def _duration(amounts: Any, unit: str) -> Any:
    return (np.ma.filled(np.ma.asarray(amounts, float), np.nan) * SECONDS_IN[unit] * 1e6).round().astype("m8[us]")


def _long_integers(bits: Any, _: Mapping[str, Any]) -> Any:
    return np.ma.masked_equal(np.asarray(bits, np.float64).view(np.int64), np.iinfo(np.int64).min)


def _factor(codes: Any, attributes: Mapping[str, Any]) -> Any:
    """R's codes count from 1. `addNA` makes a missing value a level."""
    levels = pd.Categorical(attributes["levels"], [x for x in attributes["levels"] if x is not None])
    factor = levels.take(np.ma.filled(codes, 0) - 1, allow_fill=True)
    return factor.set_ordered("ordered" in attributes["class"])


_CONSTRUCTORS: dict[str | bytes, Any] = {
    "data.frame": _frame,
    "factor": _factor,
    "ordered": _factor,
    "Date": lambda days, _: np.datetime64(0, "us") + _duration(days, "days"),
    "POSIXct": lambda seconds, _: np.datetime64(0, "us") + _duration(seconds, "secs"),
    "difftime": lambda amounts, attributes: _duration(amounts, attributes["units"][0]),
    "integer64": _long_integers,
    "ts": lambda values, _: values,
}
