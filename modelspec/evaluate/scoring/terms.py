"""The log-likelihood of observations, a block at a time."""

from collections.abc import Callable, Mapping, Sequence
from copy import copy

import numpy as np

from modelspec import ir
from modelspec.evaluate.executors import run_on_threads
from modelspec.evaluate.scoring.averages import Average, average, joined
from modelspec.evaluate.scoring.joint_rows import conditional_function, is_joint
from modelspec.evaluate.scoring.observations import Index, Observations
from modelspec.functions.operations import Array
from modelspec.inference.log_likelihood import pointwise_function
from modelspec.inference.summed_likelihood import summed_pointwise
from modelspec.ir import Pooled
from modelspec.ir.facts.ties import ties_of
from modelspec.process import MOST_THREADS
from modelspec.simulate.blocks import count_draws, in_blocks, widest

BLOCK_CELLS = 4_000_000  # draws times observations


class ScoredTerms:
    """The log-likelihood of the observations at the ascending positions `which`, on only the rows that they need.

    It adds up `outcomes`, which are by default those of the observations. Another outcome adds its whole row.
    A row of a joint Normal is given the others; where `left_out_together`, only those that aren't among `which`.
    """

    def __init__(
        self,
        observations: Observations,
        which: Index,
        outcomes: Sequence[ir.Outcome] | None = None,
        left_out_together: bool = False,
    ) -> None:
        model, cells, places = observations.model, observations.cells[which], observations.rows[which]
        self.whole, self.axis = model, model.row_axis(observations.dims[:1])
        self.rows: Index | None = None
        if self.axis and self.axis not in ties_of(model).in_fit and len(which) < len(observations):
            width = observations.mask[0].size
            self.rows, places = np.unique(places, return_inverse=True)
            model, cells = ir.take_rows(model, self.axis, self.rows), places * width + cells % width
        self.model, self.cells, self.places = model, cells, places
        self.scored = observations.outcomes
        self.functions: dict[ir.Outcome, Callable[[Pooled], Array]] = {}
        for outcome in observations.outcomes if outcomes is None else outcomes:
            if is_joint(model, outcome):
                self.functions[outcome] = conditional_function(model, outcome, cells if left_out_together else None)
            else:
                self.functions[outcome] = pointwise_function(model, outcome.name)

    def with_functions(self, functions: dict[ir.Outcome, Callable[[Pooled], Array]]) -> "ScoredTerms":
        """The same sum of other functions of the outcomes' rows."""
        other = copy(self)
        other.functions = functions
        return other

    def cut(self, pooled: Mapping[str, Array]) -> Pooled:
        """Draws for the whole model, cut down to the rows of `model`."""
        if self.axis is None or self.rows is None:
            return dict(pooled)
        return ir.take_draws(self.whole, self.axis, self.rows, pooled)

    def __call__(self, cut: Pooled) -> Array:
        """As (draws, observations), for draws that have been `cut`."""
        return in_blocks(cut, count_draws(cut), widest(self.model, self.model.variables), self._compute)["terms"]

    def _compute(self, block: Pooled, count: int) -> Pooled:
        terms = []
        for outcome, function in self.functions.items():
            if outcome in self.scored:
                by_cell = function(block).reshape(count, -1)
                terms.append(by_cell if by_cell.shape[1] == len(self.cells) else by_cell[:, self.cells])
            else:
                values = function(block)
                terms.append(values.reshape(*values.shape[:2], -1).sum(axis=2)[:, self.places])
        return {"terms": sum(terms[1:], terms[0])}


def by_block[Result](
    observations: Observations,
    pooled: Mapping[str, Array],
    which: Index,
    use: Callable[[Array], Result],
    outcomes: Sequence[ir.Outcome] | None = None,
    is_fitted: bool = True,
) -> list[Result]:
    """`use` is given the log-likelihood as (draws, observations), for each run of the ascending positions `which`.

    `is_fitted` says whether the draws come from a fit to those observations.
    """
    step, summed = max(1, BLOCK_CELLS // count_draws(pooled)), None
    is_own = outcomes is None or set(outcomes) == set(observations.outcomes)
    if is_own and not any(map(observations.is_split, observations.outcomes)):
        summed = summed_pointwise(observations.model, dict(pooled), observations.outcomes, is_fitted)

    def work(start: int) -> Result:
        if summed is not None:
            return use(summed.reshape(len(summed), -1)[:, observations.cells[which[start : start + step]]])
        terms = ScoredTerms(observations, which[start : start + step], outcomes)
        return use(terms(terms.cut(pooled)))

    if len(which) <= step:
        return [work(0)]
    return run_on_threads(work, range(0, len(which), step), MOST_THREADS)


def mean_density(
    observations: Observations, pooled: Mapping[str, Array], which: Index, outcomes: Sequence[ir.Outcome] | None = None
) -> Average:
    """Each observation's density, averaged over the draws as they are."""
    return joined(by_block(observations, pooled, which, average, outcomes, is_fitted=False))
