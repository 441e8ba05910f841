"""The worked examples of a first course: exact to the digits printed, and by NUTS within Monte Carlo error."""

from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import modelspec as ms

ROOT = Path(__file__).parents[1]
ADULTS = ROOT / "examples/height_weight.csv"
SHOOTINGS = ROOT / "examples/shootings.csv"
SIX_OF_TEN = {"right": 6, "trials": 10}
DATA = {
    "poll": {"yes": 279, "asked": 509},
    "tea_taster": SIX_OF_TEN,
    "musician": SIX_OF_TEN,
    "guesser": SIX_OF_TEN,
    "swans": {"white": [1] * 8},
    "shootings": SHOOTINGS,
    "shootings_flat": SHOOTINGS,
}
ERRORS = 4.5  # Monte Carlo standard errors

both_methods = pytest.mark.parametrize("method", ["exact", "nuts"])


def spec(name):
    return ROOT / "models" / f"{name}.model"


@cache
def fitted(name, method):
    weights = "years" if DATA[name] is SHOOTINGS else None
    return ms.fit(spec(name), DATA[name], method=method, weights=weights, seed=1, checks=False)


def printed(digits, error=0.0):
    """Equal to `digits` when rounded to as many places, give or take a Monte Carlo error."""
    return pytest.approx(float(digits), rel=0, abs=0.50001 * 10.0 ** -len(digits.partition(".")[2]) + ERRORS * error)


# The Monte Carlo error of each figure, as a multiple of the mean's. For a normal posterior the median's is 1.25 and
# that of a 2.5% quantile 2.7. A shortest interval and a smoothed mode converge more slowly.
FIGURES = {
    "mean": (lambda found: found.mean, 1),
    "sd": (lambda found: found.sd, 1),
    "median": (lambda found: found.median, 1.3),
    "mode": (lambda found: found.mode, 4),
    "eti lower": (lambda found: found.eti(0.95)[0], 3),
    "eti upper": (lambda found: found.eti(0.95)[1], 3),
    "hpd lower": (lambda found: found.hpd(0.95)[0][0], 4),
    "hpd upper": (lambda found: found.hpd(0.95)[0][1], 4),
}
ESTIMATES = {
    "poll": {
        "mean": "0.547945", "sd": "0.021995", "mode": "0.548134", "eti lower": "0.5046756", "eti upper": "0.5908593",
    },
    "guesser": {
        "mean": "0.3500000", "median": "0.344909", "mode": "0.333333", "eti lower": "0.1628859",
        "eti upper": "0.5655016", "hpd lower": "0.1537483", "hpd upper": "0.5543178",
    },
    "swans": {"mode": "1.0000000", "hpd upper": "1.0000000"},
    "shootings": {"mean": "1.832000", "eti lower": "1.38844", "eti upper": "2.33610"},
    "shootings_flat": {"eti lower": "1.41006", "eti upper": "2.38634"},
}  # fmt: skip


@pytest.mark.parametrize(
    ("name", "posterior"),
    [
        ("poll", "Beta(280, 231)"),
        ("tea_taster", "Beta(7, 5)"),
        ("musician", "Beta(8, 5)"),
        ("guesser", "Beta(7, 13)"),
        ("swans", "Beta(9, 1)"),
        ("shootings", "Gamma(57.25, 31.25)"),
        ("shootings_flat", "Gamma(56, 30)"),
    ],
)
def test_the_posterior_is_exact_by_default_and_is_named(name, posterior):
    fit = fitted(name, "auto")
    assert fit.method == "exact"
    assert any(posterior in finding.message for finding in fit.check().findings)


@both_methods
@pytest.mark.parametrize("name", ESTIMATES)
def test_estimates_and_intervals(name, method):
    found = fitted(name, method).estimate("rate" if DATA[name] is SHOOTINGS else "theta")
    assert (found.mcse == 0) == (method == "exact")
    assert len(found.hpd(0.95)) == 1
    for figure, digits in ESTIMATES[name].items():
        compute, multiple = FIGURES[figure]
        assert compute(found) == printed(digits, multiple * found.mcse), figure


@both_methods
@pytest.mark.parametrize(
    ("name", "condition", "value", "odds"),
    [
        ("poll", "theta > 0.5", "0.985037", "65.83"),
        ("tea_taster", "theta > 0.5", "0.725586", "2.64413"),
        ("musician", "theta > 0.5", "0.806152", "4.15869"),
        ("guesser", "theta > 0.5", "0.083534", "0.091148"),
        ("swans", "white == 1", "0.9000000", "9.000000"),
        ("shootings", "shootings >= 7", "0.0034121", "0.003424"),
    ],
)
def test_probabilities_and_odds(name, condition, value, odds, method):
    found = fitted(name, method).prob(condition)
    assert found.mcse == 0 if method == "exact" else 0 < found.mcse < 0.015
    assert found.value == printed(value, found.mcse)
    assert found.odds == printed(odds, found.mcse / (1 - found.value) ** 2)


