"""A row of a joint Normal outcome counts by the elements that it has."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

import modelspec as ms
from modelspec.frontend import analyse
from modelspec.inference.log_likelihood import pointwise
from modelspec.syntax import parse
from modelspec.tables import as_table
from tests.models import model_of

NAN = np.nan
COVARIANCE = np.array([[1.0, 0.6, -0.3], [0.6, 2.0, 0.5], [-0.3, 0.5, 1.5]])
X = np.array([0.5, -1.0, 2.0, 0.3, 1.0, -0.7, 0.1])
Y = np.array([[1, 2, 0], [NAN, 1, 3], [2, NAN, NAN], [NAN, NAN, NAN], [NAN, 4, 1], [0, 1, NAN], [1, 0, 1]])
DATA = {"u": Y[:, 0], "v": Y[:, 1], "w": Y[:, 2], "Y": Y, "x": X, "S": COVARIANCE, "k": [1, 2, 3]}
PER_ROW = np.column_stack([np.ones(len(X)), X, 2 * X])
# Each line, with what multiplies `a` in the mean.
LINES = {
    "columns": ("c(u, v, w) ~ MvNormal(c(a, a * x, 2 * a * x), S)", PER_ROW),
    "matrix": ("Y ~ MvNormal(a * c(1, x, 2 * x), S)", PER_ROW),
    "shared mean": ("c(u, v, w) ~ MvNormal(a * k, S)", np.tile([1, 2, 3], (len(X), 1))),
}


def by_scipy(means):
    densities = np.zeros(len(Y))
    for row, kept in enumerate(~np.isnan(Y)):
        if kept.any():
            densities[row] = stats.multivariate_normal(means[row, kept], COVARIANCE[kept][:, kept]).logpdf(Y[row, kept])
    return densities


@pytest.mark.parametrize("name", LINES)
def test_each_row_has_the_density_of_its_observed_elements(name):
    line, design = LINES[name]
    model = model_of(f"{line}; a ~ Flat()", DATA)
    assert pointwise(model, {"a": np.array([0.7])}, model.outcomes[0].name)[0] == pytest.approx(by_scipy(0.7 * design))


@pytest.mark.parametrize("name", ["columns", "matrix"])
def test_the_pymc_model_counts_them_too(name):
    line, design = LINES[name]
    log_density = ms.Model(f"{line}; a ~ Flat()", DATA).to_pymc().compile_logp(mode="FAST_COMPILE")
    assert log_density({"a": 0.7}) == pytest.approx(by_scipy(0.7 * design).sum())


def test_rows_that_are_never_whole_give_the_closed_form():
    data = {"u": [1, 3, NAN, NAN, NAN], "v": [NAN, NAN, 2, 4, 9], "S": [[1, 0.5], [0.5, 4]]}
    fit = ms.fit("c(u, v) ~ MvNormal(c(a, b), S); a, b ~ Flat()", data, method="quap", progress=False)
    assert fit.summary()[["mean", "sd"]].to_numpy() == pytest.approx(
        np.array([[2, 0.5**0.5], [5, 2 / 3**0.5]]), abs=0.01
    )


def test_a_spec_of_the_first_edition_still_leaves_them_out():
    line, design = LINES["columns"]
    model = analyse(replace(parse(f"{line}; a ~ Flat()"), edition=1), as_table(DATA))
    expected = np.where(np.isnan(Y).any(axis=1), 0, by_scipy(0.7 * design))
    assert pointwise(model, {"a": np.array([0.7])}, "u_v_w")[0] == pytest.approx(expected)


def test_a_gap_that_the_mean_reads_is_refused():
    with pytest.raises(ms.DataError, match="where the rest of its joint line is not"):
        model_of("Y ~ MvNormal(a * Y @ S, S); a ~ Flat()", DATA)
