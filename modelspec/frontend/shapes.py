"""Dimensions while a spec is read. Those that meet in an operation become one."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from itertools import count

import numpy as np
from numpy.typing import NDArray

from modelspec import ir
from modelspec.frontend.element_names import ElementNames, agreed
from modelspec.frontend.mistakes import Mistake, quoted
from modelspec.messages import Span, counted
from modelspec.syntax import tree
from modelspec.tables import Label

MOST_CELLS = 10_000_000  # in one declared shape, or in any array that doesn't run along the rows
MOST_CELLS_ON_ROWS = 200_000_000

_serial = count()


@dataclass(frozen=True, eq=False)
class TableRows:
    """The rows that data share because they were given with the same length, `given`.

    That is the one place where a length says what a value lies along. From then on rows are compared by identity,
    so dropping or repeating some can't make them pass for others. `numbers` are those in use, counted from 1.
    """

    given: int
    numbers: NDArray[np.intp]

    @staticmethod
    def whole(length: int) -> "TableRows":
        return TableRows(length, np.arange(1, length + 1))


@dataclass(eq=False)
class Dim:
    """`axis` is set where the dimension already has its final name and labels.

    The first dimension of data has their `table_rows`. It is `of_rows` where an outcome lies along them.
    """

    size: int
    axis: ir.Axis | None = None
    of_rows: bool = False
    table_rows: TableRows | None = None
    key: str = field(default_factory=lambda: f"#{next(_serial)}")
    merged_into: "Dim | None" = None
    read_as: ir.Axis | None = None  # the labels that its positions were matched with
    element_names: ElementNames | None = None  # of its positions; those of the root count

    @property
    def root(self) -> "Dim":
        dim = self
        while dim.merged_into is not None:
            dim = dim.merged_into
        return dim

    @property
    def labelled(self) -> bool:
        return self.axis is not None and self.axis.kind == "labels"

    @property
    def names(self) -> ElementNames | None:
        """The names that its positions also go by."""
        names = self.root.element_names
        return names if names and names.labels else None

    def share_names(self, other: "Dim", span: Span | None) -> None:
        """Give both dimensions the element names that either has."""
        names = agreed(self.root.element_names, other.root.element_names, span)
        self.root.element_names = other.root.element_names = names

    @property
    def along_rows(self) -> bool:
        return self.root.of_rows

    @property
    def rows(self) -> TableRows | None:
        """The rows of the data that it lies along, or has been matched with."""
        return self.root.table_rows

    @property
    def row_numbers(self) -> NDArray[np.intp]:
        """Each element's row in the user's table, or else its position."""
        return self.rows.numbers if self.rows else np.arange(1, self.size + 1)

    def merge(self, other: "Dim") -> None:
        mine, theirs = self.root, other.root
        if mine is not theirs:
            theirs.merged_into = mine
            if theirs.of_rows or mine.table_rows is None:
                mine.table_rows = theirs.table_rows
            mine.of_rows |= theirs.of_rows
            mine.read_as = mine.read_as or theirs.read_as


type Dims = tuple[Dim, ...]


@dataclass(frozen=True)
class Typed:
    """An IR expression with its dimensions, and the text that it came from.

    One with `levels` holds labels, not numbers. `column` is set on a data column that stands by itself.
    """

    expr: ir.Expr
    dims: Dims = ()
    known: bool = True  # the data alone settle it
    node: tree.Expr | None = None
    levels: tuple[Label, ...] | None = None
    column: str | None = None
    is_row: bool = False  # a row vector, which matters to ulam's `*`

    @property
    def rank(self) -> int:
        return len(self.dims)

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(dim.size for dim in self.dims)

    @property
    def span(self) -> Span | None:
        return self.node.span if self.node else None

    @property
    def text(self) -> str:
        return quoted(self.node) if self.node else "this"

    def needs_inputs(self) -> Mistake:
        """The mistake of taking a function's values at its fitted points for a column, or of indexing them."""
        message = f"{self.text} has a function's values at its distinct inputs, in sorted order."
        return Mistake("needs-inputs", message, self.span, "Give it its inputs in round brackets: `f(x)`, or `f(25)`.")

    def describe(self) -> str:
        if not self.dims:
            return "a single number"
        if self.rank > 1:
            return f"a {' x '.join(map(str, self.shape))} {'matrix' if self.rank == 2 else 'array'}"
        return (
            f"a column of {counted(self.shape[0], 'row')}"
            if self.dims[0].along_rows
            else f"a vector of {self.shape[0]}"
        )


def derived(expr: ir.Expr, dims: Sequence[Dim], *operands: Typed) -> Typed:
    """The result of an operation on `operands`."""
    node = next((operand.node for operand in operands if operand.dims), None)
    result = Typed(expr, tuple(dims), all(operand.known for operand in operands), node)
    check_size(result.dims, result.span)
    return result


def check_size(dims: Dims, span: Span | None) -> None:
    cells = math.prod(dim.size for dim in dims)
    if cells > (most := MOST_CELLS_ON_ROWS if dims and dims[0].along_rows else MOST_CELLS):
        message = f"This has {cells:,} elements, and the limit is {most:,}."
        raise Mistake("too-large", message, span, "Check the sizes.")


