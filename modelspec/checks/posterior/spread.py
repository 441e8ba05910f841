"""Whether the data vary as much as the model says, and equally so everywhere."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from modelspec import ir
from modelspec.checks.posterior.fixes import Fix, offered, standardised
from modelspec.checks.posterior.predictors import VERY_SKEWED, Columns, Grouping, NumericColumn
from modelspec.checks.posterior.residuals import Residuals
from modelspec.checks.posterior.scales import on_log_scale
from modelspec.checks.posterior.significance import chi_squared, chi_squared_either_way, chi_squared_score, ranks
from modelspec.functions.operations import Array
from modelspec.ir.facts.generating import uncensored
from modelspec.messages import Finding
from modelspec.messages.numbers import number

LEAST_RATIO = 1.1  # of standard deviations: a large table makes trifles significant
LEAST_CHANGE, SLIGHT_CHANGE = 1.25, 1.5  # a pooled 89% interval then holds 85% and 81% of the wider values
FEWEST_ROWS, FEWEST_IN_GROUP = 20, 5  # with fewer, a spread is known only to a factor of 2
LARGEST_SIZE = 3.0  # so that one row can't make a pattern
PREFER_A_COLUMN = 0.8  # it is the more useful thing to name, where it does about as well as the prediction
ALSO_MENDED = 0.01  # the p-value of a further change in spread that the fix takes up, though it is not told
MOST_MENDED = 3


def scatter(residuals: Residuals, level: float, about_zero: bool = False) -> float:
    """How many times as widely the residuals scatter as they should; 1 where that could be chance, or is a trifle."""
    df = residuals.size - 1
    if df < 2:
        return 1.0
    scores = residuals.some_scores
    variance = float(np.median((scores**2).mean(axis=1) if about_zero else scores.var(axis=1, ddof=1)))
    is_clear = chi_squared_either_way(df * variance, df) < level and abs(np.log(variance)) > 2 * np.log(LEAST_RATIO)
    return float(np.sqrt(variance)) if is_clear else 1.0


def overdispersed(residuals: Residuals, ratio: float) -> Finding:
    series = residuals.series
    advice, fixes = _free_the_spread(residuals, wider=True)
    size = f"{'about' if ratio < 3 else 'over'} {number(min(ratio, 3), 2)} times as widely"
    size = f"{size} as" if ratio > LEAST_RATIO else "more widely than"  # its zeros gave it away
    message = f"`{series.name}` is overdispersed: it scatters {size} the model allows. {advice}"
    return Finding("posterior-overdispersed", "warning", message, series.line).with_fixes(*fixes)


def underdispersed(residuals: Residuals, ratio: float) -> Finding:
    series = residuals.series
    advice, fixes = _free_the_spread(residuals, wider=False)
    message = (
        f"`{series.name}` is underdispersed: it scatters only {number(ratio, 2)} times as widely as the model "
        f"expects, so the intervals are too wide. {advice}{' Check for repeated rows.' if series.is_whole else ''}"
    )
    return Finding("posterior-underdispersed", "warning", message, series.line).with_fixes(*fixes)


def _free_the_spread(residuals: Residuals, wider: bool) -> tuple[str, list[str | None]]:
    alternatives = residuals.series.family.alternatives
    if alternatives.spread:
        advice = "Estimate its spread rather than fixing it, or check that spread's prior."
        return advice, [Fix(residuals).free_spread().text()]
    if wider:
        return offered(residuals, alternatives.wider, "Add what explains the rest, or an effect for each row.")
    return offered(residuals, alternatives.narrower, "Try a family whose spread is free.")


@dataclass(frozen=True)
class _Change:
    """`statistic` is chi-squared with `df` if the spread is even. It is `ratio` times as wide in one place.

    `fitted` is the size that it gives each row's residual, and `mend` lets a spec's spread change so.
    """

    statistic: float
    df: int
    ratio: float
    fitted: Array
    where: str
    advice: str
    mend: Callable[[Fix], Fix]
    preference: float = 1.0


def changing_spread(residuals: Residuals, columns: Columns, level: float) -> Iterator[Finding]:
    if residuals.size < FEWEST_ROWS:
        return
    means = _means(residuals) if len(columns.names) > 1 else None
    if (worst := _worst_change(residuals.scores, columns, means, level)) is None:
        return
    series = residuals.series
    size = f"{number(worst.ratio, 2)} times" if worst.ratio < 20 else "many times"
    message = f"The spread of `{series.name}` is uneven: its residuals are {size} as wide {worst.where}."
    advice = "Let the dispersion vary too, or add what explains it." if series.is_whole else worst.advice
    if worst.ratio <= SLIGHT_CHANGE:
        yield Finding("posterior-changing-spread", "note", f"{message} {advice}", series.line)
        return
    fixes = [_spread_modelled(residuals, columns, means, worst).text()]
    trials = on_log_scale(residuals)
    if evened := [trial.swap for trial in trials if not _worst_change(trial.scores[None], columns, None, 0.2)]:
        advice = f"{advice[:-1]}, or try `{evened[0].family}`."
        fixes.append(Fix(residuals).swap(evened[0]).text())
    yield Finding("posterior-changing-spread", "warning", f"{message} {advice}", series.line).with_fixes(*fixes)


def _spread_modelled(residuals: Residuals, columns: Columns, means: Array | None, worst: _Change) -> Fix:
    """With the worst change taken up, another may show."""
    fix, scores, mended = Fix(residuals).on_spread(), residuals.scores, list[str]()
    change: _Change | None = worst
    while change and change.advice not in mended and len(mended) < MOST_MENDED:
        change.mend(fix)
        mended.append(change.advice)
        scores = scores / np.maximum(change.fitted, 0.1 * change.fitted.mean())
        change = _worst_change(scores, columns, means, ALSO_MENDED)
    return fix


def _worst_change(scores: Array, columns: Columns, means: Array | None, level: float) -> _Change | None:
    sizes = np.minimum(abs(scores) / scores.std(), LARGEST_SIZE)
    noise, typical = float(sizes.var()), sizes.mean(axis=0)
    tried = [change for column in columns.numbers for change in _along(typical, noise, column)]
    tried += [change for grouping in columns.groupings for change in _between(typical, noise, grouping)]
    if means is not None:
        tried.append(_with_the_mean(sizes, noise, means))
    clear = [change for change in tried if chi_squared(change.statistic, change.df) < level / len(tried)]
    clear = [change for change in clear if change.ratio > LEAST_CHANGE]
    return max(
        clear, key=lambda change: chi_squared_score(change.statistic, change.df) * change.preference, default=None
    )


def _slope(sizes: Array, noise: float, position: Array) -> tuple[float, float, Array]:
    """The statistic for sizes that follow `position`, their ratio between its top and bottom thirds, and their line."""
    centred = position - position.mean()
    if not centred.any():
        return 0.0, 1.0, np.ones(len(sizes))
    low, high = np.quantile(position, [1 / 3, 2 / 3])
    top, bottom = (position >= high, position <= low) if low < high else (centred > 0, centred < 0)
    slope = (sizes @ centred) / (centred @ centred)
    statistic = float(slope * (sizes @ centred) / noise)
    return statistic, float(sizes[top].mean() / sizes[bottom].mean()), sizes.mean() + slope * centred


def _along(sizes: Array, noise: float, column: NumericColumn) -> Iterator[_Change]:
    name = column.name

    def with_slope(fix: Fix) -> Fix:
        is_bunched = column.skewness > VERY_SKEWED / 2
        return fix.add_slope(standardised(column.logged or column if is_bunched else column), name)

    statistic, ratio, fitted = _slope(sizes, noise, column.ranks)
    where = f"where `{name}` is {'high as where it is low' if ratio > 1 else 'low as where it is high'}"
    advice = f"Let the scale vary, as in `log(sigma) = s0 + s1 * {name}`."
    yield _Change(statistic, 1, max(ratio, 1 / ratio), fitted, where, advice, with_slope)
    if column.distinct > 3:
        statistic, ratio, fitted = _slope(sizes, noise, abs(column.ranks - 0.5))
        where = f"in the middle of `{name}` as at the ends"
        if ratio > 1:
            where = f"at the ends of `{name}` as in the middle"
        advice = f"Let the scale vary, as in `log(sigma) = s0 + f({name})` with a smooth `f`."
        yield _Change(statistic, 1, max(ratio, 1 / ratio), fitted, where, advice, lambda fix: fix.add_smooth(column))


def _between(sizes: Array, noise: float, grouping: Grouping) -> Iterator[_Change]:
    counts = np.bincount(grouping.codes)
    large = np.flatnonzero(counts >= FEWEST_IN_GROUP)
    if len(large) < 2:
        return
    every = np.bincount(grouping.codes, sizes) / counts
    fitted = np.where(counts >= FEWEST_IN_GROUP, every, sizes.mean())[grouping.codes]
    means, counts = every[large], counts[large]
    statistic = float(counts @ (means - np.average(means, weights=counts)) ** 2) / noise
    wide, narrow = (grouping.labels[large[at]] for at in (means.argmax(), means.argmin()))
    advice = f"Give each its own scale, as in `sigma[{grouping.name}]`."
    where, ratio = f"where `{grouping.name}` is {wide} as where it is {narrow}", means.max() / means.min()
    yield _Change(statistic, len(large) - 1, ratio, fitted, where, advice, lambda fix: fix.add_effects([grouping]))


def _means(residuals: Residuals) -> Array | None:
    """At the residuals' draws. None where they don't exist, or are made from the outcome."""
    series = residuals.series
    distributions = [uncensored(case.distribution) for case in series.outcome.cases]
    if series.column in series.model.ancestors(*(part for each in distributions for part in ir.expressions_of(each))):
        return None
    means = series.means(residuals.evaluator)
    means = means[residuals.draws] if len(means) > 1 else means
    return means if np.isfinite(means).all() else None


def _with_the_mean(sizes: Array, noise: float, means: Array) -> _Change:
    """Each draw's residuals go against that draw's means: the posterior's average has been pulled towards the data."""
    slopes = [_slope(sizes[pick], noise, ranks(means[pick])) for pick in np.linspace(0, len(means) - 1, 5).astype(int)]
    statistic, ratio, fitted = sorted(slopes, key=lambda slope: slope[0])[2]
    where = f"where the prediction is {'high as where it is low' if ratio > 1 else 'low as where it is high'}"
    advice = "Let the scale vary with the mean."
    return _Change(statistic, 1, max(ratio, 1 / ratio), fitted, where, advice, Fix.add_slope_on_mean, PREFER_A_COLUMN)
