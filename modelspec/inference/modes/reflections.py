"""Modes that differ in the signs of whole variables at once, as a factor's loadings and its scores can."""

from collections.abc import Iterator
from itertools import combinations

import numpy as np

from modelspec.engine.density import Density, Floats
from modelspec.inference.modes.balance import STANDARD_ERRORS, jump_chances, spread_over

_MOST_VARIABLES = 8  # the largest, and as many that keep one sign
_MOST_TOGETHER = 3  # as in `a[item] * (ability[person] - difficulty[item])`
_LIKELY = 12.0  # a fall in log density at one draw, past which the others aren't tried


def reflections(density: Density, draws: Floats) -> Iterator[tuple[Floats, float]]:
    """Signs that reflect the draws to where none of them is, each with the share of the posterior there."""
    one_sided = (draws.min(axis=0) > 0) | (draws.max(axis=0) < 0)
    names = sorted(density.coordinates, key=lambda name: -density.coordinates[name].size)
    signed = [name for name in names if one_sided[density.coordinates[name]].any()][:_MOST_VARIABLES]
    tried = list(dict.fromkeys([*names[:_MOST_VARIABLES], *signed]))
    height = density.value_and_gradient(draws[-1])[0]
    for count in range(2, _MOST_TOGETHER + 1):
        for together in combinations(tried, count):
            if set(together).isdisjoint(signed):
                continue
            signs = np.ones(density.size)
            signs[np.concatenate([density.coordinates[name] for name in together])] = -1
            if density.value_and_gradient(signs * draws[-1])[0] < height - _LIKELY:
                continue
            before = spread_over(draws)
            gains = density.values_and_gradients(signs * before)[0] - density.values_and_gradients(before)[0]
            chance, error, ratio = jump_chances(gains)
            if chance > STANDARD_ERRORS * error:
                yield signs, ratio / (1 + ratio)
