"""A table of results as a file that is safe to open in a spreadsheet."""

import csv
import re
from pathlib import Path
from typing import TYPE_CHECKING

from modelspec.cli.records import as_json
from modelspec.messages import DataError, Problem
from modelspec.results.atomic_write import replacing

if TYPE_CHECKING:
    import pandas as pd

OTHER_FORMATS = (".xlsx", ".xls", ".xlsm", ".ods", ".rds", ".rda", ".rdata", ".nc", ".html")
_FORMULA = re.compile(r"(?![+-]?\d*\.?\d+\Z)(?:[\t\r\n]|\s*[=+\-@＝＋－＠])")  # but not a label such as -1


def check_format(path: str | None) -> None:
    if path and (suffix := Path(path).suffix.lower()) in OTHER_FORMATS:
        fix = "End the name in .csv, which spreadsheets open, or in .tsv, .json or .parquet."
        raise DataError(Problem("cannot-write", f"A table can't be written as a {suffix} file.", fix=fix))


def write_table(frame: "pd.DataFrame", path: str) -> None:
    suffix = Path(path).suffix.lower()
    with replacing(path) as draft:
        if suffix == ".parquet":
            frame.to_parquet(draft, index=False)
        elif suffix == ".json":
            draft.write_text(as_json(frame.to_dict("records")), encoding="ascii")
        else:
            text = as_csv(frame, "\t" if suffix == ".tsv" else ",")
            draft.write_bytes(text.encode("ascii" if text.isascii() else "utf-8-sig"))  # Excel needs the mark


def as_csv(frame: "pd.DataFrame", separator: str = ",") -> str:
    """Text is quoted, and gets a leading apostrophe where a spreadsheet would run it."""
    safe = frame.apply(lambda column: column if column.dtype.kind in "biufM" else column.map(_inert))
    text = safe.rename(columns=_inert).to_csv(sep=separator, index=False, quoting=csv.QUOTE_NONNUMERIC)
    return str(text)


def _inert(cell: object) -> object:
    return f"'{cell}" if isinstance(cell, str) and _FORMULA.match(cell) else cell
