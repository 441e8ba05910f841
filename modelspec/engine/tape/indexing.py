"""Nodes that move values about."""

from collections.abc import Sequence
from itertools import accumulate, pairwise

import numpy as np
from numpy.typing import NDArray

from modelspec.engine.machine.codes import Op
from modelspec.engine.tape.bounds import union
from modelspec.engine.tape.nodes import Node, constant, make, vector


def spread(node: Node, size: int) -> Node:
    """`node` with a value of its own in each of `size` rows."""
    if node.size == size:
        return node
    return vector(np.full(size, node.detail[0])) if node.is_constant else make(Op.COPY, size, (node,))


def view(node: Node, start: int, size: int) -> Node:
    if node.size in (1, size):
        return node
    if node.is_constant:
        return constant(node.detail[start : start + size])
    if node.op is Op.COPY:
        return node.args[0]
    if node.op is Op.VIEW:
        return view(node.args[0], node.detail + start, size)
    if is_concatenation(node):
        for piece, offset in zip(node.args, node.detail, strict=True):
            if offset <= start and start + size <= offset + piece.size:
                return view(piece, start - offset, size)
    return make(Op.VIEW, size, (node,), start)


def gather(node: Node, index: NDArray[np.int64]) -> Node:
    if node.size == 1:
        return node
    if index.size == 1:
        return view(node, int(index[0]), 1)
    if node.is_constant:
        return constant(node.detail[index])
    if node.op is Op.GATHER:
        return gather(node.args[0], node.args[1].detail[index])
    start = int(index.min())
    source = view(node, start, int(index.max()) - start + 1)
    if source.size == 1 or (source.size == index.size and (index[1:] > index[:-1]).all()):
        return source
    if source.is_constant:
        return constant(source.detail[index - start])
    return make(Op.GATHER, index.size, (source, vector(index - start)))


def scatter(node: Node, index: NDArray[np.int64], size: int) -> Node:
    """`size` sums, with row i of `node` added to sum `index[i]`."""
    node = spread(node, index.size)
    if node.is_constant:
        return constant(np.bincount(index, node.detail, size))
    return make(Op.SCATTER, size, (node, vector(index)))


def place(pieces: Sequence[Node], offsets: Sequence[int], size: int) -> Node:
    """The sum of the pieces, each padded with zeros so that it starts at its offset."""
    if len(pieces) == 1 and pieces[0].size == size:
        return pieces[0]
    bounds = union(*(piece.bounds for piece in pieces)) if _tile(pieces, offsets, size) else None
    return make(Op.PLACE, size, tuple(pieces), tuple(offsets), bounds)


def concatenate(pieces: Sequence[Node]) -> Node:
    """Always as long as its pieces together."""
    *offsets, size = accumulate((piece.size for piece in pieces), initial=0)
    if all(piece.is_constant for piece in pieces):
        return vector(np.concatenate([piece.detail for piece in pieces]))
    if all(piece.op is Op.VIEW and piece.args == pieces[0].args for piece in pieces):
        index = np.concatenate([piece.detail + np.arange(piece.size) for piece in pieces])
        return spread(gather(pieces[0].args[0], index), size)
    return place(pieces, offsets, size)


def is_concatenation(node: Node) -> bool:
    return node.op is Op.PLACE and _tile(node.args, node.detail, node.size)


def _tile(pieces: Sequence[Node], offsets: Sequence[int], size: int) -> bool:
    spans = zip(pieces, pairwise([*offsets, size]), strict=True)
    return offsets[0] == 0 and all(piece.size == end - start for piece, (start, end) in spans)
