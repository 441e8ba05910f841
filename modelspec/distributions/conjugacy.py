"""What a family adds to a conjugate posterior, as a prior or as a likelihood."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from enum import Enum
from typing import Any, Protocol

import numpy as np

from modelspec.functions.operations import Array


class Kernel(Enum):
    """The three forms of a conjugate posterior, each with its support. The data add to two numbers of each."""

    BETA = (0.0, 1.0)  # a and b
    GAMMA = (0.0, math.inf)  # the shape and the rate
    NORMAL = (-math.inf, math.inf)  # the precision times the mean's distance from an origin, and the precision

    @property
    def support(self) -> tuple[float, float]:
        return self.value


FLAT_NUMBERS = {Kernel.BETA: (1, 1), Kernel.GAMMA: (1, 0), Kernel.NORMAL: (0, 0)}  # of a constant density


@dataclass(frozen=True)
class ConjugatePrior:
    """`numbers` gives the kernel's two from the family's arguments. A Normal's origin is the family's `location`."""

    kernel: Kernel
    numbers: Callable[..., tuple[Any, Any]]


class ClosedForms(Protocol):
    """The distributions that a new observation can have."""

    def beta_binomial(self, trials: int, a: float, b: float) -> Any: ...

    def gamma_poisson(self, shape: float, rate: float) -> Any: ...

    def beta_prime(self, a: float, b: float, scale: float) -> Any: ...

    def normal(self, mean: float, sd: float) -> Any: ...

    def log_normal(self, mean: float, sd: float) -> Any: ...


@dataclass(frozen=True)
class ConjugateLikelihood:
    """The argument at position `unknown` is `offset + scale * parameter`, and the others are known.

    `allows(scale, offset, *others)` says where that is conjugate to `kernel`. `update(y, scale, offset, *others)`
    gives what each row adds to its two numbers. `predict(forms, posterior, scale, offset, *others)` is one of the
    `ClosedForms`, for one row. If the family is `memoryless`, a wait that is cut short adds its length and no event.
    """

    kernel: Kernel
    unknown: int
    allows: Callable[..., Any]
    update: Callable[..., tuple[Any, Any]]
    predict: Callable[..., Any]
    memoryless: bool = False


def successes(unknown: int) -> ConjugateLikelihood:
    """Successes in one trial, or in as many as the other argument says. The chance is the parameter, or 1 less it."""

    def allows(scale: Array, offset: Array, trials: Any = 1) -> Any:
        is_chance = (scale == 1) & (offset == 0) | (scale == -1) & (offset == 1)
        return is_chance & (trials >= 0) & (trials % 1 == 0)

    def update(y: Array, scale: Array, offset: Array, trials: Any = 1) -> tuple[Any, Any]:
        counted = np.where(scale > 0, y, trials - y)
        return counted, trials - counted

    def predict(forms: ClosedForms, posterior: Any, scale: float, offset: float, trials: float = 1) -> Any:
        if scale > 0:
            return forms.beta_binomial(int(trials), posterior.a, posterior.b)
        return forms.beta_binomial(int(trials), posterior.b, posterior.a)

    return ConjugateLikelihood(Kernel.BETA, unknown, allows, update, predict)


def events() -> ConjugateLikelihood:
    """A count of events, whose rate is a multiple of the parameter."""

    def predict(forms: ClosedForms, posterior: Any, scale: float, offset: float) -> Any:
        return forms.gamma_poisson(posterior.shape, posterior.rate / scale)

    return ConjugateLikelihood(Kernel.GAMMA, 0, _is_rate, lambda y, scale, offset: (y, scale), predict)


def waits(unknown: int, memoryless: bool = False) -> ConjugateLikelihood:
    """The wait for one event, or for as many as the other argument says. The rate is a multiple of the parameter."""

    def update(y: Array, scale: Array, offset: Array, shape: Any = 1) -> tuple[Any, Any]:
        return shape, scale * y

    def predict(forms: ClosedForms, posterior: Any, scale: float, offset: float, shape: float = 1) -> Any:
        return forms.beta_prime(shape, posterior.shape, posterior.rate / scale)

    return ConjugateLikelihood(Kernel.GAMMA, unknown, _is_rate, update, predict, memoryless)


def measurements(logged: bool = False) -> ConjugateLikelihood:
    """A value, or if `logged` its log, that is Normal with a known sd."""

    def update(y: Array, scale: Array, offset: Array, sd: Array) -> tuple[Any, Any]:
        measured = np.log(y) if logged else y
        return scale * (measured - offset) / sd**2, (scale / sd) ** 2

    def predict(forms: ClosedForms, posterior: Any, scale: float, offset: float, sd: float) -> Any:
        form = forms.log_normal if logged else forms.normal
        return form(offset + scale * posterior.mean, np.hypot(scale * posterior.sd, sd))

    return ConjugateLikelihood(Kernel.NORMAL, 0, lambda scale, offset, sd: sd > 0, update, predict)


def _is_rate(scale: Array, offset: Array, shape: Any = 1) -> Any:
    return (scale > 0) & (offset == 0) & (shape > 0)
