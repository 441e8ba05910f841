"""The kernels of a Gaussian process, and its value at new points given those at its nodes."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from importlib import import_module
from typing import Any
from zlib import crc32

import numpy as np
from numpy.typing import NDArray

type Array = NDArray[np.float64]
type Apply = Callable[..., Any]  # applies an operation, given by name, to arrays or to expressions

JITTER = 1e-9  # added to each node's variance, as a share of it, so that close nodes still have a Cholesky factor
WAVES = 64  # in one path of the prior. Its mean and covariance are exact with any number; with these it is near Normal.
FREQUENCIES_PER_WAVE = 64


@dataclass(frozen=True)
class Kernel:
    """`correlation` takes the distance in units of the length.

    Its spectrum is Student's t with `freedom` degrees of freedom (Rasmussen and Williams, 2006, section 4.2).
    `first_nodes` is about how many nodes follow a curve with a few turns: a rougher one needs more.
    """

    name: str
    correlation: Callable[[Apply, Any], Any]
    freedom: float
    first_nodes: int
    is_periodic: bool = False


def _squared_exponential(f: Apply, distance: Any) -> Any:
    return f("exp", -0.5 * (distance * distance))


def _matern52(f: Apply, distance: Any) -> Any:
    scaled = math.sqrt(5) * distance
    return (1 + scaled + scaled * scaled / 3) * f("exp", -scaled)


def _matern32(f: Apply, distance: Any) -> Any:
    scaled = math.sqrt(3) * distance
    return (1 + scaled) * f("exp", -scaled)


KERNELS = (
    Kernel("squared_exponential", _squared_exponential, math.inf, 36),
    Kernel("matern52", _matern52, 5, 72),
    Kernel("matern32", _matern32, 3, 120),
    Kernel("exponential", lambda f, distance: f("exp", -distance), 1, 300),
    Kernel("periodic", _squared_exponential, math.inf, 36, is_periodic=True),
)


def coordinates(kernel: Kernel, points: Array, lengths: Array, period: float) -> Array:
    """The points where the kernel's distance is the plain one. A periodic input goes round a circle."""
    if not kernel.is_periodic:
        return points / lengths
    angles = points * (2 * math.pi / period)
    return np.hstack([np.cos(angles) / lengths, np.sin(angles) / lengths])


def correlations(kernel: Kernel, first: Array, second: Array) -> Array:
    """The correlation of each of the `first` coordinates with each of the `second`."""
    distances = import_module("scipy.spatial.distance").cdist(first, second)
    return kernel.correlation(lambda name, operand: getattr(np, name)(operand), distances)


def find_point(*operands: Array) -> Array:
    """The operation that gives each point's position among the rows of its last operand: -1 for a new point."""
    *inputs, table = operands
    points = np.stack(_lined_up(inputs), axis=-1)
    is_finite = np.isfinite(points).all(axis=-1)
    distances, positions = import_module("scipy.spatial").KDTree(table[0]).query(points[is_finite])
    found = np.full(is_finite.shape, np.nan)
    found[is_finite] = np.where(distances == 0, positions, -1)
    return found


def extend_process(*operands: Array) -> Array:
    """The operation that gives a process at any points: its first operand at fitted ones, and a draw at new ones.

    The operands are those of `ir.GaussianProcess.at`. The randomness comes from the draw's own values, so a draw has
    one whole path, whichever points are asked for together.
    """
    *pointwise, nodes, values, sd, lengths, period, kernel_number = operands
    if not (pointwise[1] < 0).any():
        return pointwise[0]
    fitted, position, label, *inputs = _lined_up(pointwise)
    kernel, count = KERNELS[int(kernel_number[0])], max(map(len, operands))
    result = np.array(np.broadcast_to(fitted, (count, *fitted.shape[1:]))).reshape(count, -1)
    values = values.reshape(len(values), -1, values.shape[-1])
    centre = nodes[0].mean(axis=0)
    for draw in range(count):
        labels, is_new = _of(label, draw).ravel(), _of(position, draw).ravel() < 0
        points = np.stack([_of(column, draw).ravel() for column in inputs], axis=-1)
        scales = _of(lengths, draw), float(_of(period, draw))
        at_nodes = coordinates(kernel, nodes[0] - centre, *scales)
        for chosen in np.unique(labels[is_new & ~np.isnan(labels)]):
            rows = is_new & (labels == chosen)
            at_points = coordinates(kernel, points[rows] - centre, *scales)
            given = _of(values, draw)[int(chosen)]
            result[draw, rows] = _conditional_path(kernel, at_nodes, given, float(_of(sd, draw)), at_points)
    return result.reshape(count, *fitted.shape[1:])


def _of(draws: Array, draw: int) -> Array:
    return draws[draw % len(draws)]


def _lined_up(arrays: Sequence[Array]) -> Sequence[Array]:
    """Single numbers and columns, each after its axis of draws, in one shape."""
    rank = max(array.ndim for array in arrays)
    return np.broadcast_arrays(*(array.reshape(*array.shape, *(1,) * (rank - array.ndim)) for array in arrays))


def _conditional_path(kernel: Kernel, nodes: Array, values: Array, sd: float, points: Array) -> Array:
    """A path of the prior, moved to pass through `values` (Matheron's rule; Wilson and others, 2020)."""
    if not (np.isfinite(nodes).all() and np.isfinite(values).all()):
        return np.full(len(points), np.nan)
    rng = np.random.default_rng(crc32(values.tobytes()))
    both = np.vstack([nodes, points])
    prior = sd * _prior_path(kernel, both, rng)
    missed = values - prior[: len(nodes)] - sd * math.sqrt(JITTER) * rng.standard_normal(len(nodes))
    related = correlations(kernel, both, nodes)
    weights = import_module("scipy.linalg.lapack").dposv(related[: len(nodes)] + JITTER * np.eye(len(nodes)), missed)[1]
    return prior[len(nodes) :] + related[len(nodes) :] @ weights


def _prior_path(kernel: Kernel, points: Array, rng: np.random.Generator) -> Array:
    """A sum of waves with Normal coefficients, and with a frequency from each band of the kernel's spectrum."""
    speeds, shares = _spectrum(kernel.freedom, points.shape[1])
    chosen = np.arange(WAVES) * FREQUENCIES_PER_WAVE + rng.integers(FREQUENCIES_PER_WAVE, size=WAVES)
    directions = rng.standard_normal((points.shape[1], WAVES))
    turns = points @ (directions * (speeds[chosen] / np.linalg.norm(directions, axis=0))) + rng.random(WAVES)
    turns -= np.rint(turns)
    waves = np.cos(turns.astype(np.float32) * np.float32(2 * math.pi))  # far quicker, and rounds below the jitter
    return waves @ (rng.rayleigh(size=WAVES) * np.sqrt(shares[chosen]))


@cache
def _spectrum(freedom: float, dimensions: int) -> tuple[Array, Array]:
    """Frequencies in turns, and the variance that each stands for in a path.

    They crowd into the spectrum's tail, which is all that is left unknown close to the nodes.
    """
    special, count = import_module("scipy.special"), WAVES * FREQUENCIES_PER_WAVE
    even = (np.arange(count) + 0.5) / count
    if math.isinf(freedom):
        squares = special.chdtri(dimensions, even**3)
    else:
        squares = freedom * (1 / special.betaincinv(freedom / 2, dimensions / 2, even**3) - 1)
    return np.sqrt(squares) / (2 * math.pi), 3 * even**2 / WAVES
