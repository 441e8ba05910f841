"""The evidence, against closed forms and quadrature."""

import json
from itertools import product

import numpy as np
import pytest
from scipy import special, stats

import modelspec as ms
from modelspec.cli import main
from modelspec.rewrites.reparameterise import linked_effects

slow = pytest.mark.slow
rng = np.random.default_rng(0)
X, GROUP = rng.normal(size=24), np.arange(24) % 6
Y = 1 + 0.5 * X + rng.normal(size=6)[GROUP] + rng.normal(size=24)
COUNT, POSITIVE = rng.poisson(np.exp(0.5 + rng.normal(0, 0.5, 6)[GROUP])), np.exp(Y / 2)
CATEGORY = np.arange(24) % 4 % 3 + 1
DATA = {"x": X, "g": GROUP, "y": Y, "n": COUNT, "t": POSITIVE, "c": CATEGORY, "over": 1 * (X > 0.5)}
SAME_GROUP, ONES, EYE = np.equal.outer(GROUP, GROUP), np.ones((24, 24)), np.eye(24)
normal = stats.norm.logpdf


def integral(log_density, *ranges, points=300):
    """By the midpoint rule. Each argument has a last axis for the rows of data."""
    axes = [lower + (np.arange(points) + 0.5) * (upper - lower) / points for lower, upper in ranges]
    grids = [grid[..., None] for grid in np.meshgrid(*axes)]
    return special.logsumexp(log_density(*grids)) + sum(np.log(axis[1] - axis[0]) for axis in axes)


def total(terms):
    return terms.sum(axis=-1, keepdims=True)


def jointly_normal(y, covariance, ranges, log_prior, points=40):
    each = np.vectorize(lambda *at: stats.multivariate_normal.logpdf(y, cov=covariance(*at)) + log_prior(*at))
    return integral(each, *ranges, points=points)


def regression(y=Y):
    return jointly_normal(y, lambda s: 4 * ONES + np.outer(X, X) + s**2 * EYE, [(0.1, 4)], lambda s: -s, 200)


def poisson_groups():
    scores, weights = np.polynomial.hermite_e.hermegauss(60)

    def given(mean, sd):
        rows = stats.poisson.logpmf(COUNT[:, None], np.exp(mean + sd * scores))
        groups = special.logsumexp(np.eye(6)[:, GROUP] @ rows, b=weights / weights.sum(), axis=1)
        return groups.sum() + normal(mean) - sd

    return integral(np.vectorize(given), (-2, 3), (0, 3), points=50)


def cutpoints(first, second, second_centre=0):
    in_order = stats.norm.logcdf(second_centre / np.sqrt(8))
    chances = np.diff(special.expit(np.concatenate([first - 99, first, second, second + 99], axis=-1))).clip(1e-300)
    return (
        np.log(chances) @ np.bincount(CATEGORY)[1:, None]
        + normal(first, 0, 2)
        + normal(second, second_centre, 2)
        - in_order
    )


def correlated(r):
    rows = normal(X) + normal(Y, 1.5 * r * X, 1.5 * np.sqrt(1 - r**2))
    return total(rows) + stats.beta.logpdf(r, 2, 2, -1, 2)


def two_parts(first, second):
    rows = np.logaddexp(normal(Y + 8 * (X > 0), first), normal(Y + 8 * (X > 0), second)) - np.log(2)
    return total(rows) + normal(first, 4, 5) + normal(second, 4, 5)


def spikes_and_slabs():
    design = np.column_stack([np.ones(24), X, COUNT])
    covariances = [design * np.square(sds) @ design.T + EYE for sds in product([0.01, 2], repeat=3)]
    return special.logsumexp([stats.multivariate_normal.logpdf(Y, cov=each) for each in covariances]) - np.log(8)


def many_groups():
    means = np.random.default_rng(1).normal(0, 1.5, 150)
    text = "y ~ Normal(a[g], 1); a[g] ~ Normal(0, s); s ~ Exp(1)"
    return (
        text,
        {"y": means, "g": range(150)},
        lambda: integral(lambda s: total(normal(means, 0, np.hypot(s, 1))) - s, (0, 3)),
    )


