"""Families with a lower bound."""

import math
from collections.abc import Callable

import numpy as np

from modelspec.distributions import alternatives, conjugacy, glm, stable
from modelspec.distributions.algebra import SymbolicAlgebra, Term
from modelspec.distributions.conjugacy import ConjugatePrior, Kernel
from modelspec.distributions.constructions import by_survival, converted, halved, shifted, special, stabilised
from modelspec.distributions.families import real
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
from modelspec.functions.operations import Array
from modelspec.functions.ranges import NON_NEGATIVE, POSITIVE

_CUT_LOCATION = argument("location mu")  # not SciPy's `loc`, which shifts the half
_MEAN = argument("mean mu", POSITIVE)
_SD = argument("sd sigma std", POSITIVE)
_MODE = argument("mode", NON_NEGATIVE)
_SHAPE = argument("shape alpha a k", POSITIVE)
_RATE = argument("rate beta b lambda", POSITIVE)
_SCALE = argument("scale theta", POSITIVE)
_MEANLOG = argument("meanlog mu")
_SDLOG = argument("sdlog sigma", POSITIVE, often_squared=True)
_THRESHOLD, _TAIL, _SPREAD = argument("location u mu loc"), argument("shape xi"), argument("scale sigma", POSITIVE)

_GAMMA = Numerics(
    lambda x, a, rate: special.xlogy(a - 1, x) - rate * x + (a * np.log(rate) - special.gammaln(a)),
    lambda rng, shape, a, rate: rng.standard_gamma(a, shape) / rate,
    lambda a, rate: a / rate,
    lambda x, a, rate: special.gammainc(a, rate * x),
    lambda x, a, rate: special.gammaincc(a, rate * x),
    lambda q, a, rate: special.gammaincinv(a, q) / rate,
    variance=lambda a, rate: a / rate**2,
)
_INVERSE_GAMMA = Numerics(
    lambda x, a, scale: _GAMMA.lpdf(1 / x, a, scale) - 2 * np.log(x),
    lambda rng, shape, a, scale: scale / rng.standard_gamma(a, shape),
    lambda a, scale: np.where(a > 1, scale / (a - 1), np.inf),
    lambda x, a, scale: special.gammaincc(a, scale / x),
    lambda x, a, scale: special.gammainc(a, scale / x),
    lambda q, a, scale: scale / special.gammainccinv(a, q),
    variance=lambda a, scale: np.where(a > 2, (scale / (a - 1)) ** 2 / (a - 2), np.inf),
)
_LOG_NORMAL = Numerics(
    lambda x, mu, sigma: real.STANDARD_NORMAL.lpdf((np.log(x) - mu) / sigma) - np.log(x) - np.log(sigma),
    lambda rng, shape, mu, sigma: np.exp(rng.standard_normal(shape) * sigma + mu),
    lambda mu, sigma: np.exp(mu + sigma**2 / 2),
    lambda x, mu, sigma: special.ndtr((np.log(x) - mu) / sigma),
    lambda x, mu, sigma: special.ndtr((mu - np.log(x)) / sigma),
    lambda q, mu, sigma: np.exp(special.ndtri(q) * sigma + mu),
    lambda x, mu, sigma: special.log_ndtr((np.log(x) - mu) / sigma),
    lambda x, mu, sigma: special.log_ndtr((mu - np.log(x)) / sigma),
    variance=lambda mu, sigma: np.expm1(sigma**2) * np.exp(2 * mu + sigma**2),
)
_EXPONENTIAL = by_survival(
    lambda x, rate: np.log(rate) - rate * x,
    lambda x, rate: -rate * x,
    lambda h, rate: h / rate,
    lambda rate: 1 / rate,
    lambda rate: rate**-2,
)
_WEIBULL = by_survival(
    lambda x, k, scale: np.log(k / scale) + special.xlogy(k - 1, x / scale) - (x / scale) ** k,
    lambda x, k, scale: -((x / scale) ** k),
    lambda h, k, scale: scale * h ** (1 / k),
    lambda k, scale: scale * special.gamma(1 + 1 / k),
    lambda k, scale: scale**2 * (special.gamma(1 + 2 / k) - special.gamma(1 + 1 / k) ** 2),
)
_PARETO = by_survival(
    lambda x, minimum, a: np.log(a / x) + a * np.log(minimum / x),
    lambda x, minimum, a: a * np.log(minimum / x),
    lambda h, minimum, a: minimum * np.exp(h / a),
    lambda minimum, a: np.where(a > 1, a * minimum / (a - 1), np.inf),
    lambda minimum, a: np.where(a > 2, (minimum / (a - 1)) ** 2 * a / (a - 2), np.inf),
)


