"""The outcome against a predictor: lines from the prior, and the fitted curve with its bands."""

from collections.abc import Callable
from itertools import cycle

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from numpy.typing import NDArray

from modelspec import ir
from modelspec.display.plots import shapes
from modelspec.display.plots.canvas import (
    ALERT,
    DATA,
    FAINT,
    POSTERIOR,
    PRIOR,
    SERIES,
    at_left,
    finished,
    label,
    panels,
)
from modelspec.display.plots.request import Request, Sample
from modelspec.display.plots.sweeps import Sweep, Sweeps, sweeps
from modelspec.ir.facts.ties import ties_of
from modelspec.messages import listing

LINES = 60
MOST_INTERVALS = 300
FEWEST_TO_AVERAGE = 20  # rows


def prior_lines(request: Request) -> Figure:
    sample = request.sample(prior=True)
    found = sweeps(request, sample)

    response, ranges = found.response, []
    unordered = [] if response.is_ordinal else list(response.categories.values())

    def draw(panel: Axes, sweep: Sweep) -> None:
        name, values = "the mean, in one draw", next(iter(sweep.means().values()))
        if np.isnan(values).all():  # the distribution has no mean
            name, values = "one draw", sweep.new_observations(sample.draws, request.rng("lines"))
        x, lines = _in_order(found, sweep, np.clip(values[:LINES], -shapes.LARGEST, shapes.LARGEST))
        panel.plot(x, lines.T, color=PRIOR, linewidth=0.8, alpha=0.45)[0].set_label(name)
        ranges.append(shapes.middle(lines, 0.002))
        if not unordered and (y := _data(panel, request, found, sweep)).size:
            ranges.append((y.min(), y.max()))
        panel.set_ylim(shapes.padded(shapes.spanning(*ranges)))

    y_name = f"P({label(f'{response.name} = {unordered[0]}')})" if unordered else _y_name(found)
    return _figure(request, found, sample, draw, f"{LINES} lines from the prior", y_name)


def curve(request: Request) -> Figure:
    sample = request.sample(prior=False)
    found = sweeps(request, sample)

    def draw(panel: Axes, sweep: Sweep) -> None:
        if found.response.categories and not found.response.is_ordinal:
            _chances(panel, request, found, sweep)
            return
        x, mean = _in_order(found, sweep, sweep.means()[""])
        circle = ir.circles_of(sample.model).get(found.response.name)
        line = np.unwrap(circle.mean(mean, axis=0)) if circle else mean.mean(axis=0)

        def near_line(values: NDArray, places: NDArray) -> NDArray:
            """The curve of an angle carries on past the wrap, and all else is drawn on the turn nearest to it."""
            order = np.argsort(x)
            return circle.nearest(values, np.interp(places, x[order], line[order])) if circle else values

        if not (found.response.is_binary or found.response.is_ordinal):
            _, new = _in_order(found, sweep, sweep.new_observations(sample.draws, request.rng("curve")))
            name = f"{request.percent} of new observations" + (" in a typical group" if found.is_typical else "")
            _band(panel, found, x, request.band(near_line(new, x)), POSTERIOR, 0.16, name)
        if np.isnan(mean).all():
            _line(panel, found, x, np.median(new, axis=0), POSTERIOR, "median")
        else:
            _band(
                panel,
                found,
                x,
                request.band(near_line(mean, x)),
                POSTERIOR,
                0.5,
                f"{request.percent} interval of the mean",
            )
            _line(panel, found, x, line, POSTERIOR, "mean")
        _data(panel, request, found, sweep, near_line)

    title = f"Fitted {label(found.response.name)} against {label(found.x.name)}"
    return _figure(request, found, sample, draw, title, _y_name(found))


def _figure(
    request: Request, found: Sweeps, sample: Sample, draw: Callable[[Axes, Sweep], None], title: str, y_name: str
) -> Figure:
    canvas = panels(len(found.panels), request.ax, shared=True)
    is_common = all(sweep.held == found.panels[0].held for sweep in found.panels)
    for panel, sweep in zip(canvas.axes, found.panels, strict=True):
        draw(panel, sweep)
        found.x.name_axis(panel.xaxis)
        panel.set_ylabel(y_name)
        if found.response.is_ordinal:
            panel.set_yticks(
                list(found.response.categories), [label(one) for one in found.response.categories.values()]
            )
        panel.set_title(label(sweep.title, 28), fontsize=9)
        if not canvas.borrowed:
            panel.tick_params(labelleft=at_left(panel))
            panel.yaxis.label.set_visible(at_left(panel))
    held = found.panels[0].held
    words = [label(f"{name} = {value}" if is_common else name, 24) for name, value in held.items()]
    at = f"at {listing(words, 3)}" if is_common else f"{listing(words, 2)} as typical of each panel"
    return finished(canvas, title, at if held else "", *found.notes, sample.note)


