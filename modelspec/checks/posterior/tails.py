"""The extremes of the residuals: single outliers, heavy or light tails, and skew."""

from collections.abc import Iterator

import numpy as np

from modelspec.checks.posterior.residuals import Residuals
from modelspec.checks.posterior.series import Index
from modelspec.checks.posterior.significance import critical_score, shape_scores
from modelspec.functions.operations import Array
from modelspec.messages import Finding, listing

FEWEST_ROWS = 20
MOST_OUTLIERS = 3  # and one more in each 500 rows; beyond that, it is the distribution that is wrong
MOST_DRAWS = 25
LEAST_LEFT = 0.6  # of the variance: outliers that carry more of it are a fault of their own
LIGHT_MARGIN = 0.45  # the kurtosis score is this much too ready on its low side
CORROBORATES = 2.3  # the score that a shape needs without the outliers
LEAST_KURTOSIS, LEAST_SKEWNESS = 0.5, 0.25  # a large table makes trifles significant
SD_PER_QUARTILE_RANGE = 0.7413


def outlying(residuals: Residuals, level: float) -> tuple[Index, Array]:
    """The few rows, if any, that are too far out for the model even at the spread of the others; and how far."""
    some = _some_draws(residuals)
    low, high = np.quantile(some, [0.25, 0.75])
    spread = max(1.0, (high - low) * SD_PER_QUARTILE_RANGE) if residuals.size >= FEWEST_ROWS else 1.0
    sizes = abs(residuals.surprise) / spread
    found = np.flatnonzero(sizes > critical_score(level, residuals.size))
    if len(found) > min(MOST_OUTLIERS + residuals.size // 500, max(1, residuals.size // 4)):
        found = found[:0]
    return found, sizes[found]


def tail_shape(every: Residuals, rest: Residuals, outliers: Index, level: float) -> Iterator[Finding]:
    """`rest` lacks the outliers. They count towards a shape only if it shows without them too."""
    if rest.size < FEWEST_ROWS:
        return
    critical, scores, line = critical_score(level), _some_draws(rest), every.series.line
    own = np.median(shape_scores(scores), axis=1)
    counted = outliers.size and scores.var() > LEAST_LEFT
    both = np.median(shape_scores(_some_draws(every)), axis=1) if counted else own
    skew, tails = np.where((abs(own) > CORROBORATES) & (both / own > 1), both, own)
    standard = (scores - scores.mean()) / scores.std()
    squares = standard * standard
    skewness, kurtosis = (squares * standard).mean(), (squares * squares).mean() - 3
    heavy = bool(tails > critical and kurtosis > LEAST_KURTOSIS)
    if abs(skew) > critical and abs(skewness) > LEAST_SKEWNESS and _is_lopsided(standard * np.sign(skew), heavy):
        yield Finding("posterior-skew", "warning", _skewed(every, skew > 0), line)
    elif heavy:
        yield Finding("posterior-heavy-tails", "warning", _heavy(every, outliers), line)
    elif tails < -critical - LIGHT_MARGIN and kurtosis < -LEAST_KURTOSIS:
        message = (
            f"The residuals of `{every.series.name}` are flatter than the model expects, as when two kinds of row are "
            "mixed or the values have limits. Look for a missing group, or try a `Mixture`."
        )
        yield Finding("posterior-light-tails", "warning", message, line)


def _is_lopsided(scores: Array, heavy: bool) -> bool:
    """Towards the high side. Heavy tails skew the moments by chance, so then the quantiles have to lean clearly."""
    low, middle, high = np.quantile(scores, [0.05, 0.5, 0.95])
    return bool(np.log((high - middle) / (middle - low)) > (0.25 + 4 / np.sqrt(scores.shape[1]) if heavy else 0))


def _heavy(residuals: Residuals, outliers: Index) -> str:
    series = residuals.series
    farthest = outliers if outliers.size else np.sort(np.argsort(-abs(residuals.surprise))[:3])
    other = "a heavier-tailed family, or a `Mixture`"
    if heavier := series.family.alternatives.heavier_tails:
        other = f"`{heavier}` in place of `{series.family.name}`"
    return (
        f"`{series.name}` has heavier tails than the model allows: too many values lie far out, most of all in "
        f"{series.named(farthest)}. Try {other}."
    )


def _some_draws(residuals: Residuals) -> Array:
    return residuals.scores[:: 1 + len(residuals.scores) // MOST_DRAWS]


def _skewed(residuals: Residuals, upwards: bool) -> str:
    series = residuals.series
    others = series.family.alternatives.skewed_down
    if upwards:
        others = series.positive_alternatives or series.family.alternatives.skewed_up
    advice = "Try another family, or a `Mixture`."
    if others:
        advice = f"Try {listing([f'`{name}`' for name in others], last='or')}."
    return (
        f"The residuals of `{series.name}` are skewed: they reach further {'above' if upwards else 'below'} the "
        f"predictions than the model allows, and less far {'below' if upwards else 'above'}. {advice}"
    )
