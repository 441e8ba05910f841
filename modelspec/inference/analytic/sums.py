"""Scalar expressions that are weighted sums of unknowns.

This is `ir.facts.linear_form` on plain floats. A question reduces each of up to 1,000 elements by itself, and for one
of those the arrays cost twenty times as much (0.38 ms against 0.02 ms), which would slow an exact answer by half.
"""

import math
from functools import reduce

from modelspec import ir

type Weights = dict[ir.Expr | None, float]  # the key None holds the constant


def terms_of(weights: Weights) -> dict[ir.Expr, float]:
    return {unknown: weight for unknown, weight in weights.items() if unknown is not None and weight != 0}


def linear_parts(root: ir.Expr) -> dict[ir.Expr, Weights | None]:
    """The weights of each node, or None for one that isn't linear in the unknowns."""
    sums: dict[ir.Expr, Weights | None] = {}
    for node in ir.nodes(root):
        sums[node] = _weights(node, [sums[operand] for operand in node.operands])
    return sums


def _weights(node: ir.Expr, operands: list[Weights | None]) -> Weights | None:
    if not isinstance(node, ir.Apply):
        return {None: float(node.value)} if isinstance(node, ir.Const) else {None: 0.0, node: 1.0}
    linear = [weights for weights in operands if weights is not None]
    varying = [weights for weights in linear if terms_of(weights)]
    constants = [weights[None] for weights in linear if not terms_of(weights)]
    match node.operation if len(linear) == len(operands) else None:
        case "add":
            return reduce(_plus, linear)
        case "sub":
            return _plus(linear[0], _times(linear[1], -1))
        case "neg":
            return _times(linear[0], -1)
        case "mul" if len(varying) <= 1:
            return _times(varying[0] if varying else {None: 1.0}, math.prod(constants))
        case "div" if not terms_of(linear[1]) and linear[1][None] != 0:
            return _times(linear[0], 1 / linear[1][None])
    return None


def _plus(first: Weights, second: Weights) -> Weights:
    return {**first, **{unknown: first.get(unknown, 0.0) + weight for unknown, weight in second.items()}}


def _times(weights: Weights, factor: float) -> Weights:
    return {unknown: factor * weight for unknown, weight in weights.items()}
