"""Predictions at later times: the spec is read again with the new rows added, and stepped on from the fitted values."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from modelspec import ir
from modelspec.frontend import analyse
from modelspec.frontend.first_steps import columns_of
from modelspec.functions.operations import Array
from modelspec.inference.posterior import Posterior
from modelspec.ir import Pooled
from modelspec.ir.facts.lagged_rows import has_lags, reads_past, rows_read
from modelspec.ir.facts.ties import ties_of
from modelspec.ir.substitution import substituted
from modelspec.messages import NOWHERE, DataError, Finding, Problem, listing
from modelspec.predict.last_steps import LastSteps, fitted_states, last_steps
from modelspec.predict.other_rows import NewTable, Rebound, as_fitted, upstream_columns
from modelspec.predict.other_rows.new_elements import REFIT
from modelspec.predict.predictive import DrawsByRow, Rows, SomeDraws, Task
from modelspec.simulate.blocks import in_blocks, widest
from modelspec.simulate.errors import CannotSimulate
from modelspec.simulate.forward import Forward
from modelspec.simulate.past import formulas_of, with_simulated_past
from modelspec.stats.random_streams import generator
from modelspec.tables import Column, Table
from modelspec.tables.time_steps import time_steps


@dataclass(frozen=True, eq=False)
class LaterRows:
    """`whole` is the model on the fitted rows, then on the table's `rows`, and then on any steps between them.

    `rebound` has it on the table's rows alone. The definitions that are `asked` are to be worked out on those.
    In `as_given` the lags read the data, and not simulated values. Of a long history, `whole` has only the `last` rows.
    """

    whole: ir.Model
    rows: slice
    rebound: Rebound
    asked: frozenset[str]
    as_given: ir.Model
    last: LastSteps | None


def later_rows(new: NewTable, names: Sequence[str], scored: bool = False) -> LaterRows:
    """The model at the table's times. An outcome that another line reads is held at any values in the table.

    If they are to be `scored`, so is every outcome.
    """
    fitted = new.model
    outcomes = [column for outcome in fitted.outcomes for column in outcome.columns]
    held = set(filter(new.has, outcomes if scored else upstream_columns(fitted)))
    assert fitted.clock is not None
    whole, count = _with_new_rows(fitted, new, held)
    assert whole.clock is not None
    axis, first = fitted.clock.rows, len(fitted.clock.steps)
    simulated = with_simulated_past(whole)
    if problems := [*_new_labels(fitted, whole), *_lacking_predictors(simulated, first)]:
        raise DataError(problems, whole.spec.source)
    model = _without_past(ir.take_rows(whole, axis, np.arange(first, first + count)), whole, first)
    axes = {**fitted.axes, **model.axes, axis: replace(model.axes[axis], labels=np.arange(1, count + 1))}
    added = {own.name: own for own in fitted.definitions if own.name not in whole.variables or _is_summary(fitted, own)}
    if unread := sorted(fitted.ancestors(*(own.value for own in added.values())) - {*model.data, *fitted.owners}):
        message = f"A forecast has only the model's own columns, and `{unread[0]}` is not one."
        raise DataError(Problem("missing-column", message, fix="Work it out from `predict(data).draws`."))
    assert model.clock is not None
    model = replace(model, clock=replace(model.clock, added=0))
    rebound = as_fitted(replace(model, axes=axes, variables={**model.variables, **added}), names, held)
    for name in list(rebound.needs.data):
        if np.isnan(model.data[name].values).all():  # its past is the fit's, and no input
            del rebound.needs.data[name]
    for name in (*fitted.clock.unit_names, fitted.clock.name):
        rebound.needs.data.setdefault(name, NOWHERE)
    if last := last_steps(simulated, np.arange(first, len(whole.clock.steps))):
        simulated, first = last.model, len(last.rows)
    return LaterRows(simulated, slice(first, first + count), rebound, frozenset(added), _with_gaps_filled(whole), last)


def _with_gaps_filled(model: ir.Model) -> ir.Model:
    """The model with a parameter for the gaps that lags read in a joint line's columns, which nothing else imputes."""
    axes, variables, filled = dict(model.axes), dict(model.variables), {}
    for outcome in model.outcomes:
        for column in outcome.columns if len(outcome.columns) > 1 and not outcome.imputed else ():
            name, values = f"{column}: gaps", model.data[column]
            if (gaps := np.isnan(values.values)).any():
                axes[name] = ir.Axis(name, "missing", axes[values.dims[0]].labels[gaps])
                variables = {
                    name: ir.Parameter(name, (name,), ir.FLAT, outcome.span, hidden=True, imputes=column)
                } | variables
                filled[column] = ir.apply("fill", ir.Data(column, rank=1), ir.Ref(name, rank=1))
    if not filled:
        return model
    model = replace(model, axes=axes, variables=variables)
    return substituted(model, lambda node: filled.get(node.name, node) if isinstance(node, ir.Data) else node)


