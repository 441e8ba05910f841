"""Whether numbers or dates advance by a regular step."""

import numpy as np
from numpy.typing import NDArray

TOLERANCE = 0.12  # of a step: a month has from 28 to 31 days
LEAST_REGULAR = 0.7  # of the gaps: a series of working days has 0.8


def usual_step(gaps: NDArray[np.float64]) -> float:
    """The commonest of some positive gaps, which may differ by rounding."""
    _, first, counts = np.unique(np.round(np.log(gaps), 2), return_index=True, return_counts=True)
    return float(gaps[first[counts.argmax()]])


def is_one_step(gaps: NDArray[np.float64], step: float) -> NDArray[np.bool_]:
    return abs(gaps - step) <= TOLERANCE * step


def is_regular(times: NDArray[np.float64]) -> bool:
    """Whether most of the distinct times are one step after another."""
    gaps = np.diff(np.unique(times[~np.isnan(times)]))
    return len(gaps) > 1 and bool(is_one_step(gaps, usual_step(gaps)).mean() >= LEAST_REGULAR)
