"""Draws and modes, against closed forms."""

import _thread
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pymc as pm
import pytensor.tensor as pt
import pytest
from arviz_stats.base import array_stats
from scipy.special import softmax

from modelspec.api.pymc_models import sample
from modelspec.engine.chains import STATS
from modelspec.engine.density import Density
from modelspec.engine.machine.loading import FIRST_USE
from modelspec.inference.modes.polishing import polished
from modelspec.inference.modes.search import find_peaks, scattered
from modelspec.inference.nuts.reference import sample_with_pymc
from modelspec.inference.settings import Settings
from modelspec.messages import SpecError

SHORT = Settings(draws=100, seed=3)


def assert_moments(draws, mean, sd, least_ess=1000):
    ess = array_stats.ess(draws, 0, 1, method="bulk")
    assert np.min(ess) > least_ess
    assert np.all(np.abs(draws.mean(axis=(0, 1)) - mean) < 4.5 * sd / np.sqrt(np.minimum(ess, 4000)))
    np.testing.assert_allclose(draws.std(axis=(0, 1)), sd, rtol=0.12)


def highest_mode(density):
    rng = np.random.default_rng(0)
    with np.errstate(all="ignore"):
        return polished(density, max(find_peaks(density, scattered(density, 4, rng), rng), key=lambda peak: peak.value))


def regression(design, y, noise=1.0):
    """With flat priors and known noise: the model, and its posterior's mean and a factor of its covariance."""
    with pm.Model() as model:
        pm.Normal("y", design @ pm.Flat("b", shape=design.shape[1]), noise, observed=y)
    q, r = np.linalg.qr(design)
    return model, np.linalg.solve(r, q.T @ y), noise * np.linalg.inv(r)


def awkward_regression(offset=1e6, unit=1.0):
    rng = np.random.default_rng(0)
    x = rng.normal(size=200)
    design = np.column_stack([np.ones(200), offset + x, offset + x + 0.01 * rng.normal(size=200)])
    return regression(design, unit * (3 + x + rng.normal(size=200)), unit)


def grouped_rows(groups=12):
    rng = np.random.default_rng(0)
    group, x = np.arange(20 * groups) % groups, rng.normal(size=20 * groups)
    return group, x, rng.normal(size=groups)[group] + x + rng.normal(size=x.size)


def hierarchy(groups=12, offset=0.0):
    """Non-centred with plenty of data, so far from normal at its mode, and strongly correlated."""
    group, x, y = grouped_rows(groups)
    with pm.Model() as model:
        effects = pm.Exponential("spread", 1.0) * pm.Normal("z", 0.0, 1.0, shape=groups)
        pm.Normal("y", pm.Flat("a") + effects[group] + pm.Flat("b") * (x + offset), 1.0, observed=y)
    return model


def gamma_posterior():
    with pm.Model() as model:
        pm.Poisson("y", pm.Gamma("rate", 2.0, 1.0), observed=[3, 0, 4])
    return model, 9 / 4, 3 / 4


def test_draws_are_on_their_own_scale_with_every_statistic():
    model, mean, sd = gamma_posterior()
    draws = sample(model, Settings())
    assert_moments(draws.values["rate"], mean, sd)
    assert {name: each.shape for name, each in draws.stats.items()} == dict.fromkeys(STATS, (4, 1000))
    assert draws.stats["diverging"].dtype == bool
    assert draws.notes == ()


@pytest.mark.parametrize(("offset", "unit"), [(0.0, 1.0), (1e6, 1.0), (1e3, 1e9), (1e3, 1e-9)])
def test_uncentred_collinear_predictors_in_any_units(offset, unit):
    model, mean, factor = awkward_regression(offset, unit)
    draws = sample(model, Settings())
    assert_moments(draws.values["b"], mean, np.linalg.norm(factor, axis=1), least_ess=3000)
    assert draws.stats["n_steps"].mean() < 5


def hierarchy_moments():
    """The mean and sd of `b` and `spread`. Given the spread all else is normal, which leaves one integral."""
    group, x, y = grouped_rows()
    design = np.column_stack([x, np.ones_like(x), np.eye(12)[group]])
    spreads = np.linspace(0.01, 6, 600)
    precisions = design.T @ design + np.diag([0, 0] + [1] * 12) / spreads[:, None, None] ** 2
    covariances = np.linalg.inv(precisions)
    means = covariances @ (design.T @ y)
    evidence = (means @ (design.T @ y) - np.linalg.slogdet(precisions)[1]) / 2 - 12 * np.log(spreads)
    weights = softmax(evidence - spreads)
    b, spread = weights @ means[:, 0], weights @ spreads
    return {
        "b": (b, np.sqrt(weights @ (covariances[:, 0, 0] + (means[:, 0] - b) ** 2))),
        "spread": (spread, np.sqrt(weights @ (spreads - spread) ** 2)),
    }


