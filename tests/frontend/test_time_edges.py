"""Where time meets the rest: constant lags, old files, ranges of starts, first values, questions and simulation."""

import numpy as np
import pytest
from scipy.stats import truncnorm

import modelspec as ms
from modelspec import ir
from modelspec.checks.sampler import _advice_on_depth
from modelspec.frontend import analyse
from modelspec.ir.facts.recursions import noise_in_recursions
from modelspec.messages import ModelspecError
from modelspec.results.storage import format1
from modelspec.syntax import parse
from modelspec.tables import as_table
from tests.frontend.test_time import RHO, SHUFFLED, X, Y, density, normal, notes
from tests.models import model_of

AR = "y[t] ~ Normal(mu, 1)\nmu = rho * y[t - 1]" + RHO


@pytest.mark.parametrize(("lag", "more"), [("p", ""), ("q", "\nq = p"), ("2 * 1", ""), ("p - 1 + 1", "")])
def test_a_constant_is_a_number_of_steps_even_where_the_times_could_be_positions(lag, more):
    text = f"y ~ Normal(rho * y[t - {lag}], 1){more}" + RHO
    data = {"y": Y[SHUFFLED], "t": np.arange(3, 11)[SHUFFLED], "p": 2}
    assert density(text, data, rho=0.6) == pytest.approx(normal(Y[2:], 0.6 * Y[:-2]) + normal(0.6))


def test_a_saved_fit_keeps_the_length_of_its_lag(tmp_path):
    fit = ms.fit("y[t] ~ Normal(rho * y[t - p], 1)" + RHO, {"y": Y, "p": 2}, draws=100, checks=False)
    fit.save(tmp_path / "fit.nc")
    assert "2 rows" in notes(ms.load(tmp_path / "fit.nc").posterior.model)["conditioned"]


@pytest.mark.parametrize("k", [[4, 2, 7, 3, 6, 5, 9, 8], [4, 2, 2, 3, 6, 5, 2, 2]])
def test_in_a_file_of_the_first_format_a_shifted_subscript_is_a_position(k):
    table = as_table({"x": X, "y": Y, "k": k})
    model = analyse(format1.reworded(parse("y ~ Normal(m, 1)\nm = rho * x[k - 1]" + RHO), table), table)
    np.testing.assert_allclose(ir.Evaluator(model, {"rho": np.ones(1)}).variable("m")[0], X[np.array(k) - 2])


def test_a_latent_series_reads_the_outcomes_past():
    text = "y[t] ~ Normal(u[t], 1)\nu[t] ~ Normal(u[t - 1] + y[t - 1], 1)\nu[first] ~ Normal(y[first], 2)"
    expected = normal(Y, X) + normal(X[0], Y[0], 2) + normal(X[1:], X[:-1] + Y[:-1])
    assert density(text, {"y": Y}, u=X) == pytest.approx(expected)


@pytest.mark.slow
def test_a_start_keeps_to_its_narrow_range_far_from_zero():
    """The second count says that the start is Normal(262, sqrt(200)), and the first that it is Normal(262, 10)."""
    text = "y ~ Normal(N[t], 10)\nN[t] ~ Normal(N[t - 1], 10)\nN[first] ~ Uniform(200, 260)"
    fit = ms.fit(text, {"y": [262, 262]}, checks=False)
    sd = (1 / 100 + 1 / 200) ** -0.5
    exact, found = truncnorm(-62 / sd, -2 / sd, 262, sd), fit.summary().loc["N[1]"]
    assert found["mean"] == pytest.approx(exact.mean(), abs=5 * exact.std() / np.sqrt(400))
    assert list(fit.summary().index) == ["N[1]", "N[2]"]


def test_a_narrow_start_is_simulated_in_its_range_for_each_unit():
    text = "y ~ Normal(u[g, t], 1)\nu[g, t] ~ Normal(u[g, t - 1], 1)\nu[g, first] ~ Uniform(low, 101)"
    data = {"g": list("aabb"), "t": [1, 2, 1, 2], "low": [0, 0, 100, 100]}
    u = ms.Model(text, data).simulate(draws=2000).attrs["parameters"]["u"]
    assert 0 < u[:, 0, 0].min() < 5 and 100 < u[:, 1, 0].min() < u[:, 1, 0].max() < 101
    assert (u[..., 1] - u[..., 0]).std() == pytest.approx(1, abs=0.06)


def test_a_missing_first_count_does_not_stop_later_gaps_from_being_imputed():
    model = model_of("y[t] ~ Poisson(exp(rho) + y[t - 1])" + RHO, y=[np.nan, 2, 3, np.nan, 1])
    assert model.outcomes[0].imputed == "y_impute"
    assert "rows 1 and 2" in notes(model)["conditioned"]


GAPS = np.where(np.isin(np.arange(8), [0, 4]), np.nan, Y)
LEVEL = "y ~ Normal(u[t], 1)\n"


