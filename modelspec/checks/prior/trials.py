"""Simulating again with some priors changed, to see what each does to a symptom."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from modelspec import distributions, ir
from modelspec.checks.prior.symptoms import Symptom
from modelspec.checks.subsets import has_custom, on_fewer_rows, thinned
from modelspec.functions.links import LINKS, Link, in_numpy
from modelspec.functions.operations import Array
from modelspec.ir import Pooled
from modelspec.ir.facts.parameter_roles import ParameterRoles, is_structured
from modelspec.simulate.blocks import count_draws, widest
from modelspec.simulate.forward import Forward
from modelspec.simulate.freezing import freeze
from modelspec.stats.random_streams import generator

ROWS, DRAWS, CELLS = 60, 400, 400_000


@dataclass(frozen=True)
class Change:
    """A prior's width is multiplied by `width`, and it is moved by `shift`; on a log or logit scale if it's bounded."""

    width: float = 1.0
    shift: float = 0.0


PINNED = Change(width=1e-6)


class Trials:
    """Every trial reuses the same random numbers, so differences between them are the priors' doing."""

    def __init__(self, symptom: Symptom, model: ir.Model, prior: Pooled, seed: int) -> None:
        self.symptom, self.seed, self.roles = symptom, seed, ParameterRoles(model)
        read = model.ancestors(*map(ir.Ref, symptom.reads), through=(ir.Definition, ir.Parameter, ir.Outcome))
        self.suspects = [one for one in self.roles.stated if one.name in read and not is_structured(one)]
        self.model, roots = on_fewer_rows(model, {one.name: prior[one.name] for one in self.roles.roots}, ROWS, seed)
        self.roots = thinned(roots, min(DRAWS, max(20, CELLS // max(widest(self.model, read), len(read) * ROWS // 20))))
        self.medians = {one.name: self._median(one) for one in self.suspects}
        self.scales = {one.name for one in self.suspects if self.roles.is_scale(one)}
        self.held = [column for one in model.outcomes if has_custom(one) for column in one.columns]

    def _median(self, parameter: ir.Parameter) -> Array:
        """Exact where it can be: the error in a sample's median, times a large predictor, would pass for a fault."""
        prior, unrestricted = parameter.prior, ir.bounds_of(parameter) == ir.static_bounds(parameter.prior)
        if (
            isinstance(prior, ir.Plain)
            and distributions.FAMILIES[prior.family].proper
            and unrestricted
            and not parameter.ordered
        ):
            distribution = freeze(prior, ir.Evaluator(self.model), len(parameter.dims))
            return (distribution.mean() if distribution.rank else distribution.quantile(np.full(1, 0.5)))[0]
        return np.median(self.roots[parameter.name], axis=0)

    def share(self, changes: Mapping[str, Change]) -> float:
        return self.symptom.share(self._simulate(changes))

    def median(self, changes: Mapping[str, Change]) -> float:
        assert self.symptom.quantity is not None
        values = self._simulate(changes)(self.symptom.quantity)
        values = values[~np.isnan(values)]
        return float(np.median(values)) if values.size else math.nan

    def changed(self, parameter: ir.Parameter, change: Change) -> Array:
        if parameter.name in self.scales:
            return self.roots[parameter.name] * (change.width * np.exp(change.shift))
        values, median = (_unbounded(parameter, one[parameter.name]) for one in (self.roots, self.medians))
        return _bounded(parameter, median + change.width * (values - median) + change.shift)

    def spread(self, parameter: ir.Parameter) -> float:
        """About one sd, on the scale that a change is made on."""
        low, high = np.quantile(_unbounded(parameter, self.roots[parameter.name]), [0.16, 0.84])
        return float(high - low) / 2

    def _simulate(self, changes: Mapping[str, Change]) -> ir.Evaluator:
        given = {one.name: self.changed(one, changes[one.name]) for one in self.suspects if one.name in changes}
        rng = generator(self.seed, "prior trials")
        forward = Forward(self.model, {**self.roots, **given}, count_draws(self.roots), rng, self.held)
        forward.prepare(self.symptom.reads)
        return forward.evaluator


def _link(parameter: ir.Parameter) -> Link | None:
    return {(0.0, math.inf): LINKS["log"], (0.0, 1.0): LINKS["logit"]}.get(ir.bounds_of(parameter))


def _unbounded(parameter: ir.Parameter, values: Array) -> Array:
    return link.forward(in_numpy, values).clip(-700, 700) if (link := _link(parameter)) else values


def _bounded(parameter: ir.Parameter, values: Array) -> Array:
    return link.inverse(in_numpy, values) if (link := _link(parameter)) else values
