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
from modelspec.ir.recursions.linear import LinearRecursion, Term, as_linear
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


class Recursion(Op):
    """The states of a recursion, a row for each. It becomes a `scan` only if PyTensor has to run it.

    Building a `scan` takes 10 ms, and 130 ms the first time, which the engine has no use for.
    A linear one has `terms`, each a state and a past. Its inputs are the states' offsets and the terms' coefficients.
    """

    def __init__(self, node: ir.Recursion, needed: Masks, terms: list[tuple[int, int]] | None = None) -> None:
        self.node, self.needed, self.terms = node, needed, terms
        self.units, self.ages = node.units, node.ages
        self.past_states = [past.state for past in node.pasts]
        self.earlier = [node.earlier(past.steps) for past in node.pasts]

    def make_node(self, *inputs: Tensor) -> Apply:
        states = pt.tensor(shape=(len(self.node.names), len(self.ages)))
        return Apply(self, [pt.as_tensor(values) for values in inputs], [states])

    def perform(self, applied: Apply, inputs: Sequence[NDArray], outputs: list[list]) -> None:
        with np.errstate(all="ignore"):
            outputs[0][0] = states_of(self.node, [np.asarray(values, float)[None] for values in inputs])[0].T

    def step_graph(self, applied: Apply) -> tuple[list[Tensor], list[Tensor]]:
        """Variables for the pasts and the inputs, and the formulas in terms of them."""
        arguments = [*(pt.vector() for _ in self.past_states), *(values.type() for values in applied.inputs)]
        return arguments, [pt.as_tensor(result) for result in _step(self.node, pt, *arguments)]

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

    def operate(operation: str, *operands: Tensor) -> Tensor:
        return OPERATIONS[operation].on_tensors(tensors, *operands)

    return work_out(node.formulas, lambda placeholder: arguments[_place(node, placeholder)], operate)


def _place(node: ir.Recursion, placeholder: Input | Past) -> int:
    """A placeholder's place among the arguments of a step."""
    return node.pasts.index(placeholder) if isinstance(placeholder, Past) else len(node.pasts) + placeholder.position


def _lags(node: ir.Recursion) -> list[tuple[int, int]]:
    return [(past.state, past.steps) for past in node.pasts]


@dataclass(frozen=True, eq=False)
class _Filtered(ir.Recursion):
    """A recursion whose inputs are offsets and then coefficients, and whose formulas are their sums in that order."""

    terms: tuple[Term, ...]


def as_filter(node: ir.Recursion) -> ir.Expr | None:
    """An equal expression in which only the running sums go row by row, if the recursion is linear."""
    if isinstance(node, _Filtered) or (linear := as_linear(node)) is None:
        return None
    by_state = ir.apply("transpose", _filtered(node, linear))
    results = [node.written_out(result, lambda now: ir.take(by_state, now.state)) for result in linear.results]
    return ir.apply("stack", *results)


def _filtered(node: ir.Recursion, linear: LinearRecursion) -> _Filtered:
    formulas: list[ir.Expr] = [Input(state) for state in range(len(node.names))]
    for position, term in enumerate(linear.terms, start=len(formulas)):
        formulas[term.state] += Input(position) * term.past
    parts = [*linear.offsets, *(term.coefficient for term in linear.terms)]
    inputs = tuple(node.written_out(part) for part in parts)
    return _Filtered(node.names, tuple(formulas), inputs, node.units, node.ages, linear.terms, rank=2)


def plan_recursion(node: ir.Recursion, facts: Facts, backend: Backend) -> tuple[list[ir.Expr], Callable[..., Tensor]]:
    """What to compute first, and how to make the states from that."""
    needed = _needed_rows(node, facts)
    inputs = [_only_on(rows, value, facts) for rows, value in zip(needed[len(node.pasts) :], node.inputs, strict=True)]
    if not backend.idiomatic:
        terms = None
        if isinstance(node, _Filtered):
            terms = [(term.state, node.pasts.index(term.past)) for term in node.terms]
        return inputs, lambda *values: Recursion(node, needed, terms)(*values).T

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


def _only_on(rows: Masks, value: ir.Expr, facts: Facts) -> ir.Expr:
    """An input that is evaluated on the rows that need it alone, since it may be NaN on others."""
    if rows.all() or not value.rank or facts.known(value):
        return value
    return ir.apply("where", ir.const(rows), value, 1.0)
