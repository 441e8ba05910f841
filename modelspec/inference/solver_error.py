"""Whether the solver's error is negligible beside the posterior's width, and a finer tolerance if not."""

from dataclasses import replace

import numpy as np

from modelspec import ir
from modelspec.functions.operations import Array
from modelspec.inference.log_likelihood import pointwise
from modelspec.inference.posterior import Posterior
from modelspec.ir.facts.paths import reads_solver, solved_states
from modelspec.ir.solving import FINER
from modelspec.ir.substitution import substituted
from modelspec.messages import Problem, SpecError
from modelspec.pymc_backend.densities import log_density
from modelspec.pymc_backend.facts import Facts
from modelspec.simulate.blocks import count_draws

# The sd, over the draws, of the error in the log density. No posterior mean can be out by more than that many sds.
MOST_ERROR = 0.02
AIMED_ERROR = MOST_ERROR / 10  # the error is only roughly in proportion to the tolerance
FINEST = 1e-12  # the check's own solves are a hundred times finer, and then rounding takes over
DRAWS_READ = 100


def with_finer_tolerance(posterior: Posterior) -> ir.Model | None:
    """The model to fit again. None if the posterior stands as it is."""
    model = posterior.model
    systems = [solution.system for _, solution in solved_states(model)]
    error = solver_error(model, posterior.pooled) if systems else 0.0
    if error <= MOST_ERROR:
        return None
    tolerance = min(system.tolerance for system in systems)
    if tolerance <= FINEST:
        message = (
            "The differential equations can't be solved as exactly as these data need: "
            "the solution is too sensitive to its start, as in chaos, or the noise is too small."
        )
        fix = "Fit a shorter stretch of time, or give the noise a prior that keeps it from 0."
        raise SpecError(Problem("solver-error", message, systems[0].span, fix), model.spec.source)
    return with_tolerance(model, max(tolerance * max(AIMED_ERROR / error, 1e-4), FINEST))


def solver_error(model: ir.Model, pooled: ir.Pooled) -> float:
    """How much the log density varies, over the draws, between the sampler's solves and far finer ones."""
    step = max(1, count_draws(pooled) // DRAWS_READ)
    draws = {parameter.name: pooled[parameter.name][::step] for parameter in model.parameters}
    tolerance = min(solution.system.tolerance for _, solution in solved_states(model))
    with np.errstate(all="ignore"):
        as_sampled = _log_density(with_tolerance(model, tolerance * FINER), draws)
        errors = _log_density(model, draws) - as_sampled
    errors = errors[np.isfinite(errors)]
    return float(errors.std()) if errors.size else 0.0


def with_tolerance(model: ir.Model, tolerance: float) -> ir.Model:
    def change(node: ir.Expr) -> ir.Expr:
        return (
            replace(node, system=replace(node.system, tolerance=tolerance)) if isinstance(node, ir.Solution) else node
        )

    learnt = {solution.system.learnt_as: np.array(tolerance) for _, solution in solved_states(model)}
    return replace(substituted(model, change), inputs=replace(model.inputs, learnt={**model.inputs.learnt, **learnt}))


def _log_density(model: ir.Model, draws: ir.Pooled) -> Array:
    """For each draw, the sum of the terms that may read a state."""
    evaluator, facts = ir.Evaluator(model, draws), Facts(model)
    terms = [pointwise(model, draws, outcome.name) for outcome in model.outcomes if outcome.observed]
    priors = [(ir.Ref(parameter.name, rank=len(parameter.dims)), parameter.prior) for parameter in model.parameters]
    for value, distribution in [*priors, *((factor.value, factor.distribution) for factor in model.factors)]:
        if reads_solver(model, value, *ir.expressions_of(distribution)):
            terms.append(evaluator(log_density(facts, distribution, value)))
    return sum((term.reshape(len(term), -1).sum(axis=1) for term in terms), np.zeros(1))
