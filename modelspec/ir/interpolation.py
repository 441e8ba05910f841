"""Nodes among a function's points, and the weights that give its values at all the points from theirs."""

from importlib import import_module

import numpy as np
from numpy.typing import NDArray

from modelspec.functions.operations import Array

DEGREE = 5  # of the splines through the nodes: a cubic needs about half as many nodes again for a smooth process
NEARLY_ALL = 0.6  # a share of the points from which it costs little more to take them all


def choose_nodes(points: Array, count: int) -> NDArray[np.intp]:
    """The positions of at most `count` points that are evenly spread, or of all if that would be most of them."""
    if count >= NEARLY_ALL * len(points):
        return np.arange(len(points))
    scaled = in_unit_box(points)
    if points.shape[1] == 1:
        nearest = import_module("scipy.spatial").KDTree(scaled).query(np.linspace(0, 1, count)[:, None])[1]
        return np.unique(nearest)
    chosen, gaps = [0], np.full(len(points), np.inf)
    while len(chosen) < count:  # each is the point farthest from the earlier ones
        gaps = np.minimum(gaps, np.square(scaled - scaled[chosen[-1]]).sum(axis=1))
        chosen.append(int(gaps.argmax()))
    return np.unique(chosen)


def interpolation_weights(points: Array, nodes: NDArray[np.intp], wanted: slice = slice(None)) -> Array:
    """A row for each of the `wanted` points, with a weight for each node."""
    identity = np.eye(len(nodes))
    if len(nodes) == len(points):
        return identity[wanted]
    interpolate, scaled = import_module("scipy.interpolate"), in_unit_box(points)
    if points.shape[1] == 1:
        order = np.argsort(scaled[nodes, 0])
        spline = interpolate.make_interp_spline(scaled[nodes[order], 0], identity[order], min(DEGREE, len(nodes) - 1))
        return spline(scaled[wanted, 0])
    return _polyharmonic_weights(scaled[nodes], scaled[wanted])


def _polyharmonic_weights(nodes: Array, points: Array) -> Array:
    """Fifth powers of distances plus a quadratic. SciPy's own refuses nodes on two lines, as a 0/1 input gives."""
    cdist = import_module("scipy.spatial.distance").cdist
    first, second = np.triu_indices(nodes.shape[1] + 1)

    def quadratics(at: Array) -> Array:
        linear = np.column_stack([np.ones(len(at)), at])
        return linear[:, first] * linear[:, second]

    _, sizes, directions = np.linalg.svd(quadratics(nodes), full_matrices=False)
    independent = directions[sizes > 1e-8 * sizes[0]].T
    trend = quadratics(nodes) @ independent
    system = np.block([[cdist(nodes, nodes) ** DEGREE, trend], [trend.T, np.zeros((trend.shape[1],) * 2)]])
    terms = np.hstack([cdist(points, nodes) ** DEGREE, quadratics(points) @ independent])
    return terms @ np.linalg.inv(system)[:, : len(nodes)]


def in_unit_box(points: Array) -> Array:
    """The points with each input running from 0 to 1."""
    ranges = np.ptp(points, axis=0)
    return (points - points.min(axis=0)) / np.where(ranges > 0, ranges, 1)
