"""The parameters as written, from draws of one form of a model."""

from collections.abc import Callable

import numpy as np
import pytensor.tensor as pt

from modelspec import ir, rewrites
from modelspec.engine.batch import batch_function
from modelspec.engine.graphs import graph_work
from modelspec.pymc_backend.backend import Backend
from modelspec.pymc_backend.tensors import Tensors


def recovered(written: ir.Model, form: rewrites.Form, sampled: ir.Pooled, rng: np.random.Generator) -> ir.Pooled:
    """A sparse factor for each draw is left to the tape, since NumPy can't work on many at once."""
    if not form.sparse:
        return rewrites.recover(written, form.model, sampled, lambda block: form.completed(block, rng))
    derive = _on_tape(form.model, [parameter.name for parameter in written.parameters if parameter.name not in sampled])
    return rewrites.recover(written, form.model, sampled, lambda block: derive(form.completed(block, rng)))


def _on_tape(model: ir.Model, names: list[str]) -> Callable[[ir.Pooled], ir.Pooled]:
    """The function from draws of the model's parameters to those of the definitions `names`."""
    with graph_work():
        tensors = Tensors(model, Backend())
        inputs = {each.name: pt.tensor(dtype="float64", shape=model.shape(each.dims)) for each in model.parameters}
        tensors.variables = dict(inputs)
        outputs = [pt.as_tensor(tensors(ir.Ref(name, rank=len(model.dims_of(name))))) for name in names]
        function = batch_function(list(inputs.values()), outputs)
    return lambda pooled: dict(zip(names, function(*(pooled[name] for name in inputs)), strict=True))
