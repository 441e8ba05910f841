"""Whether the posterior has mass that its draws don't show: in another mode, or without end along a flat prior.

These checks need the density, so they run as part of a fit, and their findings are kept with the posterior.
"""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from modelspec import ir
from modelspec.engine.density import Density, Floats
from modelspec.inference.labelled_draws import element_names
from modelspec.inference.modes.landmarks import component_centres, overlaid, step_grids
from modelspec.inference.modes.missed import Leads, missed_share
from modelspec.inference.modes.tails import never_falls
from modelspec.inference.posterior import Posterior
from modelspec.inference.settings import Draws
from modelspec.ir.facts.parameter_roles import may_be_improper
from modelspec.messages import Finding, listing
from modelspec.stats.random_streams import generator

type Values = Mapping[str, Floats]

MOST_MISSED = 0.02
FEWEST_DRAWS = 40  # fewer say too little of where they lie, and fail the check on ESS anyway
MOST_SIGHTINGS = 6
FAR = 1.0  # sds beyond every draw that was kept, which chance all but never gives
MOST_ELEMENTS_FOLLOWED = 4  # of one parameter: the widest


@np.errstate(all="ignore")
def check_modes(model: ir.Model, density: Density, draws: Draws, seen: Sequence[Values], seed: int) -> list[Finding]:
    """`draws` are from `density`, which is that of `model`. `seen` holds places that any run reached, kept or not."""
    points, rng = draws.points.reshape(-1, density.size), generator(seed, "missed modes")
    if len(points) < FEWEST_DRAWS:
        return []
    leads = Leads(
        modes=draws.modes,
        searched=draws.searched,
        sightings=_sightings(density, draws, seen),
        centres=component_centres(model, density, points[-1], rng),
        grids=step_grids(model, density, points[-1], rng),
    )
    share = missed_share(density, points, leads, rng)
    if share <= MOST_MISSED:
        return []
    missed = "one that an earlier run had reached" if np.isnan(share) else f"about {share:.0%} of it"
    message = (
        f"The posterior has separate modes, and the chains missed {missed}, so the draws can't be trusted. "
        "Choose priors that keep to one mode, or fit each alternative as a model of its own."
    )
    return [Finding("sampler-missed-mode", "fail", message)]


def _sightings(density: Density, draws: Draws, seen: Sequence[Values]) -> list[Floats]:
    """The places in `seen` that lie furthest outside the draws. Another form of a model shares only some variables."""
    kept = {name: values.reshape(-1, *values.shape[2:]) for name, values in draws.values.items() if values.size}
    ranges = {name: (values.min(axis=0), values.max(axis=0), values.std(axis=0)) for name, values in kept.items()}
    far: list[tuple[float, Values]] = []
    for places in seen:
        shared = {
            name: rows for name, rows in places.items() if name in kept and rows.shape[1:] == kept[name].shape[1:]
        }
        if not shared:
            continue
        distances: Floats = np.maximum.reduce([_sds_outside(rows, *ranges[name]) for name, rows in shared.items()])
        for row in np.argsort(-distances)[: MOST_SIGHTINGS // 2]:
            if distances[row] > FAR:
                far.append((distances[row], {name: rows[[row]] for name, rows in shared.items()}))
    far.sort(key=lambda sighting: -sighting[0])
    points = [overlaid(density, draws.points[-1, -1], values)[0] for _, values in far[:MOST_SIGHTINGS]]
    return [point for point in points if np.isfinite(point).all()]


def _sds_outside(rows: Floats, lowest: Floats, highest: Floats, sds: Floats) -> Floats:
    """For each row, how far its furthest element is outside the range."""
    distances = np.maximum(lowest - rows, rows - highest) / sds
    return np.nan_to_num(distances, posinf=0.0).reshape(len(rows), -1).max(axis=1)


@np.errstate(all="ignore")
def check_tails(posterior: Posterior, density: Density) -> list[Finding]:
    """`density` is that of the posterior's model, with the Jacobian."""
    model = posterior.model
    stride = 1 + int(np.prod(posterior.chains_and_draws)) // 200
    points = density.unconstrain({ir.stored_name(name): values[::stride] for name, values in posterior.pooled.items()})
    points = points[np.isfinite(points).all(axis=1)]
    endless = dict(_endless(model, density, points)) if len(points) else {}
    if not endless:
        return []
    message = (
        f"There is no posterior, so the figures mean nothing: the data don't stop {listing([*endless], 4)} from "
        "running off without limit, and nor does a flat prior. Use a proper prior, such as a Normal or Exponential."
    )
    return [Finding("posterior-improper", "fail", message, next(iter(endless.values())).span.line)]


def _endless(model: ir.Model, density: Density, points: Floats) -> Iterator[tuple[str, ir.Parameter]]:
    """The elements with infinite mass in a tail, named for a message, each with its parameter."""
    start = points[np.abs(points).sum(axis=1).argmin()]  # chains may have run far out already
    for parameter in filter(may_be_improper, model.parameters):
        own, names = density.coordinates[ir.stored_name(parameter.name)], element_names(model, parameter.name)
        sds = points[:, own].std(axis=0)
        for element in np.argsort(-sds)[:MOST_ELEMENTS_FOLLOWED]:
            is_log = np.isfinite(ir.bounds_of(parameter)).any() or (parameter.ordered and element > 0)
            move = abs(start[own[element]]) + min(sds[element], abs(start[own[element]]) + 1) or 1.0
            if any(never_falls(density, start, own[element], sign * move, bool(is_log)) for sign in (1, -1)):
                yield f"`{names[element]}`", parameter
                break
