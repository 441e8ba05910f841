"""What can be told about an expression before sampling."""

import math

import numpy as np

from modelspec import ir
from modelspec.functions.operations import Array
from modelspec.functions.ranges import Range
from modelspec.ir.facts.value_range import RangeReader


class Facts:
    def __init__(self, model: ir.Model) -> None:
        self.model = model
        self.range = RangeReader(model)
        self._evaluator = ir.Evaluator(model)
        self._known: dict[ir.Expr, bool] = {}

    def known(self, expression: ir.Expr) -> bool:
        return self.model.is_known(expression, self._known)

    def value(self, expression: ir.Expr) -> Array:
        """Of a known expression."""
        return expression.value if isinstance(expression, ir.Const) else self._evaluator(expression)[0]

    def number(self, expression: ir.Expr) -> float | None:
        """The value of an expression that is known, and the same for every element."""
        if not self.known(expression):
            return None
        values = self.value(expression)
        return float(values.flat[0]) if values.size and values.min() == values.max() else None

    def inside(self, expression: ir.Expr, *operations: str) -> ir.Expr | None:
        """x, if the expression is the first operation of the second ... of x."""
        for operation in operations:
            expression = self.model.resolved(expression)
            if not (isinstance(expression, ir.Apply) and expression.operation == operation):
                return None
            expression = expression.arguments[0]
        return expression

    def is_complement(self, rest: ir.Expr, p: ir.Expr) -> bool:
        """Whether `rest` is written as 1 - p."""
        match rest:
            case ir.Apply("sub", (one, again)):
                return again is p and self.number(one) == 1
        return False

    def surely_ordered(self, expression: ir.Expr) -> bool:
        expression = self.model.resolved(expression)
        owner = self.model.owners[expression.name] if isinstance(expression, ir.Ref) else None
        return self.known(expression) or (isinstance(owner, ir.Parameter) and owner.ordered)

    def surely_within(self, expression: ir.Expr, allowed: Range) -> bool:
        if (allowed.lower, allowed.upper) == (-math.inf, math.inf):
            return True
        if self.known(expression):
            values = self.value(expression)
            return bool((allowed.holds(values) | np.isnan(values)).all())
        return self.range(expression).is_within(allowed)
