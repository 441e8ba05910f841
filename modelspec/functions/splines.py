"""Cubic splines: their bases, and the one whose independent weights are the prior of a `Smooth`."""

from importlib import import_module

import numpy as np
from numpy.typing import NDArray

type Array = NDArray[np.float64]


def b_spline_basis(x: Array, knots: Array) -> Array:
    """The operation that gives the cubic B-spline basis. Beyond the outer knots, the end pieces carry on."""
    return import_module("scipy.interpolate").BSpline(knots[0], np.eye(knots.shape[1] - 4), 3)(x)


def smooth_basis(x: Array, knots: Array, coefficients: Array) -> Array:
    """The operation that gives a spline for each column of `coefficients`. Beyond the outer knots they are straight."""
    splines = import_module("scipy.interpolate").BSpline(knots[0], coefficients[0], 3)
    inside = x.clip(knots[0, 0], knots[0, -1])
    return splines(inside) + (x - inside)[..., None] * splines(inside, 1)


def smooth_knots(x: Array, size: int, ends: Array | None) -> Array:
    """The knots of a basis of `size` splines, at quantiles of the distinct `x`. The `ends` of a cycle are knots too."""
    if ends is None:
        inner = np.quantile(np.unique(x), np.linspace(0, 1, size - 2))
    else:
        inner = np.quantile(np.union1d(x, ends), np.linspace(0, 1, size + 1))
    return np.pad(inner, 3, "edge")


def smooth_coefficients(x: Array, knots: Array, is_cyclic: bool) -> Array:
    """The B-spline coefficients of the curves that a smooth weights with independent standard Normals.

    The weights' sum of squares is the curve's integrated squared second derivative, up to a factor (Wood, 2017,
    section 5.8). Over the rows `x` the curves are orthogonal and average 0, and their squares sum to 1 on average.
    Unless they are cyclic, a line of that size comes first.
    """
    b_spline = import_module("scipy.interpolate").BSpline
    x, knots = (x - knots[0]) / np.ptp(knots), (knots - knots[0]) / np.ptp(knots)
    bends = _white_second_derivatives(np.diff(knots[3:-3]), is_cyclic)
    curves = b_spline(knots[2:-2], bends, 1).antiderivative(2).c[: len(knots) - 4]
    line = (knots[1:-3] + knots[2:-2] + knots[3:-1]) / 3  # the coefficients of x itself
    design = b_spline.design_matrix(x, knots, 3)
    if is_cyclic:
        curves = curves - np.outer(line, curves[-1] - curves[0])
    else:
        line = (line - x.mean()) / x.std()
        curves = curves - np.outer(line, (design @ line) @ (design @ curves) / len(x))
    curves = curves - (design @ curves).mean(axis=0)
    at_rows = design @ curves
    curves = curves @ np.linalg.eigh(at_rows.T @ at_rows)[1] * (np.sqrt(len(x)) / np.linalg.norm(at_rows))
    curves *= np.where(curves[0] < 0, -1, 1)  # an eigenvector's sign would follow the rounding
    return curves if is_cyclic else np.column_stack([line, curves])


def _white_second_derivatives(widths: Array, is_cyclic: bool) -> Array:
    """Broken lines, as their values at the knots, that are orthonormal. Cyclic ones join up and integrate to 0."""
    areas = (np.append(widths, 0) + np.append(0, widths)) / 2
    products = np.diag(2 * areas / 3) + np.diag(widths / 6, 1) + np.diag(widths / 6, -1)
    lines = np.linalg.inv(np.linalg.cholesky(products)).T
    if not is_cyclic:
        return lines
    conditions = np.stack([areas @ lines, lines[0] - lines[-1]])
    return lines @ np.linalg.svd(conditions)[2][2:].T
