"""Places for the nodes of a directed graph, in layers from the top down."""

from collections import defaultdict
from collections.abc import Hashable, Mapping, Sequence
from itertools import pairwise

import numpy as np
from scipy.optimize import isotonic_regression

type Point = tuple[float, int]  # across, and the layer from the bottom

GAP, EDGE_WIDTH = 0.25, 0.05
PASSES = 8


def lay_out(
    widths: Mapping[str, float], edges: Sequence[tuple[str, str]]
) -> tuple[dict[str, Point], list[list[Point]]]:
    """Each node's place, and each edge's path round the nodes between. `widths` lists parents before children."""
    height = dict.fromkeys(widths, 0)
    order = {name: place for place, name in enumerate(widths)}
    for parent, child in sorted(edges, key=lambda edge: -order[edge[0]]):
        height[parent] = max(height[parent], height[child] + 1)
    layer: dict[Hashable, int] = dict(height.items())
    paths = []
    for parent, child in edges:
        bends = {(parent, child, level): level for level in range(height[parent] - 1, height[child], -1)}
        layer.update(bends.items())
        paths.append([parent, *bends, child])
    across = _spread(layer, paths, defaultdict(lambda: EDGE_WIDTH, widths.items()))
    places = {node: (across[node], level) for node, level in layer.items()}
    return {name: places[name] for name in widths}, [[places[node] for node in path] for path in paths]


def _spread(layer: dict[Hashable, int], paths: Sequence[Sequence[Hashable]], widths: Mapping) -> dict[Hashable, float]:
    """Sweep up and down, moving each node as near to its neighbours' middle as its layer has room for."""
    above, below = defaultdict(list), defaultdict(list)
    for upper, lower in (pair for path in paths for pair in pairwise(path)):
        above[lower].append(upper)
        below[upper].append(lower)
    across = dict.fromkeys(layer, 0.0)
    levels = sorted(set(layer.values()))
    for turn in range(2 * PASSES + 1):
        near, order = (above, levels[::-1]) if turn % 2 else (below, levels)
        for level in order:
            wanted = {
                node: np.mean([across[other] for other in near[node] or [node]])
                for node in layer
                if layer[node] == level
            }
            row = sorted(wanted, key=lambda node: (round(wanted[node], 6), across[node]))
            room = np.array([widths[node] + GAP for node in row])
            packed = room.cumsum() - room / 2
            shifts = isotonic_regression([wanted[node] for node in row] - packed).x
            across.update(zip(row, packed + shifts, strict=True))
    return across
