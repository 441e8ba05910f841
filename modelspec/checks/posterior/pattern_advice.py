"""The findings on patterns in the residuals, each with the term that would take it up."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from modelspec.checks.posterior.fixes import FEW_LABELS, Fix, standardised
from modelspec.checks.posterior.least_squares import Scores
from modelspec.checks.posterior.patterns import FEW_WAVES, FoundPattern, waves
from modelspec.checks.posterior.predictors import Columns, Grouping, NumericColumn
from modelspec.checks.posterior.residuals import Residuals
from modelspec.checks.posterior.serial import Order
from modelspec.checks.spec_edit import SpecEdit
from modelspec.checks.words import line_of
from modelspec.messages import Finding
from modelspec.messages.numbers import percent

SLIGHT = 0.05  # of the residuals' variance: taking up less narrows a prediction by under 3%, so it is only a note
SLIGHT_BY_ROW = 0.1  # the rows' order need not be time, and any sorting leaves neighbours a little alike
MOST_LATENT = 1000  # rows: a level for each of more takes minutes to score, so counts then get lags too
LEFT_OVER = 0.05  # a p-value below which one bend has not taken up the curve
FAR_FROM_ZERO = 3.0  # sds of a predictor, beyond which its slope and the intercept are correlated at over 0.95

type Fixes = Callable[[], list[Fix]]  # made only for a warning, since each costs a few parses
type Advice = tuple[str, Fixes]


def pattern_finding(found: FoundPattern, columns: Columns) -> Finding:
    message, fixes = _ADVICE[found.code](found, columns)
    explained = found.scores.explained(found.pattern)
    return _finding(found.code, found.scores.residuals, message, explained if explained < SLIGHT else None, fixes)


def with_terms(patterns: list[FoundPattern], columns: Columns) -> SpecEdit | None:
    """The spec with the first fix for each of the patterns. A fault that showed only without them needs them all."""
    edit: SpecEdit | None = None
    crossed = {name for found in patterns if len(found.names) > 1 for name in found.names}
    spare = {grouping.name for grouping in columns.groupings if not grouping.used}
    for found in patterns:
        if found.code == "posterior-groups" and found.names <= crossed & spare:  # its interaction brings the levels
            continue
        scores = Scores(replace(found.scores.residuals, edit=edit.copy if edit else None))
        longer = _ADVICE[found.code](replace(found, scores=scores), columns)[1]()[0].edit
        if not (longer.spoilt or longer.is_split):
            edit = longer
    return edit


def serial_finding(residuals: Residuals, order: Order) -> Finding:
    series, correlation = residuals.series, order.correlation(residuals.mean)
    along = f"from one `{order.time.name}` to the next" if order.time else "from one row to the next"
    within = f" within each `{order.unit.name}`" if order.unit else ""
    effect = "narrow" if correlation > 0 else "wide"
    lagged = Fix(residuals).add_lags(order, order.lags_needed(residuals.mean))
    latent = Fix(residuals).add_latent_series(order)
    advice, fixes = "Let each value depend on the last residual, with a lag.", [lagged]
    if (series.is_whole and residuals.size <= MOST_LATENT) or lagged.edit.spoilt:
        advice, fixes = "Add a latent series, in which each level depends on the last.", [latent, lagged]
    if order.time is None:
        advice = f"If that order is time, {advice[0].lower()}{advice[1:]} If not, look for what neighbours share."
    message = (
        f"The residuals of `{series.name}` are serially correlated: {correlation:.2f} {along}{within}. The model takes "
        f"them as independent, so its intervals may be too {effect}. {advice}"
    )
    explained = correlation**2
    is_slight = explained < (SLIGHT if order.time else SLIGHT_BY_ROW)
    return _finding("posterior-serial-correlation", residuals, message, explained if is_slight else None, fixes.copy)


def _finding(code: str, residuals: Residuals, message: str, slight: float | None, fixes: Fixes) -> Finding:
    """A note where the pattern explains only a `slight` share of the variance."""
    if slight is not None:
        message += f" It accounts for only {percent(slight)} of the residuals' variance."
        return Finding(code, "note", message, residuals.series.line)
    return Finding(code, "warning", message, residuals.series.line).with_fixes(*(fix.text() for fix in fixes()))


def _runs(found: FoundPattern, size: float) -> str:
    direction = "higher" if size > 0 else "lower"
    return f"`{found.scores.residuals.series.name}` runs {direction} than the model predicts"


def _offset(found: FoundPattern, columns: Columns) -> Advice:
    residuals, size = found.scores.residuals, found.pattern.fitted.sum()
    if columns.has_intercept:
        message = f"On the whole, {_runs(found, size)}. Check that the intercept's prior isn't holding it back."
    else:
        message = f"The model has no intercept, and needs one: where the predictors are 0, {_runs(found, size)}."
    return message, lambda: [Fix(residuals).add_intercept(columns.numbers)]


def _trend(found: FoundPattern, columns: Columns) -> Advice:
    (x,), residuals = found.pattern.columns, found.scores.residuals
    assert isinstance(x, NumericColumn)
    runs = _runs(found, np.dot(found.pattern.fitted, x.standard))
    message = f"Where `{x.name}` is high, {runs}, so some of its effect is missed."
    new_slope = partial(Fix(residuals).add_slope, standardised(x), x.name)
    if (slope := x.slope) is None:
        return f"{message} Give `{x.name}` a slope.", lambda: [new_slope()]
    is_far = abs(x.values.mean()) > FAR_FROM_ZERO * x.values.std()
    advice = f"A prior may be holding its slope back: widen {line_of(residuals.series.model, slope.span)}"
    advice += f", or centre `{x.name}`." if is_far else "."
    return f"{message} {advice}", lambda: [Fix(residuals).widen_slope(slope), new_slope()]


def _curve(found: FoundPattern, columns: Columns) -> Advice:
    (x,), scores = found.pattern.columns, found.scores
    assert isinstance(x, NumericColumn)
    residuals, shape = scores.residuals, "the model misses first one way and then the other"
    if found.pattern.df == 1:
        shape = f"at both ends, {_runs(found, np.dot(found.pattern.fitted, x.standard**2))}"
    message = f"A curve is left in the residuals of `{residuals.series.name}` against `{x.name}`: {shape}."
    smooth, finer = partial(Fix(residuals).add_smooth, x), Fix(residuals)
    if larger := finer.edit.enlarge_curve(x.name):
        return f"{message} The model's own curve is too stiff: try `{larger}`.", lambda: [finer, smooth()]
    as_smooth = f"a smooth: add `f({x.name})`, with `f({x.name}) ~ Smooth(sd)` and a prior on `sd`"
    bend, is_enough = _best_bend(scores, x)
    if bend is None:
        term, bent = f"{x.text}^2", partial(Fix(residuals).add_slope, f"{standardised(x)}^2", x.name, "squared")
    else:
        term, bent = bend.text, partial(Fix(residuals).add_slope, standardised(bend), "log", x.name)
    if is_enough and found.pattern.df <= FEW_WAVES:
        return f"{message} Try a term in `{term}`, or {as_smooth}.", lambda: [bent(), smooth()]
    return f"{message} Try {as_smooth}.", lambda: [smooth(), bent()]


def _best_bend(scores: Scores, x: NumericColumn) -> tuple[NumericColumn | None, bool]:
    """The log of `x` if it does better than the square, and whether the better one leaves no wave.

    A log suits only an effect that levels off.
    """
    line, chosen, term = [scores.ones, x.standard], None, x.standard**2
    if logged := x.logged:
        by_log = scores.along(line, [logged.standard])
        rise = np.dot(scores.residuals.series.observed, x.standard)
        levels_off = rise * np.dot(by_log.fitted, logged.standard) > 0
        if levels_off and by_log.squares > scores.along(line, [term]).squares:
            chosen, term = logged, logged.standard
    several = waves(x, FEW_WAVES)
    if x.distinct <= 3 or not several:
        return chosen, True
    rest = Scores(scores.residuals, scores.along(line, [term]).fitted)
    return chosen, rest.p_value(rest.along([*line, term], several)) > LEFT_OVER


def _groups(found: FoundPattern, columns: Columns) -> Advice:
    (group,), residuals = found.pattern.columns, found.scores.residuals
    assert isinstance(group, Grouping)
    sums = np.bincount(group.codes, found.pattern.fitted) / np.sqrt(np.bincount(group.codes))
    name, high, low = residuals.series.name, group.labels[sums.argmax()], group.labels[sums.argmin()]
    seen = f"`{name}` differs by `{group.name}` more than the model allows: it runs high for {high} and low for {low}."
    prior = f", with `a[{group.name}] ~ Normal(a_bar, tau)`" if len(group.labels) > FEW_LABELS else ""
    advice = f"Try an intercept for each, as in `a[{group.name}]`{prior}."
    if group.used:
        advice = f"Give each `{group.name}` its own intercept, or if it has one, a wider prior."
    return f"{seen} {advice}", lambda: [Fix(residuals).add_effects([group])]


def _interaction(found: FoundPattern, columns: Columns) -> Advice:
    (first, second), residuals = found.pattern.columns, found.scores.residuals
    fix = Fix(residuals)
    for column in (first, second):
        if isinstance(column, Grouping) and not column.used:
            fix.add_effects([column])
    if isinstance(first, NumericColumn):
        assert isinstance(second, NumericColumn)
        term = f"c * {first.text} * {second.text}"
        fix.add_slope(f"{standardised(first)} * {standardised(second)}", first.name, second.name)
    elif isinstance(second, NumericColumn):
        term = f"b[{first.name}] * {second.text}"
        fix.add_effects([first], second)
    else:
        term = f"c[{first.name}, {second.name}]"
        fix.add_effects([first, second])
    message = (
        f"The effect of `{second.name}` on `{residuals.series.name}` changes with `{first.name}`, more than the model "
        f"allows. Try an interaction, such as `{term}`."
    )
    return message, lambda: [fix]


_ADVICE: dict[str, Callable[[FoundPattern, Columns], Advice]] = {
    "posterior-offset": _offset,
    "posterior-trend": _trend,
    "posterior-curve": _curve,
    "posterior-groups": _groups,
    "posterior-interaction": _interaction,
}
