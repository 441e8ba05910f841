"""Faults that users of other tools have met, most of them silent. The right answers are closed forms."""

from itertools import permutations

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import modelspec as ms
from modelspec.inference.log_likelihood import pointwise
from tests.pymc_backend.densities import logp_at


def error_of(spec, data, kind=ms.SpecError):
    with pytest.raises(kind) as caught:
        ms.fit(spec, data)
    return str(caught.value)


def scores(model, outcome, **point):
    return pointwise(model.ir, {name: np.array([value], float) for name, value in point.items()}, outcome)[0]


def mean_of(name, spec, data):
    return ms.fit(spec, data, checks=False, seed=1, progress=False).summary().loc[name, "mean"]


@pytest.mark.parametrize("mean", ["a + b*x", "a", "exp(a) * x", "twice + x\ntwice = 2 * a", "ifelse(x > 0, a, b)"])
def test_an_indexed_parameter_without_its_index_where_the_lengths_match(mean):
    spec = f"y ~ Normal(mu, 1)\na[shift] ~ Normal(0, 5)\nb ~ Normal(0, 1)\nmu = {mean}"
    message = error_of(spec, {"shift": ["night", "day"], "x": [0, 1], "y": [3, 8]})
    assert "`a` has one value for each label of `shift` (line 2)" in message
    assert "Write `a[shift]`" in message


@pytest.mark.parametrize("labels", [["night", "day"], [1, 2]])
def test_an_index_on_a_plain_parameter(labels):
    message = error_of("y ~ Normal(a[shift], 1)\na ~ Normal(0, 5)", {"shift": labels, "y": [3, 8]})
    assert message.startswith("line 1: `a` is indexed here, but its prior on line 2")
    assert "`a[shift] ~ ...`" in message


def test_inline_expressions_and_line_order_change_nothing():
    named = ["y ~ Normal(mu, s)", "mu = b*load", "s = 0.5 + 0.5*load^2", "b ~ Normal(0, 10)"]
    inline = ["y ~ Normal(b*load, 0.5 + 0.5*load^2)", "b ~ Normal(0, 10)"]
    for lines in (*permutations(named), *permutations(inline)):
        model = ms.Model("\n".join(lines), {"load": [0, 1, 2], "y": [0, 2, 2]})
        np.testing.assert_allclose(scores(model, "y", b=1), [-0.2258, -1.4189, -1.8352], atol=5e-5)


@pytest.mark.parametrize(
    ("mean", "expected"),
    [("2 * m", 10), ("10 / m", 2), ("m^2", 25), ("-m^2", -25), ("1 - m", -4), ("2^m^0", 2), ("k / n", 0.5)],
)
def test_a_definition_is_a_value_and_not_pasted_text(mean, expected):
    model = ms.Model(f"y ~ dnorm({mean}, 1), m <- b + 3, b ~ dnorm(0, 1)", {"y": [0.0], "k": [1], "n": [2]})
    np.testing.assert_allclose(scores(model, "y", b=2), stats.norm.logpdf([expected]))


LINE = "y ~ Normal(mu, 1)\nmu = a + b*x\na ~ Normal(0, 10)\nb ~ Normal(0, 10)"
POINTS = {"x": [-1, 0, 1], "y": [-2, 0, 2]}


@pytest.mark.parametrize(("name", "line"), [("b", 4), ("mu", 2)])
@pytest.mark.parametrize("stray", [[7, 7, 7], [1, 2, 3], 7])
def test_a_column_that_shadows_a_name(name, line, stray):
    message = error_of(LINE, POINTS | {name: stray})
    assert message.startswith(f"line {line}:")
    assert f"a column called `{name}`" in message


def test_a_column_that_shadows_an_indexed_parameter():
    message = error_of("y ~ Normal(a[x], 1)\na[x] ~ Normal(0, 1)", POINTS | {"a": [7, 7, 7]})
    assert message.startswith("line 2: `a` is a parameter here, but the data also have a column called `a`")


def test_a_column_that_the_spec_does_not_name_is_no_matter():
    assert mean_of("b", LINE, POINTS | {"B": [7, None, 7]}) == pytest.approx(4 / 2.01, abs=0.04)


GROWTH = "mass ~ Normal(mu, 1)\nmu = a + slope*age\na ~ Normal(0, 5)\nslope ~ Normal(0, 1)"


@pytest.mark.parametrize(
    ("right", "wrong", "column", "parts"),
    [
        ("slope ~", "slpoe ~", "mass", ["line 2: `slope` is undefined", "`slpoe`, on line 4"]),
        ("Normal(mu, 1)", "a + slope*age", "mass", ["line 1: A distribution is needed after `~`"]),
        ("a ~", "a =", "mass", ["line 3:", "`~` rather than `=`"]),
        ("", "", "Mass", ["Nothing is observed", "Did you mean `Mass`?"]),
    ],
)
def test_a_misspelt_or_malformed_statement(right, wrong, column, parts):
    message = error_of(GROWTH.replace(right, wrong), {"age": [1, 2, 3], column: [2, 4, 6]})
    assert all(part in message for part in parts)
    assert message.count("fix:") == 1


