"""Changing a frozen model: new names, new variables, and what is no longer needed."""

import math
from collections.abc import Iterable
from dataclasses import replace
from graphlib import TopologicalSorter

import numpy as np

from modelspec import ir
from modelspec.distributions import FAMILIES
from modelspec.functions.ranges import REAL
from modelspec.ir.expressions import Operand
from modelspec.ir.substitution import substituted
from modelspec.messages import Span
from modelspec.rewrites.algebra import ref


def with_variables(model: ir.Model, *variables: ir.Variable, factors: Iterable[ir.Factor] = ()) -> ir.Model:
    """Add or replace `variables`, keeping each after those it uses."""
    merged = replace(model, variables={**model.variables, **{variable.name: variable for variable in variables}})
    uses = {name: _used_by(merged, variable) for name, variable in merged.variables.items()}
    ordered = {name: merged.variables[name] for name in TopologicalSorter(uses).static_order()}
    return replace(model, variables=ordered, factors=(*model.factors, *factors))


def _used_by(model: ir.Model, variable: ir.Variable) -> list[str]:
    names = [model.owners[node.name].name for node in ir.nodes(*variable.expressions) if isinstance(node, ir.Ref)]
    names += [variable.imputed] if isinstance(variable, ir.Outcome) and variable.imputed else []
    return [name for name in names if name != variable.name]


def log_term(value: Operand, span: Span) -> ir.Factor:
    """A factor that adds the single number `value` to the log density."""
    return ir.Factor(ir.const(0), ir.Custom(ir.as_expr(value)), span)


def without_empty_outcomes(model: ir.Model) -> ir.Model:
    """Drop the outcomes with no `~` line left. Lines that read their columns go on reading them, as plain data."""
    empty = {outcome.name for outcome in model.outcomes if not outcome.cases}

    def as_data(node: ir.Expr) -> ir.Expr:
        return ir.Data(node.name, rank=node.rank) if isinstance(node, ir.Ref) and node.name in empty else node

    variables = {name: variable for name, variable in model.variables.items() if name not in empty}
    return pruned(substituted(replace(model, variables=variables), as_data))


def pruned(model: ir.Model) -> ir.Model:
    """Only the definitions that the density reads."""
    needed = model.ancestors(*(expression for part in model.densities for expression in part.expressions))
    kept = {name: one for name, one in model.variables.items() if name in needed or not isinstance(one, ir.Definition)}
    return replace(model, variables=kept, expectations=())


def as_definition(parameter: ir.Parameter, value: ir.Expr) -> tuple[ir.Definition, ir.Factor]:
    """A parameter that now follows from others, and its prior."""
    definition = ir.Definition(parameter.name, parameter.dims, value, parameter.span)
    return definition, ir.Factor(ref(definition), parameter.prior, parameter.span)


def held_at_zero(model: ir.Model, name: str) -> ir.Model:
    """The model in which that parameter is a known 0."""
    held = model.variables[name]
    return with_variables(model, ir.Definition(name, held.dims, ir.const(np.zeros(model.shape(held.dims))), held.span))


def is_unconstrained(parameter: ir.Parameter) -> bool:
    """Whether a parameter with a plain prior can take any real values."""
    if not isinstance(parameter.prior, ir.Plain) or parameter.ordered or parameter.imputes:
        return False
    family = FAMILIES[parameter.prior.family]
    bounds = (parameter.lower, parameter.upper, family.lower, family.upper)
    return family.support == REAL and bounds == (-math.inf, math.inf, None, None)


def upstream(model: ir.Model, expression: ir.Expr) -> set[str]:
    """All that must come before `expression` in the model, through priors and likelihoods too."""
    return model.ancestors(expression, through=(ir.Definition, ir.Parameter, ir.Outcome))
