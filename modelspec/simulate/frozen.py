"""Distributions with numbers for their arguments: draws, densities, quantiles and means."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from functools import reduce

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from modelspec import distributions
from modelspec.distributions.circles import is_one_turn
from modelspec.distributions.constructions import special
from modelspec.distributions.records import Family
from modelspec.functions.operations import Array
from modelspec.simulate.errors import CannotSimulate

type Shape = tuple[int, ...]
type Mask = NDArray[np.bool_]

BACKGROUND_POINTS = 32  # any number gives a flat density exactly 0


class Frozen(ABC):
    """A distribution with numbers for its arguments, which SciPy calls frozen.

    All its arrays broadcast together, apart from the last axes of vector and matrix arguments.
    """

    rank: int  # of one value
    whole: bool
    masses: tuple[float, ...]  # the values with a chance of their own, while other values have a density

    @abstractmethod
    def draw(self, rng: Generator, shape: Shape) -> Array: ...

    @abstractmethod
    def log(self, kind: str, value: Array) -> Array:
        """`kind` is "lpdf", "lcdf" or "lccdf"."""

    @abstractmethod
    def mean(self) -> Array: ...

    @abstractmethod
    def at(self, mask: Mask) -> "Frozen":
        """The elements where `mask` holds, along one axis."""

    def variance(self) -> Array:
        """Of each element of a value. By quadrature, where a subclass has no formula."""
        mean = self.mean()
        return self.expected(lambda value: (value - mean) ** 2, mean.ndim)

    def resultant(self) -> NDArray | None:
        """The mean of exp(i * value), if the value is an angle."""
        return None

    def chances(self, count: int, rank: int) -> list[Array]:
        """The chance of each whole number below `count`, in arrays of `rank` axes."""
        return [np.exp(self.log("lpdf", np.full((1,) * rank, float(code)))) for code in range(count)]

    def log_mass_at(self, point: float) -> Array:
        """The log of the chance of exactly `point`, which is one of the `masses`."""
        return self.log("lpdf", np.array(point))

    def cdf(self, value: Array) -> Array:
        return np.exp(self.log("lcdf", value))

    def quantile(self, share: Array) -> Array:
        return self.first_value(lambda x: self.log("lcdf", x) - np.log(share))

    def first_value(self, excess: Callable[[Array], Array]) -> Array:
        """The least value at which the rising `excess` reaches 0, by bisecting the floats' bit patterns."""

        def as_float(order: NDArray[np.int64]) -> Array:
            value = np.copysign(np.abs(order).view(float), order)
            return np.floor(value) if self.whole else value

        high = np.full(np.shape(excess(np.zeros(1))), np.float64(2.0**62 if self.whole else 1e300).view(np.int64))
        low = -high
        for _ in range(64):
            middle = (low >> 1) + (high >> 1) + (low & high & 1)
            found = excess(as_float(middle))
            reached = np.where(np.isnan(found), middle > 0, found >= 0)
            low, high = np.where(reached, low, middle), np.where(reached, middle, high)
        return np.where(np.isnan(excess(as_float(high))), np.nan, as_float(high) + 0.0)

    def expected(self, function: Callable[[Array], Array], rank: int) -> Array:
        """The mean of `function` of the value, by quadrature over normal scores."""
        scores, weights = np.polynomial.hermite_e.hermegauss(20)
        shares = special.ndtr(scores)
        terms = (
            weight * function(self.quantile(np.full((1,) * rank, share)))
            for share, weight in zip(shares, weights / weights.sum(), strict=True)
        )
        return reduce(np.add, terms)


def elements_at(array: Array, mask: Mask, rank: int = 0) -> Array:
    return np.broadcast_to(array, mask.shape + array.shape[array.ndim - rank :])[mask]


@dataclass
class FrozenFamily(Frozen):
    family: Family
    arguments: list[Array]

    def __post_init__(self) -> None:
        self.rank, self.whole, self.masses = self.family.rank, self.family.support.whole, self.family.masses

    def draw(self, rng: Generator, shape: Shape) -> Array:
        if not self.family.proper:
            raise CannotSimulate(f"the improper distribution `{self.family.name}()`, which has no draws")
        return distributions.draw(self.family, rng, shape, *self.arguments)

    def log(self, kind: str, value: Array) -> Array:
        return distributions.log_density(self.family, kind, value, *self.arguments)

    def cdf(self, value: Array) -> Array:
        return distributions.cdf(self.family, value, *self.arguments)

    def quantile(self, share: Array) -> Array:
        return distributions.quantile(self.family, share, *self.arguments)

    def mean(self) -> Array:
        return distributions.mean(self.family, *self.arguments)

    def variance(self) -> Array:
        if self.family.numerics.variance is None:
            return super().variance()
        return distributions.variance(self.family, *self.arguments)

    def chances(self, count: int, rank: int) -> list[Array]:
        found = distributions.chances(self.family, *self.arguments) if self.family.numerics.chances else []
        return found if len(found) == count else super().chances(count, rank)

    def resultant(self) -> NDArray | None:
        return self.family.numerics.resultant(*self.arguments) if self.family.numerics.resultant else None

    def at(self, mask: Mask) -> Frozen:
        pairs = zip(self.arguments, self.family.arguments, strict=True)
        return FrozenFamily(self.family, [elements_at(value, mask, argument.rank) for value, argument in pairs])


