"""Revised specs for the findings on a prior beside its posterior."""

import math
from bisect import bisect_left
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from modelspec import ir
from modelspec.checks.centring import Centring, centred_draws, centred_spec, columns_of
from modelspec.checks.new_priors import ROUND_WIDTHS, NewPrior, Placing, Variants, proposals, variants_of, with_priors
from modelspec.checks.posterior.prior_and_posterior import PriorAndPosterior
from modelspec.distributions.families.real import FLAT
from modelspec.functions.operations import Array
from modelspec.ir import Pooled
from modelspec.ir.facts.parameter_roles import ParameterRoles
from modelspec.messages import names

PRIOR_DRAWS = 400
MUCH_WIDER = 10  # times, where nothing says how far the data would go
WIDE_LOG = 2.0  # likewise, the sd of a log: two of them are fiftyfold
MOST_WIDENINGS = 12  # steps among the round widths: over a hundredfold

type Advice = tuple[str, str | None]  # the words, such as "try `a ~ Normal(0, 5)`", and the revised spec


def covering(
    roles: ParameterRoles, updates: Sequence[PriorAndPosterior], draws: Pooled, centred: Sequence[Centring] = ()
) -> Advice:
    """Priors that are nearly flat across `draws`, once the predictors are `centred`."""
    draws = centred_draws(draws, centred)
    priors = {update.name: _covering(roles, _variants(roles, update), draws[update.name]) for update in updates}
    return _advice(roles.model, priors, centred)


def wider(roles: ParameterRoles, update: PriorAndPosterior) -> Advice:
    """A prior that reaches well past the posterior."""
    variants = _variants(roles, update)
    values, own = variants.on_its_scale(update.values), variants.own
    if variants.is_discrete:
        return "widen or move that prior", None
    if variants.kind == "precision":
        placing = Placing(0, _round_up(1 / values.mean()))
    elif variants.kind == "positive":
        placing = Placing(float(np.median(values)), _round_up(max(own.width, WIDE_LOG)))
    else:
        reach = max(abs(values - own.centre).max(), abs(own.centre))
        placing = replace(own, width=_round_up(max(MUCH_WIDER * own.width, reach)))
    return _advice(roles.model, {update.name: variants.at(placing)})


def unbounded(roles: ParameterRoles, update: PriorAndPosterior, bound: float) -> Advice:
    """A wide prior that goes on past `bound`, as far as the parameter's uses allow."""
    variants, lower = _variants(roles, update), ir.bounds_of(update.parameter)[0]
    if variants.is_discrete:
        return "use a prior that allows them", None
    is_term = update.name in roles.summed
    allowed = [] if is_term else roles.required_ranges(update.name)
    least = max([within.lower for within in allowed], default=-math.inf)
    most = min([within.upper for within in allowed], default=math.inf)
    least = max(least, 0) if lower >= 0 and bound > 0 else least
    if not least < bound < most:
        least, most = -math.inf, math.inf
    parameter = replace(update.parameter, prior=ir.Plain(FLAT.name), lower=least, upper=most)
    is_spread = least == 0 and variants.kind in ("spread", "precision")
    size = max(variants.own.width, abs(bound)) if is_spread else max(variants.own.width, update.values.std())
    width = _round_up(MUCH_WIDER * (size if variants.kind != "positive" else update.values.mean()))
    opened = Variants(roles.model, parameter, "spread" if is_spread else "plain", Placing(bound, width))
    return _advice(roles.model, {update.name: opened.at(opened.own)})


def _variants(roles: ParameterRoles, update: PriorAndPosterior) -> Variants:
    if update.distribution is None:
        return variants_of(roles, update.parameter, update.values)
    shape = (PRIOR_DRAWS, *update.model.shape(update.parameter.dims))
    return variants_of(roles, update.parameter, update.distribution.draw(np.random.default_rng(0), shape))


def _covering(roles: ParameterRoles, variants: Variants, draws: Array) -> NewPrior:
    """A slope's prior stays where it is or goes to 0, and another moves to the draws if it is far off."""
    values, own = variants.on_its_scale(draws), variants.own
    centre, middle = own.centre, float(np.median(values))
    if roles.is_slope(variants.parameter.name) and variants.kind == "plain" and abs(middle) < abs(middle - centre):
        centre = float(np.clip(0, *variants.ends))
    width = abs(middle - centre) / 2
    if variants.can_move and not roles.is_slope(variants.parameter.name) and abs(middle - centre) > own.width:
        centre, width = middle, abs(middle - centre) / 5
    least = 1 / (MUCH_WIDER * middle) if variants.kind == "precision" else max(width, own.width)
    first = bisect_left(ROUND_WIDTHS, least)
    priors = [variants.at(Placing(centre, width)) for width in ROUND_WIDTHS[first : first + MOST_WIDENINGS]]
    return next((prior for prior in priors if prior.keeps(roles.model, draws)), priors[-1])


def _round_up(width: float) -> float:
    return ROUND_WIDTHS[min(bisect_left(ROUND_WIDTHS, width), len(ROUND_WIDTHS) - 1)]


def _advice(model: ir.Model, priors: Mapping[str, NewPrior], centred: Sequence[Centring] = ()) -> Advice:
    steps = [f"centre {names(columns_of(centred))}"] if centred else []
    steps += [f"try {proposals(model, priors)}"] if priors else []
    return ", and ".join(steps), with_priors(centred_spec(model, centred), priors)
