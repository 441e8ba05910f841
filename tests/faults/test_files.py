"""Files from R, pandas, spreadsheets and statistics courses give what their makers see in them, or say why not."""

import datetime as dt
import zipfile
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import pytest

import modelspec as ms
from modelspec.tables import as_table
from tests.tables.conftest import notes, read, refused, saved  # noqa: F401

# ruff: noqa: F811
R_FILES = Path(__file__).parent / "r_files"


def cells(table, name):
    column = table.column(name)
    values = np.where(np.isnan(column.values), None, column.values)
    if column.levels is not None:
        values = np.vectorize(lambda code: None if code is None else column.levels[int(code)], [object])(values)
    return values.tolist()


def problem(table, name):
    with pytest.raises(ms.DataError) as caught:
        table.column(name)
    return caught.value.problems[0]


def test_spss_codes_for_missing_values_are_missing(read):
    assert read(R_FILES / "spss.rds") == {
        "codes": [30, None, 41],
        "range": [None, 5, None],
        "both": [None, 97, None],
        "text": ["a", None, "b"],
        "plain": [1, 2, 99],
        "tagged": [1, None, 3],
    }


def test_an_r_list_keeps_its_shapes_and_refuses_a_repeated_name():
    table = as_table(R_FILES / "list.rds")
    assert problem(table, "y").code == "repeated-column"
    assert {name: cells(table, name) for name in table.names if name != "y"} == {
        "N": 2,
        "no_count": None,
        "words": [["a", "c", "e"], ["b", None, "f"]],
        "X": [[1, 3, 5], [2, 4, 6]],
        "digits": [7, None],
        "counts": [2, 1],
        "rows": [[1, 2, 3], [4, 5, 6]],
    }


def test_an_r_matrix_of_text_with_column_names_is_a_table(read):
    assert read(R_FILES / "text_matrix.rds") == {"g": ["a", "b"], "y": [1.5, 2]}


def test_r_files_that_name_no_encoding(read, notes):
    towns = ["Zürich", "Genève"]
    assert read(R_FILES / "version2.rds") == {"town": towns, "kind": ["groß", "klein"], "größe": [1, 2]}
    assert read(R_FILES / "version2_windows.rds") == {"town": towns}
    assert '"Zürich"' in notes(R_FILES / "version2_windows.rds")


def test_r_objects_that_are_no_columns_matter_only_if_used():
    table = as_table(R_FILES / "junk.rds")
    assert (cells(table, "y"), table.length) == ([1, 2], 2)
    assert {problem(table, name).code for name in ("functions", "models", "inner", "clock")} == {"unusable-column"}
    assert "as.POSIXct" in problem(table, "clock").fix
    assert ms.Model("y ~ Normal(m, 1); m ~ Normal(0, 1)", R_FILES / "junk.rds").table.length == 2


def test_r_workspaces(read, refused, notes):
    trees = {"g": ["b", "a"], "y": [1.5, None]}
    assert read(R_FILES / "one.rda") == read(R_FILES / "two.RData", sheet="trees") == trees
    assert as_table(R_FILES / "one.rda").column("g").ordered
    refused(R_FILES / "two.RData", "sheet", '"trees" or "plots"')
    refused(R_FILES / "two.RData", "sheet", '"tree"', sheet="tree")
    loose = as_table(R_FILES / "loose.RData")
    assert [cells(loose, name) for name in "NyX"] == [2, [8, 9], [[1, 3], [2, 4]]]
    assert read(R_FILES / "mixed.RData") == trees | {"N": [2]}
    assert "`y` is both" in notes(R_FILES / "mixed.RData")