@pytest.mark.parametrize(
    ("text", "data", "code"),
    [
        ("y ~ Normal(y[t - 1] + y[t - d], 1)", {"y": Y, "t": np.arange(3, 11), "d": [2] * 8}, "bad-lag"),
        (LEVEL + "u[t + 1] ~ Normal(u[t], 1)\nu[1] ~ Normal(0, 1)", {"y": Y, "t": np.arange(1, 9)}, "bad-lag"),
        (LEVEL + "u[t] ~ Beta(1 + u[t - 1], 1)\nu[first] ~ Uniform(2, 3)", {"y": Y}, "bad-start"),
        (AR + "\ny[first] = 0", {"y": Y}, "bad-start"),
        ("y[t] ~ Normal(rho * y[t - 1], 1)\nrho ~ Normal(y[first], 1)", {"y": GAPS}, "missing-values"),
    ],
)
def test_what_would_mean_something_else_is_refused(text, data, code):
    with pytest.raises(ModelspecError) as caught:
        model_of(text, data)
    assert caught.value.problems[0].code == code


@pytest.mark.parametrize(
    ("times", "warns"),
    [
        ([202011, 202012, 202101], True),
        ([20203, 20204, 20211], True),
        ([20200130, 20200131, 20200201], True),
        ([202010, 202011, 202012], False),
        ([1900, 1901, 1990], False),
    ],
)
def test_dates_written_as_digits_are_warned_of(times, warns):
    assert ("sparse-clock" in notes(model_of(AR, y=Y[:3], t=times))) == warns


def test_questions_pass_over_the_conditioned_rows_and_take_no_time_for_a_position():
    text = AR + "\nrecent = rho * sum(x[t - 1 : t])"
    fit = ms.fit(text, {"y": Y, "x": X, "t": np.arange(2, 10)}, draws=100, checks=False)
    assert fit.estimate("mean(mu[t]) / rho").mean == pytest.approx(Y[:-1].mean())
    assert fit.estimate("var(mu) / rho^2").mean == pytest.approx(Y[:-1].var(ddof=1))
    np.testing.assert_allclose(np.ravel(fit.estimate("recent / rho").mean)[1:], X[1:] + X[:-1])
    with pytest.raises(ModelspecError, match="another row's time"):
        fit.estimate("rho * x[t - 1]")
    with pytest.raises(ModelspecError, match="no value in the first rows"):
        fit.estimate("sum(mu)")


@pytest.mark.parametrize(
    ("text", "scale"),
    [
        ("y[t] ~ Normal(0.5 * y[t - 1], 1)\ny[first] ~ Normal(0, 1)", np.asarray),
        ("y[t] ~ Normal(0.5 * y[t - 1], 1)\ny[first] ~ Uniform(-1.732, 1.732)", np.asarray),
        ("log(y[t]) ~ Normal(0.5 * log(y[t - 1]), 1)\nlog(y[first]) ~ Normal(0, 1)", np.log),
    ],
)
def test_a_lagged_outcome_is_simulated_from_the_times_alone(text, scale):
    values = scale(ms.Model(text, {"t": [1, 2]}).simulate(draws=4000)["y"])
    np.testing.assert_allclose(np.cov(values.T), [[1, 0.5], [0.5, 1.25]], atol=0.15)


def test_a_fixed_start_of_an_absent_outcome_says_what_to_pass():
    with pytest.raises(ModelspecError, match="its first values"):
        ms.Model(AR + "\ny[first] = 0", {"t": [1, 2]}).simulate()


def test_noise_that_a_recursion_accumulates_is_found():
    text = "y ~ Normal(u[t], 1)\nu[t] = rho * u[t - 1] + z[t]\nu[first] = 0\nz[t] ~ Normal(0, 1)" + RHO
    assert noise_in_recursions(model_of(text, y=Y)) == {"z": "u"}
    assert "`u[t] ~ Normal(" in _advice_on_depth(model_of(text, y=Y))
    assert noise_in_recursions(model_of(text.replace("z[t]", "z"), y=Y)) == {}


@pytest.mark.parametrize("lag", ["i,t-1", "it-1"])
def test_a_panel_in_latex_may_run_its_subscripts_together(lag):
    text = r"y_{it} \sim N(\mu_{it}, 1) \\ \mu_{it} = \rho y_{LAG} + x_{it} \\ \rho \sim N(0, 1)".replace("LAG", lag)
    data = {"y": Y, "x": X, "i": list("abababab")}
    assert density(text, data, rho=0.6) == pytest.approx(normal(Y[2:], 0.6 * Y[:-2] + X[2:]) + normal(0.6))


def test_a_running_total_needs_the_rows_in_order():
    text, times = "y ~ Normal(rho * y[t - 1] + cumsum(x), 1)" + RHO, np.arange(8)
    expected = normal(Y[1:], 0.6 * Y[:-1] + np.cumsum(X)[1:]) + normal(0.6)
    assert density(text, {"y": Y, "x": X, "t": times}, rho=0.6) == pytest.approx(expected)
    with pytest.raises(ModelspecError, match="runs down the rows"):
        model_of(text, y=Y, x=X, t=times[SHUFFLED])


@pytest.mark.parametrize("step", [1, -1])
def test_counting_rows_that_run_against_their_dates_is_warned_of(step):
    model = model_of(AR, y=Y, date=np.arange("2020-01-01", "2020-01-09", dtype="datetime64[D]")[::step])
    assert any(note.severity == "warning" for note in model.notes) == (step == -1)


def test_a_forecast_does_not_ignore_a_changed_single_value():
    fit = ms.fit("y[t] ~ Normal(k * rho * y[t - 1], 1)" + RHO, {"y": Y, "k": 1}, draws=100, checks=False)
    assert len(fit.predict({"t": [9], "k": 1}).summary()) == 1
    with pytest.raises(ModelspecError, match="can't change it"):
        fit.predict({"t": [9], "k": 2})
