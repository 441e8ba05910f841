"""Compile a C function, or load it from Numba's cache."""

import gc
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cache, cached_property
from pathlib import Path
from typing import Any
from zlib import crc32

from numba import cfunc

from modelspec.native.intrinsics import OPTIONS, forget_cached
from modelspec.process import SHARED_STATE_LOCK


class NativeFunction:
    """A function that is compiled, or loaded, when it is first needed. It may use the code here and in `folders`."""

    def __init__(self, function: Callable[..., Any], signature: Any, *folders: Path) -> None:
        self._function, self._signature, self._folders = function, signature, folders

    @property
    def address(self) -> int:
        with SHARED_STATE_LOCK:
            return self.compiled.address

    def __call__(self, *arguments: float) -> None:
        """Other threads run meanwhile."""
        with SHARED_STATE_LOCK:
            function = self.compiled.ctypes
        function(*arguments)

    @cached_property
    def compiled(self) -> Any:
        # Numba's cache goes by the function's name and its own file, but parts of other files are in it too.
        self._function.__qualname__ = f"{self._function.__name__}_{checksum(*self._folders):x}"
        return compiled(self._function, self._signature)


@cache
def checksum(*folders: Path) -> int:
    """Of the sources here and in `folders`."""
    paths = [path for folder in (Path(__file__).parent, *folders) for path in sorted(folder.glob("*.py"))]
    return crc32(b"".join(path.read_bytes() for path in paths))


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
