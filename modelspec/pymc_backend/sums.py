"""Regroup a sum or a product, so that it takes few PyTensor nodes."""

from modelspec import ir
from modelspec.ir.sums import MOST_TERMS_AT_ONCE, in_groups
from modelspec.pymc_backend.facts import Facts

FEWEST_COLUMNS = 3  # for a matrix product to pay


def regroup(facts: Facts, node: ir.Apply, lean: bool) -> ir.Expr:
    """If `lean`, known operands are combined, and `b1*x1 + b2*x2 + ...` becomes a matrix product."""
    operands = list(node.arguments)
    if lean and len(operands) > 2:
        known = [operand for operand in operands if facts.known(operand)]
        if len(known) > 1:
            operands = [ir.apply(node.operation, *known), *(one for one in operands if not facts.known(one))]
        if node.operation == "add":
            operands = _with_matrix_product(facts, operands)
    while len(operands) > MOST_TERMS_AT_ONCE:
        operands = in_groups(node.operation, operands)
    if len(operands) == 1:
        return operands[0]
    return node if len(operands) == len(node.arguments) else ir.apply(node.operation, *operands)


def _with_matrix_product(facts: Facts, terms: list[ir.Expr]) -> list[ir.Expr]:
    slopes = [(term, _slope(facts, term)) for term in terms]
    pairs = [pair for _, pair in slopes if pair]
    if len(pairs) < FEWEST_COLUMNS:
        return terms
    coefficients, columns = (ir.apply("stack", *parts) for parts in zip(*pairs, strict=True))
    return [ir.apply("matvec", columns, coefficients), *(term for term, pair in slopes if not pair)]


def _slope(facts: Facts, term: ir.Expr) -> tuple[ir.Expr, ir.Expr] | None:
    """(b, x), if the term is an unknown number b times a known vector x."""
    if not (isinstance(term, ir.Apply) and term.operation == "mul" and term.rank == 1):
        return None
    unknown = [factor for factor in term.arguments if not facts.known(factor)]
    if len(unknown) != 1 or unknown[0].rank:
        return None
    return unknown[0], ir.apply("mul", *(factor for factor in term.arguments if facts.known(factor)))
