"""Changing a frozen model: new names, new variables, and what is no longer needed."""

import math
from collections.abc import Callable, Iterable
from dataclasses import replace
from graphlib import TopologicalSorter

from modelspec import ir
from modelspec.ir.expressions import Operand
from modelspec.library import FAMILIES
from modelspec.library.ranges import REAL
from modelspec.messages import Span

MOST_OPERANDS = 10_000  # definitions that each use the last one twice double the count


def fresh_name(model: ir.Model, wanted: str) -> str:
    taken = {ir.stored_name(name) for name in (*model.owners, *model.data, *model.axes)}
    while ir.stored_name(wanted) in taken:
        wanted += "_"
    return wanted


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

    def change(expression: ir.Expr) -> ir.Expr:
        return ir.substitute(expression, as_data)

    variables = {name: _mapped(one, change) for name, one in model.variables.items() if name not in empty}
    factors = tuple(
        ir.Factor(change(f.value), ir.map_expressions(f.distribution, change), f.span) for f in model.factors
    )
    return pruned(replace(model, variables=variables, factors=factors))


def _mapped(variable: ir.Variable, change: Callable[[ir.Expr], ir.Expr]) -> ir.Variable:
    if isinstance(variable, ir.Definition):
        return replace(variable, value=change(variable.value))
    if isinstance(variable, ir.Parameter):
        return replace(variable, prior=ir.map_expressions(variable.prior, change))
    cases = (
        ir.Case(ir.map_expressions(case.distribution, change), case.span, case.where and change(case.where))
        for case in variable.cases
    )
    return replace(variable, cases=tuple(cases))


def pruned(model: ir.Model) -> ir.Model:
    """Only the definitions that the density reads."""
    parts: list[ir.Parameter | ir.Outcome | ir.Factor] = [*model.parameters, *model.outcomes, *model.factors]
    needed = model.ancestors(*(expression for part in parts for expression in part.expressions))
    kept = {name: one for name, one in model.variables.items() if name in needed or not isinstance(one, ir.Definition)}
    return replace(model, variables=kept, expectations=())


def resolved(model: ir.Model, expression: ir.Expr) -> ir.Expr:
    """What `expression` is defined as, where it is only the name of a definition."""
    while isinstance(expression, ir.Ref):
        owner = model.owners[expression.name]
        if not isinstance(owner, ir.Definition) or owner.value.rank != expression.rank:
            break
        expression = owner.value
    return expression


def operands_of(model: ir.Model, operation: str, expression: ir.Expr) -> list[ir.Expr]:
    """The terms of a sum or the factors of a product, through brackets and definitions."""
    found: list[ir.Expr] = []
    pending = [expression]
    while pending:
        node = resolved(model, pending.pop())
        if isinstance(node, ir.Apply) and node.operation == operation and len(found) + len(pending) < MOST_OPERANDS:
            pending += reversed(node.arguments)
        else:
            found.append(node)
    return found


def ref(variable: ir.Parameter | ir.Definition) -> ir.Ref:
    return ir.Ref(variable.name, rank=len(variable.dims))


def total(terms: Iterable[Operand]) -> ir.Expr:
    """The sum, with no node for a zero."""
    return _combined("add", 0, terms)


def product(factors: Iterable[Operand]) -> ir.Expr:
    """The product, with no node for a one."""
    return _combined("mul", 1, factors)


def is_number(expression: ir.Expr, number: float) -> bool:
    return isinstance(expression, ir.Const) and not expression.rank and expression.value == number


def _combined(operation: str, neutral: float, operands: Iterable[Operand]) -> ir.Expr:
    kept = [operand for operand in map(ir.as_expr, operands) if not is_number(operand, neutral)]
    return ir.apply(operation, *kept) if len(kept) > 1 else kept[0] if kept else ir.const(neutral)


def as_definition(parameter: ir.Parameter, value: ir.Expr) -> tuple[ir.Definition, ir.Factor]:
    """A parameter that now follows from others, and its prior."""
    definition = ir.Definition(parameter.name, parameter.dims, value, parameter.span)
    return definition, ir.Factor(ref(definition), parameter.prior, parameter.span)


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
