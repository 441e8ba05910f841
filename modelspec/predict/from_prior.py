"""The prior's draws, for the questions and predictions that are put to it."""

import math
from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from modelspec import ir
from modelspec.ir import Pooled
from modelspec.predict.predictive import SomeDraws
from modelspec.simulate import CannotSimulate, draw_prior
from modelspec.stats.random_streams import generator


def prior_to_predict_from(model: ir.Model, chains_and_draws: tuple[int, int], seed: int) -> SomeDraws:
    """Independent draws of all that the outcomes depend on. Any other parameter is NaN."""
    count = math.prod(chains_and_draws)
    columns = [column for outcome in model.outcomes for column in outcome.columns]
    per_row = [name for name, variable in model.variables.items() if model.row_axis(variable.dims)]
    try:
        drawn = prior_draws(part_bearing_on(model, [*columns, *per_row]), count, seed)
    except CannotSimulate as error:
        raise error.as_mistake(model, "To predict from the prior, give every parameter a proper, named one.") from None
    unknown = {
        parameter.name: np.broadcast_to(np.nan, (count, *model.shape(parameter.dims))) for parameter in model.parameters
    }
    return SomeDraws(model, unknown | drawn, chains_and_draws, seed)


def prior_draws(model: ir.Model, count: int, seed: int) -> Pooled:
    """Those of each parameter. Raises `CannotSimulate` if the prior is improper."""
    if not model.parameters:
        return {}
    pooled = draw_prior(model, count, generator(seed, "prior of a query"))
    return {parameter.name: pooled[parameter.name] for parameter in model.parameters}


def part_bearing_on(model: ir.Model, names: Iterable[str]) -> ir.Model:
    """Without the variables that have no bearing on the prior of `names`, whose own priors may be improper."""
    tying: list[ir.Variable] = [parameter for parameter in model.parameters if reshapes_other_priors(model, parameter)]
    tying += [outcome for outcome in model.outcomes if outcome.imputed]
    roots = [*map(ir.Ref, names), *(formula for part in (*tying, *model.factors) for formula in part.expressions)]
    read = model.ancestors(*roots, through=(ir.Definition, ir.Parameter, ir.Outcome))
    kept = {model.owners[name].name for name in read if name in model.owners} | {variable.name for variable in tying}
    variables = {name: variable for name, variable in model.variables.items() if name in kept}
    return replace(model, variables=variables, expectations=())


def reshapes_other_priors(model: ir.Model, parameter: ir.Parameter) -> bool:
    """A restriction has no normalising term, so it weighs on whatever the parameter's prior reads."""
    restricted = parameter.ordered or math.isfinite(parameter.lower) or math.isfinite(parameter.upper)
    return bool(parameter.imputes) or (restricted and not all(map(model.is_known, parameter.expressions)))
