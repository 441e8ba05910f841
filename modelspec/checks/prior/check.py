"""Simulating from the prior, and saying what is wrong with what comes out."""

import math
from collections.abc import Iterator

import numpy as np

from modelspec import ir
from modelspec.checks.prior.blame import blamed
from modelspec.checks.prior.expectations import expectation_symptom
from modelspec.checks.prior.symptoms import outcome_symptoms
from modelspec.checks.subsets import (
    MOST_CELLS,
    MOST_ROWS,
    has_custom,
    on_fewer_rows,
    sampled_rows,
    without_custom,
)
from modelspec.checks.words import quote
from modelspec.functions.operations import Array
from modelspec.ir import Pooled
from modelspec.ir.labels import label_text
from modelspec.messages import Finding, names
from modelspec.messages.numbers import digits_for, interval, number, percent
from modelspec.results.checked import Checked
from modelspec.simulate import CannotSimulate, draw_prior, simulate_outcomes
from modelspec.stats.random_streams import generator

FEWEST_DRAWS = 20  # to judge by
MOST_SORTED = 50_000  # values, for the quantiles in a description


@np.errstate(all="ignore")
def check_prior(model: ir.Model, draws: int = 1000, seed: int = 0) -> Checked:
    sample, _ = on_fewer_rows(model, {}, MOST_ROWS, seed)
    cells = sum(math.prod(sample.shape(outcome.dims)) for outcome in sample.outcomes)
    count = min(draws, max(FEWEST_DRAWS, MOST_CELLS // max(cells, 1)))
    rng = generator(seed, "prior")
    try:
        prior = draw_prior(sample, count, rng)
        outcomes = _simulated(sample, prior, count, rng)
    except CannotSimulate as reason:
        unjudged = " No `expect` line was judged." if model.expectations else ""
        message = f"The prior check was skipped, because {reason}.{unjudged}"
        return Checked((Finding("prior-skipped", "note", message, reason.span.line if reason.span else None),), sample)
    findings = [*_verdicts(sample, prior, outcomes, seed)] if count >= FEWEST_DRAWS else [_too_few(count)]
    if rows := sampled_rows(model, sample) or (count < draws and f"{count:,} draws, as the table is large"):
        findings.append(Finding("prior-subsample", "note", f"The prior check used {rows}."))
    return Checked(tuple(findings), sample, {"prior": prior, "prior_predictive": outcomes})


def _simulated(model: ir.Model, prior: Pooled, draws: int, rng: np.random.Generator) -> Pooled:
    """Other lines read a `custom` outcome as it was observed."""
    custom = [column for outcome in model.outcomes if has_custom(outcome) for column in outcome.columns]
    held = {column: model.data[column].values[None] for column in custom if column in model.data}
    outcomes = simulate_outcomes(without_custom(model), {**held, **prior}, rng, draws=draws)
    return {column: values for column, values in outcomes.items() if column not in custom}


def _too_few(draws: int) -> Finding:
    return Finding("prior-skipped", "note", f"The prior was not judged: that takes {FEWEST_DRAWS} draws, not {draws}.")


def _verdicts(model: ir.Model, prior: Pooled, outcomes: Pooled, seed: int) -> Iterator[Finding]:
    evaluator = ir.Evaluator(model, {**prior, **outcomes})
    unsimulated = {column for outcome in model.outcomes for column in outcome.columns} - outcomes.keys()
    explained: set[str] = set()  # what an unmet `expect` line is about
    for expectation in model.expectations:
        read = model.ancestors(expectation.condition)
        if missing := sorted(read & unsimulated):
            message = f"{quote(model, expectation.span)} was not judged: {names(missing)} has no draws."
            yield Finding("prior-skipped", "note", message, expectation.span.line)
            continue
        symptom = expectation_symptom(evaluator, expectation)
        explained |= read if symptom.severity == "fail" else set()
        yield blamed(symptom, model, prior, seed)
    for outcome in model.outcomes:
        if has_custom(outcome):
            message = f"`{outcome.name}` was not simulated from the prior, because a `custom` density gives no draws."
            yield Finding("prior-skipped", "note", message, outcome.span.line)
            continue
        for column in outcome.columns:
            symptoms = [] if column in explained else outcome_symptoms(evaluator, outcome, column)
            yield from (blamed(symptom, model, prior, seed) for symptom in symptoms)
            if column not in explained and all(symptom.severity == "note" for symptom in symptoms):
                yield from _described(model, outcome, column, outcomes[column])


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
