"""Named vectors of log densities, and sums of their entries."""

from dataclasses import replace

import numpy as np

from modelspec import ir
from modelspec.discrete.unknowns import Index
from modelspec.messages import Span


class Sheet:
    """The steps of a sum, as definitions to be added to a model. With `merges`, what is equal is worked out once."""

    def __init__(self, model: ir.Model, merges: bool) -> None:
        self._model, self.merges = model, merges
        self._axes: dict[str, ir.Axis] = {}
        self._definitions: dict[str, ir.Variable] = {}
        self.sizes: dict[ir.Expr, int] = {}

    def define(self, kind: str, value: ir.Expr, size: int, span: Span) -> ir.Ref:
        """A name for a vector."""
        name = self._model.fresh_name(f"{kind}_{len(self._definitions) + 1}")
        axis = ir.Axis(self._model.fresh_name(f"{name}_dim"), "positions", np.arange(1, size + 1))
        self._axes[axis.name] = axis
        self._definitions[name] = ir.Definition(name, (axis.name,), value, span)
        reference = ir.Ref(name, rank=1)
        self.sizes[reference] = size
        return reference

    def added_to(self, model: ir.Model) -> ir.Model:
        return replace(model, axes={**model.axes, **self._axes}, variables={**model.variables, **self._definitions})

    def gathered(self, source: ir.Ref, taken: Index, into: Index, size: int) -> ir.Expr:
        """`size` sums, with the entry `taken[i]` of `source` added to the sum `into[i]`."""
        pairs, times = np.unique(into * self.sizes[source] + taken, return_counts=True)
        into, taken = np.divmod(pairs, self.sizes[source])
        entries: ir.Expr = ir.take(source, ir.const(taken))
        if (times > 1).any():
            entries = entries * ir.const(times)
        if np.array_equal(into, np.arange(size)):
            return entries
        return ir.apply("add_by_group", entries, ir.const(into), ir.const(np.zeros(size)))


def as_matrix(vector: ir.Expr, rows: int, columns: int) -> ir.Expr:
    return ir.take(vector, ir.const(np.arange(rows * columns).reshape(rows, columns)))
