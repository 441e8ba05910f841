"""Simulated outcomes as the columns that the spec reads, so that fitting them is fitting what was simulated."""

from collections.abc import Callable, Mapping

import numpy as np

from modelspec import ir
from modelspec.functions.operations import Array
from modelspec.ir import Pooled
from modelspec.ir.distributions import interval_of
from modelspec.ir.facts.censoring import end_columns
from modelspec.ir.facts.outcome_rows import covered_rows
from modelspec.simulate.outcomes import with_uncovered_rows

_INVERSES: dict[str, Callable[[Array], Array]] = {
    "log": np.exp,
    "exp": np.log,
    "sqrt": np.square,
    "log1p": np.expm1,
    "log10": lambda x: 10**x,
    "neg": np.negative,
}


def as_recorded(model: ir.Model, outcomes: Mapping[str, Array]) -> Pooled:
    """All the data, with one draw of the `outcomes` in place."""
    columns = {name: one.values for name, one in model.data.items() if not one.source and not one.formula}
    columns |= outcomes
    for outcome in model.outcomes:
        own = {name: outcomes[name][None] for name in outcome.columns}
        for name, value in with_uncovered_rows(outcome, ir.Evaluator(model), own).items():
            # A row that was not covered before has a draw now if its condition reads a simulated outcome.
            columns[name] = np.where(np.isnan(outcomes[name]), value[0], outcomes[name])
        for case in outcome.cases:
            if interval_of(case.distribution):
                covered = covered_rows(model, outcome, case)
                for end in end_columns(model, outcome, case):
                    columns[end] = np.where(covered, columns[outcome.name], columns[end])
            elif isinstance(case.distribution, ir.Censored):
                columns |= _censoring(model, outcome, case.distribution, columns)
        columns |= _rest_of_totals(model, outcome, columns)
        formula = model.data[outcome.name].formula if outcome.name in model.data else None
        if formula is not None and (source := _source_of(model, outcome.name, formula, columns[outcome.name])):
            columns = {name: value for name, value in columns.items() if name != outcome.name} | source
    return columns


def _censoring(model: ir.Model, outcome: ir.Outcome, censored: ir.Censored, columns: Pooled) -> Pooled:
    """Values are cut at a limit that the spec gives. A column that flags censored rows is set to flag none."""
    changed: Pooled = {}
    for condition, cut in ((censored.left, np.maximum), (censored.right, np.minimum)):
        match condition:
            case ir.Apply("ge" | "le" | "eq", (ir.Data(outcome.name), limit)) if model.is_known(limit):
                changed[outcome.name] = cut(
                    changed.get(outcome.name, columns[outcome.name]), ir.known_value(model, limit)
                )
    conditions = [one for one in (censored.left, censored.right) if one is not None]
    flags = model.ancestors(*conditions) & model.data.keys()
    flags -= {*outcome.columns, *model.ancestors(*ir.expressions_of(censored.base))}
    if not changed and outcome.name not in model.ancestors(*conditions):
        flagged = np.asarray(sum(ir.known_value(model, one) for one in conditions))
        if flagged.ndim == 1 and not flagged.all():
            row = np.flatnonzero(flagged == 0)[0]
            changed = {
                name: np.where(flagged, columns[name][row], columns[name]) for name in flags if columns[name].ndim
            }
    return changed


def _rest_of_totals(model: ir.Model, outcome: ir.Outcome, columns: Pooled) -> Pooled:
    """In `W ~ Binomial(W + L, p)` the total is what was fixed, so `L` changes with `W`."""
    owners = [model.owners.get(name) for name in model.ancestors(*outcome.expressions)]
    for node in ir.nodes(*outcome.expressions, *(one.value for one in owners if isinstance(one, ir.Definition))):
        match node:
            case ir.Apply("add", (ir.Data(outcome.name), ir.Data(other)) | (ir.Data(other), ir.Data(outcome.name))):
                return {other: ir.known_value(model, node) - columns[outcome.name]}
    return {}


def _source_of(model: ir.Model, name: str, formula: ir.Expr, values: Array) -> Pooled:
    """The column that gives `values` under `formula`, where there is one column and a way back."""
    sources = sorted(model.ancestors(formula) & model.data.keys())
    if len(sources) != 1:
        return {}
    derived, given = model.data[name].values.ravel(), model.data[sources[0]].values.ravel()
    if (undone := _undone(model, formula, values)) is not None:
        return {sources[0]: undone}
    if derived.shape == given.shape and np.isin(values, derived).all():
        order = np.argsort(derived)
        return {sources[0]: given[order[np.searchsorted(derived, values, sorter=order)]]}
    return {}


def _undone(model: ir.Model, formula: ir.Expr, values: Array) -> Array | None:
    match formula:
        case ir.Data():
            return values
        case ir.Ref(name) if isinstance(owner := model.owners[name], ir.Definition):
            return _undone(model, owner.value, values)
        case ir.Apply(operation, (inner,)) if operation in _INVERSES:
            return _undone(model, inner, _INVERSES[operation](values))
        case ir.Apply("add" | "sub" | "mul" | "div" as operation, (inner, ir.Const(number))):
            inverse = {"add": np.subtract, "sub": np.add, "mul": np.divide, "div": np.multiply}[operation]
            return _undone(model, inner, inverse(values, number))
    return None
