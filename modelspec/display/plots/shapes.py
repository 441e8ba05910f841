"""The outline of a set of draws, and the range to show it over."""

import numpy as np
from arviz_stats.base import array_stats

from modelspec.functions.operations import Array

type Limits = tuple[float, float]

LARGEST = 1e100  # Matplotlib overflows on much more


def drawable(values: Array) -> Array:
    return values[np.abs(values) < LARGEST]


def middle(values: Array, tail: float = 0.001) -> Limits:
    """The range of nearly all the values, less any very long tail."""
    kept = drawable(values)
    if not kept.size:
        return 0.0, 1.0
    lower, low, high, upper = np.quantile(kept, [tail, 0.1, 0.9, 1 - tail])
    reach = 4 * (high - low) or np.inf
    return float(max(lower, low - reach)), float(min(upper, high + reach))


def spanning(*limits: Limits) -> Limits:
    lower, upper = min(one[0] for one in limits), max(one[1] for one in limits)
    margin = 0 if upper - lower > 1e-12 * abs(upper) else max(0.5, abs(upper) / 100)
    return lower - margin, upper + margin


def padded(limits: Limits) -> Limits:
    margin = (limits[1] - limits[0]) / 25
    return limits[0] - margin, limits[1] + margin


def density(values: Array, limits: Limits) -> tuple[Array, Array]:
    """ArviZ's kernel density of the values within `limits`, weighted by their share. Equal values give a spike."""
    inside = values[(values >= limits[0]) & (values <= limits[1])]
    if inside.size < 3 or np.ptp(inside) <= 1e-12 * np.abs(inside).max():
        return np.repeat(inside[:1], 2), np.array([0, 4 / (limits[1] - limits[0])])[: 2 * min(inside.size, 1)]
    lower, width = inside.min(), np.ptp(inside)
    scaled, few = (inside - lower) / width, max(0.02, min(4 / inside.size, 0.25))
    first, low, high, last = np.quantile(scaled, [few, 0.25, 0.75, 1 - few])
    bandwidth = max(float(array_stats.bw_silverman(scaled)), 0.004)
    # The kernel is reflected at an end that the values press against, and tails off at any other.
    below, above = (3 * bandwidth * (gap > 0.08 * (high - low)) for gap in (first, 1 - last))
    grid, heights, _ = array_stats.kde(scaled, bw=bandwidth, grid_len=256, custom_lims=(-below, 1 + above))
    return lower + width * grid, heights / width * inside.size / np.isfinite(values).sum()


def binned_means(x: Array, y: Array, most: int) -> tuple[Array, Array, Array]:
    """The means of `x` and `y` in bins with about as many rows each, and the standard error of the second."""
    distinct, bins = np.unique(x, return_inverse=True)
    if len(distinct) > most:
        edges = np.quantile(x, np.linspace(0, 1, int(np.clip(len(x) // 12, 2, most)) + 1)[1:-1])
        bins = np.unique(np.searchsorted(edges, x), return_inverse=True)[1]
    counts = np.bincount(bins)
    means = np.bincount(bins, y) / counts
    return np.bincount(bins, x) / counts, means, np.sqrt(np.bincount(bins, (y - means[bins]) ** 2)) / counts
