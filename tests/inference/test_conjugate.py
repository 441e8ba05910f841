import subprocess
import sys

import numpy as np
import pytest
from scipy import stats

from modelspec.inference.lowering import lowered
from modelspec.inference.methods import EXACT
from modelspec.inference.settings import Settings
from modelspec.messages import DataError, SpecError
from tests.models import model_of
from tests.pymc_backend.densities import logp_at

NAN = float("nan")
TRIALS = {"y": [1, 0, 1, 1], "n": [2, 3, 4, 5], "g": ["b", "a", "b", "c"], "x": [1, 0, 1, 0], "t": [0.5, 1, 2, 4]}


def exact(text, data=TRIALS, **options):
    return EXACT.fit_if_conjugate(model_of(text, data, **options), Settings(seed=1))


def laws(posterior):
    return {
        name: [str(law[index]) for index in np.ndindex(law.mean.shape)]
        for name, law in posterior.analytic.marginals.items()
    }


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("y ~ Bernoulli(p); p ~ Beta(2, 3)", ["Beta(5, 4)"]),
        ("alist(y ~ dbinom(1, p), p ~ dunif(0, 1))", ["Beta(4, 2)"]),
        ("y ~ Binomial(n, p); p ~ Beta(1, 1)", ["Beta(4, 12)"]),
        ("y ~ Binomial(p = q, n = y + n); q = r; r = p; p ~ Flat()", ["Beta(4, 15)"]),
        ("y ~ Bernoulli(p); p ~ Uniform(-1, 2)", ["Beta(4, 2)"]),
        ("y ~ Bernoulli(p); p ~ Beta(2, 3) T[0, 1]", ["Beta(5, 4)"]),
        ("y ~ Bernoulli(p); p ~ Beta(mean = 0.5, sd = sqrt(0.05))", ["Beta(5, 3)"]),
        ("y ~ Bernoulli(1 - p); p ~ Beta(2, 3)", ["Beta(3, 6)"]),
        ("y ~ Bernoulli(ifelse(x == 1, p, 0.5)); p ~ Beta(1, 1)", ["Beta(3, 1)"]),
        ("y ~ Binomial(n, p[g]); p[g] ~ Beta(1, 2)", ["Beta(1, 5)", "Beta(3, 6)", "Beta(2, 6)"]),
        ("y | x == 1 ~ Binomial(n, p); p ~ Beta(1, 1)", ["Beta(3, 5)"]),
        ("y ~ Bernoulli(p); x ~ Bernoulli(p); p ~ Beta(1, 1)", ["Beta(6, 4)"]),
        ("y ~ Poisson(p); p ~ Gamma(2, 0.5)", ["Gamma(5, 4.5)"]),
        ("y ~ Poisson(p * t); p ~ Exponential(2)", ["Gamma(4, 9.5)"]),
        ("y ~ Poisson(m); m = t * p / 10; p ~ HalfFlat()", ["Gamma(4, 0.75)"]),
        ("y ~ Poisson(m); log(m) = log(p) + log(t); p ~ ChiSquared(4)", ["Gamma(5, 8)"]),
        ("y ~ Poisson(p); p ~ Flat()", ["Gamma(4, 4)"]),
        ("y ~ Poisson(p[g] * t); p[g] ~ Gamma(1, 1)", ["Gamma(1, 2)", "Gamma(3, 3.5)", "Gamma(2, 5)"]),
        ("t ~ Exponential(p); p ~ Gamma(1, 1)", ["Gamma(5, 8.5)"]),
        ("t ~ Exponential(2 * p); p ~ Gamma(1, 1)", ["Gamma(5, 16)"]),
        ("t ~ Censored(Exponential(p), right = x == 0); p ~ Gamma(1, 1)", ["Gamma(3, 8.5)"]),
        ("t ~ Gamma(3, p); p ~ Gamma(1, 1)", ["Gamma(13, 8.5)"]),
        ("t ~ Normal(p, 2); p ~ Flat()", ["Normal(1.875, 1)"]),
        ("n ~ Normal(p + 1, 2); p ~ Normal(0, 1 / sqrt(3))", ["Normal(0.625, 0.5)"]),
        ("n ~ Normal(1 - p * x, var = 2); p ~ Normal(0, 1 / sqrt(3))", ["Normal(-0.5, 0.5)"]),
    ],
)
def test_conjugate_models_are_recognised_in_any_spelling(text, expected):
    posterior = exact(text)
    assert laws(posterior) == {"p": expected}
    # The density that a sampler would be given differs from the claimed one by a constant.
    model, claimed = lowered(posterior.model), posterior.analytic.marginals["p"].log_density
    assert np.ptp([logp_at(model, {"p": draw}) - claimed(draw).sum() for draw in posterior.pooled["p"][:5]]) < 1e-9


