"""The Kaplan-Meier estimate of survival. SciPy's has no delayed entry."""

import numpy as np
from numpy.typing import NDArray


def kaplan_meier(times: NDArray, censored: NDArray, entries: NDArray, at: NDArray) -> NDArray:
    """The share that outlives each time in `at`.

    A row is at risk after its entry, which may be -inf, and up to and including its time.
    """
    events, counts = np.unique(times[~censored], return_counts=True)
    entries = np.minimum(entries, np.nextafter(times, -np.inf))  # an event at the moment of entry was still seen
    at_risk = np.searchsorted(np.sort(entries), events) - np.searchsorted(np.sort(times), events)
    return np.append(1, np.cumprod(1 - counts / at_risk))[np.searchsorted(events, at, side="right")]
