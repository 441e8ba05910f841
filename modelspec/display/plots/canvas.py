"""The figure, its panels and colours, and users' names as labels."""

import io
import math
import textwrap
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
from modelspec.display.plots.ticks import points_across, uncrowd
from modelspec.messages import Problem, SpecError, counted, listing

PRIOR, POSTERIOR, LIKELIHOOD, DATA, ALERT, FAINT = "#e08a1e", "#1f6fb2", "#1b9e77", "#222222", "#d1263b", "#8a8f98"
SERIES = ("#1f6fb2", "#e08a1e", "#1b9e77", "#a05fb4", "#d1263b", "#56b4e9", "#8c6d31", "#555555")
WIDTH = 7.0  # inches
LEGEND_WIDTH = 100  # characters
TITLE_WIDTH = 84  # characters
NOTE_LETTER = 4.4  # points, in the notes above the user's own axes
TICK_SIZE = 9  # points
MOST_LARGE_PANELS = 9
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
    if shared and count > MOST_LARGE_PANELS:
        across = 4 if count <= 16 else 6
    down = math.ceil(count / across)
    each = {1: 2.6, 2: 2.6, 3: 1.9, 4: 1.6}.get(across, 1.3)  # inches
    plot = new_plot(4.2 if count == 1 else max(0.7 + down * each, 3.2 * shared))
    axes: list[Axes] = []
    for place in range(count):
        first = axes[0] if shared and axes else None
        axes.append(plot.add_subplot(down, across, place + 1, sharex=first, sharey=first))
    return Canvas(plot, axes)


def at_left(axes: Axes) -> bool:
    place = axes.get_subplotspec()
    return place is None or place.is_first_col()


def at_bottom(axes: Axes, count: int) -> bool:
    """Whether none of a grid's `count` panels is below it."""
    place = axes.get_subplotspec()
    return place is None or place.num1 + place.get_geometry()[1] >= count


def groups_note(groups: str, columns: list[str]) -> str:
    """What became of the effects that `columns` index, in words for under a title."""
    names = listing([label(name, 24) for name in columns], 3)
    wordings = {
        "fitted": f"over the fitted labels of {names}, with their own effects",
        "typical": f"for a typical {names}",
        "new": f"over new labels of {names}, from the hierarchy",
    }
    return wordings[groups] if columns else ""


def without_height(axes: Axes) -> None:
    """For densities, whose scale says little."""
    axes.set_yticks([])
    axes.set_ylim(bottom=0)
    axes.spines["left"].set_visible(False)


def finished(canvas: Canvas, title: str, *notes: str, legend: dict[str, Artist] | None = None) -> Figure:
    """The figure, with its title, one legend for all the panels, and fonts for other scripts.

    The entries of `legend` come after the panels' own, and replace any with the same words.
    The user's own figure gets no title. The legend goes on the first of its panels, and the notes above that.
    """
    entries: dict[str, Artist] = {}
    for axes in canvas.axes:
        axes.spines[["top", "right"]].set_visible(False)
        axes.tick_params(labelsize=TICK_SIZE)
        uncrowd(axes)
        entries |= {text: handle for handle, text in zip(*axes.get_legend_handles_labels(), strict=True)}
    entries = {text: handle for text, handle in entries.items() if text not in (legend or {})} | (legend or {})
    first = canvas.axes[0]
    room = points_across(first) / NOTE_LETTER if canvas.borrowed else TITLE_WIDTH
    remarks = textwrap.wrap(f"({'; '.join(filter(None, notes))})", max(int(room), 20)) if any(notes) else []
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
    widths = np.array([len(text) + 9 for text in entries])  # in characters, with each one's symbol
    fitting = (
        count
        for count in range(len(entries), 0, -1)
        if sum(column.max() for column in np.array_split(widths, count)) <= LEGEND_WIDTH
    )
    across = next(fitting, 1)
    figure.legend(
        list(entries.values()), list(entries), loc="outside lower center", ncols=across, frameon=False, fontsize=9
    )


def label(text: object, most: int = 32) -> str:
    """Never mathematics. A character that no installed font has is written as its code."""
    plain = shortened(visible(text), most)
    drawn = (char if char.isascii() or _font_with(char) else char.encode("unicode_escape").decode() for char in plain)
    return "".join(drawn).replace("$", r"\$")


def wrapped_label(text: object, width: int, lines: int = 2) -> str:
    """`label`, broken between words where it fits in so many lines of `width` characters, and else cut."""
    broken = textwrap.wrap(visible(text), max(width, 1), break_long_words=False)
    if len(broken) > lines or any(len(line) > width for line in broken):
        return label(text, width)
    return "\n".join(label(line, width) for line in broken)


@cache
def _font_with(char: str) -> str | None:
    fonts = [font for font in font_manager.fontManager.ttflist if font.style == "normal" and font.weight in (400, 500)]
    for font in sorted(fonts, key=lambda one: (one.name != USUAL_FONT, one.name)):
        is_placeholder = "lastresort" in font.name.lower().replace(" ", "")
        if not is_placeholder and font_manager.get_font(font.fname).get_char_index(ord(char)):
            return font.name
    return None
