"""Choose between a tuned formula and PyMC's for a family's density, and guard the edges of either."""

import math

import numpy as np

from modelspec import ir
from modelspec.distributions import FAMILIES
from modelspec.distributions.numerics import SUM_TOLERANCE
from modelspec.distributions.records import StableForm
from modelspec.functions.ranges import Range
from modelspec.ir import Expr, apply
from modelspec.ir.expressions import Operand
from modelspec.pymc_backend.algebra import IMPOSSIBLE, IrAlgebra
from modelspec.pymc_backend.extremes import is_beyond_pymc, stable_form
from modelspec.pymc_backend.facts import Facts


def expand(facts: Facts, node: ir.LogDensity, lean: bool) -> Expr:
    """An equal expression. Where PyMC's density is to be used as it is, that is `node` or holds `node`."""
    f = IrAlgebra(facts)

    def checked(formula: Expr | None) -> Expr:
        return node if formula is None else f.only_where(_conditions(facts, node), formula)

    if node.kind == "lpdf":
        return checked(_own_lpdf(facts, node, lean))
    return _settled_outside(facts, node, checked(_own_tail(f, node)))


def _own_lpdf(facts: Facts, node: ir.LogDensity, lean: bool) -> Expr | None:
    f, plain = IrAlgebra(facts), ir.Plain(node.family, node.arguments)
    family, x = plain.record, node.value
    if form := stable_form(facts, plain, node.value, lean):
        return f.only_where(_support_conditions(facts, node), _stable_lpdf(f, form, x, *node.arguments))
    if family.formulas.lpdf is None:
        return None
    if not lean and family.pymc and not is_beyond_pymc(facts, plain, x, lean):
        return None
    if family.support.whole and not (f.known(x) and f.surely_within(x, family.support)):
        return None
    density = family.formulas.lpdf(f, x, *node.arguments)
    if density is None or family.support.whole or family.rank:
        return density
    return f.only_where(_support_conditions(facts, node), density)


def _stable_lpdf(f: IrAlgebra, form: StableForm, x: Expr, *arguments: Expr) -> Expr:
    """A family's stable form, less the work that the data or a link make needless."""

    def operate(operation: str, *operands: Operand) -> Expr:
        first, last = ir.as_expr(operands[0]), ir.as_expr(operands[-1])
        if operation == "xlogy" and (eta := f.finite_log(last)):
            return first * eta
        if operation == "log_rising" and not first.rank and last.rank and f.known(last):
            distinct, positions = np.unique(np.nan_to_num(f.value(last)), return_inverse=True)
            return ir.take(apply(operation, first, ir.const(distinct)), ir.const(positions))
        return f(operation, *operands)

    return form.lpdf(operate, x, *arguments)


def _own_tail(f: IrAlgebra, node: ir.LogDensity) -> Expr | None:
    """For a value inside the support. None where PyMC's is to be used."""
    family, x, is_upper = FAMILIES[node.family], node.value, node.kind == "lccdf"
    if family.symmetric and is_upper:
        mirrored = [-argument if at == family.location else argument for at, argument in enumerate(node.arguments)]
        return f.density("lcdf", node.family, -x, *mirrored)
    if family.formulas.survival:
        survival = family.formulas.survival(f, apply("floor", x) if family.support.whole else x, *node.arguments)
        return survival if is_upper else f.log1m_exp(survival)
    if family.formulas.tail:
        return family.formulas.tail(f, -1.0 if is_upper else 1.0, x, *node.arguments)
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
        if allowed.structure == "ordered" and not facts.surely_ordered(value):
            f = IrAlgebra(facts)
            found += [apply("lt", f.entry(value, at - 1), f.entry(value, at)) for at in range(1, f.last_size(value))]
    for test, place in (("ge", family.lower), ("le", family.upper)):
        if place is not None and facts.number(within := apply(test, node.value, node.arguments[place])) != 1:
            found.append(within)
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
    lower, upper = ir.Plain(node.family, node.arguments).limits
    if family.categories is not None:
        upper = ir.const(ir.last_size(facts.model, node.arguments[-1]) - family.categories - 1)
    before, after = (IMPOSSIBLE, ir.const(0.0)) if node.kind == "lcdf" else (ir.const(0.0), IMPOSSIBLE)
    lowest_has_mass = family.support.whole or family.support.lower in family.masses
    for bound, test, value in ((lower, "lt" if lowest_has_mass else "le", before), (upper, "ge", after)):
        outside = apply(test, x, bound)
        if facts.known(outside):
            needed = bool(facts.value(outside).any())
        else:
            needed = not (facts.known(bound) and np.isinf(facts.value(bound)).all())
        tail = apply("where", outside, value, tail) if needed else tail
    return tail
