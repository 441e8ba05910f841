"""Data simulated from the prior or the posterior, beside the observed data, in the form that suits their type."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from numpy.typing import NDArray
from scipy import stats

from modelspec import ir
from modelspec.display.plots import arviz_panels, shapes
from modelspec.display.plots.canvas import (
    ALERT,
    DATA,
    POSTERIOR,
    PRIOR,
    finished,
    label,
    panels,
    without_height,
)
from modelspec.display.plots.columns import Response, label_ticks, responses, row_numbers
from modelspec.display.plots.request import MOST_OUTCOMES, Request
from modelspec.ir.facts.expected_bounds import bounds_of
from modelspec.ir.facts.generating import uncensored
from modelspec.ir.facts.outcome_rows import true_ranges
from modelspec.ir.facts.ties import ties_of
from modelspec.simulate import simulate_outcomes

DATA_SETS = 40
MOST_BARS = 40
FEWEST_FOR_SHAPE = 8  # observations
MOST_ONE_BY_ONE = 40
MOST_POOLED = 200_000


def prior_predictive(request: Request) -> Figure:
    return _predictive(request, prior=True)


def posterior_predictive(request: Request) -> Figure:
    return _predictive(request, prior=False)


def _predictive(request: Request, prior: bool) -> Figure:
    outcomes, sample = request.outcomes(), request.sample(prior)
    shown = [part for response in responses(sample.model, outcomes, request.outcome) for part in _parts(response)]
    if prior:
        simulated = simulate_outcomes(sample.model, sample.values, request.rng("data"), draws=sample.draws)
        groups = ""
    else:
        simulated, groups = request.simulated(sample, [response for response, _, _ in shown], request.rng("data"))
    canvas = panels(min(len(shown), MOST_OUTCOMES), request.ax, most_across=2)
    for panel, (response, name, part) in zip(canvas.axes, shown, strict=False):
        panel.set_xlabel(label(name))
        _draw(panel, request, response, simulated[response.name].reshape(sample.draws, -1), part, prior)
    more = f"{MOST_OUTCOMES} of {len(shown)} panels; choose with outcome" if len(shown) > MOST_OUTCOMES else ""
    return finished(canvas, f"Data simulated from the {'prior' if prior else 'posterior'}", groups, sample.note, more)


def _parts(response: Response) -> list[tuple[Response, str, slice]]:
    """Each column of a narrow matrix is drawn apart: its name, and its place among the flattened values."""
    dims = response.model.dims_of(response.name)
    names = response.model.axes[dims[1]].labels if len(dims) == 2 else ()
    if not 1 < len(names) <= MOST_OUTCOMES:
        return [(response, response.name, slice(None))]
    return [(response, f"{response.name}[, {one}]", slice(at, None, len(names))) for at, one in enumerate(names)]


def _draw(panel: Axes, request: Request, response: Response, simulated: NDArray, part: slice, prior: bool) -> None:
    observed = np.full(simulated.shape[1], np.nan) if response.observed is None else response.observed.ravel()
    simulated, observed = simulated[:, part], observed[part]
    rows = ~np.isnan(observed) & ~np.isnan(simulated).all(axis=0)
    left, right = (side.ravel()[part][rows] for side in response.censoring())
    simulated, observed = simulated[:, rows] if rows.any() else simulated, observed[rows]
    if response.is_binary and simulated.shape[1] >= FEWEST_FOR_SHAPE and prior:
        _pooled(panel, simulated.mean(axis=1), observed.mean(keepdims=True)[: observed.size], PRIOR, (0, 1))
        panel.set_xlabel(f"share of rows with {label(f'{response.name} = {response.text(1)}')}")
    elif not prior and _is_few_rows(response, len(observed)) and not (left | right).any():
        _row_by_row(panel, request, response, simulated, observed, row_numbers(response).values[rows])
    elif prior or len(observed) < FEWEST_FOR_SHAPE:
        _all_together(panel, response, simulated, observed, PRIOR if prior else POSTERIOR)
    elif (left & right).any() or ((left | right).any() and _has_delayed_entry(response)):
        least, most = (end.ravel()[part][rows] for end in true_ranges(response.model, response.outcome, response.name))
        _within_ranges(panel, simulated, least, most)
    elif left.any() or right.any():
        _censored(panel, response, simulated, observed, left, right)
    elif response.is_binary and response.predictors:
        _calibration(panel, request, response, simulated, observed)
    elif response.is_whole:
        _frequencies(panel, request, response, simulated, observed)
    else:
        _densities(panel, simulated, observed)


def _all_together(panel: Axes, response: Response, simulated: NDArray, observed: NDArray, colour: str) -> None:
    """One histogram of every simulated value, with the limits that `expect` lines set."""
    values = simulated[:: max(1, simulated.size // MOST_POOLED)].ravel()
    expected = _expected_bounds(response.model, response.name)
    limits = shapes.spanning(shapes.middle(values, 0.002), *((one, one) for one in (*_ends(observed), *expected)))
    if response.is_whole and _is_compact(values, observed):
        edges, names = _whole_bins(response, limits, values)
        places = np.arange(len(names))
        panel.bar(places, _counts(values, edges) / values.size, color=colour, alpha=0.55, label="simulated")
        if len(observed) >= FEWEST_FOR_SHAPE:
            panel.plot(places, _counts(observed, edges) / observed.size, "o", color=DATA, ms=4, label="observed")
        for value in observed if len(observed) < FEWEST_FOR_SHAPE else ():
            panel.axvline(int(np.searchsorted(edges, value)) - 1, color=DATA, linewidth=1.5, label="observed")
        label_ticks(panel.xaxis, places, names)
        panel.set_ylabel("share of values")
        expected = [(bound - edges[0]) / (edges[1] - edges[0]) - 0.5 for bound in expected]
    elif _needs_log_scale(values, observed, response.is_whole):
        shift = 1 if response.is_whole else 0
        spread = np.random.default_rng(0).random(values.size) * shift  # or small counts would leave gaps
        _pooled(panel, np.log10(values + shift + spread), np.log10(observed + 1.5 * shift), colour)
        panel.set_xlabel(f"log10({panel.get_xlabel()}{' + 1' * shift})")
        expected = [np.log10(bound + shift) for bound in expected if bound + shift > 0]
    else:
        _pooled(panel, values, observed, colour, limits)
    for bound in expected:
        panel.axvline(bound, color=ALERT, linestyle="--", linewidth=1, label="limit of an expect line")


def _pooled(panel: Axes, values: NDArray, observed: NDArray, colour: str, limits: shapes.Limits | None = None) -> None:
    """Each histogram is drawn to its own height, since a prior can be far wider than the data."""
    limits = limits or shapes.spanning(shapes.middle(values, 0.002), *((one, one) for one in _ends(observed)))
    counts, edges = np.histogram(shapes.drawable(values), 80 if values.size > 5000 else 25, limits)
    panel.stairs(counts / counts.max(initial=1), edges, fill=True, color=colour, alpha=0.55, label="simulated")
    if len(observed) > MOST_ONE_BY_ONE:
        counts, edges = np.histogram(observed, 16, shapes.spanning(shapes.middle(observed, 0)))
        panel.stairs(counts / counts.max(), edges, color=DATA, linewidth=1.3, label="observed, to the same height")
    elif observed.size:
        panel.vlines(observed, 0, 1 if observed.size == 1 else 0.12, color=DATA, linewidth=1.3, label="observed")
    if (outside := np.mean((values < limits[0]) | (values > limits[1]))) >= 0.01:
        panel.set_title(f"{outside:.0%} of the simulated values are off the scale", fontsize=8, loc="right")
    without_height(panel)


def _is_few_rows(response: Response, count: int) -> bool:
    """Too few to have a shape. Counts with no predictors still do, as frequencies."""
    has_frequencies = (
        response.is_whole and not response.predictors and response.axis not in ties_of(response.model).in_fit
    )
    is_stepped = response.is_binary or response.categories or has_frequencies
    return response.axis is not None and 1 < count <= MOST_ONE_BY_ONE and not is_stepped


def _row_by_row(
    panel: Axes, request: Request, response: Response, simulated: NDArray, observed: NDArray, rows: NDArray
) -> None:
    arviz_panels.row_intervals(panel, simulated, observed, request.ci_prob)
    label_ticks(panel.xaxis, np.arange(len(rows)), [f"{row:.0f}" for row in rows])
    panel.set(xlabel="row", ylabel=label(response.name))


def _densities(panel: Axes, simulated: NDArray, observed: NDArray) -> None:
    some = simulated[:: max(1, len(simulated) // DATA_SETS)]
    if observed.min() > 0 and np.nanmin(some) > 0 and observed.max() > 30 * np.median(observed):
        some, observed = np.log10(some), np.log10(observed)
        panel.set_xlabel(f"log10({panel.get_xlabel()})")
    limits = shapes.spanning(shapes.middle(some), shapes.middle(observed, 0))
    curves = [shapes.density(values, limits) for values in some]
    arviz_panels.densities(panel, curves, [POSTERIOR], width=0.7, alpha=0.3, label="simulated")
    arviz_panels.densities(panel, [shapes.density(observed, limits)], [DATA], width=2, label="observed")
    without_height(panel)


def _frequencies(panel: Axes, request: Request, response: Response, simulated: NDArray, observed: NDArray) -> None:
    limits = shapes.spanning(shapes.middle(simulated, 0.002), shapes.middle(observed, 0))
    edges, names = _whole_bins(response, (min(limits[0], observed.min()), limits[1]), np.append(simulated, observed))
    inner_edges = edges[1:-1]
    bins = np.searchsorted(inner_edges, observed)
    simulated_bins = np.searchsorted(inner_edges, simulated[~np.isnan(simulated).any(axis=1)])
    arviz_panels.rootogram(panel, simulated_bins, bins, request.ci_prob)
    empty = np.setdiff1d(np.arange(len(names)), bins)  # ArviZ marks only the values that were seen
    panel.plot(empty, np.zeros(len(empty)), "o", color=DATA, markersize=4, clip_on=False)
    label_ticks(panel.xaxis, np.arange(len(names)), names)
    panel.set(xlim=(-0.6, len(names) - 0.4), ylim=(0, None))
    panel.set_ylabel("rows, on a square-root scale")


def _calibration(panel: Axes, request: Request, response: Response, simulated: NDArray, observed: NDArray) -> None:
    arviz_panels.reliability(panel, simulated, observed, request.ci_prob)
    event = label(f"{response.name} = {response.text(1)}")
    panel.set(xlabel=f"predicted probability of {event}", ylabel=f"share of rows with {event}")


def _censored(
    panel: Axes, response: Response, simulated: NDArray, observed: NDArray, left: NDArray, right: NDArray
) -> None:
    """Simulated values are never censored, so the data are shown by their Kaplan-Meier curve."""
    sign, censored = (1, right) if right.any() else (-1, left)
    curve = stats.ecdf(stats.CensoredData.right_censored(sign * observed, censored)).sf
    # With both kinds, the curve holds only above the values that are censored on the left.
    start = observed[left].max() if left.any() and right.any() else observed.min()
    grid = np.linspace(start, observed.max(), 300)
    for values in simulated[:: max(1, len(simulated) // DATA_SETS)]:
        above = _share_above(sign * values, sign * grid)
        panel.plot(grid, above, color=POSTERIOR, linewidth=0.7, alpha=0.3, label="simulated")
    panel.plot(grid, curve.evaluate(sign * grid), color=DATA, linewidth=2, label="observed, allowing for censoring")
    panel.set(ylabel=f"share of rows with a {'higher' if sign > 0 else 'lower'} value", ylim=(0, 1.02))


def _has_delayed_entry(response: Response) -> bool:
    """Whether rows are truncated at points of their own. Their censoring then says something of their values."""
    truncations = (uncensored(case.distribution) for case in response.outcome.cases)
    return any(isinstance(part, ir.Truncated) and part.lower and part.lower.rank for part in truncations)


def _within_ranges(panel: Axes, simulated: NDArray, least: NDArray, most: NDArray) -> None:
    """The true values' curve is somewhere in a band, between the curves of the least and the most that they can be."""
    ends = np.append(least, most)
    grid = np.linspace(*shapes.middle(ends[np.isfinite(ends)], 0), 300, endpoint=False)
    for values in simulated[:: max(1, len(simulated) // DATA_SETS)]:
        panel.plot(grid, _share_above(values, grid), color=POSTERIOR, linewidth=0.7, alpha=0.3, label="simulated")
    edges = _share_above(least, grid), _share_above(most, grid)
    panel.fill_between(grid, *edges, facecolor=(DATA, 0.15), edgecolor=DATA, label="what the censored data allow")
    panel.set(ylabel="share of rows with a higher value", ylim=(0, 1.02))


def _share_above(values: NDArray, grid: NDArray) -> NDArray:
    return 1 - np.searchsorted(np.sort(values), grid, side="right") / len(values)


def _whole_bins(response: Response, limits: shapes.Limits, values: NDArray) -> tuple[NDArray, list[str]]:
    """Edges between whole numbers, and each bin's name. The last bin is open if values lie beyond it."""
    first, last = np.floor(limits[0]), np.ceil(limits[1])
    if categories := response.categories:
        return np.arange(min(categories), max(categories) + 2) - 0.5, list(categories.values())
    first = max(first, np.nanmin(values))
    width = np.ceil((last - first + 1) / MOST_BARS)
    starts = np.arange(first, last + 1, width)
    names = [response.text(start) if width == 1 else f"{start:.0f}–{start + width - 1:.0f}" for start in starts]
    if np.nanmax(values) >= starts[-1] + width:
        names[-1] = f"{starts[-1]:.0f}+"
    return np.append(starts, starts[-1] + width) - 0.5, names


def _counts(values: NDArray, edges: NDArray) -> NDArray:
    return np.histogram(np.minimum(values[~np.isnan(values)], edges[-1]), edges)[0]


def _ends(observed: NDArray) -> list[float]:
    return [observed.min(), observed.max()] if observed.size else []


def _is_compact(values: NDArray, observed: NDArray) -> bool:
    kept = shapes.drawable(values)
    return bool(kept.size and np.ptp([*np.quantile(kept, [0.02, 0.98]), *_ends(observed)]) < 3 * MOST_BARS)


def _needs_log_scale(values: NDArray, observed: NDArray, is_count: bool) -> bool:
    """Where positive values run over many powers of ten."""
    kept = np.minimum(values[~np.isnan(values)], shapes.LARGEST)
    if not kept.size or kept.min() < 0 or (not is_count and (np.mean(kept == 0) > 0.01 or (observed <= 0).any())):
        return False
    median, high = np.quantile(kept, [0.5, 0.98])
    return bool(high > 30 * max(min(median, observed.max()) if observed.size else median, is_count))


def _expected_bounds(model: ir.Model, name: str) -> list[float]:
    return [
        bound.limit for bound in bounds_of(model) if isinstance(bound.quantity, ir.Ref) and bound.quantity.name == name
    ]
