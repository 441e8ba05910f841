"""Comparisons, and telling them from other expressions."""

from modelspec import ir

COMPARISONS = {"<": "lt", "<=": "le", ">": "gt", ">=": "ge", "==": "eq", "!=": "ne"}


def is_condition(expression: ir.Expr) -> bool:
    """Whether an expression is a comparison, or several joined by `&` and `|`."""
    pending = [expression]
    while pending:
        node = pending.pop()
        if isinstance(node, ir.Apply) and node.operation in ("minimum", "maximum"):
            pending += node.arguments
        elif not (isinstance(node, ir.Apply) and node.operation in (*COMPARISONS.values(), "is_missing")):
            return False
    return True
