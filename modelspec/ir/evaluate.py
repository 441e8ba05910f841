"""The value of IR expressions in NumPy, for many draws at once."""

from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

from modelspec import distributions
from modelspec.functions.operations import OPERATIONS, Array
from modelspec.ir.equations import Solution
from modelspec.ir.expressions import Apply, Const, Data, Expr, LogDensity, Lookup, Ref, Take, fold, nodes
from modelspec.ir.labels import label_text
from modelspec.ir.model import Definition, Model, Outcome
from modelspec.ir.recursions.evaluate import states_of
from modelspec.ir.recursions.node import Recursion
from modelspec.ir.solving import Solver
from modelspec.ir.sums import Outer, as_outer, in_stages, multiplied_out
from modelspec.messages import DataError, Problem, listing

type Pooled = dict[str, Array]  # draws by name, each with one leading axis, on which any chains are end to end


class Evaluator:
    """Every array, given or returned, has one leading axis of draws, of length 1 where it doesn't vary.

    `values` holds the draws of parameters, and of any outcome columns or definitions that are to be used
    in place of the data or the formula. It can be added to, and definitions are kept in it once computed.
    """

    def __init__(self, model: Model, values: Mapping[str, NDArray] | None = None) -> None:
        self.model = model
        self.values = dict(values or {})
        self._solver = Solver()

    def __call__(self, expression: Expr) -> Array:
        with np.errstate(all="ignore"):
            return _array(fold(in_stages(expression), self._defer))

    def variable(self, name: str) -> Array:
        pending = [name]
        while pending:  # no recursion: definitions can form a long chain
            if pending[-1] in self.values:
                pending.pop()
            elif needed := self._uncomputed_inputs(pending[-1]):
                pending += needed
            else:
                self.values[pending[-1]] = self._compute(pending[-1])
        return self.values[name]

    def _uncomputed_inputs(self, name: str) -> list[str]:
        owner = self.model.owners[name]
        inputs = nodes(owner.value) if isinstance(owner, Definition) else ()
        return [node.name for node in inputs if isinstance(node, Ref) and node.name not in self.values]

    def _compute(self, name: str) -> Array:
        owner = self.model.owners[name]
        if isinstance(owner, Definition):
            value = raise_rank(self(owner.value), len(owner.dims))
            return np.broadcast_to(value, (len(value), *self.model.shape(owner.dims)))
        if not isinstance(owner, Outcome):
            raise KeyError(name)
        observed = self.model.data[name].values[None]
        imputed = self.values.get(owner.imputed or "")
        return observed if imputed is None else OPERATIONS["fill"].numpy(observed, imputed)

    def _defer(self, node: Expr, operands: list[Array | Outer]) -> Array | Outer:
        """A regression's terms wait for their sum, which is then one matrix product."""
        operation = node.operation if isinstance(node, Apply) else None
        arrays = multiplied_out(operands) if operation == "add" else list(map(_array, operands))
        return (as_outer(arrays) if operation == "mul" else None) or self._combine(node, arrays)

    def _combine(self, node: Expr, operands: list[Array]) -> Array:
        match node:
            case Const(value):
                return value[None]
            case Data(name):
                return self.model.data[name].values[None]
            case Ref(name):
                return self.variable(name)
            case Apply(name):
                operation = OPERATIONS[name]
                return operation.numpy(*(aligned(operands) if operation.broadcasts else operands))
            case Lookup():
                return find_labels(self.model, node, operands[0])
            case Take():
                return _take(operands[0], operands[1:])
            case Recursion():
                return states_of(node, operands)
            case Solution():
                return self._solver(node, aligned(operands))
        assert isinstance(node, LogDensity)
        family = distributions.FAMILIES[node.family]
        ranks = [family.rank, *(argument.rank for argument in family.arguments)]
        lined_up = [raise_rank(operand, node.rank + rank) for operand, rank in zip(operands, ranks, strict=True)]
        return distributions.log_density(family, node.kind, *lined_up)


def _array(value: Array | Outer) -> Array:
    return value.array if isinstance(value, Outer) else value


def known_value(model: Model, expression: Expr) -> Array:
    """The value of an expression on data alone, without the axis of draws."""
    return Evaluator(model)(expression)[0]


def raise_rank(array: NDArray, rank: int) -> NDArray:
    """Put axes of length 1 after the axis of draws, so that there are `rank` after it."""
    return array.reshape(len(array), *(1,) * (rank + 1 - array.ndim), *array.shape[1:])


def aligned(arrays: Sequence[NDArray]) -> list[NDArray]:
    """The arrays at one rank, ready to broadcast together."""
    rank = max(array.ndim for array in arrays) - 1
    return [array if array.ndim > rank else raise_rank(array, rank) for array in arrays]


def _take(base: Array, positions: list[Array]) -> Array:
    """NaN where a position is missing."""
    positions = aligned(positions)
    missing = np.isnan(sum(positions))
    index = [np.nan_to_num(position).astype(np.intp) for position in positions]
    if len(missing) == len(index) == 1 and (base.flags.c_contiguous or index[0].size >= base.shape[1]):
        taken = base.take(index[0][0], axis=1)  # several times as quick, but it first copies a scattered base
    elif len(missing) == 1:
        taken = base[(slice(None), *(position[0] for position in index))]
    else:
        taken = base[(raise_rank(np.arange(len(base)), missing.ndim - 1), *index)]
    if missing.any():
        return np.where(missing.reshape(missing.shape + (1,) * (taken.ndim - missing.ndim)), np.nan, taken)
    return taken


def find_labels(model: Model, lookup: Lookup, keys: Array) -> Array:
    """The positions of `keys` among the axis's labels, NaN where a key is missing."""
    labels, column = model.axes[lookup.axis].labels, model.data.get(lookup.column)
    levels = column.levels if column else None
    missing = np.isnan(keys)
    if levels is None and labels.dtype.kind in "iuf":
        order = np.argsort(labels)
        found = order[np.searchsorted(labels, keys, sorter=order).clip(max=len(labels) - 1)]
        positions = np.where(labels[found] == keys, found, -1)
    else:
        known = {label: position for position, label in enumerate(labels.tolist())}
        table = np.array([*(known.get(level, -1) for level in levels or ()), -1])
        positions = table[np.where(missing | (levels is None), -1, keys).astype(np.intp)]
    if (unknown := (positions < 0) & ~missing).any():
        place = np.argwhere(unknown)[0]
        key = keys[tuple(place)]
        raise DataError(_unknown_label(model, lookup, label_text(levels, key), place[1:]))
    return np.where(missing, np.nan, positions)


def _unknown_label(model: Model, lookup: Lookup, label: str, place: NDArray) -> Problem:
    axis, column = model.axes[lookup.axis], model.data.get(lookup.column)
    where = ""
    if len(place) == 1:
        along = model.axes[column.dims[0]] if column and len(column.dims) == 1 else None
        where = f" in row {along.labels[place[0]] if along and along.kind == 'rows' else place[0] + 1}"
    found = f"`{lookup.column}` is {label}{where}"
    if axis.kind != "labels":
        message = f"{found}, but it is used as a position, which must be a whole number from 1 to {axis.size}."
        return Problem("index-range", message, fix=f"For one value for each label, write `a[{lookup.column}] ~ ...`.")
    message = f"{found}, which is not among the known labels of `{axis.column}`: {listing(axis.labels.tolist(), 12)}."
    return Problem(
        "unknown-label",
        message,
        fix="Use a known label. To predict for a new one, pass `new_groups=True` (`--new-groups`).",
    )
