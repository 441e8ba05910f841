import warnings

import numpy as np
import pytest
from arviz_stats.base import array_stats

from modelspec.stats import diagnostics


def awkward_draws(chains, length):
    rng = np.random.default_rng(length)
    noise = rng.normal(size=(9, chains, length))
    for step in range(1, length):
        noise[1:4, :, step] += np.array([[0.5], [0.99], [-0.7]]) * noise[1:4, :, step - 1]
    noise[4] += np.arange(chains)[:, None]
    noise[5] = noise[5].round()
    noise[6] = np.exp(3 * noise[6])
    noise[7] = noise[7] > 0.3
    noise[8] = 1e6 + noise[8] * (1 + np.arange(chains)[:, None])
    return noise


@pytest.mark.parametrize(("chains", "length"), [(4, 1000), (2, 101), (1, 200), (3, 13), (4, 8), (4, 4), (4, 3)])
def test_the_figures_are_those_of_arviz(chains, length):
    draws = awkward_draws(chains, length)
    with warnings.catch_warnings(action="ignore"):
        expected = [
            array_stats.ess(draws, method="bulk"),
            array_stats.ess(draws, method="tail", prob=0.89),
            array_stats.rhat(draws),
            array_stats.mcse(draws, method="mean"),
            array_stats.mcse(draws, method="sd"),
        ]
    found = np.hstack([diagnostics.mixing(draws), diagnostics.monte_carlo_errors(draws)])
    np.testing.assert_allclose(found, np.column_stack(expected), rtol=1e-7)
    np.testing.assert_allclose(diagnostics.by_arviz(draws), np.column_stack(expected), rtol=1e-7)


@pytest.mark.filterwarnings("error")
def test_constants_and_gaps_cause_no_warning():
    draws = np.random.default_rng(0).normal(size=(5, 4, 100))
    draws[0], draws[1] = 0, 1 + 2e-16 * (draws[1] > 0)
    draws[2, 0, 0], draws[3, 0, 0] = np.nan, np.inf
    mixing, errors = diagnostics.mixing(draws), diagnostics.monte_carlo_errors(draws)
    np.testing.assert_array_equal(mixing[:2], [[400, 400, np.nan]] * 2)
    assert (errors[:2] == 0).all()
    assert np.isnan(mixing[2:4]).all()
    assert np.isfinite(mixing[4]).all()
    np.testing.assert_allclose(diagnostics.by_arviz(draws), np.hstack([mixing, errors]))


@pytest.mark.parametrize("scale", [1e-30, 1e120])
def test_the_scale_of_the_draws_does_not_matter(scale):
    draws = awkward_draws(4, 200)[:4]
    errors = diagnostics.monte_carlo_errors(draws)
    np.testing.assert_allclose(diagnostics.by_arviz(draws * scale)[:, 3:], errors * scale)
    np.testing.assert_allclose(diagnostics.mixing(draws * scale), diagnostics.mixing(draws), rtol=1e-3)
    np.testing.assert_allclose(
        diagnostics.monte_carlo_errors(draws * scale), diagnostics.monte_carlo_errors(draws) * scale
    )


def test_chains_stuck_at_different_values_have_not_mixed():
    draws = np.broadcast_to(np.arange(4.0)[:, None], (1, 4, 100))
    bulk, _, r_hat = diagnostics.mixing(draws)[0]
    assert bulk < 10
    assert r_hat > 10
