"""A plan for a run, and what all ways of making one share."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.random import Generator

from modelspec.engine.chains import Chain
from modelspec.engine.density import Density, Floats
from modelspec.engine.whitening import Whitening, unchanged
from modelspec.inference.modes.climbing import Peak
from modelspec.inference.modes.curvature import Target
from modelspec.inference.modes.jumping import Jumper

MOST_WHITENED = 300  # coordinates. Past this, factoring Hessians costs more than it saves, unless a pilot struggles.
NEAR_NORMAL = 0.5  # the median of `mismatches`
LONGEST_TUNING = 300
_PROBES = 32


@dataclass(frozen=True, eq=False)
class Plan:
    chains: list[Chain]
    tune: int
    target_accept: float
    modes: tuple[Peak, ...] = ()  # the draws must visit them
    near_normal: bool = False  # round each of those
    jumper: Jumper | None = None  # moves the chains, in place of NUTS


def as_they_are(starts: Floats) -> Plan:
    return Plan([Chain(unchanged(np.zeros(start.size)), start) for start in starts], tune=500, target_accept=0.8)


def across_jumps(starts: Floats) -> Plan:
    """A jump rejects a step however short, so the usual acceptance rate would shrink the step to nothing."""
    return replace(as_they_are(starts), tune=1000, target_accept=0.3)


def far_from_normal(chains: list[Chain], is_calm: bool) -> Plan:
    """For chains that go on from a pilot. One that `is_calm` moved freely, and had no divergence."""
    if chains[0].start.size > MOST_WHITENED:  # A longer step would save gradients, but the spreads would mix slowly.
        return Plan(chains, tune=150, target_accept=0.8)
    # A model this small needed a pilot only because of its shape. A short step now costs less than a second run.
    if is_calm:
        return Plan(chains, tune=200, target_accept=0.85)
    return Plan(chains, tune=LONGEST_TUNING, target_accept=0.9)


def step_cost(density: Density) -> int:
    """Of one leapfrog step in multiply-adds, with nutpie's own share."""
    return (density.program.cost if density.program else 0) + 8000 + 60 * density.size


def mismatches(target: Target, centre: Floats, basis: Floats, rng: Generator) -> Floats:
    """How far the gradient at each of some draws from the normal approximation is from that normal's, relatively."""
    z = rng.normal(size=(_PROBES, centre.size))
    values, gradients = target(centre + z @ basis.T)
    errors = np.linalg.norm(gradients @ basis + z, axis=1) / np.sqrt(centre.size)
    return np.where(np.isfinite(values + errors), errors, np.inf)


def chain_near_centre(target: Target, coordinates: Whitening, moved: Floats, rng: Generator) -> Chain:
    """Starts a standard deviation from the centre in each `moved` coordinate, or as near that as is possible.

    nutpie takes its first scales from the size of the gradient, which is 1 there.
    """
    z = np.outer([1.0, 0.3, 0.01, 0.0], moved * rng.choice([-1.0, 1.0], moved.size))
    values, gradients = target(coordinates.to_points(z))
    usable = np.isfinite(gradients.sum(axis=1)) & (values > values[-1] - 10 * moved.size)
    return Chain(coordinates, z[usable.argmax()])
