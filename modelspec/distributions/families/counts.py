"""Families of whole numbers."""

import math

import numpy as np

from modelspec.distributions import alternatives, conjugacy, glm, stable
from modelspec.distributions.algebra import Algebra, SymbolicAlgebra, Term
from modelspec.distributions.constructions import binomial_counts, by_tails, poisson_counts, special, stabilised
from modelspec.distributions.families.bounded import CONCENTRATION, SHAPES, shapes_of
from modelspec.distributions.records import (
    Family,
    Form,
    Formulas,
    InPyMC,
    Numerics,
    Spelling,
    StableForm,
    argument,
)
from modelspec.functions.links import in_numpy
from modelspec.functions.operations import Array
from modelspec.functions.ranges import BINARY, COUNT, INTEGER, NON_NEGATIVE, POSITIVE, PROBABILITY, PROPORTION, Range

POISSON_LIMIT = 1e10  # keeps rounding errors small where a chain strays far beyond the dispersion's prior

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
    variance=lambda n, p: n * p * (1 - p),
)

_BY_MEAN_CHANCE = Form(
    (TRIALS, argument("p prob mean mu", PROPORTION), CONCENTRATION), lambda n, p, theta: (n, *shapes_of(p, theta))
)
_BY_SUCCESSES = Form((argument("size n r", POSITIVE), _SUCCESS), lambda size, p: (size * (1 - p) / p, size))
_BY_GAMMA = Form(
    (argument("shape alpha", POSITIVE), argument("rate beta", POSITIVE)), lambda shape, rate: (shape / rate, shape)
)
_BY_MEAN = Form((_MEAN, _DISPERSION))


def _log_ways(f: SymbolicAlgebra, n: Term, k: Term) -> Term:
    return f("lgamma", n + 1) - f("lgamma", k + 1) - f("lgamma", n - k + 1)


def _log_rising(f: SymbolicAlgebra, x: Term, steps: Term) -> Term:
    return f("lgamma", x + steps) - f("lgamma", x)


def _binomial_formula(f: SymbolicAlgebra, k: Term, n: Term, p: Term) -> Term | None:
    if not f.known(n):
        return None
    ways = _log_ways(f, n, k)
    single = f.number(n) == 1 and not (f.value(k) > 1).any()
    if eta := f.inside(p, "inv_logit"):
        return -f("softplus", (1 - 2 * k) * eta) if single else k * eta - n * f("softplus", eta) + ways
    if eta := f.inside(p, "normal_cdf"):
        both = k * f.log(p) + (n - k) * f.log_complement(p) + ways
        return f("log_normal_cdf", (2 * k - 1) * eta) if single else both
    if f.inside(p, "neg", "expm1", "neg", "exp"):
        return k * f.log(p) + (n - k) * f.log_complement(p) + ways
    return None


def _binomial_tail(f: SymbolicAlgebra, side: float, x: Term, n: Term, p: Term) -> Term | None:
    """PyMC's is from 1 - p, whose rounding counts once for each trial."""
    k = f("minimum", f("maximum", f("floor", x), 0.0), f("maximum", n - 1, 0.0))
    failures = f("maximum", n - k, 1.0)
    above = f.density("lcdf", "Beta", p, k + 1, failures)
    if side < 0:
        return above
    if f.known(n) and not (f.value(n) > stable.LARGE).any():
        return None
    keeps_digits = f("lt", above, -1 / stable.LARGE)
    below = f.density("lcdf", "Beta", 1 - p, failures, k + 1)
    return f("where", keeps_digits, f.log1m_exp(f("minimum", above, -1 / stable.LARGE)), below)


_POOLED_TRIALS = glm.Pooling("Binomial", "trials", _log_choose)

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
        variance=lambda p: p * (1 - p),
    ),
    InPyMC("Bernoulli", "p", shortcut=("inv_logit", "logit_p")),
    BINARY,
    formulas=Formulas(lambda f, k, p: _binomial_formula(f, k, f.const(1.0), p)),
    link=glm.BinomialLink(),
    pooling=_POOLED_TRIALS,
    as_likelihood=conjugacy.successes(0),
    aliases="Bern",
    spellings=(Spelling("dbern"), Spelling("bernoulli_logit", (Form((_LOGIT_P,)),))),
    forms=(Form((_LOGIT_P,)),),
    chance=lambda f, p: p,
    alternatives=alternatives.TO_BERNOULLI,
)

