"""Wide regressions with local scales: their form, and the swaps between stretches of NUTS."""

import arviz as az
import numpy as np
import pytest
from scipy import special

from modelspec import rewrites
from modelspec.checks.sampler import check_sampler
from modelspec.inference.methods import NUTS
from modelspec.inference.nuts import planner
from modelspec.inference.nuts.driver import trace
from modelspec.inference.nuts.swaps import Swapper
from modelspec.inference.settings import Settings
from modelspec.rewrites.reparameterise.wide_regressions import find_wide_regression
from tests.models import model_of
from tests.rewrites.cases import assert_same_density

X = np.array([[2.0, -1.6, 1.5, 0.3, 1.0], [-1.0, 1.4, -0.2, 0.5, 1.2], [0.5, -0.9, 0.1, -1.0, 0.2]])
Y = np.array([1, 0, 1])
LOCAL = "; vector[5]: lambda ~ HalfCauchy(1); a ~ Normal(0, 1)"
CENTRED = "y ~ Bernoulli(inv_logit(a + x @ beta)); vector[5]: beta ~ Normal(0, 0.3 * lambda)" + LOCAL
CAPPED = "y ~ Bernoulli(inv_logit(a + x @ beta)); beta = z * widths * lambda / sqrt(1 + lambda^2)"
CAPPED += "; vector[5]: z ~ Normal(0, 1)" + LOCAL
WIDTHS = np.array([3.0, 1.0, 2.0, 0.5, 1.0])  # so that a swap doesn't just exchange two coefficients


def weighted_prior_draws(count, rng):
    """Draws of the capped model's prior, and their likelihoods."""
    draws = {
        "z": rng.normal(size=(count, 5)),
        "lambda": abs(rng.standard_cauchy((count, 5))),
        "a": rng.normal(size=count),
    }
    beta = draws["z"] * WIDTHS * draws["lambda"] / np.hypot(1, draws["lambda"])
    return draws, special.expit((draws["a"][:, None] + beta @ X.T) * (2 * Y - 1)).prod(axis=1)


@pytest.mark.parametrize(
    "text", [CENTRED, CENTRED.replace("Bernoulli(inv_logit(a + x @ beta))", "Normal(a + x @ beta, 1)")]
)
def test_the_form_has_the_same_density(text):
    written = model_of(text, x=X, y=Y)
    form = next(rewrites.forms(written))
    assert "a_at_mean" in form.model.variables and find_wide_regression(form.sampled)
    assert_same_density(written, form.model)


def test_a_regression_with_more_rows_than_predictors_is_left_alone():
    assert find_wide_regression(model_of(CENTRED, x=np.tile(X, (2, 1)), y=np.tile(Y, 2))) is None


@pytest.mark.slow
def test_a_sweep_keeps_the_posterior():
    """Exact draws, by rejection, must have the same moments after a sweep as before."""
    written, rng = model_of(CAPPED, x=X, y=Y, widths=WIDTHS), np.random.default_rng(0)
    draws, likelihoods = weighted_prior_draws(4000, rng)
    kept = rng.random(4000) < likelihoods
    density = trace(rewrites.Form(written)).density
    swapper = Swapper(written, density, find_wide_regression(written))
    before = density.unconstrain({name: values[kept] for name, values in draws.items()})
    after = np.array([swapper.sweep(point, rng) for point in before])
    assert (after != before).any(axis=1).mean() > 0.5
    for change in (after - before, after**2 - before**2):
        assert (abs(change.mean(axis=0)) <= 5 * change.std(axis=0) / np.sqrt(len(change))).all()


@pytest.mark.slow
def test_nuts_with_swaps_finds_the_posterior(monkeypatch):
    monkeypatch.setattr(planner, "from_modes", lambda *_: None)
    monkeypatch.setattr(planner, "WORK_BETWEEN_SWAPS", 0)
    written = model_of(CAPPED, x=X, y=Y, widths=WIDTHS)
    posterior = NUTS.fit(written, Settings(draws=601))
    assert "pilot for scales" in [run.attempt.purpose for run in posterior.record.runs]
    assert "sampler-energy" not in [finding.code for finding in check_sampler(posterior)]
    draws, likelihoods = weighted_prior_draws(400_000, np.random.default_rng(0))
    for name, function in (("z", np.positive), ("z", np.square), ("lambda", np.log)):
        expected = np.average(function(draws[name]), axis=0, weights=likelihoods)
        for found, mean in zip(np.moveaxis(function(posterior.values[name]), -1, 0), expected, strict=True):
            assert found.mean() == pytest.approx(mean, abs=5 * az.mcse(found))