@both_methods
def test_the_guessers_error_and_precision(method):
    theta = fitted("guesser", method).estimate("theta")
    share = 2 * theta.mcse / theta.sd  # the relative error of a variance
    assert theta.mse(theta.mean) == printed("0.0108333", 0.0108 * share)
    assert theta.mse(1 / 3) == printed("0.0111111", 0.0111 * share)
    assert theta.precision == printed("92.3077", 92 * share)


@both_methods
@pytest.mark.parametrize(
    ("name", "figures"), [("guesser", [0.1, 0.6, 0.35, 0.5]), ("shootings", [1.8, 55 / 30, 1.832, 0.04])]
)
def test_shrinkage(name, figures, method):
    row = fitted(name, method).shrinkage().iloc[0]
    assert list(row[["prior_mean", "data_estimate", "posterior_mean", "weight"]]) == pytest.approx(figures)


@pytest.mark.parametrize("seen", [1, 30, 1000])
def test_the_rule_of_succession(seen):
    each = ms.fit(spec("swans"), {"white": [1] * seen}, checks=False)
    assert each.prob("white == 1").value == pytest.approx((seen + 1) / (seen + 2))
    assert each.estimate("theta").hpd(0.95) == [(pytest.approx(0.05 ** (1 / (seen + 1))), 1)]
    counted = ms.fit("white ~ Binomial(n, theta); theta ~ Beta(1, 1)", {"white": seen, "n": seen}, checks=False)
    assert counted.prob("white == 1", {"n": 1}).value == pytest.approx((seen + 1) / (seen + 2))


def test_the_shootings_prior_by_its_shape_and_rate():
    fit = ms.fit("shootings ~ Poisson(rate); rate ~ Gamma(2.25, 1.25)", SHOOTINGS, weights="years", checks=False)
    pd.testing.assert_frame_equal(fit.summary(), fitted("shootings", "exact").summary())


@pytest.mark.parametrize("method", ["exact", "nuts", "quap"])
def test_a_frequency_table_gives_the_results_of_the_expanded_one(method):
    table = pd.read_csv(SHOOTINGS)
    short = ms.fit(spec("shootings"), table, weights="years", method=method, seed=1)
    long = ms.fit(spec("shootings"), {"shootings": np.repeat(table.shootings, table.years)}, method=method, seed=1)
    pd.testing.assert_frame_equal(short.summary(), long.summary())
    pd.testing.assert_frame_equal(short.shrinkage(), long.shrinkage())
    assert short.prob("shootings >= 7").value == long.prob("shootings >= 7").value
    assert short.idata.equals(long.idata)
    assert short.loo().elpd == long.loo().elpd


@pytest.mark.parametrize("expectation", ["", "expect 50 < height < 272"])
def test_careless_priors_for_height_fail(expectation):
    report = ms.check(spec("height_weight_bad_prior").read_text() + expectation, ADULTS, seed=1)
    assert not report.ok
    assert (report.idata["prior_predictive"]["height"] < 0).mean() == pytest.approx(0.5, abs=ERRORS * 0.5 / 1000**0.5)


def test_considered_priors_for_height_pass():
    report = ms.check(spec("height_weight"), ADULTS, draws=4000, seed=1)
    heights = report.idata["prior_predictive"]["height"].to_numpy()
    assert report.ok
    assert heights.mean() == printed("169.6", 20 / 4000**0.5)
    assert heights.std() == printed("21.4", 20 / 8000**0.5)


def test_a_log_normal_prior_allows_no_negative_slope():
    report = ms.check(spec("height_weight_positive_slope"), ADULTS, seed=1)
    assert report.ok
    assert report.idata["prior"]["beta"].min() > 0


@pytest.mark.parametrize("name", ["height_weight", "height_weight_printed"])
def test_the_posterior_for_height(name):
    fit = ms.fit(spec(name), ADULTS, seed=1)
    expected = {"alpha": ("166.52", "0.35"), "beta": ("0.5056", "0.0216"), "sigma": ("6.535", "0.204")}
    summary = fit.summary()
    assert list(summary.index) == list(expected)
    for row, (mean, sd) in zip(summary.itertuples(), expected.values(), strict=True):
        assert (row.mean, row.sd) == (printed(mean, row.mcse_mean), printed(sd, row.mcse_sd))
    assert fit.check().ok
    assert any(
        one.severity == "note" and "`sigma`" in one.message and "tail" in one.message for one in fit.check().findings
    )


def test_globe_tossing():
    fit = ms.fit(spec("globe"), {"W": 6, "L": 3}, seed=1)
    p = fit.summary().loc["p"]
    assert fit.method == "nuts"
    assert (p["mean"], p["sd"]) == (printed("0.5446", p.mcse_mean), printed("0.0851", p.mcse_sd))


def test_simulation_alone():
    count = 20_000
    checked = ms.check(spec("eggs"), draws=count, seed=1).idata["prior_predictive"]["hatched"].to_numpy()
    for hatched in (checked, ms.Model(spec("eggs")).simulate(draws=count, seed=1)["hatched"]):
        assert hatched.mean() == printed("6.000", (6 / count) ** 0.5)
        assert hatched.var() == printed("6.000", (78 / count) ** 0.5)
