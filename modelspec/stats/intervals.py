"""Equal-tailed and highest-density intervals, from a distribution or from draws."""

from collections.abc import Callable
from numbers import Real
from typing import Any, Protocol

import numpy as np

from modelspec.functions.operations import Array
from modelspec.messages import Problem, SpecError
from modelspec.native import bulk

KINDS = {"eti": "eti", "hdi": "hdi", "hpd": "hdi", "hpdi": "hdi"}
EDGE = 1e-15  # a share of the tails that is as good as none

type Region = list[tuple[float, float]]
type Curve = Callable[[Array], Array]


class HasQuantiles(Protocol):
    """A distribution on the line, or an array of them."""

    def quantile(self, share: Any, /) -> Array: ...

    def upper_quantile(self, share: Any, /) -> Array: ...

    def log_density(self, value: Array, /) -> Array: ...


def require_probability(prob: object, name: str) -> None:
    if not (isinstance(prob, Real) and 0 < float(prob) < 1):
        is_percentage = isinstance(prob, Real) and 1 < float(prob) < 100
        example = f"{float(prob) / 100:g}" if isinstance(prob, Real) and is_percentage else "0.89"
        message = f"`{name}` is {prob!r}, but an interval's probability must be above 0 and below 1."
        raise SpecError(Problem("interval-probability", message, fix=f"Write `{name}={example}`."))


def interval_kind(kind: object) -> str:
    """ArviZ's name for it."""
    if str(kind).lower() not in KINDS:
        fix = 'Use "eti" for the equal-tailed interval, or "hdi" for that of highest density.'
        raise SpecError(Problem("interval-kind", f"`ci_kind` is {kind!r}, which is not a kind of interval.", fix=fix))
    return KINDS[str(kind).lower()]


def equal_tailed(distribution: HasQuantiles, prob: float) -> tuple[Array, Array]:
    return distribution.quantile((1 - prob) / 2), distribution.upper_quantile((1 - prob) / 2)


def shortest(
    distribution: HasQuantiles, prob: float, height: Curve | None = None, value: Curve = np.asarray
) -> tuple[Array, Array]:
    """The shortest interval, for a density with at most one peak: its ends are level, or one is an end of the support.

    For a monotone function `value` of the distribution's variable, `height` is that function's log density.
    """
    from scipy.optimize.elementwise import find_root  # slow to import

    log_density, tails = height or distribution.log_density, 1 - prob
    below = np.full(np.shape(distribution.quantile(0.5)), tails / 2)  # the probability below the interval

    def ends(share: Array | float) -> tuple[Array, Array]:
        return distribution.quantile(share), distribution.upper_quantile(tails - share)

    def rise(shares: Array, places: np.ndarray) -> Array:
        below.flat[places] = shares  # SciPy passes only the elements that are still unsettled
        lower, upper = ends(below)
        return np.nan_to_num(np.arctan(log_density(upper) - log_density(lower))).ravel()[places]

    with np.errstate(all="ignore"):
        found = find_root(rise, (tails * EDGE, tails * (1 - EDGE)), args=(np.arange(below.size),))
        level = np.where(found.success, found.x, tails / 2).reshape(below.shape)
        best, *at_edges = (np.sort([value(end) for end in ends(share)], axis=0) for share in (level, 0, tails))
        for edge in at_edges:
            best = np.where(edge[1] - edge[0] <= (best[1] - best[0]) * (1 + 1e-12), edge, best)
    return best[0], best[1]


def of_draws(draws: Array, prob: float, kind: str) -> tuple[Array, Array]:
    """The ends of an interval for each row of `draws`. That of highest density is ArviZ's."""
    if kind == "eti":
        return equal_tailed_of_draws(draws, prob)
    from arviz_stats.base import array_stats

    all_but_one = 1 - 0.5 / draws.shape[-1]  # the most that ArviZ can span
    ends = array_stats.hdi(draws, min(prob, all_but_one))
    return ends[..., 0], ends[..., 1]


@np.errstate(all="ignore")
def equal_tailed_of_draws(draws: Array, prob: float, between: bool = True) -> tuple[Array, Array]:
    """Two quantiles of each row of `draws`. Categories have no values `between` them, so their ends go outwards.

    These are ArviZ's numbers, but that an end among infinite draws is infinite, not NaN. It serves predictions for
    whole tables: 2,000 rows of 4,000 draws take 0.05 s of CPU time, against 0.14 s in ArviZ 1.3.
    """
    places = [divmod(share * (draws.shape[-1] - 1), 1) for share in ((1 - prob) / 2, (1 + prob) / 2)]
    neighbours = _neighbours(draws, int(places[0][0]), int(places[1][0]))
    ends = []
    for side, (_, fraction) in enumerate(places):
        low, high = (neighbours[..., 2 * side + step] for step in (0, fraction > 0))
        if between:
            ends.append(np.where(low == high, low, low + (high - low) * fraction))
        else:
            ends.append((low, high)[side])
    return ends[0], ends[1]


def _neighbours(draws: Array, low: int, high: int) -> Array:
    """For each row as if sorted, the draws at `low`, the next, `high` and the next. NaN if the row has any."""
    if bulk.is_in_bulk() and draws.ndim == 2:
        from modelspec.native.order_statistics import FEWEST, at_both_ends

        if max(FEWEST, high + 2) <= draws.shape[1]:
            found = at_both_ends(draws.astype(float, copy=False), low, high)
            if (left := np.isnan(found).any(axis=1)).any():
                found[left] = _neighbours_by_partition(draws[left], low, high)
            return found
    return _neighbours_by_partition(draws, low, high)


def _neighbours_by_partition(draws: Array, low: int, high: int) -> Array:
    arranged = _in_order_at_the_ends(np.ascontiguousarray(draws), low + 1, high)
    found = arranged.take([low, low + 1, high, high + 1], axis=-1, mode="clip")
    return np.where(np.isnan(arranged[..., -1:]), np.nan, found)  # NaN sorts last


def _in_order_at_the_ends(draws: Array, low: int, high: int) -> np.ndarray:
    """A copy of `draws` whose rows are as if sorted up to position `low`, and from position `high`."""
    if _are_small_counts(draws):
        return np.sort(draws.astype(np.int32))  # many ties slow a partition, and speed a sort
    if low >= high:
        return np.sort(draws)
    parted = np.array(draws, order="C")
    parted.partition(low)
    parted[..., low + 1 :].partition(high - low - 1)
    parted[..., :low].sort()
    parted[..., high + 1 :].sort()
    return parted


def _are_small_counts(draws: Array) -> bool:
    """A few draws are looked at first, since most are not."""
    return all(np.array_equal(some, some.astype(np.int8)) for some in (draws[..., :4], draws))


def densest(density: Array, mass: Array, prob: float) -> np.ndarray:
    """Which cells make up the region of highest density that holds at least `prob`."""
    order = np.argsort(-density, kind="stable")
    count = np.searchsorted(np.cumsum(mass[order]), prob * mass.sum() * (1 - 1e-12)) + 1
    inside = np.zeros(len(mass), dtype=bool)
    inside[order[:count]] = True
    return inside


def runs(inside: np.ndarray) -> list[tuple[int, int]]:
    """The start and the stop of each stretch of True."""
    edges = np.flatnonzero(np.diff(inside, prepend=False, append=False)).tolist()
    return list(zip(edges[::2], edges[1::2], strict=True))
