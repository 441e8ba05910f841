"""Pareto-smoothed importance sampling, for many observations at once.

The method is that of Vehtari, Simpson, Gelman, Yao and Gabry (2024), with ArviZ's conventions, and a test pins it to
ArviZ's numbers. Every fit's checks run it on the whole table. For 500 rows of 4,000 draws ArviZ 1.3 takes 0.41 s of
CPU time, against 0.07 s here and 0.26 s for a whole fit of that size.
"""

import math

import numpy as np

from modelspec.functions.operations import Array

FEWEST_IN_TAIL = 5
TERMS_IN_A_LOG = 5  # few enough that their product doesn't overflow
BLOCK_CELLS = 130_000  # worked on at once, so that they stay in cache


def smooth(log_likelihood: Array, r_eff: float = 1.0) -> tuple[Array, Array]:
    """The normalised log weights that leave out each observation, as (draws, n), and each one's Pareto k.

    `r_eff` is the effective share of the draws. Where no tail can be fitted, because the draws are too few or the
    weights tie, the weights are left as they are and k is NaN. An observation that some draw rules out has k = inf.
    """
    draws, count = log_likelihood.shape
    weights, k = np.empty((count, draws)), np.full(count, np.nan)
    tail, step = _tail_length(draws, r_eff), max(1, BLOCK_CELLS // draws)
    with np.errstate(all="ignore"):
        for start in range(0, count, step):
            rows = slice(start, start + step)
            block = np.negative(log_likelihood[:, rows].T, out=weights[rows])
            highest = block.max(axis=1, keepdims=True)
            block -= highest
            if FEWEST_IN_TAIL <= tail < draws:
                k[rows] = _smooth_tail(block, tail)
            if (ruled_out := np.isposinf(highest[:, 0])).any():
                block[ruled_out] = np.where(np.isnan(block[ruled_out]), 0, -np.inf)
                k[rows][ruled_out] = np.inf
            block -= np.log(np.exp(block).sum(axis=1, keepdims=True))
    return weights.T, k


def scores(log_likelihood: Array, r_eff: float = 1.0) -> Array:
    """Each observation's log predictive density left out, that left in, and its Pareto k, without keeping weights.

    Outside the smoothed tail a weight times its likelihood is constant, so only the tails need to be in order.
    All three are NaN for an observation whose weights span too much for this; `smooth` copes with those.
    """
    draws, count = log_likelihood.shape
    tail, step = _tail_length(draws, r_eff), max(1, BLOCK_CELLS // draws)
    found = np.full((3, count), np.nan)
    with np.errstate(all="ignore"):
        for start in range(0, count if FEWEST_IN_TAIL <= tail < draws else 0, step):
            block = np.array(log_likelihood[:, start : start + step].T, order="C")
            block.partition(tail, axis=1)
            block[:, :tail].sort(axis=1)
            lowest = block[:, 0].copy()
            weights = np.exp(np.subtract(lowest[:, None], block, out=block), out=block)
            largest = weights[:, tail::-1]
            smoothed, k = _smoothed(largest)
            left_out = (draws - tail + (smoothed / largest[:, 1:]).sum(axis=1)) / (
                weights[:, tail:].sum(axis=1) + smoothed.sum(axis=1)
            )
            left_in = np.reciprocal(weights, out=weights).mean(axis=1)
            figures = np.array([lowest + np.log(left_out), lowest + np.log(left_in), k])
            found[:, start : start + step] = np.where(np.isfinite(figures[:2]).all(axis=0), figures, np.nan)
    return found


def _tail_length(draws: int, r_eff: float) -> int:
    return int(3 * math.sqrt(draws / r_eff)) if draws * r_eff > 225 else draws // 5


def reliable_k(draws: int) -> float:
    """The largest Pareto k at which that many draws give a usable estimate."""
    return min(1 - 1 / math.log10(max(draws, 11)), 0.7)


def _smooth_tail(log_weights: Array, tail: int) -> Array:
    """Replace each row's largest log weights, which peak at 0, by quantiles of the distribution fitted to them."""
    rows = np.arange(len(log_weights))[:, None]
    places = np.argpartition(log_weights, -tail - 1, axis=1)[:, -tail - 1 :]
    places = places[rows, np.argsort(log_weights[rows, places], axis=1)]
    smoothed, k = _smoothed(np.exp(log_weights[rows, places]))
    fitted = np.isfinite(k)
    log_weights[rows[fitted], places[fitted, 1:]] = np.log(smoothed[fitted])
    return k


def _smoothed(largest: Array) -> tuple[Array, Array]:
    """Each ascending row holds a cutoff and then a tail that peaks at 1. A tail that can't be fitted stays as it is."""
    cutoff, tail = largest[:, :1], largest[:, 1:]
    k, scale = _fit_pareto(tail - cutoff)
    exponentials = -np.log1p(-np.arange(0.5, tail.shape[1]) / tail.shape[1])
    quantiles = cutoff + (scale / k)[:, None] * np.expm1(k[:, None] * exponentials)
    return np.where(np.isfinite(k)[:, None], np.minimum(quantiles, 1), tail), k


def _fit_pareto(excess: Array) -> tuple[Array, Array]:
    """The shape and scale of a generalised Pareto for each ascending row, by Zhang and Stephens (2009)."""
    size = excess.shape[1]
    points = 30 + int(math.sqrt(size))
    quartile = excess[:, int(size / 4 - 0.5), None]
    grid = (1 - np.sqrt(points / np.arange(0.5, points))) / (3 * quartile) + 1 / excess[:, -1:]
    shapes = _sums_of_logs(grid, excess) / size
    profile = size * (np.log(-grid / shapes) - shapes - 1)
    support = np.exp(profile - profile.max(axis=1, keepdims=True))
    best = (grid * support).sum(axis=1) / support.sum(axis=1)
    shape = np.log1p(-best[:, None] * excess).mean(axis=1)
    k = (size * shape + 5) / (size + 10)  # a weak prior, centred on 0.5
    return np.where(quartile[:, 0] > excess[:, 0], np.where(np.isnan(k), np.inf, k), np.nan), -shape / best


def _sums_of_logs(grid: Array, excess: Array) -> Array:
    """The sum of log(1 - grid * excess) for each point of a row's grid, with one logarithm for several terms."""
    padded = np.pad(excess, ((0, 0), (0, -excess.shape[1] % TERMS_IN_A_LOG)))
    product = np.ones((*grid.shape, padded.shape[1] // TERMS_IN_A_LOG))
    for part in np.split(padded, TERMS_IN_A_LOG, axis=1):
        product *= np.stack([-grid, np.ones_like(grid)], axis=2) @ np.stack([part, np.ones_like(part)], axis=1)
    return np.log(product, out=product).sum(axis=2)
