"""Priors as densities of the three conjugate forms."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import reduce
from typing import Any, assert_never

import numpy as np

from modelspec import ir
from modelspec.distributions.conjugacy import FLAT_NUMBERS, Kernel
from modelspec.functions.operations import Array
from modelspec.inference.analytic import Beta, Conjugate, Gamma, Normal


@dataclass(frozen=True, eq=False)
class KernelDensity:
    """A density of the form of `kernel`, with its two numbers. It need not be proper.

    A Normal's mean is measured from a nearby `origin`, so that sums keep their digits however large it is.
    """

    kernel: Kernel
    first: Array
    second: Array
    origin: Array

    @property
    def is_proper(self) -> np.ndarray:
        return self.second > 0

    @property
    def distribution(self) -> Conjugate:
        match self.kernel:
            case Kernel.BETA:
                return Beta(self.first, self.second)
            case Kernel.GAMMA:
                return Gamma(self.first, self.second)
            case Kernel.NORMAL:
                with np.errstate(divide="ignore", invalid="ignore"):
                    shift = self.first / self.second
                    mean = self.origin + shift
                    return Normal(mean, 1 / np.sqrt(self.second), shift - (mean - self.origin))
        assert_never(self.kernel)


def prior_density(model: ir.Model, parameter: ir.Parameter) -> KernelDensity | None:
    """None unless the prior, with its truncation and restrictions, covers just the support of one of the kernels."""
    prior = ir.untruncated(parameter.prior)
    if parameter.ordered or parameter.imputes or not all(map(model.is_known, parameter.expressions)):
        return None
    if not isinstance(prior, ir.Plain):
        return None
    candidates, origin = _candidates(model, prior)
    if not candidates:
        return None
    lowers, uppers = ([ir.known_value(model, end) for end in ends] for ends in ir.limits_of(parameter.prior))
    lower = reduce(np.maximum, lowers, np.array(parameter.lower))
    upper = reduce(np.minimum, uppers, np.array(parameter.upper))
    for kernel, numbers in candidates.items():
        if (lower == kernel.support[0]).all() and (upper == kernel.support[1]).all():
            parts = [np.broadcast_to(part, model.shape(parameter.dims)).astype(float) for part in (*numbers, origin)]
            return KernelDensity(kernel, *parts) if np.isfinite(sum(parts)).all() else None
    return None


def _candidates(model: ir.Model, prior: ir.Plain) -> tuple[Mapping[Kernel, tuple[Any, Any]], Array | float]:
    """The kernels that a prior would be on the right support, each with its two numbers; and their origin."""
    family = prior.record
    if family.flat:
        return FLAT_NUMBERS, 0.0
    if family.as_prior is None:
        return {}, 0.0
    arguments = [ir.known_value(model, argument) for argument in prior.arguments]
    if not all(role.range.holds(values).all() for role, values in zip(family.arguments, arguments, strict=True)):
        return {}, 0.0
    with np.errstate(all="ignore"):
        numbers = family.as_prior.numbers(*arguments)
    return {family.as_prior.kernel: numbers}, 0.0 if family.location is None else arguments[family.location]
