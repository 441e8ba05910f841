"""Every parameter's mean and intervals."""

from itertools import groupby

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from modelspec import ir
from modelspec.display.plots import arviz_panels
from modelspec.display.plots.canvas import FAINT, POSTERIOR, Canvas, borrowed, finished, label, new_plot
from modelspec.display.plots.request import Request
from modelspec.display.sections import is_correlation_matrix
from modelspec.ir.facts.levels import levels_of
from modelspec.ir.facts.value_range import value_range
from modelspec.results.summary import summarise

MOST_NAMED = 40  # a longer vector is drawn in order of size, with some of its names
MOST_DRAWN = 500
MOST_HEIGHT = 120  # in rows
SHARED_SCALE = 25  # variables share a panel while its range is under this many of their intervals


def forest(request: Request) -> Figure:
    inner_prob = request.ci_prob / 2 if request.ci_prob <= 0.5 else 0.5
    outer = summarise(request.posterior, request.var_names, request.ci_prob, for_display=True)
    inner = summarise(request.posterior, request.var_names, inner_prob, for_display=True)
    table = pd.concat([outer.iloc[:, [0, 2, 3]], inner.iloc[:, 2:4]], axis=1)
    variables, start = {}, 0
    for name, elements in request.elements().items():
        if elements:
            kept = set(request.without_repeats(elements))
            variables[name] = table.iloc[start : start + len(elements)][[element in kept for element in elements]]
            start += len(elements)
    if request.var_names is None:
        levels = levels_of(request.model)
        variables = {name: variables[name] for name in sorted(variables, key=lambda name: levels[name].value)}
    blocks = []
    for _, alike in groupby(variables, key=lambda name: _bounded_sides(request, name)):
        blocks += by_scale([variables[name] for name in alike])
    total = sum(map(len, blocks))
    heights = [len(block) + 0.6 if len(block) <= MOST_NAMED else 14 for block in blocks]
    count = max(1, int(np.searchsorted(np.cumsum(np.add(heights, 1.5)), MOST_HEIGHT)))
    blocks, heights = blocks[:count], heights[:count]
    if request.ax is None:
        plot = new_plot(1.0 + 0.2 * sum(heights) + 0.32 * len(blocks))
        canvas = Canvas(plot, list(plot.subplots(len(blocks), squeeze=False, height_ratios=heights)[:, 0]))
    else:
        canvas = borrowed(request.ax, len(blocks))
    names = [f"{100 * prob:g}% interval" for prob in (request.ci_prob, inner_prob)]
    for panel, block in zip(canvas.axes, blocks, strict=True):
        draw_intervals(panel, block, names)
    canvas.axes[-1].set_xlabel("value of the parameter")
    shown = sum(map(len, blocks))
    note = f"{shown:,} of {total:,}; choose with var_names" if shown < total else ""
    return finished(canvas, "Posterior means and equal-tailed intervals", note)


def _bounded_sides(request: Request, name: str) -> tuple[bool, bool]:
    """Whether a variable has a lower and an upper bound. Slopes, spreads and correlations differ in this."""
    if is_correlation_matrix(request.posterior, name):
        return True, True
    bounds = value_range(request.model, ir.Ref(name))
    return bounds.lower > -np.inf, bounds.upper < np.inf


def by_scale(variables: list[pd.DataFrame]) -> list[pd.DataFrame]:
    """Neighbours joined while they can share an axis. The columns start with a mean and an interval's ends."""
    blocks = variables[:1]
    for variable in variables[1:]:
        joined = pd.concat([blocks[-1], variable])
        lower, upper = joined.iloc[:, 1], joined.iloc[:, 2]
        narrowest = (upper - lower).where(upper > lower).min()
        if len(joined) <= MOST_NAMED and upper.max() - lower.min() < SHARED_SCALE * narrowest:
            blocks[-1] = joined
        else:
            blocks.append(variable)
    return blocks


def draw_intervals(panel: Axes, block: pd.DataFrame, names: list[str]) -> None:
    if len(block) > MOST_NAMED:
        _caterpillar(panel, block, names)
    else:
        figures = block.to_numpy()
        arviz_panels.forest(panel, figures[:, 0], figures[:, 1:3], figures[:, 3:], names)
        panel.set_yticks(range(len(block)), [label(name) for name in block.index])
        panel.set_ylim(len(block) - 0.2, -0.8)
    if panel.get_xlim()[0] < 0 < panel.get_xlim()[1]:
        panel.axvline(0, color=FAINT, linewidth=0.7, zorder=0)


def _caterpillar(panel: Axes, block: pd.DataFrame, names: list[str]) -> None:
    """A long vector in order of its means. ArviZ draws each row apart, which takes 4.4 s for 500, against 0.03 s."""
    drawn = np.linspace(0, len(block) - 1, min(len(block), MOST_DRAWN)).round().astype(int)
    evenly = f", {len(drawn)} of them drawn" if len(drawn) < len(block) else ""
    panel.set_title(f"{len(block):,} values in order of their means{evenly}", fontsize=9, loc="right")
    block = block.sort_values("mean", ascending=False).iloc[drawn]
    mean, lower, upper, low, high = block.to_numpy().T
    rows, thickness = np.arange(len(block)), min(1, 50 / len(block))
    panel.hlines(rows, lower, upper, color=POSTERIOR, linewidth=1.2 * thickness**0.6, alpha=0.7, label=names[0])
    panel.hlines(rows, low, high, color=POSTERIOR, linewidth=3.2 * thickness, label=names[1])
    panel.plot(mean, rows, "o", color="black", markersize=1.2, label="mean")
    named = np.linspace(0, len(block) - 1, 11).round().astype(int)
    panel.set_yticks(named, [label(name) for name in block.index[named]])
    margin = len(block) / 40
    panel.set_ylim(len(block) - 1 + margin, -margin)