def _without_past(model: ir.Model, whole: ir.Model, first: int) -> ir.Model:
    """The model on the rows of `whole` from `first`, with NaN for what it reads of others, so that shapes agree."""
    assert model.clock is not None and whole.clock is not None
    count, total = len(model.clock.steps), len(whole.clock.steps)

    def on_own_rows(node: ir.Expr) -> ir.Expr:
        match node:
            case ir.Recursion():
                return ir.const(np.full((count, len(node.names)), np.nan))
            case ir.Lag(base, (positions,)):
                return node.with_operands((base, ir.const(np.full((count,) * positions.rank, np.nan))))
            case ir.Const(value) if value.shape == (total,):
                return ir.const(value[first : first + count])
        return node

    return substituted(model, on_own_rows)


def _is_summary(model: ir.Model, definition: ir.Definition) -> bool:
    """Whether it is a figure such as `sum(mu)`, which no density reads, and which follows the rows asked about."""
    fitted = model.ancestors(*(root for part in model.densities for root in part.expressions))
    is_beside_fit = not definition.is_parameter and definition.name not in fitted
    return (
        is_beside_fit and not model.row_axis(definition.dims) and not any(map(reads_past, ir.nodes(definition.value)))
    )


class Forecast(DrawsByRow):
    """Draws on later rows, with every step up to each of them simulated."""

    def __init__(self, posterior: Posterior | SomeDraws, later: LaterRows, seed: int | None) -> None:
        self.fitted, self.pooled = posterior.model, posterior.pooled
        self.whole, self.rows, self.rebound, self.model = later.whole, later.rows, later.rebound, later.rebound.model
        self.asked, self.as_given, self.last = later.asked, later.as_given, later.last
        self.seed = posterior.seed if seed is None else seed
        self.chains_and_draws = posterior.chains_and_draws
        self.draws = self.chains_and_draws[0] * self.chains_and_draws[1]

    def note(self, new: NewTable) -> Finding:
        """Says what the rows are, and what became of the outcomes in their table."""
        clock = self.whole.clock
        assert clock is not None
        times = times_of(self.whole)[np.unique(clock.steps[self.rows])].astype(str).tolist()
        span = f"{times[0]} to {times[-1]}" if len(times) > 2 else listing(times)
        message = f"A forecast for `{clock.name}` {span}: every step up to each time is simulated."
        if held := [f"`{name}`" for name in sorted(self.rebound.held)]:
            message += f" {listing(held)} is held at the given values."
        columns = [column for outcome in self.whole.outcomes for column in outcome.columns]
        if unused := [f"`{name}`" for name in columns if new.has(name) and name not in self.rebound.held]:
            message += f" The given values of {listing(unused)} are not used."
        return Finding("predict-forecast", "note", message)

    def is_tied(self, axis: str) -> bool:
        return True

    def run(self, task: Task, axis: str | None = None, rows: Rows | None = None, draws: int | None = None) -> Pooled:
        """A result is cut to the table's rows if the `axis` is theirs, or else if it is a variable along them."""

        def on_new_rows(forward: Forward) -> Pooled:
            return {name: self._cut(name, value, axis) for name, value in task(forward).items()}

        return self._in_blocks(on_new_rows, draws or self.draws)

    def get(self, names: Sequence[str]) -> Pooled:
        """All the draws of some variables. A question's definitions are worked out on the table's rows alone."""
        added = [own.value for own in self.model.definitions if own.name in self.asked]
        read = {*names, *(node.name for node in ir.nodes(*added) if isinstance(node, ir.Ref))} - self.asked
        evaluator = ir.Evaluator(self.model, self.run(lambda forward: forward.get(sorted(read))))
        found = {name: evaluator.variable(name) for name in names}
        return {name: np.broadcast_to(value, (self.draws, *value.shape[1:])) for name, value in found.items()}

    def parameters(self, path: int) -> Pooled:
        """The draws for the model `as_given`, with its new unknowns simulated. Each `path` has other noise."""
        parameters = self.as_given.parameters
        names = [parameter.imputes or parameter.name for parameter in parameters]

        def simulated(forward: Forward) -> Pooled:
            forward.prepare(names)
            values = {name: forward.evaluator.variable(name) for name in names}
            return {name: np.broadcast_to(value, (forward.draws, *value.shape[1:])) for name, value in values.items()}

        found = self._in_blocks(simulated, self.draws, path)
        for parameter in parameters:
            if parameter.imputes:
                column = found.pop(parameter.imputes)
                drawn = column[:, np.isnan(self.whole.data[parameter.imputes].values)]
                found[parameter.name] = drawn if self.last is None else self._with_earlier_gaps(parameter, drawn)
        return found

    def _with_earlier_gaps(self, parameter: ir.Parameter, drawn: Array) -> Array:
        """All the imputed values of a column, from the fit's and those `drawn` in the last rows."""
        gaps, column = self.as_given.axes[parameter.dims[0]].labels, self.whole.data[str(parameter.imputes)]
        values = np.full((self.draws, len(gaps)), np.nan)
        if (fitted := self.pooled.get(parameter.name)) is not None:
            values[:, : fitted.shape[1]] = fitted
        values[:, np.isin(gaps, self.whole.axes[column.dims[0]].labels)] = drawn
        return values

    def _cut(self, name: str, values: Array, axis: str | None) -> Array:
        assert self.whole.clock is not None
        dims = self.whole.dims_of(name) if name in self.whole.owners else (axis,)
        return values[:, self.rows] if dims[:1] == (self.whole.clock.rows,) else values

    def _in_blocks(self, task: Task, draws: int, path: int = 0) -> Pooled:
        rng = generator(self.seed, f"forecast {path}")

        def stepped(block: Pooled, count: int) -> Pooled:
            given, partial = self._carried_over(block)
            return task(Forward(self.whole, given, count, rng, partial=partial))

        pooled = {name: value[:draws] for name, value in (self.pooled | self._on_last_rows).items()}
        try:
            return in_blocks(pooled, draws, widest(self.whole, self.whole.variables), stepped)
        except CannotSimulate as error:
            raise error.as_mistake(self.whole, REFIT) from None

    @cached_property
    def _on_last_rows(self) -> Pooled:
        """The outcomes and the states of recursions, in the few fitted rows that are kept of a long history."""
        last, fitted = self.last, self.fitted
        if last is None:
            return {}
        assert fitted.clock is not None
        axis = fitted.clock.rows
        outcomes = [outcome for outcome in fitted.outcomes if axis in outcome.dims[:1]]

        columns = [name for outcome in outcomes for name in outcome.columns]
        on_rows = ir.Evaluator(
            ir.take_rows(fitted, axis, last.rows), ir.take_draws(fitted, axis, last.rows, self.pooled)
        )
        values = {name: on_rows.variable(name) for name in columns}
        for state, found in fitted_states(fitted, self.pooled, list(last.states), last.rows).items():
            values[last.states[state]] = np.pad(found, ((0, 0), (0, self.whole.axes[axis].size - len(last.rows))))
        return values

    def _carried_over(self, pooled: Pooled) -> tuple[Pooled, Pooled]:
        """The variables that the fit settles whole, and those that it settles in part, with NaN for the rest."""
        evaluator, given, partial = ir.Evaluator(self.fitted, pooled), {}, {}
        filling = {outcome.imputed for outcome in self.whole.outcomes}
        names = [parameter.name for parameter in self.whole.parameters if parameter.name not in filling]
        for name in names + [column for outcome in self.whole.outcomes for column in outcome.columns]:
            fitted, shape = evaluator.variable(name), self.whole.shape(self.whole.dims_of(name))
            if fitted.shape[1:] == shape:
                given[name] = fitted
                continue
            partial[name] = np.full((len(fitted), *shape), np.nan)
            if name in self.whole.data:
                partial[name][:] = self.whole.data[name].values
            partial[name][tuple(map(slice, fitted.shape))] = fitted
        return given, partial


