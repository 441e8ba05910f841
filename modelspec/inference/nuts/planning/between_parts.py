"""The plan for a model with `Mixture` priors whose parts are too unlike for NUTS to pass between."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np
from numpy.random import Generator

from modelspec import ir
from modelspec.engine.density import Density, Floats
from modelspec.inference.modes.curvature import mean_basis
from modelspec.inference.modes.jumping import Jumper
from modelspec.inference.modes.parts import MOST_COORDINATES, StandIn, parts_at, with_one_part
from modelspec.inference.modes.starts import find_starts
from modelspec.inference.nuts.planning.plans import Plan, as_they_are

HESSIANS = 24  # at draws of the pilot, whose mean is the stand-in's curvature


def between_parts(
    model: ir.Model, density: Density, pilot: Callable[[ir.Model], tuple[Density, Floats]], chains: int, rng: Generator
) -> Plan | None:
    """`pilot` gives a model's density and some draws. None where the parts are alike, or have no Normal stand-in."""
    if not density.on_tape or density.size > MOST_COORDINATES:
        return None
    starts = find_starts(density, 2 * chains, rng)
    parts = parts_at(model, density, starts.mean(axis=0))
    if parts is None or not parts.are_unlike:
        return None
    widest, choices = with_one_part(model, density, parts)
    smooth, draws = pilot(widest)
    order = np.concatenate([density.coordinates[name] for name in smooth.coordinates])  # which a new prior may change
    draws = draws[:, np.argsort(order)]

    def target(points: Floats) -> tuple[Floats, Floats]:
        values, gradients = smooth.values_and_gradients(points[:, order])
        return values, gradients[:, np.argsort(order)]

    centre = draws.mean(axis=0)
    parts = parts_at(model, density, centre)
    basis = mean_basis(np.diag(draws.std(axis=0)), target, draws[:: 1 + len(draws) // HESSIANS])
    if parts is None or basis is None:
        return None
    centre += basis @ (target(draws)[1].mean(axis=0) @ basis)  # which leaves no error if the posterior is Normal
    stand_in = StandIn.from_normal(parts, choices, centre, basis)
    jumper = Jumper(density, stand_in, partial(parts_at, model, density), rng)
    return replace(as_they_are(starts[:chains]), tune=120, target_accept=0.9, jumper=jumper)
