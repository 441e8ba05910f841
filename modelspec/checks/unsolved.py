"""Whether failures of a differential equation's solver cut the posterior off."""

from collections.abc import Iterator

import numpy as np

from modelspec import ir
from modelspec.checks.subsets import thinned
from modelspec.functions.operations import Array
from modelspec.inference.posterior import Posterior
from modelspec.inference.solver_failure import LEAST_SHARE, solver_failure
from modelspec.ir.facts.paths import WHERE_SOLVER_STOPS, solved_states
from modelspec.messages import Finding
from modelspec.messages.numbers import percent

DRAWS_READ = 400
STRETCH = 1.5  # of each draw's distance from the centre. Past an edge that cuts the bulk, that puts several percent.

ADVICE = f"{WHERE_SOLVER_STOPS} Check the signs in the equations, or keep the priors from such values."


def unsolved_near_posterior(posterior: Posterior, model: ir.Model, pooled: ir.Pooled) -> Iterator[Finding]:
    """A point with no solution is rejected, which shows as a divergence, and cuts the posterior off."""
    if not solved_states(model):
        return
    draws = thinned({parameter.name: pooled[parameter.name] for parameter in model.parameters}, DRAWS_READ)
    failure, whose = solver_failure(ir.Evaluator(model, draws)), "the draws"
    if failure is None and np.any(posterior.stats.get("diverging", False)):
        stretched = {name: _stretched(values) for name, values in draws.items()}
        failure, whose = solver_failure(ir.Evaluator(model, stretched)), "the points just beyond the draws"
    if failure and failure.share >= LEAST_SHARE:
        message = (
            f"The differential equations can't be solved for {percent(failure.share)} of {whose}, {failure.where}. "
            f"The posterior leaves such values out. {ADVICE}"
        )
        yield Finding("posterior-unsolved", "warning", message, failure.system.span.line)


def _stretched(values: Array) -> Array:
    """Further from their median: on the log scale if they are positive, so that they stay so."""
    if (values > 0).all():
        return np.exp(_further(np.log(values)))
    return _further(values)


def _further(values: Array) -> Array:
    centre = np.median(values, axis=0)
    return centre + STRETCH * (values - centre)
