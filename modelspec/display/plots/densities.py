"""Each parameter's prior and posterior density, with the likelihood where there is one parameter."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from modelspec import ir
from modelspec.display.plots import arviz_panels, shapes
from modelspec.display.plots.canvas import (
    LIKELIHOOD,
    POSTERIOR,
    PRIOR,
    finished,
    label,
    panels,
    without_height,
)
from modelspec.display.plots.request import Element, Request
from modelspec.display.plots.shapes import Limits
from modelspec.functions.operations import Array
from modelspec.inference.methods import EXACT
from modelspec.inference.posterior import Posterior
from modelspec.results.questions.before_data import prior_for
from modelspec.simulate import CannotSimulate, distribution_cdf
from modelspec.simulate.blocks import in_blocks, widest
from modelspec.simulate.freezing import distribution_log_density

MOST_PANELS = 12
POINTS = 400
WIDEST_VIEW = 12  # times the posterior's own width


@dataclass(frozen=True, eq=False)
class _Marginal:
    """`formula` is the density, where it is known."""

    draws: Array
    formula: Callable[[Array], Array] | None

    def outline(self, limits: Limits) -> tuple[Array, Array]:
        if self.formula is None:
            return shapes.density(self.draws, limits)
        grid = np.linspace(*limits, POINTS + 2)[1:-1]
        return grid, np.nan_to_num(self.formula(grid), posinf=0)


def prior(request: Request) -> Figure:
    elements, note = request.some_elements(MOST_PANELS)
    canvas = panels(len(elements), request.ax)
    for panel, element, marginal in zip(canvas.axes, elements, _priors(request, elements), strict=True):
        if marginal:
            filled(panel, marginal.outline(shapes.spanning(shapes.middle(marginal.draws))), PRIOR)
        _name(panel, element, marginal is not None)
    return finished(canvas, "Prior", note)


def posterior(request: Request) -> Figure:
    elements, note = request.some_elements(MOST_PANELS)
    canvas = panels(len(elements), request.ax)
    for panel, element, marginal in zip(canvas.axes, elements, _posteriors(request, elements), strict=True):
        filled(panel, marginal.outline(shapes.spanning(shapes.middle(marginal.draws))), POSTERIOR)
        ends, name = request.band(marginal.draws), f"{request.percent} equal-tailed interval"
        panel.plot(ends, [0, 0], color=POSTERIOR, linewidth=4, solid_capstyle="butt", clip_on=False, label=name)
        _name(panel, element)
    return finished(canvas, "Posterior", note)


def prior_posterior(request: Request) -> Figure:
    elements, note = request.some_elements(MOST_PANELS)
    canvas = panels(len(elements), request.ax)
    likelihood = None
    for panel, element, before, after in zip(
        canvas.axes, elements, _priors(request, elements), _posteriors(request, elements), strict=True
    ):
        likelihood = _likelihood(request.model, element) if len(elements) == 1 else None
        limits = _view(before, after, likelihood)
        if before:
            filled(panel, before.outline(limits), PRIOR, "prior")
        if likelihood:
            grid = np.linspace(*limits, POINTS)
            height = likelihood(grid)
            name = "likelihood, scaled to area 1"
            panel.plot(grid, height / np.trapezoid(height, grid), "--", color=LIKELIHOOD, label=name, zorder=3)
        x, height = after.outline(limits)
        filled(panel, (x, height), POSTERIOR, "posterior")
        panel.set_xlim(shapes.padded(limits))
        panel.set_ylim(top=min(panel.get_ylim()[1], 3 * height.max(initial=0) or np.inf))
        _name(panel, element, before is not None)
    return finished(canvas, "Prior, likelihood and posterior" if likelihood else "Prior and posterior", note)


def filled(panel: Axes, curve: arviz_panels.Curve, colour: str, name: str | None = None) -> None:
    arviz_panels.densities(panel, [curve], [colour], fill=True, width=1.6, label=name)


def _name(panel: Axes, element: Element, has_prior: bool = True) -> None:
    panel.set_xlabel(label(element.name, 26))
    without_height(panel)
    panel.locator_params(axis="x", nbins=8 if len(panel.figure.axes) == 1 else 4)
    if not has_prior:
        panel.set_title("its prior can't be drawn", fontsize=8, color=PRIOR)


def _view(before: _Marginal | None, after: _Marginal, likelihood: Callable[[Array], Array] | None) -> Limits:
    """The posterior, and as much of the others as leaves its shape to be seen."""
    lower, upper = shapes.spanning(shapes.middle(after.draws))
    width, wanted = upper - lower, [(lower, upper)]
    reach = (lower - width * WIDEST_VIEW / 2, upper + width * WIDEST_VIEW / 2)
    if before:
        wanted.append(shapes.middle(before.draws, 0.0005 if likelihood else 0.01))
    if likelihood:
        grid = np.linspace(*reach, POINTS)
        likely = grid[likelihood(grid) > 0.005]
        wanted += [(likely.min(), likely.max())] if likely.size else []
    start, end = shapes.spanning(*wanted)
    return (start, end) if end - start < 2 * WIDEST_VIEW * width else (max(start, reach[0]), min(end, reach[1]))


def _posteriors(request: Request, elements: list[Element]) -> list[_Marginal]:
    marginals = request.posterior.analytic.marginals if request.posterior.analytic else {}

    def formula(element: Element) -> Callable[[Array], Array] | None:
        if element.variable not in marginals:
            return None
        shape = request.model.shape(request.model.dims_of(element.variable))
        marginal = marginals[element.variable][np.unravel_index(element.place, shape)]
        return lambda grid: np.exp(marginal.log_density(grid))

    pairs = zip(elements, request.chains(elements), strict=True)
    return [_Marginal(draws.ravel(), formula(element)) for element, draws in pairs]


def _priors(request: Request, elements: list[Element]) -> list[_Marginal | None]:
    """None where the prior is improper."""
    model = request.model

    @cache
    def draws_of(variable: str) -> Array | None:
        blank = Posterior(model, EXACT, {}, request.subject.seed)
        try:
            found = prior_for(blank, variable, math.prod(model.shape(model.dims_of(variable))))
        except CannotSimulate:
            return None
        return ir.Evaluator(found.model, found.pooled).variable(variable)

    def marginal(element: Element) -> _Marginal | None:
        draws, variable = draws_of(element.variable), model.variables[element.variable]
        if draws is None:
            return None
        has_formula = isinstance(variable, ir.Parameter) and _stands_alone(model, variable)
        return _Marginal(element.of(draws), partial(_prior_density, model, element) if has_formula else None)

    return list(map(marginal, elements))


def _stands_alone(model: ir.Model, parameter: ir.Parameter) -> bool:
    """Whether its line alone gives the prior of each element. A restricted child weighs on its parents."""
    restricted = [one for one in model.parameters if one.ordered or (one.lower, one.upper) != (-np.inf, np.inf)]
    tied = model.ancestors(
        *(part for one in restricted for part in one.expressions), through=(ir.Definition, ir.Parameter)
    )
    is_plain = not (model.factors or parameter.ordered or parameter.imputes or ir.event_rank(parameter.prior))
    return is_plain and parameter.name not in tied and all(map(model.is_known, parameter.expressions))


def _prior_density(model: ir.Model, element: Element, grid: Array) -> Array:
    parameter, evaluator = model.variables[element.variable], ir.Evaluator(model)
    assert isinstance(parameter, ir.Parameter)

    def at(function: Callable[..., Array], points: Array) -> Array:
        found = function(parameter.prior, evaluator, ir.raise_rank(points, len(parameter.dims)))
        return element.of(np.broadcast_to(found, (len(points), *model.shape(parameter.dims))))

    bounds = np.array([parameter.lower, parameter.upper])
    mass = np.diff(at(distribution_cdf, bounds)) if np.isfinite(bounds).any() else 1
    return np.exp(at(distribution_log_density, grid)) * ((grid >= bounds[0]) & (grid <= bounds[1])) / mass


def _likelihood(model: ir.Model, element: Element) -> Callable[[Array], Array] | None:
    """Relative to its highest value on the grid. Only for a model whose one unknown is this number."""
    unknowns = [(one.name, one.dims) for one in model.parameters]
    if unknowns != [(element.name, ())] or model.factors or not any(outcome.observed for outcome in model.outcomes):
        return None
    from modelspec.inference.log_likelihood import pointwise_function

    functions = [pointwise_function(model, outcome.name) for outcome in model.outcomes]

    def total(block: dict[str, Array], count: int) -> dict[str, Array]:
        return {"total": np.sum([function(block).reshape(count, -1).sum(axis=1) for function in functions], axis=0)}

    def relative(grid: Array) -> Array:
        logs = in_blocks({element.name: grid}, len(grid), widest(model, model.variables), total)["total"]
        logs = np.where(np.isfinite(logs), logs, -np.inf)
        return np.nan_to_num(np.exp(logs - logs.max()))

    return relative
