"""Recursions as tensors: a `scan`, or for sampling an operation that the engine runs as one loop."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pytensor
import pytensor.tensor as pt
from numpy.typing import NDArray
from pytensor.graph.basic import Apply
from pytensor.graph.op import Op
from pytensor.graph.replace import clone_replace
from pytensor.graph.rewriting.basic import node_rewriter
from pytensor.tensor.rewriting.basic import register_canonicalize

from modelspec import ir
from modelspec.functions.operations import OPERATIONS
from modelspec.ir.facts.lagged_rows import known_test
from modelspec.ir.recursions.evaluate import states_of
from modelspec.ir.recursions.linear import as_linear
from modelspec.ir.recursions.node import Input, Past, work_out
from modelspec.pymc_backend.backend import Backend, Tensor
from modelspec.pymc_backend.facts import Facts

type Masks = NDArray[np.bool_]


def recur(step: Callable, pasts: Any, units: Any, ages: Any, needed: Any, *inputs: Any) -> Any:
    """States, a column for each, where `step(*pasts, *inputs)` gives those of a row. All units step together.

    Each of `pasts` is a state and how many steps back it is read. A row is `ages` steps after its unit's first.
    An argument of `step` is 1 in the rows where it isn't `needed`, so that the gradient there is not NaN.
    """
    grid = np.full((ages.max() + 1, units.max() + 1), -1)
    grid[ages, units] = np.arange(len(ages))
    masks = needed[:, grid] & (grid >= 0)
    columns = [pt.broadcast_to(values, (len(ages),))[grid] for values in inputs]
    states = 1 + max(state for state, _ in pasts)
    taps = sorted({-steps for _, steps in pasts})

    def advance(mask: Any, *given: Any) -> Any:
        earlier = dict(zip(taps, given[len(columns) :], strict=True))
        arguments = [earlier[-steps][state] for state, steps in pasts] + list(given[: len(columns)])
        results = step(*[pt.switch(mask[i], argument, 1.0) for i, argument in enumerate(arguments)])
        return pt.stack([pt.broadcast_to(result, (grid.shape[1],)) for result in results]).astype("float64")

    before = pt.ones((-taps[0], states, grid.shape[1]))
    start = before[0] if taps == [-1] else {"initial": before, "taps": taps}
    sequences = [pt.as_tensor(masks.swapaxes(0, 1)), *columns]
    return pytensor.scan(advance, sequences, [start], return_updates=False)[ages, :, units]


@dataclass(frozen=True)
class StepGraphs:
    """A recursion's formulas as graphs of the variables `inputs` and `states`, for the engine to trace.

    If it is linear it has `offsets`, and `weights` by state and past. `states` then stand for its solution, from which
    the `results` follow. Otherwise they stand for the pasts, and `results` are one step.
    """

    inputs: list[Tensor]
    states: list[Tensor]
    results: list[Tensor]
    offsets: Sequence[Tensor] = ()
    weights: dict[tuple[int, int], Tensor] | None = None


class Recursion(Op):
    """The states of a recursion, a row for each. It becomes a `scan` only if PyTensor has to run it.

    Building a `scan` takes 10 ms, and 130 ms the first time, which the engine has no use for.
    """

    def __init__(self, node: ir.Recursion, needed: Masks) -> None:
        self.node, self.needed = node, needed
        self.units, self.ages = node.units, node.ages
        self.past_states = [past.state for past in node.pasts]
        self.earlier = [node.earlier(past.steps) for past in node.pasts]

    def make_node(self, *inputs: Tensor) -> Apply:
        states = pt.tensor(shape=(len(self.node.names), len(self.ages)))
        return Apply(self, [pt.as_tensor(values) for values in inputs], [states])

    def perform(self, applied: Apply, inputs: Sequence[NDArray], outputs: list[list]) -> None:
        with np.errstate(all="ignore"):
            outputs[0][0] = states_of(self.node, [np.asarray(values, float)[None] for values in inputs])[0].T

    def graphs(self, applied: Apply) -> StepGraphs:
        node, linear = self.node, as_linear(self.node)
        inputs = [values.type() for values in applied.inputs]
        if linear is None:
            pasts = [pt.vector() for _ in node.pasts]
            return StepGraphs(inputs, pasts, [pt.as_tensor(result) for result in _step(node, pt, *pasts, *inputs)])
        solved = [pt.vector() for _ in node.names]

        def leaf(placeholder: Input | Past) -> Tensor:
            return inputs[placeholder.position] if isinstance(placeholder, Input) else solved[placeholder.state]

        def graphs_of(formulas: Sequence[ir.Expr]) -> list[Tensor]:
            return [pt.as_tensor(value) for value in work_out(formulas, leaf, partial(_operate, pt))]

        pairs = [(term.state, node.pasts.index(term.past)) for term in linear.terms]
        weights = dict(zip(pairs, graphs_of([term.coefficient for term in linear.terms]), strict=True))
        return StepGraphs(inputs, solved, graphs_of(linear.results), graphs_of(linear.offsets), weights)

    def as_scan(self, inputs: Sequence[Tensor]) -> Tensor:
        node = self.node
        states = recur(partial(_step, node, pt), _lags(node), node.units, node.ages, self.needed, *inputs)
        return pt.specify_shape(states.T, (len(node.names), len(node.ages)))

    def pullback(self, inputs: Sequence[Tensor], outputs: Sequence[Tensor], cotangents: Sequence[Tensor]) -> list:
        apart = [values.type() for values in inputs]  # one input may be computed from another
        known = {self.as_scan(apart): cotangents[0]}
        slopes = pytensor.grad(None, apart, known_grads=known, disconnected_inputs="ignore")
        return clone_replace(slopes, dict(zip(apart, inputs, strict=True)))


@register_canonicalize
@node_rewriter([Recursion])
def recursion_as_scan(_: Any, applied: Apply) -> list[Tensor]:
    return [applied.op.as_scan(applied.inputs)]


def _step(node: ir.Recursion, tensors: Any, *arguments: Tensor) -> list[Tensor]:
    """The formulas' values, given the pasts and then the inputs. `tensors` is PyTensor's module or a stand-in."""
    return work_out(node.formulas, lambda leaf: arguments[_place(node, leaf)], partial(_operate, tensors))


def _operate(tensors: Any, operation: str, *operands: Tensor) -> Tensor:
    return OPERATIONS[operation].on_tensors(tensors, *operands)


def _place(node: ir.Recursion, placeholder: Input | Past) -> int:
    """A placeholder's place among the arguments of a step."""
    return node.pasts.index(placeholder) if isinstance(placeholder, Past) else len(node.pasts) + placeholder.position


