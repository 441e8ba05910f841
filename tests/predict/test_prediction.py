"""Predictions of real fits, against closed forms."""

import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

import modelspec as ms


def fit(text, **data):
    return ms.fit(text, data, seed=1, checks=False)


def pooled(prediction, name):
    values = prediction.draws[name].values
    return values.reshape(-1, *values.shape[2:])


def assert_means(prediction, name, expected, within=0.06):
    assert pooled(prediction, name).mean(axis=0) == pytest.approx(expected, abs=within)


def test_labels_are_not_recoded():
    wood = ["oak", "oak", "ash", "ash", "elm", "elm"]
    woods = fit("y ~ Normal(mu, 1); mu = a[wood]; a[wood] ~ Normal(0, 10)", wood=wood, y=[29, 31, 9, 11, 19, 21])
    assert_means(woods.predict({"wood": ["oak"]}), "mu", [29.851])
    reverse = pd.DataFrame({"wood": pd.Categorical(["elm", "ash"], ["oak", "elm", "ash"])}, index=[7, 3])
    assert_means(woods.predict(reverse), "mu", [19.9, 9.95])
    table = woods.predict(reverse).summary()
    assert table.index.tolist() == [7, 3] and table["wood"].tolist() == ["elm", "ash"]


def test_whole_numbers_are_labels_and_not_positions():
    herds = fit("y ~ Normal(a[herd], 1); a[herd] ~ Normal(0, 10)", herd=[0, 0, 2, 2, 5, 5], y=[29, 31, 9, 11, 19, 21])
    for herd in ([2], [2.0], ["2"], pd.Categorical([2], [9, 2])):
        assert herds.predict({"herd": herd}).summary()["y_mean"].tolist() == pytest.approx([9.95], abs=0.06)
    for herd in (1, -1):
        with pytest.raises(ms.DataError, match=f"`herd` is {herd} in row 1.*0, 2 and 5"):
            herds.predict({"herd": [herd]})


def test_centring_is_not_recomputed():
    text = "y ~ Normal(mu, 1); mu = a + b*(depth - mean(depth)); a ~ Normal(0, 10); b ~ Normal(0, 10)"
    depths = fit(text, depth=[2, 4, 6, 8], y=[-1, 3, 7, 11])
    assert_means(depths.predict({"depth": [11, 13]}), "mu", [16.982, 20.980], 0.15)
    assert_means(depths.predict({"depth": [11]}), "mu", [16.982], 0.15)


def test_unseen_groups():
    farms = fit(
        "y ~ Normal(mu, 1); mu = a[farm]; a[farm] ~ Normal(abar, 1); abar ~ Normal(0, 2)", farm=list("ABC"), y=[2, 4, 6]
    )
    first, second = (farms.predict({"farm": list("XXZA")}, new_groups=True, seed=4) for _ in range(2))
    mu = pooled(first, "mu")
    assert_means(first, "mu", [3.429, 3.429, 3.429, 2.714], 0.1)
    assert mu[:, :3].std(axis=0) == pytest.approx(1.254, abs=0.07)
    assert np.array_equal(mu[:, 0], mu[:, 1])
    assert np.corrcoef(mu[:, 0], mu[:, 2])[0, 1] == pytest.approx(0.364, abs=0.07)
    assert first.draws.identical(second.draws)
    with pytest.raises(ms.DataError, match=r"(?s)`farm` is X in row 1.*new_groups"):
        farms.predict({"farm": ["X"]})


def test_inline_expressions():
    loads = fit("y ~ Normal(b*load, 0.5 + 0.5*load^2); b ~ Normal(0, 10)", load=[0, 1, 2], y=[0, 2, 2])
    b, row = loads.idata["posterior"]["b"].values, loads.predict({"load": 3}).summary().iloc[0]
    assert row["y_mean"] == pytest.approx(3 * b.mean())
    assert row["y_sd"] == pytest.approx(np.hypot(5, 3 * b.std()), rel=0.04)


def test_one_missing_predictor():
    gappy = fit("y ~ Normal(2*x, 1); x ~ Normal(0, 1)", x=[0, 1, np.nan], y=[0, 2, 5])
    assert gappy.predict().summary()["y_mean"].tolist() == pytest.approx([0, 2, 4], abs=0.08)
    assert gappy.predict({"x": [3]}).summary()["y_mean"].tolist() == [6]
    assert pooled(gappy.predict({"x": [3, None]}), "y").std(axis=0) == pytest.approx([1, 5**0.5], rel=0.05)


def test_single_values_as_data():
    globe = fit("W ~ Binomial(n, p); p ~ Beta(1, 1)", W=6, n=9)
    assert globe.predict().summary()["W_mean"].tolist() == pytest.approx([9 * 7 / 11], rel=0.02)
    assert globe.predict({"n": 110}).summary()["W_mean"].tolist() == pytest.approx([70], rel=0.02)
    assert globe.predict({"n": [11, 110]}).summary()["W_mean"].tolist() == pytest.approx([7, 70], rel=0.02)


def test_a_prediction_needs_no_heavy_library():
    script = (
        "import sys, modelspec as ms\n"
        "fit = ms.fit('y ~ Poisson(r * t); r ~ Gamma(1, 1)', {'y': [1, 2], 't': [1, 1]}, checks=False)\n"
        "fit.predict({'t': [3]}).summary()\n"
        "assert not {'pymc', 'pytensor', 'numba', 'xarray'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script], check=True, timeout=120)
