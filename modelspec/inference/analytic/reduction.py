"""One element of an expression, as a function of a single quantity whose distribution is known."""

import math
from collections.abc import Callable, Set
from dataclasses import dataclass

import numpy as np

from modelspec import ir
from modelspec.functions.operations import COMPARISONS, Array
from modelspec.inference.analytic.continuous import Continuous
from modelspec.inference.analytic.counts import Discrete
from modelspec.inference.analytic.joint import Element, Joint
from modelspec.inference.analytic.sums import linear_parts, terms_of

type Predictive = tuple[
    Continuous | Discrete | None, Callable[[ir.Expr], ir.Expr]
]  # the distribution of x, and the outcome given x
type Predict = Callable[[ir.Outcome, tuple[int, ...]], Predictive | None]

X = ir.Ref("x")
DEEPEST = 100
MOST_ELEMENTS = 1000
MOST_LISTED = 5_000_000


@dataclass(frozen=True, eq=False)
class Reduced:
    """`expression` reads only `X`, which has the `distribution`. With a `line`, it is `line[0] + line[1] * X`."""

    model: ir.Model
    distribution: Continuous | Discrete
    expression: ir.Expr
    line: tuple[float, float] | None

    def at(self, x: Array, part: ir.Expr | None = None) -> Array:
        """The expression, or a part of it, at each of `x`."""
        values = ir.Evaluator(self.model, {X.name: np.ravel(x)})(part or self.expression)
        return np.broadcast_to(values, np.size(x)).reshape(np.shape(x))


class _NoClosedForm(Exception):
    pass


