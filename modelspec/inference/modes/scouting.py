"""Places that may lead to another mode than the one found."""

import numpy as np

from modelspec.engine.density import Density, Floats
from modelspec.inference.modes.climbing import Peak
from modelspec.inference.modes.section import Section

_MOST_LEADS = 4  # of each kind
_LIKELY = 12.0  # a fall in log density that may still hold some of the posterior
MOST_RAYS = 20
_DISTANCES = 2.5 * 1.8 ** np.arange(17)  # in sds. The far half of the way to another mode rises, so one falls there.
# Further out a solution swings wildly: its ripples look like rises, and are very slow to climb.
# `dynamic_starts` looks there instead, as far as the prior reaches.
_FURTHEST_SOLVED = 30.0


def ray_distances(surface: Density | Section) -> Floats:
    """How far from a peak to look for a rise, in sds."""
    density = surface.density if isinstance(surface, Section) else surface
    if density.solves_equations:
        return _DISTANCES[_DISTANCES < _FURTHEST_SOLVED]
    return _DISTANCES


def leads_from(density: Density | Section, peak: Peak) -> Floats:
    return np.vstack([_high_images(density, peak), _rises_on_rays(density, peak)])


def _high_images(density: Density | Section, peak: Peak) -> Floats:
    """An unknown sign, or an angle that wraps round, has another mode across 0; a spike in a prior has one at 0."""
    each = np.eye(density.size)
    images = peak.point * np.vstack([1 - 2 * each, -np.ones(density.size), 1 - each[_scouted(density)]])
    expected = peak.squared_distances(images) / 2
    falls = peak.value - density.values_and_gradients(images)[0]
    return _best(images, -falls, (falls < _LIKELY) & ((expected > 2 * _LIKELY) | (falls < 0)))


def _rises_on_rays(density: Density | Section, peak: Peak) -> Floats:
    """Each ray moves one coordinate: alone, or with the others as they go with it near the peak."""
    rows = peak.basis[_scouted(density)]
    sds = np.linalg.norm(rows, axis=1, keepdims=True)
    rays = np.vstack([rows / sds @ peak.basis.T, sds * np.eye(density.size)[_scouted(density)]])
    distances = ray_distances(density)
    moves = np.multiply.outer(np.r_[distances, -distances], rays).reshape(-1, density.size)
    values, gradients = density.values_and_gradients(peak.point + moves)
    return _best(peak.point + moves, values, np.isfinite(values) & (np.vecdot(gradients, moves) > 0))


def _scouted(density: Density | Section) -> np.ndarray:
    """The coordinates of the smallest variables."""
    return density.smallest_first[:MOST_RAYS]


def _best(points: Floats, values: Floats, wanted: np.ndarray) -> Floats:
    return points[wanted][np.argsort(-values[wanted])[:_MOST_LEADS]]