def test_a_hierarchy_with_no_useful_mode_is_whitened_after_a_pilot():
    draws = sample(hierarchy(offset=1e6), Settings(draws=4000))
    assert draws.stats["n_steps"].mean() < 25
    for name, (mean, sd) in hierarchy_moments().items():
        assert_moments(draws.values[name], mean, sd, least_ess=1600)


@pytest.mark.slow
def test_a_ridge_among_many_coordinates():
    y = np.random.default_rng(0).normal(size=400)
    with pm.Model() as model:
        pm.Normal("y", pm.Flat("mean") + pm.Normal("a", 0.0, 1.0, shape=400), 0.2, observed=y)
    assert_moments(sample(model, Settings()).values["mean"], y.mean(), np.sqrt(1.04 / 400), least_ess=2000)


def test_kinks_in_the_density_do_not_mislead_the_whitening():
    rng = np.random.default_rng(0)
    design = rng.normal(size=(100, 10)) + rng.normal(size=(100, 1))
    with pm.Model() as model:
        mean = design @ pm.Laplace("b", 0.0, 0.2, shape=10)
        pm.Laplace("y", mean, pm.Exponential("scale", 1.0), observed=design[:, 0] + rng.normal(size=100))
    draws = sample(model, Settings())
    assert array_stats.ess(draws.values["b"], 0, 1, method="bulk").min() > 1000
    assert draws.stats["n_steps"].mean() < 40


def test_both_ends_of_an_angle_are_found_where_its_posterior_wraps_round():
    angles = np.random.default_rng(0).vonmises(0, 2, 80)
    with pm.Model() as model:
        centre, concentration = pm.Uniform("centre", -np.pi, np.pi), pm.Exponential("concentration", 0.5)
        pm.VonMises("y", centre, concentration, observed=np.r_[np.pi - abs(angles), abs(angles) - np.pi])
    density = Density(model)
    for seed in range(5):
        centres = sample(density, replace(SHORT, seed=seed)).values["centre"]
        assert (centres > 0).mean() == pytest.approx(0.5, abs=0.05) and np.abs(centres).min() > 2.5


@pytest.mark.parametrize("chains", [1, 4])
def test_modes_are_weighed_with_any_number_of_chains(chains):
    with pm.Model() as model:
        pm.Normal("y", pm.Normal("a", 1.0, 2.0) ** 2, 0.1, observed=4.0)
    draws = sample(model, replace(SHORT, chains=chains))
    assert (draws.values["a"] > 0).mean() == pytest.approx(1 / (1 + np.exp(-1)), abs=0.015)  # the priors at 2 and -2
    assert [(note.code, note.severity) for note in draws.notes] == [("sampler-modes", "note")]


@pytest.mark.parametrize("build", [lambda: awkward_regression()[0], hierarchy])
def test_a_seed_gives_the_same_draws_on_any_cores_and_from_any_thread(build):
    model = build()
    alone = sample(model, replace(SHORT, cores=1))
    with ThreadPoolExecutor(3) as pool:
        *same, other = pool.map(
            lambda change: sample(model, replace(SHORT, **change)), [{"cores": 2}, {"cores": 4}, {"seed": 4}]
        )
    for draws in same:
        np.testing.assert_equal(dict(draws.values), dict(alone.values))
        np.testing.assert_equal(dict(draws.stats), dict(alone.stats))
    assert not np.array_equal(other.values["b"], alone.values["b"])
    assert not np.array_equal(*alone.values["b"][:2])


@pytest.mark.parametrize(("tune", "draws", "chains"), [(0, 1, 1), (1, 2, 3), (7, 5, 2)])
def test_the_shortest_runs(tune, draws, chains):
    for model in (awkward_regression()[0], hierarchy()):
        assert sample(model, Settings(draws, tune, chains)).values["b"].shape[:2] == (chains, draws)


