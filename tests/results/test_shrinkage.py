import numpy as np
import pytest

import modelspec as ms

pytestmark = pytest.mark.filterwarnings("error")

NAN = float("nan")
DATA = {"y": [1, 4, 7, NAN], "t": [1, 2, 3, 4], "g": ["a", "a", "b", "c"]}


def shrinkage(text, data=DATA, **options):
    return ms.fit(text, data, seed=1, checks=False, **options).shrinkage()


@pytest.mark.parametrize(
    ("text", "rows"),
    [
        ("y ~ Binomial(10, p); p ~ Beta(5, 5)", [[0.5, 0.4, 17 / 40, 0.25]]),
        ("y ~ Poisson(p * t); p ~ Gamma(2, 4)", [[0.5, 2, 1.4, 0.4]]),
        ("y ~ Poisson(p); p ~ HalfFlat()", [[NAN, 4, 13 / 3, 0]]),
        ("y ~ Exponential(p); p ~ Gamma(2, 4)", [[0.5, 0.25, 5 / 16, 0.25]]),
        ("y ~ Normal(p[g], 1); p[g] ~ Normal(1, 1)", [[1, 2.5, 2, 1 / 3], [1, 7, 4, 0.5], [1, NAN, 1, 1]]),
        ("y ~ Normal(p[1], 1); p[1] ~ Normal(0, 1); p[2] ~ Normal(5, 1)", [[0, 4, 3, 0.25], [5, NAN, 5, 1]]),
    ],
)
def test_conjugate_models_have_exact_weights(text, rows):
    table = shrinkage(text)
    np.testing.assert_allclose(table.iloc[:, :4], rows)
    assert set(table.method) == {"exact"}


@pytest.mark.parametrize(("method", "error"), [("quap", 1e-4), ("nuts", 0.1)])
def test_the_variance_ratio_is_right_where_all_is_normal(method, error):
    data = {"x": [-1, 0, 1], "y": [1, 4, 7]}
    table = shrinkage("y ~ Normal(a + b * x, 1); a ~ Normal(0, 1); b ~ Normal(1, 1)", data, method=method)
    np.testing.assert_allclose(table.iloc[:, :4], [[0, 4, 3, 1 / 4], [1, 3, 7 / 3, 1 / 3]], rtol=error)
    assert set(table.method) == {"variance ratio"}


def test_priors_with_no_variance_have_no_weight():
    text = "y ~ Normal(a + b * t, s); a ~ Flat(); b ~ Cauchy(0, 1); s ~ Normal(0, 2); spare ~ Laplace(0, 1)"
    table = shrinkage(text, {"t": np.arange(20), "y": np.arange(20) + np.tile([1, -1], 10)})
    assert list(table.weight[["a", "b"]]) == [0, 0]
    assert table.prior_mean[["a", "b"]].isna().all()
    assert list(table.data_estimate[["a", "b"]]) == list(table.posterior_mean[["a", "b"]])
    assert table.prior_mean["s"] == pytest.approx(2 * (2 / np.pi) ** 0.5, rel=0.02)  # as cut at 0
    assert table.weight["spare"] > 0.8
