"""The cells of a text file or a sheet, before it is known which of them are the table."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import batched, zip_longest

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from modelspec.tables.problems import refusal
from modelspec.tables.text import trimmed

MOST_COLUMNS = 20_000
MOST_CELLS = 200_000_000
ROWS_PER_BATCH = 10_000

type Row = Sequence[str]
type Mask = NDArray[np.bool_]


@dataclass(frozen=True)
class Grid:
    """Columns of text. A cell is null where its line ended before it."""

    columns: Sequence[pa.ChunkedArray]

    @classmethod
    def from_rows(cls, rows: Iterable[Row]) -> "Grid":
        return cls.stacked(map(cls._from_batch, batched(rows, ROWS_PER_BATCH)))

    @classmethod
    def _from_batch(cls, rows: Sequence[Row]) -> "Grid":
        check_size(len(rows), max(map(len, rows)))
        columns = zip_longest(*(row or [""] for row in rows))
        return cls([pa.chunked_array([pa.array(column, pa.string())]) for column in columns])

    @classmethod
    def stacked(cls, grids: Iterable["Grid"]) -> "Grid":
        parts = list(grids)
        width = max((len(part.columns) for part in parts), default=0)
        check_size(sum(map(len, parts)), width)
        return cls([pa.chunked_array([c for part in parts for c in part._chunks(at)]) for at in range(width)])

    def _chunks(self, at: int) -> list[pa.Array]:
        return self.columns[at].chunks if at < len(self.columns) else [pa.nulls(len(self), pa.string())]

    def __len__(self) -> int:
        return len(self.columns[0]) if self.columns else 0

    def rows(self, start: int, stop: int) -> list[Row]:
        """Some rows, with their cells trimmed, and empty where there are none."""
        cells = ([trimmed(cell or "") for cell in column[start:stop].to_pylist()] for column in self.columns)
        return list(zip(*cells, strict=True))

    def keep(self, rows: Mask) -> "Grid":
        kept = np.flatnonzero(rows)
        if len(kept) and kept[-1] - kept[0] + 1 == len(kept):  # a slice copies nothing
            return Grid([column[kept[0] : kept[-1] + 1] for column in self.columns])
        return Grid([column.filter(rows) for column in self.columns])

    def rows_equal_to(self, row: Row) -> Mask:
        found = np.ones(len(self), bool)
        for column, text in zip(self.columns, row, strict=True):
            if not found.any():
                break
            found &= cells_equal_to(column, text)
        return found


def cells_equal_to(column: pa.ChunkedArray, text: str) -> Mask:
    return pc.equal(pc.utf8_trim_whitespace(column), text).fill_null(not text).to_numpy()


def check_size(rows: int, columns: int) -> None:
    if columns > MOST_COLUMNS or rows * columns > MOST_CELLS:
        raise refusal(
            "too-large",
            f"The table is {rows:,} rows by {columns:,} columns. A text file or sheet can have "
            f"{MOST_COLUMNS:,} columns and {MOST_CELLS:,} cells.",
            "Save only the columns that the model uses, or pass a data frame.",
        )
