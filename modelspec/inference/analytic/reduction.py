"""One element of an expression, as a function of a single quantity whose distribution is known."""

import math
from collections.abc import Callable, Iterable, Set
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from modelspec import ir
from modelspec.functions.operations import COMPARISONS, Array
from modelspec.inference.analytic.continuous import Continuous
from modelspec.inference.analytic.counts import Discrete
from modelspec.inference.analytic.joint import Element, Joint
from modelspec.ir.facts.linear_form import LinearReader
from modelspec.ir.facts.linear_terms import Linear, within

type Predictive = tuple[
    Continuous | Discrete | None, Callable[[ir.Expr], ir.Expr]
]  # the distribution of x, and the outcome given x
type Predict = Callable[[ir.Outcome, tuple[int, ...]], Predictive | None]

type Line = tuple[float, float]  # an offset and a slope
type WeightedSum = tuple[float, dict[ir.Expr, float]]  # an offset, and the weight of each unknown

X = ir.Ref("x")
DEEPEST = 100
MOST_ELEMENTS = 1000
MOST_LISTED = 5_000_000


@dataclass(frozen=True, eq=False)
class Reduced:
    """`expression` reads only `X`, which has the `distribution`. With a `line`, it is `line[0] + line[1] * X`.

    If it compares only straight lines, the `crossings` are the values of `X` at which they meet.
    """

    model: ir.Model
    distribution: Continuous | Discrete
    expression: ir.Expr
    line: Line | None
    crossings: list[float] | None = None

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
        self._forms: dict[ir.Expr, Linear] = {}
        self._differences: dict[ir.Expr, ir.Expr] = {}  # of the two sides of each comparison
        self._origins: dict[ir.Expr, tuple[ir.Expr, tuple[int, ...]]] = {}  # the array and element behind each scalar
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
        self._scalars, self._origins, self._unknowns = {}, {}, {}
        try:
            return self._through_one(self._of_variable(name, index, depth=0))
        except _NoClosedForm:
            return None

    def _through_one(self, scalar: ir.Expr) -> Reduced:
        """Every part that is linear in the unknowns must be a multiple of the same sum, which becomes `X`."""
        sums = self._largest_sums(scalar)
        direction = next((found[1] for found in sums.values() if found and found[1]), None)
        if direction is None:
            raise _NoClosedForm
        if len(direction) == 1:
            direction = dict.fromkeys(direction, 1.0)
        lines = {node: (found[0], _ratio(found[1], direction)) for node, found in sums.items() if found}

        def rebuild(node: ir.Expr, operands: list[ir.Expr]) -> ir.Expr:
            if node not in lines:
                return node.with_operands(tuple(operands)) if node in sums else node
            offset, slope = lines[node]
            return offset + slope * X if slope else ir.const(offset)

        if len(self._unknowns) == 1:  # as written, so that `y / 10 == 0.3` rounds as the user expects
            expression = ir.substitute(scalar, lambda node: X if node in direction else node)
        else:
            expression = ir.fold(scalar, rebuild)
        distribution = self._distribution_of_sum(direction)
        return Reduced(self.model, distribution, expression, lines.get(scalar), _crossings(sums, lines))

    def _largest_sums(self, scalar: ir.Expr) -> dict[ir.Expr, WeightedSum | None]:
        """The largest parts of `scalar` that are linear in the unknowns, and None for each part above them."""
        sums: dict[ir.Expr, WeightedSum | None] = {}
        pending = [scalar]
        while pending:
            if (node := pending.pop()) not in sums:
                sums[node] = self._as_sum(node)
                pending += node.operands[::-1] if sums[node] is None else ()
        return sums

    def _as_sum(self, scalar: ir.Expr) -> WeightedSum | None:
        """Read from the linear form of the whole array, which costs about as much as that of one element."""
        if isinstance(scalar, ir.Const):
            return float(scalar.value), {}
        if scalar in self._unknowns:
            return 0.0, {scalar: 1.0}
        if scalar not in self._origins:
            return None
        array, index = self._origins[scalar]
        if array not in self._forms:
            self._forms[array] = self._read(array)
        offset, terms = self._forms[array].element(index)
        weights: dict[ir.Expr, float] = {}
        for atom, position, weight in terms:
            if not isinstance(atom.expression, ir.Ref):
                return None
            place = tuple(map(int, np.unravel_index(position, atom.shape))) if atom.shape else ()
            unknown = self._of_variable(atom.expression.name, place, depth=0)
            weights[unknown] = weights.get(unknown, 0.0) + weight
        if not (weights.keys() <= self._unknowns.keys() and all(map(math.isfinite, [offset, *weights.values()]))):
            return None
        return offset, {unknown: weight for unknown, weight in weights.items() if weight}

    @cached_property
    def _read(self) -> LinearReader:
        return LinearReader(self.model, opaque={*self.joint.marginals, *self.new})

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
        index = within(index, self.model.shape(self.model.dims_of(name)))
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
            if np.isnan(element := value[within(index, value.shape)]):
                raise _NoClosedForm
            return ir.const(element)
        if (node, index) not in self._scalars:
            self._scalars[node, index] = self._of_unknown(node, index, depth + 1)
            self._origins.setdefault(self._scalars[node, index], (node, index))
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
                    difference = self._differences.setdefault(node, operands[0] - operands[1])
                    return ir.apply(operation, self._of(difference, index, depth), 0)
                return ir.apply(operation, *scalars)
        raise _NoClosedForm

    def _value(self, node: ir.Expr) -> Array | None:
        """None unless the data settle it, with no new observation."""
        if node not in self._known:
            settled = self.model.is_known(node) and not self.model.variables_read(node) & self.new
            self._known[node] = self._evaluator(node)[0] if settled else None
        return self._known[node]


def _crossings(parts: Iterable[ir.Expr], lines: dict[ir.Expr, Line]) -> list[float] | None:
    compared = [part.operands for part in parts if isinstance(part, ir.Apply) and part.operation in COMPARISONS]
    if not all(side in lines for sides in compared for side in sides):
        return None
    pairs = [(lines[left], lines[right]) for left, right in compared]
    return [(right[0] - left[0]) / (left[1] - right[1]) for left, right in pairs if left[1] != right[1]]


def _ratio(terms: dict[ir.Expr, float], direction: dict[ir.Expr, float]) -> float:
    if not terms:
        return 0.0
    ratios = [terms[unknown] / weight for unknown, weight in direction.items() if unknown in terms]
    if not (terms.keys() == direction.keys() and all(math.isclose(ratios[0], r, rel_tol=1e-13) for r in ratios)):
        raise _NoClosedForm
    return ratios[0]
