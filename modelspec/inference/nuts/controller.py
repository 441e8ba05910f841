"""The one place that decides which runs a fit by NUTS makes: pilots, a first run, repairs, and a run for each mode."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from modelspec import ir, rewrites
from modelspec.engine.density import Density, Floats
from modelspec.inference.log_likelihood import pointwise_function
from modelspec.inference.modes.parts import mixed_parameters
from modelspec.inference.modes.sites import separate_chains
from modelspec.inference.nuts.all_modes import with_all_modes
from modelspec.inference.nuts.faults import all_faults, faults, has_mixed
from modelspec.inference.nuts.planner import first_draws, plan_and_run
from modelspec.inference.nuts.planning.between_parts import between_parts
from modelspec.inference.nuts.repairs import Tracing, mended, repaired
from modelspec.inference.nuts.runner import Runner
from modelspec.inference.nuts.runs import Run, Sampler, Traced
from modelspec.inference.run_record import Attempt, Record
from modelspec.inference.settings import Settings
from modelspec.messages import SpecError

MODEL_PILOT = Settings(chains=2, tune=120, draws=30)  # enough to reach the bulk, and to measure the likelihood there
DRAWS_FOR_PARTS = 200  # in each chain, for a mean to a twentieth of an sd
STALLED = 0.25  # a share of a pilot's draws at the limit on depth, which a density that only bends stays far below


class Controller:
    """Makes the runs of one fit. Each choice rests on the records of earlier runs, and none on a timing."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._runner = Runner(settings)

    def best_run(self, model: ir.Model, trace: Tracing) -> Run:
        """A run of the form of `model` that should sample best, or a better one if that has faults."""
        runner = self._runner
        runner.across_jumps = self._stalls_at_a_jump(model, trace)
        forms = self._forms(model, trace)
        form = next(forms)
        jumping = self._jumping_between_parts(form, trace)
        if jumping and has_mixed(jumping):
            return jumping
        first = self._run_or_as_written(model, form, trace, self._settings, Attempt("first"))
        if faults(first) and (len(first.plan.modes) > 1 or separate_chains(first.draws.points)):
            weighed = with_all_modes(runner, first)  # No repair would bring such chains together.
            if has_mixed(weighed):
                return weighed
        best = with_all_modes(runner, repaired(runner, model, first, forms, trace))
        return min(best, jumping or best, key=all_faults)

    def single_run(self, traced: Traced) -> Run:
        """A run with no repairs."""
        return with_all_modes(self._runner, plan_and_run(self._runner, traced, self._settings, Attempt("first")))

    def record(self, kept: Run) -> Record:
        return Record(tuple(self._runner.records), kept.record, self._runner.across_jumps)

    def _stalls_at_a_jump(self, model: ir.Model, trace: Tracing) -> bool:
        """A comparison need not break the density: `(x > c) * (x - c)` only bends it."""
        if ir.first_jump(model) is None:
            return False
        form = next(rewrites.forms(model))
        pilot = self._run_or_as_written(model, form, trace, self._short, Attempt("pilot for jumps"))
        return pilot.record.share_at_depth_limit > STALLED

    def _forms(self, model: ir.Model, trace: Tracing) -> Iterator[rewrites.Form]:
        """Where a pilot would give a better form than any that the model alone suggests, that one comes first."""
        forms = rewrites.forms(model)
        likeliest = next(forms)
        if rewrites.can_learn(model, likeliest):
            pilot = first_draws(self._runner, trace(likeliest), self._short, Attempt("pilot for a form"))
            yield rewrites.learnt_form(model, pilot.recovered(model), pointwise_function)
        yield likeliest
        yield from forms

    @property
    def _short(self) -> Settings:
        return replace(
            self._settings, chains=MODEL_PILOT.chains, tune=MODEL_PILOT.tune, draws=MODEL_PILOT.draws, progress=None
        )

    def _run_or_as_written(
        self, model: ir.Model, form: rewrites.Form, trace: Tracing, settings: Settings, attempt: Attempt
    ) -> Run:
        try:
            return plan_and_run(self._runner, trace(form), settings, attempt)
        except SpecError:  # As written, it either starts or is refused in the user's own names.
            return plan_and_run(self._runner, trace(rewrites.Form(model, compressed=False)), settings, attempt)

    @np.errstate(all="ignore")
    def _jumping_between_parts(self, form: rewrites.Form, trace: Tracing) -> Run | None:
        """A run that jumps between the parts of `Mixture` priors. None if there are none that NUTS would stick in."""
        runner = self._runner
        if runner.across_jumps or not mixed_parameters(form.sampled):
            return None
        sampler = Sampler(trace(form), self._settings)

        def pilot(model: ir.Model) -> tuple[Density, Floats]:
            traced = trace(rewrites.Form(model, compressed=False))
            run = plan_and_run(runner, traced, replace(self._short, draws=DRAWS_FOR_PARTS), Attempt("pilot for parts"))
            return run.density, run.draws.points.reshape(-1, run.density.size)

        try:
            plan = between_parts(form.sampled, sampler.traced.density, pilot, self._settings.chains, sampler.rng)
        except SpecError:
            return None
        if plan is None:
            return None
        return with_all_modes(runner, mended(runner, runner.run(sampler, plan, Attempt("first"))))
