"""Zero-sum effects and maps of areas, in the form that suits their size.

A small set is a matrix times its weights, which `standardise` then turns to where the data put them. A large map's
matrix would cost millions of steps for each gradient, so its density is written by the differences between neighbours,
which `rewrites.sparse` then whitens.
"""

import math
from dataclasses import replace

import numpy as np

from modelspec import ir
from modelspec.ir.facts.linked import LinkedSet, linked_sets
from modelspec.ir.linked_effects import AreaEffects, ZeroSumEffects
from modelspec.rewrites.algebra import ref
from modelspec.rewrites.editing import log_term, with_variables
from modelspec.rewrites.reparameterise.effects import MOST_JOINT

MOST_DESIGN_ENTRIES = 5e6  # rows times weights. With more, the pilot of `standardise` would take seconds.
SD_OF_A_SUM = 0.01  # over `sd`. Any value is exact; a small one keeps the mean out of sight of the data.


def with_linked_effects(model: ir.Model) -> ir.Model:
    """The same posterior. The weights of a large map become a definition."""
    for linked in linked_sets(model):
        is_small = _is_small(model, linked)
        if isinstance(linked.linking, ZeroSumEffects) and is_small:
            product = linked.linking.as_product(ref(linked.weights))
            model = with_variables(model, replace(linked.effects, value=product))
        elif isinstance(linked.linking, AreaEffects) and not is_small:
            model = _by_differences(model, linked, linked.linking)
    return model


def _is_small(model: ir.Model, linked: LinkedSet) -> bool:
    rows = sum(math.prod(model.shape(outcome.dims)) for outcome in model.outcomes)
    count = linked.linking.weight_count
    return count <= MOST_JOINT and count * rows <= MOST_DESIGN_ENTRIES


def _by_differences(model: ir.Model, linked: LinkedSet, areas: AreaEffects) -> ir.Model:
    """The effects are free values less the mean of their piece. Those means are new unknowns, held close to 0."""
    effects, weights, sd, span = linked.effects, linked.weights, linked.sd, linked.weights.span
    free = ir.Parameter(model.fresh_name(f"{weights.name}_uncentred"), effects.dims, ir.FLAT, span, hidden=True)

    def at(positions: np.ndarray) -> ir.Expr:
        return ir.take(ref(free), ir.const(positions))

    first, second = areas.pairs.T
    factors = [ir.Factor(at(first) - at(second), ir.normal(0, sd / ir.const(np.sqrt(areas.scales[first]))), span)]
    if areas.is_island.any():
        factors.append(ir.Factor(at(np.flatnonzero(areas.is_island)), ir.normal(0, sd), span))
    means: list[ir.Expr] = [ir.const([0.0])]
    piece_of_area, pieces = np.zeros(areas.count), 0
    for members in areas.pieces_by_size:
        sums = ir.apply("sum", at(members))
        factors.append(ir.Factor(sums, ir.normal(0, SD_OF_A_SUM * sd), span))
        means.append(sums / members.shape[1])
        piece_of_area[members] = 1 + pieces + np.arange(len(members))[:, None]
        pieces += len(members)
    factors.append(log_term(_normaliser(areas, sd), span))
    drift = ir.take(ir.apply("negligible", ir.apply("concatenate", *means)), ir.const(piece_of_area))
    recovered = ir.apply("matvec", ir.const((areas.precision @ areas.basis).T), ref(effects))
    centred = replace(effects, value=ref(free) - drift)
    return with_variables(
        model, free, centred, ir.Definition(weights.name, weights.dims, recovered, span), factors=factors
    )


def _normaliser(areas: AreaEffects, sd: ir.Expr) -> ir.Expr:
    """What makes the pairs' and islands' Normals the weights' density, with the Jacobian of the weights and sums."""
    surplus = len(areas.pairs) + int(areas.is_island.sum()) - areas.weight_count
    stretches = np.abs(areas.zero_sums.free(areas.basis.T).diagonal())  # of the free effects, by a triangular map
    log_sizes = sum(len(members) * math.log(members.shape[1]) for members in areas.pieces_by_size)
    constant = (log_sizes - np.log(areas.scales[areas.pairs[:, 0]]).sum()) / 2 - np.log(stretches).sum()
    return surplus * ir.apply("log", sd * math.sqrt(2 * math.pi)) + float(constant)
