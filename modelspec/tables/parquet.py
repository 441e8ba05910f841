"""Parquet files. One that pandas or Polars wrote gives what their frame gave, as far as the file keeps it."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow.parquet

from modelspec.tables.column import Column
from modelspec.tables.frames import frame_entries, series_column
from modelspec.tables.table import Contents, as_name


def read_parquet(path: Path) -> Contents:
    with path.open("rb") as file:
        parquet = pyarrow.parquet.ParquetFile(file)
        about = parquet.schema_arrow.pandas_metadata
        if about is None:
            return _arrow_contents(parquet.read())
        frame = pd.read_parquet(file)
    categoricals = {str(field["name"]): field for field in about["columns"] if field["pandas_type"] == "categorical"}
    entries = []
    for key, series in frame_entries(frame):
        field = categoricals.get(str(key))
        if field is not None and not isinstance(series.dtype, pd.CategoricalDtype):
            series = _categorical_again(as_name(key), series, ordered=field["metadata"]["ordered"])
        entries.append((key, series))
    return Contents(entries)


def _arrow_contents(table: pyarrow.Table) -> Contents:
    """A Polars categorical has no order, so its labels are sorted, whichever came first in the file."""
    entries = []
    for field, (name, values) in zip(table.schema, frame_entries(table), strict=True):
        if any(key.startswith(b"_PL_CATEGORICAL") for key in field.metadata or ()):
            values = values.cast(pyarrow.large_string()).to_pandas().astype("category")
        entries.append((name, values))
    return Contents(entries)


def _categorical_again(name: str, series: Any, *, ordered: bool) -> Column:
    """Unless the categories are text, the file has only their values, and nothing says what their order was."""
    lost = f"Column `{name}` was a categorical, but Parquet keeps the order of categories only if they are text"
    column = series_column(name, series.astype("category"))
    return replace(column, notes=(f"{lost}, so they are sorted.",), lost_order=ordered)
