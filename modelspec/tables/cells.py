"""A column of text in Arrow's memory. Plain numbers and timestamps are read with no loop over their cells."""

from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from modelspec.tables.column import Column, Unconverted
from modelspec.tables.dates import date_column
from modelspec.tables.text import MISSING, TEXT_NUMBER_NOTE, Origin, Texts, missing_notes, text_column

SAMPLE = 200

# Forms that need no second look. The numbers have no leading zeros and no grouping, and lose no whole digits.
_WHOLE = r"[+-]?(?:0|[1-9]\d{0,14})"
_NUMBER = r"(?:{whole}|(?:{whole}|[+-]?)[{mark}]\d+)(?:[eE][+-]?\d\d?\d?)?"
_TIMESTAMP = r"[12]\d{3}-\d\d-\d\d(?:[T ]\d\d:\d\d(?::\d\d(?:\.\d{1,6})?)?Z?)?"


@dataclass(frozen=True)
class Cells(Unconverted):
    strings: pa.ChunkedArray  # with no nulls
    origin: Origin = "file"  # this and the rest are as in Texts
    decimal: str | None = None
    point_may_group: bool = False

    def __len__(self) -> int:
        return len(self.strings)

    def __getitem__(self, rows: slice) -> "Cells":
        return replace(self, strings=self.strings[rows])

    def to_column(self, name: str) -> Column:
        """What `text_column` gives; it is left to that where the cells are not all plain."""
        cells = pc.ascii_trim_whitespace(self.strings)
        return self._numbers(name, cells) or self._timestamps(name, cells) or text_column(self._texts(name, cells))

    def _numbers(self, name: str, cells: pa.ChunkedArray) -> Column | None:
        mark = self.decimal or "."
        unsure = self.decimal is None and self.point_may_group
        found = self._plain(name, cells, _WHOLE if unsure else _NUMBER.format(whole=_WHOLE, mark=mark))
        if found is None:
            return None
        plain, notes = found
        if self.origin == "strings":
            notes.insert(0, TEXT_NUMBER_NOTE.format(name=name))
        plain = plain if mark == "." else pc.replace_substring(plain, mark, ".")
        return Column(name, plain.cast(pa.float64()).to_numpy(), notes=tuple(notes))

    def _timestamps(self, name: str, cells: pa.ChunkedArray) -> Column | None:
        found = self._plain(name, cells, _TIMESTAMP)
        if found is None:
            return None
        plain, notes = found
        try:
            moments = pc.ascii_rtrim(plain, "Z").cast(pa.timestamp("us")).to_numpy()
        except pa.ArrowInvalid:  # an impossible date, which `text_column` names
            return None
        days = (moments - np.datetime64("1970-01-01")) / np.timedelta64(1, "D")
        return date_column(name, days, notes)

    def _plain(self, name: str, cells: pa.ChunkedArray, form: str) -> tuple[pa.ChunkedArray, list[str]] | None:
        """The cells, null where missing, and notes on those; None unless all the others have the form."""
        for part in (cells[:SAMPLE], cells) if len(cells) > SAMPLE else (cells,):
            fits = pc.match_substring_regex(part, f"^(?:{form})$")
            others = pc.ascii_lower(part.filter(pc.invert(fits)).unique())
            if len(others) > len(MISSING) or not MISSING.issuperset(others.to_pylist()):
                return None
        if not len(others):
            return cells, []
        if not pc.any(fits).as_py():
            return None
        return pc.if_else(fits, cells, None), missing_notes(self._texts(name, pc.if_else(fits, "", cells)))

    def _texts(self, name: str, cells: pa.ChunkedArray) -> Texts:
        encoded = pc.dictionary_encode(cells.cast(pa.large_string())).combine_chunks()
        distinct, codes = encoded.dictionary.to_pylist(), encoded.indices.to_numpy()
        return Texts(name, distinct, codes, self.origin, self.decimal, self.point_may_group)
