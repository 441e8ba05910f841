import re
import tracemalloc
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.special import ndtri

import modelspec as ms
from benchmarks import fault_study
from modelspec.checks.posterior import check_posterior
from modelspec.inference.methods import NUTS
from modelspec.inference.posterior import Posterior
from tests.models import model_of

ROOT = Path(__file__).parents[2]
RNG = np.random.default_rng(0)
X, Z, G = RNG.normal(size=120), RNG.normal(size=120), np.arange(120) % 6


def even_noise():
    """Normal quantiles, in an order that leaves no line, curve or group to find by chance, whatever the seed."""
    orders = RNG.permuted(np.tile(ndtri((np.arange(120) + 0.5) / 120), (2000, 1)), axis=1)
    patterns = np.linalg.qr(np.column_stack([np.eye(6)[G], X, X**2, X**3, Z]))[0]
    sizes = abs(orders) - abs(orders).mean()
    return orders[np.argmin(((orders @ patterns) ** 2).sum(axis=1) + ((sizes @ patterns) ** 2).sum(axis=1))]


Y = 1 + 0.6 * X + even_noise()
PRIORS = "\na ~ Normal(0, 2)\nb ~ Normal(0, 1)\ns ~ Exponential(1)"
LINE = "y ~ Normal(a + b*x, s)" + PRIORS


def findings(text, data, **options):
    fit = ms.fit(text, data, seed=1, cores=1, progress=False, **{"draws": 500, **options})
    return [finding for finding in fit.check().findings if finding.code.startswith("posterior-")]


def remarks(text, data, **options):
    return {finding.code: finding for finding in findings(text, data, **options) if finding.severity != "pass"}


def usually(holds):
    """For the first data set, or else for both of the next two. The checks err in a few data sets of a hundred."""
    return holds(0) or (holds(1) and holds(2))


def marked(case):
    """A curve through every point has a funnel, on which the sampler tries each of its repairs."""
    return pytest.param(case, id=case.name, marks=[pytest.mark.slow] * (case.code == "posterior-overfitted"))


@pytest.mark.parametrize("case", [marked(case) for case in fault_study.FAULTS])
def test_a_planted_fault_is_named(case):
    assert usually(lambda dataset: any(map(case.is_named_by, fault_study.alarms(case, seed=1, dataset=dataset))))


def most_by_chance(count, rate):
    """The most errors that `count` fits give at that rate, in all but one run in ten thousand."""
    return stats.binom.isf(1e-4, count, rate)


@pytest.mark.slow
def test_few_sound_fits_get_a_warning():
    fits = [(case, dataset) for case in fault_study.SOUND for dataset in range(4)]
    alarmed = [case.name for case, dataset in fits if fault_study.alarms(case, 1, dataset)]
    assert len(alarmed) <= most_by_chance(len(fits), fault_study.MOST_ALARMED), alarmed
    assert len(alarmed) - len(set(alarmed)) <= 2, alarmed  # no model gets one every time


@pytest.mark.slow
def test_nearly_all_planted_faults_are_named():
    fits = [(case, dataset) for case in fault_study.FAULTS for dataset in range(3, 5)]
    missed = [
        case.name for case, dataset in fits if not any(map(case.is_named_by, fault_study.alarms(case, 1, dataset)))
    ]
    assert len(missed) <= most_by_chance(len(fits), 1 - fault_study.LEAST_NAMED), missed


def test_a_sound_model_gets_a_few_short_passes():
    found = findings(LINE, {"x": X, "y": Y})
    assert [finding.code for finding in found] == ["posterior-predictive", "posterior-residuals", "posterior-priors"]
    assert all(finding.severity == "pass" and len(finding.message) < 130 for finding in found)


def test_the_height_models_sigma_gets_a_note():
    people = pd.read_csv(ROOT / "examples/height_weight.csv")
    text = (ROOT / "models/height_weight.model").read_text(encoding="utf-8")
    found = remarks(text, people[["height", "weight"]])
    assert "`sigma`" in found["posterior-prior-tail"].message
    assert {finding.severity for finding in found.values()} == {"note"}
    assert "`sex`" in remarks(text, people)["posterior-groups"].message


def test_rows_are_named_by_the_users_numbers():
    data = {"x": np.where(np.arange(120) < 5, np.nan, X), "y": np.where(np.arange(120) == 40, 30, Y)}
    assert "is 30 in row 41" in remarks(LINE, data, dropna=True)["posterior-influential-rows"].message
    counts = {"y": [0, 1, 2, 3, 15], "n": [100, 150, 100, 50, 1]}
    found = remarks("y ~ Poisson(r); r ~ Gamma(1, 1)", counts, weights="n")
    assert any("is 15 in row 5" in finding.message for finding in found.values())


