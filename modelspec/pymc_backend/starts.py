"""A starting value for a parameter whose prior's centre may be outside its range."""

import math

import numpy as np

from modelspec import distributions, ir
from modelspec.functions.operations import Array
from modelspec.pymc_backend.facts import Facts


def start_of(facts: Facts, parameter: ir.Parameter, lower: float, upper: float) -> Array:
    """The median of the prior within the bounds; evenly spaced quantiles, for an ordered parameter."""
    shape = facts.model.shape(parameter.dims)
    levels = np.arange(1, shape[-1] + 1) / (shape[-1] + 1) if parameter.ordered else np.array(0.5)
    start = _quantiles(facts, parameter.prior, levels, lower, upper)
    if start is not None:
        start = np.sort(np.broadcast_to(start, shape)) if parameter.ordered else start
        if ((start > lower) & (start < upper)).all() and (not parameter.ordered or (np.diff(start) > 0).all()):
            return np.broadcast_to(_rounded(start, lower, upper, parameter.ordered), shape).copy()
    return np.broadcast_to(_spaced(levels, lower, upper), shape).copy()


def _quantiles(facts: Facts, prior: ir.Distribution, levels: Array, lower: float, upper: float) -> Array | None:
    prior = ir.untruncated(prior)
    if not (isinstance(prior, ir.Plain) and all(map(facts.known, prior.arguments))):
        return None
    family, arguments = distributions.FAMILIES[prior.family], list(map(facts.value, prior.arguments))
    if family.numerics.cdf is None:
        return None
    first, last = (distributions.cdf(family, bound, *arguments) for bound in (lower, upper))
    return distributions.quantile(family, first + levels * (last - first), *arguments)


def _rounded(start: Array, lower: float, upper: float, ordered: bool) -> Array:
    """To three digits of the smallest gap, so that a script reads well."""
    gaps = [start - lower, upper - start, np.diff(start) if ordered else np.abs(start) + (start == 0)]
    smallest = min(gap.min(initial=math.inf) for gap in gaps)
    return start.round(2 - math.floor(math.log10(smallest))) if 1e-100 < smallest < math.inf else start


def _spaced(levels: Array, lower: float, upper: float) -> Array:
    """Where nothing is known but the bounds."""
    odds = levels / (1 - levels)
    if math.isinf(lower):
        return np.log(odds) if math.isinf(upper) else upper - 1 / odds
    return lower + odds if math.isinf(upper) else lower + levels * (upper - lower)
