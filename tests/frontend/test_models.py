"""From text to variables, shapes and supports."""

import math

import numpy as np
import pandas as pd
import pytest

from modelspec import ir
from modelspec.frontend import analyse_query
from modelspec.messages import DataError, SpecError
from tests.models import model_of

DATA = {
    "y": [1.0, 2, 3, 4, 2, 2.5],
    "y2": [3.0, 2, 1, 2, 3, 1],
    "x": [0.0, 1, 2, 3, 4, 5],
    "z": [1, np.nan, 2, 3, 1, 0.5],
    "k": [1, 2, 3, 1, 2, 3],
    "g": ["oak", "oak", "ash", "ash", "elm", "elm"],
    "h": [0, 5, 0, 5, 0, 5],
    "site": ["u", "u", "u", "u", "v", "v"],
    "K": 4,
}
CORRELATED = "R ~ LKJCorr(2); s ~ Exp(1)"


def shapes(model):
    return {variable.name: model.shape(variable.dims) for variable in model.shown}


def value_of(model, name, **values):
    draws = {key: np.asarray(value, float)[None] for key, value in values.items()}
    return ir.Evaluator(model, draws).variable(name)[0]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("y ~ Normal(a[g, h], 1); a[g, h] ~ Normal(0, 1)", {"a": (3, 2)}),
        ("y ~ Normal(b[1] + b[3] * x, 1); b ~ Normal(0, 1)", {"b": (3,)}),
        ("y ~ Normal(b[1] + b[2] * x, 1); b[1] ~ Normal(0, 1); b[[2]] ~ Exp(1)", {"b": (2,)}),
        ("y ~ Normal(b[1], 1); vector[K]: b ~ Normal(0, 1)", {"b": (4,)}),
        ("y ~ Normal(b[k], 1); b[K] ~ Normal(0, 1)", {"b": (4,)}),
        ("y ~ Normal(m[g, 2], 1); matrix[g, 2]: m ~ Normal(0, 1)", {"m": (3, 2)}),
        ("y ~ Normal(spline(x, 5) @ w, 1); w ~ Normal(0, 1)", {"w": (5,)}),
        ("y ~ Normal(t[i], 1); t[i] ~ Normal(0, 1)", {"t": (6,)}),
        ("y ~ Normal(0, s); log(s) ~ Normal(0, 1)", {"s": ()}),
        ("k ~ OrderedLogistic(0, c); c ~ Normal(0, 1)", {"c": (2,)}),
        ("k ~ dordlogit(0, c(a, b)); a, b ~ Normal(0, 1)", {"a": (), "b": ()}),
        ("k ~ Categorical(p); p ~ Dirichlet(1)", {"p": (3,)}),
        (f"y ~ Normal(v[g, 2], 1); v[g] ~ MvNormal(0, R, s); {CORRELATED}", {"v": (3, 2), "R": (2, 2), "s": (2,)}),
        (
            f"y ~ Normal(a[g] + b[g], 1); c(a, b)[g] ~ MvNormal(0, R, s); {CORRELATED}",
            {"a": (3,), "b": (3,), "R": (2, 2), "s": (2,)},
        ),
        (f"c(y, y2) ~ MvNormal(m, R, s); m ~ Normal(0, 1); {CORRELATED}", {"m": (2,), "R": (2, 2), "s": (2,)}),
        ("y ~ Normal(a * z, 1); z ~ Normal(0, 1); a ~ Normal(0, 1)", {"a": (), "z_impute": (1,)}),
        ("y ~ Normal(mu, 1); mu = d * x; d = 2 * a; two = 2; a ~ Normal(0, two)", {"a": (), "d": ()}),
        ("y ~ Normal(mu, 1); save> mu = a * x; a ~ Normal(0, 1)", {"a": (), "mu": (6,)}),
    ],
)
def test_what_a_posterior_shows(text, expected):
    assert shapes(model_of(text, DATA)) == expected


@pytest.mark.parametrize(
    ("text", "bounds"),
    [
        ("y ~ Normal(0, p); p ~ Normal(0, 1)", (0, math.inf)),
        ("y ~ Normal(0, s); s = p; p ~ Cauchy(0, 1)", (0, math.inf)),
        ("y ~ Normal(0, p[g]); p[g] ~ Normal(0, 1)", (0, math.inf)),
        ("k ~ Binomial(5, p); p ~ Normal(0.5, 1)", (0, 1)),
        ("k ~ Binomial(5, p); p ~ Exp(1)", (-math.inf, 1)),
        ("y ~ Normal(p * x, 1); p ~ Normal(0, 1)", (-math.inf, math.inf)),
        ("y ~ Normal(0, exp(p)); p ~ Normal(0, 1)", (-math.inf, math.inf)),
        ("y ~ Normal(p[1], p[2]); p ~ Normal(0, 1)", (-math.inf, math.inf)),
        ('ulam(alist(y ~ dnorm(p, 1), p ~ dnorm(0, 1)), constraints=list(p="lower=2"))', (2, math.inf)),
    ],
)
def test_a_parameter_passed_directly_is_restricted(text, bounds):
    model = model_of(text, DATA)
    parameter = model.variables["p"]
    assert (parameter.lower, parameter.upper) == bounds
    assert any(note.code == "restricted" for note in model.notes) == any(map(math.isfinite, bounds))


