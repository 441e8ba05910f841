"""The plan that goes on from a finished run: from where its chains ended, with the scales that its draws show."""

from dataclasses import replace

import numpy as np

from modelspec.engine.chains import Chain
from modelspec.engine.density import Density, Floats
from modelspec.inference.nuts.planning.pilots import continued
from modelspec.inference.nuts.planning.plans import Plan
from modelspec.inference.nuts.runs import Run

MEASURED = 250  # draws of a chain, which give a scale to about 3%
FEWEST_MEASURED = 100  # below this, tuning afresh sees more draws
STEP_TUNING = 100  # draws, for the step alone


@np.errstate(all="ignore")
def carried_on(run: Run, across_jumps: bool) -> Plan:
    """Scales are tuned afresh where the gradient is no guide to them, or a chain has often stood still."""
    plan, points = run.plan, run.draws.points
    if plan.jumper:
        return plan
    afresh = replace(plan, chains=continued(plan.chains, points))
    if across_jumps or not run.density.on_tape or points.shape[1] < FEWEST_MEASURED:
        return afresh
    scaled = [_scaled(run.density, chain, own) for chain, own in zip(plan.chains, points, strict=True)]
    chains = [chain for chain in scaled if chain]
    if len(chains) < len(scaled):
        return afresh
    return replace(plan, chains=chains, tune=STEP_TUNING)


def _scaled(density: Density, chain: Chain, points: Floats) -> Chain | None:
    """The chain from its last draw, with nutpie's own rule for a scale: the root of the draws' sd over the slopes'."""
    some = points[:: max(1, len(points) // MEASURED)]
    slopes = chain.whitening.slopes(density.values_and_gradients(some)[1])
    scales = np.sqrt(chain.whitening.from_points(some).std(axis=0) / slopes.std(axis=0))
    if not np.isfinite(np.log(scales)).all() or np.unique(some[:, 0]).size < len(some) / 2:
        return None
    whitening = chain.whitening.stretched(scales)
    return replace(chain, whitening=whitening, start=whitening.from_points(points[-1]), holds_scales=True)
