"""From a model to the Gaussian at its mode.

The search runs where the parameters have no bounds, but with no Jacobian, so the mode is that of their own scale. As
the gradient is zero there, the curvature on their own scale follows from the slope of the map between the two.
"""

import math
from dataclasses import replace

import numpy as np

from modelspec import ir
from modelspec.engine.density import Density
from modelspec.engine.machine.loading import load_machine
from modelspec.functions.operations import Array
from modelspec.inference.analytic import Gaussian
from modelspec.inference.angles import as_written
from modelspec.inference.layout import by_chain
from modelspec.inference.lowering import lowered
from modelspec.inference.missed_mass import endless_elements
from modelspec.inference.posterior import Method, MissedMass, Posterior
from modelspec.inference.quap.cautions import cautions
from modelspec.inference.quap.draws import correlation_behind, draw_within_bounds
from modelspec.inference.quap.modes import chosen_mode
from modelspec.inference.quap.peak import GaussianPeak, sound_peak
from modelspec.inference.settings import Settings
from modelspec.messages import Problem, SpecError
from modelspec.rewrites import compress
from modelspec.rewrites.reparameterise.rings import on_rings
from modelspec.stats.random_streams import generator

MOST_PARAMETERS = 3000
NUDGE = 1e-4  # sds, for the slope of the map to the parameters' own scale


def fit_quap(written: ir.Model, settings: Settings, method: Method) -> Posterior:
    rings = on_rings(written)
    model = rings.model
    size = sum(math.prod(model.shape(parameter.dims)) for parameter in model.parameters)
    if size > MOST_PARAMETERS:
        message = (
            f"The quadratic approximation takes up to {MOST_PARAMETERS:,} parameters, and this model has {size:,}."
        )
        raise SpecError(Problem("too-large", message, fix='Use `method="nuts"`.'))
    load_machine(settings.announce)
    density = Density(lowered(_on_own_scale(compress(model))), jacobian=False)
    mode, on_modes = chosen_mode(model, density, settings.seed)
    peak = sound_peak(model, density, mode)
    gaussian, shape = _gaussian(peak), (settings.chains, settings.draws)
    pooled, on_bounds = draw_within_bounds(peak, gaussian, math.prod(shape), generator(settings.seed, "quap"))
    notes = (*cautions(model), *on_modes, *on_bounds)
    values, missed = by_chain(pooled, shape), MissedMass(endless=endless_elements(model, pooled))
    posterior = Posterior(model, method, values, settings.seed, notes=notes, analytic=gaussian, missed=missed)
    return as_written(written, rings, posterior)


def _on_own_scale(model: ir.Model) -> ir.Model:
    """A correlation matrix is held as its Cholesky factor, whose density has a Jacobian that must come out."""
    factors = list(model.factors)
    for parameter in model.parameters:
        if correlation_behind(model, parameter):
            size, factor = model.shape(parameter.dims)[-1], ir.Ref(parameter.name, rank=len(parameter.dims))
            diagonal = ir.apply("sum", factor * ir.const(np.eye(size)))
            jacobian = ir.apply("log", diagonal) * ir.const(np.arange(size)[::-1])
            factors.append(ir.Factor(diagonal, ir.Custom(-jacobian), parameter.span))
    return replace(model, factors=tuple(factors))


def _gaussian(peak: GaussianPeak) -> Gaussian:
    steps = NUDGE * peak.loadings.T
    modes, ahead, behind = (peak.values_at(peak.point + step) for step in (np.zeros((1, 1)), steps, -steps))

    def slope(name: str) -> Array:
        change = ahead[name] - behind[name]
        change[abs(change) <= 4 * np.spacing(abs(modes[name]))] = 0  # rounding, as on a correlation's diagonal
        return np.moveaxis(change, 0, -1) / (2 * NUDGE)

    return Gaussian({name: mode[0] for name, mode in modes.items()}, {name: slope(name) for name in modes})
