"""Places where the text of a model says that a mode may be, though no slope leads there."""

import math
from collections.abc import Collection, Iterator, Mapping

import numpy as np
from numpy.random import Generator

from modelspec import ir
from modelspec.engine.density import Density, Floats
from modelspec.ir.facts.parameter_roles import steps
from modelspec.ir.facts.structure import nodes_behind
from modelspec.simulate.errors import CannotSimulate
from modelspec.simulate.freezing import freeze

DRAWS_FOR_A_CENTRE = 15  # their median is within a third of an sd of a component's, as a rule
GRID = 150  # values of a step from its prior, and as many from the data that it is compared with
LOG_SHORTENINGS = (1.0, 2.0, 3.0, 4.0)  # of a length, on the sampler's scale: down to a fiftieth
MOST_STEPS = 6  # each costs about 4,000 evaluations of the density
WAVES, FOLDS = ("sin", "cos", "tan"), ("pow", "abs")  # operations that give one value at many places, or at two
DRAWS_FOR_WAVES = 2000  # enough to land on a peak a five-hundredth of the prior wide
DRAWS_FOR_FOLDS = 48  # slopes lead to such peaks from far off
MOST_SCANNED = 12  # coordinates


def component_centres(model: ir.Model, density: Density, point: Floats, rng: Generator) -> list[tuple[int, float]]:
    """For each element with a mixture prior, its coordinate and the centre of each component, given `point`."""
    found = []
    for parameter in model.parameters:
        components = list(_components(parameter.prior))
        for component in components if len(components) > 1 else ():
            draws = _draws(model, density, point, parameter, component, DRAWS_FOR_A_CENTRE, rng)
            if len(draws):
                own = density.coordinates[ir.stored_name(parameter.name)]
                centre = _points(density, point, parameter, np.median(draws, axis=0, keepdims=True))[0, own]
                found += [(int(at), float(value)) for at, value in zip(own, centre, strict=True) if np.isfinite(value)]
    return found


def step_grids(model: ir.Model, density: Density, point: Floats, rng: Generator) -> dict[int, Floats]:
    """For each coordinate that the density may jump in, the values to try: across its prior, and between the data."""
    grids: dict[int, Floats] = {}
    compared = steps(model)
    stepped = [parameter for parameter in model.parameters if parameter.name in compared]
    for parameter in sorted(stepped, key=lambda parameter: math.prod(model.shape(parameter.dims))):
        own = density.coordinates[ir.stored_name(parameter.name)]
        if len(grids) + own.size > MOST_STEPS:
            break
        current = density.constrain(point[None])[ir.stored_name(parameter.name)]
        from_prior = _draws(model, density, point, parameter, parameter.prior, GRID, rng).reshape(-1, current.size)
        between = _between_data(model, compared[parameter.name])
        for element, coordinate in enumerate(own.tolist()):
            values = np.tile(current.ravel(), (len(from_prior) + len(between), 1))
            values[:, element] = np.r_[from_prior[:, element], between]
            grid = _points(density, point, parameter, values.reshape(-1, *current.shape[1:]))[:, coordinate]
            grids[coordinate] = np.unique([*grid[np.isfinite(grid)], point[coordinate] - 1, point[coordinate] + 1])
    return grids


def across_priors(model: ir.Model, density: Density, point: Floats, rng: Generator) -> dict[int, Floats]:
    """Draws of the prior for each coordinate of the smallest parameters that the density may rise and fall with."""
    found: dict[int, Floats] = {}
    waves = _behind(model, WAVES)
    turning = waves | _behind(model, FOLDS) | _behind_mixtures(model)
    count = DRAWS_FOR_WAVES if waves else DRAWS_FOR_FOLDS
    parameters = [parameter for parameter in model.parameters if parameter.name in turning - steps(model).keys()]
    for parameter in sorted(parameters, key=lambda parameter: math.prod(model.shape(parameter.dims))):
        own = density.coordinates[ir.stored_name(parameter.name)]
        if len(found) + own.size > MOST_SCANNED:
            break
        values = _draws(model, density, point, parameter, parameter.prior, count, rng)
        if len(values):
            points = _points(density, point, parameter, np.sort(values) if parameter.ordered else values)
            found |= {int(at): np.where(np.isfinite(points[:, at]), points[:, at], point[at]) for at in own}
    return found


