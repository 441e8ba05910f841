"""`Model.simulate` gives data that `fit` takes back."""

import numpy as np
import pandas as pd
import pytest

import modelspec as ms

LINE = "y ~ Normal(a[g] + b * x, s); a[g] ~ Normal(0, 5); b ~ Normal(0, 5); s ~ Exp(1)"
ROWS = {"x": np.linspace(-1, 1, 400), "g": ["oak", "ash"] * 200}
TRUTH = {"a": {"oak": 3.0, "ash": -1.0}, "b": 2.0, "s": 0.5}
SLOPES = "y ~ Normal(a[g] + b[g] * x, 0.001); c(a, b)[g] ~ MvNormal(0, R, t); R ~ LKJCorr(2); t ~ Exp(1)"


def test_with_no_data_at_all():
    data = ms.Model("eggs ~ Poisson(20); hatched ~ Binomial(eggs, 0.3)").simulate(draws=10_000, seed=1)
    assert data["hatched"].mean() == pytest.approx(6, abs=0.1)
    assert data["hatched"].var() == pytest.approx(6, abs=0.3)
    assert data["hatched"].dtype == np.int64 and (data["hatched"] <= data["eggs"]).all()


def test_a_fit_recovers_the_fixed_values():
    data = ms.Model(LINE).simulate({**ROWS, "note": np.arange(400)}, fix=TRUTH, seed=1)
    assert set(data) == {"x", "g", "y", "note"} and data.attrs["parameters"] == TRUTH
    means = ms.fit(LINE, data, seed=1, checks=False).summary()["mean"]
    assert means[["a[oak]", "a[ash]", "b", "s"]].tolist() == pytest.approx([3, -1, 2, 0.5], abs=0.15)


def test_many_data_sets_each_with_its_parameters():
    model = ms.Model(LINE, ROWS)
    sets = model.simulate(fix={"s": 1e-9}, draws=3, seed=1)
    assert len(list(sets)) == 3 and sets["y"].shape == (3, 400) and sets.attrs["parameters"]["a"].shape == (3, 2)
    assert sets[2]["y"].tolist() == sets["y"][2].tolist()
    assert model.simulate(fix=sets[2].attrs["parameters"])["y"].tolist() == pytest.approx(sets["y"][2], abs=1e-6)
    assert sets["y"].tolist() == model.simulate(fix={"s": 1e-9}, draws=3, seed=1)["y"].tolist()


@pytest.mark.parametrize(
    "given", [{"a": [-1, 3]}, {"a[oak]": 3, "a[ash]": -1}, {"a": pd.Series({"oak": 3, "ash": -1})}]
)
def test_ways_to_fix_a_labelled_parameter(given):
    assert ms.Model(LINE, ROWS).simulate(fix=given).attrs["parameters"]["a"] == TRUTH["a"]


@pytest.mark.parametrize(
    ("text", "fix"),
    [
        (SLOPES, {"a": {"ash": 1, "oak": 2}, "b": {"ash": 3, "oak": 4}, "R": [[1, 0.5], [0.5, 1]], "t": [1, 2]}),
        ("y ~ Normal(x, s); log(s) ~ Normal(0, 1)", {"s": 2}),
        ("y ~ Normal(v[1] + v[2] * x, 1); v[1] ~ Normal(0, 1); v[2] ~ Exp(1)", {"v": [-1, 2]}),
        ("y ~ OrderedLogistic(x, c(j, k)); j, k ~ Normal(0, 1)", {"j": -1, "k": 2}),
        ("y ~ Normal(a * x, 1); a ~ Flat()", {"a": 2}),
    ],
)
def test_parameters_that_are_held_in_another_form_can_be_fixed(text, fix):
    used = ms.Model(text, ROWS).simulate(fix=fix, seed=1).attrs["parameters"]
    for name, value in fix.items():
        assert used[name] == value if isinstance(value, dict) else np.allclose(used[name], value)


@pytest.mark.parametrize(
    ("text", "fix", "words"),
    [
        (LINE, {"bb": 1}, "`bb`, which is not a parameter"),
        (LINE, {"y": 1}, "is an outcome"),
        (LINE, {"s": -1}, "`s` must be .*-1"),
        (LINE, {"b": "big"}, "not a number"),
        (LINE, {"b": np.nan}, "finite"),
        (LINE, {"a": [1, 2, 3]}, "needs 2 values"),
        (LINE, {"a": {"oak": 1}}, r"no value for `a\[ash\]`"),
        (LINE, {"a": {"oak": 1, "ash": 1, "elm": 1}}, r"`a\[elm\]`, which doesn't exist"),
        (SLOPES, {"a": 1}, "together with `b`"),
        (SLOPES, {"R": [[1, 2], [2, 1]]}, "correlation matrix"),
        ("y ~ OrderedLogistic(x, c(j, k)); j, k ~ Normal(0, 1)", {"j": 1, "k": 0}, "increasing"),
        ("y ~ Poisson(a - x^2); a ~ Normal(0, 1)", {"a": -1}, "impossible"),
        ("y ~ Normal(a * x, 1); a ~ Flat()", {}, "improper"),
    ],
)
def test_mistakes_in_fix(text, fix, words):
    with pytest.raises(ms.SpecError, match=words):
        ms.Model(text, ROWS).simulate(fix=fix)


