"""Fitted survival curves for each arm, over their Kaplan-Meier estimates."""

from dataclasses import dataclass
from functools import partial

import numpy as np
from matplotlib.artist import Artist
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from numpy.typing import NDArray

from modelspec import ir
from modelspec.checks.subsets import thinned
from modelspec.display.plots.canvas import DATA, FAINT, POSTERIOR, SERIES, finished, groups_note, label, panels
from modelspec.display.plots.columns import PlottedColumn, Response, responses
from modelspec.display.plots.lifetimes import Lifetimes, censored_outcomes, entries_of, from_birth, lifetimes_of
from modelspec.display.plots.new_groups import ORDERS, weighted_runs
from modelspec.display.plots.request import MOST_DRAWS, Request, named
from modelspec.ir.facts.censoring import on_scale_of_lines
from modelspec.ir.facts.ties import ties_of
from modelspec.predict import SomeDraws, draws_on_rows
from modelspec.simulate.blocks import count_draws
from modelspec.simulate.frozen import Frozen
from modelspec.simulate.outcomes import by_case

POINTS = 60
MOST_ROWS = 1000  # distinct ones, in an arm. A random sample of so many has its mean survival right to about 0.01
MOST_CELLS = 200_000  # rows by draws, at one time
FEWEST_DRAWS = 200  # for the ends of a band
MOST_MARKS = 200  # of censoring, in an arm: more of them only thicken the line


@dataclass(frozen=True, eq=False)
class _Rows:
    """The rows that stand for an arm, and for how many each stands."""

    index: NDArray
    counts: NDArray
    is_sample: bool = False


def survival(request: Request) -> Figure:
    """An arm's curve is averaged over its own rows, with their own predictors, as Kaplan-Meier's is."""
    outcomes = request.outcomes()
    censored = [outcome for outcome in outcomes if outcome in censored_outcomes(request.model)]
    response = responses(request.model, censored or outcomes, request.outcome)[-1]
    lifetimes = lifetimes_of(response)
    arms, notes = _arms(request, response, lifetimes.observed)
    canvas = panels(1, request.ax)
    panel, end = canvas.axes[0], np.nanmax(response.model.observed(response.outcome)[lifetimes.observed])
    for colour, (name, rows) in zip(SERIES, arms.items(), strict=False):
        times = _times(lifetimes.entries[rows], end, response.is_whole)
        start = times[0]
        chosen = _representatives(request, response, lifetimes, rows)
        if chosen.is_sample:
            notes.append(f"fitted for a random {MOST_ROWS:,} rows of each large arm")
        draws = _fitted(request, response, chosen, times)
        lower, upper = request.band(draws)
        is_stepped = response.is_whole and len(times) > end - start  # every whole number has its point
        panel.fill_between(times, lower, upper, step="post" if is_stepped else None, color=colour, alpha=0.2, lw=0)
        style = "steps-post" if is_stepped else "default"
        panel.plot(times, draws.mean(axis=0), drawstyle=style, color=colour, linewidth=2, label=label(name) or "fitted")

        shade, steps = colour if name else DATA, np.unique([start, *lifetimes.times[rows]])
        heights = lifetimes.kaplan_meier(rows, steps)
        panel.step(steps, heights, where="post", color=shade, linewidth=0.9, label=f"_Kaplan-Meier {label(name)}")
        marks = np.unique(lifetimes.times[rows & lifetimes.censored])
        if len(marks) <= MOST_MARKS:
            panel.plot(marks, lifetimes.kaplan_meier(rows, marks), "|", color=shade, markersize=6)
    panel.set(xlabel=label(response.name), ylabel="share surviving", ylim=(0, 1.02))
    panel.set_xlim(left=max(lifetimes.entries[lifetimes.observed].min(), 0))
    if (lifetimes.entries[lifetimes.observed] > 0).any():
        notes.append("with delayed entry: given survival to the curve's first entry")
    legend: dict[str, Artist] = {}
    legend[f"{request.percent} interval"] = Patch(color=FAINT if len(arms) > 1 else POSTERIOR, alpha=0.3, linewidth=0)
    legend["Kaplan-Meier"] = Line2D([], [], color=DATA, linewidth=0.9)
    if lifetimes.censored.any():
        legend["censored"] = Line2D([], [], color=DATA, marker="|", linestyle="")
    groups = groups_note(request.groups or "fitted", response.group_columns)
    return finished(canvas, "Fitted survival, over Kaplan-Meier", groups, *dict.fromkeys(notes), legend=legend)


def _times(entries: NDArray, end: float, is_whole: bool) -> NDArray:
    """The times at which a curve is worked out: closest at first, where it is steepest, and wherever rows enter."""
    start = max(entries.min(), -1 if is_whole else 0)
    shares = np.linspace(0, 1, POINTS)
    arrivals = np.quantile(np.maximum(entries, start), shares, method="higher")
    times = np.append(start + (end - start) * shares**1.5, arrivals)
    return np.unique(times.round() if is_whole else times)


