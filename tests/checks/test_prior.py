import re
import subprocess
import sys

import numpy as np
import pytest

from modelspec.checks.prior import check_prior
from tests.models import model_of

RNG = np.random.default_rng(0)
WEIGHT = RNG.normal(69, 13, 300)
PEOPLE = {"weight": WEIGHT, "height": RNG.normal(166.5 + 0.5 * (WEIGHT - 60), 6.5)}
X = RNG.normal(size=80)
COINS = {"x": X, "y": np.arange(80) % 2, "g": np.arange(80) % 5}


def height(alpha="Normal(165, 20)", beta="Normal(0.5, 0.2)", sigma="Exp(1)", centre=60):
    mean = f"mu = alpha + beta * (weight - {centre})"
    return f"height ~ Normal(mu, sigma)\n{mean}\nalpha ~ {alpha}\nbeta ~ {beta}\nsigma ~ {sigma}\n"


def findings(text, data=None):
    return check_prior(model_of(text, data or {}), seed=1).findings


def alarms(text, data=None):
    return [finding for finding in findings(text, data) if finding.severity in ("warning", "fail")]


BAD = height("Normal(0, 1)", "Normal(0, 1)", centre=150)
CALLS = "calls ~ Poisson(lam)\nlog(lam) = a + b*temp\na ~ Normal(0, 10)\nb ~ Normal(0, 10)"
LOGISTIC = "y ~ Bernoulli(p)\nlogit(p) = "
FAULTY = {
    "negative heights": (BAD, PEOPLE, "prior-impossible-values", "fail", 3),
    "unmet expectation": (BAD + "expect 50 < height < 272", PEOPLE, "prior-expect", "fail", 3),
    "no outcome column": (BAD + "expect 50 < height < 272", {"weight": WEIGHT}, "prior-expect", "fail", 3),
    "one limit": (BAD + "expect height > 0", {"weight": WEIGHT}, "prior-expect", "fail", 3),
    "wide slope": (height(beta="Normal(0, 100)"), PEOPLE, "prior-impossible-values", "fail", 4),
    "small constant, wide scale": (height(sigma="Exp(0.001)"), PEOPLE, "prior-impossible-values", "fail", 5),
    "metres": (height("Normal(1.7, 0.2)", "Normal(0, 0.01)", "Exp(5)"), PEOPLE, "prior-far-from-data", "fail", 3),
    "too sure": (height("Normal(171, 0.1)", "Normal(0, 0.01)", "Exp(5)"), PEOPLE, "prior-far-from-data", "fail", 5),
    "overflow": (CALLS, {"temp": [18, 19, 20], "calls": [3, 4, 6]}, "prior-overflow", "fail", 4),
    "huge counts": ("y ~ Poisson(exp(a))\na ~ Normal(0, 12)", COINS, "prior-huge-counts", "warning", 2),
    "the smaller constant is to blame": (
        LOGISTIC + "b*x + c*z\nb ~ Normal(0, 1000)\nc ~ Normal(0, 0.1)",
        {**COINS, "x": X / 1e4, "z": 1000 + X},
        "prior-piled-probabilities",
        "warning",
        4,
    ),
    "a group's scale": (
        LOGISTIC + "a[g]\na[g] ~ Normal(m, s)\nm ~ Normal(0, 1)\ns ~ HalfNormal(50)",
        COINS,
        "prior-piled-probabilities",
        "warning",
        5,
    ),
    "a non-centred scale": (
        LOGISTIC + "s * z[g]\nz[g] ~ Normal(0, 1)\ns ~ Exponential(0.02)",
        COINS,
        "prior-piled-probabilities",
        "warning",
        4,
    ),
}


@pytest.mark.parametrize("name", FAULTY)
def test_the_right_prior_is_blamed_and_the_advice_works(name):
    text, data, *expected = FAULTY[name]
    (finding,) = alarms(text, data)
    assert [finding.code, finding.severity, finding.line] == expected
    assert not alarms(finding.fix, data)


def test_half_of_the_heights_are_negative():
    assert 45 <= int(re.match(r"(\d+)% .* negative", alarms(BAD, PEOPLE)[0].message)[1]) <= 55


def test_overflow_names_the_outcome_the_slope_and_the_predictor_and_keeps_the_draws():
    checked = check_prior(model_of(CALLS, temp=[18, 19, 20], calls=[3, 4, 6]), draws=20_000)
    assert re.match(r"4[01]% .*`calls`.*`b`.*`temp`, which reaches 20", checked.findings[0].message)
    calls = checked.groups["prior_predictive"]["calls"]
    assert calls.shape == (20_000, 3) and (calls >= 0).all()


