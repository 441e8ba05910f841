"""The pointwise log-likelihood: the density that the sampler sums, evaluated for many draws at once."""

import math
import sys
from collections.abc import Callable
from functools import cache

import numpy as np
from numpy.typing import NDArray

from modelspec import ir
from modelspec.functions.operations import Array
from modelspec.ir import Pooled
from modelspec.ir.facts.likelihood_terms import likelihood_terms
from modelspec.ir.facts.new_points import reads_new_points
from modelspec.ir.facts.outcome_rows import observed_rows
from modelspec.pymc_backend.densities import term_density
from modelspec.pymc_backend.expansion import expand
from modelspec.pymc_backend.facts import Facts
from modelspec.simulate.blocks import count_draws

# Draws times rows. The tape takes a third of NumPy's time for a cell, which from here on repays recording it.
FEWEST_CELLS_ON_TAPE = 1_000_000
BLOCK_CELLS = 60_000  # draws times rows worked on at once, so that they stay in cache
FEWEST_DRAWS = 50  # in a block, since each block works out afresh what the data alone settle


def pointwise(model: ir.Model, pooled: Pooled, outcome_name: str) -> Array:
    """The log-likelihood of each row for each draw, on the outcome's own scale; 0 in rows that aren't scored."""
    return pointwise_function(model, outcome_name)(pooled)


def pointwise_function(model: ir.Model, outcome_name: str) -> Callable[[Pooled], Array]:
    """`pointwise`, built once for use on many sets of draws.

    A large job runs on the sampler's tape once a fit has loaded PyMC, whose import would take longer than the job.
    The results are NumPy's, to rounding.
    """
    outcome = _outcome(model, outcome_name)
    cells = math.prod(model.shape(outcome.dims))
    has_new_points = reads_new_points(model, outcome)

    @cache
    def in_numpy() -> Callable[[Pooled], Array]:
        return _in_numpy(model, outcome_name)

    @cache
    def recorded() -> Callable[[Pooled], Array]:
        from modelspec.inference.log_likelihood_on_tape import on_tape

        return on_tape(model, outcome)

    def evaluate(pooled: Pooled) -> Array:
        if count_draws(pooled) * cells >= FEWEST_CELLS_ON_TAPE and "pymc" in sys.modules and not has_new_points:
            return recorded()(pooled)
        return in_numpy()(pooled)

    return evaluate


def _in_numpy(model: ir.Model, outcome_name: str) -> Callable[[Pooled], Array]:
    scored, parts = observed_rows(model, _outcome(model, outcome_name)), part_densities(model, outcome_name)
    step = max(FEWEST_DRAWS, BLOCK_CELLS // max(scored.size, 1))
    is_whole = len(parts) == 1 and scored.all()

    def evaluate(pooled: Pooled) -> Array:
        total = np.zeros((count_draws(pooled), *scored.shape))
        for start in range(0, len(total), step):
            draws = slice(start, start + step)
            block = {name: value if len(value) == 1 else value[draws] for name, value in pooled.items()}
            evaluator = ir.Evaluator(model, block)
            for covered, density in parts:
                terms = ir.raise_rank(evaluator(density), scored.ndim)
                total[draws] = terms if is_whole else total[draws] + np.where(covered & scored, terms, 0)
        return total

    return evaluate


def part_densities(model: ir.Model, outcome_name: str) -> list[tuple[NDArray[np.bool_], ir.Expr]]:
    """For each of the outcome's lines, the rows that it covers and its log density."""
    facts = Facts(model)
    terms = likelihood_terms(model, _outcome(model, outcome_name))
    return [(term.mask, _with_tuned_formulas(facts, term_density(facts, term), set())) for term in terms]


def _outcome(model: ir.Model, name: str) -> ir.Outcome:
    outcome = model.owners[name]
    assert isinstance(outcome, ir.Outcome)
    return outcome


def _with_tuned_formulas(facts: Facts, density: ir.Expr, done: set[ir.Expr]) -> ir.Expr:
    """`density` with the sampler's formulas, which undo a link where its result would round to 0 or 1."""

    def tuned(node: ir.Expr) -> ir.Expr:
        if not isinstance(node, ir.LogDensity) or node.kind != "lpdf" or node in done:
            return node
        done.add(node)
        return _with_tuned_formulas(facts, expand(facts, node, lean=True), done)

    return ir.substitute(density, tuned)
