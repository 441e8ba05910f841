"""Recursions have the density of a plain loop in NumPy, on the tape, in PyMC and in a script."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from modelspec import ir
from modelspec.engine.batch import split
from modelspec.engine.density import Density
from modelspec.engine.graphs import graph_work
from modelspec.ir.facts.recursions import opened, recursions_of
from modelspec.ir.recursions.linear import as_linear
from modelspec.pymc_backend import lower, to_source
from tests.models import model_of
from tests.pymc_backend.densities import logp_at, run_script
from tests.recursions import ARMA, CASES, Y

QUICK = ("two rates, few units",)
IN_PYMC = [name if name in QUICK else pytest.param(name, marks=pytest.mark.slow) for name in CASES]


def on_tape(model):
    with graph_work():
        density = Density(lower(model).pymc)
    assert density.on_tape, density.lacks
    return density, np.random.default_rng(0).normal(0, 0.4, density.size)


def named(density, vector):
    parts = split(vector[None], list(density.shapes.values()))
    return {variable.name: part[0] for variable, part in zip(density.shapes, parts, strict=True)}


def random_draws(model, count):
    rng = np.random.default_rng(0)
    return {line.name: rng.normal(0, 0.4, (count, *model.shape(line.dims))) for line in model.parameters}


@pytest.mark.parametrize("name", CASES)
def test_the_tape_has_the_density_of_a_plain_loop_and_its_slopes(name):
    density, point = on_tape(CASES[name].model)
    value, gradient = density.value_and_gradient(point)
    assert value == pytest.approx(CASES[name].density(named(density, point)), rel=1e-11)
    steps = 1e-6 * np.eye(density.size)
    above, below = (density.values_and_gradients(point + sign * steps)[0] for sign in (1, -1))
    assert_allclose(gradient, (above - below) / 2e-6, rtol=1e-5, atol=1e-5)


@pytest.mark.slow
@pytest.mark.parametrize("name", IN_PYMC)
def test_the_script_has_the_tapes_density_and_gradient(name):
    model = CASES[name].model
    density, point = on_tape(model)
    value, gradient = logp_at(run_script(to_source(model)), named(density, point), gradient=True)
    assert_allclose([value, *gradient], np.hstack(density.value_and_gradient(point)), rtol=1e-8, atol=1e-8)


@pytest.mark.slow
@pytest.mark.parametrize("idiomatic", [False, True])
@pytest.mark.parametrize("name", ["arma", "egarch", "learning"])
def test_pymc_can_run_both_models_itself(name, idiomatic):
    model = CASES[name].model
    density, point = on_tape(model)
    with graph_work():
        lowered = lower(model, deterministics=idiomatic).pymc
    value, gradient = logp_at(lowered, named(density, point), gradient=True)
    assert_allclose([value, *gradient], np.hstack(density.value_and_gradient(point)), rtol=1e-8, atol=1e-8)


@pytest.mark.parametrize("draws", [2, 400])  # a banded solve where the recursion is linear, and steps
@pytest.mark.parametrize("name", CASES)
def test_the_states_in_numpy_satisfy_their_own_lines(name, draws):
    model = CASES[name].model
    evaluator = ir.Evaluator(model, random_draws(model, draws))
    for state, formula in opened(model).items():
        values = evaluator.variable(state)
        has_value = np.isfinite(values)
        assert has_value[:, 11:].all(axis=1).mean() >= 0.5  # a nonlinear recursion overflows in a few random draws
        assert_allclose(values[has_value], np.broadcast_to(evaluator(formula), values.shape)[has_value], atol=1e-10)


@pytest.mark.slow
def test_arma_and_smoothing_agree_with_statsmodels():
    from statsmodels.tsa.arima.model import ARIMA
    from statsmodels.tsa.holtwinters import Holt

    y = np.random.default_rng(0).normal(size=200)
    values = {"mu": np.zeros(1), "phi": np.array([0.6]), "theta": np.array([0.3])}
    means = ir.Evaluator(model_of(ARMA + "\nmu, phi, theta ~ Normal(0, 1)", y=y), values).variable("nu")[0]
    filtered = ARIMA(y, order=(1, 0, 1), trend="n").filter([0.6, 0.3, 1.0])
    assert_allclose(means[40:], filtered.fittedvalues[40:], atol=1e-4)  # the Kalman filter has another start
    text = """y ~ Normal(expected, 1)
        expected = level[t-1] + trend[t-1]
        level[t] = a * y + (1 - a) * expected
        trend[t] = b * (level - level[t-1]) + (1 - b) * trend[t-1]
        level[1] = 1
        trend[1] = 0.2
        a, b ~ Beta(2, 2)"""
    means = ir.Evaluator(model_of(text, y=y), {"a": np.array([0.4]), "b": np.array([0.1])}).variable("expected")[0]
    holt = Holt(y[1:], initialization_method="known", initial_level=1, initial_trend=0.2)
    assert_allclose(means[1:], holt.fit(0.4, 0.1, optimized=False).fittedvalues)


def test_what_is_linear_on_some_scale_is_found_to_be():
    stepped = [name for name, case in CASES.items() if not all(map(as_linear, recursions_of(case.model).values()))]
    assert stepped == ["egarch", "two rates, few units", "two rates, many units", "states side by side"]


def test_a_unit_that_overflows_leaves_the_others_alone():
    text = "y ~ Normal(x, 1)\nx[id, t] = rho[id] * x[id, t-1]\nx[id, first] = 1\nrho[id] ~ Normal(0, 1)"
    model = model_of(text, y=Y[:8], id=[1] * 4 + [2] * 4)
    states = ir.Evaluator(model, {"rho": np.array([[1e200, 2.0]])}).variable("x")
    assert states[0].tolist() == [1, 1e200, np.inf, np.inf, 1, 2, 4, 8]


@pytest.mark.parametrize("kept", [0.5, 1.0])  # a series that forgets its start, and one that never does
def test_a_long_series_in_stretches_is_as_if_in_order(kept):
    text = "y ~ Normal(x, 1)\nx[t] = kept * x[t-1] + 0.01 * sin(x[t-3]) + y[t-1]\nx[1:3] = 0\nkept ~ Normal(0, 1)"
    y, expected = np.random.default_rng(0).normal(size=1507), [0.0] * 3
    for previous in y[2:-1]:
        expected.append(kept * expected[-1] + 0.01 * np.sin(expected[-3]) + previous)
    states = ir.Evaluator(model_of(text, y=y), {"kept": np.array([kept])}).variable("x")
    assert_allclose(states[0], expected, atol=1e-9)


def test_a_long_series_takes_no_more_instructions_than_a_short_one():
    text = ARMA + "\nmu, phi, theta ~ Normal(0, 1)"
    y = np.random.default_rng(0).normal(size=100_000)
    short, long = (on_tape(model_of(text, y=y[:rows]))[0].program for rows in (1000, 100_000))
    assert len(long.code) == len(short.code)
    assert long.workspace < 20 * len(y)
