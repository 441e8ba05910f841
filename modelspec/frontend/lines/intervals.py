"""Outcomes that are known only to lie in an interval.

Such an outcome still has a recorded value in each row: the middle of the interval, or its one finite end. That marks
the row as observed, and places it in plots. The likelihood reads only the ends.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from modelspec import ir
from modelspec.frontend.mistakes import Mistake, quoted
from modelspec.frontend.scope import Scope
from modelspec.frontend.shapes import Typed, elementwise
from modelspec.syntax import tree


def read_interval(scope: Scope, node: tree.Expr) -> tuple[Typed, Typed]:
    """The two ends of the interval of the outcome that is being read."""
    ends, name = _ends(scope, node), scope.context.defining
    if name not in scope.draft.data:
        message = f"`{name}` is neither a column nor the outcome of one interval, so this line can't have an interval."
        fix = "Give the outcome a new name, with the same interval in each of its lines. Equal ends are an exact value."
        raise Mistake("bad-interval", message, node.span, fix)
    if name not in scope.roles.used and name not in scope.columns_in(*(end.expr for end in ends)):
        _fill_gaps(scope, name, ends)
    return ends


def read_stand_in(scope: Scope, name: str, node: tree.Expr) -> Typed:
    """The recorded value of an outcome that is no column, from its interval."""
    if name in scope.roles.used:
        message = f"`{name}` is known only to lie in an interval, so no other line can read it."
        raise Mistake("bad-interval", message, node.span, "Read one of its ends, or ask about it after the fit.")
    return elementwise(_middle, list(_ends(scope, node)))


def _ends(scope: Scope, node: tree.Expr) -> tuple[Typed, Typed]:
    match node:
        case tree.Call(tree.Name("c"), (first, second), ()):
            lower, upper = scope.number(first), scope.number(second)
        case _:
            message = f"An interval has two ends, and {quoted(node)} is not a list of two."
            raise Mistake("bad-interval", message, node.span, "Write `interval = c(lo, hi)`.")
    for end in (lower, upper):
        if not end.known:
            message = f"{end.text} has unknowns, but the ends of an interval must be data."
            raise Mistake("not-data", message, end.span, "Use a column or a number.")
    return lower, upper


def _middle(f: Callable[..., ir.Expr], lower: ir.Expr, upper: ir.Expr) -> ir.Expr:
    """Missing where both ends are open."""
    has_lower, has_upper = (f("lt", f("abs", end), np.inf) for end in (lower, upper))
    from_lower = f("where", has_upper, (lower + upper) / 2, lower)
    return f("where", has_lower, from_lower, f("where", has_upper, upper, np.nan))


def _fill_gaps(scope: Scope, name: str, ends: tuple[Typed, Typed]) -> None:
    """A column may hold only the exact values, and be empty where there is an interval."""
    column, middle = scope.draft.data[name], scope.value(elementwise(_middle, list(ends)))
    if middle.shape == column.values.shape:
        scope.draft.data[name] = replace(column, values=np.where(np.isnan(column.values), middle, column.values))
