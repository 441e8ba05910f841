"""A model's differential equations, and which rows lie on one path of their solution."""

import numpy as np
from numpy.typing import NDArray

from modelspec.ir.equations import Solution, System
from modelspec.ir.evaluate import known_value
from modelspec.ir.expressions import Apply, Expr, Ref, Take, nodes
from modelspec.ir.linear_equations import has_closed_form
from modelspec.ir.model import Definition, Model
from modelspec.ir.row_cells import cells_of
from modelspec.ir.row_selection import along_rows

WHERE_SOLVER_STOPS = (
    "The solver stops where a state grows without limit, where a rate is undefined, or after many thousands of steps, "
    "as when a test of a state flips back and forth."
)


def states_of(model: Model) -> dict[System, list[tuple[Definition, Solution]]]:
    """For each system, the definitions of its states."""
    found: dict[System, list[tuple[Definition, Solution]]] = {}
    for definition in model.definitions:
        if isinstance(solution := definition.value, Solution) and solution.name == definition.name:
            found.setdefault(solution.system, []).append((definition, solution))
    return found


def paths_of(model: Model, solution: Solution, rows: int) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """A row of each path, and the path of each row. A path's rows have the same starts and inputs in every draw."""
    keys: list[NDArray] = [np.zeros((rows, 1))]
    pending, seen = list(solution.arguments[1:]), set[Expr]()
    while pending:
        node = pending.pop()
        if node in seen or not node.rank:
            continue
        seen.add(node)
        if model.is_known(node):
            values = known_value(model, node)
            keys.append(np.broadcast_to(values.reshape(len(values), -1), (rows, values[0].size)))
        elif parts := _parts_by_row(model, node):
            pending += parts
        else:
            keys.append(np.arange(rows)[:, None])
    paths = cells_of(np.hstack(keys).T, rows)
    return paths.example, paths.of_row


def _parts_by_row(model: Model, node: Expr) -> list[Expr]:
    """What makes one of its rows differ from another. Nothing if that is the row itself."""
    match node:
        case Ref(name) if isinstance(owner := model.owners[name], Definition):
            return [owner.value]
        case Take(positions=positions):
            return [position for position in positions if position.rank]
        case Apply(arguments=arguments):
            return [argument for argument, along in zip(arguments, along_rows(node), strict=True) if along]
    return []


def solved_states(model: Model) -> list[tuple[Definition, Solution]]:
    """The states that take a solver, since their system has no closed form."""
    return [state for system, states in states_of(model).items() if not has_closed_form(system) for state in states]


def reads_solver(model: Model, *expressions: Expr) -> bool:
    """Whether the expressions read, at any remove, a state that takes a solver."""
    read = model.ancestors(*expressions)
    formulas = [definition.value for definition in model.definitions if definition.name in read]
    parts = nodes(*expressions, *formulas)
    return any(isinstance(node, Solution) and not has_closed_form(node.system) for node in parts)
