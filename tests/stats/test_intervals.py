import numpy as np
import pytest
from arviz_stats.base import array_stats
from scipy import optimize, stats

from modelspec.stats import intervals


class Gamma:
    def __init__(self, shape):
        frozen = stats.gamma(shape)
        self.quantile, self.upper_quantile, self.log_density = frozen.ppf, frozen.isf, frozen.logpdf


def test_the_shortest_interval_of_each_element_is_that_of_a_direct_search():
    shapes = np.array([[0.5, 1.0], [1.5, 400.0]])
    lower, upper = intervals.shortest(Gamma(shapes), 0.9)
    for shape, low, high in zip(shapes.flat, lower.flat, upper.flat, strict=True):
        ppf = stats.gamma(shape).ppf
        best = optimize.minimize_scalar(
            lambda q, ppf=ppf: ppf(q + 0.9) - ppf(q), bounds=(0, 0.1), options={"xatol": 1e-12}
        )
        assert (low, high) == pytest.approx(ppf([best.x, best.x + 0.9]), abs=1e-5)


def test_equal_tails_are_those_of_arviz_and_survive_infinite_draws():
    draws = np.random.default_rng(0).normal(size=(3, 101))
    np.testing.assert_allclose(np.transpose(intervals.of_draws(draws, 0.89, "eti")), array_stats.eti(draws, 0.89))
    draws[0, :20], draws[1, 0] = np.inf, np.nan
    lower, upper = intervals.of_draws(draws, 0.89, "eti")
    assert upper[0] == np.inf and np.isnan([lower[1], upper[1]]).all()
