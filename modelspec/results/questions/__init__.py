"""Estimates of any expression, and probabilities of any condition."""

from modelspec.results.questions.estimates import Estimated, estimate, estimate_several
from modelspec.results.questions.probabilities import Probability, probability

__all__ = ["Estimated", "Probability", "estimate", "estimate_several", "probability"]
