"""A data file, sent to the reader for its kind. Each reader's library is imported only when it is needed."""

import re
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path

from modelspec.messages import DataError, nearest
from modelspec.syntax import decode
from modelspec.tables.problems import quoted, refusal
from modelspec.tables.table import Contents

MOST_TEXT_BYTES = 2_000_000_000
WORKBOOKS = {".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"}
SAVE_AS = "Save the table as CSV, Excel, Parquet, JSON or .rds, with that kind's usual ending."

_NOT_ASCII = re.compile(r"[A-Za-z]{0,20}[^\0-\x7f][^\s,;|\"]*")


def read_file(path: Path, sheet: str | int | None) -> Contents:
    suffix = path.suffix.lower()
    if sheet is not None and suffix not in WORKBOOKS:
        raise refusal("sheet", f"A sheet is named, but {path} is not a workbook.", "Leave the sheet out.")
    try:
        path = path.expanduser()
        _check_is_file(path)
        return _workbook(path, sheet) if suffix in WORKBOOKS else _READERS.get(suffix, _delimited)(path)
    except (DataError, MemoryError, ImportError):
        raise
    except Exception as error:  # a damaged file can raise anything inside its library
        reason = getattr(error, "strerror", None) or str(error).partition("\n")[0][:200] or "it is damaged"
        raise refusal(
            "unreadable-file",
            f"Can't read {str(path)[:300]}: {reason.rstrip('.')}.",
            f"Check that it opens in the program that made it. {SAVE_AS}",
        ) from error


def _check_is_file(path: Path) -> None:
    if path.is_dir():
        raise refusal("missing-file", f"{path} is a folder, not a data file.", "Give the path of a file in it.")
    if not path.exists():
        near = nearest(path.name, [other.name for other in path.parent.glob("*")])
        fix = (
            f"Did you mean {path.with_name(near)}?" if near else f"Check the path; the current folder is {Path.cwd()}."
        )
        raise refusal("missing-file", f"There is no data file {path}.", fix)
    if path.is_file() and not path.stat().st_size:
        raise refusal("empty-data", f"The file {path} is empty.", "Check that it was saved whole.")


def _from_text(path: Path, read: Callable[[str], Contents]) -> Contents:
    if path.stat().st_size > MOST_TEXT_BYTES:
        raise refusal("too-large", f"{path} is over {MOST_TEXT_BYTES / 1e9:g} GB of text.", "Save it as Parquet.")
    text, encoding = decode(path.read_bytes())
    if "\0" in text:
        raise refusal("unreadable-file", f"{path} is not a text file.", SAVE_AS)
    contents = read(text)
    if text.isascii() or encoding.lower().startswith("utf"):
        return contents
    sample = quoted(next(_NOT_ASCII.finditer(text))[0])
    note = f"The file was read as {encoding}, which gives {sample}. If that is garbled, save it as UTF-8."
    return replace(contents, notes=(note, *contents.notes))


def _delimited(path: Path) -> Contents:
    from modelspec.tables.delimited import read_delimited

    return _from_text(path, read_delimited)


def _json(path: Path) -> Contents:
    from modelspec.tables.json_data import read_json

    return _from_text(path, partial(read_json, lines=path.suffix.lower() != ".json"))


def _workbook(path: Path, sheet: str | int | None) -> Contents:
    from modelspec.tables.workbook import read_workbook

    return read_workbook(path, sheet)


def _parquet(path: Path) -> Contents:
    import pyarrow.parquet

    from modelspec.tables.frames import frame_entries

    with path.open("rb") as file:
        entries = frame_entries(pyarrow.parquet.ParquetFile(file).read())
    return Contents([(name, values) for name, values in entries if not str(name).startswith("__index_level_")])


def _rds(path: Path) -> Contents:
    from modelspec.tables.rds import read_rds

    return read_rds(path)


_READERS: dict[str, Callable[[Path], Contents]] = {
    **dict.fromkeys((".json", ".jsonl", ".ndjson"), _json),
    **dict.fromkeys((".parquet", ".pq"), _parquet),
    ".rds": _rds,
}
