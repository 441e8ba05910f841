import numpy as np
import pandas as pd
import pytest
from scipy import special

import modelspec as ms
from modelspec import distributions
from modelspec.native import bulk
from modelspec.stats.intervals import equal_tailed_of_draws


def test_rows_that_are_alike_share_their_figures():
    rng = np.random.default_rng(0)
    x = rng.integers(3, size=60) * 1.0
    fit = ms.fit(
        "y ~ Normal(a + b * x, s); a, b ~ Normal(0, 5); s ~ Exp(1)", {"x": x, "y": rng.normal(x)}, checks=False
    )
    table = pd.DataFrame({"x": rng.integers(4, size=3000)}, index=np.arange(3000)[::-1])
    summary = fit.predict(table, seed=1).summary()
    a, b, s = (fit.idata["posterior"][name].to_numpy().reshape(-1, 1) for name in "abs")
    means = a + b * np.arange(4)
    assert summary.index.equals(table.index) and len(summary.drop_duplicates()) == 4
    np.testing.assert_allclose(summary["y_mean"], means.mean(axis=0)[table["x"]])
    np.testing.assert_allclose(summary["y_mean_eti89_ub"], np.quantile(means, 0.945, axis=0)[table["x"]])
    np.testing.assert_allclose(summary["y_sd"], np.sqrt(means.var(axis=0) + np.mean(s**2))[table["x"]], rtol=0.07)


@pytest.mark.parametrize(("family", "cdf"), [("OrderedLogistic", special.expit), ("OrderedProbit", special.ndtr)])
def test_ordinal_chances_keep_their_digits_in_both_tails(family, cdf):
    cuts, eta = np.array([-1.0, 0.5, 2.0]), np.array([-30, -1.0, 0.3, 30])
    found = np.array(distributions.chances(distributions.FAMILIES[family], eta, cuts))
    ends = np.array([-np.inf, *cuts, np.inf])[:, None] - eta
    expected = np.where(eta > 0, np.diff(cdf(ends), axis=0), -np.diff(cdf(-ends), axis=0))
    np.testing.assert_allclose(found, expected, rtol=1e-12)


@pytest.mark.parametrize("count", [1, 2, 3, 10, 999])
@pytest.mark.parametrize("prob", [0.01, 0.5, 0.89, 0.999])
def test_intervals_are_numpys_for_numbers_and_for_counts(count, prob):
    rng = np.random.default_rng(count)
    for draws in (rng.normal(size=(5, count)), rng.poisson(3, (5, count)) * 1.0, rng.poisson(125, (5, count)) * 1.0):
        expected = np.quantile(draws, [(1 - prob) / 2, (1 + prob) / 2], axis=1)
        np.testing.assert_allclose(equal_tailed_of_draws(draws, prob), expected, atol=1e-12)
        draws[2, -1] = np.nan
        assert np.isnan(equal_tailed_of_draws(draws, prob)).all(axis=0).tolist() == [False, False, True, False, False]


@pytest.mark.parametrize(
    "line", ["y ~ Normal(b * x, 2)", "y ~ Bernoulli(inv_logit(b * x))", "y ~ OrderedLogistic(b * x, c(-1, 0, 2))"]
)
def test_a_large_tables_summary_is_that_of_its_draws_and_of_a_small_table(line):
    rng = np.random.default_rng(0)
    data = {"x": rng.normal(size=40), "y": np.arange(40) % (4 if "Ordered" in line else 2)}
    fit = ms.fit(f"{line}; b ~ Normal(0, 1)", data, seed=1, checks=False)
    x = rng.normal(size=bulk.LEAST_CELLS // 4000 + 1)
    prediction = fit.predict({"x": x}, seed=1)
    summary, draws = prediction.summary(), prediction.draws["y"].to_numpy().reshape(4000, -1)
    np.testing.assert_allclose(summary["y_sd"], draws.std(axis=0, ddof=1))
    method = "lower" if "Ordered" in line else "linear"
    np.testing.assert_allclose(summary["y_eti89_lb"], np.quantile(draws, 0.055, axis=0, method=method), atol=1e-12)
    assert np.std((draws.mean(axis=0) - summary["y_mean"]) / summary["y_sd"] * 4000**0.5) == pytest.approx(1, abs=0.12)
    means = fit.predict({"x": x[:20]}).summary().filter(like="_mean")
    np.testing.assert_allclose(summary[means.columns][:20], means, rtol=1e-12, atol=1e-15)


@pytest.mark.parametrize("function", ["log", "exp", "inv_logit"])
def test_a_row_at_a_threshold_stays_on_its_side_in_a_large_job(function, monkeypatch):
    """Each row is at its own threshold, worked out by NumPy or SciPy."""
    x = np.arange(1, 1001) / 100
    data = {"x": x, "cut": {"log": np.log, "exp": np.exp, "inv_logit": special.expit}[function](x), "y": np.ones(1000)}
    spec = f"y ~ Normal(b * ({function}(x) == cut), 1); b ~ Normal(0, 1)"
    fit = ms.fit(spec, data, draws=50, chains=2, seed=1, checks=False)
    monkeypatch.setattr(bulk, "LEAST_CELLS", 1)
    np.testing.assert_allclose(fit.predict({"x": x, "cut": data["cut"]}).summary()["y_mean"], 1, atol=0.05)
