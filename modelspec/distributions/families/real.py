"""Families on the whole real line."""

import math

import numpy as np

from modelspec.distributions import alternatives, conjugacy, glm, stable
from modelspec.distributions.algebra import Algebra, SymbolicAlgebra, Term
from modelspec.distributions.conjugacy import ConjugatePrior, Kernel
from modelspec.distributions.constructions import by_tails, shifted, special, stabilised, symmetric, undefined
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
from modelspec.functions.ranges import POSITIVE, PROPORTION
from modelspec.native import bulk

MEAN = argument("mean mu loc location")
LOCATION = argument("location mu loc")
SD = argument("sd sigma scale std", POSITIVE, often_squared=True)
VARIANCE = argument("var variance sigma2", POSITIVE)
PRECISION = argument("precision tau prec", POSITIVE)
NU = argument("nu df", POSITIVE, conventional=4.0)
T_SCALE = argument("scale sigma", POSITIVE, often_squared=True)
CAUCHY_SCALE = argument("scale sigma beta gamma", POSITIVE)

STANDARD_NORMAL = symmetric(
    lambda z: -0.5 * z * z - 0.5 * math.log(2 * math.pi),
    bulk.standard_normal,
    lambda z: special.ndtr(z),
    lambda q: special.ndtri(q),
    lcdf=lambda z: special.log_ndtr(z),
    variance=lambda: 1.0,
)
STANDARD_T = symmetric(
    lambda z, nu: -(nu + 1) / 2 * np.log1p(z * z / nu) - (0.5 * np.log(nu) + special.betaln(0.5, nu / 2)),
    lambda rng, shape, nu: rng.standard_t(nu, shape),
    lambda z, nu: special.stdtr(nu, z),
    lambda q, nu: special.stdtrit(nu, q),
    mean=lambda nu: np.where(nu > 1, 0.0, np.nan),
    variance=lambda nu: np.where(nu > 2, nu / (nu - 2), np.inf),
)
STANDARD_CAUCHY = symmetric(
    lambda z: -np.log1p(z * z) - math.log(math.pi),
    lambda rng, shape: rng.standard_cauchy(shape),
    lambda z: np.arctan2(1, -z) / math.pi,
    lambda q: np.tan(math.pi * (q - 0.5)),
    mean=undefined,
    variance=undefined,
)
STANDARD_LOGISTIC = symmetric(
    lambda z: -np.abs(z) - 2 * np.log1p(np.exp(-np.abs(z))),
    bulk.standard_logistic,
    bulk.expit,
    lambda q: special.logit(q),
    lcdf=lambda z: special.log_expit(z),
    variance=lambda: math.pi**2 / 3,
)
_STANDARD_LAPLACE = symmetric(
    lambda z: -np.abs(z) - math.log(2),
    lambda rng, shape: rng.laplace(size=shape),
    lambda z: np.where(z < 0, np.exp(z) / 2, 1 - np.exp(-z) / 2),
    lambda q: np.where(q < 0.5, np.log(2 * q), -np.log(2 - 2 * q)),
    lcdf=lambda z: np.where(z < 0, z - math.log(2), np.log1p(-np.exp(-z) / 2)),
    variance=lambda: 2.0,
)
_STANDARD_GENERALIZED = symmetric(
    lambda z, power: np.log(power / 2) - special.gammaln(1 / power) - np.abs(z) ** power,
    lambda rng, shape, power: rng.uniform(-1, 1, shape) * rng.standard_gamma(1 + 1 / power, shape) ** (1 / power),
    lambda z, power: (z > 0) - np.where(z > 0, 0.5, -0.5) * special.gammaincc(1 / power, np.abs(z) ** power),
    lambda q, power: np.sign(q - 0.5) * special.gammainccinv(1 / power, 2 * np.minimum(q, 1 - q)) ** (1 / power),
    variance=lambda power: np.exp(special.gammaln(3 / power) - special.gammaln(1 / power)),
)
_STANDARD_SKEW = Numerics(
    lambda z, a: STANDARD_NORMAL.lpdf(z) + special.log_ndtr(a * z) + math.log(2),
    lambda rng, shape, a: (a * np.abs(rng.standard_normal(shape)) + rng.standard_normal(shape)) / np.hypot(1, a),
    lambda a: a / np.hypot(1, a) * math.sqrt(2 / math.pi),
    lambda z, a: special.ndtr(z) - 2 * special.owens_t(z, a),
    lambda z, a: special.ndtr(-z) + 2 * special.owens_t(z, a),
    variance=lambda a: 1 - 2 / math.pi * a**2 / (1 + a**2),
)


