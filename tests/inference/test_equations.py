"""Fits of differential equations, with every call that reads their states."""

import runpy

import numpy as np
import pytest
from scipy.integrate import solve_ivp

import modelspec as ms
from modelspec import ir
from modelspec.engine.density import Density
from modelspec.inference.modes.scouting import ray_distances
from modelspec.inference.solver_error import MOST_ERROR, solver_error
from modelspec.ir.facts.paths import solved_states
from tests.gallery import SPECS, data_for

TIMES = np.tile([0.5, 1, 2, 4, 8], 2)
DOSES = np.repeat([1.0, 4.0], 5)
DECAY = "y ~ Normal(x, {noise}); dx/dt = -k * x^2; x(0) = dose; k ~ LogNormal(0, 1); u[g] ~ Normal(0, 1); m = u[g]"


def decayed(k, dose, time):
    return 1 / (1 / dose + k * time)


def decay_fit(noise):
    observed = np.random.default_rng(0).normal(decayed(0.7, DOSES, TIMES), noise)
    data = {"t": TIMES, "dose": DOSES, "g": np.repeat(["a", "b"], 5), "y": observed}
    grid = 0.7 + noise * np.linspace(-15, 15, 2001)
    misfit = np.square((observed - decayed(grid[:, None], DOSES, TIMES)) / noise).sum(axis=1) + np.log(grid) ** 2
    weights = np.exp((misfit.min() - misfit) / 2) / grid
    mean = np.average(grid, weights=weights)
    return ms.fit(DECAY.format(noise=noise), data, seed=1), mean, np.average((grid - mean) ** 2, weights=weights) ** 0.5


@pytest.mark.slow
def test_the_posterior_and_predictions_are_those_of_the_closed_form():
    fit, mean, sd = decay_fit(0.03)
    k = fit.posterior.pooled["k"]
    assert (k.mean(), k.std()) == pytest.approx((mean, sd), abs=0.15 * sd)
    other_dose = fit.predict({"t": [100, 3], "dose": [1, 9], "g": ["a", "a"]}).summary()["y_mean"]
    assert list(other_dose) == pytest.approx([decayed(k, 1, 100).mean(), decayed(k, 9, 3).mean()], rel=1e-5)
    fitted_dose = fit.predict({"t": [3, 3], "g": ["b", "a"]}).summary()["y_mean"]
    assert list(fitted_dose) == pytest.approx([decayed(k, 4, 3).mean(), decayed(k, 1, 3).mean()], rel=1e-5)
    assert fit.estimate("x(5)", {"g": ["b"]}).draws.mean() == pytest.approx(decayed(k, 4, 5).mean(), rel=1e-5)
    with pytest.raises(ms.DataError, match="before `x` starts"):
        fit.predict({"t": [-1], "g": ["a"]})


@pytest.mark.slow
def test_exact_data_get_a_finer_tolerance_which_is_saved(tmp_path):
    fit, mean, sd = decay_fit(1e-7)
    assert fit.posterior.pooled["k"].mean() == pytest.approx(mean, abs=0.15 * sd)
    fit.save(tmp_path / "fit")
    loaded = ms.load(tmp_path / "fit").posterior
    assert solved_states(loaded.model)[0][1].system.tolerance < 1e-6
    assert solver_error(loaded.model, loaded.pooled) < MOST_ERROR


@pytest.mark.slow
def test_the_true_period_is_found_over_many_cycles():
    def rates(_, y):
        return [(0.55 - 0.028 * y[1]) * y[0], (0.024 * y[0] - 0.8) * y[1]]

    t = np.arange(1.0, 71)
    counts = np.random.default_rng(0).lognormal(np.log(solve_ivp(rates, (0, 70), [33, 6], t_eval=t, rtol=1e-9).y), 0.2)
    spec = SPECS["predator_prey"].read_text().replace("-0.4, 0.4", "0, 0.7")
    fit = ms.fit(spec, {"t": t, "prey": counts[0], "predators": counts[1]}, seed=1, draws=200)
    assert fit.posterior.pooled["sigma"].mean() == pytest.approx(0.2, abs=0.06)  # at a wrong period it is near 0.8


def test_a_prior_that_explodes_is_told_where():
    report = ms.check("y ~ Normal(x, 1); dx/dt = k * x^2; x(0) = 1; k ~ Normal(0, 0.5)", {"t": TIMES, "y": DOSES})
    (finding,) = (finding for finding in report.findings if finding.code == "prior-invalid")
    assert "can't be solved" in finding.message
    assert "where `k` is high" in finding.message


