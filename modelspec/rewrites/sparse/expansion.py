"""A factor that is too dear for each gradient, as a polynomial in the other parameters round their posterior.

Any unit triangle, positive sds and mean give an exact change of variables. If they follow the true ones over the
range that the draws cover, it samples as well, for the price of two solves.
"""

from dataclasses import dataclass, replace
from functools import partial
from itertools import combinations, combinations_with_replacement

import numpy as np

from modelspec import ir
from modelspec.functions.operations import Array
from modelspec.rewrites.sparse.conditional import Root, exact_change, exact_root
from modelspec.rewrites.sparse.ordering import Pattern
from modelspec.rewrites.sparse.precision import Design

MOST_DIRECTIONS = 6  # unknown coefficients; each costs a pass over the factor
MOST_CURVED = 3  # unknown coefficients of a quadratic, which then has nine terms
PROBE = 1.5  # sds from the centre, at which the polynomial is fitted
REACH = 8  # sds, beyond which the triangle stops changing. A polynomial would make its solves explode.
SLIGHT = 0.01  # sds. An entry that does less is left out, as a third are on a map.
CHECKED_DRAWS = 6  # the furthest from the centre
MOST_ERROR = 1.0  # in log density over those draws, which is small beside the 2 or 3 by which their own has fallen

_VALUES = ir.Ref("values", rank=1)


@dataclass(frozen=True, eq=False)
class _Steps:
    """The `varying` coefficients, in sds from their centre. On the scale of asinh, one far from 0 goes by its log."""

    varying: np.ndarray
    units: Array
    centre: Array
    sds: Array

    def of(self, values: ir.Expr) -> ir.Expr:
        scaled = ir.take(values, ir.const(self.varying)) / ir.const(self.units)
        asinh = ir.apply("log", scaled + ir.apply("sqrt", 1 + scaled * scaled))
        return (asinh - ir.const(self.centre)) / ir.const(self.sds)

    def values_at(self, steps: Array, example: Array) -> Array:
        values = np.tile(example, (len(steps), 1))
        values[:, self.varying] = self.units * np.sinh(self.centre + steps * self.sds)
        return values


def expanded_change(
    model: ir.Model, design: Design, pattern: Pattern, z: ir.Expr, pooled: ir.Pooled
) -> tuple[ir.Expr, ir.Expr] | None:
    """As `exact_change`, given draws of the model's parameters. None if no line or quadratic fits them."""
    draws = ir.Evaluator(model, pooled)(design.values)
    varying = np.flatnonzero(np.ptp(draws, axis=0) > 0)
    if not 0 < len(varying) <= MOST_DIRECTIONS:
        return None
    units = draws[:, varying].std(axis=0) * np.copysign(1, draws[:, varying].mean(axis=0))
    places = np.arcsinh(draws[:, varying] / units)
    steps = _Steps(varying, units, places.mean(axis=0), places.std(axis=0))
    furthest = draws[np.argsort(np.square((places - steps.centre) / steps.sds).sum(axis=1))[-CHECKED_DRAWS:]]

    free, is_curved = replace(design, values=_VALUES), len(varying) <= MOST_CURVED
    probed = steps.values_at(_probes(len(varying), is_curved), draws[0])
    evaluate, root = ir.Evaluator(model, {_VALUES.name: probed}), exact_root(free, pattern)
    mean = root.times(root.transposed_times(free.pull(pattern)))
    joined = evaluate(ir.apply("concatenate", root.lower, mean, root.log_sds, *root.directions))
    terms = evaluate(_terms(steps.of(_VALUES), len(varying), is_curved))
    coefficients = np.linalg.lstsq(np.column_stack([np.ones(len(terms)), terms]), joined)[0]

    lowers, *vectors = np.split(coefficients, np.arange(len(pattern.rows), joined.shape[1], pattern.size), axis=1)
    kept = _weighty(pattern, lowers, log_sds=vectors[1][0])

    def change(values: ir.Expr, z: ir.Expr) -> tuple[ir.Expr, ir.Expr]:
        polynomial = partial(_polynomial, _terms(steps.of(values), len(varying), is_curved))
        mean, logs, *directions = map(polynomial, vectors)
        root = Root(pattern.only(kept), polynomial(lowers[:, kept]), ir.apply("exp", logs), logs, tuple(directions))
        return mean + root.times(z), root.log_determinant

    typical = ir.const(np.sqrt(2) * np.cos(np.arange(pattern.size) ** 2.0))  # as good as standard draws
    expanded, exact = (
        _log_densities(model, free, pattern, each, furthest)
        for each in (change(_VALUES, typical), exact_change(free, pattern, typical))
    )
    return change(design.values, z) if np.ptp(expanded - exact) < MOST_ERROR else None


def _weighty(pattern: Pattern, lowers: Array, log_sds: Array) -> np.ndarray:
    """Which of L's entries move their column's element by enough to matter, when their row's moves by an sd."""
    sizes = np.abs(lowers).sum(axis=0) * np.exp(log_sds[pattern.rows] - log_sds[pattern.columns])
    return sizes >= min(SLIGHT, sizes.max())


def _probes(count: int, is_curved: bool) -> Array:
    """The centre, and a step either way along each direction; for a quadratic also between each two."""
    along = np.eye(count)
    between = [(first + sign * second) / np.sqrt(2) for first, second in combinations(along, 2) for sign in (1, -1)]
    steps = PROBE * np.vstack([along, *between] if is_curved else [along])
    return np.vstack([np.zeros(count), steps, -steps])


def _terms(steps: ir.Expr, count: int, is_curved: bool) -> ir.Expr:
    """The steps, levelling off at their reach, and for a quadratic their products."""
    square = steps * steps / REACH**2
    held = steps / ir.apply("sqrt", ir.apply("sqrt", 1 + square * square))
    if not is_curved:
        return held
    first, second = np.transpose(list(combinations_with_replacement(range(count), 2)))
    return ir.apply("concatenate", held, ir.take(held, ir.const(first)) * ir.take(held, ir.const(second)))


def _polynomial(terms: ir.Expr, coefficients: Array) -> ir.Expr:
    return ir.const(coefficients[0]) + ir.apply("matvec", ir.const(coefficients[1:].T), terms)


def _log_densities(
    model: ir.Model, design: Design, pattern: Pattern, change: tuple[ir.Expr, ir.Expr], values: Array
) -> Array:
    """The stand-in's, with the Jacobian, for each row of `values`."""
    block, log_jacobian = map(ir.Evaluator(model, {_VALUES.name: values}), change)
    columns = np.column_stack([block[:, pattern.place], np.ones(len(block))])
    entries = design.weight * values[:, design.coefficient] * columns[:, design.column]
    residuals = [np.bincount(design.row, own, len(design.scale)) for own in entries] / values[:, design.scale]
    return log_jacobian - np.square(residuals).sum(axis=1) / 2
