"""Two neighbouring values from near each end of every row, as if the rows were sorted.

As in Floyd and Rivest's selection, a sample says which few values could be those. Counts in vector loops do the rest.
"""

import math

import numpy as np
from numba import types

from modelspec.native.compiling import NativeFunction
from modelspec.native.intrinsics import Pointer, after, floats_at, greater, inlined, kernel, lesser, reduction

FEWEST = 64  # values in a row
_SAMPLED = 12  # one value in this many
_MARGIN = 2.5  # sds of a sample's rank. A row that goes beyond them is searched whole.
_MOST_ROUNDS = 40  # which only a row that spans hundreds of powers of ten needs


def at_both_ends(rows: np.ndarray, low: int, high: int) -> np.ndarray:
    """For each row of a matrix of floats, the values at `low`, `low + 1`, `high` and `high + 1`, counted from 0.

    Some are NaN for a row that is not all finite, or is too uneven to search.
    """
    count, length = rows.shape
    assert rows.dtype == float and length >= FEWEST and 0 <= low <= high < length - 1
    results, scratch = np.empty((count, 4)), np.empty((2, length + 1))
    _search(rows.ctypes.data, count, length, *rows.strides, low, high, scratch.ctypes.data, results.ctypes.data)
    return results


@kernel
def _split(values: Pointer, count: int, pivot: float) -> tuple[int, float, float]:
    """How many values are at most `pivot`, the greatest of those, and the least of the others."""
    passed, greatest, least = 0, -math.inf, math.inf
    for i in range(count):
        value = values[i]
        side = math.copysign(math.inf, (pivot + 0.0) - value)  # a test would become a branch; -0.0 + 0.0 is 0.0
        passed += value <= pivot
        greatest, least = greater(greatest, lesser(value, side)), lesser(least, greater(value, side))
    return passed, greatest, least


@kernel
def _extremes(values: Pointer, count: int) -> tuple[float, float]:
    least, greatest = math.inf, -math.inf
    for i in range(count):
        least, greatest = lesser(least, values[i]), greater(greatest, values[i])
    return least, greatest


@reduction
def _is_finite(values: Pointer, count: int) -> bool:
    total = 0.0
    for i in range(count):
        total += abs(values[i])
    return total < math.inf


@kernel
def _pair(values: Pointer, count: int, place: int, slack: int) -> tuple[float, float]:
    """The values at `place` and the next, or at a place up to `slack` from it."""
    if not _is_finite(values, count):
        return math.nan, math.nan
    low, high = _extremes(values, count)
    before, through = 0, count  # how many values are below `low`, and at most `high`
    for attempt in range(_MOST_ROUNDS):
        if low == high:
            return low, high
        share = 0.5 if attempt % 3 == 2 else (place + 0.5 - before) / (through - before - 1)
        pivot = low + (high - low) * share
        passed, greatest, least = _split(values, count, pivot if low <= pivot < high else low)
        if abs(passed - place - 1) <= slack:
            return greatest, least
        if passed <= place:
            low, before = least, passed
        else:
            high, through = greatest, passed
    return math.nan, math.nan


@inlined
def _place_in_sample(share: float, sampled: int) -> int:
    """Counted from its own end, a place that should have the row's `share` before it."""
    return min(int(share * sampled + _MARGIN * math.sqrt(share * sampled)) + 2, sampled - 2)


@kernel
def _tails(row: int, step: int, length: int, top: float, bottom: float, scratch: Pointer) -> tuple[int, int]:
    """Copies the values up to `top` to one row of `scratch`, and those from `bottom` to the other. NaN goes to both."""
    lowest, highest, below, above = scratch, after(scratch, length + 1), 0, 0
    for i in range(length):
        lowest[below] = highest[above] = value = floats_at(row + i * step)[0]
        below += not value > top
        above += not value < bottom
    return below, above


def _search_rows(
    source: int, count: int, length: int, row_step: int, step: int, low: int, high: int, spare: int, target: int
) -> None:
    scratch, sampled = floats_at(spare), length // _SAMPLED
    exactly, roughly = np.int64(0), np.int64(1)  # with a literal, Numba compiles each callee twice
    for place in range(count):
        row, results = source + place * row_step, after(floats_at(target), 4 * place)
        for i in range(sampled):
            scratch[i] = floats_at(row + i * _SAMPLED * step)[0]
        top = _pair(scratch, sampled, _place_in_sample(low / length, sampled), roughly)[0]
        bottom = _pair(scratch, sampled, sampled - 2 - _place_in_sample(1 - high / length, sampled), roughly)[1]
        below, above = _tails(row, step, length, top, bottom, scratch)
        if below < low + 2 or above < length - high:
            below, above = _tails(row, step, length, math.inf, -math.inf, scratch)
        results[0], results[1] = _pair(scratch, below, low, exactly)
        results[2], results[3] = _pair(after(scratch, length + 1), above, high - (length - above), exactly)


_search = NativeFunction(_search_rows, types.void(*[types.int64] * 9))
