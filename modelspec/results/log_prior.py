"""The log prior of each draw."""

from functools import partial

import numpy as np

from modelspec import ir
from modelspec.distributions import FAMILIES
from modelspec.ir import Pooled
from modelspec.simulate.blocks import count_draws, in_blocks, widest
from modelspec.simulate.forward import shown_name
from modelspec.simulate.freezing import distribution_log_density


def log_priors(model: ir.Model, pooled: Pooled) -> Pooled:
    """For each parameter, summed over its elements. A `~` line on a definition counts, unless it is on rows of data."""
    return in_blocks(pooled, count_draws(pooled), log_prior_width(model), partial(_of_block, model))


def log_prior_width(model: ir.Model) -> int:
    """The most numbers that one draw's log prior takes to work out."""
    return widest(model, [parameter.name for parameter in model.parameters])


def _of_block(model: ir.Model, block: Pooled, count: int) -> Pooled:
    evaluator = ir.Evaluator(model, block)
    totals: Pooled = {}
    for name, distribution, value in _priors(model):
        density = distribution_log_density(distribution, evaluator, evaluator(value))
        totals[name] = totals.get(name, np.zeros(count)) + density.reshape(len(density), -1).sum(axis=1)
    return totals


def _priors(model: ir.Model) -> list[tuple[str, ir.Distribution, ir.Expr]]:
    """Each with the name that it goes under, and the value that it is the distribution of."""
    priors: list[tuple[str, ir.Distribution, ir.Expr]] = []
    for parameter in model.parameters:
        is_flat = isinstance(parameter.prior, ir.Plain) and not FAMILIES[parameter.prior.family].proper
        if not (is_flat and (parameter.hidden or parameter.imputes)):
            value = ir.Ref(parameter.name, rank=len(parameter.dims))
            priors.append((shown_name(model, parameter), parameter.prior, value))
    for factor in model.factors:
        data_read = model.ancestors(factor.value) & model.data.keys()
        if not any(model.row_axis(model.data[column].dims) for column in data_read):
            name = factor.value.name if isinstance(factor.value, ir.Ref) else f"line_{factor.span.line}"
            priors.append((name, factor.distribution, factor.value))
    return priors