def test_a_far_row_that_fits_is_influential_but_no_fault():
    on_the_line = np.polyval(np.polyfit(X[:40], Y[:40], 1), 40)
    (finding,) = remarks(LINE, {"x": np.r_[X[:40], 40], "y": np.r_[Y[:40], on_the_line]}).values()
    assert (finding.code, finding.severity) == ("posterior-influential-rows", "note")
    assert "row 41" in finding.message and "`b`" in finding.message


MIXTURE = "y ~ Mixture(w, Normal(m1, 1), Normal(m2, 1)); w ~ Beta(2, 2); m1, m2 ~ Normal(0, 5)"
SHARES = "; simplex[3]: p ~ Dirichlet(c(1, 1, 1))"
COUNTS = RNG.poisson(1.2, 300)
WARNED = {
    "floor": (LINE, {"x": X, "y": np.maximum(Y, 0)}, "posterior-zeros", "exactly 0"),
    "no zeros": ("y ~ Poisson(r); r ~ Gamma(2, 1)", {"y": COUNTS[COUNTS > 0]}, "posterior-few-zeros", "T[1, ]"),
    "no intercept": (
        LINE.replace("a + ", "").replace("\na ~ Normal(0, 2)", ""),
        {"x": X, "y": Y},
        "posterior-offset",
        "higher",
    ),
    "pinned slope": (
        LINE.replace("(0, 1)", "(0, 0.01)"),
        {"x": X, "y": Y},
        "posterior-prior-conflict",
        "`b ~ Normal(0, 0.01)`",
    ),
    "wave": (LINE, {"x": X, "y": Y + 2 * np.sin(4 * X)}, "posterior-curve", "f(x) ~ Smooth(sd)"),
    "wrong sign": (LINE.replace("Normal(0, 1)", "HalfNormal(1)"), {"x": -X, "y": Y}, "posterior-at-bound", "lower"),
    "product": (
        "y ~ Normal(a*b*x, 1); a, b ~ LogNormal(0, 1)",
        {"x": X, "y": X + Z},
        "posterior-confounded",
        "`a` and `b`",
    ),
    "constant": (LINE, {"x": np.ones(120), "y": Y}, "posterior-confounded", "same in every row"),
    "one value": ("y ~ Binomial(100, p); p ~ Beta(50, 5)", {"y": 20}, "posterior-prior-conflict", "near 0.20"),
    "labels that the spec names": (
        "y ~ Normal(a + b*x, s[g]); a, b ~ Normal(0, 2); s[g] ~ Exponential(0.5)",
        {"x": X, "y": Y + 0.7 * G, "g": G},
        "posterior-groups",
        "high for 5 and low for 0",
    ),
    "slopes by group": (
        LINE,
        {"x": X, "y": Y + 2 * X * (G % 2), "h": np.array(["u", "v"])[G % 2]},
        "posterior-interaction",
        "b[h] * x",
    ),
    "spread by group": (
        LINE,
        {"x": X, "y": Z * (1 + 3 * (G % 2)), "h": np.array(["u", "v"])[G % 2]},
        "posterior-changing-spread",
        "`h` is v",
    ),
    "multinomial": (
        "y ~ Multinomial(20, p)" + SHARES,
        {"y": RNG.multinomial(20, RNG.dirichlet([3] * 3, 90))},
        "posterior-overdispersed",
        "`y[, 3]`",
    ),
    "fixed cutpoints": (
        "y ~ OrderedLogistic(a, c(-0.2, 0.2)); a ~ Normal(0, 1)",
        {"y": np.repeat([1, 2, 3], [20, 160, 20])},
        "posterior-calibration",
        "`y`",
    ),
}


@pytest.mark.parametrize("name", WARNED)
def test_other_faults(name):
    text, data, code, words = WARNED[name]
    found = remarks(text, data)
    assert [finding.code for finding in found.values() if finding.severity == "warning"] == [code]
    assert words in found[code].message


def test_components_that_swap_places():
    sides = np.repeat([1.0, -1.0], 2)[:, None]
    draws = {name: RNG.normal(mean, 0.1, (4, 500)) for name, mean in (("m1", 3 * sides), ("m2", -3 * sides))}
    model = model_of(MIXTURE, y=Z + 6 * (G % 2) - 3)
    found = check_posterior(Posterior(model, NUTS, {**draws, "w": RNG.beta(60, 60, (4, 500))}, 0)).findings
    assert any("swap places" in finding.message for finding in found)


def test_a_prior_that_carries_the_answer_gets_a_note():
    found = remarks("y ~ Normal(m, 1); m ~ Normal(0, 0.5)", {"y": [1.5, 1.0, 1.7, 1.4]})
    assert [(finding.code, finding.severity) for finding in found.values()] == [("posterior-prior-sensitive", "note")]


