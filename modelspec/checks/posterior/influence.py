"""Naming the rows that are far from the model, or that carry its estimates."""

import math
from collections.abc import Iterator

import numpy as np

from modelspec.checks.posterior.fixes import offered
from modelspec.checks.posterior.leave_out import CARRIES, NOTABLE_SHIFT, Hold, LeftOut
from modelspec.checks.posterior.residuals import Residuals
from modelspec.checks.posterior.series import Index
from modelspec.distributions.alternatives import Alternatives
from modelspec.ir.labels import label_text
from modelspec.messages import Finding, listing, rows_named
from modelspec.messages.numbers import number

FEWEST_ROWS = 10  # with fewer, every row is influential
LARGE_SHIFT = 1.0  # in posterior sds: what a row that is no outlier must do, unless it carries the estimate


def outliers_named(residuals: Residuals, positions: Index, left_out: LeftOut) -> Finding:
    series = residuals.series
    labels, levels = series.labels(positions), series.model.data[series.column].levels
    values = [
        label_text(levels, value) if levels else number(value, 5) for value in dict.fromkeys(series.observed[positions])
    ]
    is_single, place = len(labels) <= 1, f" in {series.named(positions)}" if labels else ""
    code = "posterior-outliers"
    message = f"`{series.name}` is {listing(values)}{place}, far from what the model predicts"
    if hold := left_out.hold(np.flatnonzero(np.isin(left_out.labels, labels))):
        code = "posterior-influential-rows"
        message += f", and {'that row is' if is_single else 'those rows are'} influential: {_effect(hold, is_single)}"
    advice, fixes = offered(residuals, series.family.alternatives.heavier_tails, "")
    message += f". Check {'it' if is_single else 'them'} for a slip"
    message += f"; if there is none, t{advice[1:]}" if advice else "."
    return Finding(code, "warning", message, series.line).with_fixes(*fixes)


def influential_rows(left_out: LeftOut, residuals: Residuals | None, told: list) -> Iterator[Finding]:
    """Rows that carry much weight without being at odds with the model. Those labelled `told` have been named.

    It is a warning where a row carries an estimate and either pulls it, or is taken at face value by a family that
    has no spread of its own.
    """
    if len(left_out.labels) < FEWEST_ROWS:
        return
    holds = {left_out.labels[row].item(): hold for row, hold in left_out.holds().items()}
    holds = {
        label: hold
        for label, hold in holds.items()
        if label not in told and not hold.of_scale and (hold.shift > LARGE_SHIFT or hold.share > CARRIES)
    }
    if not holds:
        return
    outcome, is_single = left_out.outcome, len(holds) == 1
    alternatives = residuals.series.family.alternatives if residuals else Alternatives()
    hold = max(holds.values(), key=lambda each: (each.share > CARRIES, each.shift))
    message = (
        f"For `{outcome.name}`, {rows_named([*holds])} {'is' if is_single else 'are'} influential: "
        f"{_effect(hold, is_single)}. Make sure that {'it is' if is_single else 'they are'} right."
    )
    if hold.share > CARRIES and (hold.shift > NOTABLE_SHIFT or alternatives.wider):
        swaps = alternatives.wider or alternatives.heavier_tails
        advice, fixes = offered(residuals, swaps, "") if residuals else ("", [])
        finding = Finding("posterior-influential-rows", "warning", f"{message} {advice}".strip(), outcome.span.line)
        yield finding.with_fixes(*fixes)
    else:
        yield Finding("posterior-influential-rows", "note", message, outcome.span.line)


def _effect(hold: Hold, is_single: bool) -> str:
    subject, effects = "it" if is_single else "one", []
    if hold.share > CARRIES:
        effects.append(f"{subject} gives most of what is known of `{hold.element}`")
    if hold.shift >= NOTABLE_SHIFT:
        size = math.floor(10 * hold.shift) / 10
        effects.append(f"leaving {subject} out moves `{hold.element}` by at least {size:.1f} posterior sds")
    return ", and ".join(effects)
