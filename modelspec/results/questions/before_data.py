"""The prior, in the form of a posterior, so that the same questions can be put to it."""

import math
from dataclasses import replace

import numpy as np

from modelspec.inference.analytic import Independent
from modelspec.inference.conjugate.conjugacy import conjugate_priors
from modelspec.inference.methods import EXACT
from modelspec.inference.posterior import Posterior
from modelspec.predict.from_prior import part_bearing_on, prior_draws

FEWEST_DRAWS, MOST_DRAWS = 1000, 40_000
NUMBERS = 5_000_000


def prior_for(posterior: Posterior, name: str, width: int = 0) -> Posterior:
    """The prior of what `name` depends on, with independent draws. Raises `CannotSimulate` if that is improper.

    `width` is how many more numbers the caller will make of each draw.
    """
    model = part_bearing_on(posterior.model, [name])
    if not model.parameters:
        return replace(posterior, analytic=None)
    each = width + sum(math.prod(model.shape(parameter.dims)) for parameter in model.parameters)
    count = int(np.clip(NUMBERS // each, FEWEST_DRAWS, MOST_DRAWS))
    values = {name: draws[None] for name, draws in prior_draws(model, count, posterior.seed).items()}
    marginals = conjugate_priors(model)
    return Posterior(model, EXACT, values, posterior.seed, analytic=Independent(marginals) if marginals else None)
