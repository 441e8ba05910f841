"""The mode of a density, and its curvature there."""

from dataclasses import dataclass

import numpy as np

from modelspec.engine.density import Density, Floats
from modelspec.inference.modes.climbing import Peak
from modelspec.inference.modes.curvature import settled

_DIFFERENCE = 1e-3
_LEAST_FALL = 0.01  # of the log density, a standard deviation from the mode; a normal's is 0.5


@dataclass(frozen=True, eq=False)
class Mode:
    """In unconstrained space. `hessian` is that of minus the log density, and `factor @ factor.T` is its inverse.

    `factor` keeps its digits where the Hessian is too ill-conditioned to invert.
    `sound`: the density falls away on every side, as it doesn't at a boundary, on a ridge or in a funnel.
    """

    point: Floats
    hessian: Floats
    sound: bool
    factor: Floats


def polished(density: Density, peak: Peak) -> Mode:
    """The mode that a climb ended at, to as many digits as the density has."""
    point, factor, sound = _at_the_top(density, peak) if peak.reached else (peak.point, peak.basis, False)
    inverse = np.linalg.inv(factor) if sound else np.linalg.pinv(np.nan_to_num(factor))
    return Mode(point, inverse.T @ inverse, sound, factor)


def _at_the_top(density: Density, peak: Peak) -> tuple[Floats, Floats, bool]:
    """Full Newton steps, judged by the gradient, since so near the top the value is too flat to judge them."""
    target, point, basis = density.values_and_gradients, peak.point, peak.basis
    for _ in range(8):
        basis, is_settled = settled(basis, target, point, _DIFFERENCE, 1.5)
        slope = density.value_and_gradient(point)[1] @ basis
        if not (is_settled and slope @ slope < 1):
            return point, basis, False
        point = point + basis @ slope
        if slope @ slope < 1e-13:
            break
    values = target(np.vstack([point, point + basis.T, point - basis.T]))[0]
    return point, basis, bool(slope @ slope < 1e-6 and (values[1:] < values[0] - _LEAST_FALL).all())
