"""Outcomes in time: the rows of their starts, the rows that are conditioned on, and lags that read them as given."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from modelspec import ir
from modelspec.distributions.families.counts import DISCRETE_UNIFORM
from modelspec.frontend.assembly.own_present import check_own_present
from modelspec.frontend.lines.right_side import are_continuous, families_in
from modelspec.frontend.lines.starts import check_apart
from modelspec.frontend.mistakes import Mistake
from modelspec.frontend.names.time_subscripts import FIRST
from modelspec.frontend.scope import Scope
from modelspec.frontend.timeline import Timeline
from modelspec.ir.editing import with_past_changed
from modelspec.ir.facts.censoring import on_scale_of_lines
from modelspec.ir.facts.discrete import counts_from, is_whole
from modelspec.ir.facts.lagged_rows import argument_ranks, rows_wanted, undefined_rows
from modelspec.ir.facts.recursions import recursions_of
from modelspec.messages import DataError, Problem, Span, counted, rows_named
from modelspec.syntax import tree

type Mask = NDArray[np.bool_]


def condition_on_first_rows(scope: Scope, dropna: bool) -> None:
    """Give each start its rows, and take from each line those that it can't be worked out in.

    Those read a time before the start, or a missing outcome that has no density because its own row is such a one.
    With `dropna`, so do the rows that read a missing predictor: dropping them would leave a gap.
    """
    timeline = scope.timeline
    if timeline is None:
        return
    model, size = scope.model, timeline.rows.size
    outcomes = [outcome for outcome in model.outcomes if _is_along(scope, timeline, outcome.dims)]
    gaps = {
        name: np.isnan(column.values).reshape(size, -1).any(axis=1)
        for name, column in model.data.items()
        if _is_along(scope, timeline, column.dims)
    }
    has_row_lags = bool(scope.roles.timing and scope.roles.timing.lagged_rows)
    unusable = {name: gap for name, gap in gaps.items() if dropna and has_row_lags and name not in model.owners}
    for outcome in outcomes if dropna and has_row_lags else ():
        if not _is_continuous(outcome):
            unusable |= {column: gaps[column] for column in outcome.columns if column in gaps}
    given_up = dict(unusable)
    own_rows = {outcome.name: _rows_of_lines(scope, timeline, outcome) for outcome in outcomes}
    while True:
        lost = {outcome.name: _lost_rows(model, outcome, own_rows[outcome.name], unusable) for outcome in outcomes}
        found = {
            column: gaps[column] & (given_up.get(column, False) | np.any(lost[outcome.name], axis=0))
            for outcome in outcomes
            for column in outcome.columns
            if column in gaps
        }
        if all(np.array_equal(rows, unusable.get(name, rows & False)) for name, rows in found.items()):
            break
        unusable |= found
    with scope.collecting():
        _check_recursions(model, timeline, unusable)
    with scope.collecting():
        _check_priors(replace(model, factors=tuple(scope.draft.factors)), timeline, unusable)
    for outcome in outcomes:
        with scope.collecting():
            check_own_present(model, outcome)
        kept = [rows & ~without for rows, without in zip(own_rows[outcome.name], lost[outcome.name], strict=True)]
        _report(scope, timeline, outcome.name, outcome.span, np.any(lost[outcome.name], axis=0), np.any(kept, axis=0))
        cases = [
            case if rows.all() else replace(case, where=ir.const(rows))
            for case, rows in zip(outcome.cases, kept, strict=True)
        ]
        cases += _idle_gaps(scope, outcome, unusable.get(outcome.name))
        scope.draft.variables[outcome.name] = replace(outcome, cases=tuple(cases))
    scope.draft.factors[:] = [_on_own_rows(scope, timeline, factor, unusable) for factor in scope.draft.factors]


def _is_continuous(outcome: ir.Outcome) -> bool:
    return all(are_continuous(families_in(case.distribution)) for case in outcome.cases)


def _idle_gaps(scope: Scope, outcome: ir.Outcome, idle: Mask | None) -> list[ir.Case]:
    """A line for the missing values that have no density, where others are to be imputed: a column's gaps are filled
    all together. No other density reads these, so the line changes no other estimate."""
    if idle is None or not idle.any() or len(outcome.dims) > 1:
        return []
    values = on_scale_of_lines(outcome, scope.draft.data[outcome.name].values)
    if not np.any(np.isnan(values) & ~idle) or (distribution := _stand_in(outcome, values)) is None:
        return []
    where = rows_named(scope.symbols[outcome.name].dims[0].row_numbers[idle].tolist())
    message = (
        f"`{outcome.name}` is missing in {where}, with no past to impute it from. "
        "Its value there is only a stand-in like the column's others, and bears on nothing else."
    )
    scope.note("imputed", message, outcome.span)
    return [ir.Case(distribution, outcome.span, ir.const(idle))]


def _stand_in(outcome: ir.Outcome, values: NDArray[np.float64]) -> ir.Distribution | None:
    """A distribution that is spread as the outcome's `values` are, if there is a plain one."""
    general, seen = outcome.cases[0].distribution, values[~np.isnan(values)]
    if not len(seen):
        return None
    if is_whole(general) and not counts_from(general):
        return ir.Plain(DISCRETE_UNIFORM.name, (ir.const(seen.min()), ir.const(seen.max())))
    if not _is_continuous(outcome) or seen.min() == seen.max():
        return None
    normal = ir.normal(seen.mean(), seen.std())
    ends = [ir.const(end) if np.isfinite(end) else None for end in ir.static_bounds(general)]
    return ir.Truncated(normal, *ends) if any(ends) else normal


