"""`a ~ Normal(m, s)` with an unknown scale becomes `a = m + s * u`, with `u` standard.

Likewise for the other location-scale families, LogNormal and MvNormal.
"""

import math
from collections.abc import Collection
from dataclasses import replace

import numpy as np

from modelspec import ir
from modelspec.functions.ranges import POSITIVE
from modelspec.ir.facts.parameter_roles import has_unit_scale, is_location_scale
from modelspec.ir.facts.value_range import has_positive_diagonal, value_range
from modelspec.rewrites.algebra import ref, total
from modelspec.rewrites.editing import is_unconstrained, log_term, with_variables

STANDARD = ir.normal(0, 1)
LONG = 250  # elements; too many for the sampler to whiten, so even with a known scale they count as effects


def centred(model: ir.Model) -> list[ir.Parameter]:
    """The parameters whose non-centred form differs from theirs in more than its units, and the long ones."""
    return [one for one in model.parameters if has_unknown_scale(model, one) or _is_long(model, one)]


def has_unknown_scale(model: ir.Model, parameter: ir.Parameter) -> bool:
    scale = _scale(parameter)
    return scale is not None and not model.is_known(scale)


def _is_long(model: ir.Model, parameter: ir.Parameter) -> bool:
    is_long = math.prod(model.shape(parameter.dims)) >= LONG and _scale(parameter) is not None
    return is_long and is_unconstrained(parameter) and not has_standard_prior(parameter)


def has_standard_prior(parameter: ir.Parameter) -> bool:
    """Whether it is an effect with location 0 and scale 1, on the whole line."""
    return has_unit_scale(parameter) and is_unconstrained(parameter)


def non_centre(model: ir.Model, keep: Collection[str] = ()) -> ir.Model:
    """All the centred parameters but those named in `keep`."""
    variables: list[ir.Variable] = []
    factors = []
    for parameter in (one for one in centred(model) if one.name not in keep):
        scale, prior = _scale(parameter), parameter.prior
        assert scale is not None and isinstance(prior, ir.Plain)
        name = standard_name(model, parameter)
        standard = ir.Parameter(name, parameter.dims, _standard_prior(prior), parameter.span, hidden=True)
        value = _rebuilt(prior, scale, ref(standard))
        variables += [standard, ir.Definition(parameter.name, parameter.dims, value, parameter.span)]
        if not _is_positive(model, prior, scale):
            factors.append(log_term(_positive_check(model, parameter, scale), parameter.span))
    return with_variables(model, *variables, factors=factors) if variables else model


def with_processes_non_centred(model: ir.Model) -> ir.Model:
    """Each Gaussian process as a Cholesky factor times standard values. Centred, another sampler would barely move."""
    processes = [name for name, function in model.functions.items() if isinstance(function, ir.GaussianProcess)]
    if not processes:
        return model
    model = non_centre(model, keep=model.variables.keys() - processes)
    shown = [replace(definition, stored=True) for definition in model.definitions if definition.name in processes]
    return with_variables(model, *shown)


def standard_name(model: ir.Model, parameter: ir.Parameter) -> str:
    return model.fresh_name(f"{parameter.name}_standard")


def _standard_prior(prior: ir.Plain) -> ir.Plain:
    if prior.record.is_normal_on:
        return STANDARD
    family = prior.record
    standard = {family.location: ir.const(0), family.scale: ir.const(1)}
    return replace(prior, arguments=tuple(standard.get(k, one) for k, one in enumerate(prior.arguments)))


def _scale(parameter: ir.Parameter) -> ir.Expr | None:
    prior = parameter.prior
    if not isinstance(prior, ir.Plain) or parameter.ordered or parameter.upper < math.inf:
        return None
    if parameter.lower > prior.record.support.lower:
        return None
    if prior.record.is_normal_on == "log" or (prior.record.is_multivariate_normal and prior.arguments[1].rank == 2):
        return prior.arguments[1]
    return prior.arguments[prior.record.scale or 0] if is_location_scale(prior) else None


def _rebuilt(prior: ir.Plain, scale: ir.Expr, standard: ir.Expr) -> ir.Expr:
    location = prior.arguments[prior.record.location or 0]
    if not prior.record.is_multivariate_normal:
        value = total([location, scale * standard])
        return ir.apply("exp", value) if prior.record.is_normal_on == "log" else value
    if standard.rank == 1:
        return total([location, ir.apply("matvec", scale, standard)])
    return total([location, ir.apply("matmul", standard, ir.apply("transpose", scale))])


def _is_positive(model: ir.Model, prior: ir.Plain, scale: ir.Expr) -> bool:
    if prior.record.is_multivariate_normal:
        return has_positive_diagonal(model, scale)
    return value_range(model, scale).is_within(POSITIVE)


def _positive_check(model: ir.Model, parameter: ir.Parameter, scale: ir.Expr) -> ir.Expr:
    """A negative scale has no density as written, but would only flip the sign of a standard value."""
    if ir.is_multivariate_normal(parameter.prior):
        diagonal = ir.const(np.arange(model.shape(parameter.dims)[-1]))
        scale = ir.take(scale, diagonal, diagonal)
    check = ir.apply("where", ir.apply("gt", scale, 0), 0, -math.inf)
    return ir.apply("sum", ir.apply("flatten", check)) if check.rank else check
