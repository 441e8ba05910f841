"""A density as a function of a few of its coordinates."""

from dataclasses import dataclass

import numpy as np

from modelspec.engine.density import Coordinates, Density, Floats

_MOST_CELLS = 2_000_000  # of whole points at once, which is 16 MB


@dataclass(frozen=True, eq=False)
class Section:
    """The coordinates in `block` vary, and the others stay as they are in `held`."""

    density: Density
    held: Floats
    block: Coordinates

    @property
    def size(self) -> int:
        return self.block.size

    @property
    def smallest_first(self) -> Coordinates:
        """As for a `Density`. A block is already in that order."""
        return np.arange(self.size)

    def whole(self, parts: Floats) -> Floats:
        """The density's own points, for rows of values of the block."""
        points = np.tile(self.held, (len(parts), 1))
        points[:, self.block] = parts
        return points

    def values_and_gradients(self, parts: Floats) -> tuple[Floats, Floats]:
        values, gradients = np.empty(len(parts)), np.empty(parts.shape)
        step = 1 + _MOST_CELLS // self.held.size
        for start in range(0, len(parts), step):
            rows = slice(start, start + step)
            values[rows], slopes = self.density.values_and_gradients(self.whole(parts[rows]))
            gradients[rows] = slopes[:, self.block]
        return values, gradients
