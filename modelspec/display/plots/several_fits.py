"""Plots of the tables that set several fits beside each other."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from numpy.typing import NDArray

from modelspec.display.plots import arviz_panels
from modelspec.display.plots.canvas import (
    DATA,
    FAINT,
    POSTERIOR,
    SERIES,
    Canvas,
    borrowed,
    finished,
    inapplicable,
    label,
    new_plot,
)
from modelspec.display.plots.forest import by_scale
from modelspec.messages import Problem, SpecError, listing

MOST_INTERVALS = 120  # which fill a page


def comparison(table: object, ax: Any = None) -> Figure:
    """Each fit's elpd with its standard error, and under that the standard error of its difference from the best."""
    if isinstance(table, pd.DataFrame) and not table.empty and {"log_bayes_factor", "mcse"} <= set(table):
        return _bayes_factors(table, ax)
    if not isinstance(table, pd.DataFrame) or table.empty or not {"elpd", "se", "elpd_diff", "dse"} <= set(table):
        raise _wrong_table("ms.plot_comparison", "ms.compare")
    canvas = _row_for_each_fit(table, ax)
    panel, heights = canvas.axes[0], np.arange(len(table))
    elpd, se, difference, dse = table[["elpd", "se", "elpd_diff", "dse"]].to_numpy(float).T
    behind = difference != 0
    arviz_panels.intervals(panel, heights, _with_error(elpd, se), DATA, "elpd ± its standard error")
    if behind.any():
        name = "± standard error of the difference from the best"
        arviz_panels.intervals(panel, heights[behind] + 0.25, _with_error(elpd, dse)[behind], POSTERIOR, name)
    panel.axvline(elpd[0] + abs(difference[0]), color=FAINT, linewidth=0.8, linestyle="--", zorder=0)
    scored = f" of {label(listing(table.attrs['outcome']))}" if "outcome" in table.attrs else ""
    panel.set_xlabel(f"elpd{scored} (higher is better)")
    doubtful = [label(name) for name in table.index[~table["reliable"]]] if "reliable" in table else []
    title = f"Comparison by {table.attrs['score']}" if "score" in table.attrs else "Comparison"
    return finished(canvas, title, f"not reliable: {listing(doubtful)}" if doubtful else "")


def _bayes_factors(table: pd.DataFrame, ax: Any) -> Figure:
    canvas = _row_for_each_fit(table, ax)
    panel, figures = canvas.axes[0], _with_error(*table[["log_bayes_factor", "mcse"]].to_numpy(float).T)
    arviz_panels.intervals(panel, np.arange(len(table)), figures, DATA, "± its Monte Carlo error")
    panel.axvline(0, color=FAINT, linewidth=0.8, linestyle="--", zorder=0)
    panel.set_xlabel("log Bayes factor against the best")
    return finished(canvas, "Comparison by evidence", "")


def _row_for_each_fit(table: pd.DataFrame, ax: Any) -> Canvas:
    plot = new_plot(1.7 + 0.45 * len(table)) if ax is None else None
    canvas = borrowed(ax, 1) if plot is None else Canvas(plot, [plot.add_subplot()])
    canvas.axes[0].set_yticks(np.arange(len(table)), [label(name) for name in table.index])
    canvas.axes[0].set_ylim(len(table) - 0.3, -0.6)
    return canvas


def _with_error(values: NDArray, errors: NDArray) -> NDArray:
    return np.column_stack([values, values - errors, values + errors])


def coefficients(table: object, ax: Any = None) -> Figure:
    """Each parameter's mean and interval in each fit. Those of unlike size get panels apart, unless `ax` is given."""
    if not isinstance(table, pd.DataFrame) or table.empty or table.columns.names != ["figure", "fit"]:
        raise _wrong_table("ms.plot_coefficients", "ms.coefficients")
    fits, ends = table.columns.unique("fit"), [name for name in table.columns.unique("figure") if "_" in name]
    if "mean" not in table or len(ends) != 2:
        raise _wrong_table("ms.plot_coefficients", "ms.coefficients")
    if len(fits) > len(SERIES):
        raise inapplicable(f"The plot can tell {len(SERIES)} fits apart, and the table has {len(fits)}.")
    place_in_variable = table.groupby(_variable).cumcount()  # so that a long vector crowds out no slope
    shown = table[place_in_variable.rank(method="first") <= MOST_INTERVALS // len(fits)]
    figures = shown[["mean", *ends]].stack("fit").dropna(how="all")[["mean", *ends]]
    if ax is None:
        variables = figures.groupby(lambda row: _variable(row[0]), sort=False)
        blocks = by_scale([variable for _, variable in variables])
        heights = [len(block.index.unique(0)) * (len(fits) + 1) + 1 for block in blocks]
        plot = new_plot(1.0 + 0.12 * sum(heights) + 0.32 * len(blocks))
        canvas = Canvas(plot, list(plot.subplots(len(blocks), squeeze=False, height_ratios=heights)[:, 0]))
    else:
        blocks, canvas = [figures], borrowed(ax, 1)
    for panel, block in zip(canvas.axes, blocks, strict=True):
        _draw_coefficients(panel, block, fits)
    kind = "equal-tailed" if ends[0].startswith("eti") else "highest-density"
    canvas.axes[-1].set_xlabel(f"posterior mean and {ends[0][3:-3]}% {kind} interval")
    legend: dict[str, Artist] = {label(fit): Line2D([], [], color=SERIES[at]) for at, fit in enumerate(fits)}
    note = f"{len(shown):,} of {len(table):,}; choose with var_names" if len(shown) < len(table) else ""
    return finished(canvas, "Coefficients by fit", note, legend=legend)


def _variable(row: str) -> str:
    return row.partition("[")[0]


def _draw_coefficients(panel: Axes, block: pd.DataFrame, fits: pd.Index) -> None:
    parameters = block.index.unique(0)
    for position, fit in enumerate(fits):
        if fit in block.index.get_level_values("fit"):
            own = block.xs(fit, level="fit")
            heights = parameters.get_indexer(own.index) + (position - (len(fits) - 1) / 2) / (len(fits) + 1)
            arviz_panels.intervals(panel, heights, own.to_numpy(), SERIES[position], label(fit))
    panel.set_yticks(range(len(parameters)), [label(name) for name in parameters])
    panel.set_ylim(len(parameters) - 0.4, -0.6)
    if panel.get_xlim()[0] < 0 < panel.get_xlim()[1]:
        panel.axvline(0, color=FAINT, linewidth=0.7, zorder=0)


def _wrong_table(call: str, source: str) -> SpecError:
    message = f"`{call}` draws the table that `{source}` gives, or some of its rows."
    return SpecError(Problem("bad-option", message, fix=f"Write `{call}({source}(fits))`."))
