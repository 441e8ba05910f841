"""The table within a grid: its header and its data, without titles, empty rows and footnotes."""

import re
from collections.abc import Sequence

import numpy as np

from modelspec.messages import counted, listing
from modelspec.tables.cells import Cells
from modelspec.tables.grid import Grid, Mask, Row, cells_equal_to
from modelspec.tables.header import find_header
from modelspec.tables.numerals import is_number, proven_mark
from modelspec.tables.problems import quoted, refusal
from modelspec.tables.table import Contents
from modelspec.tables.totals import check_totals

HEAD_ROWS = 200
FOOT_ROWS = 20

FOOTNOTE = re.compile(
    r"(?:[#*†©]+ |(?:data )?(?:sources?|notes?|quelle|注|备注|(?:数据|资料)?来源) ?[:：]).*", re.I | re.S
)


def tidy(grid: Grid, *, delimiter: str | None = None, row_names: bool = False) -> Contents:
    """`delimiter` is None for a sheet. With `row_names`, a header may be one short, as `write.table` leaves it."""
    empty = grid.rows_equal_to([""] * len(grid.columns))
    if empty.all():
        raise refusal("empty-data", "The file is empty.", "Give it a row of column names, and the data under them.")
    first = int(np.argmin(empty))
    head = grid.rows(first, first + HEAD_ROWS)
    header = first + find_header(head)
    names = head[header - first]
    kept, notes = _data_rows(grid, header, names, empty)
    if not kept.any():
        raise refusal("empty-data", "The file has column names but no rows of data.", "Check that it was saved whole.")
    body = grid.keep(kept)
    if row_names and _is_one_short(grid, header, body):
        names = ["", *names[:-1]]
    if delimiter is not None:
        _check_widths(body, names, delimiter, sum(column[header].is_valid for column in grid.columns))
    body = Grid([column.fill_null("") if column.null_count else column for column in body.columns])
    decimal = _decimal_mark(body)
    notes += [*_unnamed_notes(body, names), *check_totals(body, names, decimal)]
    cells = (Cells(column, decimal=decimal, point_may_group=delimiter in (";", None)) for column in body.columns)
    entries = [(name, column) for name, column in zip(names, cells, strict=True) if name]
    return Contents(entries, (*_skipped(head[: header - first], "above the column names"), *notes))


def _data_rows(grid: Grid, header: int, names: Row, empty: Mask) -> tuple[Mask, list[str]]:
    kept = ~empty
    kept[: header + 1] = False
    repeated = grid.rows_equal_to(names) & kept & (sum(map(bool, names)) > 1)
    kept &= ~repeated
    footnotes = _footnotes(grid, kept, names)
    kept[list(footnotes)] = False
    notes = _skipped(list(footnotes.values()), "under the table")
    if repeated.any():
        notes.append(f"Skipped {counted(int(repeated.sum()), 'row')} with the column names again.")
    rows = np.flatnonzero(kept)
    if len(rows) and (gaps := np.flatnonzero(empty[header : rows[-1]])).size:
        after = int(np.searchsorted(rows, header + gaps[0]))
        notes.append(
            f"Skipped {counted(len(gaps), 'empty row')}, starting before row {after + 1}. "
            "To keep one as missing values, write NA in it."
        )
    return kept, notes


def _skipped(rows: Sequence[Row], where: str) -> list[str]:
    texts = [" ".join(filter(None, row)) for row in rows if any(row)]
    return [f"Skipped {counted(len(texts), 'row')} {where}: {listing(list(map(quoted, texts)), 2)}."] if texts else []


def _footnotes(grid: Grid, kept: Mask, names: Row) -> dict[int, Row]:
    """The last rows, from one that starts as footnotes do or follows a gap, if each is a lone sentence."""
    lone: dict[int, Row] = {}
    found: dict[int, Row] = {}
    one_column = sum(map(bool, names)) == 1
    for at in np.flatnonzero(kept)[:0:-1][:FOOT_ROWS].tolist():
        row = grid.rows(at, at + 1)[0]
        text = next(filter(None, row), "")
        marked = FOOTNOTE.fullmatch(text) and not any(map(is_number, row))
        if not marked and (one_column or sum(map(bool, row)) > 1 or " " not in text or is_number(text)):
            break
        lone = {at: row} | lone
        if marked or not kept[at - 1] or not grid.columns[1][at].is_valid:
            found = lone
    return found


def _is_one_short(grid: Grid, header: int, body: Grid) -> bool:
    if len(grid.columns) < 2 or grid.columns[-1][header].is_valid or not grid.columns[-2][header].is_valid:
        return False
    return not cells_equal_to(body.columns[-1], "").any() and len(body.columns[0].unique()) == len(body)


def _check_widths(body: Grid, names: Row, delimiter: str, written: int) -> None:
    """A row with too few or too many cells may have its values under the wrong names."""
    width = max(at for at, name in enumerate(names, 1) if name)
    wrong = body.columns[width - 1].is_null().to_numpy()
    for column in body.columns[max(width, written) :]:
        wrong = wrong | ~cells_equal_to(column, "")
    if wrong.any():
        at = int(np.argmax(wrong))
        cells = [column[at].as_py() for column in body.columns if column[at].is_valid]
        raise refusal(
            "ragged-data",
            f"Row {at + 1} has {counted(len(cells), 'value')}, but the header has {counted(width, 'name')}: "
            f"{quoted(delimiter.join(cells))}.",
            "Give the row a cell for each column, with NA where a value is missing."
            if len(cells) < width
            else f"Put quotes round any value that has {delimiter!r} in it, or name the extra column.",
        )


def _decimal_mark(body: Grid) -> str | None:
    """The mark that the first rows prove, if they agree. Lists such as `1,2` in a column of text prove nothing."""
    columns = (set(cells) for cells in zip(*body.rows(0, HEAD_ROWS), strict=True))
    numeric = (cells for cells in columns if 2 * sum(map(is_number, cells)) > len(cells))
    marks = {proven_mark(cell) for cells in numeric for cell in cells} - {None}
    return marks.pop() if len(marks) == 1 else None


def _unnamed_notes(body: Grid, names: Row) -> list[str]:
    unnamed = [at + 1 for at, name in enumerate(names) if not name and not cells_equal_to(body.columns[at], "").all()]
    if len(unnamed) > 1:
        return [f"Skipped columns {listing(unnamed)}, which have no names."]
    return [f"Skipped column {at}, which has no name." for at in unnamed]