def _log_delay(x: Array, mean: Array, sd: Array, rate: Array) -> Array:
    return stable.log_delay(in_numpy, x, mean, sd, rate)


_EX_GAUSSIAN = Numerics(
    lambda x, mean, sd, rate: np.log(rate) + _log_delay(x, mean, sd, rate),
    lambda rng, shape, mean, sd, rate: mean + sd * rng.standard_normal(shape) + rng.standard_exponential(shape) / rate,
    lambda mean, sd, rate: mean + 1 / rate,
    lambda x, mean, sd, rate: special.ndtr((x - mean) / sd) - np.exp(_log_delay(x, mean, sd, rate)),
    lambda x, mean, sd, rate: special.ndtr((mean - x) / sd) + np.exp(_log_delay(x, mean, sd, rate)),
    variance=lambda mean, sd, rate: sd**2 + rate**-2,
)
# PyMC drops the exponential part once its mean is under a twentieth of the sd.
_SHORT_DELAY = StableForm(lambda f, x, mean, sd, rate: (rate * sd * (stable.LARGE / 19),), stable.ex_gaussian)
FLAT_NUMERICS = Numerics(lambda x: np.zeros_like(x), undefined, undefined)

_BY_VARIANCE = Form((MEAN, VARIANCE), lambda mean, var: (mean, var**0.5))
_NORMAL_PART = (argument("mu loc location"), argument("sigma", POSITIVE))


def normal_formula(f: SymbolicAlgebra, x: Term, mean: Term, sd: Term) -> Term:
    z = x if f.number(mean) == 0 and not mean.rank else x - mean
    if f.known(sd):
        return f("mul", -0.5 / sd**2, z, z) - (f("log", sd) + stable.HALF_LOG_2PI)
    z = z / sd
    return f("mul", -0.5, z, z) - (f.log(sd) + stable.HALF_LOG_2PI)


def normal_tail(f: SymbolicAlgebra, side: float, x: Term, location: Term, scale: Term) -> Term:
    z = (x - location) / (scale if side > 0 else -scale)
    return f("log_normal_cdf", z)


NORMAL = Family(
    "Normal",
    (MEAN, SD),
    "The bell curve.",
    shifted(STANDARD_NORMAL),
    InPyMC("Normal", "mu sigma"),
    location=0,
    scale=1,
    is_normal_on="identity",
    symmetric=True,
    link=glm.IdentityLink(),
    formulas=Formulas(normal_formula, normal_tail),
    as_prior=ConjugatePrior(Kernel.NORMAL, lambda mean, sd: (0.0, 1 / sd**2)),
    as_likelihood=conjugacy.measurements(),
    aliases="Gaussian Norm",
    spellings=(
        Spelling("dnorm", defaults=(0, 1)),
        Spelling("std_normal", (Form((), lambda: (0.0, 1.0)),)),
        Spelling("N", readings=(("most textbooks", _BY_VARIANCE), ("R, Stan and PyMC", Form((MEAN, SD))))),
    ),
    forms=(_BY_VARIANCE, Form((MEAN, PRECISION), lambda mean, precision: (mean, precision**-0.5))),
    alternatives=alternatives.TO_NORMAL,
)


