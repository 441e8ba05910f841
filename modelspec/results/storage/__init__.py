"""A fit as one netCDF file, in the format of `docs/how-to/saving.md`, which every later release must read."""

from modelspec.results.storage.loading import Saved, load
from modelspec.results.storage.saving import save

__all__ = ["Saved", "load", "save"]
