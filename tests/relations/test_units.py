"""A change of units changes nothing but units.

In a spec, `Y` and `X` stand for how many new units make one old unit of the outcome and of the predictor.
"""

import re
from functools import cache

import numpy as np
import pytest
from scipy import stats

import modelspec as ms

ROWS = 120
x = np.linspace(0.5, 4, ROWS)
shares = (np.argsort(np.argsort(np.arange(ROWS) ** 2 * 0.6180339887 % 1)) + 0.5) / ROWS  # even, and out of order
noise, g = stats.norm.ppf(shares), np.arange(ROWS) % 8
LINE = "a ~ Normal(2*Y, 3*Y); b ~ Normal(0, 2*Y/X); s ~ HalfNormal(2*Y)"
LOG_LINE = "a ~ Normal(log(Y), 1); b ~ Normal(0, 0.5/X)"

# The spec, the outcome in the old units, and the options of the fit. `b` is the slope, and `a` the intercept.
MODELS = {
    "line": (f"y ~ Normal(a + b*x, s); {LINE}", 2 + 0.2 * x + noise, {}),
    "quap": (f"y ~ Normal(a + b*x, s); {LINE}", 2 + 0.2 * x + noise, {"method": "quap"}),
    "exact": ("y ~ Normal(b*x, Y); b ~ Normal(0, 2*Y/X)", 0.05 * x + noise, {}),
    "missed curve": (f"y ~ Normal(a + b*x, s); {LINE}", 2 + (x - 2) ** 2 + 0.3 * noise, {}),
    "outlier": (f"y ~ Normal(a + b*x, s); {LINE}", 2 + noise + 15 * (np.arange(ROWS) == 7), {}),
    "prior in conflict": ("y ~ Normal(b*x, Y); b ~ Normal(0, 0.05*Y/X)", x + noise, {}),
    "wide prior": ("y ~ Normal(a + b*x, Y); a ~ Normal(0, 1000*Y); b ~ Normal(0, 1000*Y/X)", 20 + x + noise, {}),
    "flat priors": ("y ~ Normal(a + b*x, s); a, b ~ Flat(); s ~ HalfFlat()  # Y/X", 2 + 0.2 * x + noise, {}),
    "at a bound": ("y ~ Normal(b*x, Y); b ~ Uniform(0, 0.5*Y/X)", x + noise, {}),
    "missed groups": (f"y ~ Normal(a + b*x, s); {LINE}", 2 + 2 * np.sin(g) + noise, {}),
    "growing spread": (f"y ~ Normal(a + b*x, s); {LINE}", 2 + x**2 * noise / 4, {}),
    "hinge": (
        f"y ~ Normal(a + b*max(x, c), s); c ~ Uniform(X, 3*X); {LINE}",
        2 * np.maximum(x, 2) + 0.3 * noise,
        {},
    ),
    "robust": (f"y ~ StudentT(4, a + b*x, s); {LINE}", 2 + 0.2 * x + stats.t(4).ppf(shares), {}),
    "groups": (
        f"y ~ Normal(u[g] + b*x, s); u[g] ~ Normal(a, t); t ~ HalfNormal(Y); {LINE}",
        2 + np.sin(g) + 0.2 * x + noise,
        {},
    ),
    "truncated": (f"y ~ Normal(a + b*x, s) T[Y, ]; {LINE}", stats.truncnorm(-1, np.inf, 2).ppf(shares), {}),
    "mixture": (
        f"y ~ Mixture(0.5, Normal(a + b*x, s), Normal(-5*Y, Y)); {LINE}",
        np.where(g % 2, 2 + 0.2 * x, -5) + noise,
        {},
    ),
    "saturating": (
        "y ~ Normal(a*(1 - exp(-b*x/Y)), s); a ~ LogNormal(log(5*Y), 1); b ~ LogNormal(log(Y/X), 1); s ~ Exp(1/Y)",
        5 * (1 - np.exp(-x)) + 0.3 * noise,
        {},
    ),
    "log": (f"log(y) ~ Normal(a + b*x, s); s ~ Exp(1); {LOG_LINE}", np.exp(0.1 * x + 0.4 * noise), {}),
    "gamma": (
        f"y ~ Gamma(shape=k, rate=k/exp(a + b*x)); k ~ LogNormal(1, 1); {LOG_LINE}",
        np.exp(0.1 * x) * stats.gamma(3, scale=1 / 3).ppf(shares),
        {},
    ),
    "survival": (
        f"y ~ Censored(Weibull(k, exp(a + b*x)), right = y >= 2*Y); k ~ LogNormal(0, 0.5); {LOG_LINE}",
        np.minimum(np.exp(0.1 * x) * stats.weibull_min(1.5).ppf(shares), 2),
        {},
    ),
    "counts": (
        "y ~ Poisson(exp(a + b*x)); " + LOG_LINE.replace("log(Y)", "1"),
        stats.poisson(3 + x / 2).ppf(shares),
        {},
    ),
    "yes or no": (
        "y ~ Bernoulli(p); logit(p) = a + b*x; a ~ Normal(0, 1); b ~ Normal(0, 0.5/X)",
        1.0 * (shares < 0.4),
        {},
    ),
}
UNITS = [(2.0**-30, 2.0**20), (1e9, 1e-6), (1e-3, 1e9)]


