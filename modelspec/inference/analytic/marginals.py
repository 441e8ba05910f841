"""The figures of one quantity whose distribution is known: a list of values, or a monotone function of another."""

from abc import ABC, abstractmethod
from functools import cached_property

import numpy as np

from modelspec.functions.operations import Array
from modelspec.inference.analytic.continuous import Conjugate, Normal
from modelspec.inference.analytic.counts import Discrete
from modelspec.inference.analytic.moments import continuous_moments, count_moments
from modelspec.inference.analytic.nodes import CORE, TAILS, nodes_of, usable_nodes
from modelspec.inference.analytic.reduction import Reduced, X
from modelspec.stats import intervals

CELLS = 40_000  # of equal probability, for a region in several pieces


class Marginal(ABC):
    mean: float
    sd: float
    mcse = 0.0

    @property
    @abstractmethod
    def mode(self) -> float: ...

    @abstractmethod
    def quantile(self, share: float) -> float: ...

    @abstractmethod
    def hpd(self, prob: float) -> intervals.Region: ...

    def eti(self, prob: float) -> tuple[float, float]:
        return self.quantile((1 - prob) / 2), self.quantile((1 + prob) / 2)


class Listed(Marginal):
    """An interval holds at least its probability, and includes both its ends."""

    def __init__(self, values: Array, masses: Array) -> None:
        self.values, position = np.unique(values[masses > 0], return_inverse=True)
        self.masses = np.bincount(position, masses[masses > 0]) / masses.sum()
        with np.errstate(all="ignore"):
            self.mean = float(self.masses @ self.values)
            self.sd = float(np.sqrt(self.masses @ (self.values - self.mean) ** 2))

    @property
    def mode(self) -> float:
        return float(self.values[self.masses.argmax()])

    def quantile(self, share: float) -> float:
        return float(self.values[np.searchsorted(np.cumsum(self.masses)[:-1], share * (1 - 1e-12))])

    def hpd(self, prob: float) -> intervals.Region:
        inside = intervals.densest(self.masses, self.masses, prob)
        return [(float(self.values[start]), float(self.values[stop - 1])) for start, stop in intervals.runs(inside)]


class Monotone(Marginal):
    """A strictly monotone function of the variable of `distribution`."""

    def __init__(self, reduced: Reduced, distribution: Conjugate, rising: bool, mean: float, sd: float) -> None:
        self.reduced, self.distribution, self.rising, self.mean, self.sd = reduced, distribution, rising, mean, sd

    @cached_property
    def mode(self) -> float:
        if self.reduced.line:
            return float(self.reduced.at(self.distribution.mode))
        x, heights = self._profile
        peak = int(heights.argmax())
        for end in (0, -1):
            if heights[end] >= heights[peak] - 1e-6:
                return float(self.reduced.at(np.array(self.distribution.support[end])))
        for _ in range(4):
            x = np.linspace(x[max(peak - 1, 0)], x[min(peak + 1, len(x) - 1)], 41)
            peak = int(self._height(x).argmax())
        return float(self.reduced.at(x[peak]))

    def quantile(self, share: float) -> float:
        return float(
            self.reduced.at(
                self.distribution.quantile(share) if self.rising else self.distribution.upper_quantile(share)
            )
        )

    def shortest(self, prob: float) -> tuple[float, float]:
        if self.reduced.line:
            lower, upper = np.sort(self.reduced.at(np.array(intervals.shortest(self.distribution, prob))))
        else:
            lower, upper = intervals.shortest(self.distribution, prob, self._height, self.reduced.at)
        return float(lower), float(upper)

    def hpd(self, prob: float) -> intervals.Region:
        heights = self._profile[1]
        rim = np.minimum(np.maximum.accumulate(heights), np.maximum.accumulate(heights[::-1])[::-1])
        if (rim - heights).max() < 1e-4:  # no valley
            return [self.shortest(prob)]
        x = self.distribution.quantile(np.linspace(0, 1, CELLS + 1))
        edges = self.reduced.at(x)
        inside = intervals.densest(-abs(np.diff(edges)), np.ones(CELLS), prob)
        ends = [sorted(edges[[start, stop]].tolist()) for start, stop in intervals.runs(inside)]
        return sorted((lower, upper) for lower, upper in ends)

    @cached_property
    def _profile(self) -> tuple[Array, Array]:
        x = nodes_of(self.distribution)[CORE]
        heights = self._height(x)
        return x[np.isfinite(heights)], heights[np.isfinite(heights)]

    def _height(self, x: Array) -> Array:
        """The log density of the function's value, less a constant."""
        if self.reduced.line:
            return self.distribution.log_density(x)
        lower, upper = self.distribution.support
        step = 1e-4 * np.minimum(np.minimum(x - lower, upper - x), self.distribution.sd)
        before, after = x - step, x + step
        with np.errstate(all="ignore"):
            slope = (self.reduced.at(after) - self.reduced.at(before)) / (after - before)
            return self.distribution.log_density(x) - np.log(abs(slope))


def marginal_of(reduced: Reduced) -> Marginal | None:
    """None where the function is not monotone and smooth, or has no value somewhere."""
    distribution = reduced.distribution
    if isinstance(distribution, Discrete):
        return _of_count(reduced, distribution)
    if not isinstance(distribution, Conjugate):
        return None
    if not distribution.sd > 0:
        return Listed(reduced.at(distribution.mean).reshape(1), np.ones(1))
    if reduced.line and isinstance(distribution, Normal):
        distribution = distribution.on_line(*reduced.line)
        return Monotone(
            Reduced(reduced.model, distribution, X, (0.0, 1.0)),
            distribution,
            True,
            float(distribution.mean),
            float(distribution.sd),
        )
    if reduced.line:
        offset, slope = reduced.line
        return Monotone(
            reduced,
            distribution,
            slope > 0,
            float(offset + slope * distribution.mean),
            float(abs(slope) * distribution.sd),
        )
    x = nodes_of(distribution)
    values = reduced.at(x)
    usable = usable_nodes(distribution, x, values)
    if usable is None:
        return None
    rising = bool(values[usable][-1] > values[usable][0])
    steps = np.diff(values[usable]) * (1 if rising else -1)
    if (steps < -1e-14 * abs(values[usable][1:])).any() or (steps[TAILS[usable][1:] > 1e-4] <= 0).any():
        return None
    found = continuous_moments(reduced, distribution, values, usable)
    return Monotone(reduced, distribution, rising, *found) if found else None


def _of_count(reduced: Reduced, distribution: Discrete) -> Marginal | None:
    values = reduced.at(distribution.values)
    if np.isnan(values).any():
        return None
    listed = Listed(values, distribution.masses)
    if reduced.line:
        return listed
    found = count_moments(reduced, distribution, values)
    if found is None:
        return None
    listed.mean, listed.sd = found
    return listed