def _on_own_rows(scope: Scope, timeline: Timeline, factor: ir.Factor, unusable: dict[str, Mask]) -> ir.Factor:
    """A `~` line on a per-row definition, on the rows that it is written for and can be worked out in."""
    timing, size = scope.roles.timing, timeline.rows.size
    lines = [(name, line) for name, own in scope.roles.random.items() for line in own if line.span == factor.span]
    if timing is None or factor.series or not lines or not factor.value.rank:
        return factor
    name, distribution = lines[0][0], factor.distribution
    if scope.symbols[name].dims[0].root is not timeline.rows.root:
        return factor
    masks = {start.line.span: timeline.start_rows(start.times) for start in timing.starts.get(name, ())}
    starts = [mask for span, mask in masks.items() if any(own.span == span for own in scope.roles.random[name])]
    rows = masks.get(factor.span, ~np.any([np.zeros(size, bool), *starts], axis=0))
    lost = rows & undefined_rows(scope.model, factor.expressions, size, unusable)
    _report(scope, timeline, name, factor.span, lost, rows & ~lost)
    if np.all(rows & ~lost):
        return factor
    kept, ranks = ir.const(np.flatnonzero(rows & ~lost)), argument_ranks(distribution)

    def on_kept(part: ir.Expr) -> ir.Expr:
        is_by_row = part.rank - ranks.get(part, 0) == factor.value.rank - ir.event_rank(distribution)
        return ir.Lag(part, (kept,), rank=part.rank) if is_by_row else part

    value = ir.Lag(factor.value, (kept,), rank=factor.value.rank)
    return replace(factor, value=value, distribution=ir.map_expressions(distribution, on_kept))


def _is_along(scope: Scope, timeline: Timeline, keys: tuple[str, ...]) -> bool:
    return bool(keys) and scope.draft.dims[keys[0]].root is timeline.rows.root


def _rows_of_lines(scope: Scope, timeline: Timeline, outcome: ir.Outcome) -> list[Mask]:
    """The rows that each line is written for."""
    timing, name, size = scope.roles.timing, outcome.columns[0], timeline.rows.size
    assert timing is not None
    starts = timing.starts.get(name, [])
    masks = {start.line.span: timeline.start_rows(start.times) for start in starts}
    with scope.collecting():
        check_apart(name, starts, list(masks.values()))
        for start in starts:
            if isinstance(start.line, tree.Assign):
                message = f"`{name}` is in the data, so a line can't set its start."
                fix = "Drop this line to condition on the first value, or write `~` and a distribution for it."
                raise Mistake("bad-start", message, start.line.span, fix)
    general = ~np.any([np.zeros(size, bool), *masks.values()], axis=0)
    found = []
    for case in outcome.cases:
        rows = masks.get(case.span, general)
        if case.where is not None:
            is_early = undefined_rows(scope.model, [case.where], size, {})
            rows = rows & ((scope.evaluate(case.where) != 0) | is_early)
        found.append(rows)
    return found


