"""Naming the rows that are far from the model, or that carry its estimates."""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from modelspec.checks.posterior.fixes import Fix, offered
from modelspec.checks.posterior.leave_out import CARRIES, NOTABLE_SHIFT, Hold, LeftOut
from modelspec.checks.posterior.predictors import NumericColumn, columns_for
from modelspec.checks.posterior.residuals import Residuals
from modelspec.checks.posterior.scales import on_log_scale
from modelspec.checks.posterior.series import Index, Series
from modelspec.distributions.alternatives import Alternatives, Swap
from modelspec.ir.facts.censoring import on_scale_of_lines
from modelspec.ir.labels import label_text
from modelspec.messages import Finding, listing, rows_named
from modelspec.messages.numbers import number

FEWEST_ROWS = 10  # with fewer, every row is influential
LARGE_SHIFT = 1.0  # in posterior sds: what a row that is no outlier must do, unless it carries the estimate
IN_THE_TAIL = 2.0  # the held-out score from which a Student-t takes weight off a row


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
    advice, fixes = _advice(residuals, left_out, hold, series.family.alternatives.heavier_tails)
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
        advice, fixes = "", list[str | None]()
        if residuals:
            advice, fixes = _advice(residuals, left_out, hold, _families_that_loosen(residuals, [*holds]))
        advice = advice or f"Then fit the model without {'it' if is_single else 'them'} too, and report both."
        finding = Finding("posterior-influential-rows", "warning", f"{message} {advice}", outcome.span.line)
        yield finding.with_fixes(*fixes)
    else:
        yield Finding("posterior-influential-rows", "note", message, outcome.span.line)


def _families_that_loosen(residuals: Residuals, labels: list) -> Sequence[Swap]:
    """Another family loosens a row's hold only where the data scatter more than this one allows, or that row does."""
    series = residuals.series
    alternatives = series.family.alternatives
    if alternatives.wider:
        return alternatives.wider if residuals.some_scores.var() > 1 else ()
    is_held = np.isin(series.axis.labels[series.rows], labels) if series.axis else False
    return alternatives.heavier_tails if np.any(is_held & (abs(residuals.surprise) > IN_THE_TAIL)) else ()


def _advice(
    residuals: Residuals, left_out: LeftOut, hold: Hold | None, swaps: Sequence[Swap]
) -> tuple[str, list[str | None]]:
    """A row may hold a slope just because its predictor spans orders of magnitude. Its log is then offered first."""
    advice, fixes = offered(residuals, swaps, "")
    for column in columns_for(residuals.series, left_out.roles).numbers if hold else ():
        if hold and column.slope and column.slope.name == hold.element and column.logged and column.is_bunched:
            fix, family = Fix(residuals).move_slope_to_log(column), ""
            if trials := on_log_scale(residuals):
                fix, family = fix.swap(trials[0].swap), f", with `{trials[0].swap.family}`"
            if _follows_log(residuals.series, column, is_logged=bool(trials) or fix.edit.has_link(left_out.outcome)):
                return f"Try `{column.logged.text}` in place of `{column.name}`{family}.", [fix.text(), *fixes]
    return advice, fixes


def _follows_log(series: Series, column: NumericColumn, is_logged: bool) -> bool:
    """Whether the outcome, on a log scale if it `is_logged`, is nearer to a line in the column's log than in itself."""
    assert column.logged is not None
    values = on_scale_of_lines(series.outcome, series.observed)
    if is_logged and values.min() >= 0:
        values = np.log(values + (values.min() == 0))
    centred = values - values.mean()
    return bool(abs(centred @ column.logged.standard) > abs(centred @ column.standard))


def _effect(hold: Hold, is_single: bool) -> str:
    subject, effects = "it" if is_single else "one", []
    if hold.share > CARRIES:
        effects.append(f"{subject} gives most of what is known of `{hold.element}`")
    if hold.shift >= NOTABLE_SHIFT:
        size = math.floor(10 * hold.shift) / 10
        effects.append(f"leaving {subject} out moves `{hold.element}` by at least {size:.1f} posterior sds")
    return ", and ".join(effects)
