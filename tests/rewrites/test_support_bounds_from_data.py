"""Parameters that are an end of the outcome's support."""

import pytest
from scipy import stats

import modelspec as ms

Y = [1.0, 2.0, 4.0, 3.0, 2.5]
TANKS = "y ~ Uniform(0, theta); theta ~ Pareto(alpha = 2, minimum = 1)"


def fit(spec, data, **options):
    return ms.fit(spec, data, **{"seed": 1, "progress": False, "checks": False, **options})


@pytest.mark.parametrize(
    ("spec", "data", "posterior"),
    [
        (TANKS, {"y": Y}, stats.pareto(7, scale=4)),
        (TANKS.replace("y ~", "y | g == 1 ~"), {"y": [*Y, 50, None], "g": [1] * 5 + [0, 1]}, stats.pareto(7, scale=4)),
        ("y ~ Pareto(alpha = 1, minimum = theta); theta ~ Uniform(0, 10)", {"y": Y}, stats.beta(6, 1)),
    ],
)
def test_they_sample_without_divergences(spec, data, posterior):
    fitted = fit(spec, data)
    assert not fitted.idata.sample_stats["diverging"].any()
    assert fitted.estimate("theta").mean == pytest.approx(posterior.mean(), abs=0.1 * posterior.std())


def test_the_prior_does_not_learn_the_bound():
    assert fit(TANKS, {"y": Y}).prob("theta > 4").prior == pytest.approx(1 / 16, abs=0.02)


def test_a_prior_that_rules_out_the_data_is_refused():
    with pytest.raises(ms.ModelspecError):
        fit("y ~ Uniform(0, theta); theta ~ Uniform(0, 3)", {"y": Y})
