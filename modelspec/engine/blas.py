"""Keep BLAS to one thread: chains already fill the cores, and its rounding would depend on their number."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from threading import Lock

import scipy.linalg  # noqa: F401  (loads SciPy's BLAS, so that the controller finds it)
from threadpoolctl import LibController, OpenBLASController, ThreadpoolController


class _Limit:
    """The limit is the whole process's, so it lasts until the last thread that needs it is done."""

    def __init__(self) -> None:
        self._lock = Lock()
        self._users: set[object] = set()
        self._usual_threads: list[int] = []

    def add(self, user: object) -> None:
        with self._lock:
            self._users.add(user)
            if not self._usual_threads:
                self._usual_threads = [library.num_threads for library in _libraries()]
                _set_threads([1] * len(self._usual_threads))

    def remove(self, user: object) -> None:
        with self._lock:
            self._users.discard(user)
            if not self._users:
                self._lift()

    def reset(self) -> None:
        """In a forked child, which has none of the threads that needed the limit."""
        self._lock, self._users = Lock(), set()
        self._lift()

    def _lift(self) -> None:
        if self._usual_threads:
            _set_threads(self._usual_threads)
            self._usual_threads = []


_LIMIT = _Limit()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_LIMIT.reset)


@contextmanager
def one_blas_thread(needed: bool = True) -> Iterator[None]:
    if not needed:
        yield
        return
    user = object()
    try:
        _LIMIT.add(user)
        yield
    finally:
        _LIMIT.remove(user)


@cache
def _libraries() -> list[LibController]:
    return ThreadpoolController().select(user_api="blas").lib_controllers


def _set_threads(counts: Sequence[int]) -> None:
    """threadpoolctl lets only the thread that last set OpenBLAS's count set it again, unless that claim is cleared."""
    OpenBLASController.clear_controlling_thread(force=True)
    for library, count in zip(_libraries(), counts, strict=True):
        library.set_num_threads(count)
    OpenBLASController.clear_controlling_thread()
