"""A model whose lags read simulated outcomes, and the variables in it that must be drawn together, step by step."""

from collections.abc import Container
from dataclasses import replace
from weakref import WeakKeyDictionary

import numpy as np

from modelspec import ir
from modelspec.ir.editing import with_expressions
from modelspec.ir.facts.generating import generating_expressions
from modelspec.ir.facts.lagged_rows import reads_past
from modelspec.ir.facts.outcome_rows import covered_rows
from modelspec.ir.facts.recursions import recursions_of

_converted: WeakKeyDictionary[ir.Model, ir.Model | None] = WeakKeyDictionary()


def with_simulated_past(model: ir.Model) -> ir.Model:
    """The model in which a lag of an outcome reads its simulated values, and not those in the data.

    Its variables can then read each other in a circle, so it is only for `Forward` and for an `Evaluator`.
    """
    if model.clock is None:
        return model
    if model not in _converted:
        _converted[model] = _convert(model)
    return _converted[model] or model


def _convert(model: ir.Model) -> ir.Model | None:
    parts: list[ir.Variable | ir.Factor] = [*model.variables.values(), *model.factors]
    lags = [node for part in parts for node in ir.nodes(*part.expressions) if reads_past(node)]
    lagged = model.ancestors(*lags)
    columns = {column for outcome in model.outcomes for column in outcome.columns} & lagged
    if not columns:
        return None

    def simulated(node: ir.Expr) -> ir.Expr:
        match node:
            case ir.Data(name) | ir.Apply("fill", (ir.Ref(name), _)) if name in columns:
                return ir.Ref(name, rank=node.rank)
        return node

    def everywhere(expression: ir.Expr) -> ir.Expr:
        return ir.substitute(expression, simulated)

    def under_lags(expression: ir.Expr) -> ir.Expr:
        return ir.substitute(expression, lambda node: everywhere(node) if _reads_drawn_rows(model, node) else node)

    variables = {
        name: with_expressions(variable, everywhere if isinstance(variable, ir.Definition) else under_lags)
        for name, variable in model.variables.items()
    }
    factors = [
        replace(factor, distribution=ir.map_expressions(factor.distribution, under_lags)) for factor in model.factors
    ]
    converted = replace(model, variables=variables, factors=tuple(factors))
    _converted[converted] = None
    return converted


def _reads_drawn_rows(model: ir.Model, node: ir.Expr) -> bool:
    """Whether it reads the past, other than rows that keep their data, as `y[id, first]` may."""
    match node:
        case ir.Lag(ir.Data(name), (ir.Const(rows),)) if isinstance(outcome := model.owners.get(name), ir.Outcome):
            return bool(covered_rows(model, outcome)[rows[~np.isnan(rows)].astype(np.intp)].any())
    return reads_past(node)


def formulas_of(model: ir.Model, variable: ir.Variable) -> list[ir.Expr]:
    """What a new value of a variable is worked out from."""
    if isinstance(variable, ir.Outcome):
        return generating_expressions(variable)
    return model.prior_expressions(variable) if isinstance(variable, ir.Parameter) else variable.expressions


def stepped_with(model: ir.Model, variable: ir.Variable, given: Container[str]) -> frozenset[str]:
    """The variables that `variable` reads and is read by, itself among them. A latent series always has itself.

    Empty where it can be drawn for all times at once. Names that are `given` read nothing.
    """
    if model.clock is None:
        return frozenset()
    reads = _reads_behind(model, variable, given)
    members: set[str] = set()
    while more := {name for name, used in reads.items() if used & {variable.name, *members}} - members:
        members |= more
    for hidden, recursion in recursions_of(model).items():  # a state may be read by the other states alone
        members.update(recursion.names if hidden in members else ())
    if isinstance(variable, ir.Parameter):
        return frozenset({variable.name, *members} if variable.series else ())
    return frozenset(members)


def in_order_of_drawing(model: ir.Model, given: Container[str]) -> list[ir.Outcome]:
    """The outcomes, each after those whose past or present it reads, unless they read it too."""
    if model.clock is None:
        return model.outcomes
    return sorted(model.outcomes, key=lambda outcome: len(_reads_behind(model, outcome, given)))


def _reads_behind(model: ir.Model, variable: ir.Variable, given: Container[str]) -> dict[str, set[str]]:
    """For `variable` and each that it depends on, the variables that it reads directly."""
    reads: dict[str, set[str]] = {}
    pending = [variable.name]
    while pending:
        if (name := pending.pop()) not in reads:
            nodes = ir.nodes(*formulas_of(model, model.variables[name]))
            used = {node.name for node in nodes if isinstance(node, ir.Ref) and node.name not in given}
            reads[name] = {model.owners[own].name for own in used}
            pending += reads[name]
    return reads
