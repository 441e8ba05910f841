"""The prior, in the form of a posterior, so that the same questions can be put to it."""

import math
from dataclasses import replace

import numpy as np

from modelspec import ir
from modelspec.inference.analytic import Independent
from modelspec.inference.conjugate.conjugacy import conjugate_priors
from modelspec.inference.methods import EXACT
from modelspec.inference.posterior import Posterior
from modelspec.simulate import draw_prior
from modelspec.stats.random_streams import generator

FEWEST_DRAWS, MOST_DRAWS = 1000, 40_000
NUMBERS = 5_000_000


def prior_for(posterior: Posterior, name: str, width: int = 0) -> Posterior:
    """The prior of what `name` depends on, with independent draws. Raises `CannotSimulate` if that is improper.

    `width` is how many more numbers the caller will make of each draw.
    """
    model = _only_for(posterior.model, name)
    if not model.parameters:
        return replace(posterior, analytic=None)
    each = width + sum(math.prod(model.shape(parameter.dims)) for parameter in model.parameters)
    count = int(np.clip(NUMBERS // each, FEWEST_DRAWS, MOST_DRAWS))
    pooled = draw_prior(model, count, generator(posterior.seed, "prior of a query"))
    values = {parameter.name: pooled[parameter.name][None] for parameter in model.parameters}
    laws = conjugate_priors(model)
    return Posterior(model, EXACT, values, posterior.seed, analytic=Independent(laws) if laws else None)


def _only_for(model: ir.Model, name: str) -> ir.Model:
    """Without the variables that have no bearing on the prior of `name`, whose own priors may be improper."""
    tying: list[ir.Variable] = [one for one in model.parameters if reshapes_other_priors(model, one)]
    tying += [one for one in model.outcomes if one.imputed]
    roots = [ir.Ref(name), *(one for part in (*tying, *model.factors) for one in part.expressions)]
    read = model.ancestors(*roots, through=(ir.Definition, ir.Parameter, ir.Outcome))
    kept = {model.owners[one].name for one in read if one in model.owners} | {one.name for one in tying}
    return replace(model, variables={key: one for key, one in model.variables.items() if key in kept}, expectations=())


def reshapes_other_priors(model: ir.Model, parameter: ir.Parameter) -> bool:
    """A restriction has no normalising term, so it weighs on whatever the parameter's prior reads."""
    restricted = parameter.ordered or math.isfinite(parameter.lower) or math.isfinite(parameter.upper)
    return bool(parameter.imputes) or (restricted and not all(map(model.is_known, parameter.expressions)))
