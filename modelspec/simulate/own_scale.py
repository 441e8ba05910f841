"""From the values that an outcome's distribution gives to those that its column holds."""

from modelspec import ir
from modelspec.functions.links import LINKS, in_numpy
from modelspec.functions.operations import Array


def own_scale(outcome: ir.Outcome, value: Array) -> Array:
    """`value` with the outcome's transform undone, or counted from its first category."""
    if outcome.transform:
        return LINKS[outcome.transform].inverse(in_numpy, value)
    return value + outcome.first_category if outcome.first_category else value
