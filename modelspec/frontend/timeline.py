"""The times of a spec's rows and of its series' elements, while it is read."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace

import numpy as np
from numpy.typing import NDArray

from modelspec import ir
from modelspec.frontend.mistakes import Mistake, quoted
from modelspec.frontend.names.time_subscripts import FIRST, offset_of
from modelspec.frontend.shapes import Dim
from modelspec.syntax import tree

type Positions = NDArray[np.float64]  # from 0, and NaN where there is none


@dataclass(frozen=True, eq=False)
class Cells:
    """A list of times at which an expression is read, with the label of each in the `units` columns, as a position."""

    dim: Dim
    steps: NDArray[np.intp]
    units: Mapping[str, NDArray[np.intp]] = field(default_factory=dict)

    def earlier(self, back: int) -> "Cells":
        return replace(self, steps=self.steps - back)


@dataclass(frozen=True, eq=False)
class Timeline:
    """`dim` is that of the time axis, and `rows` that of the rows. The clock's own `rows` is not yet a final name."""

    clock: ir.Clock
    dim: Dim
    rows: Dim
    likely_unit: Callable[[], str | None]  # the column to offer where a time repeats

    @property
    def labels(self) -> NDArray:
        assert self.dim.axis is not None
        return self.dim.axis.labels

    @property
    def repeated_rows(self) -> NDArray[np.intp]:
        """Two rows that one unit has at one time, or none."""
        keys = self.clock.units * self.dim.size + self.clock.steps
        order = np.argsort(keys, kind="stable")
        same = np.flatnonzero(np.diff(keys[order]) == 0)
        return order[same[0] : same[0] + 2] if len(same) else order[:0]

    @property
    def first_steps(self) -> NDArray[np.intp]:
        """For each row, the step of its unit's first row."""
        firsts = np.full(self.clock.units.max() + 1, self.dim.size)
        np.minimum.at(firsts, self.clock.units, self.clock.steps)
        return firsts[self.clock.units]

    def rows_at(self, steps: NDArray[np.intp]) -> Positions:
        """For each row, the row that its unit has at the matching one of `steps`."""
        keys = self.clock.units * self.dim.size + self.clock.steps
        is_inside = (steps >= 0) & (steps < self.dim.size)
        return first_matches(keys, np.where(is_inside, self.clock.units * self.dim.size + steps, -1))

    def earlier_rows(self, back: int) -> Positions:
        """For each row, the row that is `back` steps earlier in its unit."""
        return self.rows_at(self.clock.steps - back)

    def step_of(self, time: tree.Expr, first: NDArray[np.intp] | int = 0) -> NDArray[np.intp] | int:
        """The step of a literal time, or of one that counts from the step `first`."""
        offset = offset_of(time)
        if offset and offset.name == FIRST and offset.back <= 0 and float(offset.back).is_integer():
            return first - int(offset.back)
        label: float | str | None = time.value if isinstance(time, tree.Number | tree.Text) else None
        if isinstance(time, tree.Unary) and isinstance(time.operand, tree.Number):
            label = -time.operand.value
        labels = self.labels.tolist()
        if label not in labels:
            message = (
                f"{quoted(time)} is not a time of `{self.clock.name}`, which runs from {labels[0]} to {labels[-1]}."
            )
            raise Mistake("unknown-label", message, time.span, f"For the first time, write `{FIRST}`.")
        return int(labels.index(label))

    def is_at(self, times: tree.Expr, steps: NDArray[np.intp], first: NDArray[np.intp] | int = 0) -> NDArray[np.bool_]:
        """Which of `steps` are at a start's `times`: one time, or a range."""
        ends = (times.first or times, times.last or times) if isinstance(times, tree.Slice) else (times, times)
        return (steps >= self.step_of(ends[0], first)) & (steps <= self.step_of(ends[1], first))

    def start_rows(self, times: tree.Expr) -> NDArray[np.bool_]:
        """The rows at a start's `times`. `first` is each unit's own first row."""
        return self.is_at(times, self.clock.steps, self.first_steps)


def first_matches(keys: NDArray[np.intp], wanted: NDArray[np.intp]) -> Positions:
    """The first position in `keys` of each of `wanted`."""
    distinct, firsts = np.unique(keys, return_index=True)
    places = np.searchsorted(distinct, wanted).clip(max=len(distinct) - 1)
    return np.where(distinct[places] == wanted, firsts[places], np.nan)
