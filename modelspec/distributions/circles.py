"""Statistics of values that go round a circle (Mardia and Jupp 2000, Directional Statistics)."""

import math
from dataclasses import dataclass

import numpy as np

from modelspec.functions.operations import Array

TURN = 2 * math.pi
ROUNDED_TURN = 0.1  # how far a range may be from a turn and still be meant as one, as `Uniform(-3.1, 3.1)` is


def is_one_turn(width: Array | float) -> bool:
    return bool(np.all(np.abs(width - TURN) < ROUNDED_TURN))


@dataclass(frozen=True)
class Circle:
    """Values a `period` apart are the same. A mean is given within half a period of `middle`."""

    period: float = TURN
    middle: float = 0.0

    def nearest(self, values: Array, to: Array | float) -> Array:
        """`values`, moved by whole periods to lie nearest `to`."""
        return values - self.period * np.round((values - to) / self.period)

    def mean(self, draws: Array, axis: int | None = -1) -> Array:
        """The mean direction."""
        direction = np.angle(self._resultant(draws, axis))
        return self.nearest(direction * self.period / TURN, self.middle)

    def sd(self, draws: Array, axis: int | None = -1) -> Array:
        """The circular sd, sqrt(-2 log R), where R is the length of the mean of the unit vectors."""
        deviations = (draws - self._centre(draws, axis)) * TURN / self.period
        shortfall = np.mean(2 * np.sin(deviations / 2) ** 2, axis=axis)  # 1 - R, with no cancellation
        return np.sqrt(-2 * np.log1p(-shortfall)) * self.period / TURN

    def unwrapped(self, draws: Array, axis: int | None = -1) -> Array:
        """The draws on a line: the circle is cut opposite their mean direction."""
        return self.nearest(draws, self._centre(draws, axis))

    def _centre(self, draws: Array, axis: int | None) -> Array:
        mean = self.mean(draws, axis)
        return mean if axis is None else np.expand_dims(mean, axis)

    def _resultant(self, draws: Array, axis: int | None) -> np.ndarray:
        return np.asarray(np.exp(1j * TURN / self.period * draws).mean(axis=axis))
