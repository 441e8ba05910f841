"""Expectations over what is still random in a row once the parameters are drawn: a new group's effect, or a mediator.

One simulated value for each row would add its noise to the posterior's spread. So each `Rule` gives several weighted
runs of the model: by quadrature where that applies, and else by stratified draws.
"""

import math
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from itertools import count, product
from typing import Protocol

import numpy as np

from modelspec import ir
from modelspec.distributions.constructions import special
from modelspec.functions.operations import STEPS, Array
from modelspec.ir.facts.generating import uncensored
from modelspec.predict.predictive import Predictive
from modelspec.simulate.forward import Forward
from modelspec.simulate.freezing import freeze
from modelspec.simulate.frozen import Frozen, FrozenFamily
from modelspec.simulate.outcomes import outcome_quantile
from modelspec.stats.random_streams import generator

EDGE = 1e-15  # the least share of a tail: a quantile at 0 or 1 is infinite
LEFT_OVER = 1e-10  # of a count's probability, when its sum stops
CORNERS = {*STEPS, "abs", "maximum", "minimum"}  # quadrature can step over these

type Run = tuple[Forward, Array]  # with its weight, as (draws or 1, rows or 1)


class TooManyTerms(Exception):
    """A count has too many likely values to be summed over."""


@dataclass(frozen=True, eq=False)
class RandomInput:
    """A variable that is drawn, with `size` numbers for each row along `axis`.

    It has no `distribution` if it can only be drawn, as under a restriction or a mixture.
    """

    variable: ir.Parameter | ir.Outcome
    distribution: ir.Distribution | None
    axis: str | None
    size: int

    @property
    def is_whole(self) -> bool:
        return self.distribution is not None and ir.families_of(self.distribution)[0].record.support.whole

    @property
    def is_one_count(self) -> bool:
        """Whether a row's possible values can be listed from 0."""
        assert self.distribution is not None
        return self.size == 1 and ir.families_of(self.distribution)[0].record.support.lower >= 0

    def frozen(self, forward: Forward) -> Frozen:
        """Its distribution, once all that it reads has been drawn."""
        assert self.distribution is not None
        parts = ir.nodes(*ir.expressions_of(self.distribution))
        forward.prepare(node.name for node in parts if isinstance(node, ir.Ref))
        return freeze(self.distribution, forward.evaluator, len(self.variable.dims))

    def quantile(self, forward: Forward, frozen: Frozen, shares: Array) -> Array:
        """For a Normal vector, `shares` are those of its independent scores."""
        if isinstance(self.variable, ir.Outcome):
            return outcome_quantile(self.variable, forward.evaluator, shares)[self.variable.name]
        if isinstance(frozen, FrozenFamily) and frozen.rank:
            mean, factor = frozen.arguments
            return mean + np.matvec(factor, special.ndtri(shares))
        return frozen.quantile(shares)

    def put(self, forward: Forward, value: Array) -> None:
        """Give it this value; or just its gaps, if it is held."""
        variable, model = self.variable, forward.model
        value = np.broadcast_to(value, (len(value), *model.shape(variable.dims)))
        if isinstance(variable, ir.Outcome) and variable.name in forward.held:
            forward.evaluator.values[str(variable.imputed)] = value[:, np.isnan(model.data[variable.name].values)]
        else:
            forward.evaluator.values[variable.name] = value


def random_inputs(predictive: Predictive, axis: str | None, averaged: Collection[str]) -> list[RandomInput]:
    """All that is drawn, each after its causes. The outcomes that are `averaged` give their means, and aren't drawn."""
    model, rebound = predictive.model, predictive.rebound
    found = []
    for variable in model.variables.values():
        if isinstance(variable, ir.Definition) or variable.name not in rebound.needs.variables:
            continue
        if isinstance(variable, ir.Parameter):
            is_drawn = variable.name not in predictive.values and variable.stands_for != "typical"
        elif variable.columns[0] in rebound.held:
            is_drawn = not set(variable.columns).isdisjoint(rebound.needs.with_gaps)
        else:
            is_drawn = set(variable.columns).isdisjoint(averaged)
        if is_drawn and all(model.shape(variable.dims)):
            size = math.prod(model.shape(dim for dim in variable.dims if dim != axis))
            found.append(RandomInput(variable, _invertible(model, variable), axis, size))
    return found


def _invertible(model: ir.Model, variable: ir.Parameter | ir.Outcome) -> ir.Distribution | None:
    """The variable's distribution, if that alone gives its quantiles."""
    if isinstance(variable, ir.Outcome):
        if variable.columns != (variable.name,) or variable.cases[0].where is not None:
            return None
        distribution = uncensored(variable.cases[0].distribution)
    else:
        is_restricted = variable.ordered or math.isfinite(variable.lower) or math.isfinite(variable.upper)
        if is_restricted or any(variable.name in model.ancestors(line.value) for line in model.factors):
            return None
        distribution = variable.prior
        if ir.is_multivariate_normal(distribution):
            return distribution
    base = ir.untruncated(distribution)
    if isinstance(base, ir.Plain) and base.record.proper and not (base.record.rank or base.record.masses):
        return distribution
    return None


