"""Points at which a density and its gradient are finite, for an optimiser or a chain to start from."""

from math import prod

import numpy as np
import pytensor.tensor as pt
from pymc.distributions.distribution import support_point

from modelspec.engine.density import Density, Floats
from modelspec.engine.graphs import graph_work
from modelspec.engine.tape.nodes import Untraceable, recording
from modelspec.engine.tape.tracing import Tracer
from modelspec.engine.terms import transformed
from modelspec.messages import Problem, SpecError, listing

_JITTERS = np.array([2.0, 0.5, 0.05, 1e-3, 1e-6, 1e-10])
_SEARCHES, _POINTS_IN_A_SEARCH = 16, 64


def find_starts(density: Density, count: int, rng: np.random.Generator) -> Floats:
    """Points scattered round the priors' centres, each as widely as the density can bear.

    They come in opposite pairs, so that chance can't put them all on one side of two modes.
    """
    centre = _prior_centre(density)
    if not _usable_values(density, centre[None])[0] > -np.inf:
        centre = _search(density, centre, rng)
    directions = rng.uniform(-1, 1, ((count + 1) // 2, density.size))
    return np.array([_jittered(density, centre, (-1) ** k * directions[k // 2]) for k in range(count)])


def _usable_values(density: Density, points: Floats) -> Floats:
    values, gradients = density.values_and_gradients(points)
    return np.where(np.isfinite(values) & (np.abs(gradients) < 1e150).all(axis=1), values, -np.inf)


def _jittered(density: Density, centre: Floats, direction: Floats) -> Floats:
    points = centre + np.outer([*_JITTERS, 0.0], direction)
    values = _usable_values(density, points)
    best = values.max()
    return points[np.argmax(values >= best - 10 * (abs(best) + density.size + 10))]


def _prior_centre(density: Density) -> Floats:
    """PyMC's initial point, with 0 wherever that is not finite."""
    model, parts = density.model, []
    with graph_work(), recording():
        tracer = Tracer({}, {rv: model.rvs_to_values[rv] for rv in model.observed_RVs})
        for rv in model.free_RVs:
            value, transform = model.rvs_to_values[rv], model.rvs_to_transforms[rv]
            given, shape = model.rvs_to_initial_values.get(rv), density.shapes[value]
            try:
                centre = support_point(rv) if given is None or isinstance(given, str) else pt.as_tensor(given)
                free = centre if transform is None else transformed(model, rv, "forward", centre)
                part = np.nan_to_num(np.broadcast_to(np.asarray(tracer.value(free), float), shape), posinf=0, neginf=0)
                own = pt.constant(part) if transform is None else transformed(model, rv, "backward", pt.constant(part))
                tracer.define(rv, tracer.value(own))
            except (NotImplementedError, Untraceable):
                part = np.zeros(shape)
            parts.append(part)
    return np.concatenate(parts, axis=None)


def _search(density: Density, centre: Floats, rng: np.random.Generator) -> Floats:
    """Try moves of every order of magnitude, each variable's at its own and mostly in one direction."""
    sizes = list(map(prod, density.shapes.values()))
    shape = (_POINTS_IN_A_SEARCH, len(sizes))
    for search in range(_SEARCHES):
        moves = rng.choice([-1, 0, 1], shape) * 10 ** rng.uniform(-1, 1 + search**2 / 25, shape)
        noise = rng.normal(0.0, 0.3, (_POINTS_IN_A_SEARCH, density.size))
        points = np.repeat(moves, sizes, axis=1) * (1 + noise) + centre * np.repeat(rng.random(shape) < 0.7, sizes, 1)
        values = _usable_values(density, points)
        if values.max() > -np.inf:
            return points[values.argmax()]
    raise SpecError(_cannot_start(density, np.vstack([centre, centre + noise, points])))


def _cannot_start(density: Density, points: Floats) -> Problem:
    shares = {name: np.isfinite(values).mean() for name, values in density.terms(points).items()}
    least = min(shares.values())
    names = listing([f"`{name}`" for name, share in shares.items() if share == least])
    cause = f"the density of {names} is zero or undefined" if least < 1 else "the density has no finite slope"
    return Problem(
        "cannot-start",
        f"The sampler can't start: {cause} at the parameter values that were tried.",
        fix="Check that every value is possible under its distribution, that scales and rates stay positive and "
        "probabilities between 0 and 1 (a link such as log or logit ensures it), and that the priors allow the data.",
    )
