"""Sums over rows. A sum is pushed inwards, so that what is the same in every row, or constant, is worked out once.

A Poisson log density, `y * eta - exp(eta) - lgamma(y + 1)`, becomes a dot product, a sum and a number.
"""

import heapq
from collections.abc import Iterator
from functools import reduce

import numpy as np
from numpy.typing import NDArray

from modelspec.engine.machine.codes import Op
from modelspec.engine.tape.arithmetic import add, chain, mul
from modelspec.engine.tape.bounds import is_finite
from modelspec.engine.tape.indexing import spread
from modelspec.engine.tape.logarithms import softplus
from modelspec.engine.tape.logic import select
from modelspec.engine.tape.nodes import Node, constant, make, number

type Weights = NDArray[np.float64]  # one for each row, or one for all. A row of weight 0 adds nothing, even NaN.

_DEEPEST = 8
_HEAVY = 1e4  # a weight that would make a rounding error of 1e-16 in its row matter


def total(node: Node, size: int) -> Node:
    """The sum of `size` rows."""
    if node.size == 1:
        return mul(number(size), node)
    return _weighted(node, np.ones(1), size, _DEEPEST)


def _weighted(root: Node, root_weights: Weights, root_size: int, depth: int) -> Node:
    """Takes each node after all that use it, so that its weights from several terms combine."""
    weights: dict[Node, Weights] = {}
    waiting: list[tuple[int, Node]] = []

    def include(node: Node, more: Weights, size: int) -> None:
        if node.size == 1 and size > 1:
            more = more * size if more.size == 1 else more.sum(keepdims=True)
        if node not in weights:
            heapq.heappush(waiting, (-node.serial, node))
        weights[node] = weights[node] + more if node in weights else more

    include(root, root_weights, root_size)
    terms = []
    while waiting:
        node = heapq.heappop(waiting)[1]
        own = weights.pop(node)
        if not own.any():
            continue
        parts = list(_linear_parts(node, own)) if node.size > 1 else []
        for part in parts:
            include(*part)
        if not parts:
            terms.append(_term(node, own, depth))
    return reduce(add, sorted(terms, key=lambda term: not term.is_constant), number(0.0))


def _linear_parts(node: Node, weights: Weights) -> Iterator[tuple[Node, Weights, int]]:
    """Nodes, with their weights and numbers of rows, that together have the same sum. None if there are no such."""
    op, size, args = node.op, node.size, node.args
    if op in (Op.ADD, Op.COPY):
        yield from ((arg, weights, size) for arg in args)
    elif op is Op.SUB:
        yield from ((args[0], weights, size), (args[1], -weights, size))
    elif op is Op.NEG:
        yield args[0], -weights, size
    elif op in (Op.MUL, Op.CHAIN) and args[0].is_constant and is_finite(args[0].bounds):
        yield args[1], weights * args[0].detail, size
    elif op is Op.SELECT and args[0].is_constant:
        taken = args[0].detail != 0
        yield from ((args[1], weights * taken, size), (args[2], weights * ~taken, size))
    elif op is Op.SOFTPLUS and args[0].op is Op.NEG and is_finite(args[0].bounds):
        yield from ((softplus(args[0].args[0]), weights, size), (args[0].args[0], -weights, size))
    elif op is Op.GATHER and (args[0].size <= size or args[0].op is Op.PLACE):
        yield args[0], np.bincount(args[1].detail, np.broadcast_to(weights, size), args[0].size), args[0].size
    elif op is Op.SCATTER:
        yield args[0], weights if weights.size == 1 else weights[args[1].detail], args[0].size
    elif op is Op.PLACE:
        for piece, start in zip(args, node.detail, strict=True):
            yield piece, weights if weights.size == 1 else weights[start : start + piece.size], piece.size


def _term(node: Node, weights: Weights, depth: int) -> Node:
    if node.size == 1:
        return mul(constant(weights), node)
    if node.is_constant:
        return number(float(np.sum(weights * node.detail, where=weights != 0)))
    if depth and (outer := _with_sum_inside(node, weights, depth - 1)):
        return outer
    weight = constant(weights)
    if weight.size > 1:
        if node.op is Op.SOFTPLUS and np.abs(weights).max() < _HEAVY:
            node = make(Op.SOFTPLUS_BESIDE, node.size, (node.args[0], make(Op.SIGMOID, node.size, node.args)))
        return make(Op.DOT, 1, (weight, node))
    return mul(weight, _plain_sum(node))


def _with_sum_inside(node: Node, weights: Weights, depth: int) -> Node | None:
    def inside(arg: Node) -> Node:
        return _weighted(arg, weights, node.size, depth)

    op, args = node.op, node.args
    if op in (Op.MUL, Op.CHAIN) and args[0].size == 1:
        return (mul if op is Op.MUL else chain)(args[0], inside(args[1]))
    if op is Op.CHAIN and args[1].size == 1:
        return chain(inside(args[0]), args[1])
    if op in (Op.SELECT, Op.GUARD) and args[0].size == 1:
        return select(args[0], inside(args[1]), inside(args[2]), op)
    return None


def _plain_sum(node: Node) -> Node:
    first = node.args[0] if node.args else node
    if node.op in (Op.MUL, Op.CHAIN):
        return make(Op.DOT, 1, tuple(spread(arg, node.size) for arg in node.args))
    if node.op is Op.LOG1P and first.bounds[0] >= 0:
        return make(Op.SUM_LOG1P, 1, (first,))
    if node.op is Op.SOFTPLUS:
        return make(Op.SUM_SOFTPLUS, 1, (first, make(Op.SIGMOID, node.size, node.args)))
    return make(Op.SUM, 1, (node,))
