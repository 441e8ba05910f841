"""Effects that are a linear map of independent Normal weights: those that sum to zero, and those of neighbouring areas.

A saved fit holds the weights. So each map is one that has no arbitrary signs or order, as eigenvectors would.
"""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from modelspec.functions.operations import Array
from modelspec.ir.expressions import Expr, apply, const, take

if TYPE_CHECKING:
    from scipy.sparse import csr_array

type Positions = NDArray[np.intp]


class ZeroSums:
    """Vectors that sum to zero within sets, each from a vector of free values. Lengths and angles are kept.

    `sets` numbers each element's set from 0, and is -1 for an element in none. A set's last element is not free.
    The map is the Householder reflection that PyMC's `ZeroSumTransform` uses.
    """

    def __init__(self, sets: Positions) -> None:
        self._sets = sets.clip(min=0)
        is_member = sets >= 0
        sizes = np.bincount(sets[is_member], minlength=1)
        lasts = np.zeros(len(sizes), np.intp)
        np.maximum.at(lasts, sets[is_member], np.flatnonzero(is_member))
        self._last = lasts[self._sets]
        self.is_free = ~is_member | (self._last != np.arange(len(sets)))
        root = np.sqrt(sizes.clip(min=1))[self._sets]
        self._share_of_sum = is_member / np.where(self.is_free, root * (root + 1), root)
        self._share_of_last = is_member / (root + 1)
        self._sets_of_free = sets[self.is_free]

    def constrained(self, free: Expr) -> Expr:
        """All the elements, from the free values."""
        own = take(free, const((np.cumsum(self.is_free) - 1).clip(min=0))) * const(self.is_free)
        order = np.argsort(self._sets_of_free, kind="stable")
        running = apply("cumsum", take(free, const(order)))
        before = np.searchsorted(self._sets_of_free[order], self._sets, side="left") - 1
        end = np.searchsorted(self._sets_of_free[order], self._sets, side="right") - 1
        sums: Expr = take(running, const(end.clip(min=0)))
        if (before >= 0).any():
            sums = sums - take(running, const(before.clip(min=0))) * const(before >= 0)
        return own - sums * const(self._share_of_sum)

    def free(self, values: Array) -> Array:
        """The inverse along the last axis, which is also the transpose for values that sum to zero."""
        return (values - values[..., self._last] * self._share_of_last)[..., self.is_free]

    @property
    def basis(self) -> Array:
        """The map as a matrix, with a column for each free value."""
        basis = (self._sets[:, None] == self._sets_of_free) * -self._share_of_sum[:, None]
        basis[self.is_free, np.arange(basis.shape[1])] += 1
        return basis


@dataclass(frozen=True, eq=False)
class ZeroSumEffects:
    """An array that sums to zero along each axis of its `shape`."""

    shape: tuple[int, ...]
    rule = "must sum to zero along each index"

    @property
    def weight_count(self) -> int:
        return math.prod(size - 1 for size in self.shape)

    @property
    def marginal_sds(self) -> Array:
        """Of the effects, where the weights are standard."""
        return np.full(self.shape, math.sqrt(self.weight_count / math.prod(self.shape)))

    @cached_property
    def _steps(self) -> list[ZeroSums]:
        """Each gives one more axis of the flattened array its last element."""
        steps, shape = [], [size - 1 for size in self.shape]
        for axis, size in enumerate(self.shape):
            shape[axis] = 1
            lines = np.arange(math.prod(shape)).reshape(shape)
            shape[axis] = size
            steps.append(ZeroSums(np.broadcast_to(lines, shape).ravel()))
        return steps

    def effects(self, weights: Expr) -> Expr:
        for step in self._steps:
            weights = step.constrained(weights)
        return self._shaped(weights)

    def as_product(self, weights: Expr) -> Expr:
        """The same effects as a matrix times the weights, which costs more, but can be read as linear."""
        basis = self._steps[0].basis
        for step in self._steps[1:]:
            basis = step.basis @ basis
        return self._shaped(apply("matvec", const(basis), weights))

    def weights(self, effects: Array) -> Array:
        values = effects.ravel()
        for step in reversed(self._steps):
            values = step.free(values)
        return values

    def _shaped(self, flat: Expr) -> Expr:
        if len(self.shape) == 1:
            return flat
        return take(flat, const(np.arange(math.prod(self.shape)).reshape(self.shape)))


