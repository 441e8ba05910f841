"""An angle as the direction of a point on a ring, so that a sampler meets no wall and no second mode at the wrap.

The point's density is that of the angle times a fixed one of its radius, so the angle's posterior is unchanged. Stan's
`unit_vector` is the same idea. A prior that covers several turns is summed over them.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from modelspec import distributions, ir
from modelspec.distributions.circles import TURN
from modelspec.rewrites.algebra import ref
from modelspec.rewrites.editing import with_variables

SQUARED_RADIUS = (10.0, 9.0)  # a Gamma's shape and rate: a ring at 1 with an sd of 0.16, and so well clear of 0
PRIOR_LEFT_OUT = 1e-9  # of a prior's mass at each end, beyond the turns that are summed
MOST_TURNS = 200  # each way. A prior that is wider still is flat round the circle, however many are summed.


@dataclass(frozen=True)
class Turns:
    """The `values` that an angle's direction may stand for, along a last axis, and the log prior of each."""

    values: ir.Expr
    log_priors: ir.Expr


@dataclass(frozen=True)
class Rings:
    """`model` has each of the `angles` as a definition. Those with a prior over several turns also have `turns`."""

    model: ir.Model
    angles: list[str]
    turns: dict[str, Turns]


def on_rings(model: ir.Model) -> Rings:
    angles = [parameter for parameter in model.parameters if _fits_a_ring(model, parameter)]
    names = [parameter.name for parameter in angles]
    offsets = dict(_offsets(model, set(names)))
    rewritten, turns = model, {}
    for parameter in angles:
        point, radius = _point(model, parameter)
        direction = ir.apply("arctan2", ref(point[1]), ref(point[0]))
        if parameter.name in offsets:
            turned = direction - offsets[parameter.name]
            direction = ir.apply("arctan2", ir.apply("sin", turned), ir.apply("cos", turned))
        middle, prior = ir.circles_of(model)[parameter.name].middle, parameter.prior
        if ir.spans_one_turn(parameter):
            lower, upper = ir.bounds_of(parameter)
            direction = direction * ((upper - lower) / TURN)
        angle = ir.Definition(parameter.name, parameter.dims, direction + middle, parameter.span)
        if not ir.spans_one_turn(parameter):
            turns[parameter.name] = _turns(model, parameter, middle)
            prior = ir.Custom(ir.apply("logsumexp", turns[parameter.name].log_priors))
        factors = [radius, ir.Factor(ref(angle), prior, parameter.span)]
        rewritten = with_variables(rewritten, *point, angle, factors=factors)
    return Rings(rewritten, names, turns)


def _fits_a_ring(model: ir.Model, parameter: ir.Parameter) -> bool:
    if parameter.name not in ir.circles_of(model) or parameter.ordered or parameter.imputes:
        return False
    prior = parameter.prior
    if ir.spans_one_turn(parameter):
        return ir.is_circular(prior) or all(map(model.is_known, parameter.expressions))
    if not isinstance(prior, ir.Plain) or ir.event_rank(prior) or ir.bounds_of(parameter) != ir.static_bounds(prior):
        return False
    return all(map(model.is_known, prior.arguments))


def _point(model: ir.Model, angle: ir.Parameter) -> tuple[list[ir.Parameter], ir.Factor]:
    """The two coordinates, and the density that keeps them to the ring."""
    normal = ir.normal(0, 1)
    names = [model.fresh_name(f"{side}({angle.name})") for side in ("cos", "sin")]
    across, up = point = [ir.Parameter(name, angle.dims, normal, angle.span, hidden=True) for name in names]
    square = ref(across) * ref(across) + ref(up) * ref(up)
    shape, rate = SQUARED_RADIUS
    lower, upper = ir.bounds_of(angle) if ir.spans_one_turn(angle) else (0, TURN)
    log_mass = math.lgamma(shape) - shape * math.log(rate + 0.5) - math.log(2 * (upper - lower))  # for a unit of angle
    density = (shape - 1) * ir.apply("log", square) - rate * square - log_mass
    return point, ir.Factor(square, ir.Custom(density), angle.span)


def _turns(model: ir.Model, angle: ir.Parameter, middle: float) -> Turns:
    prior = angle.prior
    assert isinstance(prior, ir.Plain)
    family, first, last = distributions.FAMILIES[prior.family], 0, 0
    if family.proper:
        arguments = [ir.known_value(model, argument) for argument in prior.arguments]
        lowest = np.min(distributions.quantile(family, PRIOR_LEFT_OUT, *arguments))
        highest = np.max(distributions.quantile(family, 1 - PRIOR_LEFT_OUT, *arguments))
        first = math.floor(max((lowest - middle) / TURN, -MOST_TURNS))
        last = math.ceil(min((highest - middle) / TURN, MOST_TURNS))
    values = ir.apply("column", ref(angle)) + ir.const(TURN * np.arange(first, last + 1))
    columns = tuple(ir.apply("column", argument) if argument.rank else argument for argument in prior.arguments)
    density = ir.LogDensity("lpdf", prior.family, values, columns)
    return Turns(values, replace(density, rank=values.rank))


def _offsets(model: ir.Model, angles: set[str]) -> Iterator[tuple[str, ir.Expr]]:
    """For an angle that is an intercept, the mean of the other terms.

    The ring then holds the direction of the average row. Otherwise an uncentred predictor would bend the ridge between
    intercept and slope into a helix.
    """
    for outcome in model.outcomes:
        if len(outcome.cases) > 1 or outcome.cases[0].where is not None:
            continue  # a predictor may be missing in the rows that a line leaves out
        for direction in ir.directions_of(outcome.cases[0].distribution):
            terms = [*_terms(model, direction)]
            others = [term for term in terms if term.rank == 1 and not angles & model.ancestors(term)]
            bases = [term.base if isinstance(term, ir.Take) else term for term in terms]
            intercepts = [base.name for base in bases if isinstance(base, ir.Ref) and base.name in angles]
            if others and intercepts:
                yield intercepts[0], ir.apply("mean", sum(others[1:], others[0]))


def _terms(model: ir.Model, expression: ir.Expr) -> Iterator[ir.Expr]:
    expression = model.resolved(expression)
    if isinstance(expression, ir.Apply) and expression.operation in ("add", "sub"):
        yield from _terms(model, expression.operands[0])
        for term in expression.operands[1:]:
            yield from _terms(model, term) if expression.operation == "add" else [-term]
    else:
        yield expression
