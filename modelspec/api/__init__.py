"""The public objects. Each method imports its stage when called, since PyMC and ArviZ are slow to import."""

from modelspec.api.entry import check, fit, suggest
from modelspec.api.fits import calibrate, load
from modelspec.api.fitted import Fit
from modelspec.api.formulas import formula
from modelspec.api.model import Model
from modelspec.api.report import Report
from modelspec.api.several_fits import coefficients, compare, ensemble, plot_coefficients, plot_comparison

__all__ = [
    "Fit", "Model", "Report", "calibrate", "check", "coefficients", "compare", "ensemble", "fit", "formula", "load",
    "plot_coefficients", "plot_comparison", "suggest",
]  # fmt: skip
