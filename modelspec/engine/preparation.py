"""Choose each chain's coordinates and first point. Every choice rests on sizes and values, never on a timing."""

from math import prod

import numpy as np
from numpy.typing import NDArray
from pytensor.graph.traversal import ancestors

from modelspec.engine import whitening
from modelspec.engine.chains import Chain
from modelspec.engine.climbing import Peak, climb_from_each
from modelspec.engine.curvature import Target, settled
from modelspec.engine.density import Density, Floats
from modelspec.engine.whitening import Whitening

MOST_WHITENED = 300  # coordinates. Past this, factoring a Hessian costs more than it saves.
_LARGEST_BLOCK = 60
_NEGLIGIBLE = 15.0  # a peak's log mass, below that of the greatest
_PROBES = 32
_NEAR_NORMAL = 0.5


def step_cost(density: Density) -> int:
    """Of one leapfrog step in multiply-adds, with nutpie's own share."""
    return (density.program.cost if density.program else 0) + 8000 + 60 * density.size


def from_modes(density: Density, starts: Floats, rng: np.random.Generator) -> list[Chain] | None:
    """Chains whitened by the curvature at the mode that each start leads to, if the posterior is near normal there.

    Starts that lead to different modes keep them, so that R-hat can tell.
    """
    if density.size > MOST_WHITENED:
        return None
    target = density.values_and_gradients
    peaks = _weighty(climb_from_each(target, starts))
    whitenings = {}
    for peak in dict.fromkeys(peaks):
        basis = peak.basis if peak.reached else _wide_basis(target, peak)
        if basis is None or not _mismatch(target, peak.point, basis, rng) < _NEAR_NORMAL:
            return None
        whitenings[peak] = whitening.cheapest(peak.point, basis, step_cost(density))
    return [_chain(target, whitenings[peak], np.ones(density.size), rng) for peak in peaks]


def from_block(density: Density, starts: Floats, rng: np.random.Generator) -> list[Chain]:
    """Where no mode will do: climb and whiten just the model's top level, with the rest held at each start.

    This still takes out the units of the data and the correlation of uncentred predictors.
    """
    block = _top_level(density)
    chains = []
    for start in starts:
        chain = Chain(whitening.of_block(start, block[:0], np.empty((0, 0))), np.zeros(density.size))
        if block.size:
            target = _restricted(density, start, block)
            (peak,) = climb_from_each(target, start[None, block])
            if (basis := _wide_basis(target, peak)) is not None:
                shift, moved = start.copy(), np.zeros(density.size)
                shift[block], moved[block] = peak.point, 1.0
                chain = _chain(density.values_and_gradients, whitening.of_block(shift, block, basis), moved, rng)
        chains.append(chain)
    return chains


def _weighty(peaks: list[Peak]) -> list[Peak]:
    """With the greatest in place of each that holds next to none of the posterior."""
    greatest = max(peaks, key=lambda peak: peak.log_mass)
    lesser = [peak.log_mass < greatest.log_mass - _NEGLIGIBLE and peak.value < greatest.value for peak in peaks]
    return [greatest if is_lesser else peak for peak, is_lesser in zip(peaks, lesser, strict=True)]


def _wide_basis(target: Target, peak: Peak) -> Floats | None:
    """By the curvature across a standard deviation, which a kink such as a Laplace prior's doesn't upset."""
    if peak.reached:
        return peak.basis
    basis, is_settled = settled(peak.basis, target, peak.point, 1.0, 4.0)
    return basis if is_settled else None


def _mismatch(target: Target, centre: Floats, basis: Floats, rng: np.random.Generator) -> float:
    """How far the gradient at a typical draw from the normal approximation is from that normal's, relatively."""
    z = rng.normal(size=(_PROBES, centre.size))
    values, gradients = target(centre + z @ basis.T)
    errors = np.linalg.norm(gradients @ basis + z, axis=1) / np.sqrt(centre.size)
    return float(np.median(np.where(np.isfinite(values + errors), errors, np.inf)))


def _chain(target: Target, coordinates: Whitening, moved: Floats, rng: np.random.Generator) -> Chain:
    """Starts a standard deviation from the centre in each `moved` coordinate, or as near that as is possible.

    nutpie takes its first scales from the size of the gradient, which is 1 there.
    """
    z = np.outer([1.0, 0.3, 0.01, 0.0], moved * rng.choice([-1.0, 1.0], moved.size))
    values, gradients = target(coordinates.to_points(z))
    usable = np.isfinite(gradients.sum(axis=1)) & (values > values[-1] - 10 * moved.size)
    return Chain(coordinates, z[usable.argmax()])


def _top_level(density: Density) -> NDArray[np.int64]:
    """The coordinates of the variables whose priors depend on no other, as many of the smallest as make a block."""
    model = density.model
    sizes = np.array([prod(shape) for shape in density.shapes.values()])
    free = set(model.free_RVs)
    is_top = np.array([free.isdisjoint(ancestors(rv.owner.inputs)) for rv in model.free_RVs])
    order = np.argsort(sizes, kind="stable")
    is_top[order] &= np.cumsum((sizes * is_top)[order]) <= _LARGEST_BLOCK
    return np.flatnonzero(np.repeat(is_top, sizes))


def _restricted(density: Density, held: Floats, block: NDArray[np.int64]) -> Target:
    def target(parts: Floats) -> tuple[Floats, Floats]:
        points = np.tile(held, (len(parts), 1))
        points[:, block] = parts
        values, gradients = density.values_and_gradients(points)
        return values, gradients[:, block]

    return target
