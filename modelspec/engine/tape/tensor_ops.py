"""PyTensor's tensor operations, by the names of their classes, as functions of an apply node and its inputs' values."""

import math
from collections.abc import Callable
from functools import partial, reduce
from itertools import accumulate
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pytensor.graph.basic import Apply
from pytensor.tensor.subtensor import unflatten_index_variables

from modelspec.engine.machine.codes import Op
from modelspec.engine.tape import linear_algebra, reductions
from modelspec.engine.tape.arithmetic import add, chain, maximum, minimum, mul, sub
from modelspec.engine.tape.indexing import scatter
from modelspec.engine.tape.linear_algebra import transposed
from modelspec.engine.tape.logarithms import exp, log, log1p, logaddexp
from modelspec.engine.tape.logic import select
from modelspec.engine.tape.nodes import Untraceable, number
from modelspec.engine.tape.scalar_ops import SCALAR_OPS, is_nonzero, truncated
from modelspec.engine.tape.tensors import Tensor, Value, elementwise, from_node, rearranged, to_node


def core_op(node: Apply) -> Any:
    return getattr(node.op, "core_op", node.op)


def perform(node: Apply, *inputs: Any) -> list[NDArray]:
    """Run the operation's own Python code."""
    storage: list[list[Any]] = [[None] for _ in node.outputs]
    node.op.perform(node, list(inputs), storage)
    return [np.asarray(cell[0]) for cell in storage]


def _constants(node: Apply, values: tuple[Value, ...]) -> list[Any]:
    if any(isinstance(value, Tensor) for value in values):
        raise Untraceable(f"{node.op} with a position or a size that depends on a parameter")
    return [value[()] for value in values]  # type: ignore[index]


def _elemwise(node: Apply, *values: Value) -> Value:
    name = type(node.op.scalar_op).__name__
    if name == "Cast":
        return _cast(node, *values)
    if name in SCALAR_OPS:
        return elementwise(SCALAR_OPS[name], *values)
    if len(node.outputs) > 1 or any(isinstance(value, Tensor) for value in values):
        raise Untraceable(name)
    return perform(node, *values)[0]


def _cast(node: Apply, value: Value) -> Value:
    source, target = (np.dtype(variable.type.dtype).kind for variable in (node.inputs[0], node.outputs[0]))
    if target == "b" and source != "b":
        return elementwise(is_nonzero, value)
    return elementwise(truncated, value) if source == "f" and target != "f" else value


def _dimshuffle(node: Apply, value: Value) -> Value:
    op = node.op
    shape = tuple(1 if axis == "x" else value.shape[axis] for axis in op.new_order)
    if list(op.shuffle) != sorted(op.shuffle):
        value = rearranged(lambda a: a.transpose([*op.shuffle, *op.drop]), value)
    return value.reshape(shape)


def _moved(node: Apply, value: Value, *others: Value) -> Value:
    arguments = _constants(node, others)
    return rearranged(lambda a: perform(node, a, *arguments)[0], value)


def _alloc(node: Apply, value: Value, *sizes: Value) -> Value:
    shape = tuple(map(int, _constants(node, sizes)))
    if isinstance(value, Tensor) and value.size == 1 and 0 not in shape:
        return from_node(value.node, shape)
    return rearranged(lambda a: np.broadcast_to(a, shape), value)


def _updated(node: Apply, target: Value, update: Value, *positions: Value) -> Value:
    where = unflatten_index_variables(_constants(node, positions), node.op.idx_list)

    def assign(old: NDArray, new: NDArray) -> NDArray:
        result = np.array(old, dtype=np.result_type(old, new))
        result[where] = new
        return result

    if node.op.set_instead_of_inc:
        return rearranged(assign, target, update)
    index = np.asarray(np.arange(target.size).reshape(target.shape)[where])
    if index.size == 0:
        return target
    added = scatter(to_node(update, index.shape), index.ravel(), target.size)
    return elementwise(add, target, from_node(added, target.shape))


def _checked(node: Apply, value: Value, *conditions: Value) -> Value:
    """A failed check of a distribution's parameters gives -inf, as in PyMC's compiled functions. Others give NaN."""
    failure = number(-math.inf if type(node.op).__name__ == "CheckParameterValue" else math.nan)
    holds = reduce(minimum, map(to_node, conditions))
    return value if holds.equals(1) else elementwise(lambda a: select(holds, a, failure, Op.GUARD), value)


def _truth(node: Apply, value: Value) -> Value:
    return value if node.inputs[0].type.dtype == "bool" else elementwise(is_nonzero, value)