@pytest.mark.parametrize(
    "text",
    [
        "y ~ Bernoulli(p); p ~ Normal(0.5, 0.1)",
        "y ~ Bernoulli(p); p ~ Uniform(0, 0.9)",
        "y ~ Bernoulli(p); p ~ Beta(1, 1) T[0.5, ]",
        "y ~ Bernoulli(p); p ~ Exponential(1)",
        "y ~ Bernoulli(p / 2); p ~ Beta(1, 1)",
        "y ~ Bernoulli(p * p); p ~ Beta(1, 1)",
        "y ~ Bernoulli(p * q); p, q ~ Beta(1, 1)",
        "y ~ Bernoulli(p); logit(p) = a; a ~ Normal(0, 1)",
        "y ~ Bernoulli(p); t ~ Normal(p, 1); p ~ Beta(1, 1)",
        "y ~ Bernoulli(p); p ~ Beta(a, 1); a ~ Exponential(1)",
        "y ~ Bernoulli(p); p ~ Beta(1, 1); q ~ Normal(p, 1) T[0, ]",
        "y ~ Bernoulli(p); p ~ Beta(1, 1); d = 2 * p; d ~ Normal(1, 0.1)",
        "y ~ Bernoulli(ifelse(p > 0.5, p, 0.5)); p ~ Beta(1, 1)",
        "y ~ Poisson(p); p ~ Uniform(0, 10)",
        "y ~ Poisson(p); p ~ Beta(1, 1)",
        "y ~ Poisson(p + 1); p ~ Gamma(1, 1)",
        "y ~ Poisson(p * (t - 1)); p ~ Gamma(1, 1)",
        "y ~ Poisson(log(p)); p ~ Gamma(1, 1)",
        "y ~ Poisson(p) T[, 5]; p ~ Gamma(1, 1)",
        "y ~ Poisson(p); t ~ Normal(0, p); p ~ Gamma(1, 1)",
        "y ~ Poisson(sum(p)); p[g] ~ Gamma(1, 1)",
        "t ~ Exponential(1 / p); p ~ Gamma(1, 1)",
        "t ~ Censored(Exponential(p), left = x == 0); p ~ Gamma(1, 1)",
        "t ~ Censored(Normal(p, 1), right = x == 0); p ~ Normal(0, 1)",
        "t ~ Normal(p, s); p ~ Normal(0, 1); s ~ Exponential(1)",
        "t ~ Normal(p + b * x, 1); p, b ~ Normal(0, 1)",
        "t ~ Normal(p, 1); p ~ HalfFlat()",
        "t ~ Normal(p, 1); p ~ Normal(0, 1) T[0, ]",
        "t ~ Normal(p[g], 1); p[g] ~ Normal(m, 1); m ~ Normal(0, 1)",
        "t ~ Normal(p[x + 1], 1); ordered[2]: p ~ Normal(0, 1)",
        "t ~ Mixture(0.5, Normal(p, 1), Normal(0, 1)); p ~ Normal(0, 1)",
        "ulam(alist(t ~ dnorm(p, 1), p ~ dnorm(0, 1)), constraints = list(p = 'lower=0'))",
    ],
)
def test_no_closed_form_is_claimed_where_it_would_be_wrong(text):
    assert exact(text) is None


def test_a_count_where_there_was_no_exposure_is_refused():
    with pytest.raises(DataError, match="rate of Poisson is 0 in row 4"):
        exact("y ~ Poisson(p * x); p ~ Gamma(1, 1)")


def test_independent_parameters_each_get_their_own_posterior():
    text = "y ~ Bernoulli(p * x + q * (1 - x)); n ~ Poisson(r); p, q ~ Beta(1, 1); r ~ Gamma(1, 1); u ~ Normal(3, 2)"
    assert laws(exact(text)) == {"p": ["Beta(3, 1)"], "q": ["Beta(2, 2)"], "r": ["Gamma(15, 5)"], "u": ["Normal(3, 2)"]}


