"""What must hold for every spec in `models/`."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import modelspec as ms
from modelspec import ir
from tests.gallery import FITTABLE, GALLERY, READING_EARLIER_ROWS, SPECS, data_for, fit_of
from tests.pymc_backend.densities import logp_at, run_script

WITH_A_SOLVER = ("infusion", "predator_prey")


def with_slow(names, slow):
    return [pytest.param(name, marks=[pytest.mark.slow] if name in slow else []) for name in names]


def first_draw(fit):
    return {ir.stored_name(name): values[0, 0] for name, values in fit.posterior.values.items()}


@pytest.mark.slow
@pytest.mark.parametrize("name", GALLERY)
def test_the_simulated_values_are_recovered(name):
    fit = fit_of(name)
    assert [finding for finding in fit.check().findings if finding.severity == "fail"] == []
    for parameter, truth in GALLERY[name][1].items():
        draws = fit.idata["posterior"][parameter].values
        errors = np.abs(draws.mean(axis=(0, 1)) - truth)
        assert np.all(errors <= 4.5 * draws.std(axis=(0, 1)) + 1e-9), parameter  # some 70 values, under any seed


@pytest.mark.slow
@pytest.mark.parametrize("name", FITTABLE)
def test_the_script_and_the_mathematics_are_the_same_model(name):
    model, point = ms.Model(SPECS[name], data_for(name)), first_draw(fit_of(name))
    expected = logp_at(model.to_pymc(), point)
    assert np.isfinite(expected)
    assert logp_at(run_script(model.code()), point) == pytest.approx(expected, rel=1e-12)
    assert logp_at(ms.Model(model.latex(), data_for(name)).to_pymc(), point) == pytest.approx(expected, rel=1e-12)


@pytest.mark.parametrize("name", with_slow(FITTABLE, ("garch", "learning", *WITH_A_SOLVER)))
def test_the_order_of_lines_and_of_rows_changes_no_density(name):
    rng, data, point = np.random.default_rng(0), data_for(name), first_draw(fit_of(name))
    model = ms.Model(SPECS[name], data)
    statements = [model.text[line.span.start : line.span.end] for line in model.spec.statements]
    text = model.text if name.endswith("printed") else "\n".join(rng.permutation(statements))
    has_row_parameters = any(
        model.ir.axes[dim].kind in ("rows", "missing") for one in model.ir.parameters for dim in one.dims
    )
    if isinstance(data, pd.DataFrame) and not has_row_parameters:
        data = data.sample(frac=1, random_state=np.random.default_rng(0))
    assert logp_at(ms.Model(text, data).to_pymc(), point) == pytest.approx(logp_at(model.to_pymc(), point), rel=1e-10)


WITH_ROWS_OF_THEIR_OWN = ("measurement_error", "mediation", *READING_EARLIER_ROWS)  # an unknown, or a past


@pytest.mark.parametrize(
    "name", with_slow([name for name in FITTABLE if name not in WITH_ROWS_OF_THEIR_OWN], WITH_A_SOLVER)
)
def test_training_rows_shuffled_or_alone_predict_their_fitted_values(name):
    fit, data = fit_of(name), data_for(name)
    fitted = fit.predict().summary().filter(regex="_mean$").to_numpy()
    if len(fitted) == 1:
        np.testing.assert_allclose(fit.predict(data).summary().filter(regex="_mean$"), fitted)
        return
    table = pd.DataFrame({key: value for key, value in data.items() if np.ndim(value) == 1})
    for rows in (np.random.default_rng(0).permutation(len(table)), [0], [len(table) - 1]):
        np.testing.assert_allclose(fit.predict(table.iloc[rows]).summary().filter(regex="_mean$"), fitted[rows])


def test_rows_with_values_of_their_own_predict_their_fitted_values_on_average():
    fit, data = fit_of("mediation"), data_for("mediation").dropna()
    np.testing.assert_allclose(
        fit.predict(data[::-1]).summary()["sleep_mean"],
        fit.predict().summary()["sleep_mean"].to_numpy()[data.index[::-1]],
    )
    fit, data = fit_of("measurement_error"), data_for("measurement_error")
    a, b = (float(fit.idata["posterior"][name].mean()) for name in "ab")
    expected = a + b * data["reading"] / (1 + 0.4**2)  # a new row's own yield is not known
    np.testing.assert_allclose(fit.predict(data).summary()["yield_mean"], expected, atol=0.05)


@pytest.mark.slow
@pytest.mark.parametrize("name", GALLERY)
def test_waic_is_that_of_the_log_likelihood_in_the_tree(name):
    found, tree = fit_of(name).waic(), fit_of(name).fill_idata("log_likelihood")
    terms = sum(tree["log_likelihood"][outcome].values for outcome in found.outcome).reshape(found.n_samples, -1)
    np.testing.assert_allclose(found.penalty, terms.var(axis=0, ddof=1))
    np.testing.assert_allclose(found.elpd_i + found.penalty, np.log(np.exp(terms).mean(axis=0)))


@pytest.mark.slow
@pytest.mark.parametrize("name", GALLERY)
def test_a_fit_mixed_with_or_set_beside_itself_is_itself(name):
    fit = fit_of(name)
    twins = {"first": fit, "second": fit}
    np.testing.assert_allclose(ms.coefficients(twins)["mean"]["second"], fit.summary()["mean"], atol=1e-12)
    mixed, own = ms.ensemble(twins, score="waic").summary(), fit.predict().summary()
    means = mixed.filter(regex="_mean$")
    spread = own.filter(regex="_mean_eti89_ub$").to_numpy() - own.filter(regex="_mean$").to_numpy()
    error = (means - own[means.columns]).abs().to_numpy()
    assert np.array_equal(np.isnan(error), np.isnan(spread))  # a row with no past has no prediction
    assert np.nanmax(error) < 0.05 * np.nanmax(abs(spread))  # 7 standard errors of two random halves of the draws


@pytest.mark.slow
@pytest.mark.parametrize("name", [name for name in GALLERY if name != "mediation"])  # whose mediator predict holds
def test_the_prior_predicts_the_outcomes_that_the_prior_check_drew(name):
    fit = fit_of(name)
    predicted, checked = fit.predict(prior=True).draws, fit.idata["prior_predictive"]
    outcome = fit.waic().outcome[0]
    row = int(name == "autoregression")  # the first that is drawn
    ours, theirs = (draws[outcome].values[..., row].ravel() for draws in (predicted, checked))
    if "labels" in checked[outcome].attrs:
        ours = pd.Index(checked[outcome].attrs["labels"]).get_indexer(ours)
    assert stats.ks_2samp(ours, theirs).pvalue > 1e-6


@pytest.mark.slow
def test_ordinal_estimates_err_as_much_as_they_say_over_many_data_sets():
    (predictors, truth), spec, count = GALLERY["ordinal"], SPECS["ordinal"], 100
    data = (ms.Model(spec).simulate(predictors, fix=truth, seed=seed) for seed in range(count))
    tables = [ms.fit(spec, one, seed=1, checks=False, draws=250).summary() for one in data]
    errors = np.array([(table["mean"] - np.hstack(list(truth.values()))) / table["sd"] for table in tables])
    np.testing.assert_allclose(errors.mean(axis=0), 0, atol=4 / count**0.5)
    np.testing.assert_allclose(errors.std(axis=0), 1, atol=4 / (2 * count) ** 0.5)
