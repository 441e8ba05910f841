"""The fast sampler, for a model that was written in PyMC."""

from dataclasses import replace

import pymc as pm
from pytensor.graph.traversal import ancestors

from modelspec.checks.missed_mass import check_missed_mass
from modelspec.engine.blas import one_blas_thread
from modelspec.engine.density import Density
from modelspec.engine.machine.loading import load_machine
from modelspec.inference.nuts.controller import Controller
from modelspec.inference.nuts.notes import notes_on_modes
from modelspec.inference.nuts.runs import Traced
from modelspec.inference.posterior import MissedMass
from modelspec.inference.sampler_draws import Draws
from modelspec.inference.settings import Settings

__all__ = ["Settings", "sample"]


def sample(model: pm.Model | Density, settings: Settings) -> Draws:
    """Draws by NUTS, with a failure among their `notes` if modes can't be weighed. A `Density` is not traced again."""
    load_machine(settings.announce)
    density = model if isinstance(model, Density) else Density(model)
    controller = Controller(settings)
    with one_blas_thread():
        run = controller.single_run(Traced(density, _top_level_names(density.model)))
    return replace(
        run.draws, notes=(*run.draws.notes, *notes_on_modes(run), *check_missed_mass(MissedMass(run.missed_share)))
    )


def _top_level_names(model: pm.Model) -> set[str]:
    """Such a model has no IR to ask."""
    free = set(model.free_RVs)
    return {variable.name for variable in free if free.isdisjoint(ancestors(variable.owner.inputs))}
