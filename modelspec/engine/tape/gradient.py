"""Reverse-mode differentiation. The gradient is more nodes, which share work with those of the value."""

from collections import defaultdict
from collections.abc import Iterator
from functools import reduce

from modelspec.engine.machine.codes import Op
from modelspec.engine.tape.arithmetic import add, chain, factored, mul, neg, reciprocal
from modelspec.engine.tape.bounds import excludes_zero
from modelspec.engine.tape.calls import call_shares
from modelspec.engine.tape.derivatives import derivative
from modelspec.engine.tape.indexing import gather, place, scatter, spread, view
from modelspec.engine.tape.logic import select
from modelspec.engine.tape.matrices import Shares, cholesky_shares, gaussian_shares, matmul_shares, solve_shares
from modelspec.engine.tape.nodes import Node, ancestors, make, number
from modelspec.engine.tape.sums import total

_STEPS = frozenset({Op.LESS, Op.AT_MOST, Op.EQUAL, Op.FLOOR, Op.ROUND, Op.ANCHOR, Op.CONSTANT})
_MATRIX_RULES = {Op.MATMUL: matmul_shares, Op.SOLVE: solve_shares, Op.CHOLESKY: cholesky_shares}


def gradient(value: Node, point: Node) -> Node:
    """The gradient of a single value, as long as `point`."""
    nodes = ancestors([value])
    varying = {point}
    for node in nodes:
        if has_slope(node) and not varying.isdisjoint(node.args):
            varying.add(node)
    # For each node, the terms of its gradient, by the stretch (start, size) that they belong to.
    terms: dict[Node, dict[tuple[int, int], list[Node]]] = defaultdict(lambda: defaultdict(list))
    terms[value][0, 1].append(number(1.0))
    for node in reversed(nodes):
        if node is point or node not in terms or node not in varying:
            continue
        slope = _combined(terms.pop(node), node.detail.size if node.op is Op.CALL else node.size)
        if node.op is Op.VIEW:
            terms[node.args[0]][node.detail, node.size].append(slope)
        elif not slope.equals(0):
            for arg, share in _shares(node, slope, varying):
                terms[arg][0, arg.size].append(share)
    return spread(_combined(terms[point], point.size), point.size)


def has_slope(node: Node) -> bool:
    """Whether the node changes smoothly with its arguments, and not only in steps."""
    return node.op not in _STEPS


def _combined(terms: dict[tuple[int, int], list[Node]], size: int) -> Node:
    whole = reduce(add, terms.pop((0, size), []), number(0.0))
    if not terms:
        return whole
    stretches = sorted(terms)
    pieces = [spread(reduce(add, terms[stretch]), stretch[1]) for stretch in stretches]
    return add(whole, place(pieces, [start for start, _ in stretches], size))


def _shares(node: Node, slope: Node, varying: set[Node]) -> Shares:
    if node.op <= Op.SPECIAL:
        for arg, share in elementwise_shares(node, slope, varying):
            yield arg, total(share, node.size) if arg.size < node.size else share
    elif node.op is Op.CALL:
        yield from call_shares(node, slope)
    elif node.op in _MATRIX_RULES:
        yield from _MATRIX_RULES[node.op](node, slope)
    else:
        yield from list(gaussian_shares(node, slope)) or _row_shares(node, slope)


def elementwise_shares(node: Node, slope: Node, varying: set[Node]) -> Shares:
    """Row by row, even for an argument of one value."""
    args, zero = node.args, number(0.0)
    if node.op is Op.GUARD:
        yield args[1], slope
    elif node.op is Op.SOFTPLUS_BESIDE:
        yield args[0], chain(slope, args[1])
    elif node.op is Op.SELECT:
        yield args[1], select(args[0], slope, zero)
        yield args[2], select(args[0], zero, slope)
    elif node.op is Op.DIV:
        share = chain(slope, reciprocal(args[1]))
        yield args[0], share
        yield args[1], neg(chain(share, node))
    elif node.op is Op.MUL and args[0] is args[1]:
        yield args[0], chain(mul(number(2.0), slope), args[0])
    else:
        for position, arg in enumerate(args):
            if arg in varying:
                yield arg, chain(slope, derivative(node, position))


def _row_shares(node: Node, slope: Node) -> Iterator[tuple[Node, Node]]:
    first, last = node.args[0], node.args[-1]
    factor, rows = factored(slope)
    if not excludes_zero(factor.bounds):
        factor, rows = number(1.0), slope
    match node.op:
        case Op.SUM:
            yield first, slope
        case Op.DOT if first is last:
            yield first, chain(mul(number(2.0), slope), first)
        case Op.DOT:
            yield first, chain(slope, last)
            yield last, chain(slope, first)
        case Op.SUM_LOG1P:
            yield first, chain(slope, reciprocal(add(number(1.0), first)))
        case Op.SUM_SOFTPLUS:
            yield first, chain(slope, last)
        case Op.GATHER:
            yield first, mul(factor, scatter(rows, last.detail, first.size))
        case Op.SCATTER:
            yield first, gather(slope, last.detail)
        case Op.LINEAR:
            yield first, mul(factor, make(Op.PROJECT, first.size, (spread(rows, node.size),), node.detail))
            yield last, total(slope, node.size) if last.size == 1 else slope
        case Op.CUMSUM:
            width, backwards = node.detail
            yield first, make(Op.CUMSUM, node.size, (spread(slope, node.size),), (width, not backwards))
        case Op.PLACE:
            yield from ((arg, view(slope, start, arg.size)) for arg, start in zip(node.args, node.detail, strict=True))
