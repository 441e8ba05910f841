"""From a spec's tree and the data to the IR: every pass, in order."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace

from numpy.typing import NDArray

from modelspec import ir
from modelspec.frontend.assembly.cautions import cautions
from modelspec.frontend.assembly.circular_arithmetic import with_circular_definitions
from modelspec.frontend.assembly.conditioning import condition_on_first_rows, read_lagged_outcomes_as_given
from modelspec.frontend.assembly.model import assemble
from modelspec.frontend.assembly.supports import apply_supports
from modelspec.frontend.data.clock import declare_clock, with_absent_rows, with_position_clock
from modelspec.frontend.data.columns import declare_columns, names_in_factors, place_columns, read_column, read_columns
from modelspec.frontend.data.discrete_gaps import with_discrete_gaps
from modelspec.frontend.data.imputation import declare_gaps, impute_outcomes
from modelspec.frontend.data.missing import find_gaps
from modelspec.frontend.data.row_selection import (
    Selections,
    dropped_rows_note,
    repeated,
    weights_column,
    with_weighted_axis,
    without_gaps,
)
from modelspec.frontend.data.validation import check_data
from modelspec.frontend.data.weights_in_text import check_weighted_lines, weights_of
from modelspec.frontend.expressions.lost_order import check_lost_orders
from modelspec.frontend.expressions.reader import Reader
from modelspec.frontend.mistakes import Mistakes
from modelspec.frontend.names.literal_sizes import literal_sizes
from modelspec.frontend.names.roles import assign_roles
from modelspec.frontend.names.timing import Timing, find_timing
from modelspec.frontend.names.unknown_names import report_unknown_names
from modelspec.frontend.reading import read_lines
from modelspec.frontend.scope import Scope
from modelspec.frontend.state import Assumptions, Given
from modelspec.messages import DataError, Finding
from modelspec.syntax import tree
from modelspec.tables import Table

MOST_READINGS = 6  # each settles one more link in a chain of sizes, and textbook models have two or three


@dataclass(frozen=True)
class _Request:
    """The arguments of `analyse` that every pass shares."""

    spec: tree.Spec
    table: Table
    weights: str | None
    dropna: bool
    prior_only: bool
    learnt: Mapping[str, NDArray]
    in_full: bool
    timing: Timing | None
    to_forecast: bool


@contextmanager
def _with_advice_for_fitting() -> Iterator[None]:
    """The evaluator's advice on an unknown label is for predictions."""
    fix = "Index by the column in the variable's own line, or by one with its labels."
    try:
        yield
    except DataError as error:
        problems = [
            replace(problem, fix=fix) if problem.code == "unknown-label" else problem for problem in error.problems
        ]
        raise DataError(problems, error.source) from None


@_with_advice_for_fitting()
def analyse(
    spec: tree.Spec,
    table: Table,
    *,
    weights: str | None = None,
    dropna: bool = False,
    prior_only: bool = False,
    learnt: Mapping[str, NDArray] | None = None,
    checks: bool = True,
    in_full: bool = False,
    to_forecast: bool = False,
) -> ir.Model:
    """The model of `spec` on `table`. What a saved fit has `learnt` from the data is taken as it is.

    Without `checks` the data's values aren't judged, and there are no notes on them.
    With `prior_only` there are no data, and every continuous name with a `~` line is a parameter.
    With `in_full` no Gaussian process is interpolated, for a use in which no posterior could verify that.
    With `to_forecast` the gaps in the columns of a joint line are to be simulated, and so are not imputed.
    """
    table = table.with_values({name: value for name, value in spec.data if name not in table.names})
    weights = weights_of(spec, table, weights)
    timed, timing = find_timing(spec, table)
    table = with_position_clock(timed, table, timing)
    request = _Request(timed, table, weights, dropna, prior_only, learnt or {}, in_full, timing, to_forecast)
    notes = [*spec.notes, *(Finding("data-read", "note", note) for note in table.notes)]
    selections: Selections = {}
    if weights is not None:
        selections = repeated(weights_column(table, weights), _read_until_settled(request, {}))
    while True:
        scope = _read_until_settled(request, selections)
        model = _finish(request, scope)
        gaps = [gap for gap in find_gaps(model) if gap.axis] if dropna else []
        if not gaps:
            break
        selections = without_gaps(model, gaps, selections, scope)
        notes.append(dropped_rows_note(model, gaps))
    model, on_gaps = with_discrete_gaps(model)
    model = with_circular_definitions(with_weighted_axis(model, scope))
    check_weighted_lines(model)
    check_lost_orders(model)
    notes += [*scope.draft.notes, *on_gaps]
    if checks:
        notes += [*check_data(model), *cautions(scope, model)]
    return replace(model, spec=spec, notes=tuple(dict.fromkeys(notes)))


def _read_until_settled(request: _Request, selections: Selections) -> Scope:
    """The first reading that adds nothing to what it assumed."""
    assumed = Assumptions(literal_sizes(request.spec))
    for _ in range(MOST_READINGS):
        scope = _read_once(request, selections, assumed)
        if scope.assumed is assumed:
            return scope
        assumed = scope.assumed
    message = "The parameters' sizes depend on each other."
    scope.mistakes.add("unknown-size", message, None, "Declare them: `vector[3]: b`.")
    return scope


def _read_once(request: _Request, selections: Selections, assumed: Assumptions) -> Scope:
    spec, table, mistakes = request.spec, request.table, Mistakes(request.spec.source)
    roles = assign_roles(spec, table, mistakes, request.timing)
    report_unknown_names(spec, roles, mistakes)
    whole_columns = with_absent_rows(read_columns(roles, table, mistakes), request.timing, list(roles.random))
    placed = place_columns(whole_columns, roles, table, selections)
    roles.in_factors = names_in_factors(roles, {} if request.to_forecast else placed.columns)
    given = Given(
        spec, placed.columns, placed.row_dims, request.learnt, request.prior_only, whole_columns, request.in_full
    )
    scope = Reader(given, roles, mistakes, assumed)
    declare_columns(scope, placed)
    if request.timing and {request.timing.clock, *request.timing.units} <= placed.columns.keys():
        with scope.collecting():
            declare_clock(scope, table)
    declare_gaps(scope)
    read_lines(scope)
    return scope


def _finish(request: _Request, scope: Scope) -> ir.Model:
    apply_supports(scope)
    scope.mistakes.raise_any()
    condition_on_first_rows(scope, request.dropna)
    scope.mistakes.raise_any()
    impute_outcomes(scope)
    read_lagged_outcomes_as_given(scope)
    columns = {name: read_column(scope.roles, request.table, name) for name in scope.given.columns}
    if request.timing and request.timing.by_position:
        del columns[request.timing.clock]
    if request.weights is not None:
        columns = {request.weights: weights_column(request.table, request.weights), **columns}
    inputs = ir.Inputs(columns, request.weights, request.dropna, scope.draft.learnt, by_group=scope.assumed.by_group)
    return assemble(scope, replace(inputs, headers=request.table.names))
