"""Continuous families between two bounds."""

import math
from importlib import import_module

import numpy as np

from modelspec.distributions import alternatives, glm, stable
from modelspec.distributions.algebra import SymbolicAlgebra, Term
from modelspec.distributions.conjugacy import ConjugatePrior, Kernel
from modelspec.distributions.constructions import special, stabilised
from modelspec.distributions.records import Family, Form, Formulas, InPyMC, Numerics, Spelling, StableForm, argument
from modelspec.functions.operations import Array
from modelspec.functions.ranges import POSITIVE, PROBABILITY, PROPORTION, Range

QUADRATURE_POINTS = 200  # enough for a VonMises with a concentration in the thousands

SHAPES = (argument("a alpha shape1", POSITIVE), argument("b beta shape2", POSITIVE))
CONCENTRATION = argument("concentration theta kappa phi nu", POSITIVE)
_MEAN = argument("mean mu p prob", PROPORTION)
_ANGLE = Range("an angle in radians, from -pi to pi", -math.pi, math.pi)


def shapes_of(mean: Array, concentration: Array) -> tuple[Array, Array]:
    return mean * concentration, (1 - mean) * concentration


def _angle_cdf(x: Array, mean: Array, concentration: Array) -> Array:
    """From -pi. SciPy's function counts on through whole turns."""
    turns = import_module("scipy.stats").vonmises.cdf
    return turns(x - mean, concentration) - turns(-math.pi - mean, concentration)


_BY_CONCENTRATION = Form((_MEAN, CONCENTRATION), shapes_of)


def _beta_tail(f: SymbolicAlgebra, side: float, x: Term, a: Term, b: Term) -> Term | None:
    return f.density("lcdf", "Beta", 1 - x, b, a) if side < 0 else None


BETA = Family(
    "Beta",
    SHAPES,
    "A proportion, with mean a / (a + b). The concentration is a + b.",
    stabilised(
        Numerics(
            lambda x, a, b: special.xlogy(a - 1, x) + special.xlog1py(b - 1, -x) - special.betaln(a, b),
            lambda rng, shape, a, b: rng.beta(a, b, shape),
            lambda a, b: a / (a + b),
            lambda x, a, b: special.betainc(a, b, x),
            lambda x, a, b: special.betaincc(a, b, x),
            lambda q, a, b: special.betaincinv(a, b, q),
            variance=lambda a, b: a * b / ((a + b) ** 2 * (a + b + 1)),
        ),
        StableForm(lambda f, x, a, b: (f("add", a, b),), stable.beta, narrows=True),
    ),
    InPyMC("Beta", "alpha beta"),
    PROPORTION,
    formulas=Formulas(tail=_beta_tail),
    link=glm.BinomialLink(dispersed=True),
    as_prior=ConjugatePrior(Kernel.BETA, lambda a, b: (a, b)),
    spellings=(Spelling("dbeta"), Spelling("dbeta2 beta2 beta_proportion", (_BY_CONCENTRATION,))),
    forms=(
        _BY_CONCENTRATION,
        Form((_MEAN, argument("sd sigma std", POSITIVE)), lambda m, sd: shapes_of(m, m * (1 - m) / sd**2 - 1)),
        Form((_MEAN, argument("var variance", POSITIVE)), lambda m, var: shapes_of(m, m * (1 - m) / var - 1)),
        Form(
            (argument("mode", PROBABILITY), argument("concentration kappa", Range("above 2", 2, open=True))),
            lambda mode, total: (mode * (total - 2) + 1, (1 - mode) * (total - 2) + 1),
        ),
    ),
    alternatives=alternatives.BY_CONCENTRATION,
)

UNIFORM = Family(
    "Uniform",
    (argument("lower min a lo low"), argument("upper max b hi high")),
    "The same density from `lower` to `upper`.",
    Numerics(
        lambda x, lower, upper: -np.log(upper - lower),
        lambda rng, shape, lower, upper: rng.random(shape) * (upper - lower) + lower,
        lambda lower, upper: (lower + upper) / 2,
        lambda x, lower, upper: (x - lower) / (upper - lower),
        lambda x, lower, upper: (upper - x) / (upper - lower),
        lambda q, lower, upper: q * (upper - lower) + lower,
        variance=lambda lower, upper: (upper - lower) ** 2 / 12,
    ),
    InPyMC("Uniform", "lower upper"),
    lower=0,
    upper=1,
    flat=True,
    aliases="U Unif",
    spellings=(Spelling("dunif", defaults=(0, 1)),),
    rescaled=lambda factor, lower, upper: (lower * factor, upper * factor),
)


def _von_mises_tail(f: SymbolicAlgebra, side: float, x: Term, *arguments: Term) -> Term:
    """By Gauss-Legendre quadrature, from x to one end of the circle."""
    places, weights = map(f.const, np.polynomial.legendre.leggauss(QUADRATURE_POINTS))
    half = f("column", (x + side * math.pi) / 2)
    return f.log_weighted_sum("VonMises", half * (places + 1) - side * math.pi, side * half * weights, *arguments)


VON_MISES = Family(
    "VonMises",
    (argument("mean mu loc location"), argument("concentration kappa", POSITIVE)),
    "A bell curve round a circle.",
    stabilised(
        Numerics(
            lambda x, mean, kappa: kappa * (np.cos(x - mean) - 1) - np.log(2 * math.pi * special.i0e(kappa)),
            lambda rng, shape, mean, kappa: rng.vonmises(mean, kappa, shape),
            lambda mean, kappa: np.arctan2(np.sin(mean), np.cos(mean)),  # the mean direction
            _angle_cdf,
            resultant=lambda mean, kappa: np.exp(1j * mean) * special.i1e(kappa) / special.i0e(kappa),
        ),
        StableForm(lambda f, x, mean, kappa: (kappa,), stable.von_mises),
    ),
    InPyMC("VonMises", "mu kappa", has_tails=False),
    _ANGLE,
    formulas=Formulas(tail=_von_mises_tail),
    spellings=(Spelling("dvonmises"),),
)