@pytest.mark.parametrize(
    ("expression", "expected"),
    [
        ("-x^2", [0, -1, -4, -9, -16, -25]),
        ("k / 2", [0.5, 1, 1.5, 0.5, 1, 1.5]),
        ("1 < x <= 3", [0, 0, 1, 1, 0, 0]),
        ('(g == "ash") + (h != 0)', [0, 1, 1, 2, 0, 1]),
        ("a[g]", [30, 30, 10, 10, 20, 20]),
        ('x * (a["oak"] - a["elm"])', [0, 10, 20, 30, 40, 50]),
        ("ifelse(x > 2 & !(k == 2), x, min(x, 1))", [0, 1, 1, 3, 1, 5]),
        ("standardize(x) * sd(x) + mean(x)", [0, 1, 2, 3, 4, 5]),
        ("sum(c(1, 10, 100)[1:k])", [1, 11, 111, 1, 11, 111]),
        ("rowSums(spline(x, 5))", [1, 1, 1, 1, 1, 1]),
        ("cbind(x, k) @ c(1, 10)", [10, 21, 32, 13, 24, 35]),
        ("normal_lpdf(x | x, 1)", [-0.5 * math.log(2 * math.pi)] * 6),
    ],
)
def test_values_of_expressions(expression, expected):
    model = model_of(f"y ~ Normal(mu + a[g], 1); a[g] ~ Normal(0, 1); mu = {expression}", DATA)
    np.testing.assert_allclose(value_of(model, "mu", a=[10, 20, 30]), expected, atol=1e-12)


@pytest.mark.parametrize(
    ("column", "labels"),
    [
        ([10, 2, 10], [2, 10]),
        (["b", "a", "c"], ["a", "b", "c"]),
        (pd.Categorical(["low", "high", "low"], ["low", "mid", "high"]), ["low", "high"]),
    ],
)
def test_label_order(column, labels):
    model = model_of("y ~ Normal(a[g], 1); a[g] ~ Normal(0, 1)", y=[1, 2, 3], g=column)
    assert model.axes["g"].labels.tolist() == labels


def test_a_column_is_taken_once_for_each_label():
    model = model_of("y ~ Normal(a[g], 1); a[g] = b[site]; b[site] ~ Normal(0, 1)", DATA)
    assert value_of(model, "a", b=[1, 2]).tolist() == [1, 2, 1]


def test_a_column_that_varies_within_a_label_is_refused():
    with pytest.raises(DataError, match=r"(?s)`g` ash.*rows 3 and 4|`g` oak.*rows 1 and 2"):
        model_of("y ~ Normal(a[g], 1); a[g] ~ Normal(x, 1)", DATA)


def test_dropped_rows_take_no_part_in_learnt_constants():
    model = model_of("y ~ Normal(mu, 1); mu = b * z + mean(x); b ~ Normal(0, 1)", DATA, dropna=True)
    assert model.axes["row"].labels.tolist() == [1, 3, 4, 5, 6]
    np.testing.assert_allclose(value_of(model, "mu", b=0), 14 / 5)


def test_weights_repeat_rows():
    model = model_of("y ~ Normal(mu, 1); mu = b + mean(y); b ~ Normal(0, 1)", y=[1, 2, 5], n=[3, 0, 1], weights="n")
    assert model.data["y"].values.tolist() == [1, 1, 1, 5]
    assert value_of(model, "mu", b=0) == 2


def test_an_outcome_in_its_own_arguments_is_data():
    model = model_of("W ~ Binomial(n, p); n = W + L; p ~ Beta(1, 1)", W=6, L=3)
    assert value_of(model, "n", W=2) == 9


def test_line_order_changes_nothing():
    lines = ["y ~ Normal(mu, s)", "mu = a[g] + b * x", "a[g] ~ Normal(m, 1)", "b, m ~ Normal(0, 1)", "s ~ Exp(1)"]
    orders = [list(model_of("\n".join(np.random.default_rng(n).permutation(lines)), DATA).variables) for n in range(5)]
    assert all(order == orders[0] for order in orders)


def test_every_mistake_is_reported_at_once():
    with pytest.raises(SpecError) as caught:
        model_of("y ~ Normal(a + q, -1)\na ~ Uniform(3, 1)\nc ~ Normal(0, 1, 2)\nd = e\ne = d", DATA)
    found = sorted((problem.span.line, problem.code) for problem in caught.value.problems)
    assert [line for line, _ in found] == [1, 1, 2, 3, 4]


def test_a_prior_that_nothing_uses_is_a_warning():
    model = model_of("y ~ Normal(a, 1)\na ~ Normal(0, 1)\nb ~ Normal(0, 1)", DATA)
    assert [(note.code, note.severity, note.line) for note in model.notes] == [("unused-parameter", "warning", 3)]


@pytest.mark.parametrize(
    ("text", "expected"), [('a[oak] - a["ash"]', 20), ("mean(a) + mean(x)", 22.5), ("0 < a[elm]", 1)]
)
def test_queries(text, expected):
    query = analyse_query(model_of("y ~ Normal(a[g] * x, 1); a[g] ~ Normal(0, 1)", DATA), text)
    assert value_of(query.model, query.name, a=[10, 20, 30]) == expected
    assert query.is_condition == ("<" in text)
