"""An outcome whose rows share one multivariate Normal, scored row by row from its conditional distributions.

With precision P and g = P (y - mean), the rows F given the others have covariance inv(P[F, F]), and lie
inv(P[F, F]) g[F] from their mean. For one row, that is the ratio that PSIS needs.
"""

import math
from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from modelspec import ir
from modelspec.functions.operations import Array
from modelspec.ir import Pooled
from modelspec.ir.facts.likelihood_terms import marginal
from modelspec.simulate.blocks import count_draws


def is_joint(model: ir.Model, outcome: ir.Outcome) -> bool:
    """Whether the outcome is one column, all of whose rows are one value of a multivariate Normal."""
    match outcome.cases:
        case (ir.Case(distribution, _, None),) if ir.is_multivariate_normal(distribution):
            return len(outcome.dims) == 1 and model.row_axis(outcome.dims) is not None and not outcome.transform
    return False


def conditional_function(
    model: ir.Model, outcome: ir.Outcome, together: NDArray[np.intp] | None
) -> Callable[[Pooled], Array]:
    """The log density of each row given all the others; but the rows `together` are not given one another."""
    is_missing = np.isnan(model.observed(outcome))
    has_value = ~is_missing | bool(outcome.imputed)
    normal, value = outcome.cases[0].distribution, ir.as_expr(ir.Ref(outcome.name, rank=1))
    if not has_value.all():
        normal, value = marginal(normal, value, has_value)
    mean, factor = ir.expressions_of(normal)
    deviation = value - mean
    if together is not None:
        together = (np.cumsum(has_value) - 1)[together]

    def evaluate(pooled: Pooled) -> Array:
        evaluator = ir.Evaluator(model, pooled)
        whitening = np.linalg.inv(evaluator(factor))
        pull = np.vecmat(np.matvec(whitening, evaluator(deviation)), whitening)
        variance = 1 / np.sum(whitening**2, axis=-2)
        residual = pull * variance
        if together is not None:
            covariance = np.linalg.inv(whitening[..., together].mT @ whitening[..., together])
            variance[:, together] = np.diagonal(covariance, axis1=-2, axis2=-1)
            residual[:, together] = np.matvec(covariance, pull[:, together])
        terms = np.zeros((count_draws(pooled), len(is_missing)))
        terms[:, has_value] = -0.5 * (residual**2 / variance + np.log(2 * math.pi * variance))
        terms[:, is_missing] = 0
        return terms

    return evaluate


def marginal_line(model: ir.Model, outcome: ir.Outcome, kept: NDArray[np.bool_]) -> ir.Factor:
    """The density of the `kept` rows alone, less any that are missing and not imputed."""
    has_value = ~np.isnan(model.observed(outcome)) | bool(outcome.imputed)
    normal, value = marginal(outcome.cases[0].distribution, ir.Ref(outcome.name, rank=1), kept & has_value)
    return ir.Factor(value, normal, outcome.span)
