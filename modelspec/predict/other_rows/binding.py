"""The steps from a fitted model and a new table to the model on that table's rows."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from modelspec import ir
from modelspec.ir.facts.ties import ties_of
from modelspec.ir.row_cells import RowCells, cells_of, data_columns
from modelspec.messages import DataError
from modelspec.predict.other_rows.axes_and_data import on_new_rows
from modelspec.predict.other_rows.checks import check_new_data
from modelspec.predict.other_rows.measurements import given_measurements
from modelspec.predict.other_rows.moved_groups import with_moved_groups
from modelspec.predict.other_rows.needs import Needs, upstream_columns
from modelspec.predict.other_rows.new_elements import cannot_extend, is_only_read, no_new_label, no_new_rows
from modelspec.predict.other_rows.new_labels import on_new_labels, with_new_labels
from modelspec.predict.other_rows.new_table import NewTable
from modelspec.predict.other_rows.scalars import with_scalars_as_columns


@dataclass(frozen=True, eq=False)
class Rebound:
    """`held` outcome columns are read from the data, and the others are to be simulated.

    Fitted draws don't apply to parameters along the `moved` axes, which have new rows, and lack the new
    labels at the ends of the `grown` ones. Only the data in `needs` have been read.
    """

    model: ir.Model
    needs: Needs
    held: frozenset[str]
    moved: frozenset[str] = field(default_factory=frozenset)
    grown: frozenset[str] = field(default_factory=frozenset)

    @property
    def tied(self) -> frozenset[str]:
        """The axes along which what is needed can't be worked out a block at a time."""
        lines = [line for line in self.model.variables.values() if line.name in self.needs.variables]
        ties = ties_of(self.model)
        return (ties.anywhere - self.moved) | ties.of(line for line in lines if not is_only_read(self.needs, line))

    def alike_rows(self, axis: str, *columns: NDArray) -> RowCells | None:
        """The rows that neither what is needed nor `columns` can tell apart. None where each row stands alone."""
        model = self.model
        has_own_draws = axis not in self.moved and any(
            parameter.imputes or (axis in parameter.dims and not parameter.stands_for) for parameter in model.parameters
        )
        if has_own_draws or axis in self.tied:
            return None
        return cells_of([*columns, *data_columns(model, axis, self.needs.data)], model.axes[axis].size)


def as_fitted(model: ir.Model, names: Sequence[str], held: Collection[str]) -> Rebound:
    """The fitted rows themselves."""
    return Rebound(model, Needs(model, held).of(names), frozenset(held))


def rebind(
    new: NewTable, names: Sequence[str], *, new_groups: bool = False, scored: bool = False, pinned: Collection[str] = ()
) -> Rebound:
    """The model on the new rows, as far as the variables `names` need.

    Outcomes to be `scored` need their values. Along the axes `pinned`, only the fitted rows will do.
    """
    try:
        return _rebind(new, names, new_groups, scored, pinned)
    except DataError as error:
        raise DataError(error.problems, new.model.spec.source) from None


def rebind_in_place(new: NewTable, names: Sequence[str]) -> Rebound:
    """The fitted rows with the table's values. What was fitted for each row, such as an imputed value, stays."""
    held = frozenset(filter(new.has, upstream_columns(new.model)))
    fitted, new = with_moved_groups(new.model, new, Needs(new.model, held).of(names))
    needs = Needs(fitted, held).of(names)
    rows = {axis for name in names if (axis := fitted.row_axis(fitted.dims_of(name)))}
    model = on_new_rows(fitted, new, needs, rows)
    filled = {name for name, axis in fitted.axes.items() if axis.kind == "missing" and not model.axes[name].size}
    return Rebound(model, needs, held, frozenset(filled))


def absent_columns(new: NewTable, name: str) -> tuple[list[str], list[str]]:
    """The per-row columns that `name` needs: those that the table lacks, and those that it has."""
    model, held, with_gaps, moved = _plan(new, [name], scored=False)
    data = [model.data[one] for one in Needs(model, held, with_gaps, moved).of([name]).data]
    columns = [one.name for one in data if not one.formula and any(dim in moved for dim in one.dims)]
    return [one for one in columns if not new.has(one)], list(filter(new.has, columns))


