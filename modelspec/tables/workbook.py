"""Excel and OpenDocument workbooks."""

import datetime as dt
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain, islice
from pathlib import Path

from python_calamine import CalamineSheet, CalamineWorkbook, CellError, SheetTypeEnum, SheetVisibleEnum

from modelspec.messages import listing
from modelspec.syntax.text import number_text
from modelspec.tables.grid import Grid, Row, check_size
from modelspec.tables.numerals import is_number
from modelspec.tables.problems import quoted, refusal
from modelspec.tables.table import Contents
from modelspec.tables.tidy import HEAD_ROWS, tidy


def read_workbook(path: Path, sheet: str | int | None) -> Contents:
    with path.open("rb") as file, CalamineWorkbook.from_filelike(file) as book:
        if sheet is not None:
            return _contents(_sheet(book, _sheet_name(book.sheet_names, sheet)))
        filled = _filled_sheets(book)
        if len(filled) < 2:
            return _contents(filled[0] if filled else _sheet(book, book.sheet_names[0]))
        chosen = _sheet_of_numbers(filled)
        contents = _contents(chosen)
        note = f"Read sheet {quoted(chosen.name)}, the only one with numbers."
        return replace(contents, notes=(note, *contents.notes))


def _sheet(book: CalamineWorkbook, name: str) -> CalamineSheet:
    return book.get_sheet_by_name(name, load_merged_cells=False)


def _contents(sheet: CalamineSheet) -> Contents:
    check_size(sheet.height, sheet.width)
    return tidy(Grid.from_rows(_rows(sheet)))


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
    if sheet.start is not None:
        for row in sheet.iter_rows(preserve_errors=True):
            yield list(map(_as_text, row))


def _as_text(cell: object) -> str:
    """Text that reads back as the same value, so that sheets are tidied just as text files are."""
    if isinstance(cell, float):
        return number_text(cell)
    if isinstance(cell, CellError):
        return cell.value
    return cell.isoformat() if isinstance(cell, dt.date | dt.time) else str(cell)
