"""Logarithms and exponentials, in forms that keep their digits far out in the tails."""

import math

from modelspec.engine.machine.codes import Op
from modelspec.engine.tape.arithmetic import add, apply, complement, is_special, maximum, mul, neg, special, sub
from modelspec.engine.tape.indexing import concatenate, gather, is_concatenation, spread, view
from modelspec.engine.tape.logic import less, select
from modelspec.engine.tape.nodes import Node, number

_DEEPEST = 6


def exp(a: Node) -> Node:
    if a.op is Op.LOG and a.args[0].bounds[0] >= 0:
        return a.args[0]
    return apply(Op.EXP, a)


def softplus(a: Node) -> Node:
    return apply(Op.SOFTPLUS, a)


def log(a: Node) -> Node:
    if _is_exponential(a, _DEEPEST):
        return _log_of_exponential(a)
    if a.op is Op.ADD and a.args[0].equals(1):
        return log1p(a.args[1])
    if a.op is Op.SUB and a.args[0].equals(1):
        return log1p(neg(a.args[1]))
    if a.op is Op.NEG and a.args[0].op is Op.EXPM1:
        return log1mexp(a.args[0].args[0])
    return apply(Op.LOG, a)


def log1p(a: Node) -> Node:
    if a.op is Op.EXP:
        return softplus(a.args[0])
    if rest := complement(neg(a)):
        return log(rest)
    return apply(Op.LOG1P, a)


def log1mexp(a: Node) -> Node:
    """log(1 - exp(a))."""
    if a.op is Op.NEG and a.args[0].op is Op.SOFTPLUS:
        return neg(softplus(neg(a.args[0].args[0])))
    far, near = apply(Op.LOG1P, neg(exp(a))), apply(Op.LOG, neg(apply(Op.EXPM1, a)))
    return select(less(a, number(-math.log(2))), far, near)


def logaddexp(a: Node, b: Node) -> Node:
    if a.equals(-math.inf) or b.equals(-math.inf):
        return b if a.equals(-math.inf) else a
    anchor = apply(Op.ANCHOR, maximum(a, b))
    return add(anchor, apply(Op.LOG, add(exp(sub(a, anchor)), exp(sub(b, anchor)))))


def _is_exponential(a: Node, depth: int) -> bool:
    """Whether `a` is made of exponentials, so that its logarithm is best found without it."""
    if a.op in (Op.EXP, Op.SIGMOID) or is_special(a, "erfc"):
        return True
    if depth == 0 or (a.bounds[0] < 0 and a.op not in (Op.GATHER, Op.VIEW, Op.PLACE, Op.SELECT)):
        return False
    if a.op in (Op.GATHER, Op.VIEW, Op.SQRT):
        return _is_exponential(a.args[0], depth - 1)
    if a.op is Op.ADD:
        return all(_is_exponential(arg, depth - 1) for arg in a.args)
    if a.op is Op.SELECT or is_concatenation(a):
        return any(_is_exponential(arg, depth - 1) for arg in a.args)
    if a.op in (Op.MUL, Op.DIV) and a.args[0].bounds[0] >= 0 and a.args[1].bounds[0] >= 0:
        return any(_is_exponential(arg, depth - 1) and arg.size == a.size for arg in a.args)
    return False


def _log_of_exponential(a: Node) -> Node:
    first = a.args[0]
    match a.op:
        case Op.EXP:
            return first
        case Op.SIGMOID:
            return neg(softplus(neg(first)))
        case Op.SPECIAL:
            return add(number(math.log(2)), special("log_ndtr", mul(number(-math.sqrt(2)), first)))
        case Op.GATHER:
            return gather(log(first), a.args[1].detail)
        case Op.VIEW:
            return view(log(first), a.detail, a.size)
        case Op.PLACE:
            return concatenate([spread(log(piece), piece.size) for piece in a.args])
        case Op.SELECT:
            return select(first, log(a.args[1]), log(a.args[2]))
        case Op.SQRT:
            return mul(number(0.5), log(first))
    return {Op.ADD: logaddexp, Op.MUL: add, Op.DIV: sub}[a.op](log(first), log(a.args[1]))
