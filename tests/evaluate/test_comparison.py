"""`ms.compare`, and the ways in which two scores can fail to be comparable."""

import arviz as az
import numpy as np
import pandas as pd
import pytest
from scipy import stats

import modelspec as ms

RNG = np.random.default_rng(0)
X = RNG.normal(size=60)
LINE = {"x": X, "y": X + RNG.normal(size=60)}
MEAN = "y ~ Normal(m, 1); m ~ Normal(0, 10)"
SLOPE = "y ~ Normal(b*x, 1); b ~ Normal(0, 5)"
COUNTS = "y ~ Poisson(rate); rate ~ Gamma(1, 1)"
WAITS = "y ~ Exponential(rate); rate ~ Gamma(1, 1)"
CENSORED = "y ~ Censored(Exponential(rate), right = done == 0); rate ~ Gamma(1, 1)"


def fit(spec, data, **options):
    return ms.fit(spec, data, **{"seed": 1, "checks": False, "progress": False, **options})


def test_it_agrees_with_arviz_and_says_what_it_scores():
    fits = {"mean": fit(MEAN, LINE), "slope": fit(SLOPE, LINE)}
    ours = ms.compare(fits)
    theirs = az.compare({name: one.fill_idata("log_likelihood") for name, one in fits.items()}, round_to="none")
    assert isinstance(ours, pd.DataFrame) and list(ours.index) == ["slope", "mean"]
    columns = ["rank", "elpd", "se", "p", "elpd_diff", "dse", "weight"]
    np.testing.assert_allclose(ours[columns], theirs[columns], atol=1e-3)
    assert "Scored: `y`" in repr(ours) and "`slope` predicts best" in repr(ours)
    assert ms.compare(fits, k=5)["elpd"].to_dict() == {name: one.kfold(5).elpd for name, one in fits.items()}


def test_names_stay_text_in_a_notebook():
    page = ms.compare({"<b>": fit(MEAN, LINE), "slope": fit(SLOPE, LINE)})._repr_html_()
    assert "<b>" not in page and "&lt;b&gt;" in page


def test_the_same_number_of_different_rows():
    data = {"y": [1, 2, 3, 4, 5], "u": [None, 1, 2, 3, 4], "v": [0, 1, 2, 3, None]}
    with pytest.raises(ms.DataError, match="`u` is missing in row 1"):
        fit(SLOPE.replace("x", "u"), data)
    for y in (data["y"], [1] * 5):
        fits = {name: fit(SLOPE.replace("x", name), {**data, "y": y}, dropna=True) for name in "uv"}
        with pytest.raises(ms.DataError, match=r"differ in rows 1 and 5 .* share rows 2-4"):
            ms.compare(fits)


@pytest.mark.parametrize(
    ("spec", "data", "said"),
    [
        (MEAN, {"y": LINE["y"][::-1]}, "in row 1 they have"),
        (MEAN, {"y": np.where(np.arange(60) == 8, 0, LINE["y"])}, "in row 9 they have"),
        (MEAN, {"y": LINE["y"][:50]}, "rows 51-60"),
        (MEAN, {"y": np.where(np.arange(60) == 8, np.nan, LINE["y"])}, "row 9"),
        ("y | x > 0 ~ Normal(m, 1); m ~ Normal(0, 10)", LINE, "not fitted to the same rows"),
        ("x ~ Normal(m, 1); m ~ Normal(0, 10)", LINE, "scores `y` and `other` scores `x`"),
        ("z = y / 2; z ~ Normal(m, 1); m ~ Normal(0, 10)", LINE, r"log\(y\) ~"),
    ],
)
def test_other_observations_are_refused(spec, data, said):
    with pytest.raises(ms.DataError, match=said):
        ms.compare({"mean": fit(MEAN, LINE), "other": fit(spec, data)})


def test_labels_are_compared_and_not_their_codes():
    spec, y = "y ~ Categorical(p); p ~ Dirichlet(c(1, 1, 1))", list("abcabcaab")
    plain, reverse = (fit(spec, {"y": pd.Categorical(y, list(order))}, draws=300) for order in ("abc", "cba"))
    assert abs(ms.compare({"plain": plain, "reverse": reverse})["elpd_diff"]).max() < 0.5
    swapped = fit(spec, {"y": pd.Categorical(list("cbacbaccb"), list("cba"))}, draws=300)
    with pytest.raises(ms.DataError, match="they have a and c"):
        ms.compare({"plain": plain, "swapped": swapped})


def test_a_transformed_outcome_is_compared_on_its_own_scale():
    data, prior = {"y": np.exp(X + 3)}, "; m ~ Normal(0, 10)"
    fits = {"logged": fit("log(y) ~ Normal(m, 1)" + prior, data), "named": fit("y ~ LogNormal(m, 1)" + prior, data)}
    assert abs(ms.compare(fits)["elpd_diff"]).max() < 0.2


