"""Places where a mode is or may be, and the division of all space between them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import combinations

import numpy as np

from modelspec.engine.density import Coordinates, Density, Floats
from modelspec.inference.modes.balance import owners_among
from modelspec.inference.modes.climbing import Peak, climb

APART = 3.0  # sds
FEWEST_FOR_A_SHAPE = 40  # draws
SETTLED = 0.2  # a chain's mean squared jump over its variance. Independent draws' is 2, and a drift's near 0.
NORMAL_IQR = 1.349  # sds


@dataclass(frozen=True, eq=False)
class Site:
    """Chains can `start` there. `centre` and `sds` roughly describe its mass, and `peak` is its top, if it has one."""

    start: Floats
    centre: Floats
    sds: Floats
    peak: Peak | None = None

    @classmethod
    def of_draws(cls, draws: Floats) -> "Site":
        lower, centre, upper = np.quantile(draws, [0.25, 0.5, 0.75], axis=0)
        return cls(draws[-1], centre, np.maximum((upper - lower) / NORMAL_IQR, np.spacing(np.abs(centre) + 1)))

    def moved(self, block: Coordinates, peak: Peak) -> "Site":
        """The same, but at `peak` in the coordinates `block`."""
        start, centre, sds = self.start.copy(), self.centre.copy(), self.sds.copy()
        start[block] = centre[block] = peak.point
        sds[block] = np.linalg.norm(peak.basis, axis=1)
        return Site(start, centre, sds)

    def climbed(self, density: Density) -> "Site":
        peak = climb(density.values_and_gradients, self.start)
        return replace(self, peak=peak) if peak.reached else self

    def shaped_by(self, draws: Floats) -> "Site":
        return replace(Site.of_draws(draws), peak=self.peak) if len(draws) >= FEWEST_FOR_A_SHAPE else self

    def is_same_as(self, other: "Site") -> bool:
        if self.peak and other.peak:
            return self.peak.covers(other.peak) and other.peak.covers(self.peak)
        return not self.differs_from(other).any()

    def differs_from(self, other: "Site") -> np.ndarray:
        """For each coordinate, whether the two are apart in it."""
        return np.abs(self.centre - other.centre) > APART * np.maximum(self.sds, other.sds)


def owners(sites: Sequence[Site], points: Floats) -> np.ndarray:
    """The site that each point belongs to. Any such rule gives the right posterior; a good one cuts in the valleys."""
    peaks = [site.peak for site in sites if site.peak]
    if len(peaks) == len(sites):
        return owners_among(peaks, points)
    telling = np.zeros(points.shape[1], bool)
    for first, second in combinations(sites, 2):
        telling |= first.differs_from(second)
    heights = [
        -(np.square((points - site.centre)[:, telling] / site.sds[telling]) / 2 + np.log(site.sds[telling])).sum(axis=1)
        for site in sites
    ]
    return np.argmax(heights, axis=0)


def separate_chains(points: Floats) -> list[Site]:
    """A site for each chain, if any two kept apart, and not by drifting. `points` are (chain, draw, coordinate)."""
    ends = points[:, points.shape[1] // 2 :]
    if ends.shape[1] < FEWEST_FOR_A_SHAPE:
        return []
    apart = ends[..., ends.min(axis=1).max(axis=0) > ends.max(axis=1).min(axis=0)]
    is_settled = np.square(np.diff(apart, axis=1)).mean(axis=1) > SETTLED * apart.var(axis=1)
    if not apart.size or not is_settled.all():
        return []
    return [Site.of_draws(chain) for chain in ends]
