"""A model's outcome as one predictor runs over its range, in one group or averaged over many."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from modelspec import ir
from modelspec.display.plots.columns import Response
from modelspec.simulate.moments import category_chances
from modelspec.simulate.outcomes import draw_outcome, outcome_mean, outcome_quantile


@dataclass(frozen=True, eq=False)
class Members:
    """The model on the rows of some groups, one group after another. `weights` are (group, x)."""

    response: Response
    evaluator: ir.Evaluator
    weights: NDArray

    def means(self) -> dict[str, NDArray]:
        """(draw, group, x) of the mean, under the name "", or of each category's probability under its name."""
        response, outcome = self.response, self.response.outcome
        if response.is_ordinal or not response.categories:
            return {"": self._by_group(outcome_mean(outcome, self.evaluator)[response.name])}
        chances = category_chances(outcome, self.evaluator)
        return {name: self._by_group(chances[value - response.first]) for value, name in response.categories.items()}

    def new_observations(self, shares: NDArray, wanted: NDArray, rng: np.random.Generator) -> NDArray:
        """(draw, group, x) of each draw's quantile at its share, where that is `wanted`, and 0 elsewhere."""
        outcome, name = self.response.outcome, self.response.name
        if len(outcome.columns) > 1 or ir.event_rank(outcome.cases[0].distribution):
            values = draw_outcome(outcome, self.evaluator, len(shares), rng)[name]
        else:
            values = outcome_quantile(outcome, self.evaluator, shares[:, None], wanted.reshape(len(shares), -1))[name]
        return np.where(wanted, self._by_group(values), 0)

    def _by_group(self, values: NDArray) -> NDArray:
        """A count out of some trials becomes a share."""
        scaled = values if self.response.trials is None else values / self.response.trials
        return scaled.reshape(len(values), *self.weights.shape)


@dataclass(frozen=True, eq=False)
class Sweep:
    """The model at the values `x`, for the data's `rows`. `held` are the other predictors, in words.

    `members` gives the groups that it is averaged over, a block at a time. Their weights add up to 1 at each `x`.
    """

    rows: NDArray
    x: NDArray
    members: Callable[[], Iterable[Members]]
    held: dict[str, str]
    alike: NDArray  # the rows that have the held labels
    index: NDArray = field(default_factory=lambda: np.empty(0))  # the fitted row that is copied, for each `x`
    columns: dict[str, NDArray] = field(default_factory=dict)  # and the values put in its place

    def means(self) -> dict[str, NDArray]:
        """(draw, x) of what `Members.means` gives, averaged over the groups."""
        totals: dict[str, NDArray] = {}
        for members in self.members():
            for name, means in members.means().items():
                totals[name] = totals.get(name, 0) + np.einsum("dgx,gx->dx", means, members.weights)
        return totals

    def new_observations(self, draws: int, rng: np.random.Generator) -> NDArray:
        """Each draw has the same random numbers at every `x`, so that the quantiles make smooth curves."""
        shares, for_group = ((rng.permutation(draws) + 0.5) / draws for _ in range(2))
        values, reached = np.zeros((draws, len(self.x))), np.zeros((1, len(self.x)))
        for members in self.members():
            edges = np.cumsum(np.vstack([reached, members.weights]), axis=0)
            is_chosen = np.diff(for_group[:, None, None] < edges, axis=1)
            if is_chosen.any():
                values += members.new_observations(shares, is_chosen, rng).sum(axis=1)
            reached = edges[-1:]
        return values
