"""The plan for a posterior that is near normal round its mode."""

from itertools import cycle, islice

import numpy as np
from numpy.random import Generator
from scipy.special import softmax

from modelspec.engine.climbing import Peak
from modelspec.engine.density import Density, Floats
from modelspec.engine.mode import find_peaks
from modelspec.engine.planning.plans import (
    MOST_WHITENED,
    NEAR_NORMAL,
    Plan,
    chain_near_centre,
    mismatches,
    step_cost,
    usable_basis,
)
from modelspec.engine.whitening import cheapest

_NEGLIGIBLE = 15.0  # a peak's log mass, below that of the greatest
_NORMAL, _SKEWED = 0.3, 2.0  # the worst of `mismatches`
_MOST_FOR_LONG_STEPS = 16  # coordinates, up to which three long steps make a draw


def peaks_for_chains(density: Density, starts: Floats, rng: Generator) -> list[Peak]:
    """If there are several modes, chains get different ones, so that R-hat can tell. None for a large model."""
    return [] if density.size > MOST_WHITENED else _weighty(find_peaks(density, starts, rng), len(starts))


def apart(peaks: list[Peak], starts: Floats) -> Floats:
    """The starts, unless they would lose a mode that has been found."""
    reached = [peak for peak in dict.fromkeys(peaks) if peak.reached]
    return np.resize([peak.point for peak in reached], starts.shape) if len(reached) > 1 else starts


def from_modes(density: Density, peaks: list[Peak], rng: Generator) -> Plan | None:
    """Whiten each chain by the curvature at its peak. None if that curvature misleads."""
    if not peaks:
        return None
    target = density.values_and_gradients
    whitenings, worst = {}, 0.0
    for peak in dict.fromkeys(peaks):
        basis = usable_basis(target, peak)
        if basis is None or np.median(errors := mismatches(target, peak.point, basis, rng)) > NEAR_NORMAL:
            return None
        whitenings[peak], worst = cheapest(peak.point, basis, step_cost(density)), max(worst, errors.max())
    chains = [chain_near_centre(target, whitenings[peak], np.ones(density.size), rng) for peak in peaks]
    if worst < _NORMAL:  # Nothing is left to adapt but the step, and a long one is safe.
        return Plan(
            chains,
            tune=100,
            target_accept=0.67 if density.size <= _MOST_FOR_LONG_STEPS else 0.8,
            modes=tuple(whitenings),
        )
    return Plan(chains, tune=200, target_accept=0.8 if worst < _SKEWED else 0.9, modes=tuple(whitenings))


def missed_share(modes: tuple[Peak, ...], points: Floats) -> float:
    """Of the posterior, in the modes that no draw is near. Chains can all leave one while they tune."""
    if len(modes) < 2:
        return 0.0
    draws = points.reshape(-1, points.shape[-1])
    nearest = np.array([np.square((draws - one.point) @ one.inverse_basis.T).sum(axis=1).min() for one in modes])
    return float(softmax([one.log_mass for one in modes]) @ (nearest > 2 * draws.shape[1] + 4))


def _weighty(peaks: list[Peak], count: int) -> list[Peak]:
    """A peak for each of `count` chains: by turns, those that hold any share of the posterior."""
    lowest = max(peak.value for peak in peaks) - _NEGLIGIBLE - peaks[0].point.size
    peaks = [peak for peak in peaks if peak.reached or peak.value >= lowest]  # a stalled climb's mass means nothing
    greatest = max(peaks, key=lambda peak: peak.log_mass)
    kept = [
        peak
        for peak in dict.fromkeys([greatest, *peaks])
        if not (peak.log_mass < greatest.log_mass - _NEGLIGIBLE and peak.value < greatest.value)
    ]
    return list(islice(cycle(kept), count))
