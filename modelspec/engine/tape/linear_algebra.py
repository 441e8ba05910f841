"""Products, factors and solutions for tensors that hold one matrix or a batch of them."""

from collections.abc import Callable
from math import prod

import numpy as np

from modelspec.engine.tape import matrices
from modelspec.engine.tape.arithmetic import mul
from modelspec.engine.tape.nodes import number, vector
from modelspec.engine.tape.predictors import linear
from modelspec.engine.tape.reductions import sum_over
from modelspec.engine.tape.tensors import Tensor, Value, elementwise, from_node, rearranged, to_full_node, to_node

_TINY = 100  # entries of a matrix. As columns it is no slower, and a plain regression's first fit compiles less.


def transposed(value: Value) -> Value:
    return rearranged(lambda a: a.mT, value)


def _is_batch(value: Value) -> bool:
    return prod(value.shape[:-2]) > 1


def product(a: Value, b: Value) -> Value:
    """As NumPy's matmul, for arguments of at least two dimensions."""
    shape = (*np.broadcast_shapes(a.shape[:-2], b.shape[:-2]), a.shape[-2], b.shape[-1])
    k, n = b.shape[-2:]
    if _is_batch(b):
        if _is_batch(a):
            terms = elementwise(mul, a.reshape((*a.shape, 1)), b.reshape((*b.shape[:-2], 1, k, n)))
            return sum_over(terms, [-2])
        return transposed(product(transposed(b), transposed(a))).reshape(shape)
    m = a.size // k
    is_by_columns = m > 4 * k or 1 < m <= a.size <= _TINY
    if n == 1 and is_by_columns and not isinstance(a, Tensor) and np.isfinite(a).all():
        columns = [vector(np.array(column, dtype=float)) for column in a.reshape(m, k).T]
        return from_node(linear(to_full_node(b), columns, number(0.0)), shape)
    return from_node(matrices.matmul(to_node(a), to_node(b), m, k, n), shape)


def cholesky(a: Value) -> Value:
    if _is_batch(a):
        return _for_each_matrix(cholesky, a)
    return from_node(matrices.cholesky(to_node(a), a.shape[-1]), a.shape)


def solve_rows(lower: Value, rows: Value, transpose: bool) -> Value:
    """x with L x = b, or L' x = b, for each row b of the matrices `rows`."""
    if _is_batch(lower):
        return _for_each_matrix(lambda *pair: solve_rows(*pair, transpose), lower, rows)  # type: ignore[call-arg]
    k = lower.shape[-1]
    shape = (1,) * (lower.ndim - rows.ndim) + rows.shape
    return from_node(matrices.solve(to_node(lower), to_node(rows), rows.size // k, k, transpose), shape)


def _for_each_matrix(function: Callable[..., Value], *values: Value) -> Value:
    batch = np.broadcast_shapes(*(value.shape[:-2] for value in values))

    def matrix(value: Value, position: tuple[int, ...]) -> Value:
        return rearranged(lambda a: np.broadcast_to(a, batch + a.shape[-2:])[position], value)

    results = [function(*(matrix(value, position) for value in values)) for position in np.ndindex(batch)]
    return rearranged(lambda *each: np.stack(each).reshape(batch + each[0].shape), *results)
