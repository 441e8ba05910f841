"""Point masses in mixtures, families near their limits, degenerate rows, and censoring that says nothing."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import modelspec as ms
from modelspec import ir
from modelspec.inference.log_likelihood import pointwise
from modelspec.pymc_backend import to_source
from modelspec.simulate.freezing import distribution_log_density
from tests.models import model_of
from tests.pymc_backend.densities import assert_density, logp_at, three_ways

slow = pytest.mark.slow
NORMAL, GAMMA, LOG_NORMAL = stats.norm(), stats.gamma(4), stats.lognorm(1)
HURDLE = "HurdleGamma(z, 4, 1)"
PRIORS = "w ~ Uniform(0, 1); z ~ Uniform(0, 1)"
W, Z = 0.6, 0.3
AT_TWO = W * (1 - Z) * GAMMA.pdf(2) + (1 - W) * NORMAL.pdf(2)


def assert_rows(model, expected, **point):
    """The log-likelihood of each row, and their sum in every PyMC model. The priors must have a density of 1."""
    draw = {name: np.array([value]) for name, value in point.items()}
    np.testing.assert_allclose(pointwise(model, draw, "y")[0], expected, atol=1e-9)
    assert_density(model, np.sum(expected), **point)
    for pymc_model in three_ways(model)[1:]:
        assert np.isfinite(logp_at(pymc_model, point, gradient=True)[1]).all()


@pytest.mark.parametrize(
    ("distribution", "y", "expected"),
    [
        (f"Mixture(w, {HURDLE}, Normal(0, 1))", [0, 2, -1], [W * Z, AT_TWO, (1 - W) * NORMAL.pdf(1)]),
        pytest.param(f"Mixture(w, Exponential(9), {HURDLE})", [0], [(1 - W) * Z], marks=slow),
        pytest.param(f"Mixture(w, {HURDLE}, HurdleLogNormal(0.5, 0, 1))", [0], [W * Z + (1 - W) / 2], marks=slow),
        pytest.param(f"Mixture(w, Mixture(0.5, {HURDLE}, Cauchy(0, 1)), Normal(0, 1))", [0], [W * Z / 2], marks=slow),
        pytest.param(
            f"Mixture(w, {HURDLE}, Normal(0, 1)) T[0, ]",
            [0, 2],
            np.array([W * Z, AT_TWO]) / (W + (1 - W) / 2),
            marks=slow,
        ),
        pytest.param(
            "Mixture(w, ZIP(p_zero = z, rate = 2), Poisson(1))",
            [0],
            [W * (Z + (1 - Z) / np.e**2) + (1 - W) / np.e],
            marks=slow,
        ),
    ],
)
def test_an_exact_zero_comes_only_from_a_part_with_mass_there(distribution, y, expected):
    model = model_of(f"y ~ {distribution}; {PRIORS}", y=y)
    assert_rows(model, np.log(expected), w=W, z=Z)
    evaluator = ir.Evaluator(model, {"w": np.array([W]), "z": np.array([Z])})
    in_numpy = distribution_log_density(model.outcomes[0].cases[0].distribution, evaluator, np.array([y], float))
    np.testing.assert_allclose(in_numpy[0], np.log(expected))


@slow
def test_a_censored_mixture_with_a_mass():
    spec = f"y ~ Censored(Mixture(w, {HURDLE}, Normal(0, 1)), left = c == 1, right = c == 2); {PRIORS}"
    expected = [W * Z, W * Z + (1 - W) / 2, W + (1 - W) / 2]
    assert_rows(model_of(spec, y=[0, 0, 0], c=[0, 1, 2]), np.log(expected), w=W, z=Z)


def test_where_a_hurdle_has_no_mass_a_zero_has_the_other_parts_density():
    model = model_of("y ~ Mixture(w, HurdleGamma(z, 4, 1), Normal(0, 1)); w ~ Uniform(0, 1)", y=[0, 0], z=[Z, 0])
    found = pointwise(model, {"w": np.array([W])}, "y")[0]
    np.testing.assert_allclose(found, np.log([W * Z, (1 - W) * NORMAL.pdf(0)]))


def test_a_mass_gets_no_jacobian():
    model = model_of(f"sqrt(y) ~ Mixture(w, {HURDLE}, Normal(0, 1)); {PRIORS}", y=[0, 4])
    assert_rows(model, np.log([W * Z, AT_TWO / 4]), w=W, z=Z)


def test_a_discrete_part_beside_a_continuous_one_is_refused():
    with pytest.raises(ms.SpecError, match="all discrete or all continuous"):
        model_of("y ~ Mixture(w, Poisson(2), Normal(0, 1)); w ~ Uniform(0, 1)", y=[0, 0.5])


@pytest.mark.parametrize(
    ("distribution", "y", "limit"),
    [
        ("NegativeBinomial(5, phi)", [4, 5, 6, 5] * 10, lambda y, phi: stats.nbinom.logpmf(y, phi, phi / (phi + 5))),
        pytest.param(
            "dbetabinom(20, 0.25, phi)",
            [4, 5, 6, 5] * 10,
            lambda y, phi: stats.betabinom.logpmf(y, 20, phi / 4, 3 * phi / 4),
            marks=slow,
        ),
        pytest.param("StudentT(phi, 0, 1)", [-1, -0.5, 0.5, 1] * 10, stats.t.logpdf, marks=slow),
    ],
)
def test_chains_move_freely_near_a_familys_limit(distribution, y, limit):
    fit = ms.fit(f"y ~ {distribution}; log(phi) ~ Normal(0, 20)", {"y": y}, seed=1)
    grid = np.linspace(-10, 120, 2601)
    likelihood = limit(np.array(y)[:, None], np.exp(grid.clip(max=14))).sum(axis=0)  # flat from there on
    weights = np.exp(likelihood - likelihood.max()) * stats.norm.pdf(grid, 0, 20)
    beyond = weights[grid > 30].sum() / weights.sum()
    assert float(fit.prob("log(phi) > 30")) == pytest.approx(beyond, abs=0.07)  # about 0.15; 5 standard errors


@pytest.mark.parametrize(
    ("prior", "value", "expected"),
    [
        ("StudentT(1e16, 0, 1)", 0.5, NORMAL.logpdf(0.5)),
        pytest.param("Gamma(1e16, 1e16)", 1.0, stats.norm.logpdf(0, 0, 1e-8), marks=slow),
        pytest.param("Dirichlet(c(1e16, 1e16))", [0.5, 0.5], stats.norm.logpdf(0, 0, 8e16**-0.5), marks=slow),
    ],
)
def test_a_prior_near_its_limit(prior, value, expected):
    model = model_of(f"y ~ Normal({'m[1]' if np.ndim(value) else 'm'}, 1); m ~ {prior}", y=[np.ravel(value)[0]])
    assert_density(model, expected + NORMAL.logpdf(0), 1e-7, m=value)


def test_a_script_keeps_pymcs_class_where_the_prior_keeps_a_shape_moderate():
    assert "pm.StudentT(" in to_source(model_of("y ~ StudentT(nu, 0, 1); nu ~ Gamma(2, 0.1)", y=[1, 2]))
    assert "pm.StudentT(" not in to_source(model_of("y ~ StudentT(nu, 0, 1); log(nu) ~ Normal(0, 10)", y=[1, 2]))


@pytest.mark.parametrize(
    ("spec", "y", "message"),
    [
        ("y ~ Categorical(p); p ~ Dirichlet(2)", ["a"] * 3, "`p` has only one category"),
        ("y ~ Normal(p[1], 1); simplex[1]: p ~ Dirichlet(2)", [1, 2, 3], "`p` has only one category"),
        ("sqrt(y) ~ Normal(a, 1); a ~ Normal(0, 1)", [1, 0, 2], "`y` is 0 in row 2, but `sqrt` is infinitely steep"),
        ("y ~ HurdleLogNormal(0.5, log(a*x), 1); a ~ Exp(1)", [0, 2, 1], "meanlog of HurdleLogNormal is -inf in row 2"),
        ("y ~ LogNormal(mu, 1); mu = log(x^a); a ~ Exp(1)", [1, 2, 1], "-inf in row 1.* row 2"),
        ("y ~ Poisson(a*x); a ~ Exp(1)", [0, 2, 1], "rate of Poisson is 0 in row 2"),
        ("y ~ Normal(0, a*x); a ~ Exp(1)", [0, 2, 1], "sd of Normal is 0 in row 1"),
        ("y ~ Censored(Exp(a), left = x == 0); a ~ Exp(1)", [1, 0, 1], "row 2, but it is censored on the left"),
        ("y ~ Censored(Weibull(a, 1), right = x == 1); a ~ Exp(1)", [1, 0, 1], "`y` is 0 in row 2"),
    ],
)
def test_an_impossible_row_is_named_with_its_cause(spec, y, message):
    with pytest.raises(ms.DataError, match=message):
        model_of(spec, pd.DataFrame({"y": y, "x": [0, 0, 1]}))


def test_a_hurdles_zeros_do_not_need_its_mean():
    model = model_of("y ~ HurdleLogNormal(z, log(w*x), 1); " + PRIORS, y=[0, 2], x=[0, 1 / W])
    assert_rows(model, np.log([Z, (1 - Z) * LOG_NORMAL.pdf(2)]), w=W, z=Z)


@pytest.mark.parametrize(
    ("line", "empty", "seen", "expected"),
    [
        ("y ~ Censored(Weibull(w, 1), right = c)", 0, 2, stats.weibull_min.logpdf(2, W)),
        ("log(y) ~ Censored(Normal(0, w), right = c)", 0, 2, stats.lognorm.logpdf(2, W)),
        *(
            pytest.param(*case, marks=slow)
            for case in [
                ("y ~ Censored(Gamma(w, 1), right = c)", -1, 2, stats.gamma.logpdf(2, W)),
                ("y ~ Censored(LogNormal(0, w), right = c)", 0, 2, stats.lognorm.logpdf(2, W)),
                ("y ~ Censored(Beta(w, 2), left = c)", 1, 0.2, stats.beta.logpdf(0.2, W, 2)),
                ("logit(y) ~ Censored(Logistic(0, w), left = c)", 1, 0.5, -np.log(W)),
                ("y ~ Censored(Binomial(5, w), left = c)", 7, 2, stats.binom.logpmf(2, 5, W)),
                ("y ~ Censored(Geometric(w), right = c)", 0, 2, stats.geom.logpmf(2, W)),
                ("y ~ Censored(Pareto(1, w), right = c)", 0.5, 2, stats.pareto.logpdf(2, W)),
                ("y ~ Censored(HalfNormal(1, w), right = c)", -1, 2, stats.truncnorm.logpdf(2, -1 / W, np.inf, 1, W)),
                (
                    "y ~ Censored(Mixture(w, Gamma(4, 1), LogNormal(0, 1)), right = c)",
                    0,
                    2,
                    np.log(W * GAMMA.pdf(2) + (1 - W) * LOG_NORMAL.pdf(2)),
                ),
            ]
        ),
    ],
)
def test_censoring_that_says_nothing_has_probability_one(line, empty, seen, expected):
    assert_rows(model_of(f"{line}; w ~ Uniform(0, 1)", y=[empty, seen], c=[1, 0]), [0, expected], w=W)


@slow
@pytest.mark.parametrize(
    "line", ["y ~ Censored(Weibull(2, s), right = c)", "log(y) ~ Censored(Normal(0, s), right = c)"]
)
def test_a_fit_with_a_row_censored_at_zero(line):
    y = np.append(0, np.random.default_rng(1).weibull(2, 30))
    fit = ms.fit(f"{line}; s ~ Exponential(1)", {"y": y, "c": y == 0}, seed=1)
    without = ms.fit(f"{line}; s ~ Exponential(1)", {"y": y[1:], "c": y[1:] == 0}, seed=1)
    assert fit.loo().elpd == pytest.approx(without.loo().elpd, abs=0.5)
    assert str(fit.predict())
    assert str(fit.check())
