"""The primitive operations of the IR, each for NumPy and for PyTensor.

The NumPy form takes arrays with one leading axis of draws, so it works on the last axes only. The PyTensor
form is the name of a function in `pytensor.tensor`, or takes that module as its first argument.
"""

import math
import operator
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial, reduce
from importlib import import_module
from typing import Any

import numpy as np
from numpy.typing import NDArray

from modelspec.functions.kernels import extend_process, find_point
from modelspec.functions.markov import forward
from modelspec.functions.sparse import sparse_factor, sparse_matvec, sparse_solve
from modelspec.functions.splines import b_spline_basis, smooth_basis
from modelspec.native import bulk

type Array = NDArray[np.float64]

EVERY_AXIS = 64  # the most that NumPy allows
COMPARISONS = {"lt", "le", "gt", "ge", "eq", "ne"}
STEPS = {*COMPARISONS, "floor", "ceil", "round", "sign"}


@dataclass(frozen=True)
class Operation:
    """`pytensor` is None where only data can be operands. `broadcasts` operands are lined up from the right."""

    numpy: Callable[..., Any]
    pytensor: str | Callable[..., Any] | None
    broadcasts: bool = True
    rank: Callable[..., int] = lambda *ranks: max(ranks)  # the result's, from the operands'
    across: int = 0  # how many last axes it works across; along the others, each element is on its own
    tables: int = 0  # how many last operands it reads whole for each element, as a spline does its knots

    def without_tables[T](self, operands: Sequence[T]) -> Sequence[T]:
        return operands[: len(operands) - self.tables]

    def on_tensors(self, pt: Any, *operands: Any) -> Any:
        assert self.pytensor is not None
        if isinstance(self.pytensor, str):
            return operator.attrgetter(self.pytensor)(pt)(*operands)
        return self.pytensor(pt, *operands)


def _special(name: str, **options: Any) -> Callable[..., Array]:
    """A SciPy special function, imported when first used: errors in a spec shouldn't wait for SciPy."""
    return lambda *operands: getattr(import_module("scipy.special"), name)(*operands, **options)


def _arithmetic(function: Callable[[Any, Any], Any], across: int = 0) -> Operation:
    return Operation(lambda *terms: reduce(function, terms), lambda pt, *terms: reduce(function, terms), across=across)


def _test(name: str, tensor_name: str) -> Operation:
    """A comparison, as 0.0 or 1.0 so that sums of them count."""
    return Operation(
        lambda left, right: getattr(np, name)(left, right).astype(float),
        lambda pt, left, right: getattr(pt, tensor_name)(left, right).astype("float64"),
    )


def _reduction(name: str, **options: Any) -> Operation:
    return Operation(
        lambda x: getattr(np, name)(x, axis=-1, **options),
        lambda pt, x: getattr(pt, name)(x, axis=-1, **options),
        rank=lambda rank: rank - 1,
        across=1,
    )


def _softplus(x: Array) -> Array:
    """log(1 + exp(x)). `np.logaddexp` works on one element at a time, and takes several times as long."""
    return np.maximum(x, 0) + np.log1p(np.exp(-np.abs(x)))


def _cholesky(matrices: Array) -> Array:
    """NaN for a draw whose matrix is not positive definite."""
    try:
        return np.linalg.cholesky(matrices)
    except np.linalg.LinAlgError:
        return np.stack([_cholesky(one) for one in matrices]) if matrices.ndim > 2 else matrices * np.nan


def _concatenate(*parts: Array) -> Array:
    leading = np.broadcast_shapes(*(part.shape[:-1] for part in parts))
    return np.concatenate([np.broadcast_to(part, (*leading, part.shape[-1])) for part in parts], axis=-1)


def _matrix_vector(matrix: Array, vector: Array) -> Array:
    return vector @ matrix[0].T if len(matrix) == 1 else np.matvec(matrix, vector)


def _solve_lower(matrix: Array, vector: Array) -> Array:
    """Forward substitution, for all draws at once."""
    solved = np.zeros(np.broadcast_shapes(matrix.shape[:-1], vector.shape))
    for row in range(vector.shape[-1]):
        solved[..., row] = (vector[..., row] - np.vecdot(matrix[..., row, :], solved)) / matrix[..., row, row]
    return solved


def _triangular_solve(lower: bool) -> Operation:
    order = slice(None, None, 1 if lower else -1)
    return Operation(
        lambda matrix, x: _solve_lower(matrix[..., order, order], x[..., order])[..., order],
        lambda pt, matrix, x: pt.linalg.solve_triangular(matrix, x, lower=lower, b_ndim=1),
        broadcasts=False,
        rank=lambda *_: 1,
        across=EVERY_AXIS,
    )


def _sparse(function: Callable[..., Array]) -> Operation:
    return Operation(function, None, broadcasts=False, rank=lambda *_: 1, across=EVERY_AXIS)


def _fill(column: Array, gaps: Array) -> Array:
    filled = np.repeat(column, len(gaps), axis=0)
    filled[:, np.isnan(column[0])] = gaps
    return filled


