"""The exact distribution of a new observation."""

import math
from collections.abc import Mapping
from functools import cache

import numpy as np

from modelspec import ir
from modelspec.distributions.conjugacy import ConjugateLikelihood
from modelspec.functions.links import LINKS
from modelspec.inference.analytic import Beta, Conjugate, Continuous, Normal, counts
from modelspec.inference.analytic.reduction import Predictive
from modelspec.inference.conjugate.conjugacy import known_arguments, likelihood_of
from modelspec.inference.conjugate.single_parameter import ArgumentReader
from modelspec.ir.facts.outcome_rows import covered_rows

# The rows covered, and each row's element and arguments.
type Line = tuple[np.ndarray, ConjugateLikelihood, list[np.ndarray]]


class _Predictives:
    """Each of the `ClosedForms` of a new observation, as a source and a function of that."""

    def beta_binomial(self, trials: int, a: float, b: float) -> Predictive:
        return counts.beta_binomial(trials, float(a), float(b)), lambda x: x

    def gamma_poisson(self, shape: float, rate: float) -> Predictive:
        return counts.negative_binomial(float(shape), float(rate)), lambda x: x

    def beta_prime(self, a: float, b: float, scale: float) -> Predictive:
        """This way round, the long tail is near x = 0, where floating point can follow it."""
        return Beta(np.array(b), np.array(a)), lambda x: float(scale) * (1 - x) / x

    def normal(self, mean: float, sd: float) -> Predictive:
        return Normal(np.array(mean), np.array(sd)), lambda x: x

    def log_normal(self, mean: float, sd: float) -> Predictive:
        return Normal(np.array(mean), np.array(sd)), lambda x: ir.apply("exp", x)


class ExactPredictive:
    """For a model whose parameters are independent, with those `marginals`. Other outcomes are read as data."""

    def __init__(self, model: ir.Model, marginals: Mapping[str, Continuous]) -> None:
        self.model, self.marginals = model, marginals
        self._lines = cache(self._read_lines)

    def __call__(self, outcome: ir.Outcome, index: tuple[int, ...]) -> Predictive | None:
        """None where the row has no closed form."""
        for covered, likelihood, parts in self._lines(outcome):
            element, *arguments = (part[index] for part in parts)
            distribution = self._marginal_of(element)
            is_conjugate = isinstance(distribution, Conjugate) and distribution.support == likelihood.kernel.support
            valid = is_conjugate and np.isfinite(arguments).all() and likelihood.allows(*arguments)
            if covered[index] and valid:
                source, given = likelihood.predict(_Predictives(), distribution, *arguments)
                break
        else:
            return None
        link = LINKS.get(outcome.transform or "")
        return source, (lambda x: link.inverse(ir.apply, given(x))) if link else given

    def _read_lines(self, outcome: ir.Outcome) -> list[Line]:
        reader = ArgumentReader(self.model)
        shape, lines = self.model.shape(outcome.dims), []
        for case in outcome.cases:
            if found := likelihood_of(self.model, case):
                likelihood, plain = found
                covered = covered_rows(self.model, outcome, case)
                others = [np.broadcast_to(reader.known(one), shape) for one in known_arguments(likelihood, plain)]
                lines.append((covered, likelihood, reader(plain.arguments[likelihood.unknown]).parts(shape) + others))
        return lines

    def _marginal_of(self, element: int) -> Continuous | None:
        for parameter in self.model.parameters:
            shape = self.model.shape(parameter.dims)
            if 0 <= element < math.prod(shape) and parameter.name in self.marginals:
                return self.marginals[parameter.name][np.unravel_index(element, shape)]
            element -= math.prod(shape)
        return None
