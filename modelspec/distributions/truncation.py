"""The probability between two bounds, for arrays and expressions alike. Truncation and censoring both use it."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

from modelspec.distributions.algebra import Algebra, Term

LOG_HALF = math.log(0.5)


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


def point_before(f: Algebra, lower: Term, whole: bool, has_mass_at_zero: bool) -> Term:
    """The point above which lies all the probability from `lower` on, that of `lower` itself included."""
    if whole:
        return f("ceil", lower) - 1
    if has_mass_at_zero:
        return lower - f("eq", lower, 0.0)
    return lower


def log_between(f: Algebra, start: Tails, end: Tails) -> Term:
    """The log probability above `start` and up to `end`, from the smaller tails, which keep their digits."""
    is_high = f("gt", start.below, LOG_HALF)
    if f.known(is_high) and f.value(is_high).all():
        return f.log_difference(start.above, end.above)
    if f.known(is_high) and not f.value(is_high).any():
        return f.log_difference(end.below, start.below)
    larger, smaller = f("where", is_high, start.above, end.below), f("where", is_high, end.above, start.below)
    return f.log_difference(larger, smaller)
