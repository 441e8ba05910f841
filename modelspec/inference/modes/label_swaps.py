"""Modes that differ only in which part of a mixture has which label."""

import math
from collections.abc import Sequence

import numpy as np

from modelspec import ir
from modelspec.engine.density import Density, Floats
from modelspec.inference.modes.climbing import Peak
from modelspec.inference.modes.polishing import polished

SAME_HEIGHT = 0.01  # in log density: ten times what a climb may stop short by
SAME_VALUE = 1e-4  # relatively, at the very top of a peak
MOST_LABELLINGS = math.factorial(8)

type Swap = tuple[int, ...]


def has_labels(model: ir.Model) -> bool:
    """Whether the density sums over parts. Without that, values that trade places are different answers."""
    if any(isinstance(case.distribution, ir.Mixture) for outcome in model.outcomes for case in outcome.cases):
        return True
    every = ir.nodes(
        *(part for variable in (*model.variables.values(), *model.factors) for part in variable.expressions)
    )
    return any(isinstance(node, ir.Apply) and node.operation in ("logsumexp", "logaddexp") for node in every)


def swap_between(density: Density, first: Peak, second: Peak) -> Swap | None:
    """Where each distinct value of `first` is in `second`. None unless they are as high, with the same values."""
    if abs(first.value - second.value) > SAME_HEIGHT:
        return None
    ours, theirs = _values(density, first), _values(density, second)
    if not np.allclose(np.sort(ours), np.sort(theirs), rtol=SAME_VALUE, atol=SAME_VALUE * np.median(np.abs(ours))):
        return None
    swap = np.empty(ours.size, int)
    swap[np.argsort(ours)] = np.argsort(theirs)
    is_alone = np.isclose(ours[:, None], ours, rtol=SAME_VALUE, atol=0).sum(axis=1) == 1
    if not is_alone[swap[is_alone]].all():
        return tuple(swap.tolist())
    return tuple(np.where(is_alone, swap, np.arange(ours.size)).tolist())


def labellings(swaps: Sequence[Swap]) -> int:
    """How many ways of labelling the swaps lead to, one after another. So a search need not find them all."""
    found = {tuple(range(len(swap))) for swap in swaps}
    newest = set(found)
    while newest and len(found) < MOST_LABELLINGS:
        newest = {tuple(swap[place] for place in earlier) for earlier in newest for swap in swaps} - found
        found |= newest
    return max(len(found), 1)


def _values(density: Density, peak: Peak) -> Floats:
    """Every element on its own scale. A weight and its complement count as the same."""
    values = np.concatenate(list(density.constrain(polished(density, peak).point[None]).values()), axis=None)
    return np.where((values > 0) & (values < 1), np.minimum(values, 1 - values), values)
