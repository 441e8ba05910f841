"""NUTS through the rewrites: against quadrature, against the model as written, and when a run goes wrong."""

import pickle
from dataclasses import replace

import arviz as az
import numpy as np
import pymc as pm
import pytest
from scipy import special, stats

from modelspec.checks.sampler import can_be_trusted, check_sampler
from modelspec.engine.chains import Length, Trace
from modelspec.engine.density import Density
from modelspec.inference.methods import NUTS, Nuts
from modelspec.inference.nuts import repairs, runs
from modelspec.inference.nuts.carrying_on import carried_on
from modelspec.inference.nuts.planning.plans import as_they_are
from modelspec.inference.run_record import Attempt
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


def purposes(posterior):
    return [run.attempt.purpose for run in posterior.record.runs]


def full_runs(posterior):
    return [run for run in posterior.record.runs if not run.attempt.purpose.startswith("pilot")]


def assert_no_divergences_to_speak_of(posterior):
    """A repair may leave one or two, but no run that was thrown away may be plainly better than the one kept."""
    kept = posterior.record.kept
    assert posterior.stats["diverging"].sum() == kept.divergences <= 4
    assert kept.divergences <= min(run.divergences for run in full_runs(posterior) if run.efficiency > 0.1)


@pytest.mark.parametrize("text", [CENTRED, NON_CENTRED])
@pytest.mark.parametrize("se", [2.0, 0.4, 0.005])
def test_either_spelling_samples_well_with_any_amount_of_data(text, se):
    grid = np.exp(np.linspace(-9, 4, 500))
    likelihood = [stats.multivariate_normal(np.zeros(7), 4 + np.eye(7) * (t**2 + se**2)).pdf(ESTIMATES) for t in grid]
    expected = np.average(np.log(grid), weights=stats.halfcauchy.pdf(grid) * grid * likelihood)
    written = meta_analysis(text, se)
    posterior = NUTS.fit(written, Settings(seed=1))
    logs = np.log(posterior.values["t"])
    assert list(posterior.values) == [parameter.name for parameter in written.parameters]
    assert_no_divergences_to_speak_of(posterior)
    assert az.ess(logs) > 1000
    assert logs.mean() == pytest.approx(expected, abs=5 * az.mcse(logs))
    assert codes(posterior)[0] == "sampler-reparameterised"


def test_notes_use_the_written_names():
    text = "y ~ Normal(a[g] + b[g] * x, 1); c(a, b)[g] ~ multi_normal(0, Rho, t); Rho ~ LKJCorr(2); t ~ HalfNormal(1)"
    assert NUTS.fit(model(text), Settings(draws=100)).notes[0].message.startswith("`a` and `b` were sampled")


def test_a_seed_gives_the_same_draws():
    first, second = (NUTS.fit(meta_analysis(), Settings(draws=200, seed=3, cores=cores)) for cores in (1, 2))
    np.testing.assert_array_equal(first.values["a"], second.values["a"])


def test_a_sampler_that_cannot_start_names_the_written_variable():
    with pytest.raises(SpecError, match="`y`"):
        NUTS.fit(model("y ~ Normal(a + sqrt(-1 - a^2) * x, 1); a ~ Normal(0, 1)"), Settings())


def test_a_chain_that_starts_where_there_is_no_density_is_a_plain_error():
    with pm.Model() as narrow:
        pm.Potential("root", pm.math.sqrt(pm.Normal("x")))
    sampler = runs.Sampler(runs.Traced(Density(narrow), ["x"]), Settings())
    with pytest.raises(SpecError, match="can't start"):
        sampler.run(as_they_are(-np.ones((2, 1))), Length(20, 20, 0.8), Attempt("first"))


def with_divergences(monkeypatch, *counts):
    """Make successive full runs mix well but report these numbers of divergences."""
    run_chains, counts = runs.run_chains, iter(counts)

    def faulty(*arguments):
        trace = run_chains(*arguments)
        if trace.points.shape[1] < 1000:
            return trace
        diverging = np.arange(4000).reshape(4, -1) < next(counts)
        return replace(trace, stats={**trace.stats, "diverging": diverging})

    monkeypatch.setattr(runs, "run_chains", faulty)
    monkeypatch.setattr(runs, "_efficiency", lambda draws: 1.0)


def test_a_few_divergences_get_a_smaller_step(monkeypatch):
    with_divergences(monkeypatch, 5, 0)
    posterior = NUTS.fit(meta_analysis(), Settings(tune=321))
    discarded, kept = full_runs(posterior)
    assert (discarded.attempt.purpose, discarded.divergences, discarded.tune) == ("first", 5, 321)
    assert (kept.attempt.purpose, kept.target_accept, kept.tune) == ("smaller step", 0.95, 321)
    assert kept is posterior.record.kept and purposes(posterior)[-2:] == ["first", "smaller step"]  # no second pilot
    assert "had 5 divergences" in posterior.notes[-1].message
    assert "target_accept=0.95" in posterior.notes[-1].message


