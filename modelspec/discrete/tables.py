"""For each row of a line, its log density at all values of the discrete elements that it reads."""

import math
from collections.abc import Collection, Iterator
from dataclasses import dataclass

import numpy as np

from modelspec import ir
from modelspec.discrete.comparisons import comparisons_of
from modelspec.discrete.lines import Line
from modelspec.discrete.substitution import Cells, Structure, Substitution, Tangled
from modelspec.discrete.sums import Sheet, as_matrix
from modelspec.discrete.unknowns import Index
from modelspec.functions.operations import Array
from modelspec.ir.row_cells import cells_of
from modelspec.messages import Span

MOST_TERMS = 5_000_000  # in one table. A gradient then takes some 20 ms, and a fit ten minutes.
# A few states of many rows get an expression each, which can drop what that state makes 0 and need pick no rows.
MOST_APART, FEWEST_ROWS_APART = 4, 100
FEWEST_FOR_RUNNING_SUMS = 5  # values of a change point. With fewer, a term for each is no more work.


@dataclass(frozen=True, eq=False)
class Table:
    """Row r reads `elements[r]`. At their offsets i, j, ..., it adds the entry `cells[r, i, j, ...]` of `source`.

    The elements of a column belong to one parameter. A cell is -1 where an element has no such value.
    `spans` are those of the lines that went into it.
    """

    source: ir.Ref
    elements: Index
    cells: Index
    spans: frozenset[Span]


@dataclass(frozen=True, eq=False)
class Terms:
    """The entries of `source` that hold each of a line's `rows`, with -1 for none. Rows are flat places in its mask."""

    source: ir.Ref
    rows: Index
    cells: Index


def elements_read(structure: Structure, line: Line) -> Iterator[tuple[Index, Index]]:
    """Groups of the line's rows that read the same parameters, each with a matrix of the elements that they read."""
    rows, read = np.flatnonzero(line.mask), []

    def note(elements: Index) -> Array:
        read.append(elements.reshape(len(rows), -1))
        return structure.unknowns.lowest[np.where(elements < 0, elements.max(), elements)]

    if not len(rows):
        return
    Substitution(structure, note, surveying=True)(line.density, _cells(line, rows))
    elements = np.sort(np.hstack([np.full((len(rows), 1), -1), *read]), axis=1)
    elements[:, 1:][elements[:, 1:] == elements[:, :-1]] = -1
    elements.sort(axis=1)
    owners = np.where(elements < 0, -1, structure.unknowns.owners[elements])
    kinds = cells_of(owners.T, len(rows))
    for group, first in enumerate(kinds.example):
        own = kinds.of_row == group
        yield rows[own], elements[own][:, owners[first] >= 0]


