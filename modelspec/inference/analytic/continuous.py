"""The continuous distributions of closed-form posteriors, one for each element of their arguments.

They call `scipy.special` alone: importing `scipy.stats` would take far longer than an exact fit.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from modelspec.distributions.families.bounded import BETA
from modelspec.distributions.families.positive import GAMMA
from modelspec.distributions.families.real import NORMAL
from modelspec.functions.operations import Array

TINY = np.finfo(float).tiny


class Continuous(ABC):
    """A distribution known by its tails and quantiles, which is enough for the probability of a condition.

    `above` and `upper_quantile` count from the top, which keeps their digits in the upper tail.
    """

    support: tuple[float, float]

    @abstractmethod
    def __getitem__(self, index: Any) -> "Continuous": ...

    @abstractmethod
    def below(self, x: ArrayLike) -> Array: ...

    @abstractmethod
    def above(self, x: ArrayLike) -> Array: ...

    @abstractmethod
    def quantile(self, share: ArrayLike) -> Array: ...

    @abstractmethod
    def upper_quantile(self, share: ArrayLike) -> Array: ...

    @cached_property
    def median_and_spread(self) -> tuple[float, float]:
        """The spread is half the width of the middle 68%: the sd of a Normal, and finite for any distribution."""
        lower, median, upper = self.quantile(np.array([0.16, 0.5, 0.84])).tolist()
        return median, (upper - lower) / 2


@dataclass(frozen=True, eq=False)
class Conjugate(Continuous):
    """A member of a conjugate family, which also has its moments, density and draws in closed form.

    They come from the family's `numerics`. A subclass adds only what an exact summary needs beyond those.
    """

    numerics: ClassVar[Any]

    @property
    def arguments(self) -> list[Array]:
        return [getattr(self, field.name) for field in fields(self)]

    def __getitem__(self, index: Any) -> Self:
        return type(self)(*(argument[index] for argument in self.arguments))

    def __str__(self) -> str:
        return f"{type(self).__name__}({', '.join(f'{argument:.10g}' for argument in self.arguments)})"

    @property
    def mean(self) -> Array:
        return self.numerics.mean(*self.arguments)

    @property
    @abstractmethod
    def sd(self) -> Array: ...

    @property
    @abstractmethod
    def mode(self) -> Array:
        """NaN where there is no single one."""

    def below(self, x: ArrayLike) -> Array:
        return self.numerics.cdf(np.asarray(x), *self.arguments)

    def above(self, x: ArrayLike) -> Array:
        return self.numerics.sf(np.asarray(x), *self.arguments)

    def quantile(self, share: ArrayLike) -> Array:
        return self.numerics.quantile(share, *self.arguments)

    def log_density(self, x: Array) -> Array:
        """At an end of the support, it is the limit there."""
        return self.numerics.lpdf(x, *self.arguments)

    def draw(self, rng: np.random.Generator, shape: tuple[int, ...]) -> Array:
        """Strictly inside the support, where rounding would put a draw on its edge."""
        return self.numerics.draw(rng, shape, *self.arguments)


@dataclass(frozen=True, eq=False)
class Beta(Conjugate):
    a: Array
    b: Array
    support = (0.0, 1.0)
    numerics = BETA.numerics

    @property
    def sd(self) -> Array:
        total = self.a + self.b
        return np.sqrt(self.a * self.b / (total + 1)) / total

    @property
    def mode(self) -> Array:
        rise, fall = np.maximum(self.a - 1, 0), np.maximum(self.b - 1, 0)
        with np.errstate(invalid="ignore"):
            inner = rise / (rise + fall)
        return np.select([(self.a < 1) & (self.b == 1), (self.a == 1) & (self.b < 1)], [0.0, 1.0], inner)

    def upper_quantile(self, share: ArrayLike) -> Array:
        return special.betainccinv(self.a, self.b, share)

    def log_density(self, x: Array) -> Array:
        return special.xlogy(self.a - 1, x) + special.xlog1py(self.b - 1, -x) - special.betaln(self.a, self.b)

    def draw(self, rng: np.random.Generator, shape: tuple[int, ...]) -> Array:
        return super().draw(rng, shape).clip(TINY, np.nextafter(1, 0))


@dataclass(frozen=True, eq=False)
class Gamma(Conjugate):
    shape: Array
    rate: Array
    support = (0.0, np.inf)
    numerics = GAMMA.numerics

    @property
    def sd(self) -> Array:
        return np.sqrt(self.shape) / self.rate

    @property
    def mode(self) -> Array:
        return np.maximum(self.shape - 1, 0) / self.rate

    def upper_quantile(self, share: ArrayLike) -> Array:
        return special.gammainccinv(self.shape, share) / self.rate

    def log_density(self, x: Array) -> Array:
        scaled = self.rate * x
        with np.errstate(invalid="ignore"):
            inner = special.xlogy(self.shape - 1, scaled) - scaled + np.log(self.rate) - special.gammaln(self.shape)
        return np.where(np.isinf(x), -np.inf, inner)

    def draw(self, rng: np.random.Generator, shape: tuple[int, ...]) -> Array:
        return super().draw(rng, shape).clip(min=TINY)


@dataclass(frozen=True, eq=False)
class Normal(Conjugate):
    """`residue` is the part of the mean that `centre` lost in rounding. It matters if the mean is 1e14 sds from 0."""

    centre: Array
    spread: Array
    residue: Array | float = 0.0
    support = (-np.inf, np.inf)
    numerics = NORMAL.numerics

    @property
    def arguments(self) -> list[Array]:
        return [self.centre, self.spread]

    def __getitem__(self, index: Any) -> "Normal":
        residue = np.broadcast_to(self.residue, np.shape(self.centre))
        return Normal(self.centre[index], self.spread[index], residue[index])

    def on_line(self, offset: float, slope: float) -> "Normal":
        """The distribution of `offset + slope * x`."""
        return Normal(offset + slope * self.centre + slope * self.residue, abs(slope) * self.spread)

    @property
    def sd(self) -> Array:
        return self.spread

    @property
    def mode(self) -> Array:
        return self.centre

    def below(self, x: ArrayLike) -> Array:
        return special.ndtr((np.asarray(x) - self.centre - self.residue) / self.spread)

    def above(self, x: ArrayLike) -> Array:
        return special.ndtr((self.centre - np.asarray(x) + self.residue) / self.spread)

    def upper_quantile(self, share: ArrayLike) -> Array:
        return self.centre - self.spread * special.ndtri(share)
