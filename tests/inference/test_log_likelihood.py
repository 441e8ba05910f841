import numpy as np
import pytest
from scipy import stats

from modelspec.inference import log_likelihood
from modelspec.inference.log_likelihood import pointwise, pointwise_function
from modelspec.ir.facts.outcome_rows import observed_rows
from tests.models import model_of

NA = np.nan
normal = stats.norm.logpdf


@pytest.fixture(autouse=True, params=["numpy", "tape"])
def evaluated_in(request, monkeypatch):
    if request.param == "tape":
        import pymc  # noqa: F401

        monkeypatch.setattr(log_likelihood, "FEWEST_CELLS_ON_TAPE", 0)


def test_a_row_for_each_draw():
    model = model_of("y ~ Normal(b * load, 0.5 + 0.5 * load^2); b ~ Normal(0, 10)", load=[0, 1, 2], y=[0, 2, 2])
    score = pointwise_function(model, "y")
    np.testing.assert_allclose(score({"b": np.ones(1)}), [[-0.2258, -1.4189, -1.8352]], atol=1e-4)
    b = np.linspace(-1, 1, 7)
    np.testing.assert_allclose(score({"b": b}), normal([0, 2, 2], np.outer(b, [0, 1, 2]), [0.5, 1, 2.5]))


def test_censored_rows_are_scored():
    model = model_of(
        "days ~ Censored(Exponential(r), right = done == 0); r ~ Gamma(1, 1)", days=[2, 5, 3], done=[1, 0, 1]
    )
    np.testing.assert_allclose(pointwise(model, {"r": np.array([0.5])}, "days"), [[-1.6931, -2.5, -2.1931]], atol=1e-4)


def test_missing_and_uncovered_rows_score_nothing():
    text = "y | k == 1 ~ Normal(a, 1); y | k == 2 ~ Normal(0, 2); a ~ Normal(0, 1)"
    model, a = model_of(text, y=[1, NA, 3, 4], k=[1, 1, 2, 3]), np.array([0.0, 1.0])
    assert observed_rows(model, model.owners["y"]).tolist() == [True, False, True, False]
    np.testing.assert_allclose(pointwise(model, {"a": a}, "y"), [[normal(1, one), 0, normal(3, 0, 2), 0] for one in a])


def test_an_imputed_value_is_used_but_not_scored():
    model = model_of("y ~ Normal(2 * x, 1); x ~ Normal(0, 1)", x=[0, 1, NA], y=[0, 2, 5])
    pooled = {"x_impute": np.array([[2.0], [3.0]])}
    np.testing.assert_allclose(pointwise(model, pooled, "y")[:, 2], normal(5, [4, 6]))
    np.testing.assert_allclose(pointwise(model, pooled, "x"), [[normal(0), normal(1), 0]] * 2)
    assert observed_rows(model, model.owners["x"]).tolist() == [True, True, False]


def test_a_transformed_outcome_is_on_its_own_scale():
    model = model_of("log(y) ~ Normal(a, 2); a ~ Normal(0, 1)", y=[1, 5])
    np.testing.assert_allclose(pointwise(model, {"a": np.zeros(1)}, "y")[0], stats.lognorm.logpdf([1, 5], 2))


def test_scalar_and_joint_outcomes():
    globe = model_of("W ~ Binomial(W + L, p); p ~ Uniform(0, 1)", W=6, L=3)
    np.testing.assert_allclose(pointwise(globe, {"p": np.array([0.3, 0.6])}, "W"), stats.binom.logpmf(6, 9, [0.3, 0.6]))
    joint = model_of("c(u, v) ~ MvNormal(c(a, 0), S); a ~ Normal(0, 1)", u=[1, 2, 3], v=[0, 1, 0], S=np.eye(2))
    found = pointwise(joint, {"a": np.ones(1)}, joint.outcomes[0].name)
    np.testing.assert_allclose(found, [normal([1, 2, 3], 1) + normal([0, 1, 0])])


def test_an_outcome_with_no_unknowns():
    model = model_of("y ~ Normal(a, 1); z ~ Poisson(2); a ~ Normal(0, 1)", y=[1, 2], z=[0, 3])
    np.testing.assert_allclose(pointwise(model, {"a": np.zeros(3)}, "z"), [stats.poisson.logpmf([0, 3], 2)] * 3)