def times_of(model: ir.Model) -> NDArray:
    """The time of each step, as a person reads it."""
    assert model.clock is not None
    return model.clock.calendar.shown(model.axes[model.clock.axis].labels)


def is_forecast(new: NewTable) -> bool:
    """Whether the table's rows are to be had by stepping on from the fitted ones."""
    return needs_steps(new) and not is_fitted_table(new)


def needs_steps(new: NewTable) -> bool:
    """Whether the table's rows can be had only by stepping: the model has lags, or they are at other times."""
    model, clock = new.model, new.model.clock
    if clock is None:
        return False
    if clock.rows in ties_of(model).in_fit or not new.has(clock.name):
        return True
    column = new.column(clock.name)
    times = (
        np.array(column.levels)[column.values[~np.isnan(column.values)].astype(np.intp)]
        if column.levels
        else column.values
    )
    return not np.isin(times, model.axes[clock.axis].labels).all()


def is_fitted_table(new: NewTable) -> bool:
    """Whether the table is the one that was fitted, as far as its columns go."""
    columns = new.model.inputs.columns
    given = [name for name, column in columns.items() if new.header(name) and column.values.ndim]
    levels = {name: new.model.data[name].levels for name in given if name in new.model.data}
    for name in given:
        fitted, own = columns[name], new.column(name)
        values = fitted.values
        if fitted.levels and fitted.levels != levels.get(name, fitted.levels):  # dates, with absent ones put in
            codes = {level: code for code, level in enumerate(own.levels or ())}
            values = np.array([codes[level] for level in fitted.levels])[values.astype(np.intp)]
        if not np.array_equal(own.values, values, equal_nan=True):
            return False
    return bool(given)


