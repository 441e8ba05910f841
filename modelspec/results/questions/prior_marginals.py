"""The exact prior of each parameter whose arguments are known, whatever its family."""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from modelspec import distributions, ir
from modelspec.functions.operations import Array
from modelspec.inference.analytic import Continuous, Independent
from modelspec.inference.posterior import Posterior
from modelspec.predict.from_prior import reshapes_other_priors
from modelspec.simulate import frozen as numeric
from modelspec.simulate.freezing import freeze


@dataclass(frozen=True, eq=False)
class PriorMarginal(Continuous):
    """`frozen` is for one draw of a parameter of that `shape`."""

    frozen: numeric.Frozen
    shape: tuple[int, ...]
    support: tuple[float, float]

    def __getitem__(self, index: Any) -> "PriorMarginal":
        chosen = np.zeros((1, *self.shape), dtype=bool)
        chosen[0, *index] = True
        return PriorMarginal(self.frozen.at(chosen), (), self.support)

    def below(self, x: ArrayLike) -> Array:
        return self._tail("lcdf", x, at_lower=0, at_upper=1)

    def above(self, x: ArrayLike) -> Array:
        return self._tail("lccdf", x, at_lower=1, at_upper=0)

    def quantile(self, share: ArrayLike) -> Array:
        with np.errstate(all="ignore"):
            return self.frozen.quantile(np.atleast_1d(share)).reshape(np.shape(share))

    def upper_quantile(self, share: ArrayLike) -> Array:
        with np.errstate(all="ignore"):
            found = self.frozen.first_value(lambda x: np.log(np.atleast_1d(share)) - self.frozen.log("lccdf", x))
        return found.reshape(np.shape(share))

    def _tail(self, kind: str, x: ArrayLike, at_lower: float, at_upper: float) -> Array:
        x = np.asarray(x)
        with np.errstate(all="ignore"):
            inside = np.exp(self.frozen.log(kind, np.atleast_1d(x))).reshape(x.shape)
        return np.select([x <= self.support[0], x >= self.support[1]], [at_lower, at_upper], inside)


def with_prior_marginals(prior: Posterior) -> Posterior:
    """`prior`, where it has no closed form as a whole, with those of the parameters that have one."""
    model = prior.model
    if prior.analytic is not None or model.factors:
        return prior
    tying = [parameter for parameter in model.parameters if reshapes_other_priors(model, parameter)]
    if tying:
        return prior
    evaluator, marginals = ir.Evaluator(model), {}
    for parameter in model.parameters:
        if _has_known_density(model, parameter):
            distribution = parameter.prior
            if math.isfinite(parameter.lower) or math.isfinite(parameter.upper):
                distribution = ir.Truncated(distribution, ir.const(parameter.lower), ir.const(parameter.upper))
            frozen = freeze(distribution, evaluator, len(parameter.dims))
            marginals[parameter.name] = PriorMarginal(frozen, model.shape(parameter.dims), ir.bounds_of(parameter))
    return replace(prior, analytic=Independent(marginals)) if marginals else prior


def _has_known_density(model: ir.Model, parameter: ir.Parameter) -> bool:
    """Whether each element is independent of all others, and has a CDF."""
    families = [distributions.FAMILIES[plain.family] for plain in ir.families_of(parameter.prior)]
    has_cdf = bool(families) and all(family.proper and not family.rank and family.numerics.cdf for family in families)
    return has_cdf and not parameter.ordered and all(map(model.is_known, parameter.expressions))
