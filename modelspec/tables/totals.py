"""A row of totals in a table, which must never be fitted as data."""

import re

import numpy as np
import pyarrow as pa

from modelspec.messages import DataError
from modelspec.tables.cells import Cells
from modelspec.tables.dates import duration_days
from modelspec.tables.grid import Grid, Row
from modelspec.tables.numerals import plain_numeral
from modelspec.tables.problems import quoted, refusal

LAST_ROWS = 4
SAMPLE = 50
FIRST_ROWS = 200  # enough to hold a group and its subtotal, in the kind of table that has them

_TOTAL = re.compile(
    r"(?:grand |sub-?)?(?:totals?|totale|totaal|totalt|sum|summe|summa|suma|gesamt|insgesamt|итого|всего"
    r"|合计|总计|總計|合計|小计|합계)\b.{0,20}",
    re.IGNORECASE,
)
_SUBTOTAL = re.compile(r"(?:.+ |sub-?)?totals?|(?:sub-?)?total .+", re.IGNORECASE)
_SUMMARY = re.compile(r"(?:mean|average|avg|all|overall|mittelwert|moyenne|平均值?)\W{0,2}", re.IGNORECASE)


def check_totals(body: Grid, names: Row, decimal: str | None) -> list[str]:
    """Raises where the numbers bear out a row of totals; gives a note where a row merely looks like one."""
    _check_subtotals(body, names, decimal)
    start = max(2, len(body) - LAST_ROWS)
    notes = []
    for at, row in enumerate(body.rows(start, len(body)), start):
        numbers = {column: plain for column, cell in enumerate(row) if (plain := _numeral(cell, decimal))}
        word = next(
            (column for column, cell in enumerate(row) if _TOTAL.fullmatch(cell) or _SUMMARY.fullmatch(cell)), None
        )
        if word is not None and numbers:
            notes += _check_labelled(body, at, word, numbers, names, decimal)
        elif at == len(body) - 1 and numbers:
            notes += _check_unlabelled(body, row, numbers, names, decimal)
    return notes


def _check_subtotals(body: Grid, names: Row, decimal: str | None) -> None:
    """Raises if the first row is called a total and sums the others, or if each such row sums its own group."""
    head = body.rows(0, FIRST_ROWS)
    marked = [at for at, row in enumerate(head) if any(map(_SUBTOTAL.fullmatch, row))]
    if not marked:
        return
    if marked == [0]:
        groups = {0: slice(1, None)}
    else:
        starts = [0, *(at + 1 for at in marked)]
        groups = {at: slice(start, at) for start, at in zip(starts, marked, strict=False) if at > start}
    if not groups or min(groups) >= len(body) - LAST_ROWS > 0:  # left to the check of the last rows
        return
    for column, strings in enumerate(body.columns):
        parts = [(_numeral(head[at][column], decimal), _values(strings[rows], decimal)) for at, rows in groups.items()]
        agree = all(total and values is not None and _agrees(total, values.sum()) for total, values in parts)
        if agree and any(np.count_nonzero(values) > 1 for _, values in parts if values is not None):
            at = min(groups)
            label = next(filter(_SUBTOTAL.fullmatch, head[at]))
            raise _totals_error(f"Row {at + 1} has {quoted(label)}, and its `{names[column]}` sums other rows.")


def _numeral(cell: str, decimal: str | None) -> str | None:
    if (days := duration_days(cell)) is not None:
        return f"{days:.8f}"  # to a millisecond, which is all that a sheet keeps
    return plain_numeral(cell, decimal or ".")


def _check_labelled(
    body: Grid, at: int, word: int, numbers: dict[int, str], names: Row, decimal: str | None
) -> list[str]:
    above = body.columns[word][:at]
    label = body.columns[word][at].as_py()
    if label in above.unique().to_pylist():
        return []
    said = f"Row {at + 1} has {quoted(label)} in column `{names[word] or word + 1}`"
    for column, numeral in numbers.items():
        values = _values(body.columns[column][:at], decimal)
        if values is not None and _agrees(numeral, values.sum()) and np.count_nonzero(values) > 1:
            raise _totals_error(f"{said}, and its `{names[column]}` is the sum of the rows above.")
    if _values(above, decimal) is not None or _are_means(body, at, numbers, decimal):
        raise _totals_error(f"{said}, and sums up the rows above.")
    return [f"{said}, and is read as data. Delete it if it is a row of totals."]


def _are_means(body: Grid, at: int, numbers: dict[int, str], decimal: str | None) -> bool:
    columns = {column: _values(body.columns[column][:at], decimal) for column in numbers}
    return all(values is not None and _agrees(numbers[column], values.mean()) for column, values in columns.items())


def _check_unlabelled(body: Grid, row: Row, numbers: dict[int, str], names: Row, decimal: str | None) -> list[str]:
    sums = [column for column, numeral in numbers.items() if _is_sum(body.columns[column][:-1], numeral, decimal)]
    if not sums or 2 * len(sums) < len(numbers):
        return []
    said = f"Row {len(body)} has {quoted(row[sums[0]])} in column `{names[sums[0]]}`, the sum of the rows above"
    has_gap = any(name and not cell for name, cell in zip(names, row, strict=True))
    if len(sums) == sum(map(bool, row)) and (len(sums) > 1 or has_gap or len(body) > 10):
        raise _totals_error(f"{said}.")
    return [f"{said}, and is read as data. Delete it if it is a row of totals."]


def _is_sum(strings: pa.ChunkedArray, numeral: str, decimal: str | None) -> bool:
    sample = _values(strings[:SAMPLE], decimal)  # spares converting a long column, nearly always
    if sample is None or np.count_nonzero(sample) < 3 or abs(float(numeral)) <= np.abs(sample).max():
        return False
    if sample.min() >= 0 and float(numeral) < sample.sum() - 1:
        return False
    values = _values(strings, decimal)
    return values is not None and _agrees(numeral, values.sum())


def _values(strings: pa.ChunkedArray, decimal: str | None) -> np.ndarray | None:
    """The numbers of a column of numbers."""
    try:
        column = Cells(strings, decimal=decimal).to_column("")
    except DataError:
        return None
    values = column.values[np.abs(column.values) < 1e290]
    return values if column.levels is None and values.size else None


def _agrees(numeral: str, exact: float) -> bool:
    """Equal, to the digits that are shown."""
    decimals = len(numeral.partition(".")[2])
    return abs(float(numeral) - exact) <= 0.5 * 10.0**-decimals + 1e-9 * abs(exact)


def _totals_error(message: str) -> DataError:
    return refusal(
        "totals-row",
        f"{message} A row of totals would be fitted as one more observation.",
        "Delete each such row; if it is an observation, move it among the others, or give it another label.",
    )
