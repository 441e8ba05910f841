"""The one place that decides which runs a fit by NUTS makes: pilots, a first run, and repairs."""

import math
from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np

from modelspec import ir, rewrites
from modelspec.engine.chains import Chain, Length, Trace
from modelspec.engine.density import Density, Floats
from modelspec.inference.log_likelihood import pointwise_function
from modelspec.inference.modes.dynamic_starts import dynamic_starts
from modelspec.inference.modes.label_swaps import has_labels
from modelspec.inference.modes.landmarks import with_shorter_lengths
from modelspec.inference.modes.parts import mixed_parameters
from modelspec.inference.modes.search import find_peaks, weighty
from modelspec.inference.modes.sites import Site, separate_chains
from modelspec.inference.modes.starts import find_starts
from modelspec.inference.modes.weighing import Weigher
from modelspec.inference.nuts.notes import SAMPLING_MODES, sampling_again
from modelspec.inference.nuts.planning import plans
from modelspec.inference.nuts.planning.between_parts import between_parts
from modelspec.inference.nuts.planning.near_normal import from_modes
from modelspec.inference.nuts.planning.pilots import continued, least_jump, rewhitened
from modelspec.inference.nuts.planning.plans import Plan
from modelspec.inference.nuts.planning.top_level import from_top_level
from modelspec.inference.nuts.runs import Run, Sampler, Traced
from modelspec.inference.posterior import MOST_MISSED
from modelspec.inference.run_record import Attempt, Record, RunRecord
from modelspec.inference.settings import Settings
from modelspec.messages import Problem, SpecError, listing

type Tracing = Callable[[rewrites.Form], Traced]

# Pilots
MODEL_PILOT = Settings(chains=2, tune=120, draws=30)  # enough to reach the bulk, and to measure the likelihood there
DRAWS_FOR_PARTS = 200  # in each chain, for a mean to a twentieth of an sd
WHITENING_PILOT = Length(tune=100, draws=30, target_accept=0.8, depth=7)  # shallow, so that a bad one is cheap
STALLED = 0.25  # a share of a pilot's draws at the limit on depth, which a density that only bends stays far below
MOST_STEPS = 4.5  # for a draw, over the fourth root of the number of coordinates. A round normal's is about 3.
LEAST_JUMP = 0.7  # as `least_jump` measures it. Independent draws' is 2.
LENIENCIES = (1, 5)  # on those two, for each new whitening: a second is worth its cost only in a bad case
MOST_REWHITENED = 1500  # coordinates, past which the Hessians cost more than a slow run

FEWEST_TO_WEIGH = 2000  # draws of each mode, however few the user wants

# Repairs
SMALLER_STEPS = (0.95, 0.99)  # target acceptance rates
SMALLER_STEPS_ACROSS_JUMPS = (0.45, 0.6)
MANY_DIVERGENCES = 0.02  # a share of the draws that calls for another form, not just a smaller step
LEAST_EFFICIENCY = 0.1  # below this, 4,000 draws are worth under 400, and another form is tried
FAIR_EFFICIENCY = 0.16  # below this, the best run is made longer
STUCK_EFFICIENCY = 0.018  # chains that never meet score about 0.01, and length won't help them
MOST_THINNING = 8
MOST_WORK = 5e10  # multiply-adds in a lengthened run