def _student_t_tail(f: SymbolicAlgebra, side: float, x: Term, nu: Term, location: Term, scale: Term) -> Term:
    """As a symmetric Beta, whose argument is within 1 / sqrt(nu) of a half, and so rounds at a huge `nu`."""
    z, nu = side * (x - location) / scale, f("minimum", nu, stable.AT_LIMIT)
    root = f("sqrt", z * z + nu)
    share = f("where", f("lt", z, 0.0), nu / (root + f("abs", z)), root + z) / (2 * root)
    return f.density("lcdf", "Beta", share, nu / 2, nu / 2)


STUDENT_T = Family(
    "StudentT",
    (NU, MEAN, T_SCALE),
    "A bell curve with heavy tails, heavier for a smaller `nu`. The scale is less than the standard deviation.",
    stabilised(shifted(STANDARD_T, at=1), StableForm(lambda f, x, nu, *_: (nu,), stable.student_t)),
    InPyMC("StudentT", "nu mu sigma"),
    location=1,
    scale=2,
    heavy_tailed=True,
    symmetric=True,
    link=glm.IdentityLink(),
    formulas=Formulas(tail=_student_t_tail),
    aliases="Student",
    spellings=(
        Spelling("dstudent", defaults=(2, 0, 1)),
        Spelling("dt", (Form((NU,), lambda nu: (nu, 0.0, 1.0)),)),
    ),
    alternatives=alternatives.TO_STUDENT_T,
)


def _cauchy_tail(f: SymbolicAlgebra, side: float, x: Term, location: Term, scale: Term) -> Term:
    z = (x - location) / (scale if side > 0 else -scale)
    return f("log", f("arctan2", 1.0, -z) / math.pi)


CAUCHY = Family(
    "Cauchy",
    (argument("location mu loc alpha"), CAUCHY_SCALE),
    "Tails so heavy that there is no mean.",
    shifted(STANDARD_CAUCHY),
    InPyMC("Cauchy", "alpha beta"),
    location=0,
    scale=1,
    heavy_tailed=True,
    symmetric=True,
    link=glm.IdentityLink(),
    formulas=Formulas(tail=_cauchy_tail),
    spellings=(Spelling("dcauchy", defaults=(0, 1)),),
)


def _laplace_tail(f: SymbolicAlgebra, side: float, x: Term, location: Term, scale: Term) -> Term:
    """PyMC's has no gradient far below the location."""
    z = side * (x - location) / scale
    is_below = f("lt", z, 0.0)
    return f("where", is_below, z - math.log(2), f("log1p", -0.5 * f("exp", f("where", is_below, 0.0, -z))))


LAPLACE = Family(
    "Laplace",
    (argument("location mu loc mean"), argument("scale b sigma", POSITIVE)),
    "Density proportional to exp(-abs(x - location) / scale).",
    shifted(_STANDARD_LAPLACE),
    InPyMC("Laplace", "mu b"),
    location=0,
    scale=1,
    symmetric=True,
    link=glm.IdentityLink(),
    formulas=Formulas(tail=_laplace_tail),
    aliases="DoubleExponential",
    spellings=(Spelling("dlaplace", (Form((LOCATION, argument("scale lambda", POSITIVE))),), defaults=(0, 1)),),
)


def logistic_tail(f: SymbolicAlgebra, side: float, x: Term, location: Term, scale: Term) -> Term:
    z = (x - location) / (scale if side > 0 else -scale)
    return -f("softplus", -z)


LOGISTIC = Family(
    "Logistic",
    (argument("location mu loc mean"), argument("scale s sigma", POSITIVE)),
    "The distribution function is inv_logit((x - location) / scale).",
    shifted(STANDARD_LOGISTIC),
    InPyMC("Logistic", "mu s"),
    location=0,
    scale=1,
    symmetric=True,
    link=glm.IdentityLink(),
    formulas=Formulas(tail=logistic_tail),
    spellings=(Spelling("dlogis", defaults=(0, 1)),),
)


def _skew_normal_formula(f: SymbolicAlgebra, x: Term, location: Term, scale: Term, shape: Term) -> Term:
    """PyMC's loses its digits in the short tail."""
    return normal_formula(f, x, location, scale) + f("log_normal_cdf", shape * (x - location) / scale) + math.log(2)


