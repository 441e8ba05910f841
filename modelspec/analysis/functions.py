"""Calls of functions: elementwise ones, summaries that are learnt from the data, and the rest by their own rules."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from modelspec import ir
from modelspec.analysis import matrices
from modelspec.analysis.densities import DENSITY_SUFFIXES, read_density
from modelspec.analysis.indexing import sum_over_range
from modelspec.analysis.mistakes import Mistake, quoted
from modelspec.analysis.roles import is_distribution_call
from modelspec.analysis.scope import Scope
from modelspec.analysis.shapes import Dim, Typed, broadcast, check_size, derived, meet
from modelspec.library.functions import FUNCTION_NAMES, Function
from modelspec.library.operations import OPERATIONS
from modelspec.messages import counted, nearest
from modelspec.syntax import tree

MOST_SPLINE_COLUMNS = 500

_R_CODE = "Expressions already work on whole columns: write `mu = a + b * x`, or `mu = a + B @ w` for a matrix `B`."
_ELSEWHERE = {
    **dict.fromkeys(("sapply", "lapply", "apply", "mapply", "function", "for"), _R_CODE),
    **dict.fromkeys(
        ("factor", "as.factor", "C", "as.integer"), "Use the column as an index: `a[g]`, with `a[g] ~ ...`."
    ),
    **dict.fromkeys(("s", "bs", "ns"), "Write `spline(x, 8) @ w`, with a prior on `w`."),
    "poly": "Write the terms out: `b1 * x + b2 * x^2`.",
    "offset": "Add the term itself, with no coefficient: `log(rate) = log(exposure) + ...`.",
    "chol": "R's `chol` is the upper factor: write `t(cholesky(S))`.",
}


def read_call(scope: Scope, node: tree.Call) -> Typed:
    name = node.function.id
    if name not in FUNCTION_NAMES and name.endswith(DENSITY_SUFFIXES):
        return read_density(scope, node)
    function = FUNCTION_NAMES.get(name)
    if function is None:
        raise _unknown_function(scope, node)
    arguments = _in_order(function, node)
    if function.formula:
        return elementwise(function.formula, [scope.number(argument) for argument in arguments])
    key = function.names[0]
    if key in _ON_TEXT:
        return _ON_TEXT[key](scope, *arguments)
    return _ON_VALUES[key](scope, *map(scope.number, arguments))


def elementwise(formula: Callable[..., ir.Expr], operands: list[Typed]) -> Typed:
    expressions, dims = broadcast(operands)
    return derived(formula(ir.apply, *expressions), dims, *operands)


def _in_order(function: Function, node: tree.Call) -> list[tree.Expr]:
    named = {keyword.name: keyword.value for keyword in node.keywords if keyword.name != "na.rm"}
    rest = function.arguments[len(node.arguments) :]
    arguments = [*node.arguments, *(named.pop(name) for name in rest if name in named)]
    usage = f"Write `{node.function.id}({', '.join(function.arguments)})`."
    if named:
        raise Mistake(
            "unknown-argument", f"`{node.function.id}` has no argument `{next(iter(named))}`.", node.span, usage
        )
    if not function.takes(len(arguments)):
        raise Mistake(
            "argument-count",
            f"`{node.function.id}` can't take {counted(len(arguments), 'argument')}.",
            node.span,
            usage,
        )
    return arguments


def _unknown_function(scope: Scope, node: tree.Call) -> Mistake:
    name, span = node.function.id, node.function.span
    if name in scope.symbols or scope.roles.is_variable(name):
        inside = ", ".join(quoted(argument)[1:-1] for argument in node.arguments)
        fix = f"To multiply, write `{name} * ({inside})`. To index, write `{name}[{inside}]`."
        return Mistake("not-a-function", f"`{name}` is not a function.", span, fix)
    if is_distribution_call(node):
        fix = f"Give it a name on a line of its own, `u ~ {quoted(node)[1:]}, and use `u` here."
        fix += " Noise round a mean is written `y ~ Normal(mu, sigma)`."
        return Mistake(
            "misplaced-distribution", f"`{name}` is a distribution, which belongs directly after `~`.", span, fix
        )
    guess = name.rpartition(".")[2] if name.rpartition(".")[2] in FUNCTION_NAMES else nearest(name, FUNCTION_NAMES)
    fix = _ELSEWHERE.get(name) or (
        f"Did you mean `{guess}`?" if guess else "Compute the column beforehand, in the data."
    )
    kind = "is R code, which modelspec doesn't run" if _ELSEWHERE.get(name) == _R_CODE else "is not a known function"
    return Mistake("unknown-function", f"`{name}` {kind}.", span, fix)


def _whole_column(scope: Scope, node: tree.Expr) -> Typed:
    with scope.setting(grouping=None):
        return scope.number(node)


def summary(operation: str, scope: Scope, node: tree.Expr) -> Typed:
    """One number from all the elements. That of data is learnt now, from the values that aren't missing."""
    if operation == "sum" and (ranged := sum_over_range(scope, node)):
        return ranged
    typed = _whole_column(scope, node)
    if typed.rank == 2 and isinstance(typed.expr, ir.Apply) and typed.expr.operation == "stack":
        return _along_last(operation, scope, scope.number(node))  # `sum(c(a, b))` in each row
    if not typed.known:
        if operation == "median":
            raise Mistake(
                "not-data", f"`median` works on data only, and {typed.text} has unknowns.", node.span, "Use `mean`."
            )
        return _along_last(operation, scope, matrices.flatten(scope, typed) if typed.dims else matrices.stack(typed))
    values = scope.value(typed)
    values = values[~np.isnan(values)]
    if len(values) < (2 if operation == "sd" else 1):
        raise Mistake(
            "too-few-values", f"{typed.text} has too few values for `{operation}`.", node.span, "Use a number instead."
        )
    with np.errstate(all="ignore"):
        return Typed(ir.const(OPERATIONS[operation].numpy(values[None])[0]))


