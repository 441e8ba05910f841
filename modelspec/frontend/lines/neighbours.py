"""A map's areas and its pairs of neighbours, from two columns of labels or from an adjacency matrix."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache

import numpy as np

from modelspec import ir
from modelspec.frontend.mistakes import Mistake, quoted
from modelspec.frontend.scope import Scope
from modelspec.ir.labels import label_of
from modelspec.ir.linked_effects import AreaEffects
from modelspec.messages import DataError, Problem, counted, listing, nearest
from modelspec.syntax import tree
from modelspec.tables import Column, Label

MOST_AREAS = 4_000  # scaling the prior inverts a matrix of this size, which takes seconds and half a gigabyte

type Pairs = tuple[tuple[Label, Label], ...]


def read_map(scope: Scope, axis: ir.Axis, nodes: Sequence[tree.Expr]) -> AreaEffects | None:
    """The map that `nodes` give for the labels of `axis`. None if it adds labels, so the spec must be read again."""
    assert axis.column is not None
    areas = _known_areas(scope, axis)
    if len(nodes) == 2:
        pairs = _listed_pairs(scope, axis.column, areas, nodes)
        named = [area for pair in pairs for area in pair]
    else:
        named, pairs = _adjacent_pairs(scope, axis, areas, nodes[0])
    positions = {label: position for position, label in enumerate(axis.labels.tolist())}
    without_rows = [area for area in dict.fromkeys(named) if area not in positions]
    if (count := axis.size + len(without_rows)) > MOST_AREAS:
        message = f"The map has {count:,} areas, and the limit is {MOST_AREAS:,}."
        raise Mistake("too-large", message, nodes[0].span, "Merge small areas, or fit a part of the map.")
    if without_rows:
        scope.assumed = scope.assumed.with_labels(axis.column, quoted(nodes[0])[1:-1], without_rows)
        return None
    return _area_effects(axis.size, tuple((positions[first], positions[second]) for first, second in pairs))


@lru_cache(maxsize=1)
def _area_effects(count: int, pairs: tuple[tuple[int, int], ...]) -> AreaEffects:
    """A spec is read several times, and a large map takes a while to scale."""
    return AreaEffects(count, np.array(pairs, np.intp).reshape(-1, 2))


def _known_areas(scope: Scope, axis: ir.Axis) -> list[Label]:
    """The index's labels in their order, with those of rows that were dropped and a categorical's unused ones."""
    in_use = axis.labels.tolist()
    column = scope.given.whole_columns.get(axis.column or "")
    if column is None or column.values.ndim != 1:
        return in_use
    if column.categorical and column.levels:
        return list(dict.fromkeys([*column.levels, *in_use]))
    every = {*_labels(column), *in_use} - {None}
    return sorted(every, key=lambda label: (isinstance(label, str), label))


def _labels(column: Column) -> list:
    """Each row's label, or None where it is missing."""
    return [None if np.isnan(value) else label_of(column.levels, value) for value in column.values.tolist()]


def _given(scope: Scope, node: tree.Expr, rank: int) -> Column:
    column = scope.given.whole_columns.get(node.id) if isinstance(node, tree.Name) else None
    if column is None or column.values.ndim > rank or column.values.ndim == rank - 1 == 1:
        wanted = "a column of the data" if rank == 1 else "a matrix in the data"
        fix = "Write `ICAR(from, to, sd)` with two columns of labels, or `ICAR(W, sd)` with an adjacency matrix."
        raise Mistake("bad-neighbours", f"{quoted(node)} must be the name of {wanted}.", node.span, fix)
    return replace(column, values=np.array(column.values, ndmin=rank))


def _refusal(message: str, node: tree.Expr, fix: str) -> DataError:
    return DataError(Problem("bad-neighbours", message, node.span, fix))


def _listed_pairs(scope: Scope, index: str, areas: list[Label], nodes: Sequence[tree.Expr]) -> Pairs:
    """A row that is empty in both columns is passed over, since it only pads a table."""
    firsts, seconds = (_labels(_given(scope, node, rank=1)) for node in nodes)
    both = listing([quoted(node) for node in nodes])
    if len(firsts) != len(seconds):
        message = f"{both} have {len(firsts):,} and {len(seconds):,} values, so they can't be read as pairs."
        raise _refusal(message, nodes[1], "Give each pair of neighbours one row in both.")
    for node, labels in zip(nodes, (firsts, seconds), strict=True):
        _check_are_areas(node, labels, index, areas)
    rows: dict[frozenset[Label], int] = {}
    for row, (first, second) in enumerate(zip(firsts, seconds, strict=True), 1):
        if first is None and second is None:
            continue
        if first is None or second is None:
            raise _refusal(f"Row {row} of {both} has only one area.", nodes[first is not None], "Fill in the other.")
        if first == second:
            raise _refusal(f"{first} is its own neighbour, in row {row} of {both}.", nodes[0], "Drop that pair.")
        if (earlier := rows.setdefault(frozenset((first, second)), row)) != row:
            message = f"The neighbours {first} and {second} are listed twice, in rows {earlier} and {row} of {both}."
            raise _refusal(message, nodes[0], "List each pair once, in either order.")
    return tuple((firsts[row - 1], seconds[row - 1]) for row in rows.values())