@cache
def answers(name, y_unit=1.0, x_unit=1.0):
    """Each figure in the old units, with the sd that its Monte Carlo error is judged by; and the verdicts."""
    spec, y, options = MODELS[name]
    y_unit = y_unit if "Y" in spec else 1.0
    b_unit = (y_unit if "Y/X" in spec else 1) / x_unit
    data = {"x": x * x_unit, "y": y * y_unit, "g": g}
    spec = re.sub(r"\b[XY]\b", lambda unit: repr(y_unit if unit[0] == "Y" else x_unit), spec)
    fit, new = ms.fit(spec, data, seed=1, progress=False, **options), {"x": [2 * x_unit], "g": [1]}
    slope, predicted = fit.summary().loc["b"] / b_unit, fit.predict(new).summary().iloc[0]
    spread, densities = predicted["y_sd"] / y_unit, np.sum(y < 2) if name == "survival" else ROWS
    figures = {
        **{f"b {column}": (slope[column], slope["sd"]) for column in ("mean", "sd")},
        "median": (fit.estimate("b").median / b_unit, slope["sd"]),
        "prediction": (predicted["y_mean"] / y_unit, spread / 5),
        "spread": (spread, spread),
        "P(b > 0)": (float(fit.prob("b > 0")), 0.5),
        "P(y > 0.9)": (float(fit.prob(f"y > {0.9 * y_unit!r}", new)), 0.25),
        "loo": (fit.loo().elpd + densities * np.log(y_unit), 10 if name == "outlier" else 2),
        "score": (fit.score(data).elpd + densities * np.log(y_unit), 10 if name == "outlier" else 2),
    }
    return figures, verdicts_on(fit)


def verdicts_on(fit):
    return {(finding.code, finding.severity) for finding in fit.findings if finding.severity in ("warning", "fail")}


@pytest.mark.slow
@pytest.mark.parametrize("method", ["nuts", "quap"])
@pytest.mark.parametrize("origin", [273.15, 1.7e9])
def test_a_change_of_origin(origin, method):
    """As from Celsius to Kelvin, or from seconds elapsed to the clock's."""

    def fit_from(zero):
        spec = f"y ~ Normal(a + b*(x - {zero}), s); a ~ Normal({zero}, 3); b ~ Normal(0, 2); s ~ HalfNormal(2)"
        return ms.fit(spec, {"x": x + zero, "y": 2 + 0.2 * x + noise + zero}, seed=1, method=method, progress=False)

    first, moved = fit_from(0), fit_from(origin)
    expected, found = first.summary(), moved.summary()
    assert np.all(abs(found["mean"] - [origin, 0, 0] - expected["mean"]) < 0.25 * expected["sd"])
    np.testing.assert_allclose(found["sd"], expected["sd"], rtol=0.15)
    assert moved.loo().elpd == pytest.approx(first.loo().elpd, abs=0.5)
    assert moved.estimate("a").mode - origin == pytest.approx(first.estimate("a").mode, abs=expected.loc["a", "sd"])
    assert verdicts_on(moved) == verdicts_on(first)


@pytest.mark.parametrize(
    ("name", "units"),
    [
        pytest.param(name, units, marks=[] if name in ("line", "exact") and units == UNITS[0] else [pytest.mark.slow])
        for name in MODELS
        for units in UNITS
    ],
)
def test_estimates_probabilities_scores_and_findings(name, units):
    (expected, verdicts), (found, other_verdicts) = answers(name), answers(name, *units)
    for figure, (value, sd) in expected.items():
        assert found[figure][0] == pytest.approx(value, abs=0.25 * sd), figure  # 5 errors of a difference at ESS 800
    assert other_verdicts == verdicts
