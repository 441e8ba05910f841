"""One run of the sampler on one form of a model, and how well it went."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from modelspec import ir, rewrites
from modelspec.engine.density import Density
from modelspec.engine.graphs import graph_work
from modelspec.inference.nuts.sampling import sample
from modelspec.inference.settings import Draws, Settings
from modelspec.pymc_backend import lower
from modelspec.stats.random_streams import generator

type Record = list[Mapping[str, NDArray[np.float64]]]  # `Draws.seen` of every run so far, kept or not

BATCHES = 10  # of each chain, for a quick estimate of its efficiency


@dataclass(frozen=True, eq=False)
class Run:
    """`draws` are one in every `thinning` of those made. All the runs of a fit add to one `record`."""

    form: rewrites.Form
    density: Density
    settings: Settings
    draws: Draws
    record: Record
    thinning: int = 1

    @cached_property
    def divergences(self) -> int:
        return int(self.draws.stats["diverging"].sum())

    @property
    def divergent_share(self) -> float:
        return self.divergences / self.draws.stats["diverging"].size

    @cached_property
    def efficiency(self) -> float:
        """Effective draws for each draw, of the element that has fewest."""
        return min(map(_efficiency, self.draws.values.values()))

    def again(self, thinning: int, target_accept: float | None) -> "Run":
        """A draw that is kept counts as divergent if any that it stands for was."""
        settings = replace(self.settings, target_accept=target_accept)
        made = sample(self.density, replace(settings, draws=settings.draws * thinning))
        self.record.append(made.seen)
        values = {name: np.ascontiguousarray(one[:, ::thinning]) for name, one in made.values.items()}
        stats = {name: one[:, ::thinning] for name, one in made.stats.items()}
        stats["diverging"] = made.stats["diverging"].reshape(settings.chains, -1, thinning).any(axis=-1)
        kept = replace(made, values=values, stats=stats, points=made.points[:, ::thinning].copy())
        return Run(self.form, self.density, settings, kept, self.record, thinning)

    def pooled(self, written: ir.Model) -> dict[str, NDArray[np.float64]]:
        """The draws of the written model's parameters."""
        drawn = {name: one.reshape(-1, *one.shape[2:]) for name, one in by_name(self.form.sampled, self.draws).items()}
        completed = self.form.completed(drawn, generator(self.settings.seed, "effects"))
        return rewrites.recover(written, self.form.model, completed)


def run(form: rewrites.Form, settings: Settings, record: Record) -> Run:
    density = Density(lowered(form.sampled))
    draws = sample(density, settings)
    record.append(draws.seen)
    return Run(form, density, settings, draws, record)


def lowered(model: ir.Model, idiomatic: bool = False) -> Any:
    with graph_work():
        return lower(model, deterministics=idiomatic).pymc


def by_name(model: ir.Model, draws: Draws) -> dict[str, NDArray[np.float64]]:
    return {parameter.name: draws.values[ir.stored_name(parameter.name)] for parameter in model.parameters}


def _efficiency(draws: NDArray[np.float64]) -> float:
    """From the means of batches of draws, which also differ if chains do."""
    chains, length = len(draws), draws.shape[1] // BATCHES
    if length < 2:
        return 1.0
    batches = draws[:, : length * BATCHES].reshape(chains * BATCHES, length, -1)
    with np.errstate(all="ignore"):
        between, overall = batches.mean(axis=1).var(axis=0, ddof=1), batches.var(axis=(0, 1))
        moving = overall > (1e-12 * batches[0, 0]) ** 2
        return float(np.nanmin(overall / (length * between), initial=1.0, where=moving))
