"""Scores, ensembles, coefficients and prior predictions give on the command line what they do in Python."""

import json

import pandas as pd
import pytest

import modelspec as ms


@pytest.fixture(scope="module")
def fits():
    data = {"y": [1, 2, 9, 8, 4, 3] * 2, "g": ["oak", "oak", "=1+1", "=1+1", "ash", "ash"] * 2}
    specs = {"each": "y ~ Poisson(rate[g]); rate[g] ~ Gamma(4, 1)", "pooled": "y ~ Poisson(rate); rate ~ Gamma(4, 1)"}
    return {name: ms.fit(spec, data, seed=1, checks=False, draws=100) for name, spec in specs.items()}


@pytest.fixture
def saved(fits, folder):
    for name, fit in fits.items():
        fit.save(f"{name}.nc")
    return fits


def test_the_commands_match_the_calls(run, saved, folder):
    found, expected = json.loads(run("score each.nc --score waic --json -o rows.csv").out), saved["each"].waic()
    assert found["elpd"] == pytest.approx(expected.elpd)
    assert pd.read_csv("rows.csv")["penalty"].tolist() == pytest.approx(expected.penalty.values)
    assert "elpd_loo" in run("score each.nc").out

    found = json.loads(run("compare each.nc pooled.nc --score waic --json --plot ranks.svg").out)
    assert found["comparison"]["each"]["elpd"] == pytest.approx(expected.elpd)
    assert "Comparison by WAIC" in (folder / "ranks.svg").read_text(encoding="utf-8")

    mixed = run("ensemble each.nc pooled.nc --set g=oak,ash --score waic --json")
    expected = ms.ensemble(saved, {"g": ["oak", "ash"]}, score="waic").summary()
    pd.testing.assert_frame_equal(pd.DataFrame(json.loads(mixed.out)), expected, check_dtype=False)
    assert "stacking weights" in mixed.err

    found = json.loads(run("predict each.nc --set g=oak --prior --json").out)
    assert found[0]["y_mean"] == pytest.approx(saved["each"].predict({"g": "oak"}, prior=True).summary()["y_mean"][0])

    assert "rate[oak]" in run("coefficients each.nc pooled.nc -o table.csv --plot table.png").out
    rows = pd.read_csv("table.csv").set_index(["parameter", "fit"])
    assert len(rows) == 4
    assert rows.loc[("rate", "pooled"), "mean"] == pytest.approx((4 + 54) / (1 + 12))
    assert (folder / "table.png").read_bytes().startswith(b"\x89PNG")


def test_a_check_writes_what_the_prior_predicts(run):
    run("check counts.model counts.csv --predictions prior.csv")
    assert pd.read_csv("prior.csv")["y_mean"].tolist() == pytest.approx([4] * 24, abs=5 * 2 / 1000**0.5)


@pytest.mark.parametrize(
    ("command", "said"),
    [
        ("compare a.nc b.nc --plot ranks.docx", "End the name in .png"),
        ("coefficients a.nc", "two or more different fits"),
        ("ensemble a.nc b.nc -o a.nc", "can't be written as a .nc"),
        ("score a.nc --score evidence", "'evidence'"),
    ],
)
def test_slips_are_refused_before_any_fit_is_read(run, command, said):
    result = run(command)
    assert (result.status, result.out) == (2, "")
    assert said in result.err
