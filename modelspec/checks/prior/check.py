"""Simulating from the prior, and saying what is wrong with what comes out."""

import math
from collections.abc import Iterator

import numpy as np

from modelspec import ir
from modelspec.checks.prior.blame import blamed
from modelspec.checks.prior.expectations import expectation_symptom
from modelspec.checks.prior.explosion import explosions
from modelspec.checks.prior.symptoms import Symptom, outcome_symptoms
from modelspec.checks.subsets import (
    MOST_CELLS,
    MOST_ROWS,
    has_custom,
    on_fewer_rows,
    sampled_rows,
    thinned,
    without_custom,
)
from modelspec.checks.words import quote
from modelspec.frontend.first_steps import on_first_steps
from modelspec.functions.operations import Array
from modelspec.ir import Pooled
from modelspec.ir.labels import label_text
from modelspec.messages import Finding, names
from modelspec.messages.numbers import digits_for, interval, number, percent
from modelspec.results.checked import Checked, Group
from modelspec.simulate import CannotSimulate, draw_prior, simulate_outcomes
from modelspec.simulate.past import with_simulated_past
from modelspec.stats.random_streams import generator

FEWEST_DRAWS = 20  # to judge by
POSTERIOR_DRAWS = 1000
MOST_SORTED = 50_000  # values, for the quantiles in a description


def check_prior(model: ir.Model, draws: int = 1000, seed: int = 0) -> Checked:
    return PriorCheck(model, draws, seed).result()


