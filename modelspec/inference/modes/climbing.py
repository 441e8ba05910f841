"""Climb a log density: Newton's method, with BFGS updates between Hessians where those are costly."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit

from modelspec.engine.density import Floats
from modelspec.inference.modes.curvature import Target, hessian_in, improved, settled

_MOST_HESSIANS = 60
_DIFFERENCE = 1e-4  # in standard deviations
_LEVEL = 1e-3  # the squared distance left to the top, in standard deviations, that counts as none
_RUNAWAY = 1e3  # a standard deviation this many times the size of the point is no real one
_SHORTER = (4.0 ** -np.arange(1, 4), 4.0 ** -np.arange(4, 20, 1.5))
_LONGER = 2.0 ** np.arange(1, 7, 1.5)
_FREE_STEPS = 3  # in which a climb can settle on a ridge of its own, before it is asked whether it is coming home
_ALONG_THE_WAY = expit(np.linspace(-5, 5, 11))  # closer at the ends, where a narrow peak has its valley


@dataclass(frozen=True, eq=False)
class Peak:
    """Where a climb has got to. `reached`: the density is level there, and curves down in every direction."""

    point: Floats
    value: float
    gradient: Floats
    basis: Floats
    reached: bool = False

    @cached_property
    def log_mass(self) -> float:
        return self.value + np.linalg.slogdet(self.basis)[1]

    @cached_property
    def inverse_basis(self) -> Floats:
        return np.linalg.inv(self.basis)

    def squared_distances(self, points: Floats) -> Floats:
        """To a point, or to each row of points, in standard deviations."""
        return np.square((points - self.point) @ self.inverse_basis.T).sum(axis=-1)

    def covers(self, other: "Peak") -> bool:
        """Whether `other` is in the bulk of this peak, at the height that the curvature predicts."""
        squared = self.squared_distances(other.point)
        return bool(squared < self.point.size + 2 and abs(self.value - other.value - squared / 2) < 0.5 + squared / 4)


def climb_from_each(
    target: Target, starts: Floats, earlier: Sequence[Peak] = (), home: Peak | None = None
) -> list[Peak]:
    """The earlier peaks, and then one for each start. Climbs that meet share one."""
    peaks = list(earlier)
    for start in starts:
        peaks.append(climb(target, start, [peak for peak in dict.fromkeys(peaks) if peak.reached], home))
    return peaks


def climb(target: Target, start: Floats, known: Sequence[Peak] = (), home: Peak | None = None) -> Peak:
    """Ends early on one of the `known` peaks, whose curvature also guides the first steps.

    A climb from far out takes many steps, and mostly comes `home`. It ends there once the straight way is all uphill.
    """
    values, gradients = target(start[None])
    here = Peak(start, values[0], gradients[0], known[0].basis if known else np.eye(start.size))
    steps_between, steps = 1 + start.size // 4, 0
    for round_ in range(max(12, _MOST_HESSIANS - start.size // 4)):
        distance = np.inf
        if round_ or not known:
            basis, distance = improved(
                here.basis, hessian_in(here.basis, target, here.point, _DIFFERENCE, here.gradient)
            )
            here = replace(here, basis=basis)
        if _is_level(here) and distance < 4:
            return replace(_step(target, here) or here, basis=here.basis, reached=True)
        for step in range(steps_between):
            moved = _step(target, here) or _step_afresh(target, here)
            if moved is None:
                if step == 0 and round_ > 4:
                    return here
                break
            here, steps = moved, steps + 1
            if met := next((peak for peak in known if peak.covers(here)), None):
                return met
            if home and steps >= _FREE_STEPS and _is_all_uphill(target, here, home):
                return home
            if _is_level(here):
                break
    return here


def usable_basis(target: Target, peak: Peak) -> Floats | None:
    """Where a climb stalls, as on the kink of a Laplace prior, the curvature across a standard deviation may do."""
    if peak.reached:
        return peak.basis
    basis, is_settled = settled(peak.basis, target, peak.point, 1.0, 4.0)
    return basis if is_settled else None


def _is_all_uphill(target: Target, here: Peak, peak: Peak) -> bool:
    way = peak.point - here.point
    if not here.gradient @ way > 0:
        return False
    values, gradients = target(here.point + _ALONG_THE_WAY[:, None] * way)
    return bool((gradients @ way > 0).all() and (np.diff([here.value, *values, peak.value]) > 0).all())


def _is_level(here: Peak) -> bool:
    return bool(np.square(here.gradient @ here.basis).sum() < _LEVEL)


def _step(target: Target, here: Peak) -> Peak | None:
    """A Newton step, made shorter or longer until it gains. None if none does."""
    slope = here.gradient @ here.basis
    direction, promised = here.basis @ slope, slope @ slope

    def best_of(lengths: NDArray) -> tuple[float, float, Floats]:
        values, gradients = target(here.point + lengths[:, None] * direction)
        values[~np.isfinite(values + gradients.sum(axis=1))] = -np.inf
        best = values.argmax()
        return values[best], lengths[best], gradients[best]

    value, length, gradient = best_of(np.ones(1))
    if value > here.value and gradient @ direction > 0.3 * promised:
        value, length, gradient = max((value, length, gradient), best_of(_LONGER), key=lambda trial: trial[0])
    for lengths in _SHORTER:
        if not value > here.value:
            value, length, gradient = best_of(lengths)
    if not value > here.value:
        return None
    basis = _updated(here.basis, length * slope, slope - gradient @ here.basis)
    return Peak(here.point + length * direction, value, gradient, basis)


def _step_afresh(target: Target, here: Peak) -> Peak | None:
    """Far out towards a bound the density is a straight slope, on which a basis grows until no step is short enough."""
    if np.abs(here.basis).max() < _RUNAWAY * (1 + np.abs(here.point).max()):
        return None
    moved = _step(target, replace(here, basis=np.eye(here.point.size)))
    return moved if moved and moved.value > here.value + 1 else None


def _updated(basis: Floats, move: Floats, change: Floats) -> Floats:
    """The BFGS update in product form, for a move and the fall in the gradient, both in the basis."""
    bend = move @ change
    if not 1e-6 * np.linalg.norm(move) * np.linalg.norm(change) < bend < np.inf or bend < 1e-6 * (move @ move):
        return basis
    return basis + np.outer(basis @ move, move / np.sqrt(bend * (move @ move)) - change / bend)
