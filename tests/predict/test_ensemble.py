"""Predictions mixed from several fits."""

import numpy as np
import pandas as pd
import pytest
from scipy import optimize, stats

import modelspec as ms

SIDE = np.repeat([-1.0, 1.0], [10, 30])
DATA = {"y": 20 + 3 * SIDE + np.tile([-0.5, 0.5], 20), "x": np.zeros(40), "z": np.zeros(40)}
LOW = "y ~ Normal(mu, 1); mu = a + x; a ~ Normal(17, 0.001)"
HIGH = "y ~ Normal(mu, 1); mu = a + 2 * z; a ~ Normal(23, 0.001)"


def fit(spec, data=DATA, **options):
    return ms.fit(spec, data, seed=1, checks=False, method="quap", **options)


@pytest.fixture(scope="module")
def fits():
    """Each explains its own rows and no others, so the stacking weights are the shares of the rows."""
    return {"low": fit(LOW), "high": fit(HIGH)}


def test_the_draws_and_the_summary_are_those_of_the_mixture(fits):
    mixed = ms.ensemble(fits, pd.DataFrame({"x": [0, -10], "z": [0, 5]}, index=["near", "far"]))
    assert mixed.weights == pytest.approx({"low": 0.25, "high": 0.75}, abs=2e-3)
    summary, means = mixed.summary(0.8), np.array([[17, 23], [7, 33]])
    assert list(summary.index) == ["near", "far"]
    assert summary[["x", "z"]].to_numpy().tolist() == [[0, 0], [-10, 5]]
    np.testing.assert_allclose(summary["y_mean"], means @ [0.25, 0.75], atol=0.06)
    np.testing.assert_allclose(summary["y_sd"], np.sqrt(1 + 0.25 * 0.75 * np.diff(means)[:, 0] ** 2), atol=0.1)
    upper = optimize.brentq(lambda y: stats.norm.cdf(y, means[0]) @ [0.25, 0.75] - 0.9, 0, 50)
    assert summary.loc["near", "y_eti80_ub"] == pytest.approx(upper, abs=0.15)
    is_low = mixed.draws["mu"].values < 20
    assert is_low.shape == (4, 1000, 2)
    assert (is_low[..., 0] == is_low[..., 1]).all()  # a draw is one fit's in every row
    np.testing.assert_allclose(is_low[..., 0].mean(axis=1), 0.25, atol=0.07)  # and each chain is a mixture


def test_many_rows_in_blocks_share_their_draws_with_the_summary(fits):
    mixed = ms.ensemble(fits, {"x": np.arange(200), "z": 1}, seed=3)
    np.testing.assert_allclose(mixed.summary()["y_sd"], mixed.draws["y"].std(["chain", "draw"], ddof=1))
    np.testing.assert_allclose(mixed.summary()["y_mean"], 0.25 * (17 + np.arange(200)) + 0.75 * 25, atol=0.4)


def test_a_name_that_means_different_things_is_not_mixed(fits):
    logged = fit("log(y) ~ Normal(mu, 0.05); mu = a + x; a ~ Normal(log(17), 0.001)", draws=100)
    mixed = ms.ensemble({"logged": logged, "high": fits["high"]})
    assert list(mixed.draws) == ["y"]
    assert mixed.draws["y"].shape == (4, 100, 40)
    assert "`mu`" in str(mixed)


def test_a_typical_group_needs_no_label(fits):
    spec = "y ~ Normal(mu, 1); mu = a[g] + x; a[g] ~ Normal(m, 0.01); m ~ Normal(17, 0.001)"
    grouped = fit(spec, DATA | {"g": ["A", "B"] * 20})
    mixed = ms.ensemble(fits | {"low": grouped}, {"x": [1], "z": [0]}, groups="typical")
    assert mixed.summary()["y_mean"][0] == pytest.approx(0.25 * 18 + 0.75 * 23, abs=0.02)


def test_a_fit_that_the_rows_do_not_suit_is_named(fits):
    with pytest.raises(ms.DataError, match="`high`: The new data have no column `z`"):
        ms.ensemble(fits, {"x": [1, 2]})


def test_categories_mix_their_chances_unless_their_order_differs():
    def counted(prior, order):
        data = pd.DataFrame({"y": pd.Categorical(list("aaabbbcccccc"), list(order), ordered=True)})
        return ms.fit(f"y ~ Categorical(p); p ~ Dirichlet(c({prior}))", data, seed=1, checks=False)

    fits = {"ab": counted("45000, 45000, 10000", "abc"), "c": counted("10000, 10000, 80000", "abc")}
    mixed = ms.ensemble(fits)
    assert mixed.summary()["P(y=c)_mean"].tolist() == pytest.approx([0.5] * 12, abs=0.01)  # the best mixture
    assert set(mixed.draws["y"].values.ravel()) == set("abc")
    with pytest.raises(ms.SpecError, match="order its labels"):
        ms.ensemble(fits | {"c": counted("80000, 10000, 10000", "cba")})
