"""NUTS through the rewrites: against quadrature, against the model as written, and when a run goes wrong."""

from dataclasses import replace

import arviz as az
import numpy as np
import pytest
from scipy import special, stats

from modelspec.checks.sampler import can_be_trusted, check_sampler
from modelspec.inference import nuts
from modelspec.inference.nuts import runs, sampling
from modelspec.inference.settings import Settings
from modelspec.messages import SpecError
from tests.models import model_of
from tests.rewrites.cases import model, table

ESTIMATES = np.array([0.4, -0.1, 0.9, 0.2, 0.3, 0.6, -0.5])
CENTRED = "y ~ Normal(a[g], se); a[g] ~ Normal(m, t); m ~ Normal(0, 2); t ~ HalfCauchy(1)"
NON_CENTRED = "y ~ Normal(m + t * u[g], se); u[g] ~ Normal(0, 1); m ~ Normal(0, 2); t ~ HalfCauchy(1)"


def meta_analysis(text=CENTRED, se=0.5):
    return model_of(text, y=ESTIMATES, g=list("abcdefg"), se=np.full(7, se))


def codes(posterior):
    return [note.code for note in posterior.notes]


@pytest.mark.parametrize("text", [CENTRED, NON_CENTRED])
@pytest.mark.parametrize("se", [2.0, 0.4, 0.005])
def test_either_spelling_samples_well_with_any_amount_of_data(text, se):
    grid = np.exp(np.linspace(-9, 4, 500))
    likelihood = [stats.multivariate_normal(np.zeros(7), 4 + np.eye(7) * (t**2 + se**2)).pdf(ESTIMATES) for t in grid]
    expected = np.average(np.log(grid), weights=stats.halfcauchy.pdf(grid) * grid * likelihood)
    written = meta_analysis(text, se)
    posterior = nuts.sample_nuts(written, Settings(seed=1))
    logs = np.log(posterior.values["t"])
    assert list(posterior.values) == [parameter.name for parameter in written.parameters]
    assert not posterior.stats["diverging"].any()
    assert az.ess(logs) > 1000
    assert logs.mean() == pytest.approx(expected, abs=4 * az.mcse(logs))
    assert codes(posterior)[0] == "sampler-reparameterised"


def test_notes_use_the_written_names():
    text = "y ~ Normal(a[g] + b[g] * x, 1); c(a, b)[g] ~ multi_normal(0, Rho, t); Rho ~ LKJCorr(2); t ~ HalfNormal(1)"
    assert nuts.sample_nuts(model(text), Settings(draws=100)).notes[0].message.startswith("`a` and `b` were sampled")


def test_a_seed_gives_the_same_draws():
    first, second = (nuts.sample_nuts(meta_analysis(), Settings(draws=200, seed=3, cores=cores)) for cores in (1, 2))
    np.testing.assert_array_equal(first.values["a"], second.values["a"])


def test_a_sampler_that_cannot_start_names_the_written_variable():
    with pytest.raises(SpecError, match="`y`"):
        nuts.sample_nuts(model("y ~ Normal(a + sqrt(-1 - a^2) * x, 1); a ~ Normal(0, 1)"), Settings())


def with_divergences(monkeypatch, *counts):
    """Make successive runs mix well but report these numbers of divergences. Returns the settings of each."""
    sample, seen = runs.sample, []

    def faulty(density, settings):
        draws = sample(density, settings)
        diverging = np.arange(draws.stats["diverging"].size) < counts[len(seen)]
        seen.append(settings)
        return replace(draws, stats={**draws.stats, "diverging": diverging.reshape(settings.chains, -1)})

    monkeypatch.setattr(runs, "sample", faulty)
    monkeypatch.setattr(runs.Run, "efficiency", 1.0)
    return seen


def test_a_few_divergences_get_a_smaller_step(monkeypatch):
    seen = with_divergences(monkeypatch, 5, 0)
    posterior = nuts.sample_nuts(meta_analysis(), Settings(tune=321))
    assert [(one.target_accept, one.tune) for one in seen] == [(None, 321), (0.95, 321)]
    assert "had 5 divergences" in posterior.notes[-1].message
    assert "target_accept=0.95" in posterior.notes[-1].message


def test_the_best_run_is_kept_and_the_users_step_stands(monkeypatch):
    seen = with_divergences(monkeypatch, 300, 7, 400)
    posterior = nuts.sample_nuts(meta_analysis(), Settings(target_accept=0.9))
    assert [one.target_accept for one in seen] == [0.9] * 3
    assert posterior.stats["diverging"].sum() == 7
    assert "in the non-centred form" in posterior.notes[-1].message