@pytest.mark.parametrize(
    ("first", "second", "said"),
    [
        (COUNTS, MEAN, "a probability and `second` gives a density"),
        (WAITS, CENSORED, "in row 2, `first` gives a density and `second` gives the chance of at least"),
        (MEAN, "y ~ HurdleGamma(p, 1, 1); p ~ Beta(1, 1)", "in row 4, .* a density and `second` gives a probability"),
    ],
)
def test_densities_are_not_compared_with_probabilities(first, second, said):
    data = {"y": [2, 5, 3, 0], "done": [1, 0, 1, 1]}
    with pytest.raises(ms.SpecError, match=said):
        ms.compare({"first": fit(first, data), "second": fit(second, data, draws=100)})


def test_the_outcome_that_all_have_is_scored():
    data = {**LINE, "z": X[::-1]}
    frame = ms.compare({"one": fit(SLOPE, data), "two": fit(SLOPE + "; z ~ Normal(m, 1); m ~ Normal(0, 1)", data)})
    assert frame.attrs["outcome"] == ("y",)
    assert abs(frame["elpd_diff"]).max() < 0.3


def test_few_unreliable_rows_are_refitted_and_many_are_told():
    data = {"x": [*X[:20], 40], "y": [*LINE["y"][:20], 30]}
    slope = fit(SLOPE, data, draws=10_000)  # for a Pareto k that is above 0.7 under any seed
    frame = ms.compare({"slope": slope, "wide": fit(MEAN.replace(", 1)", ", 8)"), data)})
    assert frame["reliable"].all() and "row 21: scored by refitting" in " ".join(repr(frame).split())
    each = fit("y ~ Normal(z[g], 0.2); z[g] ~ Normal(0, 2)", {**LINE, "g": np.arange(60)})
    frame = ms.compare({"each": each, "slope": fit(SLOPE, LINE)})
    assert frame["reliable"].to_dict() == {"each": False, "slope": True}
    assert "kfold" in repr(frame) and "predicts best" not in repr(frame)


def test_a_wild_outlier_leaves_the_weights_sound():
    data = {"x": [*X, 0], "y": [*LINE["y"], 60]}
    weights = ms.compare({"slope": fit(SLOPE, data), "shifted": fit(SLOPE.replace("b*x", "b*x - 2"), data)})["weight"]
    assert weights.sum() == pytest.approx(1) and weights["slope"] > 0.9


@pytest.mark.parametrize("fits", [[], {}, {"a": 1, "b": 2}])
def test_it_needs_named_fits(fits):
    with pytest.raises(ms.SpecError, match="two or more fits"):
        ms.compare(fits)


def test_censored_rows_are_scored():
    fitted = fit(CENSORED, {"y": [2, 5, 3], "done": [1, 0, 1]})
    assert fitted.summary().loc["rate", "mean"] == pytest.approx(3 / 11, abs=0.01)
    rate = fitted.idata.posterior["rate"].values[..., None]
    pointwise = fitted.fill_idata("log_likelihood").log_likelihood["y"]
    np.testing.assert_allclose(pointwise, np.log(rate) * [1, 0, 1] - rate * [2, 5, 3])
    expected = [stats.lomax.logpdf(2, 2, scale=9), stats.lomax.logsf(5, 3, scale=6), stats.lomax.logpdf(3, 2, scale=8)]
    np.testing.assert_allclose(fitted.loo(refit=True).elpd_i, expected, atol=0.12)


def test_one_missing_predictor_then_prediction():
    data = {"x": [0, 1, None], "y": [0, 2, 5]}
    fitted = fit("y ~ Normal(2*x, 1); x ~ Normal(0, 1)", data, checks=True)
    np.testing.assert_allclose(fitted.summary().loc["x_impute[3]", ["mean", "sd"]], [2, 0.447], atol=0.04)
    np.testing.assert_allclose(fitted.idata.posterior_predictive["y"].mean(("chain", "draw")), [0, 2, 4], atol=0.1)
    assert fitted.predict({"x": [3]}).summary()["y_mean"].item() == pytest.approx(6)
    assert (fitted.loo().n_data_points, fitted.loo("x").n_data_points) == (3, 2)
    assert fitted.kfold().elpd_i[2] == pytest.approx(stats.norm.logpdf(5, 0, np.sqrt(5)), abs=0.25)
    with pytest.raises(ms.DataError, match="`x` is missing in row 3"):
        fit(SLOPE, data)
    with pytest.raises(ms.DataError, match="`g` is missing in row 2"):
        fit("y ~ Normal(a[g], 1); a[g] ~ Normal(0, 1)", {"g": pd.Categorical(["a", None, "b"]), "y": [0, 2, 5]})
