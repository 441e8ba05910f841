"""An order of elimination that keeps a Cholesky factor sparse, and the factor's pattern in that order."""

import math
from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import spilu

from modelspec.rewrites.sparse.affine import Positions

DENSE_DEGREE = 10  # times the root of the size: as in AMD, an element with more neighbours is put last unexamined


@dataclass(frozen=True, eq=False)
class Pattern:
    """Element i is eliminated at `place[i]`. `starts` and `rows` are the factor's columns, below its diagonal."""

    place: Positions
    starts: Positions
    rows: Positions

    @property
    def size(self) -> int:
        return len(self.place)

    @property
    def columns(self) -> Positions:
        return np.repeat(np.arange(self.size), np.diff(self.starts))

    def only(self, kept: np.ndarray) -> "Pattern":
        """With some of its entries. That will do for a solve, but not for a factor."""
        return Pattern(self.place, np.append(0, kept.cumsum())[self.starts], self.rows[kept])

    @property
    def work(self) -> int:
        """The multiply-adds of one factor."""
        counts = np.diff(self.starts)
        return int((counts * (counts + 1) // 2).sum())

    def entry(self, first: Positions, second: Positions) -> Positions:
        """Where the matrix's entry for each pair of elements is kept: the diagonal comes first, then the columns."""
        row, column = (
            np.maximum(self.place[first], self.place[second]),
            np.minimum(self.place[first], self.place[second]),
        )
        keys = self.columns * self.size + self.rows
        return np.where(row == column, row, self.size + np.searchsorted(keys, column * self.size + row))


def find_pattern(size: int, first: Positions, second: Positions, most_work: float) -> Pattern | None:
    """For a symmetric matrix with entries at these pairs. None if factoring would take more multiply-adds."""
    apart = first != second
    one_way = sparse.csr_array((np.ones(apart.sum()), (first[apart], second[apart])), (size, size))
    graph = ((one_way + one_way.T) != 0).astype(float)
    order = _by_least_degree(graph)
    above = sparse.triu(graph[order][:, order], format="csr")
    neighbours, starts = above.indices.tolist(), above.indptr.tolist()
    inherited: dict[int, set[int]] = {}
    rows: list[int] = []
    ends, work = [0], 0
    for column in range(size):
        own = inherited.pop(column, set())
        own.update(neighbours[starts[column] : starts[column + 1]])
        below = sorted(own)
        work += len(below) * (len(below) + 1) // 2
        if work > most_work:
            return None
        if len(below) > 1:
            inherited.setdefault(below[0], set()).update(below[1:])
        rows += below
        ends.append(len(rows))
    return Pattern(np.argsort(order), np.array(ends), np.array(rows, np.intp))


def _by_least_degree(graph: sparse.csr_array) -> Positions:
    """SciPy gives SuperLU's ordering only with a factor, so this asks for the roughest."""
    is_dense = np.diff(graph.indptr) > DENSE_DEGREE * math.sqrt(graph.shape[0])
    rest = np.flatnonzero(~is_dense)
    if len(rest):
        matrix = (graph[rest][:, rest] + len(rest) * sparse.eye_array(len(rest))).tocsc()
        options = {"SymmetricMode": True}
        rough = spilu(matrix, drop_tol=1, permc_spec="MMD_AT_PLUS_A", diag_pivot_thresh=0, options=options)
        rest = rest[np.argsort(rough.perm_c)]
    return np.concatenate([rest, np.flatnonzero(is_dense)])
