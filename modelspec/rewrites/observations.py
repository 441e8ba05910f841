"""The terms of the likelihood that have one plain family, with their observations as numbers."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from modelspec import ir
from modelspec.functions.operations import Array
from modelspec.ir.facts.censoring import Mask
from modelspec.ir.facts.likelihood_terms import LikelihoodTerm, likelihood_terms
from modelspec.ir.facts.outcome_rows import observed_rows, value_rank


@dataclass(frozen=True, eq=False)
class PlainObservations:
    """`values` are those of the `kept` rows, on the scale of `plain`. `log_slope` is that of getting them there."""

    outcome: ir.Outcome
    case: ir.Case
    plain: ir.Plain
    kept: Mask
    values: Array
    log_slope: float


def plain_observations(model: ir.Model) -> Iterator[PlainObservations]:
    """Each line that gives a column a plain family. A LogNormal comes as the Normal of its logarithm."""
    for outcome in model.outcomes:
        if len(outcome.dims) != 1 or outcome.columns != (outcome.name,) or not outcome.observed or outcome.counts:
            continue
        for term in likelihood_terms(model, outcome):
            kept = observed_rows(model, outcome, term.case)
            is_whole_line = term.distribution is term.case.distribution
            if isinstance(term.distribution, ir.Plain) and is_whole_line and not value_rank(outcome) and kept.any():
                yield _evaluated(model, outcome, term, term.distribution, kept)


def _evaluated(
    model: ir.Model, outcome: ir.Outcome, term: LikelihoodTerm, plain: ir.Plain, kept: Mask
) -> PlainObservations:
    values, log_slope = ir.known_value(model, term.value)[kept], 0.0
    if term.log_slope:
        log_slope = np.broadcast_to(ir.known_value(model, term.log_slope), kept.shape)[kept].sum()
    if plain.record.is_normal_on == "log":
        with np.errstate(all="ignore"):
            plain, values = ir.normal(*plain.arguments), np.log(values)
            log_slope -= values.sum()
    return PlainObservations(outcome, term.case, plain, kept, values, log_slope)
