"""Where the solver of a differential equation fails: at what time, and for which values of the parameters."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from modelspec import ir
from modelspec.ir.facts.paths import solved_states
from modelspec.messages import Problem, SpecError
from modelspec.messages.numbers import number, percent
from modelspec.simulate import CannotSimulate, draw_prior

PRIOR_DRAWS = 400
LEAST_SHARE = 0.01  # of draws that fail, to be worth telling
CLEAR_SHIFT = 0.5  # in sds, between a parameter's mean where the solver fails and its mean over all draws


@dataclass(frozen=True)
class Failure:
    """The `share` of some draws for which a system can't be solved, and a phrase for `where`."""

    share: float
    where: str
    system: ir.System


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
            return Failure(float(fails.mean()), where, solution.system)
    return None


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


def require_no_flipping(model: ir.Model) -> None:
    """A jump that pushes its state straight back has a solution, which the solver lacks: it would cut the posterior."""
    if not any(solution.system.tests_a_state for _, solution in solved_states(model)):
        return
    try:
        draws = draw_prior(model, PRIOR_DRAWS, np.random.default_rng(0))
    except CannotSimulate:
        return
    failure = solver_failure(ir.Evaluator(model, draws))
    if failure and failure.system.tests_a_state and failure.share >= LEAST_SHARE:
        message = (
            f"These equations can't be solved for {percent(failure.share)} of the prior, {failure.where}. They test a "
            "state, and the likely cause is a jump that pushes it straight back, so that the test flips without end."
        )
        fix = (
            "Write `inv_logit((x - limit) / width)` in place of `x > limit`, with a small `width`. "
            "If instead a state grows without limit, keep the priors from such values."
        )
        raise SpecError(Problem("solver-error", message, failure.system.span, fix), model.spec.source)
