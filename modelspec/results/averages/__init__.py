"""Averages over rows, contrasts between them, and R²."""

from modelspec.results.averages.contrasts import average, contrast
from modelspec.results.averages.r2 import r2
from modelspec.results.averages.request import Request

__all__ = ["Request", "average", "contrast", "r2"]
