"""An outcome as plain vectors of observations, each with its place in the fitted distribution."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from modelspec import distributions, ir
from modelspec.checks.subsets import has_custom
from modelspec.distributions.records import Family
from modelspec.functions.operations import Array
from modelspec.functions.ranges import BINARY
from modelspec.ir.facts.censoring import on_scale_of_lines
from modelspec.ir.facts.generating import uncensored
from modelspec.ir.facts.outcome_rows import censored_cells, true_ranges, value_rank
from modelspec.messages import listing, rows_named
from modelspec.simulate.freezing import Frozen, FrozenFamily, FrozenMixture
from modelspec.simulate.outcomes import by_case

type Index = NDArray[np.intp]


@dataclass(frozen=True, eq=False)
class Series:
    """A column of an outcome, or one position of a vector outcome: values that are independent given the parameters.

    `cells` are its places in the flattened column, and `rows` their positions along the column's first axis.
    """

    model: ir.Model
    outcome: ir.Outcome
    column: str
    name: str
    cells: Index
    rows: Index

    def of(self, values: NDArray) -> NDArray:
        """(draws, cells), from draws in the column's shape."""
        flat = np.broadcast_to(values, (len(values), *self.model.data[self.column].values.shape)).reshape(
            len(values), -1
        )
        return flat if len(self.cells) == flat.shape[1] else flat[:, self.cells]

    def only(self, kept: NDArray[np.bool_]) -> "Series":
        return Series(self.model, self.outcome, self.column, self.name, self.cells[kept], self.rows[kept])

    @cached_property
    def observed(self) -> Array:
        return self.model.data[self.column].values.ravel()[self.cells]

    @cached_property
    def axis(self) -> ir.Axis | None:
        dims = self.model.dims_of(self.column)
        return self.model.axes[dims[0]] if dims else None

    @cached_property
    def families(self) -> list[Family]:
        plains = [plain for case in self.outcome.cases for plain in ir.families_of(case.distribution)]
        return [distributions.FAMILIES[plain.family] for plain in plains]

    @property
    def line(self) -> int:
        return self.outcome.span.line

    @property
    def has_ties(self) -> bool:
        """Whether single values have a chance of their own."""
        return not all(family.is_continuous for family in self.families)

    @property
    def family(self) -> Family:
        return self.families[0]

    @property
    def is_whole(self) -> bool:
        return all(family.support.whole for family in self.families)

    @cached_property
    def is_categorical(self) -> bool:
        """Whether values are categories, such as yes and no, so that their spread and tails mean nothing."""
        plains = [plain for case in self.outcome.cases for plain in ir.families_of(case.distribution)]
        return all(_gives_a_category(self.model, plain) for plain in plains)

    @cached_property
    def censored(self) -> tuple[NDArray[np.bool_], NDArray[np.bool_]]:
        """Where the true value is at most, and where at least, the recorded one."""
        left, right = censored_cells(self.model, self.outcome, self.column)
        return left.ravel()[self.cells], right.ravel()[self.cells]

    @cached_property
    def true_ranges(self) -> tuple[Array, Array]:
        """The least and the greatest that each true value can be, in the shape of the whole column."""
        return true_ranges(self.model, self.outcome, self.column)

    def labels(self, positions: Index) -> list:
        return [] if self.axis is None else list(dict.fromkeys(self.axis.labels[self.rows[positions]].tolist()))

    def named(self, positions: Index) -> str:
        """`rows 3 and 17`, by the user's numbers."""
        if self.axis is None:
            return "the observed value"
        labels = self.labels(positions)
        return f"{self.axis.column} {listing(labels)}" if self.axis.kind == "labels" else rows_named(labels)

    def cdf(self, evaluator: ir.Evaluator, value: Array | float, strictly: bool = False) -> Array:
        """The chance of a value at most `value`, or `strictly` below it, as (draws, cells)."""
        level = on_scale_of_lines(self.outcome, np.asarray(value, dtype=float))
        level = np.nextafter(level, -np.inf) if strictly else level
        return self.by_distribution(evaluator, lambda distribution: self._cdf_of(distribution, level[None]))

    def _cdf_of(self, distribution: Frozen, value: Array) -> Array:
        if self.follows_gaps and isinstance(distribution, FrozenFamily) and distribution.family.in_sequence:
            return _cdf_given_fuller_columns(distribution, value, self.model.observed(self.outcome))
        return _marginal_cdf(distribution, value, len(self.outcome.dims))

    @cached_property
    def follows_gaps(self) -> bool:
        """Whether it is part of a joint outcome with gaps. Which rows are there may depend on the other parts."""
        is_joint = value_rank(self.outcome) == 1 and len(self.outcome.dims) == 2
        return is_joint and bool(np.isnan(self.model.observed(self.outcome)).any())

    def means(self, evaluator: ir.Evaluator) -> Array:
        """The mean of each value's distribution before any censoring, on the scale of its line, as (draws, cells)."""
        cases = tuple(replace(case, distribution=uncensored(case.distribution)) for case in self.outcome.cases)
        return self.of(
            by_case(replace(self.outcome, cases=cases), evaluator, lambda frozen: frozen.mean())[self.column]
        )

    def by_distribution(self, evaluator: ir.Evaluator, compute: Callable[[Frozen], Array]) -> Array:
        return self.of(by_case(self.outcome, evaluator, compute)[self.column])


