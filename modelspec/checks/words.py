"""A spec's lines, as findings quote them."""

from modelspec import ir
from modelspec.messages import Span

LONGEST_QUOTE = 60


def quote(model: ir.Model, span: Span) -> str:
    text = model.text(span).rstrip(",;")
    return f"`{text}`" if len(text) <= LONGEST_QUOTE else f"`{text[: LONGEST_QUOTE - 4]} ...`"


def line_of(model: ir.Model, span: Span) -> str:
    """`a ~ Normal(0, 1)` (line 3)."""
    return f"{quote(model, span)} (line {span.line})"
