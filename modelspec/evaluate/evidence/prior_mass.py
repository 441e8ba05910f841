"""The integral of a model's prior as it is sampled. Bounds, orders and second priors leave that short of 1."""

import math
from dataclasses import replace
from functools import partial

import numpy as np

from modelspec import ir
from modelspec.evaluate.evidence.integrals import log_integral
from modelspec.evaluate.scoring.observations import quoted
from modelspec.inference.posterior import Posterior
from modelspec.ir.facts.parameter_roles import has_flat_prior, has_improper_family, may_be_improper
from modelspec.messages import Problem, SpecError
from modelspec.rewrites.editing import upstream, without_empty_outcomes
from modelspec.simulate.forward import shown_name
from modelspec.simulate.freezing import freeze
from modelspec.simulate.truncation import FrozenTruncated
from modelspec.stats.bridge import LogMass


def require_proper_prior(model: ir.Model) -> None:
    """Refuse a flat prior without ends, and a line that is neither a prior nor the density of a column."""
    if flat := [each for each in model.parameters if has_flat_prior(model, each) and may_be_improper(each)]:
        raise _improper(model, flat)
    for factor in model.factors:
        read = model.ancestors(factor.value)
        if model.is_known(factor.value) or any(model.row_axis(model.data[name].dims) for name in read & {*model.data}):
            message = (
                f"The evidence has no meaning here: `{model.text(factor.span)}` is neither a prior nor the "
                "distribution of a column of the data."
            )
            fix = "Put the column alone to the left of `~`, as in `y ~ Normal(mu, sigma)` or `log(y) ~ ...`."
            raise SpecError(Problem("evidence-undefined", message, factor.span, fix), model.spec.source)


def log_prior_mass(posterior: Posterior) -> LogMass:
    """In closed form where it can be. The rest of the prior is sampled, and integrated as the posterior is."""
    model = posterior.model
    free_series = set(filter(partial(_is_free_series, model), model.variables))
    others = [each for each in model.parameters if not each.imputes and each.name not in free_series]
    masses = {each.name: _own_log_mass(model, each) for each in others}
    roots = [part for factor in model.factors if factor.series not in free_series for part in factor.expressions]
    roots += [ir.Ref(name) for name, mass in masses.items() if mass is None]
    sampled = set().union(*(upstream(model, root) for root in roots))
    known = sum(mass or 0.0 for name, mass in masses.items() if name not in sampled)
    if not roots:
        return LogMass(known, 0.0)
    from modelspec.inference.missed_mass import endless_elements  # which imports PyMC

    prior = _prior_of(model, sampled)
    if endless := endless_elements(prior, {each.name: posterior.pooled[each.name] for each in prior.parameters}):
        doubtful = filter(may_be_improper, prior.parameters)
        raise _improper(model, [each for each in doubtful if each.span.line in endless.values()])
    rest = log_integral(prior, posterior.seed, "prior")
    return LogMass(known + rest.value, rest.mcse)


def _is_free_series(model: ir.Model, name: str) -> bool:
    """Whether it is a latent series with no bounds. Its lines give each step one density, so they integrate to 1."""
    series = model.variables[name]
    if not (isinstance(series, ir.Parameter) and series.series) or np.isfinite(ir.bounds_of(series)).any():
        return False
    lines = [ir.families_of(factor.distribution) for factor in model.factors if factor.series == name]
    return all(families and all(plain.record.proper for plain in families) for families in lines)


@np.errstate(divide="ignore")
def _own_log_mass(model: ir.Model, parameter: ir.Parameter) -> float | None:
    """Of its prior within its bounds and order. None unless that is a known number, whatever the others are."""
    prior, shape, bounds = parameter.prior, model.shape(parameter.dims), ir.bounds_of(parameter)
    if has_improper_family(parameter) or not ir.families_of(prior):
        return None
    total = 0.0
    if parameter.ordered:
        if ir.event_rank(prior) or any(expression.rank for expression in parameter.expressions):
            return None
        total -= math.prod(shape[:-1]) * math.lgamma(shape[-1] + 1)  # each order is as likely as another
    if bounds != ir.static_bounds(prior):
        if ir.event_rank(prior) or not all(map(model.is_known, parameter.expressions)):
            return None
        ends = (np.full((1,) * (len(shape) + 1), end) for end in bounds)
        within = FrozenTruncated(freeze(prior, ir.Evaluator(model, {}), len(shape)), *ends)
        total += np.broadcast_to(within.log_mass, (1, *shape)).sum()
    return float(total)


def _prior_of(model: ir.Model, names: set[str]) -> ir.Model:
    """The model with no likelihood, and only these of its parameters and definitions."""
    for parameter in model.parameters:
        if parameter.imputes and parameter.name in names:
            message = f"The evidence can't be worked out where a prior reads the gaps in `{parameter.imputes}`."
            raise SpecError(Problem("evidence-undefined", message, parameter.span), model.spec.source)
    variables: dict[str, ir.Variable] = {}
    for name, variable in model.variables.items():
        if isinstance(variable, ir.Outcome):
            variables[name] = replace(variable, cases=(), imputed=None)
        elif name in names:
            variables[name] = variable
    factors = tuple(factor for factor in model.factors if factor.series is None or factor.series in names)
    return without_empty_outcomes(replace(model, variables=variables, factors=factors, functions={}))


def _improper(model: ir.Model, parameters: list[ir.Parameter]) -> SpecError:
    named = quoted([shown_name(model, parameter) for parameter in parameters])
    message = f"The evidence has no meaning here: the prior of {named} is improper, so its height is arbitrary."
    fix = "Use a proper prior, such as a Normal or Exponential, or compare by `loo`."
    return SpecError(Problem("improper-prior", message, parameters[0].span, fix), model.spec.source)
