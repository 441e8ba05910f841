"""Naming the rows that are far from the model, or that move its estimates."""

from collections.abc import Iterator

import numpy as np

from modelspec.checks.posterior.leave_out import NOTABLE_SHIFT, LeftOut, Shift
from modelspec.checks.posterior.series import Index, Series
from modelspec.ir.labels import label_text
from modelspec.messages import Finding, listing, rows_named
from modelspec.messages.numbers import number

FEWEST_ROWS = 10  # with fewer, every row is influential


def outliers_named(series: Series, positions: Index, left_out: LeftOut) -> Finding:
    labels, levels = series.labels(positions), series.model.data[series.column].levels
    values = [
        label_text(levels, value) if levels else number(value, 5) for value in dict.fromkeys(series.observed[positions])
    ]
    one, place = len(labels) <= 1, f" in {series.named(positions)}" if labels else ""
    message = f"`{series.name}` is {listing(values)}{place}, far from what the model predicts"
    advice = f"Check {'it' if one else 'them'} for a slip"
    heavier = series.family.alternatives.heavier_tails
    advice += f"; if there is none, try `{heavier}`." if heavier else "."
    if shift := left_out.shift(np.flatnonzero(np.isin(left_out.labels, labels))):
        message += f", and {'that row is' if one else 'those rows are'} influential: {_moves(shift, one)}"
        return Finding("posterior-influential-rows", "warning", f"{message}. {advice}", series.line)
    return Finding("posterior-outliers", "warning", f"{message}. {advice}", series.line)


def influential_rows(left_out: LeftOut, told: list) -> Iterator[Finding]:
    """Rows that carry much weight without being at odds with the model. Those labelled `told` have been named."""
    if len(left_out.labels) < FEWEST_ROWS:
        return
    shifts = {left_out.labels[row].item(): shift for row, shift in left_out.influential().items()}
    shifts = {label: shift for label, shift in shifts.items() if label not in told}
    if shifts:
        outcome, one, shift = left_out.outcome, len(shifts) == 1, max(shifts.values(), key=lambda each: each.size)
        message = (
            f"For `{outcome.name}`, {rows_named([*shifts])} {'is' if one else 'are'} influential: "
            f"{_moves(shift, one)}. Make sure that {'it is' if one else 'they are'} right."
        )
        yield Finding("posterior-influential-rows", "note", message, outcome.span.line)


def _moves(shift: Shift, one: bool) -> str:
    """Both figures understate a large effect."""
    effect = f"moves `{shift.element}` by at least {shift.size:.1f} posterior sds"
    if shift.size < NOTABLE_SHIFT:
        effect = f"makes `{shift.element}` at least {shift.widening:.1f} times as uncertain"
    return f"leaving {'it' if one else 'one'} out {effect}"
