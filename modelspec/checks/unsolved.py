"""Where the solver of a differential equation fails: at what time, and for which values of the parameters."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from modelspec import ir
from modelspec.checks.subsets import thinned
from modelspec.functions.operations import Array
from modelspec.inference.posterior import Posterior
from modelspec.ir.facts.paths import WHERE_SOLVER_STOPS, solved_states
from modelspec.messages import Finding
from modelspec.messages.numbers import number, percent

DRAWS_READ = 400
STRETCH = 1.5  # of each draw's distance from the centre. Past an edge that cuts the bulk, that puts several percent.
LEAST_SHARE = 0.01
CLEAR_SHIFT = 0.5  # in sds, between a parameter's mean where the solver fails and its mean over all draws

ADVICE = f"{WHERE_SOLVER_STOPS} Check the signs in the equations, or keep the priors from such values."


@dataclass(frozen=True)
class Failure:
    """The `share` of some draws for which a system can't be solved, and a phrase for `where`."""

    share: float
    where: str
    line: int


def solver_failure(evaluator: ir.Evaluator) -> Failure | None:
    """That of the first system that fails for any of the evaluator's draws."""
    model = evaluator.model
    for definition, solution in solved_states(model):
        values, *arguments = ir.aligned([evaluator.variable(definition.name), *map(evaluator, solution.arguments)])
        is_asked = (arguments[0] >= arguments[1]) & ~np.isnan(sum(arguments))
        times = np.where(np.isnan(values) & is_asked, arguments[0], np.inf)
        first_times = times.reshape(len(times), -1).min(axis=1)
        fails = np.isfinite(first_times)
        if fails.any():
            time = np.quantile(first_times[fails], 0.5, method="lower")
            where = f"typically before `{solution.system.clock}` is {number(time)}{_side(evaluator, solution, fails)}"
            return Failure(float(fails.mean()), where, solution.system.span.line)
    return None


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
        yield Finding("posterior-unsolved", "warning", message, failure.line)


def _stretched(values: Array) -> Array:
    """Further from their median: on the log scale if they are positive, so that they stay so."""
    if (values > 0).all():
        return np.exp(_further(np.log(values)))
    return _further(values)


def _further(values: Array) -> Array:
    centre = np.median(values, axis=0)
    return centre + STRETCH * (values - centre)


def _side(evaluator: ir.Evaluator, solution: ir.Solution, fails: NDArray[np.bool_]) -> str:
    """A phrase for the parameter that best tells the draws that fail from the others. Empty if none does."""
    model, shifts = evaluator.model, {"": CLEAR_SHIFT}
    read = model.ancestors(solution)
    for parameter in model.users_parameters:
        if parameter.name in read and len(values := evaluator.variable(parameter.name)) == len(fails):
            ranks = values.reshape(len(fails), -1).argsort(axis=0).argsort(axis=0)
            for shift in (ranks[fails].mean(axis=0) - ranks.mean(axis=0)) / ranks.std(axis=0).clip(min=1):
                phrase = f", and mostly where `{parameter.name}` is {'high' if shift > 0 else 'low'}"
                shifts[phrase] = max(shifts.get(phrase, 0), abs(shift))
    return max(shifts, key=lambda phrase: shifts[phrase])
