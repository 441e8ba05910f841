"""An expression's values at the few elements of one time step, for all draws at once.

All that reads no stepped variable is worked out beforehand, for every time. What is left is a few array operations.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from modelspec import ir
from modelspec.functions.operations import OPERATIONS, Array
from modelspec.ir.row_selection import along_rows
from modelspec.simulate.errors import CannotSimulate

type Index = tuple[NDArray[np.intp], ...]  # for each leading axis, the position of each element; -1 for none
type AtStep = Callable[[slice], Array]  # from a stretch of the elements to (draws, elements, ...)


@dataclass
class StepValues:
    """`states` hold the values so far of the stepped variables. `formulas` are of the definitions that read them.

    `reads` gathers the elements of states that the expressions so far read.
    """

    evaluator: ir.Evaluator
    states: Mapping[str, Array]
    formulas: Mapping[str, ir.Expr]
    reads: list[tuple[str, Index]] = field(default_factory=list)

    def is_stepped(self, node: ir.Expr) -> bool:
        names = {part.name for part in ir.nodes(node) if isinstance(part, ir.Ref)}
        return bool(names & {*self.states, *self.formulas})

    def at(self, node: ir.Expr, index: Index) -> AtStep:
        """`node` at the elements `index`. With an empty index, it is the same for all of them, and has no such axis."""
        if not self.is_stepped(node):
            return _picking(self.evaluator(node), index)
        match node:
            case ir.Ref(name) if name in self.states:
                self.reads.append((name, index))
                return _picking(self.states[name], index)
            case ir.Ref(name):
                return self.broadcast(self.formulas[name], index, node.rank)
            case ir.Take(ir.Apply("transpose", (matrix,)), (ir.Const(column),)) if node.rank == 1 and not column.ndim:
                rows = self.at(matrix, index)
                return lambda stretch: rows(stretch)[..., int(column)]
            case ir.Take(base, positions) if self.is_stepped(base):
                return self._taken(base, positions, index)
            case ir.Apply("where", (test, _, _)) if test.rank == len(index) == 1 and not self.is_stepped(test):
                holds = _picking(self.evaluator(test), index)(slice(None))[0] != 0
                own = [(np.where(mask, index[0], -1),) for mask in (holds, ~holds)]
                indexes = (index, *own)
                operands = [
                    self.broadcast(part, at, node.rank) for part, at in zip(node.operands, indexes, strict=True)
                ]
            case ir.Apply() if node.is_elementwise:
                operands = [self.broadcast(operand, index, node.rank) for operand in node.operands]
            case _:
                operands = self._by_row(node, index)
        return self._combined(node, operands)

    def _combined(self, node: ir.Expr, operands: list[AtStep]) -> AtStep:
        """An operation is called directly, since an evaluator would take most of a step's time."""
        if isinstance(node, ir.Apply):
            operation = OPERATIONS[node.operation]
            line_up = ir.aligned if operation.broadcasts else list
            return lambda stretch: operation.numpy(*line_up([operand(stretch) for operand in operands]))
        names = [f"#{number}" for number in range(len(operands))]
        alone = node.with_operands(
            tuple(ir.Ref(name, rank=own.rank) for name, own in zip(names, node.operands, strict=True))
        )

        def value(stretch: slice) -> Array:
            values = {name: operand(stretch) for name, operand in zip(names, operands, strict=True)}
            return ir.Evaluator(self.evaluator.model, values)(alone)

        return value

    def broadcast(self, node: ir.Expr, index: Index, rank: int) -> AtStep:
        """`node` as a part of a value that has `rank` axes, with which it lines up from the right."""
        return self.at(node, index[rank - node.rank :])

    def _by_row(self, node: ir.Expr, index: Index) -> list[AtStep]:
        if isinstance(node, ir.Apply | ir.LogDensity):
            carried = along_rows(node)
        else:
            carried = [operand.rank > 0 for operand in node.operands]
            carried[0] = isinstance(node, ir.Lookup) and carried[0]
        if len(index) > 1 or (index and not any(carried)):
            raise CannotSimulate("a line that reads the whole of a series while it is being drawn")
        return [self.at(operand, index if along else ()) for operand, along in zip(node.operands, carried, strict=True)]

    def _taken(self, base: ir.Expr, positions: tuple[ir.Expr, ...], index: Index) -> AtStep:
        rank = max(position.rank for position in positions)
        if any(map(self.is_stepped, positions)) or rank > len(index) or rank > 1:
            raise CannotSimulate("a line that picks from a series by an unknown, while it is being drawn")
        values = [self.evaluator(position)[0] for position in positions]
        if not index:
            single = self.at(base, tuple(value.astype(np.intp)[None] for value in values))
            return lambda _: single(slice(None))[:, 0]
        picked = [value[index[0]] if value.ndim else np.full(len(index[0]), value) for value in values]
        is_lacking = np.isnan(sum(picked)) | (index[0] < 0)
        return self.at(base, (*(np.where(is_lacking, -1, at).astype(np.intp) for at in picked), *index[rank:]))


def _picking(whole: Array, index: Index) -> AtStep:
    """An axis of length 1 is the same for all."""
    if not index:
        return lambda _: whole
    positions = [at if size > 1 else np.zeros_like(at) for at, size in zip(index, whole.shape[1:], strict=False)]
    if len(positions) == 1:
        only = positions[0]
        return lambda stretch: whole[:, only[stretch]]
    every_draw: Any = slice(None)
    return lambda stretch: whole[every_draw, *(at[stretch] for at in positions)]
