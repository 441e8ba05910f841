import numpy as np
import pytest
from arviz_stats.base import array_stats
from scipy import special, stats

from modelspec.stats import psis


@pytest.mark.parametrize(("draws", "r_eff"), [(4000, 1.0), (1000, 0.4), (150, 1.0)])
def test_weights_and_k_equal_arviz(draws, r_eff):
    rng = np.random.default_rng(draws)
    log_likelihood = -0.5 * (np.linspace(0, 5, 70) - rng.normal(0, np.linspace(0.1, 1.5, 70), (draws, 70))) ** 2
    weights, k = psis.smooth(log_likelihood, r_eff)
    expected_weights, expected_k = array_stats.psislw(log_likelihood.T, r_eff)
    assert k.min() < 0.5 and k.max() > 1
    np.testing.assert_allclose(k, expected_k, atol=1e-9)
    np.testing.assert_allclose(weights, expected_weights.T, atol=1e-8)
    left_out = special.logsumexp(expected_weights.T + log_likelihood, axis=0)
    left_in = special.logsumexp(log_likelihood, axis=0, b=1 / draws)
    np.testing.assert_allclose(psis.scores(log_likelihood, r_eff), [left_out, left_in, expected_k], atol=1e-8)


def test_weights_give_the_posterior_without_each_row():
    rng = np.random.default_rng(1)
    y = rng.normal(size=12)
    mean = rng.normal(y.mean(), 12**-0.5, 20_000)
    weights, _ = psis.smooth(stats.norm.logpdf(y, mean[:, None]))
    np.testing.assert_allclose(mean @ np.exp(weights), (y.sum() - y) / 11, atol=0.015)


def test_rows_with_no_tail_to_fit():
    log_likelihood = np.column_stack([np.zeros(500), np.r_[-np.inf, np.zeros(499)]])
    weights, k = psis.smooth(log_likelihood)
    np.testing.assert_allclose(np.exp(weights), np.column_stack([np.full(500, 1 / 500), np.arange(500) == 0]))
    np.testing.assert_allclose(psis.scores(log_likelihood), [[0, np.nan], [0, np.nan], [np.nan, np.nan]])
    assert np.isnan(k[0]) and k[1] == np.inf
    assert np.isnan(psis.smooth(np.random.default_rng(0).normal(size=(10, 3)))[1]).all()
