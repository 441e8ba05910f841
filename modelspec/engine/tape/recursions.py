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
from pytensor.graph.basic import Apply, Variable

from modelspec.engine.kernels.recursions import propagate, step_through
from modelspec.engine.kernels.steps import run_step
from modelspec.engine.machine.codes import Op
from modelspec.engine.machine.loading import load_machine
from modelspec.engine.tape.bounds import FINITE, UNKNOWN, is_finite
from modelspec.engine.tape.calls import Call, call
from modelspec.engine.tape.indexing import concatenate, gather, spread, view
from modelspec.engine.tape.matrices import Shares
from modelspec.engine.tape.nodes import Node, number, variable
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
        self._starts: dict[Node, int] = {}
        parts, turns = [np.empty((0, 3), dtype=np.int64)], [np.empty(0, dtype=np.int64)]
        turn_of_row = rows.ranks // _INTERLEAVED * rows.size + rows.ages
        for (state, past), weight in weights.items():
            places = self._places(weight, rows.size)
            readers = np.flatnonzero((rows.earlier[past] >= 0) & (places >= 0))
            parts.append(np.column_stack([state * rows.size + readers, rows.sources(past)[readers], places[readers]]))
            turns.append(turn_of_row[readers])
        self._edges = np.concatenate(parts)[np.argsort(np.concatenate(turns), kind="stable")]
        self.weights = concatenate(list(self._starts) or [number(0.0)])

    def _places(self, weight: Node, size: int) -> Positions:
        """Where each row's weight is in `weights`, or -1 for a 0. What an index or the data pick is read in place."""
        if weight.equals(0):
            return np.full(size, -1)
        if weight.op is Op.SELECT and weight.args[0].is_constant:
            test, chosen, other = weight.args
            return np.where(test.detail != 0, self._places(chosen, size), self._places(other, size))
        if weight.op is Op.GATHER:
            source, index = weight.args
            return self._places(source, source.size)[index.detail]
        start = self._starts.setdefault(weight, sum(earlier.size for earlier in self._starts))
        return start + np.arange(size) * (weight.size > 1)

    def forwards(self, offsets: Node) -> Node:
        def shares(solved: Node, slope: Node) -> Shares:
            both = self._along(self._opposite_edges, slope, solved)
            yield offsets, view(both, 0, offsets.size)
            yield self.weights, view(both, offsets.size, self.weights.size)

        bounds = UNKNOWN
        if is_finite(offsets.bounds) and is_finite(self.weights.bounds):
            never_falls = min(offsets.bounds[0], self.weights.bounds[0]) >= 0
            bounds = (offsets.bounds[0], FINITE[1]) if never_falls else FINITE
        return self._along(self._edges, offsets, shares=shares, bounds=bounds)

    def backwards(self, slope: Node) -> Node:
        """The gradient of each value, with all that it passes on to later ones."""
        return self._along(self._opposite_edges, slope)

    @property
    def _opposite_edges(self) -> Positions:
        return np.ascontiguousarray(self._edges[::-1, [1, 0, 2]])

    def _along(self, edges: Positions, start: Node, *solved: Node, **options: Any) -> Node:
        slopes = self.weights.size if solved else 0
        settings = (start.size, len(edges), edges, slopes)
        use = Call(propagate, start.size + slopes, settings, cost=_EDGE_COST * len(edges), **options)
        return call(use, start, self.weights, *solved)


def recursion(node: Apply, inputs: Sequence[Value], trace: Trace) -> Sequence[Value]:
    """The states of a `Recursion` operation, with a row of the matrix for each."""
    op, (count, size) = node.op, node.outputs[0].type.shape
    rows = _Rows(op.units, op.ages, op.past_states, op.earlier)
    graphs = op.graphs(node)

    def traced(outputs: Sequence[Variable], states: Sequence[Variable] = (), values: Sequence[Node] = ()) -> list[Node]:
        given = [*inputs, *(from_node(value, (size,)) for value in values)]
        known = dict(zip([*graphs.inputs, *states], given, strict=True))
        return [to_node(value, (size,)) for value in trace(known, outputs)]

    def end_to_end(parts: Sequence[Node]) -> Node:
        return concatenate([spread(part, size) for part in parts])

    if graphs.weights is None:
        pasts = [variable(size, UNKNOWN) for _ in graphs.states]
        return [from_node(_stepped(rows, traced(graphs.results, graphs.states, pasts), pasts), (count, size))]
    weights = dict(zip(graphs.weights, traced(list(graphs.weights.values())), strict=True))
    solved = _Filter(rows, weights).forwards(end_to_end(traced(graphs.offsets)))
    by_state = [view(solved, state * size, size) for state in range(count)]
    results = traced(graphs.results, graphs.states, by_state)
    return [from_node(solved if results == by_state else end_to_end(results), (count, size))]


def _stepped(rows: _Rows, formulas: Sequence[Node], pasts: Sequence[Node]) -> Node:
    size = rows.size

    def shares(whole: Node, slope: Node) -> Shares:
        values = {past: rows.past_values(whole, position) for position, past in enumerate(pasts)}
        weights: dict[tuple[int, int], Node] = {}
        for state, formula in enumerate(formulas):
            slopes = substituted(partials([formula], [number(1.0)], pasts, pasts), values)
            weights |= {(state, past): weight for past, weight in enumerate(slopes)}
        passed_on = _Filter(rows, weights).backwards(slope)
        by_state = [view(passed_on, state * size, size) for state in range(len(formulas))]
        unknowns = [part for part in hoisted(formulas, pasts) if not part.is_constant]
        by_row = substituted(partials(formulas, by_state, pasts, unknowns), values)
        for part, share in zip(unknowns, by_row, strict=True):
            yield part, total(share, size) if part.size < size else share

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