def meet(left: Typed, left_dim: Dim, right: Typed, right_dim: Dim) -> Dim:
    """The one dimension that two must be, where `left` and `right` are combined element by element."""
    for typed, dim, other in ((left, left_dim, right_dim), (right, right_dim, left_dim)):
        if dim.axis and dim.axis.kind == "points" and dim.axis is not other.axis:
            raise typed.needs_inputs()
    if right_dim.labelled and not left_dim.labelled:
        return meet(right, right_dim, left, left_dim)
    if left_dim.labelled:
        _check_labelled(left, left_dim, right, right_dim)
    if left_dim.size != right_dim.size:
        message = f"{left.text} is {left.describe()} and {right.text} is {right.describe()}: their sizes don't match."
        fix = "Give them the same size, or pick elements with an index, as in `a[group]` or `b[1]`."
        raise Mistake("shape-mismatch", message, right.span or left.span, fix)
    if left_dim.rows and right_dim.rows and left_dim.rows.given != right_dim.rows.given:
        message = (
            f"{left.text} comes from {counted(left_dim.rows.given, 'row')} of the data and {right.text} from "
            f"{right_dim.rows.given:,}: their sizes don't match."
        )
        raise Mistake("shape-mismatch", message, right.span or left.span, "Give them the same number of rows.")
    if not left_dim.labelled:
        left_dim.share_names(right_dim, right.span or left.span)
        left_dim.merge(right_dim)
    elif not right_dim.labelled:
        right_dim.root.read_as = left_dim.axis
    return left_dim


def _check_labelled(labelled: Typed, dim: Dim, other: Typed, other_dim: Dim) -> None:
    assert dim.axis is not None
    if other_dim.along_rows:
        raise NeedsIndex(labelled, dim.axis)
    if other_dim.axis and other_dim.labelled and other_dim.axis.labels.tolist() != dim.axis.labels.tolist():
        mine, theirs = dim.axis.column, other_dim.axis.column
        message = f"{labelled.text} has the labels of `{mine}` and {other.text} those of `{theirs}`."
        fix = f"Give each its index, as in `a[{mine}] + b[{theirs}]`."
        raise Mistake("needs-index", message, other.span or labelled.span, fix)


class NeedsIndex(Mistake):
    """A labelled vector met the rows without its index. The reader names the variable behind it."""

    def __init__(self, labelled: Typed, axis: ir.Axis) -> None:
        super().__init__("needs-index", f"{labelled.text} needs an index.", labelled.span, f"Write `[{axis.column}]`.")
        self.labelled, self.axis = labelled, axis


def broadcast(operands: Sequence[Typed]) -> tuple[list[ir.Expr], Dims]:
    """Line operands up from the right, but a per-row or per-label vector with a matrix's rows."""
    widest = max(operands, key=lambda operand: operand.rank)
    dims, expressions = list(widest.dims), []
    for operand in operands:
        down = operand.rank == 1 < widest.rank and _runs_down(operand.dims[0], widest.dims)
        start = 0 if down else widest.rank - operand.rank
        for position, dim in enumerate(operand.dims if operand is not widest else (), start):
            owner = widest if dims[position] is widest.dims[position] else replace(widest, node=None)
            dims[position] = meet(owner, dims[position], operand, dim)
        expression = operand.expr
        for _ in range(widest.rank - 1 if down else 0):
            expression = ir.apply("column", expression)
        expressions.append(expression)
    return expressions, tuple(dims)


def elementwise(formula: Callable[..., ir.Expr], operands: list[Typed]) -> Typed:
    expressions, dims = broadcast(operands)
    return derived(formula(ir.apply, *expressions), dims, *operands)


def without_last(typed: Typed, rank: int) -> Typed:
    """`typed` as a batch of values of that rank, for lining up. Its expression is unchanged."""
    return replace(typed, dims=typed.dims[: typed.rank - rank])


def fitted_to(left: Typed, value: Typed, own_rank: int = 0) -> ir.Expr:
    """`value`, all but its last `own_rank` axes, ready to broadcast to the dimensions of `left`."""
    batch = without_last(value, own_rank)
    if batch.rank <= left.rank:
        expression = broadcast([left, batch])[0][1]
        if not own_rank or expression is value.expr:
            return expression
    if batch.dims[0].labelled and batch.dims[0].axis and left.dims and left.dims[0].along_rows and left.rank == 1:
        raise NeedsIndex(value, batch.dims[0].axis)
    message = f"{left.text} is {left.describe()}, but {value.text} is {value.describe()}."
    raise Mistake("shape-mismatch", message, value.span, "Pick elements with an index, as in `a[group]` or `b[1]`.")


def _runs_down(dim: Dim, matrix: Dims) -> bool:
    """Whether a vector along `dim` has an element for each row of a matrix, and not for each column."""
    first, last = matrix[0], matrix[-1]
    if dim.labelled:
        return first is dim
    if not dim.along_rows:
        return False
    if first.along_rows or first.rows is dim.rows:
        return True
    # A declared square matrix says nothing either way, and a per-row vector is a column.
    return last.rows is not dim.rows and first.size == last.size
