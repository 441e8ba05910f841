"""Forecasts and backtests give on the command line what they do in Python."""

import json

import pandas as pd
import pytest

import modelspec as ms


def test_the_commands_match_the_calls(run, folder):
    data = {"week": pd.date_range("2024-01-01", periods=8, freq="7D"), "x": range(8), "y": [1, 2, 1, 3, 4, 3, 5, 6]}
    spec = "y ~ Normal(b * x + 0.5 * y[week - 1], 1); b ~ Normal(0, 1)"
    fit = ms.fit(spec, pd.DataFrame(data), seed=1, checks=False, draws=100)
    fit.save("fit.nc")
    (folder / "next.csv").write_text("week,x\n2024-03-04,9\n2024-02-26,8\n")
    found = json.loads(run("forecast fit.nc next.csv --steps 2 --json -o rows.csv").out)
    assert [row["week"] for row in found] == pd.read_csv("rows.csv")["week"].tolist() == ["2024-02-26", "2024-03-04"]
    assert [row["y_mean"] for row in found] == pytest.approx(fit.forecast(2, {"x": [8, 9]}).summary()["y_mean"])
    found = json.loads(run("backtest fit.nc --horizon 2 --start 2024-02-12 --json").out)
    assert [row["week"] for row in found["rows"]] == ["2024-02-12", "2024-02-19"]
    assert found["elpd"] == pytest.approx(fit.backtest(2, pd.Timestamp("2024-02-12")).elpd)
    run("plot fit.nc forecast --steps 2 --data next.csv -o next.png")
    assert (folder / "next.png").exists()
