"""Each mode and curvature is checked against the density written out with SciPy, on the parameters' own scale."""

import numpy as np
import pytest
from scipy import differentiate, optimize, special, stats

import modelspec as ms

pytestmark = pytest.mark.filterwarnings("error")

RNG = np.random.default_rng(3)
X = RNG.normal(size=40)
Y = 1 + 0.5 * X + RNG.normal(size=40)
GROUPS = {"y": Y, "x": X, "g": np.arange(40) % 8}
HITS = "hits ~ Binomial(12, p); p ~ Uniform(0, 1)"


def quap(text, data, **options):
    return ms.fit(text, data, method="quap", seed=1, **{"checks": False, **options})


def codes(fit):
    return {note.code: note for note in fit.posterior.notes}


def assert_agrees(fit, rows, log_density):
    table = fit.summary(rows).loc[rows]
    start = (table["mean"] + 0.3 * table["sd"]).to_numpy()
    mode = optimize.minimize(lambda x: -log_density(x), start, method="Nelder-Mead", tol=1e-11).x
    each = lambda points: np.apply_along_axis(log_density, 0, points)  # noqa: E731
    curvature = differentiate.hessian(each, mode, initial_step=0.001, order=2, maxiter=1).ddf
    np.testing.assert_allclose(table["mean"], mode, atol=1e-4)
    np.testing.assert_allclose(table["sd"], np.diag(np.linalg.inv(-curvature)) ** 0.5, rtol=0.01)


def test_the_mode_and_curvature_are_on_the_parameters_own_scale():
    fit = quap(HITS, {"hits": [3]})
    p = fit.summary().loc["p"]
    assert (p["mean"], p.sd, p.eti89_ub) == pytest.approx((0.25, 0.125, stats.norm(0.25, 0.125).ppf(0.945)), rel=1e-4)
    assert fit.prob("p > 0.5").value == pytest.approx(stats.norm.sf(2), rel=1e-3)
    sampled = ms.fit(HITS, {"hits": [3]}, method="nuts", seed=1, checks=False).summary().loc["p"]
    assert sampled["mean"] == pytest.approx(4 / 14, abs=4 * sampled.mcse_mean)
    assert sampled.sd == pytest.approx(0.117, abs=4 * sampled.mcse_sd)


def test_draws_keep_within_the_bounds_and_the_fit_says_so():
    fit = quap(HITS, {"hits": [3]}, checks=True)
    draws = fit.posterior.values["p"].ravel()
    assert stats.kstest(draws, stats.truncnorm(-2, 6, 0.25, 0.125).cdf).pvalue > 0.001
    assert "`p` would be impossible" in codes(fit)["quap-bounds"].message
    assert np.isfinite(fit.predict().draws["hits"]).all()


def test_draws_keep_an_argument_within_its_range():
    data = {"y": [1, 3, 5, 9], "x": [0, 1, 2, 3]}
    fit = quap("y ~ Poisson(a + b * x); a, b ~ Normal(0, 10)", data)
    assert fit.posterior.values["a"].min() >= 0
    assert "`y`" in codes(fit)["quap-bounds"].message


def test_an_exponential_given_as_a_probability_is_kept_below_one():
    fit = quap("y ~ Binomial(10, exp(a)); a ~ Normal(-1, 1)", {"y": [9]})
    assert fit.posterior.values["a"].max() <= 0
    assert "`y`" in codes(fit)["quap-bounds"].message


def test_many_bounds_at_once_still_give_draws():
    fit = quap("y ~ Binomial(12, p[g]); p[g] ~ Uniform(0, 1)", {"y": [1] * 40, "g": np.arange(40)})
    assert 0 < fit.posterior.values["p"].min() < fit.posterior.values["p"].max() < 1
    assert codes(fit)["quap-bounds"].severity == "warning"
    np.testing.assert_allclose(fit.summary()["mean"], 1 / 12, rtol=1e-4)


def test_a_regression_and_its_contrasts():
    fit = quap("y ~ Normal(mu, s); mu = a + b * x; a, b ~ Normal(0, 2); s ~ LogNormal(0, 1)", {"x": X + 3, "y": Y})

    def log_density(at):
        a, b, s = at
        return stats.norm.logpdf(Y, a + b * (X + 3), s).sum() - (a**2 + b**2) / 8 + stats.lognorm.logpdf(s, 1)

    assert_agrees(fit, ["a", "b", "s"], log_density)
    found, values = fit.estimate("mu", {"x": [3]}), fit.posterior.values
    assert found.analytic
    assert found.sd == pytest.approx((values["a"] + 3 * values["b"]).std(), rel=0.05)
    assert not codes(fit)