def _arms(request: Request, response: Response, observed: NDArray) -> tuple[dict[str, NDArray], list[str]]:
    """The rows of each arm, and notes. By default the arms are the predictor with the fewest labels."""
    columns = dict(response.splitters)
    fixed = [name for name in columns if name not in response.group_columns and response.predictors[name].is_label]
    fixed = [name for name in fixed if len(columns[name].distinct) <= len(SERIES)]
    for name, spare in response.model.spare.items():
        if spare.levels and spare.dims == (response.axis,):
            columns[name] = PlottedColumn(name, spare.values, spare.levels, True)
    if request.by:
        by = named("by", request.by, list(columns))
    else:
        by = min(fixed, key=lambda name: len(columns[name].distinct), default="")
    if not by:
        return {"": observed}, []
    column, note = columns[by].commonest(len(SERIES))
    arms = {f"{by} = {column.text(value)}": observed & (column.values == value) for value in column.distinct}
    return {name: rows for name, rows in arms.items() if rows.any()}, [note]


def _representatives(request: Request, response: Response, lifetimes: Lifetimes, rows: NDArray) -> _Rows:
    """Rows with the same predictors are worked out once."""
    model, axis, index = response.model, response.axis, np.flatnonzero(rows)
    if axis in ties_of(model).in_fit:
        return _Rows(np.arange(len(rows)), rows.astype(float))
    counts: NDArray = np.ones(len(index))
    has_own_values = any(
        parameter.name in response.reads and (axis in parameter.dims or parameter.imputes)
        for parameter in model.parameters
    )
    read = [column for name, column in model.data.items() if name in response.reads and column.dims[:1] == (axis,)]
    cells = np.column_stack(
        [lifetimes.entries[index], *(column.values[index].reshape(len(index), -1) for column in read)]
    )
    if not has_own_values and not np.isnan(cells).any():
        _, first, counts = np.unique(cells, axis=0, return_index=True, return_counts=True)
        index = index[first]
    if len(index) <= MOST_ROWS:
        return _Rows(index, counts)
    earliest = np.flatnonzero(rows)[lifetimes.entries[rows].argmin()]  # so that someone is at risk from the start
    sample = request.rng("rows").permutation(np.flatnonzero(rows))[: MOST_ROWS - 1]
    return _Rows(np.append(sample, earliest), np.ones(MOST_ROWS), is_sample=True)


def _fitted(request: Request, response: Response, rows: _Rows, times: NDArray) -> NDArray:
    """(draw, time) of what Kaplan-Meier estimates: over each step, the share of those at risk who get through.

    With no delayed entry, that is the mean of the rows' own survival.
    """
    model, axis, seed = response.model, str(response.axis), request.subject.seed
    cells = len(rows.index) * (ORDERS[1] if request.groups == "new" else 1)
    values = thinned(request.posterior.pooled, int(np.clip(MOST_CELLS // cells, FEWEST_DRAWS, MOST_DRAWS)))
    if axis not in ties_of(model).in_fit:
        model, values = ir.take_rows(model, axis, rows.index), ir.take_draws(model, axis, rows.index, values)
    draws = SomeDraws(model, values, (1, count_draws(values)), seed)
    predictive = draws_on_rows(draws, [response.name], groups=request.groups or "fitted", seed=seed)
    (own,) = responses(predictive.model, [response.outcome], response.name)
    entries, outcome, counted = entries_of(own), from_birth(own.outcome), rows.counts > 0
    has_entered = (entries <= times[:, None])[:, counted] * rows.counts[counted]
    at_risk, through = np.zeros((2, len(times), predictive.draws))
    for evaluator, weight in weighted_runs(predictive, own):
        at_entry = _log_survival(outcome, evaluator, entries)[:, counted]
        for step, time in enumerate(times):
            alive = np.exp(np.minimum(_log_survival(outcome, evaluator, np.array([time]))[:, counted] - at_entry, 0))
            at_risk[step] += weight * alive @ has_entered[step]
            through[step] += weight * alive @ has_entered[max(step - 1, 0)]
    before = np.vstack([np.full(predictive.draws, has_entered[0].sum()), at_risk[:-1]])
    return np.cumprod(np.where(before == 0, 0, through / before), axis=0).T


def _log_survival(outcome: ir.Outcome, evaluator: ir.Evaluator, times: NDArray) -> NDArray:
    """(draw, row) of the log chance of outliving one time, or each row's own."""
    return by_case(outcome, evaluator, partial(_log_upper_tail, on_scale_of_lines(outcome, times)[None]))[outcome.name]


def _log_upper_tail(value: NDArray, distribution: Frozen) -> NDArray:
    is_finite = np.isfinite(value)
    return np.where(is_finite, distribution.log("lccdf", np.where(is_finite, value, 1)), 0)
