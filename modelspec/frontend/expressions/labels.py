"""Labelled dimensions, and columns taken once for each label."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from modelspec import ir
from modelspec.frontend.mistakes import Mistake
from modelspec.frontend.scope import Scope
from modelspec.frontend.shapes import Dim, Typed
from modelspec.frontend.state import IndexedLabels
from modelspec.ir.labels import label_of
from modelspec.messages import DataError, Problem, listing, rows_named
from modelspec.tables import Label

ARVIZ_DIMENSIONS = ("label", "variable", "ci_bound", "kde_dim", "plot_axis")  # its summaries add these


def label_dim(scope: Scope, index: Typed) -> Dim:
    """The dimension with one element for each label in the column `index`."""
    name = index.column or index.text[1:-1]
    if not index.known or index.rank != 1:
        message = (
            f"{index.text} is {index.describe() if index.known else 'not data'}, so it can't give a size or labels."
        )
        raise Mistake("bad-index", message, index.span, "Use a column of the data, or a whole number.")
    if name not in scope.draft.label_dims:
        values = scope.value(index)
        labels = _distinct_labels(values, index)
        if not len(labels):
            raise DataError(Problem("missing-values", f"{index.text} has no values.", index.span, "Fill it in."))
        if labels.dtype.kind == "f" and len(labels) == len(values) > 2:
            message = f"{index.text} is used as an index, but looks like a measurement. To multiply by it, use `*`."
            scope.note("measurement-as-index", message, index.span, "warning")
        if name in scope.assumed.shared_labels:
            labels = _with_shared(scope, name, labels, index)
        label_dim_of(scope, name, labels)
    return scope.draft.label_dims[name]


def label_dim_of(scope: Scope, name: str, labels: NDArray) -> Dim:
    """A new dimension for the index `name`, with these labels."""
    clashes = scope.roles.is_variable(name) or ir.stored_name(name) == f"{name}_" or name in ARVIZ_DIMENSIONS
    axis = ir.Axis(scope.fresh_name(f"{name}_level" if clashes else name), "labels", labels, name)
    scope.draft.axes[axis.name] = axis
    scope.draft.label_dims[name] = Dim(len(labels), axis)
    return scope.draft.label_dims[name]


def _distinct_labels(values: NDArray[np.float64], index: Typed) -> NDArray:
    distinct = np.unique(values[~np.isnan(values)])
    if index.levels is not None:
        return _as_array([label_of(index.levels, code) for code in distinct])
    whole = np.all(distinct == np.round(distinct)) and np.all(abs(distinct) < 2**62)
    return distinct.astype(np.int64) if whole else distinct


def _as_array(labels: list[Label]) -> NDArray:
    mixed = len(set(map(type, labels))) > 1
    return np.array(labels, dtype=object if mixed else None)


def share_labels(scope: Scope, dim: Dim, key: Typed) -> None:
    """Record the labels that the column `key` has and `dim` lacks, for the next reading of the spec."""
    axis = dim.axis
    if not (axis and axis.column and key.column and key.column != axis.column):
        return
    if scope.context.defining not in scope.roles.in_densities:  # a question or a derived quantity changes no parameter
        return
    if axis.column not in scope.roles.subscripts_read:  # `a[plot]` with `a[site] ~`, and no `[site]`, is a slip
        return
    own = set(axis.labels.tolist())
    added = [label for label in _distinct_labels(scope.value(key), key).tolist() if label not in own]
    # Numbers beside text, or fractions beside whole numbers, are another kind of column, and so a mistake.
    if added and set(map(type, added)) <= set(map(type, own)) | ({int} if axis.labels.dtype.kind == "f" else set()):
        scope.assumed = scope.assumed.with_labels(axis.column, key.column, added)


def _with_shared(scope: Scope, name: str, own: NDArray, index: Typed) -> NDArray:
    """The labels of the column `name` with those that other columns add: in a categorical's own order, or sorted."""
    every = set(own.tolist())
    for other, added in scope.assumed.shared_labels[name].items():
        every.update(added)
        message = (
            f"`{other}` indexes the same values as `{name}`, so they also have the labels that only `{other}` has: "
            f"{listing(list(dict.fromkeys(added)))}."
        )
        scope.note("shared-labels", message, index.span)
    ordered = sorted(every, key=lambda label: (isinstance(label, str), label))
    if index.levels is None:
        return np.array(ordered)
    if name in scope.given.columns and scope.given.columns[name].categorical:
        ordered = [label for label in dict.fromkeys([*index.levels, *ordered]) if label in every]
    return _as_array(ordered)


def index_by_label(
    index: ir.Values, axes: Sequence[ir.Axis], own: ir.Axis
) -> tuple[NDArray[np.float64], tuple[Label, ...] | None]:
    """The values and levels of the column `index`, taken once for each label of `axes`. `own` has its labels.

    They come from the axis and not from the rows, since another column may have brought a label.
    """
    values, levels = own.labels.tolist(), index.levels
    if levels is not None:
        levels = tuple(dict.fromkeys([*levels, *values]))
        codes = {label: code for code, label in enumerate(levels)}
        values = [codes[label] for label in values]
    along = np.array(values, float).reshape([-1 if axis is own else 1 for axis in axes])
    return np.broadcast_to(along, [axis.size for axis in axes]).copy(), levels


def lookup(scope: Scope, dim: Dim, key: Typed) -> Typed:
    """The positions in `dim` of `key`'s values: by label, or from 1 where it has no labels."""
    axis = dim.axis
    if axis is None:
        axis = ir.Axis(f"1 to {dim.size}", "positions", np.arange(1, dim.size + 1))
        scope.draft.axes[axis.name] = axis
    node = ir.Lookup(axis.name, key.expr, key.column or key.text[1:-1], rank=key.rank)
    return Typed(node, key.dims, node=key.node)