@pytest.mark.parametrize("build", [lambda: gamma_posterior()[0], hierarchy])
def test_progress_rises_to_its_total(build):
    reports = []
    sample(build(), replace(SHORT, progress=lambda *report: reports.append(report)))
    assert [done for done, _ in reports] == sorted(done for done, _ in reports)
    assert reports[-1][0] == reports[-1][1] > 4 * SHORT.draws


@pytest.mark.slow
def test_ctrl_c_stops_a_run_that_would_take_hours(capfd):
    x = np.linspace(0, 1, 200_000)
    with pm.Model() as model:
        pm.Normal("y", pt.sin(pm.Normal("a", 0.0, 1.0) * x), 1.0, observed=x)
    density = Density(model)
    with pytest.raises(KeyboardInterrupt):
        sample(density, Settings(draws=10**6, progress=lambda *_: _thread.interrupt_main()))
    assert capfd.readouterr().err == ""
    assert np.isfinite(sample(density, Settings(draws=2, tune=2, chains=1)).values["a"]).all()


@pytest.mark.parametrize(
    "likelihood",
    [
        lambda: pm.Uniform("y", 0.0, pm.HalfNormal("a", 1.0), observed=[5e4]),
        lambda: pm.Poisson("y", pm.Normal("a", 0.0, 1.0) - pm.Normal("b", 50.0, 9.0), observed=[300]),
        lambda: pm.Poisson("y", pt.exp(pm.Normal("a", 0.0, 1.0) * np.array([1e9, 2e9])), observed=[3, 9]),
        lambda: pm.Normal("y", pt.sqrt(pm.Normal("a", 0.0, 1.0)), 0.1, observed=[2.0]),
    ],
)
def test_a_start_is_found_where_the_priors_centre_is_impossible_or_steep(likelihood):
    with pm.Model() as model:
        likelihood()
    assert np.isfinite(sample(model, SHORT).stats["lp"]).all()


def test_a_slope_of_exactly_zero_is_no_obstacle():
    with pm.Model() as model:
        pm.Potential("box", pt.switch(abs(pm.Flat("a")) < 1, 0.0, -np.inf))
    assert_moments(sample(model, Settings()).values["a"], 0.0, 3**-0.5, least_ess=300)


def test_draws_that_grow_without_limit_are_refused():
    with pm.Model() as model:
        pm.HalfFlat("unused")
    with pytest.raises(SpecError, match="`unused` grew without limit"):
        sample(model, SHORT)


@pytest.mark.parametrize("seed", range(3))
def test_the_highest_of_many_modes_is_found(seed):
    x = np.linspace(0, 10, 60)
    with pm.Model() as model:
        pm.Normal("y", pt.sin(pm.HalfNormal("frequency", 2.0) * x), 0.3, observed=np.sin(1.7 * x))
    draws = sample(model, replace(SHORT, seed=seed)).values["frequency"]
    np.testing.assert_allclose(draws.mean(axis=1), 1.7, atol=0.01)


def test_a_discrete_parameter_is_refused():
    with pm.Model() as model:
        pm.Poisson("count", 3.0)
    with pytest.raises(SpecError, match="continuous"):
        sample(model, SHORT)


def test_a_model_that_cannot_start_names_the_variable():
    with pm.Model() as model:
        pm.Poisson("count", -pm.Exponential("rate", 1.0), observed=[3])
    with pytest.raises(SpecError, match="density of `count` is zero") as error:
        sample(model, SHORT)
    assert error.value.problems[0].code == "cannot-start"


@pytest.mark.parametrize("offset", [0.0, 1e6])
def test_mode_and_curvature_of_a_regression(offset):
    model, mean, factor = awkward_regression(offset)
    mode = highest_mode(Density(model, jacobian=False))
    assert mode.sound
    assert np.abs(np.linalg.solve(factor, mode.point - mean)).max() < 1e-5
    np.testing.assert_allclose(np.linalg.norm(mode.factor, axis=1), np.linalg.norm(factor, axis=1), rtol=1e-4)
    inverse = np.linalg.inv(factor)
    np.testing.assert_allclose(mode.hessian, inverse.T @ inverse, rtol=1e-4, atol=1e-4)


@pytest.mark.parametrize(("jacobian", "shape"), [(False, 8), (True, 9)])
def test_the_jacobian_moves_the_mode(jacobian, shape):
    mode = highest_mode(Density(gamma_posterior()[0], jacobian))
    assert (np.exp(mode.point[0]), mode.hessian[0, 0]) == pytest.approx((shape / 4, shape), rel=1e-6)


