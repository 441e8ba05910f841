"""Definitions that read their own past: their spellings, their starts and their mistakes."""

import numpy as np
import pytest

from modelspec import ir
from modelspec.messages import ModelspecError
from tests.models import model_of
from tests.recursions import ARMA, CASES, X, Y

RHO = "\nrho ~ Normal(0, 1)"
PANEL = {"y": Y[:9], "id": [1, 1, 1, 2, 2, 2, 3, 3, 3], "year": [1, 2, 3, 2, 3, 4, 1, 2, 3]}
GAPPY = np.where(np.arange(30) == 5, np.nan, X)


def problem_of(lines, data, **options):
    with pytest.raises(ModelspecError) as raised:
        model_of(f"y ~ Normal(x, 1)\n{lines}{RHO}", data, **options)
    (problem,) = raised.value.problems
    return problem


@pytest.mark.parametrize(
    "text",
    [
        r"""y_t \sim N(\nu_t, 1) \\ \nu_t = \mu + \phi y_{t-1} + \theta \epsilon_{t-1} \\ \epsilon_t = y_t - \nu_t \\
        \nu_1 = \mu + \phi \mu \\ \mu, \phi, \theta \sim N(0, 1)""",
        """alist(y ~ dnorm(nu, 1), nu[i] <- mu + phi*y[i-1] + theta*(y[i-1] - nu[i-1]), nu[1] <- mu + phi*mu,
        c(mu, phi, theta) ~ dnorm(0, 1))""",
    ],
)
def test_every_spelling_gives_the_same_means(text):
    values = {"mu": np.array([0.3]), "phi": np.array([0.6]), "theta": np.array([-0.4])}
    plain = model_of(ARMA + "\nmu, phi, theta ~ Normal(0, 1)", y=Y)
    own, expected = (ir.Evaluator(model, values).variable("nu") for model in (model_of(text, y=Y), plain))
    np.testing.assert_allclose(own, expected)


@pytest.mark.parametrize(
    ("lines", "data", "offered"),
    [
        ("x[t] = rho * x[t-1]", {"y": Y}, "x[first] = 0"),
        ("x[t] = rho * x[t-1] + x[t-2]\nx[1] = 1", {"y": Y}, "x[first + 1] = 0"),
        ("x[t] = rho * x[t-1] + y[t-2]\nx[1] = 1", {"y": Y}, "x[first + 1] = 0"),
        ("x[t] = rho * x[t-12]\nx[1] = 1", {"y": Y}, "x[first + 1 : first + 11] = 0"),
        ("x[t] = rho * err[t-1]\nerr[t] = y - x", {"y": Y}, "err[first] = 0"),
        ("x[id, year] = rho * x[id, year-1]", PANEL, "x[id, first] = 0"),
    ],
)
def test_a_missing_start_offers_a_line_that_mends_it(lines, data, offered):
    problem = problem_of(lines, data)
    assert problem.code == "missing-start" and f"`{offered}`" in problem.fix
    model_of(f"y ~ Normal(x, 1)\n{lines}\n{offered}{RHO}", data)


def test_a_unit_that_begins_after_the_start_is_named():
    assert "`id` of row 4" in problem_of("x[id, year] = rho * x[id, year-1]\nx[id, 1] = 1", PANEL).message


def test_the_rows_before_a_late_start_are_conditioned_on():
    assert any("12 rows" in note.message for note in CASES["seasonal smoothing"].model.notes)


@pytest.mark.parametrize(
    ("lines", "data", "code"),
    [
        ("x[t] = rho * x[t-1] + w\nw = 2 * x\nx[1] = 0", {"y": Y}, "cycle"),
        ("x[t] = rho * x[t-1] + normal_lpdf(y[t-1] | x[t-1], 1)\nx[1] = 0", {"y": Y}, "bad-recursion"),
        ("x[t] = rho * x[t-1] + x[20]\nx[1] = 0", {"y": Y}, "bad-recursion"),
        ("x[t] = rho * x[t-1] + (1 - rho) * y\nx[1] = 0", {"y": Y}, "reads-own-value"),
        ("x[year] = rho * x[year-1]\nx[first] = 1", PANEL, "repeated-time"),
        ("x[t] = rho * x[t-1] + w\nx[1] = 0", {"y": Y, "w": GAPPY}, "missing-values"),
    ],
)
def test_what_cannot_go_step_by_step_is_refused(lines, data, code):
    assert problem_of(lines, data).code == code


def test_a_recursion_cannot_pass_over_a_dropped_row():
    problem = problem_of("x[t] = rho * x[t-1] + w\nx[1] = 0", {"y": Y, "w": GAPPY}, dropna=True)
    assert "`w` is missing in row 6, and every later `x`" in problem.message


def test_a_start_may_be_the_first_outcome_and_a_gap_may_be_seen_to():
    text = "y ~ Normal(x, 1)\nx[t] = rho * x[t-1] + ifelse(is.na(w), 0, w) + 0 * var(y)\nx[1] = y" + RHO
    states = ir.Evaluator(model_of(text, y=Y, w=GAPPY), {"rho": np.ones(1)}).variable("x")[0]
    np.testing.assert_allclose(states, np.nancumsum([Y[0], *GAPPY[1:]]))


def test_a_comparison_of_a_state_is_a_possible_jump():
    assert ir.first_jump(CASES["two rates, few units"].model) and not ir.first_jump(CASES["learning"].model)
