"""Log densities written out, where PyMC has none, or where its graph is much larger or less stable.

Terms that the data settle are grouped, so that NumPy computes them once. Each is tested against PyMC or SciPy.
"""

import math
from collections.abc import Callable

import numpy as np

from modelspec import ir
from modelspec.distributions import FAMILIES, stable
from modelspec.distributions.records import StableForm
from modelspec.distributions.stable import HALF_LOG_2PI
from modelspec.ir import Expr, apply
from modelspec.ir.expressions import Operand
from modelspec.pymc_backend.extremes import simplified
from modelspec.pymc_backend.facts import Facts
from modelspec.pymc_backend.formulas import (
    density_of,
    entry,
    log,
    log1m_exp,
    log_complement,
    log_difference,
    log_sum,
    only_where,
)

POISSON_LIMIT = 1e10  # keeps rounding errors small where a chain strays far beyond the dispersion's prior


def tuned_lpdf(facts: Facts, name: str, x: Expr, *arguments: Expr) -> Expr | None:
    """None where PyMC's density is to be used. The arguments' ranges are not checked."""
    family = FAMILIES[name]
    if family.support.whole and not (facts.known(x) and facts.surely_within(x, family.support)):
        return None
    if family.zeros_of:
        return _with_zeros(facts, name, x, *arguments)
    formula = _FORMULAS.get(name)
    return formula(facts, x, *arguments) if formula else None


def stable_lpdf(facts: Facts, form: StableForm, x: Expr, *arguments: Expr) -> Expr:
    """A family's stable form, less the work that the data or a link make needless."""

    def operate(operation: str, *operands: Operand) -> Expr:
        first, last = ir.as_expr(operands[0]), ir.as_expr(operands[-1])
        if operation == "xlogy" and (eta := _finite_log(facts, last)):
            return first * eta
        if operation == "log_rising" and not first.rank and last.rank and facts.known(last):
            distinct, positions = np.unique(np.nan_to_num(facts.value(last)), return_inverse=True)
            return ir.take(apply(operation, first, ir.const(distinct)), ir.const(positions))
        return simplified(facts, operation, *operands)

    return form.lpdf(operate, x, *arguments)


def _normal(facts: Facts, x: Expr, mean: Expr, sd: Expr) -> Expr:
    z = x if facts.number(mean) == 0 and not mean.rank else x - mean
    if facts.known(sd):
        return apply("mul", -0.5 / sd**2, z, z) - (apply("log", sd) + HALF_LOG_2PI)
    z = z / sd
    return apply("mul", -0.5, z, z) - (log(facts, sd) + HALF_LOG_2PI)


def _log_normal(facts: Facts, x: Expr, mean: Expr, sd: Expr) -> Expr | None:
    if not (facts.known(x) and facts.surely_within(x, FAMILIES["LogNormal"].support)):
        return None
    return _normal(facts, apply("log", x), mean, sd) - apply("log", x)


def _skew_normal(facts: Facts, x: Expr, location: Expr, scale: Expr, shape: Expr) -> Expr:
    """PyMC's loses its digits in the short tail."""
    return _normal(facts, x, location, scale) + apply("log_normal_cdf", shape * (x - location) / scale) + math.log(2)


def _ex_gaussian(facts: Facts, x: Expr, mean: Expr, sd: Expr, rate: Expr) -> Expr:
    return stable.ex_gaussian(apply, x, mean, sd, rate)


def _generalized_normal(facts: Facts, x: Expr, location: Expr, scale: Expr, power: Expr) -> Expr:
    return (
        apply("log", power / (2 * scale)) - apply("lgamma", 1 / power) - apply("abs", (x - location) / scale) ** power
    )


def _generalized_pareto(facts: Facts, x: Expr, location: Expr, scale: Expr, shape: Expr) -> Expr:
    z = (x - location) / scale
    density = (1 + shape) * excess_lccdf(z, shape) - log(facts, scale)
    return only_where([apply("ge", z, 0.0), apply("gt", shape * z, -1.0)], density)


