"""Functions of all of a column's values. What they take from the data is learnt once, and kept for new data."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike, NDArray

from modelspec import ir
from modelspec.frontend.expressions import matrices
from modelspec.frontend.expressions.indexing import sum_over_range, transposed
from modelspec.frontend.expressions.labels import is_per_row
from modelspec.frontend.mistakes import Mistake, quoted
from modelspec.frontend.scope import Scope
from modelspec.frontend.shapes import Dim, Typed, derived, elementwise
from modelspec.functions.operations import OPERATIONS
from modelspec.messages import DataError, listing
from modelspec.syntax import to_text, tree

MOST_SPLINE_COLUMNS = 500
TOTALS = ("sum", "prod")  # outside an `a[g]` line, these are always of the rows


def summary(operation: str, scope: Scope, node: tree.Expr, pooled: bool = False) -> Typed:
    """One number from all the elements, or from each row's where the text names a row.

    A `pooled` one of data is learnt from all the fitted rows, whatever line it stands in and whatever rows are asked
    about later. Files of format 1 rely on that.
    """
    if operation == "sum" and not _is_window(scope, node) and (ranged := sum_over_range(scope, node)):
        return ranged
    if _names_a_row(scope, node):
        match node:
            case tree.Operation((tree.Index() as row, weights) | (weights, tree.Index() as row), ("*" | ".*",)):
                scope.shaped(weights, scope.number(row).shape[1:2])  # `sum(B[i, ] * w)` has a `w` for each column
        with scope.setting(star_means=".*"):
            return _in_each_row(operation, scope, scope.number(node))
    typed = summarised(scope, node, pooled)
    if _has_columns(scope, typed) and isinstance(typed.expr, ir.Apply) and typed.expr.operation == "stack":
        return _in_each_row(operation, scope, scope.number(node))  # `sum(c(a, b))`
    if typed.known:
        if operation in TOTALS:
            return Typed(scope.learn(operation, node, lambda: _statistic(operation, typed, scope.value(typed))))
        return Typed(_learn(scope, operation, node, pooled, lambda values: _statistic(operation, typed, values)))
    if typed.rank == 2 and typed.dims[0].along_rows:
        message = f"{typed.text} is {typed.describe()}, so its `{operation}` could be of each row, or of all of them."
        fix = f"Write `{operation}(m[i, ])` for each row of a matrix `m`, or `{operation}(to_vector(m))` for all of it."
        raise Mistake("ambiguous-summary", message, node.span, fix)
    return along_last(operation, scope, matrices.flatten(scope, typed) if typed.dims else _alone(typed))


def _alone(typed: Typed) -> Typed:
    return replace(matrices.stack(typed), node=typed.node)


def _names_a_row(scope: Scope, node: tree.Expr) -> bool:
    """Whether `node` holds one row of a matrix, as `B[i, ]` and `b[g[i], ]` do, or a window of times."""
    for part in tree.walk(node):
        if _is_window(scope, part):
            return True
        if isinstance(part, tree.Index) and isinstance(part.base, tree.Name) and part.base.id in scope.symbols:
            first, *others = part.subscripts
            whole_row = scope.symbols[part.base.id].rank == 2 and all(isinstance(one, tree.Slice) for one in others)
            if whole_row and any(map(scope.roles.is_row_subscript, tree.walk(first))):
                return True
    return False


def _is_window(scope: Scope, node: tree.Node) -> bool:
    return scope.roles.timing is not None and len(scope.roles.timing.lags_of(node)) == 2


def length(scope: Scope, node: tree.Expr, pooled: bool = False) -> Typed:
    """In an `a[g]` line a column has one element for each label, pooled or not."""
    with scope.setting(grouping=None if scope.context.in_row_definition and not pooled else scope.context.grouping):
        return Typed(ir.const(np.prod(scope.read(node).shape)))


def dot_product(scope: Scope, first: tree.Expr, second: tree.Expr) -> Typed:
    """Of two vectors, or in each row of a matrix."""
    left = scope.number(first)
    right = scope.shaped(second, left.shape[-1:]) if left.dims else scope.number(second)
    left = scope.shaped(first, right.shape[-1:]) if right.dims and not left.dims else left
    if right.rank < 2:
        return matrices.product(scope, left, right)
    return along_last("sum", scope, elementwise(lambda f, a, b: a * b, [matrices.of_rank(left, 1, 2), right]))


def _in_each_row(operation: str, scope: Scope, typed: Typed) -> Typed:
    return along_last(operation, scope, typed if typed.rank > 1 else _alone(typed))


def along_last(operation: str, scope: Scope, typed: Typed) -> Typed:
    if operation == "median":
        message = f"`median` works on a whole column of the data, and {typed.text} is not one."
        raise Mistake("not-data", message, typed.span, "Use `mean`.")
    matrices.of_rank(typed, 1, 2)
    if operation == "sd" and typed.shape[-1] < 2:
        message = f"{typed.text} is one value in each draw, so it has no `sd` here."
        raise Mistake("too-few-values", message, typed.span, "For its posterior sd, look at the summary.")
    expr = ir.apply(operation, typed.expr)
    return derived(expr, typed.dims[: expr.rank], typed)


def running_total(scope: Scope, typed: Typed) -> Typed:
    """`cumsum`. It runs down the rows, which in a spec with a clock must then be in the order of time."""
    timeline = scope.timeline
    if timeline and typed.rank == 1 and typed.dims[0].root is timeline.rows.root:
        clock = timeline.clock
        if clock.units.any() or np.any(np.diff(clock.steps) < 0):
            at = ", ".join([*clock.unit_names, clock.name])
            message = f"`cumsum` runs down the rows, and they are not one series in the order of `{clock.name}`."
            fix = f"Write a recursion, `total[{at}] = total[{at} - 1] + ...`, with a start."
            raise Mistake("bad-lag", message, typed.span, fix)
    return along_last("cumsum", scope, typed)


def summarised(scope: Scope, node: tree.Expr, pooled: bool) -> Typed:
    """The values that a summary runs over. In an `a[g]` line, what has one value for each label counts once in each."""
    with scope.setting(grouping=None):
        by_row = scope.number(node)
    if pooled or scope.context.in_row_definition or not is_per_row(scope, by_row):
        return by_row
    try:
        return scope.number(node)
    except (DataError, Mistake):  # it varies within a label
        return by_row


def _learn(
    scope: Scope, statistic: str, node: tree.Expr, pooled: bool, compute: Callable[[NDArray], ArrayLike]
) -> ir.Const:
    """A statistic of data. What any `a[g]` line takes over its labels has that value throughout the spec."""
    with scope.setting(in_row_definition=False):
        typed = summarised(scope, node, pooled)
    text, grouping = to_text(node), scope.context.grouping
    by_group = {} if pooled else scope.assumed.by_group.get(text, {})
    if grouping and not pooled and is_per_row(scope, summarised(scope, node, pooled=True)) and typed.dims[0].labelled:
        indexes = ", ".join(dim.axis.column or "" for dim in grouping.dims if dim.axis)
        by_group = {indexes: scope.value(typed)}
        scope.assumed = scope.assumed.with_group_values(text, indexes, by_group[indexes])

    def agreed() -> ArrayLike:
        first, *others = map(compute, by_group.values() or [scope.value(typed)])
        if not all(np.allclose(first, other, rtol=1e-12, atol=0) for other in others):
            groups = listing([f"`{indexes}`" for indexes in by_group])
            message = (
                f"{quoted(node)} is summarised over the labels of {groups} in their lines, so here it could be either."
            )
            fix = "Write the summary in the group's own line, or write the number. For the rows, add `pooled = TRUE`."
            raise Mistake("ambiguous-summary", message, node.span, fix)
        return first

    return scope.learn(statistic, node, agreed)


def _has_columns(scope: Scope, typed: Typed) -> bool:
    """Whether there are several values for each row, or for each label or pair of labels of the line."""
    labels = scope.context.grouping.dims if scope.context.grouping else ()
    if labels and typed.dims[: len(labels)] == labels:
        return typed.rank == len(labels) + 1
    return typed.rank == 2


def _statistic(operation: str, typed: Typed, values: NDArray[np.float64]) -> float:
    """Of those of `typed`'s `values` that aren't missing."""
    values = values[~np.isnan(values)]
    if len(values) < (2 if operation == "sd" else 1):
        message = f"{typed.text} has too few values for `{operation}`."
        raise Mistake("too-few-values", message, typed.span, "Use a number instead.")
    with np.errstate(all="ignore"):
        return OPERATIONS[operation].numpy(values[None])[0]


def _of_each_column(operation: str, scope: Scope, node: tree.Expr, matrix: Typed) -> Typed:
    if not matrix.known:
        return along_last(operation, scope, transposed(matrices.of_rank(matrix, 2)))

    def statistics(values: NDArray[np.float64]) -> list[float]:
        columns = values.reshape(-1, matrix.shape[-1]).T
        return [_statistic(operation, matrix, column) for column in columns]

    return Typed(_learn(scope, operation, node, False, statistics), matrix.dims[-1:])


def standardize(scope: Scope, node: tree.Expr, pooled: bool = False) -> Typed:
    """A matrix is standardized column by column, as by R's `scale`."""
    whole = summarised(scope, node, pooled)
    if _has_columns(scope, whole) and not pooled:
        mean, sd = (_of_each_column(operation, scope, node, whole) for operation in ("mean", "sd"))
    else:
        mean, sd = (summary(operation, scope, node, pooled) for operation in ("mean", "sd"))
    if sd.known and len(constant := np.flatnonzero(scope.value(sd) == 0)):
        which = f"Column {constant[0] + 1} of {quoted(node)}" if sd.dims else quoted(node)
        message = f"{which} never varies, so it can't be standardized."
        raise Mistake("constant-column", message, node.span, "Leave it out.")
    return elementwise(lambda f, x, centre, spread: (x - centre) / spread, [scope.number(node), mean, sd])


