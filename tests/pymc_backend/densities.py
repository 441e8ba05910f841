"""Evaluate a PyMC model's log density without compiling anything."""

import numpy as np
import pytensor
import pytensor.tensor as pt
from pymc.logprob.utils import ParameterValueError
from pytensor.compile.mode import Mode
from pytensor.graph.replace import graph_replace

from modelspec import ir
from modelspec.engine.graphs import graph_work
from modelspec.pymc_backend import lower, to_source


def evaluate(inputs, outputs, values):
    """As written: with none of PyTensor's rewrites, so that a formula must be stable by itself."""
    with graph_work(), np.errstate(all="ignore"):
        function = pytensor.function(inputs, outputs, mode=Mode("py", None), on_unused_input="ignore")
        return function(*values)


def unconstrained(pymc_model, point):
    """The values of the model's value variables at `point`, which is on the parameters' own scale."""
    free = pymc_model.free_RVs
    values = [np.asarray(point[rv.name], dtype=float) for rv in free]
    own = [rv.type() for rv in free]
    forward = []
    for rv, value in zip(free, own, strict=True):
        transform = pymc_model.rvs_to_transforms[rv]
        forward.append(transform.forward(value, *rv.owner.inputs) if transform else value)
    forward = graph_replace(forward, dict(zip(free, own, strict=True)), strict=False)
    return evaluate(own, forward, values)


def logp_at(pymc_model, point, gradient=False):
    """The log density on the parameters' own scale, with no Jacobian."""
    with graph_work():
        logp = pymc_model.logp(jacobian=False)
        inputs = [pymc_model.rvs_to_values[rv] for rv in pymc_model.free_RVs]
        slopes = pt.grad(logp, inputs, disconnected_inputs="ignore") if gradient else []
        try:
            value, *slopes = evaluate(inputs, [logp, *slopes], unconstrained(pymc_model, point))
        except ParameterValueError:
            return -np.inf
    return (float(value), np.concatenate([np.ravel(slope) for slope in slopes])) if gradient else float(value)


def run_script(source):
    namespace = {"__name__": "exported"}
    with graph_work():
        exec(compile(source, "exported.py", "exec"), namespace)
    return namespace["model"]


def three_ways(model):
    """The lean model, the idiomatic one, and the one that the script defines."""
    with graph_work():
        return lower(model).pymc, lower(model, deterministics=True).pymc, run_script(to_source(model))


def assert_density(model, expected, rtol=1e-9, /, **point):
    """All three have the expected log density, and the lean one has a finite gradient."""
    point = {ir.stored_name(name): value for name, value in point.items()}
    lean, *others = three_ways(model)
    value, gradient = logp_at(lean, point, gradient=True)
    np.testing.assert_allclose([value, *(logp_at(other, point) for other in others)], expected, rtol=rtol)
    assert np.isfinite(gradient).all()
