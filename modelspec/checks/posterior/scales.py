"""What kind of values an outcome has, where its family takes any number: ratings, counts or positive amounts."""

from dataclasses import dataclass

import numpy as np

from modelspec.checks.posterior.residuals import Residuals
from modelspec.checks.posterior.series import Series
from modelspec.distributions.alternatives import Swap
from modelspec.functions.operations import Array

HIGHEST_RATING = 10  # the longest scale in common use runs from 0 to 10
FEWEST_ROWS = 20  # with fewer, measurements can be a few whole numbers by accident
THIN_TOP = 0.03  # of the rows at the highest value: counts tail off, where a scale has an end
SMALL_COUNT = 2  # counts that never come down to this behave as positive amounts
LEAST_GAIN = 2.0  # in log-likelihood, below which two families fit alike
NEGLIGIBLE = 1e-6  # of the means' largest singular value


def _as_given(series: Series) -> bool:
    return not series.outcome.transform and len(series.families) == 1


def for_few_values(series: Series) -> tuple[Swap, ...]:
    """The families to offer, if the values are yes or no, or points on a short scale."""
    alternatives, values = series.family.alternatives, series.observed
    if not (alternatives.ratings and _as_given(series)) or len(values) < FEWEST_ROWS:
        return ()
    if np.any(values != np.round(values)) or values.min() < 0 or values.max() > HIGHEST_RATING or not np.ptp(values):
        return ()
    if values.max() == 1:
        return alternatives.binary
    tails_off = np.mean(values == values.max()) < THIN_TOP and values.mean() < values.max() / 3
    return () if values.min() == 0 and tails_off else alternatives.ratings


def for_counts(series: Series) -> tuple[Swap, ...]:
    values = series.observed
    are_counts = 0 <= values.min() <= SMALL_COUNT and np.all(values == np.round(values))
    return series.family.alternatives.counts if are_counts and _as_given(series) else ()


@dataclass(frozen=True)
class Trial:
    """By least squares, the `swap` would raise the log-likelihood by `gain` and leave these standardised `scores`."""

    swap: Swap
    gain: float
    scores: Array


def on_log_scale(residuals: Residuals) -> list[Trial]:
    """The families for positive values that would fit better with the same terms on the log scale, best first."""
    series, values = residuals.series, residuals.series.observed
    if not (series.family.alternatives.positive and _as_given(series)) or values.min() <= 0:
        return []
    means = series.means(residuals.evaluator)
    means = means[np.isfinite(means).all(axis=1)]
    if not len(means) or any(side.any() for side in series.censored):
        return []
    basis, logs = _terms_of(means), np.log(values)
    as_it_is = -len(values) * np.log(np.std(values - basis @ (values @ basis)))
    log_ratios, trials = logs - basis @ (logs @ basis), []
    for swap in series.family.alternatives.positive:
        power = swap.power or 0
        errors = np.expm1(power * log_ratios) / power if power else log_ratios
        gain = float(-len(values) * np.log(errors.std()) + np.sum(power * log_ratios - logs) - as_it_is)
        if gain > LEAST_GAIN:
            trials.append(Trial(swap, gain, (errors - errors.mean()) / errors.std()))
    return sorted(trials, key=lambda trial: -trial.gain)


def _terms_of(means: Array) -> Array:
    """Orthonormal columns that span the draws of the means; or if those need many, just their average and a level."""
    some = np.vstack([np.ones(means.shape[1]), means[:30] / abs(means).max()])
    basis, sizes, _ = np.linalg.svd(some.T, full_matrices=False)
    count = int(np.sum(sizes > NEGLIGIBLE * sizes[0]))
    if count < min(len(some), means.shape[1] // 4):
        return basis[:, :count]
    return np.linalg.qr(np.column_stack([some[0], means.mean(axis=0)]))[0]
