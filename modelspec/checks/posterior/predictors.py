"""The columns that residuals can fairly be held against."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from modelspec import ir
from modelspec.checks.posterior.recodings import is_recoding
from modelspec.checks.posterior.series import Series
from modelspec.checks.posterior.significance import ranks
from modelspec.checks.spec_edit import MEAN_ARGUMENTS, written
from modelspec.functions.operations import Array
from modelspec.ir.distributions import interval_of
from modelspec.ir.facts.generating import uncensored
from modelspec.ir.facts.parameter_roles import ParameterRoles
from modelspec.ir.facts.structure import nodes_behind
from modelspec.ir.labels import label_of, label_text

MOST_PREDICTORS = 30
MOST_PAIRED = 8  # columns of each kind that are tried two at a time, since the pairs grow with the square
LOGARITHMS = ("log", "log2", "log10")
VERY_SKEWED = 2.0  # a predictor whose values are so bunched that a curve is better drawn against its log


@dataclass(frozen=True, eq=False)
class NumericColumn:
    """A column of numbers, with its mean in place of any gap, and the parameter that is its `slope`, if one is.

    The `values` are those of the expression `text`, which is the column's log where the model reads that.
    """

    name: str
    text: str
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

    @cached_property
    def skewness(self) -> float:
        return float(np.mean(self.standard**3))

    @property
    def is_bunched(self) -> bool:
        return self.skewness > VERY_SKEWED

    @property
    def logged(self) -> "NumericColumn | None":
        """Its log, if it has one and isn't one."""
        if self.values.min() <= 0 or self.text.startswith("log("):
            return None
        return NumericColumn(self.name, f"log({self.text})", np.log(self.values))


@dataclass(frozen=True, eq=False)
class Grouping:
    """A column of labels; `codes` are positions in `labels`. One that is `used` is read by the outcome's lines.

    Where the labels are all `numbers`, those are given for each row.
    """

    name: str
    codes: NDArray[np.intp]
    labels: list[str]
    used: bool
    has_gaps: bool = False
    numbers: Array | None = None

    @property
    def as_numbers(self) -> NumericColumn | None:
        return None if self.numbers is None else NumericColumn(self.name, written(self.name), self.numbers)

    @cached_property
    def may_be_measured(self) -> bool:
        """Whether its numbers may be amounts, such as ages. Ids count from 0 or 1, or come in runs or equally often."""
        if self.used or self.numbers is None:
            return False
        counts, runs = np.bincount(self.codes), 1 + np.count_nonzero(np.diff(self.codes))
        is_counted = self.numbers.min() in (0, 1) and np.ptp(self.numbers) == len(counts) - 1
        return not (is_counted or runs == len(counts) or counts.min() == counts.max())


@dataclass(frozen=True)
class Columns:
    """The `numbers` that an outcome's lines read, and the `groupings` of its rows, used or not.

    The `doubtful` groupings may be measurements. The `times` are other columns that the rows could be ordered by.
    """

    numbers: list[NumericColumn] = field(default_factory=list)
    groupings: list[Grouping] = field(default_factory=list)
    doubtful: list[Grouping] = field(default_factory=list)
    times: list[NumericColumn] = field(default_factory=list)
    has_intercept: bool = True

    @property
    def names(self) -> list[str]:
        return [column.name for column in self.numbers] + [column.name for column in self.groupings]


def columns_for(series: Series, roles: ParameterRoles) -> Columns:
    """Whatever is made from the outcome itself, or modelled on it, is left out: it would follow the residuals."""
    model, axis = series.model, series.axis
    if axis is None:
        return Columns()
    roots = [part for case in series.outcome.cases for part in ir.expressions_of(uncensored(case.distribution))]
    read = model.ancestors(*roots)
    barred, indexes, logged = _barred(series, roots, read), _index_columns(model), _logged_columns(model, roots)
    slopes = {name: slope for slope in roles.roots[::-1] if slope.name in read for name in roles.columns(slope.name)}
    numbers: list[NumericColumn] = []
    times: list[NumericColumn] = []
    groupings = []
    for name, column in {**model.data, **model.spare}.items():
        if name in barred or column.dims[:1] != (axis.name,) or column.source:
            continue
        values = column.values[series.rows]
        if values.ndim == 1 and (column.levels or name in indexes):
            groupings.append(_grouping(name, values, column, name in read))
        elif name in read:
            numbers += _numbers(name, values, slopes.get(name), name in logged)
        elif name in model.spare:
            times += _numbers(name, values, None, False)
    groupings = [grouping for grouping in groupings if 1 < len(grouping.labels) < len(grouping.codes)]
    groupings = [grouping for grouping in groupings if grouping.used or not _recodes(grouping, series, numbers)]
    return Columns(
        numbers[:MOST_PREDICTORS],
        [grouping for grouping in groupings if not grouping.may_be_measured],
        [grouping for grouping in groupings if grouping.may_be_measured],
        times,
        _has_intercept(series, roles),
    )