def spline(scope: Scope, node: tree.Expr, columns: tree.Expr, pooled: bool = False) -> Typed:
    column = summarised(scope, node, pooled=True)
    count = scope.whole_number(columns, "The number of spline columns", 4)
    if not column.known or column.rank != 1:
        message = f"`spline` needs a column of the data, and {column.text} is not one."
        raise Mistake("not-data", message, node.span, "Write `spline(x, 8) @ w`, with `x` a column.")

    def quantiles(values: NDArray[np.float64]) -> NDArray[np.float64]:
        values = values[np.isfinite(values)]
        distinct = np.unique(values)
        if count > MOST_SPLINE_COLUMNS or len(distinct) < 2:
            message = f"A spline needs a column that varies, and at most {MOST_SPLINE_COLUMNS} columns."
            raise Mistake("bad-spline", message, columns.span, "Try `spline(x, 8)`.")
        shares = np.linspace(0, 1, count - 2)
        knots = np.quantile(values, shares)
        if np.any(np.diff(knots) == 0):  # ties in the column
            return np.quantile(distinct, shares)
        return knots

    knots, x = _learn(scope, "knots", node, pooled, quantiles).value, scope.number(node)
    return derived(ir.apply("spline", x.expr, ir.const(np.pad(knots, 3, "edge"))), (*x.dims, Dim(count)), x)