LINE = " ~ Normal(a + b * x, s); a ~ Normal(0, 2); b ~ Normal(0, 1); s ~ Exp(1)"
KERNEL = np.exp(-np.square(np.subtract.outer(np.arange(24.0), np.arange(24.0))) / 18) + 0.01 * EYE
CASES = {
    "regression": ("y" + LINE, DATA, regression),
    "transformed": ("log(t)" + LINE, DATA, lambda: regression(Y / 2) - Y.sum() / 2),
    "bounded": (
        "y ~ Normal(0, s); s ~ Normal(1, 1)",
        DATA,
        lambda: integral(lambda s: total(normal(Y, 0, s)) + normal(s, 1), (0, 6)) - stats.norm.logcdf(1),
    ),
    "truncated": (
        "t ~ Normal(m, 2) T[0, ]; m ~ Normal(0, 1) T[-1, 2]",
        DATA,
        lambda: integral(
            lambda m: total(stats.truncnorm.logpdf(POSITIVE, -m / 2, np.inf, m, 2)) + stats.truncnorm.logpdf(m, -1, 2),
            (-1, 2),
        ),
    ),
    "end of a support": (
        "t ~ Uniform(0, top); top ~ Exp(0.1)",
        DATA,
        lambda: integral(lambda top: np.log(0.1) - top / 10 - 24 * np.log(top), (POSITIVE.max(), 30), points=5000),
    ),
    "normal groups": (
        "y ~ Normal(a[g], s); a[g] ~ Normal(m, u); m ~ Normal(0, 2); s, u ~ Exp(1)",
        DATA,
        lambda: jointly_normal(
            Y, lambda s, u: 4 * ONES + u**2 * SAME_GROUP + s**2 * EYE, [(0.4, 3), (0, 5)], lambda s, u: -s - u
        ),
    ),
    "poisson groups": (
        "n ~ Poisson(exp(a[g])); a[g] ~ Normal(m, u); m ~ Normal(0, 1); u ~ Exp(1)",
        DATA,
        poisson_groups,
    ),
    "groups integrated out": many_groups(),
    "process integrated out": (
        "y ~ Normal(f[i], s); vector[24]: f ~ MvNormal(0, K); s ~ Exp(1)",
        {"y": Y, "i": np.arange(1, 25), "K": KERNEL},
        lambda: jointly_normal(Y, lambda s: KERNEL + s**2 * EYE, [(0.1, 4)], lambda s: -s, 200),
    ),
    "latent series": (
        "y ~ Normal(level[t], 1); level[t] ~ Normal(level[t-1], s); level[1] ~ Normal(0, 2); s ~ Exp(1)",
        {"y": Y},
        lambda: jointly_normal(
            Y, lambda s: 4 + s**2 * np.fromfunction(np.minimum, (24, 24)) + EYE, [(0, 4)], lambda s: -s, 200
        ),
    ),
    "merged rows": (
        "over ~ Bernoulli(inv_logit(a)); a ~ Normal(0, 1.5)",
        DATA,
        lambda: integral(
            lambda a: total(stats.bernoulli.logpmf(X > 0.5, special.expit(a))) + normal(a, 0, 1.5), (-5, 5)
        ),
    ),
    "weights": (
        "n | weights(c) ~ Poisson(exp(a)); a ~ Normal(0, 1)",
        DATA,
        lambda: integral(lambda a: total(CATEGORY * stats.poisson.logpmf(COUNT, np.exp(a))) + normal(a), (-2, 3)),
    ),
    "ordered": (
        "c ~ OrderedLogit(0, k); ordered[2]: k ~ Normal(0, 2)",
        DATA,
        lambda: integral(cutpoints, (-3, 4), (-3, 4)),
    ),
    "ordered with unlike priors": (
        "c ~ OrderedLogit(0, c(a, b)); a ~ Normal(0, 2); b ~ Normal(1, 2)",
        DATA,
        lambda: integral(lambda a, b: cutpoints(a, b, 1), (-3, 4), (-3, 4)),
    ),
    "simplex": (
        "c ~ Categorical(p); simplex[3]: p ~ Dirichlet(2)",
        DATA,
        lambda: special.gammaln(2 + np.bincount(CATEGORY)[1:]).sum() - special.gammaln(30) + special.gammaln(6),
    ),
    "correlation": (
        "c(x, y) ~ MvNormal(c(0, 0), R, c(1, 1.5)); R ~ LKJCorr(2)",
        DATA,
        lambda: integral(correlated, (-1, 1)),
    ),
    "angle": (
        "x ~ VonMises(m, 1); m ~ Uniform(-pi, pi)",
        DATA,
        lambda: integral(lambda m: total(stats.vonmises.logpdf(X, 1, m)) - np.log(2 * np.pi), (-np.pi, np.pi)),
    ),
    "two modes": (
        "y ~ Normal(m^2, 0.5); m ~ Normal(0.5, 1)",
        DATA,
        lambda: integral(lambda m: total(normal(Y, m**2, 0.5)) + normal(m, 0.5), (-3, 3)),
    ),
    "labels": (
        "y ~ Mixture(0.5, Normal(a, 1), Normal(b, 1)); a, b ~ Normal(4, 5)",
        {"y": Y + 8 * (X > 0)},
        lambda: integral(two_parts, (-3, 13), (-3, 13)),
    ),
    "spikes and slabs": (
        "y ~ Normal(a + b * x + d * n, 1); a, b, d ~ Mixture(0.5, Normal(0, 0.01), Normal(0, 2))",
        DATA,
        spikes_and_slabs,
    ),
    "gaps": (
        "y ~ Normal(b * x, 1); x ~ Normal(0, 1); b ~ Normal(0, 1)",
        {"y": Y, "x": np.r_[np.nan, X[1:]]},
        lambda: integral(
            lambda b: total(normal(Y[1:], b * X[1:]) + normal(X[1:])) + normal(Y[0], 0, np.hypot(b, 1)) + normal(b),
            (-3, 4),
        ),
    ),
    "a discrete unknown": (
        "y ~ Normal(z * b * x, 2); z ~ Bernoulli(0.3); b ~ Normal(0, 1)",
        DATA,
        lambda: integral(
            lambda b: (
                np.logaddexp(np.log(0.3) + total(normal(Y, b * X, 2)), np.log(0.7) + normal(Y, 0, 2).sum()) + normal(b)
            ),
            (-6, 6),
        ),
    ),
}
QUICK = ("regression", "bounded", "normal groups")


