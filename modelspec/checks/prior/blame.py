"""Which prior is most to blame for a symptom, and what to try.

A prior is judged by what changing it does to the simulations, and never by the size of its constants. With every
prior pinned to its median, a symptom that stays is a matter of where one is centred. Then each is set free alone.
"""

import math
from bisect import bisect_left
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from modelspec import distributions, ir
from modelspec.checks.prior.symptoms import Symptom
from modelspec.checks.prior.trials import PINNED, Change, Trials
from modelspec.checks.words import line_of
from modelspec.ir import Pooled
from modelspec.messages import Finding, names
from modelspec.messages.numbers import digits_for, number
from modelspec.simulate.forward import shown_name
from modelspec.stats.roots import boundary

WIDTHS = (1.0, 0.5, 0.3, 0.15, 0.1, 0.05, 0.02, 0.01, 0.005, 0.002, 1e-3, 3e-4, 1e-4, 1e-5, 1e-6)
WIDER = (3.0, 10.0, 30.0, 100.0, 1e3, 1e4, 1e6)
MOST_SUSPECTS, MOST_WIDENED, MOST_MOVED, MOST_NAMED = 40, 8, 4, 3  # priors, since each takes many simulations


@dataclass(frozen=True)
class Remedy:
    """One that is `shared` helps only when all the other priors change likewise."""

    parameter: ir.Parameter
    change: Change
    shared: bool = False


def blamed(symptom: Symptom, model: ir.Model, prior: Pooled, seed: int) -> Finding:
    """The finding for a symptom, on the line of the prior that is most to blame."""
    if symptom.severity == "pass" or symptom.advice:
        return Finding(symptom.code, symptom.severity, f"{symptom.message} {symptom.advice}".strip(), symptom.line)
    trials = Trials(symptom, model, prior, seed)
    remedies = _too_narrow(trials) if symptom.too_narrow else _too_wide(trials)
    if not remedies:
        advice = "No change to one prior mends that, so look at the fixed numbers in the model and at the data's units."
        return Finding(symptom.code, symptom.severity, f"{symptom.message} {advice}", symptom.line)
    if remedies[0].shared:
        priors, factor = names([shown_name(model, one.parameter) for one in remedies]), 1 / remedies[0].change.width
        advice = f"The priors of {priors} do that together: try each about {number(factor, 1)} times narrower."
        return Finding(symptom.code, symptom.severity, f"{symptom.message} {advice}", remedies[0].parameter.span.line)
    message = f"{symptom.message} {_advice(trials, _loosened(trials, remedies))}"
    return Finding(symptom.code, symptom.severity, message, remedies[0].parameter.span.line)


def _too_wide(trials: Trials) -> list[Remedy]:
    tolerable, pinned = trials.symptom.tolerable, {one.name: PINNED for one in trials.suspects}
    floor, moved = trials.share(pinned), {}
    if floor > 0.25 and (remedy := _recentred(trials, pinned, floor)):
        moved = {remedy.parameter.name: remedy.change}
        pinned[remedy.parameter.name] = replace(PINNED, shift=remedy.change.shift)
        floor = trials.share(pinned)

    def freed(name: str, width: float) -> float:
        return trials.share(pinned | {name: replace(pinned[name], width=width)}) - floor

    def narrowed(widths: dict[str, float], extra: float) -> dict[str, Change]:
        return moved | {name: Change(width * extra, pinned[name].shift) for name, width in widths.items()}

    effects = {name: freed(name, 1.0) for name in pinned} if len(pinned) <= MOST_SUSPECTS else {}
    least = max(tolerable, 0.1 * max(effects.values(), default=0))
    culprits = sorted((name for name in effects if effects[name] > least), key=lambda name: -effects[name])
    widths = {name: _mildest(partial(freed, name), tolerable / 2) for name in culprits}
    together = not culprits and not moved and trials.share({}) - floor > tolerable
    widths = dict.fromkeys(pinned, 1.0) if together else widths
    extra = _mildest(lambda width: trials.share(narrowed(widths, width)) - floor, 2 * tolerable) if widths else 1.0
    changes = narrowed(widths, extra if together or extra > 0.01 else 1.0)
    by_name = {one.name: one for one in trials.suspects}
    return [Remedy(by_name[name], change, together and len(changes) > 1) for name, change in changes.items()]


