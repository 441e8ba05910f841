"""Lengths that agree by chance change nothing: a value lies along rows, labels or positions because of what it is."""

import numpy as np
import pytest

from modelspec import ir
from modelspec.frontend import analyse_query
from modelspec.messages import DataError, SpecError
from modelspec.simulate import share_met
from modelspec.tables import as_table
from tests.models import model_of

NAN = np.nan


def value_of(model, name, **parameters):
    draws = {key: np.asarray(value, float)[None] for key, value in parameters.items()}
    return ir.Evaluator(model, draws).variable(name)[0]


def test_two_outcomes_keep_their_own_rows_when_dropping_makes_them_as_long():
    spec = "y ~ Normal(a * x, 1); z ~ Normal(a * u, 1); a ~ Normal(0, 1)"
    model = model_of(spec, y=[1, 2, 3, 4], x=[1, NAN, 3, 4], z=[5, 6, 7], u=[1, 2, 3], dropna=True)
    rows = {name: model.axes[model.dims_of(name)[0]].labels.tolist() for name in ("y", "x", "z", "u")}
    assert rows == {"y": [1, 3, 4], "x": [1, 3, 4], "z": [1, 2, 3], "u": [1, 2, 3]}


def test_an_outcome_as_long_as_the_weighted_rows_is_not_weighted():
    spec = "y ~ Normal(a, 1); z ~ Normal(a, 1); a ~ Normal(0, 1)"
    model = model_of(spec, y=[1, 2], n=[1, 2], z=[5, 6, 7], weights="n")
    assert model.inputs.weighted_axis == model.dims_of("y")[0] != model.dims_of("z")[0]
    assert model.axes[model.dims_of("z")[0]].labels.tolist() == [1, 2, 3]


def test_a_vector_as_long_as_the_weighted_rows_is_not_lined_up_with_them():
    with pytest.raises(SpecError, match="sizes don't match"):
        model_of("y ~ Normal(a * x, 1); a ~ Normal(0, 1)", y=[1, 2], n=[1, 2], x=[5, 6, 7], weights="n")


@pytest.mark.parametrize("options", [{"weights": "n"}, {"dropna": True}])
def test_a_covariance_with_a_row_for_each_row_stays_whole(options):
    spec = "y ~ Normal(b[1] * x + b[2] + b[3], 1); b ~ MvNormal(0, S)"
    x = [1, NAN, 3] if "dropna" in options else [1, 2, 3]
    model = model_of(spec, y=[1, 2, 3], x=x, n=[2, 1, 1], S=np.diag([1.0, 4, 9]), **options)
    assert np.array_equal(model.data["S"].values, np.diag([1, 4, 9]))


def test_a_matrix_that_dropping_makes_square_still_lies_along_the_rows():
    spec = "y ~ Normal(a[g], 1); a[g] ~ Normal(m[g], 1); m[g] = X @ b; b ~ Normal(0, 1); y2 ~ Normal(x, 1)"
    X = np.array([[1, 2, 3], [4, 5, 6], [4, 5, 6], [1, 2, 3]])
    data = {"y": [1, 2, 3, 4], "y2": [1, 2, 3, 4], "g": list("baab"), "X": X, "x": [1, 2, 3, NAN]}
    assert value_of(model_of(spec, data, dropna=True), "m", b=[1, 0, 0]).tolist() == [4, 1]


def test_a_square_matrix_of_predictors_is_taken_once_for_each_label():
    spec = "y ~ Normal(a[g], 1); a[g] ~ Normal(m[g], 1); m[g] = X @ b; b ~ Normal(0, 1)"
    model = model_of(spec, y=[1, 2, 3], g=list("baa"), X=np.array([[1, 2, 3], [4, 5, 6], [4, 5, 6]]))
    assert value_of(model, "m", b=[0, 1, 0]).tolist() == [5, 2]


def test_a_square_definition_follows_its_rows_into_label_order():
    spec = "y ~ Normal(a[g], 1); a[g] ~ Normal(m[g], 1); m[g] = B @ b; B = c(x, 2 * x, 3 * x); b ~ Normal(0, 1)"
    model = model_of(spec, y=[1, 2, 3], g=list("cab"), x=[30, 10, 20])
    assert value_of(model, "m", b=[1, 0, 0]).tolist() == [10, 20, 30]


@pytest.mark.parametrize("columns", [2, 3])
def test_a_column_scales_the_rows_of_a_transposed_matrix(columns):
    X, w = np.arange(3.0 * columns).reshape(3, columns), np.array([1, 10, 100])
    spec = "y ~ Normal(a * w + X @ b, 1); a, b ~ Normal(0, 1); M = t(X) .* w"
    assert np.array_equal(value_of(model_of(spec, y=[1, 2, 3], X=X, w=w), "M"), X.T * w)


def test_a_vector_of_two_is_not_lined_up_with_a_longer_new_column():
    model = model_of("y ~ Normal(b[1] + b[2] * x, 1); b ~ Normal(0, 1)", y=[1, 2, 3], x=[1, 2, 3])
    with pytest.raises(SpecError, match="sizes don't match"):
        analyse_query(model, "b * z", as_table({"z": [1, 2, 3, 4]}))


def test_a_question_reads_a_vector_in_label_order_when_as_many_rows_are_left():
    spec = "y ~ Normal(a[g] + x, 1); a[g] ~ Normal(0, 1); d[g] = a + size / sum(size) + sum(x)"
    data = {"y": [1, 2, 3, 4], "g": list("cabb"), "x": [1, 1, 1, NAN], "size": [1, 3, 6]}
    model = model_of(spec.replace("sum(x)", "sum(x, pooled = TRUE)"), data, dropna=True)
    query = analyse_query(model, "d", as_table({"x": [1, 1, 1], "g": list("abc")}))
    assert value_of(query.model, query.name, a=[0, 0, 0]) == pytest.approx([3.1, 3.3, 3.6])


@pytest.mark.parametrize("rows", [3, 4])
@pytest.mark.parametrize(
    "spec",
    [
        "y | x > 1 ~ Normal(sum(b * log(c(k, 1, 2))), 1); vector[3]: b ~ Normal(0, 1)",
        "y | x > 1 ~ Normal(a[g] + sum(a * log(u)), 1); a[g] ~ Normal(0, 1); u[g] = x - 1",
        "y | x > 1 ~ Categorical(softmax(b * log(c(k, 1, 2)))); b ~ Normal(0, 1)",
    ],
)
def test_a_condition_on_the_rows_hides_no_fault_in_another_vector(spec, rows):
    with pytest.raises(DataError, match="must be finite"):
        model_of(spec, y=[1, 2, 3, 1][:rows], x=[1, 2, 3, 3][:rows], g=list("abcc")[:rows], k=-1)


def test_a_condition_on_the_rows_covers_a_vector_that_is_built_for_them():
    model = model_of("y | x > 1 ~ Normal(a * log(c(0, x[1:2])), 1); a ~ Normal(0, 1)", y=[1, 2, 3], x=[1, 2, 3])
    assert [note.code for note in model.notes] == ["uncovered-rows"]


@pytest.mark.parametrize("rows", [3, 4])
def test_an_expectation_of_labels_counts_every_label(rows):
    spec = "y | x > 1 ~ Normal(a[g], 1); a[g] ~ Normal(0, 1); expect a > y[2]"
    model = model_of(spec, y=np.zeros(rows), x=[1, 2, 3, 3][:rows], g=list("abcc")[:rows])
    draws = {"a": np.array([[-1.0, 1, 1]]), "y": np.zeros((1, rows))}
    assert share_met(model, model.expectations[0], draws) == pytest.approx(2 / 3)
