"""The tests behind the findings, and the budget of false alarms that they share.

Under a sound model, the quantile residuals at one posterior draw are independent standard normals (Johnson 2007),
whatever the family and however many parameters were fitted. Averaging over draws only makes a test more cautious.
Each kind of test gets an equal part of the budget, and divides it among the predictors, groups or rows that it tries.
"""

import math

import numpy as np
from scipy.special import chdtr, chdtrc, kl_div, ndtr, ndtri

from modelspec.functions.operations import Array

FALSE_ALARMS = 0.04  # the most that a sound model should risk, over all the posterior checks
LEVEL = 0.002  # the part kept for conflict with the priors. `predictive.CHECKS` shares out the rest.


def critical_score(level: float, tries: int = 1) -> float:
    """The size that the largest of `tries` standard normals passes with a chance of at most `level`."""
    return float(-ndtri(level / (2 * max(tries, 1))))


def two_sided(score: float) -> float:
    return float(2 * ndtr(-abs(score)))


def chi_squared(statistic: float, df: float) -> float:
    return float(chdtrc(df, statistic))


def chi_squared_either_way(statistic: float, df: float) -> float:
    return float(2 * min(chdtr(df, statistic), chdtrc(df, statistic)))


def chi_squared_score(statistic: float, df: float) -> float:
    """A normal score that can rank results whose p-values underflow: the signed root of the deviance, less its bias.

    Wilson and Hilferty's cube root falls far short in the tail, and most with few `df`, so it favours many groups.
    """
    deviance = max(2 * float(kl_div(df / 2, statistic / 2)), 0.0)
    return math.copysign(math.sqrt(deviance), statistic - df) + math.sqrt(2 / (9 * df))


def held_out_score(mean: Array, variance: Array) -> Array:
    """How surprising a value would be, had it not informed the fit, from the posterior of its normal score.

    A score with a standard normal prior and posterior variance v has a posterior mean of variance 1 - v.
    """
    return mean / np.sqrt(1 - np.minimum(variance, 0.9))


def shape_scores(values: Array) -> tuple[Array, Array]:
    """For each row, its skewness (D'Agostino 1970) and kurtosis (Anscombe and Glynn 1983) as normal scores."""
    n = values.shape[-1]
    centred = values - values.mean(axis=-1, keepdims=True)
    squares = centred * centred
    variance = squares.mean(axis=-1)
    skewness = (squares * centred).mean(axis=-1) / variance**1.5 * math.sqrt((n + 1) * (n + 3) / (6 * (n - 2)))
    peak = 3 * (n * n + 27 * n - 70) * (n + 1) * (n + 3) / ((n - 2) * (n + 5) * (n + 7) * (n + 9))
    w = math.sqrt(2 * (peak - 1)) - 1
    of_skewness = np.arcsinh(skewness * math.sqrt((w - 1) / 2)) / math.sqrt(0.5 * math.log(w))

    error = math.sqrt(24 * n * (n - 2) * (n - 3) / ((n + 1) ** 2 * (n + 3) * (n + 5)))
    kurtosis = ((squares * squares).mean(axis=-1) / variance**2 - 3 * (n - 1) / (n + 1)) / error
    lean = 6 * (n * n - 5 * n + 2) / ((n + 7) * (n + 9)) * math.sqrt(6 * (n + 3) * (n + 5) / (n * (n - 2) * (n - 3)))
    a = 6 + 8 / lean * (2 / lean + math.sqrt(1 + 4 / lean**2))
    ratio = (1 - 2 / a) / np.maximum(1 + kurtosis * math.sqrt(2 / (a - 4)), 1e-6)
    return of_skewness, (1 - 2 / (9 * a) - np.cbrt(ratio)) / math.sqrt(2 / (9 * a))


def ranks(values: Array) -> Array:
    """From 0 to 1. Ties share one."""
    _, inverse, counts = np.unique(values, return_inverse=True, return_counts=True)
    return ((np.cumsum(counts) - counts / 2) / len(values))[inverse]