def _gives_a_category(model: ir.Model, plain: ir.Plain) -> bool:
    family = distributions.FAMILIES[plain.family]
    if family.trials is None:
        return family.categories is not None or family.support is BINARY
    trials = plain.arguments[family.trials]
    return model.is_known(trials) and bool(np.nanmax(ir.known_value(model, trials)) <= 1)


def _marginal_cdf(distribution: Frozen, value: Array, rank: int) -> Array:
    """Of each element of a vector. A vector that runs along the rows is taken one row at a time, given those before."""
    if not distribution.rank:
        return distribution.cdf(value)
    if isinstance(distribution, FrozenMixture):
        pairs = zip(distribution.weights, distribution.components, strict=True)
        return np.sum([weight[..., None] * _marginal_cdf(one, value, 2) for weight, one in pairs], axis=0)
    assert isinstance(distribution, FrozenFamily)
    if distribution.family.in_sequence and rank <= 1:
        return distribution.family.in_sequence(value, *distribution.arguments)
    assert distribution.family.marginal is not None
    name, *arguments = distribution.family.marginal(*distribution.arguments)
    return distributions.cdf(distributions.FAMILIES[name], value, *arguments)


def _cdf_given_fuller_columns(distribution: FrozenFamily, value: Array, observed: Array) -> Array:
    """Of each element of a row, given those of its elements whose columns have fewer gaps.

    So a column that is missing wherever another is high is not taken to run low.
    """
    *shapes, mean, factor = distribution.arguments
    assert distribution.family.in_sequence is not None
    draws = max(len(argument) for argument in distribution.arguments)
    mean, value = (np.broadcast_to(part, (draws, *observed.shape)) for part in (mean, value))
    found, gaps = np.full(mean.shape, np.nan), np.isnan(observed)
    patterns, which = np.unique(~gaps, axis=0, return_inverse=True)
    counts = gaps.sum(axis=0)
    for number, there in enumerate(patterns):
        rows = np.flatnonzero(which == number)
        *own_shapes, own_factor = (part if part.shape[1] == 1 else part[:, rows] for part in (*shapes, factor))
        for position in np.flatnonzero(there):
            order = np.append(np.flatnonzero(there & (counts < counts[position])), position)
            values = np.repeat(observed[None, rows][..., order], draws, axis=0)
            values[..., -1] = value[:, rows, position]
            triangle = np.linalg.qr(own_factor[..., order, :].mT, mode="r").mT  # no error for an impossible draw
            triangle *= np.sign(np.diagonal(triangle, axis1=-2, axis2=-1))[..., None, :]
            chances = distribution.family.in_sequence(values, *own_shapes, mean[:, rows][..., order], triangle)
            found[:, rows, position] = chances[..., -1]
    return found


def why_unchecked(model: ir.Model, outcome: ir.Outcome) -> str | None:
    if has_custom(outcome):
        return "a `custom` density gives no way to simulate it"
    if model.ancestors(*(case.where for case in outcome.cases if case.where is not None)) & set(outcome.columns):
        return "its own values choose which line applies to each row"
    if any(
        distributions.FAMILIES[plain.family].rank > 1
        for case in outcome.cases
        for plain in ir.families_of(case.distribution)
    ):
        return "there are no such checks for a matrix"
    return None


def series_of(model: ir.Model, outcome: ir.Outcome) -> Iterator[Series]:
    """Missing values are left out."""
    vectors = value_rank(outcome) > 0
    for column in outcome.columns:
        values = model.data[column].values
        cells = np.flatnonzero(~np.isnan(values))
        rows = cells // (values.size // len(values)) if values.ndim else cells
        if not (vectors and values.ndim > 1):
            yield Series(model, outcome, column, column, cells, rows)
            continue
        for position, label in enumerate(model.axes[outcome.dims[-1]].labels):
            own = cells % values.shape[-1] == position
            yield Series(model, outcome, column, f"{column}[, {label}]", cells[own], rows[own])