@pytest.mark.parametrize(
    ("distribution", "values", "found"),
    [
        ("Poisson(r)", [0.9, 1.9, 2.9], "0.9 in row 1, but Poisson needs whole numbers"),
        ("Poisson(r)", [1, -2, 3], "-2 in row 2"),
        ("NegativeBinomial(r, 2)", [1, 2, 2.5], "2.5 in row 3"),
        ("ZeroInflatedPoisson(0.1, r)", [0, 0.5], "0.5 in row 2"),
        ("Mixture(0.5, Poisson(r), Poisson(9))", [0, 0.5], "0.5 in row 2"),
        ("Binomial(3, r)", [3, 4], "4 in row 2, but it can't be above its number of trials"),
        ("Bernoulli(r)", [1, 2], "2 in row 2"),
        ("LogNormal(r, 1)", [1, 0], "0 in row 2"),
        ("Beta(r, 2)", [0.5, 1.5], "1.5 in row 2"),
    ],
)
def test_an_impossible_outcome(distribution, values, found):
    spec = f"visits ~ {distribution}\nr ~ Gamma(1, 1)"
    assert f"`visits` is {found}" in error_of(spec, {"visits": values}, ms.DataError)


def test_whole_numbers_stored_as_decimals_are_counts():
    assert mean_of("r", "visits ~ Poisson(r); r ~ Gamma(1, 1)", {"visits": [1.0, 2.0, 3.0]}) == pytest.approx(1.75)


GRADES = "grade ~ OrderedLogistic(0, cuts)\ncuts ~ Normal(0, 1.5)"
WORDS = ["low", "mid", "mid", "high"]


@pytest.mark.parametrize("grades", [[1, 2, 2, 3], [0, 1, 1, 2], pd.Categorical(WORDS, ["low", "mid", "high"], True)])
def test_an_ordinal_outcome_in_any_coding(grades):
    model = ms.Model(GRADES, pd.DataFrame({"grade": grades}))
    np.testing.assert_allclose(
        np.exp(scores(model, "grade", cuts=[-1, 1])), [0.2689, 0.4621, 0.4621, 0.2689], atol=5e-5
    )
    assert set(np.ravel(model.simulate(fix={"cuts": [-1, 1]}, draws=50, seed=1)["grade"])) == set(grades)


def test_an_ordinal_outcome_of_plain_text_is_refused():
    assert "no order" in error_of(GRADES, {"grade": WORDS}, ms.DataError)


@pytest.mark.parametrize(
    ("distribution", "at", "density", "mean", "variance"),
    [
        ("dgampois(6, 2)", 0, 0.0625, 6, 24),
        ("dzipois(0.2, 2)", 0, 0.2 + 0.8 * np.exp(-2), 1.6, 2.24),
        ("dgamma2(6, 2)", 2, np.exp(-1) / 4, 6, 12),
        ("dexp(4)", 1, 4 * np.exp(-4), 0.25, 1 / 16),
        ("dnorm(sd = 2, mean = 5)", 5, stats.norm.pdf(0, scale=2), 5, 4),
    ],
)
def test_a_density_and_its_draws_agree_on_the_arguments(distribution, at, density, mean, variance):
    spec = f"alist(y ~ {distribution})"
    assert np.exp(logp_at(ms.Model(spec, {"y": [at]}).to_pymc(), {})) == pytest.approx(density)
    drawn = np.asarray(ms.Model(spec).simulate(draws=40_000, seed=1)["y"])
    assert (drawn.mean(), drawn.var()) == pytest.approx((mean, variance), rel=0.05)


def test_a_wide_prior_does_not_stop_the_whole_workflow():
    spec = "calls ~ Poisson(lam)\nlog(lam) = a + b*temp\na ~ Normal(0, 10)\nb ~ Normal(0, 10)"
    fit = ms.fit(spec, {"temp": [18, 19, 20], "calls": [3, 4, 6]}, draws=300, seed=1, progress=False)
    failures = [finding.message for finding in fit.check().findings if finding.code.startswith("prior-")]
    assert any(all(f"`{name}" in message for name in ("calls", "b", "temp")) for message in failures)
    assert not (fit.idata["prior_predictive"]["calls"] < 0).any()
    middle, b = np.meshgrid(np.linspace(-1, 4, 300), np.linspace(-2, 2, 300))  # the log rate at 19, and the slope
    density = stats.norm.pdf(middle - 19 * b, scale=10) * stats.norm.pdf(b, scale=10)
    for temp, calls in ((18, 3), (19, 4), (20, 6)):
        density *= stats.poisson.pmf(calls, np.exp(middle + b * (temp - 19)))
    slope = fit.summary().loc["b"]
    assert slope["mean"] == pytest.approx(np.average(b, weights=density), abs=5 * slope["mcse_mean"])
    assert slope["mean"] > 0
