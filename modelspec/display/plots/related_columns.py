"""Columns that were computed from others before the fit, such as `x2 = x^2`, and so can't be held while those vary."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import partial

import numpy as np
from numpy.typing import NDArray
from scipy.interpolate import PchipInterpolator
from scipy.special import gammaln

from modelspec.display.plots.columns import PlottedColumn

# Errors are in standard deviations of the column. Noise of 1% is a correlation of 0.99995, which measurements of
# different things don't reach, while a column that was rounded to three digits stays below it.
EXACT = 0.01
COARSEST_STEP = 0.25  # to which a column may have been rounded. What is let through correlates at 0.996 or more.
# Where rows with one `x` agree exactly there is no noise to rule out, only a curve too jagged to interpolate.
SMOOTH = 0.1
CHANCE = 1e-4  # of steps so tidy in a column that has nothing to do with `x`
SPARE_POINTS = 3  # beyond those that a formula could pass through whatever they were
FEWEST_TO_INTERPOLATE = 8  # values of `x`
MOST_DUMMIES = 6  # labels whose indicators are tried in a product
SCREENED_ROWS = 40  # rule nearly every column out cheaply

type Terms = Callable[..., list[NDArray]]

_FORMULAS: tuple[Terms, ...] = (
    lambda x: [x],
    lambda x: [x**2],
    lambda x: [np.log(x)],
    lambda x: [np.sqrt(x)],
    lambda x: [1 / x],
    lambda x: [x - x.flat[0], (x - x.flat[0]) ** 2],
    lambda x: [x - x.flat[0], (x - x.flat[0]) ** 2, (x - x.flat[0]) ** 3],
)


@dataclass(frozen=True)
class Relation:
    """A column's values are `compute` of those of the columns `sources`."""

    sources: tuple[str, ...]
    compute: Callable[..., NDArray]


def relations(x: PlottedColumn, others: Mapping[str, PlottedColumn]) -> dict[str, Relation]:
    """Those of `others` that are functions of `x`, of one another, or of both. Each comes after its sources."""
    found = functions_of(x, others)
    sources: set[str] = set()
    for source in others.values():
        if source.name not in found and not source.is_label:
            rest = [other for name, other in others.items() if name not in {*found, *sources, source.name}]
            following = _by_formula(source, rest)
            found |= following
            sources |= {source.name} if following else set()
    for source in others.values():
        for terms in () if source.name in found or x.levels else _products(source):
            rest = [other for name, other in others.items() if name not in {*found, *sources, source.name}]
            following = _fitted(terms, (x, source), rest)
            sums = _fitted(
                lambda *values, terms=terms: terms(*values)[:-1], (x, source), [others[name] for name in following]
            )
            found |= {name: relation for name, relation in following.items() if name not in sums}
    return found


def functions_of(x: PlottedColumn, others: Mapping[str, PlottedColumn]) -> dict[str, Relation]:
    """Those of `others` that `x` alone settles."""
    found = {} if x.is_label else _by_formula(x, list(others.values()))
    for name, other in others.items():
        if name not in found and (compute := _from_values(x, other)):
            found[name] = Relation((x.name,), compute)
    return found


def is_settled_by(label: PlottedColumn, column: PlottedColumn) -> bool:
    """Whether `column` has one value for each label, in more rows than there are labels."""
    both = ~np.isnan(label.values + column.values)
    distinct, first, which = np.unique(label.values[both], return_index=True, return_inverse=True)
    return len(distinct) < both.sum() and np.array_equal(column.values[both][first][which], column.values[both])


def _products(source: PlottedColumn) -> Iterator[Terms]:
    """The terms of an interaction with `source`. The last is the product."""
    if source.levels is None:
        yield lambda x, z: [x, z, x * z]
    elif len(source.distinct) <= MOST_DUMMIES:
        for code in source.distinct:
            yield lambda x, z, code=code: [x, z == code, x * (z == code)]


def _by_formula(source: PlottedColumn, columns: list[PlottedColumn]) -> dict[str, Relation]:
    found: dict[str, Relation] = {}
    for terms in _FORMULAS:
        found |= _fitted(terms, (source,), [column for column in columns if column.name not in found])
    return found


def _fitted(terms: Terms, sources: tuple[PlottedColumn, ...], columns: list[PlottedColumn]) -> dict[str, Relation]:
    """The numeric `columns` that are a constant plus multiples of the `terms`."""
    columns = [column for column in columns if not column.is_label]
    columns = _screened(terms, sources, columns)
    if not columns:
        return {}
    known = np.flatnonzero(~np.isnan(sum(column.values for column in (*sources, *columns))))
    inputs = [source.values[known] for source in sources]
    design = _design(terms, inputs, inputs) if len(known) else np.empty((0, 0))
    if not np.isfinite(design).all() or len(known) < design.shape[1] + SPARE_POINTS:
        return {}
    if len(np.unique(design, axis=0)) <= design.shape[1]:
        return {}
    values = np.stack([column.values[known] for column in columns], axis=1)
    weights, errors = _least_squares(design, values)
    names = tuple(source.name for source in sources)
    return {
        column.name: Relation(names, lambda *new, own=own: _design(terms, inputs, list(new)) @ own)
        for column, own, error in zip(columns, weights.T, errors, strict=True)
        if error < _tolerance(column)
    }


