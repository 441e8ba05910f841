"""Operations along the axes of tensors."""

from collections.abc import Callable, Sequence
from functools import reduce
from math import prod

import numpy as np

from modelspec.engine.machine.codes import Op
from modelspec.engine.tape.arithmetic import add, apply, maximum, sub
from modelspec.engine.tape.indexing import scatter
from modelspec.engine.tape.logarithms import exp
from modelspec.engine.tape.logic import equal, less
from modelspec.engine.tape.nodes import Node, make, number
from modelspec.engine.tape.sums import total
from modelspec.engine.tape.tensors import (
    Shape,
    Tensor,
    Value,
    elementwise,
    from_node,
    is_tall,
    rearranged,
    to_full_node,
)

type Axes = Sequence[int] | None  # None is all of them


def _as_rows(value: Value, axes: Axes) -> tuple[Value, Shape]:
    """A matrix with a row for each result of reducing over the axes, and the shape of those results."""
    kept = sorted(_kept(value, axes))
    reduced = [axis for axis in range(value.ndim) if axis not in kept]
    shape = tuple(value.shape[axis] for axis in kept)
    if kept + reduced != list(range(value.ndim)):
        value = rearranged(lambda a: a.transpose(kept + reduced), value)
    rows = (prod(shape), value.size // prod(shape))
    return value if value.shape == rows else value.reshape(rows), shape


def sum_over(value: Value, axes: Axes) -> Value:
    if not isinstance(value, Tensor):
        return np.asarray(value.sum(None if axes is None else tuple(axes)))
    rows, shape = _as_rows(value, axes)
    assert isinstance(rows, Tensor)
    count, width = rows.shape
    if width == 1:
        return rows.reshape(shape)
    if is_tall(value.shape) and count == 1 and not value.in_order:
        return from_node(reduce(add, (total(column, width // value.shape[-1]) for column in value.columns)), shape)
    if count == 1:
        return from_node(total(value.node, width), shape)
    if is_tall(rows.shape) and not value.in_order:
        return from_node(reduce(add, rows.columns), shape)
    groups = np.arange(count).reshape(
        [size if axis in _kept(value, axes) else 1 for axis, size in enumerate(value.shape)]
    )
    return from_node(scatter(value.node, np.broadcast_to(groups, value.shape).ravel(), count), shape)


def _kept(value: Value, axes: Axes) -> set[int]:
    return set() if axes is None else set(range(value.ndim)) - {axis % value.ndim for axis in axes}


def fold_over(function: Callable[[Node, Node], Node], value: Value, axes: Axes) -> Value:
    """Reduce with an associative function, by combining the two halves until one value is left."""
    rows, shape = _as_rows(value, axes)
    if isinstance(rows, Tensor) and is_tall(rows.shape):
        return from_node(reduce(function, rows.columns), shape)
    while (width := rows.shape[1]) > 1:
        half = width // 2
        left, right, odd = (_slice(rows, start, start + half) for start in (0, half, 2 * half))
        rows = elementwise(function, left, right)
        if width % 2:
            rows = rearranged(lambda *parts: np.hstack(parts), rows, odd)
    return rows.reshape(shape)


def _slice(rows: Value, start: int, stop: int) -> Value:
    return rearranged(lambda a: a[:, start:stop], rows)


def all_over(value: Value, axes: Axes) -> Value:
    """For values of 0 and 1."""
    count = sum_over(value, axes)
    return elementwise(lambda trues: equal(trues, number(value.size // count.size)), count)


def any_over(value: Value, axes: Axes) -> Value:
    """For values of 0 and 1."""
    return elementwise(lambda trues: less(number(0.0), trues), sum_over(value, axes))


def cumulative_sum(value: Value, axis: int) -> Value:
    rows = rearranged(lambda a: np.moveaxis(a, axis, -1), value)
    sums = make(Op.CUMSUM, rows.size, (to_full_node(rows),), (rows.shape[-1], False))
    return rearranged(lambda a: np.moveaxis(a, -1, axis), from_node(sums, rows.shape))


def logsumexp(value: Value, axes: Axes) -> Value:
    """The result keeps the reduced axes, with length 1."""
    kept = _kept(value, axes)
    shape = tuple(size if axis in kept else 1 for axis, size in enumerate(value.shape))
    anchor = elementwise(lambda top: apply(Op.ANCHOR, top), fold_over(maximum, value, axes)).reshape(shape)
    sums = sum_over(elementwise(lambda a, top: exp(sub(a, top)), value, anchor), axes).reshape(shape)
    return elementwise(lambda top, rest: add(top, apply(Op.LOG, rest)), anchor, sums)
