"""Relations that scores must keep, over the gallery and over generated models."""

import numpy as np
import pandas as pd
import pytest

import modelspec as ms
from modelspec import ir
from modelspec.inference.log_likelihood import pointwise
from modelspec.ir.facts.likelihood_terms import likelihood_terms
from modelspec.ir.facts.outcome_rows import observed_rows
from modelspec.pymc_backend.densities import term_density
from modelspec.pymc_backend.facts import Facts
from modelspec.simulate.forward import Forward
from tests.gallery import GALLERY, READING_EARLIER_ROWS, SPECS, data_for, fit_of
from tests.models import model_of

ROWS = 24
MEANS = ["a", "a + b*x", "a + u[g]", "a + u[g] * x + b * x^2", "a * exp(-b * x^2)"]
PRIORS = {"a": "a ~ Normal(0, 1)", "b": "b ~ Normal(0, 1)", "u[": "u[g] ~ Normal(0, 1)", "s": "s ~ Exp(1)"}
RIGHT_AND_LEFT = "right = c == 1, left = c == 2"


def by_hand(family, arguments, above="y"):
    """What `Censored` stands for. A count of at least y is one above y - 1."""
    terms = (
        f"{family}_lpdf(y | {arguments})",
        f"{family}_lccdf({above} | {arguments})",
        f"{family}_lcdf(y | {arguments})",
    )
    return "; ".join(f"y | c == {code} ~ custom({term})" for code, term in enumerate(terms))


SPELLINGS = [
    ("log(y) ~ Normal(mu, s)", "y ~ LogNormal(mu, s)"),
    ("log10(y) ~ Normal(mu, s)", "y ~ LogNormal(mu * log(10), s * log(10))"),
    ("sqrt(y) ~ Exponential(rate = s * exp(mu))", "y ~ Weibull(0.5, (s * exp(mu))^-2)"),
    ("logit(y) ~ Logistic(0 * mu * s, 1)", "y ~ custom(0 * mu * s * y)"),
    (f"log(y) ~ Censored(Normal(mu, s), {RIGHT_AND_LEFT})", f"y ~ Censored(LogNormal(mu, s), {RIGHT_AND_LEFT})"),
    (f"log(y) ~ Censored(Normal(mu, s), {RIGHT_AND_LEFT})", by_hand("lognormal", "mu, s")),
    (f"y ~ Censored(Weibull(s, exp(mu)), {RIGHT_AND_LEFT})", by_hand("weibull", "s, exp(mu)")),
    (f"y ~ Censored(Gamma(shape = s, rate = exp(mu)), {RIGHT_AND_LEFT})", by_hand("gamma", "s, exp(mu)")),
    (f"y ~ Censored(Poisson(s * exp(mu)), {RIGHT_AND_LEFT})", by_hand("poisson", "s * exp(mu)", "y - 1")),
    ("log(y) ~ Normal(mu, s) T[-4, ]", "y ~ LogNormal(mu, s) T[exp(-4), ]"),
    ("log(y) ~ Mixture(0.3, Normal(mu, s), Normal(0, 2))", "y ~ Mixture(0.3, LogNormal(mu, s), LogNormal(0, 2))"),
    ("y ~ Normal(mu, s)", "y ~ custom(-log(s) - (y - mu)^2 / (2 * s^2) - log(6.283185307179586) / 2)"),
]


def generated_rows(rng, counts):
    y = rng.integers(1, 6, ROWS) if counts else rng.uniform(0.05, 0.95, ROWS)
    rows = pd.DataFrame({"y": y.astype(float), "x": rng.normal(size=ROWS), "g": np.arange(ROWS) % 4})
    rows.loc[5, "y"] = np.nan
    return rows.assign(c=np.arange(ROWS) % 3, w=rng.integers(1, 4, ROWS))


def written(line, mean):
    priors = [prior for name, prior in PRIORS.items() if name in f"s {mean}"]
    return "; ".join([line, f"mu = {mean}", *priors])


def some_draws(rng):
    return {"a": rng.normal(size=5), "b": rng.random(5), "u": rng.normal(size=(5, 4)), "s": 0.5 + rng.random(5)}


@pytest.mark.parametrize(("first", "second"), SPELLINGS)
def test_two_spellings_give_one_log_likelihood(first, second):
    rng = np.random.default_rng(0)
    for mean in MEANS:
        rows, pooled = generated_rows(rng, "Poisson" in first), some_draws(rng)
        repeated = rows.loc[rows.index.repeat(rows["w"])]
        expected = pointwise(model_of(written(first, mean), repeated), pooled, "y")
        assert np.isfinite(expected).all()
        for model in (model_of(written(second, mean), repeated), model_of(written(second, mean), rows, weights="w")):
            np.testing.assert_allclose(pointwise(model, pooled, "y"), expected, atol=1e-9)


