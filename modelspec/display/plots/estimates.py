"""An estimate's values, each with its mean and intervals."""

import textwrap
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from modelspec.display.plots.canvas import FAINT, Canvas, borrowed, finished, label, new_plot
from modelspec.display.plots.forest import MOST_NAMED, draw_intervals
from modelspec.results.questions import Estimated

LINE_LENGTH = 80  # characters, in the axis label


def plot_estimate(found: Estimated, ci_prob: float, ax: Any) -> Figure:
    probs = (ci_prob, ci_prob / 2 if ci_prob <= 0.5 else 0.5)
    figures = [[marginal.mean, *marginal.eti(probs[0]), *marginal.eti(probs[1])] for marginal in found.marginals]
    names = [", ".join(map(str, cell)) for cell in found.elements.labels]
    table = pd.DataFrame(figures, names, ["mean", "lower", "upper", "low", "high"])
    if ax is None:
        plot = new_plot(1.9 + 0.24 * (len(table) if len(table) <= MOST_NAMED else 14))
        canvas = Canvas(plot, [plot.subplots()])
    else:
        canvas = borrowed(ax, 1)
    panel = canvas.axes[0]
    draw_intervals(panel, table.where(np.isfinite(table)), [f"{100 * prob:g}% interval" for prob in probs])
    if found.reference is not None:
        panel.axvline(found.reference, color=FAINT, linewidth=0.7, zorder=0)
    panel.set_xlabel("\n".join(label(line, LINE_LENGTH) for line in textwrap.wrap(found.text, LINE_LENGTH)[:3]))
    panel.set_ylabel(label(", ".join(found.elements.headings)))
    return finished(canvas, "Posterior means and equal-tailed intervals")
