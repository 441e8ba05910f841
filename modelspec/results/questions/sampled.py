"""The figures of one quantity, from its draws."""

from functools import cached_property

import numpy as np

from modelspec.distributions.circles import Circle
from modelspec.functions.operations import Array
from modelspec.inference.analytic.marginals import Listed, Marginal
from modelspec.stats import intervals
from modelspec.stats.roots import boundary

MOST_LISTED = 30  # with no more distinct values than this, each has a probability of its own
WINDOWS = 40  # a density is read from the width of this fraction of the draws
LARGEST = 1e300  # stands in for a draw that overflowed, so that widths can be worked out
LOG_LEVELS = 200.0  # how far from 0 the log of a density is looked for
VALLEY_DEPTH = 6  # standard errors of that density: a shallower dip is noise
SURE_DEPTH = np.log(30)  # a dip this deep is none, however seldom the chains cross it


class Sampled(Marginal):
    """A region of highest density has at most one interval for each basin between two clear valleys.

    Each is ArviZ's HDI of its basin. ArviZ's own search for several would take the noise in a tail for more modes.
    """

    def __init__(self, draws: Array, mcse: float) -> None:
        self.draws, self.mcse = draws, mcse
        with np.errstate(all="ignore"):
            self.mean = float(draws.mean())
            self.sd = float(np.sqrt(draws.var() * np.divide(draws.size, draws.size - 1)))

    @property
    def mode(self) -> float:
        if self._listed:
            return self._listed.mode
        peak = max((_peak(basin, self._effective_share) for basin in self._basins(np.inf)), key=lambda top: top[1])
        return float(np.round(peak[0]) if (self._ascending % 1 == 0).all() else peak[0])

    def quantile(self, share: float) -> float:
        return self._listed.quantile(share) if self._listed else float(np.quantile(self._ascending, share))

    def hpd(self, prob: float) -> intervals.Region:
        if self._listed:
            return self._listed.hpd(prob)
        wanted = prob * self.draws.size
        level = _level(self._basins(np.inf), wanted) if self._valleys else 0
        basins = self._basins(level)  # a valley above the level divides nothing
        counts = np.array([_above_level(basin, level) for basin in basins] if len(basins) > 1 else [1])
        shares = counts / counts.sum() * prob * (self.draws.size / np.array([len(basin) for basin in basins]))
        region = []
        for basin, share in zip(basins, shares, strict=True):
            if share:
                lower, upper = intervals.of_draws(basin, share, "hdi")
                region.append((float(lower), float(upper)))
        return region

    @cached_property
    def _ascending(self) -> Array:
        return np.sort(self.draws, axis=None).clip(-LARGEST, LARGEST)

    @cached_property
    def _listed(self) -> Listed | None:
        if np.isnan(self._ascending[-1]):
            return Listed(self._ascending[-1:], np.ones(1))
        values, counts = np.unique(self.draws, return_counts=True)
        return Listed(values, counts.astype(float)) if len(values) <= MOST_LISTED else None

    @property
    def _effective_share(self) -> float:
        return min((self.sd / self.mcse) ** 2 / self.draws.size, 1) if 0 < self.mcse < np.inf else 1

    def _basins(self, level: float) -> list[Array]:
        """The draws, cut at each valley whose density, in draws for each unit, is below `level`."""
        return np.split(self._ascending, sorted({cut for cut, density in self._valleys if density < level}))

    @cached_property
    def _valleys(self) -> list[tuple[int, float]]:
        from scipy.signal import find_peaks  # slow to import, and seldom needed

        x = self._ascending
        if x[-1] - x[0] > np.exp(LOG_LEVELS):
            return []
        window = max(len(x) // WINDOWS, 10)
        gaps = np.diff(x)
        first, end = np.searchsorted(x, x), np.searchsorted(x, x, side="right")
        spread = (np.arange(len(x)) - first) / (end - first) * gaps[gaps > 0].min(initial=LARGEST)
        widths = x[window:] - x[:-window] + spread[window:] - spread[:-window]  # ties fill the step to the next value
        depth = VALLEY_DEPTH / np.sqrt(window * self._effective_share)
        starts = find_peaks(np.log(widths), prominence=np.clip(depth, np.log(2.1), SURE_DEPTH))[0]
        return [(start + 1 + gaps[start : start + window].argmax(), window / widths[start]) for start in starts]


class SampledAngle(Sampled):
    """The `draws` are unwrapped, so that quantiles and regions lie round the mean direction."""

    def __init__(self, draws: Array, mcse: float, circle: Circle) -> None:
        super().__init__(draws, mcse)
        with np.errstate(all="ignore"):
            self.mean, self.sd = float(circle.mean(draws, None)), float(circle.sd(draws, None))


def _above_level(ascending: Array, level: float) -> int:
    """How many draws are in the interval that most exceeds a density of `level`."""
    excess = np.arange(len(ascending)) - level * (ascending - ascending[len(ascending) // 2])
    last = int(np.argmax(excess - np.minimum.accumulate(excess)))
    return last - int(excess[: last + 1].argmin())


def _level(basins: list[Array], wanted: float) -> float:
    """The density above which `wanted` draws lie."""

    def is_enough(log_level: float) -> bool:
        return sum(_above_level(basin, np.exp(log_level)) for basin in basins) >= wanted

    return float(np.exp(boundary(is_enough, -LOG_LEVELS, LOG_LEVELS, tolerance=1e-6)))


def _peak(ascending: Array, effective_share: float) -> tuple[float, float]:
    """The place and height of the top of ArviZ's kernel density, which is reflected at the ends: they may be bounds.

    The bandwidth shrinks as the seventh root of the draws, which is the best rate for a mode.
    ArviZ's own `mode` halves the sample: on 4,000 draws of a Gamma(5) it errs by 0.35, against 0.14 here.
    """
    from arviz_stats.base import array_stats

    lower, upper = map(float, intervals.of_draws(ascending, 0.95, "hdi"))
    half = np.ptp(intervals.of_draws(ascending, 0.5, "hdi"))  # the width of the densest half
    if half == 0:
        return float(np.median(ascending)), np.inf
    width = min(upper - lower, 200 * half)  # or a long tail would leave the peak a single cell
    inside = ascending[(ascending >= lower) & (ascending - lower <= width)]
    bandwidth = 0.7 * half * (len(ascending) * effective_share) ** (-1 / 7)
    _, density, _ = array_stats.kde((inside - lower) / width, bw=float(bandwidth / width), grid_len=1000)
    places = np.linspace(lower, inside[-1], len(density))
    return float(places[density.argmax()]), float(density.max() * len(inside) / width)
