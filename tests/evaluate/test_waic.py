"""WAIC against hand calculations from the draws, and against its closed form for a Normal mean."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import stats
from scipy.special import logsumexp

import modelspec as ms
from modelspec.evaluate.scoring import terms

Y = np.array([-1.1, 0.3, 0.4, 0.9, 1.2, 1.5, 2.0, 2.2, 0.1, 1.0, 0.7, 1.3])
MEAN = "y ~ Normal(m, 1); m ~ Normal(0, 10)"


def fit(spec, y=Y, **options):
    return ms.fit(spec, {"y": y}, seed=1, checks=False, **options)


def draws(fitted, name):
    return fitted.posterior.pooled[name][:, None]


def by_hand(log_likelihood):
    penalty = log_likelihood.var(axis=0, ddof=1)
    return logsumexp(log_likelihood, axis=0) - np.log(len(log_likelihood)) - penalty, penalty


def test_a_normal_mean_has_its_closed_form():
    found, variance = fit(MEAN, draws=10_000).waic(), 1 / (len(Y) + 0.01)
    error = Y - Y.sum() * variance
    penalty = variance * error**2 + variance**2 / 2
    np.testing.assert_allclose(found.penalty, penalty, rtol=0.1)  # a squared Normal's variance errs by 1.9% here
    assert found.elpd == pytest.approx(np.sum(stats.norm.logpdf(error, 0, np.sqrt(1 + variance)) - penalty), abs=0.05)


@pytest.mark.parametrize("block_cells", [terms.BLOCK_CELLS, 20_000])
def test_it_is_on_the_outcomes_own_scale_in_blocks_of_any_size(block_cells, monkeypatch):
    monkeypatch.setattr(terms, "BLOCK_CELLS", block_cells)
    fitted = fit("log(y) ~ Normal(m, 1); m ~ Normal(0, 10)", np.append(np.exp(Y), np.nan))
    elpd_i, penalty = by_hand(stats.lognorm.logpdf(np.exp(Y), 1, scale=np.exp(draws(fitted, "m"))))
    found = fitted.waic()
    np.testing.assert_allclose([found.elpd_i, found.penalty], [elpd_i, penalty])
    expected = [penalty.sum(), -2 * elpd_i.sum(), np.sqrt(len(Y) * elpd_i.var(ddof=1))]
    np.testing.assert_allclose([found.p, found.deviance, found.se], expected)


def test_draws_outside_the_support_are_left_out():
    fitted = fit("y ~ Poisson(rate); rate ~ Gamma(2, 1)", [1, 3, 2])
    rate = fitted.posterior.values["rate"].copy()
    rate[0, :300] = -1  # as an approximation might have
    stepped_out = ms.Fit(fitted.model, replace(fitted.posterior, values={"rate": rate}))
    elpd_i, _ = by_hand(stats.poisson.logpmf([1, 3, 2], rate[rate > 0][:, None]))
    np.testing.assert_allclose(stepped_out.waic().elpd_i, elpd_i)


@pytest.mark.slow
def test_a_row_that_sets_an_end_of_the_support_is_named():
    found = fit("y ~ Uniform(0, top); top ~ Pareto(1, 2)", Y + 2, draws=300).waic()
    assert "end of the posterior's support for 1 of 12 observations, in row 8." in found.notes[-1].message


def test_an_influential_row_is_named():
    assert not fit(MEAN, Y[1:]).waic().warning
    found = fit(MEAN, np.append(Y[1:], 6)).waic()
    assert found.warning
    assert "in row 12." in found.notes[-1].message


def test_a_comparison_uses_it():
    fits = {"shrunk": fit("y ~ Normal(m, 1); m ~ Normal(-1, 0.2)"), "free": fit(MEAN)}
    shrunk, free = (by_hand(stats.norm.logpdf(Y, draws(fitted, "m")))[0] for fitted in fits.values())
    table = ms.compare(fits, score="waic")
    assert list(table.index) == ["free", "shrunk"]
    np.testing.assert_allclose(table["elpd"], [free.sum(), shrunk.sum()])
    assert table.loc["shrunk", "dse"] == pytest.approx(np.sqrt(len(Y)) * np.std(free - shrunk))
    assert ms.compare(fits, score="kfold", k=2).equals(ms.compare(fits, k=2))


@pytest.mark.parametrize(
    ("options", "said"),
    [
        ({"score": "aic"}, "'aic'"),
        ({"score": "waic", "k": 3}, "choose folds"),
        ({"score": "loo", "by": "y"}, "choose folds"),
    ],
)
def test_a_score_is_never_ignored(options, said):
    with pytest.raises(ms.SpecError, match=said):
        ms.compare({"a": fit(MEAN), "b": fit(MEAN)}, **options)
