"""Scoring a fit on data that it has not seen."""

import math

import numpy as np

from modelspec import ir
from modelspec.analysis.columns import find_header
from modelspec.analysis.selection import weights_column
from modelspec.messages import DataError, Finding, Problem, counted, rows_named
from modelspec.tables import Table
from modelspec.workflow.posterior import Posterior
from modelspec.workflow.prediction import on_new_data
from modelspec.workflow.scoring.observations import Choice, Observations, observations_of
from modelspec.workflow.scoring.results import Score, shared_fields
from modelspec.workflow.scoring.terms import log_predictive
from modelspec.workflow.simulation.blocks import Pooled


def score(posterior: Posterior, table: Table, choice: Choice, new_groups: bool, seed: int | None) -> Score:
    """Each new observation is scored on its own."""
    columns = observations_of(posterior.model, choice).columns
    model, pooled = on_new_data(posterior, table, new_groups=new_groups, seed=seed, names=columns)
    model, pooled, notes = _with_weights(observations_of(model, columns), pooled, table)
    observations = observations_of(model, columns)
    if not len(observations):
        message = f"There is nothing to score: the new data have no value of {observations.named} that a line covers."
        raise DataError(Problem("nothing-observed", message, fix="For rows with no outcome, use `.predict`."))
    elpd_i = log_predictive(observations, pooled, np.arange(len(observations)))
    if (ruled_out := np.isneginf(elpd_i)).any():
        rows = rows_named(np.unique(observations.row_numbers[ruled_out]).tolist())
        notes.append(Finding("score-impossible", "warning", f"The fit gives no chance at all to {rows}."))
    return Score(
        **shared_fields(observations, elpd_i, math.prod(posterior.chains_and_draws)),
        p=math.nan,
        warning=False,
        good_k=None,
        notes=(*observations.notes(), *notes),
    )


def _with_weights(observations: Observations, pooled: Pooled, table: Table) -> tuple[ir.Model, Pooled, list[Finding]]:
    """A fit's column of frequencies counts in the new data too."""
    model, name = observations.model, observations.model.inputs.weights
    axis = model.row_axis(observations.dims)
    if name is None or axis is None:
        return model, pooled, []
    if find_header(table, name) is None:
        return model, pooled, [Finding("score-weights", "note", f"There is no `{name}`, so each row counts once.")]
    counts = weights_column(table, name).values.astype(np.intp)
    if len(counts) != (rows := model.axes[axis].size):
        message = f"`{name}` has {counted(len(counts), 'row')}, and {observations.named} has {rows:,}."
        raise DataError(Problem("bad-weights", message, fix="Give one weight for each row."))
    index = np.repeat(np.arange(rows), counts)
    return ir.take_rows(model, axis, index), ir.take_draws(model, axis, index, pooled), []
