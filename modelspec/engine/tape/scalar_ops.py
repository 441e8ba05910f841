"""PyTensor's scalar operations, by the names of their classes, as functions of nodes."""

import math
from collections.abc import Callable
from functools import partial, reduce

from modelspec.engine.machine.codes import Op
from modelspec.engine.tape import logic
from modelspec.engine.tape.arithmetic import (
    absolute,
    add,
    apply,
    div,
    maximum,
    minimum,
    mul,
    neg,
    power,
    reciprocal,
    special,
    sub,
)
from modelspec.engine.tape.logarithms import exp, log, log1mexp, log1p, softplus
from modelspec.engine.tape.nodes import Node, number
from modelspec.engine.tape.predictors import add_terms

_floor, _sqrt = partial(apply, Op.FLOOR), partial(apply, Op.SQRT)


def truncated(a: Node) -> Node:
    return mul(logic.sign(a), _floor(absolute(a)))


def is_nonzero(a: Node) -> Node:
    return logic.negation(logic.negation(a))


def _power(a: Node, b: Node) -> Node:
    """Over rows, exp and log have vector loops and pow has none."""
    result = power(a, b)
    return exp(mul(b, log(a))) if result.op is Op.POW and a.bounds[0] > 0 else result


def _floor_divide(a: Node, b: Node) -> Node:
    return _floor(apply(Op.DIV, a, b))


def _one_less_square(a: Node) -> Node:
    return mul(sub(number(1.0), a), add(number(1.0), a))


def _half(a: Node) -> Node:
    return mul(number(0.5), a)


def _arcsinh(a: Node) -> Node:
    square = mul(a, a)
    sign = logic.select(logic.less(a, number(0.0)), number(-1.0), number(1.0))
    return mul(sign, log1p(add(mul(sign, a), div(square, add(number(1.0), _sqrt(add(number(1.0), square)))))))


_SPECIAL = {
    **{name: name.lower() for name in ("Erf", "Erfc", "Erfcx", "Erfinv", "Erfcinv", "Owens_t", "Gamma", "GammaLn")},
    **{name: name.lower() for name in ("Psi", "GammaInc", "GammaIncC", "BetaInc", "I0", "I1", "I0e", "I1e")},
    "NdtriExp": "ndtri_exp",
}

SCALAR_OPS: dict[str, Callable[..., Node]] = {
    **{name: partial(special, function) for name, function in _SPECIAL.items()},
    **{name: partial(apply, Op[name.upper()]) for name in ("Expm1", "Sigmoid", "Sin", "Cos", "Tanh", "ArcTan2")},
    "Identity": lambda a: a,
    "Second": lambda _, b: b,
    "Add": add_terms,
    "Sub": sub,
    "Mul": lambda *factors: reduce(mul, factors),
    "TrueDiv": div,
    "IntDiv": _floor_divide,
    "Mod": lambda a, b: sub(a, mul(b, _floor_divide(a, b))),
    "Neg": neg,
    "Reciprocal": reciprocal,
    "Pow": _power,
    "Sqr": lambda a: mul(a, a),
    "Sqrt": _sqrt,
    "Abs": absolute,
    "Sign": logic.sign,
    "Maximum": lambda *each: reduce(maximum, each),
    "Minimum": lambda *each: reduce(minimum, each),
    "Clip": lambda a, low, high: minimum(maximum(a, low), high),
    "Floor": _floor,
    "Ceil": lambda a: neg(_floor(neg(a))),
    "Trunc": truncated,
    "RoundHalfToEven": partial(apply, Op.ROUND),
    "RoundHalfAwayFromZero": lambda a: truncated(add(a, _half(logic.sign(a)))),
    "Exp": exp,
    "Exp2": lambda a: exp(mul(number(math.log(2)), a)),
    "Log": log,
    "Log2": lambda a: div(log(a), number(math.log(2))),
    "Log10": lambda a: div(log(a), number(math.log(10))),
    "Log1p": log1p,
    "Softplus": softplus,
    "Log1mexp": log1mexp,
    "Tan": lambda a: div(apply(Op.SIN, a), apply(Op.COS, a)),
    "ArcTan": lambda a: apply(Op.ARCTAN2, a, number(1.0)),
    "ArcSin": lambda a: apply(Op.ARCTAN2, a, _sqrt(_one_less_square(a))),
    "ArcCos": lambda a: apply(Op.ARCTAN2, _sqrt(_one_less_square(a)), a),
    "Sinh": lambda a: _half(sub(apply(Op.EXPM1, a), apply(Op.EXPM1, neg(a)))),
    "Cosh": lambda a: _half(add(exp(a), exp(neg(a)))),
    "ArcSinh": _arcsinh,
    "ArcCosh": lambda a: log(add(a, _sqrt(neg(_one_less_square(a))))),
    "ArcTanh": lambda a: _half(sub(log1p(a), log1p(neg(a)))),
    "LT": logic.less,
    "GT": lambda a, b: logic.less(b, a),
    "LE": logic.at_most,
    "GE": lambda a, b: logic.at_most(b, a),
    "EQ": logic.equal,
    "NEQ": lambda a, b: logic.negation(logic.equal(a, b)),
    "IsNan": lambda a: logic.negation(logic.equal(a, a)),
    "IsInf": lambda a: logic.equal(absolute(a), number(math.inf)),
    "Switch": logic.select,
    "AND": lambda *each: reduce(minimum, each),
    "OR": lambda *each: reduce(maximum, each),
    "XOR": lambda a, b: logic.negation(logic.equal(a, b)),
    "Invert": logic.negation,
}
