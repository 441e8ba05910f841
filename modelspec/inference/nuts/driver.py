"""The steps of a fit by NUTS."""

from collections.abc import Iterator
from dataclasses import replace

from modelspec import ir, rewrites
from modelspec.engine.blas import one_blas_thread
from modelspec.engine.density import Density
from modelspec.inference.log_likelihood import pointwise_function
from modelspec.inference.missed_mass import check_modes
from modelspec.inference.nuts.notes import form_notes, repair_notes
from modelspec.inference.nuts.reference import sample_with_pymc
from modelspec.inference.nuts.repair import repaired
from modelspec.inference.nuts.runs import Record, Run, by_name, lowered, run
from modelspec.inference.posterior import Posterior
from modelspec.inference.settings import Settings
from modelspec.messages import SpecError

PILOT_TUNE, PILOT_DRAWS = 120, 30  # for what has to be measured before the run


def sample_nuts(model: ir.Model, settings: Settings, optimize: bool = True) -> Posterior:
    """Without `optimize`, PyMC samples the model as written."""
    if not optimize:
        return _as_written(model, settings)
    record: Record = []
    with one_blas_thread():
        settings = replace(settings, jumps=_stalls_at_a_jump(model, settings, record))
        forms = _forms(model, settings, record)
        first = _first_run(model, forms, settings, record)
        best = repaired(first, forms)
        missed = check_modes(best.form.sampled, best.density, best.draws, record, settings.seed)
        pooled = best.pooled(model)
    values = {name: one.reshape(settings.chains, settings.draws, *one.shape[1:]) for name, one in pooled.items()}
    notes = (*form_notes(model, best.form), *repair_notes(first, best), *best.draws.notes, *missed)
    return Posterior(model, "nuts", values, settings.seed, best.draws.stats, notes)


def _as_written(model: ir.Model, settings: Settings) -> Posterior:
    density = Density(lowered(model, idiomatic=True))
    draws = sample_with_pymc(density, settings)
    missed = check_modes(model, density, draws, [], settings.seed)
    return Posterior(model, "nuts", by_name(model, draws), settings.seed, draws.stats, (*draws.notes, *missed))


def _short(settings: Settings) -> Settings:
    return replace(settings, chains=2, tune=PILOT_TUNE, draws=PILOT_DRAWS, progress=None)


def _stalls_at_a_jump(model: ir.Model, settings: Settings, record: Record) -> bool:
    """A comparison need not break the density: `(x > c) * (x - c)` only bends it."""
    if ir.first_jump(model) is None:
        return False
    pilot = _first_run(model, rewrites.forms(model), _short(settings), record)
    return bool(pilot.draws.stats["reached_max_treedepth"].mean() > 0.25)


def _forms(model: ir.Model, settings: Settings, record: Record) -> Iterator[rewrites.Form]:
    """Where a short run would give a better form than any that the model alone suggests, that one comes first."""
    forms = rewrites.forms(model)
    likeliest = next(forms)
    if rewrites.can_learn(model, likeliest):
        pilot = run(likeliest, _short(settings), record)
        yield rewrites.learnt_form(model, pilot.pooled(model), pointwise_function)
    yield likeliest
    yield from forms


def _first_run(model: ir.Model, forms: Iterator[rewrites.Form], settings: Settings, record: Record) -> Run:
    try:
        return run(next(forms), settings, record)
    except SpecError:  # As written, it either starts or is refused in the user's own names.
        return run(rewrites.Form(model, compressed=False), settings, record)
