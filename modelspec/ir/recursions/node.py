"""The node for a recursion, and the placeholders in its formulas."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from modelspec.ir.expressions import Apply, Const, Expr, nodes, substitute

type Mask = NDArray[np.bool_]


@dataclass(frozen=True, eq=False)
class Input(Expr):
    """In a recursion's formulas, this row's value of one of its inputs."""

    position: int


@dataclass(frozen=True, eq=False)
class Past(Expr):
    """In a recursion's formulas, a state's value `steps` back in the same unit. One object stands for each."""

    state: int
    steps: int


@dataclass(frozen=True, eq=False)
class Recursion(Expr):
    """The states `names`, as a matrix with a column for each, worked out one row after another.

    Each has one of the `formulas`, which are elementwise over `Input`s and `Past`s, and never choose a past from
    before a unit's first row. The `inputs` read no state, and are single values or lie along the rows.
    Row r belongs to `units[r]` and comes `ages[r]` steps after that unit's first. No age is skipped.
    """

    names: tuple[str, ...]
    formulas: tuple[Expr, ...]
    inputs: tuple[Expr, ...]
    units: NDArray[np.intp]
    ages: NDArray[np.intp]

    @property
    def operands(self) -> tuple[Expr, ...]:
        return self.inputs

    def with_operands(self, operands: tuple[Expr, ...]) -> Expr:
        return replace(self, inputs=operands)

    @cached_property
    def pasts(self) -> list[Past]:
        return [node for node in nodes(*self.formulas) if isinstance(node, Past)]

    @cached_property
    def order(self) -> NDArray[np.intp]:
        """The rows, unit by unit and in time."""
        return np.lexsort((self.ages, self.units))

    def earlier(self, steps: int) -> NDArray[np.intp]:
        """For each row, the one `steps` back in its unit, or -1."""
        rows = np.empty_like(self.order)
        rows[self.order] = np.roll(self.order, steps)
        return np.where(self.ages >= steps, rows, -1)

    def rows_reading(
        self, formulas: Sequence[Expr], settled: Callable[[Expr], Mask | None]
    ) -> dict[Input | Past, Mask]:
        """The rows in which `formulas` read each placeholder. `settled` gives a test's rows, if the data settle it."""
        rows = dict.fromkeys(formulas, np.ones(len(self.ages), bool))
        for node in reversed(list(nodes(*formulas))):
            passed = [rows[node]] * len(node.operands)
            match node:
                case Apply("where", (Input(at), _, _)) if (holds := settled(self.inputs[at])) is not None:
                    passed[1:] = rows[node] & holds, rows[node] & ~holds
            for operand, mask in zip(node.operands, passed, strict=True):
                rows[operand] = rows[operand] | mask if operand in rows else mask
        return {node: mask for node, mask in rows.items() if isinstance(node, Input | Past)}

    def written_out(self, formula: Expr, past: Callable[[Past], Expr] = lambda node: node) -> Expr:
        """A formula with the inputs in their places, and with what `past` gives for each past."""

        def change(node: Expr) -> Expr:
            if isinstance(node, Past):
                return past(node)
            return self.inputs[node.position] if isinstance(node, Input) else node

        return substitute(formula, change)


def work_out(formulas: Sequence[Expr], leaf: Callable[[Input | Past], Any], operate: Callable[..., Any]) -> list[Any]:
    """The values of a recursion's formulas, where `operate` takes an operation's name and its operands' values."""
    values: dict[Expr, Any] = {}
    for node in nodes(*formulas):
        if isinstance(node, Apply):
            values[node] = operate(node.operation, *(values[operand] for operand in node.operands))
        elif isinstance(node, Const):
            values[node] = node.value[()]
        else:
            assert isinstance(node, Input | Past)
            values[node] = leaf(node)
    return [values[formula] for formula in formulas]
