"""Run chains with nutpie. This file alone uses the names that nutpie doesn't promise to keep.

Each chain is a sampler of its own, with its own workspace, so no number of cores can change a draw.
"""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import FIRST_EXCEPTION, CancelledError, ThreadPoolExecutor, wait
from dataclasses import dataclass, replace
from importlib.machinery import PathFinder
from importlib.util import find_spec, module_from_spec
from typing import Any

import numpy as np
import pymc as pm
from numpy.typing import NDArray

from modelspec.engine.density import Floats
from modelspec.engine.graphs import graph_work
from modelspec.engine.machine.codes import Frame
from modelspec.engine.machine.loading import load_machine
from modelspec.engine.runner import Workspace, run
from modelspec.engine.tape.program import Program
from modelspec.engine.whitening import Whitening
from modelspec.messages import Problem, SpecError
from modelspec.process import usable_cores


def _nutpie_extension() -> Any:
    """nutpie's compiled sampler alone. Its package would import ArviZ and Matplotlib, which takes over a second."""
    package: Any = find_spec("nutpie")
    spec: Any = PathFinder.find_spec("nutpie._lib", package.submodule_search_locations)
    extension = module_from_spec(spec)
    spec.loader.exec_module(extension)
    return extension


_lib = _nutpie_extension()

_SECONDS_BETWEEN_REPORTS = 0.1
STATS = {  # ArviZ's names for nutpie's
    "diverging": "diverging",
    "energy": "energy",
    "tree_depth": "depth",
    "reached_max_treedepth": "maxdepth_reached",
    "n_steps": "n_steps",
    "step_size": "step_size",
    "lp": "logp",
    "acceptance_rate": "mean_tree_accept",
}


@dataclass(frozen=True, eq=False)
class Callback:
    """A C function for a log density and the data to call it with. `owner` keeps both alive."""

    address: int
    data: int
    frame: NDArray[np.int64]
    owner: Any


@dataclass(frozen=True, eq=False)
class Interlude:
    """After `every` so many draws, `move` takes a point to another by a rule that keeps the posterior as it is."""

    every: int
    move: Callable[[Floats, np.random.Generator], Floats]


@dataclass(frozen=True, eq=False)
class Chain:
    """`start` is in whitened coordinates.

    If it `holds_scales`, those of the whitening are not tuned. Only such a chain on a tape can have an `interlude`.
    """

    whitening: Whitening
    start: Floats
    holds_scales: bool = False
    interlude: Interlude | None = None


@dataclass(frozen=True)
class Length:
    """Of each chain, and of its steps and trajectories."""

    tune: int
    draws: int
    target_accept: float
    depth: int = 10
    scales_from_gradient: bool = True  # and not from the draws alone


@dataclass(frozen=True, eq=False)
class Trace:
    """Unconstrained points as (chain, draw, coordinate) and statistics as (chain, draw), after tuning."""

    points: Floats
    stats: dict[str, NDArray]


def tape_callbacks(program: Program) -> Callable[[], Callback]:
    def new_callback() -> Callback:
        workspace = Workspace(program)
        return Callback(load_machine().log_density.address, workspace.frame.ctypes.data, workspace.frame, workspace)

    return new_callback


def compiled_callbacks(model: pm.Model) -> Callable[[], Callback]:
    """Compiles the model. Its callback knows nothing of whitening, so chains must keep their coordinates."""
    with graph_work():
        from nutpie import compile_pymc_model

        compiled = compile_pymc_model(model, var_names=[])
    address, data = compiled.compiled_logp_func.address, compiled.user_data.ctypes.data
    return lambda: Callback(address, data, np.zeros(len(Frame), dtype=np.int64), compiled)


def run_chains(
    chains: Sequence[Chain],
    new_callback: Callable[[], Callback],
    length: Length,
    rng: np.random.Generator,
    cores: int | None,
    report: Callable[[int], None],
) -> Trace:
    """`report` is given the number of draws so far, on the calling thread."""
    callbacks = [new_callback() for _ in chains]
    seeds = rng.integers(2**63, size=len(chains)).tolist()
    points = np.empty((len(chains), length.draws, chains[0].start.size))
    with ThreadPoolExecutor(cores or usable_cores()) as pool:
        try:
            runs = [pool.submit(_run, *each, length) for each in zip(chains, callbacks, seeds, points, strict=True)]
            unfinished = set(runs)
            while unfinished:
                finished, unfinished = wait(unfinished, _SECONDS_BETWEEN_REPORTS, FIRST_EXCEPTION)
                for future in finished:
                    future.result()
                report(sum(int(callback.frame[Frame.DRAWS_DONE]) for callback in callbacks))
        finally:  # on Ctrl-C, every chain stops at its next gradient
            for callback in callbacks:
                callback.frame[Frame.STOP] = 1
    return Trace(points, {name: np.stack([future.result()[name] for future in runs]) for name in STATS})


