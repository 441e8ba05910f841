"""Draws by NUTS: from the form of the model that should sample best, and from others if it doesn't."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from modelspec import ir, rewrites
from modelspec.engine.blas import one_blas_thread
from modelspec.engine.density import Density
from modelspec.engine.graphs import graph_work
from modelspec.engine.reference import sample_with_pymc
from modelspec.engine.sampling import sample
from modelspec.engine.settings import Draws, Settings
from modelspec.lowering import lower
from modelspec.messages import Finding, SpecError, counted, listing
from modelspec.workflow.likelihood import pointwise_function
from modelspec.workflow.posterior import Posterior, generator

SMALLER_STEPS = (0.95, 0.99)  # target acceptance rates
LEAST_EFFICIENCY = 0.1  # effective draws for each draw
MANY_DIVERGENCES = 0.02  # a share of the draws that calls for another form, not just a smaller step
PILOT_TUNE, PILOT_DRAWS = 120, 30  # for a likelihood whose curvature has to be measured
BATCHES = 10  # of each chain, for a quick estimate of its efficiency


@dataclass(frozen=True, eq=False)
class _Run:
    form: rewrites.Form
    density: Density
    settings: Settings
    draws: Draws

    @cached_property
    def divergences(self) -> int:
        return int(self.draws.stats["diverging"].sum())

    @cached_property
    def efficiency(self) -> float:
        return min(map(_efficiency, self.draws.values.values()))

    @property
    def needs_another_form(self) -> bool:
        return self.efficiency < LEAST_EFFICIENCY or self.draws.stats["diverging"].mean() > MANY_DIVERGENCES

    @property
    def faults(self) -> float:
        """0 for a sound run. Each halving of the efficiency below its limit counts as 1% of draws diverging."""
        shortfall = max(0, np.log2(LEAST_EFFICIENCY / max(self.efficiency, 1e-6)))
        return self.draws.stats["diverging"].mean() + shortfall / 100


def sample_nuts(model: ir.Model, settings: Settings, optimize: bool = True) -> Posterior:
    """Without `optimize`, PyMC samples the model as written."""
    if not optimize:
        draws = sample_with_pymc(_lowered(model, idiomatic=True), settings)
        return Posterior(model, "nuts", _by_name(model, draws), settings.seed, draws.stats, draws.notes)
    with one_blas_thread():
        forms = _forms(model, settings)
        first = _first_run(model, forms, settings)
        best = _repaired(first, forms)
        shape = best.draws.stats["diverging"].shape
        values = {name: one.reshape(*shape, *one.shape[1:]) for name, one in _pooled(model, best).items()}
    notes = (*_form_notes(model, best.form), *_repair_notes(first, best), *best.draws.notes)
    return Posterior(model, "nuts", values, settings.seed, best.draws.stats, notes)


def _pooled(model: ir.Model, run: _Run) -> dict[str, NDArray[np.float64]]:
    """The draws of the written model's parameters."""
    sampled = {name: one.reshape(-1, *one.shape[2:]) for name, one in _by_name(run.form.sampled, run.draws).items()}
    return rewrites.recover(model, run.form.model, run.form.completed(sampled, generator(run.settings.seed, "effects")))


def _by_name(model: ir.Model, draws: Draws) -> dict[str, NDArray[np.float64]]:
    return {parameter.name: draws.values[ir.stored_name(parameter.name)] for parameter in model.parameters}


def _lowered(model: ir.Model, idiomatic: bool = False) -> Any:
    with graph_work():
        return lower(model, deterministics=idiomatic).pymc


def _run(form: rewrites.Form, settings: Settings) -> _Run:
    density = Density(_lowered(form.sampled))
    return _Run(form, density, settings, sample(density, settings))


def _forms(model: ir.Model, settings: Settings) -> Iterator[rewrites.Form]:
    """Where a short run would give a better form than any that the model alone suggests, that one comes first."""
    forms = rewrites.forms(model)
    likeliest = next(forms)
    if rewrites.can_learn(model, likeliest):
        pilot = _run(likeliest, replace(settings, chains=2, tune=PILOT_TUNE, draws=PILOT_DRAWS, progress=None))
        yield rewrites.learnt_form(model, _pooled(model, pilot), pointwise_function)
    yield likeliest
    yield from forms


