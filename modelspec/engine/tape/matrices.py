"""Matrix nodes, row-major, and their gradients."""

from collections.abc import Iterator
from math import isqrt

import numpy as np

from modelspec.engine.machine.codes import Op
from modelspec.engine.tape.arithmetic import add, mul, neg
from modelspec.engine.tape.indexing import gather, spread
from modelspec.engine.tape.nodes import Node, constant, make, number

LARGEST_WITHOUT_LAPACK = 16

type Shares = Iterator[tuple[Node, Node]]  # nodes, each with a term of its gradient


def matmul(a: Node, b: Node, m: int, k: int, n: int, a_transposed: bool = False, b_transposed: bool = False) -> Node:
    """(m, k) times (k, n), where either may be stored transposed."""
    if n == 1 and a_transposed and m > 1:
        return matmul(b, a, 1, k, m)
    if b.op is Op.MATMUL and b.detail[:3] == (k, 1, n) and not b_transposed and n > 1 and k > 1:
        return matmul(matmul(a, b.args[0], m, k, 1, a_transposed), b.args[1], m, 1, n)
    forms = (a_transposed and m > 1 and k > 1, b_transposed and n > 1 and k > 1)
    return make(Op.MATMUL, m * n, (spread(a, m * k), spread(b, k * n)), (m, k, n, *forms))


def cholesky(a: Node, k: int) -> Node:
    return make(Op.CHOLESKY, k * k, (spread(a, k * k),))


def solve(lower: Node, b: Node, m: int, k: int, transposed: bool = False) -> Node:
    """x with L x = b, or L' x = b, for each of the m rows of b."""
    return make(Op.SOLVE, m * k, (spread(lower, k * k), spread(b, m * k)), (m, k, transposed))


def _transpose(a: Node, k: int) -> Node:
    return gather(a, np.arange(k * k).reshape(k, k).T.ravel())


def _triangle(a: Node, k: int, below: float, diagonal: float) -> Node:
    """The lower triangle, with its entries below and on the diagonal multiplied as given."""
    return mul(constant(below * np.tri(k, k, -1) + diagonal * np.eye(k)), a)


def matmul_shares(node: Node, slope: Node) -> Shares:
    (a, b), (m, k, n, a_transposed, b_transposed) = node.args, node.detail
    if a_transposed:
        yield a, matmul(b, slope, k, n, m, b_transposed, True)
    else:
        yield a, matmul(slope, b, m, n, k, False, not b_transposed)
    if b_transposed:
        yield b, matmul(slope, a, n, m, k, True, a_transposed)
    else:
        yield b, matmul(a, slope, k, m, n, not a_transposed)


def solve_shares(node: Node, slope: Node) -> Shares:
    (lower, b), (m, k, transposed) = node.args, node.detail
    b_slope = solve(lower, slope, m, k, not transposed)
    yield b, b_slope
    left, right = (node, b_slope) if transposed else (b_slope, node)
    yield lower, _triangle(matmul(left, right, k, m, k, True), k, -1, -1)


def cholesky_shares(node: Node, slope: Node) -> Shares:
    """L^-T P L^-1 made symmetric, where P is the lower triangle of L' slope with its diagonal halved."""
    k = isqrt(node.size)
    inner = _triangle(matmul(node, slope, k, k, k, True), k, 1, 0.5)
    outer = solve(node, _transpose(solve(node, inner, k, k, True), k), k, k, True)
    yield node.args[0], _triangle(add(outer, _transpose(outer, k)), k, 1, 0.5)


def gaussian_shares(node: Node, slope: Node) -> Shares:
    """For the two sums in a large normal density, closed forms that go round the Cholesky factor. For others, none."""
    first = node.args[0]
    if node.op is Op.DOT and first is node.args[1] and first.op is Op.SOLVE and not first.detail[2]:
        (lower, residuals), (m, k, _) = first.args, first.detail
        if _is_large_factor(lower):
            weighted = solve(lower, first, m, k, True)
            yield residuals, mul(mul(number(2.0), slope), weighted)
            yield lower.args[0], _triangle(matmul(mul(neg(slope), weighted), weighted, k, m, k, True), k, 2, 1)
    elif node.op is Op.SUM and first.op is Op.LOG and first.args[0].op is Op.GATHER:
        lower, index = first.args[0].args
        k = isqrt(lower.size)
        if _is_large_factor(lower) and np.array_equal(index.detail, np.arange(k) * (k + 1)):
            yield lower.args[0], mul(slope, _triangle(make(Op.INVERSE, k * k, (lower,)), k, 1, 0.5))


def _is_large_factor(node: Node) -> bool:
    return node.op is Op.CHOLESKY and node.size > LARGEST_WITHOUT_LAPACK**2
