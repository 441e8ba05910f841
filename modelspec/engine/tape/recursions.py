"""Recursions on the tape. The values of all the states lie end to end, each with a value for every row.

Only the loop itself goes row by row. Given its results, the derivatives of every step are worked out at once, and the
gradient is a linear recursion that runs backwards.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pytensor.graph.basic import Apply

from modelspec.engine.kernels.recursions import propagate, step_through
from modelspec.engine.kernels.steps import run_step
from modelspec.engine.machine.loading import load_machine
from modelspec.engine.tape.arithmetic import chain
from modelspec.engine.tape.bounds import UNKNOWN
from modelspec.engine.tape.calls import Call, call
from modelspec.engine.tape.indexing import concatenate, gather, spread, view
from modelspec.engine.tape.logic import select
from modelspec.engine.tape.matrices import Shares
from modelspec.engine.tape.nodes import Node, constant, number, variable
from modelspec.engine.tape.steps import assemble_step, hoisted, in_lanes, partials, substituted
from modelspec.engine.tape.sums import total
from modelspec.engine.tape.tensors import Trace, Value, from_node, to_node

type Positions = NDArray[np.int64]

_INTERLEAVED = 8  # units that take turns in a linear recursion, so that the processor needn't wait for each sum
_FEWEST_LANES, _MOST_LANES = 6, 32  # an instruction on vectors costs as much as about five on single values
_EDGE_COST, _INSTRUCTION_COST = 12, 10  # in multiply-adds of a vector loop


@dataclass(frozen=True, eq=False)
class _Rows:
    """Each row's unit and age. For each past, its state, and the row that each row reads, or -1."""

    units: Positions
    ages: Positions
    past_states: Sequence[int]
    earlier: Sequence[Positions]

    @property
    def size(self) -> int:
        return len(self.ages)

    @cached_property
    def ranks(self) -> Positions:
        """The place of each row's unit, from the longest to the shortest."""
        return np.argsort(np.argsort(-np.bincount(self.units), kind="stable"))[self.units]

    def sources(self, past: int) -> Positions:
        """Where each row's past is among the values of all the states, or -1."""
        earlier = self.earlier[past]
        return np.where(earlier < 0, -1, self.past_states[past] * self.size + earlier)

    def past_values(self, states: Node, past: int) -> Node:
        """Any value will do for a row with no such past, since nothing chooses it."""
        own = view(states, self.past_states[past] * self.size, self.size)
        return gather(own, np.maximum(self.earlier[past], 0))

    def groups(self, lanes: int) -> Positions:
        """The rows, in groups of one age that each come after their pasts. A short group repeats its last row."""
        order = np.lexsort((self.ranks, self.ages, self.ranks // lanes))
        starts = np.flatnonzero(self.ranks[order] % lanes == 0)
        ends = np.append(starts[1:], self.size)
        return order[np.minimum(starts[:, None] + np.arange(lanes), ends[:, None] - 1)]


class _Filter:
    """Adds to each state, in time, multiples of pasts. `weights` has them for each state and past."""

    def __init__(self, rows: _Rows, weights: dict[tuple[int, int], Node]) -> None:
        weights = {pair: weight for pair, weight in weights.items() if not weight.equals(0)}
        parts, turns, start = [np.empty((0, 3), dtype=np.int64)], [np.empty(0, dtype=np.int64)], 0
        turn_of_row = rows.ranks // _INTERLEAVED * rows.size + rows.ages
        for (state, past), weight in weights.items():
            counts = weight.detail != 0 if weight.is_constant else True
            readers = np.flatnonzero((rows.earlier[past] >= 0) & counts)
            places = start + readers * (weight.size > 1)
            parts.append(np.column_stack([state * rows.size + readers, rows.sources(past)[readers], places]))
            turns.append(turn_of_row[readers])
            start += weight.size
        self.edges = np.concatenate(parts)[np.argsort(np.concatenate(turns), kind="stable")]
        self.weights = concatenate(list(weights.values()) or [number(0.0)])

    def forwards(self, offsets: Node, shares: Any) -> Node:
        return self._along(self.edges, offsets, shares)

    def backwards(self, slope: Node) -> Node:
        """The gradient of each value, with all that it passes on to later ones."""
        return self._along(self.edges[::-1, [1, 0, 2]], slope, None)

    def _along(self, edges: Positions, start: Node, shares: Any) -> Node:
        settings = (start.size, len(edges), np.ascontiguousarray(edges))
        use = Call(propagate, start.size, settings, shares=shares, cost=_EDGE_COST * len(edges))
        return call(use, start, self.weights)


def recursion(node: Apply, inputs: Sequence[Value], trace: Trace) -> Sequence[Value]:
    """The states of a `Recursion` operation, with a row of the matrix for each."""
    op = node.op
    rows = _Rows(op.units, op.ages, op.past_states, op.earlier)
    shape = node.outputs[0].type.shape
    if op.terms is not None:
        parts = [to_node(value, (rows.size,)) for value in inputs]
        weights = dict(zip(op.terms, parts[shape[0] :], strict=True))
        return [from_node(_linear(rows, parts[: shape[0]], weights), shape)]
    pasts = [variable(rows.size, UNKNOWN) for _ in op.past_states]
    placeholders, outputs = op.step_graph(node)
    values = [*(from_node(past, (rows.size,)) for past in pasts), *inputs]
    formulas = [to_node(value, (rows.size,)) for value in trace(dict(zip(placeholders, values, strict=True)), outputs)]
    return [from_node(_stepped(rows, formulas, pasts), shape)]


def _linear(rows: _Rows, offsets: Sequence[Node], weights: dict[tuple[int, int], Node]) -> Node:
    size, linear_filter = rows.size, _Filter(rows, weights)
    start = concatenate([spread(offset, size) for offset in offsets])

    def shares(states: Node, slope: Node) -> Shares:
        passed_on = linear_filter.backwards(slope)
        yield start, passed_on
        terms = []
        for (state, past), weight in weights.items():
            if weight.equals(0):
                continue
            if weight.is_constant:
                terms.append(spread(number(0.0), weight.size))
                continue
            own = view(passed_on, state * size, size)
            if weight.size == 1:
                own = select(constant(rows.earlier[past] >= 0), own, number(0.0))
            terms.append(_share_of(weight, chain(own, rows.past_values(states, past)), size))
        if terms:
            yield linear_filter.weights, concatenate(terms)

    return linear_filter.forwards(start, shares)


def _share_of(node: Node, by_row: Node, size: int) -> Node:
    return total(by_row, size) if node.size < size else spread(by_row, size)


def _stepped(rows: _Rows, formulas: Sequence[Node], pasts: Sequence[Node]) -> Node:
    size = rows.size

    def shares(whole: Node, slope: Node) -> Shares:
        values = {past: rows.past_values(whole, position) for position, past in enumerate(pasts)}
        weights = {}
        for state, formula in enumerate(formulas):
            slopes = substituted(partials([formula], [number(1.0)], pasts, pasts), values)
            weights |= {(state, past): weight for past, weight in enumerate(slopes)}
        passed_on = _Filter(rows, weights).backwards(slope)
        by_state = [view(passed_on, state * size, size) for state in range(len(formulas))]
        unknowns = [part for part in hoisted(formulas, pasts) if not part.is_constant]
        by_row = substituted(partials(formulas, by_state, pasts, unknowns), values)
        for part, share in zip(unknowns, by_row, strict=True):
            yield part, _share_of(part, share, size)

    lanes = min(size // (int(rows.ages.max()) + 1), _MOST_LANES)
    if lanes >= _FEWEST_LANES:
        step = assemble_step(formulas, pasts, fuse=False)
        run, code = load_machine().run.address, in_lanes(step, lanes)
    else:
        step = assemble_step(formulas, pasts)
        lanes, run, code = 1, run_step.address, step.code
    groups = rows.groups(lanes)
    sources = np.stack([rows.sources(past)[groups] for past in range(len(pasts))], axis=1)
    is_column = np.array([part.size > 1 for part in step.inputs], dtype=np.int64)
    settings = (
        *(size, len(formulas), len(pasts), len(groups), lanes, groups, np.ascontiguousarray(sources)),
        *(run, code, step.length, len(step.registers), step.registers, step.outputs, len(step.inputs), is_column),
    )
    cost = _INSTRUCTION_COST * size * step.length
    use = Call(step_through, size * len(formulas), settings, lanes * len(step.registers), shares, cost)
    return call(use, *step.inputs)
