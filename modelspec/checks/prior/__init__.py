"""The prior predictive check."""

from modelspec.checks.prior.check import check_prior

__all__ = ["check_prior"]
