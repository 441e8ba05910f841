"""The log density of any distribution of the IR, as an expression of its families' densities."""

from typing import assert_never

import numpy as np

from modelspec import ir
from modelspec.distributions.truncation import Tails, log_between, point_before
from modelspec.functions.ranges import PROBABILITY
from modelspec.ir import Expr, apply
from modelspec.ir.distributions import point_masses
from modelspec.ir.facts.likelihood_terms import LikelihoodTerm
from modelspec.pymc_backend.algebra import IMPOSSIBLE, IrAlgebra
from modelspec.pymc_backend.facts import Facts


def term_density(facts: Facts, term: LikelihoodTerm) -> ir.Expr:
    """The log density of each of the outcome's rows. Only that of the term's own rows has a meaning."""
    density = log_density(facts, term.distribution, term.value)
    if term.log_slope:
        density = density + term.log_slope
    return density if term.kept.all() else ir.apply("where", ir.const(term.mask), density, 0.0)


def log_density(facts: Facts, distribution: ir.Distribution, value: Expr) -> Expr:
    f = IrAlgebra(facts)
    match distribution:
        case ir.Plain(family, arguments):
            return f.density("lpdf", family, value, *arguments)
        case ir.Truncated(base):
            lower, upper = effective_bounds(facts, distribution)
            within = [apply(test, value, bound) for test, bound in (("ge", lower), ("le", upper)) if bound]
            return f.only_where(within, log_density(facts, base, value) - log_mass(facts, base, lower, upper))
        case ir.Censored(base, interval=(start, end)):
            lower, upper = (None if facts.number(bound) in (-np.inf, np.inf) else bound for bound in (start, end))
            return log_mass(facts, base, lower, upper)
        case ir.Censored(base, left, right):
            density = log_density(facts, base, value)
            density = apply("where", right, log_mass(facts, base, value, None), density) if right else density
            return apply("where", left, log_mass(facts, base, None, value), density) if left else density
        case ir.Mixture(weights, components):
            density = _mixed(facts, weights, [_where_possible(facts, component, value) for component in components])
            return _with_masses_first(facts, distribution, value, density)
        case ir.Custom(density):
            return density
    assert_never(distribution)


def _with_masses_first(facts: Facts, mixture: ir.Mixture, value: Expr, density: Expr) -> Expr:
    """An exact 0 or 1 comes only from the parts that have mass there, if any do: to the others it has no chance."""
    for point in point_masses(mixture):
        mass = _log_mass_at(facts, mixture, point)
        at_point = apply("where", apply("gt", mass, IMPOSSIBLE), mass, density)
        density = apply("where", apply("eq", value, point), at_point, density)
    return density


def _log_mass_at(facts: Facts, distribution: ir.Distribution, point: float) -> Expr:
    """The log of the chance of exactly `point`, under a distribution that is otherwise continuous."""
    if point not in point_masses(distribution):
        return IMPOSSIBLE
    if isinstance(distribution, ir.Mixture):
        masses = [_log_mass_at(facts, part, point) for part in distribution.components]
        return _mixed(facts, distribution.weights, masses)
    return log_density(facts, distribution, ir.const(point))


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
        case ir.Censored() | ir.Custom():
            raise ValueError("a custom or censored distribution has no distribution function")
    assert_never(distribution)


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
    f, family = IrAlgebra(facts), plain.record

    def log_tail(kind: str, point: Expr) -> Expr:
        return f.density(kind, plain.family, point, *plain.arguments)

    if not family.proper:
        return ir.const(0.0)
    if lower is None:
        return log_tail("lcdf", upper) if upper else ir.const(0.0)
    start = Tails(log_tail, point_before(f, lower, family.support.whole, family.masses))
    if upper is None:
        return start.above
    # The next two need half as many tails as `log_between`, and keep their digits too.
    if family.symmetric:
        return _mirrored_mass(f, plain, lower, upper)
    if family.formulas.survival:
        return f.log_difference(start.above, log_tail("lccdf", upper))
    return log_between(f, start, Tails(log_tail, upper))


def _mirrored_mass(f: IrAlgebra, plain: ir.Plain, lower: Expr, upper: Expr) -> Expr:
    """Under a symmetric family, from the range or its mirror image, whichever is in the lower tail."""
    place, arguments = plain.record.location, list(plain.arguments)
    assert place is not None
    low, high = lower - arguments[place], upper - arguments[place]
    arguments[place] = ir.const(0.0)
    ends = (apply("minimum", high, -low), apply("minimum", low, -high))
    return f.log_difference(*(f.density("lcdf", plain.family, end, *arguments) for end in ends))


def _where_possible(facts: Facts, component: ir.Distribution, value: Expr) -> Expr:
    """A component isn't evaluated on data outside its support, where its gradient could be NaN."""
    density = log_density(facts, component, value)
    families = [plain.record for plain in ir.families_of(component)]
    if not facts.known(value) or len(families) != 1 or families[0].rank:
        return density
    values = facts.value(value)
    possible = families[0].support.holds(values) | np.isnan(values)
    return density if possible.all() else apply("where", ir.const(possible), density, IMPOSSIBLE)


def _mixed(facts: Facts, weights: Expr, terms: list[Expr]) -> Expr:
    f = IrAlgebra(facts)
    if (first := _first_of_two(facts, weights)) is not None:
        mixed = f.log_sum(f.log(first) + terms[0], f.log_complement(first) + terms[1])
        valid = facts.known(first) or facts.range(first).is_within(PROBABILITY)
        return f.only_where([] if valid else [apply("ge", first, 0.0), apply("le", first, 1.0)], mixed)
    logs = apply("log", weights)
    mixed = f.log_sum(*(f.entry(logs, place) + term for place, term in enumerate(terms)))
    sums_to_one = apply("lt", apply("abs", apply("sum", weights) - 1), 1e-5)
    return f.only_where([sums_to_one, apply("ge", apply("min", weights), 0.0)], mixed)


def _first_of_two(facts: Facts, weights: Expr) -> Expr | None:
    """w, if the weights are (w, 1 - w)."""
    match facts.model.resolved(weights):
        case ir.Apply("stack", (first, rest)) if facts.is_complement(rest, first):
            return first
    return None
