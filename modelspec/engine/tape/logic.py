"""Comparisons and choices. True is 1 and false is 0, and what a node's bounds settle needs no instruction."""

from modelspec.engine.machine.codes import Op
from modelspec.engine.tape.arithmetic import apply, sub
from modelspec.engine.tape.bounds import UNKNOWN, excludes_zero
from modelspec.engine.tape.nodes import Node, number


def less(a: Node, b: Node) -> Node:
    if a.bounds[1] < b.bounds[0]:
        return number(1.0)
    return number(0.0) if a.bounds[0] >= b.bounds[1] else apply(Op.LESS, a, b)


def at_most(a: Node, b: Node) -> Node:
    if a.bounds[1] <= b.bounds[0] and UNKNOWN not in (a.bounds, b.bounds):
        return number(1.0)
    return number(0.0) if a.bounds[0] > b.bounds[1] else apply(Op.AT_MOST, a, b)


def equal(a: Node, b: Node) -> Node:
    if a is b and a.bounds != UNKNOWN:
        return number(1.0)
    if a.bounds[1] < b.bounds[0] or b.bounds[1] < a.bounds[0]:
        return number(0.0)
    return apply(Op.EQUAL, a, b)


def negation(a: Node) -> Node:
    return equal(a, number(0.0))


def sign(a: Node) -> Node:
    zero = number(0.0)
    return sub(less(zero, a), less(a, zero))


def select(condition: Node, a: Node, b: Node, op: Op = Op.SELECT) -> Node:
    """`op` is SELECT or GUARD."""
    if a is b or excludes_zero(condition.bounds):
        return a
    return b if condition.equals(0) else apply(op, condition, a, b)
