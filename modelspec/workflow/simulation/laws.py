"""Distributions of the IR with numbers for their arguments: draws, densities, quantiles and means."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property, reduce

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from modelspec import ir, library
from modelspec.library.operations import Array
from modelspec.library.records import Family
from modelspec.messages import Problem, Span, SpecError

type Shape = tuple[int, ...]
type Mask = NDArray[np.bool_]

LOG_HALF = np.log(0.5)
LOG_FAR_TAIL = np.log(1e-6)  # a range with less probability is inverted on the log scale
MOST_TERMS = 2000  # in the sum for a truncated count's mean


class CannotSimulate(Exception):
    """The model has no draws to give. `reason` is a clause in lower case, with no full stop."""

    def __init__(self, reason: str, span: Span | None = None) -> None:
        super().__init__(reason, span)
        self.reason, self.span = reason, span

    def __str__(self) -> str:
        return self.reason

    def as_mistake(self, model: ir.Model, fix: str) -> SpecError:
        problem = Problem("cannot-simulate", f"Values can't be drawn, because {self.reason}.", self.span, fix)
        return SpecError(problem, model.spec.source)


@contextmanager
def drawing(name: str, span: Span) -> Iterator[None]:
    """Say which variable could not be simulated. Overflow is a result here, so NumPy stays quiet about it."""
    try:
        with np.errstate(all="ignore"):
            yield
    except CannotSimulate as error:
        raise (error if error.span else CannotSimulate(f"`{name}` has {error.reason}", span)) from None


class Law(ABC):
    """All its arrays broadcast together, apart from the last axes of vector and matrix arguments."""

    rank: int  # of one value
    whole: bool

    @abstractmethod
    def draw(self, rng: Generator, shape: Shape) -> Array: ...

    @abstractmethod
    def log(self, kind: str, value: Array) -> Array:
        """`kind` is "lpdf", "lcdf" or "lccdf"."""

    @abstractmethod
    def mean(self) -> Array: ...

    @abstractmethod
    def at(self, mask: Mask) -> "Law":
        """The elements where `mask` holds, along one axis."""

    def cdf(self, value: Array) -> Array:
        return np.exp(self.log("lcdf", value))

    def quantile(self, share: Array) -> Array:
        return self.first_value(lambda x: self.log("lcdf", x) - np.log(share))

    def first_value(self, excess: Callable[[Array], Array]) -> Array:
        """The least value at which the rising `excess` reaches 0, by bisecting the floats' bit patterns."""

        def as_float(order: NDArray[np.int64]) -> Array:
            value = np.copysign(np.abs(order).view(float), order)
            return np.floor(value) if self.whole else value

        high = np.full(np.shape(excess(np.zeros(1))), np.float64(2.0**62 if self.whole else 1e300).view(np.int64))
        low = -high
        for _ in range(64):
            middle = (low >> 1) + (high >> 1) + (low & high & 1)
            found = excess(as_float(middle))
            reached = np.where(np.isnan(found), middle > 0, found >= 0)
            low, high = np.where(reached, low, middle), np.where(reached, middle, high)
        return np.where(np.isnan(excess(as_float(high))), np.nan, as_float(high) + 0.0)

    def expected(self, function: Callable[[Array], Array], rank: int) -> Array:
        """The mean of `function` of the value, by quadrature over normal scores."""
        scores, weights = np.polynomial.hermite_e.hermegauss(20)
        shares = library.cdf(library.FAMILIES["Normal"], scores, np.zeros(1), np.ones(1))
        terms = (
            weight * function(self.quantile(np.full((1,) * rank, share)))
            for share, weight in zip(shares, weights / weights.sum(), strict=True)
        )
        return reduce(np.add, terms)


def _at(array: Array, mask: Mask, rank: int = 0) -> Array:
    return np.broadcast_to(array, mask.shape + array.shape[array.ndim - rank :])[mask]


