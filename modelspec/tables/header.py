"""Which of a file's first rows holds the column names."""

import re
from collections.abc import Sequence
from itertools import pairwise, takewhile

from modelspec.messages import listing
from modelspec.tables.dates import date_parts, duration_days
from modelspec.tables.grid import Row
from modelspec.tables.numerals import is_number
from modelspec.tables.problems import quoted, refusal
from modelspec.tables.text import is_missing

_REMARK = re.compile(r"#[ #!].*|#|.*[:：]")
_UNITS = {"mm", "cm", "m", "km", "in", "ft", "mg", "kg", "lb", "ml", "s", "min", "days", "years"}


def find_header(rows: Sequence[Row]) -> int:
    """The first row as wide as the data; or the nearest above it, where some columns have no name."""
    filled = [at for at, row in enumerate(rows) if any(row)]
    lower = [rows[at] for at in filled[len(filled) // 2 :]]
    used = [at for at, cells in enumerate(zip(*lower, strict=True)) if 2 * sum(map(bool, cells)) > len(cells)]
    needed = used[1:] or used  # R and pandas leave the first column unnamed
    wide = [at for at in filled if all(rows[at][column] for column in needed)] or filled
    names = list(takewhile(lambda at: reads_as_names(rows[at], rows[at + 1 :]) or _is_remark(rows[at]), wide))
    if len(names) == len(wide):  # nothing but words: only a remark stands out
        return next((at for at in names if not _is_remark(rows[at])), names[0])
    return _above_data(rows, [at for at in filled if at <= wide[len(names)]], names, wide)


def _above_data(rows: Sequence[Row], upper: list[int], names: list[int], wide: list[int]) -> int:
    """`upper` ends with the first wide row that has numbers; `names` are the wide rows above it."""
    plain = [at for at in names if not _is_remark(rows[at])]
    if plain:
        return next((at for at in plain[:0:-1] if _follows_title(rows, at, plain[0])), plain[0])
    wordy = [at for at in upper if reads_as_names(rows[at], rows[at + 1 :])]
    later = (at for at in wide if at > upper[-1] and _tops_numbers(rows[at], rows[at + 1 :]))
    header = next(later, max(reversed(wordy), key=lambda at: sum(map(bool, rows[at])), default=None))
    if header is None or (len(wordy) and header == max(wordy) and _is_lone_title(rows[header], rows[upper[-1]])):
        raise refusal(
            "no-header",
            "The file has no row of column names: its table starts with "
            f"{listing([quoted(cell) for cell in rows[upper[-1]] if cell])}.",
            "Add a first row that names each column as the model does, with a name that is no number.",
        )
    return header


def _follows_title(rows: Sequence[Row], at: int, first: int) -> bool:
    """Whether of two rows of words the first is a title, though it is as wide as the table."""
    cells, title = list(filter(None, rows[at])), list(filter(None, rows[first]))
    if len(cells) < len(title) or any(map(is_missing, cells)):
        return False
    if not any(rows[at - 1]):
        return True
    are_names = all(cell.isidentifier() and cell not in _UNITS for cell in cells)
    return " " in title[0] and len(title) <= 3 and are_names and _tops_numbers(rows[at], rows[at + 1 :])


def _is_lone_title(row: Row, data: Row) -> bool:
    return bool(row[0]) and not any(row[1:]) and sum(map(bool, data)) > 2


def _is_remark(row: Row) -> bool:
    """`# made by ...`, or `Exported:` and a value."""
    return bool(_REMARK.fullmatch(row[0]))


def names_units(row: Row) -> bool:
    return all(cell in _UNITS or cell.startswith(("(", "[")) or not cell.strip("-=") for cell in row)


def is_value(cell: str) -> bool:
    return is_number(cell) or date_parts(cell) is not None or duration_days(cell) is not None


def reads_as_names(row: Row, below: Sequence[Row]) -> bool:
    """Words; or words and then rising whole numbers, as in `country, 2019, 2020`."""
    values = list(filter(is_value, row))
    if not values:
        return True
    if has_years(row):
        return not any(other[0] == row[0] for other in below)
    return len(values) < sum(map(bool, row)) and _tops_numbers(row, below, each=False)


def has_years(row: Row) -> bool:
    """A word and then rising numbers of four digits."""
    values = list(filter(is_value, row))
    are_years = len(values) > 1 and all(value.isdecimal() and len(value) == 4 for value in values)
    return are_years and all(int(a) < int(b) for a, b in pairwise(values)) and not is_value(row[0])


def _tops_numbers(row: Row, below: Sequence[Row], *, each: bool = True) -> bool:
    """Whether the row has a word above a column of numbers; with `each`, no value anywhere."""
    if each and any(map(is_value, row)):
        return False
    for cell, *under in zip(row, *below[:5], strict=True):
        values = [text for text in under if not is_missing(text)]
        if not is_missing(cell) and not is_value(cell) and values and all(map(is_number, values)):
            return True
    return False