class PriorCheck:
    """The simulations and their verdicts. Those on a prior that may be only vague can wait for the posterior."""

    @np.errstate(all="ignore")
    def __init__(self, model: ir.Model, draws: int = 1000, seed: int = 0) -> None:
        self.sample, self.seed = on_fewer_rows(on_first_steps(model), {}, MOST_ROWS, seed)[0], seed
        self.groups: dict[Group, Pooled] = {}
        self._verdicts: list[Finding | Symptom] = []
        cells = sum(math.prod(self.sample.shape(outcome.dims)) for outcome in self.sample.outcomes)
        count = min(draws, max(FEWEST_DRAWS, MOST_CELLS // max(cells, 1)))
        rng = generator(seed, "prior")
        try:
            prior = draw_prior(self.sample, count, rng)
            outcomes = _simulated(self.sample, prior, count, rng)
        except CannotSimulate as reason:
            unjudged = " No `expect` line was judged." if model.expectations else ""
            message = f"The prior check was skipped, because {reason}.{unjudged}"
            self._verdicts.append(Finding("prior-skipped", "note", message, reason.span.line if reason.span else None))
            return
        self.groups = {"prior": prior, "prior_predictive": outcomes}
        for verdict in _verdicts(self.sample, prior, outcomes) if count >= FEWEST_DRAWS else [_too_few(count)]:
            waits = isinstance(verdict, Symptom) and verdict.can_be_overruled
            self._verdicts.append(verdict if waits else self._judged(verdict, None))
        if rows := sampled_rows(model, self.sample) or (count < draws and f"{count:,} draws, as the table is large"):
            self._verdicts.append(Finding("prior-subsample", "note", f"The prior check used {rows}."))

    @property
    def settled(self) -> list[Finding]:
        """The findings that no posterior can change."""
        return [verdict for verdict in self._verdicts if isinstance(verdict, Finding)]

    @np.errstate(all="ignore")
    def result(self, posterior: Pooled | None = None) -> Checked:
        """With the `posterior` of a fit, the advice leaves its estimates alone and a vague prior is no failure."""
        some = None if posterior is None else thinned(posterior, POSTERIOR_DRAWS)
        return Checked(tuple(self._judged(verdict, some) for verdict in self._verdicts), self.sample, self.groups)

    def _judged(self, verdict: Finding | Symptom, posterior: Pooled | None) -> Finding:
        if isinstance(verdict, Finding):
            return verdict
        return blamed(verdict, self.sample, self.groups["prior"], self.seed, posterior)


def _simulated(model: ir.Model, prior: Pooled, draws: int, rng: np.random.Generator) -> Pooled:
    """Other lines read a `custom` outcome as it was observed."""
    custom = [column for outcome in model.outcomes if has_custom(outcome) for column in outcome.columns]
    held = {column: model.data[column].values[None] for column in custom if column in model.data}
    outcomes = simulate_outcomes(without_custom(model), {**held, **prior}, rng, draws=draws)
    return {column: values for column, values in outcomes.items() if column not in custom}


def _too_few(draws: int) -> Finding:
    return Finding("prior-skipped", "note", f"The prior was not judged: that takes {FEWEST_DRAWS} draws, not {draws}.")


def _verdicts(model: ir.Model, prior: Pooled, outcomes: Pooled) -> Iterator[Finding | Symptom]:
    evaluator = ir.Evaluator(with_simulated_past(model), {**prior, **outcomes})
    unsimulated = {column for outcome in model.outcomes for column in outcome.columns} - outcomes.keys()
    explained: set[str] = set()  # what an unmet `expect` line, or an explosion, is about
    for expectation in model.expectations:
        read = model.ancestors(expectation.condition)
        if missing := sorted(read & unsimulated):
            message = f"{quote(model, expectation.span)} was not judged: {names(missing)} has no draws."
            yield Finding("prior-skipped", "note", message, expectation.span.line)
            continue
        symptom = expectation_symptom(evaluator, expectation)
        explained |= read if symptom.severity == "fail" else set()
        yield symptom
    for finding, series in explosions(evaluator):
        yield finding
        explained |= _reading(model, series)
    for outcome in model.outcomes:
        if has_custom(outcome):
            message = f"`{outcome.name}` was not simulated from the prior, because a `custom` density gives no draws."
            yield Finding("prior-skipped", "note", message, outcome.span.line)
            continue
        for column in outcome.columns:
            symptoms = [] if column in explained else outcome_symptoms(evaluator, outcome, column)
            yield from symptoms
            if column not in explained and all(symptom.severity == "note" for symptom in symptoms):
                yield from _described(model, outcome, column, outcomes[column])


def _reading(model: ir.Model, series: frozenset[str]) -> set[str]:
    """The outcome columns that are among `series`, or depend on them."""
    through = (ir.Definition, ir.Parameter, ir.Outcome)
    columns = [column for outcome in model.outcomes for column in outcome.columns]
    return {column for column in columns if series & model.ancestors(ir.Ref(column), through=through)}


def _described(model: ir.Model, outcome: ir.Outcome, column: str, simulated: Array) -> Iterator[Finding]:
    finite = np.isfinite(simulated)
    values = simulated.ravel() if finite.all() else simulated[finite]
    if not values.size:
        return
    observed = model.data.get(column)
    if observed and observed.levels:
        codes, counts = np.unique(values, return_counts=True)
        top = label_text(observed.levels, codes[counts.argmax()])
        figures = f"falls in {len(codes)} categories, most often {top} ({percent(counts.max() / values.size)})"
    else:
        figures = _figures(values)
    message = f"Simulated from the prior, `{column}` {figures}."
    if not outcome.observed and model.parameters and not model.expectations:
        message += " With no data on it, an `expect` line is the way to have that judged."
    yield Finding("prior-predictive", "pass", message, outcome.span.line)


def _figures(values: Array) -> str:
    """The median stands in for a mean and sd that a few huge draws would decide."""
    some = values if values.size <= MOST_SORTED else np.random.default_rng(0).choice(values, MOST_SORTED)
    low, median, high = np.quantile(some, [0.055, 0.5, 0.945], method="inverted_cdf")
    mean, sd = values.mean(), values.std()
    if (low, high) == (0, 1) and values.min() == 0 and values.max() == 1:
        return f"has mean {number(mean, 2)}"
    digits = digits_for(median, high - low)
    centre = f"mean {number(mean, digits)} and sd {number(sd)}"
    if not sd <= high - low:
        centre = f"median {number(median, digits)}"
    return f"has {centre}, and 89% of its values lie from {interval(low, high)}"