def _cumulative(node: Apply, value: Value) -> Value:
    axis = node.op.axis
    if axis is None:
        value, axis = value.reshape((value.size,)), 0
    if node.op.mode == "add":
        return reductions.cumulative_sum(value, axis)
    slices = (rearranged(partial(np.take, indices=i, axis=axis), value) for i in range(value.shape[axis]))
    return rearranged(lambda *each: np.stack(each, axis), *accumulate(slices, partial(elementwise, mul)))


def _axes(node: Apply) -> reductions.Axes:
    return (node.op.axis,) if isinstance(node.op.axis, int) else node.op.axis


def _log_softmax(node: Apply, value: Value) -> Value:
    return elementwise(sub, value, reductions.logsumexp(value, _axes(node)))


def _softmax(node: Apply, value: Value) -> Value:
    return elementwise(exp, _log_softmax(node, value))


def _logsumexp(node: Apply, value: Value) -> Value:
    return reductions.sum_over(reductions.logsumexp(value, _axes(node)), _axes(node))


def _cholesky(node: Apply, value: Value) -> Value:
    if core_op(node).lower:
        return linear_algebra.cholesky(value)
    return transposed(linear_algebra.cholesky(transposed(value)))


def _solve(node: Apply, matrix: Value, b: Value) -> Value:
    """With a triangular matrix, or with the matrix that it is the Cholesky factor of."""
    op = core_op(node)
    if getattr(op, "unit_diagonal", False):
        raise Untraceable("a triangular solve with a unit diagonal")
    lower = matrix if op.lower else transposed(matrix)
    rows = b.reshape((*b.shape[:-1], 1, b.shape[-1])) if op.b_ndim == 1 else transposed(b)
    for transpose in (False, True) if type(op).__name__ == "CholeskySolve" else (not op.lower,):
        rows = linear_algebra.solve_rows(lower, rows, transpose)
    return rows.reshape((*rows.shape[:-2], rows.shape[-1])) if op.b_ndim == 1 else transposed(rows)


def _plain(function: Callable[..., Value]) -> Callable[..., Value]:
    return lambda _, *values: function(*values)


def _over_axes(reduction: Callable[[Value, reductions.Axes], Value]) -> Callable[..., Value]:
    return lambda node, value: reduction(value, _axes(node))


_MOVES = ("Reshape", "Subtensor", "AdvancedSubtensor", "ExtractDiag", "JoinDims", "SplitDims")
_IDENTITIES = ("SpecifyShape", "ScalarFromTensor", "TensorFromScalar", "ViewOp", "DeepCopyOp", "SpecifyAssumptions")

# These also work on a batch, inside Blockwise.
MATRIX_OPS: dict[str, Callable[..., Value]] = {
    "Dot": _plain(linear_algebra.product),
    "Cholesky": _cholesky,
    "SolveTriangular": _solve,
    "CholeskySolve": _solve,
}

# These take constants too. For the rest, an operation on constants is left to PyTensor.
GENERAL_OPS: dict[str, Callable[..., Value]] = {
    **dict.fromkeys(_IDENTITIES, _plain(lambda value, *_: value)),
    "CheckParameterValue": _checked,
    "CheckAndRaise": _checked,
    "Assert": _checked,
    "IncSubtensor": _updated,
    "AdvancedIncSubtensor": _updated,
    "Elemwise": _elemwise,
    "DimShuffle": _dimshuffle,
    "Alloc": _alloc,
    "AllocEmpty": lambda node, *sizes: _alloc(node, np.zeros(()), *sizes),
    "MakeVector": _plain(partial(rearranged, lambda *each: np.array(each))),
    "Sum": _over_axes(reductions.sum_over),
    "LogSumExp": _logsumexp,
    "LogSoftmax": _log_softmax,
    "Softmax": _softmax,
    "LogAddExp": _plain(partial(elementwise, lambda *each: reduce(logaddexp, each))),
    "XLogY": _plain(partial(elementwise, lambda x, y: chain(x, log(y)))),
    "XLog1PY": _plain(partial(elementwise, lambda x, y: chain(x, log1p(y)))),
}

TENSOR_OPS: dict[str, Callable[..., Value]] = {
    **dict.fromkeys(_MOVES, _moved),
    **MATRIX_OPS,
    "Join": lambda node, *values: rearranged(lambda *each: np.concatenate(each, node.op.axis), *values),
    "All": lambda node, value: reductions.all_over(_truth(node, value), _axes(node)),
    "Any": lambda node, value: reductions.any_over(_truth(node, value), _axes(node)),
    "Max": _over_axes(partial(reductions.fold_over, maximum)),
    "Min": _over_axes(partial(reductions.fold_over, minimum)),
    "Prod": _over_axes(partial(reductions.fold_over, mul)),
    "CumOp": _cumulative,
}