def _skew_normal_tail(f: SymbolicAlgebra, side: float, x: Term, location: Term, scale: Term, shape: Term) -> Term:
    z = (x - location) / scale
    return f("log", f("maximum", f("normal_cdf", side * z) - 2 * side * f("owens_t", z, shape), 1e-300))


SKEW_NORMAL = Family(
    "SkewNormal",
    (
        argument("location mu loc xi"),
        argument("scale sigma omega", POSITIVE),
        argument("shape alpha a", conventional=0.0),
    ),
    "Leans right for a shape above 0. The location is not the mean.",
    shifted(_STANDARD_SKEW),
    InPyMC("SkewNormal", "mu sigma alpha", has_tails=False),
    location=0,
    scale=1,
    formulas=Formulas(_skew_normal_formula, _skew_normal_tail),
    spellings=(Spelling("dsn"),),
)


def _ex_gaussian_tail(f: SymbolicAlgebra, side: float, x: Term, mean: Term, sd: Term, rate: Term) -> Term:
    combine = f.log_difference if side > 0 else f.log_sum
    return combine(normal_tail(f, side, x, mean, sd), stable.log_delay(f, x, mean, sd, rate))


EX_GAUSSIAN = Family(
    "ExGaussian",
    (*_NORMAL_PART, argument("rate lambda", POSITIVE)),
    "Normal(mu, sigma) plus Exponential(rate), as for reaction times. `tau` is the exponential part's mean.",
    stabilised(_EX_GAUSSIAN, _SHORT_DELAY),
    InPyMC("ExGaussian", "mu sigma nu", lambda mean, sd, rate: (mean, sd, 1 / rate)),
    location=0,
    formulas=Formulas(stable.ex_gaussian, _ex_gaussian_tail),
    aliases="ExpModNormal",
    spellings=(Spelling("dexpnorm"),),
    forms=(Form((*_NORMAL_PART, argument("tau nu", POSITIVE)), lambda mean, sd, tau: (mean, sd, 1 / tau)),),
)


def _generalized_normal_formula(f: SymbolicAlgebra, x: Term, location: Term, scale: Term, power: Term) -> Term:
    return f("log", power / (2 * scale)) - f("lgamma", 1 / power) - f("abs", (x - location) / scale) ** power


def _generalized_normal_tail(
    f: SymbolicAlgebra, side: float, x: Term, location: Term, scale: Term, power: Term
) -> Term:
    z = (x - location) / scale
    far = f.density("lccdf", "Gamma", f("maximum", f("abs", z) ** power, 1e-300), 1 / power, 1.0) - math.log(2)
    return f("where", f("lt", z, 0.0), far, f.log1m_exp(far))


GENERALIZED_NORMAL = Family(
    "GeneralizedNormal",
    (argument("location mu loc mean"), argument("scale alpha", POSITIVE), argument("power beta shape", POSITIVE)),
    "Density proportional to exp(-abs((x - location) / scale)^power).",
    shifted(_STANDARD_GENERALIZED),
    None,
    location=0,
    scale=1,
    symmetric=True,
    formulas=Formulas(_generalized_normal_formula, _generalized_normal_tail),
    aliases="GeneralisedNormal",
    spellings=(Spelling("dgnorm"),),
)


def _gumbel_formula(f: SymbolicAlgebra, x: Term, location: Term, scale: Term) -> Term:
    z = (x - location) / scale
    return -z - f("exp", -z) - f.log(scale)


def _standard_gumbel_tail(f: Algebra, side: float, z: Term) -> Term:
    """The upper tail is exp(-z) to 17 digits from z = 40 on, and 1 to as many below -4."""
    if side > 0:
        return -f("exp", -z)
    middle = f("maximum", f("minimum", z, 40.0), -4.0)
    return f.log1m_exp(-f("exp", -middle)) - f("maximum", z - 40.0, 0.0)


_STANDARD_GUMBEL = by_tails(
    lambda z: -z - np.exp(-z),
    lambda rng, shape: rng.gumbel(size=shape),
    lambda: np.euler_gamma,
    _standard_gumbel_tail,
    quantile=lambda q: -np.log(-np.log(q)),
    variance=lambda: math.pi**2 / 6,
)

