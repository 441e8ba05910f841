"""Excel, Parquet, JSON and .rds."""

import datetime as dt

import numpy as np
import openpyxl
import pandas as pd
import pytest
import rdata
from rdata.conversion import convert_python_to_r_data
from rdata.conversion.to_r import ConverterFromPythonToR
from rdata.unparser import unparse_file

from modelspec.tables import as_table

CLEAN = {"g": ["b", "a", "b"], "y": [1.5, None, 0.1], "n": [1, 2, 3], "ok": [1, 0, 1]}
FRAME = pd.DataFrame(CLEAN).astype({"ok": bool, "n": "int32"})
WRITERS = {
    "a.tsv": lambda path: FRAME.to_csv(path, sep="\t"),
    "a.XLSX": lambda path: FRAME.to_excel(path, engine="openpyxl"),
    "a.parquet": lambda path: FRAME.set_axis([5, 9, 2]).to_parquet(path),
    "columns.json": FRAME.to_json,
    "records.json": lambda path: FRAME.to_json(path, orient="records"),
    "split.json": lambda path: FRAME.to_json(path, orient="split"),
    "lines.json": lambda path: FRAME.to_json(path, orient="records", lines=True),
    "lines.jsonl": lambda path: FRAME.to_json(path, orient="records", lines=True),
    "records.jsonl": lambda path: FRAME.to_json(path, orient="records"),
    "a.rds": lambda path: rdata.write_rds(path, FRAME.astype({"g": "category"})),
}


@pytest.mark.parametrize("name", WRITERS)
def test_every_format_gives_the_same_columns(name, tmp_path, read):
    WRITERS[name](tmp_path / name)
    assert read(tmp_path / name) == CLEAN


