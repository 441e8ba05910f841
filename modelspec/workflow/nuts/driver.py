"""The steps of a fit by NUTS."""

from collections.abc import Iterator
from dataclasses import replace

from modelspec import ir, rewrites
from modelspec.engine.blas import one_blas_thread
from modelspec.engine.reference import sample_with_pymc
from modelspec.engine.settings import Settings
from modelspec.messages import SpecError
from modelspec.workflow.likelihood import pointwise_function
from modelspec.workflow.nuts.notes import form_notes, repair_notes
from modelspec.workflow.nuts.repair import repaired
from modelspec.workflow.nuts.runs import Run, by_name, lowered, run
from modelspec.workflow.posterior import Posterior

PILOT_TUNE, PILOT_DRAWS = 120, 30  # for what has to be measured before the run


def sample_nuts(model: ir.Model, settings: Settings, optimize: bool = True) -> Posterior:
    """Without `optimize`, PyMC samples the model as written."""
    if not optimize:
        draws = sample_with_pymc(lowered(model, idiomatic=True), settings)
        return Posterior(model, "nuts", by_name(model, draws), settings.seed, draws.stats, draws.notes)
    with one_blas_thread():
        settings = replace(settings, jumps=_stalls_at_a_jump(model, settings))
        forms = _forms(model, settings)
        first = _first_run(model, forms, settings)
        best = repaired(first, forms)
        pooled = best.pooled(model)
    values = {name: one.reshape(settings.chains, settings.draws, *one.shape[1:]) for name, one in pooled.items()}
    notes = (*form_notes(model, best.form), *repair_notes(first, best), *best.draws.notes)
    return Posterior(model, "nuts", values, settings.seed, best.draws.stats, notes)


def _short(settings: Settings) -> Settings:
    return replace(settings, chains=2, tune=PILOT_TUNE, draws=PILOT_DRAWS, progress=None)


def _stalls_at_a_jump(model: ir.Model, settings: Settings) -> bool:
    """A comparison need not break the density: `(x > c) * (x - c)` only bends it."""
    if ir.first_jump(model) is None:
        return False
    pilot = _first_run(model, rewrites.forms(model), _short(settings))
    return bool(pilot.draws.stats["reached_max_treedepth"].mean() > 0.25)


def _forms(model: ir.Model, settings: Settings) -> Iterator[rewrites.Form]:
    """Where a short run would give a better form than any that the model alone suggests, that one comes first."""
    forms = rewrites.forms(model)
    likeliest = next(forms)
    if rewrites.can_learn(model, likeliest):
        pilot = run(likeliest, _short(settings))
        yield rewrites.learnt_form(model, pilot.pooled(model), pointwise_function)
    yield likeliest
    yield from forms


def _first_run(model: ir.Model, forms: Iterator[rewrites.Form], settings: Settings) -> Run:
    try:
        return run(next(forms), settings)
    except SpecError:  # As written, it either starts or is refused in the user's own names.
        return run(rewrites.Form(model, compressed=False), settings)
