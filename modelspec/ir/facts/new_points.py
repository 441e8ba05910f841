"""Where a model reads a Gaussian process at points that were not fitted."""

from modelspec.ir.evaluate import known_value
from modelspec.ir.expressions import Apply, Expr, nodes
from modelspec.ir.model import Model, Variable
from modelspec.ir.unknown_functions import EXTENSION


def is_extension(node: Expr) -> bool:
    """Whether it is a call of a Gaussian process. At fitted points, that is its first operand."""
    return isinstance(node, Apply) and node.operation == EXTENSION


def is_at_new_points(model: Model, extension: Expr) -> bool:
    """Whether any of a call's points may be new."""
    positions = extension.operands[1]
    return not model.is_known(positions) or bool((known_value(model, positions) < 0).any())


def reads_new_points(model: Model, variable: Variable) -> bool:
    """Whether its line has such a call."""
    return bool(model.functions) and any(is_at_new_points(model, call) for call in process_calls(model, variable))


def process_calls(model: Model, variable: Variable) -> list[Expr]:
    """The calls of Gaussian processes in its line, and in the definitions that it reads."""
    used = model.ancestors(*variable.expressions)
    formulas = [definition.value for definition in model.definitions if definition.name in used]
    return list(filter(is_extension, nodes(*variable.expressions, *formulas)))
