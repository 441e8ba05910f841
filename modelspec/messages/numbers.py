"""The wording of numbers, with as many digits as their uncertainty earns.

In a sentence a number has `digits_for` significant digits. In a table, `figure` ends a row's numbers at one place.
"""

import math

MOST_DIGITS = 15  # all that a float holds


def number(value: float, digits: int = 3, commas: bool = True) -> str:
    """Rounded to `digits` figures, with an exponent only where it is very large or small. A spec takes no `commas`."""
    if not math.isfinite(value):
        return "-infinity" if value < 0 else "infinity"
    rounded = float(f"{value:.{digits}g}") + 0.0
    return f"{rounded:{',' if commas else ''}.{max(digits, 9)}g}"


def digits_for(size: float, spread: float, digits: int = 2) -> int:
    """The significant digits with which a value of that `size` shows about `digits` of `spread`, and always more."""
    ratio = abs(size) / spread if spread > 0 else 1
    if not 1 < ratio < math.inf:
        return digits + 1
    return min(digits + max(1, int(math.log10(ratio))), MOST_DIGITS)


def rounded(value: float, sd: float) -> str:
    """The answer to a question: four significant digits, or as many more as it takes to show a hundredth of `sd`."""
    return f"{value:.{digits_for(value, sd, 3)}g}"


def interval(low: float, high: float) -> str:
    """`1.2 to 3.4`, with enough digits to tell the ends apart."""
    digits = digits_for(max(abs(low), abs(high)), high - low)
    return f"{number(low, digits)} to {number(high, digits)}"


def percent(share: float) -> str:
    """A share as a percentage, never rounded to 0% or 100%."""
    if 0 < share < 0.001:
        return "under 0.1%"
    if 0.999 < share < 1:
        return "over 99.9%"
    return f"{share:.1%}" if 0 < min(share, 1 - share) < 0.01 else f"{share:.0%}"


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
    return min((width for width in (sd, upper - lower) if 0 < width < math.inf), default=0.0)