@dataclass
class FamilyLaw(Law):
    family: Family
    arguments: list[Array]

    def __post_init__(self) -> None:
        self.rank, self.whole = self.family.rank, self.family.support.whole

    def draw(self, rng: Generator, shape: Shape) -> Array:
        if not self.family.proper:
            raise CannotSimulate(f"the improper distribution `{self.family.name}()`, which has no draws")
        return library.draw(self.family, rng, shape, *self.arguments)

    def log(self, kind: str, value: Array) -> Array:
        return library.log_density(self.family, kind, value, *self.arguments)

    def cdf(self, value: Array) -> Array:
        return library.cdf(self.family, value, *self.arguments)

    def quantile(self, share: Array) -> Array:
        return library.quantile(self.family, share, *self.arguments)

    def mean(self) -> Array:
        return library.mean(self.family, *self.arguments)

    def at(self, mask: Mask) -> Law:
        pairs = zip(self.arguments, self.family.arguments, strict=True)
        return FamilyLaw(self.family, [_at(value, mask, argument.rank) for value, argument in pairs])


@dataclass
class MixtureLaw(Law):
    weights: list[Array]
    components: list[Law]

    def __post_init__(self) -> None:
        self.rank, self.whole = self.components[0].rank, all(component.whole for component in self.components)

    def draw(self, rng: Generator, shape: Shape) -> Array:
        left, drawn = rng.random(shape[: len(shape) - self.rank]), np.full(shape, np.nan)
        valid = reduce(np.logical_and, [weight >= 0 for weight in self.weights])
        for weight, component in zip(self.weights, self.components, strict=True):
            drawn = np.where(self._per_value(valid & (left >= 0)), component.draw(rng, shape), drawn)
            left = left - weight
        return drawn

    def log(self, kind: str, value: Array) -> Array:
        pairs = zip(self.weights, self.components, strict=True)
        return reduce(np.logaddexp, (np.log(weight) + component.log(kind, value) for weight, component in pairs))

    def mean(self) -> Array:
        return self._average([component.mean() for component in self.components])

    def expected(self, function: Callable[[Array], Array], rank: int) -> Array:
        return self._average([component.expected(function, rank) for component in self.components])

    def at(self, mask: Mask) -> Law:
        return MixtureLaw([_at(weight, mask) for weight in self.weights], [one.at(mask) for one in self.components])

    def _average(self, parts: list[Array]) -> Array:
        return reduce(
            np.add, (self._per_value(weight) * part for weight, part in zip(self.weights, parts, strict=True))
        )

    def _per_value(self, array: NDArray) -> NDArray:
        return array.reshape(array.shape + (1,) * self.rank)


