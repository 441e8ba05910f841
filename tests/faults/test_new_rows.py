"""A fitted model on other rows: what is held, what follows it, and what is drawn."""

import numpy as np
import pytest

import modelspec as ms
from modelspec import predict as prediction
from modelspec.evaluate.scoring.observations import observations_of
from modelspec.frontend import analyse_query
from modelspec.inference.log_likelihood import pointwise
from modelspec.inference.posterior import Posterior
from modelspec.tables import as_table
from tests.predict.test_other_rows import DRAWS, NAN, draws, means, posterior_of, predict


def asked(posterior, text, data=None, **options):
    """The draws of an expression."""
    query = analyse_query(posterior.model, text)
    extended = Posterior(query.model, posterior.method, posterior.values, posterior.seed)
    return prediction.draws_on_rows(extended, [query.name], data and as_table(data), **options).get([query.name])[
        query.name
    ]


INSTRUMENT = """
c(y, x) ~ multi_normal(c(my, mx), Rho, S); my <- b*x; mx <- g*z
b, g ~ Normal(0, 1); Rho ~ LKJCorr(2); S ~ Exp(1)
"""
ROWS = {"x": [1.0, 2, 4], "y": [0.5, 0, 1], "z": [0.0, 1, 2]}
CONFOUNDED = {"b": 2, "g": 3, "Rho": [[1, 0.6], [0.6, 1]], "S": [1, 2]}


def test_one_column_of_a_joint_line_is_not_scored_as_the_whole():
    model = ms.Model(INSTRUMENT, ROWS).ir
    assert observations_of(model).columns == observations_of(model, ["x", "y"]).columns == ["y", "x"]
    with pytest.raises(ms.SpecError, match="`y` can't be scored apart from `x`"):
        observations_of(model, "y")


def test_a_held_column_of_a_joint_line_is_an_intervention():
    posterior = posterior_of(INSTRUMENT, ROWS, **CONFOUNDED)
    assert means(posterior, {"x": [0, 1], "z": 0}) == [0, 2]
    assert means(posterior, {"x": [0, 1]}) == [0, 2]
    assert draws(posterior, "y", {"x": [1]}).std() == pytest.approx(1, abs=0.06)
    assert asked(posterior, "y", {"x": [5], "z": [0]}).mean() == pytest.approx(10, abs=0.08)


def test_the_fitted_rows_of_a_joint_line_are_predicted_alike_whether_or_not_they_are_passed():
    posterior = posterior_of(INSTRUMENT, ROWS, **CONFOUNDED)
    assert means(posterior) == means(posterior, ROWS) == [2, 4, 8]
    assert list(predict(posterior).summary()) == list(predict(posterior, ROWS).summary())
    assert asked(posterior, "y").mean(axis=0) == pytest.approx([2, 4, 8], abs=0.08)


def test_a_column_of_a_joint_line_that_is_not_given_is_simulated_before_those_that_read_it():
    posterior = posterior_of(INSTRUMENT, ROWS, **CONFOUNDED)
    found = predict(posterior, {"z": [1]}).draws
    x, y = found["x"].values.ravel(), found["y"].values.ravel()
    assert (x.mean(), y.mean()) == pytest.approx((3, 6), abs=0.4)
    assert np.cov(y - 2 * x, x) == pytest.approx(np.array([[1, 1.2], [1.2, 4]]), rel=0.16)
    assert found["my"].values.ravel() == pytest.approx(2 * x)


def test_a_held_column_of_a_joint_line_is_simulated_in_its_gaps():
    y = draws(posterior_of(INSTRUMENT, ROWS, **CONFOUNDED), "y", {"x": [1, NAN], "z": 1})
    assert y.mean(axis=0) == pytest.approx([2, 6], abs=0.4)
    assert y.var(axis=0) == pytest.approx([1, 16 + 1 + 4 * 1.2], rel=0.12)


