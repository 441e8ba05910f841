"""Likelihoods as generalised linear models: a linear predictor, and how much each row says about it.

They only guide a change of variables, so they can be rough. They must not be biased, so a family
whose mean isn't given by its predictor is left out.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy.special import expit, logit, ndtr, ndtri

from modelspec import ir
from modelspec.distributions import FAMILIES
from modelspec.functions.operations import Array
from modelspec.ir.facts.linear_form import LinearReader
from modelspec.ir.facts.linear_terms import ONE, Linear
from modelspec.rewrites.algebra import logarithm, total
from modelspec.rewrites.compress.least_squares import split_scale
from modelspec.rewrites.observations import Observations, plain_observations

type Scoring = Callable[[Array], tuple[Array, Array]]

SYMMETRIC = ("Normal", "StudentT", "Laplace", "Logistic", "Cauchy")
# The log of the mean, up to what doesn't vary much, as the signs of the arguments' logs.
LOG_MEANS = {"Poisson": (1,), "NegativeBinomial": (1, 0), "Gamma": (1, -1), "Exponential": (-1,)}
LARGEST = 30.0  # a predictor on the log or logit scale is cut off here


@dataclass(frozen=True, eq=False)
class Predictor:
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
    normal: Observations | None = None


def find_predictors(read: LinearReader) -> list[Predictor]:
    with np.errstate(all="ignore"):
        found = [_predictor(read, line) for line in plain_observations(read.model)]
    return [one for one in found if one and one.linear.is_finite and np.isfinite(one.start).all()]


def _predictor(read: LinearReader, line: Observations) -> Predictor | None:
    family, arguments = line.plain.family, line.plain.arguments
    if family in SYMMETRIC:
        return _located(read, line)
    if family in LOG_MEANS:
        return _logged(read, line)
    if family in ("OrderedLogistic", "OrderedProbit") and arguments[1].rank == 1:
        return _split_at_median(read, line)
    if family in ("Bernoulli", "Binomial", "BetaBinomial", "Beta"):
        return _proportion(read, line)
    return None


def _located(read: LinearReader, line: Observations) -> Predictor:
    *_, location, scale = line.plain.arguments
    known, unknown = split_scale(read, scale, line.kept)
    sigma = unknown.atom.expression if unknown and not unknown.atom.shape and line.plain.family == "Normal" else None
    information = np.broadcast_to(known**-2.0, line.values.shape)
    return Predictor(
        read(location).on_rows(line.kept),
        partial(normal_scoring, information, line.values),
        line.values,
        dispersed=unknown is not None,
        sigma=sigma,
        heavy_tails=line.plain.family != "Normal",
        normal=line if line.plain.family == "Normal" else None,
    )


def normal_scoring(information: Array, values: Array, eta: Array) -> tuple[Array, Array]:
    return information, values - eta


def _logged(read: LinearReader, line: Observations) -> Predictor:
    family, values = line.plain.family, line.values
    signed = zip(LOG_MEANS[family], line.plain.arguments, strict=True)
    log_mean = total(sign * logarithm(read.model, argument) for sign, argument in signed if sign)
    counts = FAMILIES[family].support.whole

    def scoring(eta: Array) -> tuple[Array, Array]:
        mean = np.exp(eta.clip(-LARGEST, LARGEST))
        steps = (values / mean - 1).clip(max=LARGEST)
        excess = max(0.0, np.mean(steps**2 - 1 / mean)) if family == "NegativeBinomial" else 0.0
        return mean / (1 + excess * mean) if counts else np.ones_like(mean), steps

    start = np.log((values + values.mean()) / 2 + (0.1 if counts else 0))
    return Predictor(read(log_mean).on_rows(line.kept), scoring, start, dispersed=family == "Gamma")


def _proportion(read: LinearReader, line: Observations) -> Predictor | None:
    model, family, arguments = read.model, line.plain.family, line.plain.arguments
    has_trials = family.endswith("Binomial")
    chance = model.resolved(arguments[has_trials])
    if "Beta" in family and isinstance(chance, ir.Apply) and chance.operation == "mul":  # mean times concentration
        chance = max((model.resolved(factor) for factor in chance.arguments), key=lambda factor: factor.rank)
    if not isinstance(chance, ir.Apply) or chance.operation not in ("inv_logit", "normal_cdf"):
        return None
    if has_trials and not model.is_known(arguments[0]):
        return None
    trials = read(arguments[0]).on_rows(line.kept).offset if has_trials else ONE
    linear = read(chance.arguments[0]).on_rows(line.kept)
    return _binomial(linear, line.values, trials, chance.operation == "normal_cdf", dispersed="Beta" in family)


def _split_at_median(read: LinearReader, line: Observations) -> Predictor:
    """Whether an ordinal value is above its middle cutpoint holds most of what it says."""
    eta, cutpoints = line.plain.arguments
    below = np.bincount(line.values.astype(np.intp), minlength=2).cumsum()[:-1]
    middle = int(np.abs(below - len(line.values) / 2).argmin())
    linear = read(eta - ir.take(cutpoints, middle)).on_rows(line.kept)
    return _binomial(
        linear, (line.values > middle).astype(float), ONE, line.plain.family == "OrderedProbit", dispersed=False
    )


def _binomial(linear: Linear, successes: Array, trials: Array, probit: bool, dispersed: bool) -> Predictor:
    start = (ndtri if probit else logit)((successes + 0.5) / (trials + 1))
    return Predictor(linear, partial(_binomial_scoring, successes, trials, probit), start, dispersed)


def _binomial_scoring(successes: Array, trials: Array, probit: bool, eta: Array) -> tuple[Array, Array]:
    eta = eta.clip(-6, 6) if probit else eta.clip(-LARGEST, LARGEST)
    chance = ndtr(eta) if probit else expit(eta)
    variance = chance * (1 - chance)
    slope = np.exp(-eta * eta / 2) / np.sqrt(2 * np.pi) if probit else variance
    return trials * slope**2 / variance, (successes / np.maximum(trials, 1) - chance) / slope