def _lost_rows(model: ir.Model, outcome: ir.Outcome, own_rows: list[Mask], unusable: dict[str, Mask]) -> list[Mask]:
    lost = []
    for case, rows in zip(outcome.cases, own_rows, strict=True):
        roots = [*ir.expressions_of(case.distribution), *filter(None, [case.where])]
        lost.append(rows & undefined_rows(model, roots, len(rows), unusable))
    return lost


def _check_recursions(model: ir.Model, timeline: Timeline, unusable: dict[str, Mask]) -> None:
    """A recursion carries each row into all later ones, so it can't pass over one."""
    for hidden, recursion in recursions_of(model).items() if unusable else ():
        for name, where in _gaps_read(model, timeline, [recursion], unusable):
            message = f"`{name}` is missing in {where}, and every later `{recursion.names[0]}` depends on it."
            fix = f"Fill it in, start the data after it, or say what happens there: `ifelse(is.na({name}), ...)`."
            raise DataError(Problem("missing-values", message, model.variables[hidden].span, fix))


def _check_priors(model: ir.Model, timeline: Timeline, unusable: dict[str, Mask]) -> None:
    """A prior can't be conditioned on, so it mustn't read a missing outcome that has no density."""
    of_outcomes = {name: rows for name, rows in unusable.items() if name in model.owners and rows.any()}
    for parameter in model.parameters if of_outcomes else ():
        for name, where in _gaps_read(model, timeline, model.prior_expressions(parameter), of_outcomes):
            message = f"`{name}` is missing in {where}, with no past to impute it from, but this prior reads it."
            fix = f"Give it a start, `{name}[{FIRST}] ~ ...`, or start the data after it."
            raise DataError(Problem("missing-values", message, parameter.span, fix))


def _gaps_read(
    model: ir.Model, timeline: Timeline, roots: list[ir.Expr], unusable: dict[str, Mask]
) -> Iterator[tuple[str, str]]:
    """Each column of which `roots` read `unusable` rows, with those rows in words."""
    wanted = rows_wanted(model, roots, None)
    for name, rows in unusable.items():
        reads = [own for node, own in wanted.items() if isinstance(node, ir.Ref | ir.Data) and node.name == name]
        lacking = rows & np.any([np.zeros_like(rows), *(rows if own is None else own for own in reads)], axis=0)
        if lacking.any():
            yield name, rows_named(timeline.rows.row_numbers[lacking].tolist())


def _report(scope: Scope, timeline: Timeline, name: str, span: Span, lost: Mask, kept: Mask) -> None:
    if not lost.any():
        return
    if not kept.any():
        message = f"In every row, the line of `{name}` reads a time before the start or a missing value."
        fix = f"Use shorter lags, or more rows. To simulate, give `{name}` first values, or `{name}[{FIRST}] ~ ...`."
        with scope.collecting():
            raise DataError(Problem("nothing-observed", message, span, fix))
    where = rows_named(timeline.rows.row_numbers[lost].tolist())
    message = (
        f"The fit is conditional on {counted(int(lost.sum()), 'row')} of `{name}` ({where}), "
        "whose lags lie before the start or are missing."
    )
    scope.note("conditioned", message, span)


def read_lagged_outcomes_as_given(scope: Scope) -> None:
    """Under a lag, and in the definitions that a lag reads, an outcome is its observed or imputed values."""
    if scope.timeline is None:
        return
    model, draft = scope.model, scope.draft
    given: dict[str, ir.Expr] = {}
    for outcome in model.outcomes:
        for column in outcome.columns if outcome.observed else ():
            given[column] = ir.Data(column, rank=len(draft.data[column].dims))
            if outcome.imputed:
                given[column] = ir.apply("fill", given[column], ir.Ref(outcome.imputed, rank=1))

    def as_given(node: ir.Expr) -> ir.Expr:
        return given.get(node.name, node) if isinstance(node, ir.Ref) else node

    changed = with_past_changed(replace(model, factors=tuple(draft.factors)), as_given)
    draft.variables.update(changed.variables)
    draft.factors[:] = changed.factors
