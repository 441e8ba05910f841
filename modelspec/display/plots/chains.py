"""How the sampler behaved: traces, ranks and pairs."""

import math
from itertools import combinations

import numpy as np
from arviz_stats.ecdf_utils import compute_ecdf, get_pointwise_confidence_band, simulate_confidence_bands
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from numpy.typing import NDArray

from modelspec.display.plots import arviz_panels, shapes
from modelspec.display.plots.canvas import (
    FAINT,
    POSTERIOR,
    SERIES,
    WIDTH,
    Canvas,
    at_left,
    borrowed,
    finished,
    inapplicable,
    label,
    new_plot,
    panels,
    without_height,
)
from modelspec.display.plots.densities import filled
from modelspec.display.plots.request import Request, named

MOST_TRACES, MOST_RANKS, MOST_PAIRED = 8, 12, 6
MOST_POINTS = 2000
LEAST_RANK_SCALE = 0.25  # so that healthy chains, which stray by about 0.05, look flat
BAND = 0.99


def trace(request: Request) -> Figure:
    """On a figure of our own, each trace has its chains' densities beside it."""
    elements, note = request.some_elements(MOST_TRACES, worst_mixed=True)
    chains = [draws[: len(SERIES)] for draws in request.chains(elements)]
    if request.ax is None:
        plot = new_plot(1.0 + 1.25 * len(elements))
        grid = plot.subplots(len(elements), 2, squeeze=False, width_ratios=[3, 1])
        canvas = Canvas(plot, [*grid[:, 0], *grid[:, 1]])
        for side, draws in zip(grid[:, 1], chains, strict=True):
            limits = shapes.spanning(shapes.middle(draws, 0))
            arviz_panels.densities(side, [shapes.density(chain, limits) for chain in draws], SERIES, width=1)
            without_height(side)
            side.locator_params(axis="x", nbins=2)
        plot.align_ylabels()
    else:
        canvas = borrowed(request.ax, len(elements))
    for panel, element, draws in zip(canvas.axes, elements, chains, strict=False):
        arviz_panels.trace(panel, draws, _diverging(request)[: len(SERIES)])
        panel.set_ylabel(label(element.name, 18), fontsize=9)
        panel.margins(x=0)
    canvas.axes[len(elements) - 1].set_xlabel("draw")
    return finished(canvas, "Trace of each chain", note, _chains_note(request))


def rank(request: Request) -> Figure:
    """Chains that agree have uniform ranks among all the draws."""
    if min(request.posterior.chains_and_draws) < 2:
        raise inapplicable("A rank plot compares chains, so it needs two or more, with several draws each.")
    elements, note = request.some_elements(MOST_RANKS, worst_mixed=True)
    canvas = panels(len(elements), request.ax)
    for panel, element, draws in zip(canvas.axes, elements, request.chains(elements), strict=True):
        arviz_panels.rank(panel, draws[: len(SERIES), :: math.ceil(draws.shape[1] / MOST_POINTS)])
        reach = max(*np.abs(panel.get_ylim()), LEAST_RANK_SCALE)
        panel.set_ylim(-reach, reach)
        panel.set_xlabel(f"rank of {label(element.name, 20)}")
        panel.set_ylabel("excess share below" if at_left(panel) else "")
    return finished(canvas, "Ranks of each chain's draws: near 0 where the chains agree", note, _chains_note(request))


