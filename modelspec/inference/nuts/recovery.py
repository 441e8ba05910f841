"""The parameters as written, from draws of one form of a model."""

from collections.abc import Callable, Sequence

import numpy as np
import pytensor.tensor as pt

from modelspec import ir, rewrites
from modelspec.engine.batch import batch_function
from modelspec.engine.density import Floats
from modelspec.engine.graphs import graph_work
from modelspec.pymc_backend.backend import Backend
from modelspec.pymc_backend.tensors import Tensors


def recovered(
    written: ir.Model, form: rewrites.Form, sampled: ir.Pooled, rng: np.random.Generator, overwrite: bool
) -> ir.Pooled:
    """A sparse factor for each draw is left to the tape, since NumPy can't work on many at once."""
    if not form.sparse:
        return rewrites.recover(written, form.model, sampled, lambda block: form.completed(block, rng), overwrite)
    names = [parameter.name for parameter in written.parameters if parameter.name not in sampled]
    evaluate = on_tape(form.model, [ir.Ref(name, rank=len(form.model.dims_of(name))) for name in names])

    def derived(block: ir.Pooled) -> ir.Pooled:
        return dict(zip(names, evaluate(form.completed(block, rng)), strict=True))

    return rewrites.recover(written, form.model, sampled, derived, overwrite)


def on_tape(model: ir.Model, expressions: list[ir.Expr]) -> Callable[[ir.Pooled], Sequence[Floats]]:
    """The function from draws of the model's parameters to those of the `expressions`."""
    with graph_work():
        tensors = Tensors(model, Backend())
        inputs = {each.name: pt.tensor(dtype="float64", shape=model.shape(each.dims)) for each in model.parameters}
        tensors.variables = dict(inputs)
        function = batch_function(list(inputs.values()), [pt.as_tensor(tensors(each)) for each in expressions])
    return lambda pooled: function(*(pooled[name] for name in inputs))