def _y_name(found: Sweeps) -> str:
    response = found.response
    if response.categories and not response.is_ordinal:
        return "probability"
    if response.is_binary:
        return f"P({label(f'{response.name} = {response.text(1)}')})"
    return label(response.name) + ("" if response.trials is None else " / trials")


def _in_order(found: Sweeps, sweep: Sweep, values: NDArray) -> tuple[NDArray, NDArray]:
    if found.is_free:
        return found.x.places(sweep.x), values
    rows = sweep.rows if _is_smooth(found) else sweep.rows[:: -(-len(sweep.rows) // MOST_INTERVALS)]
    return found.x.places(sweep.x[rows]), values[:, rows]


def _is_smooth(found: Sweeps) -> bool:
    response = found.response
    is_process = response.axis in ties_of(response.model).in_fit and len(response.predictors) <= 1
    return not found.x.is_categorical and (found.is_free or is_process)


def _band(panel: Axes, found: Sweeps, x: NDArray, ends: NDArray, colour: str, alpha: float, name: str) -> None:
    if _is_smooth(found):
        panel.fill_between(x, *ends, color=colour, alpha=alpha, linewidth=0, label=name)
    else:
        width = np.clip(200 / len(x) / len(found.panels) ** 0.5, 1, 14)
        panel.vlines(x, *ends, color=colour, alpha=alpha, linewidth=width, label=name)


def _line(panel: Axes, found: Sweeps, x: NDArray, y: NDArray, colour: str, name: str) -> None:
    size = np.clip(200 / len(x), 3, 16)
    panel.plot(x, y, "-" if _is_smooth(found) else "_", color=colour, linewidth=1.6, markersize=size, mew=2, label=name)


def _chances(panel: Axes, request: Request, found: Sweeps, sweep: Sweep) -> None:
    """Each category's probability, and its observed share in groups of rows."""
    response, rows, chances = found.response, _observed_rows(found, sweep), sweep.means()
    rows = rows[sweep.alike[rows]]
    for colour, (value, name) in zip(cycle(SERIES), response.categories.items()):
        x, draws = _in_order(found, sweep, chances[name])
        _band(panel, found, x, request.band(draws), colour, 0.25, "")
        _line(panel, found, x, draws.mean(axis=0), colour, label(f"{response.name} = {name}"))
        if response.observed is not None and rows.size:
            panel.plot(*found.x.binned(rows, response.observed[rows] == value)[:2], ".", color=colour)
    panel.plot([], [], ".", color=FAINT, label="observed share")


def _data(
    panel: Axes,
    request: Request,
    found: Sweeps,
    sweep: Sweep,
    move: Callable[[NDArray, NDArray], NDArray] | None = None,
) -> NDArray:
    """Draw the observations of this panel, and return their heights. `move` gives other heights for their places."""
    response, rows = found.response, _observed_rows(found, sweep)
    if response.observed is None or not rows.size:
        return np.empty(0)
    x = found.x.places(found.x.values[rows])
    y = (response.observed if response.trials is None else response.observed / response.trials)[rows]
    if move:
        y = move(y, x)
    jitter, alike = request.rng("jitter").uniform(-1, 1, (2, len(x))), sweep.alike[rows]
    is_stepped = response.is_binary or response.is_ordinal
    if is_stepped and alike.sum() >= FEWEST_TO_AVERAGE:
        means = found.x.binned(rows[alike], y[alike])[:2]
        panel.plot(*means, "D", color=ALERT, markersize=3.5, zorder=4, label="observed mean")
    y = y + jitter[1] * is_stepped * (0.025 if response.is_binary else 0.15)
    x = x + jitter[0] * 0.2 * (found.x.is_categorical and len(np.unique(x)) < len(x))
    censored = np.logical_or(*response.censoring())[rows]
    size, alpha = np.clip(60 / len(found.x.values) ** 0.5, 2.4, 4.5), np.clip(11 / len(x) ** 0.5, 0.25, 0.8)
    for name, which, marker, face, edge in (
        ("data", alike & ~censored, "o", DATA, "none"),
        ("data with other labels", ~alike & ~censored, "o", "none", DATA),
        ("censored", censored, "x", DATA, DATA),
    ):
        if which.any():
            panel.plot(x[which], y[which], marker, ms=size, mfc=face, mec=edge, mew=0.5, alpha=alpha, label=name)
    return y


def _observed_rows(found: Sweeps, sweep: Sweep) -> NDArray:
    rows = np.arange(len(found.x.values))[sweep.rows]
    return rows[:0] if found.response.observed is None else rows[~np.isnan(found.response.observed[rows])]
