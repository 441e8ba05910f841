"""Groups whose own columns are given other values: each keeps its deviation, and moves with its centre."""

import math
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from modelspec import ir
from modelspec.ir.labels import label_text
from modelspec.messages import DataError, Problem, listing
from modelspec.predict.other_rows.by_row import ByRow, Lookups
from modelspec.predict.other_rows.needs import Needs
from modelspec.predict.other_rows.new_labels import label_positions
from modelspec.predict.other_rows.new_table import NewTable
from modelspec.tables import Column

_EVERY_LINE = (ir.Definition, ir.Parameter)


def with_moved_groups(model: ir.Model, new: NewTable, needs: Needs) -> tuple[ir.Model, NewTable]:
    """The model in which a column that was taken once for each label is read from each row, if the rows disagree.

    With `a[g] ~ Normal(m + b * u, s)`, a row whose `u` is 1 more than its group's has the effect `a[g] + b`.
    The table comes back with that column's gaps filled from the groups.
    """
    if not any(table.source and new.has(table.source) for table in model.data.values()):
        return model, new
    reached = model.ancestors(*needs.expressions, through=_EVERY_LINE)
    priors = [line for line in model.factors if model.ancestors(line.value) & reached & model.variables.keys()]
    in_factors = model.ancestors(*(part for line in priors for part in line.expressions))
    conflicts: dict[str, str] = {}
    for name in sorted((reached | in_factors) & model.data.keys()):
        table = model.data[name]
        if table.source and new.has(table.source) and (found := _conflict(model, table, new)):
            conflicts[name], filled = found
            new = new.with_column(table.source, filled)
    if not conflicts:
        return model, new
    moving = _Moved(model, conflicts)
    moved = moving.rewritten(set(needs.expressions))
    for name, conflict in conflicts.items():
        if name not in moving.read_from_rows or (name in in_factors and name not in reached):
            fix = f"Leave `{model.data[name].source}` out, or use a new label and `new_groups=True`."
            message = f"{conflict}, and what is asked for has no way to follow it row by row."
            raise DataError(Problem("varies-within-label", message, needs.data.get(name), fix))
    return moved, new


class _Moved(ByRow):
    def __init__(self, model: ir.Model, conflicts: dict[str, str]) -> None:
        super().__init__(model)
        self.conflicts = conflicts
        self.read_from_rows: set[str] = set()

    def changes(self, expression: ir.Expr) -> bool:
        return not self.conflicts.keys().isdisjoint(self.model.ancestors(expression, through=_EVERY_LINE))

    def reads_from_rows(self, table: ir.Values) -> bool:
        if table.name in self.conflicts:
            self.read_from_rows.add(table.name)
        return table.name in self.conflicts

    def parameter(self, parameter: ir.Parameter, at: Lookups) -> ir.Variable:
        prior, is_vector = parameter.prior, len(parameter.dims) == 1
        if not isinstance(prior, ir.Plain):
            raise self._no_meaning(parameter)
        family = prior.record
        is_logged = family.is_normal_on == "log"
        location, scale = (0, 1) if is_logged else (family.location, family.scale)
        moving = {position for position, argument in enumerate(prior.arguments) if self.changes(argument)}
        is_restricted = parameter.ordered or parameter.lower > family.support.lower or parameter.upper < math.inf
        if is_restricted or math.isfinite(family.support.upper) or not moving <= {location, scale}:
            raise self._no_meaning(parameter)
        as_fitted = _Moved(self.model, {})

        def before_and_after(position: int) -> tuple[ir.Expr, ir.Expr]:
            argument = prior.arguments[position]
            return as_fitted.lifted(argument, at, is_vector), self.lifted(argument, at, is_vector)

        value = self.fitted(ir.Ref(parameter.name, rank=len(parameter.dims)), at)
        value = ir.apply("log", value) if is_logged else value
        old_centre, new_centre = (ir.const(0), ir.const(0)) if location is None else before_and_after(location)
        deviation = value - old_centre
        if scale is not None and scale in moving:
            old_scale, new_scale = before_and_after(scale)
            deviation = deviation * new_scale / old_scale
        value = ir.apply("exp", new_centre + deviation) if is_logged else new_centre + deviation
        return ir.Definition(parameter.name, parameter.dims, value, parameter.span)

    def _no_meaning(self, parameter: ir.Parameter) -> DataError:
        name = min(self.conflicts.keys() & self.model.ancestors(*parameter.expressions, through=_EVERY_LINE))
        message = (
            f"{self.conflicts[name]}. The group's effect can't move with it, "
            "because this prior is not a centre and a deviation from it."
        )
        fix = "Use a new label and `new_groups=True`. Or give the effect a Normal prior, on the scale of a link."
        return DataError(Problem("varies-within-label", message, parameter.span, fix))


