"""The `expect` lines as limits on quantities."""

from dataclasses import dataclass

import numpy as np

from modelspec.functions.ranges import Range
from modelspec.ir.evaluate import known_value
from modelspec.ir.expressions import Apply, Const, Expr, fold
from modelspec.ir.facts.value_range import value_range
from modelspec.ir.model import Model


@dataclass(frozen=True, eq=False)
class Bound:
    """`quantity` is expected above `limit` if `side` is 1, and below it if -1."""

    quantity: Expr
    side: int
    limit: float
    expectation: int  # its position in the model


def bounds_of(model: Model) -> list[Bound]:
    """The comparisons with a single number that an expectation requires all of."""
    bounds = []
    for position, expectation in enumerate(model.expectations):
        pending = [expectation.condition]
        while pending:
            match pending.pop():
                case Apply("minimum", parts):
                    pending += reversed(parts)
                case Apply("lt" | "le" | "gt" | "ge" as operation, (left, right)):
                    side = 1 if operation[0] == "g" else -1
                    for quantity, limit, sign in ((left, right, side), (right, left, -side)):
                        if _is_number(model, limit) and not _is_number(model, quantity):
                            bounds.append(Bound(quantity, sign, float(known_value(model, limit)), position))
    return [bound for bound in bounds if np.isfinite(bound.limit)]


def always_met(model: Model) -> list[int]:
    """The expectations that hold whatever the priors' numbers, such as `0 < p < 1`."""

    def is_met(bound: Bound) -> bool:
        ends = (bound.limit, np.inf) if bound.side > 0 else (-np.inf, bound.limit)
        return value_range(model, bound.quantity).is_within(Range("as expected", *ends, open=True))

    bounds = bounds_of(model)
    unmet = {bound.expectation for bound in bounds if not is_met(bound)}
    return sorted({bound.expectation for bound in bounds} - unmet)


def by_quantity(bounds: list[Bound]) -> list[list[Bound]]:
    groups: dict[object, list[Bound]] = {}
    for bound in bounds:
        groups.setdefault(fold(bound.quantity, _structure), []).append(bound)
    return list(groups.values())


def tightest(bounds: list[Bound], side: int) -> Bound | None:
    return max((one for one in bounds if one.side == side), key=lambda one: side * one.limit, default=None)


def _is_number(model: Model, expression: Expr) -> bool:
    return (
        not expression.rank
        and model.is_known(expression)
        and model.ancestors(expression).isdisjoint(column for outcome in model.outcomes for column in outcome.columns)
    )


def _structure(node: Expr, operands: list[object]) -> object:
    own = node.value.tobytes() if isinstance(node, Const) else getattr(node, "name", getattr(node, "operation", ""))
    return type(node), own, *operands
