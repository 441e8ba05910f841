"""Chains for a posterior with no useful mode: climb and whiten just its top level, with the rest held still.

This takes out the units of the data and the correlation of uncentred predictors.
"""

from collections.abc import Collection

import numpy as np
from numpy.random import Generator

from modelspec.engine.chains import Chain
from modelspec.engine.density import Coordinates, Density, Floats
from modelspec.engine.whitening import of_block, unchanged
from modelspec.inference.modes.climbing import climb, usable_basis
from modelspec.inference.modes.section import Section
from modelspec.inference.nuts.planning.plans import NEAR_NORMAL, chain_near_centre, mismatches

LARGEST_BLOCK = 60  # coordinates that are quickly climbed


def from_top_level(density: Density, top_level: Collection[str], starts: Floats, rng: Generator) -> list[Chain]:
    variables, chains = density.smallest_of(top_level, LARGEST_BLOCK), []
    for start in starts:
        while (chain := _whitened(density, start, variables, rng)) is None and _has_vector(variables):
            variables.pop()  # such as a non-centred effect, which has a misleading mode together with its scale
        chains.append(chain or Chain(unchanged(start), np.zeros(density.size)))
    return chains


def _has_vector(variables: list[Coordinates]) -> bool:
    return any(variable.size > 1 for variable in variables)


def _whitened(density: Density, start: Floats, variables: list[Coordinates], rng: Generator) -> Chain | None:
    if not variables:
        return None
    block = np.concatenate(variables)
    target = Section(density, start, block).values_and_gradients
    peak = climb(target, start[block])
    basis = usable_basis(target, peak)
    if basis is None:
        return None
    if _has_vector(variables) and np.median(mismatches(target, peak.point, basis, rng)) > NEAR_NORMAL:
        return None
    shift, moved = start.copy(), np.zeros(density.size)
    shift[block], moved[block] = peak.point, 1.0
    return chain_near_centre(density.values_and_gradients, of_block(shift, block, basis), moved, rng)
