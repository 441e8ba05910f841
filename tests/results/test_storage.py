"""Saving and loading."""

import json
import pickle
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import arviz as az
import h5py
import numpy as np
import pandas as pd
import pytest
import xarray as xr

import modelspec as ms
from modelspec.results.storage import container
from tests.gallery import FITTABLE, SPECS, data_for

SAVED = Path(__file__).parent / "saved"
DEPTH = "y ~ Normal(mu, 1); mu = a + b*(depth - mean(depth)); a ~ Normal(0, 10); b ~ Normal(0, 10)"
DEPTHS = {"depth": [2, 4, 6, 8], "y": [-1, 3, 7, 11]}
GROUPS = "y ~ Normal(a[g], 1); a[g] ~ Normal(0, 10)"


def fit(spec, data, **options):
    return ms.fit(spec, data, **{"seed": 1, "checks": False, "progress": False, "draws": 100, **options})


def predicted_elsewhere(requests, folder):
    """For each saved file and new data, what a new process predicts."""
    script = (
        "import pickle, sys, modelspec as ms\n"
        "asked = pickle.load(sys.stdin.buffer)\n"
        "pickle.dump([ms.load(path).predict(data, seed=2).draws for path, data in asked], sys.stdout.buffer)"
    )
    done = subprocess.run([sys.executable, "-c", script], input=pickle.dumps(requests), capture_output=True, cwd=folder)
    assert done.stderr == b""
    return pickle.loads(done.stdout)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "fit.nc"


@pytest.fixture
def saved(path):
    fit(GROUPS, {"g": list("aab"), "y": [1, 2, 3]}).save(path)
    return path


def test_a_learnt_centre_stays_in_a_new_process(path, unshifted_seeds):
    fitted, new = fit(DEPTH, DEPTHS, draws=1000), {"depth": [11, 13]}
    fitted.save(path)
    both, alone = predicted_elsewhere([(path, new), (path, {"depth": [11]})], path.parent)
    assert both.identical(fitted.predict(new, seed=2).draws)
    np.testing.assert_allclose(both["mu"].mean(("chain", "draw")), [16.982, 20.980], atol=0.12)
    np.testing.assert_allclose(alone["mu"][..., 0], both["mu"][..., 0])


@pytest.mark.slow
def test_every_model_predicts_the_same_in_a_new_process(tmp_path, unshifted_seeds):
    fits = {tmp_path / f"{name}.nc": fit(SPECS[name], data_for(name), chains=2) for name in FITTABLE}
    for path, fitted in fits.items():
        fitted.save(path)
    for fitted, draws in zip(fits.values(), predicted_elsewhere([(one, None) for one in fits], tmp_path), strict=True):
        # A map's basis is worked out again by LAPACK, whose last digit varies with its threads.
        xr.testing.assert_allclose(draws, fitted.predict(seed=2).draws, rtol=1e-12, atol=0)


@pytest.mark.filterwarnings("ignore:Estimated shape")
@pytest.mark.parametrize("method", ["nuts", "quap", "exact"])
def test_a_loaded_fit_gives_the_same_answers(path, method):
    data = {"g": ["a", "b", "b", None], "y": [1, 2, 3, 4], "n": [2, 1, 3, 1]}
    fitted = fit(GROUPS, data, method=method, checks=True, weights="n", dropna=True, seed=2**62)
    fitted.save(path)
    ms.load(path).save(path)
    loaded = ms.load(str(path))
    assert (loaded.method, loaded.seed, loaded.model.text) == (method, 2**62, GROUPS)
    assert loaded.summary().equals(fitted.summary()) and repr(loaded) == repr(fitted)
    assert loaded.idata.identical(fitted.idata)
    assert loaded.check().findings == fitted.check().findings
    assert loaded.prob('a["a"] > a["b"]').value == fitted.prob('a["a"] > a["b"]').value
    assert loaded.kfold(2, by="g").elpd == fitted.kfold(2, by="g").elpd
    assert fit(loaded.model, None, method=method, checks=True, seed=2**62).summary().equals(fitted.summary())
    with az.from_netcdf(path) as opened:
        assert az.loo(opened).elpd == pytest.approx(loaded.loo().elpd)


