"""The value of a function that has a prior: `f(x)`, `f(25)` or `f[diet](x)`."""

from collections.abc import Sequence

import numpy as np

from modelspec import ir
from modelspec.frontend.expressions.indexing import positions_in
from modelspec.frontend.mistakes import AlreadyReported, Mistake
from modelspec.frontend.scope import Scope
from modelspec.frontend.shapes import Typed, broadcast, derived
from modelspec.functions.operations import Array
from modelspec.messages import counted
from modelspec.syntax import to_text, tree


def read_applied(scope: Scope, node: tree.Applied) -> Typed:
    name = node.name.id
    if scope.roles.is_variable(name) and not scope.roles.is_function(name):
        raise Mistake("not-a-function", f"`{name}` is not a function.", node.span, "To multiply, write `*`.")
    if name not in scope.draft.functions:
        raise AlreadyReported
    function, symbol, target = scope.draft.functions[name], scope.symbols[name], scope.roles.random[name][0].target
    if len(node.subscripts) != len(target.subscripts) or len(node.inputs) != function.input_count:
        written = to_text(tree.Applied(node.name, target.subscripts, target.inputs))
        index = "an index" if target.subscripts else "no index"
        message = f"`{name}` takes {index} and {counted(function.input_count, 'input')}."
        raise Mistake("argument-count", message, node.span, f"Write it as its own line does: `{written}`.")
    inputs = read_inputs(scope, node.inputs, in_question=scope.context.bare_labels)
    labels = [positions_in(scope, symbol, symbol.dims[0], subscript) for subscript in node.subscripts]
    expressions, dims = broadcast([*inputs, *labels])
    if isinstance(function, ir.GaussianProcess) and scope.context.defining in scope.roles.in_densities:
        _require_among_points(scope, name, function, inputs)
    label = expressions[-1] if labels else None
    return derived(function.at(expressions[: len(inputs)], label), dims, symbol, *inputs, *labels)


def read_inputs(scope: Scope, nodes: Sequence[tree.Expr], in_question: bool = False) -> list[Typed]:
    """Each is a number or a column. Only a question, which needs no gradient, can have unknowns in them."""
    inputs = [scope.number(node) for node in nodes]
    for typed in inputs:
        if not typed.known and not in_question:
            message = f"{typed.text} has unknowns, but a function's inputs must be data."
            raise Mistake("not-data", message, typed.span, "Use columns and numbers alone.")
        if typed.rank > 1:
            message = f"{typed.text} is {typed.describe()}, but each input of a function is a number or a column."
            raise Mistake("shape-mismatch", message, typed.span, "List the columns: `f(X[, 1], X[, 2])`.")
    return inputs


def distinct_points(rows: Array, others: Array | None = None) -> Array:
    """The distinct ones, sorted, of those that are finite."""
    every = rows if others is None else np.vstack([rows, others])
    return np.unique(every[np.isfinite(every).all(axis=1)], axis=0)


def _require_among_points(scope: Scope, name: str, process: ir.GaussianProcess, inputs: list[Typed]) -> None:
    """Every point that a density reads is fitted. One that the function's own line lacks takes another reading."""
    rows = np.column_stack(np.broadcast_arrays(*(np.atleast_1d(scope.value(typed)) for typed in inputs)))
    points = distinct_points(rows, scope.assumed.points.get(name, process.points.value))
    if len(points) > len(scope.assumed.points.get(name, process.points.value)):
        scope.assumed = scope.assumed.with_points(name, points)