def excess_lccdf(z: Expr, shape: Expr) -> Expr:
    """-log1p(shape * z) / shape, by its series near a shape of 0."""
    small = apply("lt", apply("abs", shape * z), 1e-6)
    safe = apply("where", small, 1.0, shape)
    exact = apply("log1p", apply("maximum", safe * z, -1 + 1e-16)) / safe
    return -apply("where", small, z * (1 - shape * z / 2), exact)


def _log_choose(n: Expr, k: Expr) -> Expr:
    return apply("lgamma", n + 1) - apply("lgamma", k + 1) - apply("lgamma", n - k + 1)


def _beta_binomial(facts: Facts, k: Expr, n: Expr, a: Expr, b: Expr) -> Expr | None:
    """Given a mean and a concentration, a + b is the concentration, which the rows usually share."""
    if not facts.known(n) or (facts.value(k - n) > 0).any():
        return None
    total = simplified(facts, "add", a, b)
    return _log_rising(a, k) + _log_rising(b, n - k) - _log_rising(total, n) + _log_choose(n, k)


def _log_rising(x: Expr, steps: Expr) -> Expr:
    return apply("lgamma", x + steps) - apply("lgamma", x)


def _binomial(facts: Facts, k: Expr, n: Expr, p: Expr) -> Expr | None:
    if not facts.known(n):
        return None
    ways = _log_choose(n, k)
    single = facts.number(n) == 1 and not (facts.value(k) > 1).any()
    if eta := facts.inside(p, "inv_logit"):
        return -apply("softplus", (1 - 2 * k) * eta) if single else k * eta - n * apply("softplus", eta) + ways
    if eta := facts.inside(p, "normal_cdf"):
        both = k * log(facts, p) + (n - k) * log_complement(facts, p) + ways
        return apply("log_normal_cdf", (2 * k - 1) * eta) if single else both
    if facts.inside(p, "neg", "expm1", "neg", "exp"):
        return k * log(facts, p) + (n - k) * log_complement(facts, p) + ways
    return None


def _poisson(facts: Facts, k: Expr, rate: Expr) -> Expr | None:
    eta = _finite_log(facts, rate)
    return eta and k * eta - rate - apply("lgamma", k + 1)


def _negative_binomial(facts: Facts, k: Expr, mean: Expr, dispersion: Expr) -> Expr | None:
    if not (eta := _finite_log(facts, mean)):
        return None
    phi = apply("minimum", dispersion, POISSON_LIMIT)
    odds = eta - apply("log", phi)
    ways = _log_rising(phi, k) - apply("lgamma", k + 1)
    return ways + k * odds - (k + phi) * apply("softplus", odds)


def _finite_log(facts: Facts, rate: Expr) -> Expr | None:
    """The log of a rate that is never 0, as it is where an offset is the log of no exposure."""
    if eta := facts.inside(rate, "exp"):
        terms = facts.model.resolved(eta).operands
        return None if any(facts.known(term) and np.isinf(facts.value(term)).any() for term in terms) else eta
    base = facts.model.resolved(rate)
    is_parameter = isinstance(base.base if isinstance(base, ir.Take) else base, ir.Ref)
    return apply("log", rate) if is_parameter and facts.bounds(rate)[0] >= 0 else None


def _with_zeros(facts: Facts, name: str, x: Expr, p_zero: Expr, *rest: Expr) -> Expr:
    base = FAMILIES[FAMILIES[name].zeros_of or name]
    at_zero, other = log(facts, p_zero), log_complement(facts, p_zero)
    is_zero, base_zero = apply("eq", x, 0.0), density_of("lpdf", base.name, 0.0, *rest)
    if not base.support.whole:
        x = x + is_zero
    elif FAMILIES[name].drops_zeros:
        other = other - log1m_exp(base_zero)
    else:
        at_zero = log_sum(at_zero, other + base_zero)
    return apply("where", is_zero, at_zero, other + density_of("lpdf", base.name, x, *rest))


