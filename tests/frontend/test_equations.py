"""Differential equations: their spellings, what they mean, and their mistakes."""

import numpy as np
import pytest

import modelspec as ms
from modelspec import ir
from modelspec.syntax import parse, to_latex, to_text

T = np.array([0.5, 1, 2, 0.5, 1, 3])
DATA = {"t": T, "y": np.ones(6), "g": list("aaabbb"), "dose": [1, 1, 1, 4, 4, 4], "temp": [3, 1, 4, 1, 5, 9]}
REST = "\ny ~ Normal(H, 1)\nk ~ Exp(1)"


def value_of(spec, name="H", data=DATA, **values):
    model = ms.Model(spec + REST, data).ir
    draws = {name: np.array([value], dtype=float) for name, value in {"k": 0.7, **values}.items()}
    return ir.Evaluator(model, draws).variable(name)[0]


@pytest.mark.parametrize(
    "spec",
    [
        "d(H)/d(t) = -k * H; H(0) = 2",
        "d/dt H = -k * H; H(0) = 2",
        "d/dt(H) = -k * H; H(0) = 2",
        "dH(t)/dt = -k * H; H(0) = 2",
        "H' = -k * H; H(0) = 2",
        r"\frac{dH}{dt} = -k H \\ H(0) = 2",
        r"\frac{\mathrm{d}H}{\mathrm{d}t} &= -k\,H \\ H(0) &= 2",
        r"\frac{d}{dt} H = -k H \\ H(0) = 2",
        r"\dot{H} = -k H \\ H(0) = 2",
    ],
)
def test_each_spelling_is_the_same_tree(spec):
    assert parse(spec) == parse("dH/dt = -k * H\nH(0) = 2")


@pytest.mark.parametrize(
    "spec",
    [
        "dH/dt = r * H * (1 - H(t) / K); H(-1.5) ~ LogNormal(0, 1) T[0, 5]; late = H(t_end)",
        "d(theta)/d(`Time (h)`) = -theta; d(gut_1)/d(`Time (h)`) = 1; theta(t0), gut_1(t0) ~ Normal(0, 1)",
        "alist(dN/dt <- N * (t - 1), N(0) <- 1, a ~ N(0, 1))",
    ],
)
def test_printing_and_reading_again_changes_nothing(spec):
    tree = parse(spec)
    assert parse(to_text(tree)) == parse(to_latex(tree)) == tree


def test_in_print_a_bracket_after_a_state_is_its_time_or_a_product():
    assert parse(r"\frac{dN}{dt} = r N(t) N(1 - N/K)") == parse("dN/dt = r * N(t) * N * (1 - N/K)")


def test_a_label_and_a_column_give_a_system_for_each_label():
    spec = "dH/dt = -k * r[g] * H^2; H(0) = dose; r[g] ~ Exp(1); at_two[g] = H(2)"
    dose, rate = np.array(DATA["dose"]), 0.7 * np.repeat([1, 2], 3)
    assert value_of(spec, r=[1, 2]) == pytest.approx(1 / (1 / dose + rate * T), rel=1e-6)
    assert value_of(spec, "at_two", r=[1, 2]) == pytest.approx([1 / 2.4, 1 / 3.05], rel=1e-6)


def test_definitions_can_read_states_and_the_clock_and_starts_each_other():
    spec = """
        dH/dt = flow; dI/dt = -flow
        log(flow) = log(I / total) + push
        total = H + I
        push = log(k * t / longest)
        longest = max(t)
        I(0) ~ Exp(1); H(0) = 3 - I(0)
    """
    left = 2 * np.exp(-0.7 * T**2 / 18)
    assert value_of(spec, I_0=2) == pytest.approx(3 - left, rel=1e-6)
    assert value_of(spec, "flow", I_0=2) == pytest.approx(left / 3 * 0.7 * T / 3, rel=1e-6)


def test_the_clock_can_be_defined_and_the_start_can_be_a_column():
    data = {**DATA, "year": T + 1900, "entry": [0, 0, 0, 0.5, 0.5, 0.5]}
    found = value_of("s = year - 1900; dH/ds = -k * H; H(entry) = 1; u[g] ~ Exp(1)", data=data)
    assert found == pytest.approx(np.exp(-0.7 * (T - data["entry"])))


