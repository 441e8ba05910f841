"""Figures with as many digits as their uncertainty earns."""

import math

MOST_DIGITS = 15


def figure(value: float, spread: float, digits: int = 2) -> str:
    """`value`, to the decimal place at which `spread` shows `digits` significant figures."""
    if not math.isfinite(value):
        return "-" if math.isnan(value) else f"{value}"
    if not 0 < spread < math.inf:
        return f"{value + 0.0:.6g}"
    place = math.floor(math.log10(spread)) - digits + 1
    size = math.floor(math.log10(max(abs(value), spread)))
    place = max(place, size - MOST_DIGITS + 1)
    if -5 <= size < 10 and place >= -12:
        return f"{value:z.{max(0, -place)}f}"
    return f"{value:z.{size - place}e}"


def spread_of(sd: float, lower: float, upper: float) -> float:
    """The sd, unless long tails have made it far wider than the interval."""
    return min((one for one in (sd, upper - lower) if 0 < one < math.inf), default=0.0)
