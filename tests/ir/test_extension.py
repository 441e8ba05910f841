"""Which axes a model ties, and how each variable extends along them."""

import numpy as np
import pytest

from modelspec.ir.facts.extension import Extension, extension_of
from modelspec.ir.facts.ties import ties_of
from tests.models import model_of

X = np.array([0.5, 1.0, 2.0, 2.5, 4.0, 4.5])
DATA = {
    "y": X**2,
    "x": X,
    "w": np.array([1, np.nan, 2, 3, 1, 2]),
    "g": list("aabbcc"),
    "h": list("uvuvuv"),
    "X": np.column_stack([X, X**2]),
    "D": abs(X[:, None] - X),
    "G": abs(X[:3, None] - X[:3]),
}
PRIORS = "; b ~ Normal(0, 1); s ~ Exp(1)"
EFFECTS = "; a[g] ~ Normal(0, s)"


def model(lines):
    return model_of(lines + PRIORS, DATA)


@pytest.mark.parametrize(
    ("lines", "in_fit", "anywhere"),
    [
        ("y ~ Normal(b * (x - mean(x)) / sd(x), s)", "", ""),
        ("y ~ Normal(b + X @ v, s); vector[2]: v ~ Normal(0, 1)", "", ""),
        ("y ~ Normal(b * w, s); w ~ Normal(0, 1)", "", ""),
        ("y ~ Normal(b + a[g, h], s); a[g, h] ~ Normal(0, 1)", "", ""),
        ("c(x, y) ~ MvNormal(c(b, s), R, c(1, 1)); R ~ LKJcorr(2)", "", ""),
        ("y ~ Normal(b + a[g], s); gq> m = mean(a)" + EFFECTS, "", ""),
        ("y ~ Normal(b * x, s); total = sum(b * x)", "", ""),
        ("y ~ Normal(b * x, s); share = exp(b * x) / sum(exp(b * x))", "", "row"),
        ("y ~ Normal(m, s); m = b * x; change = m - m[1]", "", "row"),
        ("y ~ Normal(b * cumsum(x), s)", "row", "row"),
        ("y ~ Normal(m - mean(m), s); m = b * x", "row", "row"),
        ("y ~ Normal(m[1] + m, s); m = b * x", "row", "row"),
        ("y ~ Normal(rep(b, 6) + x, s)", "row", "row"),
        ("y ~ Normal(D @ (b * x), s)", "row", "row"),
        ("y ~ MvNormal(b, cov_GPL2(D, s, 1, 0.1))", "row", "row"),
        ("y ~ Normal(b + cholesky(cov_GPL2(D, s, 1, 0.1)) @ z, 1); vector[6]: z ~ Normal(0, 1)", "row", "row"),
        ("y ~ Normal(b + a[g] - mean(a), s)" + EFFECTS, "g", "g"),
        ("y ~ Normal(b + a[g], 1); a[g] ~ MvNormal(0, cov_GPL2(G, s, 1, 0.1))", "g", "g"),
        ("y ~ Normal(b * a[g], s); a[g] ~ Dirichlet(2)", "g", "g"),
        ("y ~ Normal(b + a[g], s); centred = a[g] - mean(a)" + EFFECTS, "g", "g"),
    ],
)
def test_tied_axes(lines, in_fit, anywhere):
    ties = ties_of(model(lines))
    assert (ties.in_fit, ties.anywhere) == (set(in_fit.split()), set(anywhere.split()))


@pytest.mark.parametrize(
    ("lines", "axis", "expected"),
    [
        ("y ~ Normal(b + a[g], s); a[g] ~ Normal(0, 1)", "g", Extension.INDEPENDENT),
        ("y ~ Normal(b + a[i], 1); a[i] ~ Normal(x, s)", "row", Extension.INDEPENDENT),
        ("y ~ Normal(b + a[g], 1)" + EFFECTS, "g", Extension.FROM_HIERARCHY),
        ("y ~ Normal(b + s * a[g], 1); a[g] ~ Normal(0, 1)", "g", Extension.FROM_HIERARCHY),
        ("y ~ Normal(b + a[g], 1); a[g] ~ MvNormal(0, cov_GPL2(G, s, 1, 0.1))", "g", Extension.GIVEN_FITTED),
        ("y ~ Normal(b + walk[g], 1); walk = cumsum(a)" + EFFECTS, "g", Extension.GIVEN_FITTED),
        ("y ~ MvNormal(a, cov_GPL2(D, s, 1, 0.1)); a = b * x", "row", Extension.INDEPENDENT),
    ],
)
def test_how_a_variable_extends(lines, axis, expected):
    analysed = model(lines)
    assert extension_of(analysed, analysed.variables["a"], axis) is expected
