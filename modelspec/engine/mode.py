"""The mode of a density, and its curvature there."""

from dataclasses import dataclass

import numpy as np

from modelspec.engine.blas import one_blas_thread
from modelspec.engine.climbing import Peak, climb_from_each
from modelspec.engine.curvature import settled
from modelspec.engine.density import Density, Floats
from modelspec.engine.starts import find_starts

_STARTS, _MORE_STARTS = 4, 16
_DIFFERENCE = 1e-3
_LIKELY = 12.0  # a fall in log density that may still hold some of the posterior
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


def find_mode(density: Density, seed: int) -> Mode:
    """The highest of the modes that a few climbs lead to."""
    rng = np.random.default_rng(seed)
    starts = find_starts(density, _STARTS, rng)
    with np.errstate(all="ignore"), one_blas_thread():
        peak = max(find_peaks(density, starts, rng), key=lambda peak: peak.value)
        point, factor, sound = _polished(density, peak) if peak.reached else (peak.point, peak.basis, False)
        inverse = np.linalg.inv(factor) if sound else np.linalg.pinv(np.nan_to_num(factor))
        return Mode(point, inverse.T @ inverse, sound, factor)


def find_peaks(density: Density, starts: Floats, rng: np.random.Generator) -> list[Peak]:
    """A peak for each start. If they differ there may be a higher one still, and those of more starts follow."""
    peaks = climb_from_each(density.values_and_gradients, starts)
    peaks = climb_from_each(density.values_and_gradients, _likely_mirror_images(density, peaks), peaks)
    if sum(peak.reached for peak in set(peaks)) > 1:
        return climb_from_each(density.values_and_gradients, find_starts(density, _MORE_STARTS, rng), peaks)
    return peaks


def _likely_mirror_images(density: Density, peaks: list[Peak]) -> Floats:
    """A sign that the data can't tell, or an angle that wraps round, has another mode across 0 from the one found.

    Each coordinate is mirrored alone, and then all of them. A few of the images that are far off but high are kept.
    """
    top = max(peaks, key=lambda peak: peak.value)
    if not top.reached:
        return np.empty((0, density.size))
    images = top.point * np.vstack([1 - 2 * np.eye(density.size), -np.ones(density.size)])
    images = images[np.square((images - top.point) @ top.inverse_basis.T).sum(axis=1) / 2 > 2 * _LIKELY]
    falls = top.value - density.values_and_gradients(images)[0]
    return images[np.argsort(falls)[: min(_STARTS, np.sum(falls < _LIKELY))]]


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
