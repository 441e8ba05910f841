"""The log densities of a model that read some of its parameters."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass

import numpy as np

from modelspec import ir
from modelspec.ir.facts.censoring import Mask
from modelspec.ir.facts.discrete import parameters_read
from modelspec.ir.facts.likelihood_terms import likelihood_terms
from modelspec.ir.facts.parameter_roles import has_improper_family
from modelspec.messages import Span
from modelspec.pymc_backend.densities import log_density, term_density
from modelspec.pymc_backend.facts import Facts

type Part = ir.Parameter | ir.Outcome | ir.Factor


@dataclass(frozen=True, eq=False)
class Line:
    """`part` adds `density` to the model's log density, once for each cell where `mask` holds."""

    part: Part
    density: ir.Expr
    mask: Mask
    span: Span


def lines_reading(model: ir.Model, names: Collection[str]) -> list[Line]:
    """The lines whose density depends on any of the parameters `names`, their own priors among them."""
    facts = Facts(model)
    found: list[Line] = []
    for part in model.densities:
        own = [ir.Ref(part.name)] if isinstance(part, ir.Parameter) and not has_improper_family(part) else []
        own += [ir.Ref(column) for column in part.columns] if isinstance(part, ir.Outcome) else []
        if not parameters_read(model, *own, *part.expressions).isdisjoint(names):
            found += lines_of(facts, part)
    return found


def lines_of(facts: Facts, part: Part) -> Iterator[Line]:
    model = facts.model
    if isinstance(part, ir.Outcome):
        for term in likelihood_terms(model, part) if part.observed else ():
            yield Line(part, term_density(facts, term), term.mask, term.case.span)
    elif isinstance(part, ir.Parameter):
        density = log_density(facts, part.prior, ir.Ref(part.name, rank=len(part.dims)))
        shape = model.shape(part.dims[: len(part.dims) - ir.event_rank(part.prior)])
        yield Line(part, density, np.ones(shape, bool), part.span)
    else:
        density = log_density(facts, part.distribution, part.value)
        yield Line(part, density, np.ones(blank_evaluator(model)(density).shape[1:], bool), part.span)


def blank_evaluator(model: ir.Model) -> ir.Evaluator:
    """An evaluator in which every parameter is NaN, so that it gives the shape of any expression."""
    blanks = {parameter.name: np.full((1, *model.shape(parameter.dims)), np.nan) for parameter in model.parameters}
    return ir.Evaluator(model, blanks)
