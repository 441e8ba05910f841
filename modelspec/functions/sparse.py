"""Sparse linear algebra in SciPy. The tape has its own kernels for these, which are what a fit runs.

Each operand has a leading axis of draws. A pattern is `starts` and `index`, as in a compressed sparse matrix, and is
the same for all draws. That of a factor L D L' has L's entries below the diagonal, column by column, with all fill.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

type Array = NDArray[np.float64]


def sparse_matvec(starts: Array, index: Array, weights: Array, vector: Array) -> Array:
    """A known matrix, stored row by row, times a vector."""
    from scipy import sparse

    shape = starts.shape[-1] - 1, vector.shape[-1]
    return vector @ sparse.csr_array((weights[0], index[0].astype(int), starts[0].astype(int)), shape).T


def sparse_factor(starts: Array, index: Array, entries: Array) -> Array:
    """D and then L's entries, from a matrix's diagonal and then its entries. NaN unless it is positive definite."""
    from scipy import sparse
    from scipy.sparse.linalg import splu

    size = starts.shape[-1] - 1
    rows, columns = index[0].astype(int), np.repeat(np.arange(size), np.diff(starts[0]).astype(int))
    factors = np.full(entries.shape, np.nan)
    for factor, own in zip(factors, entries, strict=True):
        below = _below_diagonal(starts, index, own[size:])
        matrix = (below + below.T + sparse.diags_array(own[:size])).tocsc()
        try:
            found = splu(matrix, permc_spec="NATURAL", diag_pivot_thresh=0, options={"SymmetricMode": True})
        except RuntimeError:  # singular
            continue
        if (found.U.diagonal() > 0).all():
            places = found.perm_c
            factor[:] = np.concatenate(
                [found.U.diagonal()[places], sparse.csc_array(found.L)[places[rows], places[columns]]]
            )
    return factors


def sparse_solve(starts: Array, index: Array, entries: Array, vector: Array, transposed: bool) -> Array:
    """The solution of L x = `vector`, or of L' x = `vector`. L has ones on its diagonal."""
    from scipy.sparse.linalg import spsolve_triangular

    count = max(len(entries), len(vector))
    solved = np.array(np.broadcast_to(vector, (count, vector.shape[-1])))
    for draw, own in enumerate(np.broadcast_to(entries, (count, entries.shape[-1]))):
        below = _below_diagonal(starts, index, own)
        matrix = below.T if transposed else below
        solved[draw] = spsolve_triangular(matrix, solved[draw], lower=not transposed, unit_diagonal=True)
    return solved


def _below_diagonal(starts: Array, index: Array, entries: Array) -> Any:
    from scipy import sparse

    size = starts.shape[-1] - 1
    return sparse.csc_array((entries, index[0].astype(int), starts[0].astype(int)), (size, size))
