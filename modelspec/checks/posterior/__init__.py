"""Checks of a fitted model against its data and its priors."""

from modelspec.checks.posterior.check import check_posterior

__all__ = ["check_posterior"]
