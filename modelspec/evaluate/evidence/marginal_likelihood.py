"""The evidence: the density of the data under a model, averaged over its prior."""

import math
from dataclasses import dataclass

import numpy as np

from modelspec import ir
from modelspec.evaluate.evidence.integrals import log_integral
from modelspec.evaluate.evidence.prior_mass import log_prior_mass, require_proper_prior
from modelspec.evaluate.scoring.observations import quoted
from modelspec.inference.conjugate.conjugacy import conjugate_priors, conjugate_updates
from modelspec.inference.log_likelihood import pointwise
from modelspec.inference.posterior import Posterior
from modelspec.messages import Problem, SpecError


@dataclass(frozen=True, repr=False)
class Evidence:
    """`value` is the log marginal likelihood of the `outcome` columns. Its Monte Carlo error `mcse` is 0 if exact."""

    value: float
    mcse: float
    exact: bool
    outcome: tuple[str, ...]

    def __float__(self) -> float:
        return self.value

    def __repr__(self) -> str:
        how = "exact" if self.exact else f"by bridge sampling; Monte Carlo error {self.mcse:.2g}"
        return f"Log evidence for {quoted(self.outcome)}: {self.value:.3f} ({how})"


def evidence(posterior: Posterior) -> Evidence:
    """It rests on the model and the seed alone, and so is the same for every method and number of draws."""
    model = posterior.model
    columns = tuple(column for outcome in observed_outcomes(model) for column in outcome.columns)
    require_proper_prior(model)
    if (exact := _conjugate_evidence(model)) is not None:
        return Evidence(exact, 0.0, True, columns)
    prior = log_prior_mass(posterior)
    joint = log_integral(model, posterior.seed, "posterior")
    mcse = math.hypot(joint.mcse, prior.mcse)
    return Evidence(joint.value - prior.value, mcse, not mcse, columns)


def observed_outcomes(model: ir.Model) -> list[ir.Outcome]:
    outcomes = [outcome for outcome in model.outcomes if outcome.observed]
    if not outcomes:
        message = "There is no evidence without data: no column is to the left of a `~` on its own."
        raise SpecError(Problem("no-outcome", message, fix="Give the data, and write the likelihood as `y ~ ...`."))
    return outcomes


def _conjugate_evidence(model: ir.Model) -> float | None:
    """Likelihood times prior over posterior, which is the same at every point."""
    updates, priors = conjugate_updates(model), conjugate_priors(model)
    if updates is None or priors is None:
        return None
    total, point = 0.0, {}
    for name, update in updates.items():
        after = update.posterior.distribution
        point[name] = after.mean[None]
        total += np.sum(priors[name].log_density(after.mean) - after.log_density(after.mean))
    return float(total + sum(pointwise(model, point, outcome.name).sum() for outcome in observed_outcomes(model)))
