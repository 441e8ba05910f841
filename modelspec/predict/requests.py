"""Which outcomes and per-row definitions `fit.predict` gives, and its notes on them."""

from dataclasses import replace
from typing import Any

from modelspec import ir
from modelspec.inference.posterior import Posterior
from modelspec.ir.facts.lagged_rows import read_at_present
from modelspec.ir.facts.ties import ties_of
from modelspec.messages import Finding, Problem, SpecError, counted, listing
from modelspec.predict.from_prior import prior_to_predict_from
from modelspec.predict.later_times import Forecast, is_fitted_table, later_rows, needs_steps
from modelspec.predict.on_rows import with_causes_apart
from modelspec.predict.other_rows import (
    Groups,
    NewTable,
    Rebound,
    absent_columns,
    as_fitted,
    groups_remarks,
    rebind,
    upstream_columns,
    with_groups,
)
from modelspec.predict.other_rows.new_elements import source_of_new_labels
from modelspec.predict.predictive import Predictive, SomeDraws
from modelspec.predict.result import Prediction
from modelspec.predict.sums import sums_over_new_rows
from modelspec.tables import Table


def predict(
    posterior: Posterior | SomeDraws,
    table: Table | None = None,
    *,
    new_groups: bool = False,
    groups: Groups = "fitted",
    seed: int | None = None,
    index: Any = None,
    prior: bool = False,
) -> Prediction:
    """With no table, for the fitted rows. `index` labels the rows of the summary, as a data frame's own does.

    With `prior`, the draws are replaced by as many from the prior.
    """
    model, notes = _without_custom(posterior.model)
    later = None
    if table is not None and needs_steps(NewTable(model, table)):
        later = None if is_fitted_table(NewTable(model, table)) else NewTable(model, table)
        table = None
    sums = sums_over_new_rows(model, table)
    model, notes = sums.model, [*notes, *sums.left_out.values()]
    upstream = upstream_columns(with_causes_apart(posterior.model, table))
    model = with_causes_apart(model, table)
    outcomes = [column for one in model.outcomes if not _is_custom(one) for column in one.columns]
    per_row = [name for name, one in model.variables.items() if _is_shown_per_row(model, one)]
    per_row = [name for name in per_row if name not in sums.left_out]
    known = upstream | {
        name for one in model.outcomes for name in one.columns if name in read_at_present(model, *one.expressions)
    }
    per_row = [name for name in per_row if _reads_only(model, model.variables[name], known)]
    final = [name for name in outcomes if name not in upstream] or per_row
    if not final and not model.data:
        message = "There is nothing to predict: the fit had no data, so it has no outcome."
        raise SpecError(Problem("no-outcome", message, fix="Use `summary()` or `estimate()` for its draws."))
    if not final:
        message = "There is nothing to predict: a `custom` density can't be simulated, and no definition is per row."
        raise SpecError(Problem("cannot-simulate", message, fix="Use a named distribution."), model.spec.source)
    rest = [name for name in (*outcomes, *per_row) if name not in final]
    notes += [Finding("predict-drawn", "note", remark) for remark in groups_remarks(model, final, groups)]
    model = with_groups(model, groups, None if table is None else NewTable(model, table))
    if later and groups != "fitted":
        message = f'A forecast goes on from each fitted unit, so it can\'t have `groups="{groups}"`.'
        raise SpecError(Problem("bad-option", message, fix="Leave `groups` out."))
    if table is None:
        names = final + rest
        rebound = as_fitted(model, names, upstream)
    else:
        new = NewTable(model, table)
        names = _answerable(new, final, rest, notes)
        notes += _passed_over(model, table)
        rebound = rebind(new, names, new_groups=new_groups, pinned=_tied_by_definitions(model, names) - sums.across)
    if prior:
        posterior = prior_to_predict_from(posterior.model, posterior.chains_and_draws, posterior.seed)
        notes.insert(0, Finding("predict-prior", "note", "The parameters are drawn from the prior."))
    if later:
        forecast = Forecast(posterior, later_rows(later, names), seed)
        return Prediction(forecast, names, (*notes, forecast.note(later), *_passed_over(model, later.table)), index)
    predictive = Predictive(posterior, rebound, seed)
    return Prediction(predictive, names, (*notes, *_what_was_drawn(posterior.model, rebound)), index)