GUMBEL = Family(
    "Gumbel",
    (LOCATION, argument("scale beta sigma", POSITIVE)),
    "The largest of many values. The distribution function is exp(-exp(-(x - location) / scale)).",
    shifted(_STANDARD_GUMBEL),
    InPyMC("Gumbel", "mu beta"),
    location=0,
    scale=1,
    formulas=Formulas(_gumbel_formula, lambda f, side, x, at, scale: _standard_gumbel_tail(f, side, (x - at) / scale)),
    spellings=(Spelling("dgumbel", defaults=(0, 1)),),
)


def _asymmetric_laplace_formula(f: SymbolicAlgebra, x: Term, location: Term, scale: Term, level: Term) -> Term:
    z = (x - location) / scale
    return f.log(level) + f.log_complement(level) - f.log(scale) - (f("abs", z) / 2 + z * (level - 0.5))


def _standard_asymmetric_tail(f: Algebra, side: float, z: Term, level: Term) -> Term:
    """The upper tail is the lower tail of the mirror image."""
    if side < 0:
        z, level = -z, 1 - level
    beyond = f("log1p", (level - 1) * f("exp", -level * f("maximum", z, 0.0)))
    return f("where", f("lt", z, 0.0), f("log", level) + (1 - level) * z, beyond)


_STANDARD_ASYMMETRIC = by_tails(
    lambda z, level: np.log(level) + np.log1p(-level) - z * (level - (z < 0)),
    lambda rng, shape, level: rng.standard_exponential(shape) / level - rng.standard_exponential(shape) / (1 - level),
    lambda level: 1 / level - 1 / (1 - level),
    _standard_asymmetric_tail,
    quantile=lambda q, level: np.where(
        q < level, np.log(q / level) / (1 - level), np.log((1 - level) / (1 - q)) / level
    ),
    variance=lambda level: level**-2 + (1 - level) ** -2,
)
_LEVEL = argument("quantile q p tau", PROPORTION, conventional=0.5)
_AS_IN_BRMS = Form((LOCATION, argument("scale sigma", POSITIVE), _LEVEL))
_AS_IN_PYMC = Form(
    (argument("kappa", POSITIVE), LOCATION, argument("b", POSITIVE)),
    lambda kappa, location, b: (location, kappa / (b * (1 + kappa**2)), kappa**2 / (1 + kappa**2)),
)

ASYMMETRIC_LAPLACE = Family(
    "AsymmetricLaplace",
    _AS_IN_BRMS.arguments,
    "For quantile regression: a share `quantile` of the values is below `location`. `scale` is brms's `sigma`, "
    "and `b` and `kappa` are PyMC's.",
    shifted(_STANDARD_ASYMMETRIC),
    InPyMC(
        "AsymmetricLaplace",
        "mu b kappa",
        lambda location, scale, q: (location, (q * (1 - q)) ** 0.5 / scale, (q / (1 - q)) ** 0.5),
        has_tails=False,
    ),
    location=0,
    scale=1,
    formulas=Formulas(
        _asymmetric_laplace_formula,
        lambda f, side, x, at, scale, level: _standard_asymmetric_tail(f, side, (x - at) / scale, level),
    ),
    aliases="AsymLaplace",
    spellings=(Spelling("dasym_laplace", defaults=(0, 1, 0.5)),),
    forms=(
        _AS_IN_PYMC,
        Form((LOCATION, argument("b", POSITIVE), _LEVEL), lambda at, b, q: (at, (q * (1 - q)) ** 0.5 / b, q)),
    ),
    readings=(("brms", _AS_IN_BRMS), ("PyMC", _AS_IN_PYMC)),
)

FLAT = Family(
    "Flat",
    (),
    "The same density everywhere. It is improper, so it can't be simulated.",
    FLAT_NUMERICS,
    InPyMC("Flat", "", has_tails=False),
    proper=False,
    flat=True,
    spellings=(Spelling("dflat"),),
)
