"""Whether the posterior has mass that its draws don't show: in another mode, or without end along a flat prior.

These searches need the density, so they run as part of a fit. `checks/missed_mass.py` judges what they find.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from modelspec import ir
from modelspec.engine.density import Density, Floats
from modelspec.inference.labelled_draws import element_names
from modelspec.inference.layout import pool
from modelspec.inference.lowering import lowered
from modelspec.inference.modes.landmarks import across_priors, component_centres, overlaid, step_grids
from modelspec.inference.modes.missed import Leads, Survey, survey
from modelspec.inference.modes.tails import never_falls
from modelspec.inference.sampler_draws import Draws
from modelspec.ir.distributions import is_improper
from modelspec.ir.facts.parameter_roles import may_be_improper
from modelspec.rewrites import compress
from modelspec.stats.random_streams import generator
from modelspec.stats.spreads import column_sds, sds_outside

FEWEST_DRAWS = 40  # fewer say too little of where they lie, and fail the check on ESS anyway
MOST_SIGHTINGS = 6
QUICK_STRIDE = 20  # a place that is near one draw in this many is near the draws, as most are
FAR = 1.0  # sds beyond every draw that was kept, which chance all but never gives
DRAWS_FOR_TAILS = 200  # they give only a start and a first stride
MOST_ELEMENTS_FOLLOWED = 4  # of one parameter: the widest


@np.errstate(all="ignore")
def survey_modes(
    model: ir.Model | None, density: Density, draws: Draws, leads: Leads, seen: Sequence[ir.Pooled], seed: int
) -> Survey:
    """The modes that `draws` miss or misjudge.

    They are from `density`, which is that of `model`, if there is one. `seen` holds places that any run reached.
    """
    point, rng = draws.points[-1, -1], generator(seed, "missed modes")
    if draws.points[..., 0].size < FEWEST_DRAWS:
        return Survey()
    leads = replace(leads, sightings=_sightings(density, draws, seen))
    if model is not None:
        leads = replace(
            leads,
            centres=component_centres(model, density, point, rng),
            grids=step_grids(model, density, point, rng),
            from_prior=across_priors(model, density, point, rng),
        )
    return survey(density, draws.points, leads, rng)


def _sightings(density: Density, draws: Draws, seen: Sequence[ir.Pooled]) -> list[Floats]:
    """The points for the places in `seen` that lie furthest outside the draws."""
    kept = {name: values for name, values in pool(draws.values).items() if values.size}
    if not _far_places({name: values[::QUICK_STRIDE] for name, values in kept.items()}, seen):
        return []
    points = [overlaid(density, draws.points[-1, -1], place)[0] for place in _far_places(kept, seen)]
    return [point for point in points if np.isfinite(point).all()]


def _far_places(kept: ir.Pooled, seen: Sequence[ir.Pooled]) -> list[ir.Pooled]:
    """The furthest first. Another form of a model shares only some variables."""
    ranges = {name: (values.min(axis=0), values.max(axis=0), column_sds(values)) for name, values in kept.items()}
    far: list[tuple[float, ir.Pooled]] = []
    for places in seen:
        shared = {
            name: rows for name, rows in places.items() if name in kept and rows.shape[1:] == kept[name].shape[1:]
        }
        if not shared:
            continue
        distances: Floats = np.maximum.reduce([_furthest_outside(rows, *ranges[name]) for name, rows in shared.items()])
        for row in np.argsort(-distances)[: MOST_SIGHTINGS // 2]:
            if distances[row] > FAR:
                far.append((distances[row], {name: rows[[row]] for name, rows in shared.items()}))
    far.sort(key=lambda sighting: -sighting[0])
    return [place for _, place in far[:MOST_SIGHTINGS]]


def _furthest_outside(rows: Floats, lowest: Floats, highest: Floats, sds: Floats) -> Floats:
    """For each row, how far its furthest element is outside the range."""
    distances = sds_outside(rows, lowest, highest, sds)
    return np.nan_to_num(distances, posinf=0.0).reshape(len(rows), -1).max(axis=1)


@np.errstate(all="ignore")
def endless_elements(model: ir.Model, pooled: ir.Pooled) -> dict[str, int]:
    """The elements that a flat prior leaves with infinite mass in a tail, each with the line of that prior."""
    if not _doubtful(model):
        return {}
    density = Density(lowered(compress(model)))
    some = {ir.stored_name(name): values[:: 1 + len(values) // DRAWS_FOR_TAILS] for name, values in pooled.items()}
    points = density.unconstrain(some)
    points = points[np.isfinite(points).all(axis=1)]
    return dict(_endless(model, density, points)) if len(points) else {}


def _doubtful(model: ir.Model) -> list[ir.Parameter]:
    """A latent series has its prior in factors, and so have the hidden values behind a large map."""
    found = []
    for parameter in model.parameters:
        if parameter.series:
            priors = [factor.distribution for factor in model.factors if factor.series == parameter.name]
        else:
            is_stand_in = parameter.hidden and is_improper(parameter.prior) and not parameter.ordered
            priors = [] if is_stand_in else [parameter.prior]
        if any(may_be_improper(replace(parameter, prior=prior)) for prior in priors):
            found.append(parameter)
    return found


def _endless(model: ir.Model, density: Density, points: Floats) -> Iterator[tuple[str, int]]:
    start = points[np.abs(points).sum(axis=1).argmin()]  # chains may have run far out already
    for parameter in _doubtful(model):
        own, names = density.coordinates[ir.stored_name(parameter.name)], element_names(model, parameter.name)
        sds = points[:, own].std(axis=0)
        for element in np.argsort(-sds)[:MOST_ELEMENTS_FOLLOWED]:
            is_log = np.isfinite(ir.bounds_of(parameter)).any() or (parameter.ordered and element > 0)
            move = abs(start[own[element]]) + min(sds[element], abs(start[own[element]]) + 1) or 1.0
            if any(never_falls(density, start, own[element], sign * move, bool(is_log)) for sign in (1, -1)):
                yield names[element], parameter.span.line
                break
