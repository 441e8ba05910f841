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
    overwrite: bool = False,
) -> dict[str, Array]:
    """A block of draws at a time, since a Gaussian process makes matrices for each draw.

    `derive` gives a block's draws of the parameters that `rewritten` defines, if NumPy is not to work them out.
    With `overwrite`, those take the place in memory of any in `pooled` that they replace.
    """
    derived = [parameter for parameter in written.parameters if parameter.name not in pooled]
    count = len(next(iter(pooled.values())))
    kept = [parameter.name for parameter in written.parameters if parameter.name in pooled]
    spare = [draws for name, draws in pooled.items() if overwrite and name not in kept and draws.flags.writeable]
    values = {name: pooled[name] for name in kept}
    for parameter in derived:
        shape = (count, *written.shape(parameter.dims))
        place = next((place for place, draws in enumerate(spare) if draws.shape == shape), None)
        values[parameter.name] = np.empty(shape) if place is None else spare.pop(place)
    step = max(1, BLOCK_ENTRIES // max(_entries(rewritten, derived), _matrix_entries(written)))
    for start in range(0, count, step):
        block = slice(start, start + step)
        given = {name: draws[block] for name, draws in pooled.items()}
        evaluator = ir.Evaluator(rewritten, derive(given) if derive else given)
        found = {parameter.name: evaluator.variable(parameter.name).copy() for parameter in derived}
        for name, draws in found.items():
            values[name][block] = draws
    views = [name for name, draws in values.items() if not draws.flags.owndata]
    if sum(values[name].size for name in views) < sum(draws.size for draws in pooled.values()) / 2:
        values |= {name: values[name].copy() for name in views}  # they would keep all the sampled draws in memory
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
