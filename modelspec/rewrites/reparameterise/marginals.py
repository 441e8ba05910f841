"""A long Normal vector integrated out of a Normal likelihood, with one Cholesky factor for each step of a sampler.

With e ~ Normal(0, K) and the log-likelihood w (b'e - e'D e / 2), the data amount to one observation of e,

    c = D^-1 b ~ Normal(0, K + D^-1 / w),

and what is left of the likelihood is its value at e = 0, plus w b'c / 2 - log(w) / 2 for each element.
"""

import numpy as np

from modelspec import ir
from modelspec.functions.operations import Array
from modelspec.ir.substitution import substituted
from modelspec.rewrites.algebra import operands_of, product, total
from modelspec.rewrites.editing import held_at_zero, log_term, with_variables
from modelspec.rewrites.reparameterise.effects import MOST_CORRELATED, Effect
from modelspec.rewrites.reparameterise.quadratics import WORST_CONDITION, Quadratic

ROUNDING = 1e-12  # an eigenvalue of D below this share of the largest is 0
# Entries that tie an effect to the others. With fewer, its rows are compressed as they are, or cost little.
LEAST_CROSSINGS = 2000
CROSSINGS_FOR_EACH = 5
MOST_GAIN = 1e9  # in log-likelihood. The gain cancels against the rows' loss, so more would leave too few digits.


def integrated_out(model: ir.Model, likelihood: Quadratic, weight: ir.Expr, pull: ir.Expr) -> ir.Model | None:
    """The model without the effect. None where that saves nothing, or its covariance is only there as a factor."""
    effect = likelihood.effect
    if not effect.correlated and likelihood.blocks.shape[1] == 1:
        return _without_crossed_effect(model, likelihood, weight, pull)
    covariance = _covariance(model, effect.scale)
    if covariance is None or not effect.correlated or likelihood.blocks.shape[1] <= MOST_CORRELATED:
        return None
    parameter, factors = effect.parameter, []
    for block, information in zip(likelihood.blocks, likelihood.information, strict=True):
        if information.any():
            informed, own_pull, noise = _informed_part(covariance, ir.take(pull, ir.const(block)), information)
            estimate = ir.apply("matvec", ir.const(noise), own_pull)
            root = ir.apply("cholesky", informed + ir.const(noise) * (1 / weight))
            rest = total([weight * ir.apply("sum", own_pull * estimate), -len(noise) * ir.apply("log", weight)]) / 2
            observation = ir.multivariate_normal(ir.const(np.zeros(len(noise))), root)
            factors += [ir.Factor(estimate, observation, parameter.span), log_term(rest, parameter.span)]
    return _without(model, effect, factors)


def _without_crossed_effect(model: ir.Model, likelihood: Quadratic, weight: ir.Expr, pull: ir.Expr) -> ir.Model | None:
    """Independent elements. Without them, rows that differ only in their group can be compressed."""
    effect, information = likelihood.effect, likelihood.information.ravel()
    gain = np.sum(likelihood.intercept[information > 0] ** 2 / information[information > 0])
    is_crossed = (likelihood.cross != 0).sum() >= max(LEAST_CROSSINGS, CROSSINGS_FOR_EACH * effect.atom.size)
    if len(effect.atom.shape) != 1 or not is_crossed or gain > MOST_GAIN:
        return None
    weighted = product([effect.scale, weight])
    precision, pulled = 1 + effect.scale * weighted * ir.const(information), weighted * pull
    density = ir.apply("sum", pulled * pulled / precision - ir.apply("log", precision)) / 2
    return _without(model, effect, [log_term(density, effect.parameter.span)])


def _without(model: ir.Model, effect: Effect, factors: list[ir.Factor]) -> ir.Model:
    zeros, name = ir.const(np.zeros(effect.atom.shape)), effect.parameter.name

    def change(node: ir.Expr) -> ir.Expr:
        operands = node.arguments if isinstance(node, ir.Apply) and node.operation == "mul" else ()
        vectors = [operand for operand in operands if operand.rank]
        is_multiple = len(vectors) == 1 and isinstance(vectors[0], ir.Ref) and vectors[0].name == name
        return zeros if is_multiple or node is effect.atom.expression else node

    return with_variables(held_at_zero(substituted(model, change), name), factors=factors)


def _covariance(model: ir.Model, factor: ir.Expr) -> ir.Expr | None:
    """K, where `factor` is its Cholesky factor, perhaps times single numbers."""
    match model.resolved(factor):
        case ir.Apply("cholesky", (matrix,)):
            return matrix
        case ir.Apply("transpose", (ir.Apply("transpose", (inner,)),)):
            return _covariance(model, inner)
        case ir.Apply("mul"):
            *numbers, last = sorted(operands_of(model, "mul", factor), key=lambda operand: operand.rank)
            inner_covariance = None if any(number.rank for number in numbers) else _covariance(model, last)
            return inner_covariance and product([*numbers, *numbers]) * inner_covariance
    return None


def _informed_part(covariance: ir.Expr, pull: ir.Expr, information: Array) -> tuple[ir.Expr, ir.Expr, Array]:
    """K, b and the inverse of D, along the directions that the data say something of."""
    read = np.flatnonzero(information.diagonal() > ROUNDING * information.max())
    if len(read) < len(information):
        covariance, pull = ir.take(covariance, ir.const(read[:, None]), ir.const(read)), ir.take(pull, ir.const(read))
        information = information[np.ix_(read, read)]
    values, vectors = np.linalg.eigh(information)
    if values[0] > values[-1] / WORST_CONDITION:
        return covariance, pull, np.linalg.inv(information)
    kept = values > ROUNDING * values[-1]
    turn = ir.const(vectors[:, kept].T)
    turned = ir.apply("matmul", ir.apply("matmul", turn, covariance), ir.const(vectors[:, kept]))
    return turned, ir.apply("matvec", turn, pull), np.diag(1 / values[kept])
