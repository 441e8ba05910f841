"""The search for a density's peaks, and their weights by Laplace's method."""

from collections.abc import Sequence

import numpy as np
from numpy.random import Generator

from modelspec.engine.density import Density, Floats
from modelspec.inference.modes.climbing import Peak, climb_from_each
from modelspec.inference.modes.scouting import leads_from
from modelspec.inference.modes.section import Section
from modelspec.inference.modes.starts import find_starts

_MORE_STARTS = 16
_SLIGHT = 7.0  # a peak's log mass, below that of the greatest: under 0.1%
_NEGLIGIBLE = 15.0  # the same for a stalled climb, whose mass is a rough guess


def find_peaks(
    surface: Density | Section, starts: Floats, rng: Generator, known: Sequence[Peak] = (), has_one: bool = False
) -> list[Peak]:
    """The distinct ends of climbs: from `starts`, from where the highest leads, and from more starts if any differ.

    No lead is followed on a surface that `has_one` peak for certain.
    """
    target = surface.values_and_gradients
    peaks = climb_from_each(target, starts, known)
    if (top := max(peaks, key=lambda peak: peak.value)).reached and not has_one:
        others = climb_from_each(target, leads_from(surface, top), peaks, home=top)[len(peaks) :]
        peaks += [peak for peak in others if peak.reached]
    if sum(peak.reached for peak in set(peaks)) > 1:
        peaks = climb_from_each(target, scattered(surface, _MORE_STARTS, rng), peaks)
    return list(dict.fromkeys(peaks))


def scattered(surface: Density | Section, count: int, rng: Generator) -> Floats:
    """Starts round the priors' centres."""
    if isinstance(surface, Section):
        return find_starts(surface.density, count, rng)[:, surface.block]
    return find_starts(surface, count, rng)


def weighty(peaks: Sequence[Peak]) -> list[Peak]:
    """The peaks that may hold any real share of the density, the greatest first."""
    lowest = max(peak.value for peak in peaks) - _NEGLIGIBLE - peaks[0].point.size
    peaks = [peak for peak in peaks if peak.reached or peak.value >= lowest]  # a stalled climb's mass means nothing
    greatest = max(peaks, key=lambda peak: peak.log_mass)

    def counts(peak: Peak) -> bool:
        margin = _SLIGHT if peak.reached and greatest.reached else _NEGLIGIBLE
        return not (peak.log_mass < greatest.log_mass - margin and peak.value < greatest.value)

    return sorted(filter(counts, peaks), key=lambda peak: -peak.log_mass)


def with_each_moved(point: Floats, coordinates: np.ndarray, values: Floats) -> Floats:
    """Copies of `point`, each with one of the `coordinates` at its value."""
    points = np.tile(point, (len(coordinates), 1))
    points[np.arange(len(coordinates)), coordinates] = values
    return points
