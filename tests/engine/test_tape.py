"""Operations, simplifications and loops of the tape, against PyTensor's own Python code."""

import numpy as np
import pymc as pm
import pytensor.tensor as pt
import pytest
import scipy.special

from modelspec.engine.batch import batch_function
from modelspec.engine.density import Density
from modelspec.engine.graphs import graph_work
from modelspec.engine.machine.codes import BLOCK, Op
from tests.engine.oracle import assert_matches_pymc

ON_ANY = (
    "exp expm1 sigmoid softplus sin cos tan arctan tanh sinh cosh arcsinh abs sqr erf erfc erfcx exp2 i0 floor ceil"
)
ON_UNIT = "log log1p log2 log10 sqrt reciprocal arcsin arccos arctanh gammaln gamma erfinv erfcinv"
SYMMETRIC = np.array([[2.0, 0.5, 0.1], [0.5, 1.5, -0.3], [0.1, -0.3, 1.0]])


def model_with(function, shape):
    """The density is a weighted sum of the function's results."""
    with pm.Model() as model:
        result = function(pm.Flat("x", shape=shape)).ravel()
        pm.Potential("sum", (result * pt.cos(pt.arange(result.size).astype(float))).sum())
    return model


def spd(x):
    return x @ x.mT + SYMMETRIC


@pytest.mark.parametrize("shape", [(), (5,)])
def test_functions(shape):
    def each(x):
        unit = 0.5 + 0.4 * pt.sin(x)
        on_any = [getattr(pt, name)(x) for name in ON_ANY.split()]
        return pt.stack(on_any + [getattr(pt, name)(unit) for name in ON_UNIT.split()])

    assert_matches_pymc(model_with(each, shape))


@pytest.mark.parametrize(
    "function",
    [
        lambda x: x[::-1, 1:].T * x[0, :2, None],
        lambda x: x[[0, 0, 2], [1, 1, 2]] ** 3,
        lambda x: x[[0, 0]].inc(pt.exp(x[1])),
        lambda x: pt.zeros((4, 3))[1:3].set(x[:2]) + x[2],
        lambda x: pt.concatenate([x, np.ones((1, 3)), pt.exp(x)])[2:6],
        lambda x: x.sum(0) * x.mean(1) + x.max(0) - x.min() + x.prod(1),
        lambda x: pt.cumsum(x, 0) + pt.cumprod(x, 1),
        lambda x: pt.logsumexp(x, 0) + pt.special.log_softmax(x, axis=1) + pt.special.softmax(x, axis=0),
        lambda x: pt.clip(x, -0.5, x[0] ** 2) + pt.maximum(x, x.T + 0.1) + x % 0.7 + pt.arctan2(x, 0.3),
        lambda x: pt.exp(x) ** x.T + pt.switch(x > 0, x, -2 * x) / (1 + x**2),
        lambda x: x @ x + x[0] @ x + x @ x[1] + x[0] @ x[1] + pt.outer(x[0], x[2]),
        lambda x: pt.stack([x, x.T]) @ pt.stack([pt.exp(x), x]) + SYMMETRIC @ pt.stack([x, x * x]),
        lambda x: pt.linalg.cholesky(spd(x)) + pt.linalg.cholesky(spd(x), lower=False),
        lambda x: pt.linalg.cholesky(spd(pt.stack([x, x.T]))),
        lambda x: pt.linalg.solve_triangular(spd(x), x, lower=True) + pt.linalg.solve_triangular(spd(x), x[0]),
        lambda x: pt.linalg.cho_solve((pt.linalg.cholesky(spd(x)), True), x),
        lambda x: pt.linalg.solve_triangular(pt.linalg.cholesky(SYMMETRIC), x, lower=True, b_ndim=1),
        lambda x: pt.diag(x[0]) + pt.tril(x) + pt.diagonal(x) + pt.tile(x[0, :1], 3) + pt.repeat(x[1, :1], 3),
    ],
)
def test_arrays(function):
    assert_matches_pymc(model_with(function, (3, 3)), points=2)


@pytest.mark.parametrize("size", [4, 7])
def test_small_solves_with_several_right_sides(size):
    def function(x):
        lower = pt.linalg.cholesky(x @ x.T + np.eye(size))
        return pt.linalg.solve_triangular(lower, x, lower=True) + pt.linalg.solve_triangular(lower.T, x.T)

    assert_matches_pymc(model_with(function, (size, size)), points=1)


@pytest.mark.parametrize("lengths", [[30, 1, 17], [1, 300, 255, 1, 2, 600]])
def test_rows_in_runs_of_one_group(lengths):
    group = np.repeat(np.arange(len(lengths)) % 4, lengths)
    assert_matches_pymc(model_with(lambda x: pt.sin(x[group] * np.linspace(0, 1, len(group))), (5,)), points=1)


