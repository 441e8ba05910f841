"""A slow run is carried on, and thinned to the draws that were asked for. Only its place decides if a draw is kept."""

import math

import numpy as np

from modelspec.engine.chains import Trace
from modelspec.inference.nuts.carrying_on import carried_on
from modelspec.inference.nuts.faults import MANY_DIVERGENCES, STUCK_EFFICIENCY
from modelspec.inference.nuts.planning.plans import step_cost
from modelspec.inference.nuts.runner import Runner
from modelspec.inference.nuts.runs import Run, thinned
from modelspec.inference.run_record import Attempt

USUAL_DRAWS = 4000  # in all chains. Whoever asks for fewer is given as many effective draws for each.
FAIR_ESS = 640  # below this a run is made longer: the checks want 400, and the quick estimate can be a third out
AIMED_ESS = 800
MOST_THINNING = 8
MOST_WORK = 4e11  # multiply-adds in a lengthened run: about a minute on two cores
MOST_HELD = 2e7  # numbers in a stretch of draws that is not yet thinned, unless the kept draws are more


def work(run: Run) -> float:
    """The multiply-adds that the draws would take with no thinning."""
    return step_cost(run.density) * run.record.mean_steps * run.record.draws


def thinning_needed(run: Run) -> int:
    """How many draws to make for each that is kept. The run's own number, if more aren't needed or wouldn't help."""
    record, thinning = run.record, run.record.attempt.thinning
    effective = record.efficiency * max(record.draws, USUAL_DRAWS)
    if effective >= FAIR_ESS or record.efficiency <= STUCK_EFFICIENCY or record.divergent_share > MANY_DIVERGENCES:
        return thinning
    wanted = math.ceil(thinning * AIMED_ESS / effective)
    return max(thinning, int(min(wanted, MOST_THINNING, MOST_WORK // work(run))))


def lengthened(runner: Runner, run: Run, thinning: int) -> Run:
    """The run followed by more draws of the same chains, `thinning` times as many in all as are kept."""
    sampler, points = run.sampler, run.draws.points
    attempt, draws = Attempt("longer", run.record.attempt.target_accept, thinning), points.shape[1]
    earlier = math.ceil(draws * run.record.attempt.thinning / thinning)
    stretches = [thinned(Trace(points, dict(run.draws.stats)), earlier)]
    longest = math.ceil(draws * max(1, MOST_HELD / points.size) / thinning)
    latest = run
    for done in range(earlier, draws, longest):
        plan = carried_on(latest, runner.across_jumps)
        latest = sampler.run(plan, runner.length(sampler.settings, plan, attempt, min(longest, draws - done)), attempt)
        stretches.append(Trace(latest.draws.points, dict(latest.draws.stats)))
    length = runner.length(sampler.settings, run.plan, attempt, draws)
    return runner.run_of(sampler, _end_to_end(stretches), run.plan, length, attempt)


def _end_to_end(stretches: list[Trace]) -> Trace:
    """Each stretch's energy has a constant of its own, which is taken out with the mean kinetic energy."""
    stats = {name: np.hstack([stretch.stats[name] for stretch in stretches]) for name in stretches[0].stats}
    kinetic = [stretch.stats["energy"] + stretch.stats["lp"] for stretch in stretches]
    level = stretches[0].points.shape[2] / 2
    stats["energy"] = np.hstack([own - own.mean(axis=1, keepdims=True) + level for own in kinetic]) - stats["lp"]
    return Trace(np.hstack([stretch.points for stretch in stretches]), stats)
