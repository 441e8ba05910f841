"""Compression keeps the density, and leaves few rows."""

import tracemalloc

import numpy as np
import pytest

from modelspec import ir
from modelspec.rewrites import compress
from tests.models import model_of
from tests.rewrites.cases import assert_same_density, model, table

AB = "; a, b ~ Normal(0, 2)"
ABS = AB + "; s ~ Exponential(1)"
GROUPS = "; a[g] ~ Normal(0, 1); b[g] ~ Normal(0, 1); s ~ Exponential(1)"

LEAST_SQUARES = {
    "a line": "y ~ Normal(a + b * x, s)" + ABS,
    "definitions and products": "y ~ Normal(m, s); m = (a + slope * w) * (1 - x) / 2; slope = exp(b) - a * b" + ABS,
    "division by an unknown": "y ~ Normal((a - x) / s + ifelse(w > 0, b, 2), s)" + ABS,
    "a known mean": "y ~ Normal(x, s); s ~ Exponential(1)",
    "lognormal": "size ~ LogNormal(a + b * x, s)" + ABS,
    "a transformed outcome": "log10(size) ~ Normal(a + b * x, s)" + ABS,
    "known sds": "y ~ Normal(a + b * x, se)" + AB,
    "weighted sds": "y ~ Normal(a + b * x, se * s)" + ABS,
    "missing outcomes": "gappy ~ Normal(a + b * x, s)" + ABS,
    "a matrix": "y ~ Normal(X @ b, s); vector[3]: b ~ Normal(0, 1); s ~ Exponential(1)",
    "collinear columns": "y ~ Normal(a + b * x + s * 2 * x, s)" + ABS,
    "varying effects": "y ~ Normal(a[g] + b[g] * x + s * w, s)" + GROUPS,
    "crossed groups": "y ~ Normal(a[g] + b[h] * x, 1); a[g] ~ Normal(0, 1); b[h] ~ Normal(0, 1)",
    "an sd for each group": "y ~ Normal(a[g] + b[g] * x, exp(t[g]) * s); t[g] ~ Normal(0, 1)" + GROUPS,
    "a curve at few doses": "y ~ Normal(a * exp(-s * dose) + b * x, s)" + ABS,
    "two regimes": "y | x > 0 ~ Normal(a + b * w, s); y | x <= 0 ~ Normal(b * x, 1)" + ABS,
    "a chain of outcomes": "y ~ Normal(a + b * x, s); x ~ Normal(b * w, 1)" + ABS,
}
REPEATED = {
    "bernoulli": "yes ~ Bernoulli(p); logit(p) = a + b * dose" + AB,
    "binomial": "hits ~ Binomial(trials, p); logit(p) = a + b * dose" + AB,
    "poisson": "count ~ Poisson(r); log(r) = a + b * dose" + AB,
    "an exposure": "count ~ Poisson(se * r); log(r) = a + b * dose" + AB,
    "an offset": "count ~ Poisson(r); log(r) = a + log(se) + b * dose" + AB,
    "ordinal": "grade ~ OrderedLogistic(b * dose, c); b ~ Normal(0, 1); c ~ Normal(0, 2)",
    "any family": "count ~ NegativeBinomial(exp(a + b * dose), s)" + ABS,
    "truncated": "trials ~ Poisson(exp(a + b * dose)) T[1, ]" + AB,
    "two outcomes": "yes ~ Bernoulli(inv_logit(a * dose)); dose ~ Poisson(exp(b))" + AB,
    "conditional lines": "yes | dose > 0 ~ Bernoulli(inv_logit(a)); yes | dose == 0 ~ Bernoulli(inv_logit(b))" + AB,
}


def longest(compressed):
    """The most rows of anything that the density reads."""
    parts = [*compressed.variables.values(), *compressed.factors]
    expressions = [expression for part in parts for expression in part.expressions]
    read = compressed.ancestors(*expressions) | {outcome.name for outcome in compressed.outcomes}
    arrays = [node.value for node in ir.nodes(*expressions) if isinstance(node, ir.Const)]
    arrays += [data.values for name, data in compressed.data.items() if name in read]
    return max(len(array) for array in arrays if array.ndim)


@pytest.mark.parametrize("text", [*LEAST_SQUARES.values(), *REPEATED.values()], ids=[*LEAST_SQUARES, *REPEATED])
def test_the_density_is_the_same_on_fewer_rows(text):
    written = model(text, rows=240)
    compressed = compress(written)
    assert longest(compressed) <= 60
    assert_same_density(written, compressed)


def test_many_groups_get_a_factor_each():
    written = model("y ~ Normal(a[g] + b[g] * x + s * w, s)" + GROUPS, rows=1500, groups=150)
    compressed = compress(written)
    assert longest(compressed) == 2 * 150 + 2
    assert_same_density(written, compressed)


@pytest.mark.parametrize(
    "text",
    [
        "y ~ Normal(a * exp(b * x), s)" + ABS,
        "y ~ Normal(a, exp(b * x))" + AB,
        "yes ~ Bernoulli(inv_logit(a + b * x))" + AB,
        "yes ~ Bernoulli(inv_logit(m - mean(m))); m = a + b * dose" + AB,
        "yes ~ Bernoulli(inv_logit(a * gappy)); gappy ~ Normal(b, 1)" + AB,
        "yes ~ Bernoulli(inv_logit(m)); m = a + b * dose; m ~ Normal(0, 9)" + AB,
        "y | x > 0 ~ Normal(a + b * w, s); y | x <= 0 ~ StudentT(3, b * x, 1)" + ABS,
    ],
)
def test_rows_that_must_stay_do(text):
    written = model(text)
    compressed = compress(written)
    assert longest(compressed) == 120
    assert_same_density(written, compressed)


@pytest.mark.parametrize("mean", ["a + b * year", "a + b * year + c[g] * (year - 1e6)", "a + (b + c[g]) * year"])
def test_no_digits_are_lost_far_from_zero(mean):
    """At the least-squares fit, X'X would be wrong in the first digit."""
    data = table(rows=3000, groups=150)
    compressed = compress(model_of(f"y ~ Normal({mean}, 1); a, b ~ Flat()" + "; c[g] ~ Flat()" * ("c" in mean), data))
    point = {"a": np.array([0.3 - 0.5e6]), "b": np.array([0.5]), "c": np.zeros((1, 150))}
    residuals = data["y"] - 0.3 - 0.5 * (data["year"] - 1e6)
    (factor,) = compressed.factors
    found = ir.Evaluator(compressed, point)(factor.distribution.density)[0]
    assert found == pytest.approx(-(residuals @ residuals + 3000 * np.log(2 * np.pi)) / 2, abs=1e-4)


def test_memory_is_a_few_columns():
    rows, rng = 300_000, np.random.default_rng(0)
    data = {name: rng.normal(size=rows) for name in ["y", *(f"x{k}" for k in range(8))]}
    terms, priors = (" + ".join(f"b{k} * x{k}" for k in range(8)), ", ".join(f"b{k}" for k in range(8)))
    written = model_of(f"y ~ Normal(a + {terms}, s); a, {priors} ~ Normal(0, 1); s ~ Exponential(1)", data)
    tracemalloc.start()
    compressed = compress(written)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert longest(compressed) == 10
    assert peak < 12 * rows * 8