def _with_new_rows(fitted: ir.Model, new: NewTable, held: set[str]) -> tuple[ir.Model, int]:
    """The model with the table's rows after the fitted ones, and how many they are."""
    clock = fitted.clock
    assert clock is not None
    for name in (*clock.unit_names, *(() if clock.by_position else (clock.name,))):
        if not new.has(name):
            raise DataError(new.absent(name, None, "says whose row it is, and when"))
    _check_single_values(fitted, new)
    by_row = [
        name for name in fitted.inputs.columns if name in fitted.data and fitted.dims_of(name)[:1] == (clock.rows,)
    ]
    formulas = [column.formula for name, column in fitted.data.items() if column.formula and name not in held]
    predicted = {column for outcome in fitted.outcomes for column in outcome.columns} - held
    predicted |= fitted.ancestors(*formulas) - fitted.ancestors(
        *(root for part in fitted.densities for root in part.expressions)
    )
    given = {name: new.column(name) for name in by_row if new.has(name) and name not in predicted}
    if clock.by_position:
        given[clock.name] = new.column(clock.name) if new.has(clock.name) else _next_positions(fitted, new, given)
    count = max(column.values.size if column.values.ndim < 2 else len(column.values) for column in given.values())
    columns = columns_of(fitted)
    for name in dict.fromkeys([*by_row, clock.name]):
        old = columns[name]
        values, shape = given[name].values if name in given else np.nan, (count, *old.values.shape[1:])
        if np.size(values) > 1 and np.shape(values) != shape:
            message = f"`{name}` has the shape {np.shape(values)} in the new data, and {shape} is needed."
            raise DataError(Problem("shape-mismatch", message, fix="Give one value of each column for each row."))
        joined = np.concatenate([old.values, np.broadcast_to(values, shape)])
        levels = given[name].levels if name in given else old.levels
        columns[name] = replace(old, values=joined, levels=levels)
    _check_later(fitted, columns)
    table = Table(columns.items())
    return analyse(fitted.spec, table, learnt=fitted.inputs.learnt, checks=False, to_forecast=True), count


