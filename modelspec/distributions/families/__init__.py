"""The record of each distribution, grouped by the values that it takes."""

from types import ModuleType

from modelspec.distributions.families import (
    bounded,
    categories,
    counts,
    lifetimes,
    multivariate,
    positive,
    real,
    zeros,
    zeros_and_ones,
)
from modelspec.distributions.records import Family


def _records_in(module: ModuleType) -> tuple[Family, ...]:
    """Every `Family` that the module names, so that a new one needs no entry in a list."""
    return tuple(value for value in vars(module).values() if isinstance(value, Family))


GROUPS: dict[str, tuple[Family, ...]] = {
    "Any number": _records_in(real),
    "Positive numbers": _records_in(positive) + _records_in(lifetimes),
    "Between two bounds": _records_in(bounded),
    "Counts": _records_in(counts),
    "Extra zeros": _records_in(zeros),
    "Proportions that can be 0 or 1": _records_in(zeros_and_ones),
    "Categories": _records_in(categories),
    "Vectors and matrices": _records_in(multivariate),
}

FAMILIES: dict[str, Family] = {family.name: family for group in GROUPS.values() for family in group}
