"""The states of differential equations as tensors."""

from collections.abc import Callable, Hashable, Sequence

import numpy as np

from modelspec import ir
from modelspec.engine.ode_solution import OdeSolution
from modelspec.ir.equations import structure_of
from modelspec.ir.facts.paths import paths_of
from modelspec.ir.facts.ties import leading_axis
from modelspec.ir.row_selection import Rows
from modelspec.ir.solving import ode_operation
from modelspec.pymc_backend.backend import Backend, Tensor, real


class Solutions:
    """Each system is solved once, for all its states and rows."""

    def __init__(self, model: ir.Model, backend: Backend) -> None:
        self._model, self._backend = model, backend
        self._solved: dict[Hashable, Tensor] = {}

    def plan(self, node: ir.Solution) -> tuple[Sequence[tuple[ir.Expr, Rows | None]], Callable[..., Tensor]]:
        """The arguments to work out, each on a row of each path, and the state as a function of them."""
        model, backend = self._model, self._backend
        key = (node.system, *map(structure_of, node.arguments))
        times = np.atleast_1d(ir.known_value(model, node.arguments[0]))
        if axis := leading_axis(model, node):
            times = np.broadcast_to(times, model.axes[axis].size)
        firsts, paths = paths_of(model, node, len(times))
        one_of_each = Rows(firsts, "first_of_path")

        def state(*columns: Tensor) -> Tensor:
            if key not in self._solved:
                arrays = backend.array(times, node.system.clock), backend.array(paths, "path")
                ode = ode_operation(node.system, backend.pt, backend.helper(OdeSolution), self._symbols(node), *arrays)
                columns = tuple(
                    column[0] if np.ndim(real(column)) and len(firsts) == 1 else column for column in columns
                )
                self._solved[key] = backend.named(backend.named(ode, "equations")(*columns), "states")
            return self._solved[key][slice(None) if node.rank else 0, node.state]

        return [(argument, one_of_each if argument.rank else None) for argument in node.arguments[1:]], state

    def _symbols(self, node: ir.Solution) -> list[Tensor]:
        """Scalars for the right sides. In a script, each input's is named after what it is made from."""
        system, backend = node.system, self._backend
        names = [system.clock, *system.states]
        for argument in node.arguments[2 + len(system.states) :]:
            read = (part.name for part in ir.nodes(argument) if isinstance(part, ir.Ref | ir.Data))
            names.append(next(read, "input"))
        return [backend.named(backend.pt.dscalar(), f"{name}_symbol") for name in names]
