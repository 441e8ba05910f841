"""A posterior at odds with its prior: far in its tail, pressed against a bound, or leaning on it."""

import math
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np
from scipy.special import ndtr

from modelspec import ir
from modelspec.checks.centring import centrings
from modelspec.checks.data_alone import data_alone
from modelspec.checks.posterior.prior_and_posterior import PriorAndPosterior
from modelspec.checks.posterior.prior_fixes import Advice, covering, unbounded, wider
from modelspec.checks.posterior.significance import LEVEL, critical_score, held_out_score
from modelspec.checks.words import line_of
from modelspec.functions.operations import Array
from modelspec.ir import Pooled
from modelspec.ir.facts.group_effects import group_scales
from modelspec.ir.facts.parameter_roles import ParameterRoles
from modelspec.messages import Finding, Severity, names
from modelspec.messages.numbers import digits_for, figure, number, percent

TAIL = 0.01  # both tails together, for a note
MATERIAL_PULL = 0.5  # posterior sds
PRESSED, NEAR = 1.2, 1.4  # the mean's distance from a bound in sds: 1 for an exponential, 1.32 for half a normal
MOST_OF_THE_SAY = 0.5  # the share of its prior's variance that a posterior keeps
MOST_COMPARED = 30  # other parameters, for a prior's effect on them
CROWDED = 0.35  # the most of the prior that a posterior at a bound spans


def pulls(log_prior: Array, values: Array) -> Array:
    """By how many sds each column's mean moves as the prior's power goes from 0 to 1, at the present rate.

    This is the derivative behind power-scaling (Kallioinen, Paananen, Bürkner and Vehtari 2024): a covariance.
    """
    usable = np.isfinite(log_prior)
    log_prior, values = log_prior[usable], values[usable]
    return np.nan_to_num(
        (log_prior - log_prior.mean()) @ (values - values.mean(axis=0)) / len(values) / values.std(axis=0)
    )


def conflicts(
    updates: Sequence[PriorAndPosterior], roles: ParameterRoles, pooled: Pooled, tries: int
) -> tuple[list[Finding], set[str]]:
    """The priors that hold an estimate far from the data, and the parameters whose posteriors those distort.

    `tries` counts the elements of all the priors. One that is narrow enough hides its conflict, since the posterior
    can't move. So the data are asked what they say alone, of each prior that they push at or that has most of the say.
    """
    compared = [update for update in updates if update.distribution and not update.parameter.ordered]
    critical = critical_score(2 * LEVEL, tries)
    pushed = {update.name: at for update in compared if (at := _pushed_element(update, critical)) is not None}
    suspects = [update for update in compared if update.name in pushed or _has_the_say(update, roles)]
    stated = {parameter.name for parameter in roles.stated} - group_scales(roles.model).keys() if suspects else set()
    freed, alone = _freed([update for update in suspects if update.name in stated], pushed.keys(), pooled)
    held = {update: at for update in freed if alone and (at := _held_element(update, alone, critical)) is not None}
    if alone and held:  # a spread grows to cover such a miss, so its own conflict may go when that is mended
        return _measured_conflicts(roles, held, alone), {update.name for update in suspects}
    findings = []
    for update in (update for update in suspects if update.name in pushed):
        side = "up" if update.scores[:, pushed[update.name]].mean() > 0 else "down"
        clash = f"they push `{update.elements[pushed[update.name]]}` {side}"
        findings.append(_conflict(update, clash, wider(roles, update)))
    return findings, {*pushed}


def _freed(
    suspects: list[PriorAndPosterior], pushed: Collection[str], pooled: Pooled
) -> tuple[Sequence[PriorAndPosterior], Pooled | None]:
    """As many of them as the data can place without their priors, and where. One with a bound may run off to it."""
    sure = [update for update in suspects if update.name in pushed]
    endless = [update for update in sure if ir.bounds_of(update.parameter) == (-math.inf, math.inf)]
    for freed in dict.fromkeys(map(tuple, (suspects, sure, endless))):
        if freed and (alone := data_alone(freed[0].model, pooled, [update.name for update in freed])):
            return freed, alone
    return (), None


