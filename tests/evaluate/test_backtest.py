"""Backtests and scores of later rows, against exact Normal predictive densities."""

import numpy as np
import pytest
from scipy import stats

import modelspec as ms

Y = np.array([0.3, 1.1, 0.8, 1.9, 1.2, 2.4, 1.7, 0.9, 1.6, 2.2, 1.0, 2.9])
DATA = {"year": np.arange(2001, 2013), "y": Y}
LAGGED = "y ~ Normal(a + 0.5 * y[year - 1], 1); a ~ Normal(0, 1)"
LEVEL = "y ~ Normal(level[year], 0.2); level[year] ~ Normal(level[year - 1], 1); level[first] ~ Normal(0, 1)"


def fitted(spec, data=DATA):
    return ms.fit(spec, data, seed=1, checks=False)


def lagged_density(seen, origin, horizon):
    """Of the value `horizon` steps after position `origin`, with `a` learnt from the positions up to `seen`."""
    mean, variance = (Y[1 : seen + 1] - 0.5 * Y[:seen]).sum() / (seen + 1), 1 / (seen + 1)
    powers = 0.5 ** np.arange(horizon)
    centre = mean * powers.sum() + 0.5**horizon * Y[origin]
    return stats.norm.logpdf(Y[origin + horizon], centre, np.sqrt(variance * powers.sum() ** 2 + (powers**2).sum()))


def level_density(target, horizon):
    times = np.arange(len(Y))
    covariance, past = 1 + np.minimum.outer(times, times) + 0.04 * np.eye(len(Y)), slice(target - horizon + 1)
    gain = np.linalg.solve(covariance[past, past], covariance[past, target])
    variance = covariance[target, target] - gain @ covariance[past, target]
    return stats.norm.logpdf(Y[target], gain @ Y[past], np.sqrt(variance))


@pytest.fixture(scope="module")
def lagged():
    return fitted(LAGGED)


@pytest.mark.parametrize("horizon", [1, 3])
def test_a_lag_is_scored_as_by_a_refit_at_every_time(lagged, horizon):
    found = lagged.backtest(horizon, 2007)
    expected = [lagged_density(target - horizon, target - horizon, horizon) for target in range(6, 12)]
    assert found.times.values.tolist() == list(range(2007, 2013))
    assert found.elpd_i.values == pytest.approx(expected, abs=0.13)
    assert found.refits < 6


@pytest.mark.parametrize("horizon", [1, 2])
def test_a_latent_series_is_scored_as_by_filtering(horizon):
    found = fitted(LEVEL).backtest(horizon, 2011)
    assert found.elpd_i.values == pytest.approx([level_density(target, horizon) for target in (10, 11)], abs=0.25)


def test_a_joint_line_is_scored_through_simulated_steps():
    spec = "c(x, y) ~ MvNormal(c(b * y[year - 1], b * x[year - 1]), diag(c(1, 1))); b ~ Normal(0.5, 0.001)"
    found = fitted(spec, DATA | {"x": -Y}).backtest(2, 2012)
    assert found.elpd == pytest.approx(2 * stats.norm.logpdf(Y[-1], Y[-3] / 4, np.sqrt(1.25)), abs=0.25)


def test_nothing_is_learnt_from_the_future():
    spec = "y ~ Normal(mean(x) + b * y[year - 1], 1); b ~ Normal(0, 0.001)"
    found = fitted(spec, DATA | {"x": [1] * 11 + [1000]}).backtest(start=2011)
    assert found.elpd_i.values == pytest.approx(stats.norm.logpdf(Y[-2:], 1), abs=0.01)


def test_later_rows_are_scored_one_step_ahead():
    fit = fitted(LAGGED, {name: values[:9] for name, values in DATA.items()})
    found = fit.score({name: values[:8:-1] for name, values in DATA.items()})
    assert found.elpd_i.values == pytest.approx([lagged_density(8, origin, 1) for origin in (10, 9, 8)], abs=0.06)


def test_models_with_other_lags_or_none_are_compared_on_the_same_rows(lagged):
    fits = {
        "one": lagged,
        "nine": fitted(LAGGED.replace("- 1", "- 9")),
        "none": fitted("y ~ Normal(a, 1); a ~ Normal(0, 1)"),
    }
    table = ms.compare(fits)
    assert table.attrs["score"] == "backtest"
    plain = [stats.norm.logpdf(Y[n], Y[:n].sum() / (n + 1), np.sqrt(1 + 1 / (n + 1))) for n in (11,)]
    assert table.loc["none", "elpd"] == pytest.approx(sum(plain), abs=0.06)
    assert table.loc["one", "elpd"] == pytest.approx(lagged_density(10, 10, 1), abs=0.06)


@pytest.mark.parametrize("options", [{"start": 1990}, {"start": 2002}, {"horizon": 11}, {"horizon": 0}])
def test_times_that_cannot_be_forecast_are_refused(lagged, options):
    with pytest.raises(ms.SpecError, match=next(iter(options))):
        lagged.backtest(**options)


def test_a_backtests_options_are_refused_with_another_score(lagged):
    with pytest.raises(ms.SpecError, match="for a backtest"):
        ms.compare({"a": lagged, "b": lagged}, score="loo", horizon=2)
