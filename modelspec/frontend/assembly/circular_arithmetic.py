"""A question or a definition on angles, rewritten so that plain arithmetic gives what it means on the circle."""

import math
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import permutations

import numpy as np

from modelspec import ir
from modelspec.distributions.circles import TURN, Circle
from modelspec.functions.operations import Array
from modelspec.ir.facts.angles import PERIODIC, circle_of_node, constant_factor
from modelspec.messages import Problem, SpecError

# Of a turn. A limit this near the mean direction is meant to be near it, on whichever side of the wrap it is written.
NEAR = 1 / 8
WIDEST_SD = 1 / 3  # of a turn. The mean of the unit vectors is then 0.11 long, and its direction is mostly noise.
INEQUALITIES = ("lt", "le", "gt", "ge")


@dataclass(frozen=True)
class OnCircle:
    """An expression, with its circle if it is an angle."""

    value: ir.Expr
    circle: Circle | None = None


type DrawsOf = Callable[[ir.Expr], Array] | None


def on_circles(expression: ir.Expr, circles: Mapping[str, Circle], draws_of: DrawsOf) -> OnCircle:
    """`expression`, with means and distances taken round the circle, and any other angle read as its summary gives it.

    `draws_of` gives an expression's posterior draws, whose mean direction says where a summary cuts the circle.
    Without it, the circle is cut at the ends of the angle's range.
    """
    return _Rewriter(circles, draws_of).rewritten(expression)


def with_circular_definitions(model: ir.Model) -> ir.Model:
    """The model with the definitions that no `~` line reads taken round the circle, as questions are.

    In the language's first edition they were plain arithmetic.
    """
    if model.spec.edition == 1 or not ir.circles_of(model):
        return model
    fitted = model.ancestors(*(expression for part in model.densities for expression in part.expressions))
    for definition in model.definitions:
        if definition.name in fitted or definition.is_parameter:
            continue
        try:
            found = on_circles(definition.value, ir.circles_of(model), None)
        except SpecError as error:
            raise SpecError(replace(error.problems[0], span=definition.span), model.spec.source) from None
        if found.value is not definition.value:
            rewritten = replace(definition, value=_as_angle(found))
            model = replace(model, variables={**model.variables, definition.name: rewritten})
    return model


def _as_angle(found: OnCircle) -> ir.Expr:
    """The same value, in a form from which `ir.circles_of` can tell its circle."""
    if found.circle is None:
        return found.value
    radian = found.circle.period / TURN
    turned = (found.value - found.circle.middle) / radian
    return radian * ir.apply("arctan2", ir.apply("sin", turned), ir.apply("cos", turned)) + found.circle.middle


class _Rewriter:
    def __init__(self, circles: Mapping[str, Circle], draws_of: DrawsOf) -> None:
        self.circles, self.draws_of = circles, draws_of
        self.done: dict[ir.Expr, OnCircle] = {}

    def rewritten(self, expression: ir.Expr) -> OnCircle:
        for node in ir.nodes(expression):
            self.done[node] = self._arc(node) or self._average(node) or self._step(node)
        return self.done[expression]

    def _step(self, node: ir.Expr) -> OnCircle:
        operands = [self.done[operand] for operand in node.operands]
        circle = circle_of_node(self.circles, node, [operand.circle for operand in operands])
        first = operands[0] if operands else OnCircle(node)
        match node:
            case _ if circle or not any(operand.circle for operand in operands):
                return OnCircle(_with_operands(node, [operand.value for operand in operands]), circle)
            case ir.Apply(operation) if operation in INEQUALITIES:
                return OnCircle(self._inequality(operation, *operands))
            case ir.Apply(operation) if operation in PERIODIC and first.circle and _is_whole_turns(first.circle):
                return OnCircle(_with_operands(node, [first.value]))
            case ir.Apply() if first.circle and _is_distance(node):
                return OnCircle(_with_operands(node, [_nearest(first.circle, first.value, 0), *node.operands[1:]]))
            case ir.Apply("mean" | "sd" | "median" | "min" | "max" | "sum" as operation) if first.circle:
                return _summary(operation, first.value, first.circle)
            case ir.Apply("is_missing"):
                return OnCircle(_with_operands(node, [first.value]))
        return OnCircle(_with_operands(node, [self._as_summarised(operand) for operand in operands]))

    def _as_summarised(self, operand: OnCircle) -> ir.Expr:
        if operand.circle is None:
            return operand.value
        centre = self._centre(operand.value, operand.circle)
        return _nearest(operand.circle, operand.value, ir.const(centre))

    def _centre(self, angle: ir.Expr, circle: Circle) -> Array:
        """The mean direction, or the middle of the angle's range where it has none to speak of."""
        if self.draws_of is None:
            return np.asarray(circle.middle)
        draws = self.draws_of(angle)
        with np.errstate(all="ignore"):
            is_diffuse = circle.sd(draws, axis=0) > WIDEST_SD * circle.period
        return np.where(is_diffuse, circle.middle, circle.mean(draws, axis=0))

    def _inequality(self, operation: str, left: OnCircle, right: OnCircle) -> ir.Expr:
        """Two angles are compared the short way round, and an angle with a number as its summary would be."""
        if left.circle and right.circle:
            period = min(left.circle.period, right.circle.period)
            return ir.apply(operation, self._as_summarised(OnCircle(left.value - right.value, Circle(period))), 0)
        if left.circle:
            return ir.apply(operation, self._beside(left.value, left.circle, right.value), right.value)
        assert right.circle is not None
        return ir.apply(operation, left.value, self._beside(right.value, right.circle, left.value))

    def _beside(self, angle: ir.Expr, circle: Circle, limit: ir.Expr) -> ir.Expr:
        """The angle on the turn of its summary, or on that of a `limit` just across the wrap."""
        centre = self._centre(angle, circle)
        if self.draws_of is None:
            return _nearest(circle, angle, ir.const(centre))
        usual_limit = self.draws_of(limit).mean(axis=0)
        moved = circle.nearest(centre, usual_limit)
        is_near = abs(moved - usual_limit) < NEAR * circle.period
        return _nearest(circle, angle, ir.const(np.where(is_near, moved, centre)))

    def _arc(self, node: ir.Expr) -> OnCircle | None:
        """`lower < m < upper` is an arc, on whichever turn its ends are written."""
        match node:
            case ir.Apply("minimum" | "maximum", (ir.Apply(first) as left, ir.Apply(second) as right)):
                if first not in INEQUALITIES or second not in INEQUALITIES:
                    return None
            case _:
                return None
        for above, below in permutations((left, right)):
            (lower, tested), (again, upper) = _ascending(above), _ascending(below)
            start, angle, end = self.done[lower], self.done[tested], self.done[upper]
            if angle.circle and _is_same(tested, again) and not (start.circle or end.circle):
                inside = _nearest(angle.circle, angle.value, (start.value + end.value) / 2)
                sides = {lower: start.value, tested: inside, again: inside, upper: end.value}
                tests = [_with_operands(test, [sides[side] for side in test.operands]) for test in (left, right)]
                return OnCircle(_with_operands(node, tests))
        return None

    def _average(self, node: ir.Expr) -> OnCircle | None:
        """`(a + b) / 2`, or another weighted mean of angles, is taken the short way round."""
        if not any(self.done[operand].circle for operand in node.operands):
            return None
        weights, terms = zip(*_weighted_terms(node, 1.0), strict=True)
        if len(terms) < 2 or min(weights) <= 0 or not math.isclose(sum(weights), 1):
            return None
        angles = [self.done[term] for term in terms]
        first = angles[0]
        if first.circle is None:
            return None
        if not all(angle.circle and math.isclose(angle.circle.period, first.circle.period) for angle in angles):
            return None
        near = [_nearest(first.circle, angle.value, first.value) for angle in angles]
        parts = [weight * angle for weight, angle in zip(weights, near, strict=True)]
        return OnCircle(ir.apply("add", *parts), first.circle)


