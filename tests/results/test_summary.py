from dataclasses import replace

import arviz as az
import numpy as np
import pandas as pd
import pytest
from scipy import stats

import modelspec as ms
from modelspec.inference.labelled_draws import dataset, shown_draws
from modelspec.inference.methods import NUTS
from modelspec.inference.posterior import Posterior
from modelspec.results.summary import convergence, summarise
from tests.models import model_of

pytestmark = pytest.mark.filterwarnings("error")

SPEC = """
y ~ Normal(mu, σ)
mu = a[wood] + M[1, 2]
gap = a["oak"] - a["ash"]
σ ~ Exponential(1)
a[wood] ~ Normal(0, 1)
matrix[2, 2]: M ~ Normal(0, 1)
"""
ROWS = ["sigma", "a[ash]", "a[oak]", "M[1, 1]", "M[1, 2]", "M[2, 1]", "M[2, 2]", "gap"]


@pytest.fixture(scope="module")
def posterior():
    rng = np.random.default_rng(0)
    values = {
        "sigma": rng.exponential(size=(4, 200)),
        "a": rng.normal(size=(4, 200, 2)).cumsum(axis=1),
        "M": rng.normal(np.array([[1, 2], [3, 4]]), size=(4, 200, 2, 2)),
    }
    return Posterior(model_of(SPEC, y=[1, 2, 3], wood=["oak", "ash", "oak"]), NUTS, values, seed=0)


@pytest.mark.parametrize(("prob", "kind"), [(0.89, "eti"), (0.5, "hdi")])
def test_the_table_is_that_of_arviz(posterior, prob, kind, monkeypatch):
    expected = az.summary(dataset(posterior.model, shown_draws(posterior)), ci_prob=prob, ci_kind=kind, round_to="none")
    table = summarise(posterior, ci_prob=prob, ci_kind=kind)
    assert list(table.index) == ROWS
    assert list(table.columns) == list(expected.columns)
    np.testing.assert_allclose(table, expected)
    shown = summarise(posterior, ci_prob=prob, ci_kind=kind, for_display=True)
    pd.testing.assert_frame_equal(shown.iloc[:, :7], table.iloc[:, :7])
    monkeypatch.setattr("modelspec.results.summary.table.MOST_FOR_ARVIZ", 0)  # as for a long table, in many blocks
    monkeypatch.setattr("modelspec.results.summary.table.BLOCK_CELLS", 2400)
    pd.testing.assert_frame_equal(summarise(replace(posterior), ci_prob=prob, ci_kind=kind), table)
    pd.testing.assert_frame_equal(convergence(posterior), table[["ess_bulk", "ess_tail", "r_hat"]])


@pytest.mark.parametrize(
    ("var_names", "rows"),
    [
        ("sigma", ["sigma"]),
        ("σ", ["sigma"]),
        (["gap", "a"], ["gap", "a[ash]", "a[oak]"]),
        (("a[oak]", "M[2,1]"), ["a[oak]", "M[2, 1]"]),
        (["~M", "~a[ash]"], ["sigma", "a[oak]", "gap"]),
        (np.array(["gap", "sigma"]), ["gap", "sigma"]),
    ],
)
def test_rows_can_be_chosen(posterior, var_names, rows):
    pd.testing.assert_frame_equal(summarise(posterior, var_names), summarise(posterior).loc[rows])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"var_names": "sigam"}, "Did you mean `sigma`"),
        ({"var_names": ["a[oka]"]}, r"Did you mean `a\[oak\]`"),
        ({"var_names": "mu"}, "not stored"),
        ({"var_names": ["a", "~a"]}, "leaves out every"),
        ({"var_names": 0.95}, "ci_prob=0.95"),
        ({"ci_prob": 95}, "ci_prob=0.95"),
        ({"ci_prob": "0.9"}, "above 0 and below 1"),
        ({"ci_kind": "widest"}, '"hdi"'),
    ],
)
def test_a_bad_option_gets_a_plain_error(posterior, options, message):
    with pytest.raises(ms.SpecError, match=message):
        summarise(posterior, **options)


@pytest.mark.parametrize(("prob", "label"), [(0.57, "eti57_lb"), (0.995, "eti99.5_lb")])
def test_the_header_states_the_probability_unrounded(posterior, prob, label):
    assert label in summarise(posterior, ci_prob=prob)


def test_a_constant_and_a_single_draw_cause_no_warning():
    model = model_of("y ~ Normal(a, 1); one = a / a; a ~ Normal(0, 1)", y=[1])
    draws = np.random.default_rng(0).normal(size=(4, 50))
    one = summarise(Posterior(model, NUTS, {"a": draws}, seed=0)).loc["one"]
    assert (one["mean"], one.sd, one.ess_bulk, one.mcse_mean) == (1, 0, 200, 0)
    assert summarise(Posterior(model, NUTS, {"a": draws[:1, :1]}, seed=0))["mean"]["a"] == draws[0, 0]


def test_an_exact_fit_has_analytic_figures():
    text = "y ~ Binomial(10, p[g]); p[g] ~ Beta(1, 1); odds = p / (1 - p); both = p[1] * p[2]"
    table = ms.fit(text, {"y": [3, 6], "g": [1, 2]}, seed=1, checks=False).summary(ci_prob=0.9)
    for row, law in (("p[1]", stats.beta(4, 8)), ("p[2]", stats.beta(7, 5)), ("odds[2]", stats.betaprime(7, 5))):
        assert list(table.loc[row]) == pytest.approx([law.mean(), law.std(), *law.interval(0.9), 4000, 4000, 1, 0, 0])
    both = table.loc["both"]
    assert both.mcse_mean == pytest.approx(both.sd / 4000**0.5)
    assert both["mean"] == pytest.approx(4 / 12 * 7 / 12, abs=4 * both.mcse_mean)


@pytest.mark.parametrize(("method", "error"), [("exact", 0.0005), ("nuts", 0.25)])
def test_each_interval_is_what_its_header_says(method, error):
    text = "leaks ~ Poisson(0.5 * rate); rate ~ Exponential(0.5)"
    fit = ms.fit(text, {"leaks": [0]}, method=method, seed=1, checks=False)
    tailed, densest = fit.summary().loc["rate"], fit.summary(ci_kind="hdi").loc["rate"]
    assert (tailed.eti89_lb, tailed.eti89_ub) == (
        pytest.approx(0.057, abs=min(error, 0.03)),
        pytest.approx(2.9, abs=error),
    )
    assert (densest.hdi89_lb, densest.hdi89_ub) == (pytest.approx(0, abs=error / 25), pytest.approx(2.207, abs=error))
    assert fit.estimate("rate").hpd(0.89) == [pytest.approx((densest.hdi89_lb, densest.hdi89_ub), abs=1e-3)]
    assert fit.summary().to_numpy().dtype == np.float64
