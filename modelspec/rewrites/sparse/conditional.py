"""The Normal distribution that a stand-in gives a block, as a map from standard values `z`.

With the stand-in -x'Qx / 2 + b'x, and Q = L D L',

    x = L'^-1 (D^-1 L^-1 b + D^-1/2 z),    log |dx/dz| = -log |D| / 2.

This is `reparameterise.conditionals` with a sparse Q. A long row is kept out of the factor, as an update of rank one.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from modelspec import ir
from modelspec.rewrites.algebra import total
from modelspec.rewrites.sparse.ordering import Pattern
from modelspec.rewrites.sparse.precision import Design


@dataclass(frozen=True, eq=False)
class Root:
    """A square root of the covariance. `lower` holds L's entries, and `sds` is D^-1/2. Vectors are in L's order.

    Each long row adds v v' to the precision of what is whitened so far, for one of the `directions` v.
    """

    pattern: Pattern
    lower: ir.Expr
    sds: ir.Expr
    log_sds: ir.Expr
    directions: tuple[ir.Expr, ...] = ()

    @property
    def log_determinant(self) -> ir.Expr:
        return total([ir.apply("sum", self.log_sds), *(-ir.apply("log", length) for _, length in self._updates)])

    def times(self, vector: ir.Expr) -> ir.Expr:
        return ir.apply("sparse_solve_transposed", *self._factor, self.sds * _shrunk(vector, self._updates[::-1]))

    def transposed_times(self, vector: ir.Expr) -> ir.Expr:
        return _shrunk(self.sds * ir.apply("sparse_solve", *self._factor, vector), self._updates)

    @cached_property
    def _factor(self) -> tuple[ir.Expr, ...]:
        return ir.const(self.pattern.starts), ir.const(self.pattern.rows), self.lower

    @cached_property
    def _updates(self) -> list[tuple[ir.Expr, ir.Expr]]:
        return [(own, ir.apply("sqrt", 1 + ir.apply("sum", own * own))) for own in self.directions]


def exact_root(design: Design, pattern: Pattern) -> Root:
    factor = ir.apply("sparse_factor", ir.const(pattern.starts), ir.const(pattern.rows), design.precision(pattern))
    pivots = ir.take(factor, ir.const(np.arange(pattern.size)))
    lower = ir.take(factor, ir.const(pattern.size + np.arange(len(pattern.rows))))
    root = Root(pattern, lower, 1 / ir.apply("sqrt", pivots), -0.5 * ir.apply("log", pivots))
    for row in design.long_rows:
        root = replace(root, directions=(*root.directions, root.transposed_times(design.long_row(pattern, row))))
    return root


def exact_change(design: Design, pattern: Pattern, z: ir.Expr) -> tuple[ir.Expr, ir.Expr]:
    """The block in the order of `pattern`, and the log Jacobian."""
    root = exact_root(design, pattern)
    return root.times(root.transposed_times(design.pull(pattern)) + z), root.log_determinant


def _shrunk(vector: ir.Expr, updates: list[tuple[ir.Expr, ir.Expr]]) -> ir.Expr:
    """Times (I + v v')^-1/2 for each direction v in turn. Its `length` is the root of 1 + v'v."""
    for direction, length in updates:
        vector = vector - direction * (ir.apply("sum", direction * vector) / (length * (length + 1)))
    return vector
