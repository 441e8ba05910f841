"""Variable elimination: the log of the sum, over all values of the elements, of the product of their tables.

Each round takes many elements that share no table, and sums them out at once. So one for each row or label takes a
single round, and each level of nesting one more.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from modelspec import ir
from modelspec.discrete.sums import Sheet, as_matrix, distinct_rows
from modelspec.discrete.tables import MOST_TERMS, Table
from modelspec.discrete.unknowns import Index, Unknowns
from modelspec.ir.facts.censoring import Mask
from modelspec.messages import Span
from modelspec.rewrites.algebra import total


@dataclass(frozen=True, eq=False)
class Step:
    """The summing out of `elements`, each of which shares tables with its row of `neighbours`.

    `weights` holds log weights, as (kind, offset of each neighbour, ..., own offset) in `shape`. `kinds` has the kind
    of each element, since many can have the same weights.
    """

    elements: Index
    neighbours: Index
    kinds: Index
    weights: ir.Ref
    shape: tuple[int, ...]


class TooManyTerms(Exception):
    """The lines at `spans` tie too many values together."""

    def __init__(self, spans: frozenset[Span]) -> None:
        self.spans = spans


def eliminate(sheet: Sheet, unknowns: Unknowns, tables: list[Table]) -> tuple[ir.Expr, list[Step]]:
    """The log of the sum, and the steps in their order."""
    steps, left = [], np.ones(len(unknowns.owners), bool)
    while left.any():
        links = _links(tables, len(left))
        chosen = _cheapest_apart(unknowns, links, left)
        for elements, neighbours in _alike(unknowns, links, chosen):
            step, tables = _sum_out(sheet, unknowns, tables, elements, neighbours)
            steps.append(step)
        left &= ~chosen
    sums = [sheet.gathered(table.source, table.cells, 0 * table.cells, 1) for table in tables]
    return ir.apply("sum", total(sums)), steps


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
        firsts, groups = distinct_rows([unknowns.owners[elements], *unknowns.owners[neighbours].T], len(elements))
        for group in range(len(firsts)):
            yield elements[groups == group], neighbours[groups == group]


def _sum_out(
    sheet: Sheet, unknowns: Unknowns, tables: list[Table], elements: Index, neighbours: Index
) -> tuple[Step, list[Table]]:
    """The step, and the tables that are left after it."""
    together = np.column_stack([neighbours, elements])
    shape = tuple(unknowns.widths[unknowns.owners[together[0]]].tolist())
    places = np.full(len(unknowns.owners), -1)
    places[elements] = np.arange(len(elements))
    taken_in, rest, spans = [], [], frozenset[Span]()
    for table in tables:
        owners = places[table.elements].max(axis=1, initial=-1)
        if (is_own := owners >= 0).any():
            spans |= table.spans
            if int(is_own.sum()) * math.prod(shape) > MOST_TERMS:
                raise TooManyTerms(spans.union(*(other.spans for other in tables if other.elements.shape[1] > 1)))
            taken_in.append((table.source, owners[is_own], _spread(table, is_own, together[owners[is_own]], shape)))
        if not is_own.all():
            rest.append(replace(table, elements=table.elements[~is_own], cells=table.cells[~is_own]))
    counts = unknowns.counts[elements]
    firsts, kinds = _kinds(sheet, taken_in, counts)
    span, size = min(spans, key=lambda span: span.start), len(firsts) * math.prod(shape)
    weights = sheet.define("log_weights", _weights(sheet, taken_in, firsts, counts, shape), size, span)
    height = size // shape[-1]
    summed = sheet.define("log_sums", ir.apply("logsumexp", as_matrix(weights, height, shape[-1])), height, span)
    left = Table(summed, neighbours, np.arange(height).reshape(len(firsts), *shape[:-1])[kinds], spans)
    return Step(elements, neighbours, kinds, weights, (len(firsts), *shape)), [*rest, left]


type _Entries = tuple[ir.Ref, Index, Index]  # a source; for each row, its element's place; and the row's cells


def _spread(table: Table, rows: Mask, together: Index, shape: tuple[int, ...]) -> Index:
    """The cells of some rows, for every mix of the offsets of the elements `together`, flat."""
    axes = (table.elements[rows][:, :, None] == together[:, None, :]).argmax(axis=-1)
    grid = np.indices(shape).reshape(len(shape), -1)
    return table.cells[(np.flatnonzero(rows)[:, None], *(grid[column] for column in axes.T))]


def _kinds(sheet: Sheet, taken_in: list[_Entries], counts: Index) -> tuple[Index, Index]:
    """The first element of each kind, and each element's kind. Those of one kind add up the same entries.

    They are told apart by a sum of random 64-bit numbers, one for each entry and place.
    """
    if not sheet.merges:
        return np.arange(len(counts)), np.arange(len(counts))
    rng, marks = np.random.default_rng(0), np.zeros(len(counts), np.uint64)
    for source, owners, cells in taken_in:
        of_entry, of_place = (
            rng.integers(2**64, size=n, dtype=np.uint64) for n in (sheet.sizes[source] + 1, cells.shape[1])
        )
        np.add.at(marks, owners, (of_entry[cells] * (of_place | 1)).sum(axis=1))
    return distinct_rows([marks.view(np.intp), counts], len(counts))


def _weights(sheet: Sheet, taken_in: list[_Entries], firsts: Index, counts: Index, shape: tuple[int, ...]) -> ir.Expr:
    """The sum of all that each of the elements `firsts` takes in, flat. A value that it can't have gets -inf."""
    size, kinds = math.prod(shape), np.full(len(counts), -1)
    kinds[firsts] = np.arange(len(firsts))
    sums = []
    for source, owners, cells in taken_in:
        into = size * kinds[owners, None] + np.arange(size)
        used = (into >= 0) & (cells >= 0)
        sums.append(sheet.gathered(source, cells[used], into[used], size * len(firsts)))
    is_beyond = np.arange(size) % shape[-1] >= counts[firsts, None]
    if is_beyond.any():
        sums.append(ir.const(np.where(is_beyond, -np.inf, 0).ravel()))
    return total(sums)
