"""Which of a model's variables are angles."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from typing import TypeGuard
from weakref import WeakKeyDictionary

from modelspec import distributions
from modelspec.distributions.circles import TURN, Circle, is_one_turn
from modelspec.functions.operations import OPERATIONS
from modelspec.ir.distributions import Censored, Custom, Distribution, Mixture, Plain, Truncated
from modelspec.ir.evaluate import known_value
from modelspec.ir.expressions import Apply, Const, Data, Expr, LogDensity, Ref, Take, fold, nodes
from modelspec.ir.facts.structure import bounds_of, static_bounds
from modelspec.ir.model import Model, Parameter

PERIODIC = ("sin", "cos", "tan")
SUMS = ("add", "sub", "neg")
SELECTIONS = ("where", "stack", "column", "concatenate")

_circles: WeakKeyDictionary[Model, dict[str, Circle]] = WeakKeyDictionary()


def circles_of(model: Model) -> Mapping[str, Circle]:
    """The circle of each parameter, definition and outcome column that is an angle.

    An angle has a circular distribution, or is the direction of one, or is a parameter over one turn that is read only
    through sines and cosines. So are the result of `atan2`, and any angle that is shifted or scaled.
    """
    if model not in _circles:
        _circles[model] = _find_circles(model)
    return _circles[model]


def circle_of(model: Model, expression: Expr) -> Circle | None:
    """The circle of an expression that is an angle."""
    return fold(expression, partial(circle_of_node, circles_of(model)))


def is_circular(distribution: Distribution) -> bool:
    """Whether its values go all the way round. A truncated one lies on an arc, which has ends."""
    if isinstance(distribution, Plain):
        return distributions.FAMILIES[distribution.family].circular
    if isinstance(distribution, Censored):
        return is_circular(distribution.base)
    if not isinstance(distribution, Mixture):
        return False
    others = [component for component in distribution.components if not is_circular(component)]
    return len(others) < len(distribution.components) and all(map(_is_background, others))


def _is_background(component: Distribution) -> bool:
    """Whether it covers one turn, as `Uniform(-pi, pi)` does."""
    lower, upper = static_bounds(component)
    return isinstance(component, Plain) and is_one_turn(upper - lower)


def spans_one_turn(parameter: Parameter) -> bool:
    lower, upper = bounds_of(parameter)
    return is_one_turn(upper - lower)


def directions_of(distribution: Distribution) -> Iterator[Expr]:
    """The mean direction of each circular family inside."""
    if isinstance(distribution, Plain) and is_circular(distribution):
        yield distribution.arguments[0]
    elif isinstance(distribution, Truncated | Censored):
        yield from directions_of(distribution.base)
    elif isinstance(distribution, Mixture):
        for component in distribution.components:
            yield from directions_of(component)
    elif isinstance(distribution, Custom):
        yield from (node.operands[1] for node in nodes(distribution.density) if _is_circular_density(node))


def _is_circular_density(node: Expr) -> bool:
    """Its operands are the value, the mean direction and the family's other arguments."""
    return isinstance(node, LogDensity) and node.kind == "lpdf" and distributions.FAMILIES[node.family].circular


def _find_circles(model: Model) -> dict[str, Circle]:
    priors = [parameter.prior for parameter in model.parameters]
    likelihoods = [case.distribution for outcome in model.outcomes for case in outcome.cases]
    stated = [*priors, *likelihoods, *(factor.distribution for factor in model.factors)]
    directions = [direction for distribution in stated for direction in directions_of(distribution)]
    computed = nodes(*(definition.value for definition in model.definitions))
    has_atan2 = any(isinstance(node, Apply) and node.operation == "arctan2" for node in computed)
    if not (directions or has_atan2 or any(map(spans_one_turn, model.parameters))):
        return {}
    uses = _uses(model, directions)
    angles = [parameter for parameter in model.parameters if _is_angle(parameter, uses)]
    circles = {parameter.name: _parameter_circle(model, parameter) for parameter in angles}
    for outcome in model.outcomes:
        if not outcome.transform and all(is_circular(case.distribution) for case in outcome.cases):
            circles |= dict.fromkeys(outcome.columns, Circle())
    named_directions = {direction.name for direction in directions if isinstance(direction, Ref)}
    for definition in model.definitions:
        if definition.name in uses.linear:
            continue
        if circle := fold(definition.value, partial(circle_of_node, circles)):
            circles[definition.name] = circle
        elif definition.name in named_directions:
            circles[definition.name] = Circle()
    return circles


def _is_angle(parameter: Parameter, uses: "_Uses") -> bool:
    if parameter.name in uses.linear:
        return False
    if spans_one_turn(parameter):
        return is_circular(parameter.prior) or parameter.name in uses.read
    lower, upper = bounds_of(parameter)
    return parameter.name in uses.pointing and upper - lower > TURN


