"""The integral of a model's density, from a run of any of its forms."""

import math

import numpy as np

from modelspec import ir, rewrites
from modelspec.engine.density import Density
from modelspec.inference.lowering import lowered
from modelspec.inference.nuts.runs import Run
from modelspec.stats.bridge import LogMass
from modelspec.stats.random_streams import generator


def whole_log_mass(run: Run) -> LogMass:
    """With the part that the form set aside. Every other rewrite keeps the integral as it is."""
    mass, form = run.log_mass(generator(run.sampler.settings.seed, "evidence")), run.form
    if form.independent is None:
        return mass
    point, scores = run.draws.points[-1, -1], np.zeros((1, *form.model.shape(form.model.dims_of(form.independent))))
    whole = Density(lowered(rewrites.compress(form.model)))
    completed = whole.unconstrain({**run.density.constrain(point[None]), ir.stored_name(form.independent): scores})
    left_out = whole.value_and_gradient(completed[0])[0] - run.density.value_and_gradient(point)[0]
    return LogMass(mass.value + left_out + scores.size * math.log(2 * math.pi) / 2, mass.mcse)
