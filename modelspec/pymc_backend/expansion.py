"""Choose between a tuned formula and PyMC's for a family's density, and guard the edges of either."""

import math

import numpy as np

from modelspec import ir
from modelspec.distributions import FAMILIES
from modelspec.distributions.numerics import SUM_TOLERANCE
from modelspec.functions.ranges import Range
from modelspec.ir import Expr, apply
from modelspec.pymc_backend.extremes import is_beyond_pymc, stable_form
from modelspec.pymc_backend.facts import Facts
from modelspec.pymc_backend.formulas import IMPOSSIBLE, limits, only_where
from modelspec.pymc_backend.tails import tuned_tail
from modelspec.pymc_backend.tuned import stable_lpdf, tuned_lpdf


def expand(facts: Facts, node: ir.LogDensity, lean: bool) -> Expr:
    """An equal expression. Where PyMC's density is to be used as it is, that is `node` or holds `node`."""
    if node.kind == "lpdf":
        formula = _own_lpdf(facts, node, lean)
    else:
        formula = tuned_tail(facts, node.family, node.kind == "lccdf", node.value, *node.arguments)
    result = node if formula is None else only_where(_conditions(facts, node), formula)
    return result if node.kind == "lpdf" else _settled_outside(facts, node, result)


def _own_lpdf(facts: Facts, node: ir.LogDensity, lean: bool) -> Expr | None:
    plain = ir.Plain(node.family, node.arguments)
    if form := stable_form(facts, plain, node.value, lean):
        return only_where(_support_conditions(facts, node), stable_lpdf(facts, form, node.value, *node.arguments))
    if lean or FAMILIES[node.family].pymc is None or is_beyond_pymc(facts, plain, node.value, lean):
        return tuned_lpdf(facts, node.family, node.value, *node.arguments)
    return None


def _support_conditions(facts: Facts, node: ir.LogDensity) -> list[Expr]:
    """The checks on the value, and on an argument that is a vector, less those that can't fail."""
    family, found = FAMILIES[node.family], []
    for allowed, value, rank in (
        (family.support, node.value, family.rank),
        *((record.range, one, 1) for record, one in zip(family.arguments, node.arguments, strict=True) if record.rank),
    ):
        tests = _range_conditions(facts, allowed, value)
        found += [apply("min", test) for test in tests] if rank else tests
        if allowed.structure == "simplex":
            found.append(apply("lt", apply("abs", apply("sum", value) - 1), SUM_TOLERANCE))
    if family.upper is not None:
        within = apply("le", node.value, node.arguments[family.upper])
        found += [] if facts.number(within) == 1 else [within]
    return found


def _range_conditions(facts: Facts, allowed: Range, value: Expr) -> list[Expr]:
    if facts.surely_within(value, allowed):
        return []
    found = [apply("gt" if allowed.open else "ge", value, allowed.lower)]
    return [*found, apply("le", value, allowed.upper)] if allowed.upper < math.inf else found


def _conditions(facts: Facts, node: ir.LogDensity) -> list[Expr]:
    """PyMC's checks on the arguments, less those that can't fail."""
    found = []
    for record, argument in zip(FAMILIES[node.family].arguments, node.arguments, strict=True):
        if not record.rank:
            found += _range_conditions(facts, record.range, argument)
    return found


def _settled_outside(facts: Facts, node: ir.LogDensity, tail: Expr) -> Expr:
    """A tail is 0 or 1 beyond the support, whatever the arguments."""
    family, x = FAMILIES[node.family], node.value
    lower, upper = limits(ir.Plain(node.family, node.arguments))
    if family.categories is not None:
        upper = ir.const(ir.last_size(facts.model, node.arguments[-1]) - family.categories - 1)
    before, after = (IMPOSSIBLE, ir.const(0.0)) if node.kind == "lcdf" else (ir.const(0.0), IMPOSSIBLE)
    lowest_has_mass = family.support.whole or family.zeros_of
    for bound, test, value in ((lower, "lt" if lowest_has_mass else "le", before), (upper, "ge", after)):
        outside = apply(test, x, bound)
        if facts.known(outside):
            needed = bool(facts.value(outside).any())
        else:
            needed = not (facts.known(bound) and np.isinf(facts.value(bound)).all())
        tail = apply("where", outside, value, tail) if needed else tail
    return tail