def _with_huge_shape(numerics: Numerics, lpdf: Callable, narrows: bool = False) -> Numerics:
    """`numerics`, with `lpdf` for when its first argument is huge."""
    return stabilised(numerics, StableForm(lambda f, x, shape, *_: (shape,), lpdf, narrows))


def _excess_lccdf(z: Array, xi: Array) -> Array:
    return np.where(xi == 0, -z, -np.log1p(np.maximum(xi * z, -1)) / xi)


_STANDARD_EXCESS = by_survival(
    lambda z, xi: np.where(xi * z > -1, (1 + xi) * _excess_lccdf(z, xi), -np.inf),
    _excess_lccdf,
    lambda h, xi: np.where(xi == 0, h, np.expm1(xi * h) / xi),
    lambda xi: np.where(xi < 1, 1 / (1 - xi), np.inf),
    lambda xi: np.where(xi < 0.5, 1 / ((1 - xi) ** 2 * (1 - 2 * xi)), np.inf),
)


def _half_t_mean(nu: Array, scale: Array) -> Array:
    return np.where(nu > 1, 2 * scale * np.sqrt(nu) / (nu - 1) / special.beta(0.5, nu / 2), np.inf)


def _gamma_by_mode_and_sd(mode: Array, sd: Array) -> tuple[Array, Array]:
    rate = (mode + (mode**2 + 4 * sd**2) ** 0.5) / (2 * sd**2)
    return 1 + mode * rate, rate


GAMMA_BY_MEAN_AND_SCALE = Form((_MEAN, _SCALE), lambda mean, scale: (mean / scale, 1 / scale))


def _half_formulas(whole: str) -> Formulas:
    """Those of the upper half of the family called `whole`, whose last arguments are a location and a scale."""

    def survival(f: SymbolicAlgebra, x: Term, *arguments: Term) -> Term:
        return f.density("lccdf", whole, x, *arguments[:-1], 0.0, arguments[-1]) + math.log(2)

    return Formulas(survival=survival)


HALF_NORMAL = Family(
    "HalfNormal",
    (real.SD,),
    "The upper half of Normal(0, sd). With a location, it is that Normal cut at 0.",
    halved(real.STANDARD_NORMAL, lambda sd: sd * math.sqrt(2 / math.pi)),
    InPyMC("HalfNormal", "sigma"),
    NON_NEGATIVE,
    scale=0,
    formulas=_half_formulas("Normal"),
    spellings=(Spelling("dhalfnorm"),),
    forms=(Form((real.VARIANCE,), lambda var: (var**0.5,)), Form((real.PRECISION,), lambda tau: (tau**-0.5,))),
    longer=Form((_CUT_LOCATION, real.SD), cut_at_zero=True),
    half_of="Normal",
    rescaled=lambda factor, sd: (sd * factor,),
)

HALF_STUDENT_T = Family(
    "HalfStudentT",
    (real.NU, real.T_SCALE),
    "The upper half of StudentT(nu, 0, scale). With a location, it is that StudentT cut at 0.",
    _with_huge_shape(
        halved(real.STANDARD_T, _half_t_mean),
        lambda f, x, nu, scale: stable.student_t(f, x, nu, 0.0, scale) + math.log(2),
    ),
    InPyMC("HalfStudentT", "nu sigma", has_tails=False),
    NON_NEGATIVE,
    scale=1,
    heavy_tailed=True,
    formulas=_half_formulas("StudentT"),
    aliases="HalfT HalfStudent",
    longer=Form((real.NU, _CUT_LOCATION, real.T_SCALE), cut_at_zero=True),
    half_of="StudentT",
    rescaled=lambda factor, nu, scale: (nu, scale * factor),
)

HALF_CAUCHY = Family(
    "HalfCauchy",
    (real.CAUCHY_SCALE,),
    "The upper half of Cauchy(0, scale). With a location, it is that Cauchy cut at 0.",
    halved(real.STANDARD_CAUCHY, lambda scale: math.inf),
    InPyMC("HalfCauchy", "beta"),
    NON_NEGATIVE,
    scale=0,
    heavy_tailed=True,
    formulas=_half_formulas("Cauchy"),
    spellings=(Spelling("dhalfcauchy"),),
    longer=Form((_CUT_LOCATION, real.CAUCHY_SCALE), cut_at_zero=True),
    half_of="Cauchy",
    rescaled=lambda factor, scale: (scale * factor,),
)


