"""Where each open prior sits: at 0, within its own limits, or where it puts a quantity amid its expected range."""

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np
from scipy import optimize

from modelspec import ir
from modelspec.elicit.holes import OpenPrior
from modelspec.elicit.intervals import Interval, Scale
from modelspec.elicit.refusals import clash, one_sided
from modelspec.elicit.trial import Choice, Trial
from modelspec.ir.facts.expected_bounds import Bound, bounds_of, by_quantity, tightest
from modelspec.simulate.parameters import slots_of

NEAR_THE_END = 0.02  # how close to the end of its possible values a quantity is taken to go, where no limit says

type Crossing = tuple[float, int | None]  # an anchor at which a limit is reached, and the expectation that sets it


def anchored(trial: Trial, without: int | None = None) -> Choice:
    """Every open prior as narrow as can be, leaving out one expectation if asked."""
    groups = by_quantity([bound for bound in bounds_of(trial.model) if bound.expectation != without])
    for group in groups:
        lower, upper = tightest(group, 1), tightest(group, -1)
        if lower and upper and lower.limit >= upper.limit:
            raise clash(trial.model, lower.expectation, upper.expectation)
    direct = {
        prior: [one for group in groups if _is_own(trial, prior, group[0]) for one in group] for prior in trial.priors
    }
    choice = {prior: _within_own_limits(trial, prior, direct[prior]) for prior in trial.priors}
    crossings: dict[OpenPrior, tuple[list[Crossing], list[Crossing]]] = {}
    indirect = [group for group in groups if not any(group[0] in own for own in direct.values())]
    for group in sorted(indirect, key=lambda one: len(trial.reach(one[0].quantity))):
        if prior := _intercept(trial, choice, group[0].quantity):
            lows, highs = crossings.setdefault(prior, _own_crossings(trial, prior, direct[prior]))
            _add_crossings(trial, choice, prior, group, lows, highs)
            choice[prior] = _between(trial, prior, choice[prior], lows, highs)
    for prior, (lows, highs) in crossings.items():
        group = next(one for one in indirect if prior.is_among(trial.reach(one[0].quantity)))
        if group[0].quantity.rank and not (lows and highs) and not (tightest(group, 1) and tightest(group, -1)):
            raise one_sided(trial.model, group[0])
    return choice


def _is_own(trial: Trial, prior: OpenPrior, bound: Bound) -> bool:
    read = trial.model.ancestors(bound.quantity)
    owners = [trial.model.owners.get(name) for name in read]
    if any(isinstance(one, ir.Outcome | ir.Parameter) and one not in prior.parameters for one in owners):
        return False
    return any(slots_of(trial.model, bound.quantity, one) is not None for one in prior.parameters)


def _within_own_limits(trial: Trial, prior: OpenPrior, bounds: list[Bound]) -> Interval:
    """A positive parameter starts as a scale: on its own line, from 0 up."""
    support, lower, upper = prior.family.support, tightest(bounds, 1), tightest(bounds, -1)
    cut = [ir.static_bounds(one.prior) for one in prior.parameters]
    least = max(*(one.lower for one in prior.parameters), *(one[0] for one in cut), lower.limit if lower else -math.inf)
    most = min(*(one.upper for one in prior.parameters), *(one[1] for one in cut), upper.limit if upper else math.inf)
    if least >= most:
        at_fault = [one.expectation for one in (lower, upper) if one and one.limit in (least, most)]
        raise clash(trial.model, *at_fault, priors=[prior.span])
    scale = Scale.of(support) if support.upper == 1 else Scale()
    return Interval(scale, least=float(scale.to_line(least)), most=float(scale.to_line(most)))


def _as_location(prior: OpenPrior, interval: Interval) -> Interval:
    """A positive parameter that sets a level is moved on the log scale."""
    scale = Scale.of(prior.family.support)
    if scale == interval.scale:
        return interval
    return Interval(scale, least=float(scale.to_line(interval.least)), most=float(scale.to_line(interval.most)))