def test_too_many_numbers_are_refused():
    with pytest.raises(ms.SpecError, match="limit"):
        ms.Model(LINE, {"x": np.zeros(100_000), "g": np.ones(100_000)}).simulate(draws=100_000)


@pytest.mark.parametrize("labels", [[1, 2, 3], [0, 1, 2], ["low", "mid", "high"]])
def test_ordinal_values_come_back_in_the_users_coding(labels):
    grade = labels * 2000
    grade = pd.Categorical(grade, labels, ordered=True) if labels[0] == "low" else grade
    model = ms.Model("grade ~ OrderedLogistic(0, cuts); cuts ~ Normal(0, 1.5)", {"grade": grade})
    data = model.simulate(fix={"cuts": [-1, 1]}, seed=1)
    assert [(data["grade"] == label).mean() for label in labels] == pytest.approx([0.2689, 0.4621, 0.2689], abs=0.025)
    assert ms.Model(model, data).ir.shape(model.ir.dims_of("cuts")) == (2,)


@pytest.mark.parametrize(
    ("distribution", "statistic", "expected"),
    [
        ("dgampois(6, 2)", lambda y: (y == 0).mean(), 0.0625),
        ("dgampois(6, 2)", np.var, 24),
        ("dzipois(0.2, 2)", lambda y: (y == 0).mean(), 0.3083),
        ("dgamma2(6, 2)", np.mean, 6),
        ("dexp(4)", np.mean, 0.25),
        ("Mixture(0.25, Normal(10, 1), Normal(-10, 1))", lambda y: (y > 0).mean(), 0.25),
        ("Mixture(c(0.2, 0.3, 0.5), Poisson(1), Poisson(100), Poisson(1000))", np.mean, 530.2),
    ],
)
def test_arguments_keep_their_meaning(distribution, statistic, expected):
    drawn = ms.Model(f"alist(y ~ {distribution})").simulate(draws=200_000, seed=1)["y"]
    assert statistic(drawn) == pytest.approx(expected, rel=0.03)


def test_each_row_follows_its_own_line():
    text = "y | k == 1 ~ Normal(a, 0.001); y | k == 2 ~ Normal(-a, 0.001); a ~ Normal(0, 1)"
    data = ms.Model(text, {"k": [1, 2, 3], "y": [0, 0, 7]}).simulate(fix={"a": 5})
    assert data["y"].tolist() == pytest.approx([5, -5, 7], abs=0.01)


def test_transformed_and_joint_outcomes():
    logged = ms.Model("log10(y) ~ Normal(a * x, 1e-6); a ~ Normal(0, 1)", {"x": [1, 2]}).simulate(fix={"a": 1})
    assert logged["y"].tolist() == pytest.approx([10, 100], rel=1e-4)
    text = "c(u, v) ~ MvNormal(c(0, 5 + 0 * x), R, s); R ~ LKJCorr(2); s ~ Exp(1)"
    data = ms.Model(text, {"x": np.zeros(5000)}).simulate(fix={"R": [[1, 0.8], [0.8, 1]], "s": [1, 2]}, seed=1)
    assert np.cov(data["u"], data["v"]) == pytest.approx(np.array([[1, 1.6], [1.6, 4]]), rel=0.08)


@pytest.mark.parametrize("condition", ["done == 0", "days >= 2"])
def test_censored_data_are_fitted_without_bias(condition):
    text = f"days ~ Censored(Exponential(rate), right = {condition}); rate ~ Gamma(1, 1)"
    data = ms.Model(text, {"days": np.ones(4000), "done": [0, 1] * 2000}).simulate(fix={"rate": 0.5}, seed=1)
    assert ms.fit(text, data, seed=1, checks=False).summary().loc["rate", "mean"] == pytest.approx(0.5, abs=0.04)


def test_the_number_of_trials_stays_as_it_was():
    data = ms.Model("W ~ dbinom(W + L, p); p ~ dunif(0, 1)", {"W": 6, "L": 3}).simulate(draws=50, seed=1)
    assert data["W"].nunique() > 5 and (data["W"] + data["L"] == 9).all()


def test_a_table_gives_the_number_of_rows():
    data = ms.Model("y ~ Normal(m, 1); m ~ Normal(0, 100)").simulate({"id": range(500)}, seed=1)
    assert len(data) == 500 and data["y"].std() == pytest.approx(1, abs=0.15)


def test_a_derived_outcome_comes_back_as_its_column():
    answers = ms.Model('won = (said == "yes"); won ~ Bernoulli(p); p ~ Beta(1, 1)', {"said": ["yes", "no", "no"]})
    assert answers.simulate(fix={"p": 1 - 1e-12}).to_dict("list") == {"said": ["yes"] * 3}
    sizes = ms.Model("z = log(w) - 1; z ~ Normal(m, 1e-9); m ~ Normal(0, 1)", {"w": [1, 2]})
    assert sizes.simulate(fix={"m": 1})["w"].tolist() == pytest.approx([np.e**2] * 2)


def test_data_of_several_lengths_come_back_as_a_mapping():
    text = "y ~ Normal(b * height[site], 1); b ~ Normal(0, 1)"
    data = ms.Model(text, {"site": [1, 2, 2], "height": [10, 20]}).simulate(seed=1)
    assert isinstance(data, dict) and len(data["y"]) == 3 and data["height"].tolist() == [10, 20]
    assert ms.Model(text, data).ir.outcomes[0].observed