def _summary(operation: str, angles: ir.Expr, circle: Circle) -> OnCircle:
    """Of the elements of `angles`, in each draw."""
    if operation == "sum":
        message = "A sum of angles has no meaning here, since each could be a whole turn more or less."
        fix = "Use `mean(...)` for their mean direction, or sum their `cos` and `sin`."
        raise SpecError(Problem("sum-of-angles", message, fix=fix))
    radian = circle.period / TURN
    up, across = (ir.apply("mean", ir.apply(side, angles / radian)) for side in ("sin", "cos"))
    if operation == "sd":
        squared_length = ir.apply("minimum", up * up + across * across, 1)
        return OnCircle(radian * ir.apply("sqrt", -ir.apply("log", squared_length)))
    direction = radian * ir.apply("arctan2", up, across)
    if operation == "mean":
        return OnCircle(direction, circle)
    return OnCircle(ir.apply(operation, _nearest(circle, angles, ir.apply("column", direction))), circle)


def _nearest(circle: Circle, angle: ir.Expr, to: ir.Expr | float) -> ir.Expr:
    """`Circle.nearest`, as an expression."""
    return angle - circle.period * ir.apply("round", (angle - to) / circle.period)


def _with_operands(node: ir.Expr, operands: list[ir.Expr]) -> ir.Expr:
    return node if tuple(operands) == node.operands else node.with_operands(tuple(operands))


def _is_whole_turns(circle: Circle) -> bool:
    return math.isclose(circle.period / TURN, round(circle.period / TURN))


def _is_distance(node: ir.Apply) -> bool:
    """Whether it is `abs(x)` or `x^2`."""
    last = node.operands[-1]
    is_square = node.operation == "pow" and isinstance(last, ir.Const) and bool(np.all(last.value == 2))
    return node.operation == "abs" or is_square


def _ascending(inequality: ir.Apply) -> tuple[ir.Expr, ...]:
    return inequality.operands if inequality.operation in ("lt", "le") else inequality.operands[::-1]


def _is_same(first: ir.Expr, second: ir.Expr) -> bool:
    """Whether two expressions are written alike."""
    match first, second:
        case ir.Const(), ir.Const():
            return np.array_equal(first.value, second.value)
        case (ir.Ref(name), ir.Ref(other)) | (ir.Data(name), ir.Data(other)):
            return name == other
        case (ir.Apply(name), ir.Apply(other)) | (ir.Lookup(name), ir.Lookup(other)):
            is_alike = name == other
        case ir.Take(), ir.Take():
            is_alike = True
        case _:
            return first is second
    return (
        is_alike and len(first.operands) == len(second.operands) and all(map(_is_same, first.operands, second.operands))
    )


def _weighted_terms(node: ir.Expr, weight: float) -> Iterator[tuple[float, ir.Expr]]:
    if isinstance(node, ir.Apply) and node.operation == "add":
        for term in node.operands:
            yield from _weighted_terms(term, weight)
    elif factor := constant_factor(node):
        [scaled] = [operand for operand in node.operands if not isinstance(operand, ir.Const) or operand.rank]
        yield from _weighted_terms(scaled, weight * factor)
    else:
        yield weight, node
