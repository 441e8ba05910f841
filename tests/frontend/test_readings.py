"""Texts and data that invite a second reading. Each is read as its writer meant, or the output says how it was."""

import numpy as np
import pytest

import modelspec as ms
from modelspec import ir
from modelspec.messages import DataError
from tests.models import model_of

NAN = np.nan
ROWS = {"y": [0.0, 1, 2, 3], "x": [2.0, 0, 1, 5], "g": [1, 1, 2, 2], "B": np.arange(12.0).reshape(4, 3)}
W = np.array([1.0, -2, 0.5])


def value(model, name, **point):
    return ir.Evaluator(model, {key: np.asarray(one, float)[None] for key, one in point.items()}).variable(name)[0]


def shape(model, name):
    return model.shape(model.dims_of(name))


def prior_mean(model, name, **point):
    evaluator = ir.Evaluator(model, {key: np.asarray(one, float)[None] for key, one in point.items()})
    return evaluator(model.variables[name].prior.arguments[0])[0]


@pytest.mark.parametrize(
    "line",
    [
        "mu <- sum(B[i, ] * w)",
        "mu = sum(w * B[i])",
        "mu = sum(B[i, ] %*% w)",
        "mu = dot_product(B[i], w)",
        "mu = dot_product(w, B[i, ])",
    ],
)
def test_a_row_of_a_matrix_is_summed_in_each_row(line):
    model = model_of(f"y ~ Normal(mu, 1); {line}; w ~ Normal(0, 1)", ROWS)
    np.testing.assert_allclose(value(model, "mu", w=W), ROWS["B"] @ W)


def test_other_summaries_of_a_row():
    model = model_of("y ~ Normal(mu, 1); mu = max(B[i, ]) + mean(exp(-r * B[i, ])); r ~ Exp(1)", ROWS)
    np.testing.assert_allclose(value(model, "mu", r=2), ROWS["B"].max(1) + np.exp(-2 * ROWS["B"]).mean(1))


def test_a_dot_product_with_each_groups_own_vector():
    model = model_of("y ~ Normal(mu, 1); mu = dot_product(B[i], w[g[i]]); vector[3]: w[g] ~ Normal(0, 1)", ROWS)
    np.testing.assert_allclose(value(model, "mu", w=[W, 2 * W]), ROWS["B"] @ W * [1, 1, 2, 2])


def test_a_column_runs_down_a_square_matrix_as_down_any_other():
    square = np.arange(16.0).reshape(4, 4)
    model = model_of("y ~ Normal(mu, 1); mu = (B .* x) @ w; w ~ Normal(0, 1)", ROWS | {"B": square})
    np.testing.assert_allclose(value(model, "mu", w=[1, 0, 0, 0]), square[:, 0] * ROWS["x"])


def test_not_y_is_the_outcome_only_in_a_custom_density():
    model = model_of("y ~ Normal(b * !Y, 1); b ~ Normal(0, 1)", y=[5, 6], Y=[0, 1])
    mean = model.variables["y"].cases[0].distribution.arguments[0]
    assert ir.Evaluator(model, {"b": np.array([2.0])})(mean).tolist() == [[2, 0]]


def test_a_parameter_with_the_rows_suffix_has_a_value_in_each_row():
    model = model_of("y_i ~ Normal(theta_i, 1); theta_i ~ Normal(m, 1); m ~ Normal(0, 1)", ROWS)
    assert shape(model, "theta_i") == (4,)
    assert shape(model_of("y ~ Normal(b_i, 1); b_i ~ Normal(0, 1)", ROWS), "b_i") == ()


@pytest.mark.parametrize("code", [0, 99])
def test_uncovered_rows_add_no_categories(code):
    model = model_of(f"k | k != {code} ~ OrderedLogistic(0, cuts); cuts ~ Normal(0, 1)", k=[1, 2, 3, code])
    assert shape(model, "cuts") == (2,)
    assert model.variables["k"].first_category == 1


def test_as_many_categories_as_rows():
    assert shape(model_of("k ~ Categorical(p); p ~ Dirichlet(alpha)", k=[1, 2, 3], alpha=[2, 2, 2]), "p") == (3,)


GROUPS = "y ~ Normal(a[g] + b * x, 1); a[g] ~ Normal(b * u, 1); b ~ Normal(0, 1)"


