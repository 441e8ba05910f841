"""What all threads share: the cores, and a lock that a fork waits for."""

import os
import sys
from importlib import import_module
from threading import RLock

# Held while a library's global state is in use. A fork takes it too, or the child could inherit it locked for ever.
SHARED_STATE_LOCK = RLock()

MOST_THREADS = 4  # for work in NumPy, whose Python steps take turns


def usable_cores() -> int:
    """How many cores this process may run on, which `taskset` or a cluster's scheduler can make fewer than exist."""
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def _before_fork() -> None:
    """Wait for other threads' work on shared state, and for their late imports, which hold locks as well."""
    SHARED_STATE_LOCK.acquire()
    finished: set[str] = set()
    while pending := {name for name in sys.modules.copy() if name.startswith("modelspec.")} - finished:
        for name in pending:
            import_module(name)  # returns once the module has run to its end
        finished |= pending


if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=_before_fork, after_in_parent=SHARED_STATE_LOCK.release, after_in_child=SHARED_STATE_LOCK.release
    )
