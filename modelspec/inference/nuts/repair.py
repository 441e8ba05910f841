"""Sampling again where a run diverges or mixes slowly."""

import math
from collections.abc import Iterator

from modelspec import rewrites
from modelspec.inference.nuts.notes import announce
from modelspec.inference.nuts.planning.plans import step_cost
from modelspec.inference.nuts.runs import Run, run
from modelspec.messages import SpecError

SMALLER_STEPS = (0.95, 0.99)  # target acceptance rates
SMALLER_STEPS_ACROSS_JUMPS = (0.45, 0.6)
MANY_DIVERGENCES = 0.02  # a share of the draws that calls for another form, not just a smaller step
LEAST_EFFICIENCY = 0.1  # below this, another form is tried
FAIR_EFFICIENCY = 0.16  # below this, the best run is made longer
STUCK_EFFICIENCY = 0.018  # chains that never meet score about 0.01, and length won't help them
MOST_THINNING = 8
MOST_WORK = 5e10  # multiply-adds in a lengthened run


def repaired(best: Run, others: Iterator[rewrites.Form]) -> Run:
    """A few divergences get a smaller step first, and worse faults another form first."""
    settings = best.settings
    best = best if _needs_another_form(best) else _with_smaller_steps(best)
    for form in others if _faults(best) else ():
        announce(best, "in another form")
        try:
            other = run(form, settings, best.record)
        except SpecError:
            continue
        best = min(best, other if _needs_another_form(other) else _with_smaller_steps(other), key=_faults)
        if not _faults(best):
            break
    return _long_enough(_with_smaller_steps(best) if _needs_another_form(best) else best)


def _faults(one: Run) -> float:
    """0 for a sound run. Each halving of the efficiency below its limit counts as 1% of draws diverging."""
    return one.divergent_share + max(0, math.log2(LEAST_EFFICIENCY / max(one.efficiency, 1e-6))) / 100


def _needs_another_form(one: Run) -> bool:
    return one.efficiency < LEAST_EFFICIENCY or one.divergent_share > MANY_DIVERGENCES


def _with_smaller_steps(best: Run) -> Run:
    """The user's own `target_accept` stands."""
    targets = SMALLER_STEPS_ACROSS_JUMPS if best.settings.jumps else SMALLER_STEPS
    for target in targets if best.settings.target_accept is None else ():
        if not best.divergences:
            break
        announce(best, "with a smaller step")
        other = best.again(best.thinning, target)
        step_is_not_the_cause = _needs_another_form(other) and _faults(other) > _faults(best) / 2
        best = min(best, other, key=_faults)
        if step_is_not_the_cause:
            break
    return best


def _long_enough(best: Run) -> Run:
    if not STUCK_EFFICIENCY < best.efficiency < FAIR_EFFICIENCY or best.divergent_share > MANY_DIVERGENCES:
        return best
    affordable = MOST_WORK // (step_cost(best.density) * best.draws.stats["n_steps"].sum(dtype=float))
    times = int(min(math.ceil(2 * FAIR_EFFICIENCY / best.efficiency), MOST_THINNING, affordable))
    if times < 2:
        return best
    announce(best, "for longer")
    longer = best.again(times, best.settings.target_accept)
    return _with_smaller_steps(longer) if longer.divergences > best.divergences else longer
