"""A factor that is too dear for each gradient, expanded to first order round the other parameters' posterior.

Any unit triangle, positive sds and mean give an exact change of variables. If they follow the true ones over the
range that the draws cover, it samples as well, for the price of two solves.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from modelspec import ir
from modelspec.functions.operations import Array
from modelspec.rewrites.sparse.conditional import Root, exact_change, exact_root
from modelspec.rewrites.sparse.ordering import Pattern
from modelspec.rewrites.sparse.precision import Design

MOST_DIRECTIONS = 6  # unknown coefficients; each costs a pass over the factor
REACH = 8  # sds, beyond which the triangle stops changing. A straight line would make its solves explode.
CHECKED_DRAWS = 6  # the furthest from the centre
MOST_ERROR = 1.0  # in log density over those draws, which is small beside the 2 or 3 by which their own has fallen

_VALUES = ir.Ref("values", rank=1)


def expanded_change(
    model: ir.Model, design: Design, pattern: Pattern, z: ir.Expr, pooled: ir.Pooled
) -> tuple[ir.Expr, ir.Expr] | None:
    """As `exact_change`, given draws of the model's parameters. None if a straight line doesn't fit them."""
    draws = ir.Evaluator(model, pooled)(design.values)
    varying = np.flatnonzero(np.ptp(draws, axis=0) > 0)
    if not 0 < len(varying) <= MOST_DIRECTIONS:
        return None
    # On the scale of asinh, a coefficient that keeps well away from 0 goes by its logarithm.
    units = draws[:, varying].std(axis=0) * np.copysign(1, draws[:, varying].mean(axis=0))
    places = np.arcsinh(draws[:, varying] / units)
    centre, sds = places.mean(axis=0), places.std(axis=0)
    probed = np.repeat(draws[:1], 2 * len(varying), axis=0)
    probed[:, varying] = units * np.sinh(centre + np.vstack([np.diag(sds), -np.diag(sds)]))

    free = replace(design, values=_VALUES)
    root, evaluate = exact_root(free, pattern), ir.Evaluator(model, {_VALUES.name: probed})
    mean = root.times(root.transposed_times(free.pull(pattern)))
    joined = evaluate(ir.apply("concatenate", root.lower, root.log_sds, mean))
    lower, log_sds, means = map(_line, np.split(joined, [len(pattern.rows), -pattern.size], axis=1))

    def change(design: Design, z: ir.Expr) -> tuple[ir.Expr, ir.Expr]:
        scaled = ir.take(design.values, ir.const(varying)) / ir.const(units)
        steps = (ir.apply("log", scaled + ir.apply("sqrt", 1 + scaled * scaled)) - ir.const(centre)) / ir.const(sds)
        logs = log_sds(steps)
        root = Root(design, pattern, lower(REACH * ir.apply("tanh", steps / REACH)), ir.apply("exp", logs), logs)
        return means(steps) + root.times(z), root.log_determinant

    furthest = np.argsort(np.square((places - centre) / sds).sum(axis=1))[-CHECKED_DRAWS:]
    typical = ir.const(np.sqrt(2) * np.cos(np.arange(pattern.size) ** 2.0))  # as good as standard draws
    expanded, exact = (
        _log_densities(model, free, pattern, each, draws[furthest])
        for each in (change(free, typical), exact_change(free, pattern, typical))
    )
    return change(design, z) if np.ptp(expanded - exact) < MOST_ERROR else None


def _line(values: Array) -> Callable[[ir.Expr], ir.Expr]:
    """From the values a step up each direction and then a step down, the function of any steps."""
    up, down = np.split(values, 2)
    return lambda steps: ir.const(values.mean(axis=0)) + ir.apply("matvec", ir.const((up - down).T / 2), steps)


def _log_densities(
    model: ir.Model, design: Design, pattern: Pattern, change: tuple[ir.Expr, ir.Expr], values: Array
) -> Array:
    """The stand-in's, with the Jacobian, for each row of `values`."""
    block, log_jacobian = map(ir.Evaluator(model, {_VALUES.name: values}), change)
    columns = np.column_stack([block[:, pattern.place], np.ones(len(block))])
    entries = design.weight * values[:, design.coefficient] * columns[:, design.column]
    residuals = [np.bincount(design.row, own, len(design.scale)) for own in entries] / values[:, design.scale]
    return log_jacobian - np.square(residuals).sum(axis=1) / 2
