"""Plots, each a Matplotlib figure that pyplot knows nothing of."""

from modelspec.display.plots.canvas import Plot
from modelspec.display.plots.kinds import plot

__all__ = ["Plot", "plot"]
