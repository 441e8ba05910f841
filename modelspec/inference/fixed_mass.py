"""The density of a model with no parameter left, as when every unknown has been summed out."""

from modelspec import ir
from modelspec.inference.log_likelihood import pointwise
from modelspec.simulate.freezing import distribution_log_density
from modelspec.stats.bridge import LogMass


def fixed_log_mass(model: ir.Model) -> LogMass:
    evaluator = ir.Evaluator(model, {})
    terms = [distribution_log_density(each.distribution, evaluator, evaluator(each.value)) for each in model.factors]
    terms += [pointwise(model, {}, outcome.name) for outcome in model.outcomes if outcome.observed]
    return LogMass(float(sum(term.sum() for term in terms)), 0.0)
