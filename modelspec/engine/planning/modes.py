"""The plan for a posterior that is near normal round its mode."""

import numpy as np
from numpy.random import Generator

from modelspec.engine.climbing import Peak, climb_from_each
from modelspec.engine.density import Density, Floats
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


def from_modes(density: Density, starts: Floats, rng: Generator) -> Plan | None:
    """Whiten each chain by the curvature at the mode that its start leads to. None if that curvature misleads.

    Starts that lead to different modes keep them, so that R-hat can tell.
    """
    if density.size > MOST_WHITENED:
        return None
    target = density.values_and_gradients
    peaks = _weighty(climb_from_each(target, starts))
    whitenings, worst = {}, 0.0
    for peak in dict.fromkeys(peaks):
        basis = usable_basis(target, peak)
        if basis is None or np.median(errors := mismatches(target, peak.point, basis, rng)) > NEAR_NORMAL:
            return None
        whitenings[peak], worst = cheapest(peak.point, basis, step_cost(density)), max(worst, errors.max())
    chains = [chain_near_centre(target, whitenings[peak], np.ones(density.size), rng) for peak in peaks]
    if worst < _NORMAL:  # Nothing is left to adapt but the step, and a long one is safe.
        return Plan(chains, tune=100, target_accept=0.67 if density.size <= _MOST_FOR_LONG_STEPS else 0.8)
    return Plan(chains, tune=200, target_accept=0.8 if worst < _SKEWED else 0.9)


def _weighty(peaks: list[Peak]) -> list[Peak]:
    """With the greatest in place of each that holds next to none of the posterior."""
    greatest = max(peaks, key=lambda peak: peak.log_mass)
    lesser = [peak.log_mass < greatest.log_mass - _NEGLIGIBLE and peak.value < greatest.value for peak in peaks]
    return [greatest if is_lesser else peak for peak, is_lesser in zip(peaks, lesser, strict=True)]
