"""The native solver's values for many draws at once."""

import numpy as np
from numpy.typing import NDArray

from modelspec.engine.graphs import graph_work
from modelspec.engine.ode_solution import OdeSolution
from modelspec.engine.runner import run
from modelspec.engine.tape.bounds import UNKNOWN
from modelspec.engine.tape.equations import solution
from modelspec.engine.tape.indexing import view
from modelspec.engine.tape.nodes import recording, variable
from modelspec.engine.tape.program import assemble
from modelspec.engine.tape.tracing import trace


def solve_for_draws(ode: OdeSolution, tables: NDArray[np.float64]) -> NDArray[np.float64]:
    """The states by draw, row and state. `tables` has the operation's arguments by draw, argument and path."""
    draws, count, paths = tables.shape
    with graph_work(), recording():
        point = variable(count * paths, UNKNOWN)
        columns = [view(point, place * paths, paths) for place in range(count)]
        program = assemble(point, solution(ode, columns, (), trace))
    return run(program, tables.reshape(draws, -1)).reshape(draws, len(ode.times), len(ode.rates))
