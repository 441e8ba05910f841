"""Draws by NUTS."""

from modelspec import ir
from modelspec.engine.reference import sample_with_pymc
from modelspec.engine.sampling import sample
from modelspec.engine.settings import Settings
from modelspec.lowering import lower
from modelspec.workflow.posterior import Posterior


def sample_nuts(model: ir.Model, settings: Settings, optimize: bool = True) -> Posterior:
    draws = (sample if optimize else sample_with_pymc)(lower(model).pymc, settings)
    values = {parameter.name: draws.values[ir.stored_name(parameter.name)] for parameter in model.parameters}
    return Posterior(model, "nuts", values, settings.seed, draws.stats, draws.notes)
