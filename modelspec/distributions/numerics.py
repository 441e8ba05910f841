"""Densities, draws and quantiles of any family in NumPy, on arrays that broadcast.

This adds to each family's `Numerics` what they all share: invalid arguments, and values outside the support.
"""

from collections.abc import Sequence
from functools import reduce
from importlib import import_module
from typing import Any

import numpy as np
from numpy.random import Generator
from numpy.typing import ArrayLike

from modelspec.distributions.constructions import Shape, first_count
from modelspec.distributions.records import Argument, Family
from modelspec.functions.operations import Array
from modelspec.functions.ranges import Range

TINY = 1e-300
SUM_TOLERANCE = 1e-5  # for a simplex; PyMC's

type Mask = Any  # a boolean array, or True for all


@np.errstate(all="ignore")
def log_density(family: Family, kind: str, value: ArrayLike, *arguments: ArrayLike) -> Array:
    """`kind` is "lpdf", "lcdf" or "lccdf". NaN for a missing value, and -inf for invalid arguments."""
    x = np.asarray(value, dtype=float)
    valid, safe = _checked(family, arguments)
    if kind == "lpdf":
        lower, upper = family.limits(safe)
        inside = _all(family.support.holds(x) & (x >= lower) & (x <= upper), family.rank)
        result, valid = family.numerics.lpdf(x, *safe), valid & inside & _structured(family.support, x)
    else:
        result = _tail(family, x, safe, upper=kind == "lccdf", log=True)
    return _where(_all(x == x, family.rank), _where(valid, result, -np.inf), np.nan, _shape(family, safe, x))


@np.errstate(all="ignore")
def draw(family: Family, rng: Generator, shape: Shape, *arguments: ArrayLike) -> Array:
    """`shape` is that of the result, event axes included. NaN where the arguments are invalid.

    A scale or shape of exactly 0 gives the limit, since wide priors round to it.
    """
    valid, safe = _checked(family, arguments, limits=True)
    return _where(_with_event_axes(valid, family), family.numerics.draw(rng, shape, *safe), np.nan, shape)


@np.errstate(all="ignore")
def cdf(family: Family, value: ArrayLike, *arguments: ArrayLike) -> Array:
    x = np.asarray(value, dtype=float)
    valid, safe = _checked(family, arguments, limits=True)
    return _where(valid & (x == x), _tail(family, x, safe, upper=False, log=False), np.nan, _shape(family, safe, x))


@np.errstate(all="ignore")
def quantile(family: Family, q: ArrayLike, *arguments: ArrayLike) -> Array:
    """The smallest value whose cdf is at least `q`."""
    level = np.asarray(q, dtype=float)
    valid, safe = _checked(family, arguments, limits=True)
    valid = valid & (level >= 0) & (level <= 1)
    result = (family.numerics.quantile or _searcher(family))(np.where(valid, level, 0.5), *safe)
    return _where(valid, np.clip(result, *family.limits(safe)), np.nan, _shape(family, safe, level))


def mean(family: Family, *arguments: ArrayLike) -> Array:
    """NaN or inf where there is none. The result may be smaller than the arguments, and broadcasts with them."""
    return _moment(family, family.numerics.mean, arguments)


def variance(family: Family, *arguments: ArrayLike) -> Array:
    """As `mean`, for a family whose record has a formula."""
    return _moment(family, family.numerics.variance, arguments)


@np.errstate(all="ignore")
def chances(family: Family, *arguments: ArrayLike) -> list[Array]:
    """The chance of each category, for a family whose record has a formula; 0 where the arguments are invalid."""
    assert family.numerics.chances is not None
    valid, safe = _checked(family, arguments)
    return [_where(valid, chance, 0.0, _shape(family, safe)) for chance in family.numerics.chances(*safe)]


@np.errstate(all="ignore")
def _moment(family: Family, formula: Any, arguments: Sequence[ArrayLike]) -> Array:
    valid, safe = _checked(family, arguments, limits=True)
    result = formula(*safe)
    return _where(_with_event_axes(valid, family), result, np.nan, () if family.rank else _shape(family, safe))


