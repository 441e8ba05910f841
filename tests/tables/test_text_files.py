"""A text file as people save it gives the clean file's result, or a message."""

import pytest

from modelspec.tables import as_table

HEADER = "site,height,count\n"
ROWS = "oak wood,172.5,3\nelm,165.25,12\nash,-1.5,0\nelm,180,7\n"
CLEAN = {"site": ["oak wood", "elm", "ash", "elm"], "height": [172.5, 165.25, -1.5, 180], "count": [3, 12, 0, 7]}


def each_line(text, change):
    return "".join(change(at, line) + "\n" for at, line in enumerate(text.splitlines()))


def each_cell(text, form):
    return each_line(text, lambda _, line: ",".join(map(form.format, line.split(","))))


FORMS = {
    "clean": lambda text: text,
    "semicolons": lambda text: text.replace(",", ";"),
    "tabs": lambda text: text.replace(",", "\t"),
    "bars": lambda text: text.replace(",", "|"),
    "spaces": lambda text: text.replace(",", "  ").replace("oak wood", '"oak wood"'),
    "decimal commas": lambda text: text.replace(",", ";").replace(".", ","),
    "decimal commas and tabs": lambda text: text.replace(",", "\t").replace(".", ","),
    "quoted decimal commas": lambda text: each_cell(text, '"{}"').replace(".", ","),
    "byte-order mark": lambda text: text.encode("utf-8-sig"),
    "utf-16": lambda text: text.replace(",", "\t").encode("utf-16"),
    "utf-16 with no mark": lambda text: text.encode("utf-16-le"),
    "crlf": lambda text: text.replace("\n", "\r\n"),
    "cr": lambda text: text.replace("\n", "\r"),
    "crcrlf": lambda text: text.replace("\n", "\r\r\n"),
    "no last line end": lambda text: text.rstrip(),
    "empty lines": lambda text: "\n" + text.replace("\nash", "\n\nash") + "\n\n",
    "empty rows": lambda text: text.replace("\nash", "\n,,\nash") + ",,\n,,\n",
    "empty columns": lambda text: each_line(text, lambda _, line: f",{line},,"),
    "title": lambda text: "Tree survey\n" + text,
    "title with commas": lambda text: "Tree survey, Kent, spring\n" + text,
    "padded titles": lambda text: "Tree survey 2024,,\nExported:,2024-05-01,\n,,\n" + text,
    "comments": lambda text: "# trees, by site, in spring\n" + text,
    "footnote": lambda text: text + "\nSource: the county's survey\n",
    "header again": lambda text: text.replace("\nash", f"\n{HEADER}ash"),
    "sep line": lambda text: "sep=;\n" + text.replace(",", ";"),
    "padding": lambda text: each_cell(text, " {}  "),
    "non-breaking padding": lambda text: each_cell(text, "{}\xa0"),
    "padded quotes": lambda text: each_cell(text, ' "{}" '),
    "write.csv": lambda text: each_line(text, lambda at, line: f'"{at or ""}",{line}'),
    "write.table": lambda text: each_line(text, lambda at, line: f'"{at}",{line}' if at else line).replace(",", "\t"),
}


@pytest.mark.parametrize("copies", [1, 80], ids=["short", "long"])
@pytest.mark.parametrize("form", FORMS)
def test_saved_form_reads_as_the_clean_file(form, copies, saved, read):
    path = saved(FORMS[form](HEADER + ROWS * copies))
    assert read(path) == {name: cells * copies for name, cells in CLEAN.items()}


