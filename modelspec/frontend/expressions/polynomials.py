"""`poly(x, degree)`: R's orthogonal polynomials, learnt once from the fitted rows."""

import numpy as np
from numpy.typing import NDArray

from modelspec import ir
from modelspec.frontend.expressions.summaries import summarised
from modelspec.frontend.mistakes import Mistake
from modelspec.frontend.scope import Scope
from modelspec.frontend.shapes import Dim, Typed, derived
from modelspec.syntax import tree

MOST_DEGREE = 20  # the recurrence stays orthogonal well beyond this, but a curve that wiggly calls for a smooth


def poly(scope: Scope, node: tree.Expr, degree_node: tree.Expr, pooled: bool = False) -> Typed:
    """A column for each degree. Over the fitted rows each has mean 0 and length 1, and they are uncorrelated."""
    column, degree = summarised(scope, node, pooled), scope.whole_number(degree_node, "The degree")
    if not column.known or column.rank != 1:
        message = f"`poly` needs a column of the data, and {column.text} is not one."
        raise Mistake("not-data", message, node.span, "Write `poly(x, 2) @ b`, with `x` a column.")

    def recurrence() -> NDArray[np.float64]:
        values = scope.value(column)
        values = values[np.isfinite(values)]
        if degree > (most := min(MOST_DEGREE, len(np.unique(values)) - 1)):
            message = f"The degree of `poly` can be at most {most} for {column.text}, but is {degree}."
            fix = f"It must be below the number of different values, and at most {MOST_DEGREE}."
            raise Mistake("bad-degree", message, degree_node.span, fix)
        return _recurrence(values, degree)

    (centres, lengths), x = scope.learn("recurrence", node, recurrence).value, scope.number(node)
    columns: list[ir.Expr] = [ir.const(0), ir.const(1 / lengths[0])]
    for power in range(degree):
        raised = (x.expr - centres[power]) * columns[-1] - lengths[power] * columns[-2]
        columns.append(raised / lengths[power + 1])
    return derived(ir.apply("stack", *columns[2:]), (*x.dims, Dim(degree)), x)


def _recurrence(values: NDArray[np.float64], degree: int) -> NDArray[np.float64]:
    """The centres and lengths of Stieltjes's three-term recurrence, as two rows."""
    centres, lengths = np.zeros(degree + 1), np.full(degree + 1, np.sqrt(len(values)))
    previous, current = np.zeros(len(values)), np.full(len(values), 1 / lengths[0])
    for power in range(degree):
        centres[power] = values @ current**2
        raised = (values - centres[power]) * current - lengths[power] * previous
        lengths[power + 1] = np.linalg.norm(raised)
        previous, current = current, raised / lengths[power + 1]
    return np.stack([centres, lengths])
