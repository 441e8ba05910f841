"""CSV and its relatives. Python's csv module reads the first lines and any irregular file, and Arrow reads the rest."""

import csv
import re
from collections import Counter
from collections.abc import Iterator
from itertools import islice, takewhile

import pyarrow as pa
import pyarrow.csv

from modelspec.tables.grid import Grid, Row, check_size
from modelspec.tables.numerals import is_number
from modelspec.tables.problems import refusal
from modelspec.tables.spaced import is_spaced, with_plain_spaces
from modelspec.tables.table import Contents
from modelspec.tables.text import is_missing
from modelspec.tables.tidy import HEAD_ROWS, tidy

DELIMITERS = "\t;|,，"  # in the order that settles a tie: commas also stand in numbers and sentences

_DECLARED = re.compile(r'"?sep=(.)"?[,;\t]*\n', re.IGNORECASE)
_LINE = re.compile(r"[^\n]*\n")


def read_delimited(text: str) -> Contents:
    text = re.sub(r"\r+\n|\r", "\n", text) if "\r\r\n" in text else text.replace("\r\n", "\n").replace("\r", "\n")
    text = text.rstrip("\x1a") if text.endswith("\n") else text.rstrip("\x1a") + "\n"
    if declared := _DECLARED.match(text):
        text = text[declared.end() :]
    head = list(islice(_lines(text), HEAD_ROWS))
    delimiter = declared[1] if declared and declared[1] != '"' else _delimiter(head)
    if delimiter == " ":
        text = with_plain_spaces(text, head)
    grid = _regular_grid(text, head, delimiter) or Grid.from_rows(_records(text, delimiter))
    # In `x,y` over `1,2,5` the extra cell is a decimal comma, unless R's quotes show a row name.
    row_names = delimiter != "," or all(line.startswith('"') for line in head if line.strip())
    return tidy(grid, delimiter=delimiter, row_names=row_names)


def _lines(text: str) -> Iterator[str]:
    return (match[0] for match in _LINE.finditer(text))


def _records(text: str, delimiter: str) -> Iterator[Row]:
    if delimiter != " " and '" ' in text:
        mark = re.escape(delimiter)
        text = re.sub(rf'(?<!")" +(?=[{mark}\n])', '"', text)
    reader = csv.reader(_lines(text), delimiter=delimiter, skipinitialspace=True, strict=True)
    line = 1
    try:
        for record in reader:
            yield record
            line = reader.line_num + 1
    except csv.Error as error:
        raise refusal(
            "unclosed-quote",
            f"Line {line} of the file has a value whose quote is not closed at its end, "
            f"or which is longer than {csv.field_size_limit():,} characters.",
            'Put the whole value in quotes, and write a quote within it twice: "the ""big"" one".',
        ) from error


def _regular_grid(text: str, head: list[str], delimiter: str) -> Grid | None:
    """The grid of a long file with one record on each line, all of one width after the head."""
    padded_quotes = '"' in text and re.search(rf'[{re.escape(delimiter)}\n] +"', text)
    if len(head) < HEAD_ROWS or delimiter == " " or not delimiter.isascii() or padded_quotes:
        return None
    top = _split(head, delimiter)
    width = max(map(len, top[-10:]))
    lines = text.count("\n")
    check_size(lines, width)
    if len(top) != len(head) or not width or any(line.count('"') % 2 for line in head):
        return None
    rest = pa.py_buffer(text.encode())[len("".join(head).encode()) :]
    names = list(map(str, range(width)))
    try:
        table = pyarrow.csv.read_csv(
            rest,
            pyarrow.csv.ReadOptions(column_names=names, use_threads=False),
            pyarrow.csv.ParseOptions(delimiter=delimiter, ignore_empty_lines=False, newlines_in_values=True),
            pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string())),
        )
    except pa.ArrowInvalid:
        return None
    if len(head) + len(table) != lines or "\n" in table.columns[-1][-1].as_py():
        return None
    return Grid.stacked([Grid.from_rows(_records("".join(head), delimiter)), Grid(table.columns)])


def _split(lines: list[str], delimiter: str) -> list[list[str]]:
    """A lenient first look."""
    try:
        return list(csv.reader((line.strip(" \n") for line in lines), delimiter=delimiter, skipinitialspace=True))
    except csv.Error:
        return [[line] for line in lines]


def _delimiter(head: list[str]) -> str:
    """The one that splits most rows to one width. A file of one column gets one that leaves it whole."""
    lines = [line for line in head if line.strip() and not line.startswith("# ")]
    if _is_one_column_of_numbers(lines):
        return ";"
    scores = {delimiter: _score(_split(lines, delimiter)) for delimiter in DELIMITERS}
    best = max(scores, key=scores.__getitem__)
    if is_spaced(lines, best if scores[best] else None, _split(lines, best)):
        return " "
    if scores[best]:
        return best
    return "," if any("," in line for line in lines[:1]) else ";"


def _is_one_column_of_numbers(lines: list[str]) -> bool:
    """As `height` over `172,5`."""
    cells = [line.strip() for line in lines]
    top = list(takewhile(lambda cell: not is_number(cell), cells))
    values = cells[len(top) :]
    marks = DELIMITERS + " " * any(" " in value for value in values)
    named = bool(top and values) and not any(mark in cell for cell in top[-1:] for mark in marks)
    return named and all(is_number(value) or is_missing(value) for value in values)


def _score(rows: list[list[str]]) -> int:
    """How many rows have the usual width; none, if most rows under the first that splits stay whole."""
    widths = Counter(len(row) for row in rows if len(row) > 1)
    first = next((at for at, row in enumerate(rows) if len(row) > 1), 0)
    return max(widths.values()) if widths and 2 * widths.total() >= len(rows) - first else 0
