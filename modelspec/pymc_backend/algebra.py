"""The algebra that turns a family's formulas into IR."""

import math

import numpy as np
from numpy.typing import ArrayLike

from modelspec import ir
from modelspec.distributions import FAMILIES
from modelspec.distributions.algebra import SymbolicAlgebra
from modelspec.functions.operations import Array
from modelspec.functions.ranges import POSITIVE, Range
from modelspec.ir import Expr, apply
from modelspec.ir.expressions import Operand
from modelspec.pymc_backend.facts import Facts

IMPOSSIBLE = ir.const(-math.inf)


class IrAlgebra(SymbolicAlgebra):
    def __init__(self, facts: Facts) -> None:
        self.facts, self.model = facts, facts.model

    def __call__(self, operation: str, *operands: Operand) -> Expr:
        """`ir.apply`, but a Beta's shapes add up to the concentration that they were made from, which rows share."""
        match operation, operands:
            case "add", (ir.Apply("mul", (p, total)), ir.Apply("mul", (rest, again))):
                if again is total and self.facts.is_complement(rest, p):
                    return total
        return apply(operation, *operands)

    def const(self, values: ArrayLike) -> Expr:
        return ir.const(values)

    def density(self, kind: str, family: str, value: Operand, *arguments: Operand) -> ir.LogDensity:
        record, at, own = FAMILIES[family], ir.as_expr(value), tuple(map(ir.as_expr, arguments))
        ranks = [argument.rank - role.rank for argument, role in zip(own, record.arguments, strict=True)]
        return ir.LogDensity(kind, family, at, own, rank=max(0, at.rank - record.rank, *ranks))

    def entry(self, table: Expr, position: Operand) -> Expr:
        position = ir.as_expr(position)
        if table.rank == 1:
            return ir.take(table, position)
        if table.rank == 2 and not position.rank:
            return ir.take(apply("transpose", table), position)
        at = apply("column", position)
        if extra := abs(table.rank - at.rank):  # "pick" takes operands of one rank
            unit = ir.const(0.0).value.reshape((1,) * (min(table.rank, at.rank) + extra))
            table, at = (table + ir.const(unit), at) if table.rank < at.rank else (table, at + ir.const(unit))
        return apply("pick", table, at)

    def finite_log(self, rate: Expr) -> Expr | None:
        if eta := self.inside(rate, "exp"):
            terms = self.model.resolved(eta).operands
            return None if any(self.known(term) and np.isinf(self.value(term)).any() for term in terms) else eta
        base = self.model.resolved(rate)
        if isinstance(base, ir.Apply) and base.operation == "mul" and len(base.arguments) == 2:
            exposure, rest = sorted(base.arguments, key=self.known, reverse=True)
            is_exposure = self.known(exposure) and np.isfinite(self.value(apply("log", exposure))).all()
            if is_exposure and self.inside(rest, "exp") and (eta := self.finite_log(rest)):
                return apply("log", exposure) + eta
        is_parameter = isinstance(base.base if isinstance(base, ir.Take) else base, ir.Ref)
        return apply("log", rate) if is_parameter and self.facts.range(rate).is_within(POSITIVE) else None

    def last_size(self, x: Expr) -> int:
        return ir.last_size(self.model, x)

    def known(self, x: Expr) -> bool:
        return self.facts.known(x)

    def value(self, x: Expr) -> Array:
        return self.facts.value(x)

    def number(self, x: Expr) -> float | None:
        return self.facts.number(x)

    def inside(self, term: Expr, *operations: str) -> Expr | None:
        return self.facts.inside(term, *operations)

    def surely_within(self, x: Expr, allowed: Range) -> bool:
        return self.facts.surely_within(x, allowed)

    def surely_ordered(self, x: Expr) -> bool:
        return self.facts.surely_ordered(x)
