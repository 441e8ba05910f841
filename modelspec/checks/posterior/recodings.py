"""Whether a column of labels is the outcome in another coding, which would explain it perfectly and say nothing."""

from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from modelspec.functions.operations import Array

# The distance between neighbouring groups' medians, over the sum of their sds. Cutting a bell curve gives 1.1 and a
# flat distribution 1.7, while real groups of 50 rows need about 2.3 before they stop overlapping.
WIDEST_CUT = 2.2
FEWEST_REPEATS = 3  # of each value of the outcome, before it is no accident that they all have one label
FEWEST_ROUNDED = 10  # distinct values, for a tie across a cut to be put down to rounding


def is_recoding(codes: NDArray[np.intp], outcome: Array, others: Sequence[Array]) -> bool:
    """Whether the labels follow from the outcome, or from its difference from or ratio to one of the `others`."""
    if len(np.unique(codes)) < 2:
        return False
    return _follow_from(codes, outcome) or any(_cut(codes, values) for values in _comparisons(outcome, others))


def _comparisons(outcome: Array, others: Sequence[Array]) -> Iterator[Array]:
    """Such as what `improved` or `most_passed` would be cut from."""
    yield outcome
    for other in others:
        yield outcome - other
        if other.min() > 0:
            yield outcome / other


def _follow_from(codes: NDArray[np.intp], outcome: Array) -> bool:
    """Whether each label has one value of the outcome, or each of a few values has one label."""
    values, positions = np.unique(outcome, return_inverse=True)
    pairs = len(np.unique(codes * len(values) + positions))
    if pairs == len(np.unique(codes)):
        return True
    return pairs == len(values) <= min(FEWEST_ROUNDED, len(outcome) / FEWEST_REPEATS)


def _cut(codes: NDArray[np.intp], values: Array) -> bool:
    """Whether the groups are intervals of `values` with no valley between them."""
    lows, highs = np.full(codes.max() + 1, np.inf), np.full(codes.max() + 1, -np.inf)
    np.minimum.at(lows, codes, values)
    np.maximum.at(highs, codes, values)
    order = np.lexsort((highs, lows))[: np.isfinite(lows).sum()]
    gaps = lows[order[1:]] - highs[order[:-1]]
    if gaps.min() < 0 or (gaps.min() == 0 and len(np.unique(values)) < FEWEST_ROUNDED):
        return False
    groups = [values[codes == code] for code in order]
    medians, sds = np.array([(np.median(group), group.std()) for group in groups]).T
    return bool(sds.min() == 0 or np.any(np.diff(medians) < WIDEST_CUT * (sds[1:] + sds[:-1])))
