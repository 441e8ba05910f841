"""Whether a model is conjugate, and what its data add to each prior."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from modelspec import distributions, ir
from modelspec.distributions.conjugacy import ConjugateLikelihood, Kernel
from modelspec.functions.links import LINKS, in_numpy
from modelspec.functions.operations import Array
from modelspec.inference.analytic import Conjugate
from modelspec.inference.conjugate.priors import KernelDensity, prior_density
from modelspec.inference.conjugate.single_parameter import KNOWN, TANGLED, ArgumentReader
from modelspec.ir.facts.outcome_rows import observed_rows

KERNELS = tuple(Kernel)


@dataclass(frozen=True, eq=False)
class Update:
    """A parameter's prior, and the two sums that the data add to it, about `origin` for a Normal."""

    prior: KernelDensity
    first: Array
    second: Array
    origin: Array

    @property
    def posterior(self) -> KernelDensity:
        prior = self.prior
        first = prior.first + prior.second * (prior.origin - self.origin)
        return KernelDensity(prior.kernel, first + self.first, prior.second + self.second, self.origin)


def conjugate_updates(model: ir.Model) -> dict[str, Update] | None:
    """None unless the posterior is exactly a product of Betas, Gammas and Normals, one for each element."""
    outcomes = [outcome for outcome in model.outcomes if outcome.observed]
    cases = [(outcome, case) for outcome in outcomes for case in outcome.cases]
    if model.factors or not model.parameters or not all(likelihood_of(model, case) for _, case in cases):
        return None
    priors = {parameter.name: prior for parameter in model.parameters if (prior := prior_density(model, parameter))}
    if len(priors) < len(model.parameters):
        return None
    reader = ArgumentReader(model)
    kernels = np.concatenate([np.full(prior.first.size, KERNELS.index(prior.kernel)) for prior in priors.values()])

    def updates_about(origins: Array) -> dict[str, Update] | None:
        sums = np.zeros((2, reader.size))
        for outcome, case in cases:
            added = _case_sums(reader, kernels, origins, outcome, case)
            if added is None:
                return None
            sums += added
        return {
            name: Update(priors[name], sums[0, where], sums[1, where], origins[where])
            for name, where in reader.elements.items()
        }

    origins = np.zeros(reader.size)
    rough = updates_about(origins)
    if rough is None or all(prior.kernel is not Kernel.NORMAL for prior in priors.values()):
        return rough
    for name, update in rough.items():  # sums about the rough means lose no digits
        if update.prior.kernel is Kernel.NORMAL:
            origins[reader.elements[name]] = np.nan_to_num(update.posterior.distribution.mean)
    return updates_about(origins)


def likelihood_of(model: ir.Model, case: ir.Case) -> tuple[ConjugateLikelihood, ir.Plain] | None:
    """A waiting time that is cut short adds its length and no event, so it is conjugate too."""
    plain = case.distribution
    if isinstance(plain, ir.Censored) and plain.left is None and plain.right and model.is_known(plain.right):
        plain = plain.base
    if not isinstance(plain, ir.Plain) or not (likelihood := plain.record.as_likelihood):
        return None
    if plain is not case.distribution and not likelihood.memoryless:
        return None
    return (likelihood, plain) if all(map(model.is_known, known_arguments(likelihood, plain))) else None


def known_arguments(likelihood: ConjugateLikelihood, plain: ir.Plain) -> list[ir.Expr]:
    return [argument for position, argument in enumerate(plain.arguments) if position != likelihood.unknown]


def _case_sums(
    reader: ArgumentReader, kernels: NDArray, origins: Array, outcome: ir.Outcome, case: ir.Case
) -> Array | None:
    found = likelihood_of(reader.model, case)
    assert found
    likelihood, plain = found
    argument = plain.arguments[likelihood.unknown]
    if KERNELS.index(likelihood.kernel) not in kernels and not reader.model.is_known(argument):
        return None  # as in a logistic regression, whose many terms need not be read
    recorded = reader.model.data[outcome.name].values
    used = observed_rows(reader.model, outcome, case)

    def on_rows(expression: ir.Expr) -> Array:
        return np.broadcast_to(reader.known(expression), used.shape)[used]

    element, scale, offset = (part[used] for part in reader(argument).parts(used.shape))
    if (element == TANGLED).any():
        return None
    others, free = list(map(on_rows, known_arguments(likelihood, plain))), element != KNOWN
    with np.errstate(all="ignore"):
        y = LINKS[outcome.transform].forward(in_numpy, recorded[used]) if outcome.transform else recorded[used]
        added = likelihood.update(y, scale, offset + scale * origins[element], *others)
        first, second = (np.broadcast_to(part, y.shape) for part in added)
        fits = likelihood.allows(scale, offset, *others) & (kernels[element] == KERNELS.index(likelihood.kernel))
    if isinstance(case.distribution, ir.Censored) and case.distribution.right:
        first = np.where(on_rows(case.distribution.right) == 1, 0, first)
    if not (fits & np.isfinite(first + second) & (second >= 0))[free].all():
        return None
    if not free.all() and not _is_possible(likelihood, plain, y[~free], offset[~free], [x[~free] for x in others]):
        return None
    return np.array([np.bincount(element[free], part[free], reader.size) for part in (first, second)])


def _is_possible(
    likelihood: ConjugateLikelihood, plain: ir.Plain, y: Array, argument: Array, others: list[Array]
) -> bool:
    """Rows that no parameter bears on add nothing, unless the model says that they can't happen."""
    arguments = [*others[: likelihood.unknown], argument, *others[likelihood.unknown :]]
    return bool(np.isfinite(distributions.log_density(plain.record, "lpdf", y, *arguments)).all())


def conjugate_priors(model: ir.Model) -> Mapping[str, Conjugate] | None:
    """None unless every prior is a proper member of one of the families, and so independent of the rest."""
    priors = {parameter.name: prior_density(model, parameter) for parameter in model.parameters}
    marginals = {name: prior.distribution for name, prior in priors.items() if prior and prior.is_proper.all()}
    return marginals if len(marginals) == len(priors) and not model.factors else None
