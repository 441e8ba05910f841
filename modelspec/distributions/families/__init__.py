"""The record of each distribution, grouped by the values that it takes."""

from modelspec.distributions.families import bounded, categories, counts, multivariate, positive, real, zeros
from modelspec.distributions.records import Family

GROUPS: dict[str, tuple[Family, ...]] = {
    "Any number": real.FAMILIES,
    "Positive numbers": positive.FAMILIES,
    "Between two bounds": bounded.FAMILIES,
    "Counts": counts.FAMILIES,
    "Extra zeros": zeros.FAMILIES,
    "Categories": categories.FAMILIES,
    "Vectors and matrices": multivariate.FAMILIES,
}

FAMILIES: dict[str, Family] = {family.name: family for group in GROUPS.values() for family in group}
