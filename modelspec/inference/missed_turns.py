"""Turns of a large Gaussian process that fall between its nodes: they leave neighbours' residuals alike."""

import math

import numpy as np
from numpy.typing import NDArray
from scipy.spatial import KDTree

from modelspec import ir
from modelspec.functions.operations import Array
from modelspec.inference.log_likelihood import pointwise
from modelspec.inference.posterior import Posterior
from modelspec.ir.facts.new_points import process_calls
from modelspec.ir.interpolation import choose_nodes, in_unit_box
from modelspec.ir.unknown_functions import MOST_NODES

CLEAR = 4.5  # standard errors. By chance, that costs a needless fit less than once in a thousand.
DRAWS_READ = 10
STEP = 1e-5  # in the process's sds, for a slope of the log-likelihood
NODES_PER_CELL = 3  # the cells that show a wave best are about half as long as it, and a spline needs six nodes for one


def nodes_for_residuals(posterior: Posterior, process: ir.GaussianProcess) -> NDArray[np.intp] | None:
    """Nodes close enough to follow what is left in the residuals. None if nothing is, or if the length is fixed."""
    if posterior.model.is_known(process.length):
        return None
    scores, places, fitted = _scores(posterior, process), in_unit_box(process.places), len(process.nodes.value)
    likeness: dict[int, float] = {}
    for doublings in range(int(math.log2(2 * MOST_NODES / fitted)) + 1):
        count = fitted * 2**doublings
        centres = places[choose_nodes(process.places, count)]
        likeness[count] = _likeness(scores, KDTree(centres).query(places)[1])
    count = max(likeness, key=likeness.__getitem__)
    if likeness[count] < CLEAR:
        return None
    nodes = choose_nodes(process.places, min(NODES_PER_CELL * count, MOST_NODES // 2))  # the lengths may ask for more
    return nodes if len(nodes) > fitted else None


def _scores(posterior: Posterior, process: ir.GaussianProcess) -> Array:
    """The slope of the log-likelihood in the process's value, by label and point: a residual, for any family."""
    model, name = posterior.model, process.parameter.name
    every = max(1, math.prod(posterior.chains_and_draws) // DRAWS_READ)
    draws = {key: values[::every] for key, values in posterior.pooled.items()}
    raised = {**draws, name: draws[name] + STEP * ir.Evaluator(model, draws)(process.sd).mean()}
    scores = np.zeros((math.prod(draws[name].shape[1:-1]), len(process.places)))
    for outcome in model.outcomes:
        calls = [call for call in process_calls(model, outcome) if process.nodes in call.operands and call.rank]
        if not calls:
            continue
        slopes = (pointwise(model, raised, outcome.name) - pointwise(model, draws, outcome.name)).mean(axis=0)
        position, label = np.broadcast_arrays(*(ir.known_value(model, part) for part in calls[0].operands[1:3]))
        if slopes.shape == position.shape:
            used = np.isfinite(slopes + position + label)
            np.add.at(scores, (label[used].astype(np.intp), position[used].astype(np.intp)), slopes[used])
    return scores


def _likeness(scores: Array, cells: NDArray[np.intp]) -> float:
    """The sum of the products of scores that share a label and a cell, in standard errors."""
    sums, squares, fourths = (np.array([np.bincount(cells, row**power) for row in scores]) for power in (1, 2, 4))
    variance = 2 * (squares**2 - fourths).sum()
    return float((sums**2 - squares).sum() / math.sqrt(variance)) if variance > 0 else 0.0