def _along_last(operation: str, scope: Scope, typed: Typed) -> Typed:
    scope.couple(matrices.of_rank(typed, 1, 2).dims[-1])
    expr = ir.apply(operation, typed.expr)
    return derived(expr, typed.dims[: expr.rank], typed)


def _across(operation: str, scope: Scope, *parts: Typed) -> Typed:
    return _along_last(operation, scope, parts[0] if len(parts) == 1 else matrices.stack(*parts))


def _log_sum_exp(scope: Scope, *parts: Typed) -> Typed:
    if len(parts) == 2:
        return elementwise(lambda f, a, b: f("logaddexp", a, b), list(parts))
    return _across("logsumexp", scope, *parts)


def _extreme(operation: str, scope: Scope, *nodes: tree.Expr) -> Typed:
    if len(nodes) == 1:
        return summary(operation, scope, nodes[0])
    formula = FUNCTION_NAMES[f"p{operation}"].formula
    assert formula is not None
    return elementwise(formula, [scope.number(node) for node in nodes])


def _standardize(scope: Scope, node: tree.Expr) -> Typed:
    mean, sd = summary("mean", scope, node), summary("sd", scope, node)
    if sd.known and scope.value(sd) == 0:
        raise Mistake(
            "constant-column", f"{quoted(node)} never varies, so it can't be standardized.", node.span, "Leave it out."
        )
    return elementwise(lambda f, x, centre, spread: (x - centre) / spread, [scope.number(node), mean, sd])


def _spline(scope: Scope, node: tree.Expr, columns: tree.Expr) -> Typed:
    whole, count = _whole_column(scope, node), scope.whole_number(columns, "The number of spline columns", 4)
    if not whole.known or whole.rank != 1:
        raise Mistake("not-data", f"`spline` needs a column of the data, and {whole.text} is not one.", node.span)
    values = scope.value(whole)
    values = values[np.isfinite(values)]
    distinct = np.unique(values)
    if count > MOST_SPLINE_COLUMNS or len(distinct) < 2:
        message = f"A spline needs a column that varies, and at most {MOST_SPLINE_COLUMNS} columns."
        raise Mistake("bad-spline", message, columns.span, "Try `spline(x, 8)`.")
    shares = np.linspace(0, 1, count - 2)
    knots = np.quantile(values, shares)
    if np.any(np.diff(knots) == 0):  # ties in the column
        knots = np.quantile(distinct, shares)
    x = scope.number(node)
    return derived(ir.apply("spline", x.expr, ir.const(np.pad(knots, 3, "edge"))), (*x.dims, Dim(count)), x)


