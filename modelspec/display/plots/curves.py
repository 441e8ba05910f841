"""The outcome against a predictor: lines from the prior, and the fitted curve with its bands."""

from collections.abc import Callable
from itertools import cycle

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from numpy.typing import NDArray

from modelspec import ir
from modelspec.display.plots import shapes
from modelspec.display.plots.canvas import (
    ALERT,
    DATA,
    FAINT,
    MOST_LARGE_PANELS,
    POSTERIOR,
    PRIOR,
    SERIES,
    at_bottom,
    at_left,
    finished,
    inapplicable,
    label,
    panels,
    wrapped_label,
)
from modelspec.display.plots.request import Request, Sample
from modelspec.display.plots.splits import Curve, Curves, curves_of
from modelspec.display.plots.sweeps import Sweep
from modelspec.ir.facts.ties import ties_of
from modelspec.messages import listing

LINES = 60
MOST_INTERVALS = 300
FEWEST_TO_AVERAGE = 20  # rows
DODGE = 0.6  # of the room between two labels, shared among the colours
DATA_WORDS = ("data", "data with other labels", "censored", "observed mean")
IN_GROUP = {"fitted": "", "typical": " in a typical group", "new": " in new groups"}


def prior_lines(request: Request) -> Figure:
    sample = request.sample(prior=True)
    found = curves_of(request, sample, prior=True)

    response, ranges = found.response, []
    unordered = [] if response.is_ordinal else list(response.categories.values())

    def draw(panel: Axes, shown: Curve) -> None:
        sweep = shown.sweep
        name, values = "the mean, in one draw", next(iter(sweep.means().values()))
        if np.isnan(values).all():  # the distribution has no mean
            name, values = "one draw", sweep.new_observations(sample.draws, request.rng("lines"))
        x, lines = _in_order(found, sweep, np.clip(values[:LINES], -shapes.LARGEST, shapes.LARGEST))
        panel.plot(x, lines.T, color=PRIOR, linewidth=0.8, alpha=0.45)[0].set_label(name)
        ranges.append(shapes.middle(lines, 0.002))
        if not unordered and (y := _data(panel, request, found, shown)).size:
            ranges.append((y.min(), y.max()))
        panel.set_ylim(shapes.padded(shapes.spanning(*ranges)))

    y_name = f"P({label(f'{response.name} = {unordered[0]}')})" if unordered else _y_name(found)
    return _figure(request, found, sample, draw, f"{LINES} lines from the prior", y_name)


