"""Estimates of any expression, and probabilities of any condition."""

from modelspec.workflow.queries.estimates import Estimate, estimate
from modelspec.workflow.queries.probabilities import Probability, probability

__all__ = ["Estimate", "Probability", "estimate", "probability"]
