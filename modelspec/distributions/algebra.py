"""The operations that a family's formulas are written with, whatever their operands are.

This package lies below the IR, so a formula is handed an algebra, `f`. It calls `f("log1p", x)` for an operation of
`functions.operations`, and uses Python's operators for arithmetic. `pymc_backend.algebra` makes IR of that.
"""

import math
from abc import ABC, abstractmethod
from functools import reduce
from operator import mul
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from modelspec.functions.links import in_numpy
from modelspec.functions.operations import Array
from modelspec.functions.ranges import Range

type Term = Any  # an array, or an expression of the IR, which has a `rank`


class Algebra(ABC):
    @abstractmethod
    def __call__(self, operation: str, *operands: Term) -> Term: ...

    @abstractmethod
    def known(self, x: Term) -> bool:
        """Whether the data alone settle it."""

    @abstractmethod
    def value(self, x: Term) -> Array:
        """The numbers in a term that is known."""

    @abstractmethod
    def entry(self, table: Term, position: Term) -> Term:
        """The entry at `position` along the last axis, where each row may have a table of its own."""

    def log(self, x: Term) -> Term:
        return self("log", x)

    def log_complement(self, p: Term) -> Term:
        """log(1 - p)"""
        return self("log1p", -p)

    def log1m_exp(self, x: Term) -> Term:
        """log(1 - exp(x))"""
        return self("log", -self("expm1", x))

    def log_difference(self, larger: Term, smaller: Term) -> Term:
        """log(exp(larger) - exp(smaller))"""
        return larger + self.log1m_exp(smaller - larger)


class ArrayAlgebra(Algebra):
    """On NumPy arrays, all of which are known."""

    def __call__(self, operation: str, *operands: Array) -> Array:
        return np.asarray(in_numpy(operation, *operands))

    def known(self, x: Array) -> bool:
        return True

    def value(self, x: Array) -> Array:
        return x

    def entry(self, table: Array, position: int) -> Array:
        return table[..., position]

    def log_difference(self, larger: Array, smaller: Array) -> Array:
        return np.where(smaller >= larger, -np.inf, super().log_difference(larger, smaller))


class SymbolicAlgebra(Algebra):
    """On expressions, of which a formula may ask how they were written, and so leave work out."""

    @abstractmethod
    def const(self, values: ArrayLike) -> Term: ...

    @abstractmethod
    def density(self, kind: str, family: str, value: Term, *arguments: Term) -> Term:
        """The "lpdf", "lcdf" or "lccdf" of the family of that name."""

    @abstractmethod
    def last_size(self, x: Term) -> int:
        """The length of the last axis."""

    @abstractmethod
    def number(self, x: Term) -> float | None:
        """The value of a term that is known, and the same for every element."""

    @abstractmethod
    def inside(self, term: Term, *operations: str) -> Term | None:
        """x, if the term is the first operation of the second ... of x."""

    @abstractmethod
    def finite_log(self, rate: Term) -> Term | None:
        """The log of a rate, if that is never 0, as it is where an offset is the log of no exposure."""

    @abstractmethod
    def surely_within(self, x: Term, allowed: Range) -> bool: ...

    @abstractmethod
    def surely_ordered(self, x: Term) -> bool: ...

    def only_where(self, conditions: list[Term], density: Term) -> Term:
        """The log density where all the conditions hold, and -inf elsewhere."""
        if not conditions:
            return density
        return self("where", reduce(mul, conditions), density, -math.inf)

    def log(self, x: Term) -> Term:
        """log(x), with any link undone so that nothing overflows."""
        if inner := self.inside(x, "exp"):
            return inner
        if inner := self.inside(x, "inv_logit"):
            return -self("softplus", -inner)
        if inner := self.inside(x, "normal_cdf"):
            return self("log_normal_cdf", inner)
        return self("log", x)

    def log_complement(self, p: Term) -> Term:
        """log(1 - p), likewise."""
        if inner := self.inside(p, "inv_logit"):
            return -self("softplus", inner)
        if inner := self.inside(p, "normal_cdf"):
            return self("log_normal_cdf", -inner)
        return self.inside(p, "neg", "expm1") or self("log1p", -p)

    def log_sum(self, *terms: Term) -> Term:
        """log(sum(exp(terms))). Its gradient is finite while any term is."""
        if len(terms) == 2:
            return self("logaddexp", *terms)
        return self("logsumexp", self("stack", *terms))

    def log_weighted_sum(self, family: str, points: Term, weights: Term, *arguments: Term) -> Term:
        """The log of the weighted sum of a family's density, along a last axis of points."""
        densities = self.density("lpdf", family, points, *(self("column", argument) for argument in arguments))
        return self("log", self("sum", weights * self("exp", densities)))
