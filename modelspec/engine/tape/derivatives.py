"""The derivative of each elementwise node with respect to each of its arguments."""

import math
from collections.abc import Callable
from functools import reduce

from modelspec.engine.machine.codes import Op
from modelspec.engine.tape.arithmetic import add, apply, chain, div, minimum, mul, neg, power, reciprocal, special, sub
from modelspec.engine.tape.logarithms import exp, log, log1p
from modelspec.engine.tape.logic import at_most, less, sign
from modelspec.engine.tape.nodes import Node, Untraceable, number

type Rule = Callable[..., Node]  # of the node and then its arguments

_ROOT_PI = math.sqrt(math.pi)
_STEP = 1e-3
_FIVE_POINTS = {-2: 1 / 12, -1: -8 / 12, 1: 8 / 12, 2: -1 / 12}


def derivative(node: Node, position: int) -> Node:
    rules = _SPECIAL.get(node.detail, ()) if node.op is Op.SPECIAL else _RULES[node.op]
    rule = rules[position] if rules else None
    if rule is None:
        raise Untraceable(f"the derivative of {node.detail}")
    return rule(node, *node.args)


def _scaled(factor: float, a: Node) -> Node:
    return mul(number(factor), a)


def _plus(amount: float, a: Node) -> Node:
    return add(number(amount), a)


def _bell(a: Node, rate: float = 1.0) -> Node:
    return exp(_scaled(-rate, mul(a, a)))


def _by_differences(position: int) -> Rule:
    """For the shape of a distribution function, which has no closed form: five points of its logarithm."""

    def rule(node: Node, *args: Node) -> Node:
        shape = args[position]
        step = _scaled(_STEP, minimum(shape, apply(Op.SQRT, shape)))

        def at(steps: int) -> Node:
            moved = (*args[:position], add(shape, _scaled(steps, step)), *args[position + 1 :])
            return log(special(node.detail, *moved))

        slope = reduce(add, (_scaled(weight, at(steps)) for steps, weight in _FIVE_POINTS.items()))
        return chain(node, div(slope, step))

    return rule


def _gamma_density(_: Node, shape: Node, x: Node) -> Node:
    return exp(sub(sub(chain(_plus(-1, shape), log(x)), x), special("gammaln", shape)))


def _beta_density(_: Node, a: Node, b: Node, x: Node) -> Node:
    kernel = add(chain(_plus(-1, a), log(x)), chain(_plus(-1, b), log1p(neg(x))))
    return exp(sub(kernel, special("betaln", a, b)))


def _owens_t_by_limit(_: Node, h: Node, a: Node) -> Node:
    stretch = _plus(1, mul(a, a))
    return div(exp(_scaled(-0.5, mul(mul(h, h), stretch))), _scaled(2 * math.pi, stretch))


def _owens_t_by_height(_: Node, h: Node, a: Node) -> Node:
    return _scaled(-1 / math.sqrt(8 * math.pi), mul(_bell(h, 0.5), special("erf", _scaled(0.5**0.5, mul(a, h)))))


def _squared_length(a: Node, b: Node) -> Node:
    return add(mul(a, a), mul(b, b))


_RULES: dict[Op, tuple[Rule, ...]] = {
    Op.ADD: (lambda *_: number(1.0), lambda *_: number(1.0)),
    Op.SUB: (lambda *_: number(1.0), lambda *_: number(-1.0)),
    Op.MUL: (lambda y, a, b: b, lambda y, a, b: a),
    Op.MAX: (lambda y, a, b: at_most(b, a), lambda y, a, b: less(a, b)),
    Op.MIN: (lambda y, a, b: at_most(a, b), lambda y, a, b: less(b, a)),
    Op.COPY: (lambda *_: number(1.0),),
    Op.NEG: (lambda *_: number(-1.0),),
    Op.ABS: (lambda y, a: sign(a),),
    Op.SQRT: (lambda y, a: div(number(0.5), y),),
    Op.EXP: (lambda y, a: y,),
    Op.LOG: (lambda y, a: reciprocal(a),),
    Op.LOG1P: (lambda y, a: reciprocal(_plus(1, a)),),
    Op.SIGMOID: (lambda y, a: mul(y, sub(number(1.0), y)),),
    Op.SOFTPLUS: (lambda y, a: apply(Op.SIGMOID, a),),
    Op.POW: (lambda y, a, b: chain(b, power(a, _plus(-1, b))), lambda y, a, b: chain(y, log(a))),
    Op.EXPM1: (lambda y, a: _plus(1, y),),
    Op.SIN: (lambda y, a: apply(Op.COS, a),),
    Op.COS: (lambda y, a: neg(apply(Op.SIN, a)),),
    Op.TANH: (lambda y, a: sub(number(1.0), mul(y, y)),),
    Op.ARCTAN2: (lambda y, a, b: div(b, _squared_length(a, b)), lambda y, a, b: neg(div(a, _squared_length(a, b)))),
}
_RULES[Op.CHAIN] = _RULES[Op.MUL]

_SPECIAL: dict[str, tuple[Rule | None, ...]] = {
    "erf": (lambda y, a: _scaled(2 / _ROOT_PI, _bell(a)),),
    "erfc": (lambda y, a: _scaled(-2 / _ROOT_PI, _bell(a)),),
    "erfcx": (lambda y, a: _plus(-2 / _ROOT_PI, _scaled(2, mul(a, y))),),
    "erfinv": (lambda y, a: _scaled(_ROOT_PI / 2, _bell(y, -1)),),
    "erfcinv": (lambda y, a: _scaled(-_ROOT_PI / 2, _bell(y, -1)),),
    "log_ndtr": (lambda y, a: div(number(2**0.5 / _ROOT_PI), special("erfcx", _scaled(-(0.5**0.5), a))),),
    "ndtri_exp": (lambda y, a: _scaled(2**0.5 * _ROOT_PI, exp(add(a, _scaled(0.5, mul(y, y))))),),
    "gamma": (lambda y, a: mul(y, special("psi", a)),),
    "gammaln": (lambda y, a: special("psi", a),),
    "i0": (lambda y, a: special("i1", a),),
    "i0e": (lambda y, a: sub(special("i1e", a), mul(sign(a), y)),),
    "gammainc": (_by_differences(0), _gamma_density),
    "gammaincc": (_by_differences(0), lambda *nodes: neg(_gamma_density(*nodes))),
    "betainc": (_by_differences(0), _by_differences(1), _beta_density),
    "owens_t": (_owens_t_by_height, _owens_t_by_limit),
}
