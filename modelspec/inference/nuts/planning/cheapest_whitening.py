"""How much of a posterior's correlation to take out, since each part adds to the cost of every step."""

import numpy as np

from modelspec.engine.density import Floats
from modelspec.engine.whitening import Whitening, of_block

_MOST_COLUMNS = 32  # short of all of them


def cheapest(shift: Floats, basis: Floats, step_cost: int) -> Whitening:
    """The whitening that should need the least work for a draw from a normal with covariance `basis @ basis.T`.

    Each dense column takes out all correlation with one coordinate, and adds to the cost of every step.
    """
    size, best = shift.size, None
    least = (step_cost + 2 * size**2) * size**0.25  # with every column
    dense: list[int] = []
    rest, columns = basis @ basis.T, np.empty((_MOST_COLUMNS + 1, size))
    free = np.ones(size, dtype=bool)
    for count in range(min(size // 2, _MOST_COLUMNS + 1) if 2 * size**2 > step_cost / 8 else 0):
        cost, sds = step_cost + 2 * size * count, np.sqrt(rest.diagonal()[free])
        if cost * size**0.25 >= least or not (sds > 0).all():
            break
        correlation = rest[np.ix_(free, free)] / sds / sds[:, None]
        if count.bit_count() <= 1 and (work := cost * _steps(correlation, count)) < least:
            scales = np.zeros(size)
            scales[free] = sds
            best, least = Whitening(shift, scales, np.array(dense, dtype=np.int64), columns[:count].copy()), work
        pivot = np.flatnonzero(free)[np.square(correlation).sum(axis=0).argmax()]
        columns[count] = rest[pivot] * free / np.sqrt(rest[pivot, pivot])
        rest -= np.outer(columns[count], columns[count])
        dense.append(pivot)
        free[pivot] = False
    return best or of_block(shift, np.arange(size), basis)


def _steps(correlation: Floats, uncorrelated: int) -> float:
    """In proportion to the leapfrog steps for a draw: the widest direction sets a path's length, and all its step."""
    variances = np.concatenate([np.linalg.eigvalsh(correlation), np.ones(uncorrelated)])
    return np.square(variances.max() / variances).sum() ** 0.25 if variances.min() > 0 else np.inf
