import numpy as np
import pytest
from scipy import special, stats

from modelspec.native import bulk
from modelspec.native.order_statistics import at_both_ends
from modelspec.stats.intervals import equal_tailed_of_draws

EDGES = [0.0, -0.0, 1e-310, 700.0, -700.0, 800.0, -800.0, np.inf, -np.inf, np.nan]
ROWS = {
    "normal": lambda rng, shape: rng.normal(1e6, 1, shape),
    "heavy tails": lambda rng, shape: rng.standard_cauchy(shape),
    "skewed": lambda rng, shape: rng.lognormal(0, 3, shape),
    "every size": lambda rng, shape: np.exp(rng.uniform(-700, 700, shape)) * rng.choice([-1, 1], shape),
    "rare ones": lambda rng, shape: (rng.random(shape) < rng.uniform(0, 0.12, (shape[0], 1))) * 1.0,
    "counts": lambda rng, shape: rng.poisson(4, shape) * 1.0,
    "constant": lambda rng, shape: np.full(shape, 2.5),
    "a walk": lambda rng, shape: rng.normal(size=shape).cumsum(axis=1),
    "a misleading sample": lambda rng, shape: rng.normal(size=shape) * np.where(np.arange(shape[1]) % 12, 1, 50),
}


@pytest.fixture
def large_job():
    with bulk.job_of(bulk.LEAST_CELLS):
        yield


def test_the_logistic_function_agrees_with_scipys(large_job):
    values = np.r_[np.random.default_rng(0).normal(0, 30, 990), EDGES].reshape(20, 50)
    for given in (values, values.T, values[::2, ::3], np.broadcast_to(values[0], (3, 50)), np.arange(4), 0.5, []):
        np.testing.assert_allclose(bulk.expit(given), special.expit(given), rtol=1e-15, atol=1e-320, strict=True)


def test_what_is_not_draws_of_floats_gets_scipys_own_answer(large_job):
    values = np.random.default_rng(0).normal(size=1000)
    for given in (values[None], np.ma.masked_less(values, 0), np.array(0.5)):
        assert type(bulk.expit(given)) is type(special.expit(given))
        np.testing.assert_array_equal(bulk.expit(given), special.expit(given), strict=True)


@pytest.mark.parametrize(
    ("draw", "law"), [(bulk.standard_normal, stats.norm), (bulk.standard_logistic, stats.logistic)]
)
def test_noise_is_independent_and_has_its_distribution(large_job, draw, law):
    noise = draw(np.random.default_rng(0), (2, 500_000))
    assert stats.kstest(noise.ravel(), law.cdf).pvalue > 1e-6
    assert stats.binomtest(int((abs(noise) > law.isf(1e-4)).sum()), noise.size, 2e-4).pvalue > 1e-6
    assert stats.chi2_contingency(np.histogram2d(*law.cdf(noise), bins=10)[0]).pvalue > 1e-6
    assert [draw(np.random.default_rng(0), shape).shape for shape in [(), (3, 5), (0,)]] == [(), (3, 5), (0,)]


@pytest.mark.parametrize("kind", ROWS)
def test_intervals_are_numpys(large_job, kind):
    rng = np.random.default_rng(0)
    for length in (10, 64, 333, 4000):
        draws = np.asfortranarray(ROWS[kind](rng, (21, length)))
        for prob in (0.001, 0.5, 0.89, 0.9999):
            expected = np.quantile(draws, [(1 - prob) / 2, (1 + prob) / 2], axis=1)
            np.testing.assert_allclose(equal_tailed_of_draws(draws, prob), expected, rtol=1e-9, atol=1e-12)


@pytest.mark.parametrize("kind", sorted(ROWS.keys() - {"every size"}))
def test_the_native_search_settles_nearly_every_row(kind):
    draws = ROWS[kind](np.random.default_rng(0), (200, 1000))
    found = at_both_ends(draws, 54, 944)
    assert (found == np.sort(draws)[:, [54, 55, 944, 945]]).all(axis=1).mean() > 0.9


def test_a_gap_spoils_only_its_row_and_an_infinite_end_is_infinite(large_job):
    draws = np.tile(np.arange(101.0), (3, 1))
    draws[0, 7], draws[1, 80:] = np.nan, np.inf
    np.testing.assert_allclose(equal_tailed_of_draws(draws, 0.8), [[np.nan, 10, 10], [np.nan, np.inf, 90]])
