"""The integral of a model's density over all its parameters, by bridge sampling from a run made for the purpose."""

import math
from dataclasses import replace

from modelspec import ir
from modelspec.checks.sampler import check_sampler
from modelspec.inference.methods import NUTS, fit_posterior
from modelspec.inference.settings import Settings
from modelspec.messages import Problem, SpecError
from modelspec.stats.bridge import ROUGH, LogMass

DRAWS = 2000  # in each of four chains
AIM = 0.0125  # a Monte Carlo error, so that four of them are 5% of a Bayes factor
MOST_LENGTHENING = 8
MOST_NUMBERS = 40_000_000  # in the draws of a lengthened run: 320 MB


def log_integral(model: ir.Model, seed: int, what: str) -> LogMass:
    """`what` names the density in a refusal."""
    settings = Settings(draws=DRAWS, seed=seed, integrates=True)
    mass = _of_one_run(model, settings, what)
    if AIM < mass.mcse < math.inf:
        numbers = settings.chains * DRAWS * sum(math.prod(model.shape(each.dims)) for each in model.parameters)
        times = min(math.ceil((mass.mcse / AIM) ** 2), MOST_LENGTHENING, MOST_NUMBERS // numbers)
        if times > 1:
            mass = _of_one_run(model, replace(settings, draws=DRAWS * times), what)
    if mass.mcse > ROUGH:
        message = f"The evidence can't be worked out: the {what} is too far from Normal for bridge sampling."
        raise SpecError(Problem("evidence-unreliable", message, fix="Compare by `loo` or `kfold` instead."))
    return mass


def _of_one_run(model: ir.Model, settings: Settings, what: str) -> LogMass:
    posterior = fit_posterior(model, settings, NUTS.name)
    for finding in (*posterior.notes, *check_sampler(posterior)):
        if finding.severity == "fail":
            message = f"The evidence can't be worked out, since sampling the {what} failed. {finding.message}"
            raise SpecError(Problem("evidence-unreliable", message))
    assert posterior.log_mass is not None
    return posterior.log_mass
