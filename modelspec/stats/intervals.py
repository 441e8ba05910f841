"""Equal-tailed and highest-density intervals, from a distribution or from draws."""

from collections.abc import Callable
from numbers import Real

import numpy as np

from modelspec.functions.operations import Array
from modelspec.inference.analytic import Law, Normal
from modelspec.messages import Problem, SpecError

KINDS = {"eti": "eti", "hdi": "hdi", "hpd": "hdi", "hpdi": "hdi"}
HALVINGS = 52

type Region = list[tuple[float, float]]
type Curve = Callable[[Array], Array]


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


def equal_tailed(law: Law, prob: float) -> tuple[Array, Array]:
    return law.quantile((1 - prob) / 2), law.upper_quantile((1 - prob) / 2)


def shortest(law: Law, prob: float, height: Curve | None = None, value: Curve = np.asarray) -> tuple[Array, Array]:
    """Its ends have the same density, or one of them is an end of the support. The density has at most one peak.

    For a monotone function `value` of the law's variable, `height` is that function's log density.
    """
    if height is None and isinstance(law, Normal):
        return equal_tailed(law, prob)
    height, spare = height or law.log_density, 1 - prob
    left_out = np.full(np.shape(law.mean), spare / 2)  # the probability below the interval
    with np.errstate(all="ignore"):
        for halving in range(2, HALVINGS):
            rise = height(law.upper_quantile(spare - left_out)) - height(law.quantile(left_out))
            left_out = left_out + np.nan_to_num(np.sign(rise)) * spare / 2**halving
        best, *at_edges = (
            np.sort([value(law.quantile(share)), value(law.upper_quantile(spare - share))], axis=0)
            for share in (left_out, 0, spare)
        )
        for ends in at_edges:
            best = np.where(ends[1] - ends[0] <= (best[1] - best[0]) * (1 + 1e-12), ends, best)
    return best[0], best[1]


def of_draws(draws: Array, prob: float, kind: str) -> tuple[Array, Array]:
    """One interval for each row of `draws`, as ArviZ takes it."""
    if kind == "eti":
        lower, upper = np.quantile(draws, [(1 - prob) / 2, (1 + prob) / 2], axis=-1)
        return lower, upper
    ascending, size = np.sort(draws, axis=1), draws.shape[1]
    span = min(int(prob * size), size - 1)
    rows, first = np.arange(len(draws)), np.argmin(ascending[:, span:] - ascending[:, : size - span], axis=1)
    return ascending[rows, first], ascending[rows, first + span]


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