def test_a_stray_divergence_in_a_dear_run_is_reported_and_not_sampled_away(monkeypatch):
    with_divergences(monkeypatch, 1)
    monkeypatch.setattr(repairs, "SLIGHT_WORK", 0)
    posterior = NUTS.fit(meta_analysis(), Settings())
    assert [run.attempt.purpose for run in full_runs(posterior)] == ["first"]
    assert "1 of 4,000 draws diverged" in check_sampler(posterior)[-1].message


def test_thinning_keeps_draws_by_their_place_and_loses_no_divergence():
    trace = Trace(np.arange(10.0).reshape(1, 10, 1), {"diverging": np.isin(np.arange(10), [1, 9])[None]})
    kept = runs.thinned(trace, 4)
    assert kept.points.ravel().tolist() == [0, 2, 5, 7]
    assert kept.stats["diverging"].tolist() == [[True, False, False, True]]


def test_chains_that_are_carried_on_need_no_tuning_of_their_scales():
    """With sds from 0.001 to 1,000, any other scales would take hundreds of steps for a draw."""
    sds = np.logspace(-3, 3, 30)
    with pm.Model() as spread_out:
        pm.Normal("x", 0, sds)
    sampler = runs.Sampler(runs.Traced(Density(spread_out), ["x"]), Settings())
    first = sampler.run(as_they_are(np.ones((2, 30)) * sds), Length(200, 200, 0.8), Attempt("first"))
    plan = carried_on(first, across_jumps=False)
    starts = [chain.whitening.to_points(chain.start) for chain in plan.chains]
    np.testing.assert_allclose(starts, first.draws.points[:, -1])
    second = sampler.run(plan, Length(60, 500, 0.8), Attempt("longer"))
    assert plan.chains[0].holds_scales and second.record.mean_steps < 12
    kinetic = second.draws.stats["energy"] + second.draws.stats["lp"]
    assert kinetic.mean() == pytest.approx(30 / 2, abs=1)
    np.testing.assert_allclose(second.draws.values["x"].std(axis=(0, 1)), sds, rtol=0.25)


def test_the_best_run_is_kept_and_the_users_step_stands(monkeypatch):
    with_divergences(monkeypatch, 300, 200, 7, 400)
    posterior = NUTS.fit(meta_analysis(), Settings(target_accept=0.9))
    assert [(run.target_accept, run.divergences) for run in full_runs(posterior)] == [
        (0.9, 300),
        (0.9, 200),
        (0.9, 7),
        (0.9, 400),
    ]
    assert posterior.stats["diverging"].sum() == 7
    assert "in the non-centred form" in posterior.notes[-1].message


def test_effects_are_taken_together_where_the_noise_follows_one(monkeypatch):
    with_divergences(monkeypatch, 15, 0)
    text = "y ~ Normal(m + a[g], exp(c[h])); a[g] ~ Normal(0, t); c[h] ~ Normal(0, t); m ~ Normal(0, 2)"
    text += "; t ~ HalfNormal(1)"
    posterior = NUTS.fit(model(text), Settings())
    assert [run.attempt.purpose for run in full_runs(posterior)] == ["first", "another form"]
    assert "with the effects taken together" in posterior.notes[-1].message


def test_a_form_whose_steps_are_too_dear_is_passed_over(monkeypatch):
    with_divergences(monkeypatch, 300, 0)
    monkeypatch.setattr(repairs, "MOST_DEARER", 0)
    posterior = NUTS.fit(meta_analysis(), Settings())
    assert posterior.record.kept.non_centred and not any(run.in_blocks for run in posterior.record.runs)


