"""What calamine doesn't tell of a sheet: formulas never worked out, and OpenDocument's merged cells and errors."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from io import BytesIO
from pathlib import Path, PurePosixPath
from xml.etree.ElementTree import Element, fromstring, iterparse
from zipfile import ZipFile, is_zipfile

from modelspec.tables.grid import check_size
from modelspec.tables.text import UNCOMPUTED

type Place = tuple[int, int]  # a row and a column, from 0

# Parsing XML is slow in Python, so a sheet is first searched for a sign that it is needed.
_EXCEL_SIGN = re.compile(rb"(?:</(?:\w+:)?f>|<(?:\w+:)?f [^<>]*/>)\s*(?!\s|<(?:\w+:)?v>(?!0?<))")
_OPEN_DOCUMENT_SIGN = re.compile(rb"number-rows-spanned|table:formula")
_EXCEL_ADDRESS = re.compile(r"([A-Z]+)(\d+)")
_TABLE = "{urn:oasis:names:tc:opendocument:xmlns:table:1.0}"
_VALUE_TYPE = "{urn:oasis:names:tc:opendocument:xmlns:office:1.0}value-type"
_CALC_VALUE_TYPE = "{urn:org:documentfoundation:names:experimental:calc:xmlns:calcext:1.0}value-type"


@dataclass
class Markup:
    texts: dict[Place, str] = field(default_factory=dict)  # of cells that calamine gives as empty, or as a false 0
    merges: list[tuple[Place, Place]] = field(default_factory=list)  # first and last cells


def read_markup(path: Path, sheet: str) -> Markup:
    if not is_zipfile(path):
        return Markup()
    with ZipFile(path) as archive:
        if "xl/workbook.xml" in archive.namelist():
            return Markup(dict.fromkeys(_uncomputed_in_excel(archive, sheet), UNCOMPUTED))
        if "content.xml" in archive.namelist():
            return _open_document_markup(archive.read("content.xml"), sheet)
    return Markup()


def _uncomputed_in_excel(archive: ZipFile, sheet: str) -> list[Place]:
    """openpyxl stores no value for a formula. XlsxWriter stores 0 for each, and asks Excel to work them out."""
    book = fromstring(archive.read("xl/workbook.xml"))
    content = archive.read(_excel_part(archive, book, sheet))
    if not _EXCEL_SIGN.search(content):
        return []
    stored = dict(_excel_formulas(content))
    is_stale = any(options.get("fullCalcOnLoad") in ("1", "true") for options in book.iterfind("{*}calcPr"))
    if is_stale and set(stored.values()) <= {None, "0"}:
        return list(stored)
    return [place for place, value in stored.items() if value is None]


def _excel_part(archive: ZipFile, book: Element, sheet: str) -> str:
    """The name of a sheet's file within the archive."""
    entry = next(entry for entry in book.iterfind("{*}sheets/{*}sheet") if entry.get("name") == sheet)
    link = next(value for key, value in entry.items() if key.endswith("}id"))
    links = fromstring(archive.read("xl/_rels/workbook.xml.rels"))
    target = next(other.attrib["Target"] for other in links if other.get("Id") == link)
    return str(PurePosixPath("/xl", target)).lstrip("/")


def _excel_formulas(content: bytes) -> Iterator[tuple[Place, str | None]]:
    """Each formula's place and stored value. A row or cell with no address follows the one before it."""
    row = -1
    for _, element in iterparse(BytesIO(content)):
        if not element.tag.endswith("}row"):
            continue
        row, column = int(element.get("r", row + 2)) - 1, -1
        for cell in element:
            address = _EXCEL_ADDRESS.fullmatch(cell.get("r", ""))
            column = _column_number(address[1]) if address else column + 1
            if cell.find("{*}f") is not None:
                value = cell.findtext("{*}v", cell.findtext("{*}is"))
                yield (row, column), value if value or cell.get("t") in ("str", "inlineStr") else None
        element.clear()


def _column_number(letters: str) -> int:
    return sum((ord(letter) - ord("A") + 1) * 26**power for power, letter in enumerate(reversed(letters))) - 1


def _open_document_markup(content: bytes, sheet: str) -> Markup:
    markup = Markup()
    if not _OPEN_DOCUMENT_SIGN.search(content):
        return markup
    table = next(table for table in fromstring(content).iter(f"{_TABLE}table") if table.get(f"{_TABLE}name") == sheet)
    for rows, row in _repeated(table.iter(f"{_TABLE}table-row"), "rows"):
        for columns, cell in _repeated(iter(row), "columns"):
            if (height := int(cell.get(f"{_TABLE}number-rows-spanned", 1))) > 1:
                markup.merges.append(((rows[0], columns[0]), (rows[0] + height - 1, columns[0])))
            if text := _open_document_fault(cell):
                check_size(rows.stop, columns.stop)
                markup.texts |= {(down, across): text for down in rows for across in columns}
    return markup


def _repeated(elements: Iterator[Element], kind: str) -> Iterator[tuple[range, Element]]:
    """Each element, with the rows or columns that it stands for."""
    start = 0
    for element in elements:
        stop = start + int(element.get(f"{_TABLE}number-{kind}-repeated", 1))
        yield range(start, stop), element
        start = stop


def _open_document_fault(cell: Element) -> str | None:
    if cell.get(_CALC_VALUE_TYPE) == "error":
        return "".join(cell.itertext()).strip()
    is_uncomputed = f"{_TABLE}formula" in cell.attrib and _VALUE_TYPE not in cell.attrib and not len(cell)
    return UNCOMPUTED if is_uncomputed else None
