"""The latent series of a model, and the lines that give their elements their priors."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from modelspec.ir.distributions import families_of
from modelspec.ir.expressions import Const, Take, nodes
from modelspec.ir.model import Factor, Model, Parameter


@dataclass(frozen=True, eq=False)
class SeriesLine:
    """A start, or the general line. `cells` has the positions of its elements on each leading axis of the series.

    The factor's value and arguments run along that list of elements.
    """

    factor: Factor
    cells: tuple[NDArray[np.intp], ...]


@dataclass(frozen=True, eq=False)
class LatentSeries:
    """A parameter along the time axis. Each element is in exactly one of the `lines`."""

    parameter: Parameter
    lines: tuple[SeriesLine, ...]

    @property
    def is_discrete(self) -> bool:
        families = [plain.record for line in self.lines for plain in families_of(line.factor.distribution)]
        return any(family.support.whole for family in families)


def latent_series(model: Model) -> list[LatentSeries]:
    """Each latent series, with its lines."""
    found = []
    for parameter in model.parameters:
        if parameter.series:
            factors = [factor for factor in model.factors if factor.series == parameter.name]
            found.append(LatentSeries(parameter, tuple(SeriesLine(factor, _cells(factor)) for factor in factors)))
    return found


def _cells(factor: Factor) -> tuple[NDArray[np.intp], ...]:
    elements = next(node for node in nodes(factor.value) if isinstance(node, Take))
    return tuple(position.value.astype(np.intp) for position in elements.positions if isinstance(position, Const))
