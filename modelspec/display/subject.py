"""What a report, a page or a plot is about."""

from collections.abc import Mapping
from dataclasses import dataclass

from numpy.typing import NDArray

from modelspec import ir
from modelspec.inference.posterior import Posterior


@dataclass(frozen=True, eq=False)
class Subject:
    """A model before the data, with its `posterior`, or with the `ranks` of a calibration.

    `ranks` has, for each element's name, the share of each run's draws that fell below the true value.
    """

    model: ir.Model
    seed: int
    posterior: Posterior | None = None
    ranks: Mapping[str, NDArray] | None = None

    @property
    def title(self) -> str:
        return "Fit" if self.posterior else "Prior check" if self.ranks is None else "Calibration"
