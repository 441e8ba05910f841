"""The step that the controller repeats: run some chains, and give back their draws with a record of them."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.random import Generator

from modelspec import ir, rewrites
from modelspec.engine.chains import Length, Trace, compiled_callbacks, run_chains, tape_callbacks
from modelspec.engine.density import Density, Floats
from modelspec.inference.layout import by_chain, pool
from modelspec.inference.missed_mass import survey_modes
from modelspec.inference.modes.concavity import is_log_concave
from modelspec.inference.modes.missed import Leads, Survey
from modelspec.inference.modes.weighing import Weighed
from modelspec.inference.nuts.planning.plans import Plan
from modelspec.inference.nuts.recovery import recovered
from modelspec.inference.run_record import Attempt, RunRecord
from modelspec.inference.sampler_draws import Draws
from modelspec.inference.settings import Settings
from modelspec.messages import Finding
from modelspec.stats.bridge import LogMass, log_mass
from modelspec.stats.random_streams import generator

BATCHES = 10  # of each chain, for a quick estimate of its efficiency
ELEMENTS = 256  # whose draws are copied at once
PLACES = 10  # draws of each chain that go in the record: enough to show a mode that it stayed in


@dataclass(frozen=True, eq=False)
class Traced:
    """A density to sample. `top_level` names the variables whose priors depend on no other.

    `form` is what it was lowered from. A model that was written in PyMC has none.
    """

    density: Density
    top_level: Collection[str]
    form: rewrites.Form | None = None

    @cached_property
    def has_one_mode(self) -> bool:
        """Whether that is certain, so that no search is needed."""
        return self.form is not None and is_log_concave(self.form.sampled)


@dataclass(frozen=True, eq=False)
class Run:
    """Draws, their record, and what it takes to make more.

    If they were dealt from separate modes, those are `weighed`. `missed_share` of the posterior is still misplaced.
    """

    draws: Draws
    record: RunRecord
    plan: Plan
    sampler: "Sampler"
    weighed: Weighed | None = None
    missed_share: float = 0.0

    @property
    def density(self) -> Density:
        return self.sampler.traced.density

    @property
    def form(self) -> rewrites.Form:
        assert self.sampler.traced.form is not None
        return self.sampler.traced.form

    def recovered(self, model: ir.Model, overwrite: bool = False) -> ir.Pooled:
        """The draws of the parameters of `model`, of which the run sampled one form.

        With `overwrite` they reuse the memory of the run's own draws, which must not be read again.
        """
        sampled = pool(self.draws.of_parameters(self.form.sampled))
        return recovered(model, self.form, sampled, generator(self.sampler.settings.seed, "effects"), overwrite)

    def surveyed(self, runs: Sequence[RunRecord]) -> Survey:
        """The modes that the draws miss or misjudge, by a search that also starts from where other `runs` went."""
        traced = self.sampler.traced
        if traced.has_one_mode:
            return Survey()
        seen = [run.places for run in runs if run is not self.record]
        if self.plan.modes:
            seen.append(self.density.constrain(np.array([mode.point for mode in self.plan.modes])))
        leads = Leads(traced.top_level, self.plan.modes, searched=self.plan.near_normal, jumps=self._is_by_jumps)
        model = traced.form.sampled if traced.form else None
        return survey_modes(model, self.density, self.draws, leads, seen, self.sampler.settings.seed)

    @property
    def _is_by_jumps(self) -> bool:
        return self.plan.jumper is not None and self.weighed is None

    def log_mass(self, rng: Generator) -> LogMass:
        """The integral of the density."""
        if self.weighed:
            return self.weighed.mass
        points = self.draws.points.reshape(-1, self.density.size)
        if self.plan.jumper:
            return self.plan.jumper.log_mass(points, rng)
        return log_mass(self.density.values_and_gradients, points, rng)


class Sampler:
    """Runs chains on one density, from one stream of random numbers. It makes no choices."""

    def __init__(self, traced: Traced, settings: Settings) -> None:
        self.traced, self.settings = traced, settings
        self.rng = np.random.default_rng(settings.seed)
        self._reported = 0
        self._notes: tuple[Finding, ...] = ()
        density = traced.density
        if density.program is not None:
            self._new_callback = tape_callbacks(density.program)
            return
        why = f"This model has to be compiled, which is slower, because the fast engine lacks {density.lacks}."
        self._notes = (Finding("engine-compiled", "note", why),)
        if settings.announce is not None:
            settings.announce(why)
        self._new_callback = compiled_callbacks(density.model)

    @np.errstate(all="ignore")
    def run(self, plan: Plan, length: Length, attempt: Attempt, still_to_come: int = 0) -> Run:
        """`still_to_come` is how many draws of each chain will follow a pilot, so that progress is shown as a whole."""
        before, chains = self._reported, len(plan.chains)
        after = before + chains * (length.tune + length.draws)
        self._reported = after if still_to_come else 0

        def report(done: int) -> None:
            if self.settings.progress is not None:
                self.settings.progress(before + done, after + chains * still_to_come)

        if plan.jumper:
            trace = plan.jumper.run(chains, length, report)
        else:
            trace = run_chains(plan.chains, self._new_callback, length, self.rng, self.settings.cores, report)
        return self.run_of(thinned(trace, length.draws // attempt.thinning), plan, length, attempt)

    def run_of(self, trace: Trace, plan: Plan, length: Length, attempt: Attempt) -> Run:
        density = self.traced.density
        values = by_chain(density.constrain(trace.points.reshape(-1, density.size)), trace.points.shape[:2])
        draws = Draws(values, trace.stats, trace.points, self._notes)
        return Run(draws, _record(self.traced, plan, length, attempt, draws), plan, self)


def thinned(trace: Trace, count: int) -> Trace:
    """`count` evenly spaced draws of each chain. One counts as divergent if any that it stands for was."""
    made = trace.points.shape[1]
    if count == made:
        return trace
    places = np.arange(count) * made // count
    stats = {name: values[:, places] for name, values in trace.stats.items()}
    stats["diverging"] = np.logical_or.reduceat(trace.stats["diverging"], places, axis=1)
    return Trace(trace.points.take(places, axis=1), stats)


def _record(traced: Traced, plan: Plan, length: Length, attempt: Attempt, draws: Draws) -> RunRecord:
    visited = np.concatenate(draws.points[:, :: 1 + draws.points.shape[1] // PLACES])
    return RunRecord(
        attempt,
        standardised=traced.form.standardised if traced.form else frozenset(),
        non_centred=traced.form.non_centred if traced.form else frozenset(),
        in_blocks=bool(traced.form and traced.form.sparse),
        tune=length.tune,
        target_accept=length.target_accept,
        draws=draws.stats["diverging"].size,
        divergences=int(draws.stats["diverging"].sum()),
        efficiency=min(_efficiency(block) for values in draws.values.values() for block in _in_blocks(values)),
        mean_steps=float(draws.stats["n_steps"].mean()),
        share_at_depth_limit=float(draws.stats["reached_max_treedepth"].mean()),
        places=traced.density.constrain(np.vstack([visited, *(mode.point for mode in plan.modes)])),
    )


def _in_blocks(draws: Floats) -> list[Floats]:
    """A variable's draws as (chain, draw, element), a few elements at a time."""
    flat = draws.reshape(*draws.shape[:2], -1)
    return [flat[..., start : start + ELEMENTS] for start in range(0, max(flat.shape[2], 1), ELEMENTS)]


def _efficiency(draws: Floats) -> float:
    """Effective draws for each draw, from the means of batches of draws, which also differ if chains do."""
    chains, length = len(draws), draws.shape[1] // BATCHES
    if length < 2:
        return 1.0
    batches = draws[:, : length * BATCHES].reshape(chains * BATCHES, length, -1)
    with np.errstate(all="ignore"):
        centred = batches - batches[0, 0]  # so that the squares keep their digits
        means = np.einsum("bde->be", centred) / length
        overall = np.einsum("bde,bde->e", centred, centred) / (len(means) * length) - means.mean(axis=0) ** 2
        between = means.var(axis=0, ddof=1)
        moving = overall > (1e-12 * batches[0, 0]) ** 2
        return float(np.nanmin(overall / (length * between), initial=1.0, where=moving))
