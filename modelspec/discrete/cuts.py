"""Where the sum over a count with no upper end is cut, and what is lost by that."""

import math
from collections.abc import Sequence

import numpy as np

from modelspec import ir
from modelspec.discrete.conditional import by_block
from modelspec.discrete.summing_out import Sum
from modelspec.discrete.unknowns import Cuts, Unknown, Unknowns, find_unknowns, on_elements
from modelspec.functions.operations import Array
from modelspec.ir.facts.discrete import own_distributions
from modelspec.simulate.blocks import widest
from modelspec.simulate.freezing import freeze

MOST_LOST = 1e-4  # of the posterior: under half of one draw in 4,000
PRIOR_TAIL = 1e-9  # what is left of the prior beyond the range that is looked at
DRAWS_FOR_PRIOR = 20
MARGIN, SPARE_VALUES = 1.5, 10  # on the furthest draw, so that a fresh fit's draws stay inside too
TERMS_LOOKED_AT = 100_000  # beyond twice the cut: a vague prior is followed out only so far


def wider_cuts(model: ir.Model, unknowns: Unknowns, pooled: ir.Pooled) -> Cuts:
    """Twice as far out, or to where the prior has died away at the draws, if that is further."""
    draws = {name: values[:: max(1, len(values) // DRAWS_FOR_PRIOR)] for name, values in pooled.items()}
    evaluator = ir.Evaluator(model, draws | unknowns.by_name(model, unknowns.counts[None] - 1))
    terms = widest(model, model.variables) * math.prod(unknowns.widths.tolist())
    most = max(2, (TERMS_LOOKED_AT / terms) ** (1 / max(1, len(unknowns.cuts))))
    cuts = {}
    for unknown in unknowns.each:
        if unknown.is_cut:
            width, wanted = unknown.highest - unknown.lowest + 1, _end_of_prior(evaluator, unknown) - unknown.lowest
            cuts[unknown.parameter.name] = np.ceil(unknown.lowest + np.clip(wanted, 2 * width, most * width))
    return cuts


def cuts_at_draws(model: ir.Model, parameters: Sequence[ir.Parameter], pooled: ir.Pooled) -> Cuts:
    """Cuts that lose nothing of a posterior whose draws are `pooled`, even if a row is left out of it."""
    counts = find_unknowns(model, parameters, {}).cuts
    furthest = {name: pooled[name].max(axis=0).ravel() + SPARE_VALUES for name in counts}
    return wider_cuts(model, find_unknowns(model, parameters, furthest), pooled) if counts else {}


def _end_of_prior(evaluator: ir.Evaluator, unknown: Unknown) -> Array:
    model, parameter = evaluator.model, unknown.parameter
    rank = len(parameter.dims) if not parameter.series else 1
    ends = [unknown.highest]
    for distribution in own_distributions(model, parameter):
        quantiles = freeze(distribution, evaluator, rank).quantile(np.full((1,) * (rank + 1), 1 - PRIOR_TAIL))
        ends.append(on_elements(model, parameter, np.fmax.reduce(quantiles, axis=0), np.fmax))
    return np.fmax.reduce(ends)


@np.errstate(all="ignore")
def lost_share(summed: Sum, wider_totals: Array, pooled: ir.Pooled) -> float:
    """The posterior mass between the cuts and wider ones, over that within, from the wider sums at the draws."""
    totals = np.empty(len(wider_totals))
    for block, (own,) in by_block(summed, [summed.total], pooled, len(totals)):
        totals[block] = own
    return float(np.nan_to_num(np.mean(np.expm1(wider_totals - totals)), nan=np.inf))


def cuts_beyond(summed: Sum, drawn: ir.Pooled) -> Cuts:
    """Cuts well beyond the unknowns' draws, and no nearer than those of `summed`."""
    cuts = {}
    for unknown in summed.unknowns.each:
        if unknown.is_cut:
            furthest = drawn[unknown.parameter.name].max(axis=0).ravel()
            wanted = np.ceil(unknown.lowest + MARGIN * (furthest - unknown.lowest) + SPARE_VALUES)
            cuts[unknown.parameter.name] = np.maximum(wanted, unknown.highest)
    return cuts
