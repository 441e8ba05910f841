"""How to sample one form: whitened at its modes if it is near normal there, and otherwise by what pilots show."""

from dataclasses import dataclass, replace

import numpy as np

from modelspec.engine.chains import Interlude, Length
from modelspec.engine.density import Floats
from modelspec.inference.modes.climbing import Peak, climb
from modelspec.inference.modes.dynamic_starts import dynamic_starts
from modelspec.inference.modes.landmarks import with_shorter_lengths
from modelspec.inference.modes.search import find_peaks, weighty
from modelspec.inference.modes.sites import Site
from modelspec.inference.modes.starts import find_starts
from modelspec.inference.nuts.carrying_on import FEWEST_MEASURED, carried_on
from modelspec.inference.nuts.planning import plans
from modelspec.inference.nuts.planning.near_normal import from_modes
from modelspec.inference.nuts.planning.pilots import continued, least_jump, rewhitened
from modelspec.inference.nuts.planning.plans import Plan
from modelspec.inference.nuts.planning.top_level import LARGEST_BLOCK, from_top_level
from modelspec.inference.nuts.runner import Runner
from modelspec.inference.nuts.runs import Run, Sampler, Traced
from modelspec.inference.nuts.swaps import Swapper
from modelspec.inference.run_record import Attempt, Purpose
from modelspec.inference.settings import Settings
from modelspec.rewrites.reparameterise.wide_regressions import find_wide_regression

WHITENING_PILOT = Length(tune=100, draws=30, target_accept=0.8, depth=7)  # shallow, so that a bad one is cheap
APPROACH = replace(WHITENING_PILOT, tune=40, draws=20)  # where no whitening follows, so it only finds the bulk
SCALES_PILOT = Length(tune=60, draws=FEWEST_MEASURED, target_accept=0.85, depth=7)
WORK_BETWEEN_SWAPS = 5e7  # multiply-adds, of which a sweep and a new sampler cost about a quarter
FEWEST_BETWEEN_SWAPS = 4  # draws
MOST_STEPS = 4.5  # for a draw, over the fourth root of the number of coordinates. A round normal's is about 3.
LEAST_JUMP = 0.7  # as `least_jump` measures it. Independent draws' is 2.
LENIENCIES = (1, 5)  # on those two, for each new whitening: a second is worth its cost only in a bad case
MOST_REWHITENED = 1500  # coordinates, past which the Hessians cost more than a slow run


@dataclass(frozen=True, eq=False)
class _Outset:
    """What the density alone shows: where to start, any modes, and the whole plan if that needs no pilot."""

    starts: Floats
    modes: tuple[Peak, ...] = ()
    plan: Plan | None = None


def plan_and_run(runner: Runner, traced: Traced, settings: Settings, attempt: Attempt) -> Run:
    sampler = Sampler(traced, settings)
    outset = _outset(runner, sampler)
    plan = outset.plan or replace(_plan_by_pilots(runner, sampler, outset.starts), modes=outset.modes)
    return runner.run(sampler, plan, attempt)


def first_draws(runner: Runner, traced: Traced, settings: Settings, attempt: Attempt) -> Run:
    """As `plan_and_run` for a few rough draws, for which those of a pilot will do unless it struggled."""
    sampler = Sampler(traced, settings)
    outset = _outset(runner, sampler)
    if outset.plan:
        return runner.run(sampler, outset.plan, attempt)
    pilot = _best_pilot(runner, sampler, outset.starts, attempt.purpose)
    if _is_calm(pilot) and len(outset.modes) <= 1:
        return pilot
    return runner.run(sampler, replace(_plan_after(runner, pilot), modes=outset.modes), attempt)


@np.errstate(all="ignore")
def _outset(runner: Runner, sampler: Sampler) -> _Outset:
    density, rng = sampler.traced.density, sampler.rng
    starts = find_starts(density, sampler.settings.chains, rng)
    if runner.across_jumps:
        return _Outset(starts, plan=plans.across_jumps(starts))
    if not density.on_tape:
        return _Outset(starts, plan=plans.as_they_are(starts))
    form = sampler.traced.form
    shorter = with_shorter_lengths(form.model, density, starts[0]) if form else []
    if form and (best := dynamic_starts(form.model, density, rng)):
        starts, shorter = np.resize(best[0], starts.shape), [*shorter, *best[1:]]
    peaks = _peaks(sampler, np.vstack([starts, *shorter])) if density.size <= plans.MOST_WHITENED else []
    modes = tuple(peak for peak in peaks if peak.reached)
    if plan := from_modes(density, peaks, len(starts), rng):
        return _Outset(starts, modes, replace(plan, modes=modes, near_normal=len(modes) == len(peaks)))
    if len(modes) > 1 or (modes and shorter):
        starts = np.resize([mode.point for mode in modes], starts.shape)
    return _Outset(starts, modes)


