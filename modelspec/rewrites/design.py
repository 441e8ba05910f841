"""Design matrices: from the terms of a linear predictor, and back to expressions."""

from collections.abc import Iterable

import numpy as np
from scipy import sparse

from modelspec import ir
from modelspec.functions.operations import Array
from modelspec.ir.facts.linear_terms import Atom, Linear
from modelspec.rewrites.algebra import total

GATHER_COST = 8  # of one indexed element, in entries of a dense matrix
SPARSE_COST = 4  # of one entry of a sparse matrix, likewise
SMALL_MATRIX = 1000  # entries that cost less than one more instruction
LEAST_PADDED = 20_000  # entries of a ragged gather, from which a kernel repays its loading


class Columns:
    """The elements of some atoms, end to end."""

    def __init__(self, atoms: Iterable[Atom]) -> None:
        self.spans: dict[Atom, slice] = {}
        self.size = 0
        for atom in dict.fromkeys(atoms):
            self.spans[atom] = slice(self.size, self.size + atom.size)
            self.size += atom.size

    def matrix(self, linear: Linear) -> sparse.csr_array:
        """The design of a vector's terms."""
        (rows,), width = linear.shape, len(linear.terms)
        weights, places = np.empty((rows, width)), np.empty((rows, width), np.int32)
        for k, term in enumerate(linear.terms):
            weights[:, k], places[:, k] = term.weight, term.index + self.spans[term.atom].start
        matrix = sparse.csr_array((weights.ravel(), places.ravel(), np.arange(rows + 1) * width), (rows, self.size))
        matrix.sum_duplicates()
        return matrix

    def product(self, matrix: sparse.sparray | Array) -> ir.Expr:
        """`matrix` times the elements: one dense product, and a sparse one for each atom that rows read little of."""
        entries = sparse.coo_array(matrix)
        entries.eliminate_zeros()
        rows, parts, vectors, blocks = entries.shape[0], [], [], []
        for atom, span in self.spans.items():
            inside = (entries.col >= span.start) & (entries.col < span.stop)
            if not inside.any():
                continue
            row, column, weight = entries.row[inside], entries.col[inside] - span.start, entries.data[inside]
            used, place = np.unique(column, return_inverse=True)
            padded = rows * np.bincount(row).max()
            if padded > max(LEAST_PADDED, 2 * len(row)):
                parts.append(sparse_product(sparse.csr_array((weight, (row, column)), (rows, atom.size)), atom.vector))
                continue
            if rows * len(used) > SMALL_MATRIX + GATHER_COST * padded:
                parts.append(_gathered(atom, rows, row, column, weight))
                continue
            blocks.append(np.zeros((rows, len(used))))
            blocks[-1][row, place] = weight
            vectors.append(atom.expression if not atom.shape else _elements(atom, used))
        return total([*parts, *([_dense_product(blocks, vectors)] if blocks else [])])


def sparse_product(matrix: sparse.csr_array, vector: ir.Expr) -> ir.Expr:
    """`matrix` times `vector`, at a cost that follows its entries."""
    matrix.eliminate_zeros()
    if matrix.shape[0] * matrix.shape[1] <= SPARSE_COST * matrix.nnz:
        return ir.apply("matvec", ir.const(matrix.toarray()), vector)
    return ir.apply("sparse_matvec", *map(ir.const, (matrix.indptr, matrix.indices, matrix.data)), vector)


def _elements(atom: Atom, used: np.ndarray) -> ir.Expr:
    return atom.vector if len(used) == atom.size else ir.take(atom.vector, ir.const(used))


def _dense_product(blocks: list[Array], coefficients: list[ir.Expr]) -> ir.Expr:
    if len(blocks) == 1 and not coefficients[0].rank:
        return ir.const(blocks[0][:, 0]) * coefficients[0]
    order = sorted(range(len(blocks)), key=lambda k: coefficients[k].rank)
    scalars = [one for one in coefficients if not one.rank]
    vectors = [*([ir.apply("stack", *scalars)] if scalars else []), *(one for one in coefficients if one.rank)]
    vector = ir.apply("concatenate", *vectors) if len(vectors) > 1 else vectors[0]
    return ir.apply("matvec", ir.const(np.hstack([blocks[k] for k in order])), vector)


def _gathered(atom: Atom, rows: int, row: np.ndarray, column: np.ndarray, weight: Array) -> ir.Expr:
    """Each row's few entries side by side, padded with zeros."""
    order = np.argsort(row, kind="stable")
    row = row[order]
    place = np.arange(len(row)) - np.searchsorted(row, row)
    weights, index = np.zeros((place.max() + 1, rows)), np.full((place.max() + 1, rows), column[0])
    weights[place, row], index[place, row] = weight[order], column[order]
    vector = atom.vector
    if len(weights) <= 3:
        return total(ir.const(one) * ir.take(vector, ir.const(at)) for one, at in zip(weights, index, strict=True))
    return ir.apply("sum", ir.const(weights.T) * ir.take(vector, ir.const(index.T)))
