"""The states of a recursion in NumPy, for many draws at once."""

from collections.abc import Sequence
from itertools import pairwise, starmap
from typing import Any

import numpy as np
from numpy.typing import NDArray

from modelspec.functions.operations import OPERATIONS, Array
from modelspec.ir.expressions import Apply, Const, Expr, nodes
from modelspec.ir.recursions.linear import LinearRecursion, as_linear
from modelspec.ir.recursions.node import Input, Past, Recursion, work_out

# A step in Python takes about as long as LAPACK does for this many values of a linear recursion.
_FEWEST_TO_STEP_TOGETHER = 300
_FULL_STEP = 2000  # values, for which NumPy's work outweighs the cost of calling it
_SHORTEST_STRETCH = 200  # steps, in which a series that keeps 85% of its past forgets all of it
_SETTLED = 1e-14  # a relative change that is no more than rounding makes


def states_of(recursion: Recursion, inputs: Sequence[Array]) -> Array:
    """Draws by rows by states. Each input has a leading axis of draws."""
    inputs = [values.reshape(len(values), -1) for values in inputs]
    draws = max(map(len, inputs), default=1)
    if _values_in_a_step(recursion, draws) < _FEWEST_TO_STEP_TOGETHER and (linear := as_linear(recursion)):
        return _solved(recursion, linear, inputs, draws)
    return _stepped(recursion, inputs, draws)


def _values_in_a_step(recursion: Recursion, draws: int) -> float:
    return draws * len(recursion.ages) / (int(recursion.ages.max()) + 1)


def _operate(operation: str, *operands: Array) -> Array:
    return OPERATIONS[operation].numpy(*operands)


def _stepped(recursion: Recursion, inputs: Sequence[Array], draws: int) -> Array:
    """One step for all draws and units at once.

    A long series with few draws is cut into stretches that step together, each from where the one before it ended in
    the last sweep. Once no end moves, all is as if it had gone in order. That takes two or three sweeps if the series
    forgets its past, and never more than there are stretches.
    """
    length = int(recursion.ages.max()) + 1
    stretches = max(1, min(int(_FULL_STEP / _values_in_a_step(recursion, draws)), length // _SHORTEST_STRETCH))
    turns = recursion.ages % -(-length // stretches)
    order = np.argsort(turns, kind="stable")
    places = np.append(np.argsort(order), len(order))  # the extra row stands for times before the start
    earlier = {past: places[recursion.earlier(past.steps)[order]] for past in recursion.pasts}
    ends = np.concatenate([rows[turns[order] < past.steps] for past, rows in earlier.items()])
    columns = [values.T[order] if values.shape[1] > 1 else values.T for values in inputs]
    states = np.ones((len(recursion.names), len(order) + 1, draws))
    steps = list(starmap(slice, pairwise([0, *np.cumsum(np.bincount(turns)).tolist()])))
    for _ in range(stretches):
        before = states[:, ends]
        _sweep(recursion, columns, earlier, steps, states)
        if np.allclose(states[:, ends], before, rtol=_SETTLED, atol=0, equal_nan=True):
            break
    return states[:, places[:-1]].T


def _sweep(
    recursion: Recursion, columns: Sequence[Array], earlier: dict[Past, NDArray], steps: Sequence[slice], states: Array
) -> None:
    """Fill in `states`, which are by state, row and draw, for each slice of rows in turn."""
    values: dict[Expr, Any] = {}
    by_row: dict[Expr, Array] = {}
    operations = []
    for node in nodes(*recursion.formulas):
        if isinstance(node, Const):
            values[node] = node.value
        elif isinstance(node, Input):
            values[node] = columns[node.position]
            if len(values[node]) > 1:
                by_row[node] = values[node]
        elif isinstance(node, Apply):
            operations.append((node, OPERATIONS[node.operation].numpy, node.operands))
    for now in steps:
        for node, column in by_row.items():
            values[node] = column[now]
        for past, rows in earlier.items():
            values[past] = states[past.state].take(rows[now], axis=0)
        for node, function, operands in operations:
            values[node] = function(*[values[operand] for operand in operands])
        for state, formula in enumerate(recursion.formulas):
            states[state, now] = values[formula]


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
        results[spoilt] = _stepped(recursion, some, int(spoilt.sum()))
    return results
