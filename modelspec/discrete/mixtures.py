"""The part of a `Mixture` that each element came from, which is a discrete unknown that the density sums out."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from modelspec import ir
from modelspec.ir.distributions import point_masses
from modelspec.ir.facts.censoring import Mask
from modelspec.ir.facts.likelihood_terms import likelihood_terms
from modelspec.pymc_backend.algebra import IMPOSSIBLE, IrAlgebra
from modelspec.pymc_backend.densities import effective_bounds, log_density, log_mass
from modelspec.pymc_backend.facts import Facts


def mixture_in(distribution: ir.Distribution) -> ir.Mixture | None:
    while isinstance(distribution, ir.Truncated | ir.Censored):
        distribution = distribution.base
    return distribution if isinstance(distribution, ir.Mixture) else None


def log_weights_of_parts(model: ir.Model, variable: ir.Parameter | ir.Outcome) -> Iterator[tuple[Mask, ir.Expr]]:
    """The elements that each of its mixtures covers, and their log weights, with the parts along a last axis."""
    if isinstance(variable, ir.Outcome):
        lines = [(term.mask, term.distribution, term.value) for term in likelihood_terms(model, variable)]
    else:
        itself = ir.Ref(variable.name, rank=len(variable.dims))
        lines = [(np.ones(model.shape(variable.dims), bool), variable.prior, itself)]
    for mask, distribution, value in lines:
        if mixture := mixture_in(distribution):
            weights = [
                _log_weight(Facts(model), distribution, mixture, k, value) for k in range(len(mixture.components))
            ]
            yield mask, ir.apply("stack", *weights)


def _log_weight(facts: Facts, whole: ir.Distribution, mixture: ir.Mixture, place: int, value: ir.Expr) -> ir.Expr:
    part = mixture.components[place]
    alone = _with_part(whole, part)
    weight = IrAlgebra(facts).entry(ir.apply("log", mixture.weights), place) + log_density(facts, alone, value)
    truncated = alone.base if isinstance(alone, ir.Censored) else alone
    if isinstance(truncated, ir.Truncated) and truncated is not part:  # the parts share one normalising term
        weight = weight + log_mass(facts, part, *effective_bounds(facts, truncated))
    for point in set(point_masses(mixture)) - set(point_masses(part)):  # only a part with mass there gives exactly that
        weight = ir.apply("where", ir.apply("eq", value, point), IMPOSSIBLE, weight)
    return weight


def _with_part(whole: ir.Distribution, part: ir.Distribution) -> ir.Distribution:
    if isinstance(whole, ir.Truncated | ir.Censored):
        return replace(whole, base=_with_part(whole.base, part))
    return part