def grouping_of(scope: Scope, indexes: list[Typed]) -> IndexedLabels:
    dims = tuple(label_dim(scope, index) for index in indexes)
    positions = [scope.value(lookup(scope, dim, index)) for dim, index in zip(dims, indexes, strict=True)]
    rows = indexes[0].dims[0].rows
    share_rows = all(index.dims[0].rows is rows for index in indexes)
    return IndexedLabels(dims, tuple(positions), rows if share_rows else None)


def is_per_row(scope: Scope, typed: Typed) -> bool:
    """Whether, inside an `a[g]` line, `typed` has one value for each row of `g`."""
    grouping = scope.context.grouping
    if grouping is None or grouping.rows is None or not typed.dims or typed.dims[0].labelled:
        return False
    if typed.column is not None and not typed.dims[0].along_rows and typed.shape == (grouping.dims[0].size,) * 2:
        return False  # a matrix in the data with an entry for each pair of labels is in label order
    return typed.dims[0].rows is grouping.rows


def in_label_order(scope: Scope, typed: Typed) -> Typed:
    """Inside an `a[g]` line, an outcome that has one value for each label runs along the labels."""
    dims = scope.context.grouping.dims if scope.context.grouping else ()
    if len(dims) != 1 or typed.column is None or typed.shape != (dims[0].size,) or not typed.dims[0].along_rows:
        return typed
    typed.dims[0].root.read_as = dims[0].axis
    return replace(typed, expr=ir.take(typed.expr, ir.const(np.arange(dims[0].size))), dims=dims)


def per_label(scope: Scope, column: Typed) -> Typed:
    """A per-row column, taken once for each label of the current line."""
    grouping = scope.context.grouping
    assert grouping is not None and column.column is not None
    name = f"{column.column} by {' and '.join(dim.axis.name for dim in grouping.dims if dim.axis)}"
    dims = (*grouping.dims, *column.dims[1:])
    if name not in scope.draft.data:
        axes, source = [dim.axis for dim in grouping.dims if dim.axis], scope.draft.data[column.column]
        own = next((axis for axis in axes if axis.column == source.name), None)
        if own and source.name in scope.assumed.shared_labels:
            values, levels = index_by_label(source, axes, own)
            scope.draft.data[source.name] = replace(source, levels=levels)
            scope.symbols[source.name] = replace(scope.symbols[source.name], levels=levels)
        else:
            values, levels = _once_per_label(scope, column, grouping), column.levels
        scope.draft.data[name] = ir.Values(name, values, scope.keys(dims), levels, source=column.column)
    return replace(column, expr=ir.Data(name, rank=len(dims)), dims=dims, levels=scope.draft.data[name].levels)


def _once_per_label(scope: Scope, column: Typed, grouping: IndexedLabels) -> NDArray[np.float64]:
    """With two indexes, a column that follows one of them alone also fills the pairs that have no rows."""
    values, shape = scope.value(column), tuple(dim.size for dim in grouping.dims)
    rows = np.flatnonzero(~np.isnan(sum(grouping.positions)) & ~np.isnan(values).reshape(len(values), -1).any(axis=1))
    positions = [position[rows].astype(np.intp) for position in grouping.positions]
    every = tuple(range(len(shape)))
    own = [(one,) for one, dim in enumerate(grouping.dims) if dim.axis and dim.axis.column == column.column]
    for used in dict.fromkeys([*own, *((one,) for one in every), every]):
        cells = tuple(position * (one in used) for one, position in enumerate(positions))
        table = np.full([size if one in used else 1 for one, size in enumerate(shape)] + list(values.shape[1:]), np.nan)
        table[cells] = values[rows]
        differs = (table[cells] != values[rows]).any(axis=tuple(range(1, values.ndim)))
        if not differs.any():
            table = np.broadcast_to(table, shape + values.shape[1:])
            if np.isnan(table).any():
                label = _label_text(grouping, np.argwhere(np.isnan(table))[0])
                raise DataError(
                    Problem("missing-values", f"{column.text} has no value for {label}.", column.span, "Fill it in.")
                )
            return table.copy()
    cell = [position[differs][0] for position in positions]
    same = np.all([position == at for position, at in zip(positions, cell, strict=True)], axis=0)
    raise DataError(_varies(column, grouping, cell, column.dims[0].row_numbers[rows[same]], values[rows[same]]))


def _label_text(grouping: IndexedLabels, cell: NDArray | list) -> str:
    return listing(
        [f"`{dim.axis.column}` {dim.axis.labels[at]}" for dim, at in zip(grouping.dims, cell, strict=False) if dim.axis]
    )


def _varies(column: Typed, grouping: IndexedLabels, cell: list, rows: NDArray, values: NDArray) -> Problem:
    firsts = np.sort(np.unique(values, axis=0, return_index=True)[1])
    indexes = ", ".join(dim.axis.column or "" for dim in grouping.dims if dim.axis)
    message = (
        f"{column.text} must have one value for each label of `{indexes}`, "
        f"but for {_label_text(grouping, cell)} it differs between {rows_named(rows[firsts].tolist())}."
    )
    fix = f"If the labels repeat across `{column.column}`, index by both: `a[{column.column}, {indexes}]`."
    return Problem(
        "varies-within-label", message, column.span, fix + " A per-row predictor belongs in the outcome's line."
    )
