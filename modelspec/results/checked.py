"""What a check returns."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

from modelspec import ir
from modelspec.functions.operations import Array
from modelspec.messages import Finding

type Group = Literal["prior", "prior_predictive", "posterior_predictive"]


@dataclass(frozen=True, eq=False)
class Checked:
    """`groups` hold the pooled draws that the check made, and `model` is on their rows.

    Of a large table, those are a sample of the rows, and the posterior's draws are thinned.
    """

    findings: tuple[Finding, ...]
    model: ir.Model
    groups: Mapping[Group, Mapping[str, Array]] = field(default_factory=dict)