def test_a_simplex():
    fit = quap("y ~ Categorical(p); simplex[3]: p ~ Dirichlet(2)", {"y": [1] * 4 + [2] * 9 + [3] * 14})
    mode = np.array([5, 10, 15]) / 30
    np.testing.assert_allclose(fit.summary()[["mean", "sd"]].T, [mode, (mode * (1 - mode) / 30) ** 0.5], rtol=1e-4)
    np.testing.assert_allclose(fit.posterior.values["p"].sum(axis=-1), 1)
    assert fit.posterior.values["p"].min() > 0


@pytest.mark.parametrize(("cuts", "rows"), [("k", ["k[1]", "k[2]"]), ("c(k1, k2)", ["k1", "k2"])])
def test_ordered_cutpoints(cuts, rows):
    counts = np.array([10, 2, 20])
    fit = quap(f"y ~ OrderedLogistic(0, {cuts}); {cuts} ~ Normal(0, 1.5)", {"y": np.repeat([1, 2, 3], counts)})
    assert_agrees(fit, rows, lambda k: counts @ np.log(np.diff([0, *special.expit(k), 1])) - k @ k / 4.5)
    assert fit.estimate(f"({rows[1]} - {rows[0]})^0.5").mean > 0  # no draw is out of order


def test_a_correlation_matrix():
    values = np.column_stack([X, Y - 1, X - Y + 1 + RNG.normal(size=40)])[:15]
    data = dict(zip("uvw", values.T, strict=True))
    fit = quap("c(u, v, w) ~ MvNormal(c(0, 0, 0), Rho, c(1, 1, 1.5)); Rho ~ LKJCorr(2)", data)

    def log_density(r):
        matrix = np.array([[1, r[0], r[1]], [r[0], 1, r[2]], [r[1], r[2], 1]])
        covariance = matrix * np.outer([1, 1, 1.5], [1, 1, 1.5])
        return stats.multivariate_normal.logpdf(values, cov=covariance).sum() + np.linalg.slogdet(matrix)[1]

    assert_agrees(fit, ["Rho[1, 2]", "Rho[1, 3]", "Rho[2, 3]"], log_density)
    assert list(fit.summary(ci_kind="hdi").loc["Rho[2, 2]"])[:4] == pytest.approx([1, 0, 1, 1])
    draws = fit.idata["posterior"]["Rho"].to_numpy()
    np.testing.assert_allclose(np.diagonal(draws, axis1=-2, axis2=-1), 1)
    assert np.linalg.eigvalsh(draws).min() > 0


@pytest.mark.parametrize("scale", [1e-6, 1e6])
def test_no_start_values_are_needed_at_any_scale(scale):
    y = scale * (100 + Y)
    table = quap("y ~ Normal(m, s); m ~ Flat(); s ~ HalfFlat()", {"y": y}).summary()
    expected = [[y.mean(), y.std() / 40**0.5], [y.std(), y.std() / 80**0.5]]
    np.testing.assert_allclose(table[["mean", "sd"]], expected, rtol=1e-3)


@pytest.mark.parametrize(
    ("text", "data", "message"),
    [
        (HITS, {"hits": [12]}, "mode of `p` is on its boundary, at 1,"),
        (HITS, {"hits": [0]}, "mode of `p` is on its boundary, at 0,"),
        ("y ~ Bernoulli(p); p ~ Beta(0.5, 0.5)", {"y": [1]}, "mode of `p` is on its boundary"),
        ("y ~ Normal(m, s); m ~ Normal(0, 1); s ~ Uniform(0, 0.5)", GROUPS, "`s` is on its boundary, at 0.5,"),
        ("y ~ Normal(1 - b * x, 1); b ~ HalfNormal(1)", GROUPS, "`b` is on its boundary, at 0,"),
        ("y ~ Normal(m, 1); m ~ Normal(0, 1); b ~ HalfNormal(1)", GROUPS, "`b` is on its boundary, at 0,"),
        ("y ~ Categorical(p); simplex[3]: p ~ Dirichlet(1)", {"y": [1, 1, 3]}, r"`p\[2\]` is on its boundary, at 0,"),
        ("y ~ Categorical(p); simplex[3]: p ~ Dirichlet(1)", {"y": [1, 1, 2]}, r"`p\[3\]` is on its boundary, at 0,"),
        ("y ~ OrderedLogistic(0, k); k ~ Normal(0, 1)", {"y": [1, 1, 3, 3]}, "two ordered values meet"),
        ("y ~ Normal(a[g], 1); a[g] ~ Normal(m, s); m ~ Normal(0, 2); s ~ Exponential(1)", GROUPS, "hierarchy"),
        ("y ~ Normal(a + b, 1); a, b ~ Flat()", GROUPS, "no clear peak in `[ab]` and `[ab]`"),
        ("y ~ Normal(m, 1); m ~ Normal(0, 1); b ~ Uniform(0, 1)", GROUPS, "no clear peak in `b`"),
        ("y ~ Bernoulli(inv_logit(b * x)); b ~ Flat()", {"y": [0, 1], "x": [-1, 1]}, "no clear peak in `b`"),
        ("y ~ Normal(b * x, 1); b ~ Laplace(0, 0.01)", GROUPS, "(corner|no clear peak).*`b`"),
    ],
)
def test_a_posterior_with_no_smooth_peak_is_refused(text, data, message):
    with pytest.raises(ms.SpecError, match=f'(?s){message}.*method="nuts"'):
        quap(text, data)


