"""Numbers, names and lines as findings write them."""

import math
from collections.abc import Iterable

from modelspec import ir
from modelspec.messages import Span, listing

LONGEST_QUOTE = 60


def number(value: float, digits: int = 3, commas: bool = True) -> str:
    """Rounded to `digits` figures, with an exponent only where it is very large or small. A spec takes no `commas`."""
    if not math.isfinite(value):
        return "-infinity" if value < 0 else "infinity"
    rounded = float(f"{value:.{digits}g}") + 0.0
    return f"{rounded:{',' if commas else ''}.{max(digits, 9)}g}"


def digits_for(size: float, spread: float) -> int:
    """Enough figures for values of that `size` to show differences of that `spread`."""
    ratio = abs(size) / spread if spread > 0 else 1
    return min(max(3, 2 + int(math.log10(ratio))), 12) if 1 < ratio < math.inf else 3


def interval(low: float, high: float) -> str:
    digits = digits_for(max(abs(low), abs(high)), high - low)
    return f"{number(low, digits)} to {number(high, digits)}"


def percent(share: float) -> str:
    """Never rounded to 0% or 100%."""
    if 0 < share < 0.001:
        return "under 0.1%"
    if 0.999 < share < 1:
        return "over 99.9%"
    return f"{share:.1%}" if 0 < min(share, 1 - share) < 0.01 else f"{share:.0%}"


def names(items: Iterable[str], most: int = 4, last: str = "and") -> str:
    return listing([f"`{item}`" for item in items], most, last)


def quote(model: ir.Model, span: Span) -> str:
    text = model.text(span).rstrip(",;")
    return f"`{text}`" if len(text) <= LONGEST_QUOTE else f"`{text[: LONGEST_QUOTE - 4]} ...`"


def line_of(model: ir.Model, span: Span) -> str:
    """`a ~ Normal(0, 1)` (line 3)."""
    return f"{quote(model, span)} (line {span.line})"
