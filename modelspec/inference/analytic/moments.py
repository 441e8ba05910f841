"""The mean and sd of a function of one quantity, which may rest on its far tails or not exist at all."""

import math

import numpy as np
from scipy import special

from modelspec import ir
from modelspec.functions.operations import OPERATIONS, Array
from modelspec.inference.analytic.continuous import Conjugate
from modelspec.inference.analytic.counts import MOST_VALUES, Discrete
from modelspec.inference.analytic.nodes import MIDDLE, TAILS, WEIGHTS
from modelspec.inference.analytic.reduction import Reduced

NEGLIGIBLE = 1e-12  # of a moment
MOST_EXTRAPOLATED = 1e-4  # the share of a moment that may lie beyond the usable nodes
LEVEL = 1e-3  # a log integrand that falls by less in the last step is level: rounding out there is up to 1e-4
LOG_HUGE = 1e4  # so far beyond the floats that what comes after can't matter
FAR = 2.0 ** np.arange(37)  # distances in spreads: further out, the log density is lost in rounding
STEPS = np.linspace(0, 1, len(FAR))  # towards a finite end, on the log scale
NEAREST_ZERO, NEAREST_ONE = 1e-280, 1e-11  # how close to an end floating point can tell a point from it


def continuous_moments(
    reduced: Reduced, distribution: Conjugate, values: Array, usable: slice
) -> tuple[float, float] | None:
    """The mean and sd of a monotone function that has `values` at the nodes. None if they can't be found."""
    centre = float(values[MIDDLE])
    centred = _extrapolated(values - centre, usable)
    signs = np.sign(centred[[usable.start, usable.stop - 1]])
    tails = [_Tail(reduced, distribution, centre, side) for side in (0, 1)]
    found: list[float] = []
    for order in (1, 2):
        diverging = [tail.diverges(order) for tail in tails]
        if any(diverging):
            mean = centre + found[0] if found else sum(sign * math.inf for sign in signs[diverging].tolist())
            return mean, math.inf
        moment = _by_nodes(centred, usable, order, tails)
        if moment is None:
            with np.errstate(over="ignore"):
                moment = float(signs**order @ np.exp([tail.log_integral(order) for tail in tails]))
        if math.isnan(moment):
            return None
        found.append(moment)
    return centre + found[0], _sd(*found)


def count_moments(reduced: Reduced, distribution: Discrete, values: Array) -> tuple[float, float] | None:
    """The mean and sd of any function of a count, which has `values` at those listed. None if they can't be found."""
    centre = float(values[distribution.masses.argmax()])
    centre = centre if math.isfinite(centre) else 0.0
    found: list[float] = []
    for order in (1, 2):
        moment = _count_moment(reduced, distribution, values, centre, order)
        if moment is None:
            return None
        if not math.isfinite(moment):
            return (centre + found[0] if found else moment), math.inf
        found.append(moment)
    return centre + found[0], _sd(*found)


def _count_moment(reduced: Reduced, distribution: Discrete, values: Array, centre: float, order: int) -> float | None:
    possible = distribution.masses > 0
    with np.errstate(all="ignore"):
        terms = distribution.masses[possible] * (values[possible] - centre) ** order
        listed, size = float(terms.sum()), float(abs(terms).sum())
    if distribution.log_mass is None:
        return listed
    log_mass = distribution.log_mass

    def log_terms(counts: Array) -> Array:
        with np.errstate(all="ignore"):
            return order * log_size(reduced, centre, counts) + log_mass(counts)

    def signs(counts: Array) -> Array:
        return np.sign(reduced.at(counts) - centre) ** order

    far = distribution.values[-1] * FAR
    heights = log_terms(far) + np.log(far)
    if _diverges(heights):
        last = far[np.isfinite(heights)][-1]
        return float(np.sum(signs(np.array([last, last + 1])))) * math.inf  # NaN where the signs alternate
    near = np.unique(np.floor(np.linspace(0, distribution.values[0], len(FAR))))[:-1]  # counts below those listed
    if math.isfinite(size) and _is_negligible(np.concatenate([heights, log_terms(near)]), size):
        return listed
    weighty = np.flatnonzero(~(heights < np.nanmax([*heights, *log_terms(distribution.values)]) + math.log(NEGLIGIBLE)))
    end = far[min(weighty.max(initial=-1) + 1, len(far) - 1)]
    if end > MOST_VALUES:
        return None
    counts = np.arange(end + 1)
    with np.errstate(all="ignore"):
        log_total, sign = special.logsumexp(log_terms(counts), b=signs(counts), return_sign=True)
        return None if np.isnan(log_total) else float(sign * np.exp(log_total))


def _sd(first: float, second: float) -> float:
    """From the first two moments about any point."""
    return math.sqrt(max(second - first * first, 0)) if math.isfinite(second) else math.inf


def _extrapolated(centred: Array, usable: slice) -> Array:
    """Beyond the usable nodes, the function is taken to go on as a power of the tail's probability."""
    ends = (
        (usable.start, usable.start + 4, slice(None, usable.start)),
        (usable.stop - 1, usable.stop - 5, slice(usable.stop, None)),
    )
    with np.errstate(all="ignore"):
        for last, inner, beyond in ends:
            power = np.log(centred[last] / centred[inner]) / np.log(TAILS[inner] / TAILS[last])
            centred[beyond] = centred[last] * (TAILS[last] / TAILS[beyond]) ** min(power, 1)
    return centred


