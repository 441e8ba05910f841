"""The states of a recursion in NumPy, for many draws at once."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from modelspec.functions.operations import OPERATIONS, Array
from modelspec.ir.expressions import Apply, Const, Expr, nodes
from modelspec.ir.recursions.linear import LinearRecursion, as_linear
from modelspec.ir.recursions.node import Input, Past, Recursion, work_out

# A step in Python takes about as long as LAPACK does for this many values of a linear recursion.
_FEWEST_TO_STEP_TOGETHER = 300


def states_of(recursion: Recursion, inputs: Sequence[Array]) -> Array:
    """Draws by rows by states. Each input has a leading axis of draws."""
    inputs = [values.reshape(len(values), -1) for values in inputs]
    draws = max(map(len, inputs), default=1)
    values_in_a_step = draws * len(recursion.ages) / (recursion.ages.max() + 1)
    if values_in_a_step < _FEWEST_TO_STEP_TOGETHER and (linear := as_linear(recursion)):
        return _solved(recursion, linear, inputs, draws)
    return _stepped(recursion, inputs, draws)


def _operate(operation: str, *operands: Array) -> Array:
    return OPERATIONS[operation].numpy(*operands)


def _stepped(recursion: Recursion, inputs: Sequence[Array], draws: int) -> Array:
    """One step for all draws and units at once. The longest units come first, so each step is a slice of the rows."""
    lengths = np.bincount(recursion.units)[recursion.units]
    order = np.lexsort((recursion.units, -lengths, recursion.ages))
    counts = np.bincount(recursion.ages)
    starts = (np.cumsum(counts) - counts).tolist()
    states = np.empty((len(recursion.names), len(order), draws))
    values: dict[Expr, Any] = {}
    columns, operations = {}, []
    for node in nodes(*recursion.formulas):
        if isinstance(node, Const):
            values[node] = node.value
        elif isinstance(node, Input) and inputs[node.position].shape[1] == 1:
            values[node] = inputs[node.position].T
        elif isinstance(node, Input):
            columns[node] = inputs[node.position].T[order]
        elif isinstance(node, Apply):
            operations.append((node, OPERATIONS[node.operation].numpy, node.operands))
    for age, count in enumerate(counts.tolist()):
        now = slice(starts[age], starts[age] + count)
        for node, column in columns.items():
            values[node] = column[now]
        for past in recursion.pasts:
            if age < past.steps:
                values[past] = np.full((count, 1), np.nan)
            else:
                start = starts[age - past.steps]
                values[past] = states[past.state, start : start + count]
        for node, function, operands in operations:
            values[node] = function(*[values[operand] for operand in operands])
        for state, formula in enumerate(recursion.formulas):
            states[state, now] = values[formula]
    return states.T[:, np.argsort(order)]


def _solved(recursion: Recursion, linear: LinearRecursion, inputs: Sequence[Array], draws: int) -> Array:
    """For each draw, the states of all the rows in order are the solution of a banded triangular system."""
    from scipy.linalg.lapack import dtbtrs

    order, size = recursion.order, len(recursion.names)
    shape = (draws, len(order))
    solved = np.empty((*shape, size))

    def leaf(node: Input | Past) -> Array:
        return inputs[node.position] if isinstance(node, Input) else solved[..., node.state]

    def spread(formulas: Sequence[Expr]) -> list[Array]:
        return [np.broadcast_to(values, shape) for values in work_out(formulas, leaf, _operate)]

    offsets = np.stack(spread(linear.offsets), axis=-1)[:, order]
    coefficients = spread([term.coefficient for term in linear.terms])
    reaches = [size * term.past.steps + term.state - term.past.state for term in linear.terms]
    readers = [np.flatnonzero(recursion.ages[order] >= term.past.steps) for term in linear.terms]
    band = np.zeros((1 + max(reaches), size * len(order)), order="F")
    for draw in range(draws):
        for term, values, reach, rows in zip(linear.terms, coefficients, reaches, readers, strict=True):
            band[reach, size * rows + term.state - reach] = -values[draw, order[rows]]
        solution, _ = dtbtrs(band, offsets[draw].ravel(), uplo="L", diag="U")
        solved[draw, order] = solution.reshape(-1, size)
    results = np.stack(spread(linear.results), axis=-1)
    # In a band, 0 times what is not finite reaches other units and states.
    spoilt = ~np.isfinite(solved).all(axis=(1, 2))
    if spoilt.any() and (size > 1 or recursion.units.any()):
        some = [values[spoilt] if len(values) > 1 else values for values in inputs]
        results[spoilt] = _stepped(recursion, some, spoilt.sum())
    return results
