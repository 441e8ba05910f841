"""Fits whose posterior has mass that one run may not show: separate modes are weighed, and endless tails fail."""

from dataclasses import replace
from itertools import product

import numpy as np
import pytest
from scipy import special, stats

import modelspec as ms
from modelspec.checks.sampler import can_be_trusted, check_sampler
from modelspec.engine.density import Density
from modelspec.inference.lowering import lowered, top_level_names
from modelspec.inference.methods import fit_posterior
from modelspec.inference.missed_mass import survey_modes
from modelspec.inference.modes import weighing
from modelspec.inference.modes.concavity import is_log_concave
from modelspec.inference.modes.missed import Leads
from modelspec.inference.nuts.runs import Run
from modelspec.inference.sampler_draws import Draws
from modelspec.inference.settings import Settings
from modelspec.stats.diagnostics import monte_carlo_errors
from tests.models import model_of

slow = pytest.mark.slow


def fitted(text, data, seed=0, method="nuts", optimize=True, **settings):
    return fit_posterior(model_of(text, data), Settings(seed=seed, **settings), method, optimize)


def codes(posterior):
    return {note.code: note for note in (*posterior.notes, *check_sampler(posterior))}


def assert_right(posterior, happened, probability):
    """`happened` is (chain, draw, ...). Its Monte Carlo errors must be small, and cover the truth."""
    events = np.moveaxis(happened.reshape(*happened.shape[:2], -1), -1, 0).astype(float)
    errors = np.maximum(monte_carlo_errors(events)[:, 0], 5 / events[0].size)
    assert can_be_trusted(posterior) and errors.max() < 0.035
    assert (np.abs(events.mean(axis=(1, 2)) - probability) < 5 * errors).all()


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
def test_a_spike_and_a_slab(y, weight, centre, width):
    text = f"y ~ Normal(b, 0.5); b ~ Mixture({weight}, Normal({centre}, {width}), Normal(0, 5))"
    posterior = fitted(text, {"y": [y]})
    in_slab = np.abs(posterior.values["b"] - centre) > 5 * width
    slab = stats.norm(y / 1.01, np.sqrt(0.25 / 1.01))
    beside_the_spike = 1 - slab.cdf(centre + 5 * width) + slab.cdf(centre - 5 * width)
    assert_right(posterior, in_slab, slab_share(y, weight, centre, width) * beside_the_spike)
    assert "quap-several-modes" in codes(fitted(text, {"y": [y]}, method="quap"))


def mixture(*parts):
    return lambda x: special.logsumexp([np.log(weight) + part.logpdf(x) for weight, part in parts], axis=0)


WAVE = np.sin(1.1 * np.arange(30)) + 0.5 * np.random.default_rng(0).normal(size=30)
ONE_PARAMETER = {  # the spec, its data, the log posterior, its range, and a place between modes
    "bounded parts": (
        "y ~ Binomial(20, b); b ~ Mixture(0.5, Beta(500, 500), Beta(1, 1))",
        {"y": [15]},
        lambda b: stats.binom.logpmf(15, 20, b) + mixture((0.5, stats.beta(500, 500)), (0.5, stats.beta(1, 1)))(b),
        (0, 1, 0.56),
    ),
    "heavy tails": (
        "y ~ Normal(b, 0.5); b ~ Mixture(0.9, Laplace(0, 0.01), Cauchy(0, 2))",
        {"y": [1.5]},
        lambda b: -2 * (b - 1.5) ** 2 + mixture((0.9, stats.laplace(0, 0.01)), (0.1, stats.cauchy(0, 2)))(b),
        (-5, 9, 0.2),
    ),
    "a slab with ends": (
        "y ~ Normal(b, 0.5); b ~ Mixture(0.9, Normal(0, 0.01), Uniform(-2, 2))",
        {"y": [1.5]},
        lambda b: -2 * (b - 1.5) ** 2 + mixture((0.9, stats.norm(0, 0.01)), (0.1, stats.uniform(-2, 4)))(b),
        (-5, 9, 0.2),
    ),
    "unequal signs": (
        "y ~ Normal(b^2, 0.2); b ~ Normal(1, 1.5)",
        {"y": [4.0]},
        lambda b: stats.norm.logpdf(4, b**2, 0.2) + stats.norm.logpdf(b, 1, 1.5),
        (-5, 5, 0),
    ),
    "aliased periods": (
        "y ~ Normal(sin(b * x), 0.5); b ~ Uniform(0, 18)",
        {"x": np.arange(30.0), "y": WAVE},
        lambda b: -2 * np.square(np.sin(b[:, None] * np.arange(30)) - WAVE).sum(axis=1),
        (0, 18, 3),
    ),
}


@pytest.mark.parametrize(
    "case", [case if case == "unequal signs" else pytest.param(case, marks=slow) for case in ONE_PARAMETER]
)
def test_modes_have_the_shares_that_quadrature_gives(case):
    text, data, log_posterior, (lower, upper, between) = ONE_PARAMETER[case]
    grid = np.linspace(lower, upper, 100_001)[1:-1]
    posterior = fitted(text, data)
    assert_right(posterior, posterior.values["b"] > between, special.softmax(log_posterior(grid)) @ (grid > between))
    assert codes(posterior)["sampler-modes"].severity == "note"