@dataclass
class FrozenMixture(Frozen):
    weights: list[Array]
    components: list[Frozen]

    def __post_init__(self) -> None:
        self.rank, self.whole = self.components[0].rank, all(component.whole for component in self.components)
        self.masses = tuple({point for component in self.components for point in component.masses})

    def draw(self, rng: Generator, shape: Shape) -> Array:
        left, drawn = rng.random(shape[: len(shape) - self.rank]), np.full(shape, np.nan)
        valid = reduce(np.logical_and, [weight >= 0 for weight in self.weights])
        for weight, component in zip(self.weights, self.components, strict=True):
            drawn = np.where(self._per_value(valid & (left >= 0)), component.draw(rng, shape), drawn)
            left = left - weight
        return drawn

    def log(self, kind: str, value: Array) -> Array:
        pairs = zip(self.weights, self.components, strict=True)
        mixed = reduce(np.logaddexp, (np.log(weight) + component.log(kind, value) for weight, component in pairs))
        if kind == "lpdf":
            for point in self.masses:
                mass = self.log_mass_at(point)
                mixed = np.where((value == point) & (mass > -np.inf), mass, mixed)
        return mixed

    def log_mass_at(self, point: float) -> Array:
        pairs = zip(self.weights, self.components, strict=True)
        terms = [np.log(weight) + part.log_mass_at(point) for weight, part in pairs if point in part.masses]
        return reduce(np.logaddexp, terms)

    def mean(self) -> Array:
        if (resultant := self.resultant()) is not None:
            return np.angle(resultant)
        return self._average([component.mean() for component in self.components])

    def variance(self) -> Array:
        mean = self.mean()
        return self._average([part.variance() + (part.mean() - mean) ** 2 for part in self.components])

    def resultant(self) -> NDArray | None:
        found = [component.resultant() for component in self.components]
        if all(part is None for part in found):
            return None
        parts = []
        for component, part in zip(self.components, found, strict=True):
            if part is None:
                part = _background_resultant(component)
            if part is None:
                return None
            parts.append(part)
        return self._average(parts)

    def expected(self, function: Callable[[Array], Array], rank: int) -> Array:
        return self._average([component.expected(function, rank) for component in self.components])

    def at(self, mask: Mask) -> Frozen:
        return FrozenMixture(
            [elements_at(weight, mask) for weight in self.weights], [one.at(mask) for one in self.components]
        )

    def _average(self, parts: list[Array]) -> Array:
        return reduce(
            np.add, (self._per_value(weight) * part for weight, part in zip(self.weights, parts, strict=True))
        )

    def _per_value(self, array: NDArray) -> NDArray:
        return array.reshape(array.shape + (1,) * self.rank)


def _background_resultant(component: Frozen) -> NDArray | None:
    """That of a family over one turn, such as `Uniform(-pi, pi)`, by the midpoint rule over its quantiles."""
    if not isinstance(component, FrozenFamily) or component.rank:
        return None
    if not is_one_turn(component.quantile(np.array(1.0)) - component.quantile(np.array(0.0))):
        return None
    shares = (np.arange(BACKGROUND_POINTS) + 0.5) / BACKGROUND_POINTS
    return np.mean([np.exp(1j * component.quantile(share)) for share in shares], axis=0)


def given_the_rest(frozen: Frozen, values: Array, given: Array) -> Array:
    """Draws or means of a joint Normal, with those missing in `given` moved by their regression on the rest."""
    if not (isinstance(frozen, FrozenFamily) and frozen.family.is_multivariate_normal):
        return values
    factor = frozen.arguments[1]
    shape = (max(len(values), len(given), len(factor)), *given.shape[1:])
    rows, given = (
        np.array(np.broadcast_to(values, shape)).reshape(shape[0], -1, shape[-1]),
        given.reshape(len(given), -1, shape[-1]),
    )
    factor = factor.reshape(len(factor), -1, *factor.shape[-2:])
    patterns, which = np.unique(~np.isnan(given[0]), axis=0, return_inverse=True)
    for number, there in enumerate(patterns):
        if there.any() and not there.all():
            at = which == number
            own = factor if factor.shape[1] == 1 else factor[:, at]
            covariance = own[..., there, :] @ own.mT
            slopes = np.linalg.solve(covariance[..., there], covariance[..., ~there])
            rows[np.ix_(range(len(rows)), at, ~there)] += np.vecmat((given[:, at] - rows[:, at])[..., there], slopes)
    return rows.reshape(shape)
