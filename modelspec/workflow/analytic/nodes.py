"""Tanh-sinh quadrature over a law's quantiles, which follows a function far into both tails."""

import numpy as np
from scipy import special

from modelspec.library.operations import Array
from modelspec.workflow.analytic.laws import Law

STEP = 1 / 64
_TIMES = np.arange(-320, 321) * STEP
TAILS = special.expit(-np.pi * np.sinh(abs(_TIMES)))  # the probability beyond each node, down to 1e-101
WEIGHTS = STEP * np.pi * np.cosh(_TIMES) * TAILS * (1 - TAILS)
CORE = TAILS > 1e-7
MIDDLE = len(_TIMES) // 2


def nodes_of(law: Law) -> Array:
    """Ascending, though rounding makes some equal in the tails."""
    x = np.concatenate([law.quantile(TAILS[:MIDDLE]), law.upper_quantile(TAILS[MIDDLE:])])
    return np.where(np.isnan(x), np.where(_TIMES < 0, *law.support), x)


def usable_nodes(law: Law, x: Array, values: Array) -> slice | None:
    """The nodes round the middle that have finite values and are clear of the ends. None if too much is left out."""
    lower, upper = law.support
    clear = np.isfinite(values) & (x > lower + 1e-290) & (x < upper - 1e-11)
    start = max(np.flatnonzero(~clear[:MIDDLE]), default=-1) + 1
    stop = MIDDLE + min(np.flatnonzero(~clear[MIDDLE:]), default=MIDDLE + 1)
    return slice(start, stop) if max(TAILS[start], TAILS[stop - 1]) < 1e-5 else None


def moments(values: Array, usable: slice) -> tuple[float, float] | None:
    """The mean and sd of a monotone function, infinite where its tails are too heavy. None if it isn't smooth.

    Beyond the usable nodes, the function is taken to go on as a power of the tail's probability.
    """
    centred, powers = values - values[MIDDLE], np.zeros(2)
    ends = (
        (usable.start, usable.start + 4, slice(None, usable.start)),
        (usable.stop - 1, usable.stop - 5, slice(usable.stop, None)),
    )
    with np.errstate(all="ignore"):
        for side, (last, inner, beyond) in enumerate(ends):
            powers[side] = np.log(centred[last] / centred[inner]) / np.log(TAILS[inner] / TAILS[last])
            centred[beyond] = centred[last] * (TAILS[last] / TAILS[beyond]) ** min(powers[side], 1)
        if (unbounded := powers > 0.999).any():
            return float(np.sum(centred[[0, -1]][unbounded] * np.inf)), np.inf
        shift, coarse = WEIGHTS @ centred, 2 * WEIGHTS[::2] @ centred[::2]
        if not abs(shift - coarse) <= 1e-7 * (WEIGHTS @ abs(centred)):
            return None
        sd = np.inf if (powers > 0.499).any() else np.sqrt(WEIGHTS @ (centred - shift) ** 2)
    return float(values[MIDDLE] + shift), float(sd)
