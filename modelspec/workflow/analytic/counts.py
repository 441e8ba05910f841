"""Distributions on few enough values to list them."""

from dataclasses import dataclass

import numpy as np
from scipy import special

from modelspec.library.operations import Array

MOST_VALUES = 2_000_000
NEGLIGIBLE = 1e-40


@dataclass(frozen=True, eq=False)
class Discrete:
    """`values` ascend, and `masses` sum to 1."""

    values: Array
    masses: Array


def beta_binomial(trials: int, a: float, b: float) -> Discrete | None:
    """None if there are too many values."""
    if trials >= MOST_VALUES:
        return None
    k = np.arange(trials + 1.0)
    return _normalised(k, special.betaln(k + a, trials - k + b) - special.betaln(k + 1, trials - k + 1))


def negative_binomial(shape: float, rate: float) -> Discrete | None:
    """A Poisson count whose mean is Gamma(shape, rate), as far as its tails matter. None if that is too far."""
    least, most = special.gammaincinv(shape, NEGLIGIBLE) / rate, special.gammainccinv(shape, NEGLIGIBLE) / rate
    first, last = max(np.floor(least - 14 * np.sqrt(least)), 0), most + 14 * np.sqrt(most) + 50
    if not last - first < MOST_VALUES:
        return None
    k = np.arange(first, last)
    ratios = np.log((k[:-1] + shape) / k[1:]) - np.log1p(rate)
    return _normalised(k, np.cumulative_sum(ratios, include_initial=True))


def _normalised(values: Array, log_masses: Array) -> Discrete:
    return Discrete(values, special.softmax(log_masses))