def _behind(model: ir.Model, operations: Collection[str]) -> set[str]:
    """The names that the outcomes' distributions read through any of the `operations`."""
    every = nodes_behind(model, *(expression for outcome in model.outcomes for expression in outcome.expressions))
    return model.variables_read(
        *(node for node in every if isinstance(node, ir.Apply) and node.operation in operations)
    )


def _behind_mixtures(model: ir.Model) -> set[str]:
    distributions = [case.distribution for outcome in model.outcomes for case in outcome.cases]
    mixed = [each for each in distributions if isinstance(each, ir.Mixture | ir.Custom)]
    return model.variables_read(*(expression for each in mixed for expression in ir.expressions_of(each)))


def with_shorter_lengths(model: ir.Model, density: Density, point: Floats) -> list[Floats]:
    """Copies of `point` in which a Gaussian process has a shorter length.

    Quick turns about a slow curve give two modes: a long length that takes them for noise, and a short one.
    """
    points = []
    for process in model.functions.values():
        read = model.variables_read(process.length) if isinstance(process, ir.GaussianProcess) else set()
        own = [density.coordinates[name] for name in map(ir.stored_name, read) if name in density.coordinates]
        for step in LOG_SHORTENINGS if own else ():
            points.append(point.copy())
            points[-1][np.concatenate(own, axis=None)] -= step
    return points


def overlaid(density: Density, point: Floats, values: Mapping[str, Floats]) -> Floats:
    """A copy of `point` for each row of `values`, which give some of the variables on their own scale."""
    count = len(next(iter(values.values())))
    held = {name: np.repeat(own, count, axis=0) for name, own in density.constrain(point[None]).items()}
    return density.unconstrain({**held, **values})


def evaluator_at(model: ir.Model, density: Density, point: Floats) -> ir.Evaluator:
    stored = density.constrain(point[None])
    return ir.Evaluator(model, {other.name: stored[ir.stored_name(other.name)] for other in model.parameters})


def _points(density: Density, point: Floats, parameter: ir.Parameter, values: Floats) -> Floats:
    return overlaid(density, point, {ir.stored_name(parameter.name): values})


def _components(prior: ir.Distribution) -> Iterator[ir.Distribution]:
    if isinstance(prior, ir.Mixture):
        for component in prior.components:
            yield from _components(component)
    elif isinstance(prior, ir.Truncated):
        yield from (ir.Truncated(component, prior.lower, prior.upper) for component in _components(prior.base))
    else:
        yield prior


def _draws(
    model: ir.Model,
    density: Density,
    point: Floats,
    parameter: ir.Parameter,
    prior: ir.Distribution,
    count: int,
    rng: Generator,
) -> Floats:
    """Values of `parameter` from `prior`, with the others as at `point`. There are none from an improper prior."""
    evaluator, shape = evaluator_at(model, density, point), model.shape(parameter.dims)
    try:
        with np.errstate(all="ignore"):
            return freeze(prior, evaluator, len(shape)).draw(rng, (count, *shape))
    except CannotSimulate:
        return np.empty((0, *shape))


def _between_data(model: ir.Model, operations: list[ir.Expr]) -> Floats:
    """Points between the known values in `operations`."""
    known = [ir.known_value(model, part).ravel() for part in ir.known_parts(model, operations)]
    values = np.unique(np.concatenate([np.empty(0), *known]))
    values = values[np.isfinite(values)]
    middles = (values[1:] + values[:-1]) / 2
    return middles[np.linspace(0, middles.size - 1, min(GRID, middles.size), dtype=int)]
