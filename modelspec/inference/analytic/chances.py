"""The probability of a condition on one quantity whose distribution is known."""

import numpy as np

from modelspec import ir
from modelspec.functions.operations import COMPARISONS, Array
from modelspec.inference.analytic.continuous import Continuous
from modelspec.inference.analytic.counts import Discrete
from modelspec.inference.analytic.nodes import nodes_of
from modelspec.inference.analytic.reduction import Reduced
from modelspec.stats import intervals

PARTS = np.arange(1, 32) / 32  # each round splits a cell like this
ROUNDS, TURNING_ROUNDS = 11, 4
MOST_CELLS = 400
RARE = 1e-30  # below this, the counts that are too rare to be listed may matter
STEPPED = {"floor", "ceil", "round", "sin", "cos", "tan"}  # they can change many times between two nodes


def chances(reduced: Reduced) -> tuple[float, float] | None:
    """That the condition holds, and that it fails: near 1, the second has the digits. None if it can't be traced."""
    distribution = reduced.distribution
    if isinstance(distribution, Discrete):
        found = _of_counts(reduced, distribution)
        return _of_counts(reduced, distribution.in_full()) if found and min(found) < RARE else found
    edges = _edges(reduced, distribution) if distribution.median_and_spread[1] > 0 else None
    if edges is None:
        return None
    holds = reduced.at((edges[:-1] + edges[1:]) / 2)
    holds = np.concatenate([holds[:1], holds, holds[-1:]])
    edges = np.concatenate([distribution.support[:1], edges, distribution.support[1:]])
    met, unmet, undefined = (_mass(distribution, edges, cells) for cells in (holds == 1, holds == 0, np.isnan(holds)))
    return None if undefined > 1e-12 else (met, unmet)


def _of_counts(reduced: Reduced, distribution: Discrete) -> tuple[float, float] | None:
    holds = reduced.at(distribution.values)
    return (
        None
        if np.isnan(holds).any()
        else (float(distribution.masses @ holds), float(distribution.masses @ (1 - holds)))
    )


def _mass(distribution: Continuous, edges: Array, cells: np.ndarray) -> float:
    lower, upper = edges[np.array(intervals.runs(cells), dtype=int).reshape(-1, 2).T]
    in_upper_half = lower > distribution.median_and_spread[0]
    masses = np.where(
        in_upper_half,
        distribution.above(lower) - distribution.above(upper),
        distribution.below(upper) - distribution.below(lower),
    )
    return float(masses[~(abs(upper - lower) <= 8 * np.spacing(abs(upper)))].sum())  # a single point has none


def _edges(reduced: Reduced, distribution: Continuous) -> Array | None:
    """Points between which no comparison changes its answer.

    A cell is split while the two sides of a comparison cross in it, or turn back close to it.
    """
    applied = [node for node in ir.nodes(reduced.expression) if isinstance(node, ir.Apply)]
    if any(node.operation in STEPPED for node in applied):
        return None
    median, spread = distribution.median_and_spread
    if reduced.crossings is not None:
        inside = [x for x in (median, *reduced.crossings) if distribution.support[0] < x < distribution.support[1]]
        reach = spread + np.abs(inside).max()
        return np.unique(np.clip([min(inside) - reach, *inside, max(inside) + reach], *distribution.support))
    gaps = [node.operands[0] - node.operands[1] for node in applied if node.operation in COMPARISONS]
    far = median + spread * 2.0 ** np.arange(60) * np.array([[-1], [1]])
    edges = np.unique(np.concatenate([nodes_of(distribution), far.ravel()]).clip(*distribution.support))
    edges = edges[np.isfinite(edges)]
    for round_ in range(ROUNDS):
        split = np.zeros(len(edges) - 1, dtype=bool)
        for gap in gaps:
            split |= _unsettled(reduced.at(edges, gap), turning=round_ < TURNING_ROUNDS)
        if split.sum() > MOST_CELLS:
            return edges if round_ > ROUNDS // 2 else None  # late on, it is only rounding that makes them cross
        edges = np.union1d(edges, edges[:-1][split, None] + np.diff(edges)[split, None] * PARTS)
    return edges


def _unsettled(gap: Array, turning: bool) -> np.ndarray:
    signs, size = np.nan_to_num(np.sign(gap), nan=2), abs(gap)
    cells = signs[:-1] != signs[1:]
    if turning:
        nearest = (size[1:-1] < size[:-2] * (1 - 1e-12)) & (size[1:-1] <= size[2:])
        cells[:-1] |= nearest
        cells[1:] |= nearest
    return cells
