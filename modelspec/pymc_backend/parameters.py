"""Parameters as free random variables. A restriction changes only the transform, so it adds no normalising term."""

import math
from functools import reduce
from typing import Any

import numpy as np

from modelspec import ir
from modelspec.distributions.families.multivariate import DIRICHLET
from modelspec.functions.ranges import CORRELATION_FACTOR
from modelspec.pymc_backend.algebra import IMPOSSIBLE
from modelspec.pymc_backend.backend import Tensor
from modelspec.pymc_backend.building import Building
from modelspec.pymc_backend.classes import PymcArgument, PymcCall, as_call
from modelspec.pymc_backend.densities import log_density
from modelspec.pymc_backend.extremes import is_beyond_pymc
from modelspec.pymc_backend.helpers import between
from modelspec.pymc_backend.starts import start_of
from modelspec.pymc_backend.transforms import UnitRows

_FLAT = PymcCall(ir.FLAT.family, {})


def add_parameter(building: Building, parameter: ir.Parameter) -> None:
    variable, rest = _free_variable(building, parameter, ir.Ref(parameter.name, rank=len(parameter.dims)))
    building.tensors.variables[parameter.name] = variable
    if rest:
        building.potential(building.fresh(f"{parameter.name}_prior"), building.tensors(rest))


def _free_variable(building: Building, parameter: ir.Parameter, itself: ir.Expr) -> tuple[Tensor, ir.Expr | None]:
    """The variable, and any part of its log density that the variable's own class leaves out."""
    facts, prior, lean = building.facts, parameter.prior, not building.backend.idiomatic
    name, sizes, bounds = ir.stored_name(parameter.name), building.sized(parameter.dims), ir.bounds_of(parameter)
    if (
        lean
        and isinstance(prior, ir.Plain)
        and prior.record.support is CORRELATION_FACTOR
        and bounds == ir.static_bounds(prior)
    ):
        shape = building.model.shape(parameter.dims)  # PyMC's class builds a whole sampler as a graph
        options = building.backend.starting(UnitRows(shape[-1]), np.broadcast_to(np.eye(shape[-1]), shape).copy())
        return building.random(name, _FLAT, 0, **sizes, **options), log_density(facts, prior, itself)
    call = None if lean and not isinstance(prior, ir.Plain) else as_call(facts, prior, itself)
    if call and is_beyond_pymc(facts, prior, itself, lean):
        if isinstance(prior, ir.Plain) and prior.record.support.structure == "simplex":
            return _on_flat_simplex(building, parameter, itself, sizes)
        call = None
    if call and isinstance(prior, ir.Plain):
        if bounds == ir.static_bounds(prior) and not parameter.ordered:
            return building.random(name, call, 0, **sizes), None
        if prior.record.support.structure:
            return building.random(name, call, 0, **sizes), _wall(itself, *bounds)
    lowers, uppers = map(_varying, ir.limits_of(prior))
    if lowers or uppers:
        return _with_varying_bounds(building, parameter, lowers, uppers, sizes), log_density(facts, prior, itself)
    variable = building.random(name, call or _FLAT, 0, **sizes, **_restricted(building, parameter, *bounds))
    return variable, None if call else log_density(facts, prior, itself)


def _on_flat_simplex(
    building: Building, parameter: ir.Parameter, itself: ir.Expr, sizes: dict[str, Any]
) -> tuple[Tensor, ir.Expr]:
    """A variable that is uniform over the simplex, and the rest of its log density."""
    facts, size = building.facts, building.model.shape(parameter.dims)[-1]
    uniform = PymcCall(DIRICHLET.name, {"a": PymcArgument(ir.const(np.ones(size)), 1)})
    rest = log_density(facts, parameter.prior, itself) - math.lgamma(size)
    if ir.bounds_of(parameter) != ir.static_bounds(parameter.prior):
        rest = rest + ir.apply("sum", _wall(itself, *ir.bounds_of(parameter)))
    return building.random(ir.stored_name(parameter.name), uniform, 0, **sizes), rest


def _varying(bounds: list[ir.Expr]) -> list[ir.Expr]:
    """Those that are not plain numbers."""
    return [bound for bound in bounds if bound.rank or not isinstance(bound, ir.Const)]


def _wall(value: ir.Expr, lower: float, upper: float) -> ir.Expr:
    """For bounds that a simplex's or a correlation's transform can't keep."""
    return ir.apply("where", ir.apply("ge", value, lower) * ir.apply("le", value, upper), 0.0, IMPOSSIBLE)


def _restricted(building: Building, parameter: ir.Parameter, lower: float, upper: float) -> dict[str, Any]:
    transforms = building.backend.pm.distributions.transforms
    if (lower, upper) == (-math.inf, math.inf):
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
        every = varying if math.isinf(fixed) else [*varying, ir.const(fixed)]
        return building.tensors(reduce(lambda a, b: ir.apply(operation, a, b), every)) if every else None

    lower, upper = ir.bounds_of(parameter)
    ends = tightest("maximum", lowers, lower), tightest("minimum", uppers, upper)
    name, order = ir.stored_name(parameter.name), {"ordered": True} if parameter.ordered else {}
    return building.backend.keep(building.backend.helper(between)(name, *ends, **order, **sizes), name)
