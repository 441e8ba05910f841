"""Scoring a fit on data that it has not seen."""

import math
from dataclasses import replace
from functools import partial

import numpy as np

from modelspec import ir
from modelspec.evaluate.scoring.averages import Average, average
from modelspec.evaluate.scoring.integration import predictive_density
from modelspec.evaluate.scoring.later_rows import later_terms
from modelspec.evaluate.scoring.new_effects import NewEffects, new_effects
from modelspec.evaluate.scoring.observations import Choice, Observations, observations_of, quoted
from modelspec.evaluate.scoring.results import Score, doubts, shared_fields
from modelspec.evaluate.scoring.terms import mean_density
from modelspec.frontend.data.row_selection import weights_column
from modelspec.frontend.names.headers import find_header
from modelspec.inference.posterior import Posterior
from modelspec.ir import Pooled
from modelspec.ir.facts.lagged_rows import has_lags
from modelspec.messages import DataError, Finding, Problem, counted
from modelspec.predict import NewTable, SomeDraws, draws_on_rows
from modelspec.predict.later_times import is_forecast, needs_steps
from modelspec.stats.random_streams import generator
from modelspec.tables import Table


def score(posterior: Posterior, table: Table, choice: Choice, new_groups: bool, seed: int | None) -> Score:
    """Each new observation is scored on its own, given the other outcomes of its row."""
    new = NewTable(posterior.model, table)
    if is_forecast(new):
        observations, density, notes = _later_densities(posterior, table, choice, seed)
    elif needs_steps(new) and all(map(new.has, observations_of(posterior.model, choice).columns)):  # the fitted table
        observations = observations_of(posterior.model, choice)
        density, notes = (
            mean_density(observations, posterior.pooled, np.arange(len(observations))),
            observations.notes(),
        )
    else:
        observations, density, notes = new_densities(posterior, table, choice, new_groups, seed)
    notes += doubts(observations, np.arange(len(observations)), density)
    return Score(
        **shared_fields(observations, density.log, math.prod(posterior.chains_and_draws)),
        p=math.nan,
        warning=any(note.severity == "warning" for note in notes),
        good_k=None,
        mcse=density.mcse,
        notes=tuple(notes),
    )


def _later_densities(
    posterior: Posterior, table: Table, choice: Choice, seed: int | None
) -> tuple[Observations, Average, list[Finding]]:
    """For rows that follow the fitted ones in time."""
    fitted, seed = posterior.model, posterior.seed if seed is None else seed
    assert fitted.clock is not None
    draws = SomeDraws(fitted, posterior.pooled, posterior.chains_and_draws, seed)
    observations, terms = later_terms(draws, table, choice)
    _require_some(observations)
    model, rows, first = observations.model, fitted.clock.rows, len(fitted.clock.steps)
    numbers = np.arange(1, model.axes[rows].size + 1) - first  # as in the table
    model = replace(model, axes={**model.axes, rows: replace(model.axes[rows], labels=numbers)})
    observations = replace(observations, model=model, only_rows=numbers[first:])
    message = f"Scored: {observations.named}, in {counted(len(observations), 'observation')} after the fitted ones."
    if has_lags(fitted):
        message += " A lag reads the table's own earlier rows, so each is scored one step ahead."
    if any(parameter.series for parameter in fitted.parameters):
        message += " A latent series is forecast from the end of the fit: `backtest` updates it at each time."
    return observations, average(terms), [Finding("score-outcome", "note", message)]


def _require_some(observations: Observations) -> None:
    if not len(observations):
        message = f"There is nothing to score: the new data have no value of {observations.named} that a line covers."
        raise DataError(Problem("nothing-observed", message, fix="For rows with no outcome, use `.predict`."))


def new_densities(
    posterior: Posterior, table: Table, choice: Choice, new_groups: bool, seed: int | None
) -> tuple[Observations, Average, list[Finding]]:
    """The table's observations, the predictive density of each, and notes on what was scored."""
    fitted = observations_of(posterior.model, choice)
    new = NewTable(posterior.model, table)
    absent = [name for outcome in posterior.model.outcomes for name in outcome.columns if not new.has(name)]
    evidence = _evidence(fitted, absent, new_groups)
    names = [*fitted.columns, *evidence]
    predictive = draws_on_rows(posterior, names, table, new_groups=new_groups, scored=True, seed=seed)
    model, pooled, notes = _with_weights(
        observations_of(predictive.model, fitted.columns), predictive.parameters(), table
    )
    observations = observations_of(model, fitted.columns)
    _require_some(observations)
    every = np.arange(len(observations))
    rng = generator(posterior.seed if seed is None else seed, "new effects")
    find_effects = partial(_new_effects, posterior.model, model, pooled)
    density_of = partial(predictive_density, observations, pooled, every, find_effects, rng)
    given = [outcome for outcome in model.outcomes if outcome.columns[0] in evidence]
    density = density_of([*observations.outcomes, *given])
    if given:
        density = density / density_of(given)
    return observations, density, [*observations.notes(absent), *notes]


def _evidence(observations: Observations, absent: list[str], new_groups: bool) -> list[str]:
    """The columns of other outcomes that say something about a new row's or group's unknowns, as measurements do."""
    model = observations.model
    kinds = ("rows", "missing", "labels") if new_groups else ("rows", "missing")
    can_be_new = {one.name for one in model.parameters if any(model.axes[dim].kind in kinds for dim in one.dims)}

    def unknowns(outcome: ir.Outcome) -> set[str]:
        return can_be_new & model.ancestors(*outcome.expressions, through=(ir.Definition, ir.Parameter))

    wanted = {name for outcome in observations.outcomes for name in unknowns(outcome)}
    columns: list[str] = []
    others = [one for one in model.outcomes if one not in observations.outcomes and set(absent).isdisjoint(one.columns)]
    while telling := [outcome for outcome in others if unknowns(outcome) & wanted]:
        for outcome in telling:
            if not observations.dims or outcome.dims[:1] != observations.dims[:1]:
                raise DataError(_on_other_rows(observations, outcome), model.spec.source)
            others.remove(outcome)
            wanted |= unknowns(outcome)
            columns += outcome.columns
    return columns


def _on_other_rows(observations: Observations, outcome: ir.Outcome) -> Problem:
    message = (
        f"The new data give {quoted(outcome.columns)}, which says something about the new unknowns behind "
        f"{observations.named}, but `score` can use that only where both have the same rows."
    )
    fix = f"Fit all the data together and use `.kfold`. Or leave {quoted(outcome.columns)} out."
    return Problem("cannot-condition", message, outcome.span, fix)


def _new_effects(fitted: ir.Model, model: ir.Model, pooled: Pooled) -> NewEffects:
    """The elements on new rows or labels. A parameter that is all NaN is read by nothing."""
    is_new = {}
    for parameter in model.parameters:
        is_new[parameter.name] = ~np.isnan(pooled[parameter.name][0])
        rows = [dim for dim in parameter.dims if model.axes[dim].kind in ("rows", "missing")]
        is_on_new_rows = any(model.axes[dim] is not fitted.axes.get(dim) for dim in rows)
        if parameter.dims and not is_on_new_rows:
            is_new[parameter.name][tuple(map(slice, fitted.shape(parameter.dims)))] = False
    return new_effects(model, is_new)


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