def test_a_joint_line_with_a_chain_of_causes_and_two_effects():
    text = "c(y, w, m, x) ~ MvNormal(a + c(2*m, -m, 3*x, z), R, s); a ~ Normal(0, 1); R ~ LKJCorr(2); s ~ Exp(1)"
    rho, sds = 0.5 + 0.5 * np.eye(4), np.array([1, 2, 1, 3])
    posterior = posterior_of(text, ROWS | {"w": [1.0, 2, 0], "m": [3.0, 1, 2]}, a=0, R=rho, s=sds)
    for given, drawn in (({"z": [0]}, [0, 1, 2, 3]), ({"x": [1]}, [0, 1, 2]), ({"m": [1], "z": [0]}, [0, 1, 3])):
        y, w, m, x = (predict(posterior, given).draws[name].values.ravel() for name in "ywmx")
        errors = np.array([y - 2 * m, w + m, m - 3 * x, x])[drawn] / sds[drawn, None]
        assert errors.mean(axis=1) == pytest.approx(0, abs=0.08)
        assert np.cov(errors) == pytest.approx(rho[np.ix_(drawn, drawn)], abs=0.12)


def test_simulated_columns_of_a_joint_line_read_each_other():
    rng = np.random.default_rng(1)
    old = {name: rng.normal(size=DRAWS) for name in "xyz"}
    new = ms.Model(INSTRUMENT).simulate(old, fix={"b": 1, "g": 1, "S": 1, "Rho": np.eye(2)}, seed=1)
    assert np.cov(new["y"] - new["x"], new["x"] - new["z"]) == pytest.approx(np.eye(2), abs=0.12)


def test_columns_that_read_each_other_in_a_circle_are_not_simulated():
    with pytest.raises(ms.SpecError, match="in a circle"):
        ms.Model(INSTRUMENT.replace("g*z", "g*y")).simulate(ROWS, seed=1)


@pytest.mark.filterwarnings("error::UserWarning")
def test_a_condition_reads_the_simulated_outcome():
    text = "d ~ Bernoulli(p); y | d == 1 ~ Normal(m, 1); p ~ Beta(1, 1); m ~ Normal(0, 1)"
    old = {"d": [0, 1] * 50, "y": [NAN, 1.0] * 50}
    new = ms.Model(text, old).simulate(fix={"p": 0.5, "m": 100}, seed=1)
    assert (new["y"][new["d"] == 1] > 90).all() and new["y"][new["d"] == 0].isna().all()


PROCESS = "y ~ multi_normal(mu, K); mu <- a + b*x; K <- cov_GPL2(D, 1, 1, 0.1); a, b ~ Normal(0, 1)"
DISTANCES = ROWS | {"D": 1 - np.eye(3)}


def test_a_mean_does_not_need_the_covariance_of_its_rows():
    posterior = posterior_of(PROCESS, DISTANCES, a=1, b=2)
    assert asked(posterior, "mu", {"x": [0, 1]})[0] == pytest.approx([1, 3])
    with pytest.raises(ms.DataError, match="ties the rows"):
        asked(posterior, "y", {"x": [0, 1]})


def test_only_the_part_of_a_model_that_ties_its_rows_is_refused_other_rows():
    posterior = posterior_of("y ~ Normal(total, 1); total = cumsum(step); step = b*x; b ~ Normal(0, 1)", ROWS, b=2)
    assert asked(posterior, "step", {"x": [5]})[0] == pytest.approx([10])
    with pytest.raises(ms.DataError, match="ties the rows"):
        asked(posterior, "total", {"x": [5]})


def test_a_vector_for_the_groups_keeps_its_imputed_values():
    text = "y ~ Normal(b*u[g], 1); u ~ Normal(m, 1); b, m ~ Normal(0, 1)"
    data = {"y": [0.0] * 5, "g": [1, 1, 2, 3, 3], "u": [1, NAN, 3]}
    posterior = posterior_of(text, data, b=2, u_impute=7)
    assert means(posterior, {"g": [2, 3]}) == [14, 6]
    assert means(posterior, data)[:5] == means(posterior)[:5] == [2, 2, 14, 6, 6]