@pytest.mark.parametrize("name", ["a.XLSX", "a.parquet", "records.json", "a.rds"])
def test_damaged_file_is_refused(name, tmp_path, saved, refused):
    WRITERS[name](tmp_path / name)
    whole = (tmp_path / name).read_bytes()
    refused(saved(whole[: len(whole) // 2], name), "unreadable-file")
    refused(saved("y,x\n1,2\n", name), "unreadable-file")
    refused(saved("", name), "empty-data")


@pytest.fixture
def workbook(tmp_path):
    def workbook(**sheets):
        book = openpyxl.Workbook()
        for name, rows in sheets.items():
            sheet = book.create_sheet(name)
            for row in rows:
                sheet.append(row)
        book.save(tmp_path / "book.xlsx")
        return tmp_path / "book.xlsx"

    return workbook


def test_sheet_is_chosen_by_name_or_position(workbook, read, refused):
    path = workbook(Spring=[["y"], [1]], Autumn=[["y"], [2]])
    assert read(path, sheet="autumn") == read(path, sheet=3) == read(path, sheet="3") == {"y": [2]}
    refused(path, "sheet", '"Spring" and "Autumn"', "--sheet")
    refused(path, "sheet", '"Winter"', '"Spring"', sheet="Winter")
    refused(path, "empty-data", sheet=1)


def test_sheet_of_notes_is_passed_over(workbook, read, notes):
    path = workbook(About=[["Measured in spring"]], Data=[["y"], [1], [2]])
    assert read(path) == {"y": [1, 2]}
    assert 'sheet "Data"' in notes(path)


def test_sheet_is_tidied(workbook, read):
    rows = [
        ["Survey"],
        [],
        [None, " y ", "day"],
        [None, 1 / 3, dt.date(1970, 1, 3)],
        [],
        [None, "2", dt.datetime(1970, 1, 1, 6)],
    ]
    assert read(workbook(Data=rows)) == {"y": [1 / 3, 2], "day": [2, 0.25]}


def test_ambiguous_sheets(workbook, refused, notes):
    refused(workbook(Data=[["y"], [1], ["#DIV/0!"], [3]]), "text-in-numbers", '"#DIV/0!" in row 2')
    refused(workbook(Data=[["g", "y"], ["a", 1], ["b", 2], ["Total", 3]]), "totals-row", "Row 3")
    assert "may have merged" in notes(workbook(Data=[["id"], [2**60 + 1], [2**60 + 2]]))


def test_json_scalars_and_matrices(saved):
    table = as_table(saved('{"N": 2, "y": [1, null], "X": [[1, 2, 3], [4, 5, 6]]}', "a.json"))
    assert [table.column(name).values.shape for name in table.names] == [(), (2,), (2, 3)]
    assert table.length == 2


def test_json_lines_with_any_line_ends(saved, read):
    assert read(saved('{"y": 1}\r{"x": 2}\r\n\n', "a.jsonl")) == {"y": [1, None], "x": [None, 2]}
    assert as_table(saved('{"y": 1}', "a.jsonl")).length == 1


@pytest.mark.parametrize(
    ("text", "code", "words"),
    [
        ('{"y": [1,\n2,,]}', "unreadable-file", "line 2"),
        ('{"y": [1], "y": [2]}', "repeated-column", '"y"'),
        ("[1, 2]", "unusable-data", "no named columns"),
        ("[]", "empty-data", "no data"),
        ('{"y": [[1, 2], [3]]}', "ragged-data", "`y`"),
        ('[{"y": 1}, {"y": {"z": 2}}]', "unusable-column", "row 2"),
        pytest.param("[" * 100_000, "unreadable-file", "a.json", id="deep"),
    ],
)
def test_unusable_json(text, code, words, saved, refused):
    refused(saved(text, "a.json"), code, words)


@pytest.mark.parametrize(
    ("name", "write"), [("a.rds", rdata.write_rds), ("a.parquet", lambda path, d: d.to_parquet(path))]
)
def test_factors_and_missing_values_are_kept(name, write, tmp_path, read):
    size = pd.Categorical(["low", None, "high"], ["low", "mid", "high"])
    frame = pd.DataFrame({"size": size, "n": pd.array([1, None, 3], "Int32"), "ok": pd.array([True, None, False])})
    write(tmp_path / name, frame)
    assert read(tmp_path / name) == {"size": ["low", None, "high"], "n": [1, None, 3], "ok": [1, None, 0]}
    assert as_table(tmp_path / name).column("size").levels == ("low", "mid", "high")


def test_r_list(tmp_path, refused):
    rdata.write_rds(tmp_path / "a.rds", {"N": 2, "X": np.array([[1.0, 2, 3], [4, 5, 6]])})
    table = as_table(tmp_path / "a.rds")
    assert table.column("N").values.tolist() == 2
    assert table.column("X").values.tolist() == [[1, 2, 3], [4, 5, 6]]
    rdata.write_rds(tmp_path / "a.rds", np.array([1.0, 2]))
    refused(tmp_path / "a.rds", "unusable-data", "saveRDS")


@pytest.mark.parametrize(
    ("values", "attributes", "expected"),
    [
        (np.array([2.0, np.nan]), {"class": "Date"}, [2, None]),
        (np.array([43_200.0, np.nan]), {"class": np.array(["POSIXct", "POSIXt"])}, [0.5, None]),
        (np.array([6.0, 48]), {"class": "difftime", "units": "hours"}, [0.25, 2]),
        (np.array([7, -(2**63)]).view(float), {"class": "integer64"}, [7, None]),
        (
            np.array([2, 1], "int32"),
            {"class": np.array(["ordered", "factor"]), "levels": np.array(["b", "a"])},
            ["a", "b"],
        ),
        (np.array([1.0, 2]), {"names": np.array(["a", "b"])}, [1, 2]),
    ],
)
def test_r_classes(values, attributes, expected, tmp_path, read):
    data = convert_python_to_r_data({"x": values})
    column = data.object.value[0]
    column.attributes = ConverterFromPythonToR().convert_to_r_attributes(attributes)
    column.info.attributes, column.info.object = True, "class" in attributes
    unparse_file(tmp_path / "a.rds", data)
    assert read(tmp_path / "a.rds") == {"x": expected}
