"""The log density of any distribution of the IR, as an expression of its families' densities."""

import numpy as np

from modelspec import ir
from modelspec.distributions import FAMILIES
from modelspec.ir import Expr, apply
from modelspec.ir.distributions import has_mass_at_zero
from modelspec.pymc_backend.facts import Facts
from modelspec.pymc_backend.formulas import (
    IMPOSSIBLE,
    density_of,
    entry,
    log,
    log_complement,
    log_difference,
    log_sum,
    only_where,
)


def log_density(facts: Facts, distribution: ir.Distribution, value: Expr) -> Expr:
    match distribution:
        case ir.Plain(family, arguments):
            return density_of("lpdf", family, value, *arguments)
        case ir.Truncated(base):
            lower, upper = effective_bounds(facts, distribution)
            within = [apply(test, value, bound) for test, bound in (("ge", lower), ("le", upper)) if bound]
            return only_where(within, log_density(facts, base, value) - log_mass(facts, base, lower, upper))
        case ir.Censored(base, left, right):
            density = log_density(facts, base, value)
            density = apply("where", right, log_mass(facts, base, value, None), density) if right else density
            return apply("where", left, log_mass(facts, base, None, value), density) if left else density
        case ir.Mixture(weights, components):
            density = _mixed(facts, weights, [_where_possible(facts, component, value) for component in components])
            return _with_masses_first(facts, distribution, value, density)
    return distribution.density


def _with_masses_first(facts: Facts, mixture: ir.Mixture, value: Expr, density: Expr) -> Expr:
    """An exact 0 comes only from the parts that have mass there, if any do: to the others it has no chance."""
    if not has_mass_at_zero(mixture):
        return density
    mass = _log_mass_at_zero(facts, mixture)
    return apply(
        "where", apply("eq", value, 0.0), apply("where", apply("gt", mass, IMPOSSIBLE), mass, density), density
    )


def _log_mass_at_zero(facts: Facts, distribution: ir.Distribution) -> Expr:
    """The log of the chance of exactly 0, under a distribution that is otherwise continuous."""
    if not has_mass_at_zero(distribution):
        return IMPOSSIBLE
    if isinstance(distribution, ir.Mixture):
        return _mixed(facts, distribution.weights, [_log_mass_at_zero(facts, part) for part in distribution.components])
    return log_density(facts, distribution, ir.const(0.0))


def log_mass(facts: Facts, distribution: ir.Distribution, lower: Expr | None, upper: Expr | None) -> Expr:
    """The log of the probability from `lower` to `upper`, both included."""
    match distribution:
        case ir.Plain():
            return _plain_mass(facts, distribution, lower, upper)
        case ir.Truncated(base):
            first, last = effective_bounds(facts, distribution)
            inner = log_mass(facts, base, _narrower("maximum", lower, first), _narrower("minimum", upper, last))
            return inner - log_mass(facts, base, first, last)
        case ir.Mixture(weights, components):
            return _mixed(facts, weights, [log_mass(facts, component, lower, upper) for component in components])
    raise ValueError("a custom or censored distribution has no distribution function")


def effective_bounds(facts: Facts, truncated: ir.Truncated) -> tuple[Expr | None, Expr | None]:
    """The bounds, less any that cuts nothing off."""
    least, most = ir.static_bounds(truncated.base)
    lower, upper = truncated.lower, truncated.upper
    return (
        None if lower and facts.known(lower) and (facts.value(lower) <= least).all() else lower,
        None if upper and facts.known(upper) and (facts.value(upper) >= most).all() else upper,
    )


def _narrower(operation: str, first: Expr | None, second: Expr | None) -> Expr | None:
    return apply(operation, first, second) if first and second else first or second


def _plain_mass(facts: Facts, plain: ir.Plain, lower: Expr | None, upper: Expr | None) -> Expr:
    family = FAMILIES[plain.family]

    def tail(kind: str, at: Expr) -> Expr:
        return density_of(kind, plain.family, at, *plain.arguments)

    if not family.proper:
        return ir.const(0.0)
    if lower and family.support.whole:
        lower = apply("ceil", lower) - 1
    elif lower and family.zeros_of:  # the chance of exactly 0 belongs to a range that starts there
        lower = lower - apply("eq", lower, 0.0)
    if not (lower and upper):
        return tail("lccdf", lower) if lower else tail("lcdf", upper) if upper else ir.const(0.0)
    if family.name in ("Normal", "Logistic"):  # mirrored into the lower tail, where no digits are lost
        location, scale = plain.arguments
        low, high = (lower - location) / scale, (upper - location) / scale
        ends = (apply("minimum", high, -low), apply("minimum", low, -high))
        return log_difference(*(density_of("lcdf", family.name, end, 0.0, 1.0) for end in ends))
    if family.name in ("Exponential", "Weibull", "Pareto") or _known_high(facts, tail("lcdf", lower)):
        return log_difference(tail("lccdf", lower), tail("lccdf", upper))
    return log_difference(tail("lcdf", upper), tail("lcdf", lower))


def _known_high(facts: Facts, lcdf: Expr) -> bool:
    return facts.known(lcdf) and bool((facts.value(lcdf) > np.log(0.5)).all())


def _where_possible(facts: Facts, component: ir.Distribution, value: Expr) -> Expr:
    """A component isn't evaluated on data outside its support, where its gradient could be NaN."""
    density = log_density(facts, component, value)
    families = [FAMILIES[plain.family] for plain in ir.families_of(component)]
    if not facts.known(value) or len(families) != 1 or families[0].rank:
        return density
    values = facts.value(value)
    possible = families[0].support.holds(values) | np.isnan(values)
    return density if possible.all() else apply("where", ir.const(possible), density, IMPOSSIBLE)


def _mixed(facts: Facts, weights: Expr, terms: list[Expr]) -> Expr:
    if (first := _first_of_two(facts, weights)) is not None:
        mixed = log_sum(log(facts, first) + terms[0], log_complement(facts, first) + terms[1])
        lower, upper = facts.bounds(first)
        valid = facts.known(first) or (lower >= 0 and upper <= 1)
        return only_where([] if valid else [apply("ge", first, 0.0), apply("le", first, 1.0)], mixed)
    logs = apply("log", weights)
    mixed = log_sum(*(entry(logs, place) + term for place, term in enumerate(terms)))
    sums_to_one = apply("lt", apply("abs", apply("sum", weights) - 1), 1e-5)
    return only_where([sums_to_one, apply("ge", apply("min", weights), 0.0)], mixed)


def _first_of_two(facts: Facts, weights: Expr) -> Expr | None:
    """w, if the weights are (w, 1 - w)."""
    match facts.model.resolved(weights):
        case ir.Apply("stack", (first, rest)) if facts.is_complement(rest, first):
            return first
    return None
