"""The values of a `Solution`: by its closed form if it has one, and otherwise by the engine's solver."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from modelspec.functions.operations import OPERATIONS, Array
from modelspec.ir.equations import Solution, System
from modelspec.ir.linear_equations import closed_form, has_closed_form
from modelspec.ir.row_cells import cells_of

FINER = 100  # times the sampler's accuracy. Values are cheap without gradients, and are wanted far beyond the data.


class Solver:
    """Keeps each system's last solve, since each of its states asks for the same one."""

    def __init__(self) -> None:
        self._last: dict[System, tuple[Array, Array, NDArray, Array]] = {}

    def __call__(self, node: Solution, arguments: Sequence[Array]) -> Array:
        """`arguments` have an axis of draws, and are of one rank."""
        if has_closed_form(node.system):
            value = closed_form(node.system, node.state, _in_numpy, arguments)
            return np.broadcast_to(value, np.broadcast_shapes(*(argument.shape for argument in arguments)))
        shape = np.broadcast_shapes(*(argument.shape for argument in arguments))
        if not np.prod(shape):
            return np.empty(shape)
        time, *columns = (argument.reshape(len(argument), -1) for argument in arguments)
        rows = int(np.prod(shape[1:]))
        firsts, paths = _paths(columns, rows)
        parts = [column[:, firsts] if column.shape[1] > 1 else column for column in columns]
        tables = np.stack([np.broadcast_to(part, (shape[0], len(firsts))) for part in parts], axis=1)
        request, last = (tables, np.broadcast_to(time[0], rows), paths), self._last.get(node.system)
        if last is None or not all(np.array_equal(a, b, equal_nan=True) for a, b in zip(request, last, strict=False)):
            last = self._last[node.system] = (*request, _solved(node.system, *request))
        return last[-1][..., node.state].reshape(shape)


def ode_operation(system: System, pt: Any, make: Callable[..., Any], symbols: list, times: Any, paths: Any) -> Any:
    """The system as an `OdeSolution`, which `make` builds. `symbols` stand for the clock, the states and the inputs."""

    def f(operation: str, *operands: Any) -> Any:
        return OPERATIONS[operation].on_tensors(pt, *operands)

    values = system.values(f, symbols)
    rates = [values[rate] for rate in system.rates]
    return make(symbols, rates, system.switches(f, values), times, paths, system.tolerance)


def _in_numpy(operation: str, *operands: Any) -> Any:
    return OPERATIONS[operation].numpy(*map(np.asarray, operands))


def _paths(columns: list[Array], rows: int) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """A row of each path, and the path of each row. Rows that are alike in two draws are nearly always alike in all."""
    by_row = [column for column in columns if column.shape[1] > 1]
    alike = cells_of((column[draw] for column in by_row for draw in (0, -1)), rows)
    firsts, paths = alike.example, alike.of_row
    if all(np.array_equal(column[:, firsts[paths]], column, equal_nan=True) for column in by_row):
        return firsts, paths
    return np.arange(rows), np.arange(rows)


def _solved(system: System, tables: Array, times: Array, paths: NDArray) -> Array:
    import pytensor.tensor as pt

    from modelspec.engine.graphs import graph_work
    from modelspec.engine.ode_solution import OdeSolution
    from modelspec.engine.solving import solve_for_draws

    with graph_work():
        symbols = [pt.dscalar() for _ in range(system.first_step)]
        ode = ode_operation(replace(system, tolerance=system.tolerance / FINER), pt, OdeSolution, symbols, times, paths)
    return solve_for_draws(ode, tables)
