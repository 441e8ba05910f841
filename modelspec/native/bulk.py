"""Some functions of NumPy and SciPy, for which native loops stand in during a job large enough to repay loading them.

Those are two to four times as quick. Their values differ in the last digit, and their random numbers altogether,
so the choice goes by the size of the whole job, and never by what is already loaded.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from importlib import import_module
from typing import Any

import numpy as np
from numpy.random import Generator

LEAST_CELLS = 8_000_000  # in a job. These save about as long as it takes to import Numba.

_IN_BULK = ContextVar("in bulk", default=False)


@contextmanager
def job_of(cells: int) -> Iterator[None]:
    """The context, on this thread, for any part of a job with so many values."""
    token = _IN_BULK.set(cells >= LEAST_CELLS)
    try:
        yield
    finally:
        _IN_BULK.reset(token)


def is_in_bulk() -> bool:
    return _IN_BULK.get()


def _elementwise(library: str, name: str) -> Callable[[Any], Any]:
    def function(values: Any) -> Any:
        return getattr(import_module("modelspec.native.arrays" if is_in_bulk() else library), name)(values)

    return function


exp = _elementwise("numpy", "exp")
log = _elementwise("numpy", "log")
expit = _elementwise("scipy.special", "expit")


def standard_normal(rng: Generator, shape: tuple[int, ...]) -> np.ndarray:
    if is_in_bulk():
        return import_module("modelspec.native.arrays").standard_normal(rng, shape)
    return rng.standard_normal(shape)


def standard_logistic(rng: Generator, shape: tuple[int, ...]) -> np.ndarray:
    if is_in_bulk():
        return import_module("modelspec.native.arrays").standard_logistic(rng, shape)
    return rng.logistic(size=shape)
