"""The context for all work on PyTensor graphs."""

from collections.abc import Iterator
from contextlib import contextmanager

import pytensor

from modelspec.process import SHARED_STATE_LOCK


@contextmanager
def graph_work() -> Iterator[None]:
    """Keep PyTensor from running a C compiler, as it does to fold a constant. Re-entrant.

    PyTensor's flags and PyMC's stack of models belong to the whole process, so threads take turns.
    """
    with SHARED_STATE_LOCK, pytensor.config.change_flags(cxx="", traceback__limit=0):
        yield
