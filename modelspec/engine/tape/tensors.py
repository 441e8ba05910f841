"""Arrays of any shape over flat nodes. Reshaping and indexing only rearrange an index, and cost a tape nothing."""

from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from math import prod
from operator import itemgetter
from typing import Any

import numpy as np
from numpy.typing import NDArray

from modelspec.engine.tape.indexing import concatenate, gather, spread, view
from modelspec.engine.tape.logic import select
from modelspec.engine.tape.nodes import Node, constant, vector

type Shape = tuple[int, ...]
type Value = Tensor | NDArray  # an array is a constant
type Trace = Callable[[Mapping[Any, Value], Sequence[Any]], list[Value]]  # a graph's outputs, given its inputs' values

MOST_COLUMNS = 16
_FEWEST_ROWS_FOR_COLUMNS = 128
_MOST_STRETCHES = 8  # that are copied whole, as a series and its start are, in place of row by row


class Tensor:
    """Each element is the one at its `index` in the `sources` end to end. With no index, one source is in order."""

    def __init__(self, shape: Shape, sources: tuple[Node, ...], index: NDArray[np.int64] | None = None) -> None:
        self.shape, self.sources, self._index = shape, sources, index
        self.size, self.ndim = prod(shape), len(shape)

    @property
    def in_order(self) -> bool:
        return self._index is None

    @property
    def index(self) -> NDArray[np.int64]:
        if self._index is not None:
            return self._index
        if self.sources[0].size == 1:
            return np.broadcast_to(np.int64(0), self.shape)
        return np.arange(self.size).reshape(self.shape)

    @cached_property
    def node(self) -> Node:
        return self.sources[0] if self._index is None else self.pick(self._index)

    @cached_property
    def columns(self) -> list[Node]:
        """A node for each position on the last axis."""
        index = self.index
        return [self.pick(index[..., column]) for column in range(self.shape[-1])]

    def pick(self, index: NDArray[np.int64]) -> Node:
        index = np.ravel(index)
        if len(self.sources) == 1:
            return gather(self.sources[0], index)
        sizes = np.array([source.size for source in self.sources])
        starts = np.cumsum(sizes) - sizes
        which = np.searchsorted(starts, index, side="right") - 1
        if (chosen := _by_selection(self.sources, which, index - starts[which])) is not None:
            return chosen
        breaks = 1 + np.flatnonzero((np.diff(index) != 1) | (np.diff(which) != 0))
        if len(breaks) < _MOST_STRETCHES and index.size >= _FEWEST_ROWS_FOR_COLUMNS:
            stretches = zip(np.append(0, breaks).tolist(), np.append(breaks, index.size).tolist(), strict=True)
            rows = index - starts[which]
            pieces = [(self.sources[which[first]], int(rows[first]), end - first) for first, end in stretches]
            return concatenate([spread(view(source, start, size), size) for source, start, size in pieces])
        used = np.bincount(which, minlength=sizes.size) > 0
        joined = concatenate([source for source, needed in zip(self.sources, used, strict=True) if needed])
        return gather(joined, index - np.cumsum(sizes * ~used)[which])

    def reshape(self, shape: Shape) -> "Tensor":
        return Tensor(shape, self.sources, None if self._index is None else self._index.reshape(shape))


def _by_selection(sources: tuple[Node, ...], which: NDArray[np.int64], rows: NDArray[np.int64]) -> Node | None:
    """If row i comes from row i of one column or another, as in `p[i, y[i]]`: a choice that joins their loop."""
    if which.size < _FEWEST_ROWS_FOR_COLUMNS or len(sources) > MOST_COLUMNS:
        return None
    sizes = np.array([source.size for source in sources])[which]
    if not ((sizes == 1) | ((sizes == which.size) & (rows == np.arange(which.size)))).all():
        return None
    chosen = sources[which[0]]
    for position, source in enumerate(sources):
        if position != which[0]:
            chosen = select(constant(which == position), source, chosen)
    return chosen


