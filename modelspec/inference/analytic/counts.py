"""Distributions on few enough values to list them."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy import special

from modelspec.functions.operations import Array

MOST_VALUES = 2_000_000
NEGLIGIBLE = 1e-40
LOG_SMALLEST = -745  # the log of the least positive float


@dataclass(frozen=True, eq=False)
class Discrete:
    """`values` ascend, and `masses` sum to 1. Counts that go on for ever have a `log_mass`, for any count."""

    values: Array
    masses: Array
    log_mass: Callable[[Array], Array] | None = None

    def in_full(self) -> "Discrete":
        """With every count whose mass a float can hold, unless those are too many."""
        if self.log_mass is None:
            return self
        end = self.values[-1]
        while end < MOST_VALUES and self.log_mass(end) > LOG_SMALLEST:
            end *= 2
        if end >= MOST_VALUES:
            return self
        counts = np.arange(end + 1)
        return Discrete(counts, special.softmax(self.log_mass(counts)), self.log_mass)


def beta_binomial(trials: int, a: float, b: float) -> Discrete | None:
    """None if there are too many values."""
    if trials >= MOST_VALUES:
        return None
    k = np.arange(trials + 1.0)
    return Discrete(k, special.softmax(special.betaln(k + a, trials - k + b) - special.betaln(k + 1, trials - k + 1)))


def negative_binomial(shape: float, rate: float) -> Discrete | None:
    """A Poisson count whose mean is Gamma(shape, rate), as far as its tails matter. None if that is too far."""
    least, most = special.gammaincinv(shape, NEGLIGIBLE) / rate, special.gammainccinv(shape, NEGLIGIBLE) / rate
    first, last = max(np.floor(least - 14 * np.sqrt(least)), 0), most + 14 * np.sqrt(most) + 50
    if not last - first < MOST_VALUES:
        return None
    k = np.arange(first, last)
    ratios = np.log((k[:-1] + shape) / k[1:]) - np.log1p(rate)

    def log_mass(count: Array) -> Array:
        ways = -special.betaln(count + 1, shape) - np.log(count + shape)
        return ways - shape * np.log1p(1 / rate) - count * np.log1p(rate)

    return Discrete(k, special.softmax(np.cumulative_sum(ratios, include_initial=True)), log_mass)
