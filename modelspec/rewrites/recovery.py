"""From draws of a rewritten model back to the parameters as written."""

import math
from collections.abc import Callable, Mapping

import numpy as np

from modelspec import ir
from modelspec.functions.operations import Array

BLOCK_ENTRIES = 1_000_000


def recover(
    written: ir.Model,
    rewritten: ir.Model,
    pooled: Mapping[str, Array],
    derive: Callable[[ir.Pooled], ir.Pooled] | None = None,
) -> dict[str, Array]:
    """A block of draws at a time, since a Gaussian process makes matrices for each draw.

    `derive` gives a block's draws of the parameters that `rewritten` defines, if NumPy is not to work them out.
    """
    derived = [parameter for parameter in written.parameters if parameter.name not in pooled]
    count = len(next(iter(pooled.values())))
    values = {**pooled, **{one.name: np.empty((count, *written.shape(one.dims))) for one in derived}}
    step = max(1, BLOCK_ENTRIES // max(_entries(rewritten, derived), _matrix_entries(written)))
    for start in range(0, count, step):
        block = slice(start, start + step)
        given = {name: draws[block] for name, draws in pooled.items()}
        evaluator = ir.Evaluator(rewritten, derive(given) if derive else given)
        for parameter in derived:
            values[parameter.name][block] = evaluator.variable(parameter.name)
    kept = [parameter.name for parameter in written.parameters if parameter.name in pooled]
    if sum(pooled[name].size for name in kept) < sum(draws.size for draws in pooled.values()) / 2:
        values |= {name: pooled[name].copy() for name in kept}  # a view would keep all the sampled draws in memory
    return {parameter.name: values[parameter.name] for parameter in written.parameters}


def _entries(model: ir.Model, derived: list[ir.Parameter]) -> int:
    """Roughly the largest array that one draw needs. All draws share a constant matrix that multiplies a vector."""
    used = model.ancestors(*(ir.Ref(parameter.name) for parameter in derived))
    values = [one.value for one in model.definitions if one.name in used]
    every = list(ir.nodes(*values))
    shared = {node.arguments[0] for node in every if isinstance(node, ir.Apply) and node.operation == "matvec"}
    constants = [node.value.size for node in every if isinstance(node, ir.Const) and node not in shared]
    return max([1, *constants, *(math.prod(model.shape(model.dims_of(name))) for name in used)])


def _matrix_entries(model: ir.Model) -> int:
    """The size of the largest covariance matrix of a Gaussian process."""
    processes = [function for function in model.functions.values() if isinstance(function, ir.GaussianProcess)]
    return max((len(process.nodes.value) ** 2 for process in processes), default=1)
