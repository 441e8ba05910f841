"""The figure, its panels and colours, and users' names as labels."""

import io
import math
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
from matplotlib import font_manager
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.layout_engine import ConstrainedLayoutEngine
from matplotlib.text import Text

from modelspec.display.characters import shortened, visible
from modelspec.messages import Problem, SpecError, counted

PRIOR, POSTERIOR, LIKELIHOOD, DATA, ALERT, FAINT = "#e08a1e", "#1f6fb2", "#1b9e77", "#222222", "#d1263b", "#8a8f98"
SERIES = ("#1f6fb2", "#e08a1e", "#1b9e77", "#a05fb4", "#d1263b", "#56b4e9", "#8c6d31", "#555555")
WIDTH = 7.0  # inches
LEGEND_WIDTH = 100  # characters
DOTS_PER_INCH = 130
USUAL_FONT = "DejaVu Sans"


class Plot(Figure):
    """A notebook shows it once, as a cell's value. Without pyplot it needs no display, and is freed like any object."""

    def png(self) -> bytes:
        image = io.BytesIO()
        self.savefig(image, format="png", dpi=DOTS_PER_INCH, metadata={"Software": None})
        return image.getvalue()

    @property
    def css_width(self) -> int:
        return round(self.get_figwidth() * 96)

    def _repr_png_(self) -> tuple[bytes, dict[str, int]]:
        return self.png(), {"width": self.css_width}

    def show(self, warn: bool = True) -> None:
        """Open a window."""
        from matplotlib import pyplot

        pyplot.figure(self)
        pyplot.show()


@dataclass(frozen=True)
class Canvas:
    """A plot's panels. The figure is ours to title and lay out, unless the panels are `borrowed` from the user."""

    figure: Figure
    axes: list[Axes]
    borrowed: bool = False


def inapplicable(message: str, fix: str = "") -> SpecError:
    return SpecError(Problem("plot-inapplicable", message, fix=fix))


def new_plot(height: float, width: float = WIDTH) -> Plot:
    return Plot(figsize=(width, height), layout=ConstrainedLayoutEngine(w_pad=0.08, h_pad=0.05), facecolor="white")


def borrowed(ax: Any, count: int) -> Canvas:
    """The user's `ax`, which must have a Matplotlib `Axes` for each of `count` panels."""
    axes = np.ravel(np.array(ax, dtype=object)).tolist()
    fix = f"Pass the axes of `plt.subplots({count if count > 1 else ''})`"
    if not all(isinstance(panel, Axes) for panel in axes):
        raise SpecError(Problem("bad-option", "`ax` must be a Matplotlib `Axes`, or several.", fix=f"{fix}."))
    if len(axes) != count:
        message = f"This plot has {counted(count, 'panel')}, but `ax` has {len(axes)}."
        raise SpecError(Problem("bad-option", message, fix=f"{fix}, or choose what to show with the other options."))
    return Canvas(axes[0].get_figure(root=True), axes, borrowed=True)


def panels(count: int, ax: Any, most_across: int = 3, shared: bool = False) -> Canvas:
    """A grid of panels on a new figure, or the user's `ax` if that isn't None."""
    if ax is not None:
        return borrowed(ax, count)
    across = 2 if count == 4 else min(count, most_across)
    down = math.ceil(count / across)
    plot = new_plot(4.2 if count == 1 else 0.7 + down * (2.6 if across < 3 else 1.9))
    axes: list[Axes] = []
    for place in range(count):
        first = axes[0] if shared and axes else None
        axes.append(plot.add_subplot(down, across, place + 1, sharex=first, sharey=first))
    return Canvas(plot, axes)


def at_left(axes: Axes) -> bool:
    place = axes.get_subplotspec()
    return place is None or place.is_first_col()


def without_height(axes: Axes) -> None:
    """For densities, whose scale says little."""
    axes.set_yticks([])
    axes.set_ylim(bottom=0)
    axes.spines["left"].set_visible(False)


def finished(canvas: Canvas, title: str, *notes: str, legend: dict[str, Artist] | None = None) -> Figure:
    """The figure, with its title, one legend for all the panels, and fonts for other scripts.

    The user's own figure gets no title. The legend goes on the first of its panels, and the notes above that.
    """
    entries = dict(legend or {})
    for axes in canvas.axes:
        axes.spines[["top", "right"]].set_visible(False)
        axes.tick_params(labelsize=9)
        entries |= {text: handle for handle, text in zip(*axes.get_legend_handles_labels(), strict=True)}
    remarks, first = [f"({note})" for note in notes if note], canvas.axes[0]
    if canvas.borrowed:
        if entries:
            first.legend(list(entries.values()), list(entries), frameon=False, fontsize=8)
        if remarks:
            first.set_title("\n".join([*remarks, first.get_title()]).strip(), fontsize=8)
    else:
        if entries:
            _add_legend(canvas.figure, entries)
        canvas.figure.suptitle("\n".join([title, *remarks]), fontsize=10.5)
    for part in canvas.axes if canvas.borrowed else [canvas.figure]:
        for text in part.findobj(Text):
            if others := {_font_with(char) for char in text.get_text() if not char.isascii()} - {USUAL_FONT, None}:
                text.set_fontfamily([USUAL_FONT, *sorted(map(str, others))])
    return canvas.figure


def _add_legend(figure: Figure, entries: dict[str, Artist]) -> None:
    widths = [len(text) + 9 for text in entries]  # in characters, with each one's symbol
    across = len(entries) if sum(widths) <= LEGEND_WIDTH else max(1, LEGEND_WIDTH // max(widths))
    figure.legend(
        list(entries.values()), list(entries), loc="outside lower center", ncols=across, frameon=False, fontsize=9
    )


def label(text: object, most: int = 32) -> str:
    """Never mathematics. A character that no installed font has is written as its code."""
    plain = shortened(visible(text), most)
    drawn = (char if char.isascii() or _font_with(char) else char.encode("unicode_escape").decode() for char in plain)
    return "".join(drawn).replace("$", r"\$")


@cache
def _font_with(char: str) -> str | None:
    fonts = [font for font in font_manager.fontManager.ttflist if font.style == "normal" and font.weight in (400, 500)]
    for font in sorted(fonts, key=lambda one: (one.name != USUAL_FONT, one.name)):
        is_placeholder = "lastresort" in font.name.lower().replace(" ", "")
        if not is_placeholder and font_manager.get_font(font.fname).get_char_index(ord(char)):
            return font.name
    return None
