"""Log distribution functions written out, where PyMC has none, or takes an upper tail from the lower one."""

import math
from collections.abc import Callable

import numpy as np

from modelspec import ir
from modelspec.distributions import FAMILIES, stable
from modelspec.ir import Expr, apply
from modelspec.pymc_backend.facts import Facts
from modelspec.pymc_backend.formulas import density_of, entry, log, log1m_exp, log_complement, log_difference, log_sum
from modelspec.pymc_backend.tuned import excess_lccdf

QUADRATURE_POINTS = 200  # enough for a VonMises with a concentration in the thousands
AT_LIMIT = 1e9  # from this shape on, a tail is that of the family's limit, to about as many digits as are kept

_SYMMETRIC = ("Normal", "StudentT", "Cauchy", "Laplace", "Logistic", "GeneralizedNormal")


def tuned_tail(facts: Facts, name: str, upper: bool, x: Expr, *arguments: Expr) -> Expr | None:
    """log P(X > x) if `upper`, else log P(X <= x), for x inside the support. None where PyMC's is to be used."""
    family = FAMILIES[name]
    if name in _SYMMETRIC and upper:
        mirrored = [-one if place == family.location else one for place, one in enumerate(arguments)]
        return density_of("lcdf", name, -x, *mirrored)
    if family.zeros_of or family.half_of or name in _SURVIVAL:
        survival = _survival(facts, name, apply("floor", x) if family.support.whole else x, *arguments)
        return survival if upper else log1m_exp(survival)
    formula = _EITHER.get(name)
    return formula(facts, -1.0 if upper else 1.0, x, *arguments) if formula else None


def _survival(facts: Facts, name: str, x: Expr, *arguments: Expr) -> Expr:
    family = FAMILIES[name]
    if family.half_of:
        return density_of("lccdf", family.half_of, x, *arguments[:-1], 0.0, arguments[-1]) + math.log(2)
    if family.zeros_of:
        p_zero, *rest = arguments
        beyond = log_complement(facts, p_zero) + density_of("lccdf", family.zeros_of, x, *rest)
        if family.drops_zeros:
            return beyond - log1m_exp(density_of("lpdf", family.zeros_of, 0.0, *rest))
        return beyond
    return _SURVIVAL[name](facts, x, *arguments)


def _standard(operation: Callable[[Expr], Expr]) -> Callable[..., Expr]:
    return lambda facts, side, x, location, scale: operation((x - location) / (scale if side > 0 else -scale))


_normal = _standard(lambda z: apply("log_normal_cdf", z))
_logistic = _standard(lambda z: -apply("softplus", -z))
_cauchy = _standard(lambda z: apply("log", apply("arctan2", 1.0, -z) / math.pi))


def _student_t(facts: Facts, side: float, x: Expr, nu: Expr, location: Expr, scale: Expr) -> Expr:
    """As a symmetric Beta, whose argument is within 1 / sqrt(nu) of a half, and so rounds at a huge `nu`."""
    z, nu = side * (x - location) / scale, apply("minimum", nu, AT_LIMIT)
    root = apply("sqrt", z * z + nu)
    share = apply("where", apply("lt", z, 0.0), nu / (root + apply("abs", z)), root + z) / (2 * root)
    return density_of("lcdf", "Beta", share, nu / 2, nu / 2)


def _negative_binomial(facts: Facts, side: float, x: Expr, mean: Expr, dispersion: Expr) -> Expr:
    k = apply("maximum", apply("floor", x), 0.0)
    phi = apply("minimum", dispersion, AT_LIMIT * (1 + mean))
    if side > 0:
        return density_of("lcdf", "Beta", phi / (mean + phi), phi, k + 1)
    return density_of("lcdf", "Beta", mean / (mean + phi), k + 1, phi)


def _binomial(facts: Facts, side: float, x: Expr, n: Expr, p: Expr) -> Expr | None:
    """PyMC's is from 1 - p, whose rounding counts once for each trial."""
    k = apply("minimum", apply("maximum", apply("floor", x), 0.0), apply("maximum", n - 1, 0.0))
    failures = apply("maximum", n - k, 1.0)
    above = density_of("lcdf", "Beta", p, k + 1, failures)
    if side < 0:
        return above
    if facts.known(n) and not (facts.value(n) > stable.LARGE).any():
        return None
    keeps_digits = apply("lt", above, -1 / stable.LARGE)
    below = density_of("lcdf", "Beta", 1 - p, failures, k + 1)
    return apply("where", keeps_digits, log1m_exp(apply("minimum", above, -1 / stable.LARGE)), below)


