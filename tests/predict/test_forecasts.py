"""Forecasts, against closed forms and statsmodels' Kalman filter."""

import numpy as np
import pandas as pd
import pytest

import modelspec as ms
from modelspec.predict import last_steps

KNOWN = "y ~ Normal(b * x + 0.5 * y[id, day - 1], 0.001); b ~ Normal(2, 0.0001)"


def fitted(spec, data, **options):
    return ms.fit(spec, data, seed=1, checks=False, **options)


@pytest.fixture(scope="module")
def panel():
    """Its rows are out of order, and `oak` ends a day before `ash`."""
    days = pd.to_datetime(["2024-02-28", "2024-02-26", "2024-02-27", "2024-02-27", "2024-02-26"])
    data = {"id": ["ash", "ash", "ash", "oak", "oak"], "day": days, "x": [1, 0, 0, 1, 0], "y": [4, 8, 4, 8, 12]}
    return fitted(KNOWN, pd.DataFrame(data))


def test_each_unit_goes_on_from_its_own_last_row(panel):
    found = panel.forecast(2, {"x": [1, 0]}).summary()
    assert found["id"].tolist() == ["ash", "ash", "oak", "oak"]
    assert found["day"].astype(str).tolist() == ["2024-02-29", "2024-03-01", "2024-02-28", "2024-02-29"]
    assert found["y_mean"].tolist() == pytest.approx([4, 2, 6, 3], abs=0.01)


def test_future_predictors_are_matched_by_time_and_unit(panel):
    by_time = {"day": pd.to_datetime(["2024-02-29", "2024-02-28"]), "x": [3, 0]}
    assert panel.forecast(1, by_time).summary()["y_mean"].tolist() == pytest.approx([8, 4], abs=0.01)
    by_unit = {"id": ["oak", "ash"], "x": [3, 0]}
    assert panel.forecast(1, by_unit).summary()["y_mean"].tolist() == pytest.approx([2, 10], abs=0.01)


@pytest.mark.parametrize(
    ("data", "code"),
    [
        (None, "future-predictors"),
        ({"id": ["oak"], "x": [1]}, "future-predictors"),
        ({"x": [1, 2, 3]}, "shape-mismatch"),
        ({"z": [1, 2]}, "missing-column"),
    ],
)
def test_unusable_predictors_are_refused(panel, data, code):
    with pytest.raises(ms.DataError) as error:
        panel.forecast(2, data)
    assert error.value.problems[0].code == code


def test_a_model_with_no_clock_is_refused():
    fit = fitted("y ~ Normal(m, 1); m ~ Normal(0, 1)", {"y": [1, 2]})
    for call in (fit.forecast, fit.backtest):
        with pytest.raises(ms.SpecError, match="no lag or latent series"):
            call(1)


def test_absent_times_are_no_rows_of_the_results():
    data = {"year": [1, 2, 5, 6], "y": [0.1, 0.4, -0.2, 0.3]}
    fit = fitted("y ~ Normal(rho * y[year - 1], 1); rho ~ Normal(0, 0.5)", data, draws=100)
    assert fit.predict().summary()["year"].tolist() == fit.model.simulate(seed=1)["year"].tolist() == data["year"]
    assert fit.predict().draws["y"].shape[-1] == fit.model.simulate(draws=2, seed=1)["y"].shape[-1] == 4


@pytest.mark.parametrize(
    "lines",
    [
        "y ~ Normal(m[id, t - 2] + b * y[id, first], 1); m = 0.3 * sum(y[id, t - 3 : t - 1])",
        "y ~ Normal(0, sqrt(v)); v[id, t] = exp(b) + 0.1 * y[id, t - 1]^2 + 0.8 * v[id, t - 1]; v[id, first] = 1",
        "y ~ Normal(m, 1); m[id, t] = y[id, t - 1] + 0.03 * b * m[id, t - 1]; m[id, first] = 0",
        "y ~ Normal(stock / 9, 1); stock[id, t] = stock[id, t - 1] + b * x; stock[id, first] = 0",
    ],
)
def test_a_long_history_is_cut_with_no_change_to_the_forecast(lines, monkeypatch):
    rng = np.random.default_rng(1)
    data = {"id": np.arange(60) % 2, "x": rng.normal(size=60), "y": rng.normal(size=60)}
    data["y"][[20, 57]] = np.nan
    fit = fitted(f"{lines}; b ~ Normal(0, 1)", data, draws=50, chains=1)
    future = {"x": [1, 2, 3]} if "x" in fit.posterior.model.data else None
    whole = fit.forecast(3, future).summary()
    monkeypatch.setattr(last_steps, "FEWEST_ROWS", 0)
    monkeypatch.setattr(last_steps, "STEPS_TO_FORGET", 20)
    cut = fit.forecast(3, future)
    assert len(cut.predictive.whole.clock.steps) < 30
    exact = ["y_mean"] if "stock" in lines else ["y_mean", "y_sd"]  # its noise is drawn for all rows at once
    assert cut.summary()[exact].to_numpy() == pytest.approx(whole[exact].to_numpy())


def test_a_trend_with_a_season_is_forecast_as_by_a_kalman_filter():
    from statsmodels.tsa.statespace.structural import UnobservedComponents

    spec = """
        y ~ Normal(level[t] + season[t], 0.5)
        level[t] ~ Normal(level[t - 1] + slope[t - 1], 0.3)
        slope[t] ~ Normal(slope[t - 1], 0.1)
        season[t] ~ Normal(-sum(season[t - 3 : t - 1]), 0.2)
        level[first] ~ Normal(0, 300)
        slope[first] ~ Normal(0, 300)
        season[first : first + 2] ~ Normal(0, 300)
    """
    y = 0.3 * np.arange(40) + np.tile([2, -1, 0.5, -1.5], 10) + np.random.default_rng(1).normal(0, 0.6, 40)
    kalman = UnobservedComponents(y, "lltrend", seasonal=4).smooth([0.25, 0.09, 0.01, 0.04]).get_forecast(12)
    found = fitted(spec, {"y": y}).forecast(12).summary()
    assert np.abs((found["y_mean"] - kalman.predicted_mean) / kalman.se_mean).max() < 0.08  # 5 errors of 4,000 draws
    assert found["y_sd"].to_numpy() == pytest.approx(kalman.se_mean, rel=0.06)


def test_the_plots_show_the_forecast_and_the_correlations(panel):
    from matplotlib.figure import Figure

    axes = Figure().subplots(2)
    panel.plot("forecast", steps=2, data={"x": [1, 0]}, ax=axes)
    assert [own.lines[-1].get_ydata().round(1).tolist() for own in axes] == [[4, 2], [6, 3]]
    assert axes[0].lines[-1].get_xdata()[0] == np.datetime64("2024-02-29")
    y = np.sin(np.arange(200) / 2)
    plain = fitted("y ~ Normal(m, 1); m ~ Normal(0, 1)", {"y": y})
    lags, correlations = plain.plot("autocorrelation", steps=8).axes[0].lines[-1].get_data()
    assert correlations == pytest.approx(np.cos(lags / 2), abs=0.02)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["autoregression", "trend and season"])
def test_intervals_cover_as_often_as_they_say(name):
    from benchmarks.forecast_coverage import MODELS, covered

    shares = covered(*MODELS[name], series=300, seed=1).mean(axis=0)
    assert shares == pytest.approx([0.89, 0.89], abs=0.09)  # 5 standard errors