def _parameter_circle(model: Model, parameter: Parameter) -> Circle:
    """Centred on the parameter's range, or else on its prior."""
    lower, upper = bounds_of(parameter)
    if math.isfinite(upper - lower):
        return Circle(middle=(lower + upper) / 2)
    if math.isfinite(lower) or math.isfinite(upper):
        return Circle(middle=lower + math.pi if math.isfinite(lower) else upper - math.pi)
    prior = parameter.prior
    location = distributions.FAMILIES[prior.family].location if isinstance(prior, Plain) else None
    if isinstance(prior, Plain) and location is not None and model.is_known(prior.arguments[location]):
        return Circle(middle=float(known_value(model, prior.arguments[location]).mean()))
    return Circle()


@dataclass(frozen=True)
class _Turning:
    """What an expression does when a variable gains a turn: it `turns` too, or `changes` in some other way."""

    turns: frozenset[str] = frozenset()
    changes: frozenset[str] = frozenset()


@dataclass(frozen=True)
class _Uses:
    """The variables that distributions `read`. A turn matters to `linear` ones; those `pointing` set a direction."""

    read: set[str]
    linear: set[str]
    pointing: set[str]


def _uses(model: Model, directions: list[Expr]) -> _Uses:
    known = {parameter.name: _Turning(turns=frozenset([parameter.name])) for parameter in model.parameters}
    step = partial(_turning_of_node, known)
    for definition in model.definitions:
        turning = fold(definition.value, step)
        known[definition.name] = _Turning(turning.turns | {definition.name}, turning.changes)
    read = [expression for part in model.densities for expression in part.expressions]
    changing, pointing = set[str](), set[str]()
    for expression in read:
        turning = fold(expression, step)
        changing |= turning.changes
        if expression not in directions:
            changing |= turning.turns
    for direction in directions:
        pointing |= fold(direction, step).turns
    return _Uses(model.ancestors(*read), changing, pointing)


def _turning_of_node(known: Mapping[str, _Turning], node: Expr, operands: list[_Turning]) -> _Turning:
    if isinstance(node, Ref):
        return known.get(node.name, _Turning())
    turns = frozenset[str]().union(*(operand.turns for operand in operands))
    changes = frozenset[str]().union(*(operand.changes for operand in operands))
    operation = node.operation if isinstance(node, Apply) else None
    if operation in PERIODIC:
        return _Turning(changes=changes)
    if _is_circular_density(node):
        value, _, *others = operands
        return _Turning(changes=changes.union(value.turns, *(other.turns for other in others)))
    if operation == "where":
        return _Turning(turns, changes | operands[0].turns)
    if isinstance(node, Take) or operation in SUMS or operation in SELECTIONS or _is_whole_multiple(node):
        return _Turning(turns, changes)
    return _Turning(changes=changes | turns)


def _is_whole_multiple(node: Expr) -> bool:
    factor = constant_factor(node)
    return factor is not None and factor.is_integer()


def constant_factor(node: Expr) -> float | None:
    """The number by which a product or a quotient scales its one other operand."""
    if not isinstance(node, Apply) or node.operation not in ("mul", "div"):
        return None
    numbers = [float(operand.value) for operand in node.operands if _is_number(operand)]
    if len(numbers) != len(node.operands) - 1 or not all(number and math.isfinite(number) for number in numbers):
        return None
    if node.operation == "mul":
        return math.prod(numbers)
    return None if _is_number(node.operands[0]) else 1 / math.prod(numbers)


def _is_number(node: Expr) -> TypeGuard[Const]:
    return isinstance(node, Const) and not node.rank


def circle_of_node(known: Mapping[str, Circle], node: Expr, operands: list[Circle | None]) -> Circle | None:
    """The circle of a node that is an angle, from those of its operands and of the `known` variables."""
    if isinstance(node, Ref | Data):
        return known.get(node.name)
    if isinstance(node, Take):
        return operands[0]
    if isinstance(node, Apply) and node.operation == "arctan2":
        return Circle()
    circles = [circle for circle in operands if circle]
    if not isinstance(node, Apply) or not circles:
        return None
    if factor := constant_factor(node):
        return Circle(circles[0].period * abs(factor), circles[0].middle * factor)
    period = min(circle.period for circle in circles)
    if any(not math.isclose(circle.period / period, round(circle.period / period)) for circle in circles):
        return None
    if node.operation in SUMS:
        return Circle(period, _middle_of_sum(node, operands))
    choices = operands[1:] if node.operation == "where" else operands
    return Circle(period, circles[0].middle) if node.operation in SELECTIONS and all(choices) else None


def _middle_of_sum(node: Apply, circles: list[Circle | None]) -> float:
    """Terms that are neither angles nor numbers count as 0."""
    middles = []
    for term, circle in zip(node.operands, circles, strict=True):
        number = float(term.value) if _is_number(term) else 0.0
        middles.append(circle.middle if circle else number)
    return float(OPERATIONS[node.operation].numpy(*middles))