def quick_fit(text, data=DATA, seed=1, **options):
    return ms.fit(text, data, seed=seed, checks=False, draws=10, **options)


@pytest.mark.parametrize("case", [case if case in QUICK else pytest.param(case, marks=slow) for case in CASES])
def test_bridge_sampling_agrees_with_quadrature(case):
    text, data, right = CASES[case]
    found = quick_fit(text, data).evidence()
    assert 0 < found.mcse < 0.015 and not found.exact
    assert found.value == pytest.approx(right(), abs=5 * found.mcse + 0.002)  # the last is for the quadrature


@slow
def test_the_error_is_honest_over_seeds():
    text, data, right = CASES["poisson groups"]
    found, truth = [quick_fit(text, data, seed).evidence() for seed in range(12)], right()
    assert 0.3 < np.sqrt(np.mean([((each.value - truth) / each.mcse) ** 2 for each in found])) < 2.2


@slow
def test_a_large_map_keeps_its_constants(monkeypatch):
    text = "y ~ Normal(a[g], 1); a[g] ~ ICAR(W, 0.8)"
    data = {"y": Y, "g": GROUP, "W": np.eye(6, k=1) + np.eye(6, k=-1)}
    small = quick_fit(text, data).evidence()
    monkeypatch.setattr(linked_effects, "MOST_JOINT", 0)
    assert quick_fit(text, data).evidence().value == pytest.approx(small.value, abs=0.03)


