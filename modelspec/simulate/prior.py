"""Draws from the prior that is fitted: with its restrictions, its ordering, and every line that adds a density."""

import math
from collections.abc import Callable, Mapping

import numpy as np
from numpy.random import Generator

from modelspec import ir
from modelspec.functions.operations import Array
from modelspec.ir import Pooled
from modelspec.simulate.blocks import in_blocks, widest
from modelspec.simulate.errors import CannotSimulate
from modelspec.simulate.fixed import fixed_values
from modelspec.simulate.forward import Forward, shown_name
from modelspec.simulate.freezing import distribution_log_density
from modelspec.simulate.past import with_simulated_past

BATCH = 4000  # proposals at a time, where they have weights
MOST_PROPOSED_CELLS = 10_000_000
MOST_PROPOSALS_PER_DRAW = 500
MOST_CLIPPED = 0.01  # the share of the prior that may be under-represented when the proposals run out

type Proposal = tuple[Pooled, Array | None]


def draw_prior(model: ir.Model, draws: int, rng: Generator, fix: Mapping[str, object] | None = None) -> Pooled:
    """Every parameter; those in `fix` at the user's values. The outcomes' values are never read.

    An outcome's column that a prior reads, or whose gaps are a parameter, is simulated on the way and is
    included, so that `simulate_outcomes` stays consistent with it.
    """
    fixed = fixed_values(model, {} if fix is None else fix)
    model = with_simulated_past(model)
    values, log_weight = _propose(model, fixed, draws, rng)
    if log_weight is None:
        return values
    cells = sum(math.prod(value.shape[1:]) for value in values.values())
    batch = max(draws, min(BATCH, MOST_PROPOSED_CELLS // (10 * cells)))
    most = max(20 * draws, min(MOST_PROPOSALS_PER_DRAW * batch, MOST_PROPOSED_CELLS // cells))
    accepted = _by_rejection(lambda: _propose(model, fixed, batch, rng), draws, math.ceil(most / batch), rng)
    if accepted is None:
        raise _too_narrow(model, values)
    return accepted


def _propose(model: ir.Model, fixed: Pooled, draws: int, rng: Generator) -> Proposal:
    """Forward draws, and the log of their weights under the prior, unless these are all equal."""
    weights: list[Array] = []
    weighted: list[bool] = []

    def block(given: Pooled, count: int) -> Pooled:
        values, log_weight = _propose_block(model, given, count, rng)
        weights.append(np.zeros(count) if log_weight is None else log_weight)
        weighted.append(log_weight is not None)
        return values

    formulas = [one for parameter in model.parameters for one in parameter.expressions]
    read = model.ancestors(*formulas, *(one for factor in model.factors for one in factor.expressions))
    values = in_blocks(
        fixed, draws, widest(model, read | {one.name for one in model.parameters if not one.imputes}), block
    )
    return values, np.concatenate(weights) if any(weighted) else None


def _propose_block(model: ir.Model, fixed: Pooled, draws: int, rng: Generator) -> Proposal:
    forward = Forward(model, fixed, draws, rng, weighted=True)
    names = [parameter.name for parameter in model.parameters]
    values = forward.get(names + [column for one in model.outcomes if one.imputed for column in one.columns])
    terms = forward.log_weights
    for factor in model.factors:
        free = model.ancestors(factor.value) & set(names) - fixed.keys()
        if free and not factor.series and not any(factor is drawn for drawn in forward.factors_drawn):
            forward.prepare(sorted(model.variables_read(*factor.expressions)))
            terms.append(
                distribution_log_density(factor.distribution, forward.evaluator, forward.evaluator(factor.value))
            )
    # The density is zero where another prior's arguments are impossible, as for a negative scale.
    terms += [np.where(gaps, -np.inf, 0) for name in names if (gaps := np.isnan(values[name])).any()]
    values |= forward.simulated
    if not terms:
        return values, None
    total = sum((term.reshape(len(term), -1).sum(axis=1) for term in terms), np.zeros(draws))
    return values, np.where(np.isnan(total), -np.inf, total)


def _by_rejection(propose: Callable[[], Proposal], draws: int, batches: int, rng: Generator) -> Pooled | None:
    """Keep the proposals with the highest weight / uniform. That is rejection sampling, with the lowest kept
    ratio as its bound, so it is exact once no weight is above that."""
    kept: Pooled = {}
    keys, log_weights, highest = np.empty(0), [], -np.inf
    for _ in range(batches):
        values, log_weight = propose()
        log_weights.append(np.zeros(len(next(iter(values.values())))) if log_weight is None else log_weight)
        keys = np.concatenate([keys, log_weights[-1] + rng.exponential(size=len(log_weights[-1]))])
        best = np.sort(np.argpartition(-keys, draws - 1)[:draws])
        kept = {name: np.concatenate([kept.get(name, value[:0]), value])[best] for name, value in values.items()}
        keys, highest = keys[best], max(highest, log_weights[-1].max())
        if keys.min() > highest:
            return kept
    every = np.concatenate(log_weights)
    with np.errstate(all="ignore"):
        weights, bound = np.exp(every - highest), np.exp(keys.min() - highest)
    return kept if np.maximum(weights - bound, 0).sum() < MOST_CLIPPED * weights.sum() else None


def _too_narrow(model: ir.Model, values: Pooled) -> CannotSimulate:
    for parameter in model.parameters:
        if np.isnan(values[parameter.name]).reshape(len(values[parameter.name]), -1).any(axis=1).mean() > 0.9:
            reason = f"the prior of `{shown_name(model, parameter)}` nearly always has impossible arguments"
            return CannotSimulate(reason, parameter.span)
    restricted = [
        one for one in model.parameters if one.ordered or math.isfinite(one.lower) or math.isfinite(one.upper)
    ]
    dependent = [one for one in restricted if one.ordered or not all(map(model.is_known, one.expressions))]
    span = model.factors[0].span if model.factors else [*dependent, *model.parameters][0].span
    reason = f"`{model.text(span)}` narrows the other priors so much that too few of their draws agree with it"
    return CannotSimulate(reason, span)
