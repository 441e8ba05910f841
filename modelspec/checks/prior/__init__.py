"""The prior predictive check."""

from modelspec.checks.prior.check import PriorCheck, check_prior

__all__ = ["PriorCheck", "check_prior"]
