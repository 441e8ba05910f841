"""Variable elimination: the log of the sum, over all values of the elements, of the product of their tables.

Each round takes many elements that share no table, and sums them out at once. So one for each row or label takes a
single round, and each level of nesting one more. A Markov chain is halved in each round, or else goes whole to the
forward algorithm, which is quicker but runs only on the sampler's tape.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from modelspec import ir
from modelspec.discrete.sums import Sheet, as_matrix
from modelspec.discrete.tables import MOST_TERMS, Table
from modelspec.discrete.unknowns import Index, Unknowns
from modelspec.ir.facts.censoring import Mask
from modelspec.ir.row_cells import cells_of
from modelspec.messages import Span
from modelspec.rewrites.algebra import total


@dataclass(frozen=True, eq=False)
class Step:
    """The summing out of `elements`, each of which shares tables with its row of `neighbours`.

    `weights` holds log weights: for each kind, an array of `shape`, by each neighbour's offset and then the element's.
    `kinds` has the kind of each element, since many can have the same weights.
    """

    elements: Index
    neighbours: Index
    kinds: Index
    weights: ir.Ref
    shape: tuple[int, ...]


@dataclass(frozen=True, eq=False)
class Chain:
    """Markov chains of `elements` in time order, each with `states` values. The rest are the operands of `forward`."""

    elements: Index
    weights: ir.Ref
    moves: ir.Ref
    which: Index
    states: int


class TooManyTerms(Exception):
    """The lines at `spans` tie too many values together."""

    def __init__(self, spans: frozenset[Span]) -> None:
        self.spans = spans


def eliminate(
    sheet: Sheet, unknowns: Unknowns, tables: list[Table], series: Sequence[Index] = ()
) -> tuple[ir.Expr, list[Step], list[Chain]]:
    """The log of the sum, less that of the chains; the steps in their order; and the chains, which come after them.

    Each of the `series` lists elements in time order, which are left to the forward algorithm if they make chains.
    """
    steps, chains, left = [], [], np.ones(len(unknowns.owners), bool)
    while left.any():
        links = _links(tables, len(left))
        for order in series:
            if _is_chain(links, left, order):
                chain, tables = _chain(sheet, unknowns, tables, order)
                chains.append(chain)
                left[order] = False
        chosen = _cheapest_apart(unknowns, links, left)
        for elements, neighbours in _alike(unknowns, links, chosen):
            step, tables = _sum_out(sheet, unknowns, tables, elements, neighbours)
            steps.append(step)
        left &= ~chosen
    sums = [sheet.gathered(table.source, table.cells, 0 * table.cells, 1) for table in tables]
    return ir.apply("sum", total(sums or [ir.const([0])])), steps, chains


def _links(tables: list[Table], count: int) -> Index:
    """Each pair of elements that share a table, both ways round and sorted, as two rows."""
    codes = [np.empty(0, np.intp)]
    for table in tables:
        first, second = np.nonzero(~np.eye(table.elements.shape[1], dtype=bool))
        codes.append((table.elements[:, first] * count + table.elements[:, second]).ravel())
    return np.array(np.divmod(np.unique(np.concatenate(codes)), count))


def _cheapest_apart(unknowns: Unknowns, links: Index, left: Mask) -> Mask:
    """The elements that leave a smaller table than any of their neighbours would.

    Ties go to every second element, which halves a chain, and then by a fixed shuffle.
    """
    element, neighbour = links
    costs = np.bincount(element, np.log(unknowns.widths[unknowns.owners[neighbour]]), len(left))
    shuffled = np.random.default_rng(0).permutation(len(left))
    turns = np.argsort(np.lexsort((shuffled, np.cumsum(left) % 2, costs.round(6))))
    chosen = left.copy()
    chosen[element[turns[neighbour] < turns[element]]] = False
    return chosen


def _alike(unknowns: Unknowns, links: Index, chosen: Mask) -> Iterator[tuple[Index, Index]]:
    """Groups of the chosen elements whose neighbours are of the same parameters, each with those neighbours."""
    degrees = np.bincount(links[0], minlength=len(chosen))
    starts = np.cumsum(degrees) - degrees
    for degree in np.unique(degrees[chosen]):
        elements = np.flatnonzero(chosen & (degrees == degree))
        neighbours = links[1][starts[elements, None] + np.arange(degree)]
        kinds = cells_of([unknowns.owners[elements], *unknowns.owners[neighbours].T], len(elements))
        for group in range(len(kinds)):
            yield elements[kinds.of_row == group], neighbours[kinds.of_row == group]


def _sum_out(
    sheet: Sheet, unknowns: Unknowns, tables: list[Table], elements: Index, neighbours: Index
) -> tuple[Step, list[Table]]:
    """The step, and the tables that are left after it."""
    intake, rest = _take_in(unknowns, tables, np.column_stack([neighbours, elements]))
    weights, kinds = _weights(sheet, intake, unknowns.counts[elements], sheet.merges)
    shape, height = intake.shape, sheet.sizes[weights] // intake.shape[-1]
    summed = sheet.define("log_sums", ir.apply("logsumexp", as_matrix(weights, height, shape[-1])), height, intake.span)
    left = Table(summed, neighbours, np.arange(height).reshape(-1, *shape[:-1])[kinds], intake.spans)
    return Step(elements, neighbours, kinds, weights, shape), [*rest, left]


def _is_chain(links: Index, left: Mask, order: Index) -> bool:
    """Whether all the elements in `order` are left, and share tables only with those next to them in it."""
    places = np.full(len(left), -2)
    places[order] = np.arange(len(order))
    first, second = places[links[:, places[links[0]] >= 0]]
    return bool(left[order].all() and len(first) and (abs(first - second) == 1).all())


def _chain(sheet: Sheet, unknowns: Unknowns, tables: list[Table], order: Index) -> tuple[Chain, list[Table]]:
    """The chain, and the tables that are left after it."""
    own, rest = _take_in(unknowns, [table for table in tables if table.elements.shape[1] == 1], order[:, None])
    shared = [table for table in tables if table.elements.shape[1] != 1]
    pairs, others = _take_in(unknowns, shared, np.column_stack([np.roll(order, 1), order]))
    counts = unknowns.counts[order]
    moves, kinds = _weights(sheet, pairs, np.full(len(order), pairs.shape[-1]), merges=True)
    is_linked = np.isin(np.arange(len(order)), np.concatenate([owners for _, owners, _ in pairs.entries]))
    weights, _ = _weights(sheet, replace(own, spans=pairs.spans), counts, merges=False)
    return Chain(order, weights, moves, np.where(is_linked, kinds, -1), pairs.shape[-1]), [*rest, *others]


@dataclass(frozen=True, eq=False)
class _Intake:
    """Rows of tables, each spread over every mix of values in `shape`.

    Each of the `entries` is a source; for each row, the place of the element that takes it in; and the row's cells.
    """

    entries: list[tuple[ir.Ref, Index, Index]]
    shape: tuple[int, ...]
    spans: frozenset[Span]

    @property
    def span(self) -> Span:
        return min(self.spans, key=lambda span: span.start)


def _take_in(unknowns: Unknowns, tables: list[Table], together: Index) -> tuple[_Intake, list[Table]]:
    """The rows that read an element in the last column of `together`, and the tables of the other rows."""
    shape = tuple(unknowns.widths[unknowns.owners[together[0]]].tolist())
    places = np.full(len(unknowns.owners), -1)
    places[together[:, -1]] = np.arange(len(together))
    entries, rest, spans = [], [], frozenset[Span]()
    for table in tables:
        owners = places[table.elements].max(axis=1, initial=-1)
        if (is_own := owners >= 0).any():
            spans |= table.spans
            if int(is_own.sum()) * math.prod(shape) > MOST_TERMS:
                raise TooManyTerms(spans.union(*(other.spans for other in tables if other.elements.shape[1] > 1)))
            entries.append((table.source, owners[is_own], _spread(table, is_own, together[owners[is_own]], shape)))
        if not is_own.all():
            rest.append(replace(table, elements=table.elements[~is_own], cells=table.cells[~is_own]))
    return _Intake(entries, shape, spans), rest


def _spread(table: Table, rows: Mask, together: Index, shape: tuple[int, ...]) -> Index:
    """The cells of some rows, for every mix of the offsets of the elements `together`, flat."""
    axes = (table.elements[rows][:, :, None] == together[:, None, :]).argmax(axis=-1)
    grid = np.indices(shape).reshape(len(shape), -1)
    return table.cells[(np.flatnonzero(rows)[:, None], *(grid[column] for column in axes.T))]


def _kinds(sheet: Sheet, intake: _Intake, counts: Index) -> tuple[Index, Index]:
    """The first element of each kind, and each element's kind. Those of one kind add up the same entries.

    They are told apart by a sum of random 64-bit numbers, one for each entry and place.
    """
    rng, marks = np.random.default_rng(0), np.zeros(len(counts), np.uint64)
    for source, owners, cells in intake.entries:
        of_entry = rng.integers(2**64, size=sheet.sizes[source] + 1, dtype=np.uint64)
        of_place = rng.integers(2**64, size=cells.shape[1], dtype=np.uint64) | 1
        np.add.at(marks, owners, (of_entry[cells] * of_place).sum(axis=1))
    kinds = cells_of([marks.view(np.intp), counts], len(counts))
    return kinds.example, kinds.of_row


def _weights(sheet: Sheet, intake: _Intake, counts: Index, merges: bool) -> tuple[ir.Ref, Index]:
    """The sum of all that each kind of element takes in, flat, and each element's kind.

    A value beyond an element's count gets -inf.
    """
    firsts, kinds = _kinds(sheet, intake, counts) if merges else (np.arange(len(counts)),) * 2
    size, places = math.prod(intake.shape), np.full(len(counts), -1)
    places[firsts] = np.arange(len(firsts))
    sums = []
    for source, owners, cells in intake.entries:
        into = size * places[owners, None] + np.arange(size)
        used = (into >= 0) & (cells >= 0)
        sums.append(sheet.gathered(source, cells[used], into[used], size * len(firsts)))
    is_beyond = np.arange(size) % intake.shape[-1] >= counts[firsts, None]
    if is_beyond.any():
        sums.append(ir.const(np.where(is_beyond, -np.inf, 0).ravel()))
    return sheet.define("log_weights", total(sums), size * len(firsts), intake.span), kinds
