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

_SLIGHT = 5.0  # a peak's log mass, below that of the greatest: under 1%
_NEGLIGIBLE = 15.0  # the same for a stalled climb, whose mass is a rough guess
_NORMAL, _SKEWED = 0.3, 2.0  # the worst of `mismatches`
_MOST_FOR_LONG_STEPS = 16  # coordinates, up to which three long steps make a draw


def weighty_peaks(density: Density, starts: Floats, rng: Generator) -> list[Peak]:
    """Those that hold any real share of the posterior, the greatest first. A large model is not searched."""
    if density.size > MOST_WHITENED:
        return []
    peaks = list(dict.fromkeys(find_peaks(density, starts, rng)))
    lowest = max(peak.value for peak in peaks) - _NEGLIGIBLE - density.size
    peaks = [peak for peak in peaks if peak.reached or peak.value >= lowest]  # a stalled climb's mass means nothing
    greatest = max(peaks, key=lambda peak: peak.log_mass)

    def counts(peak: Peak) -> bool:
        margin = _SLIGHT if peak.reached and greatest.reached else _NEGLIGIBLE
        return not (peak.log_mass < greatest.log_mass - margin and peak.value < greatest.value)

    return sorted(filter(counts, peaks), key=lambda peak: -peak.log_mass)


def from_modes(density: Density, peaks: list[Peak], count: int, rng: Generator) -> Plan | None:
    """Chains take the peaks by turns, so that R-hat can tell, whitened there. None if the curvature misleads."""
    if not peaks:
        return None
    target = density.values_and_gradients
    whitenings, worst = [], 0.0
    for peak in peaks[:count]:
        basis = usable_basis(target, peak)
        if basis is None or np.median(errors := mismatches(target, peak.point, basis, rng)) > NEAR_NORMAL:
            return None
        whitenings.append(cheapest(peak.point, basis, step_cost(density)))
        worst = max(worst, errors.max())
    chains = [chain_near_centre(target, one, np.ones(density.size), rng) for one in islice(cycle(whitenings), count)]
    if worst < _NORMAL:  # Nothing is left to adapt but the step, and a long one is safe.
        return Plan(chains, tune=100, target_accept=0.67 if density.size <= _MOST_FOR_LONG_STEPS else 0.8)
    return Plan(chains, tune=200, target_accept=0.8 if worst < _SKEWED else 0.9)


def missed_share(modes: tuple[Peak, ...], points: Floats) -> float:
    """Of the posterior, in the modes that no draw is near. Chains can all leave one while they tune."""
    if len(modes) < 2:
        return 0.0
    draws = points.reshape(-1, points.shape[-1])
    nearest = np.array([one.squared_distances(draws).min() for one in modes])
    return float(softmax([one.log_mass for one in modes]) @ (nearest > 2 * draws.shape[1] + 4))
