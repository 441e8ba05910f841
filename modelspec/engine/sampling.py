"""NUTS on a PyMC model."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial

import numpy as np
import pymc as pm

from modelspec.engine.blas import one_blas_thread
from modelspec.engine.chains import Callback, Chain, Length, Trace, compiled_callbacks, run_chains, tape_callbacks
from modelspec.engine.density import Density, Floats
from modelspec.engine.machine.loading import load_machine
from modelspec.engine.planning.modes import from_modes, missed_share, weighty_peaks
from modelspec.engine.planning.pilots import LONGEST_TUNING, from_pilots
from modelspec.engine.planning.plans import Plan, across_jumps, as_they_are
from modelspec.engine.planning.top_level import from_top_level
from modelspec.engine.settings import Draws, Settings
from modelspec.engine.starts import find_starts
from modelspec.messages import Finding, Problem, SpecError, listing

_MOST_MISSED = 0.02


def sample(model: pm.Model | Density, settings: Settings) -> Draws:
    """Given a `Density`, the model is not traced again."""
    load_machine(settings.announce)
    density = model if isinstance(model, Density) else Density(model)
    with one_blas_thread(), np.errstate(all="ignore"):
        trace, missed = _trace(density, settings)
    values = density.constrain(trace.points.reshape(-1, density.size))
    if endless := [f"`{name}`" for name, draws in values.items() if not np.isfinite(draws).all()]:
        message = f"The draws of {listing(endless)} grew without limit: neither the priors nor the data hold them."
        raise SpecError(
            Problem("improper-posterior", message, fix="Use a proper prior, such as a Normal or Exponential.")
        )
    return Draws(
        {name: draws.reshape(settings.chains, settings.draws, *draws.shape[1:]) for name, draws in values.items()},
        trace.stats,
        tuple(_notes(density, missed)),
    )


def _notes(density: Density, missed: float) -> Iterator[Finding]:
    if not density.on_tape:
        yield Finding("engine-compiled", "note", _why_compiled(density))
    if missed > _MOST_MISSED:
        message = (
            f"The posterior has separate modes, and the chains missed about {missed:.0%} of it, so the draws can't be "
            "trusted. Choose priors that keep to one mode, or fit each alternative as a model of its own."
        )
        yield Finding("sampler-missed-mode", "fail", message)


def _trace(density: Density, settings: Settings) -> tuple[Trace, float]:
    """The run, and the share of the posterior that it is known to have missed."""
    rng = np.random.default_rng(settings.seed)
    starts = find_starts(density, settings.chains, rng)
    runs = _Runs(density, settings, rng)
    plan = _plan(density, starts, settings, runs, rng)
    target_accept = settings.target_accept or plan.target_accept
    length = Length(_tune(settings, plan.tune), settings.draws, target_accept, scales_from_gradient=not settings.jumps)
    trace = runs.run(plan.chains, length)
    return trace, missed_share(plan.modes, trace.points)


def _plan(density: Density, starts: Floats, settings: Settings, runs: "_Runs", rng: np.random.Generator) -> Plan:
    if settings.jumps:
        return across_jumps(starts)
    if not density.on_tape:
        return as_they_are(starts)
    peaks = weighty_peaks(density, starts, rng)
    modes = tuple(peak for peak in peaks if peak.reached)
    if plan := from_modes(density, peaks, len(starts), rng):
        return replace(plan, modes=modes)
    if len(modes) > 1:
        starts = np.resize([mode.point for mode in modes], starts.shape)
    pilot = partial(runs.run, still_to_come=settings.draws + _tune(settings, LONGEST_TUNING))
    plan = from_pilots(density, from_top_level(density, starts, rng), pilot)
    # Far from normal, draws need not come near a mode. So leave it to R-hat wherever each has a chain.
    return replace(plan, modes=modes) if len(modes) > len(starts) else plan


def _tune(settings: Settings, planned: int) -> int:
    return planned if settings.tune is None else max(1, settings.tune)  # nutpie can't do without


class _Runs:
    """Pilot runs and the main one, which report their progress as a whole."""

    def __init__(self, density: Density, settings: Settings, rng: np.random.Generator) -> None:
        self._new_callback = _callbacks(density, settings)
        self._settings, self._rng, self._done = settings, rng, 0

    def run(self, chains: list[Chain], length: Length, still_to_come: int = 0) -> Trace:
        before, progress = self._done, self._settings.progress or (lambda done, total: None)
        self._done += len(chains) * (length.tune + length.draws)
        total = self._done + len(chains) * still_to_come
        cores = self._settings.cores
        return run_chains(chains, self._new_callback, length, self._rng, cores, lambda n: progress(before + n, total))


def _callbacks(density: Density, settings: Settings) -> Callable[[], Callback]:
    if density.program is not None:
        return tape_callbacks(density.program)
    if settings.announce is not None:
        settings.announce(_why_compiled(density))
    return compiled_callbacks(density.model)


def _why_compiled(density: Density) -> str:
    return f"This model has to be compiled, which is slower, because the fast engine lacks {density.lacks}."
