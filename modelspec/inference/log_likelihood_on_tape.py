"""The pointwise log-likelihood on the sampler's tape, for large jobs."""

from collections.abc import Callable, Mapping

import numpy as np
import pytensor.tensor as pt

from modelspec import ir
from modelspec.engine.batch import batch_function
from modelspec.engine.graphs import graph_work
from modelspec.functions.operations import Array
from modelspec.ir.facts.likelihood_terms import likelihood_terms
from modelspec.ir.facts.outcome_rows import observed_rows
from modelspec.pymc_backend.backend import Backend
from modelspec.pymc_backend.outcomes import density_on_own_rows
from modelspec.pymc_backend.tensors import Tensors
from modelspec.simulate.blocks import count_draws


def on_tape(model: ir.Model, outcome: ir.Outcome) -> Callable[[Mapping[str, Array]], Array]:
    """The function that `log_likelihood.pointwise_function` describes, from the very terms that are sampled."""
    terms, scored = list(likelihood_terms(model, outcome)), observed_rows(model, outcome)
    read = model.ancestors(*outcome.expressions, *map(ir.Ref, outcome.columns))
    read |= {other.imputed for other in model.outcomes if other.imputed and read.intersection(other.columns)}
    parameters = [parameter for parameter in model.parameters if parameter.name in read]
    with graph_work():
        tensors = Tensors(model, Backend())
        inputs = [pt.tensor(dtype="float64", shape=model.shape(parameter.dims)) for parameter in parameters]
        tensors.variables = {parameter.name: tensor for parameter, tensor in zip(parameters, inputs, strict=True)}
        densities = batch_function(inputs, [pt.as_tensor(density_on_own_rows(tensors, term)) for term in terms])

    def evaluate(pooled: Mapping[str, Array]) -> Array:
        count = count_draws(pooled)
        given = [pooled[parameter.name] for parameter in parameters]
        results = densities(*(np.broadcast_to(values, (count, *values.shape[1:])) for values in given))
        if parameters and len(terms) == 1 and scored.all():
            return results[0]
        total = np.zeros((count, *scored.shape))
        for term, result in zip(terms, results, strict=True):
            total[:, term.rows.index if term.rows else ...] += result
        total[:, ~scored] = 0
        return total

    return evaluate
