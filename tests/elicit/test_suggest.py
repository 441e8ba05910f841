"""`suggest` fills each `?` so that the prior meets the expectations and is otherwise wide."""

import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import modelspec as ms

PEOPLE = pd.read_csv(Path(__file__).parents[2] / "examples" / "height_weight.csv")
ROWS = {"x": np.linspace(5, 35, 60), "g": list("abcdef") * 10}
HEIGHT = """height ~ Normal(mu, sigma)   # why?
mu = alpha + beta * (weight - 60)
alpha ~ Normal(?,  ?)
beta ~ Normal(mean = ?, sd = ?)
sigma ~ Exp(?)
"""
EXPECTED = HEIGHT + "expect 120 < height < 220\nexpect beta > 0\n"


def share_within(text, data, name, low, high):
    values = np.asarray(ms.Model(text, data).simulate(draws=4000, seed=9)[name])
    return ((low < values) & (values < high)).mean()


@pytest.fixture(scope="module")
def height():
    return ms.suggest(EXPECTED, PEOPLE)


def test_the_height_model(height):
    assert ms.check(height, PEOPLE, seed=1).ok
    assert 0.95 < share_within(height, PEOPLE, "height", 120, 220) < 0.999


def test_only_the_holes_change_and_their_numbers_are_round(height):
    numbers = re.fullmatch(
        re.escape(EXPECTED).replace(r"\?", "([0-9.]+)").replace("why([0-9.]+)", r"why\?"), height
    ).groups()
    assert len(numbers) == 5 and all(len(number.replace(".", "").strip("0")) <= 3 for number in numbers)


def test_the_outcome_is_never_read(height):
    assert ms.suggest(EXPECTED, PEOPLE.assign(height=5000.0)) == height
    assert ms.suggest(EXPECTED, PEOPLE[["weight"]]) == height


def test_a_logistic_regression():
    text = "y ~ Bernoulli(p); logit(p) = a + b * (x - 20); a ~ Normal(?, ?); b ~ Normal(?, ?); expect 0.05 < p < 0.95"
    filled = ms.suggest(text, ROWS)
    drawn = ms.Model(filled, ROWS).simulate(draws=4000, seed=9).attrs["parameters"]
    log_odds = drawn["a"][:, None] + drawn["b"][:, None] * (ROWS["x"] - 20)
    assert ms.check(filled, ROWS, seed=1).ok and 0.95 < (abs(log_odds) < np.log(19)).mean() < 0.999


def test_a_poisson_regression():
    text = "y ~ Poisson(rate); log(rate) = a + b * x; a ~ Normal(?, ?); b ~ Normal(?, ?); expect y < 200"
    filled = ms.suggest(text, ROWS)
    assert ms.check(filled, ROWS, seed=1).ok and 0.95 < share_within(filled, ROWS, "y", -1, 200) < 0.999


@pytest.mark.slow
@pytest.mark.parametrize(
    ("text", "low", "high"),
    [
        ("y ~ Normal(a + b * x, s); a ~ StudentT(?, ?, ?); b ~ LogNormal(?, ?); s ~ Uniform(?, ?)", 1e6, 2e6),
        ("y ~ Normal(a + b * x, s); a ~ Uniform(?, ?); b ~ Normal(0, ?); s ~ Gamma(?, ?)", -0.003, -0.001),
        ("y ~ Normal(a[g], s); a[g] ~ Normal(m, t); m ~ Normal(?, ?); t ~ HalfNormal(?); s ~ HalfCauchy(?)", 0, 100),
        ("y ~ Normal(m + a[g], 1); a[g] ~ Normal(0, ?); m ~ Normal(?, 3)", 50, 100),
        ("log(y) ~ Normal(a + b * (x - 20), s); a ~ Normal(?, ?); b ~ Normal(0, ?); s ~ Normal(0, ?)", 100, 1e5),
        ("y ~ Normal(top * x / (half + x), s); top ~ LogNormal(?, ?); half ~ LogNormal(?, ?); s ~ Exp(?)", 10, 500),
        ("y ~ Binomial(20, p); p ~ Beta(?, ?)", 1, 15),
        ("y ~ Poisson(r); r ~ Gamma(mean = ?, sd = ?)", 5, 100),
        ("y ~ Poisson(r); r ~ Exp(?)", 0, 1000),
    ],
)
def test_other_families_and_scales(text, low, high):
    filled = ms.suggest(f"{text}; expect {low} < y < {high}", ROWS)
    assert 0.955 < share_within(filled, ROWS, "y", low, high) < 0.995


def test_expectations_on_parameters_alone():
    filled = ms.suggest(
        "y ~ Normal(a + b, 1); a ~ Normal(?, ?); b ~ Normal(?, ?); expect 10 < a < 20; expect -1 < b < 1"
    )
    assert "a ~ Normal(15, 2); b ~ Normal(0, 0.4)" in filled


def test_a_spec_with_no_holes_is_returned_as_it_is():
    assert ms.suggest("y ~ Normal(a, 1)  # ?\na ~ Normal(0, 1)") == "y ~ Normal(a, 1)  # ?\na ~ Normal(0, 1)"


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (HEIGHT, "expect LOW < height < HIGH"),
        (HEIGHT + "expect beta > 0", "expect LOW < height < HIGH"),
        (HEIGHT + "expect height > 0", "expect height < HIGH"),
        ("y ~ Bernoulli(p); logit(p) = a; a ~ Normal(?, ?); expect 0 < p < 1", "expect LOW < p < HIGH"),
        ("y ~ NegativeBinomial(9, k); k ~ Gamma(?, ?); expect y < 300", "expect LOW < k < HIGH"),
        (EXPECTED + "expect height > 300", r"\(line 6\) and `expect height > 300` \(line 8\) clash"),
        (EXPECTED + "expect alpha > 500", r"\(line 6\) and `expect alpha > 500` \(line 8\) clash"),
        (EXPECTED + "expect beta > 100", r"\(line 6\) and `expect beta > 100` \(line 8\) clash"),
        (EXPECTED.replace("mean = ?", "mean = 0"), r"`expect beta > 0` \(line 7\) clashes with `beta ~"),
        ("y ~ Poisson(r); r ~ Gamma(?, ?); expect 9 < y < 12", "can't be met by any prior"),
        ("height ~ Normal(a, ?); a ~ Normal(0, 1)", "can only stand for"),
        ("height ~ Normal(a, 1); a ~ Normal(0, 2 * ?)", "can only stand for"),
    ],
)
def test_what_is_lacking_or_clashes_is_named(text, words):
    with pytest.raises(ms.SpecError, match=words):
        ms.suggest(text, PEOPLE)