def test_a_table_is_chosen_from_python_as_the_error_advises():
    spec, path = "area ~ Normal(m, 1); m ~ Normal(0, 1)", R_FILES / "two.RData"
    fit = ms.fit(spec, path, sheet="plots", method="exact", checks=False, progress=False)
    assert fit.summary().loc["m", "mean"] == pytest.approx((3 + 4 + 5) / 4)
    assert ms.Model(spec, path, sheet="plots").table.names == ("area",)
    for call in (ms.check, ms.suggest):
        with pytest.raises(ms.DataError, match='no object "plot"'):
            call(spec, path, sheet="plot")


def described(data):
    table = as_table(data)
    columns = {name: table.column(name) for name in table.names}
    return {name: (cells(table, name), c.levels, c.ordered, c.holds_dates) for name, c in columns.items()}


FRAME = pd.DataFrame(
    {
        "size": pd.Categorical(["s", "l", None], ["s", "m", "l"], ordered=True),
        "digits": pd.Categorical(["1", "3", "2"], ["3", "2", "1"], ordered=True),
        "plot": pd.Categorical([30, 10, 30]),
        "month": pd.period_range("2020-11", periods=3, freq="M"),
        "band": pd.interval_range(0, 3),
        "day": pd.date_range("2020-01-01", periods=3, tz="Europe/Paris"),
        "wait": pd.to_timedelta([1, 2, None], "h"),
        "id": pd.array([2**60 + 1, None, 2**60 + 2], "Int64"),
    }
)


@pytest.mark.parametrize(
    "frame",
    [FRAME, FRAME.rename_axis("row"), FRAME.set_index(["month", "plot"]), FRAME.iloc[[2, 0, 1]]],
    ids=["plain", "named range", "two levels", "unnamed"],
)
def test_parquet_gives_what_pandas_frame_gave(frame, tmp_path):
    frame.to_parquet(tmp_path / "a.parquet", row_group_size=2)
    assert described(tmp_path / "a.parquet") == described(frame)


def test_parquet_gives_what_polars_frame_gave(tmp_path):
    sizes = ["s", "l", None]
    frame = pl.DataFrame([pl.Series("size", sizes, pl.Enum(["s", "m", "l"])), pl.Series("g", sizes, pl.Categorical)])
    frame.write_parquet(tmp_path / "a.parquet")
    assert described(tmp_path / "a.parquet") == described(frame)


@pytest.mark.parametrize("order", [[3, 2, 1], [1, 2, 3], [2.5, 1, 3]])
def test_an_order_that_parquet_has_lost_is_not_guessed(order, tmp_path):
    frame = pd.DataFrame({"y": pd.Categorical([1, 3, 1], order, ordered=True), "x": [1, 2, 3]})
    frame.to_parquet(tmp_path / "a.parquet")
    with pytest.raises(ms.DataError, match="uses the order of `y`"):
        ms.Model("y ~ OrderedLogistic(x, cuts); cuts ~ Normal(0, 1)", tmp_path / "a.parquet")
    frame.assign(y=frame["y"].cat.rename_categories(str)).to_parquet(tmp_path / "a.parquet")  # as the error advises
    assert as_table(tmp_path / "a.parquet").column("y").values.tolist() == frame["y"].cat.codes.tolist()


@pytest.fixture
def graded(tmp_path):
    grades = pd.Categorical([1, 2, 3, 1], [3, 2, 1], ordered=True)
    pd.DataFrame({"g": grades, "y": [10.0, 20, 30, 10]}).to_parquet(tmp_path / "a.parquet")
    return tmp_path / "a.parquet"


def test_labels_need_no_order(graded):
    fit = ms.fit(
        "y ~ Normal(a[g] + (g == 2), 0.01); a[g] ~ Normal(0, 100)", graded, seed=1, checks=False, method="quap"
    )
    assert fit.summary()["mean"][["a[1]", "a[2]", "a[3]"]].tolist() == pytest.approx([10, 19, 30], abs=0.01)


