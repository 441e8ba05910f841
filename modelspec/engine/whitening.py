"""A linear change of coordinates that undoes a posterior's correlations."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from modelspec.engine.density import Floats


@dataclass(frozen=True, eq=False)
class Whitening:
    """x = shift + scales * z + z[dense] @ columns, with `scales` 0 at the `dense` coordinates."""

    shift: Floats
    scales: Floats
    dense: NDArray[np.int64]
    columns: Floats

    @property
    def basis(self) -> Floats:
        basis = np.diag(self.scales)
        basis[:, self.dense] = self.columns.T
        return basis

    def to_points(self, z: Floats) -> Floats:
        return self.shift + self.scales * z + z[..., self.dense] @ self.columns

    def from_points(self, points: Floats) -> Floats:
        moves = points - self.shift
        leading = np.linalg.solve(self.columns[:, self.dense].T, moves[..., self.dense].T).T
        z = (moves - leading @ self.columns) / np.where(self.scales == 0, 1.0, self.scales)
        z[..., self.dense] = leading
        return z

    def slopes(self, gradients: Floats) -> Floats:
        """Gradients with respect to z, from those with respect to x."""
        slopes = self.scales * gradients
        slopes[..., self.dense] += gradients @ self.columns.T
        return slopes

    def stretched(self, factors: Floats) -> "Whitening":
        """The same, but that a unit of each z goes `factors` times as far."""
        return Whitening(self.shift, self.scales * factors, self.dense, self.columns * factors[self.dense, None])


def unchanged(shift: Floats) -> Whitening:
    return of_block(shift, np.arange(0), np.empty((0, 0)))


def of_block(shift: Floats, block: NDArray[np.int64], basis: Floats) -> Whitening:
    """Whitens the coordinates in `block`, and turns them as little as it can, so that each z stays near its x."""
    scales, columns = np.ones(shift.size), np.zeros((block.size, shift.size))
    scales[block] = 0.0
    if block.size:
        sds = np.linalg.norm(basis, axis=1)
        directions, lengths, _ = np.linalg.svd(basis / sds[:, None])
        columns[:, block] = (directions * lengths) @ directions.T * sds
    return Whitening(shift, scales, block, columns)
