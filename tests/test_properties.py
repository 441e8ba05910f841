"""Properties of whole models. `EXAMPLES=20 pytest tests/test_properties.py` tries twenty times as many."""

import os
import re
from contextlib import suppress

import numpy as np
import pytest
from hypothesis import HealthCheck, example, given, settings
from hypothesis import strategies as st

import modelspec as ms
from modelspec import distributions
from modelspec.engine.density import Density
from modelspec.engine.graphs import graph_work
from modelspec.functions.records import FUNCTION_NAMES
from modelspec.pymc_backend import lower
from tests.engine.oracle import assert_matches_pymc
from tests.syntax.test_properties import texts


def seeded(examples):
    return settings(
        max_examples=examples * int(os.environ.get("EXAMPLES", 1)),
        deadline=None,
        database=None,
        suppress_health_check=list(HealthCheck),
    )


DATA = {
    "y": np.array([0.3, -1.2, 0.8, 2.1, -0.4, 1.1]),
    "x": np.array([-1.0, 0.5, 0.0, 1.5, -0.5, 1.0]),
    "t": np.array([0.2, 1.4, 3.0, 0.7, 2.2, 0.9]),
    "k": np.array([0, 3, 1, 0, 5, 2]),
    "d": np.array([0, 1, 1, 0, 1, 0]),
    "r": np.array([1, 3, 2, 2, 3, 1]),
    "g": np.array(["oak", "ash", "oak", "elm", "ash", "elm"]),
    "B": np.sin(np.arange(12.0)).reshape(6, 2),
    "gappy": np.array([0.5, np.nan, -1.0, 0.2, 1.3, 0.0]),
}

# Valid models: an outcome with a linear model `m` and a scale `s`, and terms for `m` with the lines that they need.
OUTCOMES = [
    "y ~ Normal(m, s)",
    "y ~ StudentT(4, m, s) T[-3, ]",
    "y ~ Mixture(0.3, Normal(m, s), Laplace(0, 1))",
    "y | d == 1 ~ Normal(m, s); y | d == 0 ~ Cauchy(m, 1)",
    "y ~ custom(normal_lpdf(y | m, s))",
    "log(t) ~ Normal(m, s)",
    "t ~ Gamma(mean = exp(m), sd = s)",
    "t ~ Censored(Weibull(s, exp(m)), right = d == 0)",
    "k ~ NegativeBinomial(rate, s); log(rate) = m",
    "k ~ ZeroInflatedPoisson(s / (1 + s), exp(m))",
    "k ~ Binomial(7, p); logit(p) = m * s",
    "d ~ Bernoulli(p); probit(p) = m / (1 + s)",
    "r ~ OrderedLogistic(m * s, cuts); cuts ~ Normal(0, 2)",
    "r ~ Categorical(softmax(m, s, 0))",
    "c(y, t) ~ MvNormal(c(m, 1), R, c(s, 1)); R ~ LKJCorr(2)",
]
TERMS = [
    ("b * (x - mean(x))", "b ~ {real}"),
    ("e * standardize(x)^2", "e ~ {positive}"),
    ("a[g]", "a[g] ~ Normal(0, tau); tau ~ {positive}"),
    ("u[g] + v[g] * x", "c(u, v)[g] ~ MvNormal(0, Rho, scales); Rho ~ LKJCorr(2); scales ~ {positive}"),
    ('f * (g == "oak")', "f ~ {real}"),
    ("B @ w", "w ~ {real}"),
    ("spline(x, 4) @ knots", "knots ~ {real}"),
    ("h * gappy", "h ~ {real}; gappy ~ Normal(0, 1)"),
    ("sum(steps[1:k + 1])", "simplex[6]: steps ~ Dirichlet(2)"),
    ("max(x, hinge)", "hinge ~ {real}"),
]
PRIORS = {
    "real": ["Normal(0, 1)", "Cauchy(0, 1)", "Uniform(-2, 2)", "Normal(0, 1) T[-1, ]", "Flat()", "Logistic(0, 1)"],
    "positive": ["Exp(1)", "HalfNormal(1)", "LogNormal(0, 1)", "Gamma(2, 2)", "Beta(2, 2)", "HalfCauchy(1)"],
}


@st.composite
def valid_models(draw):
    terms = draw(st.lists(st.sampled_from(TERMS), min_size=1, max_size=3, unique=True))
    parts = [draw(st.sampled_from(OUTCOMES)), "s ~ {positive}", "m = " + " + ".join(term for term, _ in terms)]
    text = "; ".join([*parts, *(lines for _, lines in terms)])
    return re.sub(r"\{(\w+)\}", lambda kind: draw(st.sampled_from(PRIORS[kind[1]])), text).split("; ")


def lowered(lines, data=DATA):
    with graph_work():
        return lower(ms.Model("\n".join(lines), data).fittable()).pymc


@seeded(8)
@given(valid_models())
def test_the_tape_has_pymcs_density(lines):
    assert_matches_pymc(lowered(lines), points=2, spread=0.5, tolerance=1e-6)


@seeded(8)
@given(valid_models(), st.permutations(range(6)), st.randoms(use_true_random=False))
def test_the_order_of_lines_and_of_rows_changes_no_density(lines, rows, random):
    shuffled = lowered(random.sample(lines, len(lines)), {name: column[rows] for name, column in DATA.items()})
    first, second = Density(lowered(lines)), Density(shuffled)
    assert str(first.shapes) == str(second.shapes)
    point = np.random.default_rng(0).normal(0, 0.5, first.size)
    (value, gradient), (other, other_gradient) = first.value_and_gradient(point), second.value_and_gradient(point)
    assert np.isfinite(value)
    np.testing.assert_allclose([other, *other_gradient], [value, *gradient], rtol=1e-8, atol=1e-8)


