"""Labels that the fit has not seen, and the columns that are taken once for each label."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from modelspec import ir
from modelspec.frontend.expressions.labels import index_by_label
from modelspec.ir.labels import label_of
from modelspec.messages import DataError, Problem, Span, listing
from modelspec.predict.other_rows.needs import Needs
from modelspec.predict.other_rows.new_table import NewTable
from modelspec.tables import Column


def with_new_labels(model: ir.Model, lookup: ir.Lookup, keys: NDArray[np.float64]) -> ir.Axis | None:
    """The lookup's axis with the unknown ones among `keys` at its end, if there are any."""
    axis, column = model.axes[lookup.axis], model.data.get(lookup.column)
    distinct = np.unique(keys[~np.isnan(keys)]).tolist()
    labels = [label_of(column.levels if column else None, key) for key in distinct]
    known = set(axis.labels.tolist())
    unknown = [label for label in labels if label not in known]
    if not unknown or axis.kind != "labels":
        return None
    every = [*axis.labels.tolist(), *unknown]
    mixed = len({isinstance(label, str) for label in every}) > 1
    return replace(axis, labels=np.array(every, dtype=object if mixed else None))


def on_new_labels(model: ir.Model, new: NewTable, needs: Needs, grown: Mapping[str, ir.Axis]) -> ir.Model:
    """The model on the `grown` axes. A column for each label gets the new labels' values from the new data."""
    model = replace(model, axes={**model.axes, **grown})
    data = dict(model.data)
    for fitted in model.data.values():
        grows = any(dim in grown for dim in fitted.dims)
        if grows:
            values = np.full(model.shape(fitted.dims), np.nan)
            values[tuple(map(slice, fitted.values.shape))] = fitted.values
            data[fitted.name] = replace(fitted, values=values)
        axes = [model.axes[dim] for dim in fitted.dims]
        own = next((axis for axis in axes if axis.column == fitted.source), None)
        if grows and own and fitted.source in data:
            index = data[fitted.source]
            values, levels = index_by_label(index, axes, own)
            data[index.name] = replace(index, levels=levels)
            data[fitted.name] = replace(fitted, values=values, levels=levels)
        elif fitted.name in needs.data and fitted.source:
            data |= _per_label(model, data[fitted.name], new, needs.data[fitted.name], grows)
        elif fitted.name in needs.data and grows:
            message = f"`{fitted.name}` has one value for each fitted label, and so none for a new one."
            raise DataError(
                Problem("missing-values", message, needs.data[fitted.name], "Fit it as a column of the table.")
            )
    return replace(model, data=data)


def _per_label(model: ir.Model, table: ir.Values, new: NewTable, span: Span, grows: bool) -> dict[str, ir.Values]:
    """Known labels keep their fitted values, and a new one has that of its first row."""
    source = table.source
    assert source is not None
    axes = [axis for axis in map(model.axes.__getitem__, table.dims) if axis.kind == "labels" and axis.column]
    indexes = [axis.column or "" for axis in axes]
    if absent := [name for name in (source, *indexes) if not new.has(name)]:
        if grows:
            raise DataError(new.absent(name, span, "this line needs for a new group") for name in absent)
        return {}
    column = new.column(source)
    try:
        cells, rows, given = _cells(axes, new, column.values, table.values.shape[len(axes) :])
    except ValueError:
        raise DataError(Problem("shape-mismatch", f"`{source}` and `{indexes[0]}` differ in length.", span)) from None
    values, present = table.values.copy(), ~np.isnan(given).any(axis=tuple(range(1, given.ndim)))
    unset = present & np.isnan(values[cells]).any(axis=tuple(range(1, given.ndim)))
    values[tuple(cell[unset][::-1] for cell in cells)] = given[unset][::-1]  # the first row of a label wins
    if (lacking := np.isnan(values[cells])).any():
        at = np.argwhere(lacking)[0][0]
        label = listing([f"`{axis.column}` {axis.labels[cell[at]]}" for axis, cell in zip(axes, cells, strict=True)])
        message = f"`{source}` is missing in row {rows[at]}, and the new {label} needs it."
        raise DataError(Problem("missing-values", message, span))
    recoded = {source: replace(model.data[source], levels=column.levels)} if source in model.data else {}
    return {**recoded, table.name: replace(table, values=values, levels=column.levels)}


def _cells(
    axes: list[ir.Axis], new: NewTable, values: NDArray[np.float64], trailing: tuple[int, ...]
) -> tuple[tuple[NDArray[np.intp], ...], NDArray[np.intp], NDArray[np.float64]]:
    """For the rows whose labels are on `axes`: their positions there, their numbers, and their `values`."""
    positions = [label_positions(axis, new.column(axis.column or "")) for axis in axes]
    *positions, _ = np.broadcast_arrays(*positions, np.empty(values.shape[: values.ndim - len(trailing)]))
    rows = np.flatnonzero(np.all([position >= 0 for position in positions], axis=0))
    given = np.broadcast_to(values, positions[0].shape + trailing)
    return tuple(position[rows] for position in positions), rows + 1, given[rows]


def label_positions(axis: ir.Axis, index: Column) -> NDArray[np.intp]:
    """The position on `axis` of each row's label, or -1."""
    known = {label: position for position, label in enumerate(axis.labels.tolist())}
    keys, which = np.unique(np.atleast_1d(index.values), return_inverse=True)
    labels = [label_of(index.levels, key) for key in keys.tolist()]
    return np.array([known.get(label, -1) for label in labels])[which]
