"""What holds for any data, and what reading may cost."""

import cProfile
import math
import pstats
import subprocess
import sys
from contextlib import suppress

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from modelspec.messages import DataError
from modelspec.tables import Table, as_table
from modelspec.tables.cells import Cells
from modelspec.tables.delimited import read_delimited
from modelspec.tables.text import Texts, text_column

seeded = settings(max_examples=300, deadline=None, database=None)
CELLS = ["1", "-0", "+2", "1.5", "1,5", ".5", "-,5", "1.234", "1,234", "1e3", "1e999", "007", "9007199254740993"]
CELLS += ["", " ", "NA", "n/a", "None", ".", "x", "true", "2024-02-29", "2023-02-29", "2024-01-01T10:30:01.25Z"]


def outcome(convert):
    try:
        column = convert()
    except DataError as error:
        return str(error)
    return [None if math.isnan(value) else value for value in column.values], column.levels, column.notes


@settings(seeded, max_examples=600)
@given(
    st.lists(st.sampled_from(CELLS), min_size=1, max_size=3),
    st.sampled_from(["file", "strings"]),
    st.sampled_from([None, ".", ","]),
    st.booleans(),
)
def test_vectorised_reading_equals_reading_each_text(cells, origin, decimal, point_may_group):
    whole = Cells(pa.chunked_array([cells]), origin, decimal, point_may_group)
    each = Texts("x", cells, np.arange(len(cells)), origin, decimal, point_may_group)
    assert outcome(lambda: whole.to_column("x")) == outcome(lambda: text_column(each))


@seeded
@given(
    st.lists(st.sampled_from([*CELLS, *',,,;;\t\n\n\n\r" #', "Total", "sep=", "y", "Source: a"])),
    st.sampled_from([1, 70]),
)
def test_any_text_gives_whole_columns_or_a_data_error(pieces, copies):
    with suppress(DataError):
        table = Table(read_delimited("".join(pieces) * copies).entries)
        for name in table.names:
            assert table.column(name).values.shape == (table.length,)


@settings(seeded, max_examples=100)
@given(st.lists(st.floats(-1e15, 1e15), min_size=1, max_size=8), st.sampled_from([",.", ";,", "\t."]))
def test_numbers_come_back_exactly(numbers, marks):
    frame = pd.DataFrame({"g": "a", "x": 0.5, "y": numbers})
    table = Table(read_delimited(frame.to_csv(sep=marks[0], decimal=marks[1])).entries)
    assert table.column("y").values.tolist() == numbers


def test_mapping_of_arrays_imports_no_table_library():
    script = """
import sys, numpy as np
from modelspec.tables import as_table
table = as_table({"y": np.ones(3), "g": np.array(["a", "b", "a"]), "N": 3, "X": [[1, 2]]})
[table.column(name) for name in table.names]
print(*{"pandas", "pyarrow", "polars", "narwhals"} & set(sys.modules))
"""
    assert subprocess.run([sys.executable, "-c", script], capture_output=True, check=True).stdout.strip() == b""


def write_csv(frame, path, **options):
    frame.to_csv(path, index=False, **options)
    return path


@pytest.mark.parametrize(
    "source",
    [
        write_csv,
        lambda frame, path: write_csv(frame, path, sep=";", decimal=",", na_rep="n/a", quoting=1),
        lambda frame, path: write_csv(frame[["n", "g", "id"]], path, sep=";"),
        lambda frame, _: frame,
        lambda frame, _: frame.astype(str),
        lambda frame, _: frame.astype({"g": object, "n": object, "y": object}),
        lambda frame, _: pl.from_pandas(frame),
        lambda frame, _: {name: series.to_numpy() for name, series in frame.fillna({"g": "c"}).items()},
    ],
)
def test_python_calls_do_not_grow_with_rows(source, tmp_path):
    def calls(rows):
        y = np.random.default_rng(0).normal(size=rows)
        frame = pd.DataFrame({"y": y, "n": range(rows), "g": ["a", "b", None, "b"] * (rows // 4)})
        frame = frame.assign(y=frame.y.where(y < 2), t=pd.to_datetime(frame.n, unit="s"), id="S" + frame.n.astype(str))
        data = source(frame, tmp_path / "a.csv")
        with cProfile.Profile() as profile:
            table = as_table(data)
            assert all(table.column(name).values.size == rows for name in table.names if name != "id")
            assert table.grouping("id", 100) is None
        return pstats.Stats(profile).total_calls

    few = calls(1000)
    assert calls(21_000) < few + 10_000