@pytest.mark.parametrize("effects", ["a[g], 1); a[g] ~ Normal(0, s)", "a[g] * s, 1); a[g] ~ Normal(0, 1)"])
def test_a_hierarchy_that_has_a_mode_gets_a_warning(effects):
    fit = quap(f"y ~ Normal({effects}; s ~ LogNormal(1, 0.2)", {**GROUPS, "y": Y + GROUPS["g"]})
    assert codes(fit)["quap-hierarchy"].message.startswith("`s` sets the spread of `a`")


@pytest.mark.parametrize("seed", range(12))  # about one in ten meets a component shrunk onto one value
def test_a_mixture_finds_its_highest_peak(seed):
    text = "y ~ Mixture(w, Normal(m[1], s[1]), Normal(m[2], s[2])); w ~ Beta(5, 5)"
    priors = "ordered[2]: m ~ Normal(0, 2); vector[2]: s ~ HalfNormal(2)"
    fit = ms.fit(f"{text}; {priors}", {"y": np.r_[X - 3, X + 3]}, method="quap", seed=seed, checks=False)
    np.testing.assert_allclose(fit.summary("m")["mean"], X.mean() + np.array([-3, 3]), atol=0.1)


def test_an_imputed_value_is_a_parameter_like_any_other():
    table = quap("y ~ Normal(2 * x, 1); x ~ Normal(0, 1)", {"x": [0, 1, np.nan], "y": [0, 2, 5]}).summary()
    np.testing.assert_allclose(table[["mean", "sd"]], [[2, 0.2**0.5]], rtol=1e-6)


def test_dgampois_gets_a_warning():
    fit = quap("m, s ~ dgamma(4, 1)\ny ~ dgampois(m, s)", {"y": [0, 3, 9, 4, 1, 14]})
    assert (codes(fit)["quap-dgampois"].severity, codes(fit)["quap-dgampois"].line) == ("warning", 2)


@pytest.mark.parametrize(("prior", "warned"), [("Normal(0, 3)", True), ("Normal(2, 0.8)", False)])
def test_a_second_mode_gets_a_warning_if_it_matters(prior, warned):
    assert ("quap-several-modes" in codes(quap(f"y ~ Normal(m^2, 1); m ~ {prior}", {"y": [4.0] * 20}))) == warned


def test_an_empty_category_is_a_boundary_from_any_start_and_a_rare_one_is_not():
    text = "y ~ Categorical(p); simplex[3]: p ~ Dirichlet(1)"
    for seed in range(10):
        with pytest.raises(ms.SpecError, match="boundary"):
            ms.fit(text, {"y": [1, 1, 3]}, method="quap", seed=seed, checks=False)
    rare = quap(text, {"y": [1, 3] * 9000 + [2]}).summary()
    assert rare.loc["p[2]", "mean"] == pytest.approx(1 / 18001, rel=1e-4)


def test_a_component_on_a_few_close_values_is_not_the_answer():
    rng = np.random.default_rng(102)
    y = rng.normal(size=100) + 3 * (rng.random(100) < 0.35)
    text = "y ~ Mixture(w, Normal(m[1], s[1]), Normal(m[2], s[2])); w ~ Beta(2, 2)"
    for seed in range(3):
        priors = "ordered[2]: m ~ Normal(0, 5); vector[2]: s ~ Exp(1)"
        fit = ms.fit(f"{text}; {priors}", {"y": y}, method="quap", seed=seed, checks=False)
        assert fit.summary("s")["mean"].min() > 0.5
