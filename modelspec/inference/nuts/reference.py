"""PyMC's own sampler on the model as it stands: slow, and the standard that the engine is checked against."""

import logging
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import count

import numpy as np
import pymc as pm

from modelspec.engine.chains import STATS
from modelspec.engine.density import Density
from modelspec.engine.graphs import graph_work
from modelspec.engine.machine.loading import load_machine
from modelspec.inference.modes.starts import find_starts
from modelspec.inference.sampler_draws import Draws
from modelspec.inference.settings import Settings

_TUNE = 1000


def sample_with_pymc(model: pm.Model | Density, settings: Settings) -> Draws:
    """Chains run one after another: PyMC's parallel chains are processes, which need a `__main__` guard."""
    load_machine(settings.announce)
    density = model if isinstance(model, Density) else Density(model)
    model, rng = density.model, np.random.default_rng(settings.seed)
    starts = density.constrain(find_starts(density, settings.chains, rng))
    tune = _TUNE if settings.tune is None else settings.tune
    total, done = settings.chains * (tune + settings.draws), count(1)
    progress = settings.progress or (lambda done, total: None)
    with graph_work(), _quiet():
        result = pm.sample(
            draws=settings.draws,
            tune=tune,
            chains=settings.chains,
            cores=1,
            random_seed=rng,
            target_accept=settings.target_accept or 0.8,
            nuts_sampler="pymc",
            init="adapt_diag",
            initvals=[{name: each[chain] for name, each in starts.items()} for chain in range(settings.chains)],
            var_names=[rv.name for rv in model.free_RVs],
            progressbar=False,
            compute_convergence_checks=False,
            callback=lambda **_: progress(next(done), total),
            model=model,
        )
    if next(done) <= total:  # PyMC swallows Ctrl-C, and returns the draws so far
        raise KeyboardInterrupt
    values = {rv.name: result.posterior[rv.name].to_numpy() for rv in model.free_RVs}
    stats = {name: result.sample_stats[name].to_numpy() for name in STATS}
    points = density.unconstrain({name: np.concatenate(chains) for name, chains in values.items()})
    return Draws(values, stats, points.reshape(settings.chains, settings.draws, -1))


@contextmanager
def _quiet() -> Iterator[None]:
    logger = logging.getLogger("pymc")
    level = logger.level
    logger.setLevel(logging.CRITICAL)
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    finally:
        logger.setLevel(level)
