"""Series drawn step by step, against their known moments, and forecasts against closed forms."""

import numpy as np
import pandas as pd
import pytest

import modelspec as ms
from modelspec.predict.predictive import SomeDraws
from modelspec.predict.requests import predict
from modelspec.simulate import draw_prior, simulate_outcomes
from modelspec.tables import as_table
from tests.models import model_of

DRAWS = 4000
AR = "y ~ Normal(rho * y[year - 1], 1); rho ~ Uniform(-1, 1)"
LEVEL = "y ~ Normal(level[year], 1); level[year] ~ Normal(level[year - 1], 2); level[first] ~ Normal(1, 3)"


def simulated(text, data, seed=0, **fixed):
    model, rng = model_of(text, data), np.random.default_rng(seed)
    prior = draw_prior(model, DRAWS, rng, fixed)
    return prior | simulate_outcomes(model, prior, rng, draws=DRAWS)


def predicted(text, data, new, **values):
    pooled = {name: np.broadcast_to(value, (DRAWS, *np.shape(value))).astype(float) for name, value in values.items()}
    table = None if new is None else as_table(new)
    return predict(SomeDraws(model_of(text, data), pooled, (1, DRAWS), 0), table)


def assert_moments(draws, means, variances):
    """Within 5 standard errors, for Normal draws."""
    draws, variances = np.asarray(draws).reshape(DRAWS, -1), np.asarray(variances)
    assert np.all(abs(draws.mean(axis=0) - means) < 5 * np.sqrt(variances / DRAWS))
    assert np.all(abs(draws.var(axis=0) / variances - 1) < 5 * np.sqrt(2 / DRAWS))


def test_an_autoregression_goes_on_from_the_first_row_in_the_order_of_time():
    y = simulated(AR, {"y": [9, 9, 8.0, 9], "year": [4, 2, 1, 3]}, rho=0.5)["y"]
    assert np.isnan(y[:, 2]).all()
    assert_moments(y[:, [1, 3, 0]], [4, 2, 1], [1, 1.25, 1.3125])


def test_a_random_walk_spreads_through_its_gaps():
    draws = simulated(LEVEL, {"y": [0.0, 0, 0], "year": [1, 2, 5]})
    assert_moments(draws["level"], 1, 9 + 4 * np.arange(5))
    assert_moments(draws["y"], 1, [10, 14, 26])


def test_outcomes_feed_each_other_within_a_step_and_across_steps():
    text = "x ~ Normal(b * y[id, t - 1], 1); y ~ Normal(mu, b); mu = x + y[id, t - 1]; b ~ Normal(0, 1)"
    draws = simulated(text, {"x": [0.0] * 6, "y": [1.0, 10, 0, 0, 0, 0], "id": list("ababab")}, b=1)
    assert_moments(draws["y"][:, 2:], [2, 20, 4, 40], [2, 2, 10, 10])


def test_counts_are_drawn_from_their_own_past():
    text = "n ~ Binomial(n[t - 1], p); p ~ Beta(1, 1)"
    kept = 0.8 ** np.arange(1, 4)
    assert_moments(simulated(text, {"n": [500, 400, 300, 200]}, p=0.8)["n"][:, 1:], 500 * kept, 500 * kept * (1 - kept))


def test_a_transformed_series_with_a_fixed_start():
    text = "y ~ Normal(N[t], 1); log(N[t]) ~ Normal(log(N[t - 1]) + 1, 0.5); N[first] = 1"
    assert_moments(simulated(text, {"y": [0.0] * 3})["log_N"][:, 1:], [1, 2], [0.25, 0.5])


def test_a_series_of_vectors_with_a_window():
    text = """
        y ~ Normal(z[t, 1] + s[t], 1)
        vector[2]: z[t] ~ MvNormal(c(z[t - 1, 1] + z[t - 1, 2], z[t - 1, 2]), S)
        z[first] ~ Normal(1, 1)
        s[t] ~ Normal(-sum(s[t - 2 : t - 1]), 1)
        s[1:2] ~ Normal(1, 1)"""
    draws = simulated(text, {"y": [0.0] * 3, "S": np.eye(2)})
    assert_moments(draws["z"][:, :, 0], [1, 2, 3], [1, 3, 8])
    assert_moments(draws["s"], [1, 1, -2], [1, 1, 3])


def test_a_recursion_reads_the_simulated_outcome():
    text = "y[t] ~ Normal(nu[t], 1); nu[t] = theta * (y[t-1] - nu[t-1]); nu[1] = 0; theta ~ Normal(0, 1)"
    assert_moments(simulated(text, {"y": [5.0] * 4}, theta=2)["y"], 0, [1, 5, 5, 5])
    assert_moments(predicted(text, {"y": [1.0, 5]}, {"t": [3, 4]}, theta=2).draws["y"], [6, 0], [1, 5])


