"""A long Normal vector integrated out of a Normal likelihood, with one Cholesky factor for each step of a sampler.

With e ~ Normal(0, K) and the log-likelihood w (b'e - e'D e / 2), the data amount to one observation of e,

    c = D^-1 b ~ Normal(0, K + D^-1 / w),

and what is left of the likelihood is its value at e = 0, plus w b'c / 2 - log(w) / 2 for each element.
"""

import numpy as np

from modelspec import ir
from modelspec.functions.operations import Array
from modelspec.rewrites.algebra import operands_of, product, total
from modelspec.rewrites.editing import log_term, substituted, with_variables
from modelspec.rewrites.reparameterise.effects import MOST_CORRELATED
from modelspec.rewrites.reparameterise.quadratics import WORST_CONDITION, Quadratic

ROUNDING = 1e-12  # an eigenvalue of D below this share of the largest is 0


def integrated_out(model: ir.Model, likelihood: Quadratic, weight: ir.Expr, pull: ir.Expr) -> ir.Model | None:
    """The model without the effect. None for a short one, and for one whose covariance is only there as a factor."""
    effect = likelihood.effect
    covariance = _covariance(model, effect.scale)
    if covariance is None or not effect.correlated or likelihood.blocks.shape[1] <= MOST_CORRELATED:
        return None
    zeros, parameter = ir.const(np.zeros(effect.atom.shape)), effect.parameter
    factors = []
    for block, information in zip(likelihood.blocks, likelihood.information, strict=True):
        if information.any():
            informed, own_pull, noise = _informed_part(covariance, ir.take(pull, ir.const(block)), information)
            estimate = ir.apply("matvec", ir.const(noise), own_pull)
            root = ir.apply("cholesky", informed + ir.const(noise) * (1 / weight))
            rest = total([weight * ir.apply("sum", own_pull * estimate), -len(noise) * ir.apply("log", weight)]) / 2
            observation = ir.multivariate_normal(ir.const(np.zeros(len(noise))), root)
            factors += [ir.Factor(estimate, observation, parameter.span), log_term(rest, parameter.span)]
    model = substituted(model, lambda node: zeros if node is effect.atom.expression else node)
    return with_variables(model, ir.Definition(parameter.name, parameter.dims, zeros, parameter.span), factors=factors)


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
