"""Peaks along a coordinate that the density jumps in, such as a change point. Its gradient says nothing of them."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.linalg import block_diag
from scipy.special import expit, softmax

from modelspec.engine.density import Coordinates, Density, Floats
from modelspec.inference.modes.climbing import Peak, climb
from modelspec.inference.modes.search import with_each_moved
from modelspec.inference.modes.section import Section

_TRIALS = expit(np.linspace(-5, 5, 21))  # places on the grid: closer at its ends, where a change has few rows to show
_MOST_FOLLOWED = 4
_FALL = 6.0  # in log density, at which a peak ends
_FINER = 32  # points round the best of the grid


@dataclass(frozen=True, eq=False)
class Step:
    """The density jumps along `coordinate`, and is smooth in the coordinates `smooth`. `grid` is sorted."""

    density: Density
    smooth: Coordinates
    coordinate: int
    grid: Floats

    @property
    def block(self) -> Coordinates:
        return np.append(self.smooth, self.coordinate)

    def peaks(self, draw: Floats) -> list[Peak]:
        """The peak that holds `draw`, then the best of the others, in the coordinates `block`."""
        here, lower, upper = self._peak(draw)
        free = self.grid[(self.grid < lower) | (self.grid > upper)]
        if not free.size:
            return [here]
        values = np.unique(free[(_TRIALS * free.size).astype(int)])
        trials = [self._settled(point) for point in self._along(draw, values)]
        trials.sort(key=lambda trial: -trial[1])
        peaks, spans = [here], [(lower, upper)]
        for point in [draw, *(point for point, _ in trials[:_MOST_FOLLOWED])]:
            for _ in range(2):
                point = self._settled(self._best(point, free))[0]
            if not any(lower <= point[self.coordinate] <= upper for lower, upper in spans):
                peak, lower, upper = self._peak(point)
                peaks.append(peak)
                spans.append((lower, upper))
        return [peak for peak in peaks if np.isfinite(peak.log_mass)]

    def _along(self, point: Floats, values: Floats) -> Floats:
        return with_each_moved(point, np.full(len(values), self.coordinate), values)

    def _heights(self, point: Floats, values: Floats) -> Floats:
        return Section(self.density, point, np.array([self.coordinate])).values_and_gradients(values[:, None])[0]

    def _finer(self, grid: Floats, value: float) -> Floats:
        at = int(np.searchsorted(grid, value))
        return np.linspace(grid[max(at - 1, 0)], grid[min(at + 1, grid.size - 1)], _FINER)

    def _best(self, point: Floats, grid: Floats) -> Floats:
        """`point`, with the step at the best place on `grid`, or between that and its neighbours."""
        best = grid[self._heights(point, grid).argmax()]
        finer = np.append(self._finer(self.grid, best), best)
        return self._along(point, finer[[self._heights(point, finer).argmax()]])[0]

    def _climbed(self, point: Floats) -> Peak:
        if not self.smooth.size:
            return Peak(np.empty(0), self.density.value_and_gradient(point)[0], np.empty(0), np.empty((0, 0)))
        return climb(Section(self.density, point, self.smooth).values_and_gradients, point[self.smooth])

    def _settled(self, point: Floats) -> tuple[Floats, float]:
        """`point`, with the smooth coordinates at their best for its step, and the density there."""
        peak = self._climbed(point)
        return Section(self.density, point, self.smooth).whole(peak.point[None])[0], peak.value

    def _peak(self, point: Floats) -> tuple[Peak, float, float]:
        """The peak round `point`, with the moments of its run of the grid, and the ends of that run."""
        smooth, value = self._climbed(point), point[self.coordinate]
        grid = np.unique([*self.grid, *self._finer(self.grid, value), value])
        heights = self._heights(Section(self.density, point, self.smooth).whole(smooth.point[None])[0], grid)
        at = int(np.searchsorted(grid, value))
        runs = np.cumsum(heights < heights[at] - _FALL)
        inside = (runs == runs[at]) & (heights >= heights[at] - _FALL)
        widths = np.gradient(grid)[inside]
        weights = softmax(heights[inside] + np.log(widths))
        mean = weights @ grid[inside]
        sd = np.sqrt(weights @ (np.square(grid[inside] - mean) + np.square(widths) / 12))
        peak = replace(
            smooth, point=np.append(smooth.point, mean), value=heights[inside].max(), basis=block_diag(smooth.basis, sd)
        )
        return peak, grid[inside][0], grid[inside][-1]