def _mildest(excess: Callable[[float], float], tolerable: float) -> float:
    """The largest of the widths at which `excess` is tolerable, or the smallest of all."""
    return WIDTHS[bisect_left(WIDTHS, True, hi=len(WIDTHS) - 1, key=lambda width: excess(width) <= tolerable)]


def _too_narrow(trials: Trials) -> list[Remedy]:
    """Moving one prior is tried first, then widening one, then both."""
    tolerable, before = trials.symptom.tolerable, trials.share({})
    moved = _recentred(trials, {}, before)
    start = {moved.parameter.name: moved.change} if moved else {}
    if moved and trials.share(start) <= tolerable:
        return [moved]
    suspects = sorted(trials.suspects, key=lambda one: one.name not in trials.scales)[:MOST_WIDENED]
    for width in WIDER:
        for one in suspects:
            change = replace(start.get(one.name, Change()), width=width)
            if trials.share({one.name: Change(width)}) <= tolerable and (not moved or one is not moved.parameter):
                return [Remedy(one, Change(width))]
            if moved and trials.share(start | {one.name: change}) <= tolerable:
                return [*([moved] if moved.parameter is not one else []), Remedy(one, change)]
    return [moved] if moved else []


def _recentred(trials: Trials, others: dict[str, Change], before: float) -> Remedy | None:
    """The first prior whose moving brings the simulations to the target and halves the symptom. Intercepts go first."""
    if trials.symptom.target is None or trials.symptom.quantity is None:
        return None
    movable = [one for one in trials.suspects if one.name not in trials.scales]
    fallback = None
    for one in sorted(movable, key=lambda one: trials.roles.is_slope(one.name))[:MOST_MOVED]:
        shift = _shift_to_target(trials, one, others)
        if shift is None:
            continue
        if trials.share(others | {one.name: replace(others.get(one.name, Change()), shift=shift)}) <= before / 2:
            return Remedy(one, Change(shift=shift))
        far = abs(shift) > 3 * trials.spread(one) and not trials.roles.is_slope(one.name)
        fallback = fallback or (Remedy(one, Change(shift=shift)) if far else None)
    return fallback


def _loosened(trials: Trials, remedies: list[Remedy]) -> list[Remedy]:
    """A prior that has to move far was surer than it should be, so it is widened too, if that does no harm."""
    first, changes = remedies[0], {remedy.parameter.name: remedy.change for remedy in remedies}
    width = abs(first.change.shift) / (10 * trials.spread(first.parameter))
    if first.change.width != 1 or not width > 1:
        return remedies
    wider = replace(first.change, width=width)
    harm = trials.share(changes | {first.parameter.name: wider}) - trials.share(changes)
    return [Remedy(first.parameter, wider), *remedies[1:]] if harm <= trials.symptom.tolerable else remedies


def _shift_to_target(trials: Trials, parameter: ir.Parameter, others: dict[str, Change]) -> float | None:
    """By steps that grow until the median crosses the target, and then by halving."""
    target, own = trials.symptom.target or 0.0, others.get(parameter.name, Change())

    def side(shift: float) -> float:
        return np.sign(trials.median(others | {parameter.name: replace(own, shift=shift)}) - target)

    start, step = side(0.0), trials.spread(parameter)
    steps = (direction * step * 8.0**power for power in range(12) for direction in (1, -1))
    far = next((shift for shift in steps if side(shift) * start <= 0), None)
    if not far or not start:
        return None
    tolerance = min(step / 4, abs(far) / 1000)  # under a hundredth of the shift, which is over an eighth of `far`
    return boundary(lambda shift: side(shift) != start, far, 0.0, tolerance)