def enumerated_inclusions(design, y, sigmas, log_prior):
    """The chance that each coefficient is beyond 0.05, summed over every choice of spikes and slabs."""
    log_masses, chances = [], []
    for is_slab in map(np.array, product([False, True], repeat=design.shape[1])):
        sds = np.where(is_slab, 2, 0.01)
        values, vectors = np.linalg.eigh((design * sds).T @ (design * sds))
        pulls = vectors.T @ ((design * sds).T @ y)
        for sigma in sigmas:
            totals = values + sigma**2
            misfit = (y @ y - (pulls**2 / totals).sum()) / sigma**2 + np.log(totals / sigma**2).sum()
            log_masses.append(log_prior(is_slab.sum(), sigma) - len(y) * np.log(sigma) - misfit / 2)
            mean, sd = sds * (vectors @ (pulls / totals)), sds * sigma * np.sqrt(vectors**2 @ (1 / totals))
            chances.append(special.ndtr((mean - 0.05) / sd) + special.ndtr((-mean - 0.05) / sd))
    return special.softmax(log_masses) @ chances


@pytest.mark.parametrize(("correlation", "is_known"), [(0.9, True), pytest.param(0.7, False, marks=slow)])
def test_spike_and_slab_regression(correlation, is_known):
    rng = np.random.default_rng(1)
    design = np.sqrt(1 - correlation) * rng.normal(size=(60, 8)) + np.sqrt(correlation) * rng.normal(size=(60, 1))
    y = design[:, :4] @ [1, 0.5, 0.4, -0.35] + rng.normal(size=60)
    mean = " + ".join(f"b[{j + 1}] * x{j}" for j in range(8))
    text = f"y ~ Normal({mean}, s); vector[8]: b ~ Mixture(w, Normal(0, 0.01), Normal(0, 2)); "
    if is_known:
        text, right = text + "s = 1; w = 0.5", enumerated_inclusions(design, y, [1.0], lambda slabs, sigma: 0)
    else:
        text += "s ~ Exp(1); w ~ Beta(1, 1)"
        sigmas = np.linspace(0.6, 1.7, 45)
        right = enumerated_inclusions(design, y, sigmas, lambda slabs, s: special.betaln(1 + slabs, 9 - slabs) - s)
    posterior = fitted(text, {"y": y, **{f"x{j}": design[:, j] for j in range(8)}})
    assert_right(posterior, np.abs(posterior.values["b"]) > 0.05, right)


def test_modes_that_only_swap_labels_are_one_answer():
    y = np.random.default_rng(0).normal(size=90) + 6 * (np.arange(90) < 30)
    text = "y ~ Mixture(w, Normal(first, 1), Normal(second, 1)); w ~ Beta(2, 2); first, second ~ Normal(0, 5)"
    posterior = fitted(text, {"y": y}, draws=300)
    means = sorted(posterior.values[name].mean() for name in ("first", "second"))
    upper = special.expit(np.log(1 / 2) + 6 * (y - 3))  # each row's chance of the upper part, as some lie between
    assert means == pytest.approx([np.average(y, weights=1 - upper), np.average(y, weights=upper)], abs=0.1)
    assert can_be_trusted(posterior) and "sampler-labels" in codes(posterior)


def test_too_many_modes_fail():
    posterior = fitted("y ~ Normal(b[g]^2, 0.3); b[g] ~ Normal(0, 2)", {"y": [4.0] * 9, "g": range(9)}, draws=100)
    assert "too many" in codes(posterior)["sampler-missed-mode"].message and not can_be_trusted(posterior)


def test_rough_weights_show_in_the_errors_and_rougher_ones_fail(monkeypatch):
    log_mass = weighing.log_mass

    def with_errors(error):
        monkeypatch.setattr(weighing, "log_mass", lambda *given: replace(log_mass(*given), mcse=error))
        return fitted("y ~ Normal(b^2, 0.2); b ~ Normal(0, 2)", {"y": [4.0]})

    positive = (with_errors(0.06).values["b"] > 0).astype(float)
    of_the_share = 0.06 * np.sqrt(2) / 4  # by the delta method, at a share of a half
    assert monte_carlo_errors(positive[None])[0, 0] > 0.75 * of_the_share
    assert not can_be_trusted(with_errors(0.3))


def mirrored(groups, intercept=0.0):
    rng = np.random.default_rng(0)
    g, x = np.arange(3 * groups) // 3, intercept + rng.normal(size=3 * groups)
    return {"g": g, "x": x, "y": rng.poisson(np.exp(0.5 * rng.normal(size=groups)[g] + (0.59 - 2) ** 2 * x / 4))}


