"""The loop that runs a tape."""

import numpy as np

from modelspec.engine.machine import rows
from modelspec.engine.machine.codes import BLOCK, LOCAL, MOVES, VECTOR, WIDTH, Op
from modelspec.engine.machine.elementwise import copy, many_values, one_value
from modelspec.native.intrinsics import (
    Pointer,
    address_of,
    call_routine,
    floats_at,
    inlined,
    integers_at,
    pasted,
    reference,
)


@inlined
def _operand(word: int, workspace: int, start: int) -> Pointer:
    return floats_at((word & ~7) + (workspace if word & LOCAL else 0) + (8 * start if word & MOVES else 0))


@inlined
def _step(word: int) -> int:
    return 1 if word & VECTOR else 0


@pasted
def _execute(instruction: Pointer, n: int, workspace: int, start: int) -> None:
    """Run one instruction on `n` rows from `start`. Sums begin afresh at row 0."""
    op, p, q = instruction[0], instruction[6], instruction[7]
    out, a = _operand(instruction[2], workspace, start), _operand(instruction[3], workspace, start)
    b, c = _operand(instruction[4], workspace, start), _operand(instruction[5], workspace, start)
    if instruction[8]:
        call_routine(instruction[8], (instruction, n, start, out, a, b))
    elif op <= Op.SPECIAL:
        if n == 1:
            out[0] = one_value(op, a[0], b[0], c[0], p, q)
        else:
            steps = (_step(instruction[3]), _step(instruction[4]), _step(instruction[5]))
            many_values(op, n, out, a, b, c, steps, p, q)
    elif op == Op.GATHER:
        rows.gather(n, out, a, integers_at(address_of(b)))
    elif op == Op.LINEAR:
        rows.linear(n, out, a, b, _step(instruction[4]), integers_at(p), q, start)
    elif op <= Op.DOT:
        found = rows.total(n, a) if op == Op.SUM else rows.masked_dot(n, a, b)
        out[0] = found + (out[0] if start else 0.0)
    elif op <= Op.PROJECT:
        if start == 0:
            copy(q, out, reference(0.0), 0)
        if op == Op.SCATTER and p:
            rows.scatter_runs(n, out, a, integers_at(address_of(b)), integers_at(p + 8 * start))
        elif op == Op.SCATTER:
            rows.scatter(n, out, a, integers_at(address_of(b)))
        else:
            rows.project(n, out, a, integers_at(p), q, start)
    elif op == Op.ADD_TO:
        rows.add_multiple(n, out, 1.0, a)
    else:
        call_routine(q, (out, a, workspace, p))


def run(code: int, length: int, workspace: int) -> None:
    """LOOP repeats the instructions that follow it for each block of its rows."""
    position = start = count = loop_first = loop_end = np.int64(0)  # with a literal, Numba compiles each callee twice
    while position < length:
        instruction = integers_at(code + 8 * WIDTH * position)
        position += 1
        if instruction[0] == Op.LOOP:
            count, loop_first, loop_end = instruction[1], position, position + instruction[6]
            continue
        _execute(instruction, min(BLOCK, count - start) if count else instruction[1], workspace, start)
        if position == loop_end:
            start += BLOCK
            if start < count:
                position = loop_first
            else:
                start = count = np.int64(0)
