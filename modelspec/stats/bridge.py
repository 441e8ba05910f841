"""Bridge sampling: the integral of a density, from its own draws and those of a proposal whose integral is 1.

The bridge is the optimal one of Meng and Wong (1996), and its error is that of Frühwirth-Schnatter (2004).
"""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
from numpy.random import Generator
from scipy.optimize import brentq
from scipy.special import expit

from modelspec.functions.operations import Array
from modelspec.stats.diagnostics import mean_ess

type Target = Callable[[Array], tuple[Array, Array]]  # rows of points to their log densities and gradients

PIECES = 12  # of the draws. Every third shapes the proposal, and so can't be used to judge it.
FEWEST_DRAWS = 8 * PIECES
DRAWS_FOR_A_COLUMN = 5  # with fewer for each coordinate, a full covariance is mostly noise
MOST_CORRELATED = 600  # coordinates, past which a full covariance takes seconds
ROUGH = 0.25  # an error in a log mass, past which draws and proposals overlap too little to trust the error itself
MARGIN = 50.0  # beyond every log ratio, where the bridge's equation has a known sign


@dataclass(frozen=True)
class LogMass:
    """The log of an integral, and its Monte Carlo standard error. That is infinite where nothing is known."""

    value: float
    mcse: float


UNKNOWN = LogMass(math.nan, math.inf)


@dataclass(frozen=True, eq=False)
class _Normal:
    """`sds` are along the columns of `turn`, after division by `units`. With no `turn` they are along the axes."""

    mean: Array
    units: Array
    sds: Array
    turn: Array | None = None

    def log_density(self, points: Array) -> Array:
        scaled = (points - self.mean) / self.units
        if self.turn is not None:
            scaled = scaled @ self.turn
        constant = np.log(self.sds * self.units).sum() + self.mean.size * math.log(2 * math.pi) / 2
        return -np.square(scaled / self.sds).sum(axis=1) / 2 - constant

    def draw(self, count: int, rng: Generator) -> Array:
        scaled = rng.standard_normal((count, self.mean.size)) * self.sds
        if self.turn is not None:
            scaled = scaled @ self.turn.T
        return self.mean + scaled * self.units


@np.errstate(all="ignore")
def log_mass(target: Target, draws: Array, rng: Generator) -> LogMass:
    """The integral of `target`, by a bridge to a Normal. `draws` are rows, in the order that chains made them."""
    if len(draws) < FEWEST_DRAWS:
        return UNKNOWN
    shaping, judging = split_draws(draws)
    values, gradients = target(shaping)
    fitted, held_out = slice(0, len(shaping) * 3 // 4), slice(len(shaping) * 3 // 4, None)
    misfits = [
        np.var(values[held_out] - normal.log_density(shaping[held_out]))
        for normal in _normals(shaping[fitted], gradients[fitted], len(shaping))
    ]
    if not np.isfinite(misfits).any():
        return UNKNOWN
    normal = list(_normals(shaping, gradients, len(shaping)))[int(np.nanargmin(misfits))]
    proposals = normal.draw(len(judging), rng)
    at_draws, at_proposals = (target(points)[0] - normal.log_density(points) for points in (judging, proposals))
    return bridge(at_draws, at_proposals)


def split_draws(draws: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A third of the draws to shape a proposal with, and the rest to bridge with. Each has some of every chain."""
    shapes = (np.arange(len(draws)) * PIECES // len(draws)) % 3 == 0
    return draws[shapes], draws[~shapes]


@np.errstate(all="ignore")
def bridge(at_draws: Array, at_proposals: Array) -> LogMass:
    """From the log ratios of target to proposal: at the target's draws, in order, and at independent proposals."""
    at_proposals = np.fmax(at_proposals, -np.inf)
    if not np.isfinite(at_draws).all() or not np.isfinite(at_proposals).any():
        return UNKNOWN
    effective = _effective(at_draws)
    odds = effective / len(at_proposals)

    def terms(value: float) -> tuple[Array, Array]:
        shift = value - math.log(odds)
        return expit(shift - at_draws) * odds, expit(at_proposals - shift)

    def imbalance(value: float) -> float:
        of_draws, of_proposals = terms(value)
        return float(of_proposals.mean() - of_draws.mean())

    ratios = np.concatenate([at_draws, at_proposals[np.isfinite(at_proposals)]])
    value = brentq(imbalance, max(ratios.min(), at_draws.min() - 1e3) - MARGIN, ratios.max() + MARGIN, maxiter=500)
    of_draws, of_proposals = terms(value)
    variance = of_draws.var() / of_draws.mean() ** 2 / _effective(of_draws)
    variance += of_proposals.var() / of_proposals.mean() ** 2 / len(of_proposals)
    return LogMass(value, math.sqrt(variance)) if np.isfinite(variance) else UNKNOWN


def _effective(series: Array) -> float:
    """Stretches of the series count as chains, so that chains which disagree count for little."""
    stretches = series[: len(series) // 4 * 4].reshape(1, 4, -1)
    return float(np.fmin(mean_ess(stretches)[0], len(series)))


def _normals(draws: Array, gradients: Array, count: int) -> Iterator[_Normal]:
    """Normals that may fit: by the draws' moments, and by their gradients, which is exact for a Normal target.

    `count` is the number of draws that the chosen kind will be fitted to.
    """
    mean, units, ones = draws.mean(axis=0), draws.std(axis=0), np.ones(draws.shape[1])
    scaled, slopes = (draws - mean) / units, gradients * units
    yield _Normal(mean, units, ones)
    variances = 1 / slopes.std(axis=0)
    yield _Normal(mean + units * variances * slopes.mean(axis=0), units, np.sqrt(variances))
    if not 1 < mean.size <= min(MOST_CORRELATED, count // DRAWS_FOR_A_COLUMN):
        return
    variances, turn = np.linalg.eigh(np.nan_to_num(scaled.T @ scaled / len(draws)))
    yield _Normal(mean, units, np.sqrt(variances), turn)
    # The geometric mean of the draws' covariance and the inverse of the gradients' (Seyboldt and others, nutpie).
    root = turn * np.sqrt(np.abs(variances))
    curvatures, directions = np.linalg.eigh(np.nan_to_num(np.cov((slopes @ root).T, ddof=0)))
    covariance = (root @ directions / np.sqrt(curvatures)) @ (root @ directions).T
    variances, turn = np.linalg.eigh(np.nan_to_num(covariance, posinf=0, neginf=0))
    yield _Normal(mean + units * (covariance @ slopes.mean(axis=0)), units, np.sqrt(variances), turn)