def test_two_indexes_and_a_prior_for_each_group():
    expected = ["Beta(1, 2)", "Beta(1, 1)", "Beta(1, 1)", "Beta(3, 1)", "Beta(2, 1)", "Beta(1, 1)"]
    assert laws(exact("y ~ Bernoulli(p[g, x]); p[g, x] ~ Beta(1, 1)")) == {"p": expected}
    assert laws(exact("y ~ Bernoulli(p[g]); p[g] ~ Beta(1 + x, 1)")) == {
        "p": ["Beta(1, 2)", "Beta(4, 1)", "Beta(2, 1)"]
    }


def test_missing_outcomes_add_nothing():
    assert laws(exact("y ~ Poisson(p * t); p ~ Gamma(1, 1)", {"y": [2, NAN, 3], "t": [1, 50, 2]})) == {
        "p": ["Gamma(6, 4)"]
    }


def test_an_imputed_predictor_has_no_closed_form():
    assert exact("y ~ Normal(b * x, 1); x ~ Normal(0, 1); b ~ Normal(0, 1)", {"y": [1, 2], "x": [1, NAN]}) is None


@pytest.mark.parametrize("line", ["log(t) ~ Normal(p, n)", "t ~ LogNormal(p, n)"])
def test_a_normal_on_the_log_scale_agrees_with_integration(line):
    p = np.linspace(-20, 20, 2001)
    density = stats.norm.pdf(p, 1, 2) * stats.norm.pdf(np.log(TRIALS["t"]), p[:, None], TRIALS["n"]).prod(axis=1)
    total, first, second = (p**power @ density for power in range(3))
    law = exact(f"{line}; p ~ Normal(1, 2)").analytic.marginals["p"]
    assert (law.mean, law.sd**2) == pytest.approx((first / total, second / total - (first / total) ** 2))


def test_an_improper_posterior_is_an_error_that_names_the_element():
    with pytest.raises(SpecError, match=r"(?s)no posterior for `p\[b\]`.*proper prior"):
        exact("y ~ Poisson(p[g]); p[g] ~ HalfFlat()", {"y": [1, NAN], "g": ["a", "b"]})


def test_the_note_names_the_posterior():
    assert exact("y ~ Bernoulli(p); p ~ Beta(2, 3)").notes[0].message == "The posterior of `p` is exactly Beta(5, 4)."
    (note,) = exact("y ~ Bernoulli(p[x + 1]); p[1] ~ Beta(1, 1); p[2] ~ Beta(5, 5)").notes
    assert note.message == "The posterior is exactly Beta(2, 2) for `p[1]` and Beta(7, 5) for `p[2]`."
    (note,) = exact("y ~ Bernoulli(p[g]); p[g] ~ Beta(1, 1)", {"y": [1] * 20, "g": list(range(20))}).notes
    assert note.message.endswith("Beta(2, 1) for `p[7]` and 12 more.")


def test_the_draws_are_from_the_posterior_and_follow_the_seed():
    text = "y ~ Binomial(n, p[g]); t ~ Normal(m, 1); x ~ Poisson(r); p[g] ~ Beta(1, 2); m ~ Flat(); r ~ Gamma(1, 1)"
    values = exact(text).values
    assert values["p"].shape == (4, 1000, 3)
    pairs = [(values["p"][..., 1], stats.beta(3, 6)), (values["m"], stats.norm(1.875, 0.5))]
    for draws, law in [*pairs, (values["r"], stats.gamma(3, scale=0.2))]:
        assert stats.kstest(draws.ravel(), law.cdf).pvalue > 0.001
    np.testing.assert_array_equal(values["p"], exact(text).values["p"])


def test_an_exact_fit_and_its_answers_import_nothing_heavy():
    code = """
import sys, modelspec as ms
fit = ms.fit("y ~ Binomial(10, p); p ~ Beta(1, 1)", {"y": 6}, checks=False)
fit.summary(), fit.estimate("p").hpd(), fit.prob("y > 5").bayes_factor
print([name for name in ("pymc", "pytensor", "numba", "arviz_stats", "scipy.stats") if name in sys.modules])
"""
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout == "[]\n"