# Senseless models: the lines of a valid one, with anything at all put among them or in place of a part.
ALL_DATA = DATA | {"N": 6, "K": 3, "D": abs(DATA["x"][:, None] - DATA["x"]), "three": [1.0, 2, 3]}
names = st.sampled_from([*ALL_DATA, "m", "s", "p1", "p1", "p2", "p2"])
leaves = names | st.sampled_from(["0", "1", "2", "3", "0.5", "-1", "1e300", "Inf", '"oak"', "c(1, 2)", "c(p1, p2)"])
subscripts = st.lists(names | st.sampled_from(["i", "1", "2", "1:2", "1:r", "", "g", "r"]), min_size=1, max_size=2)


def calls(functions, arguments):
    """Mostly with a number of arguments that the function takes."""
    return st.sampled_from(functions).flatmap(
        lambda pair: st.lists(arguments, min_size=pair[1], max_size=pair[1]).map(
            lambda given: f"{pair[0]}({', '.join(given)})"
        )
    )


FUNCTIONS = sorted(
    {(one.names[0], count) for one in FUNCTION_NAMES.values() for count in range(5) if one.takes(count)}
    | {("normal_lpdf", 3), ("poisson_lccdf", 2), ("multi_normal_lpdf", 3), ("categorical_lpmf", 2)}
)
FAMILIES = [(name, len(family.arguments)) for name, family in distributions.FAMILIES.items()]
operators = st.sampled_from(["+", "-", "*", "/", "^", "@", ".*", "<", "==", "&"])
expressions = st.recursive(
    leaves,
    lambda inner: st.one_of(
        st.builds("({} {} {})".format, inner, operators, inner),
        st.builds("{}[{}]".format, names, subscripts.map(", ".join)),
        calls(FUNCTIONS, inner),
    ),
    max_leaves=4,
)
plain = calls([*FAMILIES, *[("MvNormal", 3), ("Normal", 2)] * 5], leaves | expressions)
stated = st.one_of(
    plain,
    plain,
    st.builds("{} T[{}, {}]".format, plain, leaves | st.just(""), leaves | st.just("")),
    st.builds("Mixture({}, {}, {})".format, leaves, plain, plain),
    st.builds("Censored({}, left = {})".format, plain, expressions),
    st.builds("custom({})".format, expressions),
)
LEFT_SIDES = """{0};{0};{0};{0}[g];{0}[i];{0}[g, r];{0}[K];{0}[1];log({0});c({0}, q);c({0}, q)[g];vector[2]: {0};
vector[N]: {0};vector[2]: {0}[g];matrix[2, g]: {0};matrix[N, 2]: {0};ordered[2]: {0};simplex[3]: {0};
corr_matrix[2]: {0};cholesky_factor_corr[2]: {0};gq> {0}"""
left_sides = st.sampled_from(LEFT_SIDES.replace("\n", "").split(";"))


@st.composite
def senseless_models(draw):
    lines = ["y ~ Normal(m, s)", "m = p1 + p2 * x", "s ~ Exp(1)", "p1 ~ Normal(0, 1)", "p2 ~ Normal(0, 1)"]
    for position in draw(st.lists(st.integers(0, 5), min_size=1, max_size=2, unique=True)):
        name = draw(st.sampled_from([*"ytkdrgB", "gappy", "absent"])) if position in (0, 5) else lines[position][:2]
        left = draw(left_sides if 0 < position < 5 else st.just("{}") | left_sides).format(name.strip())
        line = draw(
            st.one_of(
                st.builds("{} ~ {}".format, st.just(left), stated),
                st.builds("{} | {} ~ {}".format, st.just(left), expressions, stated)
                if position in (0, 5)
                else st.builds("{} {} {}".format, st.just(left), st.sampled_from(["=", "<-"]), expressions),
                st.builds("{} = {}".format, st.just(left), expressions)
                if position == 1
                else st.builds("{} ~ {}".format, st.just(left), plain),
            )
        )
        lines[position : position + 1] = [line]
    return "\n".join([*lines, *draw(st.lists(expressions.map("expect {} > 0".format), max_size=1))])


def assert_a_model_or_a_clear_error(text, **options):
    try:
        model = ms.Model(text, ALL_DATA, **options)
    except ms.ModelspecError as error:
        assert all(re.fullmatch(r"[A-Z`].*[.?]", problem.fix, re.DOTALL) for problem in error.problems), str(error)
        return
    with suppress(ms.ModelspecError):
        ms.check(model, draws=30, seed=0)
    with suppress(ms.ModelspecError):
        model.fittable()
        model.to_pymc()


@seeded(200)
@given(texts)
def test_any_text_gives_a_model_or_an_error(text):
    assert_a_model_or_a_clear_error(text)


@pytest.mark.filterwarnings("error")
@example("y ~ Normal(m, 1); m = ifelse(1, -1, b); b ~ Normal(0, 1)", {})
@example("y ~ Normal(m, s); m ~ Normal(y, g); s ~ Exp(1); expect y[y] > 0", {})
@example("y ~ Normal(m, 1); m = var(b); b ~ Normal(0, 1)", {})
@example("y ~ Normal(b, 1); b ~ HurdleGamma(0.5, 1, 1)", {})
@example("y ~ Normal(0, s); s ~ VonMises(r, x)", {"weights": "k"})
@example("g ~ Categorical(softmax(b, 1, 2, 3)); b ~ Normal(0, 1)", {})
@seeded(300)
@given(senseless_models(), st.sampled_from([{}, {}, {}, {"dropna": True}, {"weights": "k"}]))
def test_a_senseless_spec_gives_a_model_or_an_error(text, options):
    assert_a_model_or_a_clear_error(text, **options)
