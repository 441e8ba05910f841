"""Holding one outcome against the fitted model. One fault shows in many statistics, so only the likeliest is told."""

from collections.abc import Iterator

import numpy as np
from numpy.random import Generator
from scipy.special import ndtr

from modelspec import ir
from modelspec.library.operations import Array
from modelspec.messages import Finding, counted, listing, rows_named
from modelspec.workflow.checks.posterior.leave_out import LeftOut, distance_from_uniform
from modelspec.workflow.checks.posterior.patterns import FEWEST_ROWS, mean_patterns
from modelspec.workflow.checks.posterior.predictors import Grouping, Predictor, columns_for
from modelspec.workflow.checks.posterior.residuals import Residuals
from modelspec.workflow.checks.posterior.series import Index, Series
from modelspec.workflow.checks.posterior.spread import changing_spread, dispersion
from modelspec.workflow.checks.posterior.tails import outlying, tail_shape
from modelspec.workflow.checks.posterior.zeros import negative_predictions, zeros_or_dispersion
from modelspec.workflow.checks.words import names, number, percent

GROSS = 6.0  # an outlier with this score is told even where another fault might explain it
INFLUENTIAL_SHIFT = 0.5  # posterior sds
LEAST_DISTANCE = 0.04  # between distribution functions: a large table makes trifles significant
COVERAGE = 0.89
FEWEST_FOR_COVERAGE = 20


def judge(residuals: Residuals, left_out: LeftOut, pit: Array, level: float) -> tuple[list[Finding], list]:
    """The findings on one series, and the labels of the rows that they name."""
    series = residuals.series
    outliers, sizes = outlying(residuals, level)
    rest = residuals.without(outliers)
    predictors, groupings = columns_for(rest.series)
    findings, rest = mean_patterns(rest, predictors, groupings, level)
    shape = [] if series.is_categorical else _spread_faults(rest, predictors, groupings, level)
    tails = [] if shape or series.is_categorical else [*tail_shape(residuals, rest, outliers, level)]
    findings += shape or tails or ([] if findings else negative_predictions(rest, level))
    if findings and not (outliers.size and tails):
        outliers = outliers[sizes > GROSS]
    if outliers.size and not tails:
        findings.append(_outliers(residuals, outliers, left_out))
    if not findings:
        findings = [*_calibration(series, pit, level)] or [*_passed(residuals, pit, predictors, groupings)]
    return findings, series.labels(outliers)


def _spread_faults(
    rest: Residuals, predictors: list[Predictor], groupings: list[Grouping], level: float
) -> list[Finding]:
    overall = zeros_or_dispersion(rest, [*dispersion(rest, level)], level)
    return overall or [*changing_spread(rest, predictors, groupings, level)]