TIMES, ENDS = RNG.exponential(2, 150), RNG.uniform(0, 4, 150)
KINDS = {
    "joint, with gaps": (
        "c(y, z) ~ MvNormal(c(a, b), R, s); R ~ LKJCorr(2)" + PRIORS,
        {"y": np.where(G == 0, np.nan, Y), "z": Z},
    ),
    "conditional": (LINE.replace("y ~", "y | x > 0 ~"), {"x": X, "y": np.where(X > 0, Y, 99)}),
    "left-censored": ("y ~ Censored(Normal(a + b*x, s), left = y <= 0)" + PRIORS, {"x": X, "y": np.maximum(Y, 0)}),
    "censored by custom": (
        "y | done == 1 ~ Exponential(r); y | done == 0 ~ custom(exponential_lccdf(!Y | r)); r ~ LogNormal(0, 1)",
        {"y": np.minimum(TIMES, ENDS), "done": 1 * (TIMES < ENDS)},
    ),
    "truncated": ("y ~ Normal(a + b*x, s) T[0, ]" + PRIORS, {"x": X[Y > 0], "y": Y[Y > 0]}),
    "transformed": (LINE.replace("y ~", "log(y) ~"), {"x": X, "y": np.exp(Y)}),
    "hurdle": ("y ~ HurdleLogNormal(0.33, a + b*x, s)" + PRIORS, {"x": X, "y": np.exp(Y) * (G > 1)}),
    "categories": ("y ~ Categorical(p)" + SHARES, {"y": pd.Categorical(RNG.choice(["u", "v", "w"], 120))}),
    "proportions": ("y ~ Dirichlet(k); vector[3]: k ~ Exponential(0.2)", {"y": RNG.dirichlet([3] * 3, 90)}),
    "matrix": ("y ~ Normal(m, 1); m ~ Normal(0, 2)", {"y": Z.reshape(40, 3)}),
    "scalar": ("W ~ Binomial(W + L, p); p ~ Beta(1, 1)", {"W": 6, "L": 3}),
    "own trials": ("W ~ Binomial(W + L, p); p ~ Beta(1, 1)", {"W": (W := RNG.binomial(20, 0.4, 90)), "L": 20 - W}),
}


@pytest.mark.parametrize("name", KINDS)
def test_each_kind_of_outcome_is_checked_and_passes(name):
    found = findings(*KINDS[name])
    assert "posterior-predictive" in {finding.code for finding in found}
    assert {finding.severity for finding in found} == {"pass"}


def test_what_cannot_be_checked_says_why():
    assert "`custom`" in remarks("y ~ custom(-(!Y - a)^2); a ~ Normal(0, 2)", {"y": Y})["posterior-skipped"].message
    assert "100 draws" in remarks(LINE, {"x": X, "y": Y}, draws=5)["posterior-skipped"].message


def test_a_quadratic_approximation_that_leaves_the_support():
    five = {"x": [-1, -0.5, 0, 0.5, 1], "y": [0.9, 0.1, 1.2, 1.9, 1.1]}
    codes = {finding.code for finding in findings(LINE, five, method="quap")}
    assert codes & {"posterior-predictive", "posterior-influential-rows"}  # either verdict needs predictions


def test_a_million_rows_take_little_memory_and_the_fault_is_still_found():
    x = RNG.normal(size=1_000_000)
    model = model_of(LINE, x=x, y=RNG.normal(0.3 * x**2))
    draws = {name: RNG.normal(mean, 0.001, (4, 1000)) for name, mean in (("a", 0.3), ("b", 0), ("s", 1.086))}
    tracemalloc.start()
    found = check_posterior(Posterior(model, NUTS, draws, 0)).findings
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 150e6
    assert found[0].code == "posterior-curve" and "of the 1,000,000 rows" in found[-1].message


def test_the_manual_lists_every_finding():
    paths = (ROOT / "modelspec/checks").rglob("*.py")
    source = "".join(path.read_text(encoding="utf-8") for path in paths)
    manual = (ROOT / "docs/reference/checks.md").read_text(encoding="utf-8")
    code = r"((?:prior|sampler|posterior)-[a-z-]+)"
    of_sampler = "".join(path.read_text(encoding="utf-8") for path in (ROOT / "modelspec/inference").rglob("*.py"))
    raised, notes = (set(re.findall(f'"{code}"', text)) for text in (source, of_sampler))
    assert raised <= set(re.findall(rf"(?m)^\| `{code}`", manual)) <= raised | notes


def test_the_same_remark_on_many_priors_is_abridged():
    columns = {f"x{k}": RNG.normal(0, 1e-4, 120) for k in range(10)}
    text = "y ~ Normal(" + " + ".join(f"b{name} * {name}" for name in columns) + ", 1)"
    found = findings(text + "".join(f"\nb{name} ~ Normal(0, 1)" for name in columns), {"y": Z, **columns})
    uninformed = [finding.message for finding in found if finding.code == "posterior-uninformed"]
    assert len(uninformed) == 3 and "7 more" in uninformed[-1]
