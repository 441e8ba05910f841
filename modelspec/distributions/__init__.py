"""One record for each distribution."""

from modelspec.distributions.binding import Binding, bind
from modelspec.distributions.families import FAMILIES
from modelspec.distributions.names import distribution_names, is_distribution
from modelspec.distributions.numerics import cdf, chances, draw, log_density, mean, quantile, variance
from modelspec.distributions.records import Argument, Family, Form

__all__ = [
    "FAMILIES", "Argument", "Binding", "Family", "Form", "bind", "cdf", "chances", "distribution_names",
    "draw", "is_distribution", "log_density", "mean", "quantile", "variance",
]  # fmt: skip