def _conflict(model: ir.Model, table: ir.Values, new: NewTable) -> tuple[str, Column] | None:
    """Where the new rows first disagree with their label's value, in words; and the column with its gaps filled."""
    column = new.column(str(table.source))
    axes = _label_axes(model, table)
    indexes = [index for axis in axes if (index := _given_or_implied(model, str(axis.column), new))]
    if len(indexes) < len(axes) or table.source in {axis.column for axis in axes}:
        return None
    inner = table.values.shape[len(axes) :]
    try:
        rows = np.broadcast_shapes(
            (1,), column.values.shape[: column.values.ndim - len(inner)], *(index.values.shape for index in indexes)
        )
        given = np.broadcast_to(column.values, rows + inner)
    except ValueError:
        raise DataError(
            Problem("shape-mismatch", f"`{table.source}` and `{axes[0].column}` differ in length.")
        ) from None
    keys = np.stack([np.broadcast_to(index.values, rows) for index in indexes], axis=-1)
    own = np.broadcast_to(_fitted_values(table, axes, indexes), given.shape)
    own = np.where(np.isnan(own), _first_for_each_label(keys, given), own)
    differs = (own != given) & ~np.isnan(own + given)
    if not differs.any():
        return None
    place = tuple(np.argwhere(differs)[0])
    labels = [
        f"`{axis.column}` {label_text(index.levels, key)}"
        for axis, index, key in zip(axes, indexes, keys[place[0]], strict=True)
    ]
    words = (
        f"`{table.source}` is {label_text(column.levels, given[place])} in row {place[0] + 1}, "
        f"but {listing(labels)} has `{table.source}` {label_text(column.levels, own[place])}"
    )
    return words, replace(column, values=np.where(np.isnan(given), own, given)) if np.isnan(given).any() else column


def _label_axes(model: ir.Model, table: ir.Values) -> list[ir.Axis]:
    return [model.axes[dim] for dim in table.dims if model.axes[dim].kind == "labels" and model.axes[dim].column]


def _given_or_implied(model: ir.Model, name: str, new: NewTable, seen: tuple[str, ...] = ()) -> Column | None:
    """A column of labels from the new data, or from the labels within it: a plot implies its site."""
    if new.has(name):
        return new.column(name)
    for table in model.data.values():
        if table.source == name and name not in seen:
            axes = _label_axes(model, table)
            indexes = [
                index for axis in axes if (index := _given_or_implied(model, str(axis.column), new, (*seen, name)))
            ]
            if len(indexes) == len(axes):
                return Column(name, _fitted_values(table, axes, indexes), table.levels)
    return None


def _fitted_values(table: ir.Values, axes: list[ir.Axis], indexes: list[Column]) -> NDArray[np.float64]:
    """The table's value for each row's label; NaN for a label that was not fitted."""
    positions = np.broadcast_arrays(*map(label_positions, axes, indexes))
    values = table.values[tuple(positions)]
    values[np.any(np.array(positions) < 0, axis=0)] = np.nan
    return values


def _first_for_each_label(keys: NDArray[np.float64], given: NDArray[np.float64]) -> NDArray[np.float64]:
    which = np.unique(keys, axis=0, return_inverse=True)[1]
    present = np.flatnonzero(~np.isnan(given).reshape(len(given), -1).any(axis=1))[::-1]
    firsts = np.full(given.shape, np.nan)
    firsts[which[present]] = given[present]
    return firsts[which]
