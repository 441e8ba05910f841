"""Starts for a model with differential equations, whose density has a poor mode for each way of missing a cycle."""

from contextlib import suppress

import numpy as np
from numpy.random import Generator

from modelspec import ir
from modelspec.engine.density import Density, Floats
from modelspec.inference.lowering import lowered
from modelspec.inference.modes.climbing import climb_from_each
from modelspec.inference.modes.search import weighty
from modelspec.inference.modes.starts import find_starts
from modelspec.ir.facts.paths import solved_states
from modelspec.ir.facts.ties import ties_of
from modelspec.simulate import CannotSimulate, draw_prior

PRIOR_DRAWS = 300
CLIMBS = 24  # about a third reach the true mode over two cycles of predators and prey, so one in 10,000 searches fails
FEWEST_CLIMBS, MOST_COORDINATES = 3, 250  # the latter in all climbs together, since each needs Hessians
CARRIED = 4  # peaks that go on to the next, longer stretch of the data
FEWEST_TIMES = 12  # in the first stretch
GROWTH = 2.5  # from one stretch to the next, so that an error in the period is still well under a cycle


def dynamic_starts(model: ir.Model, density: Density, rng: Generator) -> list[Floats]:
    """The best peaks that climbs from across the prior reach, first on the earliest data and then on more.

    Over a short stretch a wrong period still fits roughly, so the slope there leads to the right one.
    """
    if not solved_states(model) or density.size > MOST_COORDINATES:
        return []
    stretches = [*_early_stretches(model, density), density]
    count = min(CLIMBS, max(FEWEST_CLIMBS, MOST_COORDINATES // density.size))
    candidates = _candidates(model, density, rng)
    points = _highest(stretches[0], candidates, count)
    if not points:
        return []
    for stretch in stretches:
        if stretch is density and len(stretches) > 1:  # the early data may say too little, as before an outbreak
            points = [*points, *_highest(density, candidates, count // 3)]
        peaks = list(dict.fromkeys(climb_from_each(stretch.values_and_gradients, np.array(points))))
        if stretch is density:
            peaks = weighty(peaks)
        points = [peak.point for peak in sorted(peaks, key=lambda peak: -peak.value)[:CARRIED]]
        points = _highest(density, np.array(points), CARRIED) or _highest(density, candidates, CARRIED)
    return points


def _candidates(model: ir.Model, density: Density, rng: Generator) -> Floats:
    points = find_starts(density, FEWEST_CLIMBS, rng)
    with suppress(CannotSimulate):
        drawn = {ir.stored_name(name): values for name, values in draw_prior(model, PRIOR_DRAWS, rng).items()}
        return np.vstack([points, density.unconstrain(drawn)])
    return find_starts(density, CLIMBS, rng)


def _highest(density: Density, points: Floats, count: int) -> list[Floats]:
    values, gradients = density.values_and_gradients(points)
    usable = np.flatnonzero(np.isfinite(values) & np.isfinite(gradients + points).all(axis=1))
    return list(points[usable[np.argsort(-values[usable])[:count]]])


def _early_stretches(model: ir.Model, density: Density) -> list[Density]:
    """The density of the rows up to each of several times, the shortest first."""
    definition, solution = solved_states(model)[0]
    axis, time = model.row_axis(definition.dims), solution.arguments[0]
    if axis is None or not time.rank or axis in ties_of(model).in_fit:
        return []
    if any(axis in parameter.dims or parameter.imputes for parameter in model.parameters):
        return []
    times = ir.known_value(model, time)
    distinct = np.unique(times[np.isfinite(times)])
    stretches, count = [], len(distinct) / GROWTH
    while count >= FEWEST_TIMES:
        rows = np.flatnonzero(times <= distinct[int(count)])
        stretches.append(Density(lowered(ir.take_rows(model, axis, rows)), density.jacobian))
        count /= GROWTH
    return [stretch for stretch in reversed(stretches) if list(stretch.coordinates) == list(density.coordinates)]
