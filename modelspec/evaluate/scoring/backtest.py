"""Leave-future-out scores: each time is forecast from a fit to the rows before it.

The spec is read afresh on those rows, so a mean or a knot is theirs too. Where a further row brings no new unknown,
the last fit's draws are weighted by its likelihood, until the weights grow uneven (Bürkner, Gabry and Vehtari, 2020).
"""

import math
from collections.abc import Mapping, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass, replace
from functools import partial, reduce

import numpy as np
from numpy.typing import NDArray

from modelspec import ir
from modelspec.checks.sampler import can_be_trusted
from modelspec.evaluate.executors import run_all, stop_if_abandoned
from modelspec.evaluate.scoring.averages import Average, average, joined
from modelspec.evaluate.scoring.later_rows import has_same_unknowns, later_terms
from modelspec.evaluate.scoring.new_data import new_densities
from modelspec.evaluate.scoring.observations import Choice, Index, Observations, observations_of
from modelspec.evaluate.scoring.refits import unsound
from modelspec.evaluate.scoring.results import Backtest, doubts, shared_fields
from modelspec.evaluate.scoring.terms import ScoredTerms
from modelspec.frontend import analyse
from modelspec.functions.operations import Array
from modelspec.inference.methods import fit_posterior, method_for_refits
from modelspec.inference.posterior import Posterior
from modelspec.inference.settings import Settings
from modelspec.messages import DataError, Finding, ModelspecError, Problem, SpecError, counted
from modelspec.predict import SomeDraws
from modelspec.predict.later_times import times_of
from modelspec.predict.next_times import label_columns, require_clock
from modelspec.stats.random_streams import generator
from modelspec.tables import Table

USUAL_TIMES = 50  # where one refit serves several
USUAL_REFITS = 20  # where each time needs its own: twice the work of ten folds, on shorter data
TIMES_IN_JOB = 25
EVEN_WEIGHTS = 0.5  # the share of the draws that must still count, for the weights to stand in for a refit


@dataclass(frozen=True, eq=False)
class Plan:
    """The rows of the user's table are at the `steps` of a clock with these `times`. Those at `targets` are scored."""

    clock: str
    times: NDArray
    steps: Index
    targets: Index
    horizon: int


@dataclass(frozen=True, eq=False)
class _Stretch:
    """The `density` of each scored value, with its row of the user's table from 1; and a verdict on each refit."""

    rows: list[Index]
    densities: list[Average]
    verdicts: list[bool]


def backtests(
    fits: Mapping[str, Posterior], choice: Choice, horizon: int, start: object, executor: Executor | None
) -> tuple[dict[str, Backtest], Index]:
    """Each fit's score on the rows that all can forecast, and the step of each of those.

    A fit with no clock goes by that of another.
    """
    observed = {name: observations_of(fit.model, choice) for name, fit in fits.items()}
    plan = _plan(list(observed.values()), horizon, start)
    runs = {name: _run(fit, observed[name].columns, plan, executor) for name, fit in fits.items()}
    rows = {name: np.concatenate([np.empty(0, np.intp), *run.rows]) for name, run in runs.items()}
    shared = np.arange(1, len(plan.steps) + 1)
    for name, own in rows.items():
        shared = np.intersect1d(shared, np.intersect1d(own, observed[name].row_numbers))
    if not len(shared):
        message = f"No row can be forecast {counted(horizon, 'step')} ahead: each unit needs rows before that."
        raise DataError(Problem("nothing-observed", message, fix="Use a shorter `horizon`."))
    results = {}
    for name, run in runs.items():
        observations = replace(observed[name], only_rows=shared)
        order = np.argsort(rows[name], kind="stable")
        density = joined(run.densities)[order[np.isin(rows[name][order], shared)]]
        results[name] = _result(fits[name], observations, plan, density, run.verdicts)
    return results, plan.steps[observations.row_numbers - 1]


def _plan(observed: Sequence[Observations], horizon: int, start: object) -> Plan:
    models = sorted((observations.model for observations in observed), key=lambda model: model.clock is None)
    model, clock = models[0], require_clock(models[0], "backtest")
    steps, times = _steps_of_rows(model), times_of(model)
    for observations in observed:
        _check_rows(observations, steps)
    rows = reduce(np.intersect1d, (observations.row_numbers for observations in observed))
    scored = np.unique(steps[rows - 1])
    possible = scored[scored >= scored[:1] + horizon]
    if not len(possible):
        message = f"The series is too short to test a forecast of {counted(horizon, 'step')} ahead."
        raise SpecError(Problem("bad-option", message, fix="Use a shorter `horizon`."))
    if start is not None:
        return Plan(clock.name, times, steps, _from_start(model, possible, start), horizon)
    usual = USUAL_REFITS if any(map(_has_unknowns_in_time, models)) else USUAL_TIMES
    return Plan(clock.name, times, steps, possible[-min(usual, math.ceil(len(possible) / 2)) :], horizon)


