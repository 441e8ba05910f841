"""Arrays that are linear in some unknowns, held as numbers."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import reduce

import numpy as np
from numpy.typing import NDArray

from modelspec.functions.operations import Array
from modelspec.ir.expressions import Expr, apply

type Shape = tuple[int, ...]

ZERO, ONE = np.zeros(()), np.ones(())


@dataclass(frozen=True)
class Atom:
    """An expression with unknowns in it, which is not taken apart."""

    expression: Expr
    shape: Shape

    @property
    def size(self) -> int:
        return int(np.prod(self.shape))

    @property
    def vector(self) -> Expr:
        rank = len(self.shape)
        return self.expression if rank == 1 else apply("flatten" if rank else "stack", self.expression)


@dataclass(frozen=True, eq=False)
class Term:
    """`weight * atom.vector[index]`. Either array is a single number where it doesn't vary."""

    atom: Atom
    index: NDArray[np.intp]
    weight: Array


@dataclass(frozen=True, eq=False)
class Linear:
    """`offset` plus the terms. Their arrays broadcast to `shape`."""

    shape: Shape
    offset: Array
    terms: tuple[Term, ...] = ()

    @staticmethod
    def of(atom: Atom) -> "Linear":
        return Linear(atom.shape, ZERO, (Term(atom, _collapsed(np.arange(atom.size).reshape(atom.shape)), ONE),))

    def times(self, factor: Array) -> "Linear":
        terms = tuple(Term(term.atom, term.index, multiply(term.weight, factor)) for term in self.terms)
        return Linear(np.broadcast_shapes(self.shape, factor.shape), multiply(self.offset, factor), terms)

    def moved(self, move: Callable[[NDArray], NDArray]) -> "Linear":
        """Under `move`, which picks or rearranges the elements of an array, and may put zeros among them."""

        def placed(array: NDArray) -> NDArray:
            return move(np.broadcast_to(array, self.shape))

        offset, terms = placed(self.offset), []
        for term in self.terms:
            index = _collapsed(placed(term.index).astype(np.intp, copy=False)) if term.index.ndim else term.index
            terms.append(Term(term.atom, index, _collapsed(placed(term.weight))))
        return Linear(offset.shape, _collapsed(offset), tuple(term for term in terms if term.weight.any()))

    def on_rows(self, kept: NDArray[np.bool_]) -> "Linear":
        """As a vector along the rows that are `kept`."""
        rows = slice(None) if kept.ndim == 1 and kept.all() else kept
        return Linear(kept.shape, self.offset, self.terms).moved(lambda array: array[rows])

    def element(self, index: tuple[int, ...]) -> tuple[float, list[tuple[Atom, int, float]]]:
        """The offset of one element, and the atom, position and weight of each of its terms that isn't 0."""
        terms = [(term.atom, int(_at(term.index, index)), float(_at(term.weight, index))) for term in self.terms]
        return float(_at(self.offset, index)), [(atom, at, weight) for atom, at, weight in terms if weight]

    @property
    def is_finite(self) -> bool:
        return all(np.isfinite(array).all() for array in (self.offset, *(term.weight for term in self.terms)))


def add(parts: Sequence[Linear]) -> Linear:
    """Terms in the same elements of the same atom are merged."""
    merged: dict[tuple[Atom, Shape, int], list[Term]] = {}
    for term in (term for part in parts for term in part.terms):
        alike = merged.setdefault((term.atom, term.index.shape, int(term.index.sum())), [])
        place = next((k for k, other in enumerate(alike) if np.array_equal(other.index, term.index)), None)
        if place is None:
            alike.append(term)
        else:
            alike[place] = Term(term.atom, term.index, np.asarray(alike[place].weight + term.weight))
    offset = np.asarray(reduce(np.add, (part.offset for part in parts)))
    terms = tuple(term for alike in merged.values() for term in alike)
    return Linear(np.broadcast_shapes(*{part.shape for part in parts}), offset, terms)


def multiply(left: Array, right: Array) -> Array:
    """With no new array for a factor of 0 or 1."""
    for number, other in ((left, right), (right, left)):
        if not number.ndim and float(number) in (0, 1):
            return other if number else ZERO
    return np.asarray(left * right)


def _at(array: NDArray, index: tuple[int, ...]) -> NDArray:
    """The element of `array` that broadcasts to `index`."""
    return array[within(index, array.shape)] if array.ndim else array


def within(index: tuple[int, ...], shape: Shape) -> tuple[int, ...]:
    """The position in an array of that `shape` which broadcasts to `index`."""
    return tuple(0 if size == 1 else at for at, size in zip(index[len(index) - len(shape) :], shape, strict=True))


def _collapsed(array: NDArray) -> NDArray:
    array = np.asarray(array)
    return np.asarray(array.flat[0]) if array.size and (array == array.flat[0]).all() else array
