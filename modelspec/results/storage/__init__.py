"""A fit as one netCDF file. `docs/saving.md` states the format, which every later release must be able to read."""

from modelspec.results.storage.loading import Saved, load
from modelspec.results.storage.saving import save

__all__ = ["Saved", "load", "save"]
