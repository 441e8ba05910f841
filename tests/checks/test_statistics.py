"""The statistics behind the posterior checks, against closed forms and other libraries."""

import numpy as np
import pytest
from arviz_stats.base import array_stats
from scipy import stats

from modelspec import ir
from modelspec.checks.posterior.conflict import pulls
from modelspec.checks.posterior.leave_out import LeftOut
from modelspec.checks.posterior.residuals import residuals_of
from modelspec.checks.posterior.series import series_of
from modelspec.checks.posterior.significance import shape_scores
from modelspec.ir.facts.parameter_roles import ParameterRoles
from tests.models import model_of


def residuals(model, pooled):
    (series,) = series_of(model, model.outcomes[0])
    return residuals_of(series, ir.Evaluator(model, pooled), np.random.default_rng(0))


def test_shape_scores_equal_scipy():
    values = np.random.default_rng(0).gamma(4, size=(5, 60))
    expected = stats.skewtest(values, axis=1).statistic, stats.kurtosistest(values, axis=1).statistic
    np.testing.assert_allclose(shape_scores(values), expected)


def test_a_counts_expected_score_is_that_of_a_truncated_normal():
    y = np.array([0, 1, 3, 9])
    found = residuals(model_of("y ~ Poisson(r); r ~ Exp(1)", y=y), {"r": np.full(20, 2.0)})
    interval = stats.truncnorm(*stats.norm.ppf(stats.poisson.cdf([y - 1, y], 2)))
    np.testing.assert_allclose([found.mean, found.weight], [interval.mean(), 1 - interval.var()], atol=1e-6)


def test_randomised_scores_are_standard_normal_for_censored_counts():
    y = np.random.default_rng(1).poisson(2, 5000)
    model = model_of("y ~ Censored(Poisson(r), right = y >= 3); r ~ Exp(1)", y=np.minimum(y, 3))
    assert stats.kstest(residuals(model, {"r": np.full(10, 2.0)}).scores[0], "norm").pvalue > 0.01


def test_a_correlated_vector_is_whitened():
    covariance = 0.9 ** abs(np.subtract.outer(np.arange(30), np.arange(30)))
    noise = np.random.default_rng(2).normal(size=30)
    model = model_of("y ~ MvNormal(m, K); m ~ Normal(0, 1)", y=np.linalg.cholesky(covariance) @ noise, K=covariance)
    np.testing.assert_allclose(residuals(model, {"m": np.zeros((10, *model.shape(model.dims_of("m"))))}).mean, noise)


def test_held_out_scores_and_loo_pit_match_a_normal_mean():
    rng = np.random.default_rng(3)
    y = rng.normal(size=8)
    model, pooled = model_of("y ~ Normal(m, 1); m ~ Flat()", y=y), {"m": rng.normal(y.mean(), 8**-0.5, 1000)}
    exact = (y - (y.sum() - y) / 7) / np.sqrt(1 + 1 / 7)
    found = residuals(model, pooled)
    np.testing.assert_allclose(found.surprise, exact, atol=0.07)
    replicates = rng.normal(pooled["m"][:, None], 1, (1000, 8))
    pit = LeftOut(ParameterRoles(model), model, model.outcomes[0], pooled).pit(found.series, replicates, rng)
    np.testing.assert_allclose(pit, stats.norm.cdf(exact), atol=0.05)


def test_a_pull_is_the_slope_of_power_scaling():
    values = np.random.default_rng(4).normal(2, 0.5, 8000)
    log_prior = stats.norm.logpdf(values)
    weights = np.exp(array_stats.power_scale_lw(log_prior.reshape(4, -1), 1.01, axis=(0, 1))).ravel()
    slope = (np.average(values, weights=weights) - values.mean()) / 0.01 / values.std()
    assert pulls(log_prior, values[:, None])[0] == pytest.approx(slope, rel=0.02)
    assert slope == pytest.approx(-2 * 0.5, rel=0.05)
