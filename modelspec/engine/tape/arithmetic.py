"""Elementwise nodes, simplified as they are made."""

from collections.abc import Callable
from typing import Any

import numpy as np
import scipy.special

from modelspec.engine.machine.codes import Op
from modelspec.engine.tape.bounds import Bounds, bounds_of, excludes_zero, is_finite
from modelspec.engine.tape.indexing import gather, spread
from modelspec.engine.tape.nodes import Node, constant, make, number
from modelspec.engine.tape.special import special_bounds

_FEWEST_TO_TABULATE = 16

_ON_CONSTANTS: dict[Op, Callable[..., Any]] = {
    Op.ADD: np.add,
    Op.SUB: np.subtract,
    Op.MUL: np.multiply,
    Op.DIV: np.divide,
    Op.CHAIN: lambda a, b: np.where(a == 0, 0.0, a * b),
    Op.LESS: np.less,
    Op.AT_MOST: np.less_equal,
    Op.EQUAL: np.equal,
    Op.MAX: np.maximum,
    Op.MIN: np.minimum,
    Op.NEG: np.negative,
    Op.ABS: np.abs,
    Op.SQRT: np.sqrt,
    Op.EXP: np.exp,
    Op.LOG: np.log,
    Op.LOG1P: np.log1p,
    Op.SIGMOID: scipy.special.expit,
    Op.SOFTPLUS: lambda a: np.logaddexp(0.0, a),
    Op.ANCHOR: lambda a: np.where(np.isfinite(a), a, 0.0),
    Op.SELECT: np.where,
    Op.GUARD: np.where,
    Op.POW: np.power,
    Op.EXPM1: np.expm1,
    Op.FLOOR: np.floor,
    Op.ROUND: np.rint,
    Op.SIN: np.sin,
    Op.COS: np.cos,
    Op.TANH: np.tanh,
    Op.ARCTAN2: np.arctan2,
}


def apply(op: Op, *args: Node, detail: str | None = None, bounds: Bounds | None = None) -> Node:
    """Constants fold, and a function of `a[group]` is worked out once for each group."""
    size, varies = 1, False
    for arg in args:
        size = max(size, arg.size)
        varies = varies or arg.op is not Op.CONSTANT
    if not varies:
        function = getattr(scipy.special, detail) if detail else _ON_CONSTANTS[op]
        return constant(function(*(arg.detail for arg in args)))
    if size > 1 and (index := _common_index(args)):
        sources = (arg if arg.size == 1 else arg.args[0] for arg in args)
        return gather(apply(op, *sources, detail=detail, bounds=bounds), index.detail)
    return make(op, size, args, detail, bounds)


def _common_index(args: tuple[Node, ...]) -> Node | None:
    index = None
    for arg in args:
        if arg.size > 1:
            if arg.op is not Op.GATHER or arg.args[0].size >= arg.size or index not in (None, arg.args[1]):
                return None
            index = arg.args[1]
    return index


def special(name: str, *args: Node) -> Node:
    """A function of `count + shape` is worked out once for each distinct count."""
    a = args[0]
    if len(args) == 1 and a.op is Op.ADD and a.size >= _FEWEST_TO_TABULATE:
        shift, column = sorted(a.args, key=lambda arg: arg.size)
        if shift.size == 1 and column.is_constant:
            distinct, index = np.unique(column.detail, return_inverse=True)
            if 2 * distinct.size <= a.size:
                return gather(special(name, add(constant(distinct), shift)), index)
    return apply(Op.SPECIAL, *args, detail=name, bounds=special_bounds(name, a.bounds))


def neg(a: Node) -> Node:
    return a.args[0] if a.op is Op.NEG else apply(Op.NEG, a)


def add(a: Node, b: Node) -> Node:
    if a.equals(0) or b.equals(0):
        return b if a.equals(0) else a
    if b.op is Op.NEG:
        return sub(a, b.args[0])
    if a.op is Op.NEG:
        return sub(b, a.args[0])
    for one, other in ((a, b), (b, a)):
        if is_special(other, "erf") and one.equals(1):
            return special("erfc", neg(other.args[0]))
    return apply(Op.ADD, *_ordered(a, b))


def sub(a: Node, b: Node) -> Node:
    if b.equals(0):
        return a
    if a.equals(0):
        return neg(b)
    if b.op is Op.NEG:
        return add(a, b.args[0])
    if a.op is Op.EXP and b.equals(1):
        return apply(Op.EXPM1, a.args[0])
    return (a.equals(1) and complement(b)) or apply(Op.SUB, a, b)


