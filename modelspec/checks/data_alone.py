"""What the data say of some parameters without their priors: the mode of what is left, and its curvature."""

import math
from collections.abc import Collection

import numpy as np

from modelspec import ir
from modelspec.distributions.constructions import special
from modelspec.functions.operations import Array
from modelspec.inference.log_likelihood import pointwise_function
from modelspec.ir import Pooled
from modelspec.ir.facts.discrete import discrete_parameters
from modelspec.ir.facts.group_effects import group_scales
from modelspec.ir.facts.parameter_roles import is_structured, steps
from modelspec.simulate.freezing import distribution_log_density

MOST_ELEMENTS, MOST_CELLS = 80, 20_000_000  # the curvature takes the rows times the square of the elements
STEP = 0.01  # posterior sds, for differences
SETTLED = 0.1  # the most that a Newton step from the mode may be, in its own sds
DRAWS = 500


def data_alone(model: ir.Model, pooled: Pooled, freed: Collection[str]) -> Pooled | None:
    """Draws from the Normal approximation to the posterior with flat priors on `freed`. None if it has no clear mode.

    The spreads of group effects stay at their medians, since a joint mode would shrink them to 0.
    """
    from scipy.optimize import minimize  # slow to import

    held = group_scales(model).keys()
    free = [parameter for parameter in model.parameters if parameter.name not in held]
    size = sum(pooled[parameter.name][0].size for parameter in free)
    cells = sum(math.prod(model.shape(outcome.dims)) for outcome in model.outcomes)
    is_smooth = not steps(model) and not discrete_parameters(model) and not any(map(is_structured, free))
    if not is_smooth or held & freed or size > MOST_ELEMENTS or 4 * size**2 * cells > MOST_CELLS:
        return None
    density = _Density(model, pooled, free, freed)
    mode = minimize(density.cost_and_slope, np.zeros(size), jac=True, method="BFGS", options={"maxiter": 200}).x
    slopes = np.array(
        [density.cost_and_slope(mode + move)[1] for move in np.vstack([np.eye(size), -np.eye(size)]) * STEP]
    )
    curvature = (slopes[:size] - slopes[size:]) / (2 * STEP)
    precisions, directions = np.linalg.eigh((curvature + curvature.T) / 2)
    if not precisions.min() > 1e-9 * precisions.max() > 0:
        return None
    loadings = directions / np.sqrt(precisions)
    if abs(density.cost_and_slope(mode)[1] @ loadings).max() > SETTLED:
        return None
    normals = np.random.default_rng(0).normal(size=(DRAWS // 2, size))
    return density.values(mode + np.vstack([normals, -normals]) @ loadings.T)


class _Density:
    """The log posterior over points that have no bounds, and are in posterior sds from the posterior's median."""

    def __init__(self, model: ir.Model, pooled: Pooled, free: list[ir.Parameter], freed: Collection[str]) -> None:
        self.model, self.free = model, free
        self.medians = {parameter.name: np.median(pooled[parameter.name], axis=0) for parameter in model.parameters}
        draws = np.hstack([_unbounded(one, pooled[one.name]).reshape(len(pooled[one.name]), -1) for one in free])
        self.origin, self.unit = (
            np.median(draws, axis=0),
            np.nanstd(np.where(np.isfinite(draws), draws, np.nan), axis=0),
        )
        self.likelihoods = [pointwise_function(model, outcome.name) for outcome in model.outcomes if outcome.observed]
        self.priors = [(factor.distribution, factor.value) for factor in model.factors]
        self.priors += [(one.prior, ir.Ref(one.name, rank=len(one.dims))) for one in free if one.name not in freed]

    def values(self, points: Array) -> Pooled:
        found = {
            name: np.broadcast_to(median, (len(points), *np.shape(median))) for name, median in self.medians.items()
        }
        ends = np.cumsum([found[parameter.name][0].size for parameter in self.free])
        for parameter, part in zip(
            self.free, np.split(self.origin + self.unit * points, ends[:-1], axis=1), strict=True
        ):
            found[parameter.name] = _bounded(parameter, part.reshape(found[parameter.name].shape))
        return found

    def cost_and_slope(self, point: Array) -> tuple[float, Array]:
        moves = np.eye(len(point)) * STEP / 10
        values = self.values(np.vstack([point, point + moves, point - moves]))
        evaluator = ir.Evaluator(self.model, values)
        terms = [likelihood(values) for likelihood in self.likelihoods]
        terms += [distribution_log_density(prior, evaluator, evaluator(value)) for prior, value in self.priors]
        costs = -np.sum(
            [np.broadcast_to(term.reshape(len(term), -1).sum(axis=1), 2 * len(point) + 1) for term in terms], axis=0
        )
        if not np.isfinite(costs).all():
            return math.inf, np.zeros(len(point))
        return costs[0], np.subtract(*np.split(costs[1:], 2)) / (2 * STEP / 10)


def _unbounded(parameter: ir.Parameter, values: Array) -> Array:
    lower, upper = ir.bounds_of(parameter)
    if math.isfinite(upper - lower):
        return special.logit((values - lower) / (upper - lower))
    if math.isfinite(lower):
        return np.log(values - lower)
    return np.log(upper - values) if math.isfinite(upper) else values


def _bounded(parameter: ir.Parameter, values: Array) -> Array:
    lower, upper = ir.bounds_of(parameter)
    if math.isfinite(upper - lower):
        return lower + (upper - lower) * special.expit(values)
    if math.isfinite(lower):
        return lower + np.exp(values)
    return upper - np.exp(values) if math.isfinite(upper) else values