class Controller:
    """Makes the runs of one fit. Each choice rests on the records of earlier runs, and none on a timing."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._runs: list[RunRecord] = []
        self._across_jumps = False

    def best_run(self, model: ir.Model, trace: Tracing) -> Run:
        """A run of the form of `model` that should sample best, or a better one if that has faults."""
        self._across_jumps = self._stalls_at_a_jump(model, trace)
        forms = self._forms(model, trace)
        form = next(forms)
        jumping = self._jumping_between_parts(form, trace)
        if jumping and _has_mixed(jumping):
            return jumping
        first = self._run_or_as_written(model, form, trace, self._settings, Attempt("first"))
        if _faults(first) and (len(first.plan.modes) > 1 or separate_chains(first.draws.points)):
            weighed = self._with_all_modes(first)  # No repair would bring such chains together.
            if _has_mixed(weighed):
                return weighed
        best = self._with_all_modes(self._repaired(first, forms, trace))
        return min(best, jumping or best, key=_all_faults)

    def single_run(self, traced: Traced) -> Run:
        """A run with no repairs."""
        return self._with_all_modes(self._plan_and_run(traced, self._settings, Attempt("first")))

    def record(self, kept: Run) -> Record:
        return Record(tuple(self._runs), kept.record, self._across_jumps)

    # Which form to sample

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
            pilot = self._plan_and_run(trace(likeliest), self._short, Attempt("pilot for a form"))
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
            return self._plan_and_run(trace(form), settings, attempt)
        except SpecError:  # As written, it either starts or is refused in the user's own names.
            return self._plan_and_run(trace(rewrites.Form(model, compressed=False)), settings, attempt)

    # How to sample one form

    def _plan_and_run(self, traced: Traced, settings: Settings, attempt: Attempt) -> Run:
        sampler = Sampler(traced, settings)
        return self._run(sampler, self._plan(sampler), attempt)

    @np.errstate(all="ignore")
    def _plan(self, sampler: Sampler) -> Plan:
        """Whitened at the modes if the posterior is near normal there, and otherwise by what pilots show."""
        density, rng = sampler.traced.density, sampler.rng
        starts = find_starts(density, sampler.settings.chains, rng)
        if self._across_jumps:
            return plans.across_jumps(starts)
        if not density.on_tape:
            return plans.as_they_are(starts)
        form = sampler.traced.form
        shorter = with_shorter_lengths(form.model, density, starts[0]) if form else []
        if form and (best := dynamic_starts(form.model, density, rng)):
            starts, shorter = np.resize(best[0], starts.shape), [*shorter, *best[1:]]
        peaks = (
            weighty(find_peaks(density, np.vstack([starts, *shorter]), rng, has_one=sampler.traced.has_one_mode))
            if density.size <= plans.MOST_WHITENED
            else []
        )
        modes = tuple(peak for peak in peaks if peak.reached)
        if plan := from_modes(density, peaks, len(starts), rng):
            return replace(plan, modes=modes, near_normal=len(modes) == len(peaks))
        if len(modes) > 1 or (modes and shorter):
            starts = np.resize([mode.point for mode in modes], starts.shape)
        return replace(self._plan_by_pilots(sampler, starts), modes=modes)

    def _plan_by_pilots(self, sampler: Sampler, starts: Floats) -> Plan:
        traced = sampler.traced
        pilot = self._best_pilot(sampler, from_top_level(traced.density, traced.top_level, starts, sampler.rng))
        return plans.far_from_normal(continued(pilot.plan.chains, pilot.draws.points))

    def _best_pilot(self, sampler: Sampler, chains: list[Chain]) -> Run:
        """If a pilot struggles, whiten by the mean curvature at its draws, unless that does plainly worse."""
        best = self._pilot(sampler, chains)
        if best.density.size > MOST_REWHITENED:
            return best
        for leniency in LENIENCIES:
            if not _struggled(best, leniency):
                break
            whitened = rewhitened(best.density, best.plan.chains, best.draws.points)
            if whitened is None:
                break
            trial = self._pilot(sampler, whitened)
            if _jump_for_a_step(trial) < _jump_for_a_step(best) / 2:
                break
            best = trial
        return best

    def _pilot(self, sampler: Sampler, chains: list[Chain]) -> Run:
        plan = Plan(chains, WHITENING_PILOT.tune, WHITENING_PILOT.target_accept)
        still_to_come = sampler.settings.draws + _tune(sampler.settings, plans.LONGEST_TUNING)
        pilot = sampler.run(plan, WHITENING_PILOT, Attempt("pilot for whitening"), still_to_come)
        self._runs.append(pilot.record)
        return pilot

    def _run(self, sampler: Sampler, plan: Plan, attempt: Attempt) -> Run:
        settings = sampler.settings
        length = Length(
            _tune(settings, plan.tune),
            settings.draws * attempt.thinning,
            settings.target_accept or attempt.target_accept or plan.target_accept,
            scales_from_gradient=not self._across_jumps,
        )
        run = sampler.run(plan, length, attempt)
        _require_finite(run)
        self._runs.append(run.record)
        return run

    # Separate modes

    @np.errstate(all="ignore")
    def _jumping_between_parts(self, form: rewrites.Form, trace: Tracing) -> Run | None:
        """A run that jumps between the parts of `Mixture` priors. None if there are none that NUTS would stick in."""
        if self._across_jumps or not mixed_parameters(form.sampled):
            return None
        sampler = Sampler(trace(form), self._settings)

        def pilot(model: ir.Model) -> tuple[Density, Floats]:
            traced = trace(rewrites.Form(model, compressed=False))
            run = self._plan_and_run(traced, replace(self._short, draws=DRAWS_FOR_PARTS), Attempt("pilot for parts"))
            return run.density, run.draws.points.reshape(-1, run.density.size)

        try:
            plan = between_parts(form.sampled, sampler.traced.density, pilot, self._settings.chains, sampler.rng)
        except SpecError:
            return None
        if plan is None:
            return None
        run = self._run(sampler, plan, Attempt("first"))
        return self._with_all_modes(self._long_enough(self._with_smaller_steps(run)))

    def _with_all_modes(self, run: Run) -> Run:
        """`run`, or where it misses or misjudges a mode, draws from a run for each, in their right proportions."""
        survey = run.surveyed(self.record(run).runs)
        run = replace(run, missed_share=survey.share)
        if not survey.sites or (run.plan.jumper and survey.share <= MOST_MISSED):
            return run
        chains, draws = self._settings.chains, self._settings.draws
        longer = replace(self._settings, draws=max(draws, math.ceil(FEWEST_TO_WEIGH / chains)))
        sampler, runs = Sampler(run.sampler.traced, longer), dict[Trace, Run]()

        def sample(site: Site) -> Trace:
            own = self._run(sampler, self._plan_at(sampler, site), Attempt("one mode"))
            own = self._long_enough(self._with_smaller_steps(own))
            runs[trace := Trace(own.draws.points, dict(own.draws.stats))] = own
            return trace

        form = sampler.traced.form
        can_climb = run.density.size <= plans.MOST_WHITENED and run.density.on_tape and not self._across_jumps
        labelled = form is not None and has_labels(form.sampled)
        weigher = Weigher(run.density, sample, lambda trace: runs[trace].surveyed(()).sites, can_climb, labelled)
        weigher.add(survey.sites)
        if not weigher.has_several:
            return run
        if self._settings.announce:
            self._settings.announce(SAMPLING_MODES)
        weighed = weigher.weigh((chains, draws), sampler.rng)
        if weighed is None:
            return replace(run, missed_share=math.nan) if survey.share else run
        length = Length(run.record.tune, draws, run.record.target_accept)
        whole = sampler.run_of(weighed.trace, run.plan, length, Attempt("all modes"))
        self._runs.append(whole.record)
        whole = replace(whole, weighed=weighed)
        if not weighed.relabelled:  # a check on the weights by other means, which would ask for every labelling
            whole = replace(whole, missed_share=whole.surveyed(self.record(whole).runs).share)
        return min(whole, run, key=_all_faults)

    @np.errstate(all="ignore")
    def _plan_at(self, sampler: Sampler, site: Site) -> Plan:
        density, starts = sampler.traced.density, np.tile(site.start, (sampler.settings.chains, 1))
        if self._across_jumps:
            return plans.across_jumps(starts)
        if not density.on_tape:
            return plans.as_they_are(starts)
        if site.peak and (plan := from_modes(density, [site.peak], len(starts), sampler.rng)):
            return plan
        return self._plan_by_pilots(sampler, starts)

    # What to do about a run with faults

    def _repaired(self, first: Run, other_forms: Iterator[rewrites.Form], trace: Tracing) -> Run:
        """A few divergences get a smaller step first, and worse faults another form first."""
        best = first
        if not _needs_another_form(best):
            best = self._with_smaller_steps(best)
        if _faults(best):
            best = self._in_other_forms(best, other_forms, trace)
        if _needs_another_form(best):
            best = self._with_smaller_steps(best)
        return self._long_enough(best)

    def _in_other_forms(self, best: Run, forms: Iterator[rewrites.Form], trace: Tracing) -> Run:
        for form in forms:
            self._announce(best, "in another form")
            try:
                other = self._plan_and_run(trace(form), self._settings, Attempt("another form"))
            except SpecError:
                continue
            if not _needs_another_form(other):
                other = self._with_smaller_steps(other)
            best = min(best, other, key=_faults)
            if not _faults(best):
                break
        return best

    def _with_smaller_steps(self, best: Run) -> Run:
        if self._settings.target_accept is not None:  # the user's own stands
            return best
        for target_accept in SMALLER_STEPS_ACROSS_JUMPS if self._across_jumps else SMALLER_STEPS:
            if not best.record.divergences:
                break
            self._announce(best, "with a smaller step")
            attempt = Attempt("smaller step", target_accept, best.record.attempt.thinning)
            other = self._run(best.sampler, best.plan, attempt)
            step_is_not_the_cause = _needs_another_form(other) and _faults(other) > _faults(best) / 2
            best = min(best, other, key=_faults)
            if step_is_not_the_cause:
                break
        return best

    def _long_enough(self, best: Run) -> Run:
        record = best.record
        if not STUCK_EFFICIENCY < record.efficiency < FAIR_EFFICIENCY or record.divergent_share > MANY_DIVERGENCES:
            return best
        affordable = MOST_WORK // (plans.step_cost(best.density) * record.mean_steps * record.draws)
        thinning = int(min(math.ceil(2 * FAIR_EFFICIENCY / record.efficiency), MOST_THINNING, affordable))
        if thinning < 2:
            return best
        self._announce(best, "for longer")
        longer = self._run(best.sampler, best.plan, Attempt("longer", record.attempt.target_accept, thinning))
        if longer.record.divergences > record.divergences:
            return self._with_smaller_steps(longer)
        return longer

    def _announce(self, faulty: Run, how: str) -> None:
        if self._settings.announce:
            self._settings.announce(sampling_again(faulty.record, how))


def _tune(settings: Settings, planned: int) -> int:
    return planned if settings.tune is None else max(1, settings.tune)  # nutpie can't do without


def _struggled(pilot: Run, leniency: float) -> bool:
    steps = pilot.record.mean_steps / pilot.density.size**0.25
    return steps > MOST_STEPS * leniency or least_jump(pilot.draws.points) < LEAST_JUMP / leniency


def _jump_for_a_step(pilot: Run) -> float:
    return least_jump(pilot.draws.points) / pilot.record.mean_steps


def _faults(run: Run) -> float:
    """0 for a run with none. Each halving of the efficiency below its limit counts as 1% of draws diverging."""
    halvings = math.log2(LEAST_EFFICIENCY / max(run.record.efficiency, 1e-6))
    return run.record.divergent_share + max(0, halvings) / 100


def _all_faults(run: Run) -> float:
    """Also the share of the posterior that is misplaced, where that is enough to fail a fit."""
    if run.missed_share <= MOST_MISSED:
        return _faults(run)
    return _faults(run) + np.nan_to_num(run.missed_share, nan=1.0)


def _has_mixed(run: Run) -> bool:
    """Whether it misplaces no mode, and has no fault that more draws wouldn't mend."""
    is_moving = run.record.efficiency > 2 * STUCK_EFFICIENCY and run.record.divergent_share <= MANY_DIVERGENCES / 2
    return is_moving and run.missed_share <= MOST_MISSED


def _needs_another_form(run: Run) -> bool:
    return run.record.efficiency < LEAST_EFFICIENCY or run.record.divergent_share > MANY_DIVERGENCES


def _require_finite(run: Run) -> None:
    if endless := [f"`{name}`" for name, draws in run.draws.values.items() if not np.isfinite(draws).all()]:
        message = f"The draws of {listing(endless)} grew without limit: neither the priors nor the data hold them."
        fix = "Use a proper prior, such as a Normal or Exponential."
        raise SpecError(Problem("improper-posterior", message, fix=fix))
