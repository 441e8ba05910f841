"""Truncated distributions, accurate far into the tails."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.random import Generator

from modelspec.distributions.algebra import ArrayAlgebra
from modelspec.distributions.families.bounded import UNIFORM
from modelspec.distributions.numerics import TINY
from modelspec.distributions.truncation import FAR_TAIL, LOG_HALF, Tails, log_between, point_before
from modelspec.functions.operations import Array
from modelspec.simulate.frozen import Frozen, FrozenFamily, Mask, Shape, elements_at

LOG_FAR_TAIL = np.log(FAR_TAIL)  # a range with less probability is inverted on the log scale
MOST_TERMS = 2000  # in the sum for a truncated count's mean

_ARRAYS = ArrayAlgebra()


@dataclass
class FrozenTruncated(Frozen):
    base: Frozen
    lower: Array
    upper: Array

    def __post_init__(self) -> None:
        self.rank, self.whole, self.masses = 0, self.base.whole, self.base.masses

    def draw(self, rng: Generator, shape: Shape) -> Array:
        """Draws that fall inside are kept, and the others are replaced by inverting the CDF."""
        drawn = np.array(self.base.draw(rng, shape))
        outside = ~((drawn >= self.lower) & (drawn <= self.upper) | np.isnan(drawn))
        if outside.any():
            drawn[outside] = self.at(outside).quantile(rng.random(outside.sum()))
        return drawn

    def quantile(self, share: Array) -> Array:
        log_mass = self.log_mass
        found = np.array(
            self.base.quantile(np.minimum(np.exp(self._start.below) + share * np.exp(log_mass), 1 - 1e-16))
        )
        far = np.broadcast_to(log_mass < LOG_FAR_TAIL, found.shape)
        if far.any():
            found[far] = self.at(far)._far_quantile(elements_at(share, far))
        return np.where(log_mass > -np.inf, np.clip(found, self.lower, self.upper), np.nan)

    def _far_quantile(self, share: Array) -> Array:
        on_right = self._start.below > LOG_HALF
        below = np.logaddexp(self._start.below, np.log(share) + self.log_mass)
        above = np.logaddexp(self._end.above, np.log1p(-share) + self.log_mass)
        return self.first_value(
            lambda x: np.where(on_right, above - self.base.log("lccdf", x), self.base.log("lcdf", x) - below)
        )

    @cached_property
    def log_mass(self) -> Array:
        """The log of the probability that `base` puts between the bounds."""
        return log_between(_ARRAYS, self._start, self._end)

    @cached_property
    def _start(self) -> Tails:
        return Tails(self._log_tail, point_before(_ARRAYS, self.lower, self.whole, self.masses))

    @cached_property
    def _end(self) -> Tails:
        return Tails(self._log_tail, self.upper)

    def _log_tail(self, kind: str, value: Array) -> Array:
        """The base's, at a value that may be infinite."""
        finite = np.isfinite(value)
        at_infinity = np.where(value > 0 if kind == "lcdf" else value < 0, 0.0, -np.inf)
        if not finite.any():
            return at_infinity
        return np.where(finite, self.base.log(kind, np.where(finite, value, 0)), at_infinity)

    def log(self, kind: str, value: Array) -> Array:
        if kind == "lpdf":
            inside = (value >= self.lower) & (value <= self.upper)
            return np.where(inside, self.base.log(kind, value) - self.log_mass, -np.inf)
        here = Tails(self._log_tail, value)
        ends = (self._start, here) if kind == "lcdf" else (here, self._end)
        return np.minimum(log_between(_ARRAYS, *ends) - self.log_mass, 0)

    def mean(self) -> Array:
        whole_mean = self.base.mean()
        if self.whole:
            return self._mean_count(whole_mean)
        if isinstance(self.base, FrozenFamily) and self.base.family.is_normal:
            lower, upper = (np.exp(self.base.log("lpdf", end) - self.log_mass) for end in (self.lower, self.upper))
            return whole_mean + self.base.arguments[1] ** 2 * (np.nan_to_num(lower) - np.nan_to_num(upper))
        exists = np.isfinite(whole_mean) | np.isfinite(self.upper - self.lower)
        return np.where(exists, self.expected(lambda x: x, self.log_mass.ndim), np.nan)

    def variance(self) -> Array:
        exists = np.isfinite(self.base.variance()) | np.isfinite(self.upper - self.lower)
        if not self.whole:
            return np.where(exists, super().variance(), np.nan)
        mean, first = self.mean(), np.maximum(np.ceil(self.lower), 0)
        total, left = np.zeros(()), np.ones(())
        for step in range(MOST_TERMS):
            chance = np.exp(self.log("lpdf", first + step))
            total, left = total + chance * (first + step - mean) ** 2, left - chance
            if not np.any(left > 1e-10):
                return total
        return np.where(left > 1e-10, super().variance(), total)

    def _mean_count(self, whole_mean: Array) -> Array:
        """The least value and a sum of upper tails; or, cut only below, the whole mean less the part that is cut."""
        least = np.zeros(())
        if has_negatives := np.any(self.base.cdf(np.array(-1.0)) > 0):
            least = self.base.quantile(np.array(TINY))
        first = np.maximum(np.ceil(self.lower), least)
        is_cut_low = np.isinf(self.upper).all() and first.max() <= 5 and not has_negatives
        if is_cut_low and np.all(self.log_mass > LOG_FAR_TAIL):
            cut = sum(k * (k < first) * np.exp(self.base.log("lpdf", np.full(1, k, float))) for k in range(1, 5))
            return (whole_mean - cut) / np.exp(self.log_mass)
        total = first
        for step in range(MOST_TERMS):
            tail = np.exp(self.log("lccdf", first + step))
            total = total + tail
            if not np.any(tail > 1e-10):
                return total
        return np.where(tail > 1e-10, self.expected(lambda x: x, self.log_mass.ndim), total)

    def at(self, mask: Mask) -> "FrozenTruncated":
        return FrozenTruncated(self.base.at(mask), elements_at(self.lower, mask), elements_at(self.upper, mask))


def truncated(base: Frozen, lower: Array, upper: Array) -> Frozen:
    """A flat distribution between two bounds is uniform."""
    if isinstance(base, FrozenFamily) and not base.family.proper:
        lower = np.maximum(lower, base.family.support.lower)
        if np.isfinite(upper - lower).all():
            return FrozenFamily(UNIFORM, [lower, upper])
    return FrozenTruncated(base, lower, upper)