def test_elements_with_priors_of_their_own(path):
    spec = "y ~ Normal(b[1] + b[2]*depth, 1); b[2] ~ Normal(0, 1); b[1] ~ Cauchy(0, 1)"
    fitted = fit(spec, DEPTHS)
    fitted.save(path)
    assert ms.load(path).summary().equals(fitted.summary())


def test_unused_columns_stay_out_of_the_file(path):
    rng = np.random.default_rng(0)
    names, site = [f"patient{at}" for at in range(60)], np.repeat(["north", "south"], 30)
    data = {"y": rng.normal(size=60) + 3 * (site == "north"), "site": site, "name": names, "pay": rng.random(60)}
    fitted = fit("y ~ Normal(m, s); m ~ Normal(0, 5); s ~ Exp(1)", data, checks=True, draws=500)
    fitted.save(path)
    assert b"patient" not in path.read_bytes() and data["pay"][:1].tobytes() not in path.read_bytes()
    assert ms.load(path).model.table.names == ("y",)
    assert any("`site`" in finding.message for finding in ms.load(path).check().findings)


@pytest.mark.parametrize(
    "labels",
    [
        ["橡树", "a/b", "😀", " <b>"],
        pd.Categorical([1, "two", 3.5, "1e3"]),
        [0, -1, 2.5, 10**6],
        [10**20, 10**20 + 1, 1, 2],
        [True, False, True, False],
        ["a\0b", "a\tb", "a?", "a\nb"],
        pd.Categorical(list("cabc"), list("zcba"), ordered=True),
        pd.to_datetime(["2020-01-01", "2021-05-06"] * 2),
    ],
    ids=lambda labels: ascii(labels[0]),
)
def test_odd_labels_survive(path, labels):
    fitted = fit(GROUPS, {"g": labels, "y": [1, 2, 3, 4]}, checks=True)
    fitted.save(path)
    loaded, new = ms.load(path), {"g": labels[::-1]}
    assert loaded.summary().equals(fitted.summary())
    assert loaded.predict(new).draws.identical(fitted.predict(new).draws)


@pytest.mark.parametrize("name", ["身高", "kg/m²", "chain", "draw", "a b: c", ".", "modelspec", "row"])
@pytest.mark.parametrize("role", "yga")
def test_odd_names_survive(path, name, role):
    y, g, a = (name if one == role else one for one in "yga")
    fitted = fit(f"`{y}` ~ Normal(`{a}`[`{g}`], 1); `{a}`[`{g}`] ~ Normal(0, 10)", {g: list("aab"), y: [1, 2, 3]})
    fitted.save(path)
    assert ms.load(path).summary().equals(fitted.summary())


def test_a_files_headers_and_missing_labels_survive(path):
    table = path.with_name("data.csv")
    table.write_text("Kind,μ\nx,1\ny,2\n,3\nz,1\nx,0\n", encoding="utf-8")
    fitted = fit("kind ~ Categorical(softmax(0, b*mu, 1)); b ~ Normal(0, 1)", table, checks=True)
    fitted.save(path)
    assert ms.load(path).predict({"μ": [2]}).draws.identical(fitted.predict({"μ": [2]}).draws)


@pytest.mark.parametrize("interruption", [KeyboardInterrupt(), OSError(28, "No space left on device")])
def test_a_write_that_fails_leaves_the_earlier_file(saved, monkeypatch, interruption):
    def interrupt(*_):
        raise interruption

    before = saved.read_bytes()
    monkeypatch.setattr(Path, "replace", interrupt)
    with pytest.raises((KeyboardInterrupt, ms.DataError)):
        fit(GROUPS, {"g": ["c"], "y": [9]}).save(saved)
    assert saved.read_bytes() == before and list(saved.parent.iterdir()) == [saved]


