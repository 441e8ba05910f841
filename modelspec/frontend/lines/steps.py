"""One step of a recursion: its lines, cut into elementwise formulas of the past and the inputs that read no state."""

from collections.abc import Callable, Sequence
from functools import partial, reduce
from itertools import accumulate

from modelspec import ir
from modelspec.frontend.mistakes import Mistake
from modelspec.functions.operations import OPERATIONS
from modelspec.ir.recursions.node import Input, Past
from modelspec.messages import Span

type Elements = list[ir.Expr]  # a formula for each of a row's own values: one, or those of a window or a `c(...)`

_FOLDS = {"sum": "add", "prod": "mul", "min": "minimum", "max": "maximum", "logsumexp": "logaddexp"}


class StepCutter:
    """Cuts the lines of one cycle, each after those that it reads at the present time.

    `steps_back` says how far a lag of a state looks, and `width` how long an expression's last axis is.
    """

    def __init__(
        self,
        states: Sequence[str],
        steps_back: Callable[[ir.Lag], int | None],
        width: Callable[[ir.Expr], int],
    ) -> None:
        self.states, self._steps_back, self._width = states, steps_back, width
        self.lines: dict[str, Elements] = {}
        self.inputs: dict[ir.Expr, Input] = {}
        self._pasts: dict[tuple[int, int], Past] = {}
        self._names: dict[str, ir.Expr] = {}
        self._cut: dict[ir.Expr, Elements | None] = {}  # all that reads a state; None where it can't be a formula

    def add(self, name: str, value: ir.Expr, span: Span) -> None:
        for node in ir.nodes(value):
            if isinstance(node, ir.Ref) and (node.name in self.lines or node.name in self.states):
                self._cut[node] = self.lines.get(node.name)
            elif node not in self._cut and not self._cut.keys().isdisjoint(node.operands):
                self._cut[node] = self._of(node)
        elements = self._cut[value] if value in self._cut else [self.input(value)]
        if elements is None:
            message = f"`{name}` is worked out from its own past, in a way that can't go one step at a time."
            fix = (
                "The past of a recursion can go into arithmetic, comparisons, `ifelse`, functions of numbers, and sums "
                "over a window or a `c(...)`. It can't go into an index, a density, a spline or a summary of all rows."
            )
            raise Mistake("bad-recursion", message, span, fix)
        self.lines[name] = elements

    def input(self, value: ir.Expr) -> ir.Expr:
        """What stands in a formula for a single or per-row value that reads no state."""
        if isinstance(value, ir.Const) and not value.rank:
            return value
        if isinstance(value, ir.Ref):
            value = self._names.setdefault(value.name, value)
        return self.inputs.setdefault(value, Input(len(self.inputs)))

    def _of(self, node: ir.Expr) -> Elements | None:
        match node:
            case ir.Lag(ir.Ref(name)) if name in self.states and (steps := self._steps_back(node)) is not None:
                key = (self.states.index(name), steps)
                return [self._pasts.setdefault(key, Past(*key))] if steps else self.lines.get(name)
            case ir.Take(ir.Apply("transpose", (matrix,)), (ir.Const(position, rank=0),)):
                columns = self._cut.get(matrix)
                return columns and [columns[int(position)]]
        if not isinstance(node, ir.Apply) or any(self._cut.get(operand, ()) is None for operand in node.operands):
            return None
        if node.is_elementwise and OPERATIONS[node.operation].pytensor and node.operation not in ("column", "stack"):
            return self._elementwise(node.operation, node.operands, node.rank)
        return self._along_elements(node)

    def _elementwise(self, operation: str, operands: Sequence[ir.Expr], rank: int) -> Elements | None:
        if rank > 2 or any(0 < operand.rank < rank for operand in operands if operand in self._cut):
            return None
        lists = [self._elements(operand, rank) for operand in operands]
        size = max(map(len, lists))
        return [_applied(operation, *(own[place % len(own)] for own in lists)) for place in range(size)]

    def _elements(self, value: ir.Expr, rank: int = 2) -> Elements:
        """Those of an operand of a per-row value that has this rank."""
        if value in self._cut:
            return self._cut[value] or []
        if rank == 1 or not value.rank:
            return [self.input(value)]
        match value:
            case ir.Apply("column" | "stack", parts):
                return [self.input(part) for part in parts]
        table = value if value.rank == 1 else ir.apply("transpose", value)
        return [self.input(ir.take(table, place)) for place in range(self._width(value))]

    def _along_elements(self, node: ir.Apply) -> Elements | None:
        """An operation on the few values that each row has."""
        operation, operands, first = node.operation, node.operands, node.operands[0]
        if operation in ("stack", "column") and node.rank == 2:
            return [self._elements(operand, 1)[0] for operand in operands]
        if operation == "matvec" and first.rank == 2 and operands[1] not in self._cut:
            return [_applied("add", *self._elementwise("mul", operands, 2) or [])]
        if any(operand.rank != 2 for operand in operands):
            return None
        values = self._elements(first)
        match operation:
            case "concatenate":
                return [element for operand in operands for element in self._elements(operand)]
            case "mean":
                return [_applied("add", *values) / len(values)]
            case "cumsum":
                return list(accumulate(values))
            case "softmax":
                total = reduce(partial(_applied, "logaddexp"), values)
                return [_applied("exp", value - total) for value in values]
            case _ if operation in _FOLDS:
                return [reduce(partial(_applied, _FOLDS[operation]), values)]
        return None


def _applied(operation: str, *operands: ir.Expr) -> ir.Expr:
    is_lone_term = operation == "add" and len(operands) == 1
    return operands[0] if is_lone_term else ir.apply(operation, *operands)
