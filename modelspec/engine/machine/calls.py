"""Kernels: native functions outside the interpreter, which a tape calls by address."""

from collections.abc import Callable
from functools import cached_property
from typing import Any

from numba import types

from modelspec.engine.machine.codes import LOCAL
from modelspec.engine.machine.loading import compiled, machine_version
from modelspec.engine.machine.native import Pointer, floats_at, inlined
from modelspec.process import SHARED_STATE_LOCK

_FLOATS, _WORDS = types.CPointer(types.float64), types.CPointer(types.int64)
_CALLED_BY_A_TAPE = types.void(_FLOATS, _WORDS, types.int64, _WORDS)


class Kernel:
    """A function that is compiled, or loaded from Numba's cache, when its address is first asked for.

    A tape calls it with `(out, inputs, workspace, settings)`. One that only other kernels call gives its `signature`.
    """

    def __init__(self, function: Callable[..., None], signature: Any = _CALLED_BY_A_TAPE) -> None:
        self._function, self._signature = function, signature

    @property
    def address(self) -> int:
        with SHARED_STATE_LOCK:
            return self.compiled.address

    @cached_property
    def compiled(self) -> Any:
        # Numba's cache goes by the function's name and its own file, but a kernel has parts of the machine in it too.
        self._function.__qualname__ = f"{self._function.__name__}_{machine_version():x}"
        return compiled(self._function, self._signature)


@inlined
def input_at(inputs: Pointer, workspace: int, position: int) -> Pointer:
    """The values of one of a kernel's inputs."""
    word = inputs[position]
    return floats_at((word & ~7) + (workspace if word & LOCAL else 0))
