"""Compile the native code, or load it from Numba's cache."""

import gc
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any
from zlib import crc32

from numba import cfunc, types
from numba.core import event

from modelspec.engine.machine import callbacks, interpreter
from modelspec.engine.machine.native import OPTIONS, Pointer, floats_at, forget_cached, integers_at
from modelspec.process import SHARED_STATE_LOCK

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
def machine_version() -> int:
    """A checksum of the native code's sources."""
    return crc32(b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py"))))


@cache
def _machine() -> Machine:
    # Numba's cache watches only this file and what a function closes over, so each closes over the sources' checksum.
    version = machine_version()

    def run(code: int, length: int, workspace: int) -> None:
        _ = version
        interpreter.run(code, length, workspace)

    def run_points(frame: int, count: int, points: int, results: int) -> None:
        _ = version
        callbacks.run_points(integers_at(frame), count, floats_at(points), floats_at(results))

    def log_density(size: int, z: Pointer, gradient: Pointer, value: Pointer, frame: int) -> int:
        _ = version
        return callbacks.log_density(size, z, gradient, value, integers_at(frame))

    def record_draw(size: int, recorded_size: int, z: Pointer, x: Pointer, frame: int) -> int:
        _ = version
        return callbacks.record_draw(size, z, x, integers_at(frame))

    word, floats = types.int64, types.CPointer(types.float64)
    return Machine(
        compiled(run, types.void(word, word, word)),
        compiled(run_points, types.void(word, word, word, word)),
        compiled(log_density, word(word, floats, floats, floats, word)),
        compiled(record_draw, word(word, word, floats, floats, word)),
    )


@contextmanager
def _without_collection() -> Iterator[None]:
    """Compiling makes so many objects that looking for garbage among them takes an eighth of its time."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


@_without_collection()
def compiled(function: Callable[..., Any], signature: Any) -> Any:
    """A C function, by way of the cache if there can be one."""
    with suppress(Exception):  # unpickling a damaged file can raise anything
        return cfunc(signature, cache=True, **OPTIONS)(function)
    with suppress(RuntimeError, OSError):  # there is no folder that a cache can be written to
        forget_cached(function)
        return cfunc(signature, cache=True, **OPTIONS)(function)
    return cfunc(signature, **OPTIONS)(function)
