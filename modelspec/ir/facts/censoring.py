"""What the censoring of a row says, given the ends of its distribution."""

import numpy as np
from numpy.typing import NDArray

from modelspec.functions.links import LINKS, in_numpy
from modelspec.functions.operations import Array
from modelspec.ir.distributions import Censored, Distribution, Mixture, Plain, Truncated, interval_of
from modelspec.ir.evaluate import known_value
from modelspec.ir.expressions import Data, Expr, Ref
from modelspec.ir.model import Case, Model, Outcome

type Mask = NDArray[np.bool_]


def censored_sides(model: Model, distribution: Distribution) -> tuple[Mask, Mask]:
    """The rows whose true value is at most the recorded one, and those where it is at least.

    A row that has an interval is in both.
    """
    if not isinstance(distribution, Censored):
        return np.array(False), np.array(False)
    if distribution.interval:
        lower, upper = (known_value(model, end) for end in distribution.interval)
        is_exact = (lower == upper) | (np.isnan(lower) & np.isnan(upper))
        return ~is_exact, ~is_exact
    return _known_or(model, distribution.left, 0.0) != 0, _known_or(model, distribution.right, 0.0) != 0


def true_range(model: Model, distribution: Distribution, recorded: Array) -> tuple[Array, Array]:
    """The least and the greatest that each true value can be, on the outcome's own scale. An open end is infinite."""
    left, right = censored_sides(model, distribution)
    lower, upper = [known_value(model, end) for end in interval_of(distribution)] or (np.nan, np.nan)
    return np.where(left, np.fmax(lower, -np.inf), recorded), np.where(right, np.fmin(upper, np.inf), recorded)


def read_by_intervals(model: Model) -> set[str]:
    """The names that the ends of the outcomes' intervals read."""
    cases = (case for outcome in model.outcomes for case in outcome.cases)
    return model.ancestors(*(end for case in cases for end in interval_of(case.distribution)))


def is_interval_censored(model: Model, name: str) -> bool:
    """Whether the recorded values of `name` only stand in for intervals. They are its own if those are made from it."""
    outcome = model.owners.get(name)
    cases = outcome.cases if isinstance(outcome, Outcome) else ()
    return any(interval_of(case.distribution) for case in cases) and name not in read_by_intervals(model)


def end_columns(model: Model, outcome: Outcome, case: Case) -> list[str]:
    """The columns that are the two ends of the line's interval. Empty if either end is worked out."""
    ends = [end.name for end in interval_of(case.distribution) if isinstance(end, Data | Ref)]
    columns = [name for name in ends if name in model.data and model.data[name].dims == outcome.dims]
    return columns if len(columns) == 2 else []


def on_scale_of_lines(outcome: Outcome, values: Array) -> Array:
    """Values as the outcome's distributions see them. Those beyond the domain of its transform are infinite."""
    if not outcome.transform:
        return values - outcome.first_category
    link = LINKS[outcome.transform]
    with np.errstate(all="ignore"):
        scaled = link.forward(in_numpy, values)
    return np.where(values < link.domain.lower, -np.inf, np.where(values > link.domain.upper, np.inf, scaled))


def says_nothing(model: Model, distribution: Distribution, value: Array) -> Mask:
    """The rows whose censoring rules out no possible value, such as a lifetime of at least 0."""
    (left, right), (lower, upper) = censored_sides(model, distribution), support_ends(model, distribution)
    return (right & ~left & (value <= lower)) | (left & ~right & (value >= upper))


def support_ends(model: Model, distribution: Distribution) -> tuple[Array, Array]:
    """The least and the greatest possible value in each row, as far as the data settle them."""
    match distribution:
        case Plain():
            support, (first, last) = distribution.record.support, distribution.limits
            return _known_or(model, first, support.lower), _known_or(model, last, support.upper)
        case Truncated(base, lower, upper):
            least, most = support_ends(model, base)
            least, most = (
                np.maximum(least, _known_or(model, lower, -np.inf)),
                np.minimum(most, _known_or(model, upper, np.inf)),
            )
            return least, most
        case Censored(base):
            return support_ends(model, base)
        case Mixture(_, components):
            lowers, uppers = zip(*(support_ends(model, component) for component in components), strict=True)
            return np.min(np.broadcast_arrays(*lowers), axis=0), np.max(np.broadcast_arrays(*uppers), axis=0)
    return np.array(-np.inf), np.array(np.inf)


def _known_or(model: Model, expression: Expr | None, otherwise: float) -> Array:
    if expression is None or not model.is_known(expression):
        return np.array(otherwise)
    return known_value(model, expression)
