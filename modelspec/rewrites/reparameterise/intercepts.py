"""An intercept is sampled at the mean of any predictor that lies far from zero, such as a year."""

from dataclasses import replace

import numpy as np
from scipy import sparse

from modelspec import ir
from modelspec.functions.operations import Array
from modelspec.ir.facts.linear_form import linear_form
from modelspec.ir.facts.linear_terms import Atom, Linear, Term
from modelspec.rewrites.algebra import ref
from modelspec.rewrites.design import Columns
from modelspec.rewrites.editing import as_definition, is_unconstrained, upstream, with_variables

SUMS = ("add", "sub", "matvec", "sum")
FAR = 30  # sds; nearer than this, the sampler's own whitening copes


def move_intercepts(model: ir.Model) -> ir.Model:
    expressions = [expression for outcome in model.outcomes for expression in outcome.expressions]
    read = model.ancestors(*expressions)
    if not any(_is_far(data.values) for name, data in model.data.items() if name in read):
        return model
    for expression in expressions:
        linear = linear_form(model, _inside_links(model, expression))
        model = (len(linear.shape) == 1 and _moved(model, linear.on_rows(np.ones(linear.shape, bool)))) or model
    return model


def _is_far(values: Array) -> bool:
    """Whether a column, or any column of a matrix, varies and lies far from zero."""
    if not values.ndim or len(values) < 2 or not np.isfinite(values).any():
        return False
    rows = np.ma.masked_invalid(values) if not np.isfinite(values).all() else values
    spread = rows.std(axis=0)
    return bool(np.any((np.ptp(rows, axis=0) > 0) & (np.abs(rows.mean(axis=0)) > FAR * spread)))


def _inside_links(model: ir.Model, expression: ir.Expr) -> ir.Expr:
    """The predictor inside a link, and inside any product or quotient with what doesn't vary or is known."""
    while isinstance(node := model.resolved(expression), ir.Apply) and node.operation not in SUMS:
        varying = [one for one in node.arguments if one.rank and not model.is_known(one)]
        if len(varying) != 1:
            break
        expression = varying[0]
    return expression


def _moved(model: ir.Model, linear: Linear) -> ir.Model | None:
    intercepts = [(term, one) for term in linear.terms if not term.weight.ndim and (one := _free(model, term.atom))]
    if not intercepts:
        return None
    intercept, parameter = min(intercepts, key=lambda found: found[0].index.ndim)
    slopes = [term for term in linear.terms if _is_far(term.weight) and _can_absorb(model, intercept, parameter, term)]
    if not slopes:
        return None
    moved = replace(parameter, name=model.fresh_name(f"{parameter.name}_at_mean"), prior=ir.FLAT, hidden=True)
    own = Atom(ref(moved), intercept.atom.shape)
    slopes = [replace(term, atom=own) if term.atom == intercept.atom else term for term in slopes]
    shift = _shift(intercept, slopes, linear.shape[0])
    places = np.arange(own.size).reshape(own.shape)
    definition, prior = as_definition(parameter, ref(moved) - ir.take(shift, ir.const(places)))
    return with_variables(model, moved, definition, factors=[prior])


def _free(model: ir.Model, atom: Atom) -> ir.Parameter | None:
    """The parameter that the atom is, if it can take any value."""
    one = model.owners[atom.expression.name] if isinstance(atom.expression, ir.Ref) else None
    return one if isinstance(one, ir.Parameter) and is_unconstrained(one) else None


def _can_absorb(model: ir.Model, intercept: Term, parameter: ir.Parameter, slope: Term) -> bool:
    """The shift must leave the slope as it is, so that its Jacobian is 1."""
    if slope.atom == intercept.atom:
        return not slope.index.ndim and not intercept.index.ndim
    alongside = not slope.index.ndim or np.array_equal(slope.index, intercept.index)
    return alongside and parameter.name not in upstream(model, slope.atom.expression)


def _shift(intercept: Term, slopes: list[Term], rows: int) -> ir.Expr:
    """For each element of the intercept, the slopes times their predictors' means in its rows."""
    columns, size = Columns(term.atom for term in slopes), intercept.atom.size
    element, matrix = np.broadcast_to(intercept.index, rows), sparse.csr_array((size, columns.size))
    for term in slopes:
        known = np.isfinite(term.weight)
        counts, place = np.bincount(element[known], minlength=size), np.zeros(size, np.intp)
        place[element] = columns.spans[term.atom].start + term.index
        means = np.bincount(element[known], term.weight[known], size) / np.maximum(counts, 1) / intercept.weight
        matrix += sparse.csr_array((means, (np.arange(size), place)), matrix.shape)
    return columns.product(matrix)
