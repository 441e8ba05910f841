"""The probability between two bounds, for arrays and expressions alike. Truncation and censoring both use it."""

import math
import sys
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property

from modelspec.distributions.algebra import Algebra, Term

LOG_HALF = math.log(0.5)
FAR_TAIL = 1e-6  # with more than this above a point, a difference of lower tails there keeps ten digits


@dataclass
class Tails:
    """The log probabilities on the two sides of `point`. `log_tail(kind, point)` is called when one is first read."""

    log_tail: Callable[[str, Term], Term]
    point: Term

    @cached_property
    def below(self) -> Term:
        """With the point itself."""
        return self.log_tail("lcdf", self.point)

    @cached_property
    def above(self) -> Term:
        return self.log_tail("lccdf", self.point)


def point_before(f: Algebra, lower: Term, whole: bool, masses: Iterable[float]) -> Term:
    """The point above which lies all the probability from `lower` on, that of `lower` itself included."""
    if whole:
        return f("ceil", lower) - 1
    for point in masses:
        before = min(math.nextafter(point, -math.inf), point - sys.float_info.min)  # not subnormal, for a point at 0
        lower = f("where", f("eq", lower, point), before, lower)
    return lower


def log_between(f: Algebra, start: Tails, end: Tails) -> Term:
    """The log probability above `start` and up to `end`, from the smaller tails, which keep their digits."""
    if not f.known(start.below):
        return _log_between_unknown(f, start, end)
    is_high = f.value(start.below) > LOG_HALF
    if is_high.all():
        return f.log_difference(start.above, end.above)
    if not is_high.any():
        return f.log_difference(end.below, start.below)
    return _either(f, f("gt", start.below, LOG_HALF), start, end.below, end.above)


def _log_between_unknown(f: Algebra, start: Tails, end: Tails) -> Term:
    """The upper tail at a distant `end` rounds to 0 and has no gradient, so it is read only where it is needed."""
    is_far = f("gt", start.below, -FAR_TAIL)
    end_above = end.log_tail("lccdf", f("where", is_far, end.point, start.point))
    return _either(f, is_far, start, end.below, end_above)


def _either(f: Algebra, from_above: Term, start: Tails, end_below: Term, end_above: Term) -> Term:
    larger, smaller = f("where", from_above, start.above, end_below), f("where", from_above, end_above, start.below)
    return f.log_difference(larger, smaller)