@pytest.mark.parametrize(
    "lines",
    [
        "mu = a * (g > 1); a ~ Normal(0, 1)",
        "mu = sum(d[1:g]); vector[3]: d ~ Normal(0, 1)",
        "mu = a[g]; a[g] ~ Normal(c(1, 2, 3), 1)",
        "mu = a[g]; a[g] ~ Normal(m, 1); vector[3]: m ~ Normal(c(1, 2, 3), 1)",
        "mu = a[g]; a = cumsum(d); d[g] ~ Normal(0, 1)",
        "mu = a[g] - sum(a[1:2]); a[g] ~ Normal(0, 1)",
    ],
)
def test_a_lost_order_is_refused_where_it_matters(graded, lines):
    with pytest.raises(ms.DataError, match="uses the order of `g`"):
        ms.Model(f"y ~ Normal(mu, 1); {lines}", graded)


@pytest.fixture
def sheet(tmp_path):
    """Saves rows from cell B2 of a workbook's second sheet."""

    def sheet(rows, *merged):
        book = openpyxl.Workbook()
        data = book.create_sheet("Data")
        for row in [[], *rows]:
            data.append([None, *row])
        for cells in merged:
            data.merge_cells(cells)
        book.save(tmp_path / "book.xlsx")
        return tmp_path / "book.xlsx"

    return sheet


def test_durations_in_a_sheet_are_days(sheet, read, notes, refused):
    rows = [["g", "t"], ["a", dt.timedelta(hours=30)], ["b", dt.time(0, 22, 30)], ["c", dt.timedelta(hours=-3)]]
    assert read(sheet(rows))["t"] == [1.25, 1 / 64, -0.125]
    assert "read as days" in notes(sheet(rows))
    refused(sheet([*rows, ["d", 90]]), "text-in-numbers", "durations", '"90" in row 4')
    refused(sheet([*rows, ["Total", dt.timedelta(hours=27, minutes=22.5)]]), "totals-row", "Row 4")


def test_durations_that_pandas_wrote_as_text_are_days(saved, read):
    frame = pd.DataFrame({"t": pd.to_timedelta([30, -3, None], "h"), "dose": ["7 days", "14 days", "7 days"]})
    assert read(saved(frame.to_csv(index=False))) == read(frame)


@pytest.mark.parametrize("error", ["#REF!", "#DIV/0!", "#NAME?", "#BEZUG!", "Err:502"])
def test_a_spreadsheets_error_is_no_label(error, sheet, saved, refused):
    refused(sheet([["g", "y"], ["a", 1], [error, 2], ["b", 3]]), "spreadsheet-error", "`g`", f'"{error}" in row 2')
    refused(saved(f"g,y\na,1\n{error},2\nb,3\n"), "spreadsheet-error", "row 2")


def test_a_merged_cell_gives_its_value_to_each_row(sheet, read):
    rows = [
        ["Survey"],
        ["g", "dose", "y"],
        ["a", 5, 1],
        [None, None, 2],
        [],
        [None, 6, 3],
        ["b", None, 4],
        [None, 7, 5],
    ]
    assert read(sheet(rows, "B2:D2", "B4:B7", "C4:C5", "C7:C8")) == {
        "g": ["a", "a", "a", "b", None],
        "dose": [5, 5, 6, 6, 7],
        "y": [1, 2, 3, 4, 5],
    }


def rewritten(path, old, new):
    with zipfile.ZipFile(path) as archive:
        parts = {
            name: archive.read(name).replace(b" />", b"/>").replace(b"<v></v>", b"<v/>") for name in archive.namelist()
        }
    assert any(old in part for part in parts.values())
    with zipfile.ZipFile(path, "w") as archive:
        for name, part in parts.items():
            archive.writestr(name, part.replace(old, new))
    return path


