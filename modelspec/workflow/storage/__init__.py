"""A fit as one netCDF file. `docs/saving.md` states the format, which every later release must be able to read."""

from modelspec.workflow.storage.loading import Saved, load
from modelspec.workflow.storage.saving import save

__all__ = ["Saved", "load", "save"]