def _first_run(model: ir.Model, forms: Iterator[rewrites.Form], settings: Settings) -> _Run:
    try:
        return _run(next(forms), settings)
    except SpecError:  # As written, it either starts or is refused in the user's own names.
        density = Density(_lowered(model))
        return _Run(rewrites.Form(model), density, settings, sample(density, settings))


def _repaired(best: _Run, others: Iterator[rewrites.Form]) -> _Run:
    """A few divergences get a smaller step first, and worse faults another form first."""
    settings = best.settings
    if best.faults and not best.needs_another_form:
        best = _with_smaller_steps(best)
    for form in others if best.faults else ():
        _announce(best, "in another form")
        try:
            run = _run(form, settings)
        except SpecError:
            continue
        best = min(best, run if run.needs_another_form else _with_smaller_steps(run), key=lambda one: one.faults)
        if not best.faults:
            break
    return _with_smaller_steps(best) if best.needs_another_form else best


def _with_smaller_steps(best: _Run) -> _Run:
    """The user's own `target_accept` stands."""
    for target in SMALLER_STEPS if best.settings.target_accept is None else ():
        if not best.divergences:
            break
        _announce(best, "with a smaller step")
        settings = replace(best.settings, target_accept=target)
        run = replace(best, settings=settings, draws=sample(best.density, settings))
        if run.needs_another_form and run.faults > best.faults / 2:  # the step is not the cause
            return min(best, run, key=lambda one: one.faults)
        best = min(best, run, key=lambda one: one.faults)
    return best


def _efficiency(draws: NDArray[np.float64]) -> float:
    """The lowest of any element, from the means of batches of draws, which also differ if chains do."""
    chains, length = len(draws), draws.shape[1] // BATCHES
    if length < 2:
        return 1.0
    batches = draws[:, : length * BATCHES].reshape(chains * BATCHES, length, -1)
    with np.errstate(all="ignore"):
        between, overall = batches.mean(axis=1).var(axis=0, ddof=1), batches.var(axis=(0, 1))
        moving = overall > (1e-12 * batches[0, 0]) ** 2
        return float(np.nanmin(overall / (length * between), initial=1.0, where=moving))


def _fault(run: _Run) -> str:
    return f"had {counted(run.divergences, 'divergence')}" if run.divergences else "mixed slowly"


def _announce(run: _Run, how: str) -> None:
    if run.settings.announce:
        run.settings.announce(f"The sampler {_fault(run)}; sampling again {how}.")


def _repair_notes(first: _Run, best: _Run) -> Iterator[Finding]:
    changes = []
    if best.form is not first.form:
        changed = best.form.standardised or best.form.non_centred
        changes.append("in the non-centred form" if changed else "in the form that it is written in")
    if best.settings.target_accept != first.settings.target_accept:
        changes.append(f"with a smaller step (target_accept={best.settings.target_accept})")
    if changes:
        message = f"A first run {_fault(first)}, so the model was sampled again {listing(changes)}, and that run kept."
        yield Finding("sampler-repaired", "note", message)


def _form_notes(model: ir.Model, form: rewrites.Form) -> Iterator[Finding]:
    adapted = "each value centred or non-centred according to how much data it has"
    for names, how in ((form.standardised, f"with {adapted}"), (form.non_centred, "in non-centred form")):
        if shown := [one for one in model.shown if _stands_for(model, one, names)]:
            subject = f"{listing([f'`{one.name}`' for one in shown])} {'was' if len(shown) == 1 else 'were'}"
            message = f"{subject} sampled {how}. The posterior is that of the model as written."
            yield Finding("sampler-reparameterised", "note", message, shown[0].span.line)


def _stands_for(model: ir.Model, shown: ir.Parameter | ir.Definition, names: frozenset[str]) -> bool:
    if isinstance(shown, ir.Parameter):
        return shown.name in names
    return shown.is_parameter and not names.isdisjoint(model.ancestors(shown.value))