def _log_normal_formula(f: SymbolicAlgebra, x: Term, mean: Term, sd: Term) -> Term | None:
    if not (f.known(x) and f.surely_within(x, POSITIVE)):
        return None
    return real.normal_formula(f, f("log", x), mean, sd) - f("log", x)


LOG_NORMAL = Family(
    "LogNormal",
    (_MEANLOG, _SDLOG),
    "The value's log is Normal(meanlog, sdlog).",
    _LOG_NORMAL,
    InPyMC("LogNormal", "mu sigma"),
    POSITIVE,
    is_normal_on="log",
    heavy_tailed=True,
    formulas=Formulas(_log_normal_formula, lambda f, side, x, *rest: real.normal_tail(f, side, f("log", x), *rest)),
    as_likelihood=conjugacy.measurements(logged=True),
    spellings=(
        Spelling(  # R completes `mean` to `meanlog`
            "dlnorm",
            (Form((argument("meanlog mu mean"), argument("sdlog sigma sd", POSITIVE))),),
            defaults=(0, 1),
        ),
    ),
    forms=(
        Form((_MEANLOG, argument("varlog sigma2", POSITIVE)), lambda mu, var: (mu, var**0.5)),
        Form((_MEANLOG, real.PRECISION), lambda mu, precision: (mu, precision**-0.5)),
    ),
    alternatives=alternatives.TO_LOG_NORMAL,
)

EXPONENTIAL = Family(
    "Exponential",
    (argument("rate lambda lam", POSITIVE),),
    "The wait for an event that comes at a steady rate. The mean is 1 / rate.",
    _EXPONENTIAL,
    InPyMC("Exponential", "lam"),
    NON_NEGATIVE,
    formulas=Formulas(survival=lambda f, x, rate: -x * rate),
    link=glm.LogLink((-1,)),
    as_prior=ConjugatePrior(Kernel.GAMMA, lambda rate: (1.0, rate)),
    as_likelihood=conjugacy.waits(0, memoryless=True),
    aliases="Exp Expon Expo",
    spellings=(Spelling("dexp", defaults=(1,)),),
    forms=(Form((argument("mean scale", POSITIVE),), lambda mean: (1 / mean,)),),
    rescaled=lambda factor, rate: (rate / factor,),
    alternatives=alternatives.TO_EXPONENTIAL,
)


def _gamma_tail(f: SymbolicAlgebra, side: float, x: Term, shape: Term, rate: Term) -> Term | None:
    return f.density("lcdf", "InverseGamma", 1 / x, shape, rate) if side < 0 else None


GAMMA = Family(
    "Gamma",
    (_SHAPE, _RATE),
    "The mean is shape / rate, and the variance shape / rate^2.",
    _with_huge_shape(_GAMMA, stable.gamma, narrows=True),
    InPyMC("Gamma", "alpha beta"),
    POSITIVE,
    formulas=Formulas(tail=_gamma_tail),
    link=glm.LogLink((1, -1), dispersed=True),
    as_prior=ConjugatePrior(Kernel.GAMMA, lambda shape, rate: (shape, rate)),
    as_likelihood=conjugacy.waits(1),
    spellings=(
        Spelling("dgamma", defaults=(None, 1)),
        Spelling("dgamma2 gamma2", (GAMMA_BY_MEAN_AND_SCALE,)),
        Spelling("gamma", readings=(("Stan", Form((_SHAPE, _RATE))), ("ulam", GAMMA_BY_MEAN_AND_SCALE))),
    ),
    forms=(
        Form((_SHAPE, _SCALE), lambda shape, scale: (shape, 1 / scale)),
        Form((_SHAPE, _MEAN), lambda shape, mean: (shape, shape / mean)),
        Form((_MEAN, _SD), lambda mean, sd: ((mean / sd) ** 2, mean / sd**2)),
        Form((_MEAN, real.VARIANCE), lambda mean, var: (mean**2 / var, mean / var)),
        Form((_MEAN, _MODE), lambda mean, mode: (mean / (mean - mode), 1 / (mean - mode))),
        Form((_MODE, _SD), _gamma_by_mode_and_sd),
        GAMMA_BY_MEAN_AND_SCALE,
    ),
    alternatives=alternatives.TO_GAMMA,
)


def _inverse_gamma_tail(f: SymbolicAlgebra, side: float, x: Term, shape: Term, scale: Term) -> Term | None:
    return f.density("lcdf", "Gamma", 1 / x, shape, scale) if side < 0 else None