def _tied_by_definitions(model: ir.Model, names: list[str]) -> frozenset[str]:
    """The axes that are tied by the definitions among `names`, or by those they read. `mu[1]` means a fitted row."""
    read = model.ancestors(*map(ir.Ref, names))
    return ties_of(model).of(definition for definition in model.definitions if definition.name in read)


def _is_shown_per_row(model: ir.Model, variable: ir.Variable) -> bool:
    """Of the matrices along the rows, only those that the spec stores: they can be as large as rows by rows."""
    if isinstance(variable, ir.Outcome):
        return False
    shown = variable.stored or len(variable.dims) == 1 if isinstance(variable, ir.Definition) else not variable.hidden
    return shown and model.row_axis(variable.dims) is not None


def _is_custom(outcome: ir.Outcome) -> bool:
    return all(isinstance(case.distribution, ir.Custom) for case in outcome.cases)


def _reads_only(model: ir.Model, variable: ir.Variable, columns: set[str]) -> bool:
    """Of the outcomes, that is. A residual is no prediction: it needs the value that was observed."""
    read = read_at_present(model, *variable.expressions) - columns
    return not any(isinstance(model.owners.get(name), ir.Outcome) for name in read)


def _without_custom(model: ir.Model) -> tuple[ir.Model, list[Finding]]:
    """An outcome that has other lines too is predicted in the rows that those cover."""
    variables, notes = dict(model.variables), []
    for outcome in model.outcomes:
        named = tuple(case for case in outcome.cases if not isinstance(case.distribution, ir.Custom))
        if len(named) < len(outcome.cases):
            message = f"`{outcome.name}` is not predicted where its density is `custom`, which can't be simulated."
            notes.append(Finding("predict-custom", "note", message, outcome.span.line))
            variables[outcome.name] = replace(outcome, cases=named or outcome.cases)
    return (replace(model, variables=variables) if notes else model), notes


def _answerable(new: NewTable, final: list[str], rest: list[str], notes: list[Finding]) -> list[str]:
    """Of several outcomes, those that the table has columns for; with none, all, so that the error names them."""
    columns = {name: absent_columns(new, name) for name in final}
    chosen = [name for name in final if not columns[name][0]]
    if not any(columns[name][1] for name in chosen) and len(chosen) < len(final):
        return final
    axes = {new.model.row_axis(new.model.dims_of(name)) for name in chosen if columns[name][1]}
    chosen = [name for name in chosen if not axes or new.model.row_axis(new.model.dims_of(name)) in {None, *axes}]
    for name in [name for name in final if columns[name][0]]:
        absent = listing([f"`{one}`" for one in columns[name][0]], last="or")
        notes.append(Finding("predict-left-out", "note", f"`{name}` is left out: the new data have no {absent}."))
    axes = {new.model.row_axis(new.model.dims_of(name)) for name in chosen}
    same_rows = [name for name in rest if new.model.row_axis(new.model.dims_of(name)) in axes]
    return chosen + [name for name in same_rows if not absent_columns(new, name)[0]]


def _passed_over(model: ir.Model, table: Table) -> list[Finding]:
    """A column named after a parameter or a definition looks as if it would set it."""
    names = [name for name in model.owners if name not in model.data]
    message = "The column `{0}` is not used: `{0}` comes from the fit."
    return [Finding("predict-unused", "note", message.format(name)) for name in names if name in table.names]


def _what_was_drawn(fitted: ir.Model, rebound: Rebound) -> list[Finding]:
    model, messages = rebound.model, []
    for name in sorted(rebound.grown):
        labels = model.axes[name].labels[fitted.axes[name].size :].tolist()
        found = f"`{model.axes[name].column}` has {counted(len(labels), 'new label')} ({listing(labels)})"
        messages.append(f"{found}, drawn from {source_of_new_labels(fitted, rebound.needs, name)}.")
    for name, one in rebound.needs.variables.items():
        if isinstance(one, ir.Outcome) and one.columns[0] in rebound.held:
            gaps = ", and simulated where they are missing" if name in rebound.needs.with_gaps else ""
            messages.append(f"{listing([f'`{column}`' for column in one.columns])} is held at the given values{gaps}.")
        elif isinstance(one, ir.Parameter) and not (one.imputes or one.stands_for) and rebound.moved & set(one.dims):
            messages.append(f"`{name}` has a value for each row, so it is drawn afresh for the new rows.")
    return [Finding("predict-drawn", "note", message) for message in messages]
