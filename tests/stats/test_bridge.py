"""Bridge sampling, on densities whose integrals are known."""

import numpy as np
import pytest
from scipy import signal, special, stats

from modelspec.stats.bridge import log_mass


def log_gammas(points):
    """Independent logs of Gamma(3) values, without their constants."""
    return (3 * points - np.exp(points)).sum(axis=1), 3 - np.exp(points)


@pytest.mark.parametrize(("size", "correlation"), [(1, 0.0), (12, 0.0), (3, 0.8)])
def test_the_error_is_honest_for_independent_draws_and_for_chains(size, correlation):
    rng, scores = np.random.default_rng(0), []
    for _ in range(40):
        noise = rng.normal(size=(1600, size)) * np.sqrt(1 - correlation**2)
        chain = signal.lfilter([1], [1, -correlation], noise, axis=0)[100:]
        found = log_mass(log_gammas, np.log(stats.gamma.ppf(special.ndtr(chain), 3)), rng)
        scores.append((found.value - size * np.log(2)) / found.mcse)
    assert 0.5 < np.sqrt(np.mean(np.square(scores))) < 1.7 and found.mcse < 0.05


def test_too_few_draws_give_no_figure():
    rng = np.random.default_rng(0)
    assert log_mass(log_gammas, np.log(rng.gamma(3, size=(50, 1))), rng).mcse == np.inf
