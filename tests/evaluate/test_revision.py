import json
import math
import pickle
from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

import modelspec as ms
from modelspec.cli import records
from modelspec.display.revisions import told
from modelspec.evaluate.revision import Attempt, revise
from modelspec.evaluate.scoring.gain import Scores, gain

RNG = np.random.default_rng(3)
X = RNG.normal(size=60)
DATA = {"x": X, "y": 3 * X + RNG.normal(size=60), "g": list("abc") * 20}
FLAT = "y ~ Normal(a, 1)\na ~ Normal(0, 5)"
TREND = ms.Finding("posterior-trend", "warning", "The residuals rise with `x`. Try `b`.", 1)


def outcomes(**attempts):
    finding = TREND.with_fixes(*attempts)
    kept, dropped = revise(ms.Model(FLAT, DATA).ir, [finding], attempts.__getitem__)
    return [revision.spec for revision in kept], [revision.spec for revision in dropped]


def test_the_best_change_wins_and_those_that_do_not_help_are_dropped():
    stuck = ms.Finding("sampler-stuck", "fail", "Stuck.")
    elsewhere = ms.Finding("posterior-trend", "warning", "The residuals rise with `g`.")
    assert outcomes(small=Attempt([], None, 3, 2), large=Attempt([elsewhere], None, 9, 2)) == (["large"], ["small"])
    assert outcomes(worse=Attempt([], None, -3, 9), idle=Attempt([TREND], None, 3, 1))[0] == []
    assert outcomes(unsound=Attempt([stuck], None, 30, 1), partly=Attempt([TREND], None, 9, 2))[0] == ["partly"]


def test_a_change_is_not_kept_for_what_its_borrowed_terms_gain():
    attempts = {"start": Attempt([TREND], None, 50, 5), "harmful": Attempt([], None, 45, 5)}
    finding = replace(TREND, builds_on="start").with_fixes("harmful")
    kept, (dropped,) = revise(ms.Model(FLAT, DATA).ir, [finding], attempts.__getitem__)
    assert not kept and "+45.0" in told(dropped).result and "beyond which it gives -5.0" in told(dropped).result


def exact_loo(values, sd, prior_sd):
    """The mean and sd of each value's prediction from the others, for a Normal mean."""
    precision = (len(values) - 1) / sd**2 + prior_sd**-2
    return (values.sum() - values) / sd**2 / precision, math.sqrt(sd**2 + 1 / precision)


def test_a_transformed_outcome_is_scored_on_its_own_scale():
    y = np.exp(RNG.normal(1, 0.5, 60))
    plain = ms.fit("y ~ Normal(m, 2); m ~ Normal(0, 5)", {"y": y}, seed=1, checks=False)
    logged = ms.fit("log(y) ~ Normal(m, 0.5); m ~ Normal(0, 5)", {"y": y}, seed=1, checks=False)
    rises = stats.norm.logpdf(np.log(y), *exact_loo(np.log(y), 0.5, 5)) - np.log(y)
    rises -= stats.norm.logpdf(y, *exact_loo(y, 2, 5))
    found = gain(Scores(plain.posterior), logged.posterior)
    assert (found.elpd, found.se) == pytest.approx((rises.sum(), rises.std(ddof=1) * 60**0.5), abs=0.4)


def test_a_density_is_rounded_to_be_set_against_probabilities():
    y = RNG.poisson(0.2, 200).astype(float)
    normal = ms.fit("y ~ Normal(m, 0.45); m ~ Normal(0, 5)", {"y": y}, seed=1, checks=False)
    counts = ms.fit("y ~ Poisson(r); r ~ Gamma(1, 1)", {"y": y}, seed=1, checks=False)
    rounded = stats.norm(*exact_loo(y, 0.45, 5))
    rises = stats.nbinom.logpmf(y, 1 + y.sum() - y, 200 / 201) - np.log(rounded.cdf(y + 0.5) - rounded.cdf(y - 0.5))
    assert gain(Scores(normal.posterior), counts.posterior).elpd == pytest.approx(rises.sum(), abs=1)
    assert gain(Scores(counts.posterior), normal.posterior).elpd == pytest.approx(-rises.sum(), abs=1)


