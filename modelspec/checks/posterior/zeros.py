"""Whether the data have as many zeros, and as many negative values, as the model expects."""

from collections.abc import Iterator

import numpy as np

from modelspec.checks.posterior.residuals import Residuals
from modelspec.checks.posterior.significance import two_sided
from modelspec.distributions import FAMILIES, Family
from modelspec.functions.operations import Array
from modelspec.ir.facts.ties import ties_of
from modelspec.messages import Finding
from modelspec.messages.numbers import percent

FEWEST_ROWS = 15
LEAST_GAP = 0.02  # between shares: a large table makes trifles significant


def zeros_or_dispersion(residuals: Residuals, dispersion: list[Finding], level: float) -> list[Finding]:
    """Overdispersed counts have extra zeros, and extra zeros overdisperse counts. This says which it is, or both."""
    series = residuals.series
    if residuals.size < FEWEST_ROWS or any(side.any() for side in series.censored):
        return dispersion
    if not series.is_whole:
        return [*_pile_of_zeros(residuals), *_wrong_masses(residuals, level)] or dispersion
    if not (surprise := _surprising_count(residuals, 0.0, level)):
        return dispersion
    (found, score, counts), line = surprise, series.line
    if score < 0:
        advice = (
            "If a zero could not be recorded, add `T[1, ]`"
            if not found
            else "Try a hurdle family, such as `HurdlePoisson`"
        )
        finding = Finding(
            "posterior-few-zeros", "warning", f"`{series.name}` has too few zeros: {counts}. {advice}.", line
        )
        return [finding] if not found else dispersion or [finding]
    other = _zero_inflated(series.family)
    advice = f"Try `{other}`, or a hurdle." if other else "Try a `Mixture` with a component for the zeros."
    finding = Finding("posterior-zeros", "warning", f"`{series.name}` has too many zeros: {counts}. {advice}", line)
    if not dispersion:
        return [finding]
    beyond = _beyond_dispersion(residuals, found) if series.family.variance_is_mean else 1.0
    return [finding] if beyond > 2 else [finding, *dispersion] if beyond > 0.5 else dispersion


def _surprising_count(residuals: Residuals, value: float, level: float) -> tuple[int, float, str] | None:
    """How many rows have exactly `value`, as a count, a normal score and in words; None if it is no surprise."""
    series = residuals.series
    chances, found = series.cdf(residuals.evaluator, value), int((series.observed == value).sum())
    if any(family.support.lower < value for family in series.families):
        chances = chances - series.cdf(residuals.evaluator, value, strictly=True)
    expected, score = _count_score(found, chances[~np.isnan(chances).any(axis=1)])
    if not two_sided(score) < level or abs(found - expected) < LEAST_GAP * residuals.size:
        return None
    words = f"{found:,} of its {residuals.size:,} values are {value:g}, where the model expects about {expected:,.0f}"
    return found, score, words


def _wrong_masses(residuals: Residuals, level: float) -> Iterator[Finding]:
    """Too many or too few rows at a value that has a chance of its own."""
    series = residuals.series
    points = sorted({point for family in series.families for point in family.masses})
    for point in points:
        if surprise := _surprising_count(residuals, point, level / len(points)):
            _, score, counts = surprise
            code, amount = ("posterior-zeros", "many") if score > 0 else ("posterior-few-zeros", "few")
            advice = "Give its chance a parameter of its own, with a wide prior."
            message = f"`{series.name}` is exactly {point:g} in too {amount} rows: {counts}. {advice}"
            yield Finding(code, "warning", message, series.line)


def _zero_inflated(family: Family) -> str | None:
    """The name of the family that adds zeros to this one's own."""
    for other in FAMILIES.values():
        if other.zeros_of == family.name and not other.drops_zeros:
            return other.name
    return None


def _count_score(found: int, chances: Array) -> tuple[float, float]:
    """The expected count of events with these (draws, n) chances, and the count `found` as a normal score.

    Square roots keep a small count's long tail from looking surprising.
    """
    totals = chances.sum(axis=1)
    expected, variance = totals.mean(), totals.var() + (chances * (1 - chances)).sum(axis=1).mean()
    nearer = found - np.clip(found - expected, -0.5, 0.5)
    score = (nearer - expected) / np.sqrt(variance + 1e-9)
    if found > expected:
        score *= 2 * np.sqrt(expected + 1e-9) / (np.sqrt(nearer) + np.sqrt(expected))
    return float(expected), float(score)


def _beyond_dispersion(residuals: Residuals, found: int) -> float:
    """The zeros' score under a negative binomial that has the data's variance."""
    series = residuals.series
    means = np.nanmean(series.by_distribution(residuals.evaluator, lambda distribution: distribution.mean()), axis=0)
    extra = max(float(((series.observed - means) ** 2 / means - 1).sum() / means.sum()), 1e-6)
    return _count_score(found, np.exp(-np.log1p(extra * means) / extra)[None])[1]


def _pile_of_zeros(residuals: Residuals) -> Iterator[Finding]:
    """A continuous family gives no chance to an exact zero. Rounding repeats other values too."""
    series = residuals.series
    values, counts = np.unique(series.observed, return_counts=True)
    if values[0] != 0 or len(values) < 5 or any(family.masses for family in series.families):
        return
    if counts[0] >= max(8, 0.05 * residuals.size, 4 * counts[1:].max()):
        message = (
            f"`{series.name}` has too many zeros: {counts[0]:,} of its {residuals.size:,} values are exactly 0, which "
            f"`{series.family.name}` can't produce. Try `HurdleLogNormal` or `HurdleGamma`, "
            "or `Censored` if 0 is a floor."
        )
        yield Finding("posterior-zeros", "warning", message, series.line)


def negative_predictions(residuals: Residuals, level: float) -> Iterator[Finding]:
    series = residuals.series
    rows_depend = series.axis is None or series.axis.name in ties_of(series.model).in_fit
    if residuals.size < FEWEST_ROWS or rows_depend or series.observed.min() < 0 or series.outcome.transform:
        return
    if all(family.support.lower >= 0 for family in series.families) or series.censored[0].any():
        return
    chances = series.cdf(residuals.evaluator, 0.0, strictly=True)
    if (share := float(np.nanmean(chances))) > 0.03 and np.nanmean(np.prod(1 - chances, axis=1)) < level:
        message = (
            f"The model predicts a negative `{series.name}` {percent(share)} of the time, and the data have none. "
            "Try a family that stays positive, such as `LogNormal` or `Gamma`, or `NegativeBinomial` for counts."
        )
        yield Finding("posterior-impossible-values", "warning", message, series.line)
