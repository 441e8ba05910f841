"""The public objects. Each method imports its stage when called, since PyMC and ArviZ are slow to import."""

from modelspec.api.entry import check, fit, suggest
from modelspec.api.fits import calibrate, compare, load
from modelspec.api.fitted import Fit
from modelspec.api.model import Model
from modelspec.api.report import Report

__all__ = ["Fit", "Model", "Report", "calibrate", "check", "compare", "fit", "load", "suggest"]
