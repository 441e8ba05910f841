"""What the censoring of a row says, given the ends of its distribution."""

import numpy as np
from numpy.typing import NDArray

from modelspec.functions.operations import Array
from modelspec.ir.distributions import Censored, Distribution, Mixture, Plain, Truncated
from modelspec.ir.evaluate import known_value
from modelspec.ir.expressions import Expr
from modelspec.ir.model import Model

type Mask = NDArray[np.bool_]


def censored_sides(model: Model, distribution: Distribution) -> tuple[Mask, Mask]:
    """The rows whose true value is at most the recorded one, and those where it is at least."""
    if not isinstance(distribution, Censored):
        return np.array(False), np.array(False)
    return _known_or(model, distribution.left, 0.0) != 0, _known_or(model, distribution.right, 0.0) != 0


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