GROUPS = {"g": [1, 1, 2, 3], "u": [1, 1, 2, 4], "x": [0, 1, 2, 3], "y": [0.5] * 4}
HYPER = "; m, b ~ Normal(0, 1); t ~ Exp(1)"
CENTRE = {"m": 1, "b": 2, "t": 3}
CORRELATED = "y ~ Normal(mu, 1); {}; m, b ~ Normal(0, 1); t ~ Exp(1); R ~ LKJCorr(2)"
SPELLINGS = [
    "y ~ Normal(mu, 1); mu = a[g]; a[g] ~ Normal(m + b*u, t)" + HYPER,
    "y ~ Normal(mu, 1); mu = a[g]; a[g] ~ StudentT(4, centre, t); centre[g] = m + b*u" + HYPER,
    "y ~ Normal(mu, 1); mu = m + b*u + t*z[g]; z[g] ~ Normal(0, 1)" + HYPER,
    "y ~ Normal(mu, 1); mu = a[g]; a[g] = m + b*u + t*z[g]; z[g] ~ Normal(0, 1)" + HYPER,
    "y ~ Normal(mu, 1); mu = a[g]; a[g] = m + b*u + t*z; z[g] ~ Normal(0, 1)" + HYPER,
    "y ~ Normal(mu, 1); mu = log(a[g]); a[g] ~ LogNormal(m + b*u, t)" + HYPER,
    "y ~ Normal(mu, 1); mu = log(a[g]); log(a[g]) ~ Normal(m + b*u, t)" + HYPER,
    CORRELATED.format("mu = a[g]; c(w, a)[g] ~ MvNormal(c(0, m + b*u), R, t)"),
    CORRELATED.format("mu = v[g, 2]; vector[2]: v[g] ~ MvNormal(c(0, m + b*u), R, t)"),
    "y ~ Normal(mu, 1); mu = m + b*u + v[g, 2]; matrix[g, 2]: v <- compose_noncentered(rep_vector(t, 2), L, z)\n"
    "matrix[2, g]: z ~ Normal(0, 1); cholesky_factor_corr[2]: L ~ lkj_corr_cholesky(2)" + HYPER,
]


@pytest.mark.parametrize("text", SPELLINGS)
def test_a_group_keeps_its_deviation_and_moves_with_its_centre(text):
    posterior = posterior_of(text, GROUPS, **CENTRE)
    fitted = draws(posterior, "mu")
    mu = draws(posterior, "mu", {"g": [1, 1, 3], "u": [1, 100, 0]})
    np.testing.assert_allclose(mu, fitted[:, [0, 0, 3]] + 2 * np.array([0, 99, -4]), atol=1e-9)
    new = draws(posterior, "mu", {"g": [9, 9], "u": [0, 5]}, new_groups=True)
    np.testing.assert_allclose(new[:, 1] - new[:, 0], 10)


@pytest.mark.parametrize("text", SPELLINGS)
def test_typical_and_new_groups_need_no_column_of_labels(text):
    posterior = posterior_of(text, GROUPS, **CENTRE)
    assert means(posterior, {"u": [0, 10]}, groups="typical") == pytest.approx([1, 21])
    assert (
        means(posterior, groups="typical") == means(posterior, GROUPS, groups="typical") == pytest.approx([3, 3, 5, 9])
    )
    for mu in (asked(posterior, "mu", {"u": [1]}, groups="new"), asked(posterior, "mu", groups="new")):
        quartile = 0.7407 if "StudentT" in text else 0.6745
        assert np.quantile(mu[:, 0], [0.25, 0.75]) == pytest.approx([3 - 3 * quartile, 3 + 3 * quartile], abs=0.4)
    with pytest.raises(ms.DataError, match="no column `u`"):
        predict(posterior, {"x": [1]}, groups="typical")


def test_a_moved_group_is_asked_about_and_scored_as_it_is_predicted():
    posterior = posterior_of(SPELLINGS[0], GROUPS, a=[5, 6, 7], **CENTRE)
    new = {"g": [1, 1, 2], "u": [NAN, 2, 0], "y": [5, 7, 2]}
    assert means(posterior, new) == asked(posterior, "a[g]", new)[0].tolist() == [5, 7, 2]
    scored = prediction.draws_on_rows(posterior, ["y"], as_table(new), scored=True)
    assert pointwise(scored.model, scored.parameters(), "y") == pytest.approx(-0.5 * np.log(2 * np.pi))


