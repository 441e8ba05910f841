"""A column of a text file or workbook, as it was written."""

from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from modelspec.tables.column import Column
from modelspec.tables.frames import distinct_texts
from modelspec.tables.text import text_column
from modelspec.tables.values import Unconverted

# Numbers that need no second look: no leading zeros, no grouping, and too short to lose digits.
_PLAIN = r"^(?:-?(?:0|[1-9]\d{0,14})(?:[%s]\d+)?(?:[eE][+-]?\d{1,3})?|NA|)$"


@dataclass(frozen=True)
class Cells(Unconverted):
    strings: pa.ChunkedArray
    decimal: str | None = None  # as in Texts
    point_may_group: bool = False

    def __len__(self) -> int:
        return len(self.strings)

    def to_column(self, name: str) -> Column:
        numbers = self._plain_numbers()
        if numbers is not None:
            return Column(name, numbers)
        texts = distinct_texts(name, self.strings)
        return text_column(replace(texts, origin="file", decimal=self.decimal, point_may_group=self.point_may_group))

    def _plain_numbers(self) -> NDArray[np.float64] | None:
        """What `text_column` would give for a clean column of numbers, with no loop over its cells."""
        if self.decimal is None and self.point_may_group:
            return None
        mark = self.decimal or "."
        parts = []
        for chunk in self.strings.chunks:
            chunk = pc.ascii_trim_whitespace(chunk)
            if pc.all(pc.match_substring_regex(chunk, _PLAIN % mark)).as_py() is False:
                return None
            chunk = pc.if_else(pc.is_in(chunk, pa.array(["", "NA"])), "nan", chunk)
            chunk = chunk if mark == "." else pc.replace_substring(chunk, mark, ".")
            parts.append(chunk.cast(pa.float64()).to_numpy())
        return np.concatenate(parts)