def test_a_slow_run_is_made_longer_and_thinned(monkeypatch):
    sample = runs.sample

    def sticky(density, settings):
        draws = sample(density, settings)
        return replace(
            draws, values={name: one[:, np.arange(settings.draws) // 12] for name, one in draws.values.items()}
        )

    monkeypatch.setattr(runs, "sample", sticky)
    posterior = nuts.sample_nuts(model("y ~ Normal(a + b * x, 1); a, b ~ Normal(0, 1)"), Settings(seed=1))
    assert posterior.values["a"].shape == posterior.stats["energy"].shape == (4, 1000)
    assert az.ess(posterior.values["a"]) > 800
    assert "times as long" in posterior.notes[-1].message


def test_a_funnel_that_the_row_count_misjudges_is_repaired():
    """Many rows for each group suggest the centred form, but they are too noisy for it."""
    text = "y ~ Normal(level[g], 30); level = sinh(a); a[g] ~ Normal(m, t); m ~ Normal(0, 1); t ~ HalfNormal(1)"
    posterior = nuts.sample_nuts(model(text), Settings(seed=1))
    assert "in the non-centred form" in posterior.notes[-1].message
    assert not posterior.stats["diverging"].any()
    assert az.ess(posterior.values["t"]) > 1000


def test_rich_groups_spelt_non_centred_sample_well_under_any_likelihood():
    text = "y ~ SkewNormal(m + t * u[g] + x / 2, 0.5, 1); u[g] ~ Normal(0, 1); m ~ Normal(0, 1); t ~ HalfNormal(1)"
    posterior = nuts.sample_nuts(model(text, rows=360), Settings(seed=1))
    assert posterior.stats["n_steps"].mean() < 12
    assert az.ess(posterior.values["t"]) > 2000


AB = "; a, b, c ~ Normal(0, 2)"
NOISE = "; s ~ Exponential(1)"
KINDS = {
    "linear": "y ~ Normal(a + b * x + c * w, s)" + AB + NOISE,
    "varying slopes": "y ~ Normal(a[g] + b[g] * x, s); c(a, b)[g] ~ multi_normal(c(a0, b0), Rho, t)"
    "; a0, b0 ~ Normal(0, 1); Rho ~ LKJCorr(2); t ~ LogNormal(-0.5, 0.3)" + NOISE,
    "multilevel logistic": "yes ~ Bernoulli(p); logit(p) = a + b * dose + c * (h == 1) + t * u[g]"
    "; u[g] ~ Normal(0, 1); t ~ HalfNormal(1)" + AB,
    "poisson": "count ~ Poisson(exp(a + b * x + c * w))" + AB,
    "student-t curve": "y ~ StudentT(4, a + b * tanh(x) + c * w, s)" + AB + NOISE,
    "gaussian process": "count ~ Poisson(exp(f[g])); vector[8]: f ~ multi_normal(0, K)"
    "; matrix[8, 8]: K <- cov_GPL2(D, t, r, 0.05); t, r ~ LogNormal(0, 0.4)",
}


def assert_agree(found, expected):
    for one, other in zip(*(draws.reshape(4, 1000, -1).transpose(2, 0, 1) for draws in (found, expected)), strict=True):
        if other.std() > 1e-9:
            assert one.mean() == pytest.approx(other.mean(), abs=4.5 * np.hypot(az.mcse(one), az.mcse(other)))
            assert one.std() == pytest.approx(other.std(), rel=0.15)


def test_many_normal_effects_are_drawn_from_their_exact_posterior():
    """With the scale all but known, the posterior is Normal and its moments are sums."""
    data = table(rows=450, groups=150)
    text = "y ~ Normal(m + a[g], 1); a[g] ~ Normal(0, t); m ~ Normal(0, 1); t ~ LogNormal(0, 0.0001)"
    draws = nuts.sample_nuts(model_of(text, data), Settings(seed=1)).pooled
    design = np.column_stack([np.ones(450), np.eye(150)[data["g"] - 1]])
    covariance = np.linalg.inv(design.T @ design + np.eye(151))
    errors = np.column_stack([draws["m"], draws["a"]]) - covariance @ design.T @ data["y"]
    scores = np.linalg.solve(np.linalg.cholesky(covariance), errors.T)
    np.testing.assert_allclose(scores @ scores.T / 4000, np.eye(151), atol=0.12)
    np.testing.assert_allclose(scores.mean(axis=1), 0, atol=0.1)


@pytest.mark.slow
@pytest.mark.parametrize("text", KINDS.values(), ids=KINDS)
def test_posteriors_agree_with_the_model_as_written(text):
    written = model(text, rows=240, groups=8)
    fast, reference = (nuts.sample_nuts(written, Settings(seed=1), optimize) for optimize in (True, False))
    for name, expected in reference.values.items():
        assert_agree(fast.values[name], expected)


@pytest.mark.parametrize(
    "text",
    [
        "y ~ Normal(a + b * {x}, s); a ~ Flat()" + NOISE,
        "y ~ StudentT(4, a + b * {x}, s); a ~ Flat()" + NOISE,
        "yes ~ Bernoulli(inv_logit(a + b * {x})); a ~ Flat()",
        "count ~ Poisson(exp(a + b * {x})); a ~ Flat()",
        "y ~ Normal(a[g] + b * {x}, 1); a[g] ~ Normal(m, s); m ~ Flat()" + NOISE,
    ],
)
def test_a_predictor_a_million_sds_from_zero_gives_the_same_slope(text):
    """With a flat intercept, moving the predictor changes nothing else."""
    written = (model_of(text.format(x=x) + "; b ~ Normal(0, 1)", table()) for x in ("year", "x"))
    far, near = (nuts.sample_nuts(one, Settings(seed=1)).values["b"] for one in written)
    assert az.ess(far) > 1000
    assert_agree(far, near)


def test_a_change_point_matches_its_closed_form():
    year = np.arange(1, 61)
    y = np.random.default_rng(2).poisson(np.where(year < 25, 3.5, 1.0))
    before = np.cumsum(y)[:-1]  # the total up to each year that the change may follow
    totals, years = np.array([before, y.sum() - before]) + 1, np.array([year[:-1], 60 - year[:-1]]) + 1
    weights = special.softmax((special.gammaln(totals) - totals * np.log(years)).sum(axis=0))
    text = "y ~ Poisson(ifelse(year < change, early, late)); change ~ Uniform(1, 60); early, late ~ Exp(1)"
    values = nuts.sample_nuts(model_of(text, y=y, year=year), Settings(seed=1)).values
    for name, means in zip(("early", "late", "change"), (*(totals / years), year[:-1] + 0.5), strict=True):
        assert az.ess(values[name]) > 200
        assert values[name].mean() == pytest.approx(weights @ means, abs=4.5 * az.mcse(values[name]))


def test_a_comparison_that_only_bends_the_density_is_sampled_as_usual():
    x = np.linspace(-2, 2, 80)
    y = 2 * np.maximum(x, 0) + 0.3 * np.random.default_rng(0).normal(size=80)
    text = "y ~ Normal(b * (x > c) * (x - c), 0.3); b ~ Normal(0, 3); c ~ Normal(0, 1)"
    assert codes(nuts.sample_nuts(model_of(text, y=y, x=x), Settings(seed=1))) == []


@pytest.mark.parametrize(
    ("text", "y"),
    [
        ("y ~ Cauchy(m, 0.3); m ~ Normal(0, 10)", [2, 2.1, 1.9, 9, 9.2, 8.9]),
        ("y ~ Normal(m, 20); m ~ Mixture(0.3, Normal(100, 1), Normal(130, 1))", [115, 114]),
    ],
)
def test_a_second_mode_far_from_every_start_is_not_passed_over(text, y):
    for seed in range(4):
        assert not can_be_trusted(nuts.sample_nuts(model_of(text, y=y), Settings(seed=seed, draws=300)))


def test_chains_that_all_end_in_one_of_two_modes_fail(monkeypatch):
    run_chains = sampling.run_chains
    monkeypatch.setattr(sampling, "run_chains", lambda chains, *rest: run_chains(chains[:1] * len(chains), *rest))
    written = model_of("y ~ Normal(m, 1000); m ~ Mixture(0.3, Normal(100, 1), Normal(130, 1))", y=[115, 114])
    posterior = nuts.sample_nuts(written, Settings(seed=1))
    (note,) = posterior.notes
    assert (note.code, note.severity) == ("sampler-missed-mode", "fail") and "about 30%" in note.message
    assert check_sampler(posterior) == () and not can_be_trusted(posterior)


def test_a_mode_that_holds_next_to_nothing_gets_no_chain():
    written = model_of("y ~ Normal(m^2, 1); m ~ Normal(2, 0.8)", y=[4.0] * 20)
    posterior = nuts.sample_nuts(written, Settings(seed=1))
    assert can_be_trusted(posterior) and posterior.values["m"].mean() == pytest.approx(2, abs=0.01)


def test_a_single_chain_is_told_of_the_mode_that_it_missed():
    written = model_of("y ~ Normal(m^2, 1); m ~ Normal(0, 3)", y=[4.0] * 20)
    assert codes(nuts.sample_nuts(written, Settings(seed=2, chains=1))) == ["sampler-missed-mode"]
