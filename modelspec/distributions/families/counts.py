"""Families of whole numbers."""

import math

import numpy as np

from modelspec.distributions import stable
from modelspec.distributions.constructions import binomial_counts, poisson_counts, special, stabilised
from modelspec.distributions.families.bounded import CONCENTRATION, SHAPES, shapes_of
from modelspec.distributions.records import Family, Form, InPyMC, Numerics, Spelling, StableForm, argument
from modelspec.functions.links import in_numpy
from modelspec.functions.operations import Array
from modelspec.functions.ranges import BINARY, COUNT, NON_NEGATIVE, POSITIVE, PROBABILITY, PROPORTION, Range

TRIALS = argument("n size trials N", COUNT)
_P = argument("p prob theta", PROBABILITY)
_LOGIT_P = argument("logit_p logits", link="logit")
_LOG_RATE = argument("log_rate", link="log")
_MEAN = argument("mean mu lambda", NON_NEGATIVE)
_DISPERSION = argument("dispersion phi alpha size", POSITIVE)
_SUCCESS = argument("p prob", Range("above 0 and at most 1", 0, 1))


def _log_choose(n: Array, k: Array) -> Array:
    return -np.log1p(n) - special.betaln(n - k + 1, k + 1)


def _beta_binomial_lpdf(k: Array, n: Array, a: Array, b: Array) -> Array:
    return _log_choose(n, k) + special.betaln(k + a, n - k + b) - special.betaln(a, b)


def _beta_binomial_cdf(k: Array, n: Array, a: Array, b: Array) -> Array:
    """Each probability comes from the one before."""
    term = in_numpy("log_rising", b, n) - in_numpy("log_rising", a + b, n)
    total = np.exp(term) + np.zeros_like(k)
    for j in range(int(np.nanmax(np.minimum(k, n), initial=0))):
        term = term + np.log((n - j) / (j + 1) * (a + j) / (b + (n - j - 1)))
        total += np.where(j < k, np.exp(term), 0)
    return total


def _negative_binomial_lpdf(k: Array, mean: Array, phi: Array) -> Array:
    ways = -np.log(k + phi) - special.betaln(phi, k + 1)
    return ways - phi * np.log1p(mean / phi) + special.xlogy(k, mean / (mean + phi))


def _binomial_cdf(k: Array, n: Array, p: Array) -> Array:
    return _beta_cdf(n - k, k + 1, 1 - p, p)


def _negative_binomial_cdf(k: Array, mean: Array, phi: Array) -> Array:
    return _beta_cdf(phi, k + 1, phi / (mean + phi), mean / (mean + phi))


def _beta_cdf(a: Array, b: Array, x: Array, rest: Array) -> Array:
    """`rest` is 1 - x. It is used where the rounding of x would matter, since SciPy is slower from that end."""
    usual, rounded = special.betainc(a, b, x), (rest < 0.5) & ((a > stable.LARGE) | (rest < 1 / stable.LARGE))
    return np.where(rounded, special.betaincc(b, a, rest), usual) if np.any(rounded) else usual


_BINOMIAL = Numerics(
    lambda k, n, p: _log_choose(n, k) + special.xlogy(k, p) + special.xlog1py(n - k, -p),
    binomial_counts,
    lambda n, p: n * p,
    _binomial_cdf,
    lambda k, n, p: special.betainc(k + 1, n - k, p),
)

_BY_MEAN_CHANCE = Form(
    (TRIALS, argument("p prob mean mu", PROPORTION), CONCENTRATION), lambda n, p, theta: (n, *shapes_of(p, theta))
)
_BY_SUCCESSES = Form((argument("size n r", POSITIVE), _SUCCESS), lambda size, p: (size * (1 - p) / p, size))
_BY_GAMMA = Form(
    (argument("shape alpha", POSITIVE), argument("rate beta", POSITIVE)), lambda shape, rate: (shape / rate, shape)
)
_BY_MEAN = Form((_MEAN, _DISPERSION))

BERNOULLI = Family(
    "Bernoulli",
    (_P,),
    "1 with probability p, else 0.",
    Numerics(
        lambda k, p: np.log(np.where(k == 1, p, 1 - p)),
        lambda rng, shape, p: rng.random(shape) < p,
        lambda p: p,
        lambda k, p: 1 - p,
        lambda k, p: p,
        lambda q, p: q > 1 - p,
    ),
    InPyMC("Bernoulli", "p"),
    BINARY,
    aliases="Bern",
    spellings=(Spelling("dbern"), Spelling("bernoulli_logit", (Form((_LOGIT_P,)),))),
    forms=(Form((_LOGIT_P,)),),
)

BINOMIAL = Family(
    "Binomial",
    (TRIALS, _P),
    "The successes in n trials, each with probability p.",
    stabilised(_BINOMIAL, StableForm(lambda f, k, n, p: (n,), stable.binomial)),
    InPyMC("Binomial", "n p"),
    COUNT,
    upper=0,
    aliases="Bin Binom",
    spellings=(Spelling("dbinom"), Spelling("binomial_logit", (Form((TRIALS, _LOGIT_P)),))),
    forms=(Form((TRIALS, _LOGIT_P)),),
)