class Reducer:
    """The outcome columns that are `new` have the distributions that `predict` gives, and the rest are data."""

    def __init__(
        self, model: ir.Model, joint: Joint, new: Set[str] = frozenset(), predict: Predict | None = None
    ) -> None:
        self.model, self.joint, self.new, self.predict = model, joint, new, predict
        self._evaluator = ir.Evaluator(model)
        self._known: dict[ir.Expr, Array | None] = {}
        self._scalars: dict[tuple[ir.Expr | str, tuple[int, ...]], ir.Expr] = {}
        self._unknowns: dict[ir.Expr, tuple[Element, Continuous | Discrete]] = {}

    def solve_each[T](
        self, name: str, solve: Callable[[Reduced], T | None], most: int = MOST_ELEMENTS
    ) -> list[T] | None:
        """`solve` of each element of a variable in row-major order. None if one has no answer, or they are too many."""
        shape, solved, listed = self.model.shape(self.model.dims_of(name)), [], 0
        if math.prod(shape) > most:
            return None
        for index in np.ndindex(shape):
            reduced = self(name, index)
            listed += len(reduced.distribution.values) if reduced and isinstance(reduced.distribution, Discrete) else 0
            if reduced is None or listed > MOST_LISTED or (answer := solve(reduced)) is None:
                return None
            solved.append(answer)
        return solved

    def __call__(self, name: str, index: tuple[int, ...]) -> Reduced | None:
        self._scalars, self._unknowns = {}, {}
        try:
            return self._through_one(self._of_variable(name, index, depth=0))
        except _NoClosedForm:
            return None

    def _through_one(self, scalar: ir.Expr) -> Reduced:
        """Every part that is linear in the unknowns must be a multiple of the same sum, which becomes `X`."""
        sums = linear_parts(scalar)
        outermost = [scalar, *(operand for node in sums if sums[node] is None for operand in node.operands)]
        parts = {node: weights for node in outermost if (weights := sums[node]) and terms_of(weights)}
        if not parts:
            raise _NoClosedForm
        direction = terms_of(next(iter(parts.values())))
        direction = dict.fromkeys(direction, 1.0) if len(direction) == 1 else direction
        lines = {node: (weights[None], _ratio(terms_of(weights), direction)) for node, weights in parts.items()}

        def rebuild(node: ir.Expr, operands: list[ir.Expr]) -> ir.Expr:
            if node in lines:
                return lines[node][0] + lines[node][1] * X
            weights = sums[node]
            return ir.const(weights[None]) if weights else node.with_operands(tuple(operands))

        if len(self._unknowns) == 1:  # as written, so that `y / 10 == 0.3` rounds as the user expects
            expression = ir.substitute(scalar, lambda node: X if node in direction else node)
        else:
            expression = ir.fold(scalar, rebuild)
        return Reduced(self.model, self._distribution_of_sum(direction), expression, lines.get(scalar))

    def _distribution_of_sum(self, weights: dict[ir.Expr, float]) -> Continuous | Discrete:
        if len(weights) == 1:
            return self._unknowns[next(iter(weights))][1]
        elements = {self._unknowns[unknown][0]: weight for unknown, weight in weights.items()}
        distribution = (
            self.joint.weighted_sum(elements) if all(name in self.joint.marginals for name, _ in elements) else None
        )
        if distribution is None:
            raise _NoClosedForm
        return distribution

    def _of_variable(self, name: str, index: tuple[int, ...], depth: int) -> ir.Expr:
        index = _within(index, self.model.shape(self.model.dims_of(name)))
        if (name, index) not in self._scalars:
            owner = self.model.owners[name]
            if name in self.joint.marginals:
                scalar = self._unknown((name, index), self.joint.marginals[name][index])
            elif isinstance(owner, ir.Definition):
                scalar = self._of(owner.value, index, depth + 1)
            elif name in self.new and (found := self._predicted(owner, index)) and found[0]:
                scalar = found[1](self._unknown((name, index), found[0]))
            else:
                raise _NoClosedForm
            self._scalars[name, index] = scalar
        return self._scalars[name, index]

    def _predicted(self, outcome: ir.Variable, index: tuple[int, ...]) -> Predictive | None:
        if not (self.predict and isinstance(outcome, ir.Outcome)):
            return None
        chained = any(self.model.variables_read(expression) & self.new for expression in outcome.expressions)
        return None if chained else self.predict(outcome, index)

    def _unknown(self, element: Element, distribution: Continuous | Discrete) -> ir.Expr:
        unknown = ir.Ref(f"{element}")
        self._unknowns[unknown] = element, distribution
        return unknown

    def _of(self, node: ir.Expr, index: tuple[int, ...], depth: int) -> ir.Expr:
        """The element of `node` that broadcasts to `index`."""
        index = index[len(index) - node.rank :]
        if depth > DEEPEST:
            raise _NoClosedForm
        if (value := self._value(node)) is not None:
            if np.isnan(element := value[_within(index, value.shape)]):
                raise _NoClosedForm
            return ir.const(element)
        if (node, index) not in self._scalars:
            self._scalars[node, index] = self._of_unknown(node, index, depth + 1)
        return self._scalars[node, index]

    def _of_unknown(self, node: ir.Expr, index: tuple[int, ...], depth: int) -> ir.Expr:
        match node:
            case ir.Ref(name):
                return self._of_variable(name, index, depth)
            case ir.Take(base, positions):
                split = node.rank - base.rank + len(positions)
                chosen = [self._of(position, index[:split], depth) for position in positions]
                taken = [int(one.value) for one in chosen if isinstance(one, ir.Const) and np.isfinite(one.value)]
                if len(taken) == len(positions):
                    return self._of(base, (*taken, *index[split:]), depth)
            case ir.Apply("column", (operand,)):
                return self._of(operand, index[:-1], depth)
            case ir.Apply("stack", operands):
                return self._of(operands[index[-1] if len(operands) > 1 else 0], index[:-1], depth)
            case ir.Apply(operation, operands) if node.is_elementwise:
                scalars = [self._of(operand, index, depth) for operand in operands]
                if operation == "where" and isinstance(scalars[0], ir.Const):
                    return scalars[1] if scalars[0].value != 0 else scalars[2]
                if operation in COMPARISONS and not any(isinstance(scalar, ir.Const) for scalar in scalars):
                    return ir.apply(operation, scalars[0] - scalars[1], 0)
                return ir.apply(operation, *scalars)
        raise _NoClosedForm

    def _value(self, node: ir.Expr) -> Array | None:
        """None unless the data settle it, with no new observation."""
        if node not in self._known:
            settled = self.model.is_known(node) and not self.model.variables_read(node) & self.new
            self._known[node] = self._evaluator(node)[0] if settled else None
        return self._known[node]


def _within(index: tuple[int, ...], shape: tuple[int, ...]) -> tuple[int, ...]:
    return tuple(0 if size == 1 else at for at, size in zip(index[len(index) - len(shape) :], shape, strict=True))


def _ratio(terms: dict[ir.Expr, float], direction: dict[ir.Expr, float]) -> float:
    ratios = [terms[unknown] / weight for unknown, weight in direction.items() if unknown in terms]
    if not (terms.keys() == direction.keys() and all(math.isclose(ratios[0], r, rel_tol=1e-13) for r in ratios)):
        raise _NoClosedForm
    return ratios[0]
