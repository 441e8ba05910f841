"""Saved fits keep their meaning. The files in `saved/` stand for those that users have: never write them again.

`meanings.json` holds what the release that wrote each file gave for it.
"""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import modelspec as ms
from modelspec.frontend.expressions import summaries
from modelspec.results.storage import container

SAVED = Path(__file__).parent / "saved"
EXPECTED = json.loads((SAVED / "meanings.json").read_text("utf-8"))
REFITTABLE = [name for name in EXPECTED if "refitted" in EXPECTED[name]]  # the others' data are refused in a new fit
QUIET = {"seed": 1, "checks": False, "progress": False}


@pytest.fixture
def saved_again(name, tmp_path):
    ms.load(SAVED / f"{name}.nc").save(tmp_path / "again.nc")
    assert container.read(tmp_path / "again.nc").format == container.FORMAT
    return ms.load(tmp_path / "again.nc")


@pytest.mark.parametrize("name", EXPECTED)
def test_a_file_gives_the_answers_that_it_gave(name, saved_again):
    expected = EXPECTED[name]
    for loaded in (ms.load(SAVED / f"{name}.nc"), saved_again):
        assert (loaded.model.text, loaded.method) == (expected["spec"], expected["method"])
        assert loaded.summary()["mean"].to_dict() == pytest.approx(expected["means"])
        predicted = loaded.predict(expected["new"]).summary()
        assert predicted["y_mean"].tolist() == pytest.approx(expected["predicted"]["y_mean"])
        assert loaded.score(expected["new"], outcome="y").elpd == pytest.approx(expected["score"])
        for question, answer in expected.get("questions", {}).items():
            assert np.ravel(loaded.estimate(question, expected["new"]).mean).tolist() == pytest.approx(answer)


def test_an_old_total_is_not_set_against_a_sum_over_new_rows():
    with pytest.raises(ms.SpecError, match=r"is 61\.9, as learnt from the fitted data"):
        ms.load(SAVED / "format1_column_totals.nc").estimate("overall", {"x": [2, 30]})


@pytest.mark.slow
@pytest.mark.parametrize("name", REFITTABLE)
def test_a_refit_of_a_saved_model_finds_the_mode_that_it_found(name, saved_again):
    modes = ms.fit(saved_again.model, None, method="quap", **QUIET).summary()["mean"]
    expected = EXPECTED[name]["refitted"]
    assert modes[list(expected)].to_dict() == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize("name", REFITTABLE)
def test_the_latex_of_a_saved_model_says_what_it_means(name):
    model = ms.load(SAVED / f"{name}.nc").model
    read_back = ms.Model(model.latex(), model.table).ir
    assert [value.tolist() for value in read_back.inputs.learnt.values()] == [
        value.tolist() for value in model.ir.inputs.learnt.values()
    ]


@pytest.mark.slow
def test_folds_of_an_old_file_are_fitted_with_its_meaning():
    loaded = ms.load(SAVED / "format1_argument_names.nc")
    spelt_out = loaded.model.text.replace("(psi, mu)", "(p_zero = psi, mu)").replace("1, tau", "1, rate = tau")
    fresh = ms.fit(
        spelt_out.replace("| mu", "| rate = mu"), loaded.model.table, method="quap", draws=20, chains=2, **QUIET
    )
    assert loaded.kfold(2, outcome="y", seed=3).elpd == pytest.approx(fresh.kfold(2, outcome="y", seed=3).elpd)


@pytest.fixture
def curve(tmp_path):
    spec = "y ~ Normal(spline(x, 5) @ w + scale(cbind(x, y0)) @ b + median(x), 1); w, b ~ Normal(0, 1)"
    data = {"x": [1, 2, 4, 8, 9, 30], "y0": [3, 1, 4, 1, 5, 9], "y": [2, 7, 1, 8, 2, 8]}
    fitted = ms.fit(spec, data, draws=20, **QUIET)
    fitted.save(tmp_path / "fit.nc")
    return fitted, tmp_path / "fit.nc"


def test_loading_learns_nothing_again(curve, monkeypatch):
    fitted, path = curve
    with monkeypatch.context() as patch:
        patch.setattr(summaries, "_statistic", None)
        patch.setattr(np, "quantile", None)
        loaded = ms.load(path)
    new = {"x": [3, 20], "y0": [0, 1]}
    assert loaded.predict(new, seed=1).draws.identical(fitted.predict(new, seed=1).draws)


def test_a_file_that_lacks_a_statistic_is_refused(curve):
    _, path = curve
    contents = container.read(path)
    container.write(path, replace(contents, manifest={**contents.manifest, "learnt": {}}), ms.__version__)
    with pytest.raises(ms.DataError, match="statistic of the data that the file lacks"):
        ms.load(path)