def test_rows_that_are_dropped_to_the_length_of_other_data():
    model = model_of(GROUPS, y=[1, 2, 3, 4], x=[1, NAN, 2, 3], g=[3, 1, 1, 2], u=[10, 20, 30], dropna=True)
    assert prior_mean(model, "a", b=1).tolist() == [10, 20, 30]


@pytest.mark.parametrize("mean", ["u[g]", "v[g]; v = 1 * u"])
def test_data_indexed_by_position_are_not_repeated(mean):
    spec = f"y ~ Normal(b * mu, 1); b ~ Normal(0, 1); mu = {mean}"
    model = model_of(spec, y=[1, 2, 3], g=[3, 1, 2], u=[10, 20, 30], n=[2, 0, 1], weights="n")
    assert value(model, "mu").tolist() == [30, 30, 20]


@pytest.mark.parametrize("options", [{"weights": "n"}, {"dropna": True}])
def test_rows_that_an_index_points_to_stay_where_they_are(options):
    spec = "y ~ Normal(b * v[before] + x * z, 1); v = 2 * x; b ~ Normal(0, 1)"
    z = [1, NAN, 1] if "dropna" in options else [1, 1, 1]
    with pytest.raises(DataError, match="`x` is used row by row, and is also indexed by position"):
        model_of(spec, y=[1, 2, 3], x=[1, 2, 5], z=z, before=[2, 3, 1], n=[1, 2, 0], **options)


def test_a_groups_predictor_is_imputed():
    data = {"y": [1, 2, 3, 4], "x": [1, 1, 2, 3], "g": [3, 1, 1, 2], "u": [10, NAN, 30]}
    model = model_of(f"{GROUPS}; u ~ Normal(0, 9)", data)
    assert prior_mean(model, "a", b=1, u_impute=[7]).tolist() == [10, 7, 30]
    model = model_of("y ~ Normal(mu, 1); mu = b * u[g]; b ~ Normal(0, 1); u ~ Normal(0, 9)", data)
    assert value(model, "mu", b=1, u_impute=[7]).tolist() == [30, 10, 10, 7]


@pytest.mark.parametrize(
    ("spec", "more", "code"),
    [
        ("y ~ Normal(u[i], 1); u ~ Normal(0, 1)", {}, "same-in-each-row"),
        ("y ~ Normal(a[g], 1); a[g] = 2 * z; z ~ Normal(0, 1)", {}, "same-for-each-label"),
        ("y ~ Normal(a[g], 1); a = 2 * z[g]; z[g] ~ Normal(0, 1)", {}, "picks-rows"),
        ("y ~ Normal(b[x], 1); b[x] ~ Normal(0, 1)", {"x": [0.1, 0.7, 1.2, 3]}, "measurement-as-index"),
        ("y ~ custom(sum(normal_lpdf(y | a, 1))); a ~ Normal(0, 1)", {}, "counted-again"),
        (GROUPS, {"g": ["oak", "oak", "ash", "ash"], "u": [1, 2]}, "label-order"),
        (GROUPS, {"g": ["ash", "ash", "oak", "oak"], "u": [1, 2]}, None),
        ("y ~ Normal(b * x[before], 1); b ~ Normal(0, 1)", {"before": [1, 1, 2, 3]}, None),
    ],
)
def test_a_doubtful_reading_is_reported(spec, more, code):
    assert [note.code for note in model_of(spec, ROWS | more).notes] == ([code] if code else [])


def test_a_column_found_under_another_letter_case_is_reported(tmp_path):
    (path := tmp_path / "data.csv").write_text("y,A\n1,2\n3,4\n")
    (note,) = model_of("y ~ Normal(a + b, 1); b ~ Normal(0, 1)", path).notes
    assert note.message == "`a` is read from the column `A`."


def test_a_log_under_ifelse_gets_advice_that_works():
    data, priors = {"y": [1.0, 2.0], "x": [0.0, 2.0]}, "y ~ Normal(m, 1); b ~ Normal(0, 1)"
    with pytest.raises(ms.DataError) as caught:
        ms.Model(f"{priors}; m = ifelse(x > 0, b * log(x), 0)", data)
    advised = caught.value.problems[0].fix.split("`")[-2]
    simulated = ms.Model(f"{priors}; m = {advised}", data).simulate(fix={"b": 1000}, seed=1)
    assert simulated["y"].tolist() == pytest.approx([0, 693], abs=5)