BINOMIAL = Family(
    "Binomial",
    (TRIALS, _P),
    "The successes in n trials, each with probability p.",
    stabilised(_BINOMIAL, StableForm(lambda f, k, n, p: (n,), stable.binomial)),
    InPyMC("Binomial", "n p", shortcut=("inv_logit", "logit_p")),
    COUNT,
    upper=0,
    formulas=Formulas(_binomial_formula, _binomial_tail),
    link=glm.BinomialLink(has_trials=True),
    pooling=_POOLED_TRIALS,
    as_likelihood=conjugacy.successes(1),
    aliases="Bin Binom",
    spellings=(Spelling("dbinom"), Spelling("binomial_logit", (Form((TRIALS, _LOGIT_P)),))),
    forms=(Form((TRIALS, _LOGIT_P)),),
    trials=0,
    chance=lambda f, n, p: p,
    alternatives=alternatives.TO_BINOMIAL,
)


def _beta_binomial_formula(f: SymbolicAlgebra, k: Term, n: Term, a: Term, b: Term) -> Term | None:
    """Given a mean and a concentration, a + b is the concentration, which the rows usually share."""
    if not f.known(n) or (f.value(k - n) > 0).any():
        return None
    total = f("add", a, b)
    return _log_rising(f, a, k) + _log_rising(f, b, n - k) - _log_rising(f, total, n) + _log_ways(f, n, k)


def _beta_binomial_tail(f: SymbolicAlgebra, side: float, k: Term, n: Term, a: Term, b: Term) -> Term:
    counts = f.const(np.arange(np.nanmax(f.value(n)) + 1))
    last, trials = f("column", k), f("column", n)
    included = f("le" if side > 0 else "gt", counts, last) * f("le", counts, trials)
    return f.log_weighted_sum("BetaBinomial", f("minimum", counts, trials), included, n, a, b)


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
            variance=lambda n, a, b: n * a * b * (a + b + n) / ((a + b) ** 2 * (a + b + 1)),
        ),
        StableForm(lambda f, k, n, a, b: (n,), stable.beta_binomial_of_huge_counts),
        StableForm(lambda f, k, n, a, b: (f("add", a, b),), stable.beta_binomial),
    ),
    InPyMC("BetaBinomial", "n alpha beta", has_tails=False),
    COUNT,
    upper=0,
    formulas=Formulas(_beta_binomial_formula, _beta_binomial_tail),
    link=glm.BinomialLink(has_trials=True, dispersed=True),
    aliases="BetaBin",
    spellings=(
        Spelling("dbetabinom", (_BY_MEAN_CHANCE,)),
        Spelling("beta_binomial betabinomial", readings=(("Stan", Form((TRIALS, *SHAPES))), ("ulam", _BY_MEAN_CHANCE))),
    ),
    forms=(_BY_MEAN_CHANCE,),
    chance=lambda f, n, a, b: a / (a + b),
    alternatives=alternatives.BY_CONCENTRATION,
)


def _poisson_formula(f: SymbolicAlgebra, k: Term, rate: Term) -> Term | None:
    eta = f.finite_log(rate)
    return eta and k * eta - rate - f("lgamma", k + 1)


def _poisson_tail(f: SymbolicAlgebra, side: float, k: Term, rate: Term) -> Term | None:
    return f.density("lcdf", "Gamma", rate, f("maximum", f("floor", k), 0.0) + 1, 1.0) if side < 0 else None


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
            variance=lambda rate: rate,
        ),
        StableForm(lambda f, k, rate: (k,), stable.poisson),
    ),
    InPyMC("Poisson", "mu"),
    COUNT,
    formulas=Formulas(_poisson_formula, _poisson_tail),
    link=glm.LogLink((1,), lambda mean, steps: mean),
    pooling=glm.Pooling("Poisson", "exposure", lambda size, k: special.xlogy(k, size) - special.gammaln(k + 1)),
    as_likelihood=conjugacy.events(),
    aliases="Pois Poi Po",
    spellings=(Spelling("dpois"), Spelling("poisson_log", (Form((_LOG_RATE,)),))),
    forms=(Form((_LOG_RATE,)),),
    alternatives=alternatives.TO_POISSON,
)


