"""Prior draws come from the prior that is fitted."""

import numpy as np
import pytest
from scipy import integrate, stats

import modelspec as ms
from modelspec import ir
from modelspec.simulate import (
    CannotSimulate,
    distribution_cdf,
    draw_prior,
    row_sample,
    share_met,
    simulate_outcomes,
)
from modelspec.simulate.outcomes import outcome_mean
from tests.models import model_of


def prior_of(text, draws=20_000, **columns):
    model = model_of(text, **columns)
    evaluator = ir.Evaluator(model, draw_prior(model, draws, np.random.default_rng(1)))
    return {variable.name: evaluator.variable(variable.name) for variable in model.shown}


def assert_mean(values, expected):
    assert np.all(abs(values.mean(axis=0) - expected) < 4.5 * values.std(axis=0) / len(values) ** 0.5)


def assert_follows(values, cdf):
    assert stats.kstest(values, cdf).pvalue > 1e-4


def test_a_bound_is_respected_in_the_prior_check():
    report = ms.check(
        "y ~ Normal(gain*x, 1); gain ~ Normal(1, 2) T[0,]", {"x": [1, 2], "y": [1, 2]}, draws=20_000, seed=1
    )
    gain = report.idata["prior"]["gain"].values.ravel()
    assert gain.min() >= 0
    assert_mean(gain, 2.018)
    assert gain.std() == pytest.approx(1.395, abs=0.03)


@pytest.mark.parametrize(
    ("prior", "cdf"),
    [
        ("Normal(0, 1) T[40,]", stats.truncnorm(40, np.inf).cdf),
        ("Normal(0, 1) T[,-12]", stats.truncnorm(-np.inf, -12).cdf),
        ("Normal(0, 1) T[9, 9.1]", stats.truncnorm(9, 9.1).cdf),
        ("Exponential(2) T[500,]", stats.expon(500, 0.5).cdf),
        ("Gamma(3, 1) T[80,]", lambda x: 1 - stats.gamma(3).sf(x) / stats.gamma(3).sf(80)),
        ("Cauchy(0, 1) T[-1, 1]", lambda x: 2 * (stats.cauchy.cdf(x) - 0.25)),
        ("Flat() T[2, 5]", stats.uniform(2, 3).cdf),
        ("Mixture(0.5, Normal(-1, 1), Normal(1, 1)) T[0,]", stats.foldnorm(1).cdf),
    ],
)
def test_truncation_holds_far_in_the_tails(prior, cdf):
    assert_follows(prior_of(f"y ~ Normal(a, 1); a ~ {prior}", 3000, y=[0])["a"], cdf)


@pytest.mark.parametrize(("rate", "lower", "upper"), [(2, 1, 400), (2, 3, 5), (0.5, 30, 400), (300, 0, 150)])
def test_truncated_counts_include_both_bounds(rate, lower, upper):
    model = model_of(f"y ~ Poisson({rate}) T[{lower}, {upper if upper < 400 else ''}]")
    counts = np.arange(lower, upper + 1)
    chances = stats.poisson(rate).pmf(counts) / stats.poisson(rate).pmf(counts).sum()
    drawn = simulate_outcomes(model, {}, np.random.default_rng(1), draws=5000)["y"]
    assert lower <= drawn.min() and drawn.max() <= upper
    assert_mean(drawn, counts @ chances)
    distribution, evaluator = model.outcomes[0].cases[0].distribution, ir.Evaluator(model)
    assert outcome_mean(model.outcomes[0], evaluator)["y"] == pytest.approx(counts @ chances)
    assert distribution_cdf(distribution, evaluator, counts[None, :3] * 1.0)[0] == pytest.approx(chances.cumsum()[:3])


@pytest.mark.parametrize(
    ("text", "mean"),
    [
        ("Normal(1, 2) T[0,]", stats.truncnorm(-0.5, np.inf, 1, 2).mean()),
        ("Gamma(3, 1) T[1, 4]", stats.gamma(3).expect(lb=1, ub=4, conditional=True)),
        ("Mixture(0.25, Normal(4, 1), Exponential(0.5))", 2.5),
    ],
)
def test_means(text, mean):
    model = model_of(f"y ~ {text}")
    found = outcome_mean(model.outcomes[0], ir.Evaluator(model))["y"]
    assert found == pytest.approx(mean, rel=1e-5)