BETA_BINOMIAL = Family(
    "BetaBinomial",
    (TRIALS, *SHAPES),
    "Binomial(n, p), with a new p from Beta(a, b) for each value. The concentration is a + b.",
    stabilised(
        Numerics(
            _beta_binomial_lpdf,
            lambda rng, shape, n, a, b: binomial_counts(
                rng, shape, n, rng.beta(a.clip(max=1e300), b.clip(max=1e300), shape)
            ),
            lambda n, a, b: n * a / (a + b),
            _beta_binomial_cdf,
            lambda k, n, a, b: _beta_binomial_cdf(n - k - 1, n, b, a),
        ),
        StableForm(lambda f, k, n, a, b: (n,), stable.beta_binomial_of_huge_counts),
        StableForm(lambda f, k, n, a, b: (f("add", a, b),), stable.beta_binomial),
    ),
    InPyMC("BetaBinomial", "n alpha beta"),
    COUNT,
    upper=0,
    aliases="BetaBin",
    spellings=(
        Spelling("dbetabinom", (_BY_MEAN_CHANCE,)),
        Spelling("beta_binomial betabinomial", readings=(("Stan", Form((TRIALS, *SHAPES))), ("ulam", _BY_MEAN_CHANCE))),
    ),
    forms=(_BY_MEAN_CHANCE,),
)

POISSON = Family(
    "Poisson",
    (argument("rate lambda mu mean lam", NON_NEGATIVE),),
    "The number of independent events. The mean and the variance are both `rate`.",
    stabilised(
        Numerics(
            lambda k, rate: special.xlogy(k, rate) - rate - special.gammaln(k + 1),
            poisson_counts,
            lambda rate: rate,
            lambda k, rate: special.gammaincc(k + 1, rate),
            lambda k, rate: special.gammainc(k + 1, rate),
        ),
        StableForm(lambda f, k, rate: (k,), stable.poisson),
    ),
    InPyMC("Poisson", "mu"),
    COUNT,
    aliases="Pois Poi Po",
    spellings=(Spelling("dpois"), Spelling("poisson_log", (Form((_LOG_RATE,)),))),
    forms=(Form((_LOG_RATE,)),),
)

NEGATIVE_BINOMIAL = Family(
    "NegativeBinomial",
    (_MEAN, _DISPERSION),
    "Counts that vary more than Poisson's: the variance is mean + mean^2 / dispersion. With `size` and `p`, "
    "the failures before that many successes.",
    stabilised(
        Numerics(
            _negative_binomial_lpdf,
            lambda rng, shape, mean, phi: poisson_counts(rng, shape, rng.standard_gamma(phi, shape) / phi * mean),
            lambda mean, phi: mean,
            _negative_binomial_cdf,
            lambda k, mean, phi: _beta_cdf(k + 1, phi, mean / (mean + phi), phi / (mean + phi)),
        ),
        StableForm(lambda f, k, mean, phi: (k,), stable.negative_binomial_of_huge_counts),
        StableForm(lambda f, k, mean, phi: (phi,), stable.negative_binomial),
    ),
    InPyMC("NegativeBinomial", "mu alpha"),
    COUNT,
    aliases="GammaPoisson NegBinomial2",
    spellings=(
        Spelling("dgampois", (Form((_MEAN, argument("dispersion phi scale", POSITIVE))),)),
        Spelling("neg_binomial_2_log", (Form((argument("log_mean eta", link="log"), _DISPERSION)),)),
        Spelling("dnbinom", (_BY_SUCCESSES,)),
        Spelling("dgeom", (Form((_SUCCESS,), lambda p: ((1 - p) / p, 1.0)),)),
        Spelling("neg_binomial", readings=(("Stan", _BY_GAMMA), ("regression", _BY_MEAN))),
        Spelling(
            "NegBin NegBinom NegBinomial NB", readings=(("most textbooks", _BY_SUCCESSES), ("regression", _BY_MEAN))
        ),
    ),
    forms=(
        _BY_SUCCESSES,
        Form((argument("size", POSITIVE), _MEAN), lambda size, mean: (mean, size)),
        Form((_MEAN, argument("var variance", POSITIVE)), lambda mean, var: (mean, mean**2 / (var - mean))),
        _BY_GAMMA,
    ),
)

GEOMETRIC = Family(
    "Geometric",
    (_SUCCESS,),
    "The trials up to and including the first success. R's `dgeom` counts the failures, from 0.",
    stabilised(
        Numerics(
            lambda k, p: np.log(p) + special.xlog1py(k - 1, -p),
            lambda rng, shape, p: np.floor(rng.standard_exponential(shape) / -np.log1p(-p)) + 1,
            lambda p: 1 / p,
            lambda k, p: -np.expm1(k * np.log1p(-p)),
            lambda k, p: np.exp(k * np.log1p(-p)),
            lccdf=lambda k, p: k * np.log1p(-p),
        ),
        StableForm(lambda f, k, p: (k,), stable.geometric),
    ),
    InPyMC("Geometric", "p"),
    Range("a whole number, 1 or more (`dgeom` counts from 0)", 1, math.inf, whole=True),
    aliases="Geom",
)
