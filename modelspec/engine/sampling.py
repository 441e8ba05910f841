"""NUTS on a PyMC model."""

from collections.abc import Callable
from functools import partial

import numpy as np
import pymc as pm

from modelspec.engine.blas import one_blas_thread
from modelspec.engine.chains import Callback, Chain, Length, Trace, compiled_callbacks, run_chains, tape_callbacks
from modelspec.engine.density import Density
from modelspec.engine.machine.loading import load_machine
from modelspec.engine.planning.modes import from_modes
from modelspec.engine.planning.pilots import LONGEST_TUNING, from_pilots
from modelspec.engine.planning.plans import Plan, across_jumps, as_they_are
from modelspec.engine.planning.top_level import from_top_level
from modelspec.engine.settings import Draws, Settings
from modelspec.engine.starts import find_starts
from modelspec.messages import Finding, Problem, SpecError, listing


def sample(model: pm.Model | Density, settings: Settings) -> Draws:
    """Given a `Density`, the model is not traced again."""
    load_machine(settings.announce)
    density = model if isinstance(model, Density) else Density(model)
    with one_blas_thread(), np.errstate(all="ignore"):
        trace = _trace(density, settings)
    values = density.constrain(trace.points.reshape(-1, density.size))
    if endless := [f"`{name}`" for name, draws in values.items() if not np.isfinite(draws).all()]:
        message = f"The draws of {listing(endless)} grew without limit: neither the priors nor the data hold them."
        raise SpecError(
            Problem("improper-posterior", message, fix="Use a proper prior, such as a Normal or Exponential.")
        )
    return Draws(
        {name: draws.reshape(settings.chains, settings.draws, *draws.shape[1:]) for name, draws in values.items()},
        trace.stats,
        () if density.on_tape else (Finding("engine-compiled", "note", _why_compiled(density)),),
    )


def _trace(density: Density, settings: Settings) -> Trace:
    rng = np.random.default_rng(settings.seed)
    starts = find_starts(density, settings.chains, rng)
    runs = _Runs(density, settings, rng)
    plan: Plan | None = across_jumps(starts) if settings.jumps else as_they_are(starts)
    if density.on_tape and not settings.jumps:
        plan = from_modes(density, starts, rng)
    if plan is None:
        still_to_come = settings.draws + _tune(settings, LONGEST_TUNING)
        plan = from_pilots(
            density, from_top_level(density, starts, rng), partial(runs.run, still_to_come=still_to_come)
        )
    target_accept = settings.target_accept or plan.target_accept
    length = Length(_tune(settings, plan.tune), settings.draws, target_accept, scales_from_gradient=not settings.jumps)
    return runs.run(plan.chains, length)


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
