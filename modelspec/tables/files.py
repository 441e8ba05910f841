"""A data file, sent to the reader for its kind. Each reader's library is imported only when it is needed."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path

from modelspec.messages import DataError, nearest
from modelspec.syntax import decode
from modelspec.tables.problems import encoding_notes, refusal
from modelspec.tables.table import Contents

MOST_TEXT_BYTES = 2_000_000_000
WORKBOOKS = {".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"}
R_WORKSPACES = {".rda", ".rdata"}
SAVE_AS = "Save the table as CSV, Excel, Parquet, JSON or .rds, with that kind's usual ending."


def read_file(path: Path, sheet: str | int | None) -> Contents:
    suffix = path.suffix.lower()
    if sheet is not None and suffix not in WORKBOOKS | R_WORKSPACES:
        raise refusal("sheet", f"A sheet is named, but {path} is not a workbook.", "Leave the sheet out.")
    try:
        path = path.expanduser()
        _check_is_file(path)
        if suffix in WORKBOOKS:
            return _workbook(path, sheet)
        if suffix in R_WORKSPACES:
            return _r_file(path, sheet)
        return _READERS.get(suffix, _delimited)(path)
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
    return replace(contents, notes=(*encoding_notes(text, encoding), *contents.notes))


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
    from modelspec.tables.parquet import read_parquet

    return read_parquet(path)


def _r_file(path: Path, sheet: str | int | None = None) -> Contents:
    from modelspec.tables.r_files import read_r_file

    return read_r_file(path, sheet)


_READERS: dict[str, Callable[[Path], Contents]] = {
    **dict.fromkeys((".json", ".jsonl", ".ndjson"), _json),
    **dict.fromkeys((".parquet", ".pq"), _parquet),
    ".rds": _r_file,
}
