"""One record for each distribution, function and link."""

from modelspec.library.binding import Binding, bind
from modelspec.library.families import FAMILIES
from modelspec.library.links import LINKS
from modelspec.library.names import distribution_names, is_distribution
from modelspec.library.numerics import cdf, draw, log_density, mean, quantile
from modelspec.library.records import Argument, Family, Form

__all__ = [
    "FAMILIES", "LINKS", "Argument", "Binding", "Family", "Form", "bind", "cdf", "distribution_names", "draw",
    "is_distribution", "log_density", "mean", "quantile",
]  # fmt: skip
