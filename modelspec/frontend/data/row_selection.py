"""Which rows are analysed: repeated by their weights, or dropped for their gaps."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from modelspec import ir
from modelspec.frontend.data.missing import Gap, describe_gaps
from modelspec.frontend.names.headers import find_header
from modelspec.frontend.scope import Scope
from modelspec.frontend.shapes import TableRows
from modelspec.functions.ranges import COUNT
from modelspec.ir.facts.ties import ties_of
from modelspec.messages import DataError, Finding, Problem, counted, rows_named
from modelspec.tables import Column, Table

MOST_WEIGHTED_ROWS = 20_000_000


@dataclass(frozen=True, eq=False)
class RowSelection:
    """The `rows` to use, which may repeat, for the data that were given with their length but are not `exempt`."""

    rows: TableRows
    exempt: frozenset[str]


type Selections = Mapping[int, RowSelection]  # by the length as given


def weights_column(table: Table, name: str) -> Column:
    if not isinstance(name, str):
        raise DataError(Problem("bad-weights", "`weights` must be a column's name.", fix="Put the counts in the data."))
    column = table.column(find_header(table, name) or name)
    fix = "Weights are frequencies: each says how many identical rows its row stands for."
    if column.levels is not None or column.values.ndim != 1:
        raise DataError(Problem("bad-weights", f"`{name}` must be a column of counts, to be the weights.", fix=fix))
    if len(wrong := np.flatnonzero(~COUNT.holds(column.values))):
        value = column.values[wrong[0]]
        found = "missing" if np.isnan(value) else f"{value:g}"
        message = f"`{name}` is {found} in row {wrong[0] + 1}, but a weight must be {COUNT.words}."
        raise DataError(Problem("bad-weights", message, fix=fix))
    if not 0 < (total := column.values.sum()) <= MOST_WEIGHTED_ROWS:
        message = f"The weights add up to {total:,.0f}, and must add up to between 1 and {MOST_WEIGHTED_ROWS:,}."
        raise DataError(Problem("too-large", message, fix="For yes-or-no counts, use Binomial on the totals."))
    return column


def weights_header(model: ir.Model, table: Table) -> str | None:
    """The column of a new table that is the one the model was weighted by."""
    name = model.inputs.weights
    if name is None:
        return None
    return find_header(table, model.inputs.columns[name].name) or find_header(table, name)


def repeated(weights: Column, scope: Scope) -> Selections:
    length = len(weights.values)
    numbers = np.repeat(np.arange(1, length + 1), weights.values.astype(np.intp))
    return {length: RowSelection(TableRows(length, numbers), _exempt(scope, length))}


def rows_of(scope: Scope, name: str) -> TableRows | None:
    """The rows that the data `name` lie along."""
    keys = scope.draft.data[name].dims
    return scope.draft.dims[keys[0]].rows if keys else None


def _exempt(scope: Scope, length: int) -> frozenset[str]:
    """The data that keep all their rows: square matrices that never meet the outcome, and tables indexed by position.

    The tables can't then be read row by row too.
    """
    as_long = {name for name in scope.draft.data if (rows := rows_of(scope, name)) and rows.given == length}
    apart = {name for name in as_long & scope.given.columns.keys() if _is_apart(scope, name)}
    tables = as_long & scope.uses.by_position
    roots = [root for part in (*scope.model.densities, *scope.draft.factors) for root in part.expressions]
    if tables and (both := sorted(tables & (scope.columns_in(*roots) | scope.roles.random.keys()))):
        message = f"Rows can't be dropped or repeated: `{both[0]}` is used row by row, and is also indexed by position."
        fix = f"Put the values that the index picks from `{both[0]}` in a column of their own."
        raise DataError(Problem("rows-tied", message, fix=fix))
    return frozenset(tables | apart)


def _is_apart(scope: Scope, name: str) -> bool:
    """Whether the data `name` don't lie along an outcome, though they are as long as one."""
    first = scope.symbols[name].dims[0]
    is_as_long = any(dim.rows and first.rows and dim.rows.given == first.rows.given for dim in scope.given.row_dims)
    return is_as_long and not first.along_rows


def without_gaps(model: ir.Model, gaps: list[Gap], selections: Selections, scope: Scope) -> Selections:
    selections = dict(selections)
    for name, column in {gap.axis: gap.column for gap in gaps if gap.axis}.items():
        axis = model.axes[name]
        kept = axis.labels[~np.any([gap.missing for gap in gaps if gap.axis == name], axis=0)]
        if not len(kept) or name in ties_of(model).anywhere:
            why = "the model ties its rows together" if len(kept) else "no rows would be left"
            problem = Problem("missing-values", f"The rows with gaps can't be dropped: {why}.", fix="Fill the gaps.")
            raise DataError([problem, *(gap.problem(model) for gap in gaps)], model.spec.source)
        rows = rows_of(scope, column)
        assert rows is not None
        selections[rows.given] = RowSelection(TableRows(rows.given, kept), _exempt(scope, rows.given))
    return selections


def dropped_rows_note(model: ir.Model, gaps: list[Gap]) -> Finding:
    rows = np.unique(np.concatenate([model.axes[gap.axis or ""].labels[gap.missing] for gap in gaps])).tolist()
    message = f"Dropped {counted(len(rows), 'row')} where {describe_gaps(gaps)} is missing: {rows_named(rows)}."
    return Finding("dropped-rows", "note", message)


def with_weighted_axis(model: ir.Model, scope: Scope) -> ir.Model:
    """The model with a record of the axis that its weights repeat. An observed outcome must lie along it."""
    weights = model.inputs.weights
    if weights is None:
        return model
    length, weighted = len(model.inputs.columns[weights].values), None
    for name, part in (*scope.draft.data.items(), *scope.draft.variables.items()):
        first = scope.draft.dims[part.dims[0]] if part.dims else None
        if first and first.along_rows and first.rows and first.rows.given == length:
            weighted = model.dims_of(name)[0]
    observed = [outcome for outcome in model.outcomes if outcome.observed]
    if observed and not any(outcome.dims[:1] == (weighted,) for outcome in observed):
        message = f"`{weights}` has {counted(length, 'row')}, and no outcome has as many."
        raise DataError(Problem("bad-weights", message, fix="Give one weight for each row of the outcome."))
    return replace(model, inputs=replace(model.inputs, weighted_axis=weighted))