def _plan(new: NewTable, names: Sequence[str], scored: bool) -> tuple[ir.Model, set[str], set[str], set[str]]:
    """The model to use, the columns that are held, those of them that have gaps, and the axes that may move."""
    model = new.model
    wanted = {dim for name in names for dim in model.dims_of(name)}
    rows = {name for name, axis in model.axes.items() if axis.kind == "rows"}
    moved = {name for name in rows if name in wanted or name not in ties_of(model).in_fit}
    upstream = upstream_columns(model)
    held: set[str] = set()
    for outcome in [one for one in model.outcomes if one.columns[0] in upstream]:
        given = list(filter(new.has, outcome.columns))
        if 0 < len(given) < len(outcome.columns):
            absent = next(column for column in outcome.columns if column not in given)
            raise DataError(
                new.absent(absent, outcome.span, f"is modelled jointly with `{given[0]}`"), model.spec.source
            )
        held.update(outcome.columns if given or (rows - moved) & set(outcome.dims) else ())
    if not scored:
        model, measured = given_measurements(model, new, held)
        held |= measured
    imputed = {one.imputes for one in model.parameters if one.imputes}
    return model, held, {name for name in held | imputed if new.has(name) and new.has_gaps(name)}, moved


def _rebind(new: NewTable, names: Sequence[str], new_groups: bool, scored: bool, pinned: Collection[str]) -> Rebound:
    fitted, held, with_gaps, moved = _plan(new, names, scored)
    fitted, new = with_moved_groups(fitted, new, Needs(fitted, held, with_gaps, moved, scored).of(names))
    needs = Needs(fitted, held, with_gaps, moved, scored).of(names)
    along_rows = with_scalars_as_columns(fitted, new, needs)
    fitted, moved = along_rows, moved | (along_rows.axes.keys() - fitted.axes.keys())
    moved &= {dim for name in (*needs.variables, *needs.data) for dim in fitted.dims_of(name)}
    for rows in sorted(moved & needs.model.axes.keys()):
        if rows in pinned or cannot_extend(needs, rows):
            if scored or not _has_fitted_rows(new, moved):
                raise no_new_rows(needs, rows)
            return as_fitted(new.model, names, held)
    grown: dict[str, ir.Axis] = {}
    while True:  # a new label can need others: a new plot may lie in a new site
        needs = Needs(fitted, held, with_gaps, {*moved, *grown}, scored).of(names)
        model = on_new_labels(on_new_rows(fitted, new, needs, moved), new, needs, grown)
        axis = _next_to_grow(model, needs, new_groups)
        if axis is None:
            break
        grown[axis.name] = axis
    check_new_data(model, new, needs)
    gaps = {one.dims[0] for one in model.parameters if one.imputes and moved & set(model.data[one.imputes].dims)}
    return Rebound(model, needs, frozenset(held), frozenset(moved | gaps), frozenset(grown))


def _next_to_grow(model: ir.Model, needs: Needs, new_groups: bool) -> ir.Axis | None:
    """An axis that has labels to add. Without `new_groups`, looking them up is the error."""
    evaluator = ir.Evaluator(model)
    for node in ir.nodes(*needs.expressions):
        if isinstance(node, ir.Lookup) and needs.can_read(node.key):
            if new_groups and (axis := with_new_labels(model, node, evaluator(node.key))):
                if cannot_extend(needs, axis.name):
                    raise no_new_label(needs, node, axis.labels[model.axes[axis.name].size])
                return axis
            evaluator(node)
    return None


def _has_fitted_rows(new: NewTable, moved: set[str]) -> bool:
    """Whether the table is the fitted one, as far as it goes."""
    data = new.model.data
    given = [name for name, column in data.items() if new.header(name) and not column.source and not column.formula]
    is_same = all(np.array_equal(new.column(name).values, data[name].values, equal_nan=True) for name in given)
    return is_same and any(moved.intersection(data[name].dims) for name in given)
