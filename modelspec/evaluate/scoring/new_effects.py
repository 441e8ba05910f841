"""Elements of parameters that only their priors speak of, as a new group's effects, written as standard Normals."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from graphlib import TopologicalSorter

import numpy as np
from numpy.typing import NDArray

from modelspec import ir
from modelspec.functions.operations import Array
from modelspec.inference.log_likelihood import pointwise_function
from modelspec.ir import Pooled
from modelspec.simulate.blocks import BLOCK_CELLS, count_draws, widest
from modelspec.simulate.parameters import Restricted, follows_from_scores, pieces_of

type Numbers = Mapping[str, NDArray[np.intp]]

PROBES = (np.nan, -6.0, 6.0)  # NaN passes through a flat stretch of a function, and the others through a comparison
TRIAL_DRAWS = 50  # among which a probe looks for a draw that rules nothing out


@dataclass(frozen=True)
class NewEffects:
    """`numbers` counts the new elements from 0, and is -1 for the others. It has the shape of one draw, as (1, ...).

    Its parameters come after those that their priors read.
    """

    model: ir.Model
    numbers: Numbers

    @property
    def count(self) -> int:
        highest = [int(numbers.max(initial=-1)) for numbers in self.numbers.values()]
        return max([-1, *highest]) + 1

    def only(self, kept: NDArray[np.intp]) -> "NewEffects":
        """With element `kept[i]` as number i, and no others. A -1 in `kept` leaves its number unused."""
        renumbered = np.full(max(self.count, int(np.max(kept, initial=-1)) + 1) + 1, -1)
        renumbered[kept[kept >= 0]] = np.flatnonzero(kept >= 0)
        numbers = {name: renumbered[old] for name, old in self.numbers.items()}
        return NewEffects(self.model, {name: new for name, new in numbers.items() if (new >= 0).any()})

    def at_scores(self, pooled: Pooled, scores: Array) -> Pooled:
        """The draws, with each new element where its prior puts its Normal score in (draws, elements)."""
        values = dict(pooled)
        for name, numbers in self.numbers.items():
            parameter = self.model.variables[name]
            assert isinstance(parameter, ir.Parameter)
            evaluator = ir.Evaluator(self.model, values)
            prior = Restricted(parameter, pieces_of(self.model, parameter), evaluator, len(scores))
            values[name] = np.where(numbers >= 0, prior.at_scores(scores[:, numbers[0]]), pooled[name])
        return values

    def reaching(self, pooled: Pooled, terms: Callable[[Pooled], Array]) -> Iterator[NDArray[np.bool_]]:
        """For runs of elements, which columns of `terms` change with each, as (elements, columns)."""
        trial = terms({name: value[:TRIAL_DRAWS] for name, value in pooled.items()})
        best = int(np.isfinite(trial).sum(axis=1).argmax())
        draw = {name: value[[min(best, len(value) - 1)]] for name, value in pooled.items()}
        centre = self.at_scores(draw, np.zeros((1, self.count)))
        step = max(1, BLOCK_CELLS // max(self.count, widest(self.model, self.model.variables)))
        for start in range(0, self.count, step):
            is_probed = np.arange(start, min(start + step, self.count))[:, None] == np.arange(self.count)
            changes = np.zeros((len(is_probed), trial.shape[1]), bool)
            for probe in PROBES:
                moved = self.at_scores(draw, np.where(is_probed, probe, 0))
                values = {name: _where_moved(moved[name], centre[name], draw[name]) for name in self.numbers}
                changes |= ~np.isclose(terms(draw | values), trial[best], rtol=1e-10, atol=1e-10, equal_nan=True)
            yield changes


def new_effects(model: ir.Model, is_new: Mapping[str, NDArray[np.bool_]]) -> NewEffects:
    """Those of the marked elements that can be moved: only their own kind of prior and the outcomes read them."""
    numbers, count = {}, 0
    for name in _movable(model):
        if name in is_new and is_new[name].any():
            numbers[name] = np.where(is_new[name], count + np.cumsum(is_new[name]).reshape(is_new[name].shape) - 1, -1)[
                None
            ]
            count += int(is_new[name].sum())
    return NewEffects(model, numbers)


def unread_effects(model: ir.Model, pooled: Pooled) -> NewEffects:
    """The elements that no observation says anything about, as those of a group whose rows are all left out."""
    functions = [pointwise_function(model, outcome.name) for outcome in model.outcomes]

    def terms(draws: Pooled) -> Array:
        return np.hstack([function(draws).reshape(count_draws(draws), -1) for function in functions])

    every = new_effects(model, {one.name: np.ones(model.shape(one.dims), bool) for one in model.parameters})
    if not every.count:
        return every
    is_read = np.concatenate([changes.any(axis=1) for changes in every.reaching(pooled, terms)])
    return every.only(np.flatnonzero(~is_read))


def _where_moved(moved: Array, centre: Array, fitted: Array) -> Array:
    return np.where(np.isclose(moved, centre, rtol=1e-12, atol=0), fitted, moved)


def _movable(model: ir.Model) -> list[str]:
    """The vectors and matrices that follow from Normal scores, and that no other kind of prior reads; parents first."""
    pieces = {parameter.name: pieces_of(model, parameter) for parameter in model.parameters}
    parents = {
        name: model.ancestors(*(root for piece in own for root in ir.expressions_of(piece.distribution)))
        & pieces.keys()
        for name, own in pieces.items()
    }
    movable = {one.name for one in model.parameters if one.dims and follows_from_scores(model, one)}
    priors = [piece.factor for name in movable for piece in pieces[name]]
    other_lines: list[ir.Factor | ir.Outcome] = [factor for factor in model.factors if factor not in priors]
    other_lines += [outcome for outcome in model.outcomes if outcome.imputed]
    movable -= model.ancestors(*(root for line in other_lines for root in line.expressions))
    while pinned := movable & {parent for name in pieces.keys() - movable for parent in parents[name]}:
        movable -= pinned
    graph = {name: sorted(parents[name] & movable) for name in pieces if name in movable}
    return list(TopologicalSorter(graph).static_order())
