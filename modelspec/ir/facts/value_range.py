"""Bounds on the values of an expression, from the supports of the priors and from the data: interval arithmetic."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import reduce

import numpy as np

from modelspec.distributions import FAMILIES
from modelspec.functions.operations import COMPARISONS, OPERATIONS
from modelspec.functions.ranges import POSITIVE, Range
from modelspec.ir.distributions import families_of
from modelspec.ir.evaluate import Evaluator
from modelspec.ir.expressions import Apply, Expr, Ref, Take, nodes
from modelspec.ir.facts.discrete import is_discrete
from modelspec.ir.facts.structure import bounds_of, event_rank
from modelspec.ir.model import Definition, Model, Parameter


@dataclass(frozen=True)
class ValueRange:
    """Every element is from `lower` to `upper`, and at neither if the range is `open`, unless it `may_be_nan`.

    This is exact arithmetic: `exp(a)` is above 0, although it can round to 0. Gaps in the data are passed over,
    and so is a quotient of two zeros.
    """

    lower: float = -math.inf
    upper: float = math.inf
    open: bool = False
    may_be_nan: bool = False

    def is_within(self, allowed: Range) -> bool:
        """Whether every element is a number within the bounds of `allowed`."""
        return (
            not self.may_be_nan
            and self._above(allowed.lower, allowed.open)
            and self._below(allowed.upper, allowed.open)
        )

    def _above(self, bound: float, strictly: bool) -> bool:
        return self.lower > bound or (self.lower == bound and (self.open or not strictly or math.isinf(bound)))

    def _below(self, bound: float, strictly: bool) -> bool:
        return _negated(self)._above(-bound, strictly)

    @property
    def excludes_zero(self) -> bool:
        return self._above(0, strictly=True) or self._below(0, strictly=True)

    @property
    def is_unbounded(self) -> bool:
        return self.lower == -math.inf and self.upper == math.inf


UNBOUNDED = ValueRange()
_ABOVE_ZERO, _UNIT = ValueRange(0, math.inf, open=True), ValueRange(0, 1, open=True)
_FROM_ZERO, _SIGNED_UNIT = Range("", 0), Range("", -1, 1)

# The results of these are taken to be the same whatever the operands, so a linear predictor's data aren't read.
_RESULTS = {
    **dict.fromkeys(("exp", "softplus"), _ABOVE_ZERO),
    **dict.fromkeys(("inv_logit", "normal_cdf", "softmax"), _UNIT),
    **dict.fromkeys(("sin", "cos", "sign"), ValueRange(-1, 1)),
    **dict.fromkeys(COMPARISONS, ValueRange(0, 1)),
}
_DOMAINS = {
    **dict.fromkeys(("sqrt", "log", "log2", "log10"), _FROM_ZERO),
    **dict.fromkeys(("logit", "normal_quantile"), Range("", 0, 1)),
    **dict.fromkeys(("arcsin", "arccos"), _SIGNED_UNIT),
    "log1p": Range("", -1),
}
_INCREASING = ("sqrt", "log", "log2", "log10", "log1p", "expm1", "logit", "normal_quantile", "tanh", "arctan", "erf")
_AMONG_OPERANDS = ("column", "stack", "concatenate", "transpose", "flatten", "diagonal", "mean", "min", "max")


def value_range(model: Model, expression: Expr) -> ValueRange:
    """The range of `expression` over all values of the parameters and of the outcomes. It may be wider than need be."""
    return RangeReader(model)(expression)


def has_positive_diagonal(model: Model, factor: Expr) -> bool:
    """Whether the diagonal of a Cholesky factor, or of a product of scales and one, is surely above 0."""
    match model.resolved(factor):
        case Apply("cholesky"):
            return True
        case Apply("mul" | "div" | "add", operands):
            return all(has_positive_diagonal(model, operand) for operand in operands)
        case Ref(name) if isinstance(owner := model.owners[name], Parameter) and event_rank(owner.prior) == 2:
            structures = [FAMILIES[plain.family].support.structure for plain in families_of(owner.prior)]
            return structures == ["correlation factor"]
    return value_range(model, factor).is_within(POSITIVE)


class RangeReader:
    """The ranges of expressions of one model, each part worked out once."""

    def __init__(self, model: Model) -> None:
        self.model, self._evaluate = model, Evaluator(model)
        self._varying: dict[Expr, ValueRange] = {}  # of what reads a parameter or an outcome

    def __call__(self, expression: Expr) -> ValueRange:
        used = self.model.ancestors(expression)
        formulas = [definition.value for definition in self.model.definitions if definition.name in used]
        for node in nodes(*formulas, expression):
            if node not in self._varying and (found := self._visit(node)):
                self._varying[node] = found
        return self._range(expression)

    def _range(self, node: Expr) -> ValueRange:
        if node in self._varying:
            return self._varying[node]
        values = self._evaluate(node)
        lower, upper = (extreme.reduce(values, axis=None, initial=np.nan) for extreme in (np.fmin, np.fmax))
        return _between(float(lower), float(upper), open=False)

    def _visit(self, node: Expr) -> ValueRange | None:
        """None for what the data settle."""
        if isinstance(node, Ref):
            owner = self.model.owners[node.name]
            if isinstance(owner, Definition):
                return self._varying.get(owner.value)
            if isinstance(owner, Parameter):  # a correlation matrix has 1 on its diagonal
                reaches_ends = event_rank(owner.prior) == 2 or is_discrete(self.model, owner)
                return ValueRange(*bounds_of(owner), open=not reaches_ends)
            return UNBOUNDED
        varying = [self._varying[operand] for operand in node.operands if operand in self._varying]
        if not varying:
            return None
        found = UNBOUNDED
        if isinstance(node, Take):
            found = self._range(node.base)
        elif isinstance(node, Apply) and node.operation in ("add", "sub", "mul"):
            if not any(operand.is_unbounded for operand in varying):  # else the data need not be read
                found = self._apply(node.operation, node.operands)
        elif isinstance(node, Apply):
            found = self._apply(node.operation, node.operands)
        return replace(found, may_be_nan=found.may_be_nan or any(operand.may_be_nan for operand in varying))

    def _apply(self, operation: str, operands: tuple[Expr, ...]) -> ValueRange:
        if operation in _RESULTS:
            return _RESULTS[operation]
        ranges = map(self._range, operands)
        match operation:
            case "add":
                return reduce(_sum, ranges)
            case "sub":
                return _sum(next(ranges), _negated(next(ranges)))
            case "neg":
                return _negated(next(ranges))
            case "mul":
                return reduce(_product, ranges)
            case "div":
                return _product(next(ranges), _reciprocal(next(ranges)))
            case "pow":
                return _power(next(ranges), next(ranges), exponent_varies=operands[1] in self._varying)
            case "abs":
                return _absolute(next(ranges))
            case "maximum":
                return _larger(*ranges)
            case "minimum":
                return _negated(_larger(*map(_negated, ranges)))
            case "where":
                return _union(*map(self._range, operands[1:]))
            case "sum" | "cumsum":
                return _product(next(ranges), ValueRange(1, math.inf))
            case _ if operation in _AMONG_OPERANDS:
                return reduce(_union, ranges)
            case _ if operation in _INCREASING or operation in _DOMAINS:
                return _of_function(operation, next(ranges))
        return ValueRange(may_be_nan=operation == "cholesky")


def _between(lower: float, upper: float, open: bool) -> ValueRange:
    """An end that is no number, such as a difference of infinities, is no bound."""
    return UNBOUNDED if math.isnan(lower) or math.isnan(upper) else ValueRange(lower, upper, open)


def _mapped(increasing: Callable, operand: ValueRange) -> ValueRange:
    with np.errstate(all="ignore"):
        lower, upper = increasing(np.array([operand.lower, operand.upper], float)).tolist()
    return _between(lower, upper, operand.open)


def _of_function(operation: str, operand: ValueRange) -> ValueRange:
    if operation in _DOMAINS and not operand.is_within(_DOMAINS[operation]):
        return ValueRange(may_be_nan=True)
    return _mapped(OPERATIONS[operation].numpy, operand) if operation in _INCREASING else UNBOUNDED


def _negated(operand: ValueRange) -> ValueRange:
    return ValueRange(-operand.upper, -operand.lower, operand.open)


def _sum(left: ValueRange, right: ValueRange) -> ValueRange:
    return _between(left.lower + right.lower, left.upper + right.upper, left.open or right.open)


def _product(left: ValueRange, right: ValueRange) -> ValueRange:
    ends = [a * b if a and b else 0.0 for a in (left.lower, left.upper) for b in (right.lower, right.upper)]
    is_open = (left.open and (right.open or right.excludes_zero)) or (right.open and left.excludes_zero)
    return ValueRange(min(ends), max(ends), is_open)


def _reciprocal(operand: ValueRange) -> ValueRange:
    if not operand.excludes_zero:
        return UNBOUNDED
    if operand.upper <= 0:
        return _negated(_reciprocal(_negated(operand)))
    return ValueRange(1 / operand.upper, 1 / operand.lower if operand.lower else math.inf, operand.open)


def _absolute(operand: ValueRange) -> ValueRange:
    if operand.lower < 0 < operand.upper:
        return ValueRange(0, max(-operand.lower, operand.upper))
    return operand if operand.lower >= 0 else _negated(operand)


def _power(base: ValueRange, exponent: ValueRange, exponent_varies: bool) -> ValueRange:
    power = float(exponent.lower)
    is_one_number = not exponent_varies and power == exponent.upper
    if is_one_number and power % 2 == 0:
        base = _absolute(base)
    if base.lower < 0:
        return ValueRange(may_be_nan=not (is_one_number and power.is_integer()))
    if is_one_number and power > 0:
        return _mapped(lambda ends: ends**power, base)
    return ValueRange(0, math.inf, open=base.excludes_zero)


def _larger(left: ValueRange, right: ValueRange) -> ValueRange:
    return ValueRange(max(left.lower, right.lower), max(left.upper, right.upper), left.open and right.open)


def _union(left: ValueRange, right: ValueRange) -> ValueRange:
    return ValueRange(min(left.lower, right.lower), max(left.upper, right.upper), left.open and right.open)
