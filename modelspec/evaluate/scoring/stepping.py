"""The predictive density of a value that a refit's draws hardly reach, by moving it there in steps.

With values v1, v2, ... that end at the real one, its density is the mean of p(v1) without it, times the mean of
p(v2) / p(v1) in a fit that has v1 in its place, and so on. Each step is as long as the draws can still measure.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from scipy.optimize import bisect

from modelspec import distributions, ir
from modelspec.evaluate.scoring.averages import Average, average
from modelspec.evaluate.scoring.observations import Observations
from modelspec.evaluate.scoring.terms import ScoredTerms
from modelspec.functions.operations import Array
from modelspec.ir import Pooled
from modelspec.ir.editing import with_values
from modelspec.ir.facts.ties import ties_of
from modelspec.predict.other_rows import upstream_columns
from modelspec.simulate.blocks import count_draws

SHARE = 0.15  # of the draws that carry each step; near the share that gives the least error for the work
MOST_STEPS = 25  # which reach a density about 1e-20 of the usual
TRIAL_VALUES = 41  # quantiles of the outcome, among which the first value is sought


def can_step(observations: Observations) -> bool:
    """Whether an observation is one number, which nothing but its own density reads."""
    model, outcome = observations.model, observations.outcomes[0]
    read = upstream_columns(model) | model.ancestors(*(root for line in model.factors for root in line.expressions))
    is_one_number = len(observations.columns) == 1 and not ir.event_rank(outcome.cases[0].distribution)
    return is_one_number and outcome.name not in read and ties_of(model).in_fit.isdisjoint(outcome.dims)


def by_steps(
    observations: Observations, position: int, without: Pooled, fit_with: Callable[[Observations], Pooled]
) -> Average | None:
    """None where no path is found. `without` are draws that lack the observation, and `fit_with` adds it to those."""
    path = _Path(observations, position)
    pooled, previous, total = without, np.zeros((1, 1)), None
    value = path.first_value(pooled)
    for _ in range(MOST_STEPS):
        if value is None:
            return None
        reached = path.furthest(value, pooled, previous)
        step = average(path.terms(reached, pooled) - previous)
        total = step if total is None else total * step
        if reached == path.real:
            return total
        if reached == value and pooled is not without:
            return None
        value, pooled = reached, fit_with(path.with_value(reached))
        previous = path.terms(value, pooled)
    return None


class _Path:
    def __init__(self, observations: Observations, position: int) -> None:
        self.observations, self.position = observations, position
        outcome = observations.outcomes[0]
        self.column = observations.model.data[outcome.columns[0]]
        self.real = float(self.column.values.flat[observations.cells[position]])
        families = [plain for case in outcome.cases for plain in ir.families_of(case.distribution)]
        is_count = any(distributions.FAMILIES[plain.family].support.whole for plain in families)
        self.is_whole = is_count or (not families and not np.nansum(self.column.values % 1))

    def with_value(self, value: float) -> Observations:
        model, values = self.observations.model, self.column.values.copy()
        values.flat[self.observations.cells[self.position]] = value
        return replace(self.observations, model=with_values(model, {self.column.name: values}))

    def terms(self, value: float, pooled: Pooled) -> Array:
        terms = ScoredTerms(self.with_value(value), np.array([self.position]))
        return terms(terms.cut(pooled))

    def first_value(self, pooled: Pooled) -> float | None:
        """The value nearest to the real one, among some that were observed, which the draws can measure."""
        values = np.unique(np.nanquantile(self.column.values, np.linspace(0, 1, TRIAL_VALUES), method="nearest"))
        nearest_first = values[np.argsort(abs(values - self.real))].tolist()
        return next((value for value in nearest_first if self._spare(value, pooled, np.zeros(1)) > 0), None)

    def furthest(self, start: float, pooled: Pooled, previous: Array) -> float:
        """The value nearest to the real one that the draws can measure, on the way from `start`."""
        if self._spare(self.real, pooled, previous) >= 0:
            return self.real

        def value_at(part: float) -> float:
            distance = part * (self.real - start)
            return start + float(np.trunc(distance) if self.is_whole else distance)

        if self._spare(start, pooled, previous) <= 0:
            return start
        tolerance = 1e-6
        root = bisect(lambda part: self._spare(value_at(part), pooled, previous), 0, 1, xtol=tolerance)
        return value_at(max(root - 2 * tolerance, 0))

    def _spare(self, value: float, pooled: Pooled, previous: Array) -> float:
        """By how much the share of the draws that would carry a step to `value` exceeds what is needed."""
        with np.errstate(invalid="ignore"):
            step = average(self.terms(value, pooled) - previous)
        return float(step.effective_draws[0]) / count_draws(pooled) - SHARE
