"""The native solver and the PyMC operation, against closed forms and SciPy."""

from itertools import pairwise

import numpy as np
import pytest
from scipy.integrate import solve_ivp

import modelspec as ms
from modelspec import ir
from modelspec.engine.density import Density
from modelspec.inference.lowering import lowered
from modelspec.inference.solver_error import with_tolerance
from modelspec.ir.facts.paths import solved_states

TIMES = np.array([7.0, 0.0, 0.3, 10.0, 2.5, 2.5, 4.1, 1.0])  # out of order, with the start and a repeat


def by_scipy(rates, starts, breaks=()):
    """The state `x`, which is the first, with a fresh solve after each break."""

    def solution(a, b):
        edges, now, found = [0, *(breaks(a, b) if breaks else ()), 10], starts(a, b), np.empty(len(TIMES))
        for first, last in pairwise(edges):

            def inside(t, y, first=first, last=last):
                return rates(np.clip(t, first + 1e-12, last - 1e-12), *y, a, b)

            piece = solve_ivp(inside, (first, last), now, "LSODA", dense_output=True, rtol=1e-11, atol=1e-15)
            within = (first <= TIMES) & (last >= TIMES)
            found[within], now = [piece.sol(time)[0] for time in TIMES[within]], piece.y[:, -1]
        return found

    return solution


# Each has the parameters `a` and `b`, near 1.3 and 0.6.
SYSTEMS = {
    "logistic": ("dx/dt = a*x*(1 - x/5); x(0) = b", lambda a, b: 5 / (1 + (5 / b - 1) * np.exp(-a * TIMES))),
    "tiny units": (
        "dz/dt = -a*z^2*1e12; z(0) = b*1e-12; x = z*1e12",
        lambda a, b: b / (1 + a * b * TIMES),
    ),
    "oscillator": ("dx/dt = v; dv/dt = -a^2*x; x(0) = b; v(0) = 0", lambda a, b: b * np.cos(a * TIMES)),
    "unknown start time": ("dx/dt = -x^2; x(t0) = a; t0 = -b", lambda a, b: 1 / (1 / a + TIMES + b)),
    "closed form": (
        "dg/dt = -a*g; dx/dt = a*g - x*b + 0.5; g(0) = 3; x(0) = b",
        by_scipy(lambda t, x, g, a, b: [a * g - b * x + 0.5, -a * g], lambda a, b: [b, 3]),
    ),
    "closed form, equal rates": (
        "dg/dt = -a*g; dx/dt = a*(g - x); g(0) = b; x(0) = 0",
        lambda a, b: a * b * TIMES * np.exp(-a * TIMES),
    ),
    "closed form, two compartments": (
        "dg/dt = -a*g; dx/dt = a*g - (b + 0.4)*x + p/3; dp/dt = 0.4*x - p/3; g(0) = 3; x(0) = b; p(0) = 1",
        by_scipy(
            lambda t, x, g, p, a, b: [a * g - (b + 0.4) * x + p / 3, -a * g, 0.4 * x - p / 3], lambda a, b: [b, 3, 1]
        ),
    ),
    "closed form, an exchange": (
        "dx/dt = exp(b)*p - a*x; dp/dt = x/2 - p; x(0) = 0; p(0) = b",
        by_scipy(lambda t, x, p, a, b: [np.exp(b) * p - a * x, x / 2 - p], lambda a, b: [0, b]),
    ),
    "closed form, three equal rates": (
        "dg/dt = -a*g; dp/dt = a*(g - p); dx/dt = a*(p - x); g(0) = b; p(0) = 0; x(0) = 0",
        lambda a, b: b * (a * TIMES) ** 2 / 2 * np.exp(-a * TIMES),
    ),
    "stiff": (
        "dx/dt = -1e7*a*(x - cos(b*t)) - b*sin(b*t); x(0) = 1",
        lambda a, b: np.cos(b * TIMES),
    ),
    "Robertson": (
        "dx/dt = -a*x + 1e4*y*z; dy/dt = a*x - 1e4*y*z - 3e7*b*y^2; dz/dt = 3e7*b*y^2; x(0) = 1; y(0) = 0; z(0) = 0",
        by_scipy(
            lambda t, x, y, z, a, b: [-a * x + 1e4 * y * z, a * x - 1e4 * y * z - 3e7 * b * y**2, 3e7 * b * y**2],
            lambda a, b: [1, 0, 0],
        ),
    ),
    "short pulse at an unknown time": (
        "dx/dt = ifelse(a < t < a + 0.001, 1000, 0) - b*x; x(0) = 0",
        lambda a, b: (a < TIMES) * 1000 / b * np.expm1(b * 0.001) * np.exp(-b * (TIMES - a)),
    ),
    "repeated doses": (
        "since = t - 3*a*floor(t/(3*a)); dx/dt = (since < 0.01)*100 - b*x^2; x(0) = 0",
        by_scipy(
            lambda t, x, a, b: [100 * (t % (3 * a) < 0.01) - b * x**2],
            lambda a, b: [0],
            lambda a, b: [0.01, 3 * a, 3 * a + 0.01, 6 * a, 6 * a + 0.01],
        ),
    ),
    "a test that turns back": (
        "dx/dt = ifelse((t - a)^2 < 1e-6, 500*b, 0); x(0) = 0",
        lambda a, b: b * (a < TIMES),
    ),
    "a jump that a state sets off": (
        "dx/dt = ifelse(x < 4*a, b, -0.1 + b/2); x(0) = 3",
        lambda a, b: np.minimum(3 + b * TIMES, 4 * a + (b / 2 - 0.1) * (TIMES - (4 * a - 3) / b)),
    ),
    "a jump in one state as another passes the clock": (
        "dc/dt = -b*c; dx/dt = a*(c*exp(b*t) < t) - x^2/10; c(0) = a; x(0) = 0",
        by_scipy(lambda t, x, a, b: [a * (a < t) - x**2 / 10], lambda a, b: [0], lambda a, b: [a]),
    ),
    "a power of a state that starts at 0": (
        "dc/dt = 1 - c; dx/dt = c^a / (b + c^a); c(0) = 0; x(0) = 0",
        by_scipy(lambda t, x, c, a, b: [abs(c) ** a / (b + abs(c) ** a), 1 - c], lambda a, b: [0, 0]),
    ),
    "a long chain from 0": (
        "dp/dt = a; dq/dt = p^3; dr/dt = q^2; dx/dt = b*r/1e8; p(0) = 0; q(0) = 0; r(0) = 0; x(0) = 0",
        lambda a, b: b * a**6 * TIMES**10 / 1440e8,
    ),
}
SLOW_BY_SCIPY = ("Robertson", "repeated doses", "a power of a state that starts at 0")
POINT = np.array([1.3, 0.6])
OBSERVED = np.linspace(0.5, 1.5, len(TIMES))


