"""The range of values that a node can take, by which checks such as `exp(a) > 0` are settled once and for all.

Bounds are those of exact arithmetic: exp(a) is above 0 and finite, and nothing overflows. What may be NaN is UNKNOWN.
"""

import math
import sys
from collections.abc import Callable, Sequence

from modelspec.engine.machine.codes import Op

type Bounds = tuple[float, float]

LARGEST, SMALLEST = sys.float_info.max, sys.float_info.min
UNKNOWN: Bounds = (-math.inf, math.inf)
FINITE: Bounds = (-LARGEST, LARGEST)
POSITIVE: Bounds = (SMALLEST, LARGEST)
UNIT: Bounds = (0.0, 1.0)


def is_finite(bounds: Bounds) -> bool:
    return bounds[0] > -math.inf and bounds[1] < math.inf


def excludes_zero(bounds: Bounds) -> bool:
    return bounds[0] > 0 or bounds[1] < 0


def union(*each: Bounds) -> Bounds:
    return min(low for low, _ in each), max(high for _, high in each)


def bounds_of(op: Op, args: Sequence[Bounds]) -> Bounds:
    if op in _FOR_ANY:
        return _FOR_ANY[op](*args)
    if op in _FOR_FINITE and all(map(is_finite, args)):
        low, high = _FOR_FINITE[op](*args)
        return min(max(low, -LARGEST), LARGEST), max(min(high, LARGEST), -LARGEST)
    return UNKNOWN


def _product(a: Bounds, b: Bounds) -> Bounds:
    corners = (a[0] * b[0], a[0] * b[1], a[1] * b[0], a[1] * b[1])
    low, high = min(corners), max(corners)
    if not (excludes_zero(a) and excludes_zero(b)):
        return low, high
    if (a[0] > 0) == (b[0] > 0):
        return max(low, SMALLEST), max(high, SMALLEST)
    return min(low, -SMALLEST), min(high, -SMALLEST)


def _quotient(a: Bounds, b: Bounds) -> Bounds:
    if not (is_finite(a) and is_finite(b) and excludes_zero(b)):
        return UNKNOWN
    return bounds_of(Op.MUL, (a, (max(1 / b[1], -LARGEST), min(1 / b[0], LARGEST))))


def _logarithm(a: Bounds, zero: float) -> Bounds:
    if a[0] > zero and is_finite(a):
        return FINITE
    return (-math.inf, LARGEST) if a[0] >= zero and is_finite(a) else UNKNOWN


def _sum(a: Bounds, *_: Bounds) -> Bounds:
    return (0.0 if a[0] >= 0 else -LARGEST), (0.0 if a[1] <= 0 else LARGEST)


def _absolute(a: Bounds) -> Bounds:
    return max(a[0], -a[1], 0.0), max(-a[0], a[1])


_FOR_ANY: dict[Op, Callable[..., Bounds]] = {
    **dict.fromkeys((Op.LESS, Op.AT_MOST, Op.EQUAL), lambda *_: UNIT),
    **dict.fromkeys((Op.COPY, Op.VIEW, Op.GATHER), lambda a, *_: a),
    **dict.fromkeys((Op.SELECT, Op.GUARD), lambda _, a, b: union(a, b)),
    Op.NEG: lambda a: (-a[1], -a[0]),
    Op.DIV: _quotient,
    Op.LOG: lambda a: _logarithm(a, 0.0),
    Op.LOG1P: lambda a: _logarithm(a, -1.0),
    Op.SQRT: lambda a: (math.sqrt(a[0]), a[1] if a[1] >= 1 else 1.0) if a[0] >= 0 else UNKNOWN,
    Op.POW: lambda a, b: POSITIVE if a[0] > 0 and is_finite(a) and is_finite(b) else UNKNOWN,
    Op.ANCHOR: lambda _: FINITE,
}
_FOR_FINITE: dict[Op, Callable[..., Bounds]] = {
    **dict.fromkeys((Op.SUM, Op.SCATTER, Op.CUMSUM, Op.SUM_LOG1P), _sum),
    **dict.fromkeys((Op.DOT, Op.MATMUL), lambda a, b: _sum(_product(a, b))),
    **dict.fromkeys((Op.MUL, Op.CHAIN), _product),
    **dict.fromkeys((Op.EXP, Op.SOFTPLUS, Op.SOFTPLUS_BESIDE, Op.SUM_SOFTPLUS), lambda *_: POSITIVE),
    **dict.fromkeys((Op.SIN, Op.COS, Op.TANH), lambda _: (-1.0, 1.0)),
    **dict.fromkeys((Op.LINEAR, Op.PLACE, Op.FLOOR, Op.ROUND), lambda *_: FINITE),
    Op.ADD: lambda a, b: (a[0] + b[0], a[1] + b[1]),
    Op.SUB: lambda a, b: (a[0] - b[1], a[1] - b[0]),
    Op.MAX: lambda a, b: (max(a[0], b[0]), max(a[1], b[1])),
    Op.MIN: lambda a, b: (min(a[0], b[0]), min(a[1], b[1])),
    Op.ABS: _absolute,
    Op.SIGMOID: lambda _: (SMALLEST, 1.0),
    Op.EXPM1: lambda a: (-1.0, -SMALLEST if a[1] < 0 else LARGEST),
    Op.ARCTAN2: lambda *_: (-math.pi, math.pi),
}
