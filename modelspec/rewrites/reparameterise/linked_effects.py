"""Zero-sum effects and maps of areas, in the form that suits their size.

A small set is a matrix times its weights, which `standardise` then turns to where the data put them. A large map's
matrix would cost millions of steps for each gradient, so its effects are sampled themselves, with their sparse density.
Each is divided by its sd given its neighbours and its data, which is between the centred and the non-centred form.
"""

import math
from dataclasses import replace

import numpy as np

from modelspec import ir
from modelspec.ir.facts.linear_form import LinearReader
from modelspec.ir.facts.linked import LinkedSet, linked_sets, unlinked
from modelspec.ir.linked_effects import AreaEffects, ZeroSumEffects
from modelspec.rewrites.algebra import ref
from modelspec.rewrites.design import Columns
from modelspec.rewrites.editing import log_term, upstream, with_variables
from modelspec.rewrites.reparameterise.effects import MOST_JOINT, Effect
from modelspec.rewrites.reparameterise.pilot import fit_pilot
from modelspec.rewrites.reparameterise.predictors import find_predictors

MOST_DESIGN_ENTRIES = 5e6  # rows times weights. With more, the pilot of `standardise` would take seconds.


def with_linked_effects(model: ir.Model) -> ir.Model:
    """The same posterior. The weights of a large map become a definition."""
    sets = linked_sets(model)
    independent = unlinked(model, sets)
    for linked in sets:
        is_small = _is_small(model, linked)
        if isinstance(linked.linking, ZeroSumEffects) and is_small:
            product = linked.linking.as_product(ref(linked.weights))
            model = with_variables(model, replace(linked.effects, value=product))
        elif isinstance(linked.linking, AreaEffects) and not is_small:
            model = _with_sparse_density(model, linked, linked.linking, _information(independent, linked))
    return model


def _is_small(model: ir.Model, linked: LinkedSet) -> bool:
    rows = sum(math.prod(model.shape(outcome.dims)) for outcome in model.outcomes)
    count = linked.linking.weight_count
    return count <= MOST_JOINT and count * rows <= MOST_DESIGN_ENTRIES


def _information(independent: ir.Model, linked: LinkedSet) -> ir.Expr:
    """Roughly how precisely each area's own rows fix its effect. It is 0 where they aren't linear in it."""
    name, read = linked.effects.name, LinearReader(independent)
    atom, parameter = read.whole(ref(linked.effects)).terms[0].atom, independent.variables[name]
    assert isinstance(parameter, ir.Parameter)
    predictors = [one for one in find_predictors(read) if any(term.atom == atom for term in one.linear.terms)]
    columns = Columns([atom, *(term.atom for predictor in predictors for term in predictor.linear.terms)])
    effect = Effect(parameter, atom, linked.sd, np.arange(atom.size)[:, None])
    with np.errstate(all="ignore"):
        pilot = fit_pilot(predictors, [effect], columns) if predictors else None
    if pilot is None:
        return ir.const(np.zeros(atom.size))
    information, sigma = pilot.information.diagonal()[: atom.size], predictors[0].sigma
    names = {other.name for other in independent.parameters if other.dims}
    if len(predictors) == 1 and sigma and names.isdisjoint(upstream(independent, sigma)):
        return ir.const(information * pilot.dispersions[0]) / (sigma * sigma)
    return ir.const(information)


def _with_sparse_density(model: ir.Model, linked: LinkedSet, areas: AreaEffects, information: ir.Expr) -> ir.Model:
    weights, sd, precision = linked.weights, linked.sd, areas.precision
    scaled = ir.Parameter(model.fresh_name(f"{weights.name}_scaled"), weights.dims, ir.FLAT, weights.span, hidden=True)
    given_the_rest = ir.const(precision.diagonal()) / (sd * sd) + information
    of_free = ir.take(given_the_rest, ir.const(np.flatnonzero(areas.zero_sums.is_free)))
    effects = replace(linked.effects, value=areas.zero_sums.constrained(ref(scaled) / ir.apply("sqrt", of_free)))
    log_jacobian = -0.5 * ir.apply("sum", ir.apply("log", of_free))
    log_prior = -0.5 * _sum_of_squares(areas, ref(effects)) / (sd * sd) - areas.weight_count * ir.apply("log", sd)
    stretches = np.abs(areas.zero_sums.free(areas.basis.T).diagonal())  # of the free effects, by a triangular map
    constant = -float(np.log(stretches * math.sqrt(2 * math.pi)).sum())
    recovered = ir.apply("matvec", ir.const((precision @ areas.basis).T), ref(effects))
    return with_variables(
        model,
        scaled,
        effects,
        ir.Definition(weights.name, weights.dims, recovered, weights.span),
        factors=[log_term(log_prior + log_jacobian + constant, weights.span)],
    )


def _sum_of_squares(areas: AreaEffects, effects: ir.Expr) -> ir.Expr:
    """That of the weights, from the differences between neighbours. An island's is its difference from 0."""
    islands = np.flatnonzero(areas.is_island)
    first, second = (np.concatenate([ends, islands]) for ends in areas.pairs.T)
    others: ir.Expr = ir.take(effects, ir.const(second))
    if len(islands):
        others = others * ir.const(first != second)
    differences = ir.take(effects, ir.const(first)) - others
    return ir.apply("sum", differences * differences * ir.const(areas.scales[first]))