def _check_are_areas(node: tree.Expr, labels: list, index: str, areas: list[Label]) -> None:
    known = {*areas, None}
    if unknown := [label for label in dict.fromkeys(labels) if label not in known]:
        row, verb = labels.index(unknown[0]) + 1, "is no area" if len(unknown) == 1 else "are no areas"
        message = f"{quoted(node)} has {listing(unknown)}, which {verb} of `{index}` (see its row {row})."
        guess = isinstance(unknown[0], str) and nearest(unknown[0], map(str, areas))
        fix = f"Did you mean {guess}? " if guess else ""
        fix += f"For an area with no data, add a row whose outcome is missing, or make it a category of `{index}`."
        raise _refusal(message, node, fix)


def _adjacent_pairs(scope: Scope, axis: ir.Axis, areas: list[Label], node: tree.Expr) -> tuple[list[Label], Pairs]:
    """The areas of the matrix's rows, and its pairs."""
    given, name = _given(scope, node, rank=2), quoted(node)
    matrix = given.values
    size = len(matrix)
    if matrix.shape != (size, size):
        message = f"{name} is a {size} x {matrix.shape[1]} matrix, and an adjacency matrix is square."
        raise _refusal(message, node, "Give it a row and a column for each area.")
    if given.headers and not {*map(str, areas)}.isdisjoint(given.headers):
        areas = _areas_by_header(axis, areas, given.headers, node)
    else:
        areas = _areas_in_label_order(axis, areas, size, node)
        for dim in scope.read(node).dims[1:]:
            dim.root.read_as = axis

    def entry(row: int, column: int) -> str:
        value = "missing" if np.isnan(matrix[row, column]) else f"{matrix[row, column]:g}"
        return f"{value} in the row of {areas[row]} and the column of {areas[column]}"

    if len(cells := np.argwhere((matrix != 0) & (matrix != 1))):
        raise _refusal(f"{name} is {entry(*cells[0])}.", node, "Put 1 for neighbours, and 0 for the other pairs.")
    if len(own := np.flatnonzero(matrix.diagonal())):
        raise _refusal(f"{areas[own[0]]} is its own neighbour in {name}.", node, "Put 0 along the diagonal.")
    if len(cells := np.argwhere(matrix != matrix.T)):
        message = f"{name} is not symmetric: it is {entry(*cells[0])}, but {entry(*cells[0][::-1])}."
        raise _refusal(message, node, "Neighbours are neighbours both ways.")
    return areas, tuple((areas[row], areas[column]) for row, column in np.argwhere(np.triu(matrix)))


def _areas_by_header(axis: ir.Axis, areas: list[Label], headers: tuple[str, ...], node: tree.Expr) -> list[Label]:
    """A data frame names its areas. Those that the index lacks are areas with no rows."""
    if repeated := [header for header, count in Counter(headers).items() if count > 1]:
        raise _refusal(f"{quoted(node)} has two columns for {listing(repeated)}.", node, "Keep one for each area.")
    named = set(headers)
    if absent := [area for area in axis.labels.tolist() if str(area) not in named]:
        raise _refusal(f"{quoted(node)} has no column for {listing(absent)}.", node, "Give it one for each area.")
    by_text = {str(area): area for area in areas}
    are_numbers = axis.labels.dtype.kind == "i"
    return [by_text.get(header, int(header) if are_numbers and header.isdecimal() else header) for header in headers]


def _areas_in_label_order(axis: ir.Axis, areas: list[Label], size: int, node: tree.Expr) -> list[Label]:
    """Its rows are in the order of the labels. Where there are too few of those, they may be its row numbers."""
    numbers: list[Label] = [*range(1, size + 1)]
    if len(areas) == size:
        return areas
    if axis.size == size:
        return axis.labels.tolist()
    if set(areas) <= set(numbers):
        return numbers
    message = f"{quoted(node)} has {counted(size, 'row')}, but `{axis.column}` has {counted(len(areas), 'area')}."
    fix = "Give it a row and a column for each area, in the order of their labels, or list the pairs by label."
    raise _refusal(message, node, fix)
