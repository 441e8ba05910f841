"""A formula's spec has the linear predictor that the formula means."""

import formulae
import numpy as np
import pandas as pd
import pytest
from threadpoolctl import threadpool_limits

import modelspec as ms
from modelspec import ir

# Each formula, with its spelling for formulae where that differs.
FORMULAS = {
    "1": None,
    "x": None,
    "x + z + w": None,
    "0 + x": None,
    "x + z - 1": None,
    "x * z": None,
    "x:z": None,
    "x * z * w - x:z:w": None,
    "(x + z + w)^2": "x*z + x*w + z*w",
    "a": None,
    "0 + b": None,
    "a + b": None,
    "0 + a + b": None,
    "a * b": None,
    "a:b": None,
    "0 + a:b": None,
    "a/b": "a + a:b",
    "b %in% a + a": "a + a:b",
    "a * b * x": None,
    "x * b": None,
    "x:b": None,
    "a + x:a:b + z:b": "0 + a + z:b + x:a:b",
    "b/x": "b + b:x",
    "x + x:b": None,
    "0 + b + b:x": None,
    "year * b + I(year^2)": "I(year - 2010) * b + I((year - 2010)**2)",
    "C(k) * a": None,
    "factor(k) + grade": "C(k) + grade",
    'C(b, Treatment("elm")) * x': "b * x",
    'relevel(factor(k), ref = "8")': "C(k)",
    "log(z) + sqrt(z) + exp(w)": "np.log(z) + np.sqrt(z) + np.exp(w)",
    "I(x^2) + I(x * z) + {w / z}": "I(x**2) + I(x * z) + I(w / z)",
    "I(x > 3) * z": "I((x > 3) * 1) * z",
    "C(round(z / 3))": "C(np.round(z / 3))",
    "scale(x):a + center(z)": None,
    "poly(x, 3)": "x + I(x**2) + I(x**3)",
    "poly(x, 2) * a": "(x + I(x**2)) * a",
    "poly(z, 2, raw = TRUE):b": "z:b + I(z**2):b",
    "mo(grade) + x": "grade + x",
    "mo(k)": "C(k)",
    "x + (1 | g)": None,
    "(x | g)": None,
    "x + (0 + x | g)": None,
    "(x + z || g)": "(1 | g) + (0 + x | g) + (0 + z | g)",
    "(x | g) + (0 + z | g)": "(1 | g) + (0 + x | g) + (0 + z | g)",
    "(b | g)": None,
    "(year * a | b)": "(I(year - 2010) * a | b)",
    "(1 | g/b)": "(1 | g) + (1 | g:b)",
    "(x | a:b) + (1 | k)": None,
}


def predictors(model, draws=150):
    """`mu` in each row, for many values of the parameters."""
    rng = np.random.default_rng(0)
    values = {one.name: rng.normal(size=(draws, *model.ir.shape(one.dims))) for one in model.ir.parameters}
    mu = ir.Evaluator(model.ir, values).variable("mu")
    return np.broadcast_to(mu.reshape(draws, -1), (draws, model.table.length)).T


@threadpool_limits.wrap(1)
def basis(matrix):
    left, sizes, _ = np.linalg.svd(np.asarray(matrix, float), full_matrices=False)
    return left[:, sizes > 1e-12 * sizes[0]]


@pytest.mark.parametrize("right", FORMULAS)
def test_the_predictor_spans_the_columns_of_formulaes_design(right, frame):
    design = formulae.design_matrices(f"y ~ {FORMULAS[right] or right}", frame, extra_namespace={"np": np})
    parts = [part.design_matrix for part in (design.common, design.group) if part is not None]
    theirs = basis(np.hstack([part.toarray() if hasattr(part, "toarray") else part for part in parts]))
    ours = basis(predictors(ms.Model(f"y ~ {right}", frame)))
    assert ours.shape == theirs.shape
    assert np.allclose(ours @ ours.T, theirs @ theirs.T, atol=1e-4)


def test_poly_is_rs():
    # poly(1:5, 2) in R
    expected = [[-0.6324555, 0.5345225], [-0.3162278, -0.2672612], [0, -0.5345225], [0.3162278, -0.2672612]]
    model = ms.Model("P = poly(x, 2); y ~ Normal(P @ b, 1); b ~ Normal(0, 1)", {"x": range(1, 6), "y": [0.5] * 5}).ir
    assert np.allclose(ir.Evaluator(model).variable("P")[0, :4], expected, atol=1e-7)


def test_an_offset_has_no_coefficient(frame):
    difference = predictors(ms.Model("y ~ x + offset(2 * z)", frame)) - predictors(ms.Model("y ~ x", frame))
    assert np.allclose(difference, 2 * frame[["z"]].to_numpy())


def test_a_dot_stands_for_the_other_columns(frame):
    assert "mu = Intercept + b_x * x + b_a[a]\n" in ms.formula("y ~ . - z", frame[["x", "y", "z", "a"]])


def test_a_matrix_has_a_coefficient_for_each_column(frame):
    text = ms.formula("y ~ X", {"y": frame.y, "X": frame[["x", "z"]]})
    assert "mu = Intercept + b_X_x * X[, 1] + b_X_z * X[, 2]\n" in text


def test_labels_that_are_unique_across_the_outer_group_make_no_grid(frame):
    model = ms.Model("y ~ (1 | g/plot)", frame.assign(plot=np.arange(120) // 3)).ir
    assert model.shape(model.dims_of("r_g_plot")) == (40,)


def test_dates_can_be_labels(frame):
    days = frame.assign(day=pd.Timestamp("2024-03-01") + pd.to_timedelta(frame.k, "D"))
    assert basis(predictors(ms.Model("y ~ C(day)", days))).shape[1] == 5


NEW_ROWS = "y ~ poly(x, 2) * a + mo(grade) + mo(k) + scale(z) + C(round(z / 3)) + (w | g)"


@pytest.mark.slow
def test_one_new_row_is_predicted_as_within_a_table_and_after_saving(frame, tmp_path):
    fit = ms.fit(NEW_ROWS, frame, draws=40, tune=60, chains=1, seed=1, checks=False, progress=False, target_accept=0.6)
    fit.save(tmp_path / "fit.nc")
    fitted = fit.predict().draws["mu"].to_numpy()
    assert np.ptp(fitted, axis=-1).min() > 0.5
    for source in (fit, ms.load(tmp_path / "fit.nc")):
        assert np.allclose(source.predict(frame.iloc[50:70]).draws["mu"], fitted[..., 50:70])
        for row in (7, 119):
            alone = {name: [value] for name, value in frame.drop(columns="y").iloc[row].items()}
            assert np.allclose(source.predict(alone).draws["mu"].squeeze(), fitted[0, :, row])
    for column, value in (("grade", "superb"), ("k", 13), ("k", 3), ("a", "maybe")):
        with pytest.raises(ms.DataError, match=column):
            fit.predict({**alone, column: [value]})
