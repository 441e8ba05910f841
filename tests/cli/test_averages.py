"""`average`, `contrast` and `r2`, and `--groups`."""

import io
import json

import pandas as pd
import pytest

import modelspec as ms


def test_tables_equal_the_calls_and_are_safe_in_a_spreadsheet(run, folder):
    assert run("fit counts.model counts.csv --no-checks -o fit.nc").status == 0
    fit = ms.load("fit.nc")
    piped = run("average fit.nc counts.csv --by g --weights n")
    table = pd.read_csv(io.StringIO(piped.out))
    assert list(table["g"]) == ["'-ash", "'=1+1", "oak"]
    assert list(table["mean"]) == pytest.approx(list(fit.average(by="g").mean))
    assert "weighted by `n`" in piped.err
    (row,) = json.loads(run("contrast fit.nc g --values oak,=1+1 --kind ratio --ci-prob 0.5 --json").out)
    assert row == fit.contrast("g", ("oak", "=1+1"), kind="ratio").summary(0.5).iloc[0].to_dict()
    assert run("contrast fit.nc g -o pairs.csv --plot pairs.svg").status == 0
    assert list(pd.read_csv("pairs.csv")["contrast"]) == ["'=1+1 - -ash", "oak - -ash", "oak - =1+1"]
    assert (folder / "pairs.svg").stat().st_size
    assert json.loads(run("average fit.nc --at g=oak --json").out)[0]["mean"] == fit.average(at={"g": "oak"}).mean
    assert json.loads(run("r2 fit.nc --json").out)[0]["mean"] == fit.r2().mean
    for command in ("predict fit.nc", "ask fit.nc --estimate y", "average fit.nc"):
        answer = run(f"{command} --groups typical")
        assert '`groups="typical"` changes nothing' in answer.out + answer.err
    for command, words in (("--at g", "`--at g` needs"), ("-o fit.nc", ".nc"), ("--groups all", "`groups`")):
        answer = run(f"average fit.nc {command}")
        assert answer.status == 2 and words in answer.err
