"""The roundest numbers that keep the priors nearly as they were found."""

import math

import numpy as np

from modelspec.elicit.holes import Numbers, OpenArgument
from modelspec.elicit.intervals import Matcher
from modelspec.elicit.trial import LEAST_SHARE, Choice, Trial

MOST_LOSS = 0.008  # in the share of draws that meet an expectation
MOST_SHIFT = 0.08  # of an end of a prior's interval, as a share of its length
DIGITS = (1, 1.5, 2, 3, 4, 6, 12)  # 1.5 is two digits, the last being 0 or 5


def rounded(trial: Trial, choice: Choice) -> Numbers:
    numbers = trial.numbers(choice)
    shares = trial.shares_of(numbers)
    floor = np.maximum(np.minimum(shares, 0.98) - MOST_LOSS, np.minimum(shares, LEAST_SHARE + MOST_LOSS))
    for matcher in [matcher for prior, matcher in trial.matchers.items() if prior.free]:
        low, high = _ends(matcher, numbers)
        for digits in DIGITS:
            changed = numbers | {
                one.name: _round(one, numbers[one.name], high - low, digits) for one in matcher.prior.free
            }
            close = np.all(np.abs(_ends(matcher, changed) - (low, high)) <= MOST_SHIFT * (high - low))
            if close and np.all(trial.shares_of(changed) >= floor):
                numbers = changed
                break
    return numbers


def _ends(matcher: Matcher, numbers: Numbers) -> np.ndarray:
    return matcher.scale.to_line(matcher.ends(np.array([[numbers[hole.name] for hole in matcher.prior.free]]))[0])


def _round(hole: OpenArgument, value: float, length: float, digits: float) -> float:
    """A location is rounded on the scale of the prior's spread, and any other number on its own."""
    size = abs(value) if hole.argument.range.lower == 0 else length / 3
    step = 10 ** (math.floor(math.log10(size)) + 1 - math.floor(digits)) / (2 if digits % 1 else 1)
    return round(value / step) * step