def _ordinal(noise: Callable[..., Expr]) -> Callable[..., Expr]:
    def tail(facts: Facts, side: float, k: Expr, eta: Expr, cutpoints: Expr) -> Expr:
        place = apply("minimum", apply("maximum", apply("floor", k), 0.0), ir.last_size(facts.model, cutpoints) - 1)
        return noise(facts, side, entry(cutpoints, place), eta, ir.const(1.0))

    return tail


def _skew_normal(facts: Facts, side: float, x: Expr, location: Expr, scale: Expr, shape: Expr) -> Expr:
    z = (x - location) / scale
    return apply("log", apply("maximum", apply("normal_cdf", side * z) - 2 * side * apply("owens_t", z, shape), 1e-300))


def _ex_gaussian(facts: Facts, side: float, x: Expr, mean: Expr, sd: Expr, rate: Expr) -> Expr:
    combine = log_difference if side > 0 else log_sum
    return combine(_normal(facts, side, x, mean, sd), stable.log_delay(apply, x, mean, sd, rate))


def _generalized_normal(facts: Facts, side: float, x: Expr, location: Expr, scale: Expr, power: Expr) -> Expr:
    z = (x - location) / scale
    far = density_of("lccdf", "Gamma", apply("maximum", apply("abs", z) ** power, 1e-300), 1 / power, 1.0) - math.log(2)
    return apply("where", apply("lt", z, 0.0), far, log1m_exp(far))


def _summed(name: str, points: Expr, weights: Expr, arguments: tuple[Expr, ...]) -> Expr:
    """The log of the weighted sum of a density along a last axis of points."""
    densities = density_of("lpdf", name, points, *(apply("column", argument) for argument in arguments))
    return apply("log", apply("sum", weights * apply("exp", densities)))


def _von_mises(facts: Facts, side: float, x: Expr, *arguments: Expr) -> Expr:
    """By Gauss-Legendre quadrature, from x to one end of the circle."""
    places, weights = map(ir.const, np.polynomial.legendre.leggauss(QUADRATURE_POINTS))
    half = apply("column", (x + side * math.pi) / 2)
    return _summed("VonMises", half * (places + 1) - side * math.pi, side * half * weights, arguments)


def _beta_binomial(facts: Facts, side: float, k: Expr, n: Expr, a: Expr, b: Expr) -> Expr:
    counts = ir.const(np.arange(np.nanmax(facts.value(n)) + 1))
    last, trials = apply("column", k), apply("column", n)
    included = apply("le" if side > 0 else "gt", counts, last) * apply("le", counts, trials)
    return _summed("BetaBinomial", apply("minimum", counts, trials), included, (n, a, b))


def _by_twin(twin: Callable[..., Expr]) -> Callable[..., Expr | None]:
    """An upper tail that is the lower tail of another distribution."""
    return lambda facts, side, *operands: twin(*operands) if side < 0 else None


_SURVIVAL: dict[str, Callable[..., Expr]] = {
    "Exponential": lambda facts, x, rate: -x * rate,
    "Weibull": lambda facts, x, shape, scale: -((x / scale) ** shape),
    "Pareto": lambda facts, x, minimum, shape: shape * apply("minimum", log(facts, minimum / x), 0.0),
    "GeneralizedPareto": lambda facts, x, u, scale, shape: excess_lccdf(apply("maximum", x - u, 0.0) / scale, shape),
    "Geometric": lambda facts, k, p: k * log_complement(facts, p),
}
_EITHER: dict[str, Callable[..., Expr | None]] = {
    "Normal": _normal,
    "Logistic": _logistic,
    "Cauchy": _cauchy,
    "StudentT": _student_t,
    "NegativeBinomial": _negative_binomial,
    "Binomial": _binomial,
    "LogNormal": lambda facts, side, x, *rest: _normal(facts, side, apply("log", x), *rest),
    "SkewNormal": _skew_normal,
    "ExGaussian": _ex_gaussian,
    "GeneralizedNormal": _generalized_normal,
    "VonMises": _von_mises,
    "BetaBinomial": _beta_binomial,
    "OrderedLogistic": _ordinal(_logistic),
    "OrderedProbit": _ordinal(_normal),
    "Gamma": _by_twin(lambda x, shape, rate: density_of("lcdf", "InverseGamma", 1 / x, shape, rate)),
    "Beta": _by_twin(lambda x, a, b: density_of("lcdf", "Beta", 1 - x, b, a)),
    "Poisson": _by_twin(lambda k, rate: density_of("lcdf", "Gamma", rate, apply("floor", k) + 1, 1.0)),
}
