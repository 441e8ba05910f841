"""Building expressions, and looking into them through definitions."""

from collections.abc import Iterable

from modelspec import ir
from modelspec.ir.expressions import Operand

MOST_OPERANDS = 10_000  # definitions that each use the last one twice double the count


def operands_of(model: ir.Model, operation: str, expression: ir.Expr) -> list[ir.Expr]:
    """The terms of a sum or the factors of a product, through brackets and definitions."""
    found: list[ir.Expr] = []
    pending = [expression]
    while pending:
        node = model.resolved(pending.pop())
        if isinstance(node, ir.Apply) and node.operation == operation and len(found) + len(pending) < MOST_OPERANDS:
            pending += reversed(node.arguments)
        else:
            found.append(node)
    return found


def ref(variable: ir.Parameter | ir.Definition) -> ir.Ref:
    return ir.Ref(variable.name, rank=len(variable.dims))


def total(terms: Iterable[Operand]) -> ir.Expr:
    """The sum, with no node for a zero."""
    return _combined("add", 0, terms)


def product(factors: Iterable[Operand]) -> ir.Expr:
    """The product, with no node for a one."""
    return _combined("mul", 1, factors)


def is_number(expression: ir.Expr, number: float) -> bool:
    return isinstance(expression, ir.Const) and not expression.rank and expression.value == number


def _combined(operation: str, neutral: float, operands: Iterable[Operand]) -> ir.Expr:
    kept = [operand for operand in map(ir.as_expr, operands) if not is_number(operand, neutral)]
    return ir.apply(operation, *kept) if len(kept) > 1 else kept[0] if kept else ir.const(neutral)


def logarithm(model: ir.Model, expression: ir.Expr) -> ir.Expr:
    """The log, taken through products, indexes and `exp`."""
    match model.resolved(expression):
        case ir.Apply("exp", (exponent,)):
            return exponent
        case ir.Apply("mul", factors):
            return total(logarithm(model, factor) for factor in factors)
        case ir.Apply("div", (above, below)):
            return logarithm(model, above) - logarithm(model, below)
        case ir.Take(base, positions) if not model.is_known(base):
            return ir.take(logarithm(model, base), *positions)
    return ir.apply("log", expression)
