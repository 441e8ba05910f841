"""Vectors that are linear in a block of parameters, with coefficients that may depend on the other parameters."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np
from numpy.typing import NDArray

from modelspec import ir
from modelspec.functions.operations import Array
from modelspec.ir.facts.linear_form import LinearReader
from modelspec.ir.facts.linear_terms import Atom, Linear
from modelspec.rewrites.algebra import operands_of, product

type Positions = NDArray[np.intp]


@dataclass(frozen=True, eq=False)
class Piece:
    """`weight * coefficient.vector[index] * block[column]` in each row. An array that doesn't vary may be one number.

    No coefficient stands for 1, and so does the column just past the block's end.
    """

    column: Positions
    weight: Array
    coefficient: Atom | None = None
    index: Positions = field(default_factory=lambda: np.zeros((), np.intp))

    def picked(self, positions: Positions) -> "Piece":
        def pick(array: NDArray) -> NDArray:
            return np.asarray(array[positions]) if array.ndim else array

        return Piece(pick(self.column), pick(self.weight), self.coefficient, pick(self.index))


class Block:
    """The elements of some parameters, end to end. It `has_neglected` a term once it has read one as 0."""

    def __init__(self, read: LinearReader, parameters: Sequence[ir.Parameter]) -> None:
        self.read, self.parameters = read, tuple(parameters)
        self.places: dict[str, Positions] = {}
        self.size = 0
        for parameter in parameters:
            shape = read.model.shape(parameter.dims)
            self.places[parameter.name] = self.size + np.arange(math.prod(shape)).reshape(shape)
            self.size += math.prod(shape)
        self.has_neglected = False
        self._atoms: dict[Atom, list[Piece] | None] = {}
        self._linears: dict[Linear, list[Piece] | None] = {}

    def is_read_by(self, *expressions: ir.Expr) -> bool:
        return not self.read.model.ancestors(*expressions).isdisjoint(self.places)

    def pieces(self, linear: Linear) -> list[Piece] | None:
        """What adds up to `linear`, flattened. None if it is not linear in the block."""
        if linear not in self._linears:
            self._linears[linear] = self._of_linear(linear)
        return self._linears[linear]

    def _of_linear(self, linear: Linear) -> list[Piece] | None:
        def flat(array: NDArray) -> NDArray:
            return np.broadcast_to(array, linear.shape).ravel() if array.ndim else array

        found = [Piece(np.asarray(self.size), flat(linear.offset))]
        for term in linear.terms:
            if term.atom not in self._atoms:
                self._atoms[term.atom] = self._of_atom(term.atom)
            if (inner := self._atoms[term.atom]) is None:
                return None
            for piece in inner:
                picked = piece.picked(flat(term.index))
                found.append(replace(picked, weight=np.asarray(picked.weight * flat(term.weight))))
        return [piece for piece in found if piece.weight.any()]

    def _of_atom(self, atom: Atom) -> list[Piece] | None:
        if not self.is_read_by(atom.expression):
            return [Piece(np.asarray(self.size), np.ones(()), atom, np.arange(atom.size))]
        match self.read.model.resolved(atom.expression):
            case ir.Ref(name) if name in self.places:
                return [Piece(self.places[name].ravel(), np.ones(()))]
            case ir.Apply("mul"):
                return self._of_product(atom)
            case ir.Apply("negligible"):
                self.has_neglected = True
                return []
            case ir.Apply("sum" | "mean" as operation, (summed,)):
                linear = self.read(summed)
                count = linear.shape[-1]
                firsts = np.arange(atom.size) * count
                pieces = self.pieces(linear.times(np.asarray(1 / count if operation == "mean" else 1.0)))
                return pieces and [piece.picked(firsts + k) for piece in pieces for k in range(count)]
        return None

    def _of_product(self, atom: Atom) -> list[Piece] | None:
        factors = operands_of(self.read.model, "mul", atom.expression)
        latent = [factor for factor in factors if self.is_read_by(factor)]
        if len(latent) != 1 or len(factors) == 1:
            return None
        linear = self.read(latent[0])
        pieces = self.pieces(Linear(atom.shape, linear.offset, linear.terms))
        multiplier = product(factor for factor in factors if factor is not latent[0])
        outer = Atom(multiplier, self.read.shape(multiplier))
        index = np.broadcast_to(np.arange(outer.size).reshape(outer.shape), atom.shape).ravel()
        return pieces and [_times(piece, outer, index) for piece in pieces]


def _times(piece: Piece, outer: Atom, index: Positions) -> Piece:
    """The piece with one more coefficient. Their product is worked out once for each pair of elements."""
    if piece.coefficient is None:
        return replace(piece, coefficient=outer, index=index)
    pairs, of_row = np.unique(piece.index * outer.size + index, return_inverse=True)
    inner_at, outer_at = map(ir.const, np.divmod(pairs, outer.size))
    both = ir.take(piece.coefficient.vector, inner_at) * ir.take(outer.vector, outer_at)
    return replace(piece, coefficient=Atom(both, pairs.shape), index=of_row)