def held_out_pit(
    residuals: Residuals, series: Series | None, left_out: LeftOut, replicates: Array | None, rng: Generator
) -> Array:
    """LOO-PIT. Where importance sampling can't give it, the PIT at one draw, which is also uniform for a sound model."""
    if series is not None and replicates is not None and left_out.is_reliable:
        return left_out.pit(series, replicates, rng)
    return ndtr(residuals.scores[len(residuals.scores) // 2])


def _outliers(residuals: Residuals, positions: Index, left_out: LeftOut) -> Finding:
    series, one = residuals.series, len(residuals.series.labels(positions)) <= 1
    levels = series.model.data[series.column].levels
    values = [levels[int(value)] if levels else number(value, 6) for value in dict.fromkeys(series.observed[positions])]
    place = "" if series.axis is None else f" in {series.named(positions)}"
    message = f"`{series.name}` is {listing(values)}{place}, far from what the model predicts"
    advice = f"Check {'it' if one else 'them'} for a slip"
    advice += f"; if {'it is' if one else 'they are'} right, try `StudentT`." if series.family == "Normal" else "."
    rows = (
        np.flatnonzero(np.isin(left_out.model.axes[series.axis.name].labels, series.labels(positions)))
        if series.axis
        else positions
    )
    shift = left_out.largest_shift(rows)
    if shift is None or shift[1] < INFLUENTIAL_SHIFT:
        return Finding("posterior-outliers", "warning", f"{message}. {advice}", series.outcome.span.line)
    message += f", and {'that row is' if one else 'those rows are'} influential: {_moves(shift, one)}"
    return Finding("posterior-influential-rows", "warning", f"{message}. {advice}", series.outcome.span.line)


def _moves(shift: tuple[str, float], one: bool) -> str:
    return f"leaving {'it' if one else 'one'} out moves `{shift[0]}` by {number(shift[1], 2)} posterior sds or more"


def influential_rows(left_out: LeftOut, outcome: ir.Outcome, told: list) -> Iterator[Finding]:
    """Rows that carry much weight without being at odds with the model."""
    rows, k = left_out.influential()
    if not rows.size:
        return
    axis = left_out.model.axes[outcome.dims[0]]
    untold = ~np.isin(axis.labels[rows], told)
    rows, k = rows[untold][np.argsort(-k[untold])], k[untold]
    if not rows.size:
        return
    labels = list(dict.fromkeys(axis.labels[rows].tolist()))
    if len(labels) > 5:
        message = (
            f"Each of {counted(len(labels), 'row')} has a large influence on its own prediction of `{outcome.name}` "
            f"(Pareto k above 0.7; most of all {rows_named(labels[:3])}), as is usual with a parameter for each row or "
            "small group. `kfold` scores such a model better than `loo`."
        )
    else:
        shift, one = left_out.largest_shift(rows), len(labels) == 1
        moves = f": {_moves(shift, one)}" if shift and shift[1] >= INFLUENTIAL_SHIFT else ""
        message = (
            f"For `{outcome.name}`, {rows_named(sorted(labels))} {'is' if one else 'are'} influential (Pareto k "
            f"{'' if one else 'up to '}{number(k.max(), 2)}){moves}. Check that {'it is' if one else 'they are'} right."
        )
    yield Finding("posterior-influential-rows", "note", message, outcome.span.line)


def _coverage(pit: Array, share: float) -> float:
    return float(np.mean(abs(pit - 0.5) <= share / 2))


def _calibration(series: Series, pit: Array, level: float) -> Iterator[Finding]:
    distance, chance = distance_from_uniform(pit)
    if chance < level and distance > LEAST_DISTANCE:
        advice = (
            "Try another family, or a `Mixture`."
            if not series.is_categorical
            else "Try another link, or more parameters."
        )
        message = (
            f"The predictions of `{series.name}` are poorly calibrated: {percent(float(np.mean(pit < 0.5)))} of the "
            f"values are below their predicted median, 50% intervals hold {percent(_coverage(pit, 0.5))} of them, and "
            f"89% intervals {percent(_coverage(pit, COVERAGE))}. {advice}"
        )
        yield Finding("posterior-calibration", "warning", message, series.outcome.span.line)


def _passed(
    residuals: Residuals, pit: Array, predictors: list[Predictor], groupings: list[Grouping]
) -> Iterator[Finding]:
    series, line = residuals.series, residuals.series.outcome.span.line
    if residuals.size < FEWEST_FOR_COVERAGE:
        amount = "one value" if residuals.size == 1 else f"{residuals.size} values"
        message = f"`{series.name}` is within what the fitted model predicts, though {amount} can't show much."
    elif series.is_categorical:
        message = (
            f"The predicted probabilities for `{series.name}` are calibrated: they match how often each value occurs."
        )
    else:
        aspects = "spread, zeros and extremes" if series.is_whole else "spread and extremes"
        message = (
            f"The model predicts `{series.name}` well: its 89% intervals hold {percent(_coverage(pit, COVERAGE))} of "
            f"the values, and the {aspects} match."
        )
    yield Finding("posterior-predictive", "pass", message, line)
    if residuals.size >= max(FEWEST_ROWS, FEWEST_FOR_COVERAGE) and (
        columns := [one.name for one in (*predictors, *groupings)]
    ):
        message = f"No pattern is left in the residuals of `{series.name}` against {names(columns, last='or')}."
        yield Finding("posterior-residuals", "pass", message, line)
