"""The fitted rows give the same answers whether they are passed again, shuffled or not passed."""

import numpy as np
import pytest
from hypothesis import given
from scipy.special import logsumexp

import modelspec as ms
from modelspec.inference.log_likelihood import pointwise as pointwise_at_draws
from modelspec.ir.facts.discrete import discrete_parameters
from tests.gallery import FITTABLE, READING_EARLIER_ROWS, data_for, fit_of
from tests.test_properties import DATA, seeded, valid_models

QUICK = ("correlated_slopes", "mediation", "shootings")


def taken(data, rows):
    """`D` holds the distances between places, and has no rows."""
    return {
        name: np.asarray(data[name])[rows] if np.ndim(data[name]) and name not in ("D", "W") else data[name]
        for name in data
    }


def figures(fit, data, outcome, definition):
    """By name, each with a value for each row or with just one."""
    means = fit.predict(data).summary().filter(regex="_mean(_eti89_.b)?$")
    found = {name: column.to_numpy() for name, column in means.items()}
    total = "mean" if "VonMises" in fit.model.text else "sum"  # angles have no sum
    for question in (definition, f"{total}({definition})", f"max({definition})") if definition else ():
        estimate = fit.estimate(question, data)
        found |= {f"{question} mean": np.ravel(estimate.mean), f"{question} sd": np.ravel(estimate.sd)}
    if data is None and discrete_parameters(fit.posterior.model):  # its tree has each row given only the others
        terms = pointwise_at_draws(fit.posterior.model, fit.posterior.pooled, outcome)
        return found | {"score": logsumexp(terms, axis=0) - np.log(len(terms))}
    if data is None:
        pointwise = fit.fill_idata("log_likelihood")["log_likelihood"][outcome].stack(sample=("chain", "draw"))
        return found | {"score": np.ravel(logsumexp(pointwise, axis=-1) - np.log(pointwise.sizes["sample"]))}
    return found | {"score": np.ravel(fit.score(data, outcome=outcome).elpd_i)}


def assert_the_same_on_the_fitted_rows(fit, data):
    model = fit.posterior.model
    outcome = model.owners[next(iter(fit.idata["observed_data"].data_vars))]
    count = model.shape(outcome.dims)[0] if outcome.dims else 1
    by_row = [definition.name for definition in model.definitions if definition.dims == outcome.dims[:1] != ()]
    definition = by_row[-1] if by_row else None
    expected = figures(fit, None, outcome.name, definition)
    has_gap = np.zeros(count, bool)
    for column in model.data.values():
        has_gap |= np.isnan(column.values) if column.dims == outcome.dims[:1] else False
    for rows in (np.arange(count), np.random.default_rng(0).permutation(count)):
        complete = ~has_gap[rows]  # a new row's missing value is drawn afresh, with no help from its outcome
        for name, found in figures(fit, taken(data, rows), outcome.name, definition).items():
            if len(found) == count:
                np.testing.assert_allclose(found[complete], expected[name][rows][complete], 1e-7, 1e-9, err_msg=name)
            elif complete.all():
                np.testing.assert_allclose(found, expected[name], 1e-7, 1e-9, err_msg=name)


@pytest.mark.parametrize(
    "name",
    [
        pytest.param(name, marks=[] if name in QUICK else [pytest.mark.slow])
        for name in FITTABLE
        if name not in ("measurement_error", *READING_EARLIER_ROWS)
    ],
)
def test_the_gallery(name):
    assert_the_same_on_the_fitted_rows(fit_of(name), data_for(name))


@pytest.mark.slow
@pytest.mark.parametrize("name", READING_EARLIER_ROWS)
def test_the_gallery_of_series(name):
    """These take the fitted table only whole and in its order, and a sum has no value over conditioned rows."""
    fit = fit_of(name)
    outcome = fit.posterior.model.outcomes[0].name
    expected = figures(fit, None, outcome, None)
    for figure, found in figures(fit, data_for(name), outcome, None).items():
        np.testing.assert_allclose(found, expected[figure], 1e-7, 1e-9, err_msg=figure)


@pytest.mark.slow
@pytest.mark.parametrize(
    "spec",
    [
        "y ~ Normal(m, 1); m = b * (x - mean(x)) / sd(t)",
        "y ~ Normal(m, 1); m = b * t / sum(t)",
        "y ~ Normal(m, 1); m = b * (x > median(x)) + max(t)",
        "y ~ Normal(m, 1); m = a[g, d]; a[g, d] ~ Normal(b, 1)",
        "y ~ Normal(m, 1); m = a[r] + b; a[r] ~ Normal(b * (r - mean(r)), 1)",
        "y ~ Normal(m, 1); m = b * t; t ~ LogNormal(b * x, 1)",
        "c(y, t) ~ MvNormal(c(m, b * x), R, 1); m = b * t; R ~ LKJCorr(2)",
        "y ~ VonMises(m, 2); m = a + b * x; a ~ VonMises(3, 5)",
    ],
)
def test_models_that_learn_from_the_rows_or_chain_outcomes(spec):
    fit = ms.fit(f"{spec}; b ~ Normal(0, 1)", DATA, seed=1, checks=False, draws=50, chains=2)
    assert_the_same_on_the_fitted_rows(fit, DATA)


@pytest.mark.slow
def test_rows_with_an_unknown_of_their_own_are_new_rows_in_any_order():
    """Given its reading r, a row's nitrogen is Normal(k r, 0.4^2 k), where k = 1 / (1 + 0.4^2)."""
    fit, data, k = fit_of("measurement_error"), data_for("measurement_error"), 1 / 1.16
    a, b, sigma = (fit.posterior.pooled[name][:, None] for name in ("a", "b", "sigma"))
    for table in (data, data.sample(frac=1, random_state=np.random.default_rng(0))):
        mean, variance = a + b * k * table["reading"].to_numpy(), sigma**2 + 0.16 * k * b**2
        densities = np.exp(-((table["yield"].to_numpy() - mean) ** 2) / (2 * variance)) / np.sqrt(2 * np.pi * variance)
        np.testing.assert_allclose(fit.predict(table).summary()["yield_mean"], mean.mean(axis=0), atol=0.05)
        np.testing.assert_allclose(fit.estimate("a + b * nitrogen", table).mean, mean.mean(axis=0), atol=0.05)
        np.testing.assert_allclose(fit.score(table, outcome="yield").elpd_i, np.log(densities.mean(axis=0)), atol=0.2)


@pytest.mark.slow
@seeded(15)
@given(valid_models())
def test_generated_models(lines):
    spec = "\n".join(lines).replace("Flat()", "Normal(0, 3)")
    assert_the_same_on_the_fitted_rows(ms.fit(spec, DATA, seed=1, checks=False, draws=50, tune=50, chains=2), DATA)