def _advice(trials: Trials, remedies: list[Remedy]) -> str:
    first, model = remedies[0], trials.model
    tries = [_proposal(trials, remedy) for remedy in remedies[:MOST_NAMED]]
    more = [shown_name(model, remedy.parameter) for remedy in remedies[MOST_NAMED:]]
    tries += [f"likewise for {names(more)}"] if more else []
    proposal = f"{', '.join(tries[:-1])} and {tries[-1]}" if len(tries) > 1 else tries[0]
    cause, alternative = _cause(trials, first)
    return f"Most to blame is {line_of(model, first.parameter.span)}{cause}: try {proposal}{alternative}."


def _cause(trials: Trials, remedy: Remedy) -> tuple[str, str]:
    """Why that prior matters, and what else could be done."""
    name, change = remedy.parameter.name, remedy.change
    if change.shift:
        return f", which is centred too {'low' if change.shift > 0 else 'high'}", ""
    if change.width > 1:
        return ", which is too narrow", ""
    if columns := trials.roles.columns(name):
        multiplier = trials.roles.multipliers[name][0]
        values = ir.known_value(trials.roles.model, multiplier) if trials.model.is_known(multiplier) else np.ones(1)
        if (largest := np.nanmax(abs(values))) > 5:
            bare = isinstance(multiplier, ir.Data)
            size = f"`{columns[0]}`, which reaches" if bare else f"a term in {names(columns)} that reaches"
            return (
                f", since `{name}` is multiplied by {size} {number(largest)}",
                f", or centre and scale {names(columns)}",
            )
    return ", which is too wide", ""


def _proposal(trials: Trials, remedy: Remedy) -> str:
    """The changed line, where its family has a location and a scale to change; else the change in words."""
    parameter, change = remedy.parameter, remedy.change
    name, prior = shown_name(trials.model, parameter), parameter.prior
    if (
        not parameter.hidden
        and isinstance(prior, ir.Plain)
        and (arguments := _changed_arguments(trials, remedy, prior))
    ):
        if prior.record.readings:
            arguments = [f"{role.name} = {text}" for role, text in zip(prior.record.arguments, arguments, strict=True)]
        left, _, _ = trials.model.text(parameter.span).partition("~")
        shared = sum(one.span.line == parameter.span.line for one in trials.model.parameters) > 1
        return f"`{name if shared or not _ else left.strip()} ~ {prior.family}({', '.join(arguments)})`"
    if change.shift:
        return f"a prior for `{name}` centred near {number(float(np.median(trials.changed(parameter, change))), 2)}"
    factor = max(change.width, 1 / change.width)
    return f"a prior for `{name}` about {number(factor, 1)} times {'wider' if change.width > 1 else 'narrower'}"


def _changed_arguments(trials: Trials, remedy: Remedy, prior: ir.Plain) -> list[str] | None:
    family, change = distributions.FAMILIES[prior.family], remedy.change
    values = [float(one.value) for one in prior.arguments if isinstance(one, ir.Const) and not one.rank]
    if len(values) < len(prior.arguments):
        return None
    scales = remedy.parameter.name in trials.scales
    is_stretched = scales or (change.width == 1 and family.support.lower == 0)
    if family.rescaled and is_stretched:
        values = list(family.rescaled(change.width * math.exp(change.shift), *values))
    elif (
        family.location is not None
        and family.scale is not None
        and ir.bounds_of(remedy.parameter) == (-math.inf, math.inf)
    ):
        values[family.scale] *= change.width
        centre = values[family.location] + change.shift
        digits = digits_for(centre, values[family.scale]) - 1 if change.shift else 9
        return [
            number(centre, digits, False) if at == family.location else number(value, 2, False)
            for at, value in enumerate(values)
        ]
    else:
        return None
    return [number(value, 2, False) for value in values]
