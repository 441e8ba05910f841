"""Parameters for the missing values of a column."""

from dataclasses import replace

import numpy as np

from modelspec import ir
from modelspec.frontend.lines.right_side import are_continuous, families_in
from modelspec.frontend.scope import Scope
from modelspec.frontend.shapes import Dim, Typed
from modelspec.functions.links import LINKS, in_numpy
from modelspec.ir.facts.discrete import is_whole
from modelspec.ir.facts.structure import nodes_behind
from modelspec.messages import Span, counted, rows_named


def declare_gaps(scope: Scope) -> None:
    """The gaps that `merge_missing` names, and those of columns on a joint line."""
    roles = scope.roles
    for name, column in roles.gaps.items():
        user = next(line for defined, line in roles.definitions.items() if name in roles.uses[defined])
        _add_gaps(scope, name, column, user.span)
    for column in sorted(roles.in_factors & scope.draft.data.keys()):
        if gaps := _add_gaps(scope, scope.fresh_name(f"{column}_impute"), column, roles.random[column][0].span):
            symbol = scope.symbols[column]
            scope.symbols[column] = replace(symbol, expr=ir.apply("fill", symbol.expr, gaps.expr), known=False)


def impute_outcomes(scope: Scope) -> None:
    """Fill the gaps of each continuous outcome that another density uses, and of a discrete one that a lag reads."""
    model = scope.model
    densities = [*model.densities, *scope.draft.factors]
    named = {parameter.imputes: parameter.name for parameter in model.parameters if parameter.imputes}
    for outcome in model.outcomes:
        column = outcome.name
        if not (outcome.observed and outcome.columns == (column,) and _can_impute(scope, outcome)):
            continue
        roots = [one for part in densities if part is not outcome for one in _arguments(part)]
        if is_whole(outcome.cases[0].distribution):  # `with_discrete_gaps` fills those that are read in their own row
            roots = [node for node in nodes_behind(model, *roots) if isinstance(node, ir.Lag)]
        roots += [node for node in nodes_behind(model, *_arguments(outcome)) if isinstance(node, ir.Lag | ir.Recursion)]
        if column not in named and column not in model.ancestors(*roots):
            continue
        name = named.get(column) or scope.fresh_name(f"{column}_impute")
        if column in named or _add_gaps(scope, name, column, outcome.span):
            lower, upper = _bounds(outcome)
            gaps = scope.draft.variables[name]
            assert isinstance(gaps, ir.Parameter)
            scope.draft.variables[name] = replace(gaps, lower=lower, upper=upper)
            scope.draft.variables[column] = replace(outcome, imputed=name)


def _arguments(part: ir.Parameter | ir.Outcome | ir.Factor) -> list[ir.Expr]:
    if isinstance(part, ir.Outcome):
        return [one for case in part.cases for one in ir.expressions_of(case.distribution)]
    return part.expressions


def _can_impute(scope: Scope, outcome: ir.Outcome) -> bool:
    """Every gap must have a plain density, of a continuous value or of a whole number."""
    if len(outcome.dims) != 1 or not (missing := np.isnan(scope.draft.data[outcome.name].values)).any():
        return False
    covered = np.zeros_like(missing)
    for case in outcome.cases:
        families = families_in(case.distribution)
        is_plain = are_continuous(families) or is_whole(case.distribution)
        if families and not isinstance(case.distribution, ir.Censored) and is_plain:
            covered |= case.where is None or scope.value(Typed(case.where, scope.symbols[outcome.name].dims)) != 0
    return bool(covered[missing].all())


def _bounds(outcome: ir.Outcome) -> tuple[float, float]:
    ends = np.array([ir.static_bounds(case.distribution) for case in outcome.cases])
    both = np.array([ends[:, 0].min(), ends[:, 1].max()])
    lower, upper = LINKS[outcome.transform].inverse(in_numpy, both) if outcome.transform else both
    return float(lower), float(upper)


def _add_gaps(scope: Scope, name: str, column: str, span: Span) -> Typed | None:
    values = scope.draft.data.get(column)
    if values is None or values.levels or values.values.ndim != 1 or not (missing := np.isnan(values.values)).any():
        return None
    rows = scope.draft.dims[values.dims[0]].row_numbers[missing]
    axis = ir.Axis(scope.fresh_name(f"{column}_missing"), "missing", rows)
    scope.draft.axes[axis.name], dims = axis, (Dim(len(rows), axis),)
    scope.draft.variables[name] = ir.Parameter(name, scope.keys(dims), ir.FLAT, span, imputes=column)
    where = rows_named(np.unique(rows).tolist())
    message = f"`{column}` has {counted(len(rows), 'missing value')} ({where}), imputed as `{name}`."
    scope.note("imputed", message, span)
    return scope.declare(name, dims)
