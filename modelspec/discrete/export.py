"""A model with discrete unknowns, in a form that PyMC can sample."""

import numpy as np

from modelspec import ir
from modelspec.ir.facts.discrete import discrete_parameters
from modelspec.ir.substitution import substituted
from modelspec.messages import Problem, SpecError


def as_variables(model: ir.Model) -> ir.Model:
    """The model with its discrete unknowns left in, and any index by one of them worked out by arithmetic."""
    for parameter in discrete_parameters(model):
        if parameter.imputes or parameter.series:
            message = "Every unknown is discrete, and this one is summed out exactly, so PyMC has nothing to sample."
            raise SpecError(Problem("cannot-export", message, parameter.span, "Use `ms.fit`."), model.spec.source)

    def by_arithmetic(node: ir.Expr) -> ir.Expr:
        if not isinstance(node, ir.Lookup) or model.is_known(node):
            return node
        labels = model.axes[node.axis].positions_or_labels
        matches = ir.apply("eq", ir.apply("column", node.key), ir.const(labels))
        return ir.apply("sum", matches * ir.const(np.arange(len(labels))))

    has_index = any(
        by_arithmetic(node) is not node for one in model.variables.values() for node in ir.nodes(*one.expressions)
    )
    return substituted(model, by_arithmetic) if has_index else model
