"""The priors that are to blame for a symptom, and the mildest changes to them that clear it.

A prior is judged by what changing it does to the simulations, and never by the size of its constants. With every
prior pinned to its centre, a symptom that stays is a matter of where one is centred. Then each is set free alone.
"""

import math
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cache, cached_property
from itertools import islice, takewhile

import numpy as np

from modelspec.checks.new_priors import ROUND_WIDTHS, Placing, Variants
from modelspec.checks.prior.trials import Changes, Trials
from modelspec.functions.operations import Array

WIDER = (3.0, 10.0, 30.0, 100.0, 1e3, 1e4, 1e6)
MOST_SUSPECTS, MOST_WIDENED, MOST_MOVED = 40, 8, 4  # priors, since each takes many simulations
MOST_STEPS = 6  # among the round widths, from the one that would do alone: about fifteenfold
MISPLACED = 0.25  # of a symptom that stays with every prior pinned
REACH = 3  # widths: a prior that is moved still reaches its old centre, if that does no harm
SLIGHT, COMPARABLE = 0.05, 0.7  # of the largest effect: a prior is let off below one, and named first above the other


@dataclass(frozen=True)
class Blame:
    """The parameters whose priors are to blame, the worst first. The first few may be so `together`.

    With a `shift`, the first is centred in the wrong place, and should move by that much.
    """

    names: list[str]
    together: int = 1
    shift: float = 0.0


class Narrowing:
    """The search among priors that are too wide."""

    def __init__(self, trials: Trials) -> None:
        self.trials, self._pinned = trials, trials.pinned
        self._free = {name: variants.own for name, variants in trials.suspects.items()}
        self._floor, self._misplaced = trials.share(self._pinned), None
        if self._floor > MISPLACED and (found := _recentred(trials, self._pinned, self._floor)):
            self._misplaced = found[0]
            self._move(*found)
            self._floor = trials.share(self._pinned)
        tried = self._pinned if len(self._pinned) <= MOST_SUSPECTS else ()
        self._effects = {name: self._alone(name, self._free[name].width) for name in tried}

    @cached_property
    def blame(self) -> Blame:
        effects, tolerable = self._effects, self.trials.symptom.tolerable
        largest = max(effects.values(), default=0)
        culprits = [name for name in effects if effects[name] > max(tolerable / 2, SLIGHT * largest)]
        culprits.sort(key=lambda name: -effects[name])
        if name := self._misplaced:
            shift = self._free[name].centre - self.trials.suspects[name].own.centre
            return Blame(list(dict.fromkeys([name, *culprits])), shift=shift)
        if not culprits and self.trials.share({}) - self._floor > tolerable:
            return Blame(list(self._pinned), together=len(self._pinned))
        return Blame(culprits, together=sum(effects[name] > COMPARABLE * largest for name in culprits))

    def changes(self, estimates: Mapping[str, Array]) -> Changes | None:
        """None if no change clears the symptom and leaves the `estimates`, which are posterior draws, as they are."""
        trials = self.trials
        changed = dict.fromkeys([*self.blame.names, *(centring.intercept for centring in trials.centred)])
        intercept = next(iter(_movable(trials)), None)
        if intercept in changed and self._effects and not (self._misplaced or trials.roles.is_slope(intercept)):
            centre = _centre_at_target(trials, intercept, self._pinned)
            if centre is not None and abs(centre - self._free[intercept].centre) > self._mildest(intercept) / 2:
                self._move(intercept, centre)
        steps, ladders = MOST_STEPS if self._effects else len(ROUND_WIDTHS), {}
        for name in changed:
            start = replace(self._free[name], width=self._mildest(name))
            ladders[name] = _ladder(trials.suspects[name], start, steps, estimates.get(name))
        return _cleared(trials, ladders, self._floor) if all(ladders.values()) else None

    def _move(self, name: str, centre: float) -> None:
        self._pinned[name], self._free[name] = Placing(centre, 0), _moved(self.trials, name, centre)

    def _alone(self, name: str, width: float) -> float:
        """What one prior adds to the symptom at that width, with the others pinned."""
        return self.trials.share(self._pinned | {name: replace(self._free[name], width=width)}) - self._floor

    def _mildest(self, name: str) -> float:
        widths, tolerable = _narrower(self._free[name].width), self.trials.symptom.tolerable
        if not self._effects:
            return widths[0]
        return widths[_first(len(widths), lambda at: self._alone(name, widths[at]) <= tolerable / 2)]


def _cleared(trials: Trials, ladders: Mapping[str, list[Placing]], floor: float) -> Changes | None:
    """The priors narrowed in step down their `ladders`, until the symptom is tolerable or, failing that, harmless."""

    def after(steps: int) -> Changes:
        return {name: ladder[min(steps, len(ladder) - 1)] for name, ladder in ladders.items()}

    @cache
    def share(steps: int) -> float:
        return trials.share(after(steps))

    longest, symptom = max(map(len, ladders.values()), default=1), trials.symptom
    for goal in (min(floor + symptom.tolerable, symptom.harmless), symptom.harmless):
        steps = _first(longest, lambda steps, goal=goal: share(steps) <= goal)  # type: ignore[misc]
        if share(steps) <= goal:
            return {name: placing for name, placing in after(steps).items() if placing != trials.suspects[name].own}
    return None


