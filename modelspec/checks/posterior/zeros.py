"""Whether the data have as many zeros, and as many negative values, as the model expects."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from modelspec import distributions
from modelspec.checks.posterior.fixes import Fix, offered
from modelspec.checks.posterior.residuals import Residuals
from modelspec.checks.posterior.scales import for_counts, on_log_scale
from modelspec.checks.posterior.significance import two_sided
from modelspec.checks.posterior.spread import overdispersed, underdispersed
from modelspec.checks.spec_edit import written
from modelspec.distributions import FAMILIES
from modelspec.functions.operations import Array
from modelspec.ir import families_of, known_value
from modelspec.ir.facts.ties import ties_of
from modelspec.messages import Finding
from modelspec.messages.numbers import percent

FEWEST_ROWS = 15  # with fewer, a share is known to no better than a quarter
LEAST_GAP = 0.02  # between shares: a large table makes trifles significant
LEAST_NEGATIVE = 0.03  # of the predictions: then an 89% interval soon reaches below 0
CLEAR_GAIN = 4.0  # in log-likelihood, which one more parameter gives by chance once in 400 times
MOST_TRIED = 1000  # rows on which spread and zeros are weighed against each other
SIZES = np.geomspace(0.1, 300, 15)  # dispersions or concentrations, from wild to all but none
SHARES = np.array([0, 0.02, 0.05, 0.1, 0.15, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9])  # of extra zeros


@dataclass(frozen=True)
class _Count:
    """`found` of the `size` rows have exactly `value`, where the model expects `expected`."""

    value: float
    found: int
    expected: float
    size: int

    @property
    def is_high(self) -> bool:
        return self.found > self.expected

    def __str__(self) -> str:
        return (
            f"{self.found:,} of its {self.size:,} values are {self.value:g}, "
            f"where the model expects about {self.expected:,.0f}"
        )


def zeros_or_dispersion(residuals: Residuals, scatter: float, level: float) -> list[Finding]:
    """Overdispersed counts have extra zeros, and extra zeros overdisperse counts. This says which it is, or both."""
    series = residuals.series
    if residuals.size >= FEWEST_ROWS and not any(side.any() for side in series.censored):
        if not series.is_whole:
            if found := [*_pile_of_zeros(residuals), *_wrong_masses(residuals, level)]:
                return found
        elif zeros := _surprising_count(residuals, 0.0, level):
            if zeros.is_high:
                return _too_many_zeros(residuals, zeros, scatter)
            if not zeros.found or scatter == 1:
                return [_too_few_zeros(residuals, zeros)]
    if scatter == 1:
        return []
    return [overdispersed(residuals, scatter) if scatter > 1 else underdispersed(residuals, scatter)]


def _too_many_zeros(residuals: Residuals, zeros: _Count, scatter: float) -> list[Finding]:
    """Spread is the commoner fault and the plainer mend, so zeros are told only where it can't account for them."""
    series, findings = residuals.series, []
    swaps = series.family.alternatives.more_zeros
    if (gains := _gains(residuals)) is not None:
        of_spread, of_zeros, of_both = gains
        if of_both - of_zeros > CLEAR_GAIN or of_both - of_spread <= CLEAR_GAIN:
            findings.append(overdispersed(residuals, max(scatter, float(residuals.some_scores.std()))))
        if of_both - of_spread <= CLEAR_GAIN:
            return findings
    advice, fixes = offered(residuals, swaps, "Try a `Mixture` with a component for the zeros.")
    message = f"`{series.name}` has too many zeros: {zeros}. {advice}"
    return [*findings, Finding("posterior-zeros", "warning", message, series.line).with_fixes(*fixes)]


