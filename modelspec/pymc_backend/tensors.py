"""Expressions of the IR as tensors, on all rows or on some."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from modelspec import ir
from modelspec.functions.operations import OPERATIONS, SPARSE_OPERATIONS
from modelspec.ir.facts.new_points import is_at_new_points, is_extension
from modelspec.ir.linear_equations import closed_form, has_closed_form
from modelspec.ir.row_selection import Rows, along_rows, rows_where
from modelspec.messages import Problem, SpecError
from modelspec.pymc_backend.backend import Backend, Tensor, real
from modelspec.pymc_backend.classes import PymcArgument, plain_call
from modelspec.pymc_backend.equations import Solutions
from modelspec.pymc_backend.expansion import expand
from modelspec.pymc_backend.facts import Facts
from modelspec.pymc_backend.markov import ForwardAlgorithm
from modelspec.pymc_backend.recursions import plan_recursion
from modelspec.pymc_backend.sparse import SparseOperation
from modelspec.pymc_backend.sums import regroup

type Task = tuple[ir.Expr, Rows | None]
type Plan = tuple[Sequence[Task], Callable[..., Tensor]]  # what to compute first, and how to combine it

_PYMC_FUNCTIONS = {"lpdf": "logp", "lcdf": "logcdf", "lccdf": "logccdf"}
_NEW_POINT = Problem(
    "new-point",
    "A definition reads a `GP` at a point that is not in the data, which a PyMC model can't do.",
    fix='Remove that definition, and ask the fit for it: `fit.estimate("f(25)")`.',
)


class Tensors:
    """`variables` holds the tensor of each parameter, and of any other variable that is not to be computed.

    A choice of rows is carried down to the data and parameters, so that other rows are never evaluated.
    """

    def __init__(self, model: ir.Model, backend: Backend) -> None:
        self.model, self.backend, self.facts = model, backend, Facts(model)
        self.variables: dict[str, Tensor] = {}
        self._done: dict[Task, Tensor] = {}
        self._definitions: dict[tuple[str, Rows | None], Tensor] = {}
        self._lagged: dict[bytes, Rows] = {}
        self._columns: dict[str, ir.Expr] = {}
        self._expanded: dict[ir.Expr, ir.Expr] = {}
        self._solutions = Solutions(model, backend)

    def __call__(self, expression: ir.Expr, rows: Rows | None = None) -> Tensor:
        """`rows` are along the expression's first axis."""
        root = _task(expression, rows)
        pending, plans = [root], dict[Task, Plan]()
        while pending:  # no recursion: definitions can form a long chain
            if (task := pending[-1]) in self._done:
                pending.pop()
            elif task not in plans:
                plans[task] = self._plan(*task)
                pending += reversed(plans[task][0])
            else:
                needed, combine = plans.pop(task)
                self._done[task] = combine(*(self._done[one] for one in needed))
        return self._done[root]

    def argument(self, argument: PymcArgument, rows: Rows | None, rank: int) -> Tensor:
        """An argument of a distribution whose rows have `rank` axes."""
        return self(argument.value, rows if argument.value.rank - argument.rank == rank else None)

    def constant(self, node: ir.Expr, rows: Rows | None, name: str = "") -> Tensor:
        """A known expression as an array or a number."""
        values = _picked(self.facts.value(node), rows)
        return self.backend.array(values, name or self._name_for(node, "values")) if values.ndim else values[()]

    def spread(self, value: Tensor, shape: tuple[int, ...]) -> Tensor:
        """`value` broadcast to `shape`, if it needs to be."""
        own = _static_shape(value)
        if len(own) == len(shape) and all(mine != 1 or size == 1 for mine, size in zip(own, shape, strict=True)):
            return value
        return self.backend.pt.broadcast_to(value, shape)

    def _plan(self, node: ir.Expr, rows: Rows | None) -> Plan:
        if self._is_constant(node):
            return (), lambda: self.constant(node, rows)
        match node:
            case ir.Data(name):
                return (), lambda: self._select(self.backend.array(self.facts.value(node), name), rows)
            case ir.Ref(name):
                return self._reference(node, self.model.owners[name], rows)
            case ir.Lag(base, (ir.Const(positions),)) if positions.ndim and (earlier := self._earlier(positions, rows)):
                return _same_as(base, earlier)
            case ir.Take():
                return self._take(node, rows)
            case ir.Recursion():
                return self._recursion(node, rows)
            case ir.LogDensity():
                return self._density(node, rows)
            case ir.Solution():
                return self._solution(node, rows)
        assert isinstance(node, ir.Apply)
        if node.operation in ("add", "mul"):
            if (grouped := regroup(self.facts, node, lean=not self.backend.idiomatic)) is not node:
                return _same_as(grouped, rows)
        elif node.operation == "where" and (plan := self._branches(node, rows)):
            return plan
        elif node.operation == "fill" and not rows:
            return self._filled(*node.arguments)
        elif is_extension(node):
            if is_at_new_points(self.model, node):
                raise SpecError(_NEW_POINT)
            return _same_as(node.arguments[0], rows)
        return self._by_operands(node, rows, lambda *operands: self._operate(node.operation, operands))

    def _operate(self, operation: str, operands: Sequence[Tensor]) -> Tensor:
        if operation in ("add", "mul") and len(operands) > 2 and not self.backend.idiomatic:
            return getattr(self.backend.pt, operation)(*operands)
        if operation == "stack":
            shape, *others = set(map(_static_shape, operands))
            if not others and None not in shape:  # nothing to broadcast
                return self.backend.pt.stack(list(operands), **({"axis": -1} if shape else {}))
        if operation == "forward":
            return ForwardAlgorithm()(*operands)
        if operation in SPARSE_OPERATIONS:
            return SparseOperation(operation)(*operands)
        return OPERATIONS[operation].on_tensors(self.backend.pt, *operands)

    def _by_operands(self, node: ir.Apply | ir.LogDensity, rows: Rows | None, combine: Callable[..., Tensor]) -> Plan:
        carried = along_rows(node)
        if rows and not any(carried):
            return [(node, None)], lambda whole: self._select(whole, rows)
        return [_task(one, rows if along else None) for one, along in zip(node.operands, carried, strict=True)], combine

    def _is_constant(self, node: ir.Expr) -> bool:
        """A script shows its work on the data where it can, so that other data can be put in."""
        if not self.facts.known(node):
            return False
        if self.backend.precomputes or isinstance(node, ir.Const | ir.Lookup | ir.LogDensity | ir.Recursion):
            return True
        return isinstance(node, ir.Apply) and (
            OPERATIONS[node.operation].pytensor is None or all(isinstance(one, ir.Const) for one in node.operands)
        )

    def _name_for(self, node: ir.Expr, kind: str) -> str:
        """A name for an array that was worked out from the data."""
        if self.backend.precomputes:
            return kind
        sources = [one.name for one in ir.nodes(node) if isinstance(one, ir.Data | ir.Ref)]
        return f"{sources[0]}_{kind}" if sources else kind

    def _select(self, value: Tensor, rows: Rows | None) -> Tensor:
        if rows is None or _static_shape(value)[0] == 1:
            return value
        return value[self._index(rows.index, rows.name)]

    def _index(self, positions: NDArray, name: str, alone: bool = True) -> Any:
        if not positions.ndim:
            return int(positions)
        if alone and positions.ndim == 1 and len(positions) and (np.diff(positions) == 1).all():
            return slice(int(positions[0]), int(positions[-1]) + 1)
        return self.backend.positions(positions.astype(np.intp), name)

    def _reference(self, node: ir.Ref, owner: ir.Variable, rows: Rows | None) -> Plan:
        if node.name in self.variables and not (rows and isinstance(owner, ir.Definition)):
            return (), lambda: self._select(self.variables[node.name], rows)
        if isinstance(owner, ir.Outcome):
            column: ir.Expr = ir.Data(node.name, rank=node.rank)
            if owner.imputed:
                column = ir.apply("fill", column, ir.Ref(owner.imputed, rank=1))
            return _same_as(self._columns.setdefault(node.name, column), rows)
        assert isinstance(owner, ir.Definition)
        shape = self.model.shape(owner.dims)
        shape = (len(rows.index), *shape[1:]) if rows else shape

        def define(value: Tensor) -> Tensor:
            if (node.name, rows) not in self._definitions:
                self._definitions[node.name, rows] = self.backend.named(self.spread(value, shape), node.name)
            return self._definitions[node.name, rows]

        return [_task(owner.value, rows if owner.value.rank == len(shape) else None)], define

    def _filled(self, column: ir.Expr, gaps: ir.Expr) -> Plan:
        def fill(values: Tensor, imputed: Tensor) -> Tensor:
            missing = np.nonzero(np.isnan(self.facts.value(column)))
            index = tuple(self._index(one, self._name_for(column, "missing"), alone=False) for one in missing)
            filled = self.backend.pt.as_tensor(values)[index].set(imputed)
            return self.backend.named(filled, self._name_for(column, "filled"))

        return [(column, None), (gaps, None)], fill

    def _earlier(self, positions: NDArray, rows: Rows | None) -> Rows | None:
        """The rows that a lag reads, if it has one for each of `rows`. Others may have NaN gradients."""
        picked = _picked(positions, rows)
        if np.isnan(picked).any():
            return None
        return self._lagged.setdefault(picked.tobytes(), Rows(picked.astype(np.intp), "earlier_rows"))

    def _take(self, node: ir.Take, rows: Rows | None) -> Plan:
        rank = max(position.rank for position in node.positions)
        matrix = self.facts.inside(node.base, "transpose") if node.rank == 1 and not rank else None
        if rows and not rank and not matrix:
            return [(node, None)], lambda whole: self._select(whole, rows)
        chosen = [_task(position, rows if position.rank == rank else None) for position in node.positions]
        if not all(map(self.facts.known, node.positions)):
            return [(node.base, None), *chosen], lambda base, *at: self._take_unknown(base, at)
        found = [_picked(self.facts.value(position), among) for position, among in chosen]
        index = tuple(
            self._index(np.nan_to_num(values), self._name_for(position, "index"), alone=len(found) == 1)
            for position, values in zip(node.positions, found, strict=True)
        )
        if matrix and matrix.rank == 2:
            return [(matrix, rows)], lambda table: table[:, index[0]]
        if (missing := np.isnan(sum(found))).any():
            blank = np.where(missing, np.nan, 0.0).reshape(missing.shape + (1,) * (node.rank - rank))
            return [(node.base, None)], lambda base: base[index] + self.backend.array(blank, "unlabelled")
        return [(node.base, None)], lambda base: base if _is_everything(index, base) else base[index]

    def _take_unknown(self, base: Tensor, positions: Sequence[Tensor]) -> Tensor:
        pt = self.backend.pt
        return pt.as_tensor(base)[tuple(pt.cast(position, "int64") for position in positions)]

    def _branches(self, node: ir.Apply, rows: Rows | None) -> Plan | None:
        """Where the data settle the test, each branch is evaluated on its own rows only."""
        test, *branches = node.arguments
        if not self.facts.known(test):
            return None
        holds = _picked(self.facts.value(test), rows if test.rank == node.rank else None) != 0
        chosen = branches[0] if holds.all() else None if holds.any() else branches[1]
        if chosen and chosen.rank == node.rank and not test.rank and not self.facts.known(chosen):
            return _same_as(chosen, rows)
        broadcasts = holds.size == 1 and not (rows and len(rows.index) == 1)
        if not test.rank == node.rank == 1 or broadcasts or all(map(self._is_harmless, branches)):
            return None
        parts = [(branch, mask) for branch, mask in zip(branches, (holds, ~holds), strict=True) if mask.any()]
        name = self._name_for(test, "rows")

        def join(*values: Tensor) -> Tensor:
            if len(values) == 1:
                return self.spread(values[0], holds.shape)
            joined = self.backend.pt.zeros(len(holds))
            for (_, mask), value in zip(parts, values, strict=True):
                joined = joined[self._index(np.flatnonzero(mask), name)].set(value)
            return joined

        return [_task(branch, rows_where(mask, name, rows)) for branch, mask in parts], join

    def _is_harmless(self, branch: ir.Expr) -> bool:
        """Whether its gradient is finite in rows where it isn't chosen."""
        return not branch.rank or self.facts.known(branch)

    def _recursion(self, node: ir.Recursion, rows: Rows | None) -> Plan:
        if rows:
            return [(node, None)], lambda whole: self._select(whole, rows)
        inputs, combine = plan_recursion(node, self.facts, self.backend)
        return [(value, None) for value in inputs], combine

    def _solution(self, node: ir.Solution, rows: Rows | None) -> Plan:
        if has_closed_form(node.system):
            return _same_as(closed_form(node.system, node.state, ir.apply, node.arguments), rows)
        if rows:
            return [(node, None)], lambda whole: self._select(whole, rows)
        return self._solutions.plan(node)

    def _density(self, node: ir.LogDensity, rows: Rows | None) -> Plan:
        if not isinstance(node, _InPyMC):
            if node not in self._expanded:
                own = _InPyMC(node.kind, node.family, node.value, node.arguments, rank=node.rank)
                self._expanded[node] = expand(self.facts, own, lean=not self.backend.idiomatic)
            return _same_as(self._expanded[node], rows)
        call = plain_call(self.facts, ir.Plain(node.family, node.arguments), node.value)
        assert call is not None
        pm = self.backend.pm

        def density(value: Tensor, *_: Tensor) -> Tensor:
            keywords = call.tensors(pm, lambda argument: self.argument(argument, rows, node.rank))
            at = self.backend.pt.as_tensor(value)  # so that PyMC doesn't round it
            return getattr(pm, _PYMC_FUNCTIONS[node.kind])(getattr(pm, call.name).dist(**keywords), at)

        return self._by_operands(node, rows, density)


class _InPyMC(ir.LogDensity):
    """A density that is not to be expanded again."""


def _task(node: ir.Expr, rows: Rows | None) -> Task:
    return node, rows if node.rank else None


def _same_as(node: ir.Expr, rows: Rows | None) -> Plan:
    return [_task(node, rows)], lambda value: value


def _picked(values: NDArray, rows: Rows | None) -> NDArray:
    return values[rows.index] if rows and values.ndim and len(values) > 1 else values


def _is_everything(index: tuple, base: Tensor) -> bool:
    return isinstance(index[0], slice) and index[0] == slice(0, _static_shape(base)[0])


def _static_shape(value: Tensor) -> tuple[int | None, ...]:
    value = real(value)
    return value.type.shape if hasattr(value, "type") else np.shape(value)
