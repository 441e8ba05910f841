"""A discrete unknown that only picks each element's prior, as the `Mixture` prior that it sums to.

The density is the same either way. But the sampler knows a mixture's parts, and can jump between a spike and a slab.
"""

from dataclasses import replace

import numpy as np

from modelspec import ir
from modelspec.discrete.lines import Line
from modelspec.discrete.substitution import Structure
from modelspec.discrete.summing_out import Sum
from modelspec.discrete.tables import elements_read
from modelspec.discrete.unknowns import Unknown
from modelspec.ir.facts.discrete import is_discrete, parameters_read
from modelspec.pymc_backend.densities import log_density
from modelspec.pymc_backend.facts import Facts
from modelspec.rewrites.editing import with_variables

MOST_PARTS = 8  # each is an expression of its own


def with_mixture_priors(model: ir.Model, summed: Sum) -> ir.Model:
    """`summed` is the sum of `model`. The indicators stay in the result, where nothing reads them."""
    mixed = []
    for unknown in summed.unknowns.each:
        name = unknown.parameter.name
        readers = [line for line in summed.terms if name in parameters_read(model, line.density)]
        others = [line for line in readers if line.part is not unknown.parameter]
        if len(others) == 1 < len(readers) and _only_picks(model, summed, unknown, readers, others[0]):
            assert isinstance(others[0].part, ir.Parameter)
            mixed.append(replace(others[0].part, prior=_mixture(model, unknown, others[0].part.prior)))
    return with_variables(model, *mixed) if mixed else model


def _only_picks(model: ir.Model, summed: Sum, unknown: Unknown, readers: list[Line], line: Line) -> bool:
    """Whether `line` is a plain prior, each of whose elements reads its own one of the unknown's few values."""
    indicator, picked = unknown.parameter, line.part
    if not isinstance(picked, ir.Parameter) or is_discrete(model, picked) or picked.ordered:
        return False
    if not isinstance(ir.untruncated(picked.prior), ir.Plain) or ir.event_rank(picked.prior):
        return False
    if unknown.is_cut or not 0 < unknown.highest.max() - unknown.lowest.min() < MOST_PARTS:
        return False
    if parameters_read(model, *(own.density for own in readers)) & set(summed.unknowns.names) != {indicator.name}:
        return False
    groups = list(elements_read(Structure(model, summed.unknowns), line))
    own = summed.unknowns.starts[indicator.name] + np.arange(len(unknown.lowest))[:, None]
    return model.shape(picked.dims) == model.shape(indicator.dims) and np.array_equal(groups[0][1], own)


def _mixture(model: ir.Model, unknown: Unknown, prior: ir.Distribution) -> ir.Mixture:
    indicator, values = unknown.parameter, np.arange(unknown.lowest.min(), unknown.highest.max() + 1)

    def part(value: float) -> ir.Distribution:
        def fixed(node: ir.Expr) -> ir.Expr:
            if not isinstance(node, ir.Ref) or indicator.name not in parameters_read(model, node):
                return node
            owner = model.owners[node.name]
            if isinstance(owner, ir.Definition):
                return ir.substitute(owner.value, fixed) + ir.const(np.zeros(model.shape(owner.dims)))
            return ir.const(np.full(model.shape(indicator.dims), value))

        return ir.map_expressions(prior, lambda expression: ir.substitute(expression, fixed))

    logs = (log_density(Facts(model), indicator.prior, ir.const(value)) for value in values)
    return ir.Mixture(ir.apply("exp", ir.apply("stack", *logs)), tuple(map(part, values)))
