"""Families with a chance of an extra zero: zero-inflated ones, and hurdles, whose other part is never zero."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.random import Generator

from modelspec.distributions.algebra import SymbolicAlgebra, Term
from modelspec.distributions.alternatives import Alternatives, to_poisson_with_zeros
from modelspec.distributions.constructions import Shape, first_count
from modelspec.distributions.families import counts, positive
from modelspec.distributions.records import Family, Form, Formulas, InPyMC, Numerics, Spelling, argument
from modelspec.functions.operations import Array
from modelspec.functions.ranges import COUNT, NON_NEGATIVE, PROBABILITY

_P_ZERO = argument("p_zero zi hu", PROBABILITY)
_PSI = argument("psi", PROBABILITY)


def _inflated(base: Any, whole: bool) -> Numerics:
    def lpdf(x: Array, p_zero: Array, *rest: Array) -> Array:
        other = np.log1p(-p_zero) + base.lpdf(x, *rest)
        return np.where(x == 0, np.logaddexp(np.log(p_zero), other) if whole else np.log(p_zero), other)

    def quantile(q: Array, p_zero: Array, *rest: Array) -> Array:
        return np.where(q <= p_zero, 0, base.quantile((q - p_zero) / (1 - p_zero), *rest))

    return Numerics(
        lpdf,
        lambda rng, shape, p_zero, *rest: np.where(rng.random(shape) < p_zero, 0, base.draw(rng, shape, *rest)),
        lambda p_zero, *rest: (1 - p_zero) * base.mean(*rest),
        lambda x, p_zero, *rest: p_zero + (1 - p_zero) * base.cdf(x, *rest),
        lambda x, p_zero, *rest: (1 - p_zero) * base.sf(x, *rest),
        None if whole else quantile,
        variance=lambda p_zero, *rest: (1 - p_zero) * (base.variance(*rest) + p_zero * base.mean(*rest) ** 2),
    )


def _without_zero(base: Any) -> Numerics:
    def draw(rng: Generator, shape: Shape, *arguments: Array) -> Array:
        """A zero is drawn again, by inverting the distribution of the rest."""
        drawn = np.array(base.draw(rng, shape, *arguments), dtype=float)
        zero = drawn == 0
        there = [np.broadcast_to(values, shape)[zero] for values in arguments]
        tail = rng.random(zero.sum()) * base.sf(0.0, *there)
        drawn[zero] = 1 + first_count(lambda k, tail, *rest: base.sf(k + 1, *rest) <= tail, tail, *there)
        return drawn

    def variance(*arguments: Array) -> Array:
        mean, kept = base.mean(*arguments), base.sf(0.0, *arguments)
        return (base.variance(*arguments) + mean**2) / kept - (mean / kept) ** 2

    return Numerics(
        lambda k, *rest: np.where(k == 0, -np.inf, base.lpdf(k, *rest) - np.log(base.sf(0.0, *rest))),
        draw,
        lambda *rest: base.mean(*rest) / base.sf(0.0, *rest),
        lambda k, *rest: 1 - base.sf(k, *rest) / base.sf(0.0, *rest),
        lambda k, *rest: base.sf(k, *rest) / base.sf(0.0, *rest),
        variance=variance,
    )


def _formulas(base: Family, drops_zeros: bool) -> Formulas:
    def lpdf(f: SymbolicAlgebra, x: Term, p_zero: Term, *rest: Term) -> Term:
        at_zero, other = f.log(p_zero), f.log_complement(p_zero)
        is_zero, base_zero = f("eq", x, 0.0), f.density("lpdf", base.name, 0.0, *rest)
        if not base.support.whole:
            x = x + is_zero
        elif drops_zeros:
            other = other - f.log1m_exp(base_zero)
        else:
            at_zero = f.log_sum(at_zero, other + base_zero)
        return f("where", is_zero, at_zero, other + f.density("lpdf", base.name, x, *rest))

    def survival(f: SymbolicAlgebra, x: Term, p_zero: Term, *rest: Term) -> Term:
        beyond = f.log_complement(p_zero) + f.density("lccdf", base.name, x, *rest)
        if drops_zeros:
            return beyond - f.log1m_exp(f.density("lpdf", base.name, 0.0, *rest))
        return beyond

    return Formulas(lpdf, survival=survival)


def _with_zero(form: Form, first: Any = _P_ZERO) -> Form:
    """`form` after a chance of zero, or after PyMC's `psi`, the chance of the other part."""
    convert = form.convert or (lambda *own: own)
    return Form((first, *form.arguments), lambda p, *rest: (1 - p if first is _PSI else p, *convert(*rest)))


def _alternatives(kind: str, base: Family) -> Alternatives:
    if base is counts.POISSON:
        return to_poisson_with_zeros(kind)
    return Alternatives(spread=base.alternatives.spread)


def _family(kind: str, base: Family, aliases: str = "", *spellings: Spelling) -> Family:
    name = base.name
    assert base.pymc
    whole = base.support.whole
    drops_zeros = whole and kind == "Hurdle"
    first = _P_ZERO if base is counts.BINOMIAL else replace(_P_ZERO, aliases=("p", *_P_ZERO.aliases))
    return Family(
        kind + name,
        (first, *base.arguments),
        f"0 with probability `p_zero`, else {name}{' without its zeros' if drops_zeros else ''}. "
        "PyMC's `psi` is 1 - p_zero.",
        _inflated(_without_zero(base.numerics) if drops_zeros else base.numerics, whole),
        InPyMC(kind + name, f"psi {base.pymc.keywords}", lambda p_zero, *rest: (1 - p_zero, *rest), has_tails=False),
        COUNT if whole else NON_NEGATIVE,
        masses=() if whole else (0.0,),
        upper=None if base.upper is None else base.upper + 1,
        formulas=_formulas(base, drops_zeros),
        alternatives=_alternatives(kind, base),
        chance=base.chance and (lambda f, p_zero, *rest: base.chance(f, *rest)),  # type: ignore[misc]
        aliases=aliases,
        spellings=spellings,
        forms=(_with_zero(Form(base.arguments), _PSI), *map(_with_zero, base.forms)),
        zeros_of=name,
        drops_zeros=drops_zeros,
    )


ZERO_INFLATED_POISSON = _family("ZeroInflated", counts.POISSON, "ZIPoisson ZIP", Spelling("dzipois"))
ZERO_INFLATED_BINOMIAL = _family("ZeroInflated", counts.BINOMIAL, "ZIBinomial", Spelling("dzibinom zibinom"))
ZERO_INFLATED_NEGATIVE_BINOMIAL = _family(
    "ZeroInflated", counts.NEGATIVE_BINOMIAL, "ZINB ZIGammaPoisson ZINegBinomial2", Spelling("dzigampois")
)
HURDLE_POISSON = _family("Hurdle", counts.POISSON)
HURDLE_NEGATIVE_BINOMIAL = _family("Hurdle", counts.NEGATIVE_BINOMIAL)
HURDLE_GAMMA = _family(
    "Hurdle",
    positive.GAMMA,
    "",
    Spelling("dzagamma2", (_with_zero(positive.GAMMA_BY_MEAN_AND_SCALE, argument("p_zero prob", PROBABILITY)),)),
)
HURDLE_LOG_NORMAL = _family("Hurdle", positive.LOG_NORMAL)
