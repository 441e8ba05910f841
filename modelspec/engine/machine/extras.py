"""Instructions that many models never use. Each group is compiled when a tape first has one, to shorten a first fit."""

import numpy as np
from numba import types
from numpy.typing import ArrayLike, NDArray

from modelspec.engine.machine import matrices, rows
from modelspec.engine.machine.calls import Kernel
from modelspec.engine.machine.codes import VECTOR, WIDTH, Op
from modelspec.engine.machine.elementwise import binary_loop, plain_loop, unary_loop
from modelspec.native import exponentials
from modelspec.native.intrinsics import Pointer, integers_at

_FLOATS = types.CPointer(types.float64)
_SIGNATURE = types.void(types.CPointer(types.int64), types.int64, types.int64, _FLOATS, _FLOATS, _FLOATS)

_less, _at_most, _equal, _max, _min = map(binary_loop, (Op.LESS, Op.AT_MOST, Op.EQUAL, Op.MAX, Op.MIN))
_abs, _anchor = map(plain_loop, (Op.ABS, Op.ANCHOR))
_log1p, _expm1 = map(unary_loop, (exponentials.log1p, exponentials.expm1))
_sigmoid, _softplus = map(unary_loop, (exponentials.sigmoid, exponentials.softplus))


def _compare(instruction: Pointer, n: int, start: int, out: Pointer, a: Pointer, b: Pointer) -> None:
    op, a_step, b_step = instruction[0], instruction[3] & VECTOR, instruction[4] & VECTOR
    if op == Op.LESS:
        _less(n, out, a, b, a_step, b_step)
    elif op == Op.AT_MOST:
        _at_most(n, out, a, b, a_step, b_step)
    elif op == Op.EQUAL:
        _equal(n, out, a, b, a_step, b_step)
    elif op == Op.MAX:
        _max(n, out, a, b, a_step, b_step)
    elif op == Op.MIN:
        _min(n, out, a, b, a_step, b_step)
    elif op == Op.ABS:
        _abs(n, out, a)
    else:
        _anchor(n, out, a)


def _logistic(instruction: Pointer, n: int, start: int, out: Pointer, a: Pointer, b: Pointer) -> None:
    op = instruction[0]
    if op == Op.SIGMOID:
        _sigmoid(n, out, a)
    elif op == Op.SOFTPLUS:
        _softplus(n, out, a)
    elif op == Op.SOFTPLUS_BESIDE:
        for i in range(n):
            out[i] = exponentials.softplus_beside(a[i], b[i])
    else:
        out[0] = rows.sum_softplus(n, a, b) + (out[0] if start else 0.0)


def _near_one(instruction: Pointer, n: int, start: int, out: Pointer, a: Pointer, b: Pointer) -> None:
    op = instruction[0]
    if op == Op.LOG1P:
        _log1p(n, out, a)
    elif op == Op.EXPM1:
        _expm1(n, out, a)
    else:
        out[0] = rows.sum_log1p(n, a) + (out[0] if start else 0.0)


def _multiply(instruction: Pointer, n: int, start: int, out: Pointer, a: Pointer, b: Pointer) -> None:
    if instruction[0] == Op.MATMUL:
        matrices.matmul(out, a, b, integers_at(instruction[6]), instruction[7])
    else:
        rows.cumsum(n, out, a, instruction[6], instruction[7])


def _factorise(instruction: Pointer, n: int, start: int, out: Pointer, a: Pointer, b: Pointer) -> None:
    op, p, q = instruction[0], instruction[6], instruction[7]
    if op == Op.SOLVE:
        matrices.solve(out, a, b, integers_at(p), q)
    elif op == Op.CHOLESKY:
        matrices.cholesky(out, a, p, q)
    else:
        matrices.inverse(out, a, p, q)


_GROUPS = {
    Kernel(_compare, _SIGNATURE): (Op.LESS, Op.AT_MOST, Op.EQUAL, Op.MAX, Op.MIN, Op.ABS, Op.ANCHOR),
    Kernel(_logistic, _SIGNATURE): (Op.SIGMOID, Op.SOFTPLUS, Op.SOFTPLUS_BESIDE, Op.SUM_SOFTPLUS),
    Kernel(_near_one, _SIGNATURE): (Op.LOG1P, Op.EXPM1, Op.SUM_LOG1P),
    Kernel(_multiply, _SIGNATURE): (Op.MATMUL, Op.CUMSUM),
    Kernel(_factorise, _SIGNATURE): (Op.SOLVE, Op.CHOLESKY, Op.INVERSE),
}
_KERNELS = {op: group for group, ops in _GROUPS.items() for op in ops}


def with_addresses(instructions: ArrayLike) -> NDArray[np.int64]:
    """Code for the interpreter, from instructions that lack their last word."""
    code = np.asarray(instructions, dtype=np.int64).reshape(-1, WIDTH - 1)
    addresses = [_address(op, length) for op, length in code[:, :2].tolist()]
    return np.column_stack([code, np.array(addresses, dtype=np.int64)])


def _address(op: int, length: int) -> int:
    """0 where the interpreter runs the instruction itself, as it does on single values."""
    if op not in _KERNELS or (op <= Op.SPECIAL and length == 1):
        return 0
    return _KERNELS[Op(op)].address