def valid_draws(model):
    """Four draws from the prior."""
    names = [parameter.name for parameter in model.parameters]
    return Forward(model, {}, 4, np.random.default_rng(0)).get(names)


@pytest.mark.parametrize("name", GALLERY)
def test_a_gallery_model_scores_as_its_families_do_when_written_out(name):
    """The sampler's own formulas, against each family's plain density as `custom` would call it."""
    model = model_of(SPECS[name].read_text(), data_for(name))
    pooled = valid_draws(model)
    for outcome in model.outcomes:
        facts, scored = Facts(model), observed_rows(model, outcome)
        evaluator = ir.Evaluator(model, pooled)
        plain = [(term.mask, evaluator(term_density(facts, term))) for term in likelihood_terms(model, outcome)]
        expected = sum(np.where(mask & scored, terms, 0) for mask, terms in plain)
        usual = expected > -20  # further out, the plain density has lost its digits to a link
        assert usual.any()
        np.testing.assert_allclose(pointwise(model, pooled, outcome.name)[usual], expected[usual], atol=1e-6)


ROW_WISE = [name for name in GALLERY if name not in ("gaussian_process", "map_of_areas", *READING_EARLIER_ROWS)]


@pytest.mark.parametrize("name", [name for name in ROW_WISE if name not in ("mediation", "measurement_error")])
def test_weights_are_repeated_rows_in_the_gallery(name):
    rows = data_for(name).assign(times=lambda frame: 1 + np.arange(len(frame)) % 3)
    weighted = model_of(SPECS[name].read_text(), rows, weights="times")
    repeated = model_of(SPECS[name].read_text(), rows.loc[rows.index.repeat(rows["times"])])
    pooled = valid_draws(repeated)
    for outcome in repeated.outcomes:
        np.testing.assert_allclose(pointwise(weighted, pooled, outcome.name), pointwise(repeated, pooled, outcome.name))


def assert_scores_agree(spec, data, fitted):
    """A fold's score is that of a fit to the other folds, and all the folds come near to leaving out one row."""
    folded, left_out = fitted.kfold(5), fitted.loo()
    in_first = folded.folds.values == 1
    is_held = np.isin(np.arange(1, len(data) + 1), folded.elpd_i[folded.elpd_i.dims[0]].values[in_first])
    scored = ms.fit(spec, data[~is_held], seed=2, checks=False, progress=False).score(data[is_held], new_groups=True)
    # Learnt constants such as `mean(x)` are those of other rows, which moves a prior a little.
    allowed = 5 * np.hypot(scored.mcse, folded.mcse) + 0.3
    assert scored.elpd == pytest.approx(float(folded.elpd_i[in_first].sum()), abs=allowed)
    if not left_out.warning:
        differences = (left_out.elpd_i - folded.elpd_i).values
        # A fit to four fifths of the rows loses about an eighth of the effective number of parameters.
        assert abs(differences.sum() - left_out.p / 8) < 5 * np.sqrt(len(differences)) * differences.std() + 0.3


@pytest.mark.slow
@pytest.mark.parametrize("name", [name for name in ROW_WISE if name != "spline"])
def test_loo_kfold_and_score_agree_in_the_gallery(name):
    """A spline is left out: its knots are learnt from the rows, so a fit to some of them is another model."""
    assert_scores_agree(SPECS[name], data_for(name), fit_of(name))


GENERATED = [
    ("y ~ Normal(mu, 0.5)", "a + b*x"),
    pytest.param("y ~ Poisson(exp(mu))", "a + u[g]", marks=pytest.mark.slow),
    pytest.param(f"log(y) ~ Censored(Normal(mu, s), {RIGHT_AND_LEFT})", "a + b*x", marks=pytest.mark.slow),
    pytest.param("y ~ Uniform(0, s + exp(mu))", "a", marks=pytest.mark.slow),
]


@pytest.mark.parametrize(("line", "mean"), GENERATED)
def test_loo_kfold_and_score_agree_in_generated_models(line, mean):
    spec = written(line, mean)
    spec = spec if ", s" in line else spec.replace("; s ~ Exp(1)", "")
    data = generated_rows(np.random.default_rng(1), "Poisson" in line)
    assert_scores_agree(spec, data, ms.fit(spec, data, seed=1, checks=False, progress=False))
