"""The elements of an expression that the data fix whatever the parameters are, as `a * x` is where `x` is 0."""

from functools import reduce

import numpy as np

from modelspec.functions.operations import OPERATIONS, Array
from modelspec.ir.evaluate import Evaluator
from modelspec.ir.expressions import Apply, Expr, Ref, fold
from modelspec.ir.facts.structure import bounds_of
from modelspec.ir.model import Model, Parameter

_FREE = np.array(np.nan)


def pinned_values(model: Model, expression: Expr) -> Array:
    """The expression's value where the data fix it, and NaN elsewhere. The result broadcasts to its shape."""
    evaluator, known, definitions = Evaluator(model), dict[Expr, bool](), dict[str, Array]()

    def combine(node: Expr, operands: list[Array]) -> Array:
        if model.is_known(node, known):
            return evaluator(node)[0]
        if isinstance(node, Ref):
            return definitions.get(node.name, _FREE)
        if isinstance(node, Apply) and node.is_elementwise:
            return _through(model, node, operands)
        return _FREE

    read = model.ancestors(expression)
    with np.errstate(all="ignore"):
        for definition in model.definitions:
            if definition.name in read:
                definitions[definition.name] = fold(definition.value, combine)
        return fold(expression, combine)


def _through(model: Model, node: Apply, operands: list[Array]) -> Array:
    """An elementwise operation, where NaN stands for any finite number but 0."""
    if node.operation == "where":
        return np.where(np.isnan(operands[0]), np.nan, OPERATIONS["where"].numpy(*operands))
    if node.operation in ("add", "sub", "mul") and any(operand is _FREE for operand in operands):
        has_zero = node.operation == "mul" and not all(operand.all() for operand in operands)
        if not has_zero and not any(np.isinf(operand).any() for operand in operands):
            return _FREE  # the usual case, kept from growing an array for each term
    is_free = reduce(np.logical_or, map(np.isnan, operands))
    if node.operation in ("add", "sub", "mul", "div") or _is_positive_power(model, node):
        stand_ins = [np.where(np.isnan(operand), 1.0, operand) for operand in operands]
        absorbing = [np.isinf(operand) for operand in operands]
        if node.operation not in ("add", "sub"):
            absorbing += [operand == 0 for operand in operands]
        is_free = is_free & ~reduce(np.logical_or, absorbing)
        operands = stand_ins
    return np.where(is_free, np.nan, OPERATIONS[node.operation].numpy(*operands))


def _is_positive_power(model: Model, node: Apply) -> bool:
    exponent = node.arguments[-1]
    owner = model.owners[exponent.name] if node.operation == "pow" and isinstance(exponent, Ref) else None
    return isinstance(owner, Parameter) and bounds_of(owner)[0] >= 0
