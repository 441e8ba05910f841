"""Some functions of NumPy and SciPy, for which native loops stand in during a job large enough to repay loading them.

Those are two to four times as quick. Their values differ in the last digit, and their random numbers altogether,
so the choice goes by the size of the whole job, and never by what is already loaded.

That last digit would break a tie, as in `log(x) > median(log(x))`. So what is the same in every draw is left to the
library. So are `log` and `exp`, since those of counts and of columns with gaps are tied across draws too.
"""

from collections.abc import Iterator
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


def _are_draws(values: Any) -> bool:
    """Whether they are plain floats, with more than one along the first axis, which is that of draws."""
    return type(values) is np.ndarray and values.dtype == float and values.ndim > 0 and len(values) > 1


def expit(values: Any) -> Any:
    is_native = is_in_bulk() and _are_draws(values)
    return import_module("modelspec.native.arrays" if is_native else "scipy.special").expit(values)


def standard_normal(rng: Generator, shape: tuple[int, ...]) -> np.ndarray:
    if is_in_bulk():
        return import_module("modelspec.native.arrays").standard_normal(rng, shape)
    return rng.standard_normal(shape)


def standard_logistic(rng: Generator, shape: tuple[int, ...]) -> np.ndarray:
    if is_in_bulk():
        return import_module("modelspec.native.arrays").standard_logistic(rng, shape)
    return rng.logistic(size=shape)