def test_a_slow_run_is_made_longer_and_thinned(monkeypatch):
    run_chains, made = runs.run_chains, []

    def sticky(*arguments):
        trace = run_chains(*arguments)
        made.append(trace.points.shape[1])
        return replace(trace, points=trace.points[:, np.arange(trace.points.shape[1]) // 16])

    monkeypatch.setattr(runs, "run_chains", sticky)
    posterior = NUTS.fit(model("y ~ Normal(a + b * x, 1); a, b ~ Normal(0, 1)"), Settings(seed=1))
    first, kept = posterior.record.first, posterior.record.kept
    assert kept.attempt.purpose == "longer" and kept.efficiency > 1.3 * first.efficiency
    assert posterior.values["a"].shape == posterior.stats["energy"].shape == (4, 1000)
    assert az.ess(posterior.values["a"]) > 500
    assert not any(finding.code == "sampler-energy" for finding in check_sampler(posterior))
    assert sum(made) == pytest.approx(1000 * kept.attempt.thinning, rel=0.02)  # the first run's draws among them
    assert f"{kept.attempt.thinning} times as long" in posterior.notes[-1].message


def test_a_funnel_that_the_row_count_misjudges_is_repaired():
    """Many rows for each group suggest the centred form, but they are too noisy for it."""
    text = "y ~ Normal(level[g], 30); level = sinh(a); a[g] ~ Normal(m, t); m ~ Normal(0, 1); t ~ HalfNormal(1)"
    posterior = NUTS.fit(model(text), Settings(seed=1))
    first, kept, note = posterior.record.first, posterior.record.kept, posterior.notes[-1].message
    assert not first.non_centred and (first.divergences or first.efficiency < 0.16)
    assert kept is not first and kept.efficiency > 0.1 and kept.divergences <= 10
    assert ("in the non-centred form" in note) == bool(kept.non_centred)
    assert ("times as long" in note) == (kept.attempt.thinning > 1)
    assert can_be_trusted(posterior)


def test_pilots_are_in_the_record_which_can_be_pickled():
    text = "y ~ SkewNormal(m + t * u[g], 0.5, 1); u[g] ~ Normal(0, 1); m ~ Normal(0, 1); t ~ HalfNormal(1)"
    posterior = pickle.loads(pickle.dumps(NUTS.fit(model(text), Settings(seed=1, draws=200))))
    tried = purposes(posterior)
    assert tried.index("pilot for a form") < tried.index("first")
    assert posterior.record.kept in posterior.record.runs
    assert posterior.record.kept.mean_steps == pytest.approx(posterior.stats["n_steps"].mean())


def test_rich_groups_spelt_non_centred_sample_well_under_any_likelihood():
    text = "y ~ SkewNormal(m + t * u[g] + x / 2, 0.5, 1); u[g] ~ Normal(0, 1); m ~ Normal(0, 1); t ~ HalfNormal(1)"
    posterior = NUTS.fit(model(text, rows=360), Settings(seed=1))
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
    draws = NUTS.fit(model_of(text, data), Settings(seed=1)).pooled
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
    fast, reference = (Nuts(optimize).fit(written, Settings(seed=1)) for optimize in (True, False))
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
    far, near = (NUTS.fit(one, Settings(seed=1)).values["b"] for one in written)
    assert az.ess(far) > 1000
    assert_agree(far, near)


def test_a_change_point_matches_its_closed_form():
    year = np.arange(1, 61)
    y = np.random.default_rng(2).poisson(np.where(year < 25, 3.5, 1.0))
    before = np.cumsum(y)[:-1]  # the total up to each year that the change may follow
    totals, years = np.array([before, y.sum() - before]) + 1, np.array([year[:-1], 60 - year[:-1]]) + 1
    weights = special.softmax((special.gammaln(totals) - totals * np.log(years)).sum(axis=0))
    text = "y ~ Poisson(ifelse(year < change, early, late)); change ~ Uniform(1, 60); early, late ~ Exp(1)"
    values = NUTS.fit(model_of(text, y=y, year=year), Settings(seed=1)).values
    for name, means in zip(("early", "late", "change"), (*(totals / years), year[:-1] + 0.5), strict=True):
        assert az.ess(values[name]) > 200
        assert values[name].mean() == pytest.approx(weights @ means, abs=4.5 * az.mcse(values[name]))


def test_a_comparison_that_only_bends_the_density_is_sampled_as_usual():
    x = np.linspace(-2, 2, 80)
    y = 2 * np.maximum(x, 0) + 0.3 * np.random.default_rng(0).normal(size=80)
    text = "y ~ Normal(b * (x > c) * (x - c), 0.3); b ~ Normal(0, 3); c ~ Normal(0, 1)"
    posterior = NUTS.fit(model_of(text, y=y, x=x), Settings(seed=1))
    assert "pilot for jumps" in purposes(posterior) and not posterior.record.across_jumps


@pytest.mark.parametrize(
    ("text", "y", "between", "share_above"),  # the shares are by quadrature
    [
        ("y ~ Cauchy(m, 0.3); m ~ Normal(0, 10)", [2, 2.1, 1.9, 9, 9.2, 8.9], 5, 0.368),
        ("y ~ Normal(m, 20); m ~ Mixture(0.3, Normal(100, 1), Normal(130, 1))", [115, 114], 115, 0.684),
    ],
)
def test_a_second_mode_far_from_every_start_is_not_passed_over(text, y, between, share_above):
    posterior = NUTS.fit(model_of(text, y=y), Settings(seed=1))
    assert can_be_trusted(posterior) and (posterior.values["m"] > between).mean() == pytest.approx(
        share_above, abs=0.04
    )


def test_chains_that_all_end_in_one_of_two_modes_are_not_believed(monkeypatch):
    run_chains = runs.run_chains
    monkeypatch.setattr(runs, "run_chains", lambda chains, *rest: run_chains(chains[:1] * len(chains), *rest))
    posterior = NUTS.fit(model_of("y ~ Normal(m^2, 1); m ~ Normal(0, 3)", y=[4.0] * 20), Settings(seed=1))
    assert can_be_trusted(posterior) and (posterior.values["m"] > 0).mean() == pytest.approx(0.5, abs=0.02)


def test_a_mode_that_holds_next_to_nothing_gets_no_chain():
    written = model_of("y ~ Normal(m^2, 1); m ~ Normal(2, 0.8)", y=[4.0] * 20)
    posterior = NUTS.fit(written, Settings(seed=1))
    assert can_be_trusted(posterior) and posterior.values["m"].mean() == pytest.approx(2, abs=0.01)