def curve(request: Request) -> Figure:
    """Overlaid curves leave out the band of new observations, which would hide them."""
    sample = request.sample(prior=False)
    found = curves_of(request, sample, prior=False)
    response, circle = found.response, ir.circles_of(sample.model).get(found.response.name)
    is_unordered = response.categories and not response.is_ordinal
    if is_unordered and found.colours:
        raise inapplicable(f"The colours already show the categories of `{response.name}`.", "Use `by` for panels.")
    if circle and request.groups in ("fitted", "new") and found.groups == request.groups and response.group_columns:
        raise inapplicable("The curve of an angle can't be averaged over groups.", 'Use `groups="typical"`, or `by`.')
    interval, legend = f"{request.percent} interval of the mean", dict[str, Artist]()

    def draw(panel: Axes, shown: Curve) -> None:
        sweep, colour = shown.sweep, SERIES[shown.place] if shown.name else POSTERIOR
        if is_unordered:
            _chances(panel, request, found, sweep)
            return
        x, mean = _in_order(found, sweep, sweep.means()[""])
        x = x + _dodge(found, shown)
        line = np.unwrap(circle.mean(mean, axis=0)) if circle else mean.mean(axis=0)

        def near_line(values: NDArray, places: NDArray) -> NDArray:
            """The curve of an angle carries on past the wrap, and all else is drawn on the turn nearest to it."""
            order = np.argsort(x)
            return circle.nearest(values, np.interp(places, x[order], line[order])) if circle else values

        has_mean = not np.isnan(mean).all()
        has_outer_band = not (response.is_binary or response.is_ordinal or found.colours)
        if has_outer_band or not has_mean:
            _, new = _in_order(found, sweep, sweep.new_observations(sample.draws, request.rng("curve")))
            name = f"{request.percent} of new observations{IN_GROUP[found.groups]}"
            _band(panel, found, x, request.band(near_line(new, x)), colour, 0.16, name)
        if not has_mean:
            _line(panel, found, x, np.median(new, axis=0), colour, label(f"median, {shown.name}".rstrip(", ")))
        else:
            _band(panel, found, x, request.band(near_line(mean, x)), colour, 0.3 if shown.name else 0.5, interval)
            _line(panel, found, x, line, colour, label(shown.name) or "mean")
        if has_mean and shown.lines:
            name, thin = f"each {label(shown.lines.column, 24)}", colour if shown.name else FAINT
            heights = near_line(shown.lines.means, x).T
            panel.plot(x, heights, color=thin, linewidth=0.6, alpha=0.55, zorder=1.5)[0].set_label(name)
            legend[name] = Line2D([], [], color=FAINT, linewidth=0.6)
        if has_mean and shown.name:
            legend[interval] = Patch(color=FAINT, alpha=0.4, linewidth=0)
        _data(panel, request, found, shown, near_line)
        for line_drawn in panel.lines if shown.name else ():  # what all the colours have is grey in the legend
            if (words := str(line_drawn.get_label())) in DATA_WORDS:
                face = "none" if line_drawn.get_markerfacecolor() == "none" else FAINT
                legend[words] = Line2D([], [], ls="", marker=line_drawn.get_marker(), ms=4, mfc=face, mec=FAINT)

    title = f"Fitted {label(response.name)} against {label(found.x.name)}"
    return _figure(request, found, sample, draw, title, _y_name(found), legend)


def _figure(
    request: Request,
    found: Curves,
    sample: Sample,
    draw: Callable[[Axes, Curve], None],
    title: str,
    y_name: str,
    legend: dict[str, Artist] | None = None,
) -> Figure:
    count = len(found.panels)
    canvas = panels(count, request.ax, shared=True)
    is_small = count > MOST_LARGE_PANELS and not canvas.borrowed
    for panel, (name, curves) in zip(canvas.axes, found.panels.items(), strict=True):
        for shown in curves:
            draw(panel, shown)
        found.x.name_axis(panel.xaxis)
        panel.set_ylabel(y_name)
        if found.response.is_ordinal:
            categories = found.response.categories
            panel.set_yticks(list(categories), [label(category) for category in categories.values()])
        whole_name = f"{found.by} = {name}" if found.by else ""
        panel.set_title(wrapped_label(name, 14) if is_small else wrapped_label(whole_name, 28), fontsize=9)
        if not canvas.borrowed:
            panel.tick_params(labelleft=at_left(panel), labelbottom=at_bottom(panel, count))
            panel.yaxis.label.set_visible(at_left(panel))
            panel.xaxis.label.set_visible(at_bottom(panel, count))
    held = found.every[0].sweep.held
    is_common = all(shown.sweep.held == held for shown in found.every)
    words = [label(f"{name} = {value}" if is_common else name, 24) for name, value in held.items()]
    each = "curve" if found.colours else "panel"
    at = f"at {listing(words, 3)}" if is_common else f"{listing(words, 2)} as typical of each {each}"
    title += f", for each {label(found.by)}" if is_small else ""
    return finished(canvas, title, at if held else "", *found.notes, sample.note, legend=legend)


def _dodge(found: Curves, shown: Curve) -> float:
    """How far a colour stands to the side of its label."""
    if not (found.colours and found.x.is_categorical):
        return 0
    return DODGE * ((shown.place + 0.5) / found.colours - 0.5)


def _y_name(found: Curves) -> str:
    response = found.response
    if response.categories and not response.is_ordinal:
        return "probability"
    if response.is_binary:
        return f"P({label(f'{response.name} = {response.text(1)}')})"
    return label(response.name) + ("" if response.trials is None else f" / {label(response.trials_name)}")


