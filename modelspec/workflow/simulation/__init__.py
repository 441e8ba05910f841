"""Drawing parameters and outcomes from a model, in NumPy."""

from modelspec.workflow.simulation.blocks import row_sample
from modelspec.workflow.simulation.datasets import Simulations, simulate
from modelspec.workflow.simulation.errors import CannotSimulate
from modelspec.workflow.simulation.laws import distribution_cdf
from modelspec.workflow.simulation.outcomes import share_met, simulate_outcomes
from modelspec.workflow.simulation.prior import draw_prior

__all__ = [
    "CannotSimulate", "Simulations", "distribution_cdf", "draw_prior",
    "row_sample", "share_met", "simulate", "simulate_outcomes",
]  # fmt: skip
