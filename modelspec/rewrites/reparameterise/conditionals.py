"""A standard parameter `u` as its conditional mean plus its conditional sd times a new parameter `z`.

With effects e = F u, a standard Normal prior on u, and a log-likelihood near w (b'e - e'D e / 2),

    P = I + w F'D F = C C',    u = C'^-1 (C^-1 w F'b + z),    log |du/dz| = -log |C|.

Each function returns `u` and that log Jacobian. The change of variables is exact whatever D and b are;
the nearer they are to the truth, the nearer `z` is to an independent standard Normal.
"""

import numpy as np

from modelspec import ir
from modelspec.functions.operations import Array
from modelspec.rewrites.algebra import product, total

type Change = tuple[ir.Expr, ir.Expr]


def independent(scale: ir.Expr, weight: ir.Expr, information: Array, pull: ir.Expr, z: ir.Expr) -> Change:
    """F and D are diagonal, and given in the shape of `z`."""
    weighted = product([scale, weight])
    precision = 1 + scale * weighted * ir.const(information)
    root = ir.apply("sqrt", precision)
    return (weighted * pull / root + z) / root, _sum_of_logs(precision) * -0.5


def joint(factor: ir.Expr, weight: ir.Expr, information: Array, pull: ir.Expr, z: ir.Expr) -> Change:
    """F and D are full matrices, and `z` is a vector."""
    size, transposed = len(information), product([ir.apply("transpose", factor), weight])
    if np.count_nonzero(information) > np.count_nonzero(information.diagonal()):
        informed = ir.apply("matmul", ir.const(information), factor)
    else:
        informed = ir.const(information.diagonal()[:, None]) * factor
    root = ir.apply("cholesky", ir.apply("matmul", transposed, informed) + ir.const(np.eye(size)))
    half = ir.apply("solve_lower", root, ir.apply("matvec", transposed, pull))
    diagonal = ir.const(np.arange(size))
    return ir.apply("solve_upper", ir.apply("transpose", root), half + z), -_sum_of_logs(
        ir.take(root, diagonal, diagonal)
    )


def one_at_a_time(factor: ir.Expr, weight: ir.Expr, information: Array, pull: ir.Expr, z: ir.Expr) -> Change:
    """As `by_group`, for a few groups with long vectors."""
    pulls, scores = ir.apply("transpose", pull), ir.apply("transpose", z)
    changes = [joint(factor, weight, own, ir.take(pulls, k), ir.take(scores, k)) for k, own in enumerate(information)]
    values, log_jacobians = zip(*changes, strict=True)
    return ir.apply("transpose", ir.apply("stack", *values)), total(log_jacobians)


def by_group(factor: ir.Expr, weight: ir.Expr, information: Array, pull: ir.Expr, z: ir.Expr) -> Change:
    """Each group has a small D of its own, (groups, k, k). `pull` and `z` are (k, groups), and `u` is (groups, k).

    The algebra is written out, so that every step is on a vector along the groups.
    """
    size = information.shape[-1]
    entries = _precisions(factor, weight, information)
    pulls = ir.apply("matmul", product([ir.apply("transpose", factor), weight]), pull)
    root: dict[tuple[int, int], ir.Expr] = {}
    for place, (i, j) in enumerate(np.transpose(np.tril_indices(size)).tolist()):
        left = _less(ir.take(entries, place), [root[i, k] * root[j, k] for k in range(j)])
        root[i, j] = ir.apply("sqrt", left) if i == j else left / root[j, j]
    half: list[ir.Expr] = []
    for i in range(size):
        half.append(_less(ir.take(pulls, i), [root[i, k] * half[k] for k in range(i)]) / root[i, i])
    u: dict[int, ir.Expr] = {}
    for i in reversed(range(size)):
        u[i] = _less(half[i] + ir.take(z, i), [root[k, i] * u[k] for k in range(i + 1, size)]) / root[i, i]
    return ir.apply("stack", *(u[i] for i in range(size))), -_sum_of_logs(product(root[i, i] for i in range(size)))


def _precisions(factor: ir.Expr, weight: ir.Expr, information: Array) -> ir.Expr:
    """The lower triangles of P, as (entries, groups): each entry is linear in D."""
    size = information.shape[-1]
    i, j = (ir.const(one[:, None]) for one in np.tril_indices(size))
    first, second = (ir.const(one.ravel()) for one in np.indices((size, size)))
    pairs = product([ir.take(factor, first, i), ir.take(factor, second, j), weight])
    identity = np.repeat(np.eye(size)[np.tril_indices(size)][:, None], len(information), axis=1)
    return ir.apply("matmul", pairs, ir.const(information.reshape(-1, size * size).T)) + ir.const(identity)


def _less(value: ir.Expr, terms: list[ir.Expr]) -> ir.Expr:
    return value - total(terms) if terms else value


def _sum_of_logs(values: ir.Expr) -> ir.Expr:
    logs = ir.apply("log", ir.apply("flatten", values) if values.rank > 1 else values)
    return ir.apply("sum", logs) if logs.rank else logs
