"""Vector loops over NumPy's arrays, for `bulk`."""

import math
from collections.abc import Callable

import numpy as np
from numba import types
from numpy.random import Generator

from modelspec.native import exponentials
from modelspec.native.compiling import NativeFunction
from modelspec.native.intrinsics import floats_at, inlined

_HALF_STEP = 2.0**-54  # of NumPy's uniform numbers. They start at 0, and this centres each in its step.
_SINE = tuple((-1) ** power / math.factorial(2 * power + 1) for power in range(11))
_COSINE = tuple((-1) ** power / math.factorial(2 * power) for power in range(11))


def _loop(function: Callable[[int, int, int], None]) -> NativeFunction:
    """It takes a count and two addresses."""
    return NativeFunction(function, types.void(types.int64, types.int64, types.int64))


@_loop
def _expit(count: int, source: int, target: int) -> None:
    values, results = floats_at(source), floats_at(target)
    for i in range(count):
        results[i] = exponentials.sigmoid(values[i])


@_loop
def _logistic_from_uniform(count: int, source: int, target: int) -> None:
    shares, results = floats_at(source), floats_at(target)
    for i in range(count):
        results[i] = exponentials.log((shares[i] + _HALF_STEP) / (1.0 - shares[i] - _HALF_STEP))


@inlined
def _series(c: tuple[float, ...], z: float) -> float:
    z2 = z * z
    z4 = z2 * z2
    low = c[0] + c[1] * z + z2 * (c[2] + c[3] * z)
    middle = c[4] + c[5] * z + z2 * (c[6] + c[7] * z)
    return low + z4 * (middle + z4 * (c[8] + c[9] * z + z2 * c[10]))


@_loop
def _normal_from_uniform(count: int, first: int, second: int) -> None:
    """Box and Muller's method, in place. Taylor's series are exact to rounding for half of its angle."""
    radii, angles = floats_at(first), floats_at(second)
    for i in range(count):
        radii[i] = math.sqrt(-2.0 * exponentials.log(radii[i] + _HALF_STEP))
    for i in range(count):
        radius, half = radii[i], math.pi * (angles[i] - 0.5)
        sine, cosine = half * _series(_SINE, half * half), _series(_COSINE, half * half)
        radii[i], angles[i] = radius * 2.0 * sine * cosine, radius * (cosine - sine) * (cosine + sine)


def _elementwise(loop: NativeFunction, values: np.ndarray) -> np.ndarray:
    source = np.require(values, float, ["C_CONTIGUOUS", "ALIGNED"])
    target = np.empty(source.shape)
    loop(source.size, source.ctypes.data, target.ctypes.data)
    return target


def expit(values: np.ndarray) -> np.ndarray:
    return _elementwise(_expit, values)


def standard_logistic(rng: Generator, shape: tuple[int, ...]) -> np.ndarray:
    return _elementwise(_logistic_from_uniform, rng.random(shape))


def standard_normal(rng: Generator, shape: tuple[int, ...]) -> np.ndarray:
    size = math.prod(shape)
    pairs = rng.random((2, (size + 1) // 2))
    _normal_from_uniform(pairs.shape[1], pairs[0].ctypes.data, pairs[1].ctypes.data)
    return pairs.ravel()[:size].reshape(shape)
