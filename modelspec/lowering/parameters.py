"""Parameters as free random variables. A restriction changes only the transform, so it adds no normalising term."""

import math
from functools import reduce
from typing import Any

from modelspec import ir
from modelspec.library import FAMILIES
from modelspec.lowering.backend import Tensor
from modelspec.lowering.building import Building
from modelspec.lowering.classes import Call, as_call
from modelspec.lowering.densities import effective_bounds, log_density, log_mass
from modelspec.lowering.facts import EVERYWHERE
from modelspec.lowering.formulas import only_where
from modelspec.lowering.helpers import between
from modelspec.lowering.starts import start_of


def add_parameter(building: Building, parameter: ir.Parameter) -> None:
    facts, prior = building.facts, parameter.prior
    itself = ir.Ref(parameter.name, rank=len(parameter.dims))
    name, sizes = ir.stored_name(parameter.name), building.sized(parameter.dims)
    own, bounds = facts.support(prior), facts.bounds(itself)
    structured = isinstance(prior, ir.Plain) and FAMILIES[prior.family].support.structure is not None
    unchanged = isinstance(prior, ir.Plain) and bounds == own and not parameter.ordered
    call = as_call(facts, prior, itself) if building.backend.idiomatic or isinstance(prior, ir.Plain) else None
    lowers, uppers = ([one for one in side if facts.number(one) is None] for side in facts.limits(prior))
    extra = None
    if call and (unchanged or structured):
        variable = building.random(name, call, 0, **sizes)
        extra = None if unchanged else _wall(itself, *bounds)
    elif lowers or uppers:
        variable = _with_varying_bounds(building, parameter, lowers, uppers, sizes)
        extra = log_density(facts, prior, itself)
    else:
        if not building.backend.idiomatic and isinstance(prior, ir.Truncated) and isinstance(prior.base, ir.Plain):
            call = as_call(facts, prior.base, itself)
            extra = call and -log_mass(facts, prior.base, *effective_bounds(facts, prior))
        variable = building.random(
            name, call or Call("Flat", {}), 0, **sizes, **_restricted(building, parameter, *bounds)
        )
        extra = extra if call else log_density(facts, prior, itself)
    building.tensors.variables[parameter.name] = variable
    if extra:
        shape = building.model.shape(parameter.dims)
        density = building.tensors(extra)
        elementwise = not structured and not any(FAMILIES[plain.family].rank for plain in ir.families_of(prior))
        building.potential(
            building.fresh(f"{name}_prior"), building.tensors.spread(density, shape) if elementwise else density
        )


def _wall(value: ir.Expr, lower: float, upper: float) -> ir.Expr:
    """For bounds that a simplex's or a correlation's transform can't keep."""
    return only_where([ir.apply("ge", value, lower), ir.apply("le", value, upper)], ir.const(0.0))


def _restricted(building: Building, parameter: ir.Parameter, lower: float, upper: float) -> dict[str, Any]:
    transforms = building.backend.pm.distributions.transforms
    if (lower, upper) == EVERYWHERE:
        if not parameter.ordered:
            return {"default_transform": None} if isinstance(parameter.prior, ir.Mixture) else {}
        transform = transforms.ordered
    elif (lower, upper) == (0, math.inf):
        transform = transforms.Ordered(positive=True) if parameter.ordered else transforms.log
    else:
        transform = transforms.Interval(*(None if math.isinf(bound) else float(bound) for bound in (lower, upper)))
        if parameter.ordered:  # with only an upper bound, the interval's transform is decreasing
            transform = transforms.Chain([transform, transforms.Ordered(ascending=not math.isinf(lower))])
    return building.backend.starting(transform, start_of(building.facts, parameter, lower, upper))


def _with_varying_bounds(
    building: Building, parameter: ir.Parameter, lowers: list[ir.Expr], uppers: list[ir.Expr], sizes: dict[str, Any]
) -> Tensor:
    def tightest(operation: str, varying: list[ir.Expr], fixed: float) -> Tensor:
        limits = varying if math.isinf(fixed) else [*varying, ir.const(fixed)]
        return building.tensors(reduce(lambda a, b: ir.apply(operation, a, b), limits)) if limits else None

    lower, upper = building.facts.bounds(ir.Ref(parameter.name))
    limits = tightest("maximum", lowers, lower), tightest("minimum", uppers, upper)
    name, order = ir.stored_name(parameter.name), {"ordered": True} if parameter.ordered else {}
    return building.backend.keep(building.backend.helper(between)(name, *limits, **order, **sizes), name)
