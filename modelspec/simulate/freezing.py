"""Distributions of the IR, evaluated at some draws."""

from collections.abc import Callable
from typing import assert_never

import numpy as np

from modelspec import distributions, ir
from modelspec.functions.operations import Array
from modelspec.simulate.errors import CannotSimulate
from modelspec.simulate.frozen import Frozen, FrozenFamily, FrozenMixture
from modelspec.simulate.truncation import truncated


def freeze(distribution: ir.Distribution, evaluator: Callable[[ir.Expr], Array], rank: int) -> Frozen:
    """The distribution at the evaluator's draws, for values with `rank` axes after that of the draws.

    A censored value's distribution is that of the true value.
    """
    match distribution:
        case ir.Plain(name, arguments):
            family = distributions.FAMILIES[name]
            pairs = zip(arguments, family.arguments, strict=True)
            return FrozenFamily(
                family, [ir.raise_rank(evaluator(one), rank - family.rank + of.rank) for one, of in pairs]
            )
        case ir.Truncated(base, lower, upper):
            ends = (lower or ir.const(-np.inf), upper or ir.const(np.inf))
            return truncated(freeze(base, evaluator, rank), *(ir.raise_rank(evaluator(end), rank) for end in ends))
        case ir.Censored(base):
            return freeze(base, evaluator, rank)
        case ir.Mixture(weights, components):
            parts = [freeze(component, evaluator, rank) for component in components]
            return FrozenMixture(
                list(np.moveaxis(ir.raise_rank(evaluator(weights), rank - parts[0].rank + 1), -1, 0)), parts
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
        return freeze(distribution, evaluator, rank).cdf(ir.raise_rank(value, rank))


def distribution_log_density(distribution: ir.Distribution, evaluator: ir.Evaluator, value: Array) -> Array:
    if isinstance(distribution, ir.Custom):
        return evaluator(distribution.density)
    rank = max(value.ndim - 1, _rank_of(distribution))
    with np.errstate(all="ignore"):
        return freeze(distribution, evaluator, rank).log("lpdf", ir.raise_rank(value, rank))