def test_a_formula_with_no_stored_value_is_not_a_missing_value(sheet, read, refused):
    rows = [["x", "y"], [1, 5], [2, "=B4*2"], [3, 6]]
    refused(sheet(rows), "uncomputed-formula", "`y`", "row 2", "save it")
    assert cells(as_table(sheet(rows)), "x") == [1, 2, 3]
    refused(sheet([["y"], [1], ["=B3"]]), "uncomputed-formula", "row 2")
    assert read(rewritten(sheet(rows), b"<v/>", b"<v>4</v>"))["y"] == [5, 4, 6]
    assert read(rewritten(sheet(rows), b'<c r="C4">', b'<c r="C4" t="str">'))["y"] == [5, None, 6]  # it gave ""


def test_a_zero_that_stands_in_for_a_formulas_value_is_not_data(sheet, read, refused):
    path = rewritten(sheet([["x", "y"], [1, "=B3*2"], [2, "=B4*2"]]), b"<v/>", b"<v>0</v>")  # as XlsxWriter saves
    refused(path, "uncomputed-formula", "row 1")
    assert read(rewritten(path, b'fullCalcOnLoad="1"', b""))["y"] == [0, 0]


def test_merged_cells_and_errors_in_opendocument():
    table = as_table(Path(__file__).parent / "merged.ods")
    assert (cells(table, "g"), cells(table, "y")) == (["a", "a", "b", "b"], [1, 2, 3, 4])
    assert '"#DIV/0!" in row 2' in problem(table, "ratio").message


SITES = {"year": [1990, 1991, 1992, 1993], "site": ["Dale", "Fen", "Hill, north", "Hill, south"], "y": [0.5, 2, 3, 4]}
BODY = '1990 Dale .5\n1991 "Fen" 2\n1992 "Hill, north" 3\n1993 "Hill, south" 4\n'
SPACED = {
    "plain": "year site y\n" + BODY,
    "tabs and spaces": "year site y\n" + BODY.replace("0 ", "0 \t").replace("1 ", "1\t ").replace('" ', '"\t'),
    "tabs under spaces": "year site y\n" + BODY.replace(" ", "\t").replace(",\t", ", "),
    "a tab in some rows": "  year  site\t y \n" + BODY.replace('"Fen" ', '"Fen" \t'),
    "decimal commas": "year site y\n" + BODY.replace(".5", "0,5"),
    "row names": '"year" "site" "y"\n' + "".join(f'"{at}" {line}\n' for at, line in enumerate(BODY.splitlines(), 1)),
    "comments": "# by the county\nyear site y\n" + BODY,
    "footnote": "year site y\n" + BODY + "Source: county 2024\n",
}
TITLES = ["", "Survey\n", "Tree survey\n", "The tree survey\n\n", "Survey of 1990\n", 'Trees, by 5" class, in Kent\n']


@pytest.mark.parametrize("title", TITLES)
@pytest.mark.parametrize("form", SPACED)
def test_values_between_spaces(form, title, saved, read):
    assert read(saved(title + SPACED[form], "data.dat")) == SITES


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Tree survey\nsite\ty\noak\t1\nelm\t2\n", {"site": ["oak", "elm"], "y": [1, 2]}),
        ("site name\ty\noak wood\t1\nelm wood\t2\n", {"site name": ["oak wood", "elm wood"], "y": [1, 2]}),
        ("g\th\ty\na b\t\t1\nc\td\t2\n", {"g": ["a b", "c"], "h": [None, "d"], "y": [1, 2]}),
        ("My survey\nx, y\n1, 2\n3, 4\n", {"x": [1, 3], "y": [2, 4]}),
        ("# Made by NumPy\n# x y\n1.0e+00 2\n3 4\n", {"x": [1, 3], "y": [2, 4]}),
        ("Annual counts\nland 2019 2020\nx 1 2\n", {"land": ["x"], "2019": [1], "2020": [2]}),
        ("land,2019,2020\nx,1200,1300\n", {"land": ["x"], "2019": [1200], "2020": [1300]}),
        ('"g" "y"\n"1" "a, b" 5\n"2" "c, d" 6\n', {"g": ["a, b", "c, d"], "y": [5, 6]}),
        ("Survey of 1990\nx y\na 1 2\nb 3 4\n", {"x": [1, 3], "y": [2, 4]}),
        ("plot\nplot 1\nplot 2\n", {"plot": ["plot 1", "plot 2"]}),
        ("x y\n1,5 2,5\n3,5 4,5\n", {"x": [1.5, 3.5], "y": [2.5, 4.5]}),
        ('"g" "h"\n"a" "b"\n', {"g": ["a"], "h": ["b"]}),
        ("Counts by year here\nland 2019 2020\nx 1 2\n", {"land": ["x"], "2019": [1], "2020": [2]}),
        ("Girls, by month, in Vienna\nshare\n .47\n .48\n", {"share": [0.47, 0.48]}),
    ],
)
def test_spaces_split_only_what_no_other_delimiter_does(text, expected, saved, read):
    assert read(saved(text)) == expected


