"""Data files."""

from pathlib import Path

from modelspec.tables.frames import frame_entries
from modelspec.tables.table import Contents


def read_file(path: Path, sheet: str | int | None) -> Contents:
    import pyarrow.csv

    return Contents(frame_entries(pyarrow.csv.read_csv(path)))
