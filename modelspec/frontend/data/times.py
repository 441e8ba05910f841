"""Whether the data suit the differential equations: no time before the start, and no column that moves with time."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from modelspec import ir
from modelspec.ir.facts.outcome_rows import covered_rows
from modelspec.ir.facts.paths import states_of
from modelspec.ir.row_cells import cells_of
from modelspec.messages import DataError, Finding, Problem, names, rows_named

_FEWEST_IN_A_PERIOD = 2  # times for each label, on average. With one, the rows may as well be separate experiments.


def times_before_start(model: ir.Model) -> Iterator[Problem]:
    """One problem for each system that is read before it starts."""
    reported = set()
    for variable in model.variables.values() if states_of(model) else ():
        for solution in ir.nodes(*variable.expressions):
            if not isinstance(solution, ir.Solution) or solution.system in reported:
                continue
            if not all(map(model.is_known, solution.arguments[:2])):
                continue
            time, start = np.broadcast_arrays(*(ir.known_value(model, part) for part in solution.arguments[:2]))
            axis = model.row_axis(variable.dims) if time.ndim else None
            early = (time < start) & _rows_in_use(model, axis)
            if early.any():
                reported.add(solution.system)
                where = f" in {rows_named(np.unique(model.axes[axis].labels[early]).tolist())}" if axis else ""
                message = (
                    f"`{solution.system.clock}` is {time[early][0]:g}{where}, "
                    f"which is before `{solution.name}` starts, at {start[early][0]:g}."
                )
                yield Problem("before-start", message, variable.span, "Start the states earlier, or use later times.")


def _rows_in_use(model: ir.Model, axis: str | None) -> NDArray[np.bool_]:
    """Those that some `~` line covers."""
    outcomes = [outcome for outcome in model.outcomes if outcome.dims == (axis,)]
    in_use = np.array(not outcomes)
    for outcome in outcomes:
        for case in outcome.cases:
            in_use = in_use | covered_rows(model, outcome, case)
    return in_use


def check_paths(model: ir.Model) -> Iterator[Finding]:
    """Raise an error for a column that looks like a forcing, and warn of labels that look like periods."""
    for (definition, solution), *_ in states_of(model).values():
        if not model.row_axis(definition.dims) or not solution.arguments[0].rank:
            continue
        times, count = ir.known_value(model, solution.arguments[0]), len(solution.system.states)
        by_row = {name: column.values for name, column in model.data.items() if column.dims == definition.dims}
        labels = sorted(by_row.keys() & {axis.column or "" for axis in model.axes.values() if axis.kind == "labels"})
        labelled = np.column_stack([np.zeros(len(times)), *(by_row[name] for name in labels)])
        in_rates = model.ancestors(*solution.arguments[2 + count :])
        read = model.ancestors(*solution.arguments[1:]) if labels else in_rates  # a start alone is no forcing
        for name in sorted(read & by_row.keys()):
            if _follows_time(labelled, by_row[name], times):
                raise DataError(_moving_column(name, labels, solution), model.spec.source)
        yield from _periods(sorted(in_rates & by_row.keys()), by_row, times, solution)


def _follows_time(labelled: NDArray, column: NDArray, times: NDArray) -> bool:
    """Whether the column varies within a label, and yet never has two values at one time, as separate runs would."""
    present = ~np.isnan(column)

    def count(*keys: NDArray) -> int:
        return len(cells_of(np.column_stack([labelled, *keys])[present].T, present.sum()))

    return count(column) > count() and count(times, column) == count(times)


def _moving_column(name: str, labels: list[str], solution: ir.Solution) -> Problem:
    clock = solution.system.clock
    within = f" within a label of {names(labels)}" if labels else ""
    message = (
        f"`{name}` changes with `{clock}`{within}, but a column in a differential equation or a start "
        "must stay the same from the start on."
    )
    fix = (
        f"Write what changes as a formula in the clock, such as `ifelse({clock} < 5, 1, 0)`. If the rows come from "
        "separate runs, give some parameter the column that tells them apart, as in `k[run]`."
    )
    return Problem("varies-within-label", message, solution.system.span, fix)


def _periods(
    columns: list[str], by_row: dict[str, NDArray], times: NDArray, solution: ir.Solution
) -> Iterator[Finding]:
    """`beta[phase]` reads like a rate that changes from one phase to the next."""
    for name in columns:
        rows = np.flatnonzero(~np.isnan(by_row[name] + times))
        in_time = by_row[name][rows[np.argsort(times[rows], kind="stable")]]
        count = len(np.unique(in_time))
        is_in_turn = np.count_nonzero(np.diff(in_time)) == count - 1 and len(np.unique(times[rows])) == len(rows)
        if 1 < count <= len(rows) / _FEWEST_IN_A_PERIOD and is_in_turn and not solution.arguments[1].rank:
            clock = solution.system.clock
            message = (
                f"The labels of `{name}` follow one another in time, but each has a system of its own, solved from "
                f"the start. For a rate that changes along one path, write `ifelse({clock} < ..., first, second)`."
            )
            yield Finding("labels-as-periods", "warning", message, solution.system.span.line)