def test_a_choice_between_vectors_and_single_values():
    def function(x):
        return pt.stack([pt.switch(x > 0, yes, no) for yes in (x**2, x[0]) for no in (pt.exp(x), x[1])])

    assert_matches_pymc(model_with(function, (20,)), points=2)


def test_matrices_large_enough_for_blas():
    def function(x):
        lower = pt.linalg.cholesky(x @ x.T + np.eye(20))
        return pt.linalg.solve_triangular(lower, x, lower=True).T @ x + x[0] @ x.T @ x

    model = model_with(function, (20, 25))
    assert Density(model).program.uses_blas
    assert_matches_pymc(model, points=1, spread=0.3)


def random_model(seed, rows):
    """Nested expressions of scalars, columns and group effects, which meet the simplifier's rules in any order."""
    rng = np.random.default_rng(seed)
    group = rng.integers(3, size=rows)
    with pm.Model() as model:
        a, v = pm.Flat("a", shape=2), pm.Flat("v", shape=4)
        column = pt.constant(rng.normal(size=rows))
        made = [a[0], a[1], v[group], v[1:][group], column, a[0] * column, a[1] * column**2, pt.constant(np.float64(1))]
        steps = [
            *(pt.add, pt.sub, pt.mul, lambda x, y: pt.maximum(x, y + 0.123)),
            lambda x, y: -x,
            lambda x, y: x / (1 + y * y),
            lambda x, y: pt.exp(pt.tanh(x)) * y,
            lambda x, y: pt.log(pt.sigmoid(x)) + pt.log1p(-pt.sigmoid(y)),
            lambda x, y: pt.log(pt.exp(pt.sin(x)) + 2 * pt.exp(pt.cos(y))),
            lambda x, y: pt.log1p(x**2),
            lambda x, y: pt.softplus(-x) * (group - 1),
            lambda x, y: pt.switch(group == 1, x, y),
            lambda x, y: pt.switch(x > 0.123, x, y),
            lambda x, y: x - y.mean(),
            lambda x, y: (x + column)[::-1],
            lambda x, y: pt.logsumexp(pt.stack([x + column, y - column], axis=-1) + a, axis=-1),
        ]
        for _ in range(8):
            x, y = (made[i] for i in rng.integers(len(made), size=2))
            made.append(steps[rng.integers(len(steps))](x, y))
        pm.Potential("sum", pt.add(*(each.sum() for each in made[-4:])) + (made[-1] * made[-2] * column).sum())
    return model


@pytest.mark.parametrize("seed", range(6))
def test_random_expressions(seed):
    assert_matches_pymc(random_model(seed, rows=[7, 3 * BLOCK + 1][seed % 2]), points=2, spread=0.5)


@pytest.mark.slow
def test_more_random_expressions():
    for seed in range(6, 60):
        assert_matches_pymc(random_model(seed, rows=[7, 3 * BLOCK + 1][seed % 2]), points=2, spread=0.5)


@pytest.mark.parametrize(
    ("function", "reference"),
    [
        (pt.exp, np.exp),
        (pt.expm1, np.expm1),
        (pt.log, np.log),
        (pt.log1p, np.log1p),
        (pt.sigmoid, scipy.special.expit),
        (pt.softplus, lambda x: np.logaddexp(0, x)),
    ],
)
def test_vector_loops_keep_their_digits(function, reference):
    rng = np.random.default_rng(0)
    edges = [0.0, -1.0, 1.0, 5e-324, 1e-310, 709.7, 709.8, -745.2, 1.7e308, np.inf, -np.inf, np.nan]
    magnitudes = 10 ** rng.uniform(-300, 300, 2000) * rng.choice([-1, 1], 2000)
    values = np.concatenate([edges, magnitudes, rng.normal(0, 1, 4000), rng.uniform(-700, 700, 2000)])
    x = pt.dvector()
    with np.errstate(all="ignore"):
        np.testing.assert_allclose(
            batch_function([x], [function(x)])(values[None])[0][0], reference(values), rtol=1e-15
        )