def _steps_of_rows(model: ir.Model) -> Index:
    """For each row of the user's table; -1 for one that was dropped."""
    clock = model.clock
    assert clock is not None
    numbers = model.axes[clock.rows].labels
    steps = np.full(numbers.max(), -1)
    steps[numbers - 1] = clock.steps
    return steps[: len(steps) - clock.added]


def _check_rows(observations: Observations, steps: Index) -> None:
    """The observations must be along rows that are at those `steps`."""
    model = observations.model
    if observations.dims[:1] != (_row_axis(model),) or model.inputs.weights:
        message = f"`backtest` needs one row for each time and unit of {observations.named}, with no weights."
        raise SpecError(Problem("which-outcome", message, fix="Choose an outcome that has those, with `outcome=`."))
    own = _steps_of_rows(model) if model.clock else steps
    shared = min(len(own), len(steps))
    is_alike = (own[:shared] == steps[:shared]) | (np.minimum(own[:shared], steps[:shared]) < 0)
    if not is_alike.all() or (observations.row_numbers.max() > len(steps) and not model.inputs.dropna):
        message = "The fits don't have the same rows at the same times, so their forecasts can't be compared."
        raise DataError(Problem("different-rows", message, fix="Fit all to one table, with the same clock."))


def _row_axis(model: ir.Model) -> str | None:
    """The rows that are in time. With no clock to tell, a model must have only one table."""
    if model.clock:
        return model.clock.rows
    axes = [name for name, axis in model.axes.items() if axis.kind == "rows"]
    return axes[0] if len(axes) == 1 else None


def _has_unknowns_in_time(model: ir.Model) -> bool:
    along = {model.clock.axis, model.clock.rows} if model.clock else set()
    return any(along.intersection(parameter.dims) for parameter in model.parameters)


def _from_start(model: ir.Model, possible: Index, start: object) -> Index:
    """Those of the `possible` steps that are at or after the time `start`, which may be given as text."""
    assert model.clock is not None
    texts = times_of(model)[possible].astype(str).tolist()
    wanted = str(start).removesuffix(".0").replace(" ", "T")
    day = wanted.partition("T00:00:00")[0]
    for position, text in enumerate(texts):
        if text in (wanted, day) or text.startswith((f"{day}-", f"{day}T", f"{day}Q")):  # a year's first date, say
            return possible[position:]
    message = f"`start` is the first time to forecast, from {texts[0]} to {texts[-1]}, and {start!r} is not one."
    raise SpecError(Problem("bad-option", message, fix=f"Give a time of `{model.clock.name}` that has an outcome."))


def _run(posterior: Posterior, columns: list[str], plan: Plan, executor: Executor | None) -> _Stretch:
    chains, draws = posterior.chains_and_draws
    length = TIMES_IN_JOB if posterior.model.clock and not _has_unknowns_in_time(posterior.model) else 1
    stretches = np.array_split(plan.targets, math.ceil(len(plan.targets) / length))
    settings = Settings(draws=draws, chains=chains, cores=1, seed=posterior.seed, progress=stop_if_abandoned)
    work = partial(_score_stretch, posterior.model, columns, plan, method_for_refits(posterior.method), settings)
    parts = run_all(work, stretches, executor)
    return _Stretch(
        [rows for part in parts for rows in part.rows],
        [density for part in parts for density in part.densities],
        [verdict for part in parts for verdict in part.verdicts],
    )


def _score_stretch(
    model: ir.Model, columns: list[str], plan: Plan, method: str, settings: Settings, targets: Index
) -> _Stretch:
    found, refit = _Stretch([], [], []), None
    for target in targets.tolist():
        origin = target - plan.horizon
        seed = int(generator(settings.seed, f"backtest {origin}").integers(2**32))
        is_past = (plan.steps >= 0) & (plan.steps <= origin)
        try:
            past = _table_of(model, is_past)
            updated = refit and model.clock and _updated(refit, past)
            if not updated:
                earlier = analyse(model.spec, past, dropna=model.inputs.dropna, checks=False)
                refit = fit_posterior(earlier, replace(settings, seed=seed), method)
                found.verdicts.append(can_be_trusted(refit))
                updated = refit.model, np.zeros((math.prod(refit.chains_and_draws), 1))
            assert refit is not None
            if model.clock:
                draws = SomeDraws(updated[0], refit.pooled, refit.chains_and_draws, seed)
                rows, density = _forecast_density(model, draws, updated[1], columns, plan, target)
            else:
                rows, density = _density_without_clock(model, refit, columns, plan.steps == target)
        except ModelspecError as error:
            where = f"With the data up to `{plan.clock}` {plan.times[origin]}"
            problems = [replace(problem, message=f"{where}: {problem.message}") for problem in error.problems]
            raise type(error)(problems, error.source) from None
        if density is not None:
            found.rows.append(rows)
            found.densities.append(density)
    return found