def _ladder(variants: Variants, start: Placing, steps: int, draws: Array | None) -> list[Placing]:
    """`start` and narrower ones, while they leave the posterior `draws` alone; or else a wider one that does."""
    narrower = [replace(start, width=width) for width in _narrower(start.width)[: steps + 1]]
    if draws is None:
        return narrower

    def keeps(placing: Placing) -> bool:
        return variants.at(placing).keeps(variants.model, draws)

    wider = (
        replace(start, width=width) for width in ROUND_WIDTHS[bisect_right(ROUND_WIDTHS, start.width) :][:MOST_STEPS]
    )
    return list(takewhile(keeps, narrower)) or list(islice(filter(keeps, wider), 1))


def widening(trials: Trials) -> tuple[Blame, Changes | None]:
    """For priors that leave the data out. Moving one is tried first, then widening one, then both."""
    tolerable, found = trials.symptom.tolerable, _recentred(trials, {}, trials.share({}))
    moved = {found[0]: _moved(trials, *found)} if found else {}
    blame = Blame([*moved], shift=found[1] - trials.suspects[found[0]].own.centre if found else 0)
    if moved and trials.share(moved) <= tolerable:
        return blame, moved
    suspects = sorted(trials.suspects, key=lambda name: trials.suspects[name].can_move)[:MOST_WIDENED]
    for factor in WIDER:
        for name in suspects:
            placing = moved.get(name, trials.suspects[name].own)
            wider = {name: replace(placing, width=placing.width * factor)}
            if name not in moved and trials.share(wider) <= tolerable:
                return Blame([name]), wider
            if moved and trials.share(moved | wider) <= tolerable:
                return blame, moved | wider
    return blame, None


def _narrower(width: float) -> list[float]:
    """`width`, and then each round number below it."""
    return [width, *reversed(ROUND_WIDTHS[: bisect_left(ROUND_WIDTHS, width)])]


def _first(count: int, holds: Callable[[int], bool]) -> int:
    """The first position from which `holds` is true, or else the last one."""
    return bisect_left(range(count - 1), True, key=holds)


def _moved(trials: Trials, name: str, centre: float) -> Placing:
    own = trials.suspects[name].own
    reaching = ROUND_WIDTHS[min(bisect_right(ROUND_WIDTHS, abs(centre - own.centre) / REACH), len(ROUND_WIDTHS)) - 1]
    return Placing(centre, max(own.width, reaching))


def _movable(trials: Trials) -> list[str]:
    """Intercepts first, and then slopes and what else is multiplied."""
    roles = trials.roles
    names = [name for name, variants in trials.suspects.items() if variants.can_move and not variants.parameter.ordered]
    return sorted(names, key=lambda name: (roles.is_slope(name), name in roles.scaled, name not in roles.summed))


def _recentred(trials: Trials, others: Changes, before: float) -> tuple[str, float] | None:
    """The first prior whose moving brings the simulations to the target and halves the symptom, with its centre."""
    fallback = None
    for name in _movable(trials)[:MOST_MOVED]:
        centre, own = _centre_at_target(trials, name, others), trials.suspects[name].own
        if centre is None:
            continue
        if trials.share({**others, name: replace(others.get(name, own), centre=centre)}) <= before / 2:
            return name, centre
        if not fallback and abs(centre - own.centre) > REACH * own.width and not trials.roles.is_slope(name):
            fallback = name, centre
    return fallback


def _centre_at_target(trials: Trials, name: str, others: Changes) -> float | None:
    """The centre, inside the parameter's bounds, at which the simulations' median is the symptom's target."""
    from scipy.optimize import brentq  # slow to import

    variants, target = trials.suspects[name], trials.symptom.target
    if target is None or trials.symptom.quantity is None:
        return None

    def miss(centre: float) -> float:
        median = trials.median({**others, name: Placing(centre, 0)})
        return float(np.arcsinh(np.clip(median, -1e300, 1e300)) - math.asinh(target))

    start, step = variants.own.centre, variants.own.width
    if not abs(first := miss(start)) > 0:
        return None
    tries = (
        float(np.clip(start + side * step * 8.0**power, *variants.ends)) for power in range(12) for side in (1, -1)
    )
    far = next((centre for centre in dict.fromkeys(tries) if miss(centre) * first <= 0), None)
    if far is None:
        return None
    return brentq(
        lambda centre: np.nan_to_num(miss(centre)), start, far, xtol=step * 1e-7, rtol=1e-4, maxiter=40, disp=False
    )