@pytest.mark.parametrize(
    ("function", "at", "value", "slope"),
    [
        (lambda x: pt.log(pt.sigmoid(x)), -800.0, -800.0, 1.0),
        (lambda x: pt.log1p(-pt.sigmoid(x)), 800.0, -800.0, -1.0),
        (lambda x: pt.log(1 - pt.sigmoid(x)), 800.0, -800.0, -1.0),
        (lambda x: pt.log(pt.exp(x)), 800.0, 800.0, 1.0),
        (lambda x: pt.log(1 + pt.exp(x)), 800.0, 800.0, 1.0),
        (lambda x: pt.log(1 - pt.exp(x)), -1e-20, np.log(1e-20), -1e20),
        (lambda x: pt.log(pt.exp(x) + pt.exp(2 * x)), 800.0, 1600.0, 2.0),
        (lambda x: pt.log(pt.exp(x * np.array([1.0, 2.0])).sum()), -800.0, -800.0, 1.0),
        (lambda x: pt.log(pt.special.softmax(x * np.array([1.0, 2.0]), axis=0)[0]), 800.0, -800.0, -1.0),
        (lambda x: pt.log(pt.erfc(x)), 100.0, np.log(scipy.special.erfcx(100.0)) - 1e4, -200.0099990002),
        (lambda x: pt.switch(x > 0, pt.sqrt(x) * pt.log(x), 3 * x), -2.0, -6.0, 3.0),
    ],
)
def test_far_tails_and_untaken_branches(function, at, value, slope):
    got, gradient = Density(model_with(function, ())).value_and_gradient(np.array([at]))
    assert (got, gradient[0]) == pytest.approx((value, slope), rel=1e-10)


LIKELIHOODS = {
    "logistic": lambda eta, y: pm.Bernoulli("y", pt.sigmoid(eta), observed=y > 1),
    "binomial": lambda eta, y: pm.Binomial("y", y + y[::-1] + 1, pt.sigmoid(eta), observed=y),
    "poisson": lambda eta, y: pm.Poisson("y", pt.exp(eta), observed=y),
    "normal": lambda eta, y: pm.Normal("y", eta, pm.Exponential("sd", 1.0), observed=y),
    "categorical": lambda eta, y: pm.Categorical("y", logit_p=pt.stack([0 * y, eta, -eta], axis=-1), observed=y % 3),
    "student": lambda eta, y: pm.StudentT("y", nu=pm.Exponential("nu", 1.0), mu=eta, sigma=2.0, observed=y),
}


@pytest.mark.parametrize("name", LIKELIHOODS)
def test_rows_take_one_pass_and_no_memory_of_their_own(name):
    rng, rows = np.random.default_rng(0), 20 * BLOCK + 7
    with pm.Model() as model:
        terms = [pm.Normal(f"b{k}", 0.0, 1.0) * rng.normal(size=rows) for k in range(6)]
        LIKELIHOODS[name](sum(terms, pm.Normal("a", 0.0, 1.0)), rng.poisson(2, rows))
    assert_matches_pymc(model, points=2, spread=0.3)
    program = Density(model).program
    assert (program.code[:, 0] == Op.LOOP).sum() == 1
    assert (program.code[:, 1] == rows).sum() <= 14 or name == "categorical"
    assert program.workspace < 16 * BLOCK


def test_a_sum_of_two_thousand_terms():
    columns = np.random.default_rng(0).normal(size=(2000, 3))
    with graph_work():
        b = pt.dvector()
        total = sum(b[k] * column for k, column in enumerate(columns))
    np.testing.assert_allclose(batch_function([b], [total])(np.ones((1, 2000)))[0][0], columns.sum(axis=0))


def test_named_dimensions_and_shared_data():
    with pm.Model(coords={"group": list("abc")}) as model:
        x = pm.Data("x", np.array([0.5, -1.0, 2.0]), dims="group")
        share = pm.Dirichlet("share", pt.ones(3), dims="group")
        pm.Normal("y", pm.HalfNormal("a", 1.0, dims="group") * x + share, 1.0, observed=[1.0, 0.0, 2.0], dims="group")
    assert_matches_pymc(model)


def test_a_density_that_pymc_derives_by_rewriting():
    with pm.Model() as model:
        mean = pm.Normal("mean", 0.0, 1.0)
        pm.CustomDist("y", mean, dist=lambda m, size: pt.exp(pm.Normal.dist(m, 1.0, size=size)), observed=[0.5, 2.0])
    assert_matches_pymc(model)


@pytest.mark.parametrize("order", [lambda x: x, pt.sort], ids=["tape", "python"])
def test_batch_function(order):
    scale, x = pt.dscalar(), pt.dvector()
    function = batch_function([scale, x], [scale * order(x), x, pt.constant(2.5), x[:0]])
    for size in (3, 5):
        scales, xs = np.array([2.0, -1.0]), np.arange(2.0 * size).reshape(2, size)
        scaled, same, fixed, empty = function(scales, xs)
        np.testing.assert_array_equal(scaled, scales[:, None] * xs)
        np.testing.assert_array_equal(same, xs)
        assert fixed.tolist() == [2.5, 2.5]
        assert empty.shape == (2, 0)
