"""The extremes of the residuals: single outliers, heavy or light tails, and skew."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from modelspec.checks.posterior.fixes import offered
from modelspec.checks.posterior.residuals import Residuals
from modelspec.checks.posterior.scales import for_counts, on_log_scale
from modelspec.checks.posterior.series import Index
from modelspec.checks.posterior.significance import critical_score, shape_scores
from modelspec.distributions.alternatives import Swap
from modelspec.functions.operations import Array
from modelspec.messages import Finding

FEWEST_ROWS = 20  # below which the normal score of a kurtosis is not to be trusted (Anscombe and Glynn 1983)
MOST_OUTLIERS = 3  # and one more in each 500 rows; beyond that, it is the distribution that is wrong
LEAST_LEFT = 0.6  # of the variance: outliers that carry more of it are a fault of their own
LIGHT_MARGIN = 0.45  # the kurtosis score is this much too ready on its low side
CORROBORATES = 2.3  # the score that a shape needs without the outliers: one chance in a hundred
LEAST_KURTOSIS, LEAST_SKEWNESS = 0.5, 0.25  # a large table makes trifles significant
SD_PER_QUARTILE_RANGE = 0.7413
OTHERWISE = "Try another family, or a `Mixture`."


def outlying(residuals: Residuals, level: float) -> tuple[Index, Array]:
    """The few rows, if any, that are too far out for the model even at the spread of the others; and how far."""
    low, high = np.quantile(residuals.some_scores, [0.25, 0.75])
    spread = max(1.0, (high - low) * SD_PER_QUARTILE_RANGE) if residuals.size >= FEWEST_ROWS else 1.0
    sizes = abs(residuals.surprise) / spread
    found = np.flatnonzero(sizes > critical_score(level, residuals.size))
    if len(found) > min(MOST_OUTLIERS + residuals.size // 500, max(1, residuals.size // 4)):
        found = found[:0]
    return found, sizes[found]


@dataclass(frozen=True)
class Shape:
    """Each is 1 or -1 where the residuals are clearly so: skewed up or down, and with heavy or light tails."""

    skew: int = 0
    tails: int = 0


def shape_of(every: Residuals, rest: Residuals, outliers: Index, level: float) -> Shape:
    """`rest` lacks the outliers. They count towards a shape only if it shows without them too."""
    if rest.size < FEWEST_ROWS:
        return Shape()
    critical, scores = critical_score(level), rest.some_scores
    own = np.median(shape_scores(scores), axis=1)
    counted = outliers.size and scores.var() > LEAST_LEFT
    both = np.median(shape_scores(every.some_scores), axis=1) if counted else own
    skew, tails = np.where((abs(own) > CORROBORATES) & (both / own > 1), both, own)
    skewness, kurtosis = _moments(scores)
    heavy = bool(tails > critical and kurtosis > LEAST_KURTOSIS)
    if abs(skew) > critical and abs(skewness) > LEAST_SKEWNESS and _is_lopsided(scores * np.sign(skew), heavy):
        return Shape(skew=int(np.sign(skew)))
    light = tails < -critical - LIGHT_MARGIN and kurtosis < -LEAST_KURTOSIS
    return Shape(tails=int(heavy) - int(light))


def _moments(scores: Array) -> tuple[float, float]:
    """The skewness and the excess kurtosis."""
    standard = (scores - scores.mean()) / scores.std()
    squares = standard * standard
    return float((squares * standard).mean()), float((squares * squares).mean() - 3)


def _is_lopsided(scores: Array, heavy: bool) -> bool:
    """Towards the high side. Heavy tails skew the moments by chance, so then the quantiles have to lean clearly."""
    low, middle, high = np.quantile(scores, [0.05, 0.5, 0.95])
    return bool(np.log((high - middle) / (middle - low)) > (0.25 + 4 / np.sqrt(scores.shape[1]) if heavy else 0))


def shape_findings(shape: Shape, residuals: Residuals, outliers: Index) -> Iterator[Finding]:
    series, alternatives = residuals.series, residuals.series.family.alternatives
    if shape.skew:
        far, near = ("above", "below") if shape.skew > 0 else ("below", "above")
        code, swaps = "posterior-skew", _for_skew(residuals, shape.skew > 0)
        message = (
            f"The residuals of `{series.name}` are skewed: they reach further {far} the predictions than the model "
            f"allows, and less far {near}."
        )
    elif shape.tails > 0:
        farthest = outliers if outliers.size else np.sort(np.argsort(-abs(residuals.surprise))[:3])
        code, swaps = "posterior-heavy-tails", [*alternatives.heavier_tails]
        message = (
            f"`{series.name}` has heavier tails than the model allows: too many values lie far out, most of all in "
            f"{series.named(farthest)}."
        )
    elif shape.tails < 0:
        code, swaps = "posterior-light-tails", [*alternatives.lighter_tails]
        message = (
            f"The residuals of `{series.name}` are flatter than the model expects, as when two kinds of row are "
            "mixed or the values have limits. Look for a missing group."
        )
    else:
        return
    advice, fixes = offered(residuals, swaps, OTHERWISE)
    yield Finding(code, "warning", f"{message} {advice}", series.line).with_fixes(*fixes)


def _for_skew(residuals: Residuals, upwards: bool) -> list[Swap]:
    """First a log scale that fits better, with any skew that it leaves; then families that can lean far enough."""
    alternatives, skewness = residuals.series.family.alternatives, abs(_moments(residuals.some_scores)[0])
    swaps = alternatives.skewed_up if upwards else alternatives.skewed_down
    leaning = sorted(swaps, key=lambda swap: swap.most_skew < skewness)
    if not upwards:
        return leaning
    symmetric, trials = [], on_log_scale(residuals)
    for trial in trials:
        is_slight = abs(_moments(trial.scores)[0]) < LEAST_SKEWNESS
        if is_slight or abs(shape_scores(trial.scores)[0]) < CORROBORATES:
            symmetric.append(trial.swap)
    of_logs = alternatives.skewed_logs if trials and not symmetric else ()
    return [*for_counts(residuals.series), *symmetric, *of_logs, *leaning]
