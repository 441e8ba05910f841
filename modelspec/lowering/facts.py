"""What can be told about an expression before sampling."""

import math

import numpy as np

from modelspec import ir
from modelspec.library import FAMILIES
from modelspec.library.operations import Array
from modelspec.library.ranges import Range

type Bounds = tuple[float, float]

EVERYWHERE: Bounds = (-math.inf, math.inf)
_RESULTS: dict[str, Bounds] = {
    "exp": (0, math.inf),
    "softplus": (0, math.inf),
    "inv_logit": (0, 1),
    "normal_cdf": (0, 1),
    "softmax": (0, 1),
}


class Facts:
    def __init__(self, model: ir.Model) -> None:
        self.model = model
        self._evaluator = ir.Evaluator(model)
        self._known: dict[ir.Expr, bool] = {}

    def known(self, expression: ir.Expr) -> bool:
        """`Model.is_known`, remembered for each node."""
        if expression not in self._known:
            for node in ir.nodes(expression):
                inner = all(self._known[operand] for operand in node.operands)
                self._known[node] = self.model.is_known(node) if isinstance(node, ir.Ref) else inner
        return self._known[expression]

    def value(self, expression: ir.Expr) -> Array:
        """Of a known expression."""
        return expression.value if isinstance(expression, ir.Const) else self._evaluator(expression)[0]

    def number(self, expression: ir.Expr) -> float | None:
        """The value of an expression that is known, and the same for every element."""
        if not self.known(expression):
            return None
        values = self.value(expression)
        return float(values.flat[0]) if values.size and values.min() == values.max() else None

    def last_size(self, expression: ir.Expr) -> int:
        """The length of the last axis."""
        owners = [self.model.owners.get(name) for name in self.model.ancestors(expression)]
        unknown = [owner for owner in owners if isinstance(owner, ir.Parameter)]
        trial = {one.name: np.ones((1, *self.model.shape(one.dims))) for one in unknown}
        return ir.Evaluator(self.model, trial)(expression).shape[-1]

    def resolved(self, expression: ir.Expr) -> ir.Expr:
        """The formula behind a definition's name, unless the name also spreads it over more axes."""
        while isinstance(expression, ir.Ref):
            owner = self.model.owners[expression.name]
            if not isinstance(owner, ir.Definition) or owner.value.rank != expression.rank:
                break
            expression = owner.value
        return expression

    def inside(self, expression: ir.Expr, *operations: str) -> ir.Expr | None:
        """x, if the expression is the first operation of the second ... of x."""
        for operation in operations:
            expression = self.resolved(expression)
            if not (isinstance(expression, ir.Apply) and expression.operation == operation):
                return None
            expression = expression.arguments[0]
        return expression

    def bounds(self, expression: ir.Expr) -> Bounds:
        """Bounds that are plain from a parameter's prior or from the outermost function."""
        expression = self.resolved(expression)
        while isinstance(expression, ir.Take):
            expression = self.resolved(expression.base)
        owner = self.model.owners[expression.name] if isinstance(expression, ir.Ref) else None
        if isinstance(owner, ir.Parameter):
            lower, upper = self.support(owner.prior)
            return max(lower, owner.lower), min(upper, owner.upper)
        return _RESULTS.get(expression.operation, EVERYWHERE) if isinstance(expression, ir.Apply) else EVERYWHERE

    def surely_within(self, expression: ir.Expr, allowed: Range) -> bool:
        if (allowed.lower, allowed.upper) == EVERYWHERE:
            return True
        if self.known(expression):
            values = self.value(expression)
            return bool((allowed.holds(values) | np.isnan(values)).all())
        lower, upper = self.bounds(expression)
        return lower >= allowed.lower and upper <= allowed.upper

    def support(self, distribution: ir.Distribution) -> Bounds:
        """The narrowest bounds that are plain numbers."""
        lowers, uppers = self.limits(distribution)
        return (
            max((number for one in lowers if (number := self.number(one)) is not None), default=-math.inf),
            min((number for one in uppers if (number := self.number(one)) is not None), default=math.inf),
        )

    def limits(self, distribution: ir.Distribution) -> tuple[list[ir.Expr], list[ir.Expr]]:
        """All that a value must be above, and all that it must be below."""
        match distribution:
            case ir.Plain(name, arguments):
                family = FAMILIES[name]
                lower = ir.const(family.support.lower) if family.lower is None else arguments[family.lower]
                upper = ir.const(family.support.upper) if family.upper is None else arguments[family.upper]
                return [lower], [upper]
            case ir.Truncated(base, first, last):
                lowers, uppers = self.limits(base)
                return lowers + ([first] if first else []), uppers + ([last] if last else [])
            case ir.Mixture(_, components):
                lows, highs = zip(*map(self.support, components), strict=True)
                return [ir.const(min(lows))], [ir.const(max(highs))]
        return [], []
