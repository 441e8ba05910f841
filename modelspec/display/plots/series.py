"""Plots in time: a forecast after the data, and the autocorrelation of the residuals."""

from dataclasses import replace

import numpy as np
from matplotlib.axes import Axes
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator
from numpy.typing import NDArray
from scipy.special import ndtri

from modelspec import ir
from modelspec.checks.posterior.residuals import SOME_DRAWS, residuals_of
from modelspec.checks.posterior.serial import Order
from modelspec.checks.posterior.series import series_of, why_unchecked
from modelspec.checks.subsets import thinned
from modelspec.display.plots.canvas import (
    DATA,
    FAINT,
    POSTERIOR,
    at_bottom,
    at_left,
    finished,
    inapplicable,
    label,
    panels,
)
from modelspec.display.plots.columns import Response, responses
from modelspec.display.plots.request import Request
from modelspec.ir.labels import label_text
from modelspec.ir.row_cells import cells_of
from modelspec.messages import DataError, SpecError, counted
from modelspec.predict import predict
from modelspec.predict.next_times import next_times, require_clock, unit_columns
from modelspec.predict.other_rows import upstream_columns

USUAL_PANELS = 9
USUAL_STEPS = 24  # at most, and no more than a quarter of the data
HISTORY, SHORTEST_HISTORY = 8, 150  # times of the past that are shown: for each step ahead, and in any case
USUAL_LAGS = 24  # two years of months
FEWEST_PAIRS = 8  # for a correlation to be drawn
INNER = 0.5  # the probability in the darker band


