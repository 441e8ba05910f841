"""Every parameter's mean and intervals."""

from itertools import pairwise

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from modelspec.display.plots.canvas import FAINT, POSTERIOR, Plot, finished, label, new_plot
from modelspec.display.plots.request import Request
from modelspec.results.summary import summarise

MOST_NAMED = 40  # a longer vector is drawn in order of size, with some of its names
MOST_DRAWN = 500
MOST_HEIGHT = 120  # in rows
SHARED_SCALE = 25  # variables share a panel while its range is under this many of their intervals


def forest(request: Request) -> Plot:
    elements = request.elements()
    table = summarise(request.posterior, request.var_names, request.ci_prob).iloc[:, [0, 2, 3]]
    inner = summarise(request.posterior, request.var_names, request.ci_prob / 2 if request.ci_prob <= 0.5 else 0.5)
    table = pd.concat([table, inner.iloc[:, 2:4]], axis=1)
    ends = np.cumsum([0, *map(len, elements.values())])
    blocks = _by_scale([table.iloc[start:end] for start, end in pairwise(ends) if end > start])
    heights = [len(block) + 0.6 if len(block) <= MOST_NAMED else 14 for block in blocks]
    count = max(1, int(np.searchsorted(np.cumsum(np.add(heights, 1.5)), MOST_HEIGHT)))
    blocks, heights = blocks[:count], heights[:count]
    plot = new_plot(1.0 + 0.2 * sum(heights) + 0.32 * len(blocks))
    names = [f"{name.removesuffix('_lb')[3:]}% interval" for name in table.columns[[1, 3]]]
    for panel, block in zip(
        plot.subplots(len(blocks), squeeze=False, height_ratios=heights)[:, 0], blocks, strict=True
    ):
        _draw(panel, block, names)
    shown = sum(map(len, blocks))
    note = f"{shown:,} of {len(table):,}; choose with var_names" if shown < len(table) else ""
    return finished(plot, "Posterior means and equal-tailed intervals", note)


def _by_scale(variables: list[pd.DataFrame]) -> list[pd.DataFrame]:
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


def _draw(panel: Axes, block: pd.DataFrame, names: list[str]) -> None:
    is_long = len(block) > MOST_NAMED
    if is_long:
        drawn = np.linspace(0, len(block) - 1, min(len(block), MOST_DRAWN)).round().astype(int)
        evenly = f", {len(drawn)} of them drawn" if len(drawn) < len(block) else ""
        panel.set_title(f"{len(block):,} values in order of their means{evenly}", fontsize=9, loc="right")
        block = block.sort_values("mean", ascending=False).iloc[drawn]
    mean, lower, upper, low, high = block.to_numpy().T
    rows, thickness = np.arange(len(block)), min(1, 50 / len(block))
    panel.hlines(rows, lower, upper, color=POSTERIOR, linewidth=1.2 * thickness**0.6, alpha=0.7, label=names[0])
    panel.hlines(rows, low, high, color=POSTERIOR, linewidth=3.2 * thickness, label=names[1])
    panel.plot(mean, rows, "o", color="black", markersize=1.2 if is_long else 3.5, label="mean")
    named = np.linspace(0, len(block) - 1, 11).round().astype(int) if is_long else rows
    panel.set_yticks(named, [label(name) for name in block.index[named]])
    margin = 0.8 if not is_long else len(block) / 40
    panel.set_ylim(len(block) - 1 + margin, -margin)
    if panel.get_xlim()[0] < 0 < panel.get_xlim()[1]:
        panel.axvline(0, color=FAINT, linewidth=0.7, zorder=0)
