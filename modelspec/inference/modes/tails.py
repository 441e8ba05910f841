"""Whether a density's mass dies away as one coordinate goes outwards, along whatever ridge the others can find."""

from itertools import pairwise

import numpy as np

from modelspec.engine.density import Coordinates, Density, Floats
from modelspec.inference.modes.climbing import Peak, climb
from modelspec.inference.modes.section import Section

_STRIDE = 30.0  # each stop is this many times as far out as the last
_STOPS = 5  # the last is 2e7 times as far out as the start, which leaves a ridge half of a float's digits
_LEAST_FALL = 0.2  # in log mass, from stop to stop. A tail like 1 / x^1.06 falls by this much, and 1 / x not at all.
_STEADY = 1.0  # far out, a tail is a power, so its falls agree. Those of climbs that failed don't.
_LARGEST_BLOCK = 60


def never_falls(density: Density, start: Floats, coordinate: int, first_move: float, is_log: bool) -> bool:
    """Whether each stretch further out holds as much mass as the last, so that the total is infinite.

    `is_log`: the coordinate is the log of a distance from a bound, and only the sign of `first_move` counts.
    """
    others = density.smallest_first[density.smallest_first != coordinate][:_LARGEST_BLOCK]
    if is_log:
        moves = np.sign(first_move) * np.log(_STRIDE) * np.arange(_STOPS + 1)
    else:
        moves = first_move * _STRIDE ** np.arange(_STOPS + 1)
    path, widest = [start], np.inf
    masses: list[float] = []
    with np.errstate(all="ignore"):
        for move in moves:
            point, peak = _on_ridge(density, path, coordinate, start[coordinate] + move, others)
            if not np.isfinite(peak.value):
                return False
            width = peak.log_mass - peak.value
            widest = width if peak.reached or not masses else min(width, widest)  # a level climb's width runs away
            path.append(point)
            masses.append(peak.value + widest + (0.0 if is_log else np.log(abs(move))))
    earlier, last = (before - after for before, after in pairwise(masses[-3:]))
    return bool(last < _LEAST_FALL and abs(last - earlier) < _STEADY)


def _on_ridge(
    density: Density, path: list[Floats], coordinate: int, value: float, others: Coordinates
) -> tuple[Floats, Peak]:
    """The top of the `others` where `coordinate` has `value`, climbed from the best guess that the `path` gives."""
    guesses = path[-1:]
    if len(path) > 2:
        last, before = path[-1] - path[-2], path[-2] - path[-3]
        grows = np.abs(last) > np.sqrt(_STRIDE) * np.abs(before)
        guesses += [path[-1] + last * ratio for ratio in (1.0, _STRIDE, np.where(grows, _STRIDE, 1.0))]
        guesses.append(path[-1] + last * np.nan_to_num(last / before).clip(0, _STRIDE**2))
    points = np.array(guesses)
    points[:, coordinate] = value
    heights = density.values_and_gradients(points)[0]
    section = Section(density, points[heights.argmax()], others)
    if not others.size or not np.isfinite(heights.max()):
        return section.held, Peak(np.empty(0), heights.max(), np.empty(0), np.empty((0, 0)), reached=True)
    peak = climb(section.values_and_gradients, section.held[others])
    return section.whole(peak.point[None])[0], peak
