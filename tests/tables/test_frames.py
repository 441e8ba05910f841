"""pandas, Polars and Arrow tables, and mappings."""

import datetime as dt
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from modelspec.messages import DataError
from modelspec.tables import as_table

LONG = 2**53
KINDS = {
    "whole": ([1, None, 3], [1, None, 3]),
    "real": ([1.5, None, -2.0], [1.5, None, -2]),
    "truth": ([True, None, False], [1, None, 0]),
    "label": (["b", None, " a"], ["b", None, "a"]),
    "numeral": (["1.5", None, "2"], [1.5, None, 2]),
    "date": ([dt.date(1970, 1, 3), None, dt.date(1969, 12, 31)], [2, None, -1]),
    "moment": ([dt.datetime(1970, 1, 1, 12), None, dt.datetime(1970, 1, 2)], [0.5, None, 1]),
    "zoned": ([dt.datetime(1970, 1, 1, 12, tzinfo=dt.UTC), None], [0.5, None]),
    "duration": ([dt.timedelta(hours=6), None], [0.25, None]),
    "decimal": ([Decimal("0.1"), None, Decimal("2.5")], [0.1, None, 2.5]),
    "id": ([LONG + 1, None, LONG], [str(LONG + 1), None, str(LONG)]),
    "decimal id": ([Decimal(LONG + 1), None, Decimal(LONG)], [str(LONG + 1), None, str(LONG)]),
    "nothing": ([None, None], [None, None]),
}
TABLES = {
    "list": lambda values: {"x": values},
    "objects": lambda values: pd.DataFrame({"x": pd.Series(values, dtype=object)}),
    "nullable pandas": lambda values: pd.DataFrame({"x": pd.array(values)}),
    "arrow pandas": lambda values: pa.table({"x": values}).to_pandas(types_mapper=pd.ArrowDtype),
    "polars": lambda values: pl.DataFrame({"x": values}),
    "lazy polars": lambda values: pl.LazyFrame({"x": values}),
    "polars series": lambda values: {"x": pl.Series(values)},
    "arrow": lambda values: pa.table({"x": values}),
    "arrow batch": lambda values: pa.record_batch({"x": values}),
}


@pytest.mark.parametrize("table", TABLES)
@pytest.mark.parametrize("kind", KINDS)
def test_types_with_missing_values(kind, table, read):
    values, expected = KINDS[kind]
    assert read(TABLES[table](values)) == {"x": expected}


SIZES = pd.Categorical(["low", None, "high"], ["low", "mid", "high"], ordered=True)


@pytest.mark.parametrize(
    ("series", "levels", "ordered"),
    [
        (SIZES, ("low", "mid", "high"), True),
        (pd.Series(SIZES.as_unordered()), ("low", "mid", "high"), False),
        (pa.array(SIZES), ("low", "mid", "high"), True),
        (pl.Series(["low", None, "high"], dtype=pl.Enum(["low", "mid", "high"])), ("low", "mid", "high"), True),
        (pl.Series(["low", None, "high"], dtype=pl.Categorical), ("high", "low"), False),
        (
            pa.chunked_array([pa.array(x).dictionary_encode() for x in (["low", None], ["high"])]),
            ("low", "high"),
            False,
        ),
    ],
)
def test_categoricals_keep_their_order(series, levels, ordered, read):
    column = as_table({"x": series}).column("x")
    assert (column.levels, column.categorical, column.ordered) == (levels, True, ordered)
    assert read({"x": series}) == {"x": ["low", None, "high"]}


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        (np.array(["b", "a"]), ["b", "a"]),
        (np.array([b"b", b"a"]), ["b", "a"]),
        (np.array([LONG + 1, LONG], "uint64"), [str(LONG + 1), str(LONG)]),
        (np.ma.masked_equal([1, -99], -99), [1, None]),
        (np.array(["1970-01-03", "NaT"], "datetime64[D]"), [2, None]),
        (["a", float("nan"), pd.NA], ["a", None, None]),
        ([np.float32(0.5), np.int8(2), np.True_], [0.5, 2, 1]),
        ([1, 1e300, float("nan")], [1, 1e300, None]),
        (range(2), [0, 1]),
        (pd.Categorical([3, 1]), [3, 1]),
        (pd.Categorical([LONG + 1, LONG]), [LONG + 1, LONG]),
        (pd.to_datetime(["1970-01-01 13:00"]).tz_localize("Europe/Paris"), [0.5]),
        (pd.period_range("2024-01", periods=2, freq="M"), ["2024-01", "2024-02"]),
        (pd.arrays.SparseArray([0.0, 2]), [0, 2]),
    ],
)
def test_vectors(values, expected, read):
    assert read({"x": values}) == {"x": expected}


