"""The model's axes and data on the new rows."""

from collections.abc import Collection
from dataclasses import replace

import numpy as np

from modelspec import ir
from modelspec.messages import DataError, Problem, counted, listing
from modelspec.predict.other_rows.needs import Needs
from modelspec.predict.other_rows.new_table import NewTable


def on_new_rows(model: ir.Model, new: NewTable, needs: Needs, moved: Collection[str]) -> ir.Model:
    """Along the `moved` axes, data that aren't needed are all missing. Single values that aren't given stay."""
    read = [model.data[name] for name in needs.data if not model.data[name].source and not model.data[name].formula]
    absent = [one.name for one in read if not new.has(one.name) and (_moves(one, moved) or _is_scored(one, needs))]
    if absent:
        raise DataError(new.absent(name, needs.data[name]) for name in absent)
    read = [one for one in read if new.has(one.name)]
    axes = {name: replace(model.axes[name], labels=np.arange(1, _count_rows(name, read, new) + 1)) for name in moved}
    bound = replace(model, axes={**model.axes, **axes}, spare={})
    blank = [one for one in model.data.values() if _moves(one, moved)]
    data = {
        **model.data,
        **{one.name: replace(one, values=np.broadcast_to(np.nan, bound.shape(one.dims))) for one in blank},
    }
    for fitted in read:
        data[fitted.name] = _as_values(bound, fitted, new, _moves(fitted, moved))
    for name in needs.data:
        if formula := data[name].formula:
            value = ir.known_value(replace(bound, data=data), formula)
            data[name] = replace(data[name], values=np.array(np.broadcast_to(value, bound.shape(data[name].dims))))
    return _with_imputed(replace(bound, data=data), needs, moved)


def _moves(values: ir.Values, moved: Collection[str]) -> bool:
    return any(dim in moved for dim in values.dims)


def _is_scored(values: ir.Values, needs: Needs) -> bool:
    return needs.scored and values.name in needs.model.owners and not needs.model.row_axis(values.dims)


def _count_rows(axis: str, read: list[ir.Values], new: NewTable) -> int:
    shapes = {one: new.column(one.name).values.shape for one in read if axis in one.dims}
    lengths = {one.name: shape[one.dims.index(axis)] for one, shape in shapes.items() if len(shape) == len(one.dims)}
    if len(set(lengths.values())) > 1:
        found = listing([f"`{name}` has {counted(length, 'row')}" for name, length in lengths.items()])
        fix = "Give them the same length. A single value, not in a list, stands for every row."
        raise DataError(Problem("shape-mismatch", f"The new columns differ in length: {found}.", fix=fix))
    if not lengths and new.table.length == 0:
        raise DataError(Problem("empty-data", "The new data have no rows.", fix="Pass at least one row."))
    return next(iter(lengths.values()), new.table.length or 1)


def _as_values(model: ir.Model, fitted: ir.Values, new: NewTable, moves: bool) -> ir.Values:
    column, shape = new.column(fitted.name), model.shape(fitted.dims)
    values = column.values
    if not shape and values.size and np.all(values == values.flat[0]):
        values = np.array(values.flat[0])
    elif moves and model.axes[fitted.dims[0]].kind == "rows" and values.shape == shape[1:]:
        values = np.broadcast_to(values, shape)
    elif shape and not moves and not np.array_equal(values, fitted.values, equal_nan=True):
        raise DataError(fixed_at_fitting(fitted.name))
    if values.shape != shape:
        found, wanted = (" x ".join(map(str, one)) or "one value" for one in (values.shape, shape))
        message = f"`{fitted.name}` has size {found} in the new data, where the model needs {wanted}."
        raise DataError(Problem("shape-mismatch", message, fix="Give it in the form that it was fitted in."))
    return replace(fitted, values=np.array(values, order="C"), levels=column.levels)


def fixed_at_fitting(name: str) -> Problem:
    message = (
        f"`{name}` differs from the fitted `{name}`, but it is not read row by row, so the fit is tied to its values."
    )
    return Problem("fixed-data", message, fix=f"Leave `{name}` out of the new data, or fit again with it.")


def _with_imputed(model: ir.Model, needs: Needs, moved: Collection[str]) -> ir.Model:
    """The parameters that fill gaps now fill those of the new rows, in columns that are held."""
    axes, variables = dict(model.axes), dict(model.variables)
    for parameter in model.parameters:
        if parameter.imputes and _moves(column := model.data[parameter.imputes], moved):
            axes[parameter.dims[0]] = _gaps_axis(parameter.dims[0], column, column.name in needs.data)
    for outcome in model.outcomes:
        gappy = [name for name in outcome.columns if name in needs.with_gaps and name in needs.data]
        if gappy and not outcome.imputed and outcome.columns == (outcome.name,):
            name = f"{outcome.name} where missing"
            axes[name] = _gaps_axis(name, model.data[outcome.name], True)
            gaps = ir.Parameter(name, (name,), ir.Plain("Flat"), outcome.span, hidden=True, imputes=outcome.name)
            variables = {name: gaps, **variables, outcome.name: replace(outcome, imputed=name)}
    return replace(model, axes=axes, variables=variables)


def _gaps_axis(name: str, column: ir.Values, is_read: bool) -> ir.Axis:
    return ir.Axis(name, "missing", np.argwhere(np.isnan(np.atleast_1d(column.values)) & is_read)[:, 0] + 1)
