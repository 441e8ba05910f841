"""The figures of one quantity, from its draws."""

from functools import cached_property

import numpy as np

from modelspec.distributions.circles import Circle
from modelspec.functions.operations import Array
from modelspec.inference.analytic.marginals import Listed, Marginal
from modelspec.stats import intervals

MOST_LISTED = 30  # with no more distinct values than this, each has a probability of its own
WINDOWS = 40  # a density is read from the width of this fraction of the draws
LARGEST = 1e300  # stands in for a draw that overflowed, so that widths can be worked out
LOG_LEVELS = 200.0  # how far from 0 the log of a density is looked for
VALLEY_DEPTH = 6  # standard errors of that density: a shallower dip is noise
SURE_DEPTH = np.log(30)  # a dip this deep is none, however seldom the chains cross it


class Sampled(Marginal):
    """A region of highest density has at most one interval for each basin between two clear valleys."""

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
        ends = [intervals.of_draws(basin[None], share, "hdi") for basin, share in zip(basins, shares, strict=True)]
        return [(float(lower[0]), float(upper[0])) for (lower, upper), count in zip(ends, counts, strict=True) if count]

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
    lower, upper = -LOG_LEVELS, LOG_LEVELS
    for _ in range(30):
        middle = (lower + upper) / 2
        enough = sum(_above_level(basin, np.exp(middle)) for basin in basins) >= wanted
        lower, upper = (middle, upper) if enough else (lower, middle)
    return float(np.exp(lower))


def _peak(ascending: Array, effective_share: float) -> tuple[float, float]:
    """The place and height of a kernel density's top. The kernel is reflected at the ends, which may be bounds."""
    from scipy.ndimage import gaussian_filter1d

    lower, upper = (float(end[0]) for end in intervals.of_draws(ascending[None], 0.95, "hdi"))
    half = np.diff(intervals.of_draws(ascending[None], 0.5, "hdi"), axis=0).item()
    if half == 0:
        return float(np.median(ascending)), np.inf
    upper = min(upper, lower + 200 * half)
    counts, edges = np.histogram(ascending, 1000, (lower, upper))
    width = edges[1] - edges[0]
    density = gaussian_filter1d(counts / width, 0.7 * half * (len(ascending) * effective_share) ** (-1 / 7) / width)
    return float(np.linspace(lower, upper, len(density))[density.argmax()]), float(density.max())
