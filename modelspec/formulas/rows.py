"""The values of a formula's expressions, in the rows that inform the fit."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from modelspec import ir
from modelspec.frontend import analyse
from modelspec.frontend.data.row_selection import weights_column
from modelspec.frontend.mistakes import Mistake, quoted
from modelspec.frontend.names.headers import find_header
from modelspec.frontend.names.unknown_names import CONSTANTS
from modelspec.functions.operations import Array
from modelspec.messages import DataError, Problem, listing, nearest
from modelspec.syntax import tree
from modelspec.tables import Column, Table


def names_in(*nodes: tree.Expr) -> list[tree.Name]:
    """The distinct names that expressions read."""
    return list(dict.fromkeys(part for node in nodes for part in tree.walk(node) if isinstance(part, tree.Name)))


class CompleteRows:
    """The rows with no missing value in what `nodes` read, each repeated by its weight. The first is the outcome."""

    def __init__(self, text: str, table: Table, nodes: Iterable[tree.Expr], weights: str | None) -> None:
        self.text, self.table = text, table
        outcome, *others = nodes
        self._require_columns(outcome)
        headers = {name.id: find_header(table, name.id) for name in names_in(outcome, *others)}
        columns = {name: table.column(header) for name, header in headers.items() if header}
        by_row = {name: column for name, column in columns.items() if column.values.ndim}
        if not by_row.keys() & {name.id for name in names_in(outcome)}:
            raise Mistake("bad-formula", f"{quoted(outcome)} is not a column.", outcome.span, "Write `y ~ x`.")
        counts = _counts(by_row, None if weights is None else weights_column(table, weights))
        self.numbers = np.repeat(np.arange(1, len(counts) + 1), counts)
        used = {name: replace(column, values=column.values[self.numbers - 1]) for name, column in by_row.items()}
        self._used = Table((columns | used).items())

    def __len__(self) -> int:
        return len(self.numbers)

    def column(self, node: tree.Expr) -> Column:
        """The values of `node`: a column of labels or of numbers, or a matrix."""
        self._require_columns(node)
        if isinstance(node, tree.Name) and node.id in self._used.names:
            found = self._used.column(node.id)
        else:
            found = Column(quoted(node)[1:-1], self._computed(node))
        if not found.values.ndim:
            found = replace(found, values=np.full(len(self), found.values))
        if len(found.values) != len(self) or found.values.ndim > 2:
            message = f"{quoted(node)} doesn't have one value for each row."
            raise Mistake("unsupported-term", message, node.span, "Use a column, or arithmetic on columns.")
        if len(wrong := np.argwhere(~np.isfinite(found.values))):
            message = f"{quoted(node)} is {found.values[tuple(wrong[0])]:g} in row {self.numbers[wrong[0][0]]}."
            fix = "Change the expression, or leave out the rows where it has no value."
            raise DataError(Problem("infinite-value", message, node.span, fix), self.text)
        return found

    def vector(self, node: tree.Expr) -> Array:
        """The values of `node`, which must be one number in each row."""
        column = self.column(node)
        if column.levels is not None or column.values.ndim != 1:
            found = "is a matrix" if column.levels is None else f"holds labels ({listing(column.levels)})"
            message = f"{quoted(node)} {found}, but a column of numbers is needed here."
            raise Mistake("labels-as-number", message, node.span, "Use another column, or recode this one.")
        return column.values

    def _computed(self, node: tree.Expr) -> Array:
        """As a spec would work it out."""
        name = "_" * (1 + max(map(len, self._used.names)))  # longer than any column's
        line = tree.Assign(tree.Target((tree.Name(name),)), tree.Call(tree.Name("I"), (node,)), span=node.span)
        model = analyse(tree.Spec((line,), source=self.text), self._used, checks=False)
        with np.errstate(all="ignore"):
            return ir.known_value(model, model.variables[name].expressions[0])

    def _require_columns(self, node: tree.Expr) -> None:
        for name in names_in(node):
            if name.id in CONSTANTS or find_header(self.table, name.id):
                continue
            fix = f"The data have {listing([f'`{column}`' for column in self.table.names], 10)}."
            if guess := nearest(name.id, self.table.names):
                fix = f"Did you mean `{guess}`?"
            fix += " A formula names only columns, as in `y ~ x`. A spec needs a distribution: `y ~ Normal(mu, sigma)`."
            raise Mistake("unknown-name", f"The data have no column `{name.id}`.", name.span, fix)


def _counts(columns: dict[str, Column], weights: Column | None) -> np.ndarray:
    """How many times each row counts."""
    lengths = {len(column.values): name for name, column in columns.items()}
    if weights is not None:
        lengths.setdefault(len(weights.values), weights.name)
    if len(lengths) > 1:
        sizes = listing([f"`{name}` has {length:,}" for length, name in lengths.items()])
        raise DataError(Problem("shape-mismatch", f"A formula's columns must have the same rows, but {sizes}."))
    (length,) = lengths
    counts = np.ones(length, np.intp) if weights is None else weights.values.astype(np.intp)
    for column in columns.values():
        counts[np.isnan(column.values).reshape(length, -1).any(axis=1)] = 0
    if not counts.any():
        message = f"No row has a value in each of {listing([f'`{name}`' for name in columns])}."
        raise DataError(Problem("missing-values", message, fix="Leave out the column that is most often missing."))
    return counts