def forecast(request: Request) -> Figure:
    """A panel for each unit, with the end of its data and then the intervals for new observations."""
    model, response = request.model, _response(request)
    try:
        clock = require_clock(model, "forecast")
    except SpecError as error:
        raise inapplicable(error.problems[0].message, 'Try "curve".') from None
    steps = request.steps or int(np.clip(model.axes[clock.axis].size // 4, 1, USUAL_STEPS))
    try:
        prediction = predict(request.posterior, next_times(model, steps, request.data))
    except DataError as error:
        if request.data is not None:
            raise
        raise inapplicable(error.problems[0].message, "Pass the future predictors as `data`.") from None
    later, keys = prediction.predictive.model.clock, unit_columns(model)
    assert later is not None
    units = cells_of([clock.units, *(model.data[name].values for name in keys)], len(clock.steps))
    count = min(len(units.example), request.panels or USUAL_PANELS)
    drawn = prediction.predictive.run(lambda forward: forward.get([response.name]), clock.rows)[response.name]
    canvas, observed = panels(count, request.ax), model.data[response.name].values
    for unit, panel in enumerate(canvas.axes):
        ahead = slice(unit * steps, (unit + 1) * steps)
        is_recent = clock.steps >= later.steps[ahead][0] - max(HISTORY * steps, SHORTEST_HISTORY)
        rows = np.flatnonzero((units.of_row == unit) & is_recent)
        rows = rows[np.argsort(clock.steps[rows], kind="stable")]
        joined = "-" if len(np.unique(clock.steps[rows])) == len(rows) else "none"
        past = _places(clock, clock.steps[rows])
        panel.plot(past, observed[rows], "o", ls=joined, color=DATA, ms=2.2, mew=0, lw=0.7, label="data")
        _fan(panel, request, _places(clock, later.steps[ahead]), drawn[:, ahead])
        whose = [(name, model.data[name]) for name in keys]
        names = [f"{name} = {label_text(own.levels, own.values[units.example[unit]])}" for name, own in whose]
        panel.set_title(label(", ".join(names)), fontsize=9)
        panel.set_xlabel(label(clock.name) if at_bottom(panel, count) else "")
        panel.set_ylabel(label(response.name) if at_left(panel) else "")
        _name_values(panel, clock, response)
    more = f"{count} of {len(units.example):,} units; choose with panels" if count < len(units.example) else ""
    return finished(canvas, f"Forecast of {label(response.name)}, {counted(steps, 'step')} ahead", more)


def _response(request: Request) -> Response:
    """The outcome that was named, or else the last that no other line reads."""
    model = request.model
    found = responses(model, request.outcomes(), request.outcome)
    found = [own for own in found if own.axis and own.outcome.observed]
    found = [own for own in found if model.clock is None or own.axis == model.clock.rows]
    if not found:
        raise inapplicable("This plot needs an outcome with one number in each row.", 'Try "posterior_predictive".')
    return ([own for own in found if own.name not in upstream_columns(model)] or found)[-1]


def _places(clock: ir.Clock, steps: NDArray[np.intp]) -> NDArray:
    """Where steps go along an axis: at numbers, or at dates."""
    calendar = clock.calendar
    if calendar.unit == "number":
        return calendar.labels(steps)
    calendar = replace(calendar, spelling="number")
    return calendar.shown(calendar.labels(steps))


def _fan(panel: Axes, request: Request, times: NDArray, draws: NDArray) -> None:
    bands = [(request, 0.2), *([(replace(request, ci_prob=INNER), 0.35)] if request.ci_prob > INNER else [])]
    for band, alpha in bands:
        style = {"color": POSTERIOR, "alpha": alpha, "label": f"{band.percent} of new values"}
        if len(times) == 1:
            panel.vlines(times, *band.band(draws), linewidth=5, **style)  # type: ignore[arg-type]
        else:
            panel.fill_between(times, *band.band(draws), linewidth=0, **style)  # type: ignore[arg-type]
    marker = "o" if len(times) == 1 else ""
    panel.plot(times, np.median(draws, axis=0), marker=marker, ms=3, color=POSTERIOR, linewidth=1.4, label="median")


def _name_values(panel: Axes, clock: ir.Clock, response: Response) -> None:
    if clock.calendar.unit == "number":
        panel.xaxis.set_major_locator(MaxNLocator("auto", integer=True, steps=[1, 2, 5, 10]))
    else:
        panel.xaxis.set_major_locator(locator := AutoDateLocator())
        panel.xaxis.set_major_formatter(ConciseDateFormatter(locator))
    if response.categories:
        panel.set_yticks(list(response.categories), list(map(label, response.categories.values())))


def autocorrelation(request: Request) -> Figure:
    """The correlation of each quantile residual with its unit's earlier ones. With no clock, the rows go in order.

    It is taken within each draw: residuals from a latent series' posterior mean are opposed even under a true model.
    """
    model, response = request.model, _response(request)
    if reason := why_unchecked(model, response.outcome):
        raise inapplicable(f"`{response.name}` has no residuals, because {reason}.")
    series = next(own for own in series_of(model, response.outcome) if own.column == response.name)
    evaluator = ir.Evaluator(model, thinned(request.posterior.pooled, 2 * SOME_DRAWS))
    residuals = residuals_of(series, evaluator, request.rng("residuals"))
    if residuals is None:
        raise inapplicable(f"`{response.name}` has no residuals, because the draws give it no distribution.")
    scores, places = _by_time(model, residuals.series.rows, residuals.scores, str(response.axis))
    orders = {}
    for lag in range(1, (request.steps or int(np.clip(len(places) // 4, 1, USUAL_LAGS))) + 1):
        earlier = np.searchsorted(places, places - lag)
        later = np.flatnonzero(places[earlier] == places - lag)
        if len(later) >= FEWEST_PAIRS:
            orders[lag] = Order(earlier[later], later)
    if not orders:
        raise inapplicable(f"A correlation needs {FEWEST_PAIRS} pairs of rows that follow each other.")
    lags, correlations = np.array(list(orders)), [order.correlation(scores) for order in orders.values()]
    limits = ndtri((1 + request.ci_prob) / 2) / np.sqrt([len(order.later) for order in orders.values()])
    canvas = panels(1, request.ax)
    panel, words = canvas.axes[0], f"where {request.percent} lie by chance"
    panel.bar(lags, 2 * limits, 1, -limits, color=FAINT, alpha=0.25, linewidth=0, label=words)
    panel.use_sticky_edges = False
    panel.axhline(0, color=FAINT, linewidth=0.8)
    panel.vlines(lags, 0, correlations, color=POSTERIOR, linewidth=1.4)
    panel.plot(lags, correlations, "o", color=POSTERIOR, markersize=4)
    panel.xaxis.set_major_locator(MaxNLocator(integer=True, steps=[1, 2, 5, 10]))
    panel.set_xlabel(f"lag, in steps of {label(model.clock.name)}" if model.clock else "lag, in rows")
    panel.set_ylabel("correlation")
    return finished(canvas, f"Autocorrelation of the residuals of {label(response.name)}: there should be none")


def _by_time(model: ir.Model, rows: NDArray[np.intp], scores: NDArray, axis: str) -> tuple[NDArray, NDArray]:
    """One score for each unit and time, and ascending places on which no lag reaches from unit to unit."""
    clock = model.clock
    if clock is None:
        keys = model.axes[axis].labels
    else:
        units = cells_of([clock.units, *(model.data[name].values for name in unit_columns(model))], len(clock.steps))
        keys = units.of_row.astype(np.int64) * 2**32 + clock.steps
    places, which, counts = np.unique(keys[rows], return_inverse=True, return_counts=True)
    return np.array([np.bincount(which, own) for own in scores]) / np.sqrt(counts), places
