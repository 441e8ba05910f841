"""Fitting a model that has angles: they are found on rings, and given back as the user wrote them."""

import math
from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from modelspec import ir
from modelspec.distributions.circles import Circle
from modelspec.functions.operations import Array
from modelspec.inference.analytic import Gaussian
from modelspec.inference.layout import by_chain
from modelspec.inference.posterior import Posterior
from modelspec.rewrites import recover
from modelspec.rewrites.reparameterise.rings import Rings, Turns
from modelspec.stats.random_streams import generator

NUDGE = 1e-5  # a share of the way from the mode, for the slope of an angle
DRAWS_AT_ONCE = 50  # each has a value for every element and turn


def as_written(model: ir.Model, rings: Rings, posterior: Posterior) -> Posterior:
    """The posterior of `model`, from that of `rings.model`."""
    if all(parameter.name in posterior.values for parameter in model.parameters):
        return replace(posterior, model=model)
    pooled, gaussian = recover(model, rings.model, posterior.pooled), posterior.analytic
    if isinstance(gaussian, Gaussian):
        gaussian, angles = _linearised(model, rings, gaussian, posterior.pooled)
        pooled |= angles
    rng = generator(posterior.seed, "turns")
    for name, turns in rings.turns.items():
        pooled[name] = _with_turns(model, name, pooled[name], turns, rng)
    return replace(posterior, model=model, values=by_chain(pooled, posterior.chains_and_draws), analytic=gaussian)


def _with_turns(model: ir.Model, name: str, directions: Array, turns: Turns, rng: np.random.Generator) -> Array:
    """Each direction on a turn drawn in proportion to the prior, since the data are the same on all of them."""
    chosen = []
    for block in np.array_split(directions, math.ceil(len(directions) / DRAWS_AT_ONCE)):
        evaluator = ir.Evaluator(model, {name: block})
        values = evaluator(turns.values)
        best = np.argmax(evaluator(turns.log_priors) + rng.gumbel(size=values.shape), axis=-1, keepdims=True)
        chosen.append(np.take_along_axis(values, best, axis=-1)[..., 0])
    return np.concatenate(chosen)


def _linearised(
    model: ir.Model, rings: Rings, gaussian: Gaussian, pooled: Mapping[str, Array]
) -> tuple[Gaussian, dict[str, Array]]:
    """The Gaussian of the model as written, and its draws of the angles, wrapped."""
    peak = {name: mode[None] for name, mode in gaussian.modes.items()}
    modes = recover(model, rings.model, peak)

    def change(steps: Mapping[str, Array]) -> dict[str, Array]:
        moved = recover(model, rings.model, {name: peak[name] + NUDGE * steps[name] for name in peak})
        return {name: _own_circle(model, name).nearest(moved[name] - modes[name], 0) / NUDGE for name in rings.angles}

    slopes = change({name: np.moveaxis(loadings, -1, 0) for name, loadings in gaussian.loadings.items()})
    loadings = {**gaussian.loadings, **{name: np.moveaxis(slope, 0, -1) for name, slope in slopes.items()}}
    draws = {}
    for name, deviations in change({name: pooled[name] - peak[name] for name in peak}).items():
        circle = _own_circle(model, name)
        draws[name] = circle.nearest(modes[name] + deviations, circle.middle)
    return Gaussian({name: modes[name][0] for name in modes}, {name: loadings[name] for name in modes}), draws


def _own_circle(model: ir.Model, name: str) -> Circle:
    """A range that was rounded, such as -3.14 to 3.14, wraps at its own ends."""
    parameter, circle = model.variables[name], ir.circles_of(model)[name]
    assert isinstance(parameter, ir.Parameter)
    lower, upper = ir.bounds_of(parameter)
    return replace(circle, period=upper - lower) if ir.spans_one_turn(parameter) else circle
