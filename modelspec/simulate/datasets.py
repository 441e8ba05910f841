"""Whole data sets from the prior or from fixed values, in a form that can be fitted."""

import warnings
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np

from modelspec import ir
from modelspec.functions.operations import Array
from modelspec.ir import Pooled
from modelspec.ir.labels import in_users_coding
from modelspec.ir.rows import on_model_rows
from modelspec.messages import DataError, Problem, SpecError
from modelspec.simulate.blocks import check_cells
from modelspec.simulate.causal_order import with_simulated_causes
from modelspec.simulate.errors import CannotSimulate
from modelspec.simulate.fixed import by_label, users_parameters
from modelspec.simulate.outcomes import as_counts, impossible_values, simulate_outcomes
from modelspec.simulate.prior import draw_prior
from modelspec.simulate.recording import as_recorded
from modelspec.simulate.single_values import with_rows
from modelspec.stats.random_streams import generator
from modelspec.tables import Column, Table


class SimulatedMapping(dict[str, Any]):
    """A data set that is not one table. Like a data frame, it has `attrs`."""

    attrs: dict[str, Any]


class Simulations(Sequence[Any]):
    """Data sets by position, and an outcome's or parameter's values in all by name: `sims[0]`, `sims["y"]`."""

    def __init__(self, model: ir.Model, parameters: Pooled, outcomes: Pooled) -> None:
        self._model, self._outcomes = model, outcomes
        self.attrs = {"parameters": parameters}

    def __len__(self) -> int:
        return len(next(iter(self._outcomes.values())))

    def __getitem__(self, key: Any) -> Any:
        if isinstance(key, str):
            if key not in self._outcomes and key in self.attrs["parameters"]:
                return self.attrs["parameters"][key]
            values = _on_given_rows(self._model, key, self._outcomes[key], axis=1)
            return in_users_coding(self._model, key, as_counts(self._model, key, values))
        if isinstance(key, slice):
            return [self[position] for position in range(len(self))[key]]
        model, draw = self._model, range(len(self))[key]
        data = _as_data(model, as_recorded(model, {name: value[draw] for name, value in self._outcomes.items()}))
        truth = self.attrs["parameters"].items()
        data.attrs = {"parameters": {name: by_label(model, model.dims_of(name), value[draw]) for name, value in truth}}
        return data

    def __repr__(self) -> str:
        return f"<{len(self):,} simulated data sets of {', '.join(self._outcomes)}>"


def simulate(
    model: ir.Model,
    table: Table | None = None,
    fix: Mapping[str, Any] | None = None,
    draws: int = 1,
    seed: int = 0,
) -> Any:
    """One data set: a data frame, or a mapping where the data aren't one table. For more `draws`, a `Simulations`;
    or, where each is only single values, a data frame with a row for each. `.attrs["parameters"]` has the values used.

    `table` is the one that `model` was analysed with.
    """
    if not model.outcomes:
        fix_it = "Add a line such as `y ~ Normal(mu, sigma)`."
        raise SpecError(Problem("no-outcome", "The model has no outcome to simulate.", fix=fix_it))
    if table is not None and table.length and _has_single_values(model):
        model = with_rows(model, table.length)
    model = with_simulated_causes(model)
    check_cells(model, model.variables.keys() - {one.name for one in model.definitions}, draws, "Ask for fewer draws.")
    try:
        pooled = draw_prior(model, draws, generator(seed, "prior"), fix)
        outcomes = simulate_outcomes(model, pooled, generator(seed, "prior predictive"), draws=draws)
    except CannotSimulate as error:
        advice = "Give proper priors and named distributions, or set parameters with `fix=`."
        raise error.as_mistake(model, advice) from None
    _check_possible(model, pooled | outcomes)
    evaluator = ir.Evaluator(model, pooled)
    parameters = {name: evaluator.variable(name) for name in users_parameters(model)}
    model = model if table is None else _with_other_columns(model, table)
    simulations = Simulations(model, parameters, outcomes)
    if draws == 1:
        return simulations[0]
    if not _has_single_values(model):
        return simulations
    frame = _as_data(model, {name: np.broadcast_to(one, draws) for name, one in as_recorded(model, outcomes).items()})
    frame.attrs = {"parameters": {name: value.tolist() for name, value in parameters.items()}}
    return frame


def _has_single_values(model: ir.Model) -> bool:
    return not any(
        model.dims_of(name) for name in (*model.data, *(name for one in model.outcomes for name in one.columns))
    )


def _with_other_columns(model: ir.Model, table: Table) -> ir.Model:
    """Columns that the spec doesn't name go along, for other models to use. Unreadable ones are passed over."""
    rows = [axis for axis in model.axes.values() if axis.kind == "rows"]
    read = {*model.owners, *model.data, *(column.name for column in model.inputs.columns.values())}
    data, columns = dict(model.data), dict(model.inputs.columns)
    for header in [header for header in table.names if header not in read and table.length and len(rows) == 1]:
        with suppress(DataError):
            column = columns[header] = table.column(header)
            if column.values.shape == (table.length,):
                data[header] = ir.Values(
                    header, on_model_rows(model, column.values, rows[0]), (rows[0].name,), column.levels
                )
    return replace(model, data=data, inputs=replace(model.inputs, columns=columns))


def _check_possible(model: ir.Model, values: Pooled) -> None:
    for outcome in model.outcomes:
        share = impossible_values(outcome, ir.Evaluator(model, values)).mean()
        message = (
            f"{share:.1%} of the simulated values of `{outcome.name}` are missing: their arguments are impossible."
        )
        fix = "Keep each argument in its range, with a link such as `log(rate) = ...`, or with other parameter values."
        if share == 1:
            raise SpecError(Problem("impossible-argument", message, outcome.span, fix), model.spec.source)
        if share:
            warnings.warn(f"{message} {fix}", stacklevel=4)


def _as_data(model: ir.Model, values: Mapping[str, Array]) -> Any:
    import pandas as pd

    columns = {name: _as_given(model, name, _on_given_rows(model, name, value)) for name, value in values.items()}
    shapes = {np.shape(value) for value in columns.values()}
    if shapes == {()}:
        return pd.DataFrame({name: [value] for name, value in columns.items()})
    return pd.DataFrame(columns) if len(shapes) == 1 and len(shapes.pop()) == 1 else SimulatedMapping(columns)


def _on_given_rows(model: ir.Model, name: str, values: Array, axis: int = 0) -> Array:
    """Without the rows that stand for absent times."""
    clock = model.clock
    if clock is None or not clock.added or model.dims_of(name)[:1] != (clock.rows,):
        return values
    return values.take(np.arange(len(clock.steps) - clock.added), axis)


def _as_given(model: ir.Model, name: str, values: Array) -> Any:
    import pandas as pd

    column = model.inputs.columns.get(name, Column(name, values))
    if column.levels and values.ndim == 1 and (column.categorical or name in model.owners):
        codes = np.where(np.isnan(values), -1, values).astype(int)
        return pd.Categorical.from_codes(codes, list(column.levels), ordered=column.ordered)
    given = np.array(
        in_users_coding(model, name, np.asarray(values)) if column.levels else as_counts(model, name, values)
    )
    return given if given.ndim else given.item()
