"""Estimates of any expression, and probabilities of any condition."""

from modelspec.results.questions.estimates import Estimate, estimate
from modelspec.results.questions.probabilities import Probability, probability

__all__ = ["Estimate", "Probability", "estimate", "probability"]
