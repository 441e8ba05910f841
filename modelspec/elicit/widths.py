"""Widening the open priors: each as far as it can go alone, and then all together by a common factor."""

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from modelspec import ir
from modelspec.elicit.anchors import anchored
from modelspec.elicit.holes import OpenPrior
from modelspec.elicit.refusals import clash, too_few
from modelspec.elicit.trial import AIM, LEAST_SHARE, Choice, Trial
from modelspec.functions.operations import Array
from modelspec.ir.facts.expected_bounds import always_met
from modelspec.messages import SpecError
from modelspec.stats.roots import boundary

NOTICEABLE = 0.01  # a change in the share of draws that meet an expectation
ROUNDS = 2


def widened(rough: Trial, fine: Trial, choice: Choice) -> Choice:
    choice, growing = _open_those_that_help(rough, choice)
    for prior in [prior for prior in growing if rough.matchers[prior].only_scales]:
        choice = _large_enough(rough, choice, prior)
    narrow = rough.shares(choice)
    # An expectation on parameters alone, such as `a > b`, may be met only once their priors are moved apart.
    later = [at for at, share in enumerate(narrow) if share < LEAST_SHARE and _is_movable(rough, choice, at)]
    if failing := [at for at, share in enumerate(narrow) if share < LEAST_SHARE and at not in later]:
        raise _blame(rough, choice, failing[0], narrow[failing[0]])
    goals = np.where(narrow < LEAST_SHARE, 0, _goals(narrow))
    goals[always_met(rough.model)] = 0  # only rounding could break these
    alone = {prior: _widest_alone(rough, choice, prior, goals) for prior in growing}
    if unlimited := [prior for prior in growing if math.isinf(alone[prior])]:
        raise too_few(rough.model, unlimited)
    shifting = [
        prior for prior in rough.priors if choice[prior].centred or any(prior.is_among(rough.read[at]) for at in later)
    ]
    for _ in range(ROUNDS if shifting else 0):
        choice = _together(rough, choice, alone, goals)
        choice = _shifted(rough, choice, [prior for prior in shifting if rough.matchers[prior].moves])
    narrow = fine.shares(_scaled(choice, alone, list(alone), 0))
    choice = _together(fine, choice, alone, _goals(np.maximum(narrow, fine.shares(choice))))
    if (shares := fine.shares(choice)).min(initial=1) < LEAST_SHARE:
        raise _blame(rough, anchored(rough), int(shares.argmin()), shares.min())
    return choice


def _goals(best: Array) -> Array:
    """Where the narrowest priors leave little room, some of it is still used."""
    return np.minimum(AIM, LEAST_SHARE + 0.7 * (best - LEAST_SHARE))


def _open_those_that_help(trial: Trial, choice: Choice) -> tuple[Choice, list[OpenPrior]]:
    """A larger precision or dispersion makes the outcome narrower, so only its own limits can set its prior."""
    growing, lacking = [], []
    for prior in [prior for prior in trial.priors if trial.matchers[prior].widens]:
        interval = choice[prior]
        if trial.matchers[prior].only_scales and interval.centred:
            continue
        wide = {**choice, prior: interval.with_width(interval.widest)}
        is_scale = interval.scale.is_linear and interval.least >= 0
        change = (trial.shares(wide) - trial.shares(choice))[trial.on_outcomes] if is_scale else np.zeros(1)
        if change.max(initial=0) < NOTICEABLE or change.min() < -2 * NOTICEABLE:
            growing.append(prior)
        elif interval.is_capped:
            choice = wide
        else:
            lacking.append(prior)
    if lacking:
        raise too_few(trial.model, lacking)
    return choice, growing


def _large_enough(trial: Trial, choice: Choice, prior: OpenPrior) -> Choice:
    """A prior such as `Exponential(?)` is near 0 when it is narrow, which may be too low for an expectation."""
    interval, affected = choice[prior], [prior.is_among(read) for read in trial.read]

    def share(width: float) -> float:
        return float(trial.shares({**choice, prior: interval.with_width(width)})[affected].mean())

    if not any(affected) or (before := share(0)) > AIM:
        return choice
    widths = np.geomspace(interval.narrowest, interval.widest, 60)
    shares = np.array([share(width) for width in widths])
    if shares.max() < before + NOTICEABLE:
        return choice
    return {**choice, prior: replace(interval, least_width=widths[np.argmax(shares >= shares.max() - NOTICEABLE / 5)])}


