"""Likelihoods as generalised linear models: a linear predictor, and how much each row says about it.

They only guide a change of variables. Each family's record has its link: see `distributions.glm`.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import assert_never

import numpy as np
from scipy.special import expit, logit, ndtr, ndtri

from modelspec import ir
from modelspec.distributions import glm
from modelspec.functions.operations import Array
from modelspec.ir.facts.linear_form import LinearReader
from modelspec.ir.facts.linear_terms import ONE, Linear
from modelspec.rewrites.algebra import logarithm, total
from modelspec.rewrites.compress.least_squares import split_scale
from modelspec.rewrites.observations import PlainObservations, plain_observations

type Scoring = Callable[[Array], tuple[Array, Array]]

LARGEST = 30.0  # a predictor on the log or logit scale is cut off here


@dataclass(frozen=True, eq=False)
class LinearPredictor:
    """`scoring` gives each row's information and the step that would fit it, and `start` is a first guess.

    Where rows are `dispersed`, their information is known only up to a factor: 1 / `sigma`^2, if that is given.
    Where they are exactly Normal, `normal` is their line.
    """

    linear: Linear
    scoring: Scoring
    start: Array
    dispersed: bool
    sigma: ir.Expr | None = None
    heavy_tails: bool = False
    normal: PlainObservations | None = None


def find_predictors(read: LinearReader, lines: list[PlainObservations] | None = None) -> list[LinearPredictor]:
    """Those of some `lines`, or by default of all."""
    with np.errstate(all="ignore"):
        found = [_predictor(read, line) for line in (plain_observations(read.model) if lines is None else lines)]
    return [one for one in found if one and one.linear.is_finite and np.isfinite(one.start).all()]


def _predictor(read: LinearReader, line: PlainObservations) -> LinearPredictor | None:
    match link := line.plain.record.link:
        case glm.IdentityLink():
            return _located(read, line)
        case glm.LogLink():
            return _logged(read, line, link)
        case glm.CumulativeLink():
            return _split_at_median(read, line, link)
        case glm.BinomialLink():
            return _proportion(read, line, link)
        case None:
            return None
    assert_never(link)


def _located(read: LinearReader, line: PlainObservations) -> LinearPredictor:
    family = line.plain.record
    assert family.location is not None and family.scale is not None
    location, scale = line.plain.arguments[family.location], line.plain.arguments[family.scale]
    known, unknown = split_scale(read, scale, line.kept)
    sigma = unknown.atom.expression if unknown and not unknown.atom.shape and family.is_normal else None
    information = np.broadcast_to(known**-2.0, line.values.shape)
    return LinearPredictor(
        read(location).on_rows(line.kept),
        partial(normal_scoring, information, line.values),
        line.values,
        dispersed=unknown is not None,
        sigma=sigma,
        heavy_tails=not family.is_normal,
        normal=line if family.is_normal else None,
    )


def normal_scoring(information: Array, values: Array, eta: Array) -> tuple[Array, Array]:
    return information, values - eta


def _logged(read: LinearReader, line: PlainObservations, link: glm.LogLink) -> LinearPredictor:
    values = line.values
    factors = zip(link.powers, line.plain.arguments, strict=True)
    log_mean = total(power * logarithm(read.model, argument) for power, argument in factors if power)
    counts = line.plain.record.support.whole

    def scoring(eta: Array) -> tuple[Array, Array]:
        mean = np.exp(eta.clip(-LARGEST, LARGEST))
        steps = (values / mean - 1).clip(max=LARGEST)
        return link.information(mean, steps), steps

    start = np.log((values + values.mean()) / 2 + (0.1 if counts else 0))
    return LinearPredictor(read(log_mean).on_rows(line.kept), scoring, start, dispersed=link.dispersed)


def _proportion(read: LinearReader, line: PlainObservations, link: glm.BinomialLink) -> LinearPredictor | None:
    model, arguments, has_trials = read.model, line.plain.arguments, link.has_trials
    chance = model.resolved(arguments[has_trials])
    if link.dispersed and isinstance(chance, ir.Apply) and chance.operation == "mul":  # mean times concentration
        chance = max((model.resolved(factor) for factor in chance.arguments), key=lambda factor: factor.rank)
    if not isinstance(chance, ir.Apply) or chance.operation not in ("inv_logit", "normal_cdf"):
        return None
    if has_trials and not model.is_known(arguments[0]):
        return None
    trials = read(arguments[0]).on_rows(line.kept).offset if has_trials else ONE
    linear = read(chance.arguments[0]).on_rows(line.kept)
    return _binomial(linear, line.values, trials, chance.operation == "normal_cdf", dispersed=link.dispersed)


def _split_at_median(read: LinearReader, line: PlainObservations, link: glm.CumulativeLink) -> LinearPredictor | None:
    """Whether an ordinal value is above its middle cutpoint holds most of what it says."""
    eta, cutpoints = line.plain.arguments
    if cutpoints.rank != 1:
        return None
    below = np.bincount(line.values.astype(np.intp), minlength=2).cumsum()[:-1]
    middle = int(np.abs(below - len(line.values) / 2).argmin())
    linear = read(eta - ir.take(cutpoints, middle)).on_rows(line.kept)
    return _binomial(linear, (line.values > middle).astype(float), ONE, link.probit, dispersed=False)


def _binomial(linear: Linear, successes: Array, trials: Array, probit: bool, dispersed: bool) -> LinearPredictor:
    start = (ndtri if probit else logit)((successes + 0.5) / (trials + 1))
    return LinearPredictor(linear, partial(_binomial_scoring, successes, trials, probit), start, dispersed)


def _binomial_scoring(successes: Array, trials: Array, probit: bool, eta: Array) -> tuple[Array, Array]:
    eta = eta.clip(-6, 6) if probit else eta.clip(-LARGEST, LARGEST)
    chance = ndtr(eta) if probit else expit(eta)
    variance = chance * (1 - chance)
    slope = np.exp(-eta * eta / 2) / np.sqrt(2 * np.pi) if probit else variance
    return trials * slope**2 / variance, (successes / np.maximum(trials, 1) - chance) / slope