def _lags(node: ir.Recursion) -> list[tuple[int, int]]:
    return [(past.state, past.steps) for past in node.pasts]


def plan_recursion(node: ir.Recursion, facts: Facts, backend: Backend) -> tuple[list[ir.Expr], Callable[..., Tensor]]:
    """What to compute first, and how to make the states from that."""
    needed = _needed_rows(node, facts)
    inputs = [
        ir.apply("where", ir.const(rows), value, 1.0)
        if not rows.all() and _needs_guard(value, facts, backend)
        else value
        for rows, value in zip(needed[len(node.pasts) :], node.inputs, strict=True)
    ]
    if not backend.idiomatic:
        return inputs, lambda *values: Recursion(node, needed)(*values).T

    def scanned(*values: Tensor) -> Tensor:
        step = backend.function(partial(_step, node), _argument_names(node), "step")
        layout = (backend.array(node.units, "units"), backend.array(node.ages, "ages"), backend.array(needed, "needed"))
        return backend.helper(recur)(step, _lags(node), *layout, *values)

    return inputs, scanned


def _argument_names(node: ir.Recursion) -> list[str]:
    names = [f"{node.names[past.state]}_lag{past.steps}" for past in node.pasts]
    return names + [value.name if isinstance(value, ir.Ref | ir.Data) else "given" for value in node.inputs]


def _needed_rows(node: ir.Recursion, facts: Facts) -> Masks:
    """For each argument of a step, the rows in which it is not in a branch that the data rule out."""
    size = len(node.ages)
    needed = np.zeros((len(node.pasts) + len(node.inputs), size), dtype=bool)
    for placeholder, rows in node.rows_reading(node.formulas, partial(known_test, facts.model)).items():
        needed[_place(node, placeholder)] = rows
    return needed


def _needs_guard(value: ir.Expr, facts: Facts, backend: Backend) -> bool:
    """Whether an input is to be evaluated only on the rows that need it, since it may be NaN on others."""
    if not value.rank:
        return False
    if backend.idiomatic:
        return not facts.known(value)
    has_gaps = any(np.isnan(facts.value(part)).any() for part in ir.known_parts(facts.model, [value]))
    return has_gaps or facts.range(value).may_be_nan
