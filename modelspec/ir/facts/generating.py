"""What a new observation of an outcome is generated from."""

from modelspec.ir.distributions import Censored, Distribution, Mixture, Truncated, expressions_of
from modelspec.ir.expressions import Expr
from modelspec.ir.model import Outcome


def generating_expressions(outcome: Outcome) -> list[Expr]:
    """What a new observation depends on. Whether a value was censored says nothing of how it arose."""
    found = [case.where for case in outcome.cases if case.where is not None]
    return found + [part for case in outcome.cases for part in expressions_of(uncensored(case.distribution))]


def uncensored(distribution: Distribution) -> Distribution:
    """The distribution of the true values."""
    if isinstance(distribution, Censored):
        return uncensored(distribution.base)
    if isinstance(distribution, Truncated):
        return Truncated(uncensored(distribution.base), distribution.lower, distribution.upper)
    if isinstance(distribution, Mixture):
        return Mixture(distribution.weights, tuple(map(uncensored, distribution.components)))
    return distribution
