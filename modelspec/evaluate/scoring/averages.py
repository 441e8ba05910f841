"""Densities averaged over draws, with their Monte Carlo errors."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from modelspec.functions.operations import Array

BATCHES = 20  # of successive draws: long enough to outlast a chain's memory, and enough to give an error within 20%


@dataclass
class Average:
    """For each observation, the `log` of a mean of densities, and how many draws in effect carry that mean.

    `errors` is (batches, observations): the relative error of the mean in each batch of draws. Observations that
    share draws err together, so these are added up before they are squared.
    """

    log: Array
    effective_draws: Array
    errors: Array

    @property
    def mcse(self) -> float:
        """The Monte Carlo standard error of the sum of `log`."""
        return float(np.sqrt(np.sum(self.errors.sum(axis=1) ** 2) / (BATCHES * (BATCHES - 1))))

    def __mul__(self, other: "Average") -> "Average":
        effective_draws = np.minimum(self.effective_draws, other.effective_draws)
        return Average(self.log + other.log, effective_draws, self.errors + other.errors)

    def __truediv__(self, other: "Average") -> "Average":
        with np.errstate(invalid="ignore"):
            return self * Average(-other.log, other.effective_draws, -other.errors)

    def __getitem__(self, which: NDArray) -> "Average":
        return Average(self.log[which], self.effective_draws[which], self.errors[:, which])

    def __setitem__(self, which: NDArray, other: "Average") -> None:
        self.log[which] = other.log
        self.effective_draws[which] = other.effective_draws
        self.errors[:, which] = other.errors


def average(terms: Array) -> Average:
    """That of log densities given as (draws, observations). No draw carries a mean of 0, and its error is NaN."""
    densities, log_unit = _densities(terms)
    mean = densities.mean(axis=0)
    with np.errstate(invalid="ignore", divide="ignore"):
        log = np.log(mean) + log_unit
        squares = np.einsum("ij,ij->j", densities, densities)
        effective_draws = np.where(np.isfinite(log), (len(terms) * mean) ** 2 / squares, 0)
        excess = [batch.sum(axis=0) / mean - len(batch) for batch in np.array_split(densities, BATCHES)]
    return Average(log, effective_draws, np.where(np.isfinite(log), excess, np.nan) * BATCHES / len(terms))


def joined(averages: Sequence[Average]) -> Average:
    """Their observations, end to end."""
    return Average(
        np.concatenate([part.log for part in averages]),
        np.concatenate([part.effective_draws for part in averages]),
        np.concatenate([part.errors for part in averages], axis=1),
    )


def log_mean(terms: Array) -> Array:
    """The log of the mean of `exp(terms)` over draws."""
    densities, log_unit = _densities(terms)
    with np.errstate(divide="ignore"):
        return np.log(densities.mean(axis=0)) + log_unit


def _densities(terms: Array) -> tuple[Array, Array]:
    """`exp(terms)` in units of each column's largest, and the logs of those. Impossible arguments give 0."""
    peak = np.fmax.reduce(terms, axis=0)
    peak[~np.isfinite(peak)] = 0
    shifted = terms - peak
    return np.fmax(np.exp(shifted, out=shifted), 0, out=shifted), peak
