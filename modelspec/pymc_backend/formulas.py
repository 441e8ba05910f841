"""Small pieces of IR that densities are written with."""

import math
from functools import reduce

from modelspec import ir
from modelspec.distributions import FAMILIES
from modelspec.ir import Expr, apply
from modelspec.ir.expressions import Operand
from modelspec.pymc_backend.facts import Facts

IMPOSSIBLE = ir.const(-math.inf)


def density_of(kind: str, family: str, value: Operand, *arguments: Operand) -> ir.LogDensity:
    """A family's `lpdf`, `lcdf` or `lccdf`."""
    record, (at, *own) = FAMILIES[family], map(ir.as_expr, (value, *arguments))
    ranks = [at.rank - record.rank, *(one.rank - role.rank for one, role in zip(own, record.arguments, strict=True))]
    return ir.LogDensity(kind, family, at, tuple(own), rank=max(0, *ranks))


def limits(plain: ir.Plain) -> tuple[Expr, Expr]:
    """The ends of the support."""
    family = FAMILIES[plain.family]
    return (
        ir.const(family.support.lower) if family.lower is None else plain.arguments[family.lower],
        ir.const(family.support.upper) if family.upper is None else plain.arguments[family.upper],
    )


def only_where(conditions: list[Expr], density: Expr) -> Expr:
    return apply("where", reduce(Expr.__mul__, conditions), density, IMPOSSIBLE) if conditions else density


def log(facts: Facts, x: Expr) -> Expr:
    """log(x), with any link undone so that nothing overflows."""
    if inner := facts.inside(x, "exp"):
        return inner
    if inner := facts.inside(x, "inv_logit"):
        return -apply("softplus", -inner)
    if inner := facts.inside(x, "normal_cdf"):
        return apply("log_normal_cdf", inner)
    return apply("log", x)


def log_complement(facts: Facts, p: Expr) -> Expr:
    """log(1 - p), likewise."""
    if inner := facts.inside(p, "inv_logit"):
        return -apply("softplus", inner)
    if inner := facts.inside(p, "normal_cdf"):
        return apply("log_normal_cdf", -inner)
    return facts.inside(p, "neg", "expm1") or apply("log1p", -p)


def log1m_exp(x: Expr) -> Expr:
    return apply("log", -apply("expm1", x))


def log_difference(larger: Expr, smaller: Expr) -> Expr:
    """log(exp(larger) - exp(smaller))"""
    return larger + log1m_exp(smaller - larger)


def log_sum(*terms: Expr) -> Expr:
    """log(sum(exp(terms))). Its gradient is finite while any term is."""
    return apply("logaddexp", *terms) if len(terms) == 2 else apply("logsumexp", apply("stack", *terms))


def entry(table: Expr, position: Operand) -> Expr:
    """The entry at `position` along the last axis, where each row may have a table of its own."""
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