def _repeat(scope: Scope, node: tree.Expr, times: tree.Expr) -> Typed:
    value, dims = matrices.of_rank(scope.number(node), 0), (Dim(scope.whole_number(times, "The number of copies")),)
    check_size(dims, times.span)
    scope.couple(*dims)
    return derived(value.expr * ir.const(np.ones(dims[0].size)), dims, value)


def _column(scope: Scope, node: tree.Expr) -> Typed:
    """A column as it was given, never imputed."""
    typed = scope.read(node)
    if typed.column not in scope.data:
        raise Mistake("not-data", f"{typed.text} must be a column of the data here.", node.span)
    return replace(typed, expr=ir.Data(typed.column, rank=typed.rank)) if isinstance(typed.expr, ir.Ref) else typed


def _is_missing(scope: Scope, node: tree.Expr) -> Typed:
    column = _column(scope, node)
    return derived(ir.apply("is_missing", column.expr), column.dims, column)


def _merge_missing(scope: Scope, node: tree.Expr, gaps_node: tree.Expr) -> Typed:
    column = matrices.of_rank(_column(scope, node), 1)
    count = int(np.isnan(scope.value(column)).sum())
    if not count or (
        isinstance(gaps_node, tree.Name) and gaps_node.id in scope.roles.gaps and column.column in scope.roles.random
    ):
        return replace(scope.number(node), known=not count)  # the column's own `~` line imputes it
    gaps = matrices.of_rank(scope.shaped(gaps_node, (count,)), 1)
    meet(gaps, gaps.dims[0], replace(column, dims=(Dim(count),)), Dim(count))
    if not (isinstance(gaps_node, tree.Name) and gaps_node.id in scope.roles.gaps):
        scope.couple(column.dims[0])
    return derived(ir.apply("fill", column.expr, gaps.expr), column.dims, column, gaps)


def _compose_noncentered(scope: Scope, sigma: tree.Expr, factor: tree.Expr, z: tree.Expr) -> Typed:
    scores = matrices.of_rank(scope.number(z), 2)
    size = scores.shape[0]
    return matrices.compose_noncentered(scope, scope.shaped(sigma, (size,)), scope.shaped(factor, (size, size)), scores)


# Rules that decide for themselves how to read their arguments.
_ON_TEXT: dict[str, Callable[..., Typed]] = {
    **{name: partial(summary, name) for name in ("sum", "prod", "mean", "median", "sd")},
    "min": partial(_extreme, "min"),
    "max": partial(_extreme, "max"),
    "var": lambda scope, node: elementwise(lambda f, sd: sd**2, [summary("sd", scope, node)]),
    "length": lambda scope, node: Typed(ir.const(np.prod(scope.read(node).shape))),
    "standardize": _standardize,
    "spline": _spline,
    "rep_vector": _repeat,
    "is.na": _is_missing,
    "merge_missing": _merge_missing,
    "compose_noncentered": _compose_noncentered,
}

_ON_VALUES: dict[str, Callable[..., Typed]] = {
    "log_sum_exp": _log_sum_exp,
    "softmax": partial(_across, "softmax"),
    "cumsum": partial(_along_last, "cumsum"),
    "rowSums": lambda scope, matrix: _along_last("sum", scope, matrices.of_rank(matrix, 2)),
    "c": matrices.combine,
    "append_row": matrices.append_rows,
    "append_col": matrices.append_columns,
    "to_vector": matrices.flatten,
    "t": matrices.transpose,
    "dot_product": matrices.product,
    "diag_matrix": matrices.diagonal_matrix,
    "diag_pre_multiply": matrices.scale_rows,
    "diag_post_multiply": matrices.scale_columns,
    "quad_form_diag": lambda scope, m, v: matrices.scale_columns(scope, matrices.scale_rows(scope, v, m), v),
    "cholesky": matrices.cholesky,
    "Chol_to_Corr": lambda scope, factor: matrices.product(
        scope, factor, matrices.transpose(scope, matrices.of_rank(factor, 2))
    ),
    "cov_GPL1": lambda scope, *arguments: matrices.kernel(scope, 1, *arguments),
    "cov_GPL2": lambda scope, *arguments: matrices.kernel(scope, 2, *arguments),
    "cov_Pagel": matrices.pagel,
}
