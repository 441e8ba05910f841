"""The likelihoods that have a conjugate prior: what a row adds to it, and what the next row may be."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from modelspec import ir
from modelspec.functions.operations import Array
from modelspec.inference.analytic import Beta, Gamma, Law, Normal
from modelspec.inference.analytic.counts import beta_binomial, negative_binomial
from modelspec.inference.analytic.reduction import Predictive


@dataclass(frozen=True)
class Likelihood:
    """The argument at position `unknown` is `offset + scale * parameter`, and the others are known.

    `allows(scale, offset, *others)` says where that is conjugate to `family`. `update(y, scale, offset, *others)`
    gives what each row adds to the two numbers of a `Kernel`. `predict(law, scale, offset, *others)` is for one row.
    """

    family: type[Law]
    unknown: int
    allows: Callable[..., Any]
    update: Callable[..., tuple[Any, Any]]
    predict: Callable[..., Predictive]


def _is_chance(scale: Array, offset: Array, trials: Any = 1) -> Any:
    """The parameter, or 1 less the parameter."""
    return ((scale == 1) & (offset == 0) | (scale == -1) & (offset == 1)) & (trials >= 0) & (trials % 1 == 0)


def _count_successes(y: Array, scale: Array, offset: Array, trials: Any = 1) -> tuple[Any, Any]:
    successes = np.where(scale > 0, y, trials - y)
    return successes, trials - successes


def _next_successes(law: Beta, scale: float, offset: float, trials: float = 1) -> Predictive:
    a, b = (law.a, law.b) if scale > 0 else (law.b, law.a)
    return beta_binomial(int(trials), float(a), float(b)), lambda x: x


def _is_rate(scale: Array, offset: Array, shape: Any = 1) -> Any:
    return (scale > 0) & (offset == 0) & (shape > 0)


def _next_count(law: Gamma, scale: float, offset: float) -> Predictive:
    return negative_binomial(float(law.shape), float(law.rate / scale)), lambda x: x


def _add_waits(y: Array, scale: Array, offset: Array, shape: Any = 1) -> tuple[Any, Any]:
    return shape, scale * y


def _next_wait(law: Gamma, scale: float, offset: float, shape: float = 1) -> Predictive:
    """A beta prime. This way round, the long tail is near x = 0, where floating point can follow it."""
    return Beta(law.shape, np.array(shape)), lambda x: float(law.rate / scale) * (1 - x) / x


def _has_spread(scale: Array, offset: Array, sd: Array) -> Any:
    return sd > 0


def _add_measurements(y: Array, scale: Array, offset: Array, sd: Array) -> tuple[Any, Any]:
    return scale * (y - offset) / sd**2, (scale / sd) ** 2


def _next_measurement(law: Normal, scale: float, offset: float, sd: float) -> Predictive:
    return Normal(offset + scale * law.mean, np.hypot(scale * law.sd, sd)), lambda x: x


LIKELIHOODS: dict[str, Likelihood] = {
    "Bernoulli": Likelihood(Beta, 0, _is_chance, _count_successes, _next_successes),
    "Binomial": Likelihood(Beta, 1, _is_chance, _count_successes, _next_successes),
    "Poisson": Likelihood(Gamma, 0, _is_rate, lambda y, scale, offset: (y, scale), _next_count),
    "Exponential": Likelihood(Gamma, 0, _is_rate, _add_waits, _next_wait),
    "Gamma": Likelihood(Gamma, 1, _is_rate, _add_waits, _next_wait),
    "Normal": Likelihood(Normal, 0, _has_spread, _add_measurements, _next_measurement),
    "LogNormal": Likelihood(
        Normal,
        0,
        _has_spread,
        lambda y, *rest: _add_measurements(np.log(y), *rest),
        lambda *arguments: (_next_measurement(*arguments)[0], lambda x: ir.apply("exp", x)),
    ),
}
