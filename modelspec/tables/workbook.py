"""Excel and OpenDocument workbooks."""

import datetime as dt
from collections.abc import Iterator
from pathlib import Path

from python_calamine import CalamineSheet, CalamineWorkbook, CellError, SheetTypeEnum, SheetVisibleEnum

from modelspec.messages import listing
from modelspec.tables.grid import Grid, Row, check_size
from modelspec.tables.problems import quoted, refusal
from modelspec.tables.table import Contents
from modelspec.tables.tidy import tidy


def read_workbook(path: Path, sheet: str | int | None) -> Contents:
    with path.open("rb") as file, CalamineWorkbook.from_filelike(file) as book:
        chosen = _only_sheet(book) if sheet is None else book.get_sheet_by_name(_sheet_name(book.sheet_names, sheet))
        check_size(chosen.height, chosen.width)
        return tidy(Grid.from_rows(_rows(chosen)))


def _only_sheet(book: CalamineWorkbook) -> CalamineSheet:
    shown = (
        book.get_sheet_by_name(about.name)
        for about in book.sheets_metadata
        if about.typ == SheetTypeEnum.WorkSheet and about.visible == SheetVisibleEnum.Visible
    )
    filled = [sheet for sheet in shown if sheet.start is not None]
    if len(filled) > 1:
        raise refusal(
            "sheet",
            f"The workbook has several sheets with data: {listing([quoted(sheet.name) for sheet in filled], 12)}.",
            f"choose one, with sheet={quoted(filled[0].name)} or --sheet {quoted(filled[0].name)}",
        )
    return filled[0] if filled else book.get_sheet_by_index(0)


def _sheet_name(names: list[str], sheet: str | int) -> str:
    """A name, in any case; failing that, a position from 1."""
    choices = {str(position): name for position, name in enumerate(names, 1)}
    choices |= {name.strip().casefold(): name for name in names}
    if (name := choices.get(str(sheet).strip().casefold())) is None:
        raise refusal(
            "sheet",
            f"The workbook has no sheet {quoted(sheet)}.",
            f"choose {listing(list(map(quoted, names)), 12, 'or')}, or give a position counted from 1",
        )
    return name


def _rows(sheet: CalamineSheet) -> Iterator[Row]:
    if sheet.start is not None:
        for row in sheet.iter_rows(preserve_errors=True):
            yield list(map(_as_text, row))


def _as_text(cell: object) -> str:
    """Text that reads back as the same value, so that sheets are tidied just as text files are."""
    if isinstance(cell, float):
        return repr(cell).removesuffix(".0")
    if isinstance(cell, CellError):
        return cell.value
    return cell.isoformat() if isinstance(cell, dt.date | dt.time) else str(cell)
