"""Filling in each `?` so that the prior meets the `expect` lines, and is otherwise wide."""

from modelspec.elicit.anchors import anchored
from modelspec.elicit.holes import filled, with_placeholders
from modelspec.elicit.rounding import rounded
from modelspec.elicit.trial import Trial
from modelspec.elicit.widths import widened
from modelspec.syntax import tree
from modelspec.tables import Table

__all__ = ["suggest"]


def suggest(spec: tree.Spec, table: Table, seed: int = 0, weights: str | None = None, dropna: bool = False) -> str:
    """The spec's text, with numbers for its `?`s. The outcomes are simulated, and their values never read."""
    model, priors = with_placeholders(spec, table, weights, dropna)
    if not priors:
        return spec.source
    rough, fine = Trial(model, priors, seed, draws=500, rows=60), Trial(model, priors, seed, draws=2000, rows=200)
    return filled(spec.source, priors, rounded(fine, widened(rough, fine, anchored(rough))))