@pytest.mark.parametrize(
    "build",
    [
        lambda: pm.Binomial("y", 5, pm.Uniform("p", 0.0, 1.0), observed=0),
        lambda: pm.Normal("y", pm.Flat("a") + pm.Flat("b"), 1.0, observed=1.0),
        lambda: pm.Normal("y", pm.Normal("a", 0.0, pm.Exponential("s", 1.0), shape=3), 9.0, observed=[1.0, 2.0, 0.0]),
        lambda: pm.Bernoulli("y", pt.sigmoid(pm.Flat("b") * np.array([-1.0, 2.0])), observed=[0, 1]),
    ],
    ids=["boundary", "ridge", "funnel", "separation"],
)
def test_modes_that_are_not_sound(build):
    with pm.Model() as model:
        build()
    assert not highest_mode(Density(model, jacobian=False)).sound


@pytest.mark.slow
def test_a_model_that_the_tape_lacks_is_compiled_and_says_so():
    with pm.Model() as model:
        x = pm.Gamma("x", 9.0, 4.0, shape=2)
        pm.Potential("nothing", pt.sort(x).sum() - x.sum())
    draws = sample(model, Settings())
    assert_moments(draws.values["x"], 9 / 4, 3 / 4)
    assert "compiled" in draws.notes[0].message
    assert "Sort" in draws.notes[0].message
    assert np.exp(highest_mode(Density(model)).point) == pytest.approx(9 / 4)


@pytest.mark.slow
def test_pymc_as_the_reference(capfd):
    model, mean, sd = gamma_posterior()
    with model:
        pm.LKJCorr("factor", n=2, eta=2.0)
    draws = sample_with_pymc(model, Settings(chains=2, tune=300))
    assert_moments(draws.values["rate"], mean, sd, least_ess=400)
    assert set(draws.stats) == set(STATS)
    assert capfd.readouterr() == ("", "")


SCRIPT = """
import sys
import numpy as np, pymc as pm, pytensor.tensor as pt
from numba.core import event
from modelspec.engine.graphs import graph_work
from modelspec.api.pymc_models import sample
from modelspec.inference.settings import Settings

def fit(family, observed):
    with graph_work(), pm.Model() as model:
        chol = pm.LKJCorr("factor", n=2, eta=2.0) * pm.Exponential("scale", 1.0)
        effects = pm.MvNormal("effects", np.zeros(2), chol=chol, shape=(len(observed), 2))
        pm.Truncated("y", family.dist(pt.exp(effects[:, 0]), 1.0), upper=9.0, observed=observed)
    return sample(model, Settings(draws=20, tune=20, announce=print))

started = []
sys.addaudithook(lambda name, details: name == "subprocess.Popen" and started.append(details[1]))
fit(pm.Gamma, [1.0, 2.0, 3.0])
with event.install_recorder("numba:run_pass") as passes:
    draws = fit(pm.Weibull, [1.0, 2.0, 3.0, 2.5])
assert "arviz" not in sys.modules
assert not passes.buffer and not started, started
print(draws.values["scale"].sum())
"""


def start_script(**environment):
    command = [sys.executable, "-W", "error::RuntimeWarning", "-c", SCRIPT]
    return subprocess.Popen(command, env=os.environ | environment, stdout=subprocess.PIPE, text=True)


def lines_of(process):
    output = process.communicate()[0]
    assert process.returncode == 0
    return output.splitlines()


@pytest.mark.slow
def test_processes_share_an_empty_cache_and_compile_nothing_else(tmp_path):
    """The first two have no C compiler on their path. The last finds the cache filled."""
    cache = {"NUMBA_CACHE_DIR": str(tmp_path)}
    first, second = map(lines_of, [start_script(**cache, PATH=""), start_script(**cache, PATH="")])
    assert FIRST_USE in (first[0], second[0])
    assert max(len(first), len(second)) == 2
    assert lines_of(start_script(**cache)) == first[-1:] == second[-1:]


@pytest.mark.slow
def test_with_nowhere_to_write_a_cache():
    """Numba may only look for a cache inside a zip file, so it finds no place for one, as on a read-only system."""
    assert lines_of(start_script(NUMBA_CACHE_LOCATOR_CLASSES="ZipCacheLocator"))[0] == FIRST_USE
