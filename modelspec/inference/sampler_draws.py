"""What a sampler returns."""

from collections.abc import Mapping
from dataclasses import dataclass

from numpy.typing import NDArray

from modelspec import ir
from modelspec.engine.density import Floats
from modelspec.inference.layout import ByChain
from modelspec.messages import Finding


@dataclass(frozen=True, eq=False)
class Draws:
    """Each free variable on its own scale, and ArviZ's sampler statistics as (chain, draw).

    `points` are the same draws, unconstrained, as (chain, draw, coordinate).
    """

    values: ByChain
    stats: Mapping[str, NDArray]
    points: Floats
    notes: tuple[Finding, ...] = ()

    def of_parameters(self, model: ir.Model) -> ByChain:
        """The values under the names that `model` has for them."""
        return {parameter.name: self.values[ir.stored_name(parameter.name)] for parameter in model.parameters}