def _peaks(sampler: Sampler, starts: Floats) -> list[Peak]:
    """Among many coordinates, a climb that finds no top costs as much as a pilot, and others would fare no better."""
    traced, known = sampler.traced, []
    if traced.density.size > LARGEST_BLOCK and 1 < len(starts) == sampler.settings.chains:  # none is a special lead
        known, starts = [climb(traced.density.values_and_gradients, starts[0])], starts[1:]
        if not known[0].reached:
            return known
    return weighty(find_peaks(traced.density, starts, sampler.rng, known, traced.has_one_mode))


@np.errstate(all="ignore")
def plan_at(runner: Runner, sampler: Sampler, site: Site) -> Plan:
    """The plan for chains that all start in one mode."""
    density, starts = sampler.traced.density, np.tile(site.start, (sampler.settings.chains, 1))
    if runner.across_jumps:
        return plans.across_jumps(starts)
    if not density.on_tape:
        return plans.as_they_are(starts)
    if site.peak and (plan := from_modes(density, [site.peak], len(starts), sampler.rng)):
        return plan
    return _plan_by_pilots(runner, sampler, starts)


def _plan_by_pilots(runner: Runner, sampler: Sampler, starts: Floats) -> Plan:
    return _plan_after(runner, _best_pilot(runner, sampler, starts, "pilot for whitening"))


@np.errstate(all="ignore")
def _plan_after(runner: Runner, pilot: Run) -> Plan:
    sampler, traced = pilot.sampler, pilot.sampler.traced
    plan = plans.far_from_normal(continued(pilot.plan.chains, pilot.draws.points), _is_calm(pilot))
    if traced.form and (wide := find_wide_regression(traced.form.sampled)):
        return _with_swaps(runner, sampler, plan, Swapper(traced.form.sampled, traced.density, wide))
    return plan


def _with_swaps(runner: Runner, sampler: Sampler, plan: Plan, swapper: Swapper) -> Plan:
    """NUTS can be interrupted only once its scales are settled, which takes another pilot."""
    pilot = runner.pilot(sampler, plan.chains, SCALES_PILOT, "pilot for scales")
    settled = carried_on(pilot, across_jumps=False)
    if not settled.chains[0].holds_scales:
        return plan
    work_of_a_draw = plans.step_cost(pilot.density) * pilot.record.mean_steps
    interlude = Interlude(max(FEWEST_BETWEEN_SWAPS, round(WORK_BETWEEN_SWAPS / work_of_a_draw)), swapper.sweep)
    chains = [replace(chain, interlude=interlude) for chain in settled.chains]
    return Plan(chains, settled.tune, SCALES_PILOT.target_accept)


@np.errstate(all="ignore")
def _best_pilot(runner: Runner, sampler: Sampler, starts: Floats, purpose: Purpose) -> Run:
    """If a pilot struggles, whiten by the mean curvature at its draws, unless that does plainly worse."""
    chains = from_top_level(sampler.traced.density, sampler.traced.top_level, starts, sampler.rng)
    if sampler.traced.density.size > MOST_REWHITENED:
        return runner.pilot(sampler, chains, APPROACH, purpose)
    best = runner.pilot(sampler, chains, WHITENING_PILOT, purpose)
    for leniency in LENIENCIES:
        if not _struggled(best, leniency):
            break
        whitened = rewhitened(best.density, best.plan.chains, best.draws.points)
        if whitened is None:
            break
        trial = runner.pilot(sampler, whitened, WHITENING_PILOT, purpose)
        if _jump_for_a_step(trial) < _jump_for_a_step(best) / 2:
            break
        best = trial
    return best


def _is_calm(pilot: Run) -> bool:
    return not (pilot.record.divergences or _struggled(pilot, LENIENCIES[0]))


@np.errstate(all="ignore")
def _struggled(pilot: Run, leniency: float) -> bool:
    steps = pilot.record.mean_steps / pilot.density.size**0.25
    return steps > MOST_STEPS * leniency or least_jump(pilot.draws.points) < LEAST_JUMP / leniency


def _jump_for_a_step(pilot: Run) -> float:
    return least_jump(pilot.draws.points) / pilot.record.mean_steps
