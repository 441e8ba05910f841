"""A shorter vector of residuals with the same sum of squares, for every value of the coefficients.

Orthogonal transformations only: forming X'X would lose twice the digits.
"""

import numpy as np
from numpy.typing import NDArray

from modelspec.functions.operations import Array
from modelspec.ir.facts.linear_terms import Linear, Term
from modelspec.ir.row_cells import RowCells
from modelspec.rewrites.design import Columns

BLOCK_ENTRIES = 8000  # a block that stays in cache, and is too small for BLAS to start threads
ROUNDING = 1e-14


def triangle(residual: Linear, columns: Columns) -> Array:
    """The R factor of the design, with the offset as its last column. Taken a block of rows at a time."""
    (rows,), width = residual.shape, columns.size + 1
    step, factor = max(BLOCK_ENTRIES // width, 4 * width), np.zeros((0, width))
    for start in range(0, rows, step):
        part, count = slice(start, start + step), min(step, rows - start)
        block = np.zeros((count + len(factor), width), order="F")
        block[count:], block[:count, -1] = factor, _part(residual.offset, part)
        for term in residual.terms:
            down = np.arange(count) if term.index.ndim else slice(count)
            block[down, columns.spans[term.atom].start + _part(term.index, part)] += _part(term.weight, part)
        factor = np.linalg.qr(block, mode="r")
    return factor


def _part(array: NDArray, rows: slice | NDArray[np.intp]) -> NDArray:
    return array[rows] if array.ndim else array


def by_cell(residual: Linear, cells: RowCells, pool: bool) -> tuple[Linear, NDArray[np.intp]]:
    """A QR in each cell, within which every index is constant; also a row of the cell behind each new row.

    With `pool`, what the indexed terms leave over is reduced for all cells together.
    """
    terms = sorted(residual.terms, key=lambda term: not term.index.ndim)
    arrays = [
        np.array(np.broadcast_to(array, residual.shape)) for array in (*(t.weight for t in terms), residual.offset)
    ]
    local = sum(term.index.ndim for term in terms) if pool else len(arrays)
    factor, rows = _gram_schmidt(arrays, local, cells)
    if pool:
        shared = [
            Term(term.atom, term.index, array) for term, array in zip(terms[local:], arrays[local:], strict=False)
        ]
        columns = Columns(term.atom for term in shared)
        rest = triangle(Linear(residual.shape, arrays[-1], tuple(shared)), columns)
        places = [columns.spans[term.atom].start + int(term.index) for term in shared]
        factor = np.hstack([factor, np.vstack([np.zeros((local, len(rest))), rest.T[[*places, -1]]])])
        rows = np.concatenate([rows, np.zeros(len(rest), np.intp)])
    short = (Term(term.atom, _part(term.index, rows), weight) for term, weight in zip(terms, factor, strict=False))
    return Linear(rows.shape, factor[-1], tuple(short)), rows


def _gram_schmidt(arrays: list[Array], count: int, cells: RowCells) -> tuple[Array, NDArray[np.intp]]:
    """Take the first `count` arrays out of the later ones, in place, in all cells at once.

    Modified Gram-Schmidt, whose R is as accurate as Householder's. Returns R transposed, less its rows of zeros.
    """
    sizes = [np.sqrt(cells.sums(array * array)) for array in arrays[:count]]
    blocks, rows = [], []
    for k in range(count):
        block = np.zeros((len(arrays), len(cells)))
        block[k] = np.sqrt(cells.sums(arrays[k] * arrays[k]))
        live = block[k] > ROUNDING * sizes[k]
        unit = arrays[k] / np.where(live, block[k], np.inf)[cells.of_row]
        for later in range(k + 1, len(arrays)):
            block[later] = cells.sums(unit * arrays[later])
            arrays[later] -= unit * block[later][cells.of_row]
        blocks.append(block[:, live])
        rows.append(cells.example[live])
    return np.hstack(blocks), np.concatenate(rows)
