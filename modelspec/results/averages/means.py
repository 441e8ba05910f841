"""The mean of some quantities over the rows of each cell, in each draw. Distinct rows are worked out once."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from numpy.typing import NDArray

from modelspec import ir
from modelspec.functions.operations import Array
from modelspec.inference.posterior import Posterior
from modelspec.predict import Predictive, Rebound, SomeDraws
from modelspec.predict.integration import RandomInput, Rule
from modelspec.results.averages.rows import require_same_length
from modelspec.simulate.forward import Forward


@dataclass(frozen=True, eq=False)
class WeightedRows:
    """A model on the rows along `axis`, each of which adds its `weights` times its value to one of the `cells`."""

    rebound: Rebound
    axis: str | None
    cells: NDArray[np.intp]
    weights: Array

    def predictive(self, draws: Posterior | SomeDraws) -> Predictive:
        """Every setting gets the same random numbers, so that noise cancels in a contrast."""
        return Predictive(draws, self.rebound, draws.seed)

    def sums(
        self, predictive: Predictive, values: Callable[[Forward], Array], inputs: Sequence[RandomInput], rule: Rule
    ) -> Array:
        """(draws, cells, elements), from `values` as (draws or 1, rows, elements), with the `inputs` integrated out."""
        task = partial(self._block_sums, values, inputs, rule)
        total = np.empty(0)
        for rows, block in predictive.blocks(self.axis, task, lambda rows, block: (rows, block["sums"])):
            if not total.size:
                total = np.zeros((predictive.draws, self.cells.max() + 1, block.shape[-1]))
            total[:, np.unique(self.cells if self._is_one_row else self.cells[rows])] += block
        return total

    @property
    def _is_one_row(self) -> bool:
        """Whether one row of the model serves all the cells."""
        return self.axis is None or self.rebound.model.axes[self.axis].size == 1

    @np.errstate(all="ignore")
    def _block_sums(
        self, values: Callable[[Forward], Array], inputs: Sequence[RandomInput], rule: Rule, forward: Forward
    ) -> ir.Pooled:
        if inputs:
            found = sum(weight[..., None] * values(run) for run, weight in rule.runs(forward, inputs))
        else:
            found = values(forward)
        assert isinstance(found, np.ndarray)
        if self._is_one_row:
            sums = np.bincount(self.cells, self.weights)[:, None] * found
        else:
            rows = forward.model.axes[str(self.axis)].labels - 1
            cells, weights = self.cells[rows], self.weights[rows]
            if not weights.all():  # such a row may have no value
                found = np.where(weights[:, None] == 0, 0, found)
            if cells.min() == cells.max():
                sums = np.einsum("dre,r->de", found, weights)[:, None]
            else:
                order = np.argsort(cells, kind="stable")
                starts = np.unique(cells[order], return_index=True)[1]
                sums = np.add.reduceat(found[:, order] * weights[order, None], starts, axis=1)
        return {"sums": np.broadcast_to(sums, (forward.draws, *sums.shape[1:]))}


def weighted_rows(rebound: Rebound, axis: str | None, cells: NDArray[np.intp], weights: Array) -> WeightedRows:
    """Rows of a cell that the model can't tell apart become one, with their total weight."""
    model = rebound.model
    size = model.axes[axis].size if axis else 1
    require_same_length(size, len(cells))
    if axis is None or size == 1:
        return WeightedRows(rebound, axis, cells, weights)
    if len(cells) == 1:
        cells, weights = np.zeros(size, np.intp), np.broadcast_to(weights / size, size)
    if (alike := rebound.alike_rows(axis, cells)) is not None:
        cells, weights = cells[alike.example], alike.sums(weights)
        model = ir.take_rows(model, axis, alike.example)
    numbered = replace(model.axes[axis], labels=np.arange(1, len(cells) + 1))  # so that a block knows its rows
    model = replace(model, axes={**model.axes, axis: numbered})
    return WeightedRows(replace(rebound, model=model), axis, cells, weights)
