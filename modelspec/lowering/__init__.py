"""IR to a PyMC model, and to PyMC source."""

from modelspec.lowering.driver import Lowered, lower
from modelspec.lowering.script import to_source

__all__ = ["Lowered", "lower", "to_source"]
