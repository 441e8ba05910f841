"""The log-likelihood of observations, a block at a time."""

from collections.abc import Callable, Mapping

import numpy as np

from modelspec import ir
from modelspec.library.operations import Array
from modelspec.workflow.executors import run_on_threads
from modelspec.workflow.likelihood import pointwise_function
from modelspec.workflow.scoring.observations import Index, Observations
from modelspec.workflow.simulation.blocks import Pooled, count_draws, in_blocks, widest

BLOCK_CELLS = 4_000_000  # draws times observations
MOST_THREADS = 4  # each holds a block


def by_block[Result](
    observations: Observations, pooled: Mapping[str, Array], which: Index, use: Callable[[Array], Result]
) -> list[Result]:
    """`use` is given the log-likelihood as (draws, observations), for each run of the ascending positions `which`."""
    step = max(1, BLOCK_CELLS // count_draws(pooled))

    def work(start: int) -> Result:
        return use(_block(observations, pooled, which[start : start + step]))

    if len(which) <= step:
        return [work(0)]
    return run_on_threads(work, range(0, len(which), step), MOST_THREADS)


def log_predictive(observations: Observations, pooled: Mapping[str, Array], which: Index) -> Array:
    """The log of each observation's density, averaged over the draws."""
    return np.concatenate(by_block(observations, pooled, which, log_mean))


def log_mean(terms: Array) -> Array:
    """The log of the mean of `exp(terms)` over draws. A draw with impossible arguments gives a density of 0."""
    peak = np.fmax.reduce(terms, axis=0)
    peak[~np.isfinite(peak)] = 0
    shifted = terms - peak
    np.fmax(np.exp(shifted, out=shifted), 0, out=shifted)
    with np.errstate(divide="ignore"):
        return np.log(shifted.mean(axis=0)) + peak


def _block(observations: Observations, pooled: Mapping[str, Array], which: Index) -> Array:
    model, cells = observations.model, observations.cells[which]
    axis = model.row_axis(observations.dims[:1])
    if axis and axis not in model.coupled and len(which) < len(observations):
        width = observations.mask[0].size
        rows, places = np.unique(observations.rows[which], return_inverse=True)
        pooled, cells = ir.take_draws(model, axis, rows, pooled), places * width + cells % width
        model = ir.take_rows(model, axis, rows)
    functions = [pointwise_function(model, outcome.name) for outcome in observations.outcomes]

    def compute(block: Pooled, count: int) -> Pooled:
        first, *others = (function(block).reshape(count, -1) for function in functions)
        terms = sum(others, first)
        return {"terms": terms if terms.shape[1] == len(cells) else terms[:, cells]}

    return in_blocks(pooled, count_draws(pooled), widest(model, model.variables), compute)["terms"]
