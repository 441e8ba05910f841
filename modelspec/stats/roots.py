"""The place at which a condition stops holding."""

from collections.abc import Callable


def boundary(holds: Callable[[float], bool], inside: float, outside: float, tolerance: float) -> float:
    """The furthest point from `inside` at which `holds` was seen to be true, within `tolerance` of where it fails.

    It is taken to be true at `inside` and false at `outside`, and is tried at neither.
    """
    from scipy.optimize import bisect  # slow to import

    furthest = inside

    def side(point: float) -> int:
        nonlocal furthest
        if point == outside or (point != inside and not holds(point)):
            return -1
        furthest = point
        return 1

    bisect(side, inside, outside, xtol=tolerance)
    return furthest
