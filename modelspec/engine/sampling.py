"""NUTS on a PyMC model."""

from collections.abc import Callable
from functools import partial

import numpy as np
import nutpie
import pymc as pm

from modelspec.engine import preparation, whitening
from modelspec.engine.blas import one_blas_thread
from modelspec.engine.chains import Callback, Chain, run_chains
from modelspec.engine.density import Density
from modelspec.engine.graphs import graph_work
from modelspec.engine.machine.codes import Frame
from modelspec.engine.machine.loading import load_machine
from modelspec.engine.runner import Workspace
from modelspec.engine.settings import Draws, Settings
from modelspec.engine.starts import find_starts
from modelspec.engine.tape.program import Program
from modelspec.messages import Finding

_TUNE_AT_A_MODE, _TUNE = 200, 400
_TARGET_ACCEPT = 0.8


def sample(model: pm.Model | Density, settings: Settings) -> Draws:
    """Given a `Density`, the model is not traced again."""
    load_machine(settings.announce)
    density = model if isinstance(model, Density) else Density(model)
    rng = np.random.default_rng(settings.seed)
    with one_blas_thread():
        with np.errstate(all="ignore"):
            chains, tune = _prepared(density, settings, rng)
        tune = tune if settings.tune is None else settings.tune
        total = settings.chains * (tune + settings.draws)
        progress = settings.progress or (lambda done, total: None)
        options = {
            "num_tune": tune,
            "num_draws": settings.draws,
            "target_accept": settings.target_accept or _TARGET_ACCEPT,
        }
        new_callback = partial(_on_tape, density.program) if density.program else _compiled(density, settings)
        trace = run_chains(chains, new_callback, options, rng, settings.cores, lambda done: progress(done, total))
    values = density.constrain(trace.points.reshape(-1, density.size))
    return Draws(
        {name: draws.reshape(settings.chains, settings.draws, *draws.shape[1:]) for name, draws in values.items()},
        trace.stats,
        () if density.on_tape else (Finding("engine-compiled", "note", _why_compiled(density)),),
    )


def _prepared(density: Density, settings: Settings, rng: np.random.Generator) -> tuple[list[Chain], int]:
    starts = find_starts(density, settings.chains, rng)
    if not density.on_tape:
        origin = np.zeros(density.size)
        unchanged = whitening.of_block(origin, np.arange(0), np.empty((0, 0)))
        return [Chain(unchanged, start) for start in starts], _TUNE
    if chains := preparation.from_modes(density, starts, rng):
        return chains, _TUNE_AT_A_MODE
    return preparation.from_block(density, starts, rng), _TUNE


def _on_tape(program: Program) -> Callback:
    workspace = Workspace(program)
    return Callback(load_machine().log_density.address, workspace.frame.ctypes.data, workspace.frame, workspace)


def _compiled(density: Density, settings: Settings) -> Callable[[], Callback]:
    if settings.announce is not None:
        settings.announce(_why_compiled(density))
    with graph_work():
        compiled = nutpie.compile_pymc_model(density.model, var_names=[])
    address, data = compiled.compiled_logp_func.address, compiled.user_data.ctypes.data
    return lambda: Callback(address, data, np.zeros(len(Frame), dtype=np.int64), compiled)


def _why_compiled(density: Density) -> str:
    return f"This model has to be compiled, which is slower, because the fast engine lacks {density.lacks}."
