"""Rows that repeat are scored once, for any likelihood.

Binomial and Poisson rows need only share their predictors, since their counts add up.
"""

from dataclasses import replace

import numpy as np

from modelspec import ir
from modelspec.distributions.glm import Pooling
from modelspec.functions.operations import Array
from modelspec.rewrites.algebra import operands_of, product, total
from modelspec.rewrites.compress.cells import data_cells
from modelspec.rewrites.editing import log_term, pruned, with_variables


def merge_repeated_rows(model: ir.Model) -> ir.Model:
    for axis in dict.fromkeys(model.row_axis(outcome.dims) for outcome in model.outcomes):
        outcomes = [outcome for outcome in model.outcomes if axis in outcome.dims]
        if axis and _rows_stand_alone(model, axis, outcomes):
            model = _add_up(model, axis, outcomes) or _count(model, axis, outcomes) or model
    return model


def _rows_stand_alone(model: ir.Model, axis: str, outcomes: list[ir.Outcome]) -> bool:
    """Whether nothing but `outcomes` runs along the rows."""
    others: list[ir.Parameter | ir.Factor | ir.Outcome] = [*model.parameters, *model.factors]
    others += [outcome for outcome in model.outcomes if outcome not in outcomes]
    read = model.ancestors(*(expression for other in others for expression in other.expressions))
    return (
        all(one.observed and not one.imputed and not one.counts and one.dims[0] == axis for one in outcomes)
        and not any(axis in model.dims_of(name) for name in [*read, *(one.name for one in model.parameters)])
        and not any(one.imputes and axis in model.data[one.imputes].dims for one in model.parameters)
    )


def _count(model: ir.Model, axis: str, outcomes: list[ir.Outcome]) -> ir.Model | None:
    read = model.ancestors(*(expression for outcome in outcomes for expression in outcome.expressions))
    cells = data_cells(model, axis, read.union(*(outcome.columns for outcome in outcomes)))
    if cells is None:
        return None
    model, counts = _with_column(ir.take_rows(model, axis, cells.example), axis, cells.sums())
    return with_variables(model, *(replace(outcome, counts=counts.name) for outcome in outcomes))


def _add_up(model: ir.Model, axis: str, outcomes: list[ir.Outcome]) -> ir.Model | None:
    match outcomes:
        case [ir.Outcome(dims=(_,), cases=(ir.Case(ir.Plain() as plain, span, None),), transform=None) as outcome]:
            pooling = plain.record.pooling
            if pooling is None or outcome.first_category:
                return None
        case _:
            return None
    size, chance = _size_and_chance(model, plain, pooling)
    column, read = model.data[outcome.name], model.ancestors(chance)
    if outcome.name in read or np.isnan(column.values).any() or not model.is_known(size):
        return None
    counts, sizes = np.broadcast_arrays(column.values, ir.known_value(model, size))
    if not (sizes >= 0).all() or (cells := data_cells(model, axis, read)) is None:
        return None
    totals, pooled = cells.sums(counts), cells.sums(sizes)
    model, size = _with_column(ir.take_rows(model, axis, cells.example), axis, pooled)
    merged = ir.Plain(pooling.total, (size, chance) if pooling.size == "trials" else (size * chance,))
    constant = pooling.log_constant(sizes, counts).sum() - pooling.log_constant(pooled, totals).sum()
    model = replace(model, data={**model.data, outcome.name: replace(column, values=totals, levels=None)})
    summed = replace(outcome, cases=(ir.Case(merged, span),))
    return pruned(with_variables(model, summed, factors=[log_term(constant, span)]))


def _size_and_chance(model: ir.Model, plain: ir.Plain, pooling: Pooling) -> tuple[ir.Expr, ir.Expr]:
    """The trials and the probability; or a known exposure, and the rate for one unit of it."""
    if pooling.size == "trials":
        return product(plain.arguments[:-1]), plain.arguments[-1]
    known, unknown = [], []
    for factor in operands_of(model, "mul", plain.arguments[0]):
        if isinstance(factor, ir.Apply) and factor.operation == "exp" and not model.is_known(factor):
            terms = operands_of(model, "add", factor.arguments[0])
            known.append(ir.apply("exp", total(term for term in terms if model.is_known(term))))
            unknown.append(ir.apply("exp", total(term for term in terms if not model.is_known(term))))
        else:
            (known if model.is_known(factor) else unknown).append(factor)
    return product(known), product(unknown)


def _with_column(model: ir.Model, axis: str, values: Array) -> tuple[ir.Model, ir.Data]:
    name = model.fresh_name("count")
    return replace(model, data={**model.data, name: ir.Values(name, values, (axis,))}), ir.Data(name, rank=1)