def test_a_group_moves_to_another_label_and_with_the_group_above_it():
    text = "y ~ Normal(a[plot], 1); a[plot] ~ Normal(b[site], 1); b[site] ~ Normal(k*rain, 1); k ~ Normal(0, 1)"
    data = {"plot": [1, 2, 3], "site": ["n", "n", "s"], "rain": [1, 1, 2], "y": [0] * 3}
    posterior = posterior_of(text, data, a=[11, 12, 23], b=[10, 20], k=3)
    assert means(posterior, {"plot": [1, 1], "site": ["n", "s"]}) == [11, 21]
    assert means(posterior, {"plot": [1, 3], "rain": [2, 2]}) == [14, 23]
    assert means(posterior, {"rain": [5]}, groups="typical") == [15]


def test_a_deviation_is_stretched_with_its_scale():
    posterior = posterior_of(
        "y ~ Normal(a[g], 1); a[g] ~ Normal(m, t*u); m ~ Normal(0, 1); t ~ Exp(1)", GROUPS, a=3, m=1
    )
    assert means(posterior, {"g": [1], "u": [5]}) == pytest.approx([11])
    assert means(posterior, {"x": [0]}, groups="typical") == [1]


def test_a_group_that_has_no_deviation_to_keep_is_not_moved():
    posterior = posterior_of("y ~ Normal(p[g], 1); p[g] ~ Beta(k*u, k); k ~ Exp(1)", GROUPS, p=0.25, k=2)
    assert means(posterior, {"g": [2], "u": [2]}) == [0.25]
    assert means(posterior, {"u": [3]}, groups="typical") == [0.75]
    with pytest.raises(ms.DataError, match="`u` is 9 in row 1, but `g` 2 has `u` 2"):
        predict(posterior, {"g": [2], "u": [9]})


def test_an_effect_with_a_fixed_prior_is_a_predictor():
    text = "y ~ Normal(a[x] * exp(k * u) + z[g], 1); a[x] ~ Normal(0, 1); z[g] ~ Normal(0, t); t, k ~ Exp(1)"
    posterior = posterior_of(text, GROUPS, a=[1, 2, 3, 4])
    assert means(posterior, {"x": [3, 0], "u": 0}, groups="typical") == [4, 1]


def test_an_outcome_that_is_picked_by_position_is_the_simulated_one():
    text = "y ~ Normal(2 * v[g], 0.001); v = u + 1; u ~ Normal(m, 1); m ~ Normal(0, 1)"
    new = ms.Model(text, {"y": [0.5] * 5, "g": [1, 1, 2, 3, 3], "u": [1.0, 2, 3]}).simulate(fix={"m": 100}, seed=1)
    assert new["y"] == pytest.approx(2 * (new["u"][[0, 0, 1, 2, 2]] + 1), abs=0.01)
    lagged = ms.Model("y ~ Normal(b * y[before], 1); b ~ Normal(0, 1)", {"y": [0.5, 1, 2], "before": [3, 1, 2]})
    with pytest.raises(ms.SpecError, match="in a circle"):
        lagged.simulate(seed=1)


@pytest.mark.slow
def test_a_fitted_instrument_predicts_its_slope_and_recovers_what_it_simulates():
    z, hidden, first, second = np.random.default_rng(1).normal(size=(4, 2000))
    data = {"z": z, "x": z + hidden + first, "y": hidden + second}
    fit = ms.fit(INSTRUMENT, data, seed=1, checks=False, draws=250)
    rise = np.diff(fit.predict({"x": [0, 1], "z": 0}).summary()["y_mean"])
    assert rise == pytest.approx(fit.summary().loc["b", "mean"], abs=0.001) and abs(rise) < 0.16
    new = fit.model.simulate(fix={"b": 1, "g": 1, "S": 1, "Rho": np.eye(2)}, seed=1)
    refit = ms.fit(INSTRUMENT, new, seed=1, checks=False, draws=250)
    assert refit.summary(var_names="S")["mean"].tolist() == pytest.approx([1, 1], abs=0.09)
