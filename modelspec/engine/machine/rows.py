"""Instructions that spread a short vector over rows, or sum over them."""

import math

from modelspec.engine.machine.elementwise import copy
from modelspec.native.intrinsics import Pointer, after, floats_at, inlined, kernel, reduction

_FACTORS = 128  # multiplied together before one logarithm is taken


@reduction
def total(n: int, a: Pointer) -> float:
    result = 0.0
    for i in range(n):
        result += a[i]
    return result


@reduction
def dot(n: int, a: Pointer, b: Pointer) -> float:
    result = 0.0
    for i in range(n):
        result += a[i] * b[i]
    return result


@kernel
def masked_dot(n: int, a: Pointer, b: Pointer) -> float:
    """Rows where `a` is 0 add nothing, whatever `b` holds."""
    result = dot(n, a, b)
    if result != result:
        result = 0.0
        for i in range(n):
            if a[i] != 0.0:
                result += a[i] * b[i]
    return result


@kernel
def add_multiple(n: int, out: Pointer, factor: float, a: Pointer) -> None:
    for i in range(n):
        out[i] += factor * a[i]


@reduction
def _product_of_one_plus(n: int, a: Pointer) -> float:
    product = 1.0
    for i in range(n):
        product *= 1.0 + a[i]
    return product


@kernel
def sum_log1p(n: int, a: Pointer) -> float:
    """For values of at least 0: the logarithm of a product, unless that overflows or loses digits."""
    result = 0.0
    for start in range(0, n, _FACTORS):
        count = min(_FACTORS, n - start)
        product = _product_of_one_plus(count, after(a, start))
        if 1.01 < product < math.inf:
            result += math.log(product)
        else:
            for i in range(start, start + count):
                result += math.log1p(a[i])
    return result


@reduction
def sum_softplus(n: int, a: Pointer, sigmoid: Pointer) -> float:
    """softplus(a) is max(a, 0) - log(sigmoid(|a|)), and the product of up to 1,000 such sigmoids can't underflow."""
    positive, product = 0.0, 1.0
    for i in range(n):
        positive += a[i] if a[i] > 0.0 else 0.0
        product *= 0.5 + abs(sigmoid[i] - 0.5)
    return positive - math.log(product)


@kernel
def gather(n: int, out: Pointer, a: Pointer, index: Pointer) -> None:
    for i in range(n):
        out[i] = a[index[i]]


@kernel
def scatter(n: int, out: Pointer, a: Pointer, index: Pointer) -> None:
    """Four stretches of rows take turns, so that in sorted rows an addition doesn't wait for the one before."""
    quarter = n // 4
    for i in range(quarter):
        for row in (i, i + quarter, i + 2 * quarter, i + 3 * quarter):
            out[index[row]] += a[row]
    for row in range(4 * quarter, n):
        out[index[row]] += a[row]


@kernel
def scatter_runs(n: int, out: Pointer, a: Pointer, index: Pointer, lengths: Pointer) -> None:
    """`lengths` says how many rows, from each on, have its index."""
    row = 0
    while row < n:
        count = min(lengths[row], n - row)
        out[index[row]] += total(count, after(a, row))
        row += count


@inlined
def _column(columns: Pointer, which: int, start: int) -> Pointer:
    return floats_at(columns[which] + 8 * start)


@inlined
def _four_columns(columns: Pointer, first: int, start: int) -> tuple[Pointer, Pointer, Pointer, Pointer]:
    return (
        _column(columns, first, start),
        _column(columns, first + 1, start),
        _column(columns, first + 2, start),
        _column(columns, first + 3, start),
    )


@kernel
def linear(
    n: int, out: Pointer, slopes: Pointer, base: Pointer, base_step: int, columns: Pointer, count: int, start: int
) -> None:
    """`columns` holds the addresses of `count` whole columns, which are read from row `start`."""
    copy(n, out, base, base_step)
    for j in range(0, count - 3, 4):
        w, x, y, z = _four_columns(columns, j, start)
        by_w, by_x, by_y, by_z = slopes[j], slopes[j + 1], slopes[j + 2], slopes[j + 3]
        for i in range(n):
            out[i] = out[i] + by_w * w[i] + by_x * x[i] + by_y * y[i] + by_z * z[i]
    for j in range(count - count % 4, count):
        add_multiple(n, out, slopes[j], _column(columns, j, start))


@reduction
def project(n: int, out: Pointer, a: Pointer, columns: Pointer, count: int, start: int) -> None:
    for j in range(0, count - 3, 4):
        w, x, y, z = _four_columns(columns, j, start)
        on_w = on_x = on_y = on_z = 0.0
        for i in range(n):
            on_w += a[i] * w[i]
            on_x += a[i] * x[i]
            on_y += a[i] * y[i]
            on_z += a[i] * z[i]
        out[j] += on_w
        out[j + 1] += on_x
        out[j + 2] += on_y
        out[j + 3] += on_z
    for j in range(count - count % 4, count):
        out[j] += dot(n, a, _column(columns, j, start))


@kernel
def cumsum(n: int, out: Pointer, a: Pointer, width: int, backwards: int) -> None:
    """Running sums along each row of `width` values."""
    for start in range(0, n, width):
        running = 0.0
        for j in range(width):
            i = start + (width - 1 - j if backwards else j)
            running += a[i]
            out[i] = running
