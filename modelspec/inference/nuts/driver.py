"""The way from a model to its draws by NUTS."""

from dataclasses import replace

from modelspec import ir, rewrites
from modelspec.engine.blas import one_blas_thread
from modelspec.engine.density import Density
from modelspec.engine.machine.loading import load_machine
from modelspec.inference.angles import as_written
from modelspec.inference.layout import by_chain
from modelspec.inference.lowering import lowered, top_level_names
from modelspec.inference.missed_mass import endless_elements, survey_modes
from modelspec.inference.modes.missed import Leads
from modelspec.inference.nuts.controller import Controller
from modelspec.inference.nuts.mass import whole_log_mass
from modelspec.inference.nuts.notes import notes_on, notes_on_modes
from modelspec.inference.nuts.reference import sample_with_pymc
from modelspec.inference.nuts.runs import Traced
from modelspec.inference.posterior import Method, MissedMass, Posterior
from modelspec.inference.settings import Settings
from modelspec.rewrites.reparameterise.rings import on_rings


@one_blas_thread()
def sample_nuts(written: ir.Model, settings: Settings, method: Method) -> Posterior:
    """The posterior of a model that has been parsed and analysed: rewrite, lower, trace, sample and recover."""
    load_machine(settings.announce)
    rings = rewrites.prepared(written)  # rewrite, once for all forms
    model = rings.model

    controller = Controller(settings)
    best = controller.best_run(model, trace)  # sample, in as many forms as it takes
    record = controller.record(best)
    log_mass = whole_log_mass(best) if settings.integrates else None
    pooled = best.recovered(model, overwrite=True)  # recover the parameters of `model` from those of the form
    missed = MissedMass(best.missed_share, endless_elements(model, pooled))

    values = by_chain(pooled, (settings.chains, settings.draws))
    notes = (*notes_on(model, record), *notes_on_modes(best), *best.draws.notes)
    posterior = Posterior(model, method, values, settings.seed, best.draws.stats, notes, missed=missed, record=record)
    return as_written(written, rings, replace(posterior, log_mass=log_mass))  # recover the angles


def trace(form: rewrites.Form) -> Traced:
    sampled = form.sampled  # rewrite, for this form
    pymc_model = lowered(sampled)  # lower
    return Traced(Density(pymc_model), top_level_names(sampled), form)  # trace


def sample_as_written(written: ir.Model, settings: Settings, method: Method) -> Posterior:
    """The posterior by PyMC's own sampler, with no rewrite but that of angles."""
    rings = on_rings(written)
    model = rings.model
    density = Density(lowered(model, idiomatic=True))
    draws = sample_with_pymc(density, settings)
    posterior = Posterior(model, method, draws.of_parameters(model), settings.seed, draws.stats)
    share = survey_modes(model, density, draws, Leads(top_level_names(model)), [], settings.seed).share
    missed = MissedMass(share, endless_elements(model, posterior.pooled))
    return as_written(written, rings, replace(posterior, missed=missed))