def model_of(name):
    return ms.Model(f"y1 ~ Normal(x, 1); a, b ~ Flat()\n{SYSTEMS[name][0]}", {"t": TIMES, "y1": OBSERVED}).ir


def expected_density(name):
    def value(point):
        return -0.5 * np.sum((OBSERVED - SYSTEMS[name][1](*point)) ** 2 + np.log(2 * np.pi))

    return value(POINT), [(value(POINT + step) - value(POINT - step)) / 2e-4 for step in 1e-4 * np.eye(2)]


@pytest.mark.parametrize(
    "name", [pytest.param(name, marks=[pytest.mark.slow] * (name in SLOW_BY_SCIPY)) for name in SYSTEMS]
)
def test_values_and_gradients(name):
    model = model_of(name)
    assert name.startswith("closed form") == (not solved_states(model))
    values = ir.Evaluator(model, {"a": POINT[:1], "b": POINT[1:]}).variable("x")[0]
    assert values == pytest.approx(SYSTEMS[name][1](*POINT), rel=1e-5, abs=1e-6)
    density = Density(lowered(with_tolerance(model, 1e-8) if solved_states(model) else model))
    value, gradient = density.value_and_gradient(POINT)
    expected = expected_density(name)
    assert density.on_tape
    assert value == pytest.approx(expected[0], rel=1e-6)
    assert gradient == pytest.approx(expected[1], rel=1e-4, abs=1e-5)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["unknown start time", "Robertson", "repeated doses", "a test that turns back"])
def test_the_pymc_operation_by_scipy(name):
    density = Density(lowered(model_of(name)))
    density.program = None  # so that PyTensor does the work
    value, gradient = density.value_and_gradient(POINT)
    expected = expected_density(name)
    assert value == pytest.approx(expected[0], rel=1e-6)
    assert gradient == pytest.approx(expected[1], rel=1e-4, abs=1e-5)


def test_a_solution_that_explodes_is_missing_from_then_on_and_rejects_the_point():
    model = ms.Model("y ~ Normal(x, 1); dx/dt = a*x^2; x(0) = 1; a ~ Flat()", {"t": TIMES, "y": OBSERVED}).ir
    values = ir.Evaluator(model, {"a": np.array([0.2])}).variable("x")[0]
    assert values == pytest.approx(np.where(TIMES < 5, 1 / (1 - 0.2 * TIMES), np.nan), rel=1e-5, nan_ok=True)
    assert Density(lowered(model)).value_and_gradient(np.array([0.2]))[0] == -np.inf


def test_a_state_that_dies_away_stays_positive():
    spec = "y ~ Normal(x, 1); dx/dt = -a*x*(1 + x); x(0) = 1; a ~ Flat()"
    model = ms.Model(spec, {"t": np.linspace(0, 100, 500)}).ir
    assert (ir.Evaluator(model, {"a": np.geomspace(0.1, 1e5, 50)}).variable("x") >= 0).all()
