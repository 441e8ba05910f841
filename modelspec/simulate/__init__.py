"""Drawing parameters and outcomes from a model, in NumPy."""

from modelspec.simulate.blocks import row_sample
from modelspec.simulate.datasets import Simulations, simulate
from modelspec.simulate.errors import CannotSimulate
from modelspec.simulate.freezing import distribution_cdf
from modelspec.simulate.outcomes import share_met, simulate_outcomes
from modelspec.simulate.prior import draw_prior

__all__ = [
    "CannotSimulate", "Simulations", "distribution_cdf", "draw_prior",
    "row_sample", "share_met", "simulate", "simulate_outcomes",
]  # fmt: skip
