"""The table of a posterior's estimates, and how far its draws can be trusted."""

from modelspec.results.summary.table import convergence, summarise

__all__ = ["convergence", "summarise"]
