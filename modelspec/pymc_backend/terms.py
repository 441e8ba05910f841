"""The log density of a term of the likelihood."""

from modelspec import ir
from modelspec.ir.facts.likelihood_terms import LikelihoodTerm
from modelspec.pymc_backend.densities import log_density
from modelspec.pymc_backend.facts import Facts


def term_density(facts: Facts, term: LikelihoodTerm) -> ir.Expr:
    """The log density of each of the outcome's rows. Only that of the term's own rows has a meaning."""
    density = log_density(facts, term.distribution, term.value)
    if term.log_slope:
        density = density + term.log_slope
    return density if term.kept.all() else ir.apply("where", ir.const(term.mask), density, 0.0)
