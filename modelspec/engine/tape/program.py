"""Nodes to instructions."""

from collections.abc import Iterator
from dataclasses import dataclass
from math import isqrt

import numpy as np
from numpy.typing import NDArray

from modelspec.engine.machine.codes import LOCAL, MOVES, VECTOR, Op
from modelspec.engine.machine.extras import with_addresses
from modelspec.engine.tape.calls import Call
from modelspec.engine.tape.indexing import is_concatenation
from modelspec.engine.tape.matrices import LARGEST_WITHOUT_LAPACK
from modelspec.engine.tape.memory import Layout, lay_out, owner
from modelspec.engine.tape.nodes import Node, number
from modelspec.engine.tape.schedule import gives_rows, length, reads_rows, schedule
from modelspec.engine.tape.scipy_internals import routine_address, special_address

type Instruction = tuple[int, ...]

_MOST_IN_LOOPS = LARGEST_WITHOUT_LAPACK**3  # multiply-adds, up to which plain loops cost less than a call
_LEAST_SQUARE_PRODUCT = 12  # on each side. From here BLAS is the quicker, though the work is small.
_LEAST_RUN = 12  # rows in turn with one index, on average, from which a sum for each run is the quicker

# Rough costs, in multiply-adds of a vector loop.
_DISPATCH_COST = 40
_ROW_COSTS = {
    **dict.fromkeys((Op.EXP, Op.LOG, Op.LOG1P, Op.EXPM1, Op.SIGMOID, Op.SOFTPLUS, Op.SOFTPLUS_BESIDE), 10),
    **dict.fromkeys((Op.DIV, Op.SQRT, Op.GATHER, Op.SCATTER), 4),
    **dict.fromkeys((Op.POW, Op.SIN, Op.COS, Op.TANH, Op.ARCTAN2, Op.SPECIAL), 150),
}


@dataclass(frozen=True, eq=False)
class Program:
    """A tape. Its workspace starts with `inputs` values, and a run leaves `outputs` values at offset `result`.

    `constants` keeps alive what the code points to. `cost` is roughly that of a run, in multiply-adds.
    """

    code: NDArray[np.int64]
    constants: list[NDArray]
    workspace: int
    inputs: int
    result: int
    outputs: int
    cost: int
    uses_blas: bool


def assemble(point: Node, result: Node) -> Program:
    if result.is_constant:
        result = Node(Op.COPY, result.size, (result,), None, result.bounds)
    stages = schedule(result)
    writer = _Writer(lay_out(stages, point, result))
    code: list[Instruction] = []
    for stage in stages:
        body = [instruction for node in stage.nodes for instruction in writer.instructions(node)]
        code += [(Op.LOOP, stage.rows, 0, 0, 0, 0, len(body), 0), *body] if stage.rows else body
    return Program(
        code=with_addresses(code),
        constants=writer.constants,
        workspace=writer.layout.size,
        inputs=point.size,
        result=writer.address(result) // 8,
        outputs=result.size,
        cost=_DISPATCH_COST * len(code) + sum(_cost(node) for stage in stages for node in stage.nodes),
        uses_blas=writer.uses_blas,
    )


def _cost(node: Node) -> int:
    if node.op in (Op.LINEAR, Op.PROJECT):
        return length(node) * len(node.detail)
    if node.op is Op.CALL:
        return max(node.detail.cost, node.size)
    if node.op is Op.MATMUL:
        return node.size * node.detail[1]
    if node.op in (Op.CHOLESKY, Op.INVERSE, Op.SOLVE):
        return node.size * isqrt(node.args[0].size) // 2
    return 0 if node.op is Op.VIEW else length(node) * _ROW_COSTS.get(node.op, 1)


class _Writer:
    def __init__(self, layout: Layout) -> None:
        self.layout = layout
        self.constants: list[NDArray] = []
        self.uses_blas = False

    def address(self, node: Node) -> int:
        if node.is_constant:
            return self._kept(node.detail)
        return 8 * (self.layout.offsets[owner(node)] + (node.detail if node.op is Op.VIEW else 0)) | LOCAL

    def instructions(self, node: Node) -> Iterator[Instruction]:
        if node.op is Op.PLACE:
            yield from self._placing(node)
        elif node.op is Op.CALL:
            yield self._calling(node)
        elif node.op is not Op.VIEW:
            operands = [self._operand(arg, reads_rows(node, position)) for position, arg in enumerate(node.args)]
            operands += [LOCAL] * (3 - len(operands))
            yield node.op, length(node), self._operand(node, gives_rows(node)), *operands, *self._arguments(node)

    def _operand(self, node: Node, by_rows: bool) -> int:
        moves = by_rows and node.size > 1 and node not in self.layout.blocked
        return self.address(node) | (MOVES if moves else 0) | (VECTOR if node.size > 1 else 0)

    def _placing(self, node: Node) -> Iterator[Instruction]:
        out, op = self.address(node), Op.COPY
        if not is_concatenation(node):
            yield Op.COPY, node.size, out, self.address(number(0.0)), LOCAL, LOCAL, 0, 0
            op = Op.ADD_TO
        for piece, start in zip(node.args, node.detail, strict=True):
            yield op, piece.size, out + 8 * start, self._operand(piece, False), LOCAL, LOCAL, 0, 0

    def _calling(self, node: Node) -> Instruction:
        use: Call = node.detail
        words = [self._kept(each) if isinstance(each, np.ndarray) else each for each in use.settings]
        settings = self._kept(np.array(words, dtype=np.int64))
        inputs = self._kept(np.array([self.address(arg) for arg in node.args], dtype=np.int64))
        return Op.CALL, node.size, self.address(node), inputs, LOCAL, LOCAL, settings, use.kernel.address

    def _arguments(self, node: Node) -> tuple[int, int]:
        match node.op:
            case Op.SPECIAL:
                return special_address(node.detail), len(node.args)
            case Op.LINEAR | Op.PROJECT:
                return self._kept(np.array([self.address(column) for column in node.detail])), len(node.detail)
            case Op.SCATTER:
                return self._run_lengths(node.args[1].detail), node.size
            case Op.CUMSUM:
                return node.detail
            case Op.MATMUL:
                m, k, n = node.detail[:3]
                suits = min(m, k, n) >= _LEAST_SQUARE_PRODUCT or (min(m, k, n) > 1 and m * k * n > _MOST_IN_LOOPS)
                return self._kept(np.array(node.detail)), self._routine("blas", "dgemm", suits)
            case Op.SOLVE:
                m, k = node.detail[:2]
                return self._kept(np.array(node.detail)), self._routine(
                    "blas", "dtrsm", min(m, k) > 3 and m * k * k > _MOST_IN_LOOPS
                )
            case Op.CHOLESKY | Op.INVERSE:
                k = isqrt(node.size)
                return k, self._routine(
                    "lapack", "dpotrf" if node.op is Op.CHOLESKY else "dpotri", k**3 > _MOST_IN_LOOPS
                )
        return 0, 0

    def _run_lengths(self, index: NDArray[np.int64]) -> int:
        """The address of how many rows from each on have its index, or 0 if such runs are short."""
        ends = np.append(np.flatnonzero(np.diff(index)) + 1, len(index))
        if len(index) < _LEAST_RUN * len(ends):
            return 0
        return self._kept(np.repeat(ends, np.diff(ends, prepend=0)) - np.arange(len(index)))

    def _routine(self, library: str, name: str, suits: bool) -> int:
        if not suits:
            return 0
        self.uses_blas = True
        return routine_address(library, name)

    def _kept(self, array: NDArray) -> int:
        self.constants.append(array)
        return array.ctypes.data