def test_the_file_is_not_held_open(saved):
    loaded = ms.load(saved)
    with h5py.File(saved, "w"):  # refused while this process has it open
        pass
    assert loaded.idata.posterior["a"].values.shape == (4, 100, 2)


@pytest.mark.filterwarnings("error")
def test_a_damaged_file_is_refused(saved):
    whole = saved.read_bytes()
    cut = [whole[:length] for length in (0, 100, len(whole) // 2, len(whole) - 30)]
    zeroed = [whole[:at] + bytes(64) + whole[at + 64 :] for at in (8, whole.index(b"GCOL") + 16)]
    flipped = [whole[:at] + bytes([whole[at] ^ 1]) + whole[at + 1 :] for at in range(8, len(whole) - 30, 997)]
    for content in (*cut, *zeroed, *flipped, whole[:-5000] + bytes(5000)):
        saved.write_bytes(content)
        with pytest.raises(ms.DataError, match="is damaged"):
            ms.load(saved)


def test_another_program_may_add_to_a_file_but_not_change_its_draws(saved):
    with h5py.File(saved, "r+") as file:
        file.attrs["title"] = "Mine"
    assert ms.load(saved).idata.attrs["title"] == "Mine"
    with h5py.File(saved, "r+") as file:
        file["posterior/a"][3, 99, 0] = 0
    with pytest.raises(ms.DataError, match="`a` in its group `posterior` is not as it was saved"):
        ms.load(saved)


def test_other_files_are_refused(saved):
    foreign = saved.with_name("other.nc")
    ms.load(saved).idata.to_netcdf(foreign)
    saved.with_name("data.csv").write_text("x,y\n1,2\n")
    with h5py.File(saved, "r+") as file:
        file.attrs["modelspec_format"] = container.FORMAT + 1
    said = {
        "other.nc": "not a fit",
        "data.csv": "not a fit",
        "none.nc": "no such file",
        saved.name: "newer",
        ".": "read",
    }
    for name, words in said.items():
        with pytest.raises(ms.DataError, match=words):
            ms.load(saved.parent / name)


@pytest.mark.parametrize(
    ("old", "new", "said"),
    [("a[g]", "b[g]", "parameter `a`"), ("2 * a", "3 * a", "values of `twice`"), ("Normal", "Norml", "Norml")],
)
def test_a_model_that_reads_otherwise_is_refused(path, old, new, said):
    fit(GROUPS + "; twice = 2 * a", {"g": list("aab"), "y": [1, 2, 3]}).save(path)
    contents = container.read(path)
    spec = contents.manifest["spec"].replace(old, new).replace("2 * a", "2 * b" if "b[" in new else "2 * a")
    container.write(path, replace(contents, manifest={**contents.manifest, "spec": spec}), ms.__version__)
    with pytest.raises(ms.DataError, match=said):
        ms.load(path)


@pytest.mark.parametrize("name", ["format1_nuts", "format1_quap", "format1_exact"])
def test_files_of_earlier_releases_open_whole(name):
    """These files stand for those that users have saved: never write them again."""
    loaded, expected = ms.load(SAVED / f"{name}.nc"), json.loads((SAVED / "expected.json").read_text("utf-8"))[name]
    assert loaded.method == name.partition("_")[2]
    assert loaded.summary()["mean"].to_dict() == pytest.approx(expected["means"])
    assert loaded.summary()["sd"].to_dict() == pytest.approx(expected["sds"])
    assert [finding.code for finding in loaded.check().findings] == expected["findings"]
    assert loaded.predict(expected["new"]).summary()["y_mean"].tolist() == pytest.approx(expected["predicted"])
    assert loaded.score(expected["new"], outcome="y").elpd == pytest.approx(expected["score"])
