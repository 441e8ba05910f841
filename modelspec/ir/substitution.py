"""One change, made to every expression of a model."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

from modelspec.ir.distributions import map_expressions
from modelspec.ir.expressions import Expr, substitute
from modelspec.ir.model import Case, Definition, Model, Parameter, Variable


def substituted(model: Model, change_node: Callable[[Expr], Expr]) -> Model:
    """With every node of every expression passed through `change_node`."""
    change = partial(substitute, change=change_node)
    factors = (
        replace(factor, value=change(factor.value), distribution=map_expressions(factor.distribution, change))
        for factor in model.factors
    )
    variables = {name: _mapped(variable, change) for name, variable in model.variables.items()}
    return replace(model, variables=variables, factors=tuple(factors))


def _mapped(variable: Variable, change: Callable[[Expr], Expr]) -> Variable:
    if isinstance(variable, Definition):
        return replace(variable, value=change(variable.value))
    if isinstance(variable, Parameter):
        return replace(variable, prior=map_expressions(variable.prior, change))
    cases = (
        Case(map_expressions(case.distribution, change), case.span, case.where and change(case.where))
        for case in variable.cases
    )
    return replace(variable, cases=tuple(cases))
