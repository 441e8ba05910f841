"""Chains for a posterior with no useful mode: climb and whiten just its top level, with the rest held still.

This takes out the units of the data and the correlation of uncentred predictors.
"""

from math import prod

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray
from pytensor.graph.traversal import ancestors

from modelspec.engine.chains import Chain
from modelspec.engine.climbing import climb
from modelspec.engine.curvature import Target
from modelspec.engine.density import Density, Floats
from modelspec.engine.planning.plans import NEAR_NORMAL, chain_near_centre, mismatches, usable_basis
from modelspec.engine.whitening import of_block, unchanged

type Coordinates = NDArray[np.int64]

_LARGEST_BLOCK = 60


def from_top_level(density: Density, starts: Floats, rng: Generator) -> list[Chain]:
    variables, chains = _top_level(density), []
    for start in starts:
        while (chain := _whitened(density, start, variables, rng)) is None and _has_vector(variables):
            variables.pop()  # such as a non-centred effect, which has a misleading mode together with its scale
        chains.append(chain or Chain(unchanged(start), np.zeros(density.size)))
    return chains


def _top_level(density: Density) -> list[Coordinates]:
    """The variables whose priors depend on no other, from the smallest up, as many as make a block."""
    rvs = density.model.free_RVs
    free, ends = set(rvs), np.cumsum([prod(shape) for shape in density.shapes.values()])
    each = zip(rvs, np.split(np.arange(density.size), ends[:-1]), strict=True)
    top = sorted((own for rv, own in each if free.isdisjoint(ancestors(rv.owner.inputs))), key=len)
    return top[: np.searchsorted(np.cumsum([own.size for own in top]), _LARGEST_BLOCK, side="right")]


def _has_vector(variables: list[Coordinates]) -> bool:
    return any(variable.size > 1 for variable in variables)


def _whitened(density: Density, start: Floats, variables: list[Coordinates], rng: Generator) -> Chain | None:
    if not variables:
        return None
    block = np.concatenate(variables)
    target = _restricted(density, start, block)
    peak = climb(target, start[block])
    basis = usable_basis(target, peak)
    if basis is None:
        return None
    if _has_vector(variables) and np.median(mismatches(target, peak.point, basis, rng)) > NEAR_NORMAL:
        return None
    shift, moved = start.copy(), np.zeros(density.size)
    shift[block], moved[block] = peak.point, 1.0
    return chain_near_centre(density.values_and_gradients, of_block(shift, block, basis), moved, rng)


def _restricted(density: Density, held: Floats, block: Coordinates) -> Target:
    def target(parts: Floats) -> tuple[Floats, Floats]:
        points = np.tile(held, (len(parts), 1))
        points[:, block] = parts
        values, gradients = density.values_and_gradients(points)
        return values, gradients[:, block]

    return target
