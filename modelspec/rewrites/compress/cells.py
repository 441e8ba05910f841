"""When rows that agree in their data are worth merging."""

from collections.abc import Collection

import numpy as np

from modelspec import ir
from modelspec.ir.facts.ties import ties_of
from modelspec.ir.row_cells import RowCells, data_columns, find_cells

MOST_KEPT = 0.7  # with a larger share of the rows left, merging them costs what it saves
FEWEST_ROWS = 20


def data_cells(model: ir.Model, axis: str, names: Collection[str]) -> RowCells | None:
    """The rows that agree in the data among `names`, if that is worth having and nothing else tells them apart."""
    rows = model.axes[axis].size
    if (
        axis in ties_of(model).anywhere
        or rows < FEWEST_ROWS
        or any(_is_own_to_rows(model, axis, name) for name in names)
    ):
        return None
    return find_cells(data_columns(model, axis, names), rows, MOST_KEPT * rows)


def at_distinct_rows(model: ir.Model, axis: str, expression: ir.Expr) -> tuple[ir.Expr, RowCells] | None:
    """`expression` on one row of each cell, with those rows' data written into it."""
    read = model.ancestors(expression)
    if (cells := data_cells(model, axis, read)) is None:
        return None
    columns = (model.data[name] for name in read if name in model.data and axis in model.data[name].dims)
    short: dict[str, ir.Expr] = {
        column.name: ir.const(column.values.take(cells.example, column.dims.index(axis))) for column in columns
    }

    def shortened(node: ir.Expr) -> ir.Expr:
        return short.get(node.name, node) if isinstance(node, ir.Data | ir.Ref) else node

    for definition in model.definitions:
        if definition.name in read and axis in definition.dims:
            shape = [len(cells) if dim == axis else model.axes[dim].size for dim in definition.dims]
            short[definition.name] = ir.substitute(definition.value, shortened) + ir.const(np.zeros(shape))
    return ir.substitute(expression, shortened), cells


def _is_own_to_rows(model: ir.Model, axis: str, name: str) -> bool:
    """Whether `name` has unknowns that belong to single rows."""
    owner = model.owners.get(name)
    if isinstance(owner, ir.Parameter):
        return any(dim == axis or model.axes[dim].kind == "missing" for dim in owner.dims)
    return isinstance(owner, ir.Outcome) and axis in owner.dims and owner.imputed is not None
