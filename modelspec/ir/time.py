"""The clock of a model that has lags or latent series."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from modelspec.tables.time_steps import Calendar


@dataclass(frozen=True, eq=False)
class Clock:
    """When each row is, and whose it is.

    `axis` has a label for every step from the first time to the last, gaps included. The rows of the axis `rows` are
    at the positions `steps` on it. `units` numbers, from 0, the combinations of the columns `unit_names`, within
    which a lag of a per-row value looks back. The last `added` rows stand for times that the data lack.
    A clock that goes `by_position` is no column of the user's.
    """

    name: str
    axis: str
    rows: str
    steps: NDArray[np.intp]
    units: NDArray[np.intp]
    unit_names: tuple[str, ...]
    calendar: Calendar
    by_position: bool = False
    added: int = 0
