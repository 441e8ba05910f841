"""Unknowns for the missing values of a discrete or label column that has a `~` line."""

from dataclasses import replace

import numpy as np

from modelspec import ir
from modelspec.frontend.data.missing import find_gaps
from modelspec.ir.editing import with_past_changed
from modelspec.ir.facts.discrete import is_whole
from modelspec.ir.facts.outcome_rows import covered_rows
from modelspec.messages import Finding, counted, listing, rows_named


def with_discrete_gaps(model: ir.Model) -> tuple[ir.Model, list[Finding]]:
    """The model with an unknown for each gap in such a column, if another line needs any; and notes on them."""
    notes = []
    for gap in find_gaps(model):
        outcome = model.variables.get(gap.column)
        if isinstance(outcome, ir.Outcome) and _can_fill(model, outcome):
            model, note = _filled(model, outcome)
            notes.append(note)
    return model, notes


def _can_fill(model: ir.Model, outcome: ir.Outcome) -> bool:
    distributions = [case.distribution for case in outcome.cases]
    if outcome.imputed or len(outcome.dims) != 1 or any(isinstance(one, ir.Censored) for one in distributions):
        return False
    missing = np.isnan(model.observed(outcome))
    return all(map(is_whole, distributions)) and bool(covered_rows(model, outcome)[missing].all())


def _filled(model: ir.Model, outcome: ir.Outcome) -> tuple[ir.Model, Finding]:
    column = model.data[outcome.name]
    rows = model.axes[outcome.dims[0]].labels[np.isnan(column.values)]
    axis = ir.Axis(model.fresh_name(f"{column.name}_missing"), "missing", rows)
    gaps = ir.Parameter(
        model.fresh_name(f"{column.name}_impute"), (axis.name,), ir.FLAT, outcome.span, imputes=column.name
    )
    variables = {gaps.name: gaps, **model.variables, outcome.name: replace(outcome, imputed=gaps.name)}
    where = rows_named(np.unique(rows).tolist())
    message = f"`{column.name}` has {counted(len(rows), 'missing value')} ({where}), imputed as `{gaps.name}`."
    if column.levels:
        message += f" There {listing([f'{code} is {label}' for code, label in enumerate(column.levels)], 8)}."
    note = Finding("imputed", "note", message, outcome.span.line)
    model = replace(model, axes={**model.axes, axis.name: axis}, variables=variables)
    return (_with_filled_past(model, column.name, gaps.name) if model.clock else model), note


def _with_filled_past(model: ir.Model, column: str, gaps: str) -> ir.Model:
    """A lag reads the column as given, and so must be told of its unknowns."""
    filled = ir.apply("fill", ir.Data(column, rank=1), ir.Ref(gaps, rank=1))

    def with_gaps(node: ir.Expr) -> ir.Expr:
        match node:
            case ir.Data(name) if name == column:
                return filled
            case ir.Apply("fill", (ir.Apply("fill"), ir.Ref(name))) if name == gaps:  # under two lags
                return filled
        return node

    return with_past_changed(model, with_gaps)
