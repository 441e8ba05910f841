"""Columns that a question reads from its table, though the model lacks them."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from modelspec import ir
from modelspec.frontend.names.headers import find_header
from modelspec.ir.facts.ties import ties_of
from modelspec.syntax import tree
from modelspec.tables import Column, Table


def columns_beyond(model: ir.Model, node: tree.Expr, table: Table) -> dict[str, Column]:
    """The columns of `table` that the question names and the model doesn't have."""
    taken = {*model.data, *model.owners}
    read_by_model = {column.name for name, column in model.inputs.columns.items() if name in model.data}
    found = {}
    names = [part.id for part in tree.walk(node) if isinstance(part, tree.Name)]
    names += [part.id for part in tree.walk(node) if isinstance(part, tree.Bar) and f"{part.id}_bar" not in taken]
    for name in names:
        header = None if name in taken else find_header(table, name, taken)
        if header is not None and header not in read_by_model:
            found[name] = table.column(header)
    return found


def models_with(model: ir.Model, columns: Mapping[str, Column]) -> list[ir.Model]:
    """The model with `columns` along each axis of rows that they could lie on, the likeliest first."""
    if not columns:
        return [model]
    rows = [axis for axis in model.axes.values() if axis.kind == "rows"]
    loose = [axis for axis in rows if axis.name not in ties_of(model).in_fit]
    tied = [axis for axis in rows if axis.name in ties_of(model).in_fit]
    length = max(len(np.atleast_1d(column.values)) for column in columns.values())
    own = ir.Axis(model.fresh_name("row"), "rows", np.arange(1, max(length, 2) + 1))  # two rows have an sd
    return [_with_columns(model, columns, axis) for axis in (*loose, own, *tied)]


def _with_columns(model: ir.Model, columns: Mapping[str, Column], rows: ir.Axis) -> ir.Model:
    """The columns are blank, until the model is put on the table's rows. Rows that are tied stay, so need values."""
    axes, data = {**model.axes, rows.name: rows}, dict(model.data)
    for name, column in columns.items():
        dims = [rows.name]
        for position, size in enumerate(column.values.shape[1:], start=1):
            dims.append(model.fresh_name(f"{name}_dim_{position}"))
            axes[dims[-1]] = ir.Axis(dims[-1], "positions", np.arange(1, size + 1))
        values = np.full((rows.size, *column.values.shape[1:]), np.nan)
        if rows.name in ties_of(model).in_fit and column.values.shape == values.shape:
            values = column.values
        data[name] = ir.Values(name, values, tuple(dims), column.levels)
    inputs = replace(model.inputs, columns={**model.inputs.columns, **columns})
    if model.inputs.weights in columns:
        inputs = model.inputs
    return replace(model, axes=axes, data=data, inputs=inputs)
