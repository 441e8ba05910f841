"""How the sampler behaved: traces, ranks and pairs."""

from itertools import combinations_with_replacement

import numpy as np
from arviz_stats.base import array_stats
from arviz_stats.ecdf_utils import compute_ecdf, get_pointwise_confidence_band, simulate_confidence_bands
from matplotlib.axes import Axes
from numpy.typing import NDArray

from modelspec.display.plots import shapes
from modelspec.display.plots.canvas import (
    ALERT,
    FAINT,
    POSTERIOR,
    SERIES,
    WIDTH,
    Plot,
    at_left,
    finished,
    inapplicable,
    label,
    new_plot,
    panels,
    without_height,
)
from modelspec.display.plots.request import Request, named

MOST_TRACES, MOST_RANKS, MOST_PAIRED = 8, 12, 6
MOST_POINTS = 2000
RANK_BINS = 20
BAND = 0.99


def trace(request: Request) -> Plot:
    elements, note = request.some_elements(MOST_TRACES, worst_mixed=True)
    plot = new_plot(1.0 + 1.15 * len(elements))
    rows = plot.subplots(len(elements), 2, squeeze=False, width_ratios=[5, 1], sharey="row")
    diverged = np.nonzero(_diverging(request))[1] + 1
    for (path, side), element, draws in zip(rows, elements, request.chains(elements), strict=True):
        steps = np.arange(0, draws.shape[1], max(1, draws.shape[1] // MOST_POINTS))
        limits = shapes.spanning(shapes.middle(draws, 0))
        for number, chain in enumerate(draws[: len(SERIES)]):
            path.plot(steps + 1, chain[steps], color=SERIES[number], linewidth=0.5, alpha=0.7)
            side.plot(*shapes.density(chain, limits)[::-1], color=SERIES[number], label=f"chain {number + 1}")
        if diverged.size:
            place = path.get_xaxis_transform()
            path.plot(diverged, 0.03 + 0 * diverged, "|", color=ALERT, transform=place, label="divergence")
        path.set_ylabel(label(element.name, 18), fontsize=9)
        path.margins(x=0)
        side.set_axis_off()
    rows[-1, 0].set_xlabel("draw")
    plot.align_ylabels()
    return finished(plot, "Trace of each chain", note, _chains_note(request))


def rank(request: Request) -> Plot:
    """Chains that agree have flat histograms of their ranks among all the draws."""
    if min(request.posterior.chains_and_draws) < 2:
        raise inapplicable("A rank plot compares chains, so it needs two or more, with several draws each.")
    elements, note = request.some_elements(MOST_RANKS, worst_mixed=True)
    plot, axes = panels(len(elements))
    for panel, element, draws in zip(axes, elements, request.chains(elements), strict=True):
        ranks = array_stats.compute_ranks(draws.ravel()).reshape(draws.shape)[: len(SERIES)]
        edges = np.linspace(0.5, draws.size + 0.5, RANK_BINS + 1)
        counts = np.array([np.histogram(chain, edges)[0] for chain in ranks])
        scale = 0.9 / max(counts.max(), 1)
        for number, heights in enumerate(counts, start=1):
            panel.stairs(
                number + scale * heights, edges, baseline=number, fill=True, color=SERIES[number - 1], alpha=0.7
            )
            panel.axhline(number + scale * heights.mean(), color="black", linewidth=0.6, linestyle="--")
        panel.set_yticks(np.arange(len(counts)) + 1.4, map(str, range(1, len(counts) + 1)))
        panel.set(xlabel=f"rank of {label(element.name, 20)}", xticks=[1, draws.size])
        panel.set_ylabel("chain" if at_left(panel) else "")
    return finished(plot, "Ranks of each chain's draws: flat where the chains agree", note, _chains_note(request))


def pairs(request: Request) -> Plot:
    elements, note = request.some_elements(MOST_PAIRED // (2 if request.var_names else 1))
    if (count := len(elements)) < 2:
        raise inapplicable("A pairs plot needs two or more parameters.", 'Try "prior_posterior".')
    draws, diverging = [one.ravel() for one in request.chains(elements)], _diverging(request).ravel()
    some = slice(None, None, max(1, len(diverging) // MOST_POINTS))
    size = max(WIDTH if count > 3 else 5.5, 1.1 * count)
    plot = new_plot(size, size)
    grid = plot.add_gridspec(count, count)
    for column, row in combinations_with_replacement(range(count), 2):
        panel, x, y = plot.add_subplot(grid[row, column]), draws[column], draws[row]
        limits = shapes.spanning(shapes.middle(x, 0))
        if row == column:
            shapes.filled(panel, *shapes.density(x, limits), POSTERIOR)
            without_height(panel)
        else:
            _scatter(panel, x, y, some, diverging)
            panel.locator_params(axis="y", nbins=3)
            panel.set_ylim(shapes.spanning(shapes.middle(y, 0)))
            panel.set_ylabel(label(elements[row].name, 16), fontsize=9)
        panel.set_xlim(limits)
        panel.set_xlabel(label(elements[column].name, 16), fontsize=9)
        panel.locator_params(axis="x", nbins=2 if count > 4 else 4)
        panel.label_outer()
    plot.align_labels()
    return finished(plot, "Posterior draws, in pairs", note)


def _scatter(panel: Axes, x: NDArray, y: NDArray, some: slice, diverging: NDArray) -> None:
    panel.plot(x[some], y[some], ".", color=POSTERIOR, markersize=2.5, markeredgewidth=0, alpha=0.35)
    if diverging.any():
        panel.plot(x[diverging], y[diverging], ".", color=ALERT, markersize=4, label="divergence")
    if np.isfinite(correlation := np.corrcoef(x, y)[0, 1]):
        panel.text(1, 1, f"r = {correlation:z.2f}", transform=panel.transAxes, ha="right", va="top", fontsize=8)


def calibration(request: Request) -> Plot:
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
    plot, axes = panels(len(worst), shared=True)
    for panel, name in zip(axes, [name for name in names if name in worst], strict=True):
        panel.fill_between(points, lower, upper, color=FAINT, alpha=0.25, linewidth=0, label=f"{BAND:.0%} band")
        panel.plot(points, gaps[name], color=POSTERIOR, label=f"{runs:,} runs")
        panel.set_xlabel(f"rank of the true {label(name, 16)}")
        panel.set_ylabel("excess share below" if at_left(panel) else "")
    note = f"the {len(worst)} of {len(names):,} that stray furthest" if len(worst) < len(names) else ""
    return finished(plot, "Calibration: each line should stay in its band", note)


def _diverging(request: Request) -> NDArray:
    shape = request.posterior.chains_and_draws
    return np.asarray(request.posterior.stats.get("diverging", np.zeros(shape)), bool)


def _chains_note(request: Request) -> str:
    if request.posterior.method != "nuts":
        return "the draws are independent, so the chains always agree"
    chains = request.posterior.chains_and_draws[0]
    return f"{len(SERIES)} of {chains} chains" if chains > len(SERIES) else ""
