"""Choose between a tuned formula and PyMC's for a family's density, and guard the edges of either."""

import math

import numpy as np

from modelspec import ir
from modelspec.ir import Expr, apply
from modelspec.library import FAMILIES
from modelspec.lowering.facts import Facts
from modelspec.lowering.formulas import IMPOSSIBLE, limits, only_where
from modelspec.lowering.tails import tuned_tail
from modelspec.lowering.tuned import tuned_lpdf


def expand(facts: Facts, node: ir.LogDensity, lean: bool) -> Expr:
    """An equal expression. Where PyMC's density is to be used as it is, that is `node` or holds `node`."""
    if node.kind == "lpdf":
        wanted = lean or FAMILIES[node.family].pymc is None
        formula = tuned_lpdf(facts, node.family, node.value, *node.arguments) if wanted else None
    else:
        formula = tuned_tail(facts, node.family, node.kind == "lccdf", node.value, *node.arguments)
    result = node if formula is None else only_where(_conditions(facts, node), formula)
    return result if node.kind == "lpdf" else _settled_outside(facts, node, result)


def _conditions(facts: Facts, node: ir.LogDensity) -> list[Expr]:
    """PyMC's checks on the arguments, less those that can't fail."""
    found = []
    for record, argument in zip(FAMILIES[node.family].arguments, node.arguments, strict=True):
        allowed = record.range
        if not record.rank and not facts.surely_within(argument, allowed):
            found.append(apply("gt" if allowed.open else "ge", argument, allowed.lower))
            found += [apply("le", argument, allowed.upper)] if allowed.upper < math.inf else []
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