@dataclass
class TruncatedLaw(Law):
    base: Law
    lower: Array
    upper: Array

    def __post_init__(self) -> None:
        self.rank, self.whole = 0, self.base.whole

    def draw(self, rng: Generator, shape: Shape) -> Array:
        """Draws that fall inside are kept, and the others are replaced by inverting the CDF."""
        drawn = np.array(self.base.draw(rng, shape))
        outside = ~((drawn >= self.lower) & (drawn <= self.upper) | np.isnan(drawn))
        if outside.any():
            drawn[outside] = self.at(outside).quantile(rng.random(outside.sum()))
        return drawn

    def quantile(self, share: Array) -> Array:
        log_mass = self.log_mass
        found = np.array(self.base.quantile(np.minimum(np.exp(self._below[0]) + share * np.exp(log_mass), 1 - 1e-16)))
        far = np.broadcast_to(log_mass < LOG_FAR_TAIL, found.shape)
        if far.any():
            found[far] = self.at(far)._far_quantile(_at(share, far))
        return np.where(log_mass > -np.inf, np.clip(found, self.lower, self.upper), np.nan)

    def _far_quantile(self, share: Array) -> Array:
        on_right = self._below[0] > LOG_HALF
        below = np.logaddexp(self._below[0], np.log(share) + self.log_mass)
        above = np.logaddexp(self._above[1], np.log1p(-share) + self.log_mass)
        return self.first_value(
            lambda x: np.where(on_right, above - self.base.log("lccdf", x), self.base.log("lcdf", x) - below)
        )

    @cached_property
    def log_mass(self) -> Array:
        """The log of the probability that `base` puts between the bounds."""
        return _log_between(self._below, self._above)

    @cached_property
    def _below(self) -> tuple[Array, Array]:
        return self._tails(np.ceil(self.lower) - 1 if self.whole else np.nextafter(self.lower, -np.inf))

    @cached_property
    def _above(self) -> tuple[Array, Array]:
        return self._tails(self.upper)

    def _tails(self, value: Array) -> tuple[Array, Array]:
        """The base's log CDF and its complement."""
        finite = np.isfinite(value)
        ends = np.log(1.0 * (value > 0)), np.log(1.0 * (value < 0))
        if not finite.any():
            return ends
        at = np.where(finite, np.floor(value) if self.whole else value, 0)
        return np.where(finite, self.base.log("lcdf", at), ends[0]), np.where(
            finite, self.base.log("lccdf", at), ends[1]
        )

    def log(self, kind: str, value: Array) -> Array:
        if kind == "lpdf":
            inside = (value >= self.lower) & (value <= self.upper)
            return np.where(inside, self.base.log(kind, value) - self.log_mass, -np.inf)
        here = self._tails(value)
        part = _log_between(self._below, here) if kind == "lcdf" else _log_between(here, self._above)
        return np.minimum(part - self.log_mass, 0)

    def mean(self) -> Array:
        whole_mean = self.base.mean()
        if self.whole:
            return self._mean_count(whole_mean)
        if isinstance(self.base, FamilyLaw) and self.base.family.name == "Normal":
            lower, upper = (np.exp(self.base.log("lpdf", end) - self.log_mass) for end in (self.lower, self.upper))
            return whole_mean + self.base.arguments[1] ** 2 * (np.nan_to_num(lower) - np.nan_to_num(upper))
        exists = np.isfinite(whole_mean) | np.isfinite(self.upper - self.lower)
        return np.where(exists, self.expected(lambda x: x, self.log_mass.ndim), np.nan)

    def _mean_count(self, whole_mean: Array) -> Array:
        """The least value and a sum of upper tails; or, cut only below, the whole mean less the part that is cut."""
        first = np.maximum(np.ceil(self.lower), 0)
        if np.isinf(self.upper).all() and first.max() <= 5 and np.all(self.log_mass > LOG_FAR_TAIL):
            cut = sum(k * (k < first) * np.exp(self.base.log("lpdf", np.full(1, k, float))) for k in range(1, 5))
            return (whole_mean - cut) / np.exp(self.log_mass)
        total = first
        for step in range(MOST_TERMS):
            tail = np.exp(self.log("lccdf", first + step))
            total = total + tail
            if not np.any(tail > 1e-10):
                return total
        return np.where(tail > 1e-10, self.expected(lambda x: x, self.log_mass.ndim), total)

    def at(self, mask: Mask) -> "TruncatedLaw":
        return TruncatedLaw(self.base.at(mask), _at(self.lower, mask), _at(self.upper, mask))


def _log_between(start: tuple[Array, Array], end: tuple[Array, Array]) -> Array:
    """The log probability between two points, from whichever tail keeps its digits."""
    on_right = start[0] > LOG_HALF
    larger, smaller = np.where(on_right, start[1], end[0]), np.where(on_right, end[1], start[0])
    return np.where(smaller >= larger, -np.inf, larger + np.log(-np.expm1(smaller - larger)))


def truncated(base: Law, lower: Array, upper: Array) -> Law:
    """A flat distribution between two bounds is uniform."""
    if isinstance(base, FamilyLaw) and not base.family.proper:
        lower = np.maximum(lower, base.family.support.lower)
        if np.isfinite(upper - lower).all():
            return FamilyLaw(library.FAMILIES["Uniform"], [lower, upper])
    return TruncatedLaw(base, lower, upper)


