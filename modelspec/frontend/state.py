"""The records that a reading of a spec works with, by how long each lasts.

`Given` never changes. `Assumptions` are what one reading hands to the next. A `Context` holds for part of a line.
Only the `Draft` and the `Uses` grow, and each reading starts with empty ones.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
from numpy.typing import NDArray

from modelspec import ir
from modelspec.frontend.names.named_elements import NamesByVariable
from modelspec.frontend.shapes import Dim, Dims, TableRows, Typed
from modelspec.frontend.timeline import Cells
from modelspec.functions.ranges import Range
from modelspec.messages import Finding
from modelspec.syntax import tree
from modelspec.tables import Column, Label


@dataclass(frozen=True)
class Given:
    """The spec, and the columns that it names, after any rows were dropped or repeated."""

    spec: tree.Spec
    columns: Mapping[str, Column]
    row_dims: Dims = ()  # one for each length of outcome, longest first
    learnt: Mapping[str, NDArray] = field(default_factory=dict)  # by a fit that was saved
    prior_only: bool = False  # the prior itself is to be fitted, so a name that nothing uses is a parameter too
    whole_columns: Mapping[str, Column] = field(default_factory=dict)  # before rows were dropped or repeated
    in_full: bool = False  # no Gaussian process is interpolated


@dataclass(frozen=True)
class Assumptions:
    """What a use says about a line that was read before it. A reading that adds to them must be made again."""

    sizes: Mapping[str, tuple[int, ...]] = field(default_factory=dict)  # of undeclared parameters
    shared_labels: Mapping[str, Mapping[str, Sequence[Label]]] = field(default_factory=dict)  # by index and column
    element_names: NamesByVariable = field(default_factory=dict)  # where a subscript uses them
    by_group: Mapping[str, Mapping[str, NDArray]] = field(default_factory=dict)  # as in `ir.Inputs`
    points: Mapping[str, NDArray] = field(default_factory=dict)  # at which the densities read each Gaussian process

    def with_points(self, name: str, points: NDArray) -> "Assumptions":
        return replace(self, points={**self.points, name: points})

    def with_group_values(self, text: str, indexes: str, values: NDArray) -> "Assumptions":
        """A line with these `indexes` summarises `text`, which has these `values` for its labels."""
        known = self.by_group.get(text, {})
        if indexes in known and np.array_equal(known[indexes], values, equal_nan=True):
            return self
        return replace(self, by_group={**self.by_group, text: {**known, indexes: values}})

    def with_size(self, name: str, shape: tuple[int, ...]) -> "Assumptions":
        return replace(self, sizes={**self.sizes, name: shape})

    def with_element_names(self, found: NamesByVariable) -> "Assumptions":
        if found.keys() <= self.element_names.keys():
            return self
        return replace(self, element_names={**found, **self.element_names})

    def with_labels(self, index: str, column: str, labels: Sequence[Label]) -> "Assumptions":
        """The values indexed by `index` also have these `labels`, which `column` brings."""
        by_column = dict(self.shared_labels.get(index, {}))
        by_column[column] = (*by_column.get(column, ()), *labels)
        return replace(self, shared_labels={**self.shared_labels, index: by_column})


@dataclass(frozen=True, eq=False)
class IndexedLabels:
    """The labels of an `a[g, h]` line: for each index, its dimension and the position in it of each of the `rows`."""

    dims: Dims
    positions: tuple[NDArray[np.float64], ...]
    rows: TableRows | None  # None unless the indexes lie along the same rows


@dataclass(frozen=True)
class Context:
    """Where in the spec an expression stands."""

    defining: str | None = None
    grouping: IndexedLabels | None = None
    cells: Cells | None = None  # the times at which a per-row value is read, if not those of the rows
    star_means: str | None = None  # between a matrix and a vector: "@", ".*", or None where it is a mistake
    outcome: Typed | None = None  # what `!Y` means
    in_custom: bool = False
    in_row_definition: bool = False  # one that an `a[g]` line uses, and whose sums stay those of the rows
    part: str | None = None  # of a differential equation, in which a state is its "start" or moves at its "rate"
    bare_labels: bool = False  # a subscript may be a label without quotes, as a summary prints it


@dataclass(frozen=True)
class Draft:
    """The model so far. Until it is assembled, the `dims` of its parts hold keys of `dims`."""

    axes: dict[str, ir.Axis] = field(default_factory=dict)
    data: dict[str, ir.Values] = field(default_factory=dict)
    variables: dict[str, ir.Variable] = field(default_factory=dict)
    factors: list[ir.Factor] = field(default_factory=list)
    expectations: list[ir.Expectation] = field(default_factory=list)
    notes: list[Finding] = field(default_factory=list)
    learnt: dict[str, NDArray] = field(default_factory=dict)
    functions: dict[str, ir.UnknownFunction] = field(default_factory=dict)
    dims: dict[str, Dim] = field(default_factory=dict)
    label_dims: dict[str, Dim] = field(default_factory=dict)  # by index
    sized_by_use: set[str] = field(default_factory=set)  # parameters whose own line gives no size
    computed: dict[str, NDArray] = field(default_factory=dict)  # outcomes, and definitions on data alone


@dataclass(frozen=True)
class DirectUse:
    """`value` is, by itself, the argument of a distribution that `role` describes, and so must lie in `range`."""

    value: Typed
    range: Range
    role: str


@dataclass(frozen=True)
class Uses:
    """How the lines use their values. Nothing reads these until every line has been read."""

    in_ranges: list[DirectUse] = field(default_factory=list)
    by_position: set[str] = field(default_factory=set)  # columns that are indexed by position
