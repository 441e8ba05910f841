"""Distributions of the IR, evaluated at some draws."""

from typing import assert_never

import numpy as np

from modelspec import distributions, ir
from modelspec.functions.operations import Array
from modelspec.simulate.errors import CannotSimulate
from modelspec.simulate.numeric import FamilyLaw, Law, MixtureLaw
from modelspec.simulate.truncation import truncated


def law_of(distribution: ir.Distribution, evaluator: ir.Evaluator, rank: int) -> Law:
    """For values with `rank` axes after that of the draws. A censored value's law is that of the true value."""
    match distribution:
        case ir.Plain(name, arguments):
            family = distributions.FAMILIES[name]
            pairs = zip(arguments, family.arguments, strict=True)
            return FamilyLaw(family, [ir.raise_rank(evaluator(one), rank - family.rank + of.rank) for one, of in pairs])
        case ir.Truncated(base, lower, upper):
            ends = (lower or ir.const(-np.inf), upper or ir.const(np.inf))
            return truncated(law_of(base, evaluator, rank), *(ir.raise_rank(evaluator(end), rank) for end in ends))
        case ir.Censored(base):
            return law_of(base, evaluator, rank)
        case ir.Mixture(weights, components):
            laws = [law_of(component, evaluator, rank) for component in components]
            return MixtureLaw(
                list(np.moveaxis(ir.raise_rank(evaluator(weights), rank - laws[0].rank + 1), -1, 0)), laws
            )
        case ir.Custom():
            raise CannotSimulate("a `custom` density, which gives no way to draw values")
    assert_never(distribution)


def _rank_of(distribution: ir.Distribution) -> int:
    """The least rank of a value that the arguments broadcast to."""
    match distribution:
        case ir.Plain(name, arguments):
            family = distributions.FAMILIES[name]
            pairs = zip(arguments, family.arguments, strict=True)
            return family.rank + max((one.rank - of.rank for one, of in pairs), default=0)
        case ir.Truncated(base, lower, upper):
            return max(_rank_of(base), *(end.rank if end else 0 for end in (lower, upper)))
        case ir.Censored(base):
            return _rank_of(base)
        case ir.Mixture(weights, components):
            return max(weights.rank - 1, *map(_rank_of, components))
        case ir.Custom():
            return 0
    assert_never(distribution)


def distribution_cdf(distribution: ir.Distribution, evaluator: ir.Evaluator, value: Array) -> Array:
    """`value` has a leading axis of draws, of length 1 for data."""
    rank = max(value.ndim - 1, _rank_of(distribution))
    with np.errstate(all="ignore"):
        return law_of(distribution, evaluator, rank).cdf(ir.raise_rank(value, rank))


def distribution_log_density(distribution: ir.Distribution, evaluator: ir.Evaluator, value: Array) -> Array:
    if isinstance(distribution, ir.Custom):
        return evaluator(distribution.density)
    rank = max(value.ndim - 1, _rank_of(distribution))
    with np.errstate(all="ignore"):
        return law_of(distribution, evaluator, rank).log("lpdf", ir.raise_rank(value, rank))
