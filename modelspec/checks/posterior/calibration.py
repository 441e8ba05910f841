"""Whether the predictions' probabilities come true, from each value's place in its own prediction (its PIT)."""

from collections.abc import Iterator, Sequence

import numpy as np
from scipy.special import kolmogorov

from modelspec.checks.posterior.fixes import offered
from modelspec.checks.posterior.residuals import Residuals
from modelspec.checks.posterior.scales import for_counts
from modelspec.checks.posterior.series import Series
from modelspec.distributions.alternatives import Swap
from modelspec.functions.operations import Array
from modelspec.messages import Finding, names
from modelspec.messages.numbers import percent

LEAST_DISTANCE = 0.04  # between distribution functions: a large table makes trifles significant
FEWEST_FOR_COVERAGE = 20  # with fewer, an 89% interval misses one value or two


def miscalibrated(residuals: Residuals, pit: Array, level: float) -> Iterator[Finding]:
    """By Kolmogorov's test: the places are uniform under a sound model."""
    series, alternatives = residuals.series, residuals.series.family.alternatives
    distance = float(abs(np.sort(pit) - np.arange(0.5, len(pit)) / len(pit)).max()) + 0.5 / len(pit)
    if kolmogorov(np.sqrt(len(pit)) * distance) >= level or distance <= LEAST_DISTANCE:
        return
    swaps = alternatives.lighter_tails
    if np.mean(abs(pit - 0.5) <= 0.25) > 0.5:  # a sharper peak goes with heavier tails
        swaps = alternatives.heavier_tails
    advice, fixes = offered(residuals, [*for_counts(series), *swaps], "Try another family, or a `Mixture`.")
    detail = (
        f"{percent(float(np.mean(pit < 0.5)))} of the values are below their predicted median, 50% intervals hold "
        f"{_coverage(pit, 0.5)} of them, and 89% intervals {_coverage(pit, 0.89)}. {advice}"
    )
    if series.is_categorical:
        detail = (
            "its values don't occur as often as the model says. Free any probabilities or cutpoints that are fixed."
        )
    message = f"The predictions of `{series.name}` are poorly calibrated: {detail}"
    yield Finding("posterior-calibration", "warning", message, series.line).with_fixes(*fixes)


def few_values(residuals: Residuals, swaps: Sequence[Swap], misfits: bool) -> Finding:
    """On ratings, or yes and no, under a family for any number. It is a note unless that family `misfits` them."""
    series = residuals.series
    low, high = series.observed.min(), series.observed.max()
    advice, fixes = offered(residuals, swaps, "")
    message = f"`{series.name}` is only ever 0 or 1, which `{series.family.name}` can't follow. {advice}"
    if high > 1:
        message = (
            f"`{series.name}` takes only the whole numbers from {low:g} to {high:g}, which `{series.family.name}` "
            f"can't follow. Ratings need an ordinal family. {advice}"
        )
    return Finding("posterior-few-values", "warning" if misfits else "note", message, series.line).with_fixes(*fixes)


def passed(series: Series, pit: Array, columns: list[str]) -> Iterator[Finding]:
    """`columns` are those that no pattern was found against."""
    size = len(series.cells)
    if size < FEWEST_FOR_COVERAGE:
        amount = "one value" if size == 1 else f"{size} values"
        message = f"`{series.name}` is within what the fitted model predicts, though {amount} can't show much."
    elif series.is_categorical:
        message = f"The predicted probabilities for `{series.name}` match how often its values occur."
    else:
        message = (
            f"The predictions of `{series.name}` are calibrated: their 89% intervals hold {_coverage(pit, 0.89)} of "
            f"the values, and the {'spread, zeros' if series.is_whole else 'spread'} and extremes match."
        )
    yield Finding("posterior-predictive", "pass", message, series.line)
    if size >= FEWEST_FOR_COVERAGE and columns:
        message = f"No pattern is left in the residuals of `{series.name}` against {names(columns, last='or')}."
        yield Finding("posterior-residuals", "pass", message, series.line)


def _coverage(pit: Array, share: float) -> str:
    return percent(float(np.mean(abs(pit - 0.5) <= share / 2)))
