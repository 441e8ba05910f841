"""Keep BLAS to one thread: chains already fill the cores, and its rounding would depend on their number."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cache
from threading import Lock

import scipy.linalg  # noqa: F401  (loads SciPy's BLAS, so that the controller finds it)
from threadpoolctl import ThreadpoolController

_LOCK = Lock()
_LIMIT = ExitStack()
_users = 0

_controller = cache(ThreadpoolController)


@contextmanager
def one_blas_thread(needed: bool = True) -> Iterator[None]:
    """The limit is the whole process's, so it lasts until the last thread that needs it is done."""
    global _users
    if not needed:
        yield
        return
    with _LOCK:
        if _users == 0:
            _LIMIT.enter_context(_controller().limit(limits=1, user_api="blas"))
        _users += 1
    try:
        yield
    finally:
        with _LOCK:
            _users -= 1
            if _users == 0:
                _LIMIT.close()