def test_fitted_rows_are_predicted_one_step_ahead():
    data = {"y": [8.0, 2, 6], "year": [1, 2, 3]}
    for new in (None, data):
        assert_moments(predicted(AR, data, new, rho=0.5).draws["y"][..., 1:], [4, 1], 1)


def test_a_forecast_compounds_from_an_imputed_last_value():
    data = {"y": [1.0, 2, np.nan], "year": pd.date_range("2024-01-01", periods=3, freq="MS")}
    later = predicted(AR, data, {"year": pd.to_datetime(["2024-06-01", "2024-04-01"])}, rho=0.5, y_impute=[8])
    assert_moments(later.draws["y"], [1, 4], [1.3125, 1])
    assert later.summary()["year"].tolist() == ["2024-06-01", "2024-04-01"]


def test_a_forecast_of_a_level_keeps_the_fitted_times():
    later = predicted(LEVEL, {"y": [0.0, 0], "year": [1, 2]}, {"year": [1, 3, 5]}, level=[7, 10])
    assert_moments(later.draws["y"], [7, 10, 10], [1, 5, 13])


def test_each_unit_is_forecast_from_its_own_last_row():
    text = "y ~ Normal(rho * y[id, t - 1] + x, 1); rho ~ Normal(0, 1)"
    data = {"y": [0.0, 4, 0, 1, 8], "x": [0.0] * 5, "id": list("aabbb")}
    later = predicted(text, data, {"id": list("bab"), "x": [1, 0, 0]}, rho=0.5)
    assert_moments(later.draws["y"], [5, 2, 2.5], [1, 1, 1.25])


def test_the_columns_of_a_joint_line_are_forecast_together():
    text = "c(y, x) ~ MvNormal(c(b * x[t - 1], y[t - 1]), S); b ~ Normal(0, 1)"
    data = {"y": [0.0, 0, 3], "x": [0.0, 0, 5], "S": np.diag([1.0, 4])}
    draws = predicted(text, data, {"t": [4, 5]}, b=2).draws
    assert_moments(draws["y"], [10, 6], [1, 17])
    assert_moments(draws["x"], [3, 10], [4, 5])


@pytest.mark.parametrize(("prior", "is_explosive"), [("Normal(0, 2)", True), ("Uniform(-1, 1)", False)])
@pytest.mark.parametrize("lines", [AR.partition(";")[0], LEVEL.replace("(level[year - 1]", "(rho * level[year - 1]")])
def test_an_explosive_prior_is_named(lines, prior, is_explosive):
    data = {"y": np.sin(np.arange(60)), "year": np.arange(60)}
    found = [own for own in ms.check(f"{lines}\nrho ~ {prior}", data).findings if own.code == "prior-explosive"]
    assert [(own.severity, own.line, "`rho`" in own.message) for own in found] == [("warning", 2, True)] * is_explosive


@pytest.mark.slow
def test_a_missing_state_of_an_observed_chain_is_summed_out():
    text = "s ~ Bernoulli(ifelse(s[t - 1] == 1, stay, 0.2)); stay ~ Beta(1, 1)"
    fit = ms.fit(text, {"s": [1, 1, np.nan, 1, 0, np.nan, 0]}, progress=False)
    stay = np.linspace(0, 1, 10_001)
    rest = stay * (1 - stay) * (0.2 * (1 - stay) + 0.8**2)
    through_one, through_zero = (rest * stay**2).sum(), (rest * (1 - stay) * 0.2).sum()
    expected = through_one / (through_one + through_zero)
    assert fit.summary()["mean"]["s_impute[3]"] == pytest.approx(expected, abs=0.04)


def test_a_question_about_later_rows_is_a_forecast():
    fit = ms.fit(
        AR.replace("Uniform(-1, 1)", "Normal(0.5, 1e-4)"), {"y": [1.0, 2, 8], "year": [1, 2, 3]}, method="quap"
    )
    total = fit.estimate("sum(y)", {"year": [4, 5]})
    assert_moments(np.ravel(total.draws)[:DRAWS], 6, 3.25)
    assert fit.average("y").mean == pytest.approx(0.75, abs=0.01)


@pytest.mark.parametrize(
    ("new", "code", "words"),
    [
        ({"year": [5], "x": [1]}, "future-predictors", "`x` at `year` 4"),
        ({"year": [4]}, "future-predictors", "`x` at `year` 4"),
        ({"year": [2], "x": [1]}, "not-later", "from 1 to 3"),
        ({"x": [1]}, "missing-column", "`year`"),
    ],
)
def test_a_forecast_says_what_it_lacks(new, code, words):
    data = {"y": [1.0, 2, 3], "x": [0.0, 1, 0], "year": [1, 2, 3]}
    with pytest.raises(ms.DataError) as caught:
        predicted(AR.replace(", 1);", " + x, 1);"), data, new, rho=0.5)
    assert caught.value.problems[0].code == code
    assert words in caught.value.problems[0].message