def _add_by_group(values: Array, groups: Array, start: Array) -> Array:
    """A sparse product, which takes a tenth of the time of `np.add.at` over many draws."""
    count = groups.shape[1]
    entries = np.ones(count), (groups[0].astype(np.intp), np.arange(count))
    return start + (import_module("scipy.sparse").csr_array(entries, (start.shape[1], count)) @ values.T).T


def _weigh_by_label(basis: Array, label: Array, weights: Array) -> Array:
    """Each row of `basis` times its label's row of `weights`, with no array of draws by rows by weights."""
    shape = np.broadcast_shapes(basis.shape[1:-1], label.shape[1:-1])
    basis = basis.reshape(len(basis), -1, basis.shape[-1])
    basis = np.broadcast_to(basis, (len(basis), math.prod(shape), basis.shape[-1]))
    labels = np.broadcast_to(label[0, ..., 0], shape).ravel()
    result = np.full((max(len(basis), len(weights)), len(labels)), np.nan)
    for chosen in np.unique(labels[~np.isnan(labels)]):
        result[:, labels == chosen] = _matrix_vector(basis[:, labels == chosen], weights[:, int(chosen)])
    return result.reshape(-1, *shape)


def _log_normal_cdf(pt: Any, z: Any) -> Any:
    """Each branch sees only its own half line, so that the other's gradient is never NaN."""
    low, high = pt.minimum(z, 0.0) * -(0.5**0.5), pt.maximum(z, 0.0) * 0.5**0.5
    return pt.switch(pt.lt(z, 0.0), pt.log(0.5 * pt.erfcx(low)) - low * low, pt.log1p(-0.5 * pt.erfc(high)))


def _log_rising(xp: Any, gammaln: Callable[[Any], Any], x: Any, steps: Any) -> Any:
    """lgamma(x + steps) - lgamma(x). From 1,000 on it is Stirling's series, whose next term is 3e-12 there."""
    large = xp.maximum(x, 1e3)
    end = large + steps
    series = (end - 0.5) * xp.log1p(steps / large) + steps * (xp.log(large) - 1 - (1 / 12) / large / end)
    return xp.where(large - x, gammaln(x + steps) - gammaln(x), series)  # the test is 0 from 1,000 on


def _whiten(factor: Array, x: Array) -> Array:
    columns = x.reshape(len(x), -1, x.shape[-1]).mT
    return np.linalg.solve(factor, columns).mT.reshape(-1, *x.shape[1:])


# Only in rewritten models. The lowering makes these itself.
SPARSE_OPERATIONS = {
    "sparse_matvec": _sparse(sparse_matvec),
    "sparse_factor": _sparse(sparse_factor),
    "sparse_solve": _sparse(partial(sparse_solve, transposed=False)),
    "sparse_solve_transposed": _sparse(partial(sparse_solve, transposed=True)),
    "sparse_solve_held": _sparse(partial(sparse_solve, transposed=True)),  # the same, but with no gradient
}

_NUMPY_NAMES = "exp expm1 log log1p log2 log10 sqrt abs sign floor ceil sin cos tan sinh cosh tanh"
_NUMPY_NAMES += " arcsin arccos arctan arctan2 minimum maximum logaddexp"

