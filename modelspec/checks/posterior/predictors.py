"""The columns that residuals can fairly be held against."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from modelspec import ir
from modelspec.checks.posterior.series import Series
from modelspec.checks.posterior.significance import ranks
from modelspec.functions.operations import Array
from modelspec.ir.distributions import interval_of
from modelspec.ir.facts.generating import uncensored
from modelspec.ir.facts.parameter_roles import ParameterRoles
from modelspec.ir.labels import label_text

MOST_PREDICTORS = 30


@dataclass(frozen=True, eq=False)
class NumericColumn:
    """A column of numbers, with its mean in place of any gap, and the parameter that is its `slope`, if one is."""

    name: str
    values: Array
    slope: ir.Parameter | None = None

    @cached_property
    def standard(self) -> Array:
        return (self.values - self.values.mean()) / self.values.std()

    @cached_property
    def ranks(self) -> Array:
        return ranks(self.values)

    @cached_property
    def distinct(self) -> int:
        return len(np.unique(self.values))


@dataclass(frozen=True, eq=False)
class Grouping:
    """A column of labels; `codes` are positions in `labels`. One that is `used` is read by the outcome's lines."""

    name: str
    codes: NDArray[np.intp]
    labels: list[str]
    used: bool


def columns_for(series: Series, roles: ParameterRoles) -> tuple[list[NumericColumn], list[Grouping]]:
    """The numbers that the outcome's lines read, and every column of labels on its rows.

    Whatever is made from the outcome itself, or modelled on it, is left out: it would follow the residuals.
    """
    model, axis = series.model, series.axis
    if axis is None:
        return [], []
    roots = [one for case in series.outcome.cases for one in ir.expressions_of(uncensored(case.distribution))]
    read, own = model.ancestors(*roots), set(series.outcome.columns)
    parts = [model.ancestors(part) for part in ir.known_parts(model, roots)]
    barred = own.union(*(names for names in parts if names & own), _censoring_columns(series) - read)
    barred |= {column for outcome in model.outcomes for column in outcome.columns} - read
    indexes = _index_columns(model)
    slopes = {column: one for one in roles.stated[::-1] if one.name in read for column in roles.columns(one.name)}
    predictors: list[NumericColumn] = []
    groupings = []
    for name, column in {**model.data, **model.spare}.items():
        if name in barred or column.dims[:1] != (axis.name,) or column.source:
            continue
        values = column.values[series.rows]
        if values.ndim == 1 and (column.levels or name in indexes):
            groupings.append(_grouping(name, values, column, name in read))
        elif name in read:
            predictors += _numbers(name, values, slopes.get(name))
    return predictors[:MOST_PREDICTORS], [one for one in groupings if 1 < len(one.labels) < len(one.codes)]


def _censoring_columns(series: Series) -> set[str]:
    """Those that say which rows are censored, be it by choosing a line."""
    cases = series.outcome.cases
    wrappers = [case.distribution for case in cases if isinstance(case.distribution, ir.Censored)]
    conditions = [side for one in wrappers for side in (one.left, one.right, *interval_of(one))]
    conditions += [case.where for case in cases if wrappers]
    return series.model.ancestors(*filter(None, conditions))


def _index_columns(model: ir.Model) -> set[str]:
    found = ir.nodes(*(one for variable in model.variables.values() for one in variable.expressions))
    return model.ancestors(*(position for node in found if isinstance(node, ir.Take) for position in node.positions))


def _grouping(name: str, values: Array, column: ir.Values, used: bool) -> Grouping:
    found, codes = np.unique(values, return_inverse=True)
    labels = [label_text(column.levels, value) for value in found]
    return Grouping(name, codes, labels, used)


def _numbers(name: str, values: Array, slope: ir.Parameter | None) -> Iterator[NumericColumn]:
    for position, column in enumerate(values.reshape(len(values), -1).T[:MOST_PREDICTORS], start=1):
        known = np.isfinite(column)
        if known.any() and np.ptp(column[known]) > 0:
            yield NumericColumn(
                name if values.ndim == 1 else f"{name}[, {position}]",
                np.where(known, column, column[known].mean()),
                slope,
            )