def _check_single_values(fitted: ir.Model, new: NewTable) -> None:
    """A single value of the fitted data holds for the past too, so a table can't change it for the future alone."""
    for name, column in fitted.inputs.columns.items():
        is_single = name in fitted.data and name not in fitted.owners and not fitted.dims_of(name)
        if is_single and new.has(name) and np.any(new.column(name).values != column.values):
            message = f"`{name}` was a single value in the fit, and a forecast can't change it."
            raise DataError(Problem("shape-mismatch", message, fix="Leave it out, or fit with it as a column."))


def _next_positions(fitted: ir.Model, new: NewTable, given: dict[str, Column]) -> Column:
    """For a clock that is no column: each new row follows the last one of its unit."""
    clock = fitted.clock
    assert clock is not None
    count = new.table.length or max((column.values.size for column in given.values()), default=1)
    units = [[*fitted.data[name].values, *np.broadcast_to(given[name].values, count)] for name in clock.unit_names]
    seen: dict[tuple, int] = {}
    positions = []
    for unit in zip(*units, strict=True) if units else [()] * (len(clock.steps) + count):
        seen[unit] = seen.get(unit, 0) + 1
        positions.append(seen[unit])
    return Column(clock.name, np.array(positions[-count:], float))


def _check_later(fitted: ir.Model, columns: dict[str, Column]) -> None:
    """The new rows must keep the fitted steps as they are. With lags, each must follow the fitted rows of its unit."""
    clock = fitted.clock
    assert clock is not None
    steps, _ = time_steps(columns[clock.name])
    size, times = len(clock.steps), times_of(fitted)
    is_wrong = not np.array_equal(steps[:size], clock.steps)
    if has_lags(fitted) and not is_wrong:
        keys = np.stack([np.zeros(len(steps)), *(columns[name].values for name in clock.unit_names)])
        units = np.unique(keys, axis=1, return_inverse=True)[1].ravel()
        last = np.full(units.max() + 1, steps.max())
        last[units[:size]] = 0
        np.maximum.at(last, units[:size], clock.steps)
        is_wrong = bool(np.any(steps[size:] <= last[units[size:]]))
    if is_wrong:
        whose = ", and be of the fitted units" if clock.unit_names else ""
        message = (
            f"The fitted times of `{clock.name}` run from {times[0]} to {times[-1]}. "
            f"New rows must come later, on the same steps{whose}."
        )
        raise DataError(Problem("not-later", message, fix="For the fitted rows, one step ahead, pass no data."))


def _new_labels(fitted: ir.Model, whole: ir.Model) -> Iterator[Problem]:
    assert fitted.clock is not None
    for name, axis in fitted.axes.items():
        if axis.kind != "labels" or name == fitted.clock.axis:
            continue
        if added := sorted(set(whole.axes[name].labels.tolist()) - set(axis.labels.tolist())):
            message = f"`{axis.column}` has new labels ({listing(added)}), and a forecast is for the fitted ones."
            yield Problem("unknown-label", message, fix=REFIT)


def _lacking_predictors(whole: ir.Model, first: int) -> Iterator[Problem]:
    """Columns that a step from row `first` on needs, and doesn't have."""
    clock = whole.clock
    assert clock is not None
    is_new = np.arange(len(clock.steps)) >= first
    roots = [root for outcome in whole.outcomes if clock.rows in outcome.dims for root in formulas_of(whole, outcome)]
    priors = [root for parameter in whole.parameters for root in whole.prior_expressions(parameter)]
    needed: dict[str, NDArray[np.bool_]] = {}
    for name, rows in [*rows_read(whole, roots, is_new).items(), *rows_read(whole, priors, None).items()]:
        if name not in whole.owners and whole.dims_of(name)[:1] == (clock.rows,):
            gaps = np.isnan(whole.data[name].values).reshape(len(is_new), -1).any(axis=1)
            needed[name] = needed.get(name, False) | (gaps & (is_new if rows is None else rows))
    for name, rows in needed.items():
        if rows.any():
            times = listing(times_of(whole)[np.unique(clock.steps[rows])].astype(str).tolist())
            message = f"A forecast simulates every step, and needs `{name}` at `{clock.name}` {times}."
            fix = f"Pass data with `{name}` at each of those times, or give it a `~` line so that it is forecast too."
            yield Problem("future-predictors", message, fix=fix)