def from_node(node: Node, shape: Shape) -> Value:
    if not node.is_constant:
        return Tensor(shape, (node,))
    return node.detail.reshape(shape) if node.size == prod(shape) else np.broadcast_to(node.detail[0], shape)


def to_node(value: Value, shape: Shape | None = None) -> Node:
    """`value`, broadcast to `shape`, as a node of that size or of one value."""
    whole = shape is None or value.size in (1, prod(shape))
    if not isinstance(value, Tensor):
        return constant(value if whole else np.broadcast_to(value, shape or ()))
    return value.node if whole else value.pick(np.broadcast_to(value.index, shape or ()))


def to_full_node(value: Value) -> Node:
    return spread(to_node(value), value.size)


def rearranged(move: Callable[..., NDArray], *values: Value) -> Value:
    """Apply a function that only moves the elements of its arguments."""
    if not any(isinstance(value, Tensor) for value in values):
        return np.asarray(move(*values))
    starts: dict[Node, int] = {}
    indices = [_renumbered(value, starts) for value in values]
    index = np.asarray(move(*indices))
    return Tensor(index.shape, tuple(starts), index) if index.size else np.empty(index.shape)


def _renumbered(value: Value, starts: dict[Node, int]) -> NDArray[np.int64]:
    """The value's index into the sources in `starts`, to which its own are added."""
    if value.size == 0:
        return np.empty(value.shape, dtype=np.int64)
    if not isinstance(value, Tensor):
        value = Tensor(value.shape, (vector(value.astype(float).ravel()),))
    for source in value.sources:
        if source not in starts:
            last = next(reversed(starts), None)
            starts[source] = 0 if last is None else starts[last] + last.size
    if len(value.sources) == 1:
        start = starts[value.sources[0]]
        return np.asarray(value.index + start) if start else value.index
    ends = np.cumsum([source.size for source in value.sources])
    shifts = np.array([starts[source] + source.size for source in value.sources]) - ends
    return np.asarray(value.index + shifts[np.searchsorted(ends, value.index, side="right")])


def elementwise(function: Callable[..., Node], *values: Value) -> Value:
    shape = values[0].shape
    if any(value.shape != shape for value in values):
        shape = np.broadcast_shapes(*(value.shape for value in values))
    if 0 in shape:
        return np.empty(shape)
    if is_tall(shape) and any(_needs_gathering(value, shape) for value in values):
        columns = zip(*(_columns(value, shape) for value in values), strict=True)
        return _from_columns([function(*nodes) for nodes in columns], shape)
    return from_node(function(*(to_node(value, shape) for value in values)), shape)


def is_tall(shape: Shape) -> bool:
    """Such a matrix, as of a mixture's components, is best kept as columns that join a loop over its rows."""
    return len(shape) > 1 and 1 < shape[-1] <= MOST_COLUMNS and prod(shape[:-1]) >= _FEWEST_ROWS_FOR_COLUMNS


def _needs_gathering(value: Value, shape: Shape) -> bool:
    return isinstance(value, Tensor) and value.size > 1 and not (value.in_order and value.shape == shape)


def _columns(value: Value, shape: Shape) -> Sequence[Node]:
    if value.ndim == 0 or value.shape[-1] == 1:
        return [to_node(value, (*shape[:-1], 1))] * shape[-1]
    if isinstance(value, Tensor) and value.size in (shape[-1], prod(shape)):
        return value.columns
    return [to_node(rearranged(itemgetter((..., k)), value), shape[:-1]) for k in range(shape[-1])]


def _from_columns(columns: list[Node], shape: Shape) -> Value:
    result = rearranged(lambda *each: np.stack(each, axis=-1), *(from_node(node, shape[:-1]) for node in columns))
    if isinstance(result, Tensor):
        result.columns = columns
    return result