@pytest.mark.parametrize(
    ("encoding", "labels"),
    [
        ("cp1252", ["Zürich", "Genève", "São Paulo"]),
        ("gb18030", ["北京", "上海", "对照组"]),
        ("utf-8", ["Łódź", "北京", "Zürich"]),
        ("utf-8", ["Москва", "μ", "é"]),
        ("utf-16", ["Łódź", "北京", "Zürich"]),
    ],
)
def test_encodings(encoding, labels, saved, read):
    text = "city,y\n" + "".join(f"{label},{at}\n" for at, label in enumerate(labels))
    assert read(saved(text.encode(encoding))) == {"city": labels, "y": [0, 1, 2]}


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("y\n1,5\n2,25\n", {"y": [1.5, 2.25]}),
        ("body height\n1,5\n2,25\n", {"body height": [1.5, 2.25]}),
        ("Tree survey\ny\n1,5\n2,25\n", {"y": [1.5, 2.25]}),
        ('y,g\n"1,234.5",a\n"2,000",b\n', {"y": [1234.5, 2000], "g": ["a", "b"]}),
        ("y;x\n1.234,5;1\n2.000;2\n", {"y": [1234.5, 2000], "x": [1, 2]}),
        ("y;x\n1,234;0,5\n2,000;2\n", {"y": [1.234, 2], "x": [0.5, 2]}),
        ("y,x\n1 234,+.5\n2e3,1E-2\n", {"y": [1234, 2000], "x": [0.5, 0.01]}),
        ("y,g\nNA,a\n2,NA\n,b\n", {"y": [None, 2, None], "g": ["a", None, "b"]}),
        ("y,ok\n1,TRUE\n2,false\n3,\n", {"y": [1, 2, 3], "ok": [1, 0, None]}),
        ("g,y\nAA,1\nAa,2\naa,3\n", {"g": ["AA", "Aa", "aa"], "y": [1, 2, 3]}),
        ('g,y\n"a\nb",1\n"c ""d""",2\n', {"g": ["a\nb", 'c "d"'], "y": [1, 2]}),
        ("land,2019,2020\nx,1,2\ny,3,4\n", {"land": ["x", "y"], "2019": [1, 3], "2020": [2, 4]}),
        ("d,y\n1970-01-03,1\n1970-01-01 12:00,2\n", {"d": [2, 0.5], "y": [1, 2]}),
        ("d,y\n13/01/1970,1\n01/02/1970,2\n", {"d": [12, 31], "y": [1, 2]}),
        ("d,y\n3 Jan 1970,1\n1-Feb-1970,2\n", {"d": [2, 31], "y": [1, 2]}),
        ("g,y\n\na,\nb,1\n", {"g": ["a", "b"], "y": [None, 1]}),
        ("y\n172.5\n−1.5\n", {"y": [172.5, -1.5]}),
        ("W,L\n6,3\n", {"W": [6], "L": [3]}),
    ],
)
def test_values(text, expected, saved, read):
    assert read(saved(text)) == expected


