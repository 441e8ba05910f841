"""Elementwise instructions: on one value, and as vector loops."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from modelspec.engine.machine.codes import Op
from modelspec.native import exponentials
from modelspec.native.intrinsics import Pointer, call_function, inlined, kernel, pasted


@inlined
def _plain(op: int, a: float, b: float) -> float:
    """The operations that take a processor an instruction or two."""
    if op == Op.ADD:
        return a + b
    if op == Op.SUB:
        return a - b
    if op == Op.MUL:
        return a * b
    if op == Op.DIV:
        return a / b
    if op == Op.CHAIN:
        return 0.0 if a == 0.0 else a * b
    if op == Op.LESS:
        return 1.0 if a < b else 0.0
    if op == Op.AT_MOST:
        return 1.0 if a <= b else 0.0
    if op == Op.EQUAL:
        return 1.0 if a == b else 0.0
    if op == Op.MAX:
        return a if (a > b) | (a != a) else b
    if op == Op.MIN:
        return a if (a < b) | (a != a) else b
    if op == Op.NEG:
        return -a
    if op == Op.ABS:
        return abs(a)
    if op == Op.SQRT:
        return math.sqrt(a)
    if op == Op.ANCHOR:
        return a if abs(a) < math.inf else 0.0
    return a


@kernel
def _costly(op: int, a: float, b: float, c: float, function: int, arity: int) -> float:
    if op == Op.EXP:
        return math.exp(a)
    if op == Op.LOG:
        return math.log(a)
    if op == Op.LOG1P:
        return math.log1p(a)
    if op == Op.SIGMOID:
        return 1.0 / (1.0 + math.exp(-a))
    if op == Op.SOFTPLUS or op == Op.SOFTPLUS_BESIDE:
        return (a if a > 0.0 else 0.0) + math.log1p(math.exp(-abs(a)))
    if op == Op.POW:
        return a**b
    if op == Op.EXPM1:
        return math.expm1(a)
    if op == Op.FLOOR:
        return np.floor(a)
    if op == Op.ROUND:
        return np.rint(a)
    if op == Op.SIN:
        return math.sin(a)
    if op == Op.COS:
        return math.cos(a)
    if op == Op.TANH:
        return math.tanh(a)
    if op == Op.ARCTAN2:
        return math.atan2(a, b)
    dispatch = np.int32(0)  # Cython's own last argument
    if arity == 1:
        return call_function(function, (a, dispatch))
    if arity == 2:
        return call_function(function, (a, b, dispatch))
    return call_function(function, (a, b, c, dispatch))


@inlined
def one_value(op: int, a: float, b: float, c: float, function: int, arity: int) -> float:
    if op <= Op.SQRT or op == Op.ANCHOR:
        return _plain(op, a, b)
    if op == Op.SELECT or op == Op.GUARD:
        return b if a != 0.0 else c
    return _costly(op, a, b, c, function, arity)


def _named(closure: Callable[..., Any], name: str) -> Callable[..., Any]:
    """Numba tells functions of one name apart by a count that starts again in each process.

    So two that were compiled and cached by different processes could share a symbol, and one would run for the other.
    """
    closure.__qualname__ = f"{closure.__name__.strip('<>')}_{name}"
    return closure


def binary_loop(op: Op) -> Any:
    def loop(n: int, out: Pointer, a: Pointer, b: Pointer, a_step: int, b_step: int) -> None:
        first_a, first_b = a[0], b[0]
        if not a_step:
            for i in range(n):
                out[i] = _plain(op.value, first_a, b[i])
        elif not b_step:
            for i in range(n):
                out[i] = _plain(op.value, a[i], first_b)
        else:
            for i in range(n):
                out[i] = _plain(op.value, a[i], b[i])

    return kernel(_named(loop, op.name))


def unary_loop(function: Callable[[float], float]) -> Any:
    def loop(n: int, out: Pointer, a: Pointer) -> None:
        for i in range(n):
            out[i] = function(a[i])

    return kernel(_named(loop, function.__qualname__))


def plain_loop(op: Op) -> Any:
    return unary_loop(inlined(_named(lambda a: _plain(op.value, a, 0.0), op.name)))


_add, _sub, _mul, _div, _chain = map(binary_loop, (Op.ADD, Op.SUB, Op.MUL, Op.DIV, Op.CHAIN))
_neg, _sqrt = map(plain_loop, (Op.NEG, Op.SQRT))
_exp, _log = map(unary_loop, (exponentials.exp, exponentials.log))


@kernel
def copy(n: int, out: Pointer, a: Pointer, step: int) -> None:
    first = a[0]
    if step:
        for i in range(n):
            out[i] = a[i]
    else:
        for i in range(n):
            out[i] = first


@kernel
def _select(n: int, out: Pointer, a: Pointer, b: Pointer, c: Pointer, b_step: int, c_step: int) -> None:
    first_b, first_c = b[0], c[0]
    if b_step and c_step:
        for i in range(n):
            chosen, other = b[i], c[i]
            out[i] = chosen if a[i] != 0.0 else other
        return
    varying, fixed, wanted = (b, first_c, True) if b_step else (c, first_b, False)
    if not (b_step or c_step):
        copy(n, out, c, c_step)
        varying = out
    for i in range(n):
        value = varying[i]
        out[i] = value if (a[i] != 0.0) == wanted else fixed


@pasted
def many_values(
    op: int, n: int, out: Pointer, a: Pointer, b: Pointer, c: Pointer, steps: Any, function: int, arity: int
) -> None:
    """`steps` has 1 for each operand that is a vector, and 0 for each that is one value."""
    a_step, b_step, c_step = steps
    if op == Op.ADD:
        _add(n, out, a, b, a_step, b_step)
    elif op == Op.SUB:
        _sub(n, out, a, b, a_step, b_step)
    elif op == Op.MUL:
        _mul(n, out, a, b, a_step, b_step)
    elif op == Op.DIV:
        _div(n, out, a, b, a_step, b_step)
    elif op == Op.CHAIN:
        _chain(n, out, a, b, a_step, b_step)
    elif op == Op.COPY:
        copy(n, out, a, a_step)
    elif op == Op.NEG:
        _neg(n, out, a)
    elif op == Op.SQRT:
        _sqrt(n, out, a)
    elif op == Op.EXP:
        _exp(n, out, a)
    elif op == Op.LOG:
        _log(n, out, a)
    elif op > Op.GUARD:
        for i in range(n):
            out[i] = _costly(op, a[i * a_step], b[i * b_step], c[i * c_step], function, arity)
    elif a_step:
        _select(n, out, a, b, c, b_step, c_step)
    elif a[0] != 0.0:
        copy(n, out, b, b_step)
    else:
        copy(n, out, c, c_step)
