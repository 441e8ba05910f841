"""New effects whose likelihood has many narrow peaks, against sums over a fine grid."""

import numpy as np
import pytest
from scipy import stats
from scipy.special import logsumexp

from tests.faults.test_scores import score_of_prior

NEW = {"g": [5, 6], "h": [5, 6], "y": np.array([0.3, -0.8])}
EFFECT = np.linspace(-30, 30, 600_001)  # Normal(0, 5)
SHAPES = {
    "sin(a[g])": np.sin,
    "cos(3 * a[g])": lambda a: np.cos(3 * a),
    "a[g]^3 / 20 - a[g]": lambda a: a**3 / 20 - a,
    "sin(a[g]) + a[g] / 10": lambda a: np.sin(a) + a / 10,
}


def expected(shape, sd):
    terms = stats.norm.logpdf(NEW["y"][:, None], shape(EFFECT), sd) + stats.norm.logpdf(EFFECT, 0, 5)
    return logsumexp(terms, axis=1) + np.log(EFFECT[1] - EFFECT[0])


@pytest.mark.parametrize("mean", SHAPES)
def test_every_peak_counts(mean):
    """The tolerance is five times the largest error of a row, which is 4.4% for the cubic."""
    result = score_of_prior(f"y ~ Normal({mean}, 0.005); a[g] ~ Normal(0, 5)", NEW)
    assert not result.warning
    np.testing.assert_allclose(result.elpd_i, expected(SHAPES[mean], 0.005), atol=0.22)


def test_peaks_in_a_sum_of_two_effects():
    result = score_of_prior("y ~ Normal(sin(a[g] + b[h]), 0.005); a[g] ~ Normal(0, 3); b[h] ~ Normal(0, 4)", NEW)
    assert not result.warning
    np.testing.assert_allclose(result.elpd_i, expected(np.sin, 0.005), atol=0.15)


def test_peaks_that_are_too_narrow_to_draw_give_a_warning():
    result = score_of_prior("y ~ Normal(sin(a[g]), 1e-7); a[g] ~ Normal(0, 5)", NEW)
    assert result.warning and "too low" in result.notes[-1].message
