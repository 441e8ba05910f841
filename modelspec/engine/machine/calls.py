"""Kernels: native functions outside the interpreter, which a tape calls by address."""

from collections.abc import Callable
from typing import Any

from numba import types

from modelspec.engine.machine.codes import LOCAL
from modelspec.engine.machine.loading import SOURCES
from modelspec.native.compiling import NativeFunction
from modelspec.native.intrinsics import Pointer, floats_at, inlined

_FLOATS, _WORDS = types.CPointer(types.float64), types.CPointer(types.int64)
_CALLED_BY_A_TAPE = types.void(_FLOATS, _WORDS, types.int64, _WORDS)


class Kernel(NativeFunction):
    """A native function that may use parts of the machine.

    A tape calls it with `(out, inputs, workspace, settings)`. One that only other kernels call gives its `signature`.
    """

    def __init__(self, function: Callable[..., None], signature: Any = _CALLED_BY_A_TAPE) -> None:
        super().__init__(function, signature, SOURCES)


@inlined
def input_at(inputs: Pointer, workspace: int, position: int) -> Pointer:
    """The values of one of a kernel's inputs."""
    word = inputs[position]
    return floats_at((word & ~7) + (workspace if word & LOCAL else 0))