def pairs(request: Request) -> Figure:
    """On a figure of our own, the pairs form a triangle with each density on its diagonal."""
    elements, note = request.some_elements(MOST_PAIRED // (2 if request.var_names else 1))
    if (count := len(elements)) < 2:
        raise inapplicable("A pairs plot needs two or more parameters.", 'Try "prior_posterior".')
    draws = [chains.ravel() for chains in request.chains(elements)]
    limits = [shapes.spanning(shapes.middle(values, 0)) for values in draws]
    places = list(combinations(range(count), 2))  # each is a column and a row
    if request.ax is None:
        places += [(at, at) for at in range(count)]
        size = max(WIDTH if count > 3 else 5.5, 1.1 * count)
        plot = new_plot(size, size)
        grid = plot.add_gridspec(count, count)
        canvas = Canvas(plot, [plot.add_subplot(grid[row, column]) for column, row in places])
        plot.align_labels()
    else:
        canvas = borrowed(request.ax, len(places))
    for panel, (column, row) in zip(canvas.axes, places, strict=True):
        if row == column:
            filled(panel, shapes.density(draws[column], limits[column]), POSTERIOR)
            without_height(panel)
        else:
            _scatter(panel, draws[column], draws[row], _diverging(request).ravel())
            panel.locator_params(axis="y", nbins=3)
            panel.set_ylim(limits[row])
            panel.set_ylabel(label(elements[row].name, 16), fontsize=9)
        panel.set_xlim(limits[column])
        panel.set_xlabel(label(elements[column].name, 16), fontsize=9)
        panel.locator_params(axis="x", nbins=2 if count > 4 else 4)
        if not canvas.borrowed:
            panel.label_outer()
    return finished(canvas, "Posterior draws, in pairs", note)


def _scatter(panel: Axes, x: NDArray, y: NDArray, diverging: NDArray) -> None:
    shown = diverging.copy()
    shown[:: max(1, len(x) // MOST_POINTS)] = True
    arviz_panels.pair(panel, x[shown], y[shown], diverging[shown])
    if np.isfinite(correlation := np.corrcoef(x, y)[0, 1]):
        panel.text(1, 1, f"r = {correlation:z.2f}", transform=panel.transAxes, ha="right", va="top", fontsize=8)


def calibration(request: Request) -> Figure:
    """The ranks' distribution function less that of a uniform, in ArviZ's simultaneous band."""
    ranks = dict(request.subject.ranks or {})
    asked = [request.var_names] if isinstance(request.var_names, str) else request.var_names or []
    variables = [named("var_names", name, [*ranks, *{one.partition("[")[0] for one in ranks}]) for name in asked]
    names = [name for name in ranks if not asked or name in variables or name.partition("[")[0] in variables]
    if not names or min(len(ranks[name]) for name in names) < 2:
        raise inapplicable("The calibration has too few finished runs to plot.")
    points = np.linspace(0, 1, 41)[1:-1]
    gaps = {name: compute_ecdf(ranks[name], points) - points for name in names}
    worst = sorted(names, key=lambda name: -np.abs(gaps[name]).max())[:MOST_RANKS]
    runs = len(ranks[names[0]])
    level = simulate_confidence_bands(runs, 1, points, BAND, 500, request.rng("band"))
    lower, upper = get_pointwise_confidence_band(level, runs, points) - points
    reach = 1.1 * max(upper.max(), *(np.abs(gaps[name]).max() for name in worst))
    canvas = panels(len(worst), request.ax, shared=True)
    for panel, name in zip(canvas.axes, [name for name in names if name in worst], strict=True):
        panel.fill_between(points, lower, upper, color=FAINT, alpha=0.25, linewidth=0, label=f"{BAND:.0%} band")
        arviz_panels.uniformity(panel, ranks[name], f"{runs:,} runs")
        panel.set_ylim(-reach, reach)
        panel.set_xlabel(f"rank of the true {label(name, 16)}")
        panel.set_ylabel("excess share below" if at_left(panel) else "")
    note = f"the {len(worst)} of {len(names):,} that stray furthest" if len(worst) < len(names) else ""
    return finished(canvas, "Calibration: each line should stay in its band", note)


def _diverging(request: Request) -> NDArray:
    shape = request.posterior.chains_and_draws
    return np.asarray(request.posterior.stats.get("diverging", np.zeros(shape)), bool)


def _chains_note(request: Request) -> str:
    if not request.posterior.method.has_chains:
        return "the draws are independent, so the chains always agree"
    chains = request.posterior.chains_and_draws[0]
    return f"{len(SERIES)} of {chains} chains" if chains > len(SERIES) else ""
