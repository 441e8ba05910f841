"""New data, read under the spec's names and in the fitted coding."""

from copy import copy
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from modelspec import ir
from modelspec.frontend.names.headers import find_header
from modelspec.ir.facts.censoring import read_by_intervals
from modelspec.ir.labels import label_of, label_text
from modelspec.messages import DataError, Problem, Span, listing, nearest
from modelspec.predict.other_rows.columns_of_labels import columns_of_labels
from modelspec.tables import Column, Label, Table
from modelspec.tables.dates import dates_as_labels
from modelspec.tables.text import TRUTHS


class NewTable:
    """A column of labels keeps its fitted levels and codes. Labels that are new come after them."""

    def __init__(self, model: ir.Model, table: Table) -> None:
        self.model, self.table = model, table
        self._columns: dict[str, Column] = {}
        self._headers: dict[str, str | None] = {}
        if added := columns_of_labels(model, self.has, self.column):
            self.table, self._headers = table.with_values(added), {}

    def header(self, name: str) -> str | None:
        if name not in self._headers:
            fitted = self.model.inputs.columns.get(name)
            taken = {*self.model.data, *self.model.variables} - {name}
            as_before = fitted is not None and fitted.name in self.table.names
            self._headers[name] = fitted.name if fitted and as_before else find_header(self.table, name, taken)
        return self._headers[name]

    def has(self, name: str) -> bool:
        """Whether the table gives the column, or all that it is computed from."""
        fitted = self.model.data.get(name)
        if fitted is not None and fitted.formula is not None:
            return all(map(self.has, self.model.ancestors(fitted.formula) & self.model.data.keys()))
        return self.header(name) is not None

    def has_gaps(self, name: str) -> bool:
        formula = self.model.data[name].formula
        if formula is not None:
            return any(map(self.has_gaps, self.model.ancestors(formula) & self.model.data.keys()))
        return bool(np.isnan(self.column(name).values).any())

    def column(self, name: str) -> Column:
        if name not in self._columns:
            header = self.header(name)
            assert header is not None
            fitted = self.model.data.get(name) or self.model.inputs.columns[name]
            column = self.table.column(header, may_be_infinite=name in read_by_intervals(self.model))
            column = _in_fitted_order(column, self.model.inputs.columns.get(name))
            self._columns[name] = _recoded(column, fitted.levels, fitted.values)
        return self._columns[name]

    def with_column(self, name: str, column: Column) -> "NewTable":
        """This table with other values, in the fitted coding, for one of its columns."""
        changed = copy(self)
        changed._columns = {**self._columns, name: column}
        return changed

    def absent(self, name: str, span: Span | None, purpose: str = "this line needs") -> Problem:
        guess = nearest(name, [one for one in self.table.names if one not in self.model.data])
        columns = listing([f"`{one}`" for one in self.table.names], 10) or "no columns"
        fix = f"Is it the column `{guess}`? Rename it." if guess else f"Add it. The new data have {columns}."
        return Problem("missing-column", f"The new data have no column `{name}`, which {purpose}.", span, fix)


def place_of(mask: NDArray[np.bool_]) -> str:
    """` in row 3`, for the first element that holds; nothing for a single value."""
    return f" in row {np.argwhere(mask)[0][0] + 1}" if mask.ndim else ""


def _in_fitted_order(column: Column, fitted: Column | None) -> Column:
    """A data frame that stands for a matrix is matched to the fitted one by its columns' names."""
    if not (column.headers and fitted and fitted.headers) or column.headers == fitted.headers:
        return column
    if sorted(column.headers) != sorted(fitted.headers):
        message = (
            f"`{column.name}` has the columns {listing(column.headers)}, but was fitted with {listing(fitted.headers)}."
        )
        raise DataError(Problem("missing-column", message, fix="Give it the same columns."))
    order = [column.headers.index(header) for header in fitted.headers]
    return replace(column, values=column.values[:, order], headers=fitted.headers)


def _recoded(column: Column, levels: tuple[Label, ...] | None, fitted: NDArray[np.float64]) -> Column:
    column = dates_as_labels(column) if levels is not None and column.holds_dates else column
    present = ~np.isnan(column.values)
    if levels is None and column.levels is None:
        return column
    distinct, which = np.unique(column.values[present], return_inverse=True)
    labels = [label_of(column.levels, code) for code in distinct.tolist()]
    values = np.full(column.values.shape, np.nan)
    if levels is None:
        numbers = np.array([_as_number(label) for label in labels], dtype=float)
        values[present] = numbers[which]
        if np.isnan(numbers).any():
            raise DataError(_not_a_number(column, present & np.isnan(values), fitted))
        return replace(column, values=values, levels=None)
    codes: dict[Label, int] = {level: code for code, level in enumerate(levels)}
    by_number: dict[float, list[Label]] = {}
    for level in levels:
        by_number.setdefault(_as_number(level), []).append(level)
    numeric = not any(isinstance(level, str) for level in levels)
    found = []
    for label in labels:  # a file whose labels all look like numbers is read as numbers, and the reverse
        by_value = label not in codes and (numeric or not isinstance(label, str))
        alike = by_number.get(_as_number(label), [label]) if by_value else [label]
        if len(alike) > 1:
            raise DataError(_ambiguous(column, label, alike))
        found.append(codes.setdefault(alike[0], len(codes)))
    values[present] = np.array(found, dtype=float)[which]
    return replace(column, values=values, levels=tuple(codes))


def _as_number(label: Label) -> float:
    try:
        return float(label)
    except ValueError:
        return TRUTHS.get(str(label).lower(), float("nan"))


def _ambiguous(column: Column, label: Label, alike: list[Label]) -> Problem:
    choices = listing([repr(level) for level in alike], last="or")
    message = f"`{column.name}` was read as the number {label}, which could be the fitted label {choices}."
    return Problem("ambiguous-label", message, fix="Give the column as text, in a data frame or a Parquet file.")


def _not_a_number(column: Column, where: NDArray[np.bool_], fitted: NDArray[np.float64]) -> Problem:
    found = label_text(column.levels, column.values[where][0])
    message = f"`{column.name}` is {found!r}{place_of(where)}, but it held numbers when the model was fitted."
    example = np.nanmax(fitted, initial=0)
    return Problem(
        "labels-as-number", message, fix=f"Give numbers, such as {example:g}. A new group needs a new number."
    )
