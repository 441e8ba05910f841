"""What each parameter is multiplied by, and whether it is a term of a sum."""

from collections import defaultdict
from dataclasses import dataclass

from modelspec.ir.expressions import Apply, Expr, Ref, Take, nodes
from modelspec.ir.model import Definition, Model, Parameter

MATRIX_PRODUCTS = ("matmul", "matvec")
PRODUCTS = ("mul", "div", *MATRIX_PRODUCTS)
SUMS = ("add", "sub", "cumsum")
REARRANGING = ("neg", "transpose", "column", "stack", "concatenate", "flatten")


@dataclass(frozen=True)
class Multiplier:
    """The `factor` of a product that has a parameter in another operand: alone if `is_direct`, or else in a sum."""

    factor: Expr
    operation: str
    is_direct: bool


class Products:
    """Follows each parameter through definitions, indexes, sums and products, as far as any other function."""

    def __init__(self, model: Model) -> None:
        self.model = model
        self.multipliers: dict[str, list[Multiplier]] = defaultdict(list)
        self.summed: set[str] = set()  # terms of a sum, and their factors
        self._reaching: dict[Expr, dict[str, bool]] = {}
        for node in nodes(*(part for variable in model.variables.values() for part in variable.expressions)):
            self._reaching[node] = self._visit(node)

    def parameters_in(self, node: Expr) -> set[str]:
        """The parameters that reach `node` through sums and products alone."""
        return set(self._reaching.get(node, ()))

    def _visit(self, node: Expr) -> dict[str, bool]:
        """Each parameter that reaches `node`, and whether it does so through no sum."""
        if isinstance(node, Ref):
            owner = self.model.owners[node.name]
            if isinstance(owner, Definition):
                return self._reaching.get(owner.value, {})
            return {node.name: True} if isinstance(owner, Parameter) else {}
        if isinstance(node, Take):
            return self._reaching[node.base]
        if not isinstance(node, Apply) or node.operation not in (*PRODUCTS, *SUMS, *REARRANGING):
            return {}
        if node.operation in PRODUCTS:
            self._note_multipliers(node)
        found: dict[str, bool] = {}
        for operand in node.operands:
            for name, is_direct in self._reaching[operand].items():
                found[name] = is_direct or found.get(name, False)
        if node.operation in SUMS:
            self.summed.update(found)
            return dict.fromkeys(found, False)
        return found

    def _note_multipliers(self, product: Apply) -> None:
        for place, operand in enumerate(product.operands):
            others = product.operands[:place] + product.operands[place + 1 :]
            for name, is_direct in self._reaching[operand].items():
                self.multipliers[name] += [Multiplier(other, product.operation, is_direct) for other in others]
