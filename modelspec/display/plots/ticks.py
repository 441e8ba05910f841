"""Ticks whose labels don't collide, at whatever size a figure is drawn."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.textpath import text_to_path
from matplotlib.ticker import Locator

GAP = 0.6  # between two labels, as a share of the font's size
SLANTED_WIDTH = 1.2  # what a label at 45 degrees takes along the axis, in the same unit


class Uncrowded(Locator):
    """Another locator's ticks along a horizontal axis: all of them, or every second or third if there is no room."""

    def __init__(self, crowded: Locator) -> None:
        self.crowded = crowded

    def __call__(self) -> Sequence[float]:
        axis: Any = self.axis
        ticks = np.asarray(self.crowded(), float)
        lower, upper = sorted(axis.get_view_interval())
        seen = np.flatnonzero((ticks >= lower) & (ticks <= upper))
        if len(seen) < 2:
            return list(ticks)
        texts, model = axis.get_major_formatter().format_ticks(list(ticks)), axis.majorTicks[0].label1
        places = (ticks[seen] - lower) / (upper - lower) * points_across(axis.axes)
        if model.get_rotation():
            widths = np.full(len(seen), SLANTED_WIDTH * model.get_fontsize())
        else:
            widths = np.array([width_of(texts[place], model.get_fontproperties()) for place in seen])
        widths = widths + GAP * model.get_fontsize()
        step = 1
        while (np.abs(np.diff(places[::step])) < (widths[::step][1:] + widths[::step][:-1]) / 2).any():
            step += 1
        zero = np.flatnonzero(ticks == 0)  # kept, where it is a tick
        return list(ticks[(zero[0] if zero.size else seen[0]) % step :: step])

    def set_params(self, **options: Any) -> None:
        self.crowded.set_params(**options)

    def nonsingular(self, v0: float, v1: float) -> tuple[float, float]:
        return self.crowded.nonsingular(v0, v1)

    def view_limits(self, vmin: float, vmax: float) -> tuple[float, float]:
        return self.crowded.view_limits(vmin, vmax)


def uncrowd(axes: Axes) -> None:
    """Thin the ticks of a linear x axis whenever their labels would touch."""
    locator = axes.xaxis.get_major_locator()
    if axes.get_xscale() == "linear" and not isinstance(locator, Uncrowded):
        axes.xaxis.set_major_locator(Uncrowded(locator))


def points_across(axes: Axes) -> float:
    return float(axes.bbox.width / axes.figure.dpi * 72)


def width_of(text: str, font: Any) -> float:
    """Of the longest line, in points. A character beyond ASCII may be in another font, so counts as a W."""
    plain = "".join(char if char.isascii() else "W" for char in text.replace("\N{MINUS SIGN}", "+"))
    return max(float(text_to_path.get_text_width_height_descent(line, font, False)[0]) for line in plain.split("\n"))
