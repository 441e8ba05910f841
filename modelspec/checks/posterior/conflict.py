"""A posterior at odds with its prior: far in its tail, pressed against a bound, or leaning on it."""

import math
from collections.abc import Iterator

import numpy as np
from scipy.special import ndtr

from modelspec import ir
from modelspec.checks.posterior.prior_and_posterior import PriorAndPosterior
from modelspec.checks.posterior.significance import LEVEL, critical_score, held_out_score
from modelspec.checks.words import line_of
from modelspec.functions.operations import Array
from modelspec.ir.facts.parameter_roles import ParameterRoles
from modelspec.messages import Finding, names
from modelspec.messages.numbers import digits_for, number, percent

TAIL = 0.01  # both tails together, for a note
MATERIAL_PULL = 0.5  # posterior sds
PRESSED, NEAR = 1.2, 1.4  # the mean's distance from a bound in sds: 1 for an exponential, 1.32 for half a normal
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


def in_the_tail(update: PriorAndPosterior, tries: int) -> Iterator[Finding]:
    """A warning only where the prior also changes the answer. `tries` counts the elements of all the priors."""
    if update.distribution is None or update.parameter.ordered:
        return
    centre, size = update.scores.mean(axis=0), update.values.shape[1]
    surprise = np.nan_to_num(abs(held_out_score(centre, update.remaining)))
    at = int(surprise.argmax())
    if surprise[at] < critical_score(TAIL, size):
        return
    medians = np.stack([update.prior_quantile(0.5), np.median(update.values, axis=0)])
    usual, here = update.log_prior(medians)[:, at]
    pull = float(pulls(update.log_prior(update.values)[:, at], update.values[:, [at]])[0])
    if here > usual - 0.5:  # the end of a range that the prior covers well, as 0 is for `Exponential`
        return
    value, prior = medians[1, at], line_of(update.model, update.parameter.span)
    shown = number(value, digits_for(value, update.values[:, at].std()) if abs(value) > 1000 else 3)
    element, line = update.elements[at], update.parameter.span.line
    if surprise[at] > critical_score(2 * LEVEL, tries) and abs(pull) > MATERIAL_PULL:
        message = (
            f"The data conflict with the prior {prior}: they push `{element}` {'up' if centre[at] > 0 else 'down'} to "
            f"{shown}, and the prior holds it back by at least {abs(pull):.1f} posterior sds. Widen or move that "
            "prior, or check the data's units."
        )
        yield Finding("posterior-prior-conflict", "warning", message, line)
    elif abs(centre[at]) > critical_score(TAIL, size):
        effect = (
            "The data outweigh it, so the estimate stands"
            if abs(pull) <= MATERIAL_PULL
            else "It pulls the estimate in a little"
        )
        message = (
            f"`{element}` is about {shown}, far in the tail of its prior {prior}, which gives "
            f"{percent(float(ndtr(-abs(centre[at]))))} to values that {'high' if centre[at] > 0 else 'low'}. "
            f"{effect}, but a wider prior would suit it better."
        )
        yield Finding("posterior-prior-tail", "note", message, line)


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
        message = (
            f"The posterior of {elements} is pressed against the bound of {limit} set by "
            f"{line_of(update.model, update.parameter.span)}: the data favour {'higher' if side > 0 else 'lower'} "
            "values. Unless those are impossible, use a prior that allows them."
        )
        yield Finding("posterior-at-bound", "warning" if distance[pressed].min() < PRESSED else "note", message, line)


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
    if (size := sizes.max() * math.log(2)) > MATERIAL_PULL:
        message = (
            f"The answer leans on the prior {line_of(update.model, update.parameter.span)}: giving it twice or half "
            f"the weight moves `{other.elements[sizes.argmax()]}` by about {size:.1f} posterior sds. "
            "That is fine if you believe the prior; if not, try a wider one."
        )
        yield Finding("posterior-prior-sensitive", "note", message, update.parameter.span.line)
