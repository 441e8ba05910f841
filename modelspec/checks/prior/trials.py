"""Simulating again with some priors changed, to see what each does to a symptom."""

import math
from collections.abc import Mapping, Sequence

import numpy as np

from modelspec import ir
from modelspec.checks.centring import Centring, centred_model
from modelspec.checks.new_priors import Placing, variants_of
from modelspec.checks.prior.symptoms import Symptom
from modelspec.checks.subsets import has_custom, on_fewer_rows, thinned
from modelspec.functions.operations import Array
from modelspec.ir import Pooled
from modelspec.ir.facts.parameter_roles import ParameterRoles, is_structured
from modelspec.simulate.blocks import count_draws, widest
from modelspec.simulate.forward import Forward
from modelspec.simulate.past import with_simulated_past
from modelspec.stats.random_streams import generator

ROWS, DRAWS, CELLS = 60, 500, 400_000
NO_SPREAD = 1e-8

type Changes = Mapping[str, Placing]  # by parameter. A width of 0 pins it at the centre.


class Trials:
    """Every trial reuses the same random numbers, so differences between them are the priors' doing.

    A trial draws from the very prior that would be proposed. The predictors that are `centred` are so in each.
    """

    def __init__(
        self, symptom: Symptom, model: ir.Model, prior: Pooled, seed: int, centred: Sequence[Centring] = ()
    ) -> None:
        self.symptom, self.seed, self.roles, self.centred = symptom, seed, ParameterRoles(model), centred
        read = model.ancestors(*map(ir.Ref, symptom.reads), through=(ir.Definition, ir.Parameter, ir.Outcome))
        self.suspects = {
            parameter.name: variants_of(self.roles, parameter, prior[parameter.name])
            for parameter in self.roles.stated
            if parameter.name in read and not is_structured(parameter) and not ir.event_rank(parameter.prior)
        }
        roots = {parameter.name: prior[parameter.name] for parameter in self.roles.roots}
        self.model, roots = on_fewer_rows(centred_model(model, centred) if centred else model, roots, ROWS, seed)
        self.roots = thinned(roots, min(DRAWS, max(20, CELLS // max(widest(self.model, read), len(read) * ROWS // 20))))
        self.held = [column for outcome in model.outcomes if has_custom(outcome) for column in outcome.columns]
        self._drawn: dict[tuple[str, Placing], Array] = {}

    @property
    def pinned(self) -> dict[str, Placing]:
        return {name: Placing(variants.own.centre, 0) for name, variants in self.suspects.items()}

    def share(self, changes: Changes) -> float:
        return self.symptom.share(self._simulate(changes))

    def median(self, changes: Changes) -> float:
        assert self.symptom.quantity is not None
        values = self._simulate(changes)(self.symptom.quantity)
        values = values[~np.isnan(values)]
        return float(np.median(values)) if values.size else math.nan

    def parameters(self, changes: Changes) -> Pooled:
        """Draws of every parameter that has no value for each row."""
        names = [parameter.name for parameter in self.model.parameters if not self.model.row_axis(parameter.dims)]
        return self._forward(changes).get(names)

    def _draws(self, name: str, placing: Placing) -> Array:
        variants, own = self.suspects[name], self.roots[name]
        if placing == variants.own:
            return own
        if placing.width:
            rng = generator(self.seed, f"new prior of {name}")
            draws = variants.at(placing).frozen(self.model).draw(rng, own.shape)
            return np.sort(draws, axis=-1) if variants.parameter.ordered else draws
        least = NO_SPREAD * min(variants.own.width, 1)
        values = {"spread": least, "precision": 1 / least, "positive": np.exp(placing.centre), "plain": placing.centre}
        steps = NO_SPREAD * np.arange(own.shape[-1]) if variants.parameter.ordered else 0
        return np.full(own.shape, values[variants.kind]) + steps

    def _simulate(self, changes: Changes) -> ir.Evaluator:
        forward = self._forward(changes)
        forward.prepare(self.symptom.reads)
        return forward.evaluator

    def _forward(self, changes: Changes) -> Forward:
        for change in changes.items() - self._drawn.keys():
            self._drawn[change] = self._draws(*change)
        given = {name: self._drawn[name, placing] for name, placing in changes.items()}
        rng = generator(self.seed, "prior trials")
        return Forward(
            with_simulated_past(self.model), {**self.roots, **given}, count_draws(self.roots), rng, self.held
        )
