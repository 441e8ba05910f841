"""Specs that must be read as their writers mean them, or refused."""

import numpy as np
import pytest

import modelspec as ms
from modelspec import ir

UNEVEN = np.array([0] * 40 + [1, 2, 3, 4])
GROUPED = {"g": UNEVEN, "u": UNEVEN, "x": np.arange(44.0), "y": 1.0 + UNEVEN}
LEVELS = np.arange(5.0)


def value_of(name, spec, data, parameters=None, **options):
    model = ms.Model(spec, data, **options).ir
    return ir.Evaluator(model, {key: np.array([one]) for key, one in (parameters or {}).items()}).variable(name)[0]


def fit(spec, data, **options):
    return ms.fit(spec, data, **{"seed": 1, "checks": False, "progress": False, **options})


def test_a_groups_predictor_is_centred_over_the_groups():
    spec = "y ~ Normal(a[g], 0.1); a[g] ~ Normal(m + b*(u - mean(u)), 0.1); m, b ~ Normal(0, 10)"
    assert fit(spec, GROUPED).summary()["mean"]["m"] == pytest.approx(3, abs=0.02)  # over the rows it is 1.23


@pytest.mark.parametrize(
    ("formula", "expected"),
    [
        ("u - mean(u)", LEVELS - 2),
        (r"u - \bar{u}", LEVELS - 2),
        ("u - median(u)", LEVELS - 2),
        ("u / sum(u)", LEVELS / 10),
        ("u / var(u)", LEVELS / 2.5),
        ("standardize(u)", (LEVELS - 2) / np.sqrt(2.5)),
        ("u - mean(u^2)", LEVELS - 6),
        ("u - mean(twice)", LEVELS - 4),
        ("a[g] - mean(a[g])", LEVELS - 2),
        ("a[g] * u / sum(a[g] * u)", LEVELS**2 / 30),
        ("u - mean(x)", LEVELS - 21.5),  # `x` varies within a group, so it has only its rows
        ("u - mean(u, pooled = TRUE)", LEVELS - 10 / 44),
        ("centred", LEVELS - 10 / 44),  # a name has one value, wherever it is used
    ],
)
def test_summaries_in_a_groups_line_count_each_group_once(formula, expected):
    spec = f"y ~ Normal(a[g], 1); a[g] ~ Normal(0, 1); twice = 2*u; centred = u - mean(u); v[g] = {formula}"
    np.testing.assert_allclose(value_of("v", spec, GROUPED, {"a": LEVELS}), expected)


def test_group_sizes_do_not_move_a_groups_knots_or_centre():
    spec = "y ~ Normal(v[g], 1); v[g] = spline(u, 6) @ w + mean(u); w ~ Normal(0, 1)"
    once = {"g": range(9), "u": np.arange(9.0) ** 2, "y": np.zeros(9), "n": [3, 1, 2, 1, 4, 1, 1, 1, 1]}
    parameters = {"w": np.array([1.0, -2, 3, 0, 5, -1])}
    expected = value_of("v", spec, once, parameters)
    np.testing.assert_allclose(value_of("v", spec, once, parameters, weights="n"), expected)


def test_a_summary_under_two_indexes_counts_each_pair_once():
    data = {"g": list("aaaabb"), "h": [1, 1, 1, 2, 1, 2], "u": [1, 1, 1, 2, 3, 6], "y": np.zeros(6)}
    found = value_of("v", "y ~ Normal(b*v[g, h], 1); b ~ Normal(0, 1); v[g, h] = scale(u)", data)
    np.testing.assert_allclose(found, (np.array([[1, 2], [3, 6]]) - 3) / np.std([1, 2, 3, 6], ddof=1))


X = np.array([[1.0, 100], [2, 400], [4, 200], [9, 700], [4, 100]])
MATRIX = {"X": X, "u": X[:, 0], "v": X[:, 1], "y": [0.1, 0.9, 0.2, 2.5, -0.3]}
SCALED = (X - X.mean(axis=0)) / X.std(axis=0, ddof=1)


@pytest.mark.parametrize("matrix", ["X", "cbind(u, v)", "c(u, v)", "X[i, ]", "k * X"])
def test_a_matrix_is_scaled_column_by_column(matrix):
    spec = f"y ~ Normal(mu, k); mu <- scale({matrix}) %*% b; b ~ Normal(0, 1); k ~ Exp(1)"
    np.testing.assert_allclose(value_of("mu", spec, MATRIX, {"b": [2.0, -3], "k": 7.0}), SCALED @ [2, -3])


def test_new_rows_are_scaled_by_the_fitted_columns():
    fitted = fit("y ~ Normal(mu, 1); mu <- scale(X) %*% b; b ~ Normal(0, 1)", MATRIX, draws=20)
    np.testing.assert_allclose(fitted.predict({"X": X[:3]}).draws["mu"], fitted.predict().draws["mu"][..., :3])


def test_a_groups_matrix_is_scaled_by_column_over_the_groups():
    rows = [0, 0, 0, 1, 2, 3, 4, 4]
    data = {"g": rows, "X": X[rows], "y": np.zeros(8)}
    spec = "y ~ Normal(a[g], 1); a[g] = scale(X) @ b; b ~ Normal(0, 1)"
    np.testing.assert_allclose(value_of("a", spec, data, {"b": [2.0, -3]}), SCALED @ [2, -3])


def test_a_constant_column_of_a_matrix_is_named():
    with pytest.raises(ms.SpecError, match=r"Column 2 of `cbind\(u, 0 \* v\)` never varies"):
        ms.Model("y ~ Normal(scale(cbind(u, 0*v)) @ b, 1); b ~ Normal(0, 1)", MATRIX)
