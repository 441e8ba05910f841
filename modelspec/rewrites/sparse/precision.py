"""The precision Q and the pull b of a Gaussian stand-in, -x'Qx / 2 + b'x, as functions of the other parameters.

Each entry of either is a known sum of a few *features*: products of two coefficients and a row's precision.
"""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from modelspec import ir
from modelspec.functions.operations import Array
from modelspec.ir.facts.linear_terms import Atom
from modelspec.rewrites.design import Columns, sparse_product
from modelspec.rewrites.sparse.affine import Block, Positions
from modelspec.rewrites.sparse.ordering import Pattern
from modelspec.rewrites.sparse.stand_ins import Rows

LONG_ROW = 100  # entries. A row with more, such as a sum over a map, would fill the factor.
MOST_LONG_ROWS = 40  # that are kept apart, at a solve each. A map of 4,000 areas has no more long pieces.


@dataclass(frozen=True, eq=False)
class Design:
    """The entries of all rows, in the order of the rows. The column `size` holds the rows' constants.

    An entry is `weight * values[coefficient]`, and a row is divided by `values[scale]`. The share `ridge` is added
    to the diagonal of Q.
    """

    size: int
    values: ir.Expr
    row: Positions
    column: Positions
    weight: Array
    coefficient: Positions
    scale: Positions
    ridge: float = 0.0

    @property
    def lengths(self) -> Positions:
        return np.bincount(self.row, minlength=len(self.scale))

    @property
    def long_rows(self) -> Positions:
        rows = np.flatnonzero(np.bincount(self.row[self.column < self.size]) > LONG_ROW)
        return rows if len(rows) <= MOST_LONG_ROWS else rows[:0]

    @property
    def pair_count(self) -> float:
        """About how many `pairs` there are."""
        return float(np.square(np.delete(self.lengths, self.long_rows), dtype=float).sum() / 2)

    def pairs(self) -> tuple[Positions, Positions]:
        """The entries that multiply to give Q's lower triangle, without the long rows."""
        first, second = self._side_by_side((self.column < self.size) & ~np.isin(self.row, self.long_rows))
        kept = self.column[second] <= self.column[first]
        return first[kept], second[kept]

    def precision(self, pattern: Pattern) -> ir.Expr:
        """Q's entries in the order of `pattern`, without the long rows."""
        first, second = self.pairs()
        places = pattern.entry(self.column[first], self.column[second])
        return self._sums(
            first, second, places, pattern.size + len(pattern.rows), 1 + self.ridge * (places < self.size)
        )

    def pull(self, pattern: Pattern) -> ir.Expr:
        second, first = self._side_by_side(self.column == self.size, self.column < self.size)
        return self._sums(first, second, pattern.place[self.column[first]], self.size, -np.ones(len(first)))

    def long_row(self, pattern: Pattern, row: int) -> ir.Expr:
        """Its coefficients over its scale."""
        own = (self.row == row) & (self.column < self.size)
        used, places = np.unique(self.coefficient[own], return_inverse=True)
        matrix = sparse.csr_array((self.weight[own], (pattern.place[self.column[own]], places)), (self.size, len(used)))
        return sparse_product(matrix, self._at(used) / self._at(self.scale[row]))

    def _side_by_side(self, firsts: np.ndarray, seconds: np.ndarray | None = None) -> tuple[Positions, Positions]:
        """Each of the entries `firsts` with each of the `seconds` in its row. By default they are the same."""
        first, second = np.flatnonzero(firsts), np.flatnonzero(firsts if seconds is None else seconds)
        lengths = np.bincount(self.row[second], minlength=len(self.scale))
        starts, counts = (np.cumsum(lengths) - lengths)[self.row[first]], lengths[self.row[first]]
        partners = np.arange(counts.sum()) + np.repeat(starts - (np.cumsum(counts) - counts), counts)
        return np.repeat(first, counts), second[partners]

    def _sums(self, first: Positions, second: Positions, places: Positions, size: int, factors: Array) -> ir.Expr:
        if not len(first):
            return ir.const(np.zeros(size))
        left, right = np.sort([self.coefficient[first], self.coefficient[second]], axis=0)
        shape = (1 + max(self.coefficient.max(), self.scale.max()),) * 3
        keys, feature = np.unique(
            np.ravel_multi_index((left, right, self.scale[self.row[first]]), shape), return_inverse=True
        )
        lefts, rights, scales = map(self._at, np.unravel_index(keys, shape))
        weights = factors * self.weight[first] * self.weight[second]
        matrix = sparse.csr_array((weights, (places, feature)), (size, len(keys)))
        return sparse_product(matrix, lefts * rights / (scales * scales))

    def _at(self, positions: Positions) -> ir.Expr:
        return ir.take(self.values, ir.const(positions))


def design_of(block: Block, stand_in: list[Rows]) -> Design:
    pieces = [block.pieces(rows.linear) or [] for rows in stand_in]
    unit = Atom(ir.const(1.0), ())
    coefficients = [piece.coefficient or unit for own in pieces for piece in own]
    atoms = Columns([unit, *coefficients, *(rows.scale.atom for rows in stand_in if rows.scale)])
    entries, scales, start = [], [], 0
    for rows, own in zip(stand_in, pieces, strict=True):
        (count,) = rows.linear.shape
        for piece in own:
            coefficient = atoms.spans[piece.coefficient or unit].start + piece.index
            entries.append(np.broadcast_arrays(start + np.arange(count), piece.column, piece.weight, coefficient))
        scales.append(
            np.broadcast_to(atoms.spans[rows.scale.atom].start + rows.scale.index if rows.scale else 0, count)
        )
        start += count
    row, column, weight, coefficient = map(np.concatenate, zip(*entries, strict=True))
    order = np.argsort(row, kind="stable")
    order = order[weight[order] != 0]
    values = ir.apply("concatenate", *(atom.vector for atom in atoms.spans))
    return Design(
        block.size, values, row[order], column[order], weight[order], coefficient[order], np.concatenate(scales)
    )
