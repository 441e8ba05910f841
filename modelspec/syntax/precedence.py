"""How tightly each node binds, so that the printers bracket only where they must."""

from modelspec.syntax.tree import Expr, Operation, Unary

OR, AND, NOT, COMPARISON, SUM, PRODUCT, SIGN, POWER, ATOM = range(9)
_LEVELS = {"|": OR, "&": AND, "+": SUM, "-": SUM, "*": PRODUCT, "/": PRODUCT, "@": PRODUCT, ".*": PRODUCT, "^": POWER}


def level(node: Expr) -> int:
    if isinstance(node, Operation):
        return _LEVELS.get(node.operators[0], COMPARISON)
    if isinstance(node, Unary):
        return NOT if node.operator == "!" else SIGN
    return ATOM