def _ordinal(facts: Facts, k: Expr, eta: Expr, cutpoints: Expr, logistic: bool) -> Expr | None:
    """Reads only the two cutpoints round each row's category."""
    last = ir.last_size(facts.model, cutpoints)
    if (facts.value(k) > last).any():
        return None
    low = entry(cutpoints, apply("maximum", k - 1, 0.0)) - eta
    high = entry(cutpoints, apply("minimum", k, last - 1)) - eta
    has_low, has_high = apply("gt", k, 0.0), apply("lt", k, last)
    if logistic:
        density = -(has_low * apply("softplus", low) + has_high * apply("softplus", -high))
        if last > 1:
            density = density + has_low * has_high * _log_widths(cutpoints, k, last)
    else:
        ends = (apply("minimum", high, -low), apply("minimum", low, -high))
        inner = log_difference(*(apply("log_normal_cdf", end) for end in ends))
        above_first = apply("where", has_high, inner, apply("log_normal_cdf", -low))
        density = apply("where", has_low, above_first, apply("log_normal_cdf", high))
    rising = (apply("lt", entry(cutpoints, place), entry(cutpoints, place + 1)) for place in range(last - 1))
    return only_where([] if facts.surely_ordered(cutpoints) else list(rising), density)


def _log_widths(cutpoints: Expr, k: Expr, last: int) -> Expr:
    """log(1 - exp(-the gap between a category's cutpoints)), worked out once for each gap where rows share them."""
    gap = apply("minimum", apply("maximum", k - 1, 0.0), last - 2)
    at = ir.const(np.arange(last - 1)) if cutpoints.rank == 1 else gap
    widths = log1m_exp(entry(cutpoints, at) - entry(cutpoints, at + 1))
    return entry(widths, gap) if cutpoints.rank == 1 else widths


def _categorical(facts: Facts, k: Expr, p: Expr) -> Expr | None:
    scores = facts.inside(p, "softmax")
    if not scores or (facts.value(k) >= ir.last_size(facts.model, scores)).any():
        return None
    shifted = scores - apply("column", apply("max", scores))
    return entry(shifted, k) - apply("log", apply("sum", apply("exp", shifted)))


def _multivariate_normal(facts: Facts, x: Expr, mean: Expr, factor: Expr) -> Expr | None:
    """PyMC multiplies the factor out and factorises it again."""
    if factor.rank > 2 or max(x.rank, mean.rank) > 2:
        return None
    z, diagonal = apply("whiten", factor, x - mean), apply("diagonal", factor)
    density = -0.5 * apply("sum", z * z) - apply("sum", apply("log", diagonal) + HALF_LOG_2PI)
    return only_where([apply("gt", apply("min", diagonal), 0.0)], density)


def _lkj(facts: Facts, factor: Expr, eta: Expr, of_factor: bool) -> Expr:
    below = ir.const(np.arange(ir.last_size(facts.model, factor))[::-1])
    powers = apply("column", 2 * eta - 2) + (below if of_factor else 0.0)
    shapes = apply("column", eta) + (below - 1) / 2
    log_betas = math.lgamma(0.5) - apply("log_rising", apply("where", below, shapes, 1.0), 0.5)
    return apply("sum", powers * apply("log", apply("diagonal", factor))) - apply("sum", below * log_betas)


_FORMULAS: dict[str, Callable[..., Expr | None]] = {
    "Normal": _normal,
    "LogNormal": _log_normal,
    "SkewNormal": _skew_normal,
    "ExGaussian": _ex_gaussian,
    "GeneralizedNormal": _generalized_normal,
    "GeneralizedPareto": _generalized_pareto,
    "Bernoulli": lambda facts, k, p: _binomial(facts, k, ir.const(1.0), p),
    "Binomial": _binomial,
    "BetaBinomial": _beta_binomial,
    "Poisson": _poisson,
    "NegativeBinomial": _negative_binomial,
    "OrderedLogistic": lambda *operands: _ordinal(*operands, logistic=True),  # type: ignore[misc]
    "OrderedProbit": lambda *operands: _ordinal(*operands, logistic=False),  # type: ignore[misc]
    "Categorical": _categorical,
    "MvNormal": _multivariate_normal,
    "LKJCorr": lambda facts, matrix, eta: _lkj(facts, apply("cholesky", matrix), eta, of_factor=False),
    "LKJCholesky": lambda facts, factor, eta: _lkj(facts, factor, eta, of_factor=True),
}
