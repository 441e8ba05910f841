"""Models that can be shown to have one mode, and so need no search for others."""

from modelspec import ir
from modelspec.ir.distributions import is_improper
from modelspec.ir.facts.linear_form import LinearReader
from modelspec.rewrites.editing import is_unconstrained
from modelspec.rewrites.reparameterise.predictors import find_predictors


def is_log_concave(model: ir.Model) -> bool:
    """Whether it is a regression in an exponential family with no unknown spread, under fixed Normal or flat priors."""

    def has_concave_prior(parameter: ir.Parameter) -> bool:
        is_fixed = is_unconstrained(parameter) and all(map(model.is_known, parameter.expressions))
        return is_fixed and (ir.is_normal(parameter.prior) or is_improper(parameter.prior))

    lines = [case.distribution for outcome in model.outcomes for case in outcome.cases]
    if not all(map(has_concave_prior, model.parameters)):
        return False
    if not all(model.is_known(expression) for factor in model.factors for expression in factor.expressions):
        return False
    if not all(isinstance(line, ir.Plain) and line.record.as_likelihood for line in lines):
        return False
    predictors = [predictor for predictor in find_predictors(LinearReader(model)) if not predictor.dispersed]
    atoms = [term.atom.expression for predictor in predictors for term in predictor.linear.terms]
    is_linear = all(isinstance(atom, ir.Ref) and isinstance(model.owners[atom.name], ir.Parameter) for atom in atoms)
    return is_linear and len(predictors) == len(lines)
