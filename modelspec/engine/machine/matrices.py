"""Linear algebra on row-major matrices. `routine` is the address of a BLAS or LAPACK routine, or 0 for plain loops.

To Fortran, a row-major lower triangle is an upper one.
"""

import math

import numpy as np

from modelspec.engine.machine.elementwise import copy
from modelspec.engine.machine.rows import add_multiple, dot
from modelspec.native.intrinsics import Pointer, after, call_routine, inlined, kernel, reference

_AS_IS, _TRANSPOSED, _UPPER, _LEFT = map(ord, "NTUL")
_WORTH_A_VECTOR = 8
_TOGETHER = 4


@inlined
def _transposition(transposed: int) -> int:
    return np.uint8(_TRANSPOSED if transposed else _AS_IS)  # type: ignore[return-value]


@kernel
def matmul(out: Pointer, a: Pointer, b: Pointer, sizes: Pointer, routine: int) -> None:
    """(m, k) times (k, n), where either may be stored transposed."""
    m, k, n, a_transposed, b_transposed = sizes[0], sizes[1], sizes[2], sizes[3], sizes[4]
    if routine:
        forms = (reference(_transposition(b_transposed)), reference(_transposition(a_transposed)))
        shape = (reference(np.int32(n)), reference(np.int32(m)), reference(np.int32(k)))
        left = (reference(1.0), b, reference(np.int32(k if b_transposed else n)))
        right = (a, reference(np.int32(m if a_transposed else k)))
        call_routine(routine, forms + shape + left + right + (reference(0.0), out, shape[0]))
        return
    a_down, a_across = (1, m) if a_transposed else (k, 1)
    b_down, b_across = (1, k) if b_transposed else (n, 1)
    if b_across == 1 and n >= _WORTH_A_VECTOR:
        copy(m * n, out, reference(0.0), 0)
        for i in range(m):
            for j in range(k):
                add_multiple(n, after(out, i * n), a[i * a_down + j * a_across], after(b, j * b_down))
    elif a_across == 1 and b_down == 1 and k >= _WORTH_A_VECTOR:
        for i in range(m):
            for j in range(n):
                out[i * n + j] = dot(k, after(a, i * a_down), after(b, j * b_across))
    else:
        for j in range(n):
            for i in range(m):
                entry = 0.0
                for inner in range(k):
                    entry += a[i * a_down + inner * a_across] * b[inner * b_down + j * b_across]
                out[i * n + j] = entry


@kernel
def _on_triangle(routine: int, k: int, matrix: Pointer) -> bool:
    """Call a LAPACK routine that works in place on a triangle, and tell whether it succeeded."""
    size, failure = reference(np.int32(k)), reference(np.int32(0))
    call_routine(routine, (reference(np.uint8(_UPPER)), size, matrix, size, failure))
    return failure[0] == 0


@inlined
def _short_dot(n: int, a: Pointer, b: Pointer) -> float:
    """A vector loop would take longer to set up."""
    result = 0.0
    for i in range(n):
        result += a[i] * b[i]
    return result


@kernel
def _factor_in_place(k: int, matrix: Pointer) -> bool:
    """Column by column, since the entries of one needn't wait for each other."""
    for j in range(k):
        pivots = after(matrix, j * k)
        rest = pivots[j] - _short_dot(j, pivots, pivots)
        if not rest > 0.0:
            return False
        pivots[j] = root = math.sqrt(rest)
        for i in range(j + 1, k):
            row = after(matrix, i * k)
            row[j] = (row[j] - _short_dot(j, row, pivots)) / root
    return True


@kernel
def cholesky(out: Pointer, a: Pointer, k: int, routine: int) -> None:
    """All NaN if the matrix is not positive definite."""
    for i in range(k):
        copy(i + 1, after(out, i * k), after(a, i * k), 1)
        copy(k - i - 1, after(out, i * k + i + 1), reference(0.0), 0)
    if not (_on_triangle(routine, k, out) if routine else _factor_in_place(k, out)):
        copy(k * k, out, reference(math.nan), 0)


@kernel
def inverse(out: Pointer, factor: Pointer, k: int, routine: int) -> None:
    copy(k * k, out, factor, 1)
    if not _on_triangle(routine, k, out):
        copy(k * k, out, reference(math.nan), 0)


@inlined
def _solve_together(out: Pointer, lower: Pointer, first: int, m: int, k: int, transposed: int) -> None:
    """In place, for four rows from `first`, whose sums stay in registers. The last row stands in for any beyond it."""
    w, x = after(out, first * k), after(out, min(first + 1, m - 1) * k)
    y, z = after(out, min(first + 2, m - 1) * k), after(out, min(first + 3, m - 1) * k)
    for step in range(k):
        i = k - 1 - step if transposed else step
        start, entries, stride = (i + 1, after(lower, i), k) if transposed else (0, after(lower, i * k), 1)
        at_w, at_x, at_y, at_z = w[i], x[i], y[i], z[i]
        for j in range(start, start + step):
            entry = entries[j * stride]
            at_w, at_x, at_y, at_z = at_w - entry * w[j], at_x - entry * x[j], at_y - entry * y[j], at_z - entry * z[j]
        scale = 1.0 / lower[i * k + i]
        w[i], x[i], y[i], z[i] = at_w * scale, at_x * scale, at_y * scale, at_z * scale


@kernel
def solve(out: Pointer, lower: Pointer, b: Pointer, sizes: Pointer, routine: int) -> None:
    """Solve L x = b, or L' x = b, for each of the m rows of b."""
    m, k, transposed = sizes[0], sizes[1], sizes[2]
    copy(m * k, out, b, 1)
    if routine:
        size = reference(np.int32(k))
        sides = (reference(np.uint8(_LEFT)), reference(np.uint8(_UPPER)))
        forms = (reference(_transposition(1 - transposed)), reference(np.uint8(_AS_IS)))
        call_routine(routine, sides + forms + (size, reference(np.int32(m)), reference(1.0), lower, size, out, size))
        return
    if m >= _TOGETHER:
        for first in range(0, m, _TOGETHER):
            _solve_together(out, lower, first, m, k, transposed)
        return
    for step in range(k):
        i = k - 1 - step if transposed else step
        row, scale = after(lower, i * k), 1.0 / lower[i * k + i]
        for which in range(m):
            x = after(out, which * k)
            if transposed:
                x[i] *= scale
                add_multiple(i, x, -x[i], row)
            else:
                x[i] = (x[i] - dot(i, row, x)) * scale
