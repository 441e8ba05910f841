"""Tanh-sinh quadrature over a distribution's quantiles, which follows a function far into both tails."""

import numpy as np
from scipy import special

from modelspec.functions.operations import Array
from modelspec.inference.analytic.continuous import Continuous

STEP = 1 / 64
_TIMES = np.arange(-320, 321) * STEP
TAILS = special.expit(-np.pi * np.sinh(abs(_TIMES)))  # the probability beyond each node, down to 1e-101
WEIGHTS = STEP * np.pi * np.cosh(_TIMES) * TAILS * (1 - TAILS)
CORE = TAILS > 1e-7
MIDDLE = len(_TIMES) // 2


def nodes_of(distribution: Continuous) -> Array:
    """Ascending, though rounding makes some equal in the tails."""
    x = np.concatenate([distribution.quantile(TAILS[:MIDDLE]), distribution.upper_quantile(TAILS[MIDDLE:])])
    return np.where(np.isnan(x), np.where(_TIMES < 0, *distribution.support), x)


def usable_nodes(distribution: Continuous, x: Array, values: Array) -> slice | None:
    """The nodes round the middle that have finite values and are clear of the ends. None if too much is left out."""
    lower, upper = distribution.support
    clear = np.isfinite(values) & (x > lower + 1e-290) & (x < upper - 1e-11)
    start = max(np.flatnonzero(~clear[:MIDDLE]), default=-1) + 1
    stop = MIDDLE + min(np.flatnonzero(~clear[MIDDLE:]), default=MIDDLE + 1)
    return slice(start, stop) if max(TAILS[start], TAILS[stop - 1]) < 1e-5 else None
