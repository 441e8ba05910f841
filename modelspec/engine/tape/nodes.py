"""The graph behind a tape. A node is a flat vector, and a node of one value stands for that value in every row."""

import math
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from itertools import count
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from modelspec.engine.machine.codes import Op
from modelspec.engine.tape.bounds import UNKNOWN, Bounds, bounds_of

_SERIALS = count()
_SHARED: ContextVar[dict[Any, "Node"]] = ContextVar("shared nodes")


class Untraceable(Exception):
    """A graph has an operation that the tape lacks. The message names it."""


@dataclass(eq=False, slots=True, repr=False)
class Node:
    """`detail` is what the operation needs beside its arguments; for a constant, its values."""

    op: Op
    size: int
    args: tuple["Node", ...]
    detail: Any
    bounds: Bounds
    serial: int = field(default_factory=_SERIALS.__next__)  # above those of its arguments

    @property
    def is_constant(self) -> bool:
        return self.op is Op.CONSTANT

    def equals(self, value: float) -> bool:
        return self.op is Op.CONSTANT and self.bounds == (value, value)


@contextmanager
def recording() -> Iterator[None]:
    """The context in which nodes are made. Within it, equal nodes are one object."""
    token = _SHARED.set({})
    try:
        with np.errstate(all="ignore"):
            yield
    finally:
        _SHARED.reset(token)


def make(op: Op, size: int, args: tuple[Node, ...], detail: Any = None, bounds: Bounds | None = None) -> Node:
    shared, key = _SHARED.get(), (op, size, args, detail)
    node = shared.get(key)
    if node is None:
        node = shared[key] = Node(op, size, args, detail, bounds or bounds_of(op, [arg.bounds for arg in args]))
    return node


def variable(size: int, bounds: Bounds) -> Node:
    return Node(Op.INPUT, size, (), None, bounds)


def number(value: float) -> Node:
    shared, key = _SHARED.get(), (value, math.copysign(1, value))
    node = shared.get(key)
    if node is None:
        bounds = (value, value) if value == value else UNKNOWN
        node = shared[key] = Node(Op.CONSTANT, 1, (), np.array([value], dtype=float), bounds)
    return node


def constant(values: ArrayLike) -> Node:
    """Values that are all equal become a node of one value."""
    flat = np.asarray(values, dtype=float).ravel()
    if flat.size == 1 or (flat[0] == flat[-1] and (flat == flat[0]).all()):
        return number(float(flat[0]))
    return vector(flat)


def vector(flat: NDArray) -> Node:
    """A constant of exactly these values, float64 or int64."""
    flat = np.require(flat, requirements=["C_CONTIGUOUS", "ALIGNED"])
    shared, key = _SHARED.get(), (flat.dtype, flat.size, hash(flat.tobytes()))
    node = shared.get(key)
    if node is None or not (node.detail.view(np.int64) == flat.view(np.int64)).all():
        low, high = float(flat.min()), float(flat.max())
        node = shared[key] = Node(Op.CONSTANT, flat.size, (), flat, (low, high) if low == low else UNKNOWN)
    return node


def ancestors(results: Iterable[Node]) -> list[Node]:
    """The nodes that `results` depend on, themselves included, each after its arguments."""
    pending = list(results)
    seen = set(pending)
    while pending:
        for arg in pending.pop().args:
            if arg not in seen:
                seen.add(arg)
                pending.append(arg)
    return sorted(seen, key=lambda node: node.serial)