def _is_movable(trial: Trial, choice: Choice, position: int) -> bool:
    model, read = trial.model, trial.read[position]
    priors = [prior for prior in trial.priors if prior.is_among(read)]
    per_row = any(
        isinstance(model.owners.get(name), ir.Outcome) or model.row_axis(model.dims_of(name)) for name in read
    )
    moves = [prior for prior in priors if trial.matchers[prior].moves]
    if any(trial.matchers[prior].only_scales and choice[prior].centred for prior in moves):
        return True
    return not per_row and bool(moves) and not (len(priors) == 1 and choice[priors[0]].is_capped)


def _largest(holds: Callable[[float], bool], low: float, high: float, ratio: float) -> float:
    """The largest value up to which `holds`, to within `ratio`."""
    if high / low <= ratio:
        return low
    growth = boundary(lambda log_factor: holds(low * math.exp(log_factor)), 0, math.log(high / low), math.log(ratio))
    return low * math.exp(growth)


def _widest_alone(trial: Trial, choice: Choice, prior: OpenPrior, goals: Array) -> float:
    """Infinite where nothing limits it."""
    interval = choice[prior]

    def holds(width: float) -> bool:
        return bool(np.all(trial.shares({**choice, prior: interval.with_width(width)}) >= goals))

    if holds(interval.widest):
        return interval.widest if interval.is_capped else math.inf
    return _largest(holds, interval.narrowest, interval.widest, 1.1)


def _scaled(choice: Choice, alone: dict[OpenPrior, float], priors: list[OpenPrior], factor: float) -> Choice:
    return {**choice, **{prior: choice[prior].with_width(alone[prior] * factor) for prior in priors}}


def _together(trial: Trial, choice: Choice, alone: dict[OpenPrior, float], goals: Array) -> Choice:
    """When an expectation is used up, the priors behind it stop, and the others go on."""
    going, reached = list(alone), 0.02
    while going:

        def met(factor: float, choice: Choice = choice, going: list[OpenPrior] = going) -> Array:
            unaffected = [not any(prior.is_among(read) for prior in going) for read in trial.read]
            return (trial.shares(_scaled(choice, alone, going, factor)) >= goals) | np.array(unaffected, bool)

        if met(2.0).all():
            return _scaled(choice, alone, going, 2.0)
        reached = _largest(lambda factor: bool(met(factor).all()), reached, 2.0, 1.02)
        used_up = [read for read, ok in zip(trial.read, met(reached * 1.03), strict=True) if not ok]
        choice = _scaled(choice, alone, going, reached)
        going = [prior for prior in going if used_up and not any(map(prior.is_among, used_up))]
    return choice


def _shifted(trial: Trial, choice: Choice, priors: list[OpenPrior]) -> Choice:
    """Move each of `priors` to where the fewest draws fail, and no further than it takes."""
    for prior in priors:
        interval = choice[prior]
        numbers = trial.numbers(choice)
        ends = trial.matchers[prior].ends(np.array([[numbers[hole.name] for hole in prior.free]]))[0]
        centre, width = float(np.mean(interval.ends)), float(np.diff(interval.scale.to_line(ends))[0]) / 2
        offsets = (0, 0.1, -0.1, 0.2, -0.2, 0.35, -0.35, 0.5, -0.5, 0.75, -0.75, 1, -1)
        options = [
            {**choice, prior: interval.at(centre + offset * width)} for offset in offsets if math.isfinite(width)
        ]
        choice = max(options, key=lambda option: round(float(trial.shares(option).sum()), 4), default=choice)
    return choice


def _blame(trial: Trial, choice: Choice, failing: int, share: float) -> SpecError:
    """Another expectation, if leaving it out helps; or else the priors that are not wholly open."""
    model, before = trial.model, trial.shares(choice)[failing]
    for other in [other for other in range(len(model.expectations)) if other != failing]:
        try:
            if trial.shares(anchored(trial, without=other))[failing] > before + 2 * NOTICEABLE:
                return clash(model, failing, other)
        except SpecError:
            continue
    wholly_open = {prior.span for prior in trial.priors if len(prior.holes) > 1 and len(prior.parameters) == 1}
    direct = model.ancestors(model.expectations[failing].condition)
    wholly_open |= {
        one.span
        for one in trial.priors
        if len(one.holes) == len(one.family.arguments) == 1 and not one.is_among(direct)
    }
    spans = dict.fromkeys(one.span for one in model.parameters if one.name in trial.read[failing])
    return clash(model, failing, priors=[span for span in spans if span not in wholly_open], best=share)
