"""The loop that runs a step program: instructions on single values, which are held in numbered registers."""

from numba import types

from modelspec.engine.machine.calls import Kernel
from modelspec.engine.machine.codes import WIDTH, Op
from modelspec.engine.machine.elementwise import one_value
from modelspec.native.intrinsics import Pointer, integers_at

MULTIPLY_ADD = 0  # a * b + c, which no tape has


def _run_step(code: int, length: int, registers: Pointer) -> None:
    """An instruction is its code, the registers of its result and three operands, a special function and its arity."""
    for position in range(length):
        instruction = integers_at(code + 8 * WIDTH * position)
        op, a, b = instruction[0], registers[instruction[2]], registers[instruction[3]]
        if op == MULTIPLY_ADD:
            value = a * b + registers[instruction[4]]
        elif op == Op.MUL:
            value = a * b
        else:
            value = one_value(op, a, b, registers[instruction[4]], instruction[5], instruction[6])
        registers[instruction[1]] = value


run_step = Kernel(_run_step, types.void(types.int64, types.int64, types.CPointer(types.float64)))