def test_a_parameter_used_as_a_probability_is_restricted():
    assert_follows(
        prior_of("W ~ Binomial(9, p); p ~ Normal(0.9, 0.5)", W=6)["p"], stats.truncnorm(-1.8, 0.2, 0.9, 0.5).cdf
    )
    assert_follows(prior_of("W ~ Binomial(9, p); p ~ Flat()", W=6)["p"], stats.uniform.cdf)


def test_a_restriction_reweights_the_parents_and_a_truncation_does_not():
    text = "y ~ Normal(0, s[g]); m ~ Normal(0, 1); s[g] ~ Normal(m, 1)"
    data = {"y": [0.1, 0.2, 0.3], "g": [1, 2, 3]}
    mass = integrate.quad(lambda m: stats.norm.pdf(m) * stats.norm.cdf(m) ** 3, -9, 9)[0]
    mean = integrate.quad(lambda m: m * stats.norm.pdf(m) * stats.norm.cdf(m) ** 3, -9, 9)[0] / mass
    restricted = prior_of(text, **data)
    assert restricted["s"].min() > 0
    assert_mean(restricted["m"], mean)
    assert len(np.unique(restricted["m"])) == 20_000
    assert_mean(prior_of(text + " T[0,]", **data)["m"], 0)


def test_a_restriction_on_many_groups_whose_weight_is_constant():
    drawn = prior_of("y ~ Normal(0, s[g]); t ~ Exp(1); s[g] ~ Normal(0, t)", 2000, y=np.ones(200), g=np.arange(200))
    assert_follows(drawn["t"], stats.expon.cdf)


def test_impossible_arguments_have_no_prior_probability():
    drawn = prior_of("y ~ Normal(a, 1); a ~ Normal(0, 2 * s); s ~ Normal(0, 1)", y=[0])
    assert_follows(drawn["s"], stats.halfnorm.cdf)


@pytest.mark.parametrize(
    ("priors", "cuts", "means", "sds"),
    [
        ("k ~ Normal(0, 1.5)", "k", [0, 0, 0], [1.5] * 3),
        ("k ~ Normal(c(1, 0, 0.5), c(1, 2, 0.3))", "k", [1, 0, 0.5], [1, 2, 0.3]),
        ("a ~ Normal(1, 1); b ~ Normal(0, 2); d ~ Normal(0.5, 0.3)", "c(a, b, d)", [1, 0, 0.5], [1, 2, 0.3]),
        ("k[1] ~ Normal(-5, 1); k[2] ~ Normal(0, 1); k[3] ~ Normal(1, 1)", "k", [-5, 0, 1], [1, 1, 1]),
    ],
)
def test_ordering_conditions_on_the_order(priors, cuts, means, sds):
    drawn = prior_of(f"y ~ OrderedLogistic(0, {cuts}); {priors}", 8000, y=[1, 2, 3, 4])
    found = drawn["k"] if cuts == "k" else np.stack([drawn[name] for name in "abd"], axis=1)
    free = np.random.default_rng(2).normal(means, sds, (1_500_000, 3))
    assert (np.diff(found) > 0).all()
    assert_mean(found, free[(np.diff(free) > 0).all(axis=1)].mean(axis=0))


def test_many_ordered_single_values():
    names = [f"k{n}" for n in range(9)]
    drawn = prior_of(
        f"y ~ OrderedLogistic(0, c({', '.join(names)})); {', '.join(names)} ~ Uniform(0, 1)", 2000, y=[1, 10]
    )
    assert_mean(np.stack([drawn[name] for name in names], axis=1), np.arange(1, 10) / 10)


def test_an_ordered_value_whose_prior_reads_another():
    drawn = prior_of("y ~ OrderedLogistic(0, c(a, b)); a ~ Normal(0, 1); b ~ Normal(a, 2)", y=[1, 2, 3])
    assert_follows(drawn["b"] - drawn["a"], stats.halfnorm(0, 2).cdf)


def test_a_line_on_a_definition_adds_its_density():
    drawn = prior_of("y ~ Normal(d, 1); d = a + b; d ~ Normal(3, 1); a, b ~ Normal(0, 1)", y=[0])
    assert_follows(drawn["d"], stats.norm(2, (2 / 3) ** 0.5).cdf)


def test_correlations_follow_lkj():
    text = "y ~ Normal(v[g, 1], 1); vector[3]: v[g] ~ MvNormal(0, R, s); R ~ LKJCorr(2); s ~ Exp(1)"
    assert_follows(prior_of(text, 4000, y=[0], g=[1])["R"][:, 1, 2], stats.beta(2.5, 2.5, -1, 2).cdf)


