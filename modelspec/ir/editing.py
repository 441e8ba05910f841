"""A model or a variable with some of its parts exchanged. Axes, labels and learnt constants stay as they are."""

from collections.abc import Callable, Mapping
from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from modelspec.ir.distributions import map_expressions
from modelspec.ir.expressions import Expr, nodes, substitute
from modelspec.ir.facts.censoring import end_columns
from modelspec.ir.facts.lagged_rows import reads_past
from modelspec.ir.model import Definition, Factor, Model, Parameter, Values, Variable


def with_expressions(variable: Variable, change: Callable[[Expr], Expr]) -> Variable:
    """The variable with its formula or its distributions changed. Conditions stay."""
    if isinstance(variable, Definition):
        return replace(variable, value=change(variable.value))
    if isinstance(variable, Parameter):
        return replace(variable, prior=map_expressions(variable.prior, change))
    cases = [replace(case, distribution=map_expressions(case.distribution, change)) for case in variable.cases]
    return replace(variable, cases=tuple(cases))


def with_past_changed(model: Model, change: Callable[[Expr], Expr]) -> Model:
    """The model with each node passed through `change`, under its lags and in the definitions that those read."""

    def everywhere(expression: Expr) -> Expr:
        return substitute(expression, change)

    def under_lags(expression: Expr) -> Expr:
        return substitute(expression, lambda node: everywhere(node) if reads_past(node) else node)

    parts: list[Variable | Factor] = [*model.variables.values(), *model.factors]
    lagged = model.ancestors(*(node for part in parts for node in nodes(*part.expressions) if reads_past(node)))
    variables = {
        name: with_expressions(own, everywhere if name in lagged and isinstance(own, Definition) else under_lags)
        for name, own in model.variables.items()
    }
    factors = [
        replace(factor, value=under_lags(factor.value), distribution=map_expressions(factor.distribution, under_lags))
        for factor in model.factors
    ]
    return replace(model, variables=variables, factors=tuple(factors))


def with_values(model: Model, columns: Mapping[str, ArrayLike]) -> Model:
    """The model with other values, of the same shapes, for some of its data."""
    changed = {name: replace(model.data[name], values=np.asarray(values)) for name, values in columns.items()}
    return replace(model, data={**model.data, **changed})


def with_simulated_data(model: Model, columns: Mapping[str, ArrayLike]) -> Model:
    """The model with `columns` as its observations, also for outcomes that had none. Gaps in the data stay."""
    changed = {}
    gaps_from = {  # an empty end of an interval is no gap
        end: outcome.name
        for outcome in model.outcomes
        for case in outcome.cases
        for end in end_columns(model, outcome, case)
    }
    for name, values in columns.items():
        column = model.data.get(name)
        if column is not None and not column.source and np.shape(values) == column.values.shape:
            changed[name] = np.where(np.isnan(model.data[gaps_from.get(name, name)].values), np.nan, values)
    data, variables = dict(with_values(model, changed).data), dict(model.variables)
    for outcome in model.outcomes:
        if not outcome.observed:
            data |= {name: Values(name, np.asarray(columns[name]), model.dims_of(name)) for name in outcome.columns}
            variables[outcome.name] = replace(outcome, observed=True)
    return replace(model, data=data, variables=variables)
