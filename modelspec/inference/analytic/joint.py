"""The joint distribution of a model's parameters, as `Posterior.analytic` holds it."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from modelspec.functions.operations import Array
from modelspec.inference.analytic.continuous import Conjugate, Continuous, Normal

type Element = tuple[str, tuple[int, ...]]  # a variable's name, and a position in it


@dataclass(frozen=True, eq=False)
class Independent[Marginal: Continuous]:
    """Every element of each parameter that is in `marginals` is independent of the others."""

    marginals: Mapping[str, Marginal]

    def weighted_sum(self, weights: Mapping[Element, float]) -> Normal | None:
        """None unless all the elements are normal."""
        terms = [(weight, self.marginals[name][index]) for (name, index), weight in weights.items()]
        normals = [(weight, distribution) for weight, distribution in terms if isinstance(distribution, Normal)]
        if len(normals) < len(terms):
            return None
        mean = np.asarray(sum(weight * distribution.mean for weight, distribution in normals))
        residue = sum(weight * distribution.residue for weight, distribution in normals)
        sd = np.sqrt(np.sum([(weight * distribution.sd) ** 2 for weight, distribution in normals]))
        return Normal(mean + residue, sd, residue - (mean + residue - mean))


@dataclass(frozen=True, eq=False)
class Gaussian:
    """Each variable is `mode + loadings @ z`, for one vector `z` of standard normals."""

    modes: Mapping[str, Array]
    loadings: Mapping[str, Array]

    @cached_property
    def marginals(self) -> Mapping[str, Conjugate]:
        return {name: Normal(mode, np.linalg.norm(self.loadings[name], axis=-1)) for name, mode in self.modes.items()}

    def weighted_sum(self, weights: Mapping[Element, float]) -> Normal:
        mean = np.sum([weight * self.modes[name][index] for (name, index), weight in weights.items()])
        loading = np.sum([weight * self.loadings[name][index] for (name, index), weight in weights.items()], axis=0)
        return Normal(mean, np.linalg.norm(loading, axis=-1))


type Joint = Independent[Any] | Gaussian