def _gains(residuals: Residuals) -> tuple[float, float, float] | None:
    """The log-likelihood with a free spread, with extra zeros, and with both, each keeping the fitted means.

    None for a family other than counts of independent events or trials.
    """
    series, family = residuals.series, residuals.series.family
    if len(series.families) > 1 or not (family.alternatives.wider and family.alternatives.more_zeros):
        return None
    some = slice(None, None, 1 + residuals.size // MOST_TRIED)
    means, counts = np.nanmean(series.means(residuals.evaluator), axis=0)[some], series.observed[some]
    means = means / (1 - SHARES[:, None])
    sizes, wider = SIZES[:, None, None], FAMILIES[family.alternatives.wider[0].family]
    if family.trials is None:
        plain = distributions.log_density(family, "lpdf", counts, means)
        spread = distributions.log_density(wider, "lpdf", counts, means, sizes)
    else:
        trials = families_of(series.outcome.cases[0].distribution)[0].arguments[family.trials]
        if not series.model.is_known(trials):
            return None
        n = series.of(known_value(series.model, trials)[None])[0, some]
        chances = np.clip(means / np.maximum(n, 1), 1e-9, 1 - 1e-3)
        plain = distributions.log_density(family, "lpdf", counts, n, chances)
        spread = distributions.log_density(wider, "lpdf", counts, n, chances * sizes, (1 - chances) * sizes)
    extra = np.log(np.where(counts == 0, SHARES[:, None], 0))
    totals = np.logaddexp(np.concatenate([plain[None], spread]) + np.log1p(-SHARES[:, None]), extra).sum(axis=-1)
    return float(totals[:, 0].max()), float(totals[0].max()), float(totals.max())


def _too_few_zeros(residuals: Residuals, zeros: _Count) -> Finding:
    series = residuals.series
    advice, fixes = offered(residuals, series.family.alternatives.fewer_zeros, "Try a hurdle family.")
    if not zeros.found:
        fix = Fix(residuals)
        advice = "If a zero could not be recorded, add `T[1, ]`."
        fixes = [fix.edit.truncate_below(series.outcome.span, 1).text()]
    message = f"`{series.name}` has too few zeros: {zeros}. {advice}"
    return Finding("posterior-few-zeros", "warning", message, series.line).with_fixes(*fixes)


def _surprising_count(residuals: Residuals, value: float, level: float) -> _Count | None:
    """How many rows have exactly `value`; None if it is no surprise."""
    series = residuals.series
    chances, found = series.cdf(residuals.evaluator, value), int((series.observed == value).sum())
    if any(family.support.lower < value for family in series.families):
        chances = chances - series.cdf(residuals.evaluator, value, strictly=True)
    expected, score = _count_score(found, chances[~np.isnan(chances).any(axis=1)])
    if not two_sided(score) < level or abs(found - expected) < LEAST_GAP * residuals.size:
        return None
    return _Count(value, found, expected, residuals.size)


def _wrong_masses(residuals: Residuals, level: float) -> Iterator[Finding]:
    """Too many or too few rows at a value that has a chance of its own."""
    series = residuals.series
    points = sorted({point for family in series.families for point in family.masses})
    for point in points:
        if count := _surprising_count(residuals, point, level / len(points)):
            code, amount = ("posterior-zeros", "many") if count.is_high else ("posterior-few-zeros", "few")
            advice = "Give its chance a parameter of its own, with a wide prior."
            message = f"`{series.name}` is exactly {point:g} in too {amount} rows: {count}. {advice}"
            yield Finding(code, "warning", message, series.line)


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


def _pile_of_zeros(residuals: Residuals) -> Iterator[Finding]:
    """A continuous family gives no chance to an exact zero. Rounding repeats other values too."""
    series = residuals.series
    values, counts = np.unique(series.observed, return_counts=True)
    if values[0] != 0 or len(values) < 5 or any(family.masses for family in series.families):
        return
    if counts[0] >= max(8, 0.05 * residuals.size, 4 * counts[1:].max()):
        swaps = [*for_counts(series), *series.family.alternatives.more_zeros]
        advice, fixes = offered(residuals, swaps, "Try `HurdleLogNormal` or `HurdleGamma`.")
        floor = Fix(residuals).edit.censor(series.outcome.span, "left", f"{written(series.column)} <= 0").text()
        message = (
            f"`{series.name}` has too many zeros: {counts[0]:,} of its {residuals.size:,} values are exactly 0, which "
            f"`{series.family.name}` can't produce. {advice[:-1]}, or `Censored` if 0 is a floor."
        )
        yield Finding("posterior-zeros", "warning", message, series.line).with_fixes(*fixes, floor)


def negative_predictions(residuals: Residuals, level: float) -> Iterator[Finding]:
    series = residuals.series
    rows_depend = series.axis is None or series.axis.name in ties_of(series.model).in_fit
    if residuals.size < FEWEST_ROWS or rows_depend or series.observed.min() < 0 or series.outcome.transform:
        return
    if all(family.support.lower >= 0 for family in series.families) or series.censored[0].any():
        return
    chances = series.cdf(residuals.evaluator, 0.0, strictly=True)
    if (share := float(np.nanmean(chances))) > LEAST_NEGATIVE and np.nanmean(np.prod(1 - chances, axis=1)) < level:
        swaps = [*for_counts(series), *(trial.swap for trial in on_log_scale(residuals))]
        advice, fixes = offered(residuals, swaps, "Cut it off with `T[0, ]`, or try a family that stays positive.")
        cut = Fix(residuals).edit.truncate_below(series.outcome.span, 0).text()
        message = f"The model predicts a negative `{series.name}` {percent(share)} of the time, and the data have none."
        yield Finding("posterior-impossible-values", "warning", f"{message} {advice}", series.line).with_fixes(
            *fixes, cut
        )
