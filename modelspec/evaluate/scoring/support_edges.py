"""Observations that set an end of the posterior's support, as the largest does under `Uniform(0, theta)`.

Without such a one the posterior reaches where no draw is, so no weighting of the draws can leave it out. Its weights
are bounded, and its Pareto k gives no sign of that.
"""

from collections.abc import Callable, Iterator

import numpy as np
from numpy.typing import NDArray

from modelspec import ir
from modelspec.checks.subsets import thinned
from modelspec.distributions import FAMILIES
from modelspec.evaluate.scoring.observations import Index, Observations
from modelspec.functions.operations import Array
from modelspec.inference.log_likelihood import part_densities
from modelspec.ir import Pooled
from modelspec.simulate.blocks import BLOCK_CELLS, count_draws, widest

NEAR = 0.1  # of a margin's median. Where the density falls to 0 so fast that no draw comes nearer, Pareto k tells
DRAWS_FOR_MEDIAN = 50
FINEST = 1e-6  # of the largest value: the narrowest support that `nearness_function` is sure to lead into
COMPARISONS = ("lt", "le", "gt", "ge")


def at_edges(observations: Observations, pooled: Pooled) -> Index:
    """The positions of the observations that some draw all but rules out, and that have no twin to do so too."""
    model, found = observations.model, np.zeros(observations.mask.shape, bool)
    for outcome, scored in zip(observations.outcomes, observations.masks, strict=True):
        for covered, density in part_densities(model, outcome.name):
            for margin in _margins(model, outcome, density):
                found |= _nearly_closed(model, pooled, margin, covered & scored)
    return np.flatnonzero(found.ravel()[observations.cells])


def nearness_function(model: ir.Model, outcome: ir.Outcome) -> Callable[[Pooled], Array] | None:
    """For each draw and row, a number that peaks between the ends of the support; None where the unknowns move none."""
    parts = part_densities(model, outcome.name)
    found = [(covered, margin) for covered, density in parts for margin in _margins(model, outcome, density)]
    if not found:
        return None
    unit = FINEST * (np.nanmax(abs(model.observed(outcome))) or 1)

    def evaluate(pooled: Pooled) -> Array:
        evaluator, total = ir.Evaluator(model, pooled), np.zeros((count_draws(pooled), *parts[0][0].shape))
        for covered, margin in found:
            total -= np.where(covered, ir.raise_rank(evaluator(margin), covered.ndim) / unit, 0) ** 2
        return total

    return evaluate


def _margins(model: ir.Model, outcome: ir.Outcome, density: ir.Expr) -> Iterator[ir.Expr]:
    """The differences between the outcome and some unknown, at whose 0 the density can become 0."""
    definitions = [one.value for one in model.definitions if one.name in model.ancestors(density)]
    for node in ir.nodes(density, *definitions):
        for margin in _margins_at(model, node):
            is_of_outcome = not model.ancestors(margin).isdisjoint(outcome.columns)
            if margin.rank <= density.rank and is_of_outcome and not model.is_known(margin):
                yield margin


def _margins_at(model: ir.Model, node: ir.Expr) -> list[ir.Expr]:
    match node:
        case ir.LogDensity("lpdf", family, value, arguments) if not FAMILIES[family].rank:
            return [value - end for end in ir.Plain(family, arguments).limits if not _is_infinite(end)]
        case ir.Apply("where", (condition, *branches)) if any(map(_is_infinite, branches)):
            return _compared(model.resolved(condition))
        case ir.Apply("log", (condition,)):
            return _compared(model.resolved(condition))
    return []


def _compared(condition: ir.Expr) -> list[ir.Expr]:
    tests = [node for node in ir.nodes(condition) if isinstance(node, ir.Apply) and node.operation in COMPARISONS]
    return [test.arguments[0] - test.arguments[1] for test in tests]


def _is_infinite(expression: ir.Expr) -> bool:
    return isinstance(expression, ir.Const) and bool(np.isinf(expression.value).all())


def _nearly_closed(model: ir.Model, pooled: Pooled, margin: ir.Expr, scored: NDArray[np.bool_]) -> NDArray[np.bool_]:
    def evaluate(draws: Pooled) -> NDArray[np.float64]:
        values = ir.raise_rank(ir.Evaluator(model, draws)(margin), scored.ndim)
        return np.broadcast_to(values, (len(values), *scored.shape))[:, scored]

    typical = np.median(evaluate(thinned(pooled, DRAWS_FOR_MEDIAN)), axis=0)
    nearest, step = abs(typical), max(1, BLOCK_CELLS // widest(model, model.variables))
    for start in range(0, count_draws(pooled), step):
        block = {name: value[start : start + step] for name, value in pooled.items()}
        nearest = np.minimum(nearest, np.min(evaluate(block) * np.sign(typical), axis=0))
    _, kinds, counts = np.unique([typical, nearest], axis=1, return_inverse=True, return_counts=True)
    found = np.zeros(scored.shape, bool)
    found[scored] = (nearest >= 0) & (nearest < NEAR * abs(typical)) & (counts[kinds] == 1)
    return found