def _intercept(trial: Trial, choice: Choice, quantity: ir.Expr) -> OpenPrior | None:
    """The open prior whose location moves all the elements of `quantity` most nearly alike."""
    ranked = []
    for position, prior in enumerate(trial.priors):
        if trial.matchers[prior].moves and prior.is_among(trial.reach(quantity)):
            interval = _as_location(prior, choice[prior])
            start, step = float(np.mean(interval.ends)), min(0.5, interval.widest)
            low, high = (trial.typical({**choice, prior: interval.at(start + by)}, quantity) for by in (-step, step))
            with np.errstate(all="ignore"):
                effect = (high - low)[np.isfinite(high - low)]
                unevenness = effect.std() / abs(effect.mean()) if effect.size else math.inf
            if unevenness < 1:
                ranked.append(
                    (round(unevenness, 3), not interval.scale.is_linear, interval.least > -math.inf, position)
                )
    return trial.priors[min(ranked)[-1]] if ranked else None


def _own_crossings(trial: Trial, prior: OpenPrior, bounds: list[Bound]) -> tuple[list[Crossing], list[Crossing]]:
    scale = Scale.of(prior.family.support)
    found = [(bound.side, float(scale.to_line(bound.limit)), bound.expectation) for bound in bounds]
    lows, highs = (
        [(at, line) for side, at, line in found if side == wanted and math.isfinite(at)] for wanted in (1, -1)
    )
    return list(lows), list(highs)


def _add_crossings(
    trial: Trial, choice: Choice, prior: OpenPrior, group: list[Bound], lows: list[Crossing], highs: list[Crossing]
) -> None:
    interval = _as_location(prior, choice[prior])
    if lows or highs:  # its own limits are crossings already, and a clash with them must show
        interval = Interval(interval.scale)

    def level(anchor: float) -> float:
        values = trial.typical({**choice, prior: interval.at(anchor)}, group[0].quantity)
        values = np.sort(values[~np.isnan(values)])
        return float(np.clip(values[len(values) // 2], -1e300, 1e300)) if values.size else math.nan

    far = Interval(interval.scale).widest
    grid = np.concatenate([-np.geomspace(far, 1, 7), np.geomspace(1, far, 7)])
    levels = np.array([level(anchor) for anchor in grid])
    grid, levels = grid[~np.isnan(levels)], levels[~np.isnan(levels)]
    if len(grid) < 2:
        return
    direction = 1 if levels[-1] > levels[0] else -1
    reached = {side: one for side in (1, -1) if (one := tightest(group, side)) and _is_inside(levels, one.limit)}
    limits: dict[int, tuple[float, int | None]] = {side: (one.limit, one.expectation) for side, one in reached.items()}
    for side, bound in reached.items():  # a quantity with an end, such as a rate, needs no limit on that side
        end, before = levels[:2] if side * direction < 0 else levels[:-3:-1]
        if -side not in limits and abs(end) < 1e100 and abs(end - before) < 1e-4 * abs(end - bound.limit):
            limits[-side] = (end + NEAR_THE_END * (bound.limit - end), None)
    for side, (limit, expectation) in limits.items():
        (lows if side * direction > 0 else highs).append((_crossing(level, grid, levels, limit), expectation))


def _is_inside(levels: np.ndarray, limit: float) -> bool:
    return bool(levels.min() < limit < levels.max())


def _crossing(level: Callable[[float], float], grid: np.ndarray, levels: np.ndarray, limit: float) -> float:
    at = np.flatnonzero(np.diff(levels > limit))[0]
    found = optimize.brentq(
        lambda x: math.asinh(level(math.sinh(x)) - limit),
        math.asinh(grid[at]),
        math.asinh(grid[at + 1]),
        rtol=1e-9,
        disp=False,
    )
    return math.sinh(found)


def _between(
    trial: Trial, prior: OpenPrior, interval: Interval, lows: list[Crossing], highs: list[Crossing]
) -> Interval:
    set_lows, set_highs = ([one for one in side if one[1] is not None] for side in (lows, highs))
    if not (set_lows or set_highs):
        return interval
    low, high = max(set_lows or lows, default=None), min(set_highs or highs, default=None)
    if trial.matchers[prior].only_scales and not (set_lows and set_highs):
        return interval
    interval = _as_location(prior, interval)
    if not (low and high):
        return interval
    if low[0] >= high[0] and low[1] is not None and high[1] is not None:
        raise clash(trial.model, low[1], high[1])
    return replace(interval, anchor=(low[0] + high[0]) / 2, centred=low[1] is not None and high[1] is not None)
