"""NUTS on a PyMC model."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np
import pymc as pm

from modelspec.engine.blas import one_blas_thread
from modelspec.engine.chains import Callback, Chain, Length, Trace, compiled_callbacks, run_chains, tape_callbacks
from modelspec.engine.density import Density, Floats
from modelspec.engine.machine.loading import load_machine
from modelspec.inference.modes.search import find_peaks, weighty
from modelspec.inference.modes.starts import find_starts
from modelspec.inference.nuts.planning.near_normal import from_modes
from modelspec.inference.nuts.planning.pilots import LONGEST_TUNING, from_pilots
from modelspec.inference.nuts.planning.plans import MOST_WHITENED, Plan, across_jumps, as_they_are
from modelspec.inference.nuts.planning.top_level import from_top_level
from modelspec.inference.settings import Draws, Settings
from modelspec.messages import Finding, Problem, SpecError, listing

_SEEN = 10  # draws of each chain that are kept as a record of where it went


def sample(model: pm.Model | Density, settings: Settings) -> Draws:
    """Given a `Density`, the model is not traced again."""
    load_machine(settings.announce)
    density = model if isinstance(model, Density) else Density(model)
    with one_blas_thread(), np.errstate(all="ignore"):
        trace, plan, seen = _trace(density, settings)
    values = density.constrain(trace.points.reshape(-1, density.size))
    if endless := [f"`{name}`" for name, draws in values.items() if not np.isfinite(draws).all()]:
        message = f"The draws of {listing(endless)} grew without limit: neither the priors nor the data hold them."
        raise SpecError(
            Problem("improper-posterior", message, fix="Use a proper prior, such as a Normal or Exponential.")
        )
    return Draws(
        {name: draws.reshape(settings.chains, settings.draws, *draws.shape[1:]) for name, draws in values.items()},
        trace.stats,
        trace.points,
        notes=() if density.on_tape else (Finding("engine-compiled", "note", _why_compiled(density)),),
        modes=plan.modes,
        searched=plan.near_normal,
        seen=density.constrain(seen),
    )


def _trace(density: Density, settings: Settings) -> tuple[Trace, Plan, Floats]:
    """The run, its plan, and some of the places that either reached."""
    rng = np.random.default_rng(settings.seed)
    starts = find_starts(density, settings.chains, rng)
    runs = _Runs(density, settings, rng)
    plan = _plan(density, starts, settings, runs, rng)
    target_accept = settings.target_accept or plan.target_accept
    length = Length(_tune(settings, plan.tune), settings.draws, target_accept, scales_from_gradient=not settings.jumps)
    trace = runs.run(plan.chains, length)
    return trace, plan, np.vstack([*runs.seen, *(mode.point for mode in plan.modes)])


def _plan(density: Density, starts: Floats, settings: Settings, runs: "_Runs", rng: np.random.Generator) -> Plan:
    if settings.jumps:
        return across_jumps(starts)
    if not density.on_tape:
        return as_they_are(starts)
    peaks = weighty(find_peaks(density, starts, rng)) if density.size <= MOST_WHITENED else []
    modes = tuple(peak for peak in peaks if peak.reached)
    if plan := from_modes(density, peaks, len(starts), rng):
        return replace(plan, modes=modes, near_normal=len(modes) == len(peaks))
    if len(modes) > 1:
        starts = np.resize([mode.point for mode in modes], starts.shape)
    pilot = partial(runs.run, still_to_come=settings.draws + _tune(settings, LONGEST_TUNING))
    plan = from_pilots(density, from_top_level(density, starts, rng), pilot)
    return replace(plan, modes=modes)


def _tune(settings: Settings, planned: int) -> int:
    return planned if settings.tune is None else max(1, settings.tune)  # nutpie can't do without


class _Runs:
    """Pilot runs and the main one, which report their progress as a whole."""

    def __init__(self, density: Density, settings: Settings, rng: np.random.Generator) -> None:
        self._new_callback = _callbacks(density, settings)
        self._settings, self._rng, self._done = settings, rng, 0
        self.seen: list[Floats] = []

    def run(self, chains: list[Chain], length: Length, still_to_come: int = 0) -> Trace:
        before, progress = self._done, self._settings.progress or (lambda done, total: None)
        self._done += len(chains) * (length.tune + length.draws)
        total = self._done + len(chains) * still_to_come
        cores = self._settings.cores
        trace = run_chains(chains, self._new_callback, length, self._rng, cores, lambda n: progress(before + n, total))
        self.seen.append(np.concatenate(trace.points[:, :: 1 + length.draws // _SEEN]))
        return trace


def _callbacks(density: Density, settings: Settings) -> Callable[[], Callback]:
    if density.program is not None:
        return tape_callbacks(density.program)
    if settings.announce is not None:
        settings.announce(_why_compiled(density))
    return compiled_callbacks(density.model)


def _why_compiled(density: Density) -> str:
    return f"This model has to be compiled, which is slower, because the fast engine lacks {density.lacks}."
