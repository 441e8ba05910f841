"""pandas, Polars and Arrow tables and series as columns."""

from contextlib import suppress
from dataclasses import replace
from numbers import Integral
from typing import Any

import narwhals as nw
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from narwhals.dependencies import get_pandas, is_pandas_dataframe

from modelspec.tables.cells import Cells
from modelspec.tables.column import Column
from modelspec.tables.problems import refusal, unusable
from modelspec.tables.values import array_column, categorical_column


def frame_entries(data: Any) -> list[tuple[object, Any]]:
    """A data frame's names and series."""
    if is_pandas_dataframe(data):  # its names may repeat or be no strings, and Narwhals knows no index
        entries = [*_snapshot(data).items(), *_index_entries(data)]
    elif isinstance(data, pa.Table | pa.RecordBatch):
        entries = list(zip(data.column_names, data.columns, strict=True))
    else:
        entries = [(series.name, series.to_native()) for series in _collected(data).iter_columns()]
    if not entries or not len(entries[0][1]):
        raise refusal("empty-data", "The table has no rows.", "Check any filter that was applied to it.")
    return entries


def frame_headers(data: Any) -> tuple[str, ...] | None:
    """The names of a data frame's columns, if they are text, or whole numbers other than pandas' own 0, 1, 2."""
    names = list(data.column_names if isinstance(data, pa.Table | pa.RecordBatch) else data.columns)
    if names == list(range(len(names))) or not all(isinstance(name, str | Integral) for name in names):
        return None
    return tuple(map(str, names))


def series_column(name: str, series: Any) -> Column:
    if isinstance(series, pa.Array | pa.ChunkedArray):
        return _arrow_column(name, series)
    if type(series).__module__.startswith("pandas"):
        return _pandas_column(name, series)
    wrapped = nw.from_native(series, series_only=True, pass_through=True)
    if not isinstance(wrapped, nw.Series):
        return array_column(name, series)
    if wrapped.dtype == nw.Enum:
        return _ordered_column(name, wrapped)
    if wrapped.dtype == nw.Categorical:  # Polars gives its categories no order
        labels = wrapped.cast(nw.String)
        return replace(_ordered_column(name, labels.cast(nw.Enum(labels.drop_nulls().unique().sort()))), ordered=False)
    if wrapped.dtype in (nw.Object, nw.Int128, nw.UInt128):
        return array_column(name, wrapped.to_list())
    return _arrow_column(name, wrapped.to_arrow())


def _collected(data: Any) -> nw.DataFrame[Any]:
    frame = nw.from_native(data, pass_through=True)
    if isinstance(frame, nw.DataFrame):
        return frame
    if not isinstance(frame, nw.LazyFrame):
        raise refusal(
            "unusable-data",
            f"The data is a {type(data).__name__}, which has no named columns.",
            'Pass a data frame, a file\'s path, or a mapping such as {"height": [172, 165]}.',
        )
    try:
        return frame.collect()
    except Exception as error:  # the query is the user's, and each library has its own errors
        raise refusal("unusable-data", f"The lazy data frame can't be computed: {error}") from error


def _snapshot(data: Any) -> Any:
    """A copy that the user's later changes can't reach. From pandas 3 a shallow one is such, and costs nothing."""
    copies_on_write = int(get_pandas().__version__.partition(".")[0]) >= 3
    return data.copy(deep=not copies_on_write)


def _index_entries(frame: Any) -> list[tuple[object, Any]]:
    names = enumerate(frame.index.names)
    taken = list(frame.columns)
    return [(name, frame.index.get_level_values(at)) for at, name in names if name is not None and name not in taken]


def _pandas_column(name: str, values: Any) -> Column:
    pd = get_pandas()
    if values.ndim != 1:
        return array_column(name, values.to_numpy())
    series = pd.Series(values.to_numpy() if isinstance(values, pd.MultiIndex) else values)
    if isinstance(series.dtype, pd.CategoricalDtype):
        accessor = series.cat
        return categorical_column(name, accessor.codes.to_numpy(), list(accessor.categories), ordered=accessor.ordered)
    if isinstance(series.dtype, pd.PeriodDtype | pd.IntervalDtype):
        return _pandas_column(name, series.astype("category"))
    if series.dtype == object and pd.api.types.infer_dtype(series) == "string":  # as all text is, before pandas 3
        with suppress(UnicodeEncodeError):  # half of a surrogate pair, which Arrow can't hold
            return _arrow_column(name, pa.array(series))
    if series.dtype == object:
        return array_column(name, series.to_numpy(na_value=None).tolist())
    if isinstance(series.dtype, np.dtype | pd.SparseDtype):
        return array_column(name, series.to_numpy())
    return _arrow_column(name, pa.array(series))


def _ordered_column(name: str, enum: Any) -> Column:
    categories = list(enum.dtype.categories)
    labels = enum.cast(nw.String).to_arrow().cast(pa.large_string())
    codes = pc.index_in(labels, pa.array(categories, pa.large_string())).fill_null(-1)
    return categorical_column(name, codes.to_numpy(), categories, ordered=True)


def _strings(values: pa.Array | pa.ChunkedArray) -> pa.ChunkedArray:
    strings = values.cast(pa.large_string()).fill_null("")
    return strings if isinstance(strings, pa.ChunkedArray) else pa.chunked_array([strings])


def _arrow_column(name: str, values: pa.Array | pa.ChunkedArray) -> Column:
    kind, types = values.type, pa.types
    if types.is_string(kind) or types.is_large_string(kind) or types.is_string_view(kind):
        return Cells(_strings(values), "strings").to_column(name)
    if types.is_decimal(kind):  # by way of text, which rounds correctly and keeps long ids apart
        return Cells(_strings(values), "numbers").to_column(name)
    array = values.combine_chunks() if isinstance(values, pa.ChunkedArray) else values
    if types.is_dictionary(kind):
        codes = array.indices.cast(pa.int64()).fill_null(-1).to_numpy()
        return categorical_column(name, codes, array.dictionary.to_pylist(), ordered=kind.ordered)
    if types.is_integer(kind) or types.is_boolean(kind):
        numbers = (array.cast(pa.int8()) if types.is_boolean(kind) else array).fill_null(0).to_numpy()
        return array_column(name, numbers, array.is_null().to_numpy(zero_copy_only=False))
    if types.is_time(kind):
        raise unusable(name, "times of day")
    if types.is_floating(kind) or types.is_temporal(kind):
        return array_column(name, array.to_numpy(zero_copy_only=False))
    return array_column(name, array.to_pylist())
