"""Scores on new data and on folds, against closed forms."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from scipy import stats

import modelspec as ms

MEAN = "y ~ Normal(m, 1); m ~ Normal(0, 10)"
FARMS = "y ~ Normal(a[farm], 1); a[farm] ~ Normal(abar, 1); abar ~ Normal(0, 2)"
Y = np.random.default_rng(0).normal(size=12)
HERDS = {"farm": np.repeat(list("ABCD"), 3), "y": 0.5 * Y + np.repeat([-1, 0, 1, 2], 3)}


def fit(spec, data, **options):
    return ms.fit(spec, data, **{"seed": 1, "checks": False, "progress": False, **options})


def given_the_rest(covariance, y, left_out):
    """The log density of each row that is left out, for a Normal vector with mean 0."""
    gain = np.linalg.solve(covariance[~left_out][:, ~left_out], covariance[~left_out][:, left_out]).T
    variance = np.diag(covariance[left_out][:, left_out] - gain @ covariance[~left_out][:, left_out])
    return stats.norm.logpdf(y[left_out], gain @ y[~left_out], np.sqrt(variance))


def assert_exact(result, covariance, y, tolerance):
    for fold in range(1, result.n_folds + 1):
        left_out = result.folds.values == fold
        np.testing.assert_allclose(result.elpd_i[left_out], given_the_rest(covariance, y, left_out), atol=tolerance)


def test_new_data_get_their_predictive_density():
    result = fit(MEAN, {"y": Y}).score({"y": [0.5, np.nan, -1]})
    expected = stats.norm.logpdf([0.5, -1], Y.sum() / 12.01, np.sqrt(1 + 1 / 12.01))
    np.testing.assert_allclose(result.elpd_i, expected, atol=0.02)
    assert result.elpd_i.row.values.tolist() == [1, 3]
    assert result.elpd == pytest.approx(expected.sum(), abs=0.03)


def test_a_new_group_is_scored_from_the_hierarchy():
    fitted, new = fit(FARMS, {"farm": list("ABC"), "y": [2, 4, 6]}), {"farm": ["X"], "y": [3]}
    with pytest.raises(ms.DataError, match="new_groups"):
        fitted.score(new)
    expected = stats.norm.logpdf(3, 6 / 1.75, np.sqrt(2 + 1 / 1.75))
    assert fitted.score(new, new_groups=True).elpd == pytest.approx(expected, abs=0.05)


@pytest.mark.parametrize(("data", "said"), [({"z": [1]}, "no column `y`"), ({"y": [1, 2.5]}, "row 2")])
def test_new_data_are_checked(data, said):
    with pytest.raises(ms.DataError, match=said):
        fit("y ~ Poisson(rate); rate ~ Gamma(1, 1)", {"y": [1, 2]}).score(data)


def test_only_the_scored_outcome_need_be_given():
    fitted = fit("y ~ Normal(m, 1); z ~ Normal(m + b*x, 1); m, b ~ Normal(0, 10)", {"y": Y, "z": Y, "x": Y})
    whole = fitted.score({"y": [1], "z": [0], "x": [2]}, outcome="y")
    assert fitted.score({"y": [1]}, outcome="y").elpd == whole.elpd


@pytest.mark.parametrize("method", ["exact", "nuts", "quap"])
def test_folds_of_rows(method):
    result = fit(MEAN, {"y": Y}, method=method).kfold(3)
    assert np.bincount(result.folds).tolist() == [0, 4, 4, 4]
    assert_exact(result, np.eye(12) + 100, Y, 0.06)


def test_folds_of_groups():
    result = fit(FARMS, HERDS).kfold(by="farm")
    assert result.n_folds == 4
    assert (result.folds.values.reshape(4, 3).std(axis=1) == 0).all()
    assert_exact(result, np.eye(12) + np.kron(np.eye(4), np.ones((3, 3))) + 4, HERDS["y"], 0.1)
    assert result.se == pytest.approx(2 * result.elpd_i.values.reshape(4, 3).sum(axis=1).std(ddof=1))


def test_groups_need_not_be_in_the_model():
    fitted = fit(MEAN, HERDS)
    assert fitted.kfold(2, by="farm").elpd == fitted.kfold(2, by=HERDS["farm"]).elpd
    for by, said in (("frm", "farm"), ([1, 2], "12 rows"), ([1] * 12, "one label"), ([1, None, 2] * 4, "missing")):
        with pytest.raises(ms.DataError, match=said):
            fitted.kfold(by=by)


def test_rows_that_a_latent_process_ties_together():
    covariance = np.exp(-abs(np.arange(12)[:, None] - np.arange(12)) / 3)
    fitted = fit("y ~ Normal(f, 1); vector[12]: f ~ MvNormal(0, K)", {"y": Y, "K": covariance})
    assert_exact(fitted.kfold(3), covariance + np.eye(12), Y, 0.08)


def test_an_outcome_that_its_own_line_reads():
    wins, losses = np.array([3, 5, 2, 6]), np.array([4, 1, 5, 2])
    result = fit("W ~ Binomial(W + L, p); p ~ Beta(1, 1)", {"W": wins, "L": losses}).kfold()
    expected = stats.betabinom.logpmf(wins, wins + losses, 1 + wins.sum() - wins, 1 + losses.sum() - losses)
    np.testing.assert_allclose(result.elpd_i, expected, atol=0.1)


def test_a_seed_gives_the_same_on_any_executor():
    fitted = fit(FARMS, HERDS, draws=200)
    with ThreadPoolExecutor(1) as one:
        assert fitted.kfold(3, one).elpd_i.equals(fitted.kfold(3).elpd_i)
    with pytest.raises(ms.SpecError, match="get_executor"):
        fitted.kfold(3, "dask")