def given_the_rest(law: Law, values: Array, given: Array) -> Array:
    """Draws or means of a joint Normal, with those that are missing in `given` moved by their regression on the rest."""
    if not (isinstance(law, FamilyLaw) and law.family.name == "MvNormal"):
        return values
    factor = law.arguments[1]
    shape = (max(len(values), len(given), len(factor)), *given.shape[1:])
    rows, given = (
        np.array(np.broadcast_to(values, shape)).reshape(shape[0], -1, shape[-1]),
        given.reshape(len(given), -1, shape[-1]),
    )
    factor = factor.reshape(len(factor), -1, *factor.shape[-2:])
    patterns, which = np.unique(~np.isnan(given[0]), axis=0, return_inverse=True)
    for number, there in enumerate(patterns):
        if there.any() and not there.all():
            at = which == number
            own = factor if factor.shape[1] == 1 else factor[:, at]
            covariance = own[..., there, :] @ own.mT
            slopes = np.linalg.solve(covariance[..., there], covariance[..., ~there])
            rows[np.ix_(range(len(rows)), at, ~there)] += np.vecmat((given[:, at] - rows[:, at])[..., there], slopes)
    return rows.reshape(shape)


def law_of(distribution: ir.Distribution, evaluator: ir.Evaluator, rank: int) -> Law:
    """For values with `rank` axes after that of the draws. A censored value's law is that of the true value."""
    match distribution:
        case ir.Plain(name, arguments):
            family = library.FAMILIES[name]
            pairs = zip(arguments, family.arguments, strict=True)
            return FamilyLaw(family, [ir.raise_rank(evaluator(one), rank - family.rank + of.rank) for one, of in pairs])
        case ir.Truncated(base, lower, upper):
            ends = (lower or ir.const(-np.inf), upper or ir.const(np.inf))
            return truncated(law_of(base, evaluator, rank), *(ir.raise_rank(evaluator(end), rank) for end in ends))
        case ir.Censored(base):
            return law_of(base, evaluator, rank)
        case ir.Mixture(weights, components):
            laws = [law_of(component, evaluator, rank) for component in components]
            return MixtureLaw(
                list(np.moveaxis(ir.raise_rank(evaluator(weights), rank - laws[0].rank + 1), -1, 0)), laws
            )
    raise CannotSimulate("a `custom` density, which gives no way to draw values")


def _rank_of(distribution: ir.Distribution) -> int:
    """The least rank of a value that the arguments broadcast to."""
    match distribution:
        case ir.Plain(name, arguments):
            family = library.FAMILIES[name]
            pairs = zip(arguments, family.arguments, strict=True)
            return family.rank + max((one.rank - of.rank for one, of in pairs), default=0)
        case ir.Truncated(base, lower, upper):
            return max(_rank_of(base), *(end.rank if end else 0 for end in (lower, upper)))
        case ir.Censored(base):
            return _rank_of(base)
        case ir.Mixture(weights, components):
            return max(weights.rank - 1, *map(_rank_of, components))
    return 0


def draw_distribution(distribution: ir.Distribution, evaluator: ir.Evaluator, shape: Shape, rng: Generator) -> Array:
    """`shape` is that of the result: draws first, and the axes of one value last."""
    with np.errstate(all="ignore"):
        return law_of(distribution, evaluator, len(shape) - 1).draw(rng, shape)


def distribution_cdf(distribution: ir.Distribution, evaluator: ir.Evaluator, value: Array) -> Array:
    """`value` has a leading axis of draws, of length 1 for data."""
    rank = max(value.ndim - 1, _rank_of(distribution))
    with np.errstate(all="ignore"):
        return law_of(distribution, evaluator, rank).cdf(ir.raise_rank(value, rank))


def distribution_log_density(distribution: ir.Distribution, evaluator: ir.Evaluator, value: Array) -> Array:
    if isinstance(distribution, ir.Custom):
        return evaluator(distribution.density)
    rank = max(value.ndim - 1, _rank_of(distribution))
    with np.errstate(all="ignore"):
        return law_of(distribution, evaluator, rank).log("lpdf", ir.raise_rank(value, rank))


def distribution_mean(distribution: ir.Distribution, evaluator: ir.Evaluator) -> Array:
    """With a leading axis of draws, and the rank of the arguments."""
    with np.errstate(all="ignore"):
        return law_of(distribution, evaluator, _rank_of(distribution)).mean()
