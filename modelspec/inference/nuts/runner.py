"""Makes the runs of one fit as they are asked for, and keeps a record of each."""

from dataclasses import dataclass, field

import numpy as np

from modelspec.engine.chains import Chain, Length, Trace
from modelspec.inference.nuts.planning.plans import LONGEST_TUNING, Plan
from modelspec.inference.nuts.runs import Run, Sampler
from modelspec.inference.run_record import Attempt, Purpose, RunRecord
from modelspec.inference.settings import Settings
from modelspec.messages import Problem, SpecError, listing


@dataclass
class Runner:
    """`across_jumps` says that the density jumps, so that its gradient is no guide to its scales."""

    settings: Settings
    across_jumps: bool = False
    records: list[RunRecord] = field(default_factory=list)

    def run(self, sampler: Sampler, plan: Plan, attempt: Attempt) -> Run:
        """A run of as many draws as the sampler's settings ask for."""
        length = self.length(sampler.settings, plan, attempt, sampler.settings.draws)
        return self._recorded(_require_finite(sampler.run(plan, length, attempt)))

    def run_of(self, sampler: Sampler, trace: Trace, plan: Plan, length: Length, attempt: Attempt) -> Run:
        """A run that is put together from the draws of others."""
        return self._recorded(_require_finite(sampler.run_of(trace, plan, length, attempt)))

    def pilot(self, sampler: Sampler, chains: list[Chain], length: Length, purpose: Purpose) -> Run:
        plan = Plan(chains, length.tune, length.target_accept)
        still_to_come = sampler.settings.draws + _tune(sampler.settings, LONGEST_TUNING)
        return self._recorded(sampler.run(plan, length, Attempt(purpose), still_to_come))

    def length(self, settings: Settings, plan: Plan, attempt: Attempt, kept: int) -> Length:
        """Of chains that are to keep `kept` draws each. The user's own choices stand."""
        return Length(
            _tune(settings, plan.tune),
            kept * attempt.thinning,
            settings.target_accept or attempt.target_accept or plan.target_accept,
            scales_from_gradient=not self.across_jumps,
        )

    def announce(self, text: str) -> None:
        if self.settings.announce:
            self.settings.announce(text)

    def _recorded(self, run: Run) -> Run:
        self.records.append(run.record)
        return run


def _tune(settings: Settings, planned: int) -> int:
    return planned if settings.tune is None else max(1, settings.tune)  # nutpie can't do without


def _require_finite(run: Run) -> Run:
    if endless := [f"`{name}`" for name, draws in run.draws.values.items() if not np.isfinite(draws).all()]:
        message = f"The draws of {listing(endless)} grew without limit: neither the priors nor the data hold them."
        fix = "Use a proper prior, such as a Normal or Exponential."
        raise SpecError(Problem("improper-posterior", message, fix=fix))
    return run
