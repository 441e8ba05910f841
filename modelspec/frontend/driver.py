"""From a spec's tree and the data to the IR."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from modelspec import ir
from modelspec.frontend.assembly.cautions import cautions
from modelspec.frontend.assembly.model import assemble
from modelspec.frontend.assembly.supports import apply_supports
from modelspec.frontend.data.columns import read_column
from modelspec.frontend.data.imputation import impute_outcomes
from modelspec.frontend.data.missing import Gap, describe_gaps, find_gaps
from modelspec.frontend.data.row_selection import Selections, repeated, weights_column, without_gaps
from modelspec.frontend.data.validation import check_data
from modelspec.frontend.reading import read_lines
from modelspec.frontend.scope import Scope
from modelspec.messages import DataError, Finding, Problem, counted, rows_named
from modelspec.syntax import tree
from modelspec.tables import Table


@contextmanager
def _with_advice_for_fitting() -> Iterator[None]:
    """The evaluator's advice on an unknown label is for predictions."""
    fix = "Index by the column in the variable's own line, or by one with its labels. Put a `t - 1` in the data."
    try:
        yield
    except DataError as error:
        problems = [
            replace(problem, fix=fix) if problem.code == "unknown-label" else problem for problem in error.problems
        ]
        raise DataError(problems, error.source) from None


@_with_advice_for_fitting()
def analyse(
    spec: tree.Spec,
    table: Table,
    *,
    weights: str | None = None,
    dropna: bool = False,
    prior_only: bool = False,
    learnt: Mapping[str, NDArray] | None = None,
    checks: bool = True,
) -> ir.Model:
    """The model of `spec` on `table`. What a saved fit has `learnt` from the data is taken as it is.

    Without `checks` the data's values aren't judged, and there are no notes on them.
    With `prior_only` there are no data, and every continuous name with a `~` line is a parameter.
    """
    learnt = learnt or {}
    table = table.with_values({name: value for name, value in spec.data if name not in table.names})
    selections: Selections = {}
    if weights is not None:
        selections = repeated(weights_column(table, weights), read_lines(spec, table, {}, learnt))
    notes = [*spec.notes, *(Finding("data-read", "note", note) for note in table.notes)]
    while True:
        scope = read_lines(spec, table, selections, learnt, prior_only)
        model = _finished(scope, _inputs(scope, table, weights, dropna))
        gaps = [gap for gap in find_gaps(model) if gap.axis] if dropna else []
        if not gaps:
            break
        selections = without_gaps(model, gaps, selections, scope)
        notes.append(_dropped(model, gaps))
    if weights is not None:
        _check_weighted(model, weights, selections)
    notes += scope.notes
    if checks:
        notes += [*check_data(model), *cautions(scope, model)]
    return replace(model, notes=tuple(dict.fromkeys(notes)))


def _finished(scope: Scope, inputs: ir.Inputs) -> ir.Model:
    apply_supports(scope)
    scope.mistakes.raise_any()
    impute_outcomes(scope)
    return assemble(scope, inputs)


def _inputs(scope: Scope, table: Table, weights: str | None, dropna: bool) -> ir.Inputs:
    columns = {name: read_column(scope, table, name) for name in scope.columns}
    if weights is not None:
        columns = {weights: weights_column(table, weights), **columns}
    return ir.Inputs(columns, weights, dropna, learnt=scope.learnt)


def _check_weighted(model: ir.Model, weights: str, selections: Selections) -> None:
    length = len(model.inputs.columns[weights].values)
    for outcome in model.outcomes:
        if outcome.observed and model.shape(outcome.dims)[:1] == (len(selections[length].index),):
            return
    if any(outcome.observed for outcome in model.outcomes):
        message = f"`{weights}` has {counted(length, 'row')}, and no outcome has as many."
        raise DataError(Problem("bad-weights", message, fix="Give one weight for each row of the outcome."))


def _dropped(model: ir.Model, gaps: list[Gap]) -> Finding:
    rows = np.unique(np.concatenate([model.axes[gap.axis or ""].labels[gap.missing] for gap in gaps])).tolist()
    message = f"Dropped {counted(len(rows), 'row')} where {describe_gaps(gaps)} is missing: {rows_named(rows)}."
    return Finding("dropped-rows", "note", message)
