"""PyMC's own value and gradient, by PyTensor's Python code, to compare the tape with."""

import numpy as np
import pytensor
from pymc.logprob.utils import local_check_parameter_to_ninf_switch
from pymc.pytensorf import rewrite_pregrad
from pytensor.graph.rewriting.basic import in2out
from pytensor.graph.rewriting.utils import rewrite_graph

from modelspec.engine.batch import split
from modelspec.engine.density import Density
from modelspec.engine.graphs import graph_work

PYTHON = pytensor.compile.mode.Mode(linker="py", optimizer=None)


def assert_matches_pymc(model, points=4, spread=1.0, jacobian=True, tolerance=1e-8):
    """Returns how many of the points were outside the support."""
    density = Density(model, jacobian)
    assert density.on_tape, density.lacks
    xs = np.random.default_rng(0).normal(0, spread, (points, density.size)) if isinstance(points, int) else points
    values, gradients = density.values_and_gradients(xs)
    with graph_work(), np.errstate(all="ignore"):
        logp = rewrite_pregrad(model.logp(jacobian=jacobian))
        slopes = pytensor.grad(logp, model.value_vars, disconnected_inputs="ignore")
        outputs = rewrite_graph(
            [logp, *slopes], include=(), custom_rewrite=in2out(local_check_parameter_to_ninf_switch)
        )
        function = pytensor.function(model.value_vars, outputs, mode=PYTHON, on_unused_input="ignore")
        expected = [function(*point) for point in zip(*split(xs, list(density.shapes.values())), strict=True)]
    outside = 0
    for value, gradient, (wanted, *parts) in zip(values, gradients, expected, strict=True):
        if not wanted > -np.inf:
            assert value == -np.inf
            outside += 1
            continue
        np.testing.assert_allclose(value, wanted, rtol=tolerance, atol=tolerance)
        np.testing.assert_allclose(gradient, np.concatenate(parts, axis=None), rtol=tolerance, atol=tolerance)
    assert outside < len(xs)
    return outside
