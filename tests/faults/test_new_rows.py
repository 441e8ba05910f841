"""A fitted model on other rows: what is held, what follows it, and what is drawn."""

import numpy as np
import pytest

import modelspec as ms
from modelspec.analysis import analyse_query
from modelspec.tables import as_table
from modelspec.workflow import prediction
from modelspec.workflow.posterior import Posterior
from tests.workflow.test_new_data import DRAWS, NAN, draws, means, posterior_of, predict


def asked(posterior, text, data=None, **options):
    """The draws of an expression."""
    query = analyse_query(posterior.model, text)
    extended = Posterior(query.model, posterior.method, posterior.values, posterior.seed)
    return prediction.draws_for(extended, [query.name], data and as_table(data), **options)[1][query.name]


INSTRUMENT = """
c(y, x) ~ multi_normal(c(my, mx), Rho, S); my <- b*x; mx <- g*z
b, g ~ Normal(0, 1); Rho ~ LKJCorr(2); S ~ Exp(1)
"""
ROWS = {"x": [1.0, 2, 4], "y": [0.5, 0, 1], "z": [0.0, 1, 2]}
CONFOUNDED = {"b": 2, "g": 3, "Rho": [[1, 0.6], [0.6, 1]], "S": [1, 2]}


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
