"""Families for lifetimes and reaction times, beyond the everyday ones in `positive`."""

import numpy as np
from numpy.random import Generator

from modelspec.distributions import stable
from modelspec.distributions.algebra import Algebra, ArrayAlgebra, SymbolicAlgebra, Term
from modelspec.distributions.constructions import Shape, by_survival, by_tails, special
from modelspec.distributions.families import positive, real
from modelspec.distributions.records import Family, Form, Formulas, InPyMC, Spelling, argument
from modelspec.functions.operations import Array
from modelspec.functions.ranges import NON_NEGATIVE, POSITIVE

_SHAPE, _SCALE, _RATE = argument("shape", POSITIVE), argument("scale", POSITIVE), argument("rate", POSITIVE)
_ARRAYS = ArrayAlgebra()


def _log_logistic_lpdf(f: Algebra, x: Term, shape: Term, scale: Term) -> Term:
    z = shape * (f("log", x) - f.log(scale))
    return f.log(shape) - f("log", x) - f("softplus", z) - f("softplus", -z)


def _log_logistic_survival(f: Algebra, x: Term, shape: Term, scale: Term) -> Term:
    return -f("softplus", shape * (f("log", x) - f.log(scale)))


LOG_LOGISTIC = Family(
    "LogLogistic",
    (_SHAPE, _SCALE),
    "A lifetime with median `scale`: the chance of lasting beyond x is 1 / (1 + (x / scale)^shape).",
    by_survival(
        lambda *operands: _log_logistic_lpdf(_ARRAYS, *operands),
        lambda *operands: _log_logistic_survival(_ARRAYS, *operands),
        lambda h, shape, scale: scale * np.expm1(h) ** (1 / shape),
        lambda shape, scale: np.where(shape > 1, scale / np.sinc(1 / shape), np.inf),
    ),
    None,
    POSITIVE,
    scale=1,
    heavy_tailed=True,
    formulas=Formulas(_log_logistic_lpdf, survival=_log_logistic_survival),
    aliases="Fisk",
    readings=(("flexsurv and SciPy", Form((_SHAPE, _SCALE))), ("Stan", Form((_SCALE, _SHAPE), lambda a, b: (b, a)))),
)


def _gompertz_lpdf(f: Algebra, x: Term, shape: Term, rate: Term) -> Term:
    return f.log(rate) + shape * x + _gompertz_survival(f, x, shape, rate)


def _gompertz_survival(f: Algebra, x: Term, shape: Term, rate: Term) -> Term:
    return -rate / shape * f("expm1", shape * x)


def _gompertz_mean(shape: Array, rate: Array) -> Array:
    """exp(c) E1(c) / shape. Above c = 500, soon before exp overflows, its asymptotic series has 12 digits."""
    c = rate / shape
    series = (1 - (1 - (2 - (6 - 24 / c) / c) / c) / c) / rate
    return np.where(c < 500, np.exp(c) * special.exp1(c) / shape, series)


_AS_IN_SCIPY = Form((argument("c", POSITIVE), _SCALE), lambda c, scale: (1 / scale, c / scale))

GOMPERTZ = Family(
    "Gompertz",
    (_SHAPE, _RATE),
    "A lifetime whose hazard at x is rate * exp(shape * x), as in flexsurv. `c` and `scale` are SciPy's.",
    by_survival(
        lambda *operands: _gompertz_lpdf(_ARRAYS, *operands),
        lambda *operands: _gompertz_survival(_ARRAYS, *operands),
        lambda h, shape, rate: np.log1p(h * shape / rate) / shape,
        _gompertz_mean,
    ),
    None,
    NON_NEGATIVE,
    formulas=Formulas(_gompertz_lpdf, survival=_gompertz_survival),
    forms=(_AS_IN_SCIPY,),
    readings=(("flexsurv", Form((_SHAPE, _RATE))), ("SciPy", _AS_IN_SCIPY)),
)