def _table_of(model: ir.Model, is_kept: NDArray[np.bool_], blanked: Mapping[str, NDArray] | None = None) -> Table:
    """Some rows of the user's table. The values of some columns are `blanked` in some of its rows."""
    columns = dict(model.inputs.columns)
    for name, column in columns.items():
        if name in model.data and model.dims_of(name)[:1] == (_row_axis(model),):
            values = column.values[: len(is_kept)].copy()
            if blanked and name in blanked:
                values[blanked[name]] = np.nan
            columns[name] = replace(column, values=values[is_kept])
    return Table(columns.items())


def _updated(refit: Posterior, past: Table) -> tuple[ir.Model, Array] | None:
    """The model on all the `past`, with log weights for the draws of a fit to less of it. None if it needs a refit."""
    fitted = refit.model
    model = analyse(fitted.spec, past, dropna=fitted.inputs.dropna, learnt=fitted.inputs.learnt, checks=False)
    assert model.clock is not None and fitted.clock is not None
    if model.factors or not has_same_unknowns(fitted, model):
        return None
    log_weights = np.zeros(math.prod(refit.chains_and_draws))
    is_new = model.clock.steps > fitted.clock.steps.max()
    for outcome in model.outcomes:
        if model.clock.rows in outcome.dims[:1] and is_new.any():
            observations = Observations(model, (outcome,), only_rows=model.axes[model.clock.rows].labels[is_new])
            log_weights += ScoredTerms(observations, np.arange(len(observations)))(refit.pooled).sum(axis=1)
    if not average(log_weights[:, None]).effective_draws[0] >= EVEN_WEIGHTS * len(log_weights):
        return None
    return model, log_weights[:, None]


def _forecast_density(
    model: ir.Model, draws: SomeDraws, log_weights: Array, columns: list[str], plan: Plan, target: int
) -> tuple[Index, Average | None]:
    """The rows at `target` whose labels have been seen, and their density with no outcome after the origin known."""
    assert draws.model.clock is not None
    is_past = (plan.steps >= 0) & (plan.steps <= target - plan.horizon)
    is_later = (plan.steps > target - plan.horizon) & (plan.steps <= target)
    for name in label_columns(model):
        labels = model.inputs.columns[name].values[: len(is_past)]
        is_later &= np.isin(labels, labels[is_past])
    if not np.any(plan.steps[is_later] == target):
        return np.arange(0), None
    blanked = {}
    for outcome in model.outcomes:
        for column in outcome.columns:
            formula = model.data[column].formula
            for name in (model.ancestors(formula) - _predictors(model)) if formula else (column,):
                blanked[name] = (plan.steps != target) | (column not in columns)
    observations, terms = later_terms(draws, _table_of(model, is_later, blanked), columns)
    if not len(observations):
        return np.arange(0), None
    rows = np.flatnonzero(is_later)[observations.rows - len(draws.model.clock.steps)] + 1
    return rows, average(terms + log_weights) / average(log_weights)


def _predictors(model: ir.Model) -> set[str]:
    return model.ancestors(*(root for part in model.densities for root in part.expressions))


def _density_without_clock(
    model: ir.Model, refit: Posterior, columns: list[str], is_target: NDArray[np.bool_]
) -> tuple[Index, Average]:
    """Other outcomes are left out of the table, so that they are simulated as in a forecast."""
    others = [column for outcome in model.outcomes for column in outcome.columns if column not in columns]
    is_target = is_target & np.isin(np.arange(1, len(is_target) + 1), observations_of(model, columns).row_numbers)
    observations, density, _ = new_densities(refit, _table_of(model, is_target).without(others), columns, True, None)
    return np.flatnonzero(is_target)[observations.row_numbers - 1] + 1, density


def _result(
    posterior: Posterior, observations: Observations, plan: Plan, density: Average, verdicts: list[bool]
) -> Backtest:
    steps = plan.steps[observations.row_numbers - 1]
    message = (
        f"Scored: {observations.named} in {counted(len(observations), 'observation')}, at `{plan.clock}` "
        f"{plan.times[steps.min()]} to {plan.times[steps.max()]}. Each is forecast {counted(plan.horizon, 'step')} "
        "ahead, from the earlier rows alone and with its predictors known. `start` chooses the first time."
    )
    notes = [Finding("score-outcome", "note", message), *unsound(verdicts)]
    notes += doubts(observations, np.arange(len(observations)), density)
    return Backtest(
        **shared_fields(
            observations, density.log, math.prod(posterior.chains_and_draws), blocks_of(steps, plan.horizon)
        ),
        p=math.nan,
        warning=any(note.severity == "warning" for note in notes),
        good_k=None,
        mcse=density.mcse,
        horizon=plan.horizon,
        refits=len(verdicts),
        times=observations.labelled(plan.times[steps], plan.clock),
        notes=tuple(notes),
    )


def blocks_of(steps: Index, horizon: int) -> Index:
    """A group for each `horizon` times. Forecasts that overlap, or are for the same time, err together."""
    blocks = np.unique((steps - steps.min()) // horizon, return_inverse=True)[1]
    return blocks if blocks.any() else np.arange(len(steps))
