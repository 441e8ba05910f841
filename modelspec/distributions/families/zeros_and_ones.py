"""Proportions that are a Beta between 0 and 1, with a chance of each end.

A family's first arguments are the Beta's mean and concentration. Its `LogShares` give the log chances of 0, of a value
between, and of 1.
"""

import math
import sys
from collections.abc import Callable

import numpy as np
from numpy.random import Generator

from modelspec.distributions.algebra import Algebra, ArrayAlgebra, SymbolicAlgebra, Term
from modelspec.distributions.constructions import Shape, special
from modelspec.distributions.families import bounded
from modelspec.distributions.numerics import TINY
from modelspec.distributions.records import Family, Form, Formulas, Numerics, Spelling, argument
from modelspec.functions.operations import Array
from modelspec.functions.ranges import ORDERED, POSITIVE, PROBABILITY

type LogShares = Callable[..., tuple[Term, Term, Term]]  # given an algebra and all the family's arguments

# Whatever of the Beta would round to an end is kept at these, so that an exact 0 or 1 comes from its own chance alone.
_ABOVE_ZERO, _BELOW_ONE = sys.float_info.min, math.nextafter(1.0, 0.0)

_BETA = (argument("mean mu", PROBABILITY), argument("concentration phi kappa", POSITIVE))


def _numerics(log_shares: LogShares) -> Numerics:
    beta = bounded.BETA.numerics

    def parts(arguments: tuple[Array, ...]) -> tuple[tuple[Array, ...], list[Array]]:
        shapes = [np.maximum(shape, TINY) for shape in bounded.shapes_of(*arguments[:2])]
        return log_shares(ArrayAlgebra(), *arguments), shapes

    def lpdf(x: Array, *arguments: Array) -> Array:
        (zero, between, one), shapes = parts(arguments)
        return np.where(x == 0, zero, np.where(x == 1, one, between + beta.lpdf(x, *shapes)))

    def draw(rng: Generator, shape: Shape, *arguments: Array) -> Array:
        (zero, _, one), shapes = parts(arguments)
        share, inner = rng.random(shape), beta.draw(rng, shape, *shapes).clip(_ABOVE_ZERO, _BELOW_ONE)
        return np.where(share < np.exp(zero), 0, np.where(share >= -np.expm1(one), 1, inner))

    def mean(*arguments: Array) -> Array:
        (_, between, one), _ = parts(arguments)
        return np.exp(between) * arguments[0] + np.exp(one)

    def cdf(x: Array, *arguments: Array) -> Array:
        (zero, between, _), shapes = parts(arguments)
        return np.exp(zero) + np.exp(between) * np.where(x < _BELOW_ONE, special.betainc(*shapes, x), 1)

    def sf(x: Array, *arguments: Array) -> Array:
        (_, between, one), shapes = parts(arguments)
        return np.exp(one) + np.exp(between) * np.where(x < _BELOW_ONE, special.betaincc(*shapes, x), 0)

    def quantile(q: Array, *arguments: Array) -> Array:
        (zero, between, one), shapes = parts(arguments)
        inner = special.betaincinv(*shapes, np.clip((q - np.exp(zero)) / np.exp(between), 0, 1))
        return np.where(q <= np.exp(zero), 0, np.where(q > -np.expm1(one), 1, inner.clip(_ABOVE_ZERO, _BELOW_ONE)))

    def variance(*arguments: Array) -> Array:
        (_, between, one), _ = parts(arguments)
        centre, concentration = arguments[:2]
        inner_square = centre * (1 - centre) / (concentration + 1) + centre**2
        return np.exp(between) * inner_square + np.exp(one) - mean(*arguments) ** 2

    return Numerics(lpdf, draw, mean, cdf, sf, quantile, variance=variance)


def _formulas(log_shares: LogShares) -> Formulas:
    def of_beta(f: SymbolicAlgebra, kind: str, x: Term, arguments: tuple[Term, ...]) -> Term:
        return f.density(kind, bounded.BETA.name, x, *bounded.shapes_of(*arguments[:2]))

    def lpdf(f: SymbolicAlgebra, x: Term, *arguments: Term) -> Term:
        zero, between, one = log_shares(f, *arguments)
        is_zero, is_one = f("eq", x, 0.0), f("eq", x, 1.0)
        inner = between + of_beta(f, "lpdf", f("where", is_zero + is_one, 0.5, x), arguments)
        return f("where", is_zero, zero, f("where", is_one, one, inner))

    def tail(f: SymbolicAlgebra, side: float, x: Term, *arguments: Term) -> Term:
        zero, between, one = log_shares(f, *arguments)
        x = f("where", f("lt", x, _BELOW_ONE), x, 1.0)
        if side > 0:
            return f.log_sum(zero, between + of_beta(f, "lcdf", x, arguments))
        return f.log_sum(one, between + of_beta(f, "lccdf", x, arguments))

    return Formulas(lpdf, tail)


def _inflated_shares(f: Algebra, mean: Term, concentration: Term, zoi: Term, coi: Term) -> tuple[Term, Term, Term]:
    return f.log(zoi) + f.log_complement(coi), f.log_complement(zoi), f.log(zoi) + f.log(coi)


_AS_IN_BRMS = Form((*_BETA, argument("zoi", PROBABILITY), argument("coi", PROBABILITY)))
_BY_CHANCES = Form(
    (argument("p_zero p0", PROBABILITY), argument("p_one p1", PROBABILITY), *_BETA),
    lambda zero, one, mean, concentration: (mean, concentration, zero + one, one / (zero + one + TINY)),
)

ZERO_ONE_INFLATED_BETA = Family(
    "ZeroOneInflatedBeta",
    _AS_IN_BRMS.arguments,
    "An end with probability `zoi`, and then 1 with probability `coi`, as in brms. Otherwise a Beta with that mean and "
    "concentration.",
    _numerics(_inflated_shares),
    None,
    PROBABILITY,
    masses=(0.0, 1.0),
    formulas=_formulas(_inflated_shares),
    aliases="ZOIB",
    forms=(_BY_CHANCES,),
    readings=(("brms", _AS_IN_BRMS), ("the other zero-inflated families", _BY_CHANCES)),
)


def _ordered_shares(f: Algebra, mean: Term, concentration: Term, cutpoints: Term) -> tuple[Term, Term, Term]:
    """Those of three ordered categories."""
    eta, low, high = f.log(mean) - f.log_complement(mean), f.entry(cutpoints, 0), f.entry(cutpoints, 1)
    between = f.log1m_exp(low - high) - f("softplus", low - eta) - f("softplus", eta - high)
    return -f("softplus", eta - low), between, -f("softplus", high - eta)


ORDERED_BETA = Family(
    "OrderedBeta",
    (*_BETA, argument("cutpoints cuts", ORDERED, rank=1, size=2)),
    "One predictor for the ends and the values between (Kubinec, 2023). The chances of 0, of a Beta value and of 1 are "
    "those of OrderedLogistic(logit(mean), cutpoints).",
    _numerics(_ordered_shares),
    None,
    PROBABILITY,
    masses=(0.0, 1.0),
    formulas=_formulas(_ordered_shares),
    aliases="OrdBeta",
    spellings=(Spelling("dordbeta"),),
)