def _run(chain: Chain, callback: Callback, seed: int, points: Floats, length: Length) -> dict[str, NDArray]:
    """Fills `points`, and gives the statistics."""
    callback.frame[[Frame.TUNE, Frame.POINTS]] = length.tune, points.ctypes.data
    if chain.interlude is None:
        stretches = [_stretch(chain, callback, _settings(chain, seed, length), points)]
    else:
        stretches = list(_with_interludes(chain, chain.interlude, callback, seed, points, length))
    assert callback.frame[Frame.DRAWS_DONE] == length.tune + length.draws
    return {name: np.concatenate([stats[name] for stats in stretches])[length.tune :] for name in STATS}


def _with_interludes(
    chain: Chain, interlude: Interlude, callback: Callback, seed: int, points: Floats, length: Length
) -> Iterator[dict[str, NDArray]]:
    """nutpie can't be moved while it runs, so each stretch is a sampler of its own, with the first one's step."""
    rng, every = np.random.default_rng(seed), interlude.every
    first = replace(length, draws=min(every, length.draws))
    yield (tuned := _stretch(chain, callback, _settings(chain, seed, first), points))
    step = tuned["mean_step_size"][-1]
    for done in range(every, length.draws, every):
        if callback.frame[Frame.STOP]:
            raise CancelledError
        moved = replace(chain, start=chain.whitening.from_points(interlude.move(points[done - 1], rng)))
        # nutpie can't do without tuning. With nothing left to tune, that draw is as good as the rest, and is kept.
        own = replace(length, tune=1, draws=min(every, length.draws - done) - 1)
        settings = _settings(chain, int(rng.integers(2**63)), own)
        settings.update({"step_size_adapt_method": str(step)})
        yield _stretch(moved, callback, settings, points)


def _settings(chain: Chain, seed: int, length: Length) -> Any:
    settings = _lib.PyNutsSettings.Diag(seed)
    settings.update({"num_chains": 1, "num_tune": length.tune, "num_draws": length.draws})
    settings.update({"target_accept": length.target_accept, "maxdepth": length.depth})
    settings.update({"use_grad_based_mass_matrix": length.scales_from_gradient})
    if chain.holds_scales:
        nested = settings.as_dict()["settings"]
        nested["adapt_options"]["step_size_window"] = 1.0  # the share of the tuning in which only the step changes
        settings.update_settings(nested)
    return settings


def _stretch(chain: Chain, callback: Callback, settings: Any, points: Floats) -> dict[str, NDArray]:
    """One sampler's statistics. nutpie's energy has the logs of its scales in it, which a stretch must not change."""
    log_stretch = 0.0
    if chain.holds_scales:
        factors = _cancelling_factors(chain, callback.owner)
        chain, log_stretch = Chain(chain.whitening.stretched(factors), chain.start / factors), np.log(factors).sum()
    model = _model(chain, callback, points)
    sampler = _lib.PySampler.from_pymc(settings, 1, model, _lib.ProgressType.none(), None, 1000, _lib.PyStorage.arrow())
    while not _has_finished(sampler):
        if callback.frame[Frame.STOP]:
            sampler.abort()
            raise CancelledError
    _, (table,) = sampler.take_results().get_arrow_trace()
    columns = STATS | {"mean_step_size": "step_size_bar"}
    stats = {name: table.column(column).to_numpy() for name, column in columns.items()}
    return stats | {"energy": stats["energy"] + log_stretch}


def _cancelling_factors(chain: Chain, workspace: Workspace) -> Floats:
    """nutpie takes no scales, and starts from 1 / sqrt|slope|. Stretching each coordinate by |slope| cancels that."""
    gradient = run(workspace.program, chain.whitening.to_points(chain.start)[None], workspace)[0, 1:]
    sizes = np.abs(chain.whitening.slopes(gradient))
    return np.where(sizes > 0, sizes, 1.0)


def _has_finished(sampler: Any) -> bool:
    """Returns as soon as it does."""
    try:
        sampler.wait(_SECONDS_BETWEEN_REPORTS)
    except TimeoutError:
        return False
    except RuntimeError as error:
        if "initialization points failed" not in str(error):
            raise
        message = "The sampler can't start: the density or its slope is not finite where a chain was to begin."
        fix = "Narrow any prior that allows extreme values, such as a wide one on a log."
        raise SpecError(Problem("cannot-start", message, fix=fix)) from error
    return True


def _model(chain: Chain, callback: Callback, points: Floats) -> Any:
    size, whitening, frame = chain.start.size, chain.whitening, callback.frame
    frame[Frame.SHIFT :] = (
        whitening.shift.ctypes.data,
        whitening.scales.ctypes.data,
        whitening.dense.size,
        whitening.dense.ctypes.data,
        whitening.columns.ctypes.data,
    )
    sizes: dict[str, int] = {}
    return _lib.PyMcModel(
        _lib.LogpFunc(callback.address, callback.data, callback),
        _lib.ExpandFunc(size, 1, load_machine().record_draw.address, frame.ctypes.data, (chain, callback, points)),
        _lib.PyVariable.new_variables(["x"], ["float64"], [(1,)], sizes, {}),
        size,
        sizes,
        {},
        lambda _: chain.start.copy(),
        None,
    )