@dataclass(frozen=True, eq=False)
class AreaEffects:
    """An intrinsic conditional autoregression on `count` areas. Each row of `pairs` has two neighbours' positions.

    Each connected piece sums to zero, and the geometric mean of its variances is that of one weight. An island is a
    weight by itself (Freni-Sterrantino, Ventrucci and Rue, 2018).
    """

    count: int
    pairs: Positions
    rule = "must sum to zero over each connected piece of the map"

    @property
    def weight_count(self) -> int:
        return int(self.zero_sums.is_free.sum())

    @cached_property
    def is_island(self) -> NDArray[np.bool_]:
        return np.bincount(self.pairs.ravel(), minlength=self.count) == 0

    @cached_property
    def zero_sums(self) -> ZeroSums:
        sets = np.full(self.count, -1)
        sets[~self.is_island] = np.unique(self._pieces[~self.is_island], return_inverse=True)[1]
        return ZeroSums(sets)

    @property
    def pieces_by_size(self) -> list[Positions]:
        """For each size of connected piece but 1, a matrix with a row of areas for each such piece."""
        order = np.argsort(self._pieces, kind="stable")
        sizes = np.bincount(self._pieces)[self._pieces[order]]
        return [order[sizes == size].reshape(-1, size) for size in np.unique(sizes[sizes > 1])]

    @property
    def basis(self) -> Array:
        """The matrix that takes the weights to the effects."""
        return self._basis_and_scales[0]

    @property
    def marginal_sds(self) -> Array:
        """Of the effects, where the weights are standard."""
        return np.linalg.norm(self.basis, axis=1)

    @property
    def scales(self) -> Array:
        """For each area, the precision of its difference from a neighbour, where the weights are standard."""
        return self._basis_and_scales[1]

    @property
    def precision(self) -> "csr_array":
        """Of the effects, where the weights are standard."""
        return (self._unscaled_precision * self.scales[:, None]).tocsr()

    def effects(self, weights: Expr) -> Expr:
        return apply("matvec", const(self.basis), weights)

    def weights(self, effects: Array) -> Array:
        return (self.precision @ effects) @ self.basis

    @cached_property
    def _unscaled_precision(self) -> "csr_array":
        from scipy import sparse

        one_way = sparse.coo_array((np.ones(len(self.pairs)), tuple(self.pairs.T)), (self.count, self.count))
        adjacency = one_way + one_way.T
        return (sparse.diags_array(adjacency.sum(axis=1) + self.is_island) - adjacency).tocsr()

    @cached_property
    def _pieces(self) -> Positions:
        from scipy.sparse.csgraph import connected_components

        return connected_components(self._unscaled_precision, directed=False)[1]

    @cached_property
    def _basis_and_scales(self) -> tuple[Array, Array]:
        from scipy import linalg

        sums = self.zero_sums
        contrasts = sums.basis
        root = linalg.cholesky(sums.free((self._unscaled_precision @ contrasts).T), lower=True, overwrite_a=True)
        basis = linalg.solve_triangular(root, contrasts.T, lower=True, overwrite_b=True).T
        mean_logs = np.bincount(self._pieces, np.log(np.vecdot(basis, basis))) / np.bincount(self._pieces)
        scales = np.exp(mean_logs)[self._pieces]
        return basis / np.sqrt(scales)[:, None], scales


type LinkedEffects = ZeroSumEffects | AreaEffects
