"""Compile the interpreter and the ways into it, or load them from Numba's cache."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

from numba import types
from numba.core import event

from modelspec.engine.machine import callbacks, interpreter
from modelspec.native.compiling import NativeFunction
from modelspec.process import SHARED_STATE_LOCK

SOURCES = Path(__file__).parent
FIRST_USE = "Compiling the sampler. This happens once after installing, and takes several seconds."


@dataclass(frozen=True)
class Machine:
    """C functions, each with `.address` and `.ctypes`."""

    run: Any
    run_points: Any
    log_density: Any
    record_draw: Any


class _Announcer(event.Listener):
    def __init__(self, announce: Callable[[str], None] | None) -> None:
        self._announce = announce

    def on_start(self, _: event.Event) -> None:
        announce, self._announce = self._announce, None
        if announce is not None:
            announce(FIRST_USE)

    def on_end(self, _: event.Event) -> None:
        """Only the start matters."""


def load_machine(announce: Callable[[str], None] | None = None) -> Machine:
    """`announce` is called if there is compiling to wait for."""
    if _machine.cache_info().currsize:
        return _machine()
    with SHARED_STATE_LOCK, event.install_listener("numba:compile", _Announcer(announce)):
        return _machine()


@cache
def _machine() -> Machine:
    word, words, floats = types.int64, types.CPointer(types.int64), types.CPointer(types.float64)
    signatures: dict[Callable[..., Any], Any] = {
        interpreter.run: types.void(word, word, word),
        callbacks.run_points: types.void(word, word, word, word),
        callbacks.log_density: word(word, floats, floats, floats, words),
        callbacks.record_draw: word(word, word, floats, floats, words),
    }
    return Machine(*(NativeFunction(*each, SOURCES).compiled for each in signatures.items()))
