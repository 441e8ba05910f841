"""Functions that build or multiply vectors and matrices."""

from dataclasses import replace

import numpy as np

from modelspec import ir
from modelspec.frontend.element_names import names_of_columns
from modelspec.frontend.expressions.indexing import transposed
from modelspec.frontend.mistakes import Mistake
from modelspec.frontend.scope import Scope
from modelspec.frontend.shapes import Dim, Typed, broadcast, check_size, derived, meet
from modelspec.functions.ranges import CORRELATION_FACTOR


def of_rank(typed: Typed, *ranks: int) -> Typed:
    if typed.rank not in ranks:
        wanted = " or ".join(("a single number", "a vector", "a matrix")[rank] for rank in ranks)
        message = f"{typed.text} is {typed.describe()}, but {wanted} is needed here."
        raise Mistake("wrong-shape", message, typed.span, "Declare its shape, as in `vector[3]: b ~ ...`.")
    return typed


def square(typed: Typed) -> Typed:
    if typed.rank != 2 or typed.shape[0] != typed.shape[1]:
        message = f"{typed.text} is {typed.describe()}, but a square matrix is needed here."
        raise Mistake("wrong-shape", message, typed.span, "Declare its shape, as in `corr_matrix[2]: Rho ~ ...`.")
    return typed


def product(scope: Scope, left: Typed, right: Typed) -> Typed:
    of_rank(left, 1, 2), of_rank(right, 1, 2)
    if left.shape[-1] != right.shape[0]:
        message = (
            f"{left.text} is {left.describe()} and {right.text} is {right.describe()}, so they can't be multiplied."
        )
        fix = f"Give {right.text} a first size of {left.shape[-1]}, one for each column on the left."
        raise Mistake("shape-mismatch", message, right.span, fix)
    if left.dims[-1].labelled and right.dims[0].labelled:
        meet(left, left.dims[-1], right, right.dims[0])
    elif not (left.dims[-1].labelled or right.dims[0].labelled):
        left.dims[-1].share_names(right.dims[0], right.span)
    if right.rank == 2:
        expr = (
            ir.apply("matmul", left.expr, right.expr)
            if left.rank == 2
            else ir.apply("matvec", transposed(right).expr, left.expr)
        )
    else:
        expr = ir.apply("matvec", left.expr, right.expr) if left.rank == 2 else ir.apply("sum", left.expr * right.expr)
    return derived(expr, left.dims[:-1] + right.dims[1:], left, right)


def outer(left: Typed, right: Typed) -> Typed:
    return derived(ir.apply("column", left.expr) * right.expr, left.dims + right.dims, left, right)


def transpose(scope: Scope, typed: Typed) -> Typed:
    return replace(typed, is_row=not typed.is_row) if typed.rank == 1 else transposed(typed)


def stack(*parts: Typed) -> Typed:
    expressions, dims = broadcast(parts)
    return derived(ir.apply("stack", *expressions), (*dims, Dim(len(parts))), *parts)


def combine(scope: Scope, *parts: Typed) -> Typed:
    """`c(...)`: per-row and per-label arguments go side by side, and other vectors end to end."""
    firsts = [part.dims[0] for part in parts if part.dims]
    across = any(dim.along_rows or (scope.context.grouping and dim in scope.context.grouping.dims) for dim in firsts)
    if len(parts) == 1 and firsts:
        return parts[0]
    return stack(*parts) if across or not firsts else append_rows(scope, *parts)


def append_rows(scope: Scope, *parts: Typed) -> Typed:
    if any(part.rank == 2 for part in parts):
        return transposed(append_columns(scope, *map(transposed, parts)))
    vectors = [part if of_rank(part, 0, 1).dims else stack(part) for part in parts]
    size = sum(vector.shape[0] for vector in vectors)
    return derived(ir.apply("concatenate", *(vector.expr for vector in vectors)), [Dim(size)], *parts)


def append_columns(scope: Scope, *parts: Typed) -> Typed:
    if all(of_rank(part, 0, 1, 2).rank < 2 for part in parts):
        columns = stack(*parts)
        if columns.known:
            columns.dims[-1].element_names = names_of_columns(part.node for part in parts)
        return columns
    matrices = [part if of_rank(part, 1, 2).rank == 2 else stack(part) for part in parts]
    for matrix in matrices:
        meet(matrices[0], matrices[0].dims[0], matrix, matrix.dims[0])
    dims = [matrices[0].dims[0], Dim(sum(matrix.shape[1] for matrix in matrices))]
    return derived(ir.apply("concatenate", *(matrix.expr for matrix in matrices)), dims, *parts)


