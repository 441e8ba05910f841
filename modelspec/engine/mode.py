"""The mode of a density, and its curvature there."""

from dataclasses import dataclass

import numpy as np

from modelspec.engine.blas import one_blas_thread
from modelspec.engine.climbing import Peak, climb_from_each
from modelspec.engine.curvature import settled
from modelspec.engine.density import Density, Floats
from modelspec.engine.scouting import leads_from
from modelspec.engine.starts import find_starts

_STARTS, _MORE_STARTS = 4, 16
_MOST_OTHERS = 3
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


def find_modes(density: Density, seed: int) -> list[Mode]:
    """The highest place that a few climbs lead to, and then the weightiest of their other peaks."""
    rng = np.random.default_rng(seed)
    starts = find_starts(density, _STARTS, rng)
    with np.errstate(all="ignore"), one_blas_thread():
        highest, *others = sorted(dict.fromkeys(find_peaks(density, starts, rng)), key=lambda peak: -peak.value)
        others = sorted((peak for peak in others if peak.reached), key=lambda peak: -peak.log_mass)
        return [_as_mode(density, peak) for peak in (highest, *others[:_MOST_OTHERS])]


def _as_mode(density: Density, peak: Peak) -> Mode:
    point, factor, sound = _polished(density, peak) if peak.reached else (peak.point, peak.basis, False)
    inverse = np.linalg.inv(factor) if sound else np.linalg.pinv(np.nan_to_num(factor))
    return Mode(point, inverse.T @ inverse, sound, factor)


def find_peaks(density: Density, starts: Floats, rng: np.random.Generator) -> list[Peak]:
    """A peak for each start. Those that the highest leads to follow and, if any differ, those of more starts."""
    peaks = climb_from_each(density.values_and_gradients, starts)
    if (top := max(peaks, key=lambda peak: peak.value)).reached:
        others = climb_from_each(density.values_and_gradients, leads_from(density, top), peaks)[len(peaks) :]
        peaks += [peak for peak in others if peak.reached]
    if sum(peak.reached for peak in set(peaks)) > 1:
        return climb_from_each(density.values_and_gradients, find_starts(density, _MORE_STARTS, rng), peaks)
    return peaks


def _polished(density: Density, peak: Peak) -> tuple[Floats, Floats, bool]:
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