@pytest.mark.parametrize(
    ("text", "code", "words"),
    [
        ('y,x\n12,1\n"1,234",2\n', "ambiguous-number", ["`y`", "row 2", "1234 or 1.234"]),
        ("y\n12\n1,234\n", "ambiguous-number", ["`y`", "row 2"]),
        ("y;x\n1.234;0,5\n12;1,5\n", "ambiguous-number", ["`y`", "row 1"]),
        ("y;x\n1.5;1\n2,5;2\n", "ambiguous-number", ["`y`", "row 1", "row 2"]),
        ("y,x\ncm,kg\n1,2\n3,4\n", "text-in-numbers", ["`y`", '"cm" in row 1', "units"]),
        ("body height,x\ncm,kg\n1,2\n3,4\n", "text-in-numbers", ["`body height`", "units"]),
        ("g,y\n,(kg)\na,2\nb,4\n", "text-in-numbers", ["`y`", "row 1", "units"]),
        ("y,x\n1,1\n2,<5\n3,4\n", "text-in-numbers", ["`x`", '"<5" in row 2']),
        ("y,x\n" + "1,1\n" * 300 + "2,l0\n", "text-in-numbers", ["`x`", "row 301"]),
        ("y,x,y\n1,2,3\n", "repeated-column", ["`y`", "columns 1 and 3"]),
        (HEADER + ROWS + "Total,516.25,22\n", "totals-row", ["Row 5", "`site`"]),
        (HEADER + ROWS + ",516.25,22\n", "totals-row", ["Row 5", "`height`"]),
        (HEADER + ROWS + "Mean,129.06,5.5\n", "totals-row", ["Row 5"]),
        (HEADER + ROWS * 80 + "Total,41300,1760\n", "totals-row", ["Row 321"]),
        ("g,y\nOak,1\nelm,2\noak,3\n", "label-case", ["`g`", '"Oak" in row 1', '"oak" in row 3']),
        ("d,y\n01/02/2024,1\n03/04/2024,2\n", "ambiguous-date", ["`d`", "row 1", "month first"]),
        ("d,y\n2024-01-01,1\n2024-02-30,2\n", "ambiguous-date", ["`d`", "row 2", "not a possible date"]),
        ("y,x\n1,2\n3,-Inf\n", "infinite-value", ["`x`", "row 2"]),
        ("y,x\n1,2\n3\n4,5\n", "ragged-data", ["Row 2"]),
        ("y,x\n1,2\n3,4,5\n6,7\n", "ragged-data", ["Row 2"]),
        ("y,x\n1,5,2\n3,4,5\n", "ragged-data", ["Row 1"]),
        ("y,x\n" + "1,2\n" * 300 + "3\n", "ragged-data", ["Row 301"]),
        ('g,y\na,1\n"b,2\nc,3\n', "unclosed-quote", ["Line 3"]),
        ("g,y\n" + "a,1\n" * 300 + 'b,"2\nc,3\n', "unclosed-quote", ["Line 302"]),
        ("1,2\n3,4\n", "no-header", ['"1"']),
        ("y,x\n", "empty-data", []),
        ("\n\n", "empty-data", []),
        ("", "empty-data", []),
        ("," * 30_000 + "\n", "too-large", ["20,000"]),
        (bytes(range(256)) * 4, "unreadable-file", []),
    ],
    ids=lambda value: ascii(value)[:30],
)
def test_ambiguous_file_is_refused(text, code, words, saved, refused):
    refused(saved(text), code, *words)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("y,x\n5%,1\n7%,2\n", "`y` is read as labels"),
        ("y,x\n1.5 kg,1\n2 pounds,2\n", "`y` is read as labels"),
        ("y,x\n$5,1\nUSD 7,2\n", "`y` is read as labels"),
        ("y,x\n5%,1\n7%,2\nunknown,3\n", "`y` is read as labels"),
        ("y,x\nlow,1\nhigh,2\n3,3\n", "`y` is read as labels"),
        ("y,x\n007,1\n012,2\n", "leading zeros"),
        ("y,x\n007,1\n7,2\n", "read as labels"),
        ("y,x\n1,1\nn/a,2\n", '"n/a" in row 2, read as missing'),
        ("g,x\nEU,1\nNA,2\n", '"NA" in row 2, read as missing'),
        ("y,x\n1.23457E+18,1\n1.23457E+18,2\n", "may have merged"),
        ("g,y\nm,1\nf,2\nTotal,5\nm,2\nf,2\nm,4\nm,1\nf,1\n", '"Total" in row 3'),
        ("Survey\ny,x\n1,2\n", '"Survey"'),
        ("y\n1\n\n3\n", "1 empty row"),
        (",y\na,1\nb,2\n", "column 1, which has no name"),
    ],
)
def test_surprising_reading_is_told(text, words, saved, notes):
    assert words in notes(saved(text))


def test_guessed_encoding_is_told(saved, notes):
    assert '"Zürich"' in notes(saved("city,y\nZürich,1\n".encode("cp1252")))
    assert notes(saved("city,y\nZürich,1\n")) == ""


def test_clean_file_has_no_notes(saved, notes):
    assert notes(saved(HEADER + ROWS)) == ""
    assert notes(saved("id,y\nS1,1\nplot 2,2\n")) == ""


def test_long_ids_stay_apart(saved, read, notes):
    path = saved("id,y\n9007199254740993,1\n9007199254740992,2\n")
    assert read(path)["id"] == ["9007199254740993", "9007199254740992"]
    assert "read as labels" in notes(path)


def test_junk_in_an_unused_column_is_harmless(saved):
    table = as_table(saved("y,z,z,x\n1,1,1,1\n2,2,2,oops\n"))
    assert table.column("y").values.tolist() == [1, 2]
    assert (table.length, table.from_file) == (2, True)


def test_wrong_paths(saved, refused, tmp_path):
    saved("y\n1\n", "heights.csv")
    refused(tmp_path / "height.csv", "missing-file", "heights.csv?")
    refused(tmp_path, "missing-file", "folder")
    refused(tmp_path / "heights.csv", "sheet", sheet="one")
