"""Markov chains on a tape. `functions.markov` says what they take."""

from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import NDArray
from pytensor.graph.basic import Apply

from modelspec.engine.kernels.markov import sum_or_draw
from modelspec.engine.tape.arithmetic import chain
from modelspec.engine.tape.bounds import UNKNOWN
from modelspec.engine.tape.calls import Call, call
from modelspec.engine.tape.indexing import view
from modelspec.engine.tape.nodes import Node, recording, variable
from modelspec.engine.tape.program import Program, assemble
from modelspec.engine.tape.tensors import Trace, Value, from_node, to_full_node

ENTRY_COST = 10  # of one move at one step, in multiply-adds


def forward_rule(_: Apply, inputs: Sequence[Value], __: Trace) -> Sequence[Value]:
    own, moves = to_full_node(inputs[0]), to_full_node(inputs[1])
    settings, scratch = _layout(np.asarray(inputs[2]), own.size, moves.size)

    def shares(whole: Node, slope: Node) -> Iterator[tuple[Node, Node]]:
        yield moves, chain(slope, view(whole, 1, moves.size))
        yield own, chain(slope, view(whole, 1 + moves.size, own.size))

    use = Call(sum_or_draw, 1, (*settings, 0), moves.size + scratch, shares, ENTRY_COST * scratch)
    return [from_node(call(use, own, moves), (1,))]


def path_program(which: NDArray, own_size: int, moves_size: int) -> Program:
    """The program from the two inputs and a uniform number for each step, to the log of the sum and a path."""
    settings, scratch = _layout(which, own_size, moves_size)
    with recording():
        point = variable(own_size + moves_size + len(which), UNKNOWN)
        sizes = (0, own_size), (own_size, moves_size), (own_size + moves_size, len(which))
        use = Call(sum_or_draw, 1 + len(which), (*settings, 1), scratch, cost=ENTRY_COST * scratch)
        return assemble(point, call(use, *(view(point, start, size) for start, size in sizes)))


def _layout(which: NDArray, own_size: int, moves_size: int) -> tuple[tuple[int | NDArray, ...], int]:
    """The settings, and the room that the forward pass takes."""
    steps, states = len(which), own_size // len(which)
    matrices = moves_size // states**2
    return (steps, states, matrices, which.astype(np.int64)), own_size * (2 + states) + steps + moves_size + matrices
