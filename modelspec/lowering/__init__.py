"""IR to a PyMC model, and to PyMC source."""

from modelspec.lowering.driver import Lowered, lower

__all__ = ["Lowered", "lower"]
