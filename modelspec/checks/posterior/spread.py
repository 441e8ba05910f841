"""Whether the data vary as much as the model says, and equally so everywhere."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from modelspec.checks.posterior.predictors import Grouping, NumericColumn
from modelspec.checks.posterior.residuals import Residuals
from modelspec.checks.posterior.significance import (
    chi_squared,
    chi_squared_either_way,
    chi_squared_score,
    ranks,
)
from modelspec.functions.operations import Array
from modelspec.messages import Finding
from modelspec.messages.numbers import number

LEAST_RATIO = 1.1  # of standard deviations: a large table makes trifles significant
LEAST_CHANGE, SLIGHT_CHANGE = 1.25, 1.5
FEWEST_ROWS, FEWEST_IN_GROUP = 20, 5
LARGEST_SIZE = 3.0  # so that one row can't make a pattern


def dispersion(residuals: Residuals, level: float) -> Iterator[Finding]:
    """Taking a pattern out of the residuals narrows them, so then only too much spread counts."""
    series, df = residuals.series, residuals.size - 1
    if df < 2:
        return
    variance = float(np.median(residuals.scores.var(axis=1, ddof=1)))
    if chi_squared_either_way(df * variance, df) >= level:
        return
    ratio, line, other = np.sqrt(variance), series.line, series.family.alternatives.free_spread
    rescale = "Estimate its scale rather than fixing it, or check that scale's prior."
    if ratio > LEAST_RATIO:
        advice = (
            f"Try `{other}` in place of `{series.family.name}`, or add what explains the rest." if other else rescale
        )
        if series.is_whole and not other:
            advice = "Add what explains the rest, or an effect for each row."
        size = f"{'about' if ratio < 3 else 'over'} {number(min(ratio, 3), 2)} times as widely"
        message = f"`{series.name}` is overdispersed: it scatters {size} as the model allows. {advice}"
        yield Finding("posterior-overdispersed", "warning", message, line)
    elif ratio < 1 / LEAST_RATIO and not residuals.adjusted:
        advice = f"Try `{other}` in place of `{series.family.name}`." if other else rescale
        if series.is_whole:
            advice = "Counts that have a ceiling suit `Binomial`; and check for repeated rows."
        message = (
            f"`{series.name}` is underdispersed: it scatters only {number(ratio, 2)} times as widely as the model "
            f"expects, so the intervals are too wide. {advice}"
        )
        yield Finding("posterior-underdispersed", "warning", message, line)


@dataclass(frozen=True)
class _Change:
    """`statistic` is chi-squared with `df` if the spread is even. It is `ratio` times as wide in one place."""

    statistic: float
    df: int
    ratio: float
    where: str
    advice: str


def changing_spread(
    residuals: Residuals, predictors: list[NumericColumn], groupings: list[Grouping], level: float
) -> Iterator[Finding]:
    if residuals.size < FEWEST_ROWS:
        return
    sizes = np.minimum(abs(residuals.scores) / residuals.scores.std(), LARGEST_SIZE)
    noise, typical = float(sizes.var()), sizes.mean(axis=0)
    tried = [change for one in predictors for change in _along(typical, noise, one)]
    tried += [change for one in groupings for change in _between(typical, noise, one)]
    with_the_mean = _with_the_mean(residuals, sizes, noise) if len(predictors) + len(groupings) > 1 else []
    tried += with_the_mean
    clear = [one for one in tried if chi_squared(one.statistic, one.df) < level / len(tried)]
    if not (clear := [one for one in clear if one.ratio > LEAST_CHANGE]):
        return

    def strength(change: _Change) -> float:
        """A column is the more useful thing to name, where it does about as well as the prediction."""
        return chi_squared_score(change.statistic, change.df) * (0.8 if change in with_the_mean else 1)

    series, worst = residuals.series, max(clear, key=strength)
    advice = worst.advice if not series.is_whole else "Let the dispersion vary too, or add what explains it."
    if series.positive_alternatives:
        advice = f"{advice[:-1]}, or try `{series.positive_alternatives[0]}`."
    size = f"{number(worst.ratio, 2)} times" if worst.ratio < 20 else "many times"
    message = f"The spread of `{series.name}` is uneven: its residuals are {size} as wide {worst.where}. {advice}"
    yield Finding(
        "posterior-changing-spread", "warning" if worst.ratio > SLIGHT_CHANGE else "note", message, series.line
    )


def _slope(sizes: Array, noise: float, position: Array) -> tuple[float, float]:
    """The statistic for sizes that follow `position`, and their ratio between its top and bottom thirds."""
    centred = position - position.mean()
    if not centred.any():
        return 0.0, 1.0
    low, high = np.quantile(position, [1 / 3, 2 / 3])
    top, bottom = (position >= high, position <= low) if low < high else (centred > 0, centred < 0)
    return float((sizes @ centred) ** 2 / (noise * centred @ centred)), float(sizes[top].mean() / sizes[bottom].mean())


def _along(sizes: Array, noise: float, predictor: NumericColumn) -> Iterator[_Change]:
    name = predictor.name
    statistic, ratio = _slope(sizes, noise, predictor.ranks)
    where = f"where `{name}` is {'high as where it is low' if ratio > 1 else 'low as where it is high'}"
    yield _Change(
        statistic, 1, max(ratio, 1 / ratio), where, f"Let the scale vary, as in `log(sigma) = s0 + s1 * {name}`."
    )
    if predictor.distinct > 3:
        statistic, ratio = _slope(sizes, noise, abs(predictor.ranks - 0.5))
        where = (
            f"at the ends of `{name}` as in the middle" if ratio > 1 else f"in the middle of `{name}` as at the ends"
        )
        advice = f"Let the scale vary, as in `log(sigma) = s0 + s1 * {name} + s2 * {name}^2`."
        yield _Change(statistic, 1, max(ratio, 1 / ratio), where, advice)


def _between(sizes: Array, noise: float, grouping: Grouping) -> Iterator[_Change]:
    counts = np.bincount(grouping.codes)
    large = np.flatnonzero(counts >= FEWEST_IN_GROUP)
    if len(large) > 1:
        means, counts = (np.bincount(grouping.codes, sizes) / counts)[large], counts[large]
        statistic = float(counts @ (means - np.average(means, weights=counts)) ** 2) / noise
        wide, narrow = (grouping.labels[large[at]] for at in (means.argmax(), means.argmin()))
        advice = f"Give each its own scale, as in `sigma[{grouping.name}]`."
        where = f"where `{grouping.name}` is {wide} as where it is {narrow}"
        yield _Change(statistic, len(large) - 1, means.max() / means.min(), where, advice)


def _with_the_mean(residuals: Residuals, sizes: Array, noise: float) -> list[_Change]:
    """Each draw's residuals go against that draw's means: the posterior's average has been pulled towards the data."""
    series = residuals.series
    if series.column in series.model.ancestors(*series.outcome.expressions):
        return []
    means = series.by_distribution(residuals.evaluator, lambda distribution: distribution.mean())
    means = means[residuals.draws] if len(means) > 1 else means
    picks = np.linspace(0, len(means) - 1, 5).astype(int)
    if not np.isfinite(means[picks]).all():
        return []
    statistic, ratio = sorted(_slope(sizes[pick], noise, ranks(means[pick])) for pick in picks)[2]
    where = f"where the prediction is {'high as where it is low' if ratio > 1 else 'low as where it is high'}"
    return [_Change(statistic, 1, max(ratio, 1 / ratio), where, "Let the scale vary with the mean.")]