def complement(a: Node) -> Node | None:
    """1 - a, where it has a form that loses no digits."""
    if a.op is Op.SIGMOID:
        return apply(Op.SIGMOID, neg(a.args[0]))
    if a.op is Op.EXP:
        return neg(apply(Op.EXPM1, a.args[0]))
    if a.op is Op.NEG and a.args[0].op is Op.EXPM1:
        return apply(Op.EXP, a.args[0].args[0])
    if is_special(a, "erf"):
        return special("erfc", a.args[0])
    if a.op is Op.MUL and a.args[0].equals(0.5) and is_special(a.args[1], "erfc"):
        return mul(a.args[0], special("erfc", neg(a.args[1].args[0])))
    if a.op is Op.GATHER and a.args[0].op is not Op.GATHER and (source := complement(a.args[0])):
        return gather(spread(source, a.args[0].size), a.args[1].detail)
    return None


def is_special(node: Node, name: str) -> bool:
    return node.op is Op.SPECIAL and node.detail == name


def mul(a: Node, b: Node) -> Node:
    """Factors of one value move to the front, where they combine, and leave a sum over rows."""
    if a.size == 1 and b.size == 1:
        return _times(a, b)
    (a_factor, a_rows), (b_factor, b_rows) = factored(a), factored(b)
    return _times(_times(a_factor, b_factor), _times(a_rows, b_rows))


def factored(a: Node) -> tuple[Node, Node]:
    """`a` as one value times the rest."""
    if a.size == 1:
        return a, number(1.0)
    if a.op is Op.NEG:
        factor, rows = factored(a.args[0])
        return neg(factor), rows
    if a.op is Op.MUL and a.args[0].size == 1:
        return a.args[0], a.args[1]
    return number(1.0), a


def _times(a: Node, b: Node) -> Node:
    a, b = _ordered(a, b)
    if a.is_constant and a.size == 1:
        if a.equals(1):
            return b
        if a.equals(-1):
            return neg(b)
        if a.equals(0) and is_finite(b.bounds):
            return a
        if b.op is Op.MUL and b.size == 1 and b.args[0].is_constant:
            return _times(apply(Op.MUL, a, b.args[0]), b.args[1])
    elif b.equals(1):
        return a
    if a is b:
        magnitude = bounds_of(Op.ABS, [a.bounds])
        return apply(Op.MUL, a, a, bounds=bounds_of(Op.MUL, [magnitude, magnitude]))
    return apply(Op.MUL, a, b)


def _ordered(a: Node, b: Node) -> tuple[Node, Node]:
    """Single values first, and then constants."""
    return (a, b) if (a.size, not a.is_constant, a.serial) <= (b.size, not b.is_constant, b.serial) else (b, a)


def chain(a: Node, b: Node) -> Node:
    """a * b, but 0 where a is 0. So a branch that is not taken can't put NaN into a gradient."""
    if a.equals(0):
        return a
    if excludes_zero(a.bounds) or (is_finite(b.bounds) and (b.size == 1 or b.is_constant)):
        return mul(a, b)
    factor, rows = factored(a)
    if a.size > 1 and rows is not a and excludes_zero(factor.bounds):
        return mul(factor, chain(rows, b))
    return apply(Op.CHAIN, a, b)


def div(a: Node, b: Node) -> Node:
    if b.equals(1):
        return a
    if b.op is Op.DIV and b.args[0].equals(1):
        return mul(a, b.args[1])
    if a.size > 1 and (b.size == 1 or b.is_constant or b.op is Op.GATHER):
        return mul(a, reciprocal(b))
    return apply(Op.DIV, a, b)


def reciprocal(a: Node) -> Node:
    return div(number(1.0), a)


def power(a: Node, b: Node) -> Node:
    exponent = b.detail[0] if b.is_constant and b.size == 1 else None
    if exponent in (-0.5, -1, -2):
        return reciprocal(power(a, neg(b)))
    if exponent in (2, 3, 4):
        return mul(power(a, number(exponent - 1)), a)
    if exponent in (0, 1):
        return a if exponent else number(1.0)
    return apply(Op.SQRT, a) if exponent == 0.5 else apply(Op.POW, a, b)


def absolute(a: Node) -> Node:
    return a if a.bounds[0] >= 0 else apply(Op.ABS, a)


def maximum(a: Node, b: Node) -> Node:
    if a.bounds[0] >= b.bounds[1] and is_finite(b.bounds):
        return a
    return b if b.bounds[0] >= a.bounds[1] and is_finite(a.bounds) else apply(Op.MAX, a, b)


def minimum(a: Node, b: Node) -> Node:
    if a.bounds[1] <= b.bounds[0] and is_finite(b.bounds):
        return a
    return b if b.bounds[1] <= a.bounds[0] and is_finite(a.bounds) else apply(Op.MIN, a, b)
