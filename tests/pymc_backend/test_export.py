"""The idiomatic model in PyMC's own workflow, and the script."""

import ast
import subprocess
import sys

import numpy as np
import pymc as pm
import pytensor
import pytest
from scipy import stats

from modelspec.engine.graphs import graph_work
from modelspec.inference.log_likelihood import pointwise
from modelspec.pymc_backend import lower, to_source
from tests.models import model_of
from tests.pymc_backend.densities import assert_density, logp_at, run_script

NA = np.nan
HIERARCHY = """
    y ~ Normal(mu, sigma)
    mu = a[wood] + b * (x - 2)
    a[wood] ~ Normal(0, 5)
    b ~ Normal(0, 1)
    sigma ~ Exponential(1)
    gap = a["oak"] - a["ash"]
"""
WOODS = {"y": [1, 2, 4], "x": [1, 2, 3], "wood": ["oak", "ash", "oak"]}


def idiomatic(model):
    with graph_work():
        return lower(model, deterministics=True).pymc


def test_the_users_names_and_labels():
    model = idiomatic(model_of(HIERARCHY, WOODS))
    assert {rv.name for rv in model.free_RVs} == {"a", "b", "sigma"}
    assert [[one.name for one in group] for group in (model.observed_RVs, model.deterministics)] == [["y"], ["gap"]]
    assert model.coords[model.named_vars_to_dims["a"][0]] == ("ash", "oak")
    assert not model.potentials


def test_lowering_leaves_an_open_model_alone():
    with pm.Model("outer") as outer:
        assert "b" in idiomatic(model_of(HIERARCHY, WOODS)).named_vars
    assert not outer.named_vars


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore")
def test_pymcs_workflow_runs_on_it():
    text = """
        grade ~ OrderedLogistic(b * x, cuts)
        days ~ Censored(Exponential(rate), right = x > 1)
        log(size) ~ Normal(b, s)
        excess ~ GeneralizedNormal(b, s, 1.5)
        cuts ~ Normal(0, 2); b ~ Normal(0, 1) T[-3, -1]; rate ~ Normal(-1, 2); s ~ Exponential(1)
    """
    model = model_of(text, grade=[1, 2, 3], days=[1, 2, 3], size=[1, NA, 2], excess=[0, 1, 2], x=[0, 1, 2])
    with graph_work(), pytensor.config.change_flags(mode="FAST_COMPILE"), idiomatic(model):
        options = {"progressbar": False, "random_seed": 1}
        idata = pm.sample(6, tune=6, chains=1, step=pm.NUTS(max_treedepth=2, early_max_treedepth=2), **options)
        predicted = pm.sample_posterior_predictive(idata, **options).posterior_predictive
        pm.compute_log_likelihood(idata, progressbar=False)
    pooled = {parameter.name: idata.posterior[parameter.name].values[0] for parameter in model.parameters}
    for name in ("grade", "days", "size", "excess"):
        ours = pointwise(model, pooled, name)[:, [0, 2] if name == "size" else slice(None)]
        np.testing.assert_allclose(idata.log_likelihood[name].values[0], ours)
        assert predicted[name].shape == (1, *ours.shape)


def test_outcomes_without_data_can_be_simulated():
    model = model_of("eggs ~ Poisson(20); hatched ~ Binomial(eggs, 0.3)")
    for pymc_model in (idiomatic(model), run_script(to_source(model))):
        with graph_work():
            assert pm.draw(pymc_model["hatched"], 2000, random_seed=1, mode="FAST_COMPILE").var() == pytest.approx(
                6, 0.1
            )


def test_the_script_reads_as_a_person_would_write_it():
    source = to_source(model_of(HIERARCHY, WOODS))
    assert '    a = pm.Normal("a", mu=0, sigma=5, dims="wood")\n' in source
    assert "    mu = a[wood_index] + b * (x - 2)\n" in source
    assert '    pm.Normal("y", mu=mu, sigma=sigma, observed=y, dims="row")\n' in source
    assert "modelspec" not in source


@pytest.mark.parametrize(
    "name",
    [
        '"); raise SystemExit #',
        "'''\"\"\"\\n",
        "{__import__('os')}",
        "lambda",
        "pm",
        "model",
        "range",
        "chain",
        "1st",
        "ｎｐ",
        "a/b:c",
        "-",
        'unpack("',
    ],
)
def test_names_and_labels_stay_data(name):
    labels = [name + "\nraise SystemExit", "a\x00\u2028z"]
    for text in (f"`{name}` ~ Normal(a[g], 1); a[g] ~ Flat()", f"y ~ Normal(a[g] + 0 * `{name}`, 1); a[g] ~ Flat()"):
        model = model_of(text + " # coding: utf-7", {name: [1, 2], "y": [1, 2], "g": labels})
        assert set(run_script(to_source(model)).coords["g"]) == set(model.axes["g"].labels.tolist())
    model = model_of(f"y ~ Normal(`{name}`, 1); `{name}` ~ Flat()", y=[1, 2])
    assert_density(model, stats.norm.logpdf([1, 2], 0.5).sum(), **{model.parameters[0].name: 0.5})
    assert not any(isinstance(node, ast.Raise) for node in ast.walk(ast.parse(to_source(model))))


def test_a_large_table_is_packed_or_saved_beside_the_script(tmp_path):
    x, y = np.random.default_rng(1).normal(size=(2, 5000))
    model = model_of("y ~ Normal(b * file, 1); b ~ Flat()", file=x, y=y)
    packed, beside = to_source(model), to_source(model, data_file=tmp_path / "data.npz")
    assert len(packed.splitlines()) < 45 and len(beside) < 1000
    for source in (packed, beside):
        assert logp_at(run_script(source), {"b": 2}) == pytest.approx(stats.norm.logpdf(y, 2 * x).sum(), rel=1e-13)


@pytest.mark.slow
def test_the_script_samples_when_run(tmp_path):
    script = tmp_path / "exported.py"
    script.write_text(to_source(model_of("y ~ Normal(level, 1); level ~ Normal(0, 1)", y=[1, 2])), encoding="utf-8")
    done = subprocess.run([sys.executable, script], capture_output=True, text=True, timeout=300, check=True)
    assert float(done.stdout.splitlines()[-1].split()[1]) == pytest.approx(1, abs=0.1)
