"""Distributions of the IR: a family with its own arguments, and the ways of wrapping one."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeGuard, assert_never

from modelspec.distributions import FAMILIES, Family
from modelspec.distributions.families import multivariate, real
from modelspec.ir.expressions import Expr, Operand, as_expr


@dataclass(frozen=True)
class Plain:
    """`family` is a key of `distributions.FAMILIES`, and `arguments` are that record's, in order."""

    family: str
    arguments: tuple[Expr, ...] = ()

    @property
    def record(self) -> Family:
        return FAMILIES[self.family]

    @property
    def limits(self) -> tuple[Expr, Expr]:
        """The ends of the support."""
        lower, upper = self.record.limits(self.arguments)
        return as_expr(lower), as_expr(upper)


@dataclass(frozen=True)
class Truncated:
    """Normalised, with both bounds included."""

    base: "Distribution"
    lower: Expr | None
    upper: Expr | None


@dataclass(frozen=True)
class Censored:
    """Where `right` is 1 the true value is at least the recorded one, and where `left` is 1 at most.

    An `interval` takes the place of both. The true value is between its ends, both included, which are data on the
    outcome's own scale. A missing or infinite end is open. Where both are missing, the recorded value is exact.
    """

    base: "Distribution"
    left: Expr | None
    right: Expr | None
    interval: tuple[Expr, Expr] | None = None


@dataclass(frozen=True)
class Mixture:
    """The last axis of `weights` has one entry for each component."""

    weights: Expr
    components: tuple["Distribution", ...]


@dataclass(frozen=True)
class Custom:
    """`density` is the log density of each element. It reads the outcome as `Data`, and a parameter as `Ref`."""

    density: Expr


type Distribution = Plain | Truncated | Censored | Mixture | Custom


FLAT = Plain(real.FLAT.name)


def is_improper(distribution: Distribution) -> bool:
    """Whether it is a constant density without ends."""
    return isinstance(distribution, Plain) and not distribution.record.proper


def normal(mean: Operand, sd: Operand) -> Plain:
    return Plain(real.NORMAL.name, (as_expr(mean), as_expr(sd)))


def multivariate_normal(mean: Expr, factor: Expr) -> Plain:
    """`factor` is the Cholesky factor of the covariance."""
    return Plain(multivariate.MV_NORMAL.name, (mean, factor))


def is_normal(distribution: Distribution) -> TypeGuard[Plain]:
    """Whether it is a plain Normal, with no bounds or censoring."""
    return isinstance(distribution, Plain) and distribution.record.is_normal


def is_multivariate_normal(distribution: Distribution) -> TypeGuard[Plain]:
    return isinstance(distribution, Plain) and distribution.record.is_multivariate_normal


def expressions_of(distribution: Distribution) -> list[Expr]:
    found: list[Expr] = []

    def collect(expression: Expr) -> Expr:
        found.append(expression)
        return expression

    map_expressions(distribution, collect)
    return found


def families_of(distribution: Distribution) -> list[Plain]:
    """The plain distributions inside; none for a custom one."""
    match distribution:
        case Plain():
            return [distribution]
        case Truncated(base) | Censored(base):
            return families_of(base)
        case Mixture(_, components):
            return [plain for component in components for plain in families_of(component)]
        case Custom():
            return []
    assert_never(distribution)


def untruncated(distribution: Distribution) -> Distribution:
    """What is inside any truncations."""
    while isinstance(distribution, Truncated):
        distribution = distribution.base
    return distribution


def interval_of(distribution: Distribution) -> tuple[Expr, ...]:
    """The two ends, if it is censored to an interval."""
    return distribution.interval or () if isinstance(distribution, Censored) else ()


def limits_of(distribution: Distribution) -> tuple[list[Expr], list[Expr]]:
    """Every lower and every upper bound that its truncations and its family put on a value."""
    match distribution:
        case Plain():
            lower, upper = distribution.limits
            return [lower], [upper]
        case Truncated(base, cut_below, cut_above):
            lowers, uppers = limits_of(base)
            return list(filter(None, [cut_below, *lowers])), list(filter(None, [cut_above, *uppers]))
        case Censored() | Mixture() | Custom():
            return [], []
    assert_never(distribution)


def point_masses(distribution: Distribution) -> list[float]:
    """The values to which any family inside gives a chance of their own, while other values have a density."""
    return sorted({point for plain in families_of(distribution) for point in plain.record.masses})


def map_expressions(distribution: Distribution, change: Callable[[Expr], Expr]) -> Distribution:
    match distribution:
        case Plain(family, arguments):
            return Plain(family, tuple(map(change, arguments)))
        case Censored(base, interval=(lower, upper)):
            return Censored(map_expressions(base, change), None, None, (change(lower), change(upper)))
        case Truncated(base, first, second) | Censored(base, first, second):
            return type(distribution)(map_expressions(base, change), first and change(first), second and change(second))
        case Mixture(weights, components):
            return Mixture(change(weights), tuple(map_expressions(component, change) for component in components))
        case Custom(density):
            return Custom(change(density))
    assert_never(distribution)
