"""The curvature of a log density, kept as a basis: a matrix whose columns are steps of one standard deviation.

Differences are taken along the basis, and then improve it. So a Hessian too ill-conditioned to store, as for a
predictor whose mean is a million times its spread, is found in two or three rounds.
"""

from collections.abc import Callable

import numpy as np

from modelspec.engine.density import Floats

type Target = Callable[[Floats], tuple[Floats, Floats]]  # rows of points to their values and gradients

_WIDE_DIFFERENCE = 0.3  # in standard deviations
_MOST_GROWTH, _MOST_SHRINKAGE = 1e3, 1e-8  # of a step in one round


def hessian_in(basis: Floats, target: Target, point: Floats, step: float, gradient: Floats | None = None) -> Floats:
    """Of minus the density. Given the `gradient` at the point, differences are one-sided, for half the work."""
    ahead = target(point + step * basis.T)[1]
    change = (target(point - step * basis.T)[1] - ahead) / 2 if gradient is None else gradient - ahead
    return change @ basis / step


def improved(basis: Floats, hessian: Floats) -> tuple[Floats, float]:
    """The basis in which this Hessian's size is 1 in every direction, and how far from that the old one was.

    The distance is a ratio of curvatures, and infinite unless the density curves down in every direction.
    """
    broken = ~(np.abs(hessian) < 1e100).all(axis=1)  # `eigh` fails where squares overflow
    if broken.any():
        return basis * np.where(broken, 1e-3, 1.0), np.inf
    scales = np.clip(np.abs(hessian.diagonal()) ** -0.5, _MOST_SHRINKAGE, _MOST_GROWTH)
    curvatures, directions = np.linalg.eigh((hessian + hessian.T) / 2 * scales * scales[:, None])
    lengths = np.clip(np.abs(curvatures) ** -0.5, _MOST_SHRINKAGE, _MOST_GROWTH)
    distance = np.exp(2 * (np.abs(np.log(scales)).max() + np.abs(np.log(lengths)).max()))
    return (basis * scales) @ (directions * lengths) @ directions.T, distance if curvatures[0] > 0 else np.inf


def settled(basis: Floats, target: Target, point: Floats, step: float, tolerance: float) -> tuple[Floats, bool]:
    """Improve a basis until a round changes it by less than the ratio `tolerance`, and tell whether one did."""
    for _ in range(5):
        basis, distance = improved(basis, hessian_in(basis, target, point, step))
        if distance < tolerance:
            return basis, True
    return basis, False


def mean_basis(basis: Floats, target: Target, points: Floats) -> Floats | None:
    """For the mean Hessian at draws from the density, which is positive definite even where no single one is.

    Differences are wide enough to feel a kink, and go forwards and backwards by turns, so that their errors cancel.
    """
    gradients = target(points)[1]
    basis = basis / np.sqrt(np.square(gradients @ basis).mean(axis=0))
    steps = _WIDE_DIFFERENCE * (-1) ** np.arange(len(points))
    for _ in range(3):
        if not np.isfinite(basis).all():
            return None
        each = [hessian_in(basis, target, *at) for at in zip(points, steps, gradients, strict=True)]
        if not (finite := [hessian for hessian in each if np.isfinite(hessian).all()]):
            return None
        basis, distance = improved(basis, np.mean(finite, axis=0))
        if distance < 1e3:
            break
    return basis