def test_gaps_are_simulated_from_their_own_line_and_stay_consistent():
    model = model_of("y ~ Normal(2 * x, 0.001); x ~ Normal(m, 1); m ~ Normal(5, 1)", x=[0, 1, np.nan], y=[0, 2, 5])
    pooled = draw_prior(model, 4000, np.random.default_rng(1))
    assert_follows(pooled["x_impute"][:, 0], stats.norm(5, 2**0.5).cdf)
    chained, observed = (simulate_outcomes(model, pooled, np.random.default_rng(2), chain) for chain in (True, False))
    assert chained["y"][:, 2] == pytest.approx(2 * pooled["x_impute"][:, 0], abs=0.01)
    assert_mean(chained["y"], 10)
    assert_mean(observed["y"], [0, 2, 10])


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("y ~ Normal(a, 1)\na ~ Flat()", "`a` has the improper"),
        ("y ~ Normal(0, s)\ns ~ HalfFlat()", "`s` has the improper"),
        ("y ~ Normal(a, 1)\na ~ custom(-a^2)", "`a` has a `custom`"),
        ("a ~ Normal(0, 1)\ny ~ custom(normal_lpdf(y | a, 1))", "`y` has a `custom`"),
        ("y ~ Normal(d, 1); d = a + 1\nd ~ Normal(50, 0.01); a ~ Normal(0, 1)", "too few"),
    ],
)
def test_what_cannot_be_simulated_says_why(text, words):
    model, rng = model_of(text, y=[1.0]), np.random.default_rng(1)
    with pytest.raises(CannotSimulate, match=words) as caught:
        simulate_outcomes(model, draw_prior(model, 100, rng), rng)
    assert caught.value.span.line == 2


def test_the_outcome_does_not_leak_into_the_prior():
    text, year = "y ~ Normal(a + b*year, 1); a ~ Normal(3, 2); b ~ Normal(0, 1)", [100, 101]
    tables = [{"year": year, "y": [0, 0]}, {"year": year, "y": [500, 600]}, {"year": year}]
    first, *others = (ms.check(text, data, draws=4000, seed=3).idata for data in tables)
    for other in others:
        assert np.array_equal(first["prior"]["a"], other["prior"]["a"])
        assert np.array_equal(first["prior_predictive"]["y"], other["prior_predictive"]["y"])
    assert_follows(first["prior"]["a"].values.ravel(), stats.norm(3, 2).cdf)
    assert_follows(first["prior_predictive"]["y"].values[0, :, 0], stats.norm(3, 100.025).cdf)


@pytest.mark.filterwarnings("error")
def test_wide_priors_overflow_without_a_crash():
    text = "calls ~ Poisson(lam); log(lam) = a + b*temp; a ~ Normal(0, 10); b ~ Normal(0, 10)"
    calls = ms.Model(text, {"temp": [18, 19, 20]}).simulate(draws=10_000, seed=1)["calls"]
    assert calls.min() == 0
    assert (calls[:, 2] > 2.0**63).mean() == pytest.approx(0.41, abs=0.02)


def test_vague_precisions_are_not_dropped():
    tau = prior_of("y ~ Normal(a, 1); a ~ Normal(0, 1 / sqrt(tau)); tau ~ Gamma(0.001, 0.001)", y=[0])["tau"]
    assert_mean(1.0 * (tau < 1e-100), stats.gamma(0.001, scale=1000).cdf(1e-100))


def test_the_share_that_meets_an_expectation_leaves_out_uncovered_rows():
    model = model_of("y | x > 0 ~ Normal(a, 1); a ~ Normal(0, 1); expect y > 0", x=[1, 0, 0], y=[1, 2, 3])
    rng = np.random.default_rng(1)
    pooled = draw_prior(model, 10_000, rng)
    assert share_met(model, model.expectations[0], pooled | simulate_outcomes(model, pooled, rng)) == pytest.approx(
        0.5, abs=0.02
    )


def test_a_sample_of_rows():
    model, rng = model_of("y ~ Normal(a, 1); a ~ Normal(0, 1)", y=np.zeros(50)), np.random.default_rng(1)
    axis, index = row_sample(model, 10, rng)
    assert axis == "row" and len(index) == 10 and (np.diff(index) > 0).all()
    assert row_sample(model, 50, rng)[0] is None