def allows_quadrature(predictive: Predictive, inputs: Sequence[RandomInput]) -> bool:
    """Whether each input is a count, or is a number that the model reads smoothly."""
    if any(entry.distribution is None or (entry.is_whole and not entry.is_one_count) for entry in inputs):
        return False
    every = ir.nodes(*predictive.rebound.needs.expressions)
    corners = [node for node in every if isinstance(node, ir.Apply) and node.operation in CORNERS]
    cornered = predictive.model.ancestors(*corners)
    return all(entry.is_whole or entry.variable.name not in cornered for entry in inputs)


class Rule(Protocol):
    def runs(self, forward: Forward, inputs: Sequence[RandomInput]) -> Iterator[Run]:
        """Runs of the model with the `inputs` settled. Their weights add up to 1."""


@dataclass(frozen=True)
class Quadrature:
    """Gauss-Hermite of this `order` over each continuous number's normal score, and a sum over each count's values."""

    order: int
    most_terms: float = math.inf

    def runs(self, forward: Forward, inputs: Sequence[RandomInput]) -> Iterator[Run]:
        if not inputs:
            yield forward, np.ones((1, 1))
            return
        first = inputs[0]
        nodes = self._terms if first.is_whole else self._nodes
        for value, weight in nodes(forward, first):
            branch = _copy(forward, "quadrature")
            first.put(branch, value)
            for run, later in self.runs(branch, inputs[1:]):
                yield run, weight * later

    def _nodes(self, forward: Forward, entry: RandomInput) -> Iterator[tuple[Array, Array]]:
        frozen = entry.frozen(forward)
        scores, weights = np.polynomial.hermite_e.hermegauss(self.order)
        shares, weights = special.ndtr(scores).clip(EDGE, 1 - EDGE), weights / weights.sum()
        shape = [1 if dim == entry.axis else forward.model.axes[dim].size for dim in entry.variable.dims]
        for node in map(list, product(range(self.order), repeat=entry.size)):
            value = entry.quantile(forward, frozen, shares[node].reshape(1, *shape))
            yield value, np.full((1, 1), weights[node].prod())

    def _terms(self, forward: Forward, entry: RandomInput) -> Iterator[tuple[Array, Array]]:
        frozen, variable = entry.frozen(forward), entry.variable
        first = variable.first_category if isinstance(variable, ir.Outcome) else 0
        shape, left = (1,) * (len(variable.dims) + 1), np.ones((1, 1))
        for term in count():
            if term >= self.most_terms:
                raise TooManyTerms
            chance = np.exp(frozen.log("lpdf", np.full(shape, float(term))))
            chance = chance.reshape(len(chance), -1)
            if not term:  # impossible arguments give every value no chance, so the sum would never end
                is_valid = np.isfinite(frozen.mean())
                chance = np.where(is_valid.reshape(len(is_valid), -1), chance, np.nan)
            yield np.full(shape, float(term + first)), chance
            left = left - chance
            is_rounding = (left < math.sqrt(LEFT_OVER)) & (chance < EDGE)
            if not np.any((left > LEFT_OVER) & ~is_rounding):
                return


@dataclass(frozen=True)
class Strata:
    """Latin hypercube draws: in each row, each number falls once in each of `count` equally likely stretches."""

    count: int

    def runs(self, forward: Forward, inputs: Sequence[RandomInput]) -> Iterator[Run]:
        plans = {entry: self._plan(forward, entry) for entry in inputs if _has_quick_quantile(entry)}
        for number in range(self.count):
            run = _copy(forward, f"stratum {number}")
            for entry, (order, shift) in plans.items():
                shares = ((order[number] / self.count + shift) % 1).clip(EDGE, 1 - EDGE)
                entry.put(run, entry.quantile(run, entry.frozen(run), shares))
            yield run, np.full((1, 1), 1 / self.count)

    def _plan(self, forward: Forward, entry: RandomInput) -> tuple[Array, Array]:
        """The order in which each number visits the stretches, and each draw's and row's own shift of them."""
        rng, dims = generator(forward.seed, f"strata of {entry.variable.name}"), entry.variable.dims
        shape = [1 if dim == entry.axis else forward.model.axes[dim].size for dim in dims]
        order = rng.permuted(np.tile(np.arange(self.count, dtype=float)[:, None], entry.size), axis=0)
        return order.reshape(self.count, *shape), rng.random((forward.draws, *forward.model.shape(dims)))


def _has_quick_quantile(entry: RandomInput) -> bool:
    """A search for a quantile takes many times as long as the plain draws that it would save."""
    if entry.distribution is None:
        return False
    family = ir.families_of(entry.distribution)[0].record
    return family.is_multivariate_normal or family.numerics.quantile is not None


def _copy(forward: Forward, purpose: str) -> Forward:
    rng = generator(forward.seed, purpose)
    return Forward(forward.model, forward.evaluator.values, forward.draws, rng, forward.held)
