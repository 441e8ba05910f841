"""What is asked of a fit and a table: a prediction, some variables' draws, an evaluator, or a model to score."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import Any
from zlib import crc32

import numpy as np

from modelspec import ir
from modelspec.inference.posterior import Posterior
from modelspec.messages import Finding, Problem, SpecError, counted, listing
from modelspec.predict.other_rows import (
    Groups,
    NewTable,
    Rebound,
    absent_columns,
    as_fitted,
    rebind,
    upstream_columns,
    with_groups,
)
from modelspec.predict.predictive import Draws, Predictive
from modelspec.predict.result import Prediction
from modelspec.predict.sums import sums_over_new_rows
from modelspec.simulate.blocks import Pooled, check_cells
from modelspec.simulate.causal_order import causes_within, with_joint_lines_split
from modelspec.tables import Table


def predict(
    posterior: Posterior,
    table: Table | None = None,
    *,
    new_groups: bool = False,
    groups: Groups = "fitted",
    seed: int | None = None,
    index: Any = None,
) -> Prediction:
    """With no table, for the fitted rows. `index` labels the rows of the summary, as a data frame's own does."""
    model, notes = _without_custom(posterior.model)
    sums = sums_over_new_rows(model, table)
    model, notes = sums.model, [*notes, *sums.left_out.values()]
    upstream = upstream_columns(_with_causes_apart(posterior.model, table))
    model = _with_causes_apart(model, table)
    outcomes = [column for one in model.outcomes if not _is_custom(one) for column in one.columns]
    per_row = [name for name, one in model.variables.items() if _is_shown_per_row(model, one)]
    per_row = [name for name in per_row if name not in sums.left_out]
    known = upstream | {
        name for one in model.outcomes for name in one.columns if name in model.ancestors(*one.expressions)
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
    model = with_groups(model, groups, None if table is None else NewTable(model, table))
    if table is None:
        names = final + rest
        rebound = as_fitted(model, names, upstream)
    else:
        new = NewTable(model, table)
        names = _answerable(new, final, rest, notes)
        notes += _passed_over(model, table)
        rebound = rebind(new, names, new_groups=new_groups)
        coupled = rebound.model.coupled | sums.across  # so that those rows aren't predicted block by block
        rebound = replace(rebound, model=replace(rebound.model, coupled=coupled))
    predictive = Predictive(posterior, rebound, _seed_for(posterior, rebound, seed))
    return Prediction(predictive, names, (*notes, *_what_was_drawn(posterior.model, rebound)), index)


def rebound_for(
    model: ir.Model,
    names: Sequence[str],
    table: Table | None = None,
    *,
    new_groups: bool = False,
    groups: Groups = "fitted",
) -> Rebound:
    """On the fitted rows, only the outcomes that `names` mention are new observations."""
    model = with_groups(model, groups, None if table is None else NewTable(model, table))
    if table is not None:
        return rebind(NewTable(_with_causes_apart(model, table), table), names, new_groups=new_groups)
    formulas = [one.value for one in model.definitions if one.name in names]
    named = {*names, *(node.name for node in ir.nodes(*formulas) if isinstance(node, ir.Ref))}
    model = _with_causes_apart(model, None, drawn=named)
    return as_fitted(
        model, names, [column for one in model.outcomes if named.isdisjoint(one.columns) for column in one.columns]
    )


def draws_for(
    posterior: Posterior,
    names: Sequence[str],
    table: Table | None = None,
    *,
    new_groups: bool = False,
    groups: Groups = "fitted",
    seed: int | None = None,
) -> tuple[ir.Model, Pooled]:
    """The model on the table's rows, and pooled draws of `names`. An outcome that they name is a new observation."""
    rebound = rebound_for(posterior.model, names, table, new_groups=new_groups, groups=groups)
    predictive = Predictive(posterior, rebound, _seed_for(posterior, rebound, seed))
    check_cells(rebound.model, names, predictive.draws, "Ask about fewer rows, or use `predict(...).summary()`.")
    return rebound.model, predictive.run(lambda forward: forward.get(names))


def evaluator_for(
    model: ir.Model, draws: Draws, name: str, table: Table, *, groups: Groups, kept: Collection[str], seed: int
) -> ir.Evaluator:
    """The model on a small table's rows, with all that the variable `name` reads. `kept` is as for `with_groups`."""
    rebound = rebound_for(with_groups(model, groups, NewTable(model, table), kept), [name], table)
    return Predictive(draws, rebound, seed).evaluator([name])


def on_new_data(
    posterior: Posterior,
    table: Table,
    *,
    new_groups: bool = False,
    seed: int | None = None,
    names: Sequence[str] = (),
) -> tuple[ir.Model, Pooled]:
    """The model on the table's rows, and draws of every parameter for it; NaN for one that no outcome reads.

    `names` are the outcomes' columns that are wanted; by default all.
    """
    names = names or [column for outcome in posterior.model.outcomes for column in outcome.columns]
    rebound = rebind(NewTable(posterior.model, table), names, new_groups=new_groups, scored=True)
    predictive, model = Predictive(posterior, rebound, _seed_for(posterior, rebound, seed)), rebound.model
    used = {*rebound.needs.variables, *(one.imputed for one in model.outcomes if one.name in rebound.needs.with_gaps)}
    fresh = [one.name for one in model.parameters if one.name in used - predictive.values.keys()]
    unused = {one.name: np.broadcast_to(np.nan, (predictive.draws, *model.shape(one.dims))) for one in model.parameters}
    return model, unused | predictive.values | (predictive.run(lambda forward: forward.get(fresh)) if fresh else {})


def _with_causes_apart(model: ir.Model, table: Table | None, drawn: Collection[str] = ()) -> ir.Model:
    """A column that its own joint line reads is held where it is given. With no table, it is unless `drawn`."""
    causes = [column for outcome in model.outcomes for column in causes_within(model, outcome)]
    if table is None:
        return with_joint_lines_split(model, set(causes) - set(drawn))
    new = NewTable(model, table)
    held = list(filter(new.has, causes))
    return with_joint_lines_split(model, held, list(filter(new.has_gaps, held)))


def _seed_for(posterior: Posterior, rebound: Rebound, seed: int | None) -> int:
    """With no seed, the fit's is mixed with the data: a call can be repeated, and other data get other noise."""
    if seed is not None:
        return seed
    checksum = 0
    for name in sorted(rebound.needs.data):
        checksum = crc32(rebound.model.data[name].values.tobytes(), checksum)
    return posterior.seed * 2**32 + checksum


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
    read = model.ancestors(*variable.expressions) - columns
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
        messages.append(f"{found}, drawn from the fitted hierarchy.")
    for name, one in rebound.needs.variables.items():
        if isinstance(one, ir.Outcome) and one.columns[0] in rebound.held:
            gaps = ", and simulated where they are missing" if name in rebound.needs.with_gaps else ""
            messages.append(f"{listing([f'`{column}`' for column in one.columns])} is held at the given values{gaps}.")
        elif isinstance(one, ir.Parameter) and not (one.imputes or one.stands_for) and rebound.moved & set(one.dims):
            messages.append(f"`{name}` has a value for each row, so it is drawn afresh for the new rows.")
    return [Finding("predict-drawn", "note", message) for message in messages]
