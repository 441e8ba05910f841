"""Many small integrals of a likelihood against a standard Normal, by importance sampling round its peaks.

There is an integral for each draw and observation, and a point is an array of (draws, observations, dimensions).
The estimates are unbiased wherever the search for a peak ends, but a narrow peak that no search found is so seldom
drawn that the result is too low and looks precise. So one more search starts at random, and looks for such peaks.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from modelspec.evaluate.scoring.averages import log_mean
from modelspec.functions.operations import Array

type LogFunction = Callable[[Array], Array]

STARTS = (-3.0, 3.0)  # of the searches along a line, so that a likelihood with two peaks has both found
SAMPLES = 6  # round each peak. One more comes from the Normal itself, which bounds every weight
DEGREES_OF_FREEDOM = 4  # of the Student t round a peak: tails for a skewed one, at little cost for a Normal one
MOST_STEPS = 40  # at a kink, a step only halves the distance
LONGEST_STEP = 3.0
RETRIES = 3  # of a step that goes downhill, each a quarter as long
CURVATURES = (1 / 16, 1e4)  # a step widens a proposal at most 4 times, and narrows it at most 100 times
SETTLED = 0.98  # the share of an observation's draws whose searches must have ended
FARTHEST_COVERED = math.log(20)  # where the proposals are this much less dense than a peak's own, it is rarely drawn
MOST_MISSED = 0.01  # of an integral, in peaks that the search from a random start finds; well under its error of 3%
PLAIN_SAMPLES = 256  # for each draw, where peaks are too many to follow; a few times the work of the searches


@dataclass(frozen=True)
class Likelihood:
    """Where `log` can be -inf, which gives a search no direction, `nearness` rises towards where it isn't.

    A mixture has a peak for each of its `components`, which are log-likelihoods too.
    """

    log: LogFunction
    nearness: LogFunction | None
    components: list[LogFunction]


@dataclass
class Proposal:
    """A Student t whose values are `centre + axes @ t`. `whitening` is the inverse of `axes`."""

    centre: Array
    axes: Array
    whitening: Array
    log_volume: Array

    def draw(self, rng: Generator) -> Array:
        spread = np.sqrt(DEGREES_OF_FREEDOM / rng.chisquare(DEGREES_OF_FREEDOM, (*self.log_volume.shape, 1)))
        return self.centre + _times(self.axes, spread * rng.standard_normal(self.centre.shape))

    def log_mass(self, log_integrand: LogFunction) -> Array:
        """The log integral under the peak, were it Normal."""
        return log_integrand(self.centre) + self.log_volume + self.centre.shape[-1] / 2 * math.log(2 * math.pi)

    def log_density(self, point: Array) -> Array:
        size, nu = point.shape[-1], DEGREES_OF_FREEDOM
        constant = math.lgamma((nu + size) / 2) - math.lgamma(nu / 2) - size / 2 * math.log(nu * math.pi)
        distance = np.sum(_times(self.whitening, point - self.centre) ** 2, axis=-1)
        return constant - self.log_volume - (nu + size) / 2 * np.log1p(distance / nu)


@np.errstate(all="ignore")
def integrate_along_line(likelihood: Likelihood, shape: tuple[int, ...], rng: Generator) -> Array:
    """The log integrals, with a search only along the steepest direction, and Normal draws across it.

    One number can pin down only one direction, so this suits a single value, however curved its ridge is.
    """
    size = shape[-1]
    direction = np.ones(shape)
    if size > 1:
        nudges = [np.broadcast_to(0.01 * unit, shape) for unit in np.eye(size)]
        guide = likelihood.nearness or likelihood.log
        slope = np.stack([guide(nudge) - guide(-nudge) for nudge in nudges], axis=-1)
        length = np.linalg.norm(slope, axis=-1, keepdims=True)
        direction = np.where(np.isfinite(length) & (length > 0), slope / length, size**-0.5)
    across = rng.standard_normal(shape)
    across -= direction * np.sum(across * direction, axis=-1, keepdims=True)
    starts = [np.full((*shape[:-1], 1), start) for start in STARTS]

    def on_line(function: LogFunction) -> LogFunction:
        return lambda distance: function(across + distance * direction)

    nearness = on_line(likelihood.nearness) if likelihood.nearness else None
    along = Likelihood(on_line(likelihood.log), nearness, [on_line(part) for part in likelihood.components])
    return _integrate(along, starts, rng)


@np.errstate(all="ignore")
def integrate_round_peak(likelihood: Likelihood, shape: tuple[int, ...], rng: Generator) -> Array:
    """The log integrals, with a search in every direction: for several values that each pin down their own."""
    return _integrate(likelihood, [np.zeros(shape)], rng)


def _integrate(likelihood: Likelihood, starts: list[Array], rng: Generator) -> Array:
    log_integrand, shape = _with_normal(likelihood.log), starts[0].shape
    starts = [*starts, rng.standard_normal(shape)]
    if nearness := likelihood.nearness:
        inside = _climb(lambda point: np.fmax(nearness(point), -np.inf), np.zeros(shape)).centre
        starts = [np.where(np.isneginf(log_integrand(start))[..., None], inside, start) for start in starts]
    *peaks, scout = [_climb(log_integrand, start) for start in starts]
    peaks += [_climb(_with_normal(part), np.zeros(shape)) for part in likelihood.components]
    total = np.full(shape[:-1], -np.inf)
    for point in [rng.standard_normal(shape), *(peak.draw(rng) for peak in peaks for _ in range(SAMPLES))]:
        total = np.logaddexp(total, log_integrand(point) - _log_proposals(peaks, point))
    is_missed = scout.log_density(scout.centre) - _log_proposals(peaks, scout.centre) > FARTHEST_COVERED
    missed = np.where(is_missed, scout.log_mass(log_integrand), -np.inf)
    has_more_peaks = log_mean(missed) > log_mean(total) + math.log(MOST_MISSED)
    if has_more_peaks.any():
        total[:, has_more_peaks] = _by_plain_draws(likelihood.log, shape, rng)[:, has_more_peaks]
    return total


def _log_proposals(peaks: list[Proposal], point: Array) -> Array:
    """The log of the number of samples that are expected at `point`, for each unit of volume."""
    return np.logaddexp.reduce([_log_normal(point), *(math.log(SAMPLES) + peak.log_density(point) for peak in peaks)])


def _by_plain_draws(log_likelihood: LogFunction, shape: tuple[int, ...], rng: Generator) -> Array:
    """The log integrals from draws of the Normal itself. They favour no peak, so their spread shows their error."""
    total = np.full(shape[:-1], -np.inf)
    for _ in range(PLAIN_SAMPLES):
        total = np.logaddexp(total, np.fmax(log_likelihood(rng.standard_normal(shape)), -np.inf))
    return total - math.log(PLAIN_SAMPLES)


def _with_normal(log_likelihood: LogFunction) -> LogFunction:
    return lambda point: np.fmax(log_likelihood(point) + _log_normal(point), -np.inf)


def _climb(function: LogFunction, start: Array) -> Proposal:
    """Newton's method, with differences taken at the width of the peak as it is known so far.

    SciPy's optimisers take one problem of several dimensions at a time, and there are a thousand for each row.
    """
    identity = np.broadcast_to(np.eye(start.shape[-1]), (*start.shape, start.shape[-1]))
    peak = Proposal(start, identity, identity, np.zeros(start.shape[:-1]))
    height, reach = function(start), np.full(start.shape[:-1], LONGEST_STEP)
    for _ in range(MOST_STEPS):
        slope, curvature = _differences(function, peak, height)
        values, vectors = _eigen(curvature)
        values = np.maximum(abs(values), 1e-9)  # where the function is convex, as in a heavy tail, still go uphill
        slope = _times(vectors.mT, slope)
        is_level = np.sum(slope**2 / np.maximum(values, CURVATURES[0]), axis=-1) < 0.05
        has_its_width = ((values > 0.5) & (values < 2)).all(axis=-1)
        if ((is_level & has_its_width) | np.isneginf(height)).mean(axis=0).min() >= SETTLED:
            break
        turned = peak.axes @ vectors
        step = _times(turned, slope / values)
        peak.centre, height, reach = _uphill(
            function, peak.centre, height, np.where(is_level[..., None], 0, step), reach
        )
        widths = values.clip(*CURVATURES) ** -0.5
        peak.axes = turned * widths[..., None, :]
        peak.whitening = vectors.mT @ peak.whitening / widths[..., None]
        peak.log_volume = peak.log_volume + np.log(widths).sum(axis=-1)
    return peak


def _differences(function: LogFunction, peak: Proposal, height: Array) -> tuple[Array, Array]:
    """The slope and minus the second derivative along the peak's axes. Between cliffs, they ask for narrower axes."""
    size = peak.centre.shape[-1]
    slope, curvature = np.empty(peak.centre.shape), np.empty(peak.axes.shape)
    for first in range(size):
        ahead, behind = (function(peak.centre + sign * peak.axes[..., first]) for sign in (1, -1))
        ahead, behind = _past_cliff(ahead, behind, height), _past_cliff(behind, ahead, height)
        slope[..., first], curvature[..., first, first] = (ahead - behind) / 2, 2 * height - ahead - behind
        for second in range(first):
            diagonal = peak.axes[..., first] + peak.axes[..., second]
            both = 2 * height - function(peak.centre + diagonal) - function(peak.centre - diagonal)
            cross = (both - curvature[..., first, first] - curvature[..., second, second]) / 2
            curvature[..., first, second] = curvature[..., second, first] = np.where(np.isfinite(cross), cross, 0)
    is_broken = ~np.isfinite(curvature).all(axis=(-2, -1))
    slope[is_broken], curvature[is_broken] = 0, 4 * np.eye(size)
    curvature[np.isneginf(height)] = np.eye(size)
    return slope, curvature


