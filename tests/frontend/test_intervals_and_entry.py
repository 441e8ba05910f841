"""Interval censoring and delayed entry, from the text to scores, against SciPy and closed forms."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import modelspec as ms
from modelspec.inference.log_likelihood import pointwise
from tests.models import model_of
from tests.pymc_backend.densities import assert_density, logp_at, three_ways

NAN, INF = np.nan, np.inf
ENDS = {"lo": [1, 0, NAN, -INF, 2, 3, 1.5, NAN, 0], "hi": [2, 1, 3, 0.5, NAN, INF, 1.5, NAN, INF]}
FLAT = "; k ~ HalfFlat(); s ~ HalfFlat()"
POINT = {"k": 0.7, "s": 2.0}
WEIBULL = stats.weibull_min(0.7, scale=2)


def log_chances(reference, lo, hi, entry=-INF):
    lo, hi = np.fmax(lo, -INF), np.fmin(hi, INF)
    chance = np.where(
        lo == hi, reference.pdf(np.clip(hi, 0.1, 9)), reference.cdf(hi) - reference.cdf(np.fmax(lo, entry))
    )
    return np.log(chance) - reference.logsf(entry)


def by_row(model, point=POINT):
    return pointwise(model, {name: np.array([value]) for name, value in point.items()}, "t")[0]


@pytest.mark.parametrize(
    "line",
    [
        "t ~ Censored(Weibull(k, s), interval = c(lo, hi))",
        "alist(t ~ censored(dweibull(k, s), interval = c(lo, hi)), k ~ HalfFlat(), s ~ HalfFlat())",
        r"t \sim \mathrm{Censored}(\mathrm{Weibull}(k, s), \mathrm{interval} = c(\mathrm{lo}, \mathrm{hi}))",
    ],
)
def test_each_row_has_the_chance_of_its_interval(line):
    model = ms.Model(line if line.startswith("alist") else line + FLAT, ENDS)
    for same in (model, ms.Model(model.latex(), ENDS)):
        np.testing.assert_allclose(by_row(same.ir), log_chances(WEIBULL, **ENDS), atol=1e-12)


def test_a_transformed_outcome_has_its_interval_on_its_own_scale():
    model = model_of("log(t) ~ Censored(Normal(k, s), interval = c(lo, hi))" + FLAT, **ENDS)
    np.testing.assert_allclose(by_row(model), log_chances(stats.lognorm(2, scale=np.exp(0.7)), **ENDS), atol=1e-12)


def test_an_interval_of_counts_includes_both_ends():
    model = model_of(
        "t ~ Censored(Poisson(s), interval = c(lo, hi)); s ~ HalfFlat()", lo=[0, 2, 3, 4], hi=[1, 5, 3, NAN]
    )
    chances = stats.poisson(2).pmf(np.arange(60))
    expected = [chances[:2].sum(), chances[2:6].sum(), chances[3], chances[4:].sum()]
    np.testing.assert_allclose(np.exp(by_row(model, {"s": 2.0})), expected)


def test_a_column_may_hold_the_exact_values_or_be_rounded():
    line = "t ~ Censored(Weibull(k, s), interval = c(lo, hi))" + FLAT
    model = model_of(line, t=[NAN, 1.5, 1.2], lo=[1, NAN, 1], hi=[2, NAN, 2])
    np.testing.assert_allclose(by_row(model), log_chances(WEIBULL, [1, 1.5, 1], [2, 1.5, 2]))
    model = model_of(line.replace("lo, hi", "t - 0.5, t + 0.5"), t=[0, 3])
    np.testing.assert_allclose(by_row(model), log_chances(WEIBULL, [0, 2.5], [0.5, 3.5]))


ENTERED = {"t": [1, 2, 3, 2, 0.5], "c": [0, 1, 0, 1, 1], "entry": [0, 0, 1, 2, 0.2]}
DELAYED = "t ~ Censored(Weibull(k, s), right = c == 1) T[entry, ]" + FLAT
DELAYED_ROWS = np.where(ENTERED["c"], WEIBULL.logsf(ENTERED["t"]), WEIBULL.logpdf(ENTERED["t"])) - WEIBULL.logsf(
    ENTERED["entry"]
)


def test_delayed_entry_divides_by_the_chance_of_lasting_until_it():
    model = ms.Model(DELAYED, ENTERED)
    for same in (model, ms.Model(model.latex(), ENTERED)):
        np.testing.assert_allclose(by_row(same.ir), DELAYED_ROWS, atol=1e-12)


@pytest.mark.slow
def test_the_sampler_the_pymc_model_and_the_script_agree_and_have_gradients():
    entry = np.array([1.2, 0, 1, 0, 2, 1, 0.5, 0, 0])
    for line, data, expected in (
        (DELAYED, ENTERED, DELAYED_ROWS),
        ("t ~ Censored(Weibull(k, s), interval = c(lo, hi))" + FLAT, ENDS, log_chances(WEIBULL, **ENDS)),
        (
            "t ~ Censored(Weibull(k, s), interval = c(lo, hi)) T[entry, ]" + FLAT,
            ENDS | {"entry": entry},
            np.where(np.arange(9) == 7, 0, log_chances(WEIBULL, **ENDS, entry=entry)),
        ),
    ):
        model = model_of(line, **data)
        assert_density(model, expected.sum(), **POINT)
        lean, *others = (logp_at(built, POINT, gradient=True)[1] for built in three_ways(model))
        np.testing.assert_allclose(others, [lean, lean], rtol=1e-8, equal_nan=False)


@pytest.mark.parametrize(
    ("right", "data", "said"),
    [
        ("interval = c(lo, hi))", {"lo": [1, 5, 4], "hi": [2, 3, 3]}, "is 5 in row 2, but it can't be above .*row 3"),
        ("interval = c(lo, hi))", {"lo": [1, INF], "hi": [2, INF]}, "is inf in row 2"),
        ("interval = c(lo, hi))", {"lo": [1, -3], "hi": [2, 0]}, "is 0 in row 2, but `t` can take no value"),
        ("interval = c(lo, hi))", {"lo": [1, -3], "hi": [2, -3]}, "is -3 in row 2, but Weibull needs"),
        ("interval = c(lo, hi))", {"lo": [1, 1], "hi": [2, 2], "t": [1, 3]}, "is 3 in row 2, but it must be within"),
        ("interval = c(t, hi))", {"t": [1, NAN], "hi": [2, 2]}, "in row 2, but it must be within"),
        ("interval = c(sqrt(lo), hi))", {"lo": [1, -1], "hi": [2, 2]}, "not a number in row 2"),
        ("interval = c(lo, hi)) T[e, ]", {"lo": [1, 1], "hi": [2, 2], "e": [0, 3]}, "row 2, but it can't be before"),
        ("interval = c(lo, hi)) T[e, ]", {"lo": [1, 1], "hi": [2, NAN], "e": [0, 3]}, "row 2, but it can't be before"),
        ("right = c == 1) T[e, ]", {"t": [2, 2, 2], "c": [0, 1, 0], "e": [0, 3, 3]}, "row 2, .* entry, `e`.*row 3"),
        ("right = c == 1) T[e, ]", {"t": [2, 2], "c": [0, 1], "e": [0, NAN]}, "`e` is missing in row 2"),
        ("interval = lo)", {"lo": [1, 2]}, "has two ends"),
        ("interval = c(lo, s))", {"lo": [1, 2]}, "must be data"),
        ("interval = c(lo, 9), right = lo > 1)", {"lo": [1, 2]}, "either conditions"),
        ("interval = c(lo, 9)); y ~ Normal(t, s)", {"lo": [1, 2], "y": [1, 2]}, "no other line can read it"),
    ],
)
def test_mistakes_are_named(right, data, said):
    with pytest.raises((ms.SpecError, ms.DataError), match=said):
        ms.Model(f"t ~ Censored(Weibull(k, s), {right}{FLAT}", data)


@pytest.fixture(scope="module")
def visits():
    """Events that were seen only between yearly visits, of which the last was at 4."""
    start = np.minimum(np.floor(np.random.default_rng(0).exponential(2, 200)), 4)
    return pd.DataFrame({"lo": start, "hi": np.where(start < 4, start + 1, NAN)})


VISITS = "t ~ Censored(Exponential(rate), interval = c(lo, hi)); rate ~ Exponential(1)"


@pytest.fixture(scope="module")
def fit(visits):
    return ms.fit(VISITS, visits, seed=1)


def test_yearly_visits_have_a_beta_posterior(visits, fit):
    lasting = stats.beta(1 + visits.lo.sum(), 1 + visits.hi.notna().sum())  # of the chance of lasting a year
    found = fit.estimate("exp(-rate)")
    assert abs(found.mean - lasting.mean()) < 5 * found.mcse
    assert not [finding for finding in fit.check().findings if finding.severity == "fail"]


def test_a_prediction_is_of_the_true_value_and_needs_no_interval(fit):
    mean = fit.predict(pd.DataFrame({"other": [1]})).summary()["t_mean"]
    np.testing.assert_allclose(mean, np.mean(1 / fit.posterior.pooled["rate"]))


def test_the_middle_of_an_interval_is_not_passed_off_as_observed(fit):
    with pytest.raises(ms.SpecError, match="no observed value"):
        fit.estimate("mean(observed(t))")


def test_new_rows_are_scored_by_their_intervals(fit):
    rate = fit.posterior.pooled["rate"]
    expected = np.log(np.mean(np.exp(-2 * rate))) + np.log(np.mean(-np.expm1(-rate)))
    assert fit.score({"lo": [2, NAN], "hi": [INF, 1]}).elpd == pytest.approx(expected)


def test_the_plotted_band_runs_between_the_ends_of_the_intervals(visits, fit):
    band = fit.plot("posterior_predictive").axes[0].collections[0].get_paths()[0].vertices
    heights = band[abs(band[:, 0] - 1.5) < 0.01, 1]
    assert (heights.min(), heights.max()) == pytest.approx(((visits.lo > 1.5).mean(), (visits.lo >= 1).mean()))


def test_a_saved_fit_has_the_same_scores(fit, tmp_path):
    fit.save(tmp_path / "visits.fit")
    assert ms.load(tmp_path / "visits.fit").loo().elpd == pytest.approx(fit.loo().elpd)


def test_simulated_data_are_exact_and_can_be_fitted(visits):
    data = ms.Model(VISITS, visits).simulate(fix={"rate": 0.5}, seed=1)
    model = ms.Model(VISITS, data).ir
    np.testing.assert_allclose(by_row(model, {"rate": 0.5}), stats.expon(0, 2).logpdf(data["t"]))


def test_simulated_lifetimes_start_at_their_entry():
    data = {"t": np.full(4000, 9.0), "c": np.arange(4000) % 2, "entry": np.linspace(0, 5, 4000)}
    drawn = ms.Model(DELAYED, data).simulate(fix=POINT, seed=1)
    assert not drawn["c"].any()
    assert stats.kstest(WEIBULL.sf(drawn["t"]) / WEIBULL.sf(data["entry"]), "uniform").pvalue > 1e-6


@pytest.mark.slow
def test_other_intervals_cannot_be_compared(visits, fit):
    bounded = visits.hi.notna() & (visits.lo > 0)
    wider = ms.fit(VISITS, visits.assign(lo=visits.lo - 0.25 * bounded, hi=visits.hi + 0.25 * bounded), seed=1)
    with pytest.raises(ms.DataError, match="different intervals"):
        ms.compare({"yearly": fit, "wider": wider})


@pytest.mark.slow
def test_the_checks_see_a_wrong_family_through_intervals():
    start = np.floor(stats.weibull_min(4, scale=6).rvs(300, random_state=np.random.default_rng(0)))
    report = ms.fit(VISITS, {"lo": start, "hi": start + 1}, seed=1).check()
    assert "posterior-underdispersed" in [finding.code for finding in report.findings]


@pytest.mark.parametrize("left", ["t | cens(how, t2) + trunc(lb = e)", "censored(t, t2, how) | trunc(lb = e)"])
def test_a_formula_has_intervals_as_in_brms_and_bambi(left):
    data = {
        "t": [1, 2, 3, 4],
        "t2": [NAN, 2.5, NAN, NAN],
        "how": ["none", "interval", "left", "right"],
        "e": [0, 1, 1, 2],
    }
    model = ms.Model(ms.formula(f"{left} ~ 1", data, family="exponential"), data)
    expected = log_chances(stats.expon(0, 2), [1, 2, NAN, 4], [1, 2.5, 3, NAN], np.array(data["e"]))
    np.testing.assert_allclose(by_row(model.ir, {"Intercept": np.log(2)}), expected)


@pytest.mark.slow
def test_an_end_may_be_empty_in_every_row():
    found = ms.fit(VISITS, {"lo": [1, 2, 3], "hi": [NAN] * 3}, seed=1).estimate("rate")
    assert abs(found.mean - 1 / 7) < 5 * found.mcse
