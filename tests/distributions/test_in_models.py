"""What the rows of `examples` don't reach: point masses in mixtures and checks, vectors, and names."""

import numpy as np
import pytest
from scipy import stats

import modelspec as ms
from modelspec import ir
from modelspec.distributions import FAMILIES
from modelspec.inference.log_likelihood import pointwise
from modelspec.simulate.freezing import distribution_log_density, freeze
from tests.distributions.examples import CORRELATION, COVARIANCE, MEANS, MULTIVARIATE, SCALES
from tests.models import model_of
from tests.pymc_backend.densities import assert_density

ENDS = "ZeroOneInflatedBeta(p_zero = 0.2, p_one = 0.1, mean = m, phi = 0.4)"  # a Beta with much of it next to each end
BETA = stats.beta(0.2, 0.2)
HALF = {"m": np.array([0.5])}


@pytest.mark.parametrize(
    ("right", "y", "expected"),
    [
        (
            f"Mixture(0.6, {ENDS}, Normal(0, 1))",
            [0, 1, 0.3],
            [0.12, 0.06, 0.42 * BETA.pdf(0.3) + 0.4 * stats.norm.pdf(0.3)],
        ),
        (f"Mixture(0.6, {ENDS}, HurdleGamma(0.5, 1, 1))", [0, 1, 2], [0.32, 0.06, 0.2 * np.exp(-2)]),
        (f"{ENDS} T[0.5, 1]", [1, 0.7], [0.1 / 0.45, 0.7 * BETA.pdf(0.7) / 0.45]),
        (f"{ENDS} T[0, 0.5]", [0], [0.2 / 0.55]),
    ],
)
def test_a_mass_at_an_end_is_never_added_to_a_density(right, y, expected):
    model = model_of(f"y ~ {right}; m ~ Beta(1, 1)", y=y)
    np.testing.assert_allclose(np.exp(pointwise(model, HALF, "y")[0]), expected)
    distribution, evaluator = model.outcomes[0].cases[0].distribution, ir.Evaluator(model, HALF)
    np.testing.assert_allclose(np.exp(distribution_log_density(distribution, evaluator, np.array([y]))[0]), expected)


def test_censoring_at_an_end_leaves_its_mass():
    model = model_of(f"y ~ Censored({ENDS}, right = y >= 0.5, left = y == 0); m ~ Beta(1, 1)", y=[0, 0.5, 1])
    np.testing.assert_allclose(np.exp(pointwise(model, HALF, "y")[0]), [0.2, 0.45, 0.1])


@pytest.mark.slow
def test_too_many_ones_are_found_and_a_mass_is_not_compared_with_a_density():
    y = np.concatenate([np.zeros(40), np.ones(70), np.random.default_rng(0).beta(0.2, 0.2, 90).clip(1e-9, 1 - 1e-9)])
    fit = ms.fit(f"y ~ {ENDS}; m ~ Beta(1, 1)", {"y": y}, seed=1)
    assert any("70 of its 200 values are 1" in finding.message for finding in fit.check().findings)
    normal = ms.fit("y ~ Normal(m, 1); m ~ Normal(0, 1)", {"y": y}, seed=1)
    with pytest.raises(ms.SpecError, match="a probability"):
        ms.compare({"ends": fit, "normal": normal})


@pytest.mark.slow
@pytest.mark.parametrize(
    "call", ["MvStudentT(12, m, S)", "MvStudentT(12, m, R, s)", "multi_student_t_cholesky(12, m, cholesky(S))"]
)
def test_multivariate_t_forms(call):
    y = np.random.default_rng(1).normal(size=(4, 3))
    model = model_of(f"y ~ {call}\nvector[3]: m ~ Flat()", y=y, S=COVARIANCE, R=CORRELATION, s=SCALES)
    assert_density(model, MULTIVARIATE["MvStudentT"][1].logpdf(y).sum(), m=MEANS)


def test_a_multivariate_t_taken_in_sequence_is_independent_uniforms():
    draws = stats.multivariate_t(MEANS, COVARIANCE, 3).rvs(20_000, random_state=np.random.default_rng(0))
    shares = FAMILIES["MvStudentT"].in_sequence(draws, np.array(3.0), MEANS, np.linalg.cholesky(COVARIANCE))
    assert stats.kstest(shares.ravel(), "uniform").pvalue > 1e-6
    np.testing.assert_allclose(np.corrcoef(abs(shares - 0.5).T), np.eye(3), atol=5 / len(draws) ** 0.5)


def test_a_truncated_discrete_uniform_may_be_negative():
    model = model_of("y ~ DiscreteUniform(-9, 6) T[-4, ]")
    with np.errstate(all="ignore"):
        assert freeze(model.outcomes[0].cases[0].distribution, ir.Evaluator(model), 0).mean() == pytest.approx(1)


@pytest.mark.parametrize(
    ("spec", "said"),
    [
        ("y ~ LogLogistic(2, m)", "scale = 2, shape = m.* as in Stan"),
        ("y ~ Gompertz(2, m)", "c = 2, scale = m.* as in SciPy"),
        ("y ~ Gompertz(shape = 2, scale = m)", "has no form"),
        ("y ~ AsymmetricLaplace(m, 1, 0.5)", "as in PyMC"),
        ("y ~ ZeroOneInflatedBeta(m, 5, 0.1, 0.5)", "as in brms"),
        ("y ~ OrderedBeta(m, 5, c(-1, 0, 1))", "are 2 numbers"),
        ("y ~ DiscreteUniform(0, m)", "must be a whole number"),
        ("y ~ DiscreteUniform(0, 2 * m)", "depends on a parameter"),
        ("y ~ Binomial(n, 0.5); n = 1 + exp(m)", "depends on a parameter"),
    ],
)
def test_refusals(spec, said):
    with pytest.raises(ms.SpecError, match=said):
        ms.fit(spec + "; m ~ Beta(2, 2)", {"y": [1, 1, 1]})


def test_a_formula_can_fix_the_quantile():
    data = {"y": [1.0, 2.5, 4.0]}
    spec = ms.formula("y ~ 1", data, family="asym_laplace", priors={"quantile": "constant(0.2)"})
    found = pointwise(ms.Model(spec, data).ir, {"Intercept": np.ones(1), "sigma": np.full(1, 2.0)}, "y")[0]
    np.testing.assert_allclose(found, stats.laplace_asymmetric(0.5, 1, 5).logpdf(data["y"]))