@pytest.mark.parametrize(
    ("spec", "code", "words"),
    [
        ("dH/dt = -k*H", "needs-start", "`H(0) = ...`"),
        ("dH/dt = L; dL/dt = -k*H; H(0) = 1; L(1) = 1", "bad-start", "same time"),
        ("dH/dt = -k*H; H(0) = 1; H(5) = 2", "defined-twice", "second start"),
        ("dH/dt = -k*H; dH/dt = 1; H(0) = 1", "defined-twice", "second differential equation"),
        ("dH/dt = -k*H; H(0) = 1; H = 2", "defined-twice", "`H`"),
        ("dH/dt = -k*H; H(t) = 1", "bad-start", "every time"),
        ("dH/dt = -k*H; H(0) = t", "bad-start", "reads the clock"),
        ("dH/dt = -k*H; H(0) = H", "cycle", "itself"),
        ("dH/dt = -k*H; H(H) = 1", "cycle", "itself"),
        ("dH/dt = a; a = b*H; b = a; H(0) = 1", "cycle", "circle"),
        ("dH/dt = -r*H; H(0) = 1; r ~ Normal(H(1), 1)", "cycle", "circle"),
        ("H(0) = 1", "bad-left-side", "no differential equation"),
        ("dH/dt ~ Normal(0, 1); H(0) = 1", "bad-derivative", "formula"),
        ("d^2H/dt^2 = -k*H", "bad-derivative", "first order"),
        (r"\frac{d^2 H}{dt^2} = -k H", "bad-derivative", "first order"),
        ("dH[g]/dt = -k*H", "bad-derivative", "no index"),
        ("dH/dt = -k*H; H[g](0) = 1", "bad-start", "a[group]"),
        ("dH/dday = -k*H; H(0) = 1", "unknown-name", "column of times"),
        ("dH/dg = -k*H; H(0) = 1", "labels-as-number", "`g`"),
        ("dH/dk = -H; H(0) = 1", "not-data", "plain data"),
        ("dH/dt = -k*H; H(0) = 1; t ~ Normal(k, 1)", "not-data", "plain data"),
        ("dH/dt = -k*H(t - 1); H(0) = 1", "delay", "Delays"),
        ("dH/dt = -k*sum(H); H(0) = 1", "bad-rate", "one value that moves"),
        ("dH/dt = f(t); f(t) ~ Smooth(k); H(0) = 1", "bad-rate", "one value that moves"),
        ("dH/dt = ifelse(t == 1, k, 0); H(0) = 1", "bad-rate", "an instant"),
        ("dH/dt = -r*H; r[g] ~ Exp(1); H(0) = 1", "needs-index", "`r[g]`"),
        ("dH/dt = -G; dG/dtemp = 1; H(0) = 1; G(0) = 1", "two-clocks", "one clock"),
        ("dH/dt = -k*H; H(0.75) = 1", "before-start", "rows 1 and 4"),
        ("dH/dt = -r[g]*temp*H; r[g] ~ Exp(1); H(0) = 1", "varies-within-label", "`temp` changes with `t`"),
        ("dy/dt = 1; y(0) = 1; H = k", "column-shadows", "`y`"),
    ],
)
def test_mistakes(spec, code, words):
    with pytest.raises((ms.SpecError, ms.DataError)) as caught:
        _ = ms.Model(spec + REST, DATA).ir
    assert [problem.code for problem in caught.value.problems] == [code]
    assert words in str(caught.value)


def test_dates_need_a_start_that_is_a_date():
    data = {**DATA, "date": np.datetime64("2020-03-01") + np.arange(6)}
    with pytest.raises(ms.SpecError, match="into 1970"):
        value_of("dH/ddate = -k * H; H(0) = 1", data=data)
    found = value_of("day = date - min(date); dH/dday = -k * H; H(0) = 1", data=data)
    assert found == pytest.approx(np.exp(-0.7 * np.arange(6)))


def test_a_state_can_be_read_with_a_lag():
    data = {"t": [3, 1, 2], "y": np.ones(3)}
    found = value_of("dH/dt = -k * H^2; H(0) = 1; before = H[t - 1]", "before", data)
    assert found == pytest.approx([1 / 2.4, np.nan, 1 / 1.7], rel=1e-6, nan_ok=True)


def test_labels_that_follow_one_another_in_time_get_a_warning():
    spec = "dH/dt = -r[g] * H; H(0) = k; r[g] ~ Exp(1)" + REST
    assert [note.code for note in ms.Model(spec, {**DATA, "t": np.arange(6)}).ir.notes] == ["labels-as-periods"]
    assert not ms.Model(spec, DATA).ir.notes


def test_a_column_with_two_values_at_one_time_tells_runs_apart():
    assert value_of("dH/dt = -k * dose * H; H(0) = 1") == pytest.approx(np.exp(-0.7 * np.array(DATA["dose"]) * T))