class Tabulation:
    """Makes the table of some `rows` of a line, which read `elements`."""

    def __init__(self, structure: Structure, sheet: Sheet, line: Line, rows: Index, elements: Index) -> None:
        self.structure, self.unknowns, self.sheet = structure, structure.unknowns, sheet
        self.line, self.rows, self.elements = line, rows, elements
        self.widths: list[int] = self.unknowns.widths[self.unknowns.owners[elements[0]]].tolist()

    def table(self) -> tuple[Table, Terms]:
        for column in np.argsort(self.widths)[::-1].tolist():
            if (changes := self._changes(column)) is not None:
                return self._by_running_sums(column, changes)
        terms = self._terms(self._offsets(self.widths))
        return Table(terms.source, self.elements, terms.cells, frozenset([self.line.span])), terms

    def _offsets(self, widths: list[int]) -> Index:
        """Every mix of the elements' offsets, as (row, i, j, ..., column)."""
        if len(self.rows) * math.prod(widths) > MOST_TERMS:
            raise Tangled
        grid = np.moveaxis(np.indices(widths), 0, -1)
        return np.broadcast_to(grid, (len(self.rows), *grid.shape))

    def _terms(self, offsets: Index) -> Terms:
        counts = self.unknowns.counts[self.elements]
        exists = (offsets < np.expand_dims(counts, tuple(range(1, offsets.ndim - 1)))).all(axis=-1)
        cells, states = np.full(exists.shape, -1), np.arange(exists[0].size).reshape(exists.shape[1:])
        parts = [exists]
        if states.size <= MOST_APART and len(self.rows) >= FEWEST_ROWS_APART:
            parts = [part for state in states.flat if (part := exists & (states == state)).any()]
        pieces: list[ir.Ref] = []
        for part in parts:
            piece, entries = self._piece(np.nonzero(part)[0], offsets[part])
            cells[part] = entries + sum(self.sheet.sizes[earlier] for earlier in pieces)
            pieces.append(piece)
        if len(pieces) > 1:
            joined = ir.apply("concatenate", *pieces)
            pieces = [self.sheet.define("log_terms", joined, int(cells.max()) + 1, self.line.span)]
        return Terms(pieces[0], self.rows, cells)

    def _piece(self, places: Index, offsets: Index) -> tuple[ir.Ref, Index]:
        """The distinct terms of the rows at `places` with their elements at `offsets`, and each one's entry."""
        density, substitution = self._written(places, offsets)
        firsts = entries = np.arange(len(places))
        parts = list(ir.nodes(density))
        if self.sheet.merges and substitution.whole.isdisjoint(parts):
            listed = [node for node in parts if isinstance(node, ir.Const) and node in substitution.listed]
            columns = [column for node in listed for column in node.value.reshape(len(places), -1).T]
            alike = cells_of(columns, len(places))
            firsts, entries = alike.example, alike.of_row
        if len(firsts) < len(places):
            density, _ = self._written(places[firsts], offsets[firsts])
        return self.sheet.define("log_terms", density, len(firsts), self.line.span), entries

    def _written(self, places: Index, offsets: Index, watch: Collection[ir.Expr] = ()) -> tuple[ir.Expr, Substitution]:
        """The density of the rows at `places`, each with its elements at those offsets."""
        own, lowest = self.elements[places], self.unknowns.lowest

        def valuation(elements: Index) -> Array:
            flat = elements.reshape(len(places), -1)
            values = lowest[np.where(flat < 0, flat.max(), flat)]
            for column in range(own.shape[1]):
                values += (flat == own[:, [column]]) * offsets[:, [column]]
            return values.reshape(elements.shape)

        substitution = Substitution(self.structure, valuation, watch)
        return substitution(self.line.density, _cells(self.line, self.rows[places])), substitution

    def _changes(self, column: int) -> Index | None:
        """For each row, the first offset of a change point from which its density differs, or else its count.

        None if the column's element is no change point, or if a row's density changes twice.
        """
        owners = self.unknowns.owners[self.elements[0]]
        if self.widths[column] < FEWEST_FOR_RUNNING_SUMS:
            return None
        tests = comparisons_of(self.structure.model, [self.line.density], self.unknowns.names[owners[column]])
        if not tests:
            return None
        places, counts = np.arange(len(self.rows)), self.unknowns.counts[self.elements[:, column]]

        def results(offset: Index) -> Array:
            offsets = np.zeros_like(self.elements)
            offsets[:, column] = np.minimum(offset, counts - 1)
            watched = self._written(places, offsets, tests)[1].watched
            return np.hstack([self.structure.evaluator(test).reshape(len(places), -1) for test in watched])

        first, same, changed = results(0 * counts), 0 * counts, counts
        while (changed - same > 1).any():  # each test changes once at most, so this is a bisection
            middle = (same + changed) // 2
            differs = (results(middle) != first).any(axis=1)
            same, changed = np.where(differs, same, middle), np.where(differs, middle, changed)
        return changed if np.array_equal(results(changed), results(counts)) else None

    def _by_running_sums(self, column: int, changes: Index) -> tuple[Table, Terms]:
        """Rows that read the same elements make one row of the table, from a term before and after the change."""
        order = [*(other for other in range(len(self.widths)) if other != column), column]
        *others, width = (self.widths[place] for place in order)
        offsets = self._offsets([*others, 2]).copy()
        offsets[..., 1, -1] = changes.reshape(-1, *(1,) * len(others))
        terms = self._terms(offsets[..., np.argsort(order)])
        kinds = cells_of(self.elements.T, len(self.rows))
        firsts, groups = kinds.example, kinds.of_row
        height = len(firsts) * math.prod(others)
        if height * width > MOST_TERMS:
            raise Tangled
        starts = width * np.arange(height).reshape(len(firsts), -1)[groups]
        cells = terms.cells.reshape(len(self.rows), -1, 2)

        def running(taken: Index, first: Index) -> ir.Expr:
            into = (starts + first[:, None])[taken >= 0]
            entering = self.sheet.gathered(terms.source, taken[taken >= 0], into, height * width)
            return ir.apply("flatten", ir.apply("cumsum", as_matrix(entering, height, width)))

        backwards = np.arange(height * width).reshape(height, width)[:, ::-1].ravel()
        total: ir.Expr = ir.take(running(cells[..., 0], width - changes), ir.const(backwards))
        if (cells[..., 1] >= 0).any():
            total = total + running(cells[..., 1], changes)
        source = self.sheet.define("running_sums", total, height * width, self.line.span)
        numbered = np.arange(height * width).reshape(len(firsts), *others, width)
        return Table(source, self.elements[firsts][:, order], numbered, frozenset([self.line.span])), terms


def _cells(line: Line, rows: Index) -> Cells:
    index = np.unravel_index(rows, line.mask.shape) if line.mask.ndim else ()
    return Cells(index[len(index) - line.density.rank :], np.ones(len(rows), bool))