def flatten(scope: Scope, typed: Typed) -> Typed:
    if typed.rank < 2:
        return replace(typed, is_row=False)
    return derived(ir.apply("flatten", transposed(typed).expr), [Dim(int(np.prod(typed.shape)))], typed)


def diagonal_matrix(scope: Scope, vector: Typed) -> Typed:
    dims = of_rank(vector, 1).dims * 2
    check_size((Dim(vector.shape[0] ** 2),), vector.span)
    return derived(ir.const(np.eye(vector.shape[0])) * vector.expr, dims, vector)


def scale_rows(scope: Scope, vector: Typed, matrix: Typed) -> Typed:
    """diag(vector) @ matrix. A single number scales every row."""
    if not of_rank(vector, 0, 1).dims:
        return derived(vector.expr * of_rank(matrix, 2).expr, matrix.dims, matrix, vector)
    first = meet(of_rank(matrix, 2), matrix.dims[0], vector, vector.dims[0])
    return derived(ir.apply("column", vector.expr) * matrix.expr, (first, matrix.dims[1]), matrix, vector)


def scale_columns(scope: Scope, matrix: Typed, vector: Typed) -> Typed:
    last = meet(of_rank(matrix, 2), matrix.dims[1], of_rank(vector, 1), vector.dims[0])
    return derived(matrix.expr * vector.expr, (matrix.dims[0], last), matrix, vector)


def cholesky(scope: Scope, matrix: Typed) -> Typed:
    square(matrix)
    if factor := _sampled_factor(scope, matrix.expr):
        return replace(matrix, expr=factor)
    if matrix.known:
        value = scope.value(matrix)
        if not np.allclose(value, value.T) or not np.all(np.linalg.eigvalsh(value) > 0):
            message = f"{matrix.text} must be a symmetric, positive definite matrix, and is not."
            raise Mistake(
                "impossible-constant", message, matrix.span, "Check its entries, or add a little to its diagonal."
            )
    return derived(ir.apply("cholesky", matrix.expr), matrix.dims, matrix)


def _sampled_factor(scope: Scope, matrix: ir.Expr) -> ir.Expr | None:
    """The hidden Cholesky factor that a correlation matrix with a prior is made from."""
    variables = scope.draft.variables
    definition = variables.get(matrix.name) if isinstance(matrix, ir.Ref) else None
    if not (isinstance(definition, ir.Definition) and definition.is_parameter):
        return None
    for node in ir.nodes(definition.value):
        hidden = variables[node.name] if isinstance(node, ir.Ref) else None
        if isinstance(hidden, ir.Parameter) and isinstance(hidden.prior, ir.Plain):
            return node if hidden.prior.record.support is CORRELATION_FACTOR else None
    return None


def compose_noncentered(scope: Scope, sigma: Typed, factor: Typed, z: Typed) -> Typed:
    return transposed(product(scope, scale_rows(scope, sigma, square(factor)), of_rank(z, 2)))


def kernel(scope: Scope, power: int, distances: Typed, *scalars: Typed) -> Typed:
    """rethinking's `cov_GPL1` and `cov_GPL2`, which read only the upper triangle of the distances."""
    size = square(distances).shape[0]
    variance, rate, jitter = (of_rank(scalar, 0).expr for scalar in scalars)
    if distances.known:
        scope.uses.by_position.update(scope.columns_in(distances.expr))
        upper = np.triu(scope.value(distances), 1)
        spread: ir.Expr = ir.const((upper + upper.T) ** power)
    else:
        triangle = distances.expr * ir.const(np.triu(np.ones((size, size)), 1))
        spread = (triangle + ir.apply("transpose", triangle)) ** power
    expr = variance * ir.apply("exp", -rate * spread) + jitter * ir.const(np.eye(size))
    return derived(expr, distances.dims, distances, *scalars)


def pagel(scope: Scope, matrix: Typed, weight: Typed) -> Typed:
    diagonal = np.eye(square(matrix).shape[0])
    return derived(
        matrix.expr * (of_rank(weight, 0).expr * ir.const(1 - diagonal) + ir.const(diagonal)),
        matrix.dims,
        matrix,
        weight,
    )