def _has_the_say(update: PriorAndPosterior, roles: ParameterRoles) -> bool:
    return update.name in roles.used and bool((update.remaining > MOST_OF_THE_SAY).all())


def _farthest(update: PriorAndPosterior) -> tuple[int, float, float] | None:
    """The element that is most surprising under its prior, how surprising, and the prior's pull on it."""
    surprise = np.nan_to_num(abs(held_out_score(update.scores.mean(axis=0), update.remaining)))
    at = int(surprise.argmax())
    if surprise[at] < critical_score(TAIL, len(surprise)) or _is_well_covered(update, update.values, at):
        return None
    return at, surprise[at], float(pulls(update.log_prior(update.values)[:, at], update.values[:, [at]])[0])


def _is_well_covered(update: PriorAndPosterior, values: Array, at: int) -> bool:
    """Whether the `values` are at the end of a range that the prior covers well, as 0 is for `Exponential`.

    On the log scale, `Gamma(0.001, 0.001)` covers every moderate value, though its median is 1e-298.
    """
    medians = np.stack([update.prior_quantile(0.5), np.median(values, axis=0)])
    usual, here = update.log_prior(medians)[:, at]
    stretch = np.log(medians[1, at] / medians[0, at]) if ir.bounds_of(update.parameter)[0] == 0 else 0
    return bool(here + max(stretch, 0) > usual - 0.5)


def _pushed_element(update: PriorAndPosterior, critical: float) -> int | None:
    """An element that is in its prior's far tail, where the prior also changes the answer."""
    found = _farthest(update)
    return found[0] if found and found[1] > critical and abs(found[2]) > MATERIAL_PULL else None


def _held_element(update: PriorAndPosterior, alone: Pooled, critical: float) -> int | None:
    """An element that the data alone put far from its prior and its posterior, given how sure each is."""
    values = alone[update.name].reshape(len(alone[update.name]), -1)
    low, middle, high = (update.prior_quantile(share) for share in (0.16, 0.5, 0.84))
    nearer = np.quantile(values, [0.16, 0.5, 0.84], axis=0)
    is_above = nearer[1] > middle
    prior_sd = np.where(is_above, high - middle, middle - low)
    data_sd = np.where(is_above, nearer[1] - nearer[0], nearer[2] - nearer[1])
    distance = abs(nearer[1] - middle) / np.hypot(prior_sd, data_sd)
    in_tail = abs(replace(update, values=nearer[1:2]).scores[0]) > critical
    is_moved = abs(nearer[1] - np.median(update.values, axis=0)) > MATERIAL_PULL * update.values.std(axis=0)
    distance = np.nan_to_num(distance * (in_tail & is_moved))
    at = int(distance.argmax())
    return at if distance[at] > critical and not _is_well_covered(update, values, at) else None


def _measured_conflicts(roles: ParameterRoles, held: Mapping[PriorAndPosterior, int], alone: Pooled) -> list[Finding]:
    """They share one fix, since each estimate is what the data say with all of those priors out of the way."""
    intercepts = {update.name for update in held}
    centred = [centring for centring in centrings(roles) if centring.intercept in intercepts]
    advice, findings = covering(roles, [*held], alone, centred), []
    for update, at in held.items():
        values = alone[update.name].reshape(len(alone[update.name]), -1)[:, at]
        value, fitted = float(np.median(values)), float(np.median(update.values[:, at]))
        spread = min(float(values.std()), abs(value - fitted) / 10)
        clash = (
            f"alone they put `{update.elements[at]}` near {figure(value, spread, 1)}, "
            f"but the prior holds it {'down' if value > fitted else 'up'} at {figure(fitted, spread, 1)}"
        )
        findings.append(_conflict(update, clash, advice))
    return findings


def _conflict(update: PriorAndPosterior, clash: str, advice: Advice) -> Finding:
    prior, (words, fix) = line_of(update.model, update.parameter.span), advice
    message = f"The data conflict with the prior {prior}: {clash}. If the data's units are right, {words}."
    return Finding("posterior-prior-conflict", "warning", message, update.parameter.span.line).with_fixes(fix)