INVERSE_GAMMA = Family(
    "InverseGamma",
    (argument("shape alpha a", POSITIVE), argument("scale beta b", POSITIVE)),
    "One over the value is Gamma(shape, rate = scale).",
    _with_huge_shape(_INVERSE_GAMMA, stable.inverse_gamma, narrows=True),
    InPyMC("InverseGamma", "alpha beta"),
    POSITIVE,
    scale=1,
    heavy_tailed=True,
    formulas=Formulas(tail=_inverse_gamma_tail),
    aliases="InvGamma",
    spellings=(Spelling("dinvgamma"),),
    forms=(Form((_MEAN, _SD), lambda mean, sd: ((mean / sd) ** 2 + 2, mean * ((mean / sd) ** 2 + 1))),),
)


def _chi_squared_tail(f: SymbolicAlgebra, side: float, x: Term, df: Term) -> Term | None:
    return f.density("lccdf", "Gamma", x, df / 2, 0.5) if side < 0 else None


CHI_SQUARED = Family(
    "ChiSquared",
    (argument("df nu k", POSITIVE),),
    "The sum of `df` squared standard normals.",
    _with_huge_shape(converted(_GAMMA, lambda df: (df / 2, 0.5)), lambda f, x, df: stable.gamma(f, x, df / 2, 0.5)),
    InPyMC("ChiSquared", "nu"),
    POSITIVE,
    as_prior=ConjugatePrior(Kernel.GAMMA, lambda df: (df / 2, 0.5)),
    formulas=Formulas(tail=_chi_squared_tail),
    aliases="ChiSquare ChiSq Chi2",
    spellings=(Spelling("dchisq"),),
)

WEIBULL = Family(
    "Weibull",
    (argument("shape alpha k", POSITIVE), argument("scale sigma", POSITIVE)),
    "A lifetime: the chance of lasting beyond x is exp(-(x / scale)^shape).",
    _WEIBULL,
    InPyMC("Weibull", "alpha beta"),
    POSITIVE,
    scale=1,
    formulas=Formulas(survival=lambda f, x, shape, scale: -((x / scale) ** shape)),
    spellings=(Spelling("dweibull", defaults=(None, 1)),),
    alternatives=alternatives.TO_WEIBULL,
)

PARETO = Family(
    "Pareto",
    (argument("minimum xmin y_min m scale", POSITIVE), argument("shape alpha", POSITIVE)),
    "A power law: the chance of exceeding x is (minimum / x)^shape.",
    _PARETO,
    InPyMC("Pareto", "m alpha"),
    POSITIVE,
    lower=0,
    heavy_tailed=True,
    formulas=Formulas(survival=lambda f, x, minimum, shape: shape * f("minimum", f.log(minimum / x), 0.0)),
    spellings=(Spelling("dpareto pareto1", defaults=(None, 1)),),
)


def _generalized_pareto_formula(f: SymbolicAlgebra, x: Term, location: Term, scale: Term, shape: Term) -> Term:
    z = (x - location) / scale
    density = (1 + shape) * _excess_survival(f, z, shape) - f.log(scale)
    return f.only_where([f("gt", shape * z, -1.0)], density)


def _excess_survival(f: SymbolicAlgebra, z: Term, shape: Term) -> Term:
    """-log1p(shape * z) / shape, by its series near a shape of 0."""
    small = f("lt", f("abs", shape * z), 1e-6)
    safe = f("where", small, 1.0, shape)
    exact = f("log1p", f("maximum", safe * z, -1 + 1e-16)) / safe
    return -f("where", small, z * (1 - shape * z / 2), exact)


GENERALIZED_PARETO = Family(
    "GeneralizedPareto",
    (_THRESHOLD, _SPREAD, _TAIL),
    "Values over a threshold, `location`. A shape below 0 bounds them above, at location - scale / shape.",
    shifted(_STANDARD_EXCESS),
    None,
    lower=0,
    location=0,
    scale=1,
    formulas=Formulas(
        _generalized_pareto_formula,
        survival=lambda f, x, u, scale, shape: _excess_survival(f, f("maximum", x - u, 0.0) / scale, shape),
    ),
    aliases="GeneralisedPareto",
    spellings=(
        Spelling(
            "dgpareto",
            (Form((_THRESHOLD, _TAIL, _SPREAD), lambda u, shape, scale: (u, scale, shape)),),
            defaults=(0, 1, 1),
        ),
    ),
)

HALF_FLAT = Family(
    "HalfFlat",
    (),
    "The same density for all positive numbers. It is improper, so it can't be simulated.",
    real.FLAT_NUMERICS,
    InPyMC("HalfFlat", "", has_tails=False),
    POSITIVE,
    proper=False,
    flat=True,
)