def _past_cliff(value: Array, opposite: Array, height: Array) -> Array:
    """A -inf on one side alone counts as a Normal's fall at one sd, so that the other side decides the width."""
    return np.where(np.isneginf(value) & np.isfinite(opposite), height - 0.5, value)


def _uphill(
    function: LogFunction, point: Array, height: Array, step: Array, reach: Array
) -> tuple[Array, Array, Array]:
    """The point after a step of at most `reach`, if one is found that rises; its height; and the next reach."""
    length = np.linalg.norm(step, axis=-1)
    is_pending = length > 0
    for _ in range(RETRIES):
        if not is_pending.any():
            break
        taken = np.minimum(length, reach)
        trial = point + step * np.where(is_pending, taken / length, 0)[..., None]
        trial_height = function(trial)
        rises = is_pending & (trial_height > height)
        point, height = np.where(rises[..., None], trial, point), np.where(rises, trial_height, height)
        is_pending &= ~rises
        reach = np.select([rises, is_pending], [np.minimum(2 * reach, LONGEST_STEP), taken / 4], reach)
    return point, height, reach


def _eigen(matrices: Array) -> tuple[Array, Array]:
    """As `np.linalg.eigh`, whose call for each matrix is most of the work where they are single numbers."""
    if matrices.shape[-1] == 1:
        return matrices[..., 0], np.ones(matrices.shape)
    return np.linalg.eigh(matrices)


def _times(matrices: Array, vectors: Array) -> Array:
    return np.einsum("...ij,...j->...i", matrices, vectors)


def _log_normal(point: Array) -> Array:
    return -0.5 * (np.sum(point**2, axis=-1) + point.shape[-1] * math.log(2 * math.pi))