def _tail(family: Family, x: Array, arguments: Sequence[Array], upper: bool, log: bool) -> Array:
    """P(X <= x), or if `upper` P(X > x)."""
    numerics: Any = family.numerics
    if numerics.cdf is None:
        raise ValueError(f"{family.name} has no distribution function")
    low, high = family.limits(arguments)
    x = np.floor(x) if family.support.whole else x
    if log and (exact := numerics.lccdf if upper else numerics.lcdf):
        result = exact(x, *arguments)
    else:
        by_complement = upper and numerics.sf is None
        result = (
            1 - numerics.cdf(x, *arguments)
            if by_complement
            else (numerics.sf if upper else numerics.cdf)(x, *arguments)
        )
        result = np.log(np.clip(result, 0, 1)) if log else np.clip(result, 0, 1)
    before, after = np.log([upper, not upper], dtype=float) if log else (float(upper), float(not upper))
    return _where(x < high, _where((x >= low) & (x > -np.inf), result, before), after)


def _searcher(family: Family) -> Any:
    """The quantile function of a family that has none in closed form."""

    def excess(x: Array, level: Array, *arguments: Array) -> Array:
        return _tail(family, x, arguments, upper=False, log=False) - level

    def search(level: Array, *arguments: Array) -> Array:
        if family.support.whole:
            return first_count(lambda *operands: ~(excess(*operands) < 0), level * (1 - 1e-14), *arguments)
        roots = import_module("scipy.optimize.elementwise")
        operands = (level.clip(TINY, 1 - 1e-16), *arguments)
        bracket = roots.bracket_root(excess, family.numerics.mean(*arguments) - 1, args=operands).bracket
        return roots.find_root(excess, bracket, args=operands).x

    return search


def _checked(family: Family, arguments: Sequence[ArrayLike], limits: bool = False) -> tuple[Mask, list[Array]]:
    """Where the arguments are valid, and the arguments with harmless values elsewhere."""
    valid: Mask = np.True_
    safe = []
    for record, given in zip(family.arguments, arguments, strict=True):
        values = np.array(given, dtype=float, ndmin=record.rank, copy=None)
        if limits and record.range.open and record.range.lower == 0 and not values.all():
            values = np.where(values == 0, TINY, values)
        fine = _all(_within(record.range, values), record.rank) & _structured(record.range, values)
        if not fine.all():
            valid = valid & fine
            values = np.where(fine[(..., *(None,) * record.rank)], values, _harmless(record, values))
        safe.append(values)
    if family.lower is not None and family.upper is not None:
        in_order = np.less_equal if family.support.whole else np.less
        valid = valid & in_order(safe[family.lower], safe[family.upper])
    return valid, safe


def _within(allowed: Range, values: Array) -> Mask:
    """As `Range.holds`, but infinite values pass. The usual case takes two passes and no memory."""
    ends = np.array([values.min(initial=np.inf), values.max(initial=-np.inf)])
    if not allowed.whole and allowed.holds(ends).all():
        return np.True_
    return allowed.holds(values.clip(-np.finfo(float).max, np.finfo(float).max))


def _structured(allowed: Range, values: Array) -> Mask:
    match allowed.structure:
        case "simplex":
            return np.abs(values.sum(-1) - 1) <= SUM_TOLERANCE
        case "ordered":
            return (np.diff(values) >= 0).all(-1)
        case "covariance factor" | "correlation factor":
            return (np.diagonal(values, axis1=-2, axis2=-1) > 0).all(-1)
    return np.True_


def _harmless(record: Argument, values: Array) -> Any:
    if record.rank == 2:
        return np.eye(values.shape[-1])
    return 1 / values.shape[-1] if record.rank else 1.0


def _all(mask: Mask, rank: int) -> Mask:
    return mask.all(tuple(range(-rank, 0))) if rank and mask.ndim else mask


def _with_event_axes(valid: Mask, family: Family) -> Mask:
    return valid[(..., *(None,) * family.rank)]


def _shape(family: Family, arguments: Sequence[Array], value: Array | None = None) -> Shape:
    """The shape that the arguments and a value broadcast to, less their event axes."""
    ranked = [(array, record.rank) for array, record in zip(arguments, family.arguments, strict=True)]
    ranked += [] if value is None else [(value, family.rank)]
    return reduce(np.broadcast_shapes, (array.shape[: array.ndim - rank] for array, rank in ranked), ())


def _where(mask: Mask, values: Any, otherwise: float, shape: Shape = ()) -> Array:
    """`np.where` as float64, of at least `shape`, with no copy where the mask is all true."""
    result = np.asarray(values if mask.all() else np.where(mask, values, otherwise), dtype=float)
    full = np.broadcast_shapes(result.shape, mask.shape, shape)
    return result if result.shape == full else np.broadcast_to(result, full).copy()