@pytest.mark.parametrize("beta", ["Normal(0.5, 0.2)", "log-Normal(-0.7, 0.4)"])
def test_sound_priors_pass(beta):
    found = findings(height(beta=beta) + "expect 50 < height < 272\nexpect beta > 0", PEOPLE)
    assert [finding.severity for finding in found] == ["pass"] * 3


def test_an_expectation_on_a_parameter_points_to_its_prior():
    text = height(beta="Normal(0, 1)")
    (finding,) = alarms(text + "expect beta > 0", PEOPLE)
    assert finding.line == 4 and "T[0, ]" in finding.message
    assert "`Normal(0.5, 0.2)`" in alarms(text + "expect 0 < beta < 1", PEOPLE)[0].message


def test_priors_that_are_too_wide_only_together():
    columns = {f"x{k}": RNG.normal(size=80) for k in range(60)}
    text = LOGISTIC + " + ".join(f"b{name} * {name}" for name in columns)
    (finding,) = alarms(text + "".join(f"\nb{name} ~ Normal(0, 1.2)" for name in columns), COINS | columns)
    assert "together" in finding.message


@pytest.mark.parametrize(
    ("text", "data"),
    [
        ("y ~ Poisson(rate); rate ~ Gamma(0.001, 0.001)", {"y": [3, 5, 2, 6]}),
        ("y ~ Bernoulli(p); logit(p) = a; a ~ Normal(-7, 1)", {"y": [0, 0, 0, 1]}),
        ("y ~ Normal(a, 1); a ~ Normal(0, 10)", {"y": X}),
        ("y ~ Censored(Normal(a, 1), right = c); a ~ Normal(50, 1)", {"y": [1, 2, 50], "c": [1, 1, 0]}),
        ("y | x > 0 ~ Normal(a, 1); a ~ Normal(0, 1)", {"y": np.where(X > 0, X, 1000), "x": X}),
    ],
)
def test_no_alarm_for_a_fair_prior(text, data):
    assert not alarms(text, data)


def test_impossible_arguments_are_counted():
    (finding,) = alarms("y ~ Poisson(a + b*x); a, b ~ Normal(0, 1)", COINS)
    assert finding.code == "prior-invalid" and 45 <= int(finding.message[:2]) <= 55


def test_an_improper_prior_skips_the_check_with_the_reason():
    (finding,) = findings(height(sigma="HalfFlat()"), PEOPLE)
    assert (finding.code, finding.severity, finding.line) == ("prior-skipped", "note", 5)
    assert "`sigma`" in finding.message and "improper" in finding.message


def test_a_custom_outcome_is_skipped_and_the_rest_is_judged():
    text = "x ~ custom(-(!Y - a)^2)\ny ~ Normal(a * x, 1)\na ~ Normal(0, 1)\nexpect a < 9\nexpect x < 9"
    found = [(finding.code, finding.line) for finding in findings(text, COINS)]
    assert found == [("prior-expect", 4), ("prior-skipped", 5), ("prior-skipped", 1), ("prior-predictive", 2)]


def test_simulation_alone():
    checked = check_prior(model_of("eggs ~ Poisson(20); hatched ~ Binomial(eggs, 0.3)"), draws=50_000)
    mean, sd = map(float, re.search(r"`hatched` has mean (\S+) and sd ([\d.]+),", checked.findings[1].message).groups())
    assert (mean, sd**2) == pytest.approx((6, 6), rel=0.03)


def test_a_large_table_is_sampled_and_says_so():
    checked = check_prior(model_of(height(), weight=np.tile(WEIGHT, 1000)))
    assert checked.groups["prior_predictive"]["height"].shape == (1000, 2000)
    assert "2,000 of the 300,000 rows" in checked.findings[-1].message


@pytest.mark.slow
def test_checks_of_an_exact_fit_import_nothing_slow():
    script = (
        "import sys, modelspec as ms; ms.fit('y ~ Poisson(r); r ~ Gamma(2, 1)', {'y': [1, 2, 0, 4] * 9}).check();"
        "print([name for name in ('pymc', 'pytensor', 'arviz_stats', 'xarray', 'scipy.stats') if name in sys.modules])"
    )
    assert subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stdout.strip() == "[]"