@pytest.mark.slow
def test_a_posterior_that_the_solver_cuts_off_is_told_where():
    spec = "y ~ Normal(x, 1); dx/dt = sqrt(k - t); x(0) = 0; k ~ Normal(8, 1)"
    fit = ms.fit(spec, {"t": TIMES, "y": (8**1.5 - (8 - TIMES) ** 1.5) / 1.5}, seed=1, draws=300)
    (finding,) = (finding for finding in fit.findings if finding.code == "posterior-unsolved")
    assert "before `t` is 8, and mostly where `k` is low" in finding.message


@pytest.mark.slow
def test_the_script_has_the_samplers_density_and_gradient_by_scipy(tmp_path):
    model = ms.Model(SPECS["infusion"], data_for("infusion"))
    (tmp_path / "script.py").write_text(model.code())
    native, script = Density(model.to_pymc()), Density(runpy.run_path(str(tmp_path / "script.py"))["model"])
    assert native.on_tape
    script.program = None  # so that PyTensor and SciPy do the work
    point = np.random.default_rng(0).normal(0, 0.2, native.size)
    for found, expected in zip(script.value_and_gradient(point), native.value_and_gradient(point), strict=True):
        assert found == pytest.approx(expected, rel=1e-3, abs=1e-3)


def test_an_unknown_onset_in_a_rate_is_no_jump_in_the_density():
    spec = "y ~ Normal({}, 1); rate = ifelse(t < onset, 1, 2); dx/dt = -rate * x; x(0) = 1; onset ~ Uniform(0, 8)"
    assert ir.first_jump(ms.Model(spec.format("x"), {"t": TIMES, "y": DOSES}).ir) is None
    assert ir.first_jump(ms.Model(spec.format("rate * x"), {"t": TIMES, "y": DOSES}).ir)[1] == ["onset"]


def test_a_discrete_unknown_in_a_system_is_refused_by_name():
    spec = "y ~ Normal(x, 1); dx/dt = ifelse(t > k, 1, 0) - x^2; x(0) = 0; k ~ DiscreteUniform(1, 5)"
    with pytest.raises(ms.SpecError, match="can't read a discrete unknown, and this system reads `k`"):
        ms.fit(spec, {"t": TIMES, "y": DOSES})


def test_a_solver_is_not_sent_far_out_to_look_for_modes():
    solved = ms.Model(DECAY.format(noise=1), {"t": TIMES, "dose": DOSES, "g": DOSES > 1, "y": DOSES})
    plain = ms.Model("y ~ Normal(m, 1); m ~ Normal(0, 1)", {"y": DOSES})
    assert ray_distances(Density(solved.to_pymc())).max() < 30 < 1000 < ray_distances(Density(plain.to_pymc())).max()


@pytest.mark.slow
def test_a_failed_solve_beyond_the_data_is_named():
    spec = "y ~ Normal(x, 0.1); dx/dt = k * x^2; x(0) = 1; k ~ LogNormal(-2, 1)"
    fit = ms.fit(spec, {"t": TIMES, "y": 1 / (1 - 0.1 * TIMES)}, seed=1, draws=200, checks=False)
    with pytest.raises(ms.SpecError, match="The solver stops"):
        fit.estimate("x(20)")
    with pytest.warns(UserWarning, match="row 2.*The solver stops"):
        fit.predict({"t": [1, 20]}).summary()


@pytest.mark.slow
def test_a_jump_that_a_state_sets_off_has_the_posterior_of_its_closed_form():
    def path(rate, limit):
        return np.minimum(rate * TIMES, limit + 0.2 * (TIMES - limit / rate))

    observed = np.random.default_rng(0).normal(path(1, 3), 0.1)
    spec = "y ~ Normal(x, 0.1); dx/dt = ifelse(x < limit, rate, 0.2); x(0) = 0; limit, rate ~ Uniform(0.5, 4)"
    pooled = ms.fit(spec, {"t": TIMES, "y": observed}, seed=1, checks=False).posterior.pooled
    grids = np.meshgrid(np.linspace(0.7, 1.3, 200), np.linspace(2.5, 3.5, 200))
    weights = np.exp(-50 * np.square(observed - path(*(grid[..., None] for grid in grids))).sum(axis=-1))
    for name, grid in zip(("rate", "limit"), grids, strict=True):
        mean = np.average(grid, weights=weights)
        sd = np.average((grid - mean) ** 2, weights=weights) ** 0.5
        assert (pooled[name].mean(), pooled[name].std()) == pytest.approx((mean, sd), abs=0.15 * sd)


def test_a_jump_that_pushes_its_state_straight_back_is_refused():
    spec = "y ~ Normal(x, 1); dx/dt = ifelse(x < limit, 1, 0) - x / 10; x(0) = 0; limit ~ Normal(3, 1)"
    with pytest.raises(ms.SpecError, match="pushes it straight back"):
        ms.fit(spec, {"t": TIMES, "y": DOSES}, checks=False)
