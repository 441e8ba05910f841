"""Recursions, each with its data and its log-likelihood as a plain loop."""

from collections.abc import Callable
from dataclasses import dataclass
from types import SimpleNamespace

import numpy as np
from scipy.special import expit, logsumexp
from scipy.stats import bernoulli, norm, poisson

from tests.models import model_of

_rng = np.random.default_rng(0)
Y, X = _rng.normal(size=(2, 30))
COUNTS = _rng.poisson(3, 30)


@dataclass(frozen=True)
class Case:
    """`loop` takes the parameters as attributes. Each of `priors` is a standard Normal."""

    text: str
    priors: str
    data: dict
    loop: Callable

    @property
    def model(self):
        priors = "\n".join(f"{name} ~ Normal(0, 1)" for name in self.priors.split())
        return model_of(f"{self.text}\n{priors}", self.data)

    def density(self, point):
        return self.loop(SimpleNamespace(**point)) + sum(norm.logpdf(values).sum() for values in point.values())


def arma(p, y=Y):
    total, err = 0.0, 0.0
    for t in range(len(y)):
        err = y[t] - (p.mu + p.phi * y[t - 1] + p.theta * err if t else p.mu + p.phi * p.mu)
        total += norm.logpdf(err)
    return total


def arma_with_a_gap(p):
    return arma(p, np.insert(np.delete(Y, 7), 7, p.y_impute)) - norm.logpdf(p.y_impute).sum()


def conditional_arma(p):
    err = np.zeros(30)
    for t in range(2, 30):
        err[t] = Y[t] - p.phi * Y[t - 2] - p.w @ err[t - 2 : t]
    return norm.logpdf(err[2:]).sum()


def garch(p):
    s = [0.5]
    for t in range(1, 30):
        s.append(np.sqrt(np.exp(p.a) + np.exp(p.b) * (Y[t - 1] - p.mu) ** 2 + expit(p.c) * s[-1] ** 2))
    return norm.logpdf(Y, p.mu, s).sum()


def egarch(p):
    s = [np.exp(p.a)]
    for t in range(1, 30):
        s.append(np.exp(p.a + 0.2 * p.b * abs(Y[t - 1] / s[-1]) + 0.5 * p.c * np.log(s[-1])))
    return norm.logpdf(Y, 0, s).sum()


def log_linear_counts(p):
    rate = [2.0]
    for t in range(1, 30):
        rate.append(np.exp(p.a + 0.3 * p.b * np.log1p(COUNTS[t - 1]) + 0.5 * p.c * np.log(rate[-1])))
    return poisson.logpmf(COUNTS, rate).sum()


def seasonal_smoothing(p):
    total, a, g = 0.0, expit(p.a), expit(p.g)
    level, season = {11: p.start}, dict(enumerate(X[:12]))
    for t in range(12, 30):
        total += norm.logpdf(Y[t], level[t - 1] + season[t - 12])
        level[t] = a * (Y[t] - season[t - 12]) + (1 - a) * level[t - 1]
        season[t] = g * (Y[t] - level[t]) + (1 - g) * season[t - 12]
    return total


def driven(p):
    x = [p.z[0], p.z[0]]
    for t in range(2, 30):
        x.append(p.rho * x[-1] - 0.3 * x[-2] + p.z[t])
    return norm.logpdf(Y, x).sum()


def panel(units):
    """Choices of units with 1 to 9 trials each, in shuffled rows."""
    rng = np.random.default_rng(units)
    lengths = np.append(rng.integers(6, 10, units - 1), 1)
    unit, trial = np.repeat(np.arange(units), lengths), np.concatenate([np.arange(count) for count in lengths])
    columns = {"id": unit, "trial": trial + 1 + unit % 3, "choice": rng.integers(2, size=len(unit))}
    columns["reward"] = np.where(trial == lengths[unit] - 1, np.nan, rng.normal(size=len(unit)))
    order = rng.permutation(len(unit))
    return {name: values[order] for name, values in columns.items()}


def learning(units, rate_for):
    def loop(p):
        data, total = panel(units), 0.0
        for unit in range(units):
            rows, values = np.flatnonzero(data["id"] == unit), np.array([0.0, p.start])
            for row in rows[np.argsort(data["trial"][rows])]:
                choice = data["choice"][row]
                total += bernoulli.logpmf(choice, expit(values[1] - values[0]))
                surprise = data["reward"][row] - values[choice]
                values[choice] += rate_for(p, unit, surprise) * surprise
        return total

    return loop


def pooled_values(p):
    first, second, total = 0.0, 1.0, 0.0
    for t in range(30):
        if t:
            both = np.array([first, second])
            first = 0.5 * both.max() + p.a * np.exp(first - logsumexp(both))
            second = 0.5 * both.mean() + np.tanh(p.b * X[t])
        total += norm.logpdf(Y[t], first - second)
    return total


def forgetting(p):
    x = [p.start]
    for t in range(1, 30):
        x.append(x[-1] + 0.3 * (x[0] - x[-1]) + p.b * X[t] if t > 2 else 2 * x[-1])
    return norm.logpdf(Y, x).sum()


def known_average(p):
    average = [X[0]]
    for t in range(1, 30):
        average.append(0.8 * average[-1] + 0.2 * X[t])
    return norm.logpdf(Y, p.b * np.array(average)).sum()


