"""The pointwise log-likelihood with discrete unknowns summed out, which is the one that scores use."""

from collections.abc import Sequence

from modelspec import ir
from modelspec.functions.operations import Array
from modelspec.inference.log_likelihood import pointwise
from modelspec.ir.facts.discrete import discrete_parameters, parameters_read
from modelspec.simulate.blocks import check_cells, count_draws


def summed_pointwise(
    model: ir.Model, pooled: ir.Pooled, outcomes: Sequence[ir.Outcome], is_fitted: bool = True
) -> Array | None:
    """The outcomes' log density in each row given the other rows. None if they read nothing to sum out.

    Rows that are not fitted take the draws of what they share with the fitted ones, and sum only over their own.
    """
    if not discrete_parameters(model) and not (is_fitted and ir.first_jump(model)):
        return None
    from modelspec.discrete.change_points import with_change_points
    from modelspec.discrete.scores import sum_into

    gapped = with_change_points(model)[0] if is_fitted else model
    over = [parameter for parameter in discrete_parameters(gapped) if is_fitted or _is_by_row(gapped, parameter)]
    own = [outcome for outcome in gapped.outcomes if outcome.name in {wanted.name for wanted in outcomes}]
    read = parameters_read(gapped, *(expression for outcome in own for expression in outcome.expressions))
    if read.isdisjoint(parameter.name for parameter in over) or not all(one.observed for one in model.outcomes):
        return None
    check_cells(model, [outcomes[0].name], count_draws(pooled), "Fit with fewer draws.")
    first, *others = (pointwise(model, pooled, outcome.name) for outcome in outcomes)
    densities = sum(others, first).reshape(len(first), -1)
    sum_into(densities, gapped, own, over, pooled)
    return densities.reshape(first.shape)


def _is_by_row(model: ir.Model, parameter: ir.Parameter) -> bool:
    return any(model.axes[dim].kind in ("rows", "missing") for dim in parameter.dims)
