"""Long sums in NumPy, without a draws-by-rows array for each term."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce
from itertools import batched

import numpy as np

from modelspec.functions.operations import Array
from modelspec.ir.expressions import Apply, Expr, apply, nodes, substitute

MOST_TERMS_AT_ONCE = 16  # each may be a large array, and NumPy, which PyTensor folds constants with, refuses very many


@dataclass(frozen=True)
class Outer:
    """A number for each draw times a vector of data, not yet multiplied out."""

    factor: Array
    vector: Array

    @property
    def array(self) -> Array:
        return self.factor[:, None] * self.vector


def as_outer(operands: list[Array]) -> Outer | None:
    """The product of `operands`, if it has that form."""
    factor, *vectors = sorted(operands, key=np.ndim)
    if len(vectors) == 1 and factor.ndim == 1 and len(factor) > 1 and vectors[0].shape[:-1] == (1,):
        return Outer(factor, vectors[0][0])
    return None


def multiplied_out(terms: list[Array | Outer]) -> list[Array]:
    """The terms of a sum as fewer arrays: one matrix product stands for all the `Outer`s and the numbers."""
    outers = [term for term in terms if isinstance(term, Outer)]
    arrays = [term for term in terms if not isinstance(term, Outer)]
    if len({(len(outer.factor), len(outer.vector)) for outer in outers}) != 1:
        return [*arrays, *(outer.array for outer in outers)]
    draws, ones = len(outers[0].factor), np.ones(len(outers[0].vector))
    outers += [Outer(np.broadcast_to(array, draws), ones) for array in arrays if array.ndim == 1]
    product = np.stack([outer.factor for outer in outers], axis=1) @ np.stack([outer.vector for outer in outers])
    return [product, *(array for array in arrays if array.ndim > 1)]


def in_groups(operation: str, operands: Sequence[Expr]) -> list[Expr]:
    """The operands of a long sum or product, as sums or products of a few at a time."""
    return [apply(operation, *group) for group in batched(operands, MOST_TERMS_AT_ONCE)]


def in_stages(expression: Expr) -> Expr:
    """The same expression with each long sum as a running total, so that its terms aren't all held at once."""
    return substitute(expression, _staged) if any(map(_is_long_sum, nodes(expression))) else expression


def _is_long_sum(node: Expr) -> bool:
    return isinstance(node, Apply) and node.operation == "add" and len(node.arguments) > MOST_TERMS_AT_ONCE


def _staged(node: Expr) -> Expr:
    if not _is_long_sum(node):
        return node
    return reduce(Expr.__add__, in_groups("add", node.operands))