@pytest.mark.slow
def test_a_floor_is_set_against_a_density_that_is_rounded_like_the_data():
    y = np.round(np.maximum(X, 0) * 20) / 20
    plain = ms.fit("y ~ Normal(m, 1); m ~ Normal(0.3, 0.001)", {"y": y}, seed=1, checks=False)
    floor = ms.fit("y ~ Censored(Normal(m, 1), left = y <= 0); m ~ Normal(0.3, 0.001)", {"y": y}, seed=1, checks=False)
    rise = stats.norm.logcdf(0, 0.3) - np.log(stats.norm.cdf(0.025, 0.3) - stats.norm.cdf(-0.025, 0.3))
    assert gain(Scores(plain.posterior), floor.posterior).elpd == pytest.approx(rise * np.sum(y == 0), abs=0.1)


def test_fewer_rows_are_scored_where_they_are_shared_and_more_are_not_scored():
    whole, part = (ms.fit(FLAT, {"y": y}, seed=1, checks=False) for y in (X, X[:50]))
    found = gain(Scores(whole.posterior), part.posterior)
    rises = stats.norm.logpdf(X[:50], *exact_loo(X[:50], 1, 5)) - stats.norm.logpdf(X, *exact_loo(X, 1, 5))[:50]
    assert found.elpd == pytest.approx(rises.sum(), abs=0.3) and "the 50 observations" in found.note
    found = gain(Scores(part.posterior), whole.posterior)
    assert math.isnan(found.elpd) and "same rows" in found.note


@pytest.mark.slow
def test_changes_are_refitted_shown_and_saved(tmp_path):
    fit = ms.fit(FLAT, {**DATA, "y": np.array([0, 2, 4] * 20) + X}, seed=1, progress=False)
    by_group = "y ~ Normal(a[g], 1)\na[g] ~ Normal(0, 5)"
    fault = ms.Finding("posterior-groups", "warning", "It differs by `g` <i>.", 1).with_fixes("y ~ Nromal(", by_group)
    fit.check().findings[:] = [fault]
    revisions = pickle.loads(pickle.dumps(fit)).revise()
    (best,) = revisions
    assert best.cleared and best.gain == pytest.approx(best.fit.loo().elpd - fit.loo().elpd, abs=0.01)
    assert "- a ~ Normal(0, 5)\n     + y ~ Normal(a[g], 1)" in repr(revisions) and "not be fitted" in repr(revisions)
    assert "&lt;i&gt;" in revisions._repr_html_()
    assert json.loads(records.as_json(records.revisions(revisions)))["revisions"][0]["spec"] == by_group
    fit.save(tmp_path / "fit.nc")
    loaded = ms.load(tmp_path / "fit.nc")
    assert loaded.findings == [fault]
    assert loaded.revise(fit.model.table)[0].gain == pytest.approx(best.gain)


def test_three_findings_are_shown_and_the_rest_folded():
    report = ms.check(FLAT, DATA, seed=1)
    codes = ["prior-huge-counts", "posterior-skew", "posterior-groups", "posterior-prior-conflict"]
    report.findings += [ms.Finding(code, "warning", f"Fault {at}.") for at, code in enumerate(codes)]
    text, page = repr(report), report._repr_html_()
    assert text.index("Fault 3") < text.index("Fault 2") < text.index("Fault 1") and "Fault 0" not in text
    assert "1 more warning (prior-huge-counts) and 1 check passed" in text and "Fault 0" in report.in_full()
    assert page.index("Fault 1") < page.index("<details") < page.index("Fault 0")
    report.findings += [ms.Finding("prior-expect", "fail", f"Unmet {at}.") for at in range(5)]
    assert repr(report).count("Unmet") == 5