def _barred(series: Series, roots: list[ir.Expr], read: set[str]) -> set[str]:
    model, own = series.model, set(series.outcome.columns)
    parts = [model.ancestors(part) for part in ir.known_parts(model, roots)]
    barred = own.union(*(names for names in parts if names & own), _censoring_columns(series) - read)
    formulas = [model.data[column].formula for column in own]
    barred |= model.ancestors(*filter(None, formulas)) - read
    return barred | ({column for outcome in model.outcomes for column in outcome.columns} - read)


def _recodes(grouping: Grouping, series: Series, numbers: list[NumericColumn]) -> bool:
    known = np.ones(len(grouping.codes), bool)
    if grouping.has_gaps:
        known = grouping.codes < grouping.codes.max()  # a gap sorts last
    others = [] if series.is_categorical else [column.values[known] for column in numbers[:MOST_PAIRED]]
    return is_recoding(grouping.codes[known], series.observed[known], others)


def _has_intercept(series: Series, roles: ParameterRoles) -> bool:
    """Whether some parameter moves the mean in rows whose predictors are 0. Cutpoints do."""
    model, family = series.model, series.family
    positions = {argument.name: position for position, argument in enumerate(family.arguments)}
    position = next((positions[name] for name in MEAN_ARGUMENTS if name in positions), None)
    if position is None or family.is_ordinal or len(series.families) > 1:
        return True
    mean = ir.families_of(series.outcome.cases[0].distribution)[0].arguments[position]
    is_product = isinstance(formula := model.resolved(mean), ir.Apply) and formula.operation in ("mul", "div")
    if is_product and family.arguments[position].range.lower == 0:  # a rate times an exposure
        return True
    parameters = [name for name in model.ancestors(mean) if isinstance(model.variables.get(name), ir.Parameter)]
    return not all(roles.is_slope(name) for name in parameters)


def _censoring_columns(series: Series) -> set[str]:
    """Those that say which rows are censored, be it by choosing a line."""
    cases = series.outcome.cases
    wrappers = [case.distribution for case in cases if isinstance(case.distribution, ir.Censored)]
    conditions = [side for wrapper in wrappers for side in (wrapper.left, wrapper.right, *interval_of(wrapper))]
    conditions += [case.where for case in cases if wrappers]
    return series.model.ancestors(*filter(None, conditions))


def _index_columns(model: ir.Model) -> set[str]:
    found = ir.nodes(*(part for variable in model.variables.values() for part in variable.expressions))
    return model.ancestors(*(position for node in found if isinstance(node, ir.Take) for position in node.positions))


def _logged_columns(model: ir.Model, roots: list[ir.Expr]) -> set[str]:
    logs = [node for node in nodes_behind(model, *roots) if isinstance(node, ir.Apply) and node.operation in LOGARITHMS]
    return {node.arguments[0].name for node in logs if isinstance(node.arguments[0], ir.Data)}


def _grouping(name: str, values: Array, column: ir.Values, used: bool) -> Grouping:
    found, codes = np.unique(values, return_inverse=True)
    labels, has_gaps = [label_text(column.levels, value) for value in found], bool(np.isnan(found[-1]))
    own = np.array([label_of(column.levels, value) for value in found])
    numbers = own[codes].astype(float) if own.dtype.kind in "if" and not has_gaps else None
    return Grouping(name, codes, labels, used, has_gaps, numbers)


def _numbers(name: str, values: Array, slope: ir.Parameter | None, is_logged: bool) -> Iterator[NumericColumn]:
    for position, column in enumerate(values.reshape(len(values), -1).T[:MOST_PREDICTORS], start=1):
        known = np.isfinite(column)
        if not known.any() or np.ptp(column[known]) == 0:
            continue
        subscript = "" if values.ndim == 1 else f"[, {position}]"
        text, filled = written(name) + subscript, np.where(known, column, column[known].mean())
        if is_logged and filled.min() > 0:
            text, filled = f"log({text})", np.log(filled)
        yield NumericColumn(name + subscript, text, filled, slope)
