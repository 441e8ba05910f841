"""Priors as members of the three conjugate families."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from modelspec import ir
from modelspec.functions.operations import Array
from modelspec.inference.analytic import Beta, Gamma, Law, Normal

# The data add to two numbers: a and b for a Beta, shape and rate for a Gamma, and for a Normal the precision times
# the mean's distance from an origin, and the precision. Each entry gives the family and those numbers.
KERNELS: dict[str, Callable[..., tuple[type[Law], Any, Any]]] = {
    "Beta": lambda a, b: (Beta, a, b),
    "Gamma": lambda shape, rate: (Gamma, shape, rate),
    "Exponential": lambda rate: (Gamma, 1.0, rate),
    "ChiSquared": lambda df: (Gamma, df / 2, 0.5),
    "Normal": lambda mean, sd: (Normal, 0.0, 1 / sd**2),
}
FLAT_SUPPORTS: dict[str, Callable[..., tuple[Any, Any]]] = {
    "Uniform": lambda lower, upper: (lower, upper),
    "Flat": lambda: (-np.inf, np.inf),
    "HalfFlat": lambda: (0.0, np.inf),
}
FLAT_KERNELS: dict[type[Law], tuple[float, float]] = {Beta: (1, 1), Gamma: (1, 0), Normal: (0, 0)}


@dataclass(frozen=True, eq=False)
class Kernel:
    """A density of `family`, which need not be proper.

    A Normal's mean is measured from a nearby `origin`, so that sums keep their digits however large it is.
    """

    family: type[Law]
    first: Array
    second: Array
    origin: Array

    @property
    def is_proper(self) -> np.ndarray:
        return self.second > 0

    @property
    def law(self) -> Law:
        if self.family is not Normal:
            return (Beta if self.family is Beta else Gamma)(self.first, self.second)
        with np.errstate(divide="ignore", invalid="ignore"):
            shift = self.first / self.second
            mean = self.origin + shift
            return Normal(mean, 1 / np.sqrt(self.second), shift - (mean - self.origin))


def prior_kernel(model: ir.Model, parameter: ir.Parameter) -> Kernel | None:
    """None unless the prior, with its truncation and restrictions, covers just the support of one of the families."""
    prior, lower, upper = parameter.prior, np.array(parameter.lower), np.array(parameter.upper)
    if parameter.ordered or parameter.imputes or not all(map(model.is_known, parameter.expressions)):
        return None
    while isinstance(prior, ir.Truncated):
        lower = np.maximum(lower, ir.known_value(model, prior.lower)) if prior.lower else lower
        upper = np.minimum(upper, ir.known_value(model, prior.upper)) if prior.upper else upper
        prior = prior.base
    if not isinstance(prior, ir.Plain) or prior.family not in KERNELS | FLAT_SUPPORTS:
        return None
    arguments = [ir.known_value(model, argument) for argument in prior.arguments]
    if prior.family in KERNELS:
        if not all((argument > 0).all() for argument in arguments[prior.family == "Normal" :]):
            return None
        with np.errstate(all="ignore"):
            family, first, second = KERNELS[prior.family](*arguments)
        support, candidates = family.support, {family: (first, second)}
    else:
        support, candidates = FLAT_SUPPORTS[prior.family](*arguments), FLAT_KERNELS
    lower, upper = np.maximum(lower, support[0]), np.minimum(upper, support[1])
    for family, pair in candidates.items():
        first, second = (np.broadcast_to(part, model.shape(parameter.dims)).astype(float) for part in pair)
        if (lower == family.support[0]).all() and (upper == family.support[1]).all():
            origin = np.broadcast_to(arguments[0] if prior.family == "Normal" else 0.0, first.shape)
            return Kernel(family, first, second, origin) if np.isfinite(first + second + origin).all() else None
    return None
