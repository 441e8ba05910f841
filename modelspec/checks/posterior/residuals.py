"""Quantile residuals: each observation's place in its fitted distribution, as a normal score.

A count, a category or a censored value takes up an interval of that scale. For those, `scores` are drawn at random
within it (Dunn and Smyth 1996), and `mean` is the expected score, which carries no such noise.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray
from scipy.special import ndtri

from modelspec import ir
from modelspec.checks.posterior.series import Series
from modelspec.checks.posterior.significance import held_out_score
from modelspec.checks.spec_edit import SpecEdit
from modelspec.functions.operations import Array
from modelspec.ir.facts.discrete import reads_discrete

EDGE = 1e-15  # the nearest that a probability comes to 0 or 1
FEWEST_DRAWS = 10
SOME_DRAWS = 25  # enough to steady a statistic that is worked out at each draw


@dataclass(frozen=True, eq=False)
class Residuals:
    """`scores` is (draws, n), from those `draws` of the evaluator, and the other arrays are (n,).

    `weight` is the variance of `mean`: 1 for an exact value, and less for an interval. `surprise` is the score that
    a value would have had if held out of the fit. They are `adjusted` once a fault has been taken out of them.
    `free` is their degrees of freedom: the count, less what the fit and any pattern have used up. `edit` gives the
    spec the terms for those patterns, and further fixes start from it.
    """

    series: Series
    evaluator: ir.Evaluator
    draws: NDArray[np.intp]
    scores: Array
    mean: Array
    weight: Array
    surprise: Array
    free: float
    adjusted: bool = False
    edit: Callable[[], SpecEdit | None] | None = None

    @property
    def size(self) -> int:
        return len(self.mean)

    @property
    def is_exact(self) -> bool:
        return bool(self.weight.min() == 1)

    @property
    def some_scores(self) -> Array:
        return self.scores[:: 1 + len(self.scores) // SOME_DRAWS]

    def without(self, positions: NDArray[np.intp]) -> "Residuals":
        if not positions.size:
            return self
        kept = np.ones(self.size, bool)
        kept[positions] = False
        arrays = self.scores[:, kept], self.mean[kept], self.weight[kept], self.surprise[kept]
        free = self.free - positions.size
        return Residuals(self.series.only(kept), self.evaluator, self.draws, *arrays, free, adjusted=True)

    def less(self, pattern: Array, df: int = 0) -> "Residuals":
        shift = pattern * self.weight
        return replace(self, scores=self.scores - shift, mean=self.mean - shift, free=self.free - df, adjusted=True)


def residuals_of(series: Series, evaluator: ir.Evaluator, rng: Generator) -> Residuals | None:
    """None where no row can be scored. Rows that no line covers are left out, and so are impossible draws."""
    least = most = series.model.observed(series.outcome)
    if is_censored := any(side.any() for side in series.censored):
        least, most = series.true_ranges
    upper = lower = series.cdf(evaluator, most)
    if series.has_ties or is_censored:
        lower = series.cdf(evaluator, least, strictly=series.has_ties)
    gaps = np.isnan(upper)
    rows = gaps.mean(axis=0) < 0.5
    draws = np.flatnonzero(~gaps[:, rows].any(axis=1))
    if not rows.any() or len(draws) < min(FEWEST_DRAWS, len(upper)):
        return None
    exact = lower is upper
    if gaps.any():
        series, lower, upper = series.only(rows), lower[draws][:, rows], upper[draws][:, rows]
    if exact:
        scores = _score(upper)
        mean = scores.mean(axis=0)
        free = len(mean) - float(scores.var(axis=0).sum())  # a score's posterior variance is its row's leverage
        surprise = _held_out(scores)
        if reads_discrete(series.model, *series.outcome.expressions):  # a row between two classes has no leverage
            surprise = _score(upper.mean(axis=0))
        return Residuals(series, evaluator, draws, scores, mean, np.ones(len(mean)), surprise, free)
    low, high = _score(lower), _score(upper)
    scores = _score(lower + (upper - lower) * rng.random((max(len(upper), FEWEST_DRAWS), upper.shape[1])))
    nearest = np.clip(0.0, low, high)  # so that only the whole interval can be surprising
    mean, weight = _expected(low, high, upper - lower)
    return Residuals(series, evaluator, draws, scores, mean, weight, _held_out(nearest), len(mean))


def _score(probability: Array) -> Array:
    return ndtri(np.clip(probability, EDGE, 1 - EDGE))


def _held_out(scores: Array) -> Array:
    """The variance is taken at the low end of its Monte Carlo error."""
    return held_out_score(scores.mean(axis=0), scores.var(axis=0) * max(0, 1 - np.sqrt(8 / len(scores))))


def _expected(low: Array, high: Array, mass: Array) -> tuple[Array, Array]:
    """The mean of a standard normal between two ends, and the part of its variance that knowing the ends removes."""
    at_low, at_high = (np.exp(-0.5 * end * end) / np.sqrt(2 * np.pi) for end in (low, high))
    narrow = (high - low < 1e-3) | (mass < 1e-10)
    mean = np.where(narrow, (low + high) / 2, (at_low - at_high) / mass)
    removed = np.where(narrow, 1, mean * mean - (low * at_low - high * at_high) / mass)
    return mean.mean(axis=0), removed.clip(1e-9, 1).mean(axis=0)
