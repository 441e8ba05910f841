"""Missing values that the model needs."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

from modelspec import ir
from modelspec.ir.distributions import interval_of
from modelspec.ir.facts.discrete import is_settled_by_discrete
from modelspec.ir.facts.generating import uncensored
from modelspec.ir.facts.lagged_rows import rows_read
from modelspec.ir.facts.outcome_rows import covered_rows, row_dims
from modelspec.messages import Problem, Span, listing, rows_named
from modelspec.syntax import tree


@dataclass(frozen=True, eq=False)
class Gap:
    """`missing` marks positions along the column's first axis, which is `axis` if that runs along the rows."""

    column: str
    missing: NDArray[np.bool_]
    axis: str | None
    span: Span
    joint: bool = False  # the rest of a joint outcome is there

    def problem(self, model: ir.Model) -> Problem:
        fix = "Fill it in."
        where = f" in {rows_named((np.flatnonzero(self.missing) + 1).tolist())}" if self.missing.ndim else ""
        if self.axis:
            where = f" in {rows_named(np.unique(model.axes[self.axis].labels[self.missing]).tolist())}"
            fix = "Fill the gaps, or leave those rows out with `dropna=True` (`--dropna`)."
            if self.joint:
                where += ", where the rest of its joint line is not"
            elif self.column not in model.owners and _is_measurement(model.data[self.column]):
                fix += f" To impute them, give the column a line of its own: `{self.column} ~ Normal(m, s)`."
        return Problem("missing-values", f"`{self.column}` is missing{where}.", self._use(model), fix)

    def _use(self, model: ir.Model) -> Span:
        """Where the text names the column: in the line that needs it, or else in a definition."""
        lines = [line for line in model.spec.statements if line.span == self.span]
        lines += [line for line in model.spec.statements if isinstance(line, tree.Assign)]
        return next((one.span for line in lines for one in tree.walk(line) if one == tree.Name(self.column)), self.span)


def _is_measurement(column: ir.Values) -> bool:
    return column.levels is None and len(np.unique(column.values)) > 2


def unconditional_parts(model: ir.Model) -> list[ir.Parameter | ir.Factor | ir.Definition]:
    """The parts that need every row of what they read."""
    return [*model.parameters, *model.factors, *(one for one in model.definitions if one.stored)]


def complete_expressions(distribution: ir.Distribution) -> list[ir.Expr]:
    """The expressions that need a value in every row: all but the ends of an interval."""
    return ir.expressions_of(uncensored(distribution) if interval_of(distribution) else distribution)


def find_gaps(model: ir.Model) -> list[Gap]:
    gappy = {name: mask for name, column in model.data.items() if (mask := np.isnan(column.values)).any()}
    if not gappy:
        return []
    gaps: dict[str, Gap] = {}
    for gap in _needed_gaps(model, gappy):
        if gap.missing.any():
            earlier = gaps.get(gap.column, gap)
            gaps[gap.column] = Gap(gap.column, gap.missing | earlier.missing, gap.axis, earlier.span, gap.joint)
    return list(gaps.values())


def _needed_gaps(model: ir.Model, gappy: dict[str, NDArray[np.bool_]]) -> Iterator[Gap]:
    def gap(name: str, span: Span, dims: tuple[str, ...] = (), rows: ArrayLike = True, joint: bool = False) -> Gap:
        """The column's gaps. If it lies along the first of an outcome's `dims`, only those in the `rows` count."""
        mask, axis = _by_row(gappy[name]), model.row_axis(model.data[name].dims[:1])
        if dims[:1] == (axis,):
            mask = np.logical_and(mask, rows)
        return Gap(name, mask, axis, span, joint)

    def lagged_gaps(roots: list[ir.Expr], rows: NDArray[np.bool_] | None, span: Span) -> Iterator[Gap]:
        """With lags, a row needs other rows' values, also of its own outcome."""
        for name, read in rows_read(model, roots, rows).items():
            if name in gappy:
                is_by_row = read is not None and read.shape == gappy[name].shape[:1]
                yield gap(name, span, model.data[name].dims, read if read is not None and is_by_row else True)

    seen: set[tuple[ir.Expr, bool]] = set()
    for part in unconditional_parts(model):
        names = [name for name in _columns_read(model, part.expressions, seen) if name in gappy]
        if model.clock:
            yield from lagged_gaps(part.expressions, None, part.span)
        else:
            yield from (gap(name, part.span) for name in names)
    for outcome in model.outcomes:
        for case in outcome.cases:
            rows = _by_row(covered_rows(model, outcome, case))
            for roots, needed in (
                (complete_expressions(case.distribution), rows),
                ([case.where] if case.where else [], True),
            ):
                if model.clock and row_dims(outcome)[:1] == (model.clock.rows,):
                    yield from lagged_gaps(roots, rows if needed is rows else None, case.span)
                    continue
                names = [name for name in _columns_read(model, roots, set()) if name in gappy]
                names = [name for name in names if name not in outcome.columns]
                yield from (gap(name, case.span, row_dims(outcome), needed) for name in names)
            if outcome.observed and _needs_whole_values(model, outcome, case.distribution):
                missing = np.isnan(model.observed(outcome))
                partly = missing & ~missing.all(axis=-1, keepdims=True)
                names = [name for name in outcome.columns if name in gappy]
                yield from (
                    gap(name, case.span, row_dims(outcome), _by_row(partly) & rows, joint=True) for name in names
                )


def _needs_whole_values(model: ir.Model, outcome: ir.Outcome, distribution: ir.Distribution) -> bool:
    """Whether a vector with a gap is refused. A Normal one counts by its marginal, unless its line reads the gap."""
    if not ir.is_multivariate_normal(distribution):
        return ir.event_rank(distribution) > 0
    read = model.ancestors(*distribution.arguments).intersection(outcome.columns)
    return any(np.isnan(model.data[column].values).any() for column in read)


def _by_row(mask: NDArray[np.bool_]) -> NDArray[np.bool_]:
    return mask.any(axis=tuple(range(1, mask.ndim)))


def _columns_read(model: ir.Model, roots: list[ir.Expr], seen: set[tuple[ir.Expr, bool]]) -> list[str]:
    """The columns whose every value is needed. An imputed one is needed where only data will do."""
    found = set()
    pending = [(root, False) for root in roots]
    while pending:
        if (entry := pending.pop()) in seen:
            continue
        seen.add(entry)
        node, data_only = entry
        owner = model.owners[node.name] if isinstance(node, ir.Ref) else None
        operation = node.operation if isinstance(node, ir.Apply) else None
        if isinstance(owner, ir.Definition):
            pending.append((owner.value, data_only))
        elif isinstance(node, ir.Data | ir.Ref):
            if data_only or not (isinstance(owner, ir.Outcome) and owner.imputed):
                found.add(node.name)
        elif operation not in ("is_missing", "fill"):
            is_by_data = isinstance(node, ir.Lookup) and not is_settled_by_discrete(model, node)
            data_only = data_only or is_by_data or operation in ("spline", "smooth_basis", "find_point")
            pending += [(operand, data_only) for operand in node.operands]
    return sorted(found)


def describe_gaps(gaps: list[Gap]) -> str:
    return listing([f"`{gap.column}`" for gap in gaps], last="or")