def _screened(terms: Terms, sources: tuple[PlottedColumn, ...], columns: list[PlottedColumn]) -> list[PlottedColumn]:
    """The `columns` that the first rows don't rule out."""
    inputs = [source.values[:SCREENED_ROWS] for source in sources]
    design = _design(terms, inputs, inputs)
    if not columns or not np.isfinite(design).all():
        return columns if np.isnan(inputs).any() else []
    errors = _least_squares(design, np.stack([column.values[:SCREENED_ROWS] for column in columns], axis=1))[1]
    return [column for column, error in zip(columns, errors, strict=True) if not error > _tolerance(column)]


def _tolerance(column: PlottedColumn) -> float:
    """The root mean square error that a formula may leave. Rounding to a step leaves 0.29 of it on average."""
    gaps = np.diff(column.distinct)
    step = gaps.min(initial=np.inf)
    if len(column.distinct) == len(column.values) or not step < COARSEST_STEP * column.spread:
        return EXACT * column.spread
    is_rounded = np.allclose(gaps / step, np.round(gaps / step), rtol=0, atol=1e-3)
    return max(EXACT * column.spread, 0.35 * step if is_rounded else 0)


def _least_squares(design: NDArray, values: NDArray) -> tuple[NDArray, NDArray]:
    """The weights for each column of `values`, and its root mean square error."""
    weights = np.linalg.pinv(design, rtol=1e-10) @ values  # terms that repeat one another differ by rounding
    return weights, np.sqrt(np.mean((design @ weights - values) ** 2, axis=0))


@np.errstate(all="ignore")
def _design(terms: Terms, fitted: list[NDArray], new: list[NDArray]) -> NDArray:
    """A constant and the terms at the `new` values, scaled by the `fitted` ones so that units don't matter."""
    count = len(fitted[0])
    columns = np.stack(terms(*(np.concatenate(pair) for pair in zip(fitted, new, strict=True))), axis=1).astype(float)
    spread = columns[:count].std(axis=0)
    scaled = (columns[count:] - columns[:count].mean(axis=0)) / np.where(spread > 0, spread, 1)
    return np.column_stack([np.ones(len(scaled)), scaled])


def _from_values(x: PlottedColumn, column: PlottedColumn) -> Callable[[NDArray], NDArray] | None:
    """A function with no simple formula, read off the data: a value for each label, steps, or a smooth curve."""
    both = ~np.isnan(x.values + column.values)
    points, first = np.unique(x.values[both], return_index=True)
    values, is_repeated = column.values[both][first], len(points) < both.sum()
    if len(np.unique(values)) < 2 or (is_repeated and not is_settled_by(x, column)):
        return None
    nearest = partial(_nearest, points, values)
    if x.is_label:
        return nearest if is_repeated else None
    if _is_stepped(values, column.values[both]):
        return nearest
    if column.is_label or len(points) < FEWEST_TO_INTERPOLATE:
        return None
    error, is_noiseless = _interpolation_error(points, values), 2 * len(points) <= both.sum()
    is_monotonic = (np.diff(values) >= 0).all() or (np.diff(values) <= 0).all()
    if error < EXACT or (is_noiseless and (error < SMOOTH or is_monotonic)):
        return PchipInterpolator(points, values)
    return None


def _nearest(points: NDArray, values: NDArray, x: NDArray) -> NDArray:
    return values[np.searchsorted((points[1:] + points[:-1]) / 2, x)]


def _is_stepped(in_order: NDArray, rows: NDArray) -> bool:
    """Whether each of a few values takes up one stretch of `x`, as in `after = (year > 2000)`."""
    counts = np.unique(in_order, return_counts=True)[1]
    log_chance = gammaln(len(counts) + 1) + gammaln(counts + 1).sum() - gammaln(len(in_order) + 1)
    if len(counts) == 2:  # rows that repeat an `x` and agree are evidence too
        counts = np.unique(rows, return_counts=True)[1]
        log_chance = np.log(2) + gammaln(counts + 1).sum() - gammaln(len(rows) + 1)
    return np.count_nonzero(np.diff(in_order)) == len(counts) - 1 and log_chance < np.log(CHANCE)


def _interpolation_error(points: NDArray, values: NDArray) -> float:
    """The median error of the cubic through each point's four neighbours, where the values aren't level."""
    x, y = (np.lib.stride_tricks.sliding_window_view(array, 5) for array in (points, values))
    gaps = x[:, :, None] - x[:, None, :] + np.eye(5)
    weights = 1 / gaps.prod(axis=2)  # of the fourth divided difference, which is 0 on a cubic
    errors = abs((weights * y).sum(axis=1) / weights[:, 2])
    return float(np.median(errors[np.ptp(y, axis=1) > 0]) / values.std())
