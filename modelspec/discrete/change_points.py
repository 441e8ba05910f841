"""A continuous parameter that is only compared with data, as a discrete one: the gap between data that it lies in.

The likelihood is the same all over a gap. So a gap's prior is the prior's mass in it, and given the gap the parameter
follows its prior cut to that gap. The elements of an ordered vector share their gaps, and are sorted within one.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from modelspec import ir
from modelspec.discrete.comparisons import Comparison, comparisons_of
from modelspec.discrete.summing_out import find_sum
from modelspec.distributions.families.counts import DISCRETE_UNIFORM
from modelspec.functions.operations import Array
from modelspec.ir.facts.discrete import is_discrete
from modelspec.ir.substitution import substituted
from modelspec.messages import SpecError
from modelspec.pymc_backend.densities import log_mass
from modelspec.pymc_backend.facts import Facts
from modelspec.rewrites.algebra import total
from modelspec.rewrites.editing import log_term, pruned, with_variables
from modelspec.simulate.freezing import freeze

MOST_EDGES = 5_000_000  # elements times the most gaps that any has


@dataclass(frozen=True, eq=False)
class ChangePoint:
    """`gap` names the discrete parameter that stands for `parameter`. Gap k is from edge k to edge k + 1.

    `edges` has a row for each element, padded with its last edge.
    """

    parameter: ir.Parameter
    gap: str
    edges: Array

    def ends(self, model: ir.Model) -> tuple[ir.Expr, ir.Expr]:
        """Those of the gap that each element lies in."""
        shape, gap = model.shape(self.parameter.dims), ir.Ref(self.gap, rank=len(self.parameter.dims))
        edges, rows = ir.const(self.edges), ir.const(np.arange(len(self.edges)).reshape(shape))
        return ir.take(edges, rows, gap), ir.take(edges, rows, gap + 1)

    @np.errstate(all="ignore")
    def draw(self, model: ir.Model, pooled: ir.Pooled, rng: Generator) -> Array:
        """The parameter, given draws of its gap and of what its prior reads."""
        within = ir.Truncated(self.parameter.prior, *self.ends(model))
        frozen = freeze(within, ir.Evaluator(model, pooled), len(self.parameter.dims))
        values = frozen.draw(rng, pooled[self.gap].shape)
        return np.sort(values) if self.parameter.ordered else values


def with_change_points(model: ir.Model) -> tuple[ir.Model, list[ChangePoint]]:
    """The model with a gap in place of each change point, as long as the sum stays within reach."""
    points = []
    for parameter in _change_points(model):
        if found := _with_gap(model, parameter):
            try:
                find_sum(found[0])
            except SpecError:
                continue
            model = found[0]
            points.append(found[1])
    return model, points


def _change_points(model: ir.Model) -> list[ir.Parameter]:
    """The continuous parameters that the density only compares with data."""
    if ir.first_jump(model) is None:
        return []
    return [parameter for parameter in model.parameters if _comparisons(model, parameter)]


def _with_gap(model: ir.Model, parameter: ir.Parameter) -> tuple[ir.Model, ChangePoint] | None:
    """The model with a discrete parameter in place of a change point. None if its gaps are too many."""
    model = pruned(model)
    tests = _comparisons(model, parameter)
    edges = _edges(model, parameter, list(tests.values()))
    if edges is None:
        return None
    point = ChangePoint(parameter, model.fresh_name(f"{parameter.name}_gap"), edges)
    counts = (edges < edges[:, -1:]).sum(axis=1).reshape(model.shape(parameter.dims))
    uniform = ir.Plain(DISCRETE_UNIFORM.name, (ir.const(0), ir.const(counts - 1)))
    gap = ir.Parameter(point.gap, parameter.dims, uniform, parameter.span, hidden=True)
    lower, upper = point.ends(model)
    mass = _log_mass(with_variables(model, gap), parameter, lower, upper) + ir.const(
        np.log(counts)
    )  # in place of the uniform's

    def on_gaps(node: ir.Expr) -> ir.Expr:
        """Whether the gap is above the threshold, from the number of edges that are not."""
        if node not in tests:
            return node
        elements, thresholds = _numbered(model, parameter, tests[node])
        first_above = np.zeros(thresholds.shape)
        for element in np.unique(elements[~np.isnan(elements)]).astype(np.intp):
            own = elements == element
            first_above[own] = np.searchsorted(edges[element], thresholds[own])
        operation = "ge" if tests[node].operation in ("gt", "ge") else "lt"
        return ir.apply(operation, tests[node].elements, ir.const(first_above))

    stand_in = ir.Definition(parameter.name, parameter.dims, ir.Ref(gap.name, rank=len(gap.dims)), parameter.span)
    changed = substituted(model, on_gaps)
    terms = [mass, *(_log_chances_in_order(gap.name, len(edges)) if parameter.ordered else ())]
    return with_variables(changed, gap, stand_in, factors=[log_term(term, parameter.span) for term in terms]), point


def _log_chances_in_order(name: str, count: int) -> Iterator[ir.Expr]:
    """For each element, the log chance that it is above those before, given the gaps `name` and their order."""
    gaps = [ir.take(ir.Ref(name, rank=1), place) for place in range(count)]
    for place in range(1, count):
        sharing = total(ir.apply("eq", gaps[place], earlier) for earlier in gaps[:place])
        yield ir.apply("log", ir.apply("ge", gaps[place], gaps[place - 1]) / (1 + sharing))


def _comparisons(model: ir.Model, parameter: ir.Parameter) -> dict[ir.Expr, Comparison]:
    """None are given unless the prior has a mass for each gap, over a range that no other parameter moves."""
    families = ir.families_of(parameter.prior)
    limits = [limit for side in ir.limits_of(parameter.prior) for limit in side]
    if not families or not all(plain.record.proper and plain.record.numerics.cdf for plain in families):
        return {}
    if is_discrete(model, parameter) or not all(map(model.is_known, limits)):
        return {}
    are_alike = len(parameter.dims) == 1 and not any(argument.rank for argument in parameter.expressions)
    if parameter.name in ir.circles_of(model) or (parameter.ordered and not are_alike):
        return {}
    roots = [expression for part in model.densities for expression in part.expressions]
    return comparisons_of(model, roots, parameter.name) or {}


def _numbered(model: ir.Model, parameter: ir.Parameter, test: Comparison) -> list[Array]:
    """For each cell of a comparison, the number of its element and its threshold."""
    shape = model.shape(parameter.dims)
    numbers = np.arange(math.prod(shape), dtype=float).reshape(1, *shape)
    elements = ir.Evaluator(model, {parameter.name: numbers})(test.elements)[0]
    return list(np.broadcast_arrays(elements, ir.known_value(model, test.threshold)))


def _edges(model: ir.Model, parameter: ir.Parameter, tests: list[Comparison]) -> Array | None:
    """The ends of each element's range, and between them the thresholds that it is compared with."""
    shape, (lowers, uppers), bounds = (
        model.shape(parameter.dims),
        ir.limits_of(parameter.prior),
        ir.bounds_of(parameter),
    )
    least, most = (np.full(shape, bound) for bound in bounds)
    least = np.max([least, *(np.broadcast_to(ir.known_value(model, end), shape) for end in lowers)], axis=0).ravel()
    most = np.min([most, *(np.broadcast_to(ir.known_value(model, end), shape) for end in uppers)], axis=0).ravel()
    pairs = np.hstack([np.reshape(_numbered(model, parameter, test), (2, -1)) for test in tests])
    if parameter.ordered:
        pairs = np.array([np.arange(len(least)).repeat(pairs.shape[1]), np.tile(pairs[1], len(least))])
    numbers, thresholds = np.unique(pairs[:, np.isfinite(pairs).all(axis=0)], axis=1)
    elements = numbers.astype(np.intp)
    inside = (thresholds > least[elements]) & (thresholds < most[elements])
    elements, thresholds = elements[inside], thresholds[inside]
    counts = np.bincount(elements, minlength=len(least))
    if len(least) * counts.max() > MOST_EDGES:
        return None
    edges = np.repeat(most[:, None], counts.max() + 2, axis=1)
    edges[:, 0] = least
    edges[elements, 1 + np.arange(len(elements)) - (np.cumsum(counts) - counts)[elements]] = thresholds
    return edges


def _log_mass(model: ir.Model, parameter: ir.Parameter, lower: ir.Expr, upper: ir.Expr) -> ir.Expr:
    """The prior's in a gap. An end at infinity is left out, since a gradient through it would be NaN."""
    facts, prior, (least, most) = Facts(model), parameter.prior, ir.bounds_of(parameter)
    mass = log_mass(facts, prior, lower, upper)
    is_first, is_last = ir.apply("eq", lower, -math.inf), ir.apply("eq", upper, math.inf)
    if math.isinf(least):
        mass = ir.apply("where", is_first, log_mass(facts, prior, None, upper), mass)
    if math.isinf(most):
        mass = ir.apply("where", is_last, log_mass(facts, prior, lower, None), mass)
    return ir.apply("where", is_first * is_last, 0.0, mass)
