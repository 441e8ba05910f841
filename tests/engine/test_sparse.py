"""The sparse kernels and their gradients, against dense algebra."""

import numpy as np
import pymc as pm
import pytensor.tensor as pt
import pytest
from scipy import sparse

from modelspec.engine.density import Density
from modelspec.functions.operations import OPERATIONS
from modelspec.pymc_backend.sparse import SparseOperation

SIZE = 14


def system():
    """A matrix that is linear in a vector, and the pattern of its factor."""
    rng = np.random.Generator(np.random.PCG64(3))
    links = np.tril(rng.random((SIZE, SIZE)) < 0.2, -1)
    columns, rows = np.nonzero(np.tril(np.linalg.cholesky(links + links.T + 20 * np.eye(SIZE)), -1).T)
    pattern = np.searchsorted(columns, np.arange(SIZE + 1)).astype(float), rows.astype(float)
    mixing = sparse.random_array((SIZE + len(rows), SIZE), density=0.3, rng=rng, format="csr")
    return pattern, rows, columns, mixing, np.repeat([9.0, 0.0], [SIZE, len(rows)])


def dense_value(point):
    _, rows, columns, mixing, base = system()
    entries = mixing @ point + base
    matrix = np.diag(entries[:SIZE])
    matrix[rows, columns] = matrix[columns, rows] = entries[SIZE:]
    return np.sin(np.linalg.solve(matrix, np.exp(point))).sum() + np.linalg.slogdet(matrix)[1]


@pytest.fixture(scope="module")
def density():
    pattern, _, _, mixing, base = system()
    with pm.Model() as model:
        point = pm.Flat("point", shape=SIZE)
        entries = SparseOperation("sparse_matvec")(mixing.indptr, mixing.indices, mixing.data, point) + base
        factor = SparseOperation("sparse_factor")(*pattern, entries)
        half = SparseOperation("sparse_solve")(*pattern, factor[SIZE:], pt.exp(point)) / factor[:SIZE]
        solved = SparseOperation("sparse_solve_transposed")(*pattern, factor[SIZE:], half)
        pm.Potential("value", pt.sin(solved).sum() + pt.log(factor[:SIZE]).sum())
    return Density(model)


def test_the_tape_has_the_value_and_gradient_of_dense_algebra(density):
    point = np.random.default_rng(0).normal(0, 0.4, SIZE)
    value, gradient = density.value_and_gradient(point)
    differences = [(dense_value(point + step) - dense_value(point - step)) / 2e-5 for step in 1e-5 * np.eye(SIZE)]
    assert density.on_tape
    assert value == pytest.approx(dense_value(point), rel=1e-12)
    np.testing.assert_allclose(gradient, differences, atol=1e-7)


def test_a_matrix_that_is_not_positive_definite_has_no_density(density):
    assert density.value_and_gradient(np.full(SIZE, -30.0))[0] == -np.inf


def test_scipys_factor_multiplies_back_to_the_matrix():
    pattern, rows, columns, mixing, base = system()
    entries = np.array([mixing @ np.full(SIZE, 0.3) + base, -base])
    factor, failed = OPERATIONS["sparse_factor"].numpy(pattern[0][None], pattern[1][None], entries)
    lower = np.eye(SIZE)
    lower[rows, columns] = factor[SIZE:]
    matrix = lower * factor[:SIZE] @ lower.T
    np.testing.assert_allclose(np.concatenate([matrix.diagonal(), matrix[rows, columns]]), entries[0], atol=1e-12)
    assert np.isnan(failed).all()


def test_a_product_has_its_gradient_off_the_tape():
    mixing, point = system()[3], pt.tensor(shape=(SIZE,))
    product = SparseOperation("sparse_matvec")(mixing.indptr, mixing.indices, mixing.data, point)
    at = np.linspace(-1, 1, SIZE)
    gradient = pt.grad((product**2).sum(), point).eval({point: at}, mode="FAST_COMPILE")
    np.testing.assert_allclose(gradient, 2 * mixing.T @ (mixing @ at))
