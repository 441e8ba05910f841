"""Calls of functions: elementwise ones by their formula, and the rest by their own rules."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from modelspec import ir
from modelspec.frontend.expressions import matrices
from modelspec.frontend.expressions.density_functions import DENSITY_SUFFIXES, read_density
from modelspec.frontend.expressions.polynomials import poly
from modelspec.frontend.expressions.summaries import (
    along_last,
    dot_product,
    length,
    running_total,
    spline,
    standardize,
    summary,
)
from modelspec.frontend.mistakes import Mistake, quoted
from modelspec.frontend.names.roles import is_distribution_call
from modelspec.frontend.scope import Scope
from modelspec.frontend.shapes import Dim, Typed, check_size, derived, elementwise, meet
from modelspec.functions.records import FUNCTION_NAMES, Function
from modelspec.messages import counted
from modelspec.syntax import tree
from modelspec.syntax.hints.misspellings import misspelling_of

POOLED = "pooled"
_CLOCKS = "`t` is the row's position, or use a column of times: `x[year - 1]`, or `x[id, year - 1]` for each unit."

_ELSEWHERE = {
    **dict.fromkeys(
        ("factor", "as.factor", "C", "as.integer"), "Use the column as an index: `a[g]`, with `a[g] ~ ...`."
    ),
    **dict.fromkeys(("bs", "ns"), "Write `spline(x, 8) @ w`, with a prior on `w`."),
    **{name: f"For an unknown curve, add `{name}(x) ~ Smooth(sd)` or `{name}(x) ~ GP(sd, length)`." for name in "fghs"},
    **dict.fromkeys(("lag", "Lag", "shift"), f"For the value one step back, write `x[t - 1]`. {_CLOCKS}"),
    "lead": "Add the next row's value to the data as a column, such as pandas' `data[\"x\"].shift(-1)`.",
    "diff": f"For the change since the last step, write `x[t] - x[t - 1]`. {_CLOCKS}",
    "offset": "Add the term itself, with no coefficient: `log(rate) = log(exposure) + ...`.",
    **dict.fromkeys(("P", "Pr"), 'Give `prob` the condition alone, as in `fit.prob("beta > 0")`.'),
    "chol": "R's `chol` is the upper factor: write `t(cholesky(S))`.",
}


def read_call(scope: Scope, node: tree.Call) -> Typed:
    name = node.function.id
    if name not in FUNCTION_NAMES and name.endswith(DENSITY_SUFFIXES):
        return read_density(scope, node)
    function = FUNCTION_NAMES.get(name)
    if function is None or _is_meant_as_variable(scope, node):
        raise _unknown_function(scope, node)
    key = function.names[0]
    if key in SUMMARIES:
        others = tuple(keyword for keyword in node.keywords if keyword.name != POOLED)
        return SUMMARIES[key](scope, *_in_order(function, replace(node, keywords=others)), pooled=_is_pooled(node))
    arguments = _in_order(function, node)
    if function.formula:
        return elementwise(function.formula, [scope.number(argument) for argument in arguments])
    if key in _ON_TEXT:
        return _ON_TEXT[key](scope, *arguments)
    return _ON_VALUES[key](scope, *map(scope.number, arguments))


def _is_pooled(node: tree.Call) -> bool:
    given = [keyword.value for keyword in node.keywords if keyword.name == POOLED]
    match given:
        case [] | [tree.Name("FALSE" | "False")]:
            return False
        case [tree.Name("TRUE" | "True")]:
            return True
    raise Mistake("bad-option", f"`{POOLED}` must be TRUE or FALSE.", given[-1].span, f"Write `{POOLED} = TRUE`.")


def _is_meant_as_variable(scope: Scope, node: tree.Call) -> bool:
    """`c(x - 60)`, where `c` has a prior and no other use, is a product with its sign left out."""
    name = node.function.id
    idle = name in scope.roles.random and name not in scope.roles.used and name not in scope.roles.headers
    return idle and len(node.arguments) == 1 and scope.context.defining is not None


def _in_order(function: Function, node: tree.Call) -> list[tree.Expr]:
    """As in R, names are matched first, and the other arguments fill the places that are left."""
    named = {keyword.name: keyword.value for keyword in node.keywords if keyword.name != "na.rm"}
    arguments = list(node.arguments)
    for place, name in enumerate(function.arguments):
        if name in named:
            arguments.insert(place, named.pop(name))
    usage = f"Write `{node.function.id}({', '.join(function.arguments)})`."
    if node.function.id == "log":
        usage += " For another base, write `log(x) / log(2)`."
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
    guess: str | None = name.rpartition(".")[2]  # `np.exp`
    if guess not in FUNCTION_NAMES:
        guess = misspelling_of(name, FUNCTION_NAMES, FUNCTION_NAMES)
    fix = _ELSEWHERE.get(name) or (
        f"Did you mean `{guess}`?" if guess else "Compute the column beforehand, in the data."
    )
    return Mistake("unknown-function", f"`{name}` is not a known function.", span, fix)


def _across(operation: str, scope: Scope, *parts: Typed) -> Typed:
    return along_last(operation, scope, parts[0] if len(parts) == 1 else matrices.stack(*parts))


def _log_sum_exp(scope: Scope, *parts: Typed) -> Typed:
    if len(parts) == 2:
        return elementwise(lambda f, a, b: f("logaddexp", a, b), list(parts))
    return _across("logsumexp", scope, *parts)


def _extreme(operation: str, scope: Scope, *nodes: tree.Expr, pooled: bool) -> Typed:
    if len(nodes) == 1:
        return summary(operation, scope, nodes[0], pooled)
    formula = FUNCTION_NAMES[f"p{operation}"].formula
    assert formula is not None
    return elementwise(formula, [scope.number(node) for node in nodes])


def _repeat(scope: Scope, node: tree.Expr, times: tree.Expr) -> Typed:
    value, dims = matrices.of_rank(scope.number(node), 0), (Dim(scope.whole_number(times, "The number of copies")),)
    check_size(dims, times.span)
    return derived(value.expr * ir.const(np.ones(dims[0].size)), dims, value)


def _column(scope: Scope, node: tree.Expr) -> Typed:
    """A column as it was given, never imputed."""
    typed = scope.read(node)
    if typed.column not in scope.draft.data:
        raise Mistake(
            "not-data", f"{typed.text} must be a column of the data here.", node.span, "Name the column by itself."
        )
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
    return derived(ir.apply("fill", column.expr, gaps.expr), column.dims, column, gaps)


def _compose_noncentered(scope: Scope, sigma: tree.Expr, factor: tree.Expr, z: tree.Expr) -> Typed:
    scores = matrices.of_rank(scope.number(z), 2)
    size = scores.shape[0]
    return matrices.compose_noncentered(scope, scope.shaped(sigma, (size,)), scope.shaped(factor, (size, size)), scores)


# Functions of all of a column's values. They take the argument `pooled`.
SUMMARIES: dict[str, Callable[..., Typed]] = {
    **{name: partial(summary, name) for name in ("sum", "prod", "mean", "median", "sd")},
    "min": partial(_extreme, "min"),
    "max": partial(_extreme, "max"),
    "var": lambda scope, node, pooled: elementwise(lambda f, sd: sd**2, [summary("sd", scope, node, pooled)]),
    "length": length,
    "standardize": standardize,
    "spline": spline,
    "poly": poly,
}

# Other rules that decide for themselves how to read their arguments.
_ON_TEXT: dict[str, Callable[..., Typed]] = {
    "dot_product": dot_product,
    "rep_vector": _repeat,
    "is.na": _is_missing,
    "merge_missing": _merge_missing,
    "compose_noncentered": _compose_noncentered,
}

_ON_VALUES: dict[str, Callable[..., Typed]] = {
    "log_sum_exp": _log_sum_exp,
    "softmax": partial(_across, "softmax"),
    "cumsum": running_total,
    "rowSums": lambda scope, matrix: along_last("sum", scope, matrices.of_rank(matrix, 2)),
    "c": matrices.combine,
    "append_row": matrices.append_rows,
    "append_col": matrices.append_columns,
    "to_vector": matrices.flatten,
    "t": matrices.transpose,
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
