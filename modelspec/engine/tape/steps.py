"""Step programs: elementwise nodes that read *states*, as instructions that a kernel runs for one row at a time.

A state is a placeholder, `variable(rows, UNKNOWN)`. What reads no state stays on the tape, where it is vectorised.
"""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import reduce

import numpy as np
from numpy.typing import NDArray

from modelspec.engine.kernels.steps import MULTIPLY_ADD
from modelspec.engine.machine.codes import LOCAL, VECTOR, WIDTH, Op
from modelspec.engine.machine.extras import with_addresses
from modelspec.engine.tape.arithmetic import add, apply
from modelspec.engine.tape.gradient import elementwise_shares, has_slope
from modelspec.engine.tape.nodes import Node, Untraceable, ancestors, number
from modelspec.engine.tape.predictors import linear
from modelspec.engine.tape.scipy_internals import special_address

type _Operations = dict[Node, tuple[int, tuple[Node, ...]]]  # each node's code and operands


@dataclass(frozen=True, eq=False)
class StepProgram:
    """The first registers hold the states, and the next a row of each of `inputs`. `outputs` are registers too.

    `registers` has their values before any step, with the literal numbers set.
    """

    code: NDArray[np.int64]
    registers: NDArray[np.float64]
    inputs: list[Node]
    outputs: NDArray[np.int64]

    @property
    def length(self) -> int:
        return len(self.code)


def body_of(outputs: Sequence[Node], states: Sequence[Node]) -> dict[Node, tuple[Node, ...]]:
    """The nodes between the states and the outputs, each after its operands, and with them."""
    varying, body = set(states), {}
    for node in ancestors(outputs):
        if varying.isdisjoint(node.args):
            continue
        varying.add(node)
        if node.op <= Op.SPECIAL:
            body[node] = node.args
        elif node.op is Op.LINEAR and node.args[0] not in varying:  # the sum of its columns' part and its base
            body[node] = (linear(node.args[0], node.detail, number(0.0)), node.args[1])
        else:
            raise Untraceable("a step that mixes the rows of its state")
    return body


def operation_of(node: Node) -> Op:
    """What a node of a body does with its operands."""
    return Op.ADD if node.op is Op.LINEAR else node.op


def hoisted(outputs: Sequence[Node], states: Sequence[Node]) -> list[Node]:
    """The largest parts of the outputs that read no state, except literal numbers."""
    body = body_of(outputs, states)
    used = dict.fromkeys([*(operand for operands in body.values() for operand in operands), *outputs])
    return [node for node in used if node not in body and node not in states and not _is_literal(node)]


def _is_literal(node: Node) -> bool:
    return node.is_constant and node.size == 1


def partials(
    outputs: Sequence[Node], weights: Sequence[Node], states: Sequence[Node], with_respect_to: Sequence[Node]
) -> list[Node]:
    """Row by row, the derivatives of the outputs' weighted sum with respect to states and hoisted parts."""
    body = body_of(outputs, states)
    varying = {node for node in with_respect_to if not node.is_constant}
    for node, operands in body.items():
        if has_slope(node) and not varying.isdisjoint(operands):
            varying.add(node)
    terms: dict[Node, list[Node]] = defaultdict(list)
    for output, weight in zip(outputs, weights, strict=True):
        terms[output].append(weight)
    for node, operands in reversed(body.items()):
        if node not in terms or node not in varying:
            continue
        slope = reduce(add, terms.pop(node))
        if node.op is Op.LINEAR:
            shares = [(operand, slope) for operand in operands]
        else:
            shares = list(elementwise_shares(node, slope, varying))
        for operand, share in shares:
            terms[operand].append(share)
    return [reduce(add, terms[node], number(0.0)) for node in with_respect_to]


def substituted(outputs: Sequence[Node], values: Mapping[Node, Node]) -> list[Node]:
    """The outputs, with each state replaced by its value."""
    known = dict(values)
    for node, operands in body_of(outputs, list(values)).items():
        name = node.detail if node.op is Op.SPECIAL else None
        replaced = [known.get(operand, operand) for operand in operands]
        known[node] = replaced[0] if node.op is Op.COPY else apply(operation_of(node), *replaced, detail=name)
    return [known.get(output, output) for output in outputs]


def assemble_step(outputs: Sequence[Node], states: Sequence[Node], fuse: bool = True) -> StepProgram:
    """Without `fuse`, the program has only instructions that a tape has too."""
    inputs, body = hoisted(outputs, states), body_of(outputs, states)
    operations: _Operations = {node: (operation_of(node), operands) for node, operands in body.items()}
    if fuse:
        operations = _fused(operations, outputs)
    registers = {node: position for position, node in enumerate([*states, *inputs])}

    def register(node: Node) -> int:
        return registers.setdefault(node, len(registers))

    code = np.zeros((len(operations), WIDTH), dtype=np.int64)
    for instruction, (node, (op, operands)) in zip(code, operations.items(), strict=True):
        instruction[: 2 + len(operands)] = op, register(node), *map(register, operands)
        if op == Op.SPECIAL:
            instruction[5:7] = special_address(node.detail), len(operands)
    results = np.array([register(output) for output in outputs], dtype=np.int64)
    initial = np.array([node.detail[0] if _is_literal(node) else 0.0 for node in registers], dtype=float)
    return StepProgram(code, initial, inputs, results)


def _fused(operations: _Operations, outputs: Sequence[Node]) -> _Operations:
    """A product that only one sum reads becomes part of that sum's instruction."""
    readers = Counter([*outputs, *(operand for _, operands in operations.values() for operand in operands)])
    fused = dict(operations)
    for node, (op, operands) in operations.items():
        if op is not Op.ADD:
            continue
        for product, other in (operands, operands[::-1]):
            if product.op is Op.MUL and product in operations and readers[product] == 1:
                del fused[product]
                fused[node] = (MULTIPLY_ADD, (*product.args, other))
                break
    return fused


def in_lanes(step: StepProgram, lanes: int) -> NDArray[np.int64]:
    """An unfused program as the code of a tape, whose workspace is the registers, each with `lanes` values."""
    operands = 8 * lanes * step.code[:, 1:5] | LOCAL | VECTOR
    return with_addresses(np.column_stack([step.code[:, 0], np.full(step.length, lanes), operands, step.code[:, 5:7]]))
