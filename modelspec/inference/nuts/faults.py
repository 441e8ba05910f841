"""What is wrong with a run, by its record alone."""

import math

import numpy as np

from modelspec.inference.nuts.runs import Run
from modelspec.inference.posterior import MOST_MISSED
from modelspec.inference.run_record import NEGLIGIBLE_DIVERGENCES

MANY_DIVERGENCES = 0.02  # a share of the draws that calls for another form, not just a smaller step
LEAST_EFFICIENCY = 0.1  # below this, 4,000 draws are worth under 400
STUCK_EFFICIENCY = 0.018  # chains that never meet score about 0.01, and length won't help them


def faults(run: Run) -> float:
    """0 for a run with none. Each halving of the efficiency below its limit counts as 1% of draws diverging."""
    halvings = math.log2(LEAST_EFFICIENCY / max(run.record.efficiency, 1e-6))
    return run.record.divergent_share + max(0, halvings) / 100


def all_faults(run: Run) -> float:
    """Also the share of the posterior that is misplaced, where that is enough to fail a fit."""
    if run.missed_share <= MOST_MISSED:
        return faults(run)
    return faults(run) + np.nan_to_num(run.missed_share, nan=1.0)


def is_sound(run: Run) -> bool:
    """Whether it mixes well enough, and has too few divergences for the checks to warn of."""
    return run.record.efficiency >= LEAST_EFFICIENCY and run.record.divergent_share <= NEGLIGIBLE_DIVERGENCES


def has_mixed(run: Run) -> bool:
    """Whether it misplaces no mode, and has no fault that more draws wouldn't mend."""
    is_moving = run.record.efficiency > 2 * STUCK_EFFICIENCY and run.record.divergent_share <= MANY_DIVERGENCES / 2
    return is_moving and run.missed_share <= MOST_MISSED


def needs_another_form(run: Run) -> bool:
    """Slow mixing is no reason where effects are standardised or predictors swapped: other forms are slower still."""
    is_adapted = run.record.standardised or run.plan.chains[0].interlude
    least = STUCK_EFFICIENCY if is_adapted else LEAST_EFFICIENCY
    return run.record.efficiency < least or run.record.divergent_share > MANY_DIVERGENCES