def _inverse_gaussian_lpdf(f: Algebra, x: Term, mean: Term, shape: Term) -> Term:
    excess = (x - mean) / mean
    return 0.5 * f.log(shape) - shape * excess * excess / (2 * x) - (1.5 * f("log", x) + stable.HALF_LOG_2PI)


def _inverse_gaussian_tail(f: Algebra, side: float, x: Term, mean: Term, shape: Term) -> Term:
    """The textbook's second term has a factor exp(2 * shape / mean), which `erfcx` keeps from overflowing."""
    root = f("sqrt", shape / x) / mean
    z = root * (x - mean)
    first = f("log_normal_cdf", side * z)
    second = f("log", f("erfcx", root * (x + mean) * 0.5**0.5) / 2) - z * z / 2
    return f("logaddexp", first, second) if side > 0 else f.log_difference(first, second)


def _inverse_gaussian_draw(rng: Generator, size: Shape, mean: Array, shape: Array) -> Array:
    """Michael, Schucany and Haas (1976), by way of the larger root, in which nothing cancels."""
    half = rng.standard_normal(size) ** 2 * mean / (2 * shape)
    ratio = 1 + half + np.sqrt(half) * np.sqrt(2 + half)
    return np.where(rng.random(size) * (1 + ratio) < 1, mean * ratio, mean / ratio)


INVERSE_GAUSSIAN = Family(
    "InverseGaussian",
    (argument("mean mu", POSITIVE), argument("shape lambda lam", POSITIVE)),
    "The time that a drifting random walk takes to reach a level. The variance is mean^3 / shape.",
    by_tails(
        lambda *operands: _inverse_gaussian_lpdf(_ARRAYS, *operands),
        _inverse_gaussian_draw,
        lambda mean, shape: mean,
        _inverse_gaussian_tail,
    ),
    InPyMC("Wald", "mu lam", has_tails=False),
    POSITIVE,
    formulas=Formulas(_inverse_gaussian_lpdf, _inverse_gaussian_tail),
    aliases="InvGaussian Wald",
    spellings=(Spelling("dinvgauss dinv_gaussian"),),
)


def _log_excess(f: Algebra, x: Term, shift: Term) -> Term:
    """log(x - shift), or 0 where there is no excess, so that no gradient is NaN."""
    return f("log", f("where", f("gt", x, shift), x - shift, 1.0))


def _shifted_formula(f: SymbolicAlgebra, x: Term, mean: Term, sd: Term, shift: Term) -> Term:
    logged = _log_excess(f, x, shift)
    return f.only_where([f("gt", x, shift)], real.normal_formula(f, logged, mean, sd) - logged)


def _shifted_tail(f: Algebra, side: float, x: Term, mean: Term, sd: Term, shift: Term) -> Term:
    tail = f("log_normal_cdf", side * (_log_excess(f, x, shift) - mean) / sd)
    return f("where", f("gt", x, shift), tail, -np.inf if side > 0 else 0.0)


_LOG_NORMAL = positive.LOG_NORMAL.numerics

SHIFTED_LOG_NORMAL = Family(
    "ShiftedLogNormal",
    (*positive.LOG_NORMAL.arguments, argument("shift ndt")),
    "`shift` plus LogNormal(meanlog, sdlog), as for reaction times.",
    by_tails(
        lambda x, mean, sd, shift: np.where(x > shift, _LOG_NORMAL.lpdf(x - shift, mean, sd), -np.inf),
        lambda rng, shape, mean, sd, shift: _LOG_NORMAL.draw(rng, shape, mean, sd) + shift,
        lambda mean, sd, shift: _LOG_NORMAL.mean(mean, sd) + shift,
        _shifted_tail,
        quantile=lambda q, mean, sd, shift: np.exp(special.ndtri(q) * sd + mean) + shift,
    ),
    None,
    lower=2,
    heavy_tailed=True,
    formulas=Formulas(_shifted_formula, _shifted_tail),
    spellings=(Spelling("dshifted_lnorm", defaults=(0, 1, 0)),),
)
