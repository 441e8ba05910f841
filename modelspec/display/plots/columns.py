"""Outcomes and predictors, as a plot needs to know them."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from functools import cached_property

import numpy as np
from matplotlib.axis import Axis
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter, date2num
from matplotlib.font_manager import FontProperties
from numpy.typing import NDArray

from modelspec import distributions, ir
from modelspec.display.plots.canvas import SERIES, TICK_SIZE, label, wrapped_label
from modelspec.display.plots.shapes import binned_means
from modelspec.display.plots.ticks import GAP, points_across, width_of
from modelspec.functions.operations import STEPS
from modelspec.functions.ranges import BINARY
from modelspec.ir.facts.generating import generating_expressions
from modelspec.ir.facts.outcome_rows import censored_cells
from modelspec.ir.facts.structure import nodes_behind
from modelspec.ir.labels import label_text
from modelspec.predict.other_rows import replaced_effects
from modelspec.simulate.outcomes import is_whole
from modelspec.tables import Label

MOST_LABELS = 40  # along an axis
LONGEST_TICK, BROKEN_TICK = 32, 14  # characters, on one line and on each of several
MOST_NUMBERED_KINDS = 6  # an index with more numbers than this is drawn along them, as years or ages are


@dataclass(frozen=True, eq=False)
class PlottedColumn:
    """A column along an outcome's rows. One that `is_label` has no values between those that it takes.

    An index that `is_on_scale` holds numbers or dates, and is drawn along them.
    """

    name: str
    values: NDArray
    levels: tuple[Label, ...] | None
    is_label: bool
    is_on_scale: bool = False

    @property
    def is_categorical(self) -> bool:
        """Whether its values are drawn side by side, and not along a scale."""
        return self.is_label and not self.is_on_scale

    @cached_property
    def distinct(self) -> NDArray:
        return np.unique(self.values[~np.isnan(self.values)])

    @cached_property
    def spread(self) -> float:
        return float(np.nanstd(self.values))

    def text(self, value: float) -> str:
        if self.levels or value % 1 == 0:
            return label_text(self.levels, value)
        return f"{value:.4g}"

    def typical(self, rows: NDArray) -> float:
        """The commonest label, or the median, among `rows`."""
        known = self.values[rows & ~np.isnan(self.values)]
        values, counts = np.unique(known if known.size else self.distinct, return_counts=True)
        return float(
            values[counts.argmax() if self.is_categorical else np.searchsorted(counts.cumsum(), counts.sum() / 2)]
        )

    def commonest(self, most: int) -> tuple["PlottedColumn", str]:
        """With all but `most` labels as missing, and a note if any are."""
        if not self.is_label or len(self.distinct) <= most:
            return self, ""
        counts = np.unique(self.values[~np.isnan(self.values)], return_counts=True)[1]
        kept = np.isin(self.values, self.distinct[np.argsort(-counts, kind="stable")[:most]])
        return replace(
            self, values=np.where(kept, self.values, np.nan)
        ), f"{most} labels of {label(self.name)}, the commonest"

    def places(self, values: NDArray) -> NDArray:
        """Where values go along an axis."""
        if self.is_on_scale and self.levels:
            return date2num(np.array(self.levels, dtype="datetime64[us]"))[values.astype(np.intp)]
        return np.searchsorted(self.distinct, values).astype(float) if self.is_categorical else values

    def drawn(self) -> tuple["PlottedColumn", str]:
        """As far as it fits along an axis, with a note if labels are left out."""
        return (self, "") if self.is_on_scale else self.commonest(MOST_LABELS)

    def binned(self, rows: NDArray, y: NDArray) -> tuple[NDArray, NDArray, NDArray]:
        """`shapes.binned_means` of `y`, which goes with `rows`."""
        return binned_means(
            self.places(self.values[rows]),
            y,
            MOST_LABELS if self.is_label and len(self.distinct) <= MOST_LABELS else 10,
        )

    def name_axis(self, axis: Axis) -> None:
        axis.set_label_text(label(self.name))
        if self.is_on_scale and self.levels:
            axis.set_major_locator(locator := AutoDateLocator())
            axis.set_major_formatter(ConciseDateFormatter(locator))
        elif self.is_categorical:
            label_ticks(axis, np.arange(len(self.distinct)), [self.text(value) for value in self.distinct])


@dataclass(frozen=True, eq=False)
class Response:
    """One column of an outcome."""

    model: ir.Model
    outcome: ir.Outcome
    name: str

    @property
    def observed(self) -> NDArray | None:
        return self.model.data[self.name].values if self.outcome.observed else None

    @property
    def axis(self) -> str | None:
        """The rows, if it has one number for each."""
        dims = self.model.dims_of(self.name)
        return self.model.row_axis(dims) if len(dims) == 1 else None

    @property
    def is_whole(self) -> bool:
        return is_whole(self.model, self.name)

    @property
    def is_binary(self) -> bool:
        return self._family.support == BINARY or (self.trials is not None and bool((self.trials == 1).all()))

    @property
    def is_ordinal(self) -> bool:
        return self._family.is_ordinal

    @cached_property
    def trials(self) -> NDArray | None:
        """For a count out of a known number."""
        count = self._trials_expression
        return None if count is None or not self.model.is_known(count) else ir.known_value(self.model, count)

    @property
    def trials_name(self) -> str:
        """The column that holds the number of trials, or a word for it."""
        count = self._trials_expression
        return count.name if isinstance(count, ir.Data | ir.Ref) else "trials"

    @property
    def categories(self) -> dict[int, str]:
        """The name of each value of an ordinal or categorical outcome."""
        if self._family.categories is None:
            return {}
        count, first = ir.last_size(self.model, self._plain.arguments[-1]) - self._family.categories, self.first
        return {first + code: self.text(first + code) for code in range(count)}

    @property
    def first(self) -> int:
        return self.outcome.first_category

    def text(self, value: float) -> str:
        levels = self.model.data[self.name].levels if self.name in self.model.data else None
        return label_text(levels, value)

    def censoring(self) -> tuple[NDArray, NDArray]:
        """The rows whose true value is at most, and those whose true value is at least, the recorded one."""
        return censored_cells(self.model, self.outcome, self.name)

    @cached_property
    def reads(self) -> set[str]:
        """The variables and data that its distribution depends on."""
        return self.model.ancestors(*generating_expressions(self.outcome), through=(ir.Definition, ir.Parameter))

    @cached_property
    def predictors(self) -> dict[str, PlottedColumn]:
        """In the order of the data. The number of trials is not one."""
        model, count = self.model, self._trials_expression
        of_groups = {model.data[name].source for name in self.reads & model.data.keys()}
        used = (self.reads | of_groups) - set(self.outcome.columns) - (model.ancestors(count) if count else set())
        indexes = {lookup.column for lookup in self._lookups} | self._positions
        found = {}
        for name, column in model.data.items():
            if name in used and column.dims == (self.axis,) and (known := column.values[~np.isnan(column.values)]).size:
                is_label = name in indexes or column.levels is not None or _is_flag(known)
                is_on_scale = name in indexes and _is_scale(known, column.levels)
                found[name] = PlottedColumn(name, column.values, column.levels, is_label, is_on_scale)
        return found

    @cached_property
    def splitters(self) -> dict[str, PlottedColumn]:
        """The predictors that can split the rows, as labels: those that are, and numbers with few values."""
        return {
            name: replace(column, is_label=True)
            for name, column in self.predictors.items()
            if len(column.distinct) > 1 and (column.is_label or len(column.distinct) <= len(SERIES))
        }

    @cached_property
    def group_columns(self) -> list[str]:
        """The columns that index effects with a hierarchy."""
        return self.replaced_columns(())

    def replaced_columns(self, kept: Collection[str]) -> list[str]:
        """Those of `group_columns` that `groups` acts on, when the columns `kept` stay as fitted."""
        axes = {
            dim for effect in replaced_effects(self.model, kept) if effect.name in self.reads for dim in effect.dims
        }
        indexes = {lookup.column for lookup in self._lookups if lookup.axis in axes}
        return [name for name in self.predictors if name in indexes and name not in kept]

    @cached_property
    def _lookups(self) -> list[ir.Lookup]:
        return [node for node in self._nodes if isinstance(node, ir.Lookup)]

    @cached_property
    def _positions(self) -> set[str]:
        """The names that a subscript reads without rounding or comparing them, so that they must be whole."""
        subscripts = [part for node in self._nodes if isinstance(node, ir.Take) for part in node.positions]
        return self.model.ancestors(*filter(self._is_unrounded, subscripts))

    def _is_unrounded(self, subscript: ir.Expr) -> bool:
        behind = nodes_behind(self.model, subscript)
        return not any(isinstance(node, ir.Apply) and node.operation in STEPS for node in behind)

    @cached_property
    def _nodes(self) -> list[ir.Expr]:
        owners = self.model.owners
        formulas = [part for name in self.reads & owners.keys() for part in owners[name].expressions]
        return list(ir.nodes(*generating_expressions(self.outcome), *formulas))

    def sets_only_spread(self, name: str) -> bool:
        """Whether a column sets only a spread or a bound, as standard errors and times of entry do."""
        if len(self.outcome.cases) > 1 or len(ir.families_of(self.outcome.cases[0].distribution)) > 1:
            return False
        location, arguments = self._family.location, self._plain.arguments
        central = arguments if location is None else [arguments[location]]
        return name not in self.model.ancestors(*central, through=(ir.Definition, ir.Parameter))

    @property
    def _plain(self) -> ir.Plain:
        return ir.families_of(self.outcome.cases[0].distribution)[0]

    @property
    def _family(self) -> distributions.Family:
        return distributions.FAMILIES[self._plain.family]

    @property
    def _trials_expression(self) -> ir.Expr | None:
        bound = self._family.upper
        is_count = self._family.support.whole and self._family.lower is None
        has_one = bound is not None and is_count and len(self.outcome.cases) == 1
        return self._plain.arguments[bound or 0] if has_one else None


def _is_flag(values: NDArray) -> bool:
    """Whether a column of numbers only tells two kinds of row apart."""
    return bool(np.isin(values, (0, 1)).all() or len(np.unique(values)) <= (2 if len(values) > 4 else 1))


def _is_scale(values: NDArray, levels: Sequence[object] | None) -> bool:
    """Whether an index holds many numbers, or many dates."""
    for level in levels or ():
        try:
            datetime.fromisoformat(level if isinstance(level, str) and level[4::3].startswith("--") else "")
        except ValueError:
            return False
    return len(np.unique(values)) > MOST_NUMBERED_KINDS


def row_numbers(response: Response) -> PlottedColumn:
    return PlottedColumn("row", response.model.axes[str(response.axis)].labels.astype(float), None, False)


def responses(model: ir.Model, outcomes: Sequence[ir.Outcome], only: str | None = None) -> list[Response]:
    """`outcomes` may be those of the same model on other rows. Of a joint outcome, `only` picks one column."""
    columns = {column for outcome in outcomes for column in outcome.columns}
    own = [outcome for outcome in model.outcomes if columns.issuperset(outcome.columns)]
    found = [Response(model, outcome, column) for outcome in own for column in outcome.columns]
    return [one for one in found if one.name == only] or found


def label_ticks(axis: Axis, places: NDArray, texts: Sequence[str]) -> None:
    """Words that would collide are broken into lines, or else slanted. A finished plot drops any that still do."""
    room = points_across(axis.axes) / (len(texts) + 0.5) - GAP * TICK_SIZE
    whole = [label(text, LONGEST_TICK) for text in texts]
    broken = [wrapped_label(text, BROKEN_TICK, lines=3) for text in texts]
    is_cut = any("..." in shown and "..." not in text for shown, text in zip(broken, texts, strict=True))
    for shown in [whole] if is_cut else [whole, broken]:
        if max(width_of(text, FontProperties(size=TICK_SIZE)) for text in shown) <= room:
            axis.set_ticks(places, shown)
            return
    axis.set_ticks(places, whole)
    for text in axis.get_ticklabels() if max(map(len, whole)) > 3 else ():
        text.set(rotation=45, horizontalalignment="right", rotation_mode="anchor")
