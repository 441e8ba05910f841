"""The predictive density of observations, with the new effects that they read integrated out."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

import numpy as np
from numpy.random import Generator

from modelspec import ir
from modelspec.checks.subsets import thinned
from modelspec.evaluate.scoring.averages import Average, average
from modelspec.evaluate.scoring.new_effects import NewEffects
from modelspec.evaluate.scoring.observations import Index, Observations
from modelspec.evaluate.scoring.peaks import Likelihood, LogFunction, integrate_along_line, integrate_round_peak
from modelspec.evaluate.scoring.support_edges import nearness_function
from modelspec.evaluate.scoring.terms import ScoredTerms, mean_density
from modelspec.inference.log_likelihood import pointwise_function
from modelspec.ir import Pooled
from modelspec.ir.facts.discrete import discrete_parameters
from modelspec.simulate.blocks import count_draws

ENOUGH = 0.25  # the share of the draws that must carry a mean; with 4,000 draws, its error is then under 3%
DRAWS = 1000  # each costs some forty evaluations of the likelihood
MOST_AT_ONCE = 200  # observations
MOST_IN_SEARCH = 8  # effects of one observation; the work of a search in every direction grows as their square


def predictive_density(
    observations: Observations,
    pooled: Pooled,
    which: Index,
    find_effects: Callable[[], NewEffects],
    rng: Generator,
    outcomes: Sequence[ir.Outcome] | None = None,
) -> Average:
    """Each observation's density on its own, or that of `outcomes` in its row.

    The draws hold one value of each new effect, from its prior. Where few of those come near what an observation
    needs, the effects are integrated out for each draw.
    """
    found = mean_density(observations, pooled, which, outcomes)
    hard = np.flatnonzero(found.effective_draws < ENOUGH * count_draws(pooled))
    if not len(hard) or not (effects := find_effects()).count:
        return found
    if effects.numbers.keys() <= {parameter.name for parameter in discrete_parameters(observations.model)}:
        return found  # they have no peak to integrate round, and a row's own are summed out already
    some = thinned(pooled, DRAWS)
    elements = _elements_read(effects, some, ScoredTerms(observations, which[hard], outcomes))
    for integrate, fewest, most in (
        (integrate_along_line, 1, effects.count),
        (integrate_round_peak, 2, MOST_IN_SEARCH),
    ):
        is_hard = found.effective_draws[hard] < ENOUGH * count_draws(some if fewest > 1 else pooled)
        wanted = {at: own for at, own in enumerate(elements) if is_hard[at] and fewest <= len(own) <= most}
        for group, table in _sharing_nothing(wanted):
            terms = ScoredTerms(observations, which[hard[group]], outcomes)
            shape = (count_draws(some), *table.shape)
            integrated = average(integrate(_likelihood(effects, some, terms, table), shape, rng))
            is_better = integrated.effective_draws > found.effective_draws[hard[group]]
            found[hard[group][is_better]] = integrated[is_better]
    return found


def _on_rows_of(terms: ScoredTerms, effects: NewEffects) -> NewEffects:
    return NewEffects(terms.model, terms.cut(effects.numbers))  # type: ignore[arg-type]


def _elements_read(effects: NewEffects, pooled: Pooled, terms: ScoredTerms) -> list[list[int]]:
    """For each observation, the numbers of the new elements that it reads."""
    elements: list[set[int]] = [set() for _ in terms.cells]
    for function in filter(None, (terms, _nearness(terms))):  # outside its support, a density shows no change
        start = 0
        for changes in _on_rows_of(terms, effects).reaching(terms.cut(pooled), function):
            for element, observation in np.argwhere(changes).tolist():
                elements[observation].add(start + element)
            start += len(changes)
    return list(map(sorted, elements))


def _sharing_nothing(elements: dict[int, list[int]]) -> Iterator[tuple[Index, Index]]:
    """Groups of observations with no element in common, so that each can move its own in one evaluation.

    Each comes with a table of the observations' elements, padded with -1.
    """
    rounds: list[list[int]] = []
    free_from: dict[int, int] = {}  # for each element, the first round after those that use it
    for observation, own in elements.items():
        turn = max(free_from.get(element, 0) for element in own)
        free_from.update(dict.fromkeys(own, turn + 1))
        if turn == len(rounds):
            rounds.append([])
        rounds[turn].append(observation)
    for members in rounds:
        for start in range(0, len(members), MOST_AT_ONCE):
            group = members[start : start + MOST_AT_ONCE]
            table = np.full((len(group), max(len(elements[member]) for member in group)), -1)
            for row, member in zip(table, group, strict=True):
                row[: len(elements[member])] = elements[member]
            yield np.array(group), table


def _likelihood(effects: NewEffects, pooled: Pooled, terms: ScoredTerms, table: Index) -> Likelihood:
    """That of Normal scores, given for each draw and each entry of `table`."""
    moving, cut = _on_rows_of(terms, effects).only(table.ravel()), terms.cut(pooled)

    def of_scores(function: ScoredTerms) -> LogFunction:
        return lambda scores: function(moving.at_scores(cut, scores.reshape(len(scores), -1)))

    nearness = _nearness(terms)
    components = [of_scores(component) for component in _components(terms)]
    return Likelihood(of_scores(terms), of_scores(nearness) if nearness else None, components)


def _components(terms: ScoredTerms) -> Iterator[ScoredTerms]:
    """The same terms, with one part of a mixture in place of the whole, for each part of each."""
    for outcome in terms.functions:
        for case in outcome.cases:
            for component in case.distribution.components if isinstance(case.distribution, ir.Mixture) else ():
                alone = replace(outcome, cases=(replace(case, distribution=component),))
                model = replace(terms.model, variables={**terms.model.variables, outcome.name: alone})
                yield terms.with_functions({**terms.functions, outcome: pointwise_function(model, outcome.name)})


def _nearness(terms: ScoredTerms) -> ScoredTerms | None:
    functions = {
        outcome: function for outcome in terms.functions if (function := nearness_function(terms.model, outcome))
    }
    return terms.with_functions(functions) if functions else None
