"""Exact draws of the discrete unknowns, given each draw of the other parameters."""

import sys
from collections.abc import Callable, Iterator, Sequence
from functools import partial

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from modelspec import ir
from modelspec.discrete.elimination import Chain, Step
from modelspec.discrete.summing_out import Sum
from modelspec.functions.operations import Array
from modelspec.ir.facts.discrete import parameters_read
from modelspec.ir.facts.new_points import reads_new_points
from modelspec.simulate.blocks import BLOCK_CELLS

FEWEST_CELLS_ON_TAPE = 1_000_000  # draws times entries, from which recording a tape repays its cost


def draw_unknowns(summed: Sum, pooled: ir.Pooled, draws: int, rng: Generator) -> tuple[ir.Pooled, Array]:
    """The unknowns' draws, and the log of the sum at each draw. Each element is drawn after its neighbours.

    With no other parameters, an element's draws are spread evenly over its distribution, in a random order.
    """
    offsets, totals = np.empty((draws, len(summed.unknowns.owners)), np.int32), np.empty(draws)
    chains, samplers = summed.chains, [_path_sampler(summed.model, chain) for chain in summed.chains]
    roots = [summed.of_steps, *(part for chain in chains for part in (chain.weights, chain.moves))]
    for block, values in by_block(summed, [*roots, *(step.weights for step in summed.steps)], pooled, draws):
        totals[block], count = values[0], len(totals[block])
        for place, (chain, sampler) in enumerate(zip(chains, samplers, strict=True)):
            inputs = (np.broadcast_to(part, (count, part.shape[1])) for part in values[2 * place + 1 : 2 * place + 3])
            results = sampler(np.hstack([*inputs, rng.random((count, len(chain.elements)))]))
            totals[block] += results[:, 0]
            offsets[block, chain.elements] = results[:, 1:]
        for step, weights in zip(summed.steps[::-1], values[::-1], strict=False):
            levels = rng.random((count, len(step.elements)))
            if not pooled:
                levels = rng.permuted((levels + np.arange(count)[:, None]) / count, axis=0)
            offsets[block, step.elements] = _quantiles(step, weights, offsets[block], levels)
    return summed.unknowns.by_name(summed.model, offsets), totals


def _path_sampler(model: ir.Model, chain: Chain) -> Callable[[Array], Array]:
    from modelspec.engine.runner import run
    from modelspec.engine.tape.markov import path_program

    sizes = (model.shape(model.dims_of(part.name))[0] for part in (chain.weights, chain.moves))
    return partial(run, path_program(chain.which, *sizes))


@np.errstate(all="ignore")
def _quantiles(step: Step, log_weights: Array, offsets: NDArray, levels: Array) -> NDArray:
    """The offsets of a step's elements at some `levels`, given those of their neighbours."""
    rows, width = step.kinds, step.shape[-1]
    for neighbours, size in zip(step.neighbours.T, step.shape, strict=False):
        rows = rows * size + offsets[:, neighbours]
    logs = log_weights.reshape(len(log_weights), -1, width)
    places = rows + np.arange(len(logs))[:, None] * logs.shape[1]
    if width == 2:  # NumPy is slow along so short an axis
        first, second = np.fmax(logs[..., 0], -np.inf), np.fmax(logs[..., 1], -np.inf)
        return levels >= (1 / (1 + np.exp(second - first))).ravel()[places]
    logs = np.fmax(logs, -np.inf)
    running = np.cumsum(np.exp(logs - logs.max(axis=-1, keepdims=True)), axis=-1).ravel()
    starts = width * places
    levels = levels * running[starts + width - 1]
    found = np.zeros(levels.shape, np.intp)
    for power in reversed(range((width - 1).bit_length())):  # a binary search for the first total above the level
        further = np.minimum(found + 2**power, width - 1)
        found = np.where(running[starts + further - 1] <= levels, further, found)
    return found


def by_block(
    summed: Sum, roots: Sequence[ir.Expr], pooled: ir.Pooled, draws: int
) -> Iterator[tuple[slice, list[Array]]]:
    """The values of some parts of the sum, for a block of draws at a time."""
    size = summed.size + len(summed.unknowns.owners)
    names = sorted(parameters_read(summed.model, *roots))
    if not names:  # the weights are the same for all draws, and are held once
        size = len(summed.unknowns.owners)
    evaluate = _evaluation(summed.model, roots, names, is_large=size * draws >= FEWEST_CELLS_ON_TAPE)
    length = max(1, BLOCK_CELLS // size)
    for start in range(0, draws, length):
        block = slice(start, start + length)
        yield block, evaluate({name: values if len(values) == 1 else values[block] for name, values in pooled.items()})


def _evaluation(
    model: ir.Model, roots: Sequence[ir.Expr], names: list[str], is_large: bool
) -> Callable[[ir.Pooled], list[Array]]:
    """The function from draws of the parameters `names` to the values of `roots`."""
    if not names:
        values = list(map(ir.Evaluator(model), roots))
        return lambda _: values
    if not (is_large and "pymc" in sys.modules) or any(reads_new_points(model, one) for one in model.outcomes):
        return lambda pooled: list(map(ir.Evaluator(model, pooled), roots))
    import pytensor.tensor as pt

    from modelspec.engine.batch import batch_function
    from modelspec.engine.graphs import graph_work
    from modelspec.pymc_backend.backend import Backend
    from modelspec.pymc_backend.tensors import Tensors

    with graph_work():
        tensors = Tensors(model, Backend())
        inputs = [pt.tensor(dtype="float64", shape=model.shape(model.dims_of(name))) for name in names]
        tensors.variables = dict(zip(names, inputs, strict=True))
        function = batch_function(inputs, [pt.as_tensor(tensors(root)) for root in roots])
    return lambda pooled: function(*(pooled[name] for name in names))
