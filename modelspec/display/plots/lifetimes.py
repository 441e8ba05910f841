"""An outcome as times to an event: when each row came under observation, and when and how it left."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from modelspec import ir
from modelspec.display.plots.canvas import inapplicable
from modelspec.display.plots.columns import Response
from modelspec.functions.links import LINKS, in_numpy
from modelspec.ir.facts.generating import uncensored
from modelspec.ir.facts.outcome_rows import covered_rows, observed_rows
from modelspec.messages import SpecError
from modelspec.stats.kaplan_meier import kaplan_meier


@dataclass(frozen=True, eq=False)
class Lifetimes:
    """Each row is known to outlive its entry, and a censored one its time too. Only the `observed` rows count."""

    times: NDArray
    censored: NDArray
    entries: NDArray
    observed: NDArray

    def kaplan_meier(self, rows: NDArray, at: NDArray) -> NDArray:
        return kaplan_meier(self.times[rows], self.censored[rows], self.entries[rows], at)


def lifetimes_of(response: Response) -> Lifetimes:
    """Refuses an outcome that Kaplan-Meier can't describe."""
    model, outcome, times = response.model, response.outcome, response.observed
    if times is None or response.axis is None or len(outcome.columns) > 1:
        raise _refusal(response, "is not one column of times")
    if response.categories or response.is_binary or np.nanmin(times) < 0 or response.name in ir.circles_of(model):
        raise _refusal(response, "is not a time to an event")
    left, right = response.censoring()
    if (left & right).any():
        raise _refusal(response, "is censored in intervals")
    if left.any():
        raise _refusal(response, "is censored on the left")
    for case in outcome.cases:
        lowers, uppers = _truncations(case.distribution)
        if uppers:
            raise _refusal(response, "is truncated from above")
        if not all(map(model.is_known, lowers)):
            raise _refusal(response, "is truncated at an unknown time")
    if response.is_whole:  # a count of at least 3 is known only to exceed 2
        times = times - right
    return Lifetimes(times, right, entries_of(response), observed_rows(model, outcome))


def entries_of(response: Response) -> NDArray:
    """The value that each row was known to exceed before it was observed, or -inf. That is its delayed entry."""
    model, outcome = response.model, response.outcome
    entries = np.full(model.shape(model.dims_of(response.name)), -np.inf)
    for case in outcome.cases:
        for lower in filter(model.is_known, _truncations(case.distribution)[0]):
            later = np.fmax(entries, ir.known_value(model, lower))
            entries = np.where(covered_rows(model, outcome, case), later, entries)
    if outcome.transform:
        entries = np.where(np.isfinite(entries), LINKS[outcome.transform].inverse(in_numpy, entries), -np.inf)
    return np.ceil(entries) - 1 if response.is_whole else entries


def from_birth(outcome: ir.Outcome) -> ir.Outcome:
    """The outcome with no censoring and no delayed entry."""
    cases = [replace(case, distribution=ir.untruncated(uncensored(case.distribution))) for case in outcome.cases]
    return replace(outcome, cases=tuple(cases))


def censored_outcomes(model: ir.Model) -> list[ir.Outcome]:
    return [
        outcome
        for outcome in model.outcomes
        if any(isinstance(ir.untruncated(case.distribution), ir.Censored) for case in outcome.cases)
    ]


def _truncations(distribution: ir.Distribution) -> tuple[list[ir.Expr], list[ir.Expr]]:
    """The lower and the upper bounds that were written round a distribution."""
    lowers, uppers = [], []
    distribution = uncensored(distribution)
    while isinstance(distribution, ir.Truncated):
        lowers.append(distribution.lower)
        uppers.append(distribution.upper)
        distribution = distribution.base
    return list(filter(None, lowers)), list(filter(None, uppers))


def _refusal(response: Response, reason: str) -> SpecError:
    return inapplicable(f"There is no Kaplan-Meier curve to draw, because `{response.name}` {reason}.", 'Try "curve".')
