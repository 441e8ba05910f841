"""Effective sample size, R-hat and Monte Carlo error, for many elements at once.

These are the estimators of Vehtari, Gelman, Simpson, Carpenter and Bürkner (2021). `by_arviz` is what a summary
shows. The rest are the same numbers, vectorised, for the sampler's loop and for large tables; a test pins them.

Measured in CPU time on 4 chains of 1,000 draws, ArviZ 1.3 takes 4.2 ms for each element against 0.7 ms here, and
0.95 s to import. A whole fit of three parameters takes 0.26 s. Every array here is (element, chain, draw).
"""

from functools import lru_cache

import numpy as np
from scipy.special import ndtri

from modelspec.functions.operations import Array

FEWEST_DRAWS = 4
TAIL = 0.11  # the tail ESS is that of the ends of ArviZ's default interval
ROUNDING = 1e-14  # an element that varies by less than this share of its size is a constant
BLOCK = 100_000  # values worked on at once, so that they stay in cache


def by_arviz(draws: Array) -> Array:
    """ArviZ's figures for the columns of `mixing`, and then for those of `monte_carlo_errors`."""
    from arviz_stats.base import array_stats

    figures = np.full((len(draws), 5), np.nan)
    figures[is_constant(draws)] = [draws[:1].size, draws[:1].size, np.nan, 0, 0]
    for block in _blocks(draws):
        values = draws[block]
        scale = np.ptp(values, axis=(1, 2))  # ArviZ takes any range under 1e-15 for a constant
        with np.errstate(all="ignore"):
            figures[block, 0] = array_stats.ess(values, method="bulk")
            figures[block, 1] = array_stats.ess(values, method="tail", prob=TAIL)
            if draws.shape[1] > 1:
                figures[block, 2] = array_stats.rhat(values)
            figures[block, 3] = scale * array_stats.mcse(values / scale[:, None, None], method="mean")
            figures[block, 4] = scale * array_stats.mcse(values / scale[:, None, None], method="sd")
    return figures


def mixing(draws: Array) -> Array:
    """Bulk ESS, tail ESS and R-hat as columns. A constant has every draw effective, and no R-hat."""
    figures = np.full((len(draws), 3), np.nan)
    figures[:, :2] = np.where(is_constant(draws), draws[:1].size, np.nan)[:, None]
    for block in _blocks(draws):
        values = draws[block]
        halves = _split(values)
        scores = _normal_scores(halves)
        lower, upper = np.quantile(values, [TAIL, 1 - TAIL], axis=(1, 2), keepdims=True)
        figures[block, 0] = _ess(scores)
        figures[block, 1] = np.minimum(_ess((halves <= lower) * 1.0), _ess((halves <= upper) * 1.0))
        if draws.shape[1] > 1:
            folded = abs(halves - np.median(halves, axis=(1, 2), keepdims=True))
            figures[block, 2] = np.fmax(_r_hat(scores), _r_hat(_normal_scores(folded)))
    return figures


def monte_carlo_errors(draws: Array, independent: bool = False) -> Array:
    """The standard errors of the mean and of the sd, as columns."""
    figures = np.full((len(draws), 2), np.nan)
    figures[is_constant(draws)] = 0
    size = draws[:1].size
    for block in _blocks(draws):
        centred = draws[block] - draws[block].mean(axis=(1, 2), keepdims=True)
        scale = abs(centred).max(axis=(1, 2))  # fourth powers must not overflow
        centred /= scale[:, None, None]
        squares = centred**2
        variance = squares.mean(axis=(1, 2))
        of_mean, of_squares = (size, size) if independent else (_ess(_split(centred)), _ess(_split(squares)))
        figures[block, 0] = scale * np.sqrt(variance * size / (size - 1) / of_mean)
        figures[block, 1] = scale * np.sqrt(squares.var(axis=(1, 2)) / of_squares / variance / 4)
    return figures


def mean_ess(draws: Array) -> Array:
    """The effective sample size for each element's mean."""
    sizes = np.where(is_constant(draws), draws[:1].size, np.nan)
    for block in _blocks(draws):
        sizes[block] = _ess(_split(draws[block]))
    return sizes