def _by_nodes(centred: Array, usable: slice, order: int, tails: list["_Tail"]) -> float | None:
    """A moment by tanh-sinh quadrature. None if some of it lies beyond the nodes, and NaN if it isn't smooth."""
    with np.errstate(all="ignore"):
        terms = WEIGHTS * centred**order
        size = float(abs(terms).sum())
    if not math.isfinite(size) or abs(terms[[0, -1]]).max() > NEGLIGIBLE * size:
        return None
    if size - abs(terms[usable]).sum() > MOST_EXTRAPOLATED * size:
        return None
    if not all(_is_negligible(tail.heights(order)[tail.is_beyond_nodes], size) for tail in tails):
        return None
    is_smooth = abs(terms.sum() - 2 * terms[::2].sum()) <= 1e-7 * size  # half the nodes give the same
    return float(terms.sum()) if is_smooth or order == 2 else math.nan


class _Tail:
    """The half of `distribution` on one `side` of its median, 0 below and 1 above, at points ever nearer to its end."""

    def __init__(self, reduced: Reduced, distribution: Conjugate, centre: float, side: int) -> None:
        self.reduced, self.distribution, self.centre = reduced, distribution, centre
        self.median, spread = distribution.median_and_spread
        end, direction = distribution.support[side], 2 * side - 1
        if math.isinf(end):
            self.origin, self.direction, self.distances = self.median, direction, spread * FAR
        else:
            nearest = min(NEAREST_ONE if end else NEAREST_ZERO, abs(self.median - end) / 2)
            self.origin, self.direction = end, -direction
            self.distances = abs(self.median - end) ** (1 - STEPS) * nearest**STEPS
        self.log_sizes, self.log_masses = self._logs(np.log(self.distances))
        beyond = distribution.above if side else distribution.below
        self.is_beyond_nodes = beyond(self.origin + self.direction * self.distances) < TAILS[0]

    def heights(self, order: int) -> Array:
        """The log of a moment's integrand, over the log of the distance."""
        with np.errstate(invalid="ignore"):
            return order * self.log_sizes + self.log_masses

    def diverges(self, order: int) -> bool:
        return _diverges(self.heights(order))

    def log_integral(self, order: int) -> float:
        """The log of this half of a moment. NaN if it can't be followed to the end."""
        from scipy.integrate import tanhsinh  # slow to import, and seldom needed

        def height(log_distance: Array) -> Array:
            log_sizes, log_masses = self._logs(log_distance)
            return np.maximum(order * log_sizes + log_masses, -LOG_HUGE)

        edges, heights = np.log(self.distances), self.heights(order)
        if self.origin == self.median:
            edges = np.concatenate([edges[:1] + math.log(NEGLIGIBLE), edges])
        with np.errstate(all="ignore"):
            cells = tanhsinh(height, np.minimum(edges[:-1], edges[1:]), np.maximum(edges[:-1], edges[1:]), log=True)
            fall = (heights[-2] - heights[-1]) / abs(edges[-1] - edges[-2])
            rest = heights[-1] - np.log(fall) if np.isfinite(heights[-1]) else heights[-1]  # as a power goes on
            total = float(special.logsumexp([*cells.integral.real, rest]))
            is_settled = special.logsumexp(cells.error.real) < total + math.log(1e-6)
        return total if is_settled else math.nan

    def _logs(self, log_distance: Array) -> tuple[Array, Array]:
        x = self.origin + self.direction * np.exp(log_distance)
        with np.errstate(all="ignore"):
            return log_size(self.reduced, self.centre, x), self.distribution.log_density(x) + log_distance


def _diverges(heights: Array) -> bool:
    """Whether a log integrand has stopped falling where it is last seen: at the end, or beyond all floats."""
    seen = heights[np.isfinite(heights)]
    if len(seen) < 2 or not (np.isfinite(heights[-1]) or seen[-1] > LOG_HUGE):
        return False
    return bool(seen[-1] > seen[-2] - LEVEL)


def _is_negligible(heights: Array, size: float) -> bool:
    with np.errstate(over="ignore"):
        return not (np.exp(heights[np.isfinite(heights)]) > NEGLIGIBLE * size).any()


def log_size(reduced: Reduced, centre: float, x: Array) -> Array:
    """log |f(x) - centre| for the function f, even where f(x) overflows."""

    def combine(node: ir.Expr, operands: list[tuple[Array, Array]]) -> tuple[Array, Array]:
        values = [value for value, _ in operands]
        if not isinstance(node, ir.Apply):
            value = np.full(x.shape, node.value) if isinstance(node, ir.Const) else x
            return value, np.log(abs(value))
        value = OPERATIONS[node.operation].numpy(*values)
        beyond_floats = ~np.isfinite(value) | (value == 0)
        size = np.log(abs(value))
        if beyond_floats.any():
            size = np.where(
                beyond_floats, _log_size_of(node.operation, values, [log for _, log in operands], size), size
            )
        return value, size

    with np.errstate(all="ignore"):
        return ir.fold(reduced.expression - centre, combine)[1]


def _log_size_of(operation: str, values: list[Array], logs: list[Array], otherwise: Array) -> Array:
    """The log of the size of an operation's result, from its operands and the logs of their sizes."""
    match operation:
        case "exp":
            return values[0]
        case "expm1":
            return np.where(values[0] > 0, values[0], otherwise)
        case "sinh" | "cosh":
            return np.where(values[0] == 0, otherwise, abs(values[0]) - math.log(2))
        case "pow":
            return values[1] * logs[0]
        case "sqrt":
            return logs[0] / 2
        case "neg" | "abs":
            return logs[0]
        case "mul":
            return np.sum(logs, axis=0)
        case "div":
            return logs[0] - logs[1]
        case "add" | "sub":
            signs = np.sign(values)
            signs[1:] *= -1 if operation == "sub" else 1
            largest = np.max(logs, axis=0)
            relative = np.log(abs(np.sum(signs * np.exp(logs - largest), axis=0)))
            return np.where(np.isinf(largest), largest, largest + relative)
    return otherwise
