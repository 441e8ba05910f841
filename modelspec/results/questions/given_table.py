"""The table that a question is given: what is read from it, its weights, and what it can't be mixed with."""

from collections.abc import Collection
from dataclasses import replace

import numpy as np

from modelspec import ir
from modelspec.frontend import Query
from modelspec.frontend.data.row_selection import weights_column, weights_header
from modelspec.frontend.questions.query import LearntValue
from modelspec.messages import DataError, Problem, SpecError, listing
from modelspec.predict import NewTable, Rebound, model_on_rows
from modelspec.tables import Table


def holding_outcomes(query: Query, table: Table) -> ir.Model:
    """The model in which definitions read from `table` the outcomes that the question itself doesn't name."""
    model, new = query.model, NewTable(query.model, table)
    named = {node.name for node in ir.nodes(*model.variables[query.name].expressions) if isinstance(node, ir.Ref)}
    complete = [outcome for outcome in model.outcomes if outcome.observed and not outcome.imputed]
    unnamed = [column for outcome in complete if named.isdisjoint(outcome.columns) for column in outcome.columns]
    given = set(filter(new.has, unnamed))

    def change(node: ir.Expr) -> ir.Expr:
        return ir.Data(node.name, rank=node.rank) if isinstance(node, ir.Ref) and node.name in given else node

    derived = [definition for definition in model.definitions if definition.name in query.derived]
    held = {
        definition.name: replace(definition, value=ir.substitute(definition.value, change)) for definition in derived
    }
    return replace(model, variables={**model.variables, **held})


def with_weights(fitted: ir.Model, query: Query, table: Table) -> Table | None:
    """The table with each row repeated by its weight, as in the fit. None where weights don't bear on the question."""
    model, header = query.model, weights_header(fitted, table)
    if header is None or fitted.inputs.weights is None:
        return None
    if not any(axis not in fitted.axes or axis == fitted.inputs.weighted_axis for axis in query.across):
        return None
    new = NewTable(model, table)
    if any(new.header(column) == header for column in model.data.keys() - fitted.data.keys()):
        message = f"`{header}` holds the weights, which every sum over these rows counts already."
        fix = "Leave it out: `sum(x)` is the weighted total, and `length(x)` the total weight."
        raise SpecError(Problem("bad-weights", message, fix=fix))
    weights = weights_column(table, header)
    rows = np.repeat(np.arange(len(weights.values)), weights.values.astype(np.intp))
    columns = {header: replace(weights, values=weights.values[rows])}
    for values in model.data.values():
        if own := new.header(values.name):
            column = table.column(own)
            is_by_row = column.values.ndim == max(len(values.dims), 1) and len(column.values) == len(weights.values)
            repeats = is_by_row and (not values.dims or model.row_axis(values.dims[:1]))
            columns[own] = replace(column, values=column.values[rows]) if repeats else column
    return Table(columns.items(), from_file=table.from_file)


def require_some_use(text: str, query: Query, rebound: Rebound, table: Table, drawn: Collection[str]) -> None:
    """Refuse a table whose values would all go unread. The outcomes that are `drawn` aren't read from it."""
    model, new = query.model, NewTable(query.model, table)
    needed = [model.data[name] for name in rebound.needs.data]
    wanted = list(dict.fromkeys(values.source or values.name for values in needed if not values.formula))
    read = list(filter(new.has, wanted))
    passed_over = _passed_over(new, drawn, wanted)
    is_only_rows = model.row_axis(model.dims_of(query.name)) and all(not new.column(name).values.ndim for name in read)
    if passed_over and (not read or (is_only_rows and (table.length or 1) > 1)):
        name = passed_over[0]
        message = f"In a question, `{name}` is a new observation, so the values given for it would go unread."
        fix = f"Write `observed({name})` for the given values. For a new observation, leave `{name}` out of the data."
        raise DataError(Problem("unread-data", message, fix=fix))
    if read or not table.names or (query.across and not wanted and not drawn):
        return
    if wanted:
        names = listing([f"`{name}`" for name in wanted], last="or")
        message = f"`{text}` depends on {names}, and the new data have no such column."
        raise DataError(Problem("missing-column", message, fix="Check the names, or pass no data."))
    message = f"`{text}` reads no column of the new data, which have {listing([f'`{name}`' for name in table.names])}."
    fix = "Pass no data, or use one of its columns in the question."
    if query.learnt:
        message += f" `{query.learnt[0].text}` was learnt from the fitted data."
        fix = "For an average over the new rows, write `sum(x) / length(x)`. For the learnt value, pass no data."
    raise DataError(Problem("unread-data", message, fix=fix))


def unread_columns(query: Query, rebound: Rebound, table: Table, drawn: Collection[str]) -> list[str]:
    """A sentence for each column of `table` that the question seems to read, and doesn't."""
    model = query.model
    passed_over = _passed_over(NewTable(model, table), drawn, rebound.needs.data)
    notes = [f"`{name}` is a new observation; `observed({name})` is the given value." for name in passed_over]
    shadowed = [name for name in rebound.needs.variables if name in table.names and name not in model.data]
    shadowed = [name for name in shadowed if name != query.name]
    return notes + [f"The column `{name}` is not used: `{name}` comes from the fit." for name in shadowed]


def _passed_over(new: NewTable, drawn: Collection[str], read: Collection[str]) -> list[str]:
    return sorted(name for name in drawn if name in new.model.data and name not in read and new.has(name))


def require_one_set_of_rows(query: Query, table: Table, new_groups: bool) -> None:
    """Refuse a question that sets a summary of the fitted rows against a sum or the like over other rows."""
    for learnt in query.learnt if query.across else ():
        if not _has_fitted_values(query.model, learnt, table, new_groups):
            message = (
                f"`{learnt.text}` is {learnt.value:.6g}, as learnt from the fitted data, "
                "but the rest of the question runs over the new rows."
            )
            fix = (
                "`sum` and `length` run over the new rows: write `sum(p * n) / sum(n)`, or `sum(x) / length(x)`. "
                f"If the learnt value is meant, write {learnt.value:.10g}."
            )
            raise SpecError(Problem("mixed-rows", message, fix=fix))


def _has_fitted_values(model: ir.Model, learnt: LearntValue, table: Table, new_groups: bool) -> bool:
    """Whether what was summarised has the same values in `table`, in any order."""
    model = replace(model, variables={**model.variables, learnt.of.name: learnt.of})
    try:
        rebound = model_on_rows(model, [learnt.of.name], table, new_groups=new_groups)
    except DataError:
        return False
    values = ir.Evaluator(rebound.model).variable(learnt.of.name)
    return np.array_equal(np.sort(values, axis=None), np.sort(learnt.fitted, axis=None), equal_nan=True)