def in_the_tail(update: PriorAndPosterior) -> Iterator[Finding]:
    """A note, for a posterior that is far out in its prior with no conflict."""
    found = _farthest(update) if update.distribution and not update.parameter.ordered else None
    if found is None:
        return
    at, _, pull = found
    score, value = update.scores[:, at].mean(), float(np.median(update.values[:, at]))
    if abs(score) <= critical_score(TAIL, update.values.shape[1]):
        return
    shown = number(value, digits_for(value, update.values[:, at].std()) if abs(value) > 1000 else 3)
    effect = (
        "The data outweigh it, so the estimate stands"
        if abs(pull) <= MATERIAL_PULL
        else "It pulls the estimate in a little"
    )
    message = (
        f"`{update.elements[at]}` is about {shown}, far in the tail of its prior "
        f"{line_of(update.model, update.parameter.span)}, which gives {percent(float(ndtr(-abs(score))))} to values "
        f"that {'high' if score > 0 else 'low'}. {effect}, but a wider prior would suit it better."
    )
    yield Finding("posterior-prior-tail", "note", message, update.parameter.span.line)


def at_a_bound(update: PriorAndPosterior, roles: ParameterRoles) -> Iterator[Finding]:
    """A warning where the bound is the user's choice, and a note where it is the parameter's nature."""
    if update.name in ir.circles_of(update.model):
        return  # a circle has no ends
    values, line = update.values, update.parameter.span.line
    for side, bound in zip((-1, 1), ir.bounds_of(update.parameter), strict=True):
        if not math.isfinite(bound):
            continue
        distance = abs(values.mean(axis=0) - bound) / values.std(axis=0)
        spanned = np.nan_to_num(ndtr(np.quantile(-side * update.scores, 0.9, axis=0)))
        chosen = _is_chosen(update, roles, bound)
        pressed = np.flatnonzero((distance < NEAR) & (spanned < CROWDED))
        if not pressed.size or (not chosen and len(distance) > 1):
            continue
        elements, limit = names([update.elements[at] for at in pressed]), number(bound, 6)
        if not chosen:
            message = f"The posterior of {elements} piles up at its limit of {limit}, so quote an interval, not a mean."
            yield Finding("posterior-at-bound", "note", message, line)
            continue
        words, fix = unbounded(roles, update, bound)
        message = (
            f"The posterior of {elements} is pressed against the bound of {limit} set by "
            f"{line_of(update.model, update.parameter.span)}: the data favour {'higher' if side > 0 else 'lower'} "
            f"values. Unless those are impossible, {words}."
        )
        severity: Severity = "warning" if distance[pressed].min() < PRESSED else "note"
        yield Finding("posterior-at-bound", severity, message, line).with_fixes(fix)


def _is_chosen(update: PriorAndPosterior, roles: ParameterRoles, bound: float) -> bool:
    """A bound of 0, or a probability's, is a choice only for a plain term of a sum."""
    name = update.name
    is_term = name in roles.summed and name not in roles.scaled
    if ir.bounds_of(update.parameter) == (0, 1):
        return is_term and roles.is_slope(name)
    if bound == 0:
        return is_term
    return is_term or not any(bound in (allowed.lower, allowed.upper) for allowed in roles.required_ranges(name))


def sensitivity(update: PriorAndPosterior, everyone: list[PriorAndPosterior]) -> Iterator[Finding]:
    """Whichever estimate this prior moves most: it need not be its own parameter's."""
    log_prior = update.joint_log_prior
    if log_prior is None:
        log_prior = update.log_prior(update.values).sum(axis=1)
    if not np.nanstd(np.where(np.isfinite(log_prior), log_prior, np.nan)) > MATERIAL_PULL:  # no pull can be larger
        return
    moves = [(abs(pulls(log_prior, other.values)), other) for other in [update, *everyone[:MOST_COMPARED]]]
    sizes, other = max(moves, key=lambda pair: pair[0].max() * (1.25 if pair[1] is update else 1))
    if sizes.max() * math.log(2) > MATERIAL_PULL:
        message = (
            f"The answer leans on the prior {line_of(update.model, update.parameter.span)}: giving it twice or half "
            f"the weight would move `{other.elements[sizes.argmax()]}` noticeably. "
            "That is fine if you believe the prior; if not, try a wider one."
        )
        yield Finding("posterior-prior-sensitive", "note", message, update.parameter.span.line)