ARMA = """
y[t] ~ Normal(nu[t], 1)
nu[t] = mu + phi*y[t-1] + theta*err[t-1]
nu[1] = mu + phi*mu
err[t] = y[t] - nu[t]"""
GARCH = """
y[t] ~ Normal(mu, s[t])
s[t] = sqrt(exp(a) + exp(b)*(y[t-1] - mu)^2 + inv_logit(c)*s[t-1]^2)
s[first] = 0.5"""
_CHOICES = """
choice ~ Bernoulli(inv_logit(right - left))
left[id, first] = 0
right[id, first] = start
"""
_ONE_RATE = """
rate[id] = inv_logit(a[id])
left[id, trial] = left[id, trial-1] + (choice[id, trial-1] == 0) * rate[id] * (reward[id, trial-1] - left[id, trial-1])
right[id, trial] = ifelse(choice[id, trial-1] == 1,
    right[id, trial-1] + rate[id] * (reward[id, trial-1] - right[id, trial-1]), right[id, trial-1])"""
_TWO_RATES = """
surprise = reward[id, trial-1] - ifelse(choice[id, trial-1] == 1, right[id, trial-1], left[id, trial-1])
change = inv_logit(ifelse(surprise > 0, a[id], b)) * surprise
left[id, trial] = left[id, trial-1] + ifelse(choice[id, trial-1] == 0, change, 0)
right[id, trial] = right[id, trial-1] + ifelse(choice[id, trial-1] == 1, change, 0)"""


def _two_rates(p, unit, surprise):
    return expit(p.a[unit] if surprise > 0 else p.b)


CASES = {
    "arma": Case(ARMA, "mu phi theta", {"y": Y}, arma),
    "arma in one line": Case(
        "y[t] ~ Normal(nu[t], 1)\nnu[t] = ifelse(t == 1, mu + phi*mu, mu + phi*y[t-1] + theta*(y[t-1] - nu[t-1]))",
        "mu phi theta",
        {"y": Y},
        arma,
    ),
    "arma with an absent row": Case(
        ARMA, "mu phi theta", {"y": np.delete(Y, 7), "t": np.delete(np.arange(1, 31), 7)}, arma_with_a_gap
    ),
    "a window of errors": Case(
        "y ~ Normal(nu, 1)\nnu = phi*y[t-2] + sum(w * err[t-2 : t-1])\nerr[t] = y - nu\nerr[1:2] = 0",
        "phi w",
        {"y": Y},
        conditional_arma,
    ),
    "garch": Case(GARCH, "mu a b c", {"y": Y}, garch),
    "egarch": Case(
        "y ~ Normal(0, s)\nlog(s[t]) = a + 0.2*b*abs(y[t-1] / s[t-1]) + 0.5*c*log(s[t-1])\ns[1] = exp(a)",
        "a b c",
        {"y": Y},
        egarch,
    ),
    "log-linear counts": Case(
        "n ~ Poisson(rate)\nlog(rate[t]) = a + 0.3*b*log1p(n[t-1]) + 0.5*c*log(rate[t-1])\nrate[1] = 2",
        "a b c",
        {"n": COUNTS},
        log_linear_counts,
    ),
    "seasonal smoothing": Case(
        """y ~ Normal(level[t-1] + season[t-12], 1)
        level[t] = inv_logit(a) * (y - season[t-12]) + (1 - inv_logit(a)) * level[t-1]
        season[t] = inv_logit(g) * (y - level) + (1 - inv_logit(g)) * season[t-12]
        level[12] = start
        season[first : first + 11] = x""",
        "a g start",
        {"y": Y, "x": X},
        seasonal_smoothing,
    ),
    "driven by parameters": Case(
        "y ~ Normal(x, 1)\nx[t] = rho*x[t-1] - 0.3*x[t-2] + z[t]\nx[1] = z[1]\nx[2] = x[1]",
        "rho z[t]",
        {"y": Y},
        driven,
    ),
    "learning": Case(_CHOICES + _ONE_RATE, "start a[id]", panel(12), learning(12, lambda p, unit, _: expit(p.a[unit]))),
    "two rates, few units": Case(_CHOICES + _TWO_RATES, "start a[id] b", panel(3), learning(3, _two_rates)),
    "two rates, many units": Case(_CHOICES + _TWO_RATES, "start a[id] b", panel(45), learning(45, _two_rates)),
    "states side by side": Case(
        """y ~ Normal(u - v, 1)
        both = c(u[t-1], v[t-1])
        u[t] = 0.5 * max(both[i, ]) + a * softmax(both)[, 1]
        v[t] = 0.5 * mean(both[i, ]) + tanh(b * x)
        u[1] = 0
        v[1] = 1""",
        "a b",
        {"y": Y, "x": X},
        pooled_values,
    ),
    "reading its starts": Case(
        """y ~ Normal(m, 1)
        m[t] = m[t-1] + 0.3 * (m[first] - m[t-1]) + b * x
        m[first] = start
        m[2] = 2 * m[1]
        m[3] = 2 * m[2]""",
        "start b",
        {"y": Y, "x": X},
        forgetting,
    ),
    "data alone": Case(
        "y ~ Normal(b * m, 1)\nm[t] = 0.8*m[t-1] + 0.2*x\nm[1] = x", "b", {"y": Y, "x": X}, known_average
    ),
}