def is_constant(draws: Array) -> np.ndarray:
    lowest, highest = draws.min(axis=(1, 2)), draws.max(axis=(1, 2))
    with np.errstate(invalid="ignore"):
        return np.isfinite(highest) & (highest - lowest <= ROUNDING * abs(highest))


def _blocks(draws: Array) -> list[np.ndarray]:
    """The positions of the elements that can be diagnosed, a few at a time."""
    if draws.shape[2] < FEWEST_DRAWS:
        return []
    usable = np.flatnonzero(np.isfinite(draws).all(axis=(1, 2)) & ~is_constant(draws))
    step = max(1, BLOCK // (draws.shape[1] * draws.shape[2]))
    return [usable[start : start + step] for start in range(0, len(usable), step)]


def _split(draws: Array) -> Array:
    half = draws.shape[2] // 2
    return np.concatenate([draws[..., :half], draws[..., -half:]], axis=1)


def _normal_scores(draws: Array) -> Array:
    """The normal quantile of each draw's rank. Ties share their mean rank."""
    flat = draws.reshape(len(draws), -1)
    count, size = flat.shape
    order = (np.argsort(flat, axis=1) + size * np.arange(count)[:, None]).ravel()
    ascending = flat.ravel()[order]
    is_new = np.concatenate([[True], ascending[1:] != ascending[:-1]])
    is_new[::size] = True
    starts = np.flatnonzero(is_new)
    lengths = np.diff(starts, append=len(order))
    scores = np.empty(len(order))
    scores[order] = np.repeat(_scores_by_half_rank(size)[2 * (starts % size) + lengths - 1], lengths)
    return scores.reshape(draws.shape)


@lru_cache(maxsize=4)
def _scores_by_half_rank(size: int) -> Array:
    return ndtri((np.arange(2, 2 * size + 1) / 2 - 3 / 8) / (size + 1 / 4))


def _r_hat(draws: Array) -> Array:
    length = draws.shape[2]
    between, within = draws.mean(axis=2).var(axis=1, ddof=1), draws.var(axis=2, ddof=1).mean(axis=1)
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.sqrt(between / within + (length - 1) / length)


def _ess(draws: Array) -> Array:
    """By Geyer's initial monotone sequence: pairs of autocorrelations are summed while they are positive."""
    _, chains, length = draws.shape
    size, last_pair = chains * length, max((length - 3) // 2, 0)
    correlation = _autocorrelation(draws)
    even = correlation[:, 0 : 2 * last_pair + 1 : 2]
    pairs = even + correlation[:, 1 : 2 * last_pair + 2 : 2]
    ended = ~(pairs > 0)
    ended[:, -1] = True
    elements, end = np.arange(len(draws)), ended.argmax(axis=1)
    total = np.minimum.accumulate(pairs, axis=1).sum(axis=1, where=np.arange(last_pair + 1) < end[:, None])
    extra = np.where(pairs[elements, end] >= 0, even[elements, end], even[elements, end].clip(min=0))
    time = np.maximum(2 * total - 1 + extra, 1 / np.log10(size))
    return np.where(np.isnan(correlation[:, 1]), size, size / time)


def _autocorrelation(draws: Array) -> Array:
    """(element, lag), over all the chains. NaN for a constant."""
    _, chains, length = draws.shape
    means = draws.mean(axis=2, keepdims=True)
    padded = 1 << (2 * length - 1).bit_length()
    spectrum = np.fft.rfft(draws - means, padded).view(float)
    squares = np.einsum("ecf,ecf->ef", spectrum, spectrum)
    covariance = np.fft.irfft(squares[:, ::2] + squares[:, 1::2], padded)[:, :length] / (chains * length)
    within = covariance[:, :1] * length / (length - 1)
    with np.errstate(divide="ignore", invalid="ignore"):
        correlation = 1 - (within - covariance) / (covariance[:, :1] + means.var(axis=1, ddof=1))
    correlation[:, 0] = 1
    return correlation
