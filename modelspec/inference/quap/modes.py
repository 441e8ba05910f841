"""Which of a posterior's modes to approximate."""

import numpy as np

from modelspec import ir
from modelspec.engine.blas import one_blas_thread
from modelspec.engine.density import Density, Floats
from modelspec.inference.modes.climbing import Peak, climb
from modelspec.inference.modes.dynamic_starts import dynamic_starts
from modelspec.inference.modes.landmarks import component_centres
from modelspec.inference.modes.polishing import Mode, polished
from modelspec.inference.modes.search import find_peaks, scattered, weighty, with_each_moved
from modelspec.messages import Finding
from modelspec.stats.random_streams import generator

STARTS, RESTARTS = 4, 24
MOST_CENTRES = 40
RIVAL = 0.05  # another mode's probability, against that of the chosen one
APART = 3.0  # sds


def chosen_mode(model: ir.Model, density: Density, seed: int) -> tuple[Mode, list[Finding]]:
    """The mode of the part of the posterior that holds most mass. `density` has no Jacobian.

    Mass is weighed with the Jacobian. There a mixture's component that shrinks onto a few values is high but holds
    little, and a mode on a bound is a peak like any other.
    """
    rng = generator(seed, "quap starts")
    with np.errstate(all="ignore"), one_blas_thread():
        first_starts = np.vstack([*dynamic_starts(model, density, rng), scattered(density, STARTS, rng)])
        peaks = find_peaks(density, first_starts, rng)
        highest = polished(density, max(peaks, key=lambda peak: peak.value))
        if highest.sound and len(peaks) == 1 and not _mixes(model):
            return highest, []
        starts = [*(peak.point for peak in peaks if peak.reached), *scattered(density, RESTARTS, rng)]
        parts = _weighty_parts(model, Density(density.model), np.array(starts), rng)
        if not parts:
            return highest, []
        mode = polished(density, climb(density.values_and_gradients, parts[0].point))
    return mode, [_several_modes()] if any(_is_rival(part, parts[0]) for part in parts[1:]) else []


def _mixes(model: ir.Model) -> bool:
    """Whether there may be lesser peaks to get stuck on, or narrow ones to pass over."""
    distributions = [case.distribution for outcome in model.outcomes for case in outcome.cases]
    distributions += [parameter.prior for parameter in model.parameters]
    return any(isinstance(each, ir.Custom) or len(ir.families_of(each)) > 1 for each in distributions)


def _weighty_parts(model: ir.Model, density: Density, starts: Floats, rng: np.random.Generator) -> list[Peak]:
    """The peaks of a density with the Jacobian, the greatest first."""
    peaks = find_peaks(density, starts, rng)
    top = max(peaks, key=lambda peak: (peak.reached, peak.log_mass)).point
    for coordinate, value in component_centres(model, density, top, rng)[:MOST_CENTRES]:
        start = with_each_moved(top, np.array([coordinate]), np.array([value]))[0]
        peaks.append(climb(density.values_and_gradients, start))
    reached = [peak for peak in peaks if peak.reached]
    return weighty(reached) if reached else []


def _is_rival(other: Peak, best: Peak) -> bool:
    """A spike within a wide mode is near it, but of another width."""
    is_apart = np.maximum(best.squared_distances(other.point), other.squared_distances(best.point)) > APART**2
    return bool(other.log_mass > best.log_mass + np.log(RIVAL) and is_apart)


def _several_modes() -> Finding:
    message = (
        "The posterior has another mode that holds a real share of it, and these figures describe only one. "
        "Choose priors that keep to one mode."
    )
    return Finding("quap-several-modes", "warning", message)