def _in_order(found: Curves, sweep: Sweep, values: NDArray) -> tuple[NDArray, NDArray]:
    if found.is_free:
        return found.x.places(sweep.x), values
    rows = sweep.rows if _is_smooth(found) else sweep.rows[:: -(-len(sweep.rows) // MOST_INTERVALS)]
    return found.x.places(sweep.x[rows]), values[:, rows]


def _is_smooth(found: Curves) -> bool:
    response = found.response
    is_process = response.axis in ties_of(response.model).in_fit and len(response.predictors) <= 1
    return not found.x.is_categorical and (found.is_free or is_process)


def _band(panel: Axes, found: Curves, x: NDArray, ends: NDArray, colour: str, alpha: float, name: str) -> None:
    if _is_smooth(found):
        panel.fill_between(x, *ends, color=colour, alpha=alpha, linewidth=0, label=name)
    else:
        width = np.clip(200 / len(x) / max(found.colours, 1) / len(found.panels) ** 0.5, 1, 14)
        panel.vlines(x, *ends, color=colour, alpha=alpha, linewidth=width, label=name)


def _line(panel: Axes, found: Curves, x: NDArray, y: NDArray, colour: str, name: str) -> None:
    size = np.clip(200 / len(x) / max(found.colours, 1), 3, 16)
    panel.plot(
        x,
        y,
        "-" if _is_smooth(found) else "_",
        color=colour,
        linewidth=1.8,
        zorder=3,
        markersize=size,
        mew=2,
        label=name,
    )


def _chances(panel: Axes, request: Request, found: Curves, sweep: Sweep) -> None:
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
    found: Curves,
    shown: Curve,
    move: Callable[[NDArray, NDArray], NDArray] | None = None,
) -> NDArray:
    """Draw the observations of this panel, and return their heights. `move` gives other heights for their places."""
    sweep, colour = shown.sweep, SERIES[shown.place] if shown.name else DATA
    response, rows = found.response, _observed_rows(found, sweep)
    if response.observed is None or not rows.size:
        return np.empty(0)
    x = found.x.places(found.x.values[rows]) + _dodge(found, shown)
    y = (response.observed if response.trials is None else response.observed / response.trials)[rows]
    if move:
        y = move(y, x)
    jitter, alike = request.rng("jitter").uniform(-1, 1, (2, len(x))), sweep.alike[rows]
    is_stepped = response.is_binary or response.is_ordinal
    if is_stepped and alike.sum() >= FEWEST_TO_AVERAGE:
        centres, means, _ = found.x.binned(rows[alike], y[alike])
        shade = colour if shown.name else ALERT
        panel.plot(centres + _dodge(found, shown), means, "D", color=shade, ms=3.5, zorder=4, label="observed mean")
    y = y + jitter[1] * is_stepped * (0.025 if response.is_binary else 0.15)
    x = x + jitter[0] * 0.2 / max(found.colours, 1) * (found.x.is_categorical and len(np.unique(x)) < len(x))
    censored = np.logical_or(*response.censoring())[rows]
    size, alpha = np.clip(60 / len(found.x.values) ** 0.5, 2.4, 4.5), np.clip(11 / len(x) ** 0.5, 0.25, 0.8)
    for name, which, marker, face, edge in (
        ("data", alike & ~censored, "o", colour, "none"),
        ("data with other labels", ~alike & ~censored, "o", "none", colour),
        ("censored", censored, "x", colour, colour),
    ):
        if which.any():
            panel.plot(x[which], y[which], marker, ms=size, mfc=face, mec=edge, mew=0.5, alpha=alpha, label=name)
    return y


def _observed_rows(found: Curves, sweep: Sweep) -> NDArray:
    rows = np.arange(len(found.x.values))[sweep.rows]
    return rows[:0] if found.response.observed is None else rows[~np.isnan(found.response.observed[rows])]
