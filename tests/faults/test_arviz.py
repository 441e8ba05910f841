"""ArviZ's and PyMC's own functions on a fit's `.idata` and on its script, and a fit with no data."""

from functools import cache

import arviz as az
import matplotlib.pyplot as plt
import numpy as np
import pymc as pm
import pytest
from scipy import stats

import modelspec as ms

ROWS, GAPS = 40, [3, 17]
ROW_GROUPS = ("observed_data", "constant_data", "log_likelihood", "posterior_predictive", "prior_predictive")
X = np.linspace(0.5, 3, ROWS)
COUNTS = np.random.default_rng(0).poisson(4 * X).astype(float)
COUNTS[GAPS] = np.nan


def fitted(spec, data, **options):
    return ms.fit(spec, data, seed=1, progress=False, **options)


@cache
def counts_fit():
    return fitted("y ~ Poisson(l*x); l ~ Gamma(shape=2, rate=1)", {"x": X, "y": COUNTS})


def test_groups_share_the_rows_that_were_observed():
    idata, kept = counts_fit().idata, ~np.isnan(COUNTS)
    for group in ROW_GROUPS:
        assert idata[group]["row"].values.tolist() == (np.flatnonzero(kept) + 1).tolist()
    np.testing.assert_array_equal(idata["observed_data"]["y"], COUNTS[kept])
    np.testing.assert_array_equal(idata["constant_data"]["x"], X[kept])
    rates = idata["posterior"]["l"].values[..., None] * X[kept]
    np.testing.assert_allclose(idata["log_likelihood"]["y"], stats.poisson(rates).logpmf(COUNTS[kept]))


def test_counts_are_integers_also_in_a_saved_file(tmp_path):
    counts_fit().save(tmp_path / "fit.nc")
    for idata in (counts_fit().idata, ms.load(tmp_path / "fit.nc").idata):
        assert {idata[group]["y"].dtype.kind for group in ("observed_data", *ROW_GROUPS[3:])} == {"i"}
        assert {"log_prior", "constant_data"} <= set(idata.children)
    assert ms.check("y ~ Poisson(l); l ~ Exp(1)", {"y": [1, 2]}).idata["prior_predictive"]["y"].dtype.kind == "i"


def test_loo_pit_is_that_of_the_exact_predictive_distribution():
    y, x = COUNTS[~np.isnan(COUNTS)], X[~np.isnan(COUNTS)]
    rate = 1 + x.sum() - x
    without_the_row = stats.nbinom(2 + y.sum() - y, rate / (rate + x))
    pit = az.loo_pit(counts_fit().idata)["y"].values
    assert np.all((without_the_row.cdf(y - 1) - 0.05 < pit) & (pit < without_the_row.cdf(y) + 0.05))


@pytest.mark.parametrize("plot", [az.plot_ppc_rootogram, az.plot_lm])
def test_arviz_plots_a_fit(plot):
    figure = plot(counts_fit().idata, backend="matplotlib").viz["figure"].item()
    assert figure.axes[0].collections
    plt.close(figure)


def test_labels_are_numbered():
    data = {"pet": ["dog", "cat", None, "eel", "cat", "dog", "cat", "cat"]}
    idata = fitted("pet ~ Categorical(p); simplex[3]: p ~ Dirichlet(2)", data, draws=300).idata
    observed = idata["observed_data"]["pet"]
    assert [observed.attrs["labels"][code] for code in observed.values] == [pet for pet in data["pet"] if pet]
    assert (idata["posterior_predictive"]["pet"] == 0).mean() == pytest.approx(6 / 13, abs=0.04)
    assert np.isfinite(az.loo_pit(idata)["pet"].values).sum() == 7


def test_outcomes_with_different_gaps_each_keep_their_rows():
    data = {"y": [1, np.nan, 3, 4, np.nan], "z": [np.nan, 2, 3, 5, np.nan]}
    idata = fitted("y ~ Normal(a, 1); z ~ Normal(b, 1); a, b ~ Normal(0, 5)", data).idata
    for group in ("observed_data", *ROW_GROUPS[2:]):
        assert (idata[group]["y_row"].values.tolist(), idata[group]["z_row"].values.tolist()) == ([1, 3, 4], [2, 3, 4])
    assert az.loo_pit(idata)["z"].shape == (3,)


