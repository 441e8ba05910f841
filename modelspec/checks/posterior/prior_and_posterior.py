"""Each stated prior beside its posterior, element by element."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.special import ndtri

from modelspec import distributions, ir
from modelspec.functions.operations import Array
from modelspec.inference.labelled_draws import element_names
from modelspec.ir import Pooled
from modelspec.ir.facts.linked import linked_sets, unlinked
from modelspec.ir.facts.parameter_roles import ParameterRoles, is_structured
from modelspec.simulate.forward import shown_name
from modelspec.simulate.freezing import CannotSimulate, Frozen, freeze, truncated
from modelspec.simulate.parameters import slots_of

MOST_ELEMENTS = 500  # of one parameter


@dataclass(frozen=True, eq=False)
class PriorAndPosterior:
    """`values` are (draws, elements). `distribution` is the prior within its bounds, or None if improper."""

    model: ir.Model
    parameter: ir.Parameter
    values: Array
    distribution: Frozen | None
    joint_log_prior: Array | None = None  # of each draw, where the elements aren't independent

    @property
    def name(self) -> str:
        return self.parameter.name

    @property
    def shown(self) -> str:
        """The user's name for it, or for the parameter that it is part of."""
        return shown_name(self.model, self.parameter)

    @cached_property
    def elements(self) -> list[str]:
        """Empty for a hidden parameter that isn't simply some elements of one of the user's."""
        names = element_names(self.model, self.shown)
        if not self.parameter.hidden:
            return names
        whole = ir.Ref(self.shown, rank=len(self.model.dims_of(self.shown)))
        slots = None if self.shown == self.name else slots_of(self.model, whole, self.parameter)
        if slots is None:
            return []
        return [name for slot, name in sorted(zip(slots.ravel().tolist(), names, strict=True)) if slot >= 0]

    @cached_property
    def scores(self) -> Array:
        """The draws on a scale where the prior is a standard normal. Ordering changes that prior, so it has none."""
        if self.distribution is None or self.parameter.ordered:
            return np.full(self.values.shape, np.nan)
        return ndtri(self._each(self.distribution.cdf(self._shaped(self.values))).clip(1e-300, 1 - 1e-16))

    @cached_property
    def remaining(self) -> Array:
        """The share of the prior's variance that the data have left, on that scale."""
        return self.scores.var(axis=0)

    def log_prior(self, values: Array) -> Array:
        return (
            np.zeros(values.shape)
            if self.distribution is None
            else self._each(self.distribution.log("lpdf", self._shaped(values)))
        )

    def prior_quantile(self, share: float) -> Array:
        assert self.distribution is not None
        return self._each(self.distribution.quantile(self._shaped(np.full((1, self.values.shape[1]), share))))[0]

    def _shaped(self, values: Array) -> Array:
        shape = self.model.shape(self.parameter.dims)
        return (
            values.reshape(len(values), *shape)
            if values.shape[1] == np.prod(shape)
            else values.reshape(len(values), *(1,) * (len(shape) - 1), -1)
        )

    def _each(self, values: Array) -> Array:
        return values.reshape(len(values), -1)


def priors_and_posteriors(roles: ParameterRoles, pooled: Pooled) -> Iterator[PriorAndPosterior]:
    """Of a long vector with one prior, the first elements."""
    model = roles.model
    for parameter in roles.stated:
        values = pooled[parameter.name].reshape(len(pooled[parameter.name]), -1)
        if is_structured(parameter) or ir.event_rank(parameter.prior):
            continue
        if not any(one.rank for one in parameter.expressions):
            values = values[:, :MOST_ELEMENTS]
        update = PriorAndPosterior(model, parameter, values, _frozen_prior(model, parameter))
        if not parameter.hidden or len(update.elements) >= values.shape[1]:
            yield update


def linked_beliefs(model: ir.Model, pooled: Pooled) -> Iterator[PriorAndPosterior]:
    """Of effects that sum to zero or lie on a map, with an sd that is stated. Each element has its marginal prior."""
    sets = linked_sets(model)
    stated = {parameter.name: parameter for parameter in ParameterRoles(unlinked(model, sets)).stated} if sets else {}
    for linked in sets:
        if parameter := stated.get(linked.effects.name):
            marginal = replace(parameter, prior=ir.normal(0, linked.sd * ir.const(linked.linking.marginal_sds)))
            values = ir.Evaluator(model, pooled).variable(parameter.name)
            standard = pooled[linked.weights.name] / ir.known_value(model, linked.sd)
            joint = -0.5 * np.vecdot(standard, standard)
            yield PriorAndPosterior(
                model, marginal, values.reshape(len(values), -1), _frozen_prior(model, marginal), joint
            )


def _frozen_prior(model: ir.Model, parameter: ir.Parameter) -> Frozen | None:
    """None also where another line adds to the prior."""
    proper = all(distributions.FAMILIES[plain.family].proper for plain in ir.families_of(parameter.prior))
    if not proper or any(parameter.name in model.ancestors(factor.value) for factor in model.factors):
        return None
    try:
        distribution = freeze(parameter.prior, ir.Evaluator(model), len(parameter.dims))
    except CannotSimulate:
        return None
    if ir.bounds_of(parameter) == ir.static_bounds(parameter.prior):
        return distribution
    return truncated(distribution, *(np.full((1,) * (len(parameter.dims) + 1), end) for end in ir.bounds_of(parameter)))
