"""A Normal or LogNormal outcome whose mean is linear needs only the R factor of its design, whatever its rows."""

import math
from dataclasses import replace

import numpy as np

from modelspec import ir
from modelspec.ir.facts.linear_form import LinearReader
from modelspec.ir.facts.linear_terms import ONE, Atom, Linear, Term, add
from modelspec.ir.row_cells import find_cells
from modelspec.rewrites.algebra import total
from modelspec.rewrites.compress.cells import FEWEST_ROWS, MOST_KEPT, at_distinct_rows
from modelspec.rewrites.compress.qr import by_cell, triangle
from modelspec.rewrites.design import GATHER_COST, Columns
from modelspec.rewrites.editing import log_term, with_variables, without_empty_outcomes
from modelspec.rewrites.observations import PlainObservations, plain_observations

ROW_COST = 6  # of a residual and its square, in entries of a dense matrix
MOST_DENSE_WORK = 3e10  # rows times columns squared


class _DistinctRowsReader(LinearReader):
    """An atom along the rows has one element for all rows that are alike."""

    def as_atom(self, expression: ir.Expr, along_rows: bool) -> Linear:
        axis = self.rows if along_rows and expression.rank == 1 else None
        if axis and (found := at_distinct_rows(self.model, axis, expression)):
            short, cells = found
            return Linear.of(Atom(short, self.shape(short))).moved(lambda array: array[cells.of_row])
        return super().as_atom(expression, along_rows)


def reduce_normal_rows(model: ir.Model) -> ir.Model:
    factors, reduced = [], set()
    for line in plain_observations(model):
        if line.plain.record.is_normal and len(line.values) >= FEWEST_ROWS and not line.outcome.imputed:
            with np.errstate(all="ignore"):
                density = _log_density(_DistinctRowsReader(model, line.outcome.dims[0]), line)
            if density is not None:
                factors.append(log_term(density, line.case.span))
                reduced.add((line.outcome.name, line.case))
    if not factors:
        return model
    left = [
        replace(outcome, cases=tuple(case for case in outcome.cases if (outcome.name, case) not in reduced))
        for outcome in model.outcomes
    ]
    return without_empty_outcomes(with_variables(model, *left, factors=factors))


def _log_density(read: LinearReader, line: PlainObservations) -> ir.Expr | None:
    mean, sd = line.plain.arguments
    rows, (known_sd, scale) = len(line.values), split_scale(read, sd, line.kept)
    residual = add([read(mean).on_rows(line.kept), Linear((rows,), -line.values)]).times(np.asarray(1 / known_sd))
    constant = line.log_slope - rows * (np.log(known_sd).mean() + math.log(2 * math.pi) / 2)
    if not (residual.is_finite and np.isfinite(constant)):
        return None
    if scale and scale.index.ndim:
        density = _with_group_scales(residual, scale)
        return density and density + constant
    if (short := _shortened(residual)) is None:
        return None
    squares = ir.apply("sum", short * short) * -0.5
    if scale is None:
        return squares + constant
    sigma = ir.take(scale.atom.vector, int(scale.index)) if scale.atom.shape else scale.atom.expression
    return total([squares / (sigma * sigma), ir.apply("log", sigma) * -rows, constant])


def split_scale(read: LinearReader, sd: ir.Expr, kept: np.ndarray) -> tuple[np.ndarray, Term | None]:
    """An sd as known positive numbers times an unknown, if it has one."""
    linear = read(sd).on_rows(kept)
    if not linear.terms:
        return linear.offset, None
    if len(linear.terms) > 1 or linear.offset.any() or not (linear.terms[0].weight > 0).all():
        return ONE, read.whole(sd).on_rows(kept).terms[0]
    return linear.terms[0].weight, linear.terms[0]


def _shortened(residual: Linear) -> ir.Expr | None:
    """The cheaper of a QR in each cell and one QR of the whole design, if either is cheaper than the rows."""
    (rows,), columns = residual.shape, Columns(term.atom for term in residual.terms)
    indexes = [term.index for term in residual.terms if term.index.ndim]
    limit = MOST_KEPT * _cost(residual)
    if indexes and (cells := find_cells(indexes, rows, MOST_KEPT * rows)):
        residual = by_cell(residual, cells, pool=True)[0]
    width = columns.size + 1
    if width * (ROW_COST + width) <= min(limit, _cost(residual)) and residual.shape[0] * width**2 <= MOST_DENSE_WORK:
        factor = triangle(residual, columns)
        return columns.product(factor[:, :-1]) + ir.const(factor[:, -1])
    return _expression(residual) if _cost(residual) <= limit else None


def _with_group_scales(residual: Linear, scale: Term) -> ir.Expr | None:
    (rows,), indexes = residual.shape, [term.index for term in (scale, *residual.terms) if term.index.ndim]
    if (cells := find_cells(indexes, rows, MOST_KEPT * rows / (len(residual.terms) + 1))) is None:
        return None
    short, behind = by_cell(residual, cells, pool=False)
    groups, counts = np.unique(scale.index, return_counts=True)
    scaled = _expression(short) / ir.take(scale.atom.vector, ir.const(scale.index[behind]))
    logs = ir.const(counts) * ir.apply("log", ir.take(scale.atom.vector, ir.const(groups)))
    return ir.apply("sum", scaled * scaled) * -0.5 - ir.apply("sum", logs)


def _cost(residual: Linear) -> int:
    return residual.shape[0] * (ROW_COST + sum(GATHER_COST if term.index.ndim else 1 for term in residual.terms))


def _expression(residual: Linear) -> ir.Expr:
    columns = Columns(term.atom for term in residual.terms)
    return columns.product(columns.matrix(residual)) + ir.const(residual.offset)
