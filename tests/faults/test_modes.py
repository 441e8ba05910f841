"""Fits whose posterior has mass that the draws may not show: each is right, or fails its checks."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import special, stats

import modelspec as ms
from modelspec.checks.sampler import can_be_trusted, check_sampler
from modelspec.engine.density import Density
from modelspec.inference.lowering import lowered, top_level_names
from modelspec.inference.methods import fit_posterior
from modelspec.inference.missed_mass import missed_mode_share
from modelspec.inference.modes.missed import Leads
from modelspec.inference.nuts.controller import Controller
from modelspec.inference.sampler_draws import Draws
from modelspec.inference.settings import Settings
from tests.models import model_of

slow = pytest.mark.slow


def fitted(text, data, seed=0, method="nuts", optimize=True, **settings):
    return fit_posterior(model_of(text, data), Settings(seed=seed, **settings), method, optimize)


def codes(posterior):
    return {note.code: note for note in (*posterior.notes, *check_sampler(posterior))}


def assert_right_or_failed(posterior, happened, probability):
    """A fit can pass with 100 effective draws, so a share of them is good to 0.05 at worst."""
    assert not can_be_trusted(posterior) or happened.mean() == pytest.approx(probability, abs=0.12)


def saturating():
    x = np.linspace(0.2, 10, 30)
    return {"x": x, "y": 5 * x / (2 + x) + 0.3 * np.random.default_rng(0).normal(size=30)}


SATURATING = "y ~ Normal(v * x / (k + x), 0.3); "
IMPROPER = [
    (SATURATING + "v ~ Flat(); k ~ HalfFlat()", "nuts"),
    (SATURATING + "v ~ Flat(); k ~ HalfFlat()", "quap"),
    (SATURATING + "v ~ HalfFlat(); k ~ HalfCauchy(1)", "quap"),  # the ridge widens as fast as the prior falls
    ("y ~ Normal(v * (1 - exp(-r * x)), s); v ~ Normal(0, 10); r ~ HalfFlat(); s ~ Exp(1)", "quap"),
    ("y ~ Normal(5 * x / (exp(k) + x), 0.3); k ~ Flat()", "quap"),
    ("y ~ Normal(v * inv_logit(x - c), s); v, c ~ Flat(); s ~ Exp(1)", "quap"),
]


@pytest.mark.parametrize(("text", "method"), IMPROPER)
def test_an_improper_posterior_with_a_clear_peak_fails(text, method):
    posterior = fitted(text, saturating(), method=method, draws=200)
    assert codes(posterior)["posterior-improper"].severity == "fail" and not can_be_trusted(posterior)


@pytest.mark.parametrize(
    "text",
    [
        SATURATING + "v ~ Flat(); k ~ Exp(0.1)",
        "y ~ Normal(a + b * (x + 1000), s); a, b ~ Flat(); s ~ HalfFlat()",
        "y ~ Gamma(mean = exp(a + b * x), shape = k); a, b ~ Flat(); k ~ HalfFlat()",
    ],
)
def test_a_proper_posterior_from_flat_priors_passes(text):
    data = saturating()
    assert can_be_trusted(fitted(text, {**data, "y": np.abs(data["y"])}, method="quap"))


@slow
@pytest.mark.parametrize("effects", ["a[g], 1); a[g] ~ Normal(m, t)", "m + t * z[g], 1); z[g] ~ Normal(0, 1)"])
@pytest.mark.parametrize(("groups", "proper"), [(2, False), (5, True)])
def test_a_flat_prior_on_a_spread_needs_three_groups(effects, groups, proper):
    """Gelman (2006), Prior distributions for variance parameters in hierarchical models, section 2.2."""
    data = {"y": 4.0 * np.arange(groups), "g": np.arange(groups)}
    posterior = fitted(f"y ~ Normal({effects}; m ~ Flat(); t ~ HalfFlat()", data, draws=200)
    assert ("posterior-improper" not in codes(posterior)) == proper


@pytest.mark.parametrize(
    ("mean", "effects"),
    [
        ("tau * z[g]", "StudentT(30, 0, 1)"),
        ("tau * z[g]", "Logistic(0, 1)"),
        ("z[g] / tau", "Normal(0, 2)"),
        ("exp(tau) * z[g]", "Cauchy(0, 1)"),
    ],
)
def test_quap_warns_of_any_standardised_effect(mean, effects):
    data = {"g": np.arange(24) % 4, "y": np.arange(24) % 4 - 1.0}
    prior = "Normal(0, 0.2)" if "exp" in mean else "LogNormal(0, 0.2)"
    posterior = fitted(f"y ~ Normal({mean}, 1); z[g] ~ {effects}; tau ~ {prior}", data, method="quap")
    assert codes(posterior)["quap-hierarchy"].message.startswith("`tau` sets the spread of `z`")


def test_a_width_shared_by_fixed_effects_is_no_hierarchy():
    data = {"g": np.arange(24) % 4, "x": np.arange(24.0), "y": np.arange(24) / 3}
    text = "y ~ Normal((x - c[g]) / width, 1); c[g] ~ Normal(0, 10); width ~ LogNormal(0, 1)"
    assert "quap-hierarchy" not in codes(fitted(text, data, method="quap"))


def slab_share(y, weight, centre, width):
    """The posterior probability of the wide component, for one observation with sd 0.5."""
    spike = weight * stats.norm.pdf(y, centre, np.hypot(width, 0.5))
    slab = (1 - weight) * stats.norm.pdf(y, 0, np.hypot(5, 0.5))
    return slab / (slab + spike)


SPIKES = [(3, 0.999, 1, 0.02), (9, 0.3, 8, 0.001), (-3, 0.9999, -0.7, 0.005)]


@pytest.mark.parametrize(("y", "weight", "centre", "width"), SPIKES)
@pytest.mark.parametrize("seed", [0, *(pytest.param(seed, marks=slow) for seed in (1, 2))])
def test_a_spike_and_a_slab(y, weight, centre, width, seed):
    text = f"y ~ Normal(b, 0.5); b ~ Mixture({weight}, Normal({centre}, {width}), Normal(0, 5))"
    posterior = fitted(text, {"y": [y]}, seed)
    in_slab = np.abs(posterior.values["b"] - centre) > 5 * width
    assert_right_or_failed(posterior, in_slab, slab_share(y, weight, centre, width))
    assert "quap-several-modes" in codes(fitted(text, {"y": [y]}, seed, "quap"))


def mirrored(groups, intercept=0.0):
    rng = np.random.default_rng(0)
    g, x = np.arange(3 * groups) // 3, intercept + rng.normal(size=3 * groups)
    return {"g": g, "x": x, "y": rng.poisson(np.exp(0.5 * rng.normal(size=groups)[g] + (0.59 - 2) ** 2 * x / 4))}


MIRRORED = "y ~ Poisson(exp(a[g] + (b - 2)^2 * x / 4)); a[g] ~ Normal(0, t); b ~ Normal(0, 2); t ~ Exp(1)"
WITH_INTERCEPT = MIRRORED.replace("Normal(0, t)", "Normal(m, t); m ~ Normal(0, 1)").replace("b - 2", "b - 7")


@pytest.mark.parametrize(
    ("text", "groups", "middle"),
    [
        (MIRRORED, 350, 2),
        pytest.param(MIRRORED, 40, 2, marks=slow),
        pytest.param(WITH_INTERCEPT.replace("Normal(0, 2)", "Normal(0, 20)"), 350, 7, marks=slow),
    ],
)
def test_a_mirror_image_among_many_parameters(text, groups, middle):
    posterior = fitted(text, mirrored(groups, intercept=float(middle == 7)), draws=300)
    b, prior = posterior.values["b"], stats.norm(0, 2 if middle == 2 else 20)
    lower = middle - np.abs(b - middle)
    right = np.mean(prior.pdf(2 * middle - lower) / (prior.pdf(lower) + prior.pdf(2 * middle - lower)))
    assert_right_or_failed(posterior, b > middle, right)
    assert "sampler-missed-mode" in codes(posterior) or (b > middle).any()


def test_one_element_of_many_with_a_second_mode():
    data = {"g": np.arange(400), "y": np.r_[np.zeros(399), 9.0], "w": np.r_[np.zeros(399), 1.0]}
    posterior = fitted("y ~ Normal(w * (b[g] - 6)^2, 0.5); b[g] ~ Normal(0, 10)", data, draws=200, chains=1)
    assert "sampler-missed-mode" in codes(posterior)


def test_the_sign_of_a_factor_with_many_scores():
    rng, g = np.random.default_rng(0), np.arange(700) // 2
    data = {"g": g, "y": rng.poisson(np.exp(rng.normal(size=350)[g]))}
    posterior = fitted("y ~ Poisson(exp(l * z[g])); z[g] ~ Normal(0, 1); l ~ Normal(0, 2)", data, draws=200, chains=1)
    assert "about 50%" in codes(posterior)["sampler-missed-mode"].message


def two_changes(first):
    x = np.arange(200)
    return {"x": x, "y": np.random.default_rng(0).poisson(np.select([x < 5, x < 100], [first, 10], 20))}


def early_change(y):
    """The probability of a change before 20, from the Gamma-Poisson evidence of each gap."""
    before, rows = np.cumsum(y)[:-1], np.arange(1, 200)
    totals, sizes = np.array([before, y.sum() - before]) + 1, np.array([rows, 200 - rows]) + 0.05
    return special.softmax((special.gammaln(totals) - totals * np.log(sizes)).sum(axis=0))[:20].sum()


CHANGE = "y ~ Poisson(ifelse(x < c, e, l)); c ~ Uniform(0, 199); e, l ~ Exp(0.05)"


@slow
@pytest.mark.parametrize("text", [CHANGE, CHANGE.replace("Uniform(0, 199)", "Normal(100, 40)")])
def test_a_change_point_with_a_lesser_rival(text):
    data = two_changes(80)
    posterior = fitted(text, data, target_accept=0.3)  # as by default, but with no more runs at smaller steps
    assert_right_or_failed(posterior, posterior.values["c"] < 20, early_change(data["y"]))


def test_quap_refuses_a_step_between_far_apart_rows_and_takes_a_bend():
    x = 10.0 * np.arange(20)
    priors = "c ~ Normal(95, 30); b ~ Normal(0, 5)"
    with pytest.raises(ms.SpecError, match="jumps as `c` changes"):
        fitted(f"y ~ Normal(b * (x > c), 1); {priors}", {"x": x, "y": 3.0 * (x > 95)}, method="quap")
    bend = fitted(f"y ~ Normal(b * (x > c) * (x - c), 9); {priors}", {"x": x, "y": (x - 85).clip(0)}, method="quap")
    assert bend.analytic.modes["c"] == pytest.approx(85, abs=1)


def test_chains_kept_to_the_lesser_change_point_fail():
    """The draws are exact for a change after row 99, so no diagnostic of chains could fault them."""
    data, rng = two_changes(90), np.random.default_rng(0)
    model = model_of(CHANGE, data)
    density = Density(lowered(model))
    rates = [rng.gamma(1 + half.sum(), 1 / 100.05, 400) for half in np.split(data["y"], 2)]
    points = density.unconstrain({"c": rng.uniform(99, 100, 400), "e": rates[0], "l": rates[1]})
    values = {name: draws[None] for name, draws in density.constrain(points).items()}
    draws, leads = Draws(values, {}, points[None]), Leads(top_level_names(model))
    assert early_change(data["y"]) > 0.999 and missed_mode_share(model, density, draws, leads, [], seed=0) > 0.995


def test_a_single_change_point_misses_nothing():
    assert "sampler-missed-mode" not in codes(fitted(CHANGE, two_changes(10), draws=500))


def test_a_mode_that_only_a_discarded_run_saw_is_weighed(monkeypatch):
    """No slope, mirror or start leads to the narrow mode at 40, which holds half of the posterior."""
    text = "y ~ Mixture(0.5, Normal(b, 1), Normal(b - 40, 0.001)); b ~ Normal(0, 1000)"
    record = Controller.record

    def after_a_glimpse(controller, kept):
        made = record(controller, kept)
        return replace(made, runs=(replace(made.kept, places={"b": np.array([40.0005])}), *made.runs))

    monkeypatch.setattr(Controller, "record", after_a_glimpse)
    assert "about 50%" in codes(fitted(text, {"y": [0.0]}))["sampler-missed-mode"].message


@slow
def test_pymcs_own_sampler_is_checked_too():
    posterior = fitted("y ~ Normal((m - 5)^2, 1); m ~ Normal(0, 30)", {"y": [4.0] * 20}, optimize=False, chains=1)
    assert "sampler-missed-mode" in codes(posterior)


@pytest.mark.parametrize(
    "text", ["y ~ Poisson(exp(m + b * x))", "y ~ Poisson(exp(a[g] + b * x)); a[g] ~ Normal(m, t); t ~ Exp(1)"]
)
def test_the_search_costs_an_ordinary_fit_little(text, monkeypatch):
    evaluate, counts = Density.values_and_gradients, []
    monkeypatch.setattr(Density, "values_and_gradients", lambda *call: counts.append(len(call[1])) or evaluate(*call))
    posterior = fitted(f"{text}; m, b ~ Normal(0, 1)", mirrored(350))
    assert "sampler-missed-mode" not in codes(posterior)
    assert sum(counts) < 0.05 * posterior.stats["n_steps"].sum()


@pytest.mark.parametrize("seeds", [range(3), pytest.param(range(3, 20), marks=slow)])
def test_quap_fits_two_clear_components(seeds):
    text = "y ~ Mixture(w, Normal(m[1], s[1]), Normal(m[2], s[2])); w ~ Beta(2, 2)"
    priors = "ordered[2]: m ~ Normal(0, 5); vector[2]: s ~ Exp(1)"
    for seed in seeds:
        rng = np.random.default_rng(seed)
        y = rng.normal(size=100) + 4 * (np.arange(100) < 35)
        fit = ms.fit(f"{text}; {priors}", {"y": y}, method="quap", seed=seed, checks=False)
        assert fit.summary("s")["mean"].min() > 0.3
