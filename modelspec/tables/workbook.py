"""Excel and OpenDocument workbooks."""

import datetime as dt
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import chain, islice, repeat
from pathlib import Path

from python_calamine import (
    CalamineSheet,
    CalamineWorkbook,
    CellError,
    MergedCellsNotSupported,
    SheetTypeEnum,
    SheetVisibleEnum,
)

from modelspec.messages import listing
from modelspec.syntax.text import number_text
from modelspec.tables.dates import duration_text
from modelspec.tables.grid import Grid, Row, check_size
from modelspec.tables.numerals import is_number, proven_mark
from modelspec.tables.problems import quoted, refusal
from modelspec.tables.sheet_xml import Markup, Place, read_markup
from modelspec.tables.table import Contents
from modelspec.tables.tidy import HEAD_ROWS, tidy


def read_workbook(path: Path, sheet: str | int | None) -> Contents:
    with path.open("rb") as file, CalamineWorkbook.from_filelike(file) as book:
        if sheet is not None:
            return _contents(path, _sheet(book, _sheet_name(book.sheet_names, sheet)))
        filled = _filled_sheets(book)
        if len(filled) < 2:
            return _contents(path, filled[0] if filled else _sheet(book, book.sheet_names[0]))
        chosen = _sheet_of_numbers(filled)
        contents = _contents(path, chosen)
        note = f"Read sheet {quoted(chosen.name)}, the only one with numbers."
        return replace(contents, notes=(note, *contents.notes))


def _sheet(book: CalamineWorkbook, name: str) -> CalamineSheet:
    try:
        return book.get_sheet_by_name(name, load_merged_cells=True)
    except MergedCellsNotSupported:
        return book.get_sheet_by_name(name, load_merged_cells=False)


def _contents(path: Path, sheet: CalamineSheet) -> Contents:
    markup = read_markup(path, sheet.name)
    with suppress(MergedCellsNotSupported):  # in OpenDocument, whose markup has them
        markup.merges += sheet.merged_cell_ranges
    corners = [sheet.end or (0, 0), *markup.texts]
    height, width = max(row for row, _ in corners) + 1, max(column for _, column in corners) + 1
    check_size(height, width)
    rows = _with_texts(_rows(sheet), markup.texts, height, width)
    return tidy(Grid.from_rows(_filled_down(rows, markup)))


def _with_texts(rows: Iterator[Row], texts: dict[Place, str], height: int, width: int) -> Iterator[list[str]]:
    """`height` rows of `width` cells, with `texts` in their places."""
    by_row: defaultdict[int, dict[int, str]] = defaultdict(dict)
    for (at, column), text in texts.items():
        by_row[at][column] = text
    for at, row in zip(range(height), chain(rows, repeat([])), strict=False):
        cells = [*row, *[""] * (width - len(row))]
        for column, text in by_row.get(at, {}).items():
            cells[column] = text
        yield cells


def _filled_down(rows: Iterator[list[str]], markup: Markup) -> Iterator[Row]:
    """Each row that a merged cell spans gets its value. Nothing is filled across, or a title would pass for names."""
    starts: defaultdict[int, list[Place]] = defaultdict(list)
    for (top, column), (bottom, _) in markup.merges:
        starts[top].append((bottom, column))
    spanning: list[tuple[int, int, str]] = []
    for at, row in enumerate(rows):
        spanning = [(bottom, column, text) for bottom, column, text in spanning if at <= bottom]
        if any(row):
            for _, column, text in spanning:
                row[column] = text
        spanning += [(bottom, column, row[column]) for bottom, column in starts.get(at, ()) if column < len(row)]
        yield row


def _filled_sheets(book: CalamineWorkbook) -> list[CalamineSheet]:
    shown = (
        _sheet(book, about.name)
        for about in book.sheets_metadata
        if about.typ == SheetTypeEnum.WorkSheet and about.visible == SheetVisibleEnum.Visible
    )
    return [sheet for sheet in shown if sheet.start is not None]


def _sheet_of_numbers(filled: list[CalamineSheet]) -> CalamineSheet:
    """The others are taken for notes."""
    tables = [sheet for sheet in filled if any(map(is_number, chain.from_iterable(islice(_rows(sheet), HEAD_ROWS))))]
    if len(tables) != 1:
        example = quoted((tables or filled)[0].name)
        raise refusal(
            "sheet",
            f"The workbook has several sheets with data: {listing([quoted(sheet.name) for sheet in filled], 12)}.",
            f"Choose one, with sheet={example} or --sheet {example}.",
        )
    return tables[0]


def _sheet_name(names: list[str], sheet: str | int) -> str:
    """A name, in any case; failing that, a position from 1."""
    choices = {str(position): name for position, name in enumerate(names, 1)}
    choices |= {name.strip().casefold(): name for name in names}
    if (name := choices.get(str(sheet).strip().casefold())) is None:
        raise refusal(
            "sheet",
            f"The workbook has no sheet {quoted(sheet)}.",
            f"Choose {listing(list(map(quoted, names)), 12, 'or')}, or give a position counted from 1.",
        )
    return name


def _rows(sheet: CalamineSheet) -> Iterator[Row]:
    """From cell A1. calamine starts at the first row, but at the first column that has anything."""
    if sheet.start is not None:
        margin = [""] * sheet.start[1]
        for row in sheet.iter_rows(preserve_errors=True):
            yield [*margin, *map(_as_text, row)]


def _as_text(cell: object) -> str:
    """Text that reads back as the same value, so that sheets are tidied just as text files are."""
    if isinstance(cell, float):
        text = number_text(cell)
        could_be_thousands = text[-4:-3] == "." and is_number(text) and proven_mark(text) is None
        return f"{text}0" if could_be_thousands else text
    if isinstance(cell, CellError):
        return cell.value
    if isinstance(cell, dt.time):  # a sheet keeps 25:30 minutes and half past eight alike, as a part of a day
        cell = dt.datetime.combine(dt.date.min, cell) - dt.datetime.min
    if isinstance(cell, dt.timedelta):
        return duration_text(cell)
    return cell.isoformat() if isinstance(cell, dt.date) else str(cell)