OPERATIONS: dict[str, Operation] = {
    **{name: Operation(getattr(np, name), name) for name in _NUMPY_NAMES.split()},
    "add": _arithmetic(operator.add),  # any number of terms
    "sub": _arithmetic(operator.sub),
    "mul": _arithmetic(operator.mul),  # any number of factors
    "div": _arithmetic(operator.truediv),
    "pow": _arithmetic(operator.pow),
    "neg": Operation(operator.neg, lambda pt, x: -x),
    "round": Operation(np.round, "round_half_to_even"),
    "lt": _test("less", "lt"),
    "le": _test("less_equal", "le"),
    "gt": _test("greater", "gt"),
    "ge": _test("greater_equal", "ge"),
    "eq": _test("equal", "eq"),
    "ne": _test("not_equal", "neq"),
    "where": Operation(lambda test, yes, no: np.where(test != 0, yes, no), "switch"),
    "is_missing": Operation(lambda x: np.isnan(x).astype(float), None),
    "inv_logit": Operation(bulk.expit, "sigmoid"),
    "logit": Operation(_special("logit"), lambda pt, p: pt.log(p) - pt.log1p(-p)),
    "softplus": Operation(_softplus, "softplus"),
    "normal_cdf": Operation(_special("ndtr"), lambda pt, x: 0.5 * pt.erfc(x * -(0.5**0.5))),
    "normal_quantile": Operation(_special("ndtri"), lambda pt, p: pt.erfcinv(2 * p) * -(2**0.5)),
    "erf": Operation(_special("erf"), "erf"),
    "lgamma": Operation(_special("gammaln"), "gammaln"),
    # Along the last axis.
    **{name: _reduction(name) for name in ("sum", "prod", "mean", "min", "max")},
    "sd": _reduction("std", ddof=1),
    "median": Operation(lambda x: np.median(x, axis=-1), None, rank=lambda rank: rank - 1, across=1),
    "logsumexp": Operation(
        _special("logsumexp", axis=-1), lambda pt, x: pt.logsumexp(x, axis=-1), rank=lambda r: r - 1, across=1
    ),
    "cumsum": Operation(lambda x: np.cumsum(x, axis=-1), lambda pt, x: pt.cumsum(x, axis=-1), across=1),
    "softmax": Operation(_special("softmax", axis=-1), lambda pt, x: pt.special.softmax(x, axis=-1), across=1),
    "concatenate": Operation(_concatenate, lambda pt, *parts: pt.concatenate(list(parts), axis=-1), across=1),
    # Each adds a last axis.
    "column": Operation(lambda x: x[..., None], lambda pt, x: x[..., None], rank=lambda rank: rank + 1),
    "stack": Operation(
        lambda *parts: np.stack(np.broadcast_arrays(*parts), axis=-1),
        lambda pt, *parts: pt.stack(list(pt.broadcast_arrays(*parts)), axis=-1),
        rank=lambda *ranks: max(ranks) + 1,
    ),
    "spline": Operation(b_spline_basis, None, broadcasts=False, rank=lambda x, knots: x + 1, tables=1),
    "smooth_basis": Operation(smooth_basis, None, broadcasts=False, rank=lambda x, *_: x + 1, tables=2),
    # The values of functions that have a prior: see `ir.unknown_functions`.
    "find_point": Operation(find_point, None, broadcasts=False, rank=lambda *ranks: max(ranks[:-1]), tables=1),
    "extend_process": Operation(extend_process, None, broadcasts=False, rank=lambda fitted, *_: fitted, tables=6),
    "weigh_by_label": Operation(
        _weigh_by_label,
        lambda pt, basis, label, weights: pt.sum(basis * weights[pt.cast(label[..., 0], "int64")], axis=-1),
        broadcasts=False,
        rank=lambda basis, label, weights: max(basis, label) - 1,
        across=1,
        tables=1,
    ),
    # On the last two axes.
    "transpose": Operation(lambda x: x.mT, lambda pt, x: x.mT, across=2),
    "matmul": _arithmetic(operator.matmul, across=2),
    "matvec": Operation(
        _matrix_vector, lambda pt, matrix, x: matrix @ x, broadcasts=False, rank=lambda *_: 1, across=EVERY_AXIS
    ),
    "cholesky": Operation(_cholesky, "linalg.cholesky", across=2),
    "solve_lower": _triangular_solve(lower=True),
    "solve_upper": _triangular_solve(lower=False),
    "flatten": Operation(
        lambda x: x.reshape(len(x), -1), lambda pt, x: x.flatten(), rank=lambda _: 1, across=EVERY_AXIS
    ),
    **SPARSE_OPERATIONS,
    "negligible": Operation(lambda x: x, lambda pt, x: x),  # marks a term that a Gaussian stand-in may leave out
    # Only in densities. "pick" takes one entry of each row, and "whiten" solves with a lower triangular matrix.
    "log_normal_cdf": Operation(_special("log_ndtr"), _log_normal_cdf),
    "log_rising": Operation(
        lambda x, steps: _log_rising(np, _special("gammaln"), x, steps),
        lambda pt, x, steps: _log_rising(pt, pt.gammaln, x, steps),
    ),
    "xlogy": Operation(_special("xlogy"), lambda pt, x, y: x * pt.log(y + pt.eq(x, 0))),
    "erfc": Operation(_special("erfc"), "erfc"),
    "erfcx": Operation(_special("erfcx"), "erfcx"),
    "i0": Operation(_special("i0"), "i0"),
    "owens_t": Operation(_special("owens_t"), "owens_t"),
    "diagonal": Operation(
        lambda x: np.diagonal(x, axis1=-2, axis2=-1),
        lambda pt, x: pt.diagonal(x, axis1=-2, axis2=-1),
        rank=lambda rank: rank - 1,
        across=2,
    ),
    "pick": Operation(
        lambda table, at: np.take_along_axis(table, np.nan_to_num(at).astype(np.intp), axis=-1)[..., 0],
        lambda pt, table, at: pt.take_along_axis(table, at.astype("int64"), axis=-1)[..., 0],
        rank=lambda *ranks: max(ranks) - 1,
        across=1,
    ),
    "whiten": Operation(
        _whiten,
        lambda pt, factor, x: pt.linalg.solve_triangular(factor, x.T, lower=True).T,
        broadcasts=False,
        rank=lambda factor, x: x,
        across=EVERY_AXIS,
    ),
    "forward": Operation(forward, None, broadcasts=False, across=EVERY_AXIS),  # the lowering has its own
    "add_by_group": Operation(  # each of the values is added to the entry of `start` that its group says
        _add_by_group,
        lambda pt, values, groups, start: pt.as_tensor(start)[pt.cast(groups, "int64")].inc(values),
        broadcasts=False,
        across=EVERY_AXIS,
    ),
    # A data column with its missing values replaced, in row order.
    "fill": Operation(_fill, None, across=EVERY_AXIS),  # the lowering does this itself, from the column's values
}