def _negative_binomial_formula(f: SymbolicAlgebra, k: Term, mean: Term, dispersion: Term) -> Term | None:
    if not (eta := f.finite_log(mean)):
        return None
    phi = f("minimum", dispersion, POISSON_LIMIT)
    odds = eta - f("log", phi)
    ways = _log_rising(f, phi, k) - f("lgamma", k + 1)
    return ways + k * odds - (k + phi) * f("softplus", odds)


def _negative_binomial_tail(f: SymbolicAlgebra, side: float, x: Term, mean: Term, dispersion: Term) -> Term:
    k = f("maximum", f("floor", x), 0.0)
    phi = f("minimum", dispersion, stable.AT_LIMIT * (1 + mean))
    if side > 0:
        return f.density("lcdf", "Beta", phi / (mean + phi), phi, k + 1)
    return f.density("lcdf", "Beta", mean / (mean + phi), k + 1, phi)


def _overdispersed_information(mean: Array, steps: Array) -> Array:
    """With 1 / dispersion estimated from the rows' scatter."""
    excess = max(0.0, float(np.mean(steps**2 - 1 / mean)))
    return mean / (1 + excess * mean)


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
            variance=lambda mean, dispersion: mean + mean**2 / dispersion,
        ),
        StableForm(lambda f, k, mean, phi: (k,), stable.negative_binomial_of_huge_counts),
        StableForm(lambda f, k, mean, phi: (phi,), stable.negative_binomial),
    ),
    InPyMC("NegativeBinomial", "mu alpha"),
    COUNT,
    formulas=Formulas(_negative_binomial_formula, _negative_binomial_tail),
    link=glm.LogLink((1, 0), _overdispersed_information),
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
    alternatives=alternatives.TO_NEGATIVE_BINOMIAL,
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
            variance=lambda p: (1 - p) / p**2,
        ),
        StableForm(lambda f, k, p: (k,), stable.geometric),
    ),
    InPyMC("Geometric", "p"),
    Range("a whole number, 1 or more (`dgeom` counts from 0)", 1, math.inf, whole=True),
    formulas=Formulas(survival=lambda f, k, p: k * f.log_complement(p)),
    aliases="Geom",
    alternatives=alternatives.TO_GEOMETRIC,
)


def _discrete_uniform_formula(f: SymbolicAlgebra, k: Term, lower: Term, upper: Term) -> Term:
    return f.only_where([f("ge", k, lower), f("le", k, upper)], -f("log", upper - lower + 1))


def _discrete_uniform_tail(f: Algebra, side: float, k: Term, lower: Term, upper: Term) -> Term:
    count = f("floor", k) - lower + 1 if side > 0 else upper - f("floor", k)
    return f("log", count / (upper - lower + 1))


DISCRETE_UNIFORM = Family(
    "DiscreteUniform",
    (argument("lower min a lo", INTEGER), argument("upper max b hi", INTEGER)),
    "The same chance for each whole number from `lower` to `upper`, both included.",
    by_tails(
        lambda k, lower, upper: -np.log(upper - lower + 1),
        lambda rng, shape, lower, upper: lower + np.floor(rng.random(shape) * (upper - lower + 1)),
        lambda lower, upper: (lower + upper) / 2,
        _discrete_uniform_tail,
        quantile=lambda q, lower, upper: lower - 1 + np.ceil(q * (upper - lower + 1) * (1 - 1e-14)),  # q may be rounded
        variance=lambda lower, upper: ((upper - lower + 1) ** 2 - 1) / 12,
    ),
    InPyMC("DiscreteUniform", "lower upper", has_tails=False),
    INTEGER,
    lower=0,
    upper=1,
    formulas=Formulas(_discrete_uniform_formula, _discrete_uniform_tail),
    aliases="DiscreteRange",
)