@pytest.mark.parametrize(
    "matrix",
    [
        [[1, 2], [3, 4]],
        np.asfortranarray([[1, 2], [3, 4]]),
        [np.array([1, 2]), np.array([3, 4])],
        pd.DataFrame({"a": [1, 3], "b": [2, 4]}),
        pl.DataFrame({"a": [1, 3], "b": [2, 4]}),
        pd.Series([[1, 2], [3, 4]]),
        pl.Series([[1, 2], [3, 4]]),
        pa.array([[1, 2], [3, 4]]),
    ],
)
def test_matrices(matrix):
    assert as_table({"X": matrix}).column("X").values.tolist() == [[1, 2], [3, 4]]


def test_scalars_and_several_lengths():
    table = as_table({"N": 3, "s": np.float32(0.5), "y": [1, 2, 3]})
    assert (table.column("N").values.shape, table.column("s").values.tolist(), table.length) == ((), 0.5, 3)
    assert table.with_values({"z": [1, 2]}).length is None
    assert as_table(table) is table
    assert as_table(None).names == ()
    with pytest.raises(DataError, match="already has"):
        table.with_values({"N": 4})
    with pytest.raises(DataError, match="Did you mean `N`"):
        table.column("n")


def test_column_is_a_copy():
    values = np.array([1.0, 2])
    column = as_table({"y": values}).column("y")
    values[0] = 5
    assert column.values.tolist() == [1, 2]


def test_names(read):
    assert read(pd.DataFrame({"g": ["a"], " y ": [1], 3: [2]}).set_index("g")) == {"y": [1], "3": [2], "g": ["a"]}
    assert read(np.array([(1, 2.5)], dtype=[("n", int), ("y", float)])) == {"n": [1], "y": [2.5]}


@pytest.mark.parametrize(
    ("data", "code", "words"),
    [
        ({"y": [1, 2, "three"]}, "text-in-numbers", '"three" in row 3'),
        ({"y": [[1, 2], [3]]}, "ragged-data", "`y`"),
        ({"y": []}, "empty-data", "`y`"),
        ({"y": pa.array([], pa.string())}, "empty-data", "`y`"),
        ({"y": [[1, 2], [3, np.inf]]}, "infinite-value", "[2, 2]"),
        ({"y": [np.nan, -np.inf]}, "infinite-value", "row 2"),
        ({"y": np.array([1j])}, "unusable-column", "complex"),
        ({"y": {1, 2}}, "unusable-column", "set"),
        ({"y": (x for x in [1])}, "unusable-column", "generator"),
        (pl.DataFrame({"y": [dt.time(9)]}), "unusable-column", "times of day"),
        (pl.DataFrame({"y": [{"a": 1}]}), "unusable-column", "row 1"),
        (pd.DataFrame([[1, 2]], columns=["y", "y"]), "repeated-column", "columns 1 and 2"),
        (pd.DataFrame({"y": []}), "empty-data", "no rows"),
        ([1, 2], "unusable-data", "list"),
        (np.ones((2, 2)), "unusable-data", "ndarray"),
        (pd.Series([1]), "unusable-data", "Series"),
    ],
)
def test_unusable_data(data, code, words, refused):
    refused(data, code, words)


@pytest.mark.parametrize("table", ["list", "polars"])
@pytest.mark.parametrize(
    ("values", "words"),
    [
        (["1", "2"], "read as numbers"),
        ([LONG + 1, LONG], "read as labels"),
        ([float(LONG + 1), float(LONG)], "may have merged"),
        ([dt.date(2024, 1, 1)], "days since 1970"),
        (["Oak", "oak"], "differ only in case"),
    ],
)
def test_surprising_reading_is_told(values, words, table, notes):
    assert words in notes(TABLES[table](values))


@pytest.mark.parametrize("table", ["list", "objects", "polars", "arrow"])
def test_grouping_is_a_vector_of_few_labels(table):
    def grouping(values):
        return as_table(TABLES[table](values)).grouping("x", 3)

    assert grouping(["b", "a"] * 10).levels == ("a", "b")
    assert grouping([None] * 10 + ["b", "a"]).levels == ("a", "b")
    numbered = as_table(TABLES[table]([1, 2, 3, 4] * 5)).grouping("x", 4)
    assert numbered.levels == (1, 2, 3, 4) and numbered.values[:2].tolist() == [0, 1]
    ids = as_table(TABLES[table]([372, 308, 309, 330] * 5)).grouping("x", 9)
    assert ids.levels == (308, 309, 330, 372) and ids.values[:2].tolist() == [3, 0]
    assert as_table(TABLES[table]([1.0, 2.0, 3.0, 7.5] * 5)).grouping("x", 9) is None
    for values in (["a"] * 10, ["a"] * 10 + list("bcd"), list("abcdefgh"), [1, 2] * 10, ["1", "2", "x"]):
        assert grouping(values) is None
