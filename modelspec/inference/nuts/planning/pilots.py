"""What the draws of a pilot run say about the next run. `points` are (chain, draw, coordinate)."""

import numpy as np

from modelspec.engine.chains import Chain
from modelspec.engine.density import Density, Floats
from modelspec.engine.whitening import Whitening
from modelspec.inference.modes.curvature import mean_basis
from modelspec.inference.nuts.planning.cheapest_whitening import cheapest
from modelspec.inference.nuts.planning.plans import step_cost


def least_jump(points: Floats) -> float:
    """The least mean squared jump of any coordinate, over its variance."""
    return np.nan_to_num(np.square(np.diff(points, axis=1)).mean(axis=(0, 1)) / points.var(axis=(0, 1))).min()


def continued(chains: list[Chain], points: Floats) -> list[Chain]:
    """The same chains, from where they ended."""
    return [_from_point(chain.whitening, end) for chain, end in zip(chains, points[:, -1], strict=True)]


def rewhitened(density: Density, chains: list[Chain], points: Floats) -> list[Chain] | None:
    """The chains from where they ended, whitened by the mean curvature at their draws. None if that is not finite."""
    draws = points.reshape(-1, density.size)
    some = draws[np.linspace(0, len(draws) - 1, np.clip(4000 // density.size, 4, 64), dtype=int)]
    basis = mean_basis(chains[0].whitening.basis, density.values_and_gradients, some)
    if basis is None:
        return None
    whitening = cheapest(draws.mean(axis=0), basis, step_cost(density))
    return [_from_point(whitening, end) for end in points[:, -1]]


def _from_point(whitening: Whitening, point: Floats) -> Chain:
    return Chain(whitening, whitening.from_points(point))
