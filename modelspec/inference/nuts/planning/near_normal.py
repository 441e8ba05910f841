"""The plan for a posterior that is near normal round its mode."""

from itertools import cycle, islice

import numpy as np
from numpy.random import Generator

from modelspec.engine.density import Density, Floats
from modelspec.inference.modes.climbing import Peak, usable_basis
from modelspec.inference.nuts.planning.cheapest_whitening import cheapest
from modelspec.inference.nuts.planning.plans import NEAR_NORMAL, Plan, chain_near_centre, mismatches, step_cost

_NORMAL, _SKEWED = 0.3, 2.0  # the worst of `mismatches`
_MOST_FOR_LONG_STEPS = 16  # coordinates, up to which three long steps make a draw
_LEAST_FALL = 0.01  # in log density over one sd, where a Normal falls by 0.5 or more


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
        if errors.max() >= _NORMAL:
            basis = widened_at_corners(density, peak, basis)
        whitenings.append(cheapest(peak.point, basis, step_cost(density)))
        worst = max(worst, errors.max())
    chains = [chain_near_centre(target, own, np.ones(density.size), rng) for own in islice(cycle(whitenings), count)]
    if worst < _NORMAL:  # Nothing is left to adapt but the step, and a long one is safe.
        return Plan(chains, tune=100, target_accept=0.67 if density.size <= _MOST_FOR_LONG_STEPS else 0.8)
    if worst < _SKEWED:
        return Plan(chains, tune=150, target_accept=0.8)
    return Plan(chains, tune=200, target_accept=0.9)


def widened_at_corners(density: Density, peak: Peak, basis: Floats) -> Floats:
    """The basis, without the tiny steps that the curvature gives at a corner, such as a Laplace prior has.

    There the density falls in proportion to the step, so a coordinate whose sd barely falls is stretched to fall by 1.
    """
    steps = np.diag(np.linalg.norm(basis, axis=1))
    values = density.values_and_gradients(np.vstack([peak.point + steps, peak.point - steps]))[0]
    falls = (peak.value - values).reshape(2, -1).max(axis=0)
    return basis / np.where((falls > 0) & (falls < _LEAST_FALL), falls, 1)[:, None]
