"""Which rows are analysed: repeated by their weights, or dropped for their gaps."""

import numpy as np

from modelspec import ir
from modelspec.frontend.data.missing import Gap
from modelspec.frontend.names.headers import RowSelection, find_header
from modelspec.frontend.scope import Scope
from modelspec.functions.ranges import COUNT
from modelspec.messages import DataError, Problem
from modelspec.tables import Column, Table

MOST_WEIGHTED_ROWS = 20_000_000

type Selections = dict[int, RowSelection]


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
    index = np.repeat(np.arange(length), weights.values.astype(np.intp))
    return {length: RowSelection(length, index, _exempt(scope, length))}


def _exempt(scope: Scope, length: int) -> frozenset[str]:
    """Data that are indexed by position keep their rows, so they can't also be read row by row."""
    tables = {name for name in scope.lookup_tables if scope.data[name].values.shape[:1] == (length,)}
    roots = [root for part in (*scope.model.densities, *scope.factors) for root in part.expressions]
    if tables and (both := sorted(tables & (scope.columns_in(*roots) | scope.roles.random.keys()))):
        message = f"Rows can't be dropped or repeated: `{both[0]}` is used row by row, and is also indexed by position."
        fix = f"Put the values that the index picks from `{both[0]}` in a column of their own."
        raise DataError(Problem("rows-tied", message, fix=fix))
    return frozenset(tables)


def without_gaps(model: ir.Model, gaps: list[Gap], selections: Selections, scope: Scope) -> Selections:
    lengths = {len(selection.index): length for length, selection in selections.items()}
    selections = dict(selections)
    for name in {gap.axis for gap in gaps if gap.axis}:
        axis = model.axes[name]
        kept = axis.labels[~np.any([gap.missing for gap in gaps if gap.axis == name], axis=0)]
        if not len(kept) or name in model.coupled:
            why = "the model ties its rows together" if len(kept) else "no rows would be left"
            problem = Problem("missing-values", f"The rows with gaps can't be dropped: {why}.", fix="Fill the gaps.")
            raise DataError([problem, *(gap.problem(model) for gap in gaps)], model.spec.source)
        length = lengths.get(axis.size, axis.size)
        selections[length] = RowSelection(length, kept - 1, _exempt(scope, length))
    return selections