@pytest.mark.parametrize(
    ("text", "data", "right"),
    [
        ("k ~ Binomial(10, p); p ~ Beta(2, 3)", {"k": 7}, stats.betabinom.logpmf(7, 10, 2, 3)),
        ("k ~ Poisson(r); r ~ Gamma(2, 1)", {"k": 7}, stats.nbinom.logpmf(7, 2, 0.5)),
        (
            "y ~ Normal(a[g], 1); a[g] ~ Normal(0, 2)",
            DATA,
            stats.multivariate_normal.logpdf(Y, cov=4 * SAME_GROUP + EYE),
        ),
        ("k ~ Poisson(2 + 3 * z); z ~ Bernoulli(0.3)", {"k": 7}, np.log(stats.poisson.pmf(7, [2, 5]) @ [0.7, 0.3])),
    ],
)
def test_closed_forms_are_exact(text, data, right):
    found = quick_fit(text, data).evidence()
    assert found.exact and found.mcse == 0 and found.value == pytest.approx(right, rel=1e-9)


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("y ~ Normal(m, 1); m ~ Flat()", "prior of `m` is improper"),
        ("y ~ Normal(m, 1); m ~ Normal(0, 1); gap = x - m; gap ~ Normal(0, 1)", "neither a prior nor"),
        pytest.param(
            "y ~ Normal(a + b, 1); a, b ~ Flat(); d = a - b; d ~ Normal(0, 1); x ~ Normal(a, 1)", "improper", marks=slow
        ),
    ],
)
def test_an_evidence_with_no_meaning_is_refused(text, said):
    fit = quick_fit(text)
    with pytest.raises(ms.SpecError, match=said):
        fit.evidence()


def coins(heads=7):
    return {
        name: ms.fit(f"k ~ Binomial(10, p); p ~ Beta({a}, {a})", {"k": heads}) for name, a in (("flat", 1), ("firm", 5))
    }


def test_bayes_factors():
    table, right = ms.compare(coins(), score="evidence"), 1 / 11 / stats.betabinom.pmf(7, 10, 5, 5)
    assert list(table.index) == ["firm", "flat"] and table.loc["flat", "bayes_factor"] == pytest.approx(right)
    assert table.loc["flat", "probability"] == pytest.approx(right / (1 + right))
    assert f"{1 / right:.3g} times as likely under `firm`" in str(table)
    assert ms.plot_comparison(table).axes[0].get_xlabel().startswith("log Bayes factor")


def test_other_data_and_options_that_do_not_apply_are_refused():
    with pytest.raises(ms.DataError, match="differ in `k`"):
        ms.compare({"seven": coins()["flat"], "six": coins(6)["flat"]}, score="evidence")
    both = ms.fit("k ~ Binomial(10, p); j ~ Binomial(10, p); p ~ Beta(1, 1)", {"k": 7, "j": 3})
    with pytest.raises(ms.DataError, match="`j` and `k`"):
        ms.compare({"both": both, **coins()}, score="evidence")
    with pytest.raises(ms.SpecError, match="`outcome` can't choose"):
        ms.compare(coins(), score="evidence", outcome="k")
    with pytest.raises(ms.SpecError, match="stacking"):
        ms.ensemble(coins(), score="evidence")


@slow
def test_a_saved_quap_fit_gives_the_same_evidence_on_the_command_line(tmp_path, capsys):
    paths = [str(tmp_path / name) for name in ("line.nc", "flat.nc")]
    quick_fit("y" + LINE, method="quap").save(paths[0])
    quick_fit("y ~ Normal(m, 2); m ~ Normal(0, 2)").save(paths[1])
    with pytest.raises(SystemExit, match="0"):
        main(["evidence", paths[0], "--json"])
    assert json.loads(capsys.readouterr().out)["value"] == pytest.approx(regression(), abs=0.03)
    with pytest.raises(SystemExit, match="0"):
        main(["compare", *paths, "--score", "evidence"])
    assert "times as likely" in capsys.readouterr().out