@pytest.mark.parametrize(
    ("text", "code", "words"),
    [
        ("x y z\n1 2 3\n4 5\n6 7 8\n9 1 2\n", "ragged-data", "Row 2"),
        ("x y z\n4 5\n1 2 3\n6 7 8\n9 1 2\n", "ragged-data", "Row 1"),
        ("g y\nNew York 1\nOhio 2\nUtah 3\nIowa 4\n", "ragged-data", "Row 1"),
        ("g y z\nOhio NA\nUtah 3 1\nIowa 4 1\n", "ragged-data", "Row 1"),
        ("1 2\n3 4\n", "no-header", '"1"'),
        ("x y\ncm kg\n1 2\n3 4\n", "text-in-numbers", "units"),
    ],
)
def test_faulty_text_between_spaces_is_refused_for_its_fault(text, code, words, saved, refused):
    refused(saved(text), code, words)


def test_a_point_that_may_group_thousands_is_not_guessed(saved, read, refused):
    refused(saved("pay;x\n1.234;1\n980;2\n"), "ambiguous-number", "1234 or 1.234")
    assert read(saved("pay;x\n1.234;1.5\n980;2\n"))["pay"] == [1.234, 980]


def test_a_sheets_numbers_are_clear_where_its_text_is_not(sheet, read, refused):
    assert read(sheet([["y", "x"], [1.234, "0,5"], [-12.125, "2"]])) == {"y": [1.234, -12.125], "x": [0.5, 2]}
    refused(sheet([["y", "x"], ["1.500", "0,5"], ["12", "2"]]), "ambiguous-number", "1500")
    refused(sheet([["y"], ["1.500"], [12]]), "ambiguous-number", "1500")


@pytest.mark.parametrize(
    ("rows", "row"),
    [("Total,15 a,1 a,2 b,3 b,4 c,5", 1), ("a,1 a,2 Subtotal,3 b,4 b,5 Subtotal,9 c,1 c,1 c,1 c,1", 3)],
)
def test_totals_above_or_among_the_rows_are_not_data(rows, row, saved, refused):
    refused(saved("g,y\n" + rows.replace(" ", "\n")), "totals-row", f"Row {row} ")


def test_a_group_called_total_is_data(saved, read):
    text = "surgery,days\npartial,1\npartial,2\ntotal,3\npartial,2\ntotal,7\n" + "partial,1\n" * 5
    assert read(saved(text))["days"][:5] == [1, 2, 3, 2, 7]


def test_padding_with_nuls_makes_no_new_label():
    assert as_table({"g": ["oak\0", "oak"]}).column("g").levels == ("oak",)


def test_later_changes_to_the_users_data_do_not_reach_a_table():
    frame, series, rows = pd.DataFrame({"y": [1.0, 2]}), pd.Series([1.0, 2]), [[1, 2], [3, 4]]
    tables = as_table(frame), as_table({"y": series}), as_table({"y": rows})
    frame.loc[0, "y"] = series.iloc[0] = rows[0][0] = 9
    assert [table.column("y").values.flat[0] for table in tables] == [1, 1, 1]