def test_the_log_prior_is_that_of_the_model_as_written():
    data = {"y": [1.0, 2, 3, 5], "g": list("aabb")}
    spec = "y ~ Normal(a[g], 1); a[g] ~ Normal(m, t); m ~ Normal(0, 3) T[-1, ]; t ~ Exp(2)"
    idata = fitted(spec, data, checks=False, draws=100).fill_idata("log_prior")
    a, m, t = (idata["posterior"][name].values for name in "amt")
    np.testing.assert_allclose(idata["log_prior"]["a"], stats.norm(m[..., None], t[..., None]).logpdf(a).sum(axis=-1))
    np.testing.assert_allclose(idata["log_prior"]["m"], stats.truncnorm(-1 / 3, np.inf, 0, 3).logpdf(m))
    np.testing.assert_allclose(idata["log_prior"]["t"], stats.expon(0, 0.5).logpdf(t))


@pytest.mark.parametrize(("sd", "is_sensitive"), [(0.1, True), (100, False)])
def test_power_scaling_finds_a_prior_that_matters(sd, is_sensitive):
    idata = fitted(f"y ~ Normal(m, 1); m ~ Normal(0, {sd})", {"y": X}).idata
    assert (az.psense(idata)["m"] > 0.05) == is_sensitive


@pytest.mark.parametrize("column", ["summary", "label", "variable"])
def test_an_index_may_have_the_name_of_one_of_arvizs_dimensions(column):
    fit = fitted(f"y ~ Normal(a[{column}], 1); a[{column}] ~ Normal(0, 1)", {"y": [3.0, 6], column: ["u", "v"]})
    means = az.summary(fit.idata, round_to="none")["mean"]
    assert means.to_dict() == pytest.approx({"a[u]": 1.5, "a[v]": 3}, abs=0.06)


def test_large_predictors_wait_to_be_asked_for():
    x = np.ones(100_001)
    fit = fitted("y ~ Poisson(l*x); l ~ Exp(1)", {"x": x, "y": x}, checks=False, draws=10)
    assert "constant_data" not in fit.idata
    assert fit.fill_idata("constant_data")["constant_data"]["x"].shape == x.shape


@pytest.mark.parametrize(
    "prior",
    ["ordered[2]: m ~ Normal(0, 5)", pytest.param("vector[2]: m ~ Normal(0, 5) T[1, ]", marks=pytest.mark.slow)],
)
def test_pymc_computes_the_log_likelihood_of_a_script(prior):
    data = {"y": [1.0, 2, 4], "k": [1, 1, 2]}
    fit = fitted(f"y ~ Normal(m[k], s); {prior}; s ~ Normal(-1, 3)", data, checks=False, draws=10)
    script = {"__name__": "script"}
    exec(fit.model.code(), script)
    found = pm.compute_log_likelihood(
        fit.idata,
        model=script["model"],
        extend_inferencedata=False,
        progressbar=False,
        compile_kwargs={"mode": "FAST_COMPILE"},
    )
    m, s = (fit.idata["posterior"][name].values for name in "ms")
    np.testing.assert_allclose(found["y"], stats.norm(m[..., [0, 0, 1]], s[..., None]).logpdf(data["y"]))


def test_with_no_data_the_prior_is_sampled(tmp_path):
    fit = fitted("s ~ Normal(0, 3); t ~ Normal(0, exp(s))", None)
    assert fit.summary().loc["s", ["mean", "sd"]].tolist() == pytest.approx([0, 3], abs=0.35)
    assert fit.estimate("t / exp(s)").sd == pytest.approx(1, abs=0.1)
    assert [finding.code for finding in fit.findings if finding.severity != "pass"][:1] == ["no-data"]
    assert fit.check().ok
    with pytest.raises(ms.SpecError, match="had no data"):
        fit.predict()
    fit.save(tmp_path / "prior.nc")
    assert ms.load(tmp_path / "prior.nc").summary().equals(fit.summary())


def test_with_no_data_a_count_is_left_to_questions(tmp_path):
    fit = fitted("k ~ Binomial(10, p); p ~ Beta(2, 3)", None)
    assert float(fit.prob("k == 0")) == pytest.approx(stats.betabinom(10, 2, 3).pmf(0), abs=0.02)
    assert not [finding for finding in fit.findings if finding.code.startswith("posterior")]
    fit.check().to_html(tmp_path / "page.html")
    for score in (fit.loo, fit.kfold, lambda: fit.score({"k": [1]})):
        with pytest.raises(ms.SpecError, match="nothing to score"):
            score()


@pytest.mark.parametrize(
    ("spec", "data"),
    [
        ("s ~ Normal(0, 3); t ~ Normal(0, exp(s))", {"y": [1.0, 2.0]}),
        ("a ~ Flat(); b ~ Normal(a, 1)", None),
        ("k ~ Poisson(3); z ~ Normal(k, 1)", None),
    ],
)
def test_unused_data_and_priors_that_cannot_be_sampled_are_refused(spec, data):
    with pytest.raises(ms.SpecError, match="Nothing is observed"):
        fitted(spec, data)
