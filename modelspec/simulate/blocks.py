"""Keeping arrays small: samples of rows, and blocks of draws."""

import math
from collections.abc import Callable, Iterable, Mapping

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from modelspec import ir
from modelspec.functions.operations import Array
from modelspec.ir import Pooled
from modelspec.ir.facts.ties import ties_of
from modelspec.messages import Problem, SpecError

BLOCK_CELLS = 2_000_000
MOST_CELLS = 500_000_000  # in all the draws that one call returns


def row_sample(model: ir.Model, most: int, rng: Generator) -> tuple[str | None, NDArray[np.intp]]:
    """At most `most` rows of the longest axis that can be cut, in order. The axis is None where none need be."""
    long = [name for name, axis in model.axes.items() if axis.kind == "rows" and axis.size > most]
    name = max(
        (name for name in long if name not in ties_of(model).anywhere),
        key=lambda one: model.axes[one].size,
        default=None,
    )
    if name is None:
        return None, np.arange(0)
    return name, np.sort(rng.choice(model.axes[name].size, most, replace=False))


def count_draws(pooled: Mapping[str, Array]) -> int:
    return max(map(len, pooled.values()), default=1)


def widest(model: ir.Model, names: Iterable[str]) -> int:
    """The most elements that one draw of any of the variables has."""
    return max([1, *(_cells(model, model.owners[name]) for name in names if name in model.owners)])


def _cells(model: ir.Model, variable: ir.Variable) -> int:
    """A long vector that is drawn as one, such as a Gaussian process, has a covariance matrix behind it."""
    shape = model.shape(variable.dims)
    lines = [case.distribution for case in getattr(variable, "cases", ())] + (
        [variable.prior] if isinstance(variable, ir.Parameter) else []
    )
    return max(math.prod(shape), shape[-1] ** 2 if any(map(ir.event_rank, lines)) else 0)


def in_blocks(pooled: Mapping[str, Array], draws: int, width: int, compute: Callable[[Pooled, int], Pooled]) -> Pooled:
    """`compute(some of the draws, their count)`, joined, where one draw takes arrays of `width` elements."""
    step = max(1, BLOCK_CELLS // width)
    if step >= draws:
        return compute(dict(pooled), draws)
    joined: Pooled = {}
    for start in range(0, draws, step):
        block = {name: value if len(value) == 1 else value[start : start + step] for name, value in pooled.items()}
        for name, value in compute(block, min(step, draws - start)).items():
            if name not in joined:
                joined[name] = np.empty((draws, *value.shape[1:]))
            joined[name][start : start + step] = value
    return joined


def check_cells(model: ir.Model, names: Iterable[str], draws: int, fix: str) -> None:
    cells = draws * sum(math.prod(model.shape(model.dims_of(name))) for name in names)
    if cells > MOST_CELLS:
        raise SpecError(Problem("too-large", f"That is {cells:,} numbers, and the limit is {MOST_CELLS:,}.", fix=fix))