MIRRORED = "y ~ Poisson(exp(a[g] + (b - 2)^2 * x / 4)); a[g] ~ Normal(0, t); b ~ Normal(0, 2); t ~ Exp(1)"
WITH_INTERCEPT = MIRRORED.replace("Normal(0, t)", "Normal(m, t); m ~ Normal(0, 1)").replace("b - 2", "b - 7")


@pytest.mark.parametrize(
    ("text", "groups", "middle"),
    [
        pytest.param(MIRRORED, 350, 2, marks=slow),
        (MIRRORED, 40, 2),
        pytest.param(WITH_INTERCEPT.replace("Normal(0, 2)", "Normal(0, 20)"), 350, 7, marks=slow),
    ],
)
def test_a_mirror_image_among_many_parameters(text, groups, middle):
    posterior = fitted(text, mirrored(groups, intercept=float(middle == 7)))
    b, prior = posterior.values["b"], stats.norm(0, 2 if middle == 2 else 20)
    lower = middle - np.abs(b - middle)
    right = np.mean(prior.pdf(2 * middle - lower) / (prior.pdf(lower) + prior.pdf(2 * middle - lower)))
    assert_right(posterior, b > middle, right)


@slow
def test_one_element_of_many_with_a_second_mode():
    data = {"g": np.arange(400), "y": np.r_[np.zeros(399), 9.0], "w": np.r_[np.zeros(399), 1.0]}
    posterior = fitted("y ~ Normal(w * (b[g] - 6)^2, 0.5); b[g] ~ Normal(0, 10)", data, chains=1)
    assert_right(posterior, posterior.values["b"][..., -1] > 6, special.expit((3**2 - 9**2) / 200))


@slow
def test_the_sign_of_a_factor_with_many_scores():
    rng, g = np.random.default_rng(0), np.arange(700) // 2
    data = {"g": g, "y": rng.poisson(np.exp(rng.normal(size=350)[g]))}
    posterior = fitted("y ~ Poisson(exp(l * z[g])); z[g] ~ Normal(0, 1); l ~ Normal(0, 2)", data)
    assert_right(posterior, posterior.values["l"] > 0, 0.5)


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
    posterior = fitted(text, data)
    assert_right(posterior, posterior.values["c"] < 20, early_change(data["y"]))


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
    assert early_change(data["y"]) > 0.999 and survey_modes(model, density, draws, leads, [], seed=0).share > 0.995


def test_a_single_change_point_misses_nothing():
    assert "sampler-missed-mode" not in codes(fitted(CHANGE, two_changes(10), draws=500))


def test_a_mode_that_only_a_discarded_run_saw_is_weighed(monkeypatch):
    """No slope, mirror or start leads to the narrow mode at 40, which holds half of the posterior."""
    text = "y ~ Mixture(0.5, Normal(b, 1), Normal(b - 40, 0.001)); b ~ Normal(0, 1000)"
    surveyed = Run.surveyed

    def after_a_glimpse(run, records):
        return surveyed(run, [replace(run.record, places={"b": np.array([40.0005])}), *records] if records else [])

    monkeypatch.setattr(Run, "surveyed", after_a_glimpse)
    posterior = fitted(text, {"y": [0.0]})
    assert_right(posterior, posterior.values["b"] > 20, 0.5)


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


@pytest.mark.parametrize(
    ("text", "is_concave"),
    [
        ("y ~ Poisson(exp(m + b * x)); m, b ~ Normal(0, 1)", True),
        ("y ~ Binomial(99, inv_logit(m[g] + b * x)); m[g] ~ Normal(0, 1); b ~ Flat()", True),
        ("y ~ Poisson(exp(m + b^2 * x)); m, b ~ Normal(0, 1)", False),
        ("y ~ Poisson(exp(m * b * x)); m, b ~ Normal(0, 1)", False),
        ("y ~ Poisson(exp(m) + exp(b * x)); m, b ~ Normal(0, 1)", False),
        ("y ~ Poisson(exp(m)); m ~ Cauchy(0, 1)", False),
        ("y ~ Cauchy(m, 1); m ~ Normal(0, 1)", False),
        ("y ~ Normal(m, exp(b)); m, b ~ Normal(0, 1)", False),
    ],
)
def test_only_a_log_concave_density_is_spared_the_search(text, is_concave):
    assert is_log_concave(model_of(text, mirrored(4))) == is_concave


@pytest.mark.parametrize("seeds", [range(3), pytest.param(range(3, 20), marks=slow)])
def test_quap_fits_two_clear_components(seeds):
    text = "y ~ Mixture(w, Normal(m[1], s[1]), Normal(m[2], s[2])); w ~ Beta(2, 2)"
    priors = "ordered[2]: m ~ Normal(0, 5); vector[2]: s ~ Exp(1)"
    for seed in seeds:
        rng = np.random.default_rng(seed)
        y = rng.normal(size=100) + 4 * (np.arange(100) < 35)
        fit = ms.fit(f"{text}; {priors}", {"y": y}, method="quap", seed=seed, checks=False)
        assert fit.summary("s")["mean"].min() > 0.3
