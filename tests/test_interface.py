"""The interface where its features meet."""

import pickle

import arviz as az
import numpy as np
import pandas as pd
import pytest

import modelspec as ms

MEAN = "y ~ Normal(m, 1); m ~ Normal(0, 10)"
IMPUTED = "y ~ Normal(b*x, 1); x ~ Normal(0, 1); b ~ Normal(0, 1)"


def fit(spec, data=None, **options):
    return ms.fit(spec, data, **{"seed": 1, "progress": False, "draws": 300, **options})


def mean_of(fitted):
    return fitted.summary().loc["m", "mean"]


@pytest.mark.parametrize("kind", [list, np.array, pd.Series])
def test_later_changes_to_the_data_do_not_reach_a_model(kind):
    y = kind([1.0, 2.0, 3.0])
    model = ms.Model(MEAN, {"y": y})
    y[0] = 100.0
    assert mean_of(fit(model, checks=False)) == pytest.approx(6 / 3.01)


def test_a_model_keeps_its_weights_for_other_data():
    model = ms.Model(MEAN, {"y": [1, 2], "n": [1, 1]}, weights="n")
    assert mean_of(fit(model, {"y": [1, 2], "n": [3, 1]}, checks=False)) == pytest.approx(5 / 4.01)
    assert mean_of(fit(model, {"y": [1, 2]}, checks=False)) == pytest.approx(3 / 2.01)


def test_a_text_file_can_be_named_by_a_string(tmp_path):
    (tmp_path / "mean.txt").write_text(MEAN)
    assert ms.Model(str(tmp_path / "mean.txt")).text == MEAN
    assert ms.Model("y ~ Normal(0, 1)  # see notes.txt").text.startswith("y")


@pytest.mark.parametrize("method", ["exact", "quap", "nuts"])
def test_a_checked_fit_can_be_pickled(method):
    fitted = fit(MEAN, {"y": [1.0, 2.0, 3.0]}, method=method)
    again = pickle.loads(pickle.dumps(fitted))
    assert again.summary().equals(fitted.summary())
    assert again.check().findings == fitted.check().findings
    assert "log_likelihood" in again.check().idata


def test_a_prior_check_can_be_pickled():
    report = ms.check(MEAN, seed=1)
    assert pickle.loads(pickle.dumps(report)).idata.prior.equals(report.idata.prior)


@pytest.mark.filterwarnings("ignore:Estimated shape parameter")
@pytest.mark.parametrize(
    ("spec", "outcome", "rows"),
    [
        (MEAN, "y", [1, 2, 4, 5]),
        ("y | g == 1 ~ Normal(m, 1); m ~ Normal(0, 10)", "y", [1, 4, 5]),
        (IMPUTED, "y", [1, 2, 4, 5]),
    ],
)
def test_arviz_scores_only_what_was_observed(spec, outcome, rows):
    data = {"y": [1, 0.5, None, 0, 1.5], "x": [None, 0.2, 1, -1, 1], "g": [1, 0, 1, 1, 1]}
    fitted = fit(spec, data)
    pointwise = fitted.idata.log_likelihood[outcome]
    assert pointwise[pointwise.dims[-1]].values.tolist() == rows
    assert az.loo(fitted.idata, var_name=outcome).elpd == pytest.approx(fitted.loo(outcome).elpd)


def test_a_probability_written_with_p_says_what_to_type():
    with pytest.raises(ms.SpecError, match="condition alone"):
        fit(MEAN, {"y": [1, 2]}, checks=False).prob("P(m > 0)")


def test_exported_rows_of_a_frequency_table_have_distinct_labels():
    model = ms.Model(MEAN, {"y": [1, 2], "n": [2, 1]}, weights="n")
    assert model.to_pymc().coords["row"] == (1, 2, 3)


def test_suggest_can_drop_rows_as_its_error_advises():
    spec = "y ~ Normal(b*x, 1); b ~ Normal(0, ?); expect -20 < y < 20"
    assert ms.suggest(spec, {"x": [1, None, 2]}, dropna=True) == ms.suggest(spec, {"x": [1, 2]})


def test_a_column_that_cannot_set_a_parameter_is_pointed_out():
    fitted = fit("y ~ Normal(b*x, 1); b ~ Normal(0, 1)", {"x": [1, 2], "y": [1, 2]}, checks=False)
    assert [note.code for note in fitted.predict({"x": [1], "b": [3]}).notes] == ["predict-unused"]
    assert not fitted.predict({"x": [1]}).notes


def test_unrelated_fits_differ_in_their_outcomes_not_their_rows():
    fits = {"a": fit(MEAN, {"y": [1, 2, 3]}), "b": fit(MEAN.replace("y", "z"), {"z": [1, 2]})}
    with pytest.raises(ms.DataError, match="`a` scores `y` and `b` scores `z`"):
        ms.compare(fits)


def test_forgotten_data_are_asked_for_even_where_a_name_is_near():
    with pytest.raises(ms.SpecError, match="pass the data"):
        ms.check("height ~ Normal(b*weight, 1); b ~ Normal(0, 1)")


def test_a_prior_on_a_squared_sd_is_shown_how_to_name_the_variance():
    with pytest.raises(ms.SpecError, match="var = v"):
        ms.Model(r"y \sim Normal(0, \sigma) \\ \sigma^2 \sim InverseGamma(2, 1)")


@pytest.mark.parametrize("method", ["nuts", "quap"])
def test_questions_about_a_new_group(method):
    spec = "y ~ Normal(a[farm], 1); a[farm] ~ Normal(abar, 1); abar ~ Normal(0, 2)"
    fitted = fit(spec, {"farm": ["A", "B", "C"], "y": [2, 4, 6]}, method=method, draws=1000, checks=False)
    found = fitted.estimate("y", {"farm": ["X"]}, new_groups=True)
    assert (found.mean, found.sd) == pytest.approx((6 / 1.75, (2 + 1 / 1.75) ** 0.5), abs=0.08)
    chance = fitted.prob(f"y > {6 / 1.75}", {"farm": ["X"]}, new_groups=True)
    assert (chance.value, chance.prior) == pytest.approx((0.5, 0.081), abs=0.03)


def test_a_summary_column_can_fix_a_simulation():
    fitted = fit("y ~ Normal(m, 0.001); m ~ Normal(0, 10)", {"y": [3, 3]}, checks=False)
    simulated = fitted.model.simulate(fix=fitted.summary()["mean"], seed=1)
    assert simulated["y"].tolist() == pytest.approx([3, 3], abs=0.01)


@pytest.mark.parametrize("twin", ["Nord.", "Ｎｏｒｄ", "No rd"])
def test_labels_that_look_alike_are_pointed_out(twin):
    report = ms.check("y ~ Normal(a[g], 1); a[g] ~ Normal(0, 1)", {"g": ["Nord", twin, "Ost"]}, seed=1)
    assert any("look alike" in finding.message for finding in report.findings)


def test_modes_that_no_chain_crosses_are_still_two_intervals_and_informed():
    fitted = fit("y ~ Normal(m^2, 0.3); m ~ Normal(0.2, 2)", {"y": [4.0, 4.1]})
    draws = fitted.idata.posterior["m"].values
    assert draws.min() < 0 < draws.max()
    assert np.ravel(fitted.estimate("m").hpd(0.9)) == pytest.approx([-2.1, -1.93, 1.93, 2.1], abs=0.04)
    assert "posterior-uninformed" not in [finding.code for finding in fitted.findings]
