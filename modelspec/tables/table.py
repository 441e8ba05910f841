"""Named data whose columns are converted when they are first asked for."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from modelspec.messages import DataError, listing, nearest
from modelspec.tables.column import Column
from modelspec.tables.conversion import to_column, vector_length
from modelspec.tables.problems import refusal
from modelspec.tables.regular_times import is_regular

FEWEST_NUMBERED_GROUPS = 4
HEAD_ROWS = 2000  # enough to tell what kind of column a long one is

type Entries = Iterable[tuple[object, object]]


@dataclass(frozen=True)
class Contents:
    """What a reader found: names with their unconverted values, and what it skipped."""

    entries: Entries
    notes: tuple[str, ...] = ()


class Table:
    """Scalars, vectors and matrices by name. Junk in a column that nobody asks for is harmless."""

    def __init__(self, entries: Entries = (), *, from_file: bool = False, notes: tuple[str, ...] = ()) -> None:
        self._entries = [(as_name(key), values) for key, values in entries]
        self._positions: dict[str, list[int]] = {}
        for position, (name, _) in enumerate(self._entries):
            self._positions.setdefault(name, []).append(position)
        self._columns: dict[str, Column] = {}
        lengths = {vector_length(values) for _, values in self._entries} - {None}
        self.names = tuple(self._positions)
        self.length = lengths.pop() if len(lengths) == 1 else None
        self.from_file = from_file
        self.notes = notes

    def __repr__(self) -> str:
        return f"Table(names={self.names}, length={self.length})"

    def column(self, name: str, may_be_infinite: bool = False) -> Column:
        """An infinite value is refused, unless the column `may_be_infinite`, as the end of an interval may."""
        if may_be_infinite:  # not kept, so that other readers still refuse it
            return to_column(name, self._entries[self._position(name)][1], may_be_infinite)
        if name not in self._columns:
            column = to_column(name, self._entries[self._position(name)][1])
            column.values.flags.writeable = False
            self._columns[name] = column
        return self._columns[name]

    def grouping(self, name: str, most_levels: int) -> Column | None:
        """The column, if it is a readable vector of 2 to `most_levels` labels, or of group numbers.

        Its first rows rule most others out.
        """
        try:
            values: Any = self._entries[self._position(name)][1]
            length = vector_length(values)
            if length is None:
                return None
            if length > 2 * most_levels and not isinstance(values, Column):
                head = to_column(name, values[: 2 * most_levels])
                codes = np.unique(head.values[~np.isnan(head.values)])
                if len(codes) > most_levels or np.any(codes != np.round(codes)):
                    return None
            column = _as_groups(self.column(name))
        except DataError:
            return None
        return column if 1 < len(column.levels or ()) <= most_levels else None

    def times(self, name: str) -> Column | None:
        """The column, if it is a readable vector of dates, or of numbers that advance by a regular step."""
        try:
            values: Any = self._entries[self._position(name)][1]
            if vector_length(values) is None:
                return None
            head = values if isinstance(values, Column) else to_column(name, values[:HEAD_ROWS])
            if head.levels is not None or not (head.holds_dates or is_regular(head.values[:HEAD_ROWS])):
                return None
            column = self.column(name)
        except DataError:
            return None
        return None if column.levels is not None or np.isnan(column.values).any() else column

    def with_values(self, values: Mapping[str, object]) -> "Table":
        """This table and some more scalars or vectors."""
        for name in map(as_name, values):
            if name in self._positions:
                raise refusal(
                    "repeated-column",
                    f"`{name}` is given a value, but the data already has a column of that name.",
                    "Leave the value out, or rename the column.",
                )
        table = Table([*self._entries, *values.items()], from_file=self.from_file, notes=self.notes)
        table._columns.update(self._columns)
        return table

    def without(self, names: Collection[str]) -> "Table":
        """This table less some columns."""
        table = Table((entry for entry in self._entries if entry[0] not in names), from_file=self.from_file)
        table._columns.update({name: column for name, column in self._columns.items() if name not in names})
        return table

    def _position(self, name: str) -> int:
        positions = self._positions.get(name)
        if positions is None:
            near = nearest(name, self.names)
            choices = f"Its columns are {listing(self.names, 12)}." if self.names else "Pass the data."
            raise refusal(
                "unknown-column", f"The data has no column `{name}`.", f"Did you mean `{near}`?" if near else choices
            )
        if len(positions) > 1:
            raise refusal(
                "repeated-column",
                f"The column name `{name}` is repeated: it names columns {listing([at + 1 for at in positions])}.",
                "Give each column a name of its own.",
            )
        return positions[0]


def _as_groups(column: Column) -> Column:
    """Whole numbers that are each in several rows become labels."""
    if column.levels is not None or column.holds_dates:
        return column
    known = ~np.isnan(column.values)
    numbers, counts = np.unique(column.values[known], return_counts=True)
    if len(numbers) < FEWEST_NUMBERED_GROUPS or np.any(numbers != np.round(numbers)) or np.median(counts) < 2:
        return column
    positions = np.where(known, np.searchsorted(numbers, column.values), np.nan)
    return replace(column, values=positions, levels=tuple(map(int, numbers)))


def as_name(key: object) -> str:
    """A name on one line. The levels of a pandas MultiIndex are joined: `height_mean`."""
    parts = map(str, key if isinstance(key, tuple) else (key,))
    return " ".join(line.strip() for line in "_".join(filter(None, parts)).strip().splitlines())
