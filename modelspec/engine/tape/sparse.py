"""Sparse linear algebra on a tape. `functions.sparse` says what each operation takes."""

from collections.abc import Iterator, Sequence
from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from pytensor.graph.basic import Apply
from scipy import sparse

from modelspec.engine.kernels import sparse as kernels
from modelspec.engine.tape.calls import Call, call
from modelspec.engine.tape.nodes import Node
from modelspec.engine.tape.tensors import Trace, Value, from_node, to_full_node

type Shares = Iterator[tuple[Node, Node]]

ENTRY_COST = 4  # of an indexed multiply-add, in those of a dense matrix
COLUMN_COST = 20  # of waiting for the column before


class _Pattern:
    """That of L below its diagonal."""

    def __init__(self, starts: Value, rows: Value) -> None:
        self.starts, self.rows = _integers(starts), _integers(rows)
        self.size = len(self.starts) - 1
        self.columns = np.repeat(np.arange(self.size), np.diff(self.starts))
        self.settings = self.size, self.starts, self.rows

    @cached_property
    def targets(self) -> NDArray[np.int64]:
        """For each entry, and each one above it in its column, the entry at their two rows."""
        firsts = self.starts[self.columns]
        above = np.arange(len(self.rows)) - firsts
        earlier = np.arange(above.sum()) + np.repeat(firsts - (np.cumsum(above) - above), above)
        wanted = self.rows[earlier] * self.size + np.repeat(self.rows, above)
        return np.searchsorted(self.columns * self.size + self.rows, wanted)

    def cost(self, pairs: int = 0) -> int:
        return ENTRY_COST * (len(self.rows) + pairs) + COLUMN_COST * self.size


def sparse_rule(node: Apply, inputs: Sequence[Value], _: Trace) -> Sequence[Value]:
    starts, index, *operands = inputs
    nodes = [to_full_node(operand) for operand in operands]
    match node.op.operation:
        case "sparse_matvec":
            shape = starts.size - 1, nodes[1].size
            result = _matvec(sparse.csr_array((operands[0], _integers(index), _integers(starts)), shape), nodes[1])
        case "sparse_factor":
            result = _factor(_Pattern(starts, index), *nodes)
        case "sparse_solve_held":
            use = Call(kernels.solve_transposed, nodes[1].size, _Pattern(starts, index).settings, shares=lambda *_: ())
            result = call(use, *nodes)
        case operation:
            result = _solve(_Pattern(starts, index), nodes[0], nodes[1], operation == "sparse_solve_transposed")
    return [from_node(result, (result.size,))]


def _integers(values: Value) -> NDArray[np.int64]:
    return np.asarray(values).astype(np.int64)


def _matvec(matrix: sparse.csr_array, vector: Node) -> Node:
    def shares(_: Node, slope: Node) -> Shares:
        yield vector, _matvec(matrix.T.tocsr(), slope)

    rows = matrix.shape[0]
    settings = rows, _integers(matrix.indptr), _integers(matrix.indices), np.ascontiguousarray(matrix.data)
    return call(Call(kernels.matvec, rows, settings, shares=shares, cost=ENTRY_COST * (matrix.nnz + rows)), vector)


def _factor(pattern: _Pattern, entries: Node) -> Node:
    pairs = len(pattern.targets)
    settings, cost = (*pattern.settings, pattern.targets, pairs), pattern.cost(pairs)

    def shares(factor: Node, slope: Node) -> Shares:
        yield entries, call(Call(kernels.factor_adjoint, entries.size, settings, cost=2 * cost), factor, slope)

    return call(Call(kernels.factor, entries.size, settings, shares=shares, cost=cost), entries)


def _solve(pattern: _Pattern, lower: Node, vector: Node, transposed: bool) -> Node:
    def shares(solved: Node, slope: Node) -> Shares:
        back = _solve(pattern, lower, slope, not transposed)
        yield vector, back
        if not lower.is_constant:
            by_row, by_column = (solved, back) if transposed else (back, solved)
            use = Call(kernels.outer, lower.size, (*pattern.settings, pattern.columns), cost=ENTRY_COST * lower.size)
            yield lower, call(use, by_row, by_column)

    kernel = kernels.solve_transposed if transposed else kernels.solve
    return call(Call(kernel, pattern.size, pattern.settings, shares=shares, cost=pattern.cost()), lower, vector)
